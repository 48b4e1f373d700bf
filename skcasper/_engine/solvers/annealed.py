"""The default's mini-batch training, which keeps a stage's best epoch."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data import Data
from ..network import Network
from .base import Ending, Plan, Rows
from .descent import Descent
from .objective import Batching, Objective
from .optimizers import ScaledAdam, Scaling

# An epoch is judged on this many held-out rows. On fewer the choice would fit their noise.
MIN_JUDGES, MAX_JUDGES = 12, 4000
# Losses tie if they differ by under this many rows' part, and the later epoch then wins.
TIE = 2
# The moving average is brought up to date at this interval, which saves passes.
AVERAGE_EVERY = 4


class Shrinkage(NamedTuple):
    """Decoupled weight decay (Loshchilov and Hutter), per unit of step size.

    It rises from ``least`` with the square of the share of the loss that is unexplained,
    up to ``most``: the noisier the rows, the more of what is learnt should be forgotten.
    """

    least: float
    slope: float
    most: float

    def at(self, noise: float) -> float:
        return min(self.least + self.slope * noise**2, self.most)

    def times(self, factor: float) -> Shrinkage:
        return Shrinkage(*(factor * value for value in self))


@dataclass(frozen=True, kw_only=True)
class Annealed(Descent):
    """AdamW with learnt input scales, for up to ``length`` epochs.

    A moving average of the weights is judged on the held-out rows after each epoch, and
    the stage ends with the best one.

    Attributes
    ----------
    scaling : Scaling
    shrinkage : Shrinkage
    noisy : float
        A stage that overfitted is not refitted while more than this share of the loss is
        unexplained.
    clean : float
        While less than this share is unexplained, an epoch never counts as overfitting.
    fall : float
        The last part of the stage, over which the steps fall to zero.
    memory, patience : float
        The parts of a stage that the average spans, and that may pass without a gain.
    linear_speedup : int
        A network without hidden neurons trains this many times more briefly.
    plateau_updates, plateau_length : int
        On a plateau a stage is stretched to this many updates, but at most this many times.
        It then runs to its end, as the loss may rise before it falls.
    refit_length : float
        The final training on all rows, relative to the chosen stage's best epoch.
    """

    scaling: Scaling
    shrinkage: Shrinkage
    noisy: float
    clean: float
    fall: float
    memory: float
    patience: float
    linear_speedup: int
    plateau_updates: int
    plateau_length: int
    refit_length: float

    def period(self, network: Network, plan: Plan) -> int:
        if plan.before:
            n_epochs = float(plan.before.n_epochs)
            if plan.before.stop == "overfit":
                n_epochs -= self.patience * self.length + 1
                n_epochs *= plan.required or plan.noise < self.noisy
            return max(round(self.refit_length * n_epochs), int(plan.required))
        if network.n_hidden == plan.layout.n_trunk:
            return -(-self.length // self.linear_speedup)
        if not plan.plateau:
            return self.length
        wanted = self.plateau_updates // self.batching(network, plan).n_batches
        return max(self.length, min(wanted, self.plateau_length * self.length))

    def optimizer(
        self, network: Network, plan: Plan, streams: Sequence[np.random.Generator]
    ) -> ScaledAdam:
        n_epochs = plan.bound(self.period(network, plan))
        return ScaledAdam(
            self.steps.per_weight(network, plan),
            len(network),
            n_epochs * self.batching(network, plan).n_batches,
            1.0 if plan.before else self.fall,
            self.shrinkage.at(plan.noise),
            self.scaling,
            plan.layout.groups,
        )

    def train(
        self,
        network: Network,
        data: Data,
        plan: Plan,
        rows: Sequence[Rows],
        streams: Sequence[np.random.Generator],
        deadline: float,
    ) -> list[Ending]:
        max_epochs = plan.bound(self.period(network, plan))
        batching = self.batching(network, plan)
        stack = np.arange(len(network))
        optimizer = self.optimizer(network, plan, streams)
        self._start_scales(network, data, plan, optimizer)
        learner, average = network.take(stack), network.take(stack)
        train = [own.train for own in rows]
        objective = Objective(
            learner, data, plan.design, train, batching, self.smoothing
        )
        floor = self.clean * data.constant_loss
        best = BestEpoch(network, average, data, plan, rows, floor)
        n_updates = max(max_epochs, self.length) * batching.n_batches
        span = self.memory * n_updates / AVERAGE_EVERY
        mean, spare = average.weights, np.empty_like(average.weights)
        count = 0

        bounds = data.bounds(plan.design, network)
        endings: dict[int, Ending] = {}
        for epoch in range(1, max_epochs + 1):
            for tiles in objective.batches(streams):
                self._update(objective, tiles, optimizer, bounds, epoch, count)
                count += 1
                if count % AVERAGE_EVERY == 0 or count < AVERAGE_EVERY:
                    np.subtract(learner.weights, mean, spare)
                    spare *= min(max(1 / span, 2 / (count / AVERAGE_EVERY + 1)), 1)
                    mean += spare
                if late := time.perf_counter() > deadline:
                    break
            going = np.setdiff1d(stack, list(endings), assume_unique=True)
            stalled = best.judge(going) > self.patience * self.length
            for index in going[stalled | late].tolist():
                endings[index] = Ending(epoch, "max_time" if late else "overfit")
            if len(endings) == len(network):
                break
        return [
            endings.get(i, Ending(max_epochs, "max_epochs"))
            for i in range(len(network))
        ]

    def _start_scales(
        self, network: Network, data: Data, plan: Plan, optimizer: ScaledAdam
    ) -> None:
        """Start the scales from the use that the networks make of each input so far."""
        groups, n_inputs = plan.layout.groups, network.n_inputs
        if groups is None or plan.phase == "initial" or n_inputs == 1:
            return
        for weights, scales in zip(network.weights, optimizer.scales, strict=True):
            # New neurons have no outgoing weights yet, and random incoming ones.
            (new,) = np.nonzero(~weights[n_inputs:, network.n_hidden :].any(axis=1))
            old = np.square(np.delete(weights[:n_inputs], new, axis=1)).sum(axis=1)
            use = np.bincount(groups, old * data.variances(plan.design))[1:]
            scales[1 : 1 + len(use)] = self.scaling.start(use)
            weights[:n_inputs, new] *= scales[groups, None]
            if 0 < len(new) == network.n_hidden:
                # The linear network has shown which inputs matter. It has also learnt
                # as much noise as the rows can bear, so its weights are let go.
                weights[:n_inputs, network.n_hidden :] = 0
                weights[0, network.n_hidden :] = data.constant


class BestEpoch:
    """Copies each of ``candidates`` to ``kept`` whenever its held-out loss is its best.

    The newest counts as the best without enough held-out rows, on a plateau, and while
    the loss is below ``floor``.
    """

    def __init__(
        self,
        kept: Network,
        candidates: Network,
        data: Data,
        plan: Plan,
        rows: Sequence[Rows],
        floor: float,
    ) -> None:
        self._kept, self._candidates = kept, candidates
        self._lowest = np.full(len(kept), np.inf)
        self._waited = np.zeros(len(kept))
        self._judges, self._floor = None, floor
        n_rows = min(max(map(len, data.held), default=0), MAX_JUDGES)
        self._margin = TIE / max(n_rows, 1)
        if len(rows[0].held) and n_rows >= MIN_JUDGES and not plan.plateau:
            held = [own.held[:n_rows] for own in rows]
            batching = Batching.even(n_rows, None, kept.n_units)
            self._judges = Objective(candidates, data, plan.design, held, batching)

    def judge(self, going: np.ndarray) -> np.ndarray:
        """Judge the networks at some indices, and return their epochs since their best."""
        better = going
        if self._judges:
            losses = self._judges.mean_loss()
            np.fmin(self._lowest, losses, self._lowest)
            bound = np.maximum(self._lowest * (1 + self._margin), self._floor)
            better = going[losses[going] <= bound[going]]
        self._kept.weights[better] = self._candidates.weights[better]
        self._waited += 1
        self._waited[better] = 0
        return self._waited[going]
