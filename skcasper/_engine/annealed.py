"""The default's mini-batch training, which keeps a stage's best epoch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import _tuning as tuning
from .data import Data
from .descent import Descent, Stopping
from .network import Network
from .objective import Batching, Objective
from .optimizers import Adam
from .solver import Job, Plan

# An epoch is validated on this many rows. On fewer the choice would fit their noise.
MIN_VAL_ROWS, MAX_VAL_ROWS = 12, 4000
# The moving average is brought up to date at this interval, which saves passes.
AVERAGE_EVERY = 4


class ScaledAdam(Adam):
    """AdamW on weights that are products: of a free weight and of two learnt scales.

    One scale belongs to the input and one to its group, so an input that proves useful
    learns faster and the others fade away. Only the products are kept. The steps rise,
    hold and fall to zero over a known number of updates.

    Parameters
    ----------
    n_updates : int
    fall : float
        The part of the updates over which the steps fall.
    decay : float
        Decoupled weight decay (Loshchilov and Hutter), per unit of step size.
    lasso : float
        The scale of every group falls by this much beside each step.
    groups : int ndarray of shape (n_inputs,) or None
        As in `Layout`. With None nothing is scaled.

    Attributes
    ----------
    scales : ndarray of shape (n_networks, n_groups + n_inputs)
    """

    MEMORY = 0.99
    RISE_UPDATES, SLOW_EVERY, MIN_SCALE = 10, 4, 0.03

    def __init__(
        self,
        steps: np.ndarray,
        n_networks: int,
        n_updates: int,
        fall: float,
        decay: float,
        lasso: float,
        groups: np.ndarray | None,
    ) -> None:
        super().__init__(steps, n_networks)
        self._n_updates = n_updates
        self._fall = fall
        self._lasso = lasso
        self._decay = steps * np.float32(decay * self.SLOW_EVERY)
        self._decay[0] = 0  # biases
        self._groups = np.zeros(1, int) if groups is None else groups
        self._n_groups = self._groups.max() + 1
        self.scales = np.ones((n_networks, self._n_groups + len(self._groups)), "f")
        step = (
            tuning.SCALE_STEP + tuning.LASSO_STEP * lasso
        )  # so that useful scales hold
        scale_steps = np.full(self.scales.shape[1], step, "f")
        scale_steps[[0, self._n_groups]] = 0  # the constant
        self._scale_rule = Adam(scale_steps, n_networks)
        self._scale_rule.MEMORY = self.MEMORY**self.SLOW_EVERY
        self._scale_rule.MOMENTUM = self.MOMENTUM**self.SLOW_EVERY
        self._pull = np.zeros((n_networks, len(self._groups)), "f")
        self._unscaled = steps
        self.steps = np.repeat(steps[None], n_networks, axis=0)

    def keep(self, indices: np.ndarray) -> None:
        super().keep(indices)
        self._scale_rule.keep(indices)
        self.steps, self.scales = self.steps[indices], self.scales[indices]
        self._pull = self._pull[indices]

    def update(
        self, weights: np.ndarray, gradient: np.ndarray, count: int, pace: float = 1.0
    ) -> None:
        left = 1 - (count + 0.5) / self._n_updates
        pace *= min((count + 1) / self.RISE_UPDATES, 1, left / self._fall)
        inputs = np.s_[:, : len(self._groups)]
        if not count:
            self._scale_steps()
        # The gradient by the logarithm of each input's scale.
        self._pull += np.einsum("nsu,nsu->ns", gradient[inputs], weights[inputs])
        super().update(weights, gradient, count, pace)
        # Decay and scales change slowly, so that they can be left to add up.
        if (count + 1) % self.SLOW_EVERY == 0:
            factor = np.multiply(self._decay, -pace, gradient)
            factor += 1
            factor[inputs] *= self._rescale(count // self.SLOW_EVERY, pace)[..., None]
            weights *= factor

    def _products(self) -> np.ndarray:
        return self.scales[:, self._groups] * self.scales[:, self._n_groups :]

    def _scale_steps(self) -> np.ndarray:
        products = self._products()
        n_inputs = len(self._groups)
        steps = self.steps[:, :n_inputs]
        np.multiply(self._unscaled[:n_inputs], products[..., None], steps)
        return products

    def _rescale(self, count: int, pace: float) -> np.ndarray:
        """Update the scales, and return the factor by which each input's has grown."""
        before = self._products()
        by_group = [np.bincount(self._groups, pull) for pull in self._pull]
        gradient = np.hstack([by_group, self._pull], dtype="f") / self.scales
        self._pull.fill(0)
        self._scale_rule.update(self.scales, gradient, count, pace)
        self.scales[:, 1 : self._n_groups] -= self._lasso * pace
        np.maximum(self.scales, self.MIN_SCALE, out=self.scales)
        return self._scale_steps() / before


class BestEpoch(Stopping):
    """Keeps the moving average of the weights at which the validation loss was lowest.

    The newest counts as the best without enough validation rows, on a plateau, and while
    the loss is below ``floor``.

    Parameters
    ----------
    network : Network
    span : float
        The updates that the average spans.
    patience : float
        A network ends after more epochs than this without a gain.
    floor : float
    """

    reason = "overfit"

    def __init__(self, network: Network, span: float, patience: float, floor: float):
        every = np.arange(len(network))
        self.kept, self._average = network.take(every), network.take(every)
        self._span, self._patience, self._floor = span / AVERAGE_EVERY, patience, floor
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

    def follow(self, count: int) -> None:
        if count % AVERAGE_EVERY == 0 or count < AVERAGE_EVERY:
            mean = self._average.weights
            change = self._learner.weights - mean
            change *= min(max(1 / self._span, 2 / (count / AVERAGE_EVERY + 1)), 1)
            mean += change

    def check(self, epoch: int, last: bool) -> np.ndarray:
        better = np.ones(len(self.kept), bool)
        if self._validation:
            losses = self._validation.mean_loss()
            np.fmin(self._lowest, losses, self._lowest)
            better = losses <= np.maximum(
                self._lowest * (1 + self._margin), self._floor
            )
        self.kept.weights[better] = self._average.weights[better]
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
    """

    decay: float = 1.0
    max_decay: float = np.inf
    lasso: float = 0.0
    patience: float

    def period(self, network: Network, plan: Plan) -> int:
        if plan.epochs_before is not None:
            n_epochs = float(plan.epochs_before)
            if plan.overfitted and (plan.required or plan.noise < tuning.NOISY):
                n_epochs -= self.patience * self.length + 1
            elif plan.overfitted:
                n_epochs = 0
            return max(round(tuning.REFIT_LENGTH * n_epochs), int(plan.required))
        if network.n_hidden == plan.layout.n_trunk:
            return -(-self.length // tuning.LINEAR_SPEEDUP)
        if not plan.plateau:
            return self.length
        wanted = tuning.PLATEAU_UPDATES // self.batching(network, plan).n_batches
        return max(self.length, min(wanted, tuning.PLATEAU_LENGTH * self.length))

    def optimizer(self, job: Job, data: Data) -> ScaledAdam:
        network, plan = job.network, job.plan
        n_epochs = plan.bound(self.period(network, plan))
        decay = tuning.MIN_DECAY + tuning.NOISE_DECAY * plan.noise**2
        optimizer = ScaledAdam(
            self.step_sizes(job),
            len(network),
            n_epochs * self.batching(network, plan).n_batches,
            tuning.FALL if plan.epochs_before is None else 1.0,
            min(self.decay * min(decay, tuning.MAX_DECAY), self.max_decay),
            self.lasso,
            plan.layout.groups,
        )
        _start_scales(job, data, optimizer)
        return optimizer

    def stopping(self, job: Job, data: Data) -> BestEpoch:
        network, plan = job.network, job.plan
        n_epochs = max(plan.bound(self.period(network, plan)), self.length)
        n_updates = n_epochs * self.batching(network, plan).n_batches
        floor = tuning.CLEAN * data.constant_loss
        return BestEpoch(
            network, tuning.AVERAGED * n_updates, self.patience * self.length, floor
        )


def _start_scales(job: Job, data: Data, optimizer: ScaledAdam) -> None:
    """Start the scales from the use that the networks make of each input so far."""
    network, plan = job.network, job.plan
    groups, n_inputs = plan.layout.groups, network.n_inputs
    if groups is None or plan.phase == "initial" or n_inputs == 1:
        return
    for weights, scales in zip(network.weights, optimizer.scales, strict=True):
        # New neurons have no outgoing weights yet, and random incoming ones.
        (new,) = np.nonzero(~weights[n_inputs:, network.n_hidden :].any(axis=1))
        old = np.square(np.delete(weights[:n_inputs], new, axis=1)).sum(axis=1)
        use = np.bincount(groups, old * data.variances(plan.design))[1:]
        start = (use + 1e-20) ** tuning.SCALE_POWER
        start /= np.sqrt(np.mean(start**2))
        scales[1 : 1 + len(use)] = start.clip(*tuning.SCALE_BOUNDS)
        weights[:n_inputs, new] *= scales[groups, None]
        if 0 < len(new) == network.n_hidden:
            # The linear network has shown which inputs matter. It has also learnt as much
            # noise as the rows can bear, so its weights are let go.
            weights[:n_inputs, network.n_hidden :] = 0
            weights[0, network.n_hidden :] = data.constant
