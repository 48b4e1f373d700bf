"""The update that all first-order solvers share, and the papers' epoch loop."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..data import Data, Tile
from ..insertion import newest_group
from ..monotone import Bounds
from ..network import Network
from .base import Ending, Plan, Rows, Solver
from .objective import Batching, Objective
from .optimizers import Optimizer, add_weight_decay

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
    def optimizer(
        self, network: Network, plan: Plan, streams: Sequence[np.random.Generator]
    ) -> Optimizer:
        """Return the update rule, with its state at the start of a stage."""

    def period(self, network: Network, plan: Plan) -> int:
        """Return the epochs between two checks of progress."""
        return self.length

    def stalled(self, before: np.ndarray, now: np.ndarray) -> np.ndarray:
        """Say which networks stop, from their mean losses at two successive checks."""
        return np.zeros(len(now), bool)

    def batching(self, network: Network, plan: Plan) -> Batching:
        return Batching.even(plan.n_rows, self.batch_size, network.n_units)

    def stack_size(self, network: Network, plan: Plan) -> int:
        width = network.n_units + network.n_inputs // 2
        values = self.batching(network, plan).height * width + network.links.size
        return max(STACK_VALUES // values, 1)

    def n_measured(self, plan: Plan) -> int:
        return (
            MAX_MEASURED if (self.batch_size or np.inf) < plan.n_rows else plan.n_rows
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
        period = self.period(network, plan)
        batching = self.batching(network, plan)
        max_epochs = plan.bound(period * self.max_checks)
        n_epochs = np.zeros(len(network), int)
        stop = np.full(len(network), "max_epochs")
        optimizer = self.optimizer(network, plan, streams)
        active = np.arange(len(network))

        def objective_of(stack: Network) -> Objective:
            train = [own.train for own in rows]
            return Objective(stack, data, plan.design, train, batching, self.smoothing)

        objective = objective_of(network.take(active))
        before = (
            objective.mean_loss() if max_epochs > period else np.zeros(len(network))
        )
        count = 0
        late = False
        bounds = data.bounds(plan.design, network)
        for epoch in range(1, max_epochs + 1):
            weights = objective.kernel.network.weights
            for tiles in objective.batches(streams):
                self._update(objective, tiles, optimizer, bounds, epoch, count)
                count += 1
                if late := time.perf_counter() > deadline:
                    stop[active] = "max_time"
                    break
            last = late or epoch == max_epochs
            if epoch % period and not last:
                continue

            n_epochs[active], network.weights[active] = epoch, weights
            if last:
                break
            now = objective.mean_loss()
            stalled = self.stalled(before, now) | ~np.isfinite(now)
            stop[active[stalled]] = "stalled"
            (going,) = np.nonzero(~stalled)
            before = now[going]
            if stalled.all():
                break
            if stalled.any():
                active = active[going]
                rows = list(compress(rows, ~stalled))
                streams = list(compress(streams, ~stalled))
                optimizer.keep(going)
                objective = objective_of(objective.kernel.network.take(going))
        return list(map(Ending, n_epochs.tolist(), stop.tolist()))

    def _update(
        self,
        objective: Objective,
        tiles: list[Tile],
        optimizer: Optimizer,
        bounds: Bounds | None,
        epoch: int,
        count: int,
    ) -> None:
        """Move the networks by one batch. Epochs count from 1, updates from 0."""
        weights = objective.kernel.network.weights
        gradient = objective.gradient(tiles)
        if self.weight_decay:
            strength = self.weight_decay / objective.batching.n_batches
            add_weight_decay(gradient, weights, strength, epoch - 1)
        optimizer.update(weights, gradient, count)
        if bounds:
            bounds.clip(weights)
