"""The summed loss of a stack of networks, and its gradient batch by batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _tuning as tuning
from .data import Data, Tile, cut
from .kernel import Kernel, tile_rows
from .network import Network

# Mini-batches are gathered this many rows at a time, which saves calls.
GATHERED_ROWS = 1200

# Like the built-in ``map``, but maybe on several threads.
type Mapper = Callable[..., Iterable[Any]]


class Batching(NamedTuple):
    """How an epoch is cut into passes of ``n_rows``, those into batches, and into tiles."""

    n_rows: int
    n_batches: int
    size: int
    height: int
    n_passes: int = 1

    @classmethod
    def even(cls, n_rows: int, max_size: int | None, n_units: int) -> Batching:
        n_batches = -(-n_rows // (max_size or n_rows))
        size = -(-n_rows // n_batches)
        return cls(n_rows, n_batches, size, tile_rows(size, n_units))


class Objective:
    """A stack of networks, each on its own rows of one design matrix.

    Parameters
    ----------
    network, data, design, rows, batching
    smoothing : float
        The share of a class target that is replaced by the classes' frequencies.
    mapper : callable or None
        Shares the tiles of a batch among threads. Their gradients are added up in the same
        order as without it.

    Attributes
    ----------
    tiles : list of Tile
        The last batch.
    vector_deltas : list of ndarray
        `Kernel.vector_deltas` for each of those.
    factors : float32 ndarray of shape (n_outputs, n_networks), or None
        Each output's weight in the gradient.
    """

    def __init__(
        self,
        network: Network,
        data: Data,
        design: str,
        rows: Sequence[np.ndarray],
        batching: Batching,
        smoothing: float = 0.0,
        mapper: Mapper | None = None,
    ) -> None:
        self.network, self.batching, self.mapper = network, batching, mapper or map
        self._data, self._design, self._rows = data, design, rows
        self._smoothing = smoothing
        n_lanes = -(-batching.size // batching.height) if mapper else 1
        self.kernels = [Kernel(network, batching.height) for _ in range(n_lanes)]
        self._parts = np.zeros((1 + n_lanes, *network.weights.shape), np.float32)
        self._inputs = np.empty(0)
        self.factors: np.ndarray | None = None
        self.vector_deltas: list[np.ndarray] = []
        self._whole = self._all_tiles() if batching.n_batches == 1 else None

    def _gather(self, rows: np.ndarray) -> list[Tile]:
        """Return tiles that last until the next call."""
        inputs = self._data.designs[self._design]
        out = None
        if isinstance(inputs, np.ndarray):
            # Fresh memory for every batch would cost more than filling it.
            if len(self._inputs) < len(rows):
                self._inputs = np.empty((*rows.shape, inputs.shape[1]), inputs.dtype)
            out = self._inputs[: len(rows)]
        return self._data.tiles(self._design, rows, self._smoothing, out)

    def _all_tiles(self) -> list[Tile]:
        return self._gather(cut(self._rows, self.batching.height, self.batching.n_rows))

    def batches(
        self, streams: Sequence[np.random.Generator], number: int = 0
    ) -> Iterator[list[Tile]]:
        """Yield the tiles of each batch of the pass that has this ``number``."""
        if self._whole:
            yield self._whole
            return
        _, n_batches, size, height, n_passes = self.batching
        part = slice(number % n_passes, None, n_passes)
        order = [
            np.resize(stream.permutation(rows[part]), (n_batches, size))
            for stream, rows in zip(streams, self._rows, strict=True)
        ]
        batches = cut(order, height, size)
        n_tiles = batches.shape[1]
        n_together = max(GATHERED_ROWS // size, 1)
        for first in range(0, n_batches, n_together):
            some = batches[first : first + n_together]
            tiles = self._gather(some.reshape(-1, *some.shape[2:]))
            # Some levels are hidden, so that the networks can do without an unseen one.
            for levels in filter(None, (tile.levels for tile in tiles)):
                levels.hide(streams, tuning.LEVEL_DROPOUT)
            for start in range(0, len(tiles), n_tiles):
                yield tiles[start : start + n_tiles]

    def gradient(self, tiles: list[Tile]) -> np.ndarray:
        """Return the gradient, shaped like the weights, until the next call."""
        total, self.tiles = self._parts[0], tiles
        total.fill(0)
        self.vector_deltas.clear()
        for index, (part, deltas) in enumerate(
            self.mapper(self._of_tile, range(len(tiles)))
        ):
            if index:
                total += part
            self.vector_deltas.append(deltas)
        return total

    @np.errstate(all="ignore")  # each thread has its own setting
    def _of_tile(self, index: int) -> tuple[np.ndarray, Any]:
        X, y, weight, levels = self.tiles[index]
        lane = index % len(self.kernels)
        kernel, part = self.kernels[lane], self._parts[1 + lane if index else 0]
        self._data.loss.gradient(kernel.forward(X, levels), y, kernel.raw_deltas)
        if weight is not None:
            np.multiply(kernel.raw_deltas, weight, kernel.raw_deltas)
        if self.factors is not None:
            np.multiply(kernel.raw_deltas, self.factors[..., None], kernel.raw_deltas)
        kernel.backward()
        kernel.gradient(X, part)
        return part, self.network.n_vector_inputs and kernel.vector_deltas()

    def last_sources(self, index: int, n_given: int) -> np.ndarray:
        """Return one network's sources in the last tile, of shape (n_sources, n_rows).

        Of the inputs from the design matrix, only the first ``n_given`` are among them.
        """
        own = self._last_kernel.sources[: -self.network.n_outputs, index]
        return (
            np.vstack([self.tiles[-1].X[index, :, :n_given].T, own]) if n_given else own
        )

    def mean_loss(self) -> np.ndarray:
        """Return each network's mean loss on its rows."""
        sums = [
            self._summed(self.kernels[0].forward(tile.X, tile.levels), tile)
            for tile in self._whole or self._all_tiles()
        ]
        totals, masses = zip(*sums, strict=True)
        means = np.asarray(sum(totals) / sum(masses))
        return (means * self._data.loss.factors(means)).sum(axis=0)

    def last_terms(self) -> np.ndarray:
        """Return the last tile's summed `Loss.terms`, of shape (n_terms, n_networks)."""
        return self._summed(self._last_kernel.raw, self.tiles[-1])[0]

    def _summed(self, raw: np.ndarray, tile: Tile) -> tuple[np.ndarray, Any]:
        """Return each network's weighted sums of the loss's terms, and of the weights."""
        terms = self._data.loss.terms(raw.astype(float), tile.y)
        weight = (
            np.ones(raw.shape[1:]) if tile.weight is None else tile.weight.astype(float)
        )
        return (terms * weight).sum(axis=2), weight.sum(axis=1)

    @property
    def _last_kernel(self) -> Kernel:
        return self.kernels[(len(self.tiles) - 1) % len(self.kernels)]
