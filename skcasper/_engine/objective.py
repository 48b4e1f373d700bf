"""The summed loss of a stack of networks, and its gradient batch by batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .data import Data, Tile, cut
from .kernel import Kernel, tile_rows
from .network import Network

# Mini-batches are gathered this many rows at a time, which saves calls.
GATHERED_ROWS = 1200


class Batching(NamedTuple):
    """How the ``n_rows`` of an epoch are cut into batches, and those into tiles."""

    n_rows: int
    n_batches: int
    size: int
    height: int

    @classmethod
    def even(cls, n_rows: int, max_size: int | None, n_units: int) -> Batching:
        n_batches = -(-n_rows // (max_size or n_rows))
        size = -(-n_rows // n_batches)
        return cls(n_rows, n_batches, size, tile_rows(size, n_units))


class Objective:
    """A stack of networks, each on its own rows of one design.

    ``smoothing`` is the share of a class target that is replaced by the classes'
    frequencies.
    """

    def __init__(
        self,
        network: Network,
        data: Data,
        design: str,
        rows: Sequence[np.ndarray],
        batching: Batching,
        smoothing: float = 0.0,
    ) -> None:
        self.kernel = Kernel(network, batching.height)
        self._data, self._view, self._rows = data, design, rows
        self.batching = batching
        self._smoothing = smoothing
        self._total, self._part = np.zeros((2, *network.weights.shape), np.float32)
        self._inputs = np.empty(0)
        self._whole = self._all_tiles() if batching.n_batches == 1 else None

    def _gather(self, rows: np.ndarray) -> list[Tile]:
        """Return tiles that last until the next call."""
        inputs = self._data.designs[self._view]
        out = None
        if isinstance(inputs, np.ndarray):
            # Fresh memory for every batch would cost more than filling it.
            if len(self._inputs) < len(rows):
                self._inputs = np.empty((*rows.shape, inputs.shape[1]), inputs.dtype)
            out = self._inputs[: len(rows)]
        return self._data.tiles(self._view, rows, self._smoothing, out)

    def _all_tiles(self) -> list[Tile]:
        return self._gather(cut(self._rows, self.batching.height, self.batching.n_rows))

    def batches(self, streams: Sequence[np.random.Generator]) -> Iterator[list[Tile]]:
        """Yield the tiles of each batch of one epoch."""
        if self._whole:
            yield self._whole
            return
        _, n_batches, size, height = self.batching
        order = [
            np.resize(stream.permutation(rows), (n_batches, size))
            for stream, rows in zip(streams, self._rows, strict=True)
        ]
        batches = cut(order, height, size)
        n_tiles = batches.shape[1]
        n_together = max(GATHERED_ROWS // size, 1)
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
