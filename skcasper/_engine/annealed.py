"""The default's mini-batch training, which keeps a stage's best epoch."""

import math
from dataclasses import dataclass

import numpy as np

from .. import _tuning as tuning
from .data import Data
from .descent import Descent, Stopping
from .kernel import tile_rows
from .network import Network
from .objective import Batching, Objective
from .scaled_adam import SLOW_EVERY, Preconditioner, ScaledAdam, VectorRule
from .solver import Job, Plan

# An epoch is validated on this many rows. On fewer the choice would fit their noise.
MIN_VAL_ROWS, MAX_VAL_ROWS = 12, 4000


class BestEpoch(Stopping):
    """Keeps the moving average of the weights at which the validation loss was lowest.

    The newest counts as the best without enough validation rows, on a plateau, and while
    the loss is below ``floor``.

    Parameters
    ----------
    network : Network
    span : float
        The updates that the average spans.
    every : int
        The updates between two changes of the average.
    patience : float
        A network ends after more passes than this without a gain.
    floor : float
    """

    reason = "overfit"

    def __init__(
        self, network: Network, span: float, every: int, patience: float, floor: float
    ) -> None:
        indices = np.arange(len(network))
        self.kept, self._average = network.take(indices), network.take(indices)
        self._span, self._every = span / every, every
        self._patience, self._floor = patience, floor
        self._lowest = np.full(len(network), np.inf)
        self._waited = np.zeros(len(network))

    def watch(self, objective: Objective, data: Data, job: Job) -> None:
        self._learner, self._validation = job.network, None
        n_rows = min(max(map(len, data.val), default=0), MAX_VAL_ROWS)
        self._margin = tuning.TIE_ROWS / max(n_rows, 1)
        rows = [own[:n_rows] for own in job.val_rows(data)]
        if rows and n_rows >= MIN_VAL_ROWS and not job.plan.plateau:
            batching = Batching.even(n_rows, None, job.network.n_units)
            design = job.plan.design
            self._validation = Objective(self._average, data, design, rows, batching)

    def release(self) -> None:
        del self._learner, self._validation

    def follow(self, count: int) -> None:
        if count % self._every and count >= SLOW_EVERY:
            return
        rate = min(max(1 / self._span, 2 / (count / self._every + 1)), 1)
        for name, mean in self._average.trained.items():
            change = self._learner.trained[name] - mean
            change *= rate
            mean += change

    def check(self, epoch: int, last: bool) -> np.ndarray:
        better = np.ones(len(self.kept), bool)
        if self._validation:
            losses = self._validation.mean_loss()
            np.fmin(self._lowest, losses, self._lowest)
            better = losses <= np.maximum(
                self._lowest * (1 + self._margin), self._floor
            )
        self.kept.put(better, self._average.take(better))
        self._waited = np.where(better, 0, self._waited + 1)
        return self._waited > self._patience

    def keep(self, indices: np.ndarray) -> None:
        self.kept, self._average = self.kept.take(indices), self._average.take(indices)
        self._lowest, self._waited = self._lowest[indices], self._waited[indices]


@dataclass(frozen=True, kw_only=True)
class Annealed(Descent):
    """AdamW with learnt input scales, for up to ``length`` epochs.

    Attributes
    ----------
    decay, max_decay : float
        A factor on the weight decay that follows the noise, and a bound on the result.
    lasso : float
        As in `ScaledAdam`.
    patience : float
        The part of a stage that may pass without a gain.
    plateau_updates : float
        Those of a stage on a plateau, which is not cut short: the loss may rise at first.
    """

    pauses = True

    decay: float = 1.0
    max_decay: float = np.inf
    lasso: float = 0.0
    patience: float
    plateau_updates: float = tuning.PLATEAU_UPDATES

    def batching(self, network: Network, plan: Plan) -> Batching:
        n_passes = -(-plan.n_rows // tuning.PASS_ROWS)
        even = Batching.even(
            -(-plan.n_rows // n_passes), self.batch_size, network.n_units
        )
        height = tile_rows(even.size, network.n_units, tuning.MAX_TILE_ROWS)
        return even._replace(height=height, n_passes=n_passes)

    def n_passes(self, network: Network, plan: Plan) -> int:
        batching = self.batching(network, plan)
        n_epochs = self.length * plan.stretch
        if plan.epochs_before is not None:
            n_epochs = self._refit_epochs(plan, plan.epochs_before)
        elif network.n_hidden == plan.layout.n_trunk:
            n_epochs = self.length / tuning.LINEAR_SPEEDUP
        elif plan.plateau:
            wanted = self.plateau_updates / (batching.n_batches * batching.n_passes)
            n_epochs = min(wanted, tuning.PLATEAU_LENGTH * self.length)
        if plan.max_epochs is not None:
            n_epochs = min(n_epochs, plan.max_epochs)
        return math.ceil(n_epochs * batching.n_passes)

    def _refit_epochs(self, plan: Plan, n_epochs: float) -> float:
        if plan.overfitted and not (plan.required or plan.noise < tuning.NOISY):
            return 0
        n_epochs -= plan.overfitted * (self.patience * self.length * plan.stretch + 1)
        return max(tuning.REFIT_LENGTH * plan.unlearnt * n_epochs, plan.required)

    def _interval(self, network: Network, plan: Plan) -> int:
        """Return the updates between changes to all vectors, to keep their cost flat."""
        n_levels = 0 if network.fields is None else len(network.fields)
        batching = self.batching(network, plan)
        return max(min(n_levels // batching.size, batching.n_batches), SLOW_EVERY)

    def optimizer(self, job: Job, data: Data) -> ScaledAdam:
        network, plan = job.network, job.plan
        decay = tuning.MIN_DECAY + tuning.NOISE_DECAY * plan.noise**2
        decay = min(self.decay * min(decay, tuning.MAX_DECAY), self.max_decay)
        # The first neurons have to be cheap, as a noisy or short table needs no others.
        white = plan.stretch > 1
        decay = max(decay, tuning.WHITE_DECAY * white)
        optimizer = ScaledAdam(
            self.step_sizes(job),
            len(network),
            tuning.FALL if plan.epochs_before is None else 1.0,
            decay,
            self.lasso,
            plan.layout.groups,
        )
        _start_scales(job, data, optimizer)
        if white and not (plan.layout.n_trunk or data.signs):
            dense = isinstance(data.designs[plan.design], np.ndarray)
            n_given = min(plan.layout.n_leading, tuning.MAX_WHITENED) * dense
            optimizer.preconditioner = Preconditioner(network, n_given)
        if network.vectors is not None:
            every = self._interval(network, plan)
            decay = tuning.VECTOR_DECAY + tuning.VECTOR_NOISE_DECAY * decay
            levels, size = data.levels[plan.design], self.batching(network, plan).size
            mass = np.bincount(levels.indices, levels.data**2) * size / levels.shape[0]
            optimizer.vector_rule = VectorRule(len(network), mass, decay, every)
        return optimizer

    def stopping(self, job: Job, data: Data) -> BestEpoch:
        network, plan = job.network, job.plan
        batching = self.batching(network, plan)
        length = self.length * plan.stretch * batching.n_passes
        n_updates = max(self.n_passes(network, plan), length) * batching.n_batches
        return BestEpoch(
            network,
            tuning.AVERAGED * n_updates,
            self._interval(network, plan),
            self.patience * length,
            tuning.CLEAN * data.constant_loss,
        )


def _start_scales(job: Job, data: Data, optimizer: ScaledAdam) -> None:
    """Start the scales from the use that the networks make of each input so far."""
    network, plan = job.network, job.plan
    groups, n_inputs = plan.layout.groups, network.n_given
    if groups is None or plan.phase == "initial" or n_inputs == 1:
        return
    for weights, scales in zip(network.weights, optimizer.scales, strict=True):
        # New neurons have no outgoing weights yet, and random incoming ones.
        (new,) = np.nonzero(
            ~weights[network.n_inputs :, network.n_hidden :].any(axis=1)
        )
        old = np.square(np.delete(weights[:n_inputs], new, axis=1)).sum(axis=1)
        use = np.bincount(groups, old * data.variances(plan.design))[1:]
        start = (use + 1e-20) ** tuning.SCALE_POWER
        start /= np.sqrt(np.mean(start**2))
        scales[1 : 1 + len(use)] = start.clip(*tuning.SCALE_BOUNDS)
        weights[:n_inputs, new] *= scales[groups, None]
        if 0 < len(new) == network.n_hidden:
            # The linear network has shown which inputs matter. It has also learnt as much
            # noise as the rows can bear, so its weights are let go.
            weights[:, network.n_hidden :] = 0
            weights[0, network.n_hidden :] = data.constant
