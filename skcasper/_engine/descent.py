"""Train a stack of networks of a fixed size with a first-order rule."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from .data import Data, Tile, cut
from .insertion import newest_group
from .kernel import Kernel, tile_rows
from .network import Network
from .optimizers import (
    Adam,
    AnnealedAdam,
    Optimizer,
    Rmsprop,
    Rprop,
    Sarprop,
    add_weight_decay,
)
from .recipes import Recipe

# Mini-batches are gathered this many rows at a time, which saves calls.
GATHERED_ROWS = 1200


@dataclass(frozen=True)
class Plan:
    """How the networks of one stage train.

    Attributes
    ----------
    recipe : Recipe
    steps : ndarray of shape (n_sources, n_units)
    inserted : bool
        Whether the last block is new.
    period : int
        Epochs between progress checks.
    max_epochs : int
    n_rows : int
        Rows in an epoch. It is the same for every network, so that tiles, and with
        them rounding, do not depend on which networks share a stack.
    rewind : int
    groups : int ndarray or None
        As in `Layout`.
    """

    recipe: Recipe
    steps: np.ndarray
    inserted: bool
    period: int
    max_epochs: int
    n_rows: int
    rewind: int = 0
    groups: np.ndarray | None = None

    @property
    def n_batches(self) -> int:
        return -(-self.n_rows // (self.recipe.batch_size or self.n_rows))

    @property
    def batch_size(self) -> int:
        return -(-self.n_rows // self.n_batches)

    @property
    def height(self) -> int:
        """Rows in a tile."""
        return tile_rows(self.batch_size, self.steps.shape[1])


class Objective:
    """The summed loss of a stack of networks, each on its own rows."""

    def __init__(
        self, network: Network, data: Data, plan: Plan, rows: Sequence[np.ndarray]
    ) -> None:
        self.kernel = Kernel(network, plan.height)
        self._data, self._plan, self._rows = data, plan, rows
        self._total, self._part = np.zeros((2, *network.weights.shape), np.float32)
        self._inputs = np.empty(0)
        self._whole = self._all_tiles() if plan.n_batches == 1 else None

    def _gather(self, rows: np.ndarray) -> list[Tile]:
        """Return tiles that last until the next call."""
        recipe, out = self._plan.recipe, None
        inputs = self._data.views[recipe.view]
        if isinstance(inputs, np.ndarray):
            # Fresh memory for every batch would cost more than filling it.
            if len(self._inputs) < len(rows):
                self._inputs = np.empty((*rows.shape, inputs.shape[1]), inputs.dtype)
            out = self._inputs[: len(rows)]
        return self._data.tiles(recipe.view, rows, recipe.smoothing, out)

    def _all_tiles(self) -> list[Tile]:
        return self._gather(cut(self._rows, self._plan.height, self._plan.n_rows))

    def batches(self, streams: Sequence[np.random.Generator]) -> Iterator[list[Tile]]:
        """Yield the tiles of each batch of one epoch."""
        if self._whole:
            yield self._whole
            return
        n_batches, size = self._plan.n_batches, self._plan.batch_size
        order = [
            np.resize(stream.permutation(rows), (n_batches, size))
            for stream, rows in zip(streams, self._rows, strict=True)
        ]
        batches = cut(order, self._plan.height, size)
        n_tiles, n_together = batches.shape[1], max(GATHERED_ROWS // size, 1)
        for first in range(0, n_batches, n_together):
            some = batches[first : first + n_together]
            tiles = self._gather(some.reshape(-1, *some.shape[2:]))
            for start in range(0, len(tiles), n_tiles):
                yield tiles[start : start + n_tiles]

    def gradient(self, tiles: list[Tile]) -> np.ndarray:
        """Return the gradient, shaped like the weights, until the next call."""
        kernel = self.kernel
        for index, (X, y, weight) in enumerate(tiles):
            self._data.loss.gradient(kernel.forward(X), y, kernel.raw_deltas)
            if weight is not None:
                np.multiply(kernel.raw_deltas, weight, kernel.raw_deltas)
            kernel.backward()
            if index:
                kernel.gradient(X, self._part)
                self._total += self._part
            else:
                self._total.fill(0)
                kernel.gradient(X, self._total)
        return self._total

    def mean_loss(self) -> np.ndarray:
        """Return each network's mean loss on its rows."""
        total, mass = np.zeros((2, len(self._rows)))
        for X, y, weight in self._whole or self._all_tiles():
            values = self._data.loss.value(self.kernel.forward(X).astype(float), y)
            weight = np.ones_like(values) if weight is None else weight.astype(float)
            total += (values * weight).sum(axis=1)
            mass += weight.sum(axis=1)
        return total / mass


def _optimizer(
    network: Network, plan: Plan, streams: Sequence[np.random.Generator]
) -> Optimizer:
    name = plan.recipe.optimizer
    if name == "sarprop" and plan.inserted:
        return Sarprop(plan.steps, newest_group(network), streams)
    if name == "annealed":
        n_updates = plan.max_epochs * plan.n_batches
        groups = None if plan.groups is None else plan.groups[: network.n_inputs]
        return AnnealedAdam(
            plan.steps, len(network), n_updates, groups, plan.recipe.shrinkage
        )
    rule = {"rprop": Rprop, "sarprop": Rprop, "rmsprop": Rmsprop, "adam": Adam}[name]
    return rule(plan.steps, len(network))


def descend(
    network: Network,
    data: Data,
    plan: Plan,
    rows: Sequence[np.ndarray],
    streams: Sequence[np.random.Generator],
    deadline: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Train ``network`` in place until the recipe's rule or a bound stops each one.

    Returns
    -------
    n_epochs : int ndarray of shape (n_networks,)
    stop : str ndarray of shape (n_networks,)
        "stalled", "max_epochs" or "max_time".
    """
    recipe = plan.recipe
    n_epochs = np.zeros(len(network), int)
    stop = np.full(len(network), "max_epochs")
    optimizer = _optimizer(network, plan, streams)
    active = np.arange(len(network))
    objective = Objective(network.take(active), data, plan, rows)
    checks = recipe.rule.test != "none"
    before = objective.mean_loss() if checks else np.zeros(len(network))
    past: deque[np.ndarray] = deque(maxlen=plan.rewind + 1)
    count, late = 0, False
    for epoch in range(1, plan.max_epochs + 1):
        weights = objective.kernel.network.weights
        for tiles in objective.batches(streams):
            gradient = objective.gradient(tiles)
            if recipe.weight_decay:
                strength = recipe.weight_decay / plan.n_batches
                add_weight_decay(gradient, weights, strength, epoch - 1)
            optimizer.update(weights, gradient, count)
            count += 1
            if late := time.monotonic() > deadline:
                break
        past.append(weights.copy() if plan.rewind else weights)
        last = late or epoch == plan.max_epochs
        if epoch % plan.period and not last:
            continue

        n_epochs[active] = epoch
        network.weights[active] = past[0]
        if late:
            stop[active] = "max_time"
        if last or not checks:
            break
        now = objective.mean_loss()
        stalled = recipe.rule.stalled(before, now) | ~np.isfinite(now)
        stop[active[stalled]] = "stalled"
        (going,) = np.nonzero(~stalled)
        before = now[going]
        if stalled.all():
            break
        if stalled.any():
            active = active[going]
            rows = list(compress(rows, ~stalled))
            streams = list(compress(streams, ~stalled))
            past = deque((state[going] for state in past), past.maxlen)
            optimizer.keep(going)
            objective = Objective(
                objective.kernel.network.take(going), data, plan, rows
            )
    return n_epochs, stop
