"""The epoch loop that all first-order solvers share."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from .. import _tuning as tuning
from .data import SOME_ROWS, Data
from .insertion import newest_group
from .network import Bounds, Network
from .objective import Batching, Mapper, Objective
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

    @abstractmethod
    def release(self) -> None:
        """Let go of all that `watch` took, which would be costly to send to a worker."""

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

    def __init__(self, solver: Descent, period: float) -> None:
        self._solver, self._period = solver, period
        self._losses: np.ndarray | None = None

    def watch(self, objective: Objective, data: Data, job: Job) -> None:
        self._objective, self.kept = objective, objective.network
        if self._losses is None:
            self._losses = objective.mean_loss()

    def release(self) -> None:
        del self._objective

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

    def period(self, network: Network, plan: Plan) -> float:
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

    def least_loss(self, data: Data) -> float:
        if not self.smoothing:
            return 0.0
        # Smoothing gives the wrong classes this much of the probability.
        variance = data.targets(data.train[-1][:SOME_ROWS]).var(axis=1).sum()
        return float(self.smoothing * variance * (1 + (data.loss.link == "logit")))

    def n_measured(self, plan: Plan) -> int:
        in_batches = (self.batch_size or np.inf) < plan.n_rows
        return MAX_MEASURED if in_batches else plan.n_rows

    def n_passes(self, network: Network, plan: Plan) -> int:
        """Return a stage's most passes, each over an epoch or a part of one."""
        return plan.bound(self.period(network, plan) * self.max_checks)

    def work(self, network: Network, plan: Plan) -> float:
        n_rows = self.n_passes(network, plan) * self.batching(network, plan).n_rows
        return 3.0 * n_rows * np.count_nonzero(network.links)

    def train(
        self,
        job: Job,
        data: Data,
        deadline: float,
        until: float = 1.0,
        mapper: Mapper | None = None,
    ) -> None:
        training = job.state = job.state or Training(self, job, data)
        while not job.done and training.n_done < until * training.n_passes:
            training.run(job, data, deadline, until, mapper)
        if job.done or not training.n_passes:
            job.done, job.state = True, None


class Training:
    """A stack's progress through a stage. Networks that end are dropped from it."""

    def __init__(self, solver: Descent, job: Job, data: Data) -> None:
        self.solver = solver
        self.batching = solver.batching(job.network, job.plan)
        self.n_passes, self.n_done = solver.n_passes(job.network, job.plan), 0
        self.optimizer, self.stopping = (
            solver.optimizer(job, data),
            solver.stopping(job, data),
        )
        self.active = np.arange(len(job.network))
        self.going = job.take(self.active.tolist())
        job.stop[:] = "max_epochs"
        # A running mean of each output's loss, if the outputs are weighed by it.
        self.loss, self.noise = data.loss, np.zeros((len(data.y), len(job.network)))

    def run(
        self, job: Job, data: Data, deadline: float, until: float, mapper: Mapper | None
    ) -> None:
        """Make passes until a network ends, or the part ``until`` of them is done."""
        going, stopping = self.going, self.stopping
        objective = Objective(
            going.network,
            data,
            job.plan.design,
            going.train_rows(data),
            self.batching,
            self.solver.smoothing,
            mapper,
        )
        bounds = data.bounds(job.plan.design, going.network)
        stopping.watch(objective, data, going)
        began = time.perf_counter() - job.seconds
        ended, last = np.zeros(len(self.active), bool), False
        while not (last or ended.any()) and self.n_done < until * self.n_passes:
            late = self._make_pass(objective, bounds, began, deadline)
            last = late or self.n_done == self.n_passes
            ended = stopping.check(self.n_done, last)
        stopping.release()

        job.seconds = time.perf_counter() - began
        job.network.put(self.active, stopping.kept)
        job.n_epochs[self.active] = -(-self.n_done // self.batching.n_passes)
        job.stop[self.active[ended | late]] = "max_time" if late else stopping.reason
        job.done = bool(last or ended.all())
        if ended.any() and not job.done:
            (rest,) = np.nonzero(~ended)
            self.active, self.going = self.active[rest], going.take(rest.tolist())
            self.noise = self.noise[:, rest]
            self.optimizer.keep(rest)
            stopping.keep(rest)

    def _make_pass(
        self, objective: Objective, bounds: Bounds | None, began: float, deadline: float
    ) -> bool:
        """Make the updates of one pass, and return whether time ran out."""
        weights, batching = objective.network.weights, self.batching
        batches = objective.batches(self.going.streams, self.n_done)
        n_updates = self.n_passes * batching.n_batches
        epoch, first = (
            self.n_done // batching.n_passes,
            self.n_done * batching.n_batches,
        )
        self.n_done += 1
        for count, tiles in enumerate(batches, first):
            if self.loss.balances and count:
                factors = self.loss.factors(self.noise) ** tuning.OUTPUT_POWER
                objective.factors = factors.astype(np.float32)
            gradient = objective.gradient(tiles)
            if self.loss.balances:
                span = min(count + 1, tuning.OUTPUT_SPAN)
                self.noise += (objective.last_terms() - self.noise) / span
            if decay := self.solver.weight_decay:
                strength = decay / (batching.n_batches * batching.n_passes)
                add_weight_decay(gradient, weights, strength, epoch)
            # If time is short, a schedule of steps is hurried, and so still ends.
            used = (time.perf_counter() - began) / max(deadline - began, 1e-9)
            progress = max((count + 0.5) / n_updates, used if used < 1 else 0)
            self.optimizer.step(objective, gradient, count, progress)
            if bounds:
                bounds.clip(weights)
            self.stopping.follow(count + 1)
            if used >= 1:
                return True
        return False
