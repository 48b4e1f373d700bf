"""The epoch loop that all first-order solvers share."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from .data import Data
from .insertion import newest_group
from .network import Network
from .objective import Batching, Objective
from .optimizers import Optimizer, add_weight_decay
from .solver import Job, Plan, Solver

# A network that trains on mini-batches has its training loss measured on this many rows.
MAX_MEASURED = 2000
# Stacking saves calls, which pays only while all the networks fit in the L2 cache.
STACK_VALUES = 100_000


class Steps(NamedTuple):
    """Initial step sizes: first the papers' Delta_0, L1, L2, L3 and L4.

    ``inner`` multiplies the steps of the weights between hidden neurons.
    """

    initial: float
    incoming: float
    outgoing: float
    old: float
    trunk: float = 0.0
    inner: float = 1.0

    def per_weight(self, network: Network, plan: Plan) -> np.ndarray:
        """Return each weight's step size, of shape (n_sources, n_units).

        After an insertion these are the three groups of Progressive RPROP, and a fourth
        for a trunk's weights. Otherwise all but a trunk's get the step of old weights, or
        that of the initial network if nothing has been inserted yet.
        """
        n_inputs, n_hidden = network.n_inputs, network.n_hidden
        n_trunk = plan.layout.n_trunk
        grown = plan.phase != "initial" and n_hidden > n_trunk
        sizes = np.full(network.links.shape, self.old if grown else self.initial)
        if n_trunk:
            sizes[:, :n_trunk] = self.trunk
            sizes[: n_inputs + n_trunk, n_hidden:] = self.trunk
        if plan.phase == "inserted":
            sources, units = newest_group(network)
            sizes[sources, units] = self.incoming
            sizes[sources.stop :] = self.outgoing
        sizes[n_inputs:, n_trunk:n_hidden] *= self.inner
        return (sizes * network.links).astype(np.float32)


class Stopping(ABC):
    """Watches a stack as it trains, and says which networks end and with what weights.

    Attributes
    ----------
    kept : Network
        The weights with which each network would end now.
    reason : str
    """

    kept: Network
    reason: ClassVar[str]

    @abstractmethod
    def watch(self, objective: Objective, data: Data, job: Job) -> None:
        """Take note of the networks that still train: at the start, and after `keep`."""

    def follow(self, count: int) -> None:  # noqa: B027
        """Take note of update number ``count``, counted from 1."""

    @abstractmethod
    def check(self, epoch: int, last: bool) -> np.ndarray:
        """Return a mask of the networks that end after this epoch."""

    @abstractmethod
    def keep(self, indices: np.ndarray) -> None:
        """Forget all networks but those at ``indices``."""


class Stalling(Stopping):
    """Ends a network whose training loss has stalled between two checks."""

    reason = "stalled"

    def __init__(self, solver: Descent, period: int) -> None:
        self._solver, self._period = solver, period
        self._losses: np.ndarray | None = None

    def watch(self, objective: Objective, data: Data, job: Job) -> None:
        self._objective, self.kept = objective, objective.kernel.network
        if self._losses is None:
            self._losses = objective.mean_loss()

    def check(self, epoch: int, last: bool) -> np.ndarray:
        if epoch % self._period or last:
            return np.zeros(len(self.kept), bool)
        before, self._losses = self._losses, self._objective.mean_loss()
        return self._solver.stalled(before, self._losses) | ~np.isfinite(self._losses)

    def keep(self, indices: np.ndarray) -> None:
        self._losses = np.take(cast(np.ndarray, self._losses), indices)


@dataclass(frozen=True, kw_only=True)
class Descent(Solver):
    """A solver that follows the gradient, and checks its progress at intervals.

    Attributes
    ----------
    steps : Steps
    batch_size : int or None
        Rows per update. None is all of them.
    smoothing : float
        As in `Objective`.
    max_checks : int
        The stage ends at this check, if not before.
    """

    steps: Steps
    batch_size: int | None = None
    smoothing: float = 0.0
    max_checks: int = 1

    @abstractmethod
    def optimizer(self, job: Job, data: Data) -> Optimizer:
        """Return the update rule, with its state at the start of a stage."""

    def step_sizes(self, job: Job) -> np.ndarray:
        return self.steps.per_weight(job.network, job.plan)

    def stopping(self, job: Job, data: Data) -> Stopping:
        return Stalling(self, self.period(job.network, job.plan))

    def period(self, network: Network, plan: Plan) -> int:
        """Return the epochs between two checks of progress."""
        return self.length

    def stalled(self, before: Any, now: np.ndarray) -> np.ndarray:
        """Say which networks stop, from their mean losses at two successive checks."""
        return np.zeros(len(now), bool)

    def batching(self, network: Network, plan: Plan) -> Batching:
        return Batching.even(plan.n_rows, self.batch_size, network.n_units)

    def stack_size(self, network: Network, plan: Plan) -> int:
        width = network.n_units + network.n_inputs // 2
        values = self.batching(network, plan).height * width + network.links.size
        return max(STACK_VALUES // values, 1)

    def n_measured(self, plan: Plan) -> int:
        in_batches = (self.batch_size or np.inf) < plan.n_rows
        return MAX_MEASURED if in_batches else plan.n_rows

    def train(self, job: Job, data: Data, deadline: float) -> None:
        plan = job.plan
        batching = self.batching(job.network, plan)
        max_epochs = plan.bound(self.period(job.network, plan) * self.max_checks)
        optimizer, stopping = self.optimizer(job, data), self.stopping(job, data)
        bounds = data.bounds(plan.design, job.network)
        active = np.arange(len(job.network))
        going, objective, count = job.take(active.tolist()), None, 0
        job.stop[:] = "max_epochs"
        for epoch in range(1, max_epochs + 1):
            if not objective:
                objective = Objective(
                    going.network,
                    data,
                    plan.design,
                    going.train_rows(data),
                    batching,
                    self.smoothing,
                )
                stopping.watch(objective, data, going)
            weights = going.network.weights
            for tiles in objective.batches(going.streams):
                gradient = objective.gradient(tiles)
                if self.weight_decay:
                    strength = self.weight_decay / batching.n_batches
                    add_weight_decay(gradient, weights, strength, epoch - 1)
                optimizer.update(weights, gradient, count)
                if bounds:
                    bounds.clip(weights)
                stopping.follow(count := count + 1)
                if late := time.perf_counter() > deadline:
                    break

            last = late or epoch == max_epochs
            ended = stopping.check(epoch, last)
            if not (last or ended.any()):
                continue
            job.network.weights[active] = stopping.kept.weights
            job.n_epochs[active] = epoch
            job.stop[active[ended | late]] = "max_time" if late else stopping.reason
            if last or ended.all():
                return
            (rest,) = np.nonzero(~ended)
            active, going, objective = active[rest], going.take(rest.tolist()), None
            optimizer.keep(rest)
            stopping.keep(rest)
