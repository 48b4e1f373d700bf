"""The rows that networks learn from, and how they are cut into tiles."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .kernel import Kernel, tile_rows
from .levels import Levels
from .losses import INVERSE_LINKS, Loss
from .network import Bounds, Network

# Rows enough to tell how much an input or a target varies.
SOME_ROWS = 1000
# Raw scores enough to measure a loss.
MEASURED_VALUES = 1_000_000


class Tile(NamedTuple):
    """Rows for a stack of networks. ``weight`` is None if every weight is 1."""

    X: Any  # (n_networks, n_rows, n_inputs), or sparse (n_rows, n_inputs) for one
    y: np.ndarray  # (n_outputs, n_networks, n_rows)
    weight: np.ndarray | None  # (n_networks, n_rows)
    levels: Levels | None


class Overlay(NamedTuple):
    """Inputs that were learnt from y, and so have a version for each fold."""

    columns: slice
    values: np.ndarray  # (n_versions * n_rows, n_columns), one version after another


@dataclass(frozen=True)
class Data:
    """Checked and encoded rows. The engine never writes to them.

    A row's plain number stands for it as the final training sees it. `seen_by` gives the
    numbers that stand for it in one fold. Every method takes both kinds.

    Attributes
    ----------
    designs : dict of str to float32 ndarray or CSR array of shape (n_rows, n_inputs)
        Encodings of the same table. Column 0 of each is 1.
    y : float32 ndarray of shape (n_outputs, n_rows)
        NaN is a target that was not measured, which the loss then has to leave out.
    weight : float32 ndarray of shape (n_rows,)
    loss : Loss
    train : list of int ndarray
        The rows on which each network trains, in random order. One more entry, the
        last, has all the rows that any network may train on.
    val : list of int ndarray
        The rows that each network holds out. Empty if there are none.
    overlays : dict of str to list of Overlay
        Some designs' inputs that differ by fold. The design has zeros in their place.
    signs : dict of str to int ndarray of shape (n_inputs,)
        Under monotonic constraints, the sign of each input of each design.
    levels : dict of str to float32 CSR array of shape (n_rows, n_levels)
        For each design whose networks have vectors, the amount of each level in each row.
    """

    designs: dict[str, Any]
    y: np.ndarray
    weight: np.ndarray
    loss: Loss
    train: list[np.ndarray]
    val: list[np.ndarray]
    overlays: dict[str, list[Overlay]] = field(default_factory=dict)
    signs: dict[str, np.ndarray] = field(default_factory=dict)
    levels: dict[str, Any] = field(default_factory=dict)

    @property
    def n_networks(self) -> int:
        return len(self.train) - 1

    @cached_property
    def constant(self) -> np.ndarray:
        """The raw scores, of shape (n_outputs,), of a model that ignores X."""
        rows = self.train[-1]
        return self.loss.constant(self.targets(rows), self.weight[rows].astype(float))

    @cached_property
    def constant_loss(self) -> float:
        """The mean loss of that model."""
        rows = self.train[-1][:SOME_ROWS]
        return self.mean_loss(np.repeat(self.constant[:, None], len(rows), 1), rows)

    @cached_property
    def _prior(self) -> np.ndarray:
        return INVERSE_LINKS[self.loss.link](self.constant).astype(np.float32)

    @cached_property
    def _variances(self) -> dict[str, np.ndarray]:
        return {}

    @cached_property
    def _weighted(self) -> bool:
        return bool((self.weight != 1).any())

    def bounds(self, design: str, network: Network) -> Bounds | None:
        """Return the bounds, if any, within which a solver has to keep the weights."""
        return Bounds.of(network, self.signs[design]) if self.signs else None

    def seen_by(self, fold: int, rows: np.ndarray) -> np.ndarray:
        """Number rows as one fold's networks see them. -1 is the final training."""
        return rows + (fold + 1) * len(self.weight) if self.overlays else rows

    def inputs(
        self, design: str, rows: np.ndarray, out: np.ndarray | None = None
    ) -> Any:
        """Return a design's rows, written to ``out`` if it is dense.

        The shape is that of ``rows`` with an axis for the inputs. A sparse design takes 1-D
        ``rows``.
        """
        matrix = self.designs[design]
        overlays = self.overlays.get(design, [])
        if isinstance(matrix, np.ndarray):
            X = matrix.take(rows, 0, out, "wrap")
            for columns, values in overlays:
                X[..., columns] = values.take(rows, 0, mode="wrap")
            return X
        X = matrix[rows % matrix.shape[0]]
        for columns, values in overlays:
            part = sparse.csr_array(values.take(rows, 0, mode="wrap"))
            placed = part.data, part.indices + columns.start, part.indptr
            X = X + sparse.csr_array(placed, X.shape)
        return X

    def levels_of(self, design: str, rows: np.ndarray) -> Any:
        levels = self.levels.get(design)
        return (
            None
            if levels is None
            else Levels.of(levels, rows.ravel() % len(self.weight))
        )

    def weights(self, rows: np.ndarray) -> np.ndarray:
        return self.weight.take(rows, mode="wrap")

    def targets(self, rows: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        """Return the targets of ``rows``, moved towards the classes' frequencies."""
        y = self.y.take(rows, axis=1, mode="wrap")
        if smoothing:
            y *= 1 - smoothing
            y += smoothing * self._prior.reshape(-1, *[1] * rows.ndim)
        return y

    def tiles(
        self,
        design: str,
        rows: np.ndarray,
        smoothing: float = 0.0,
        out: np.ndarray | None = None,
    ) -> list[Tile]:
        """Gather ``rows``, of shape (n_tiles, n_networks, height). -1 is padding.

        Dense inputs are written to ``out``, if it is given.
        """
        y = self.targets(rows, smoothing).swapaxes(0, 1)
        if isinstance(self.designs[design], np.ndarray):
            X = self.inputs(design, rows, out)
        else:
            X = [self.inputs(design, part[0]) for part in rows]
        weight: Any = [None] * len(rows)
        if rows.min() < 0 or self._weighted:
            weight = self.weights(rows) * (rows >= 0)
        levels = (self.levels_of(design, part) for part in rows)
        return list(map(Tile, X, y, weight, levels, strict=True))

    def variances(self, design: str) -> np.ndarray:
        """Return each input's variance over some rows, of shape (n_inputs,)."""
        if design not in self._variances:
            X = self.inputs(design, self.train[-1][:SOME_ROWS])
            squares, means = (X * X).mean(axis=0), X.mean(axis=0)
            self._variances[design] = (squares - means**2).clip(0)
        return self._variances[design]

    def raw(self, design: str, network: Network, rows: np.ndarray) -> np.ndarray:
        """Return one network's raw scores, of shape (n_outputs, len(rows))."""
        height = tile_rows(len(rows), network.n_units)
        kernel = Kernel(network, height)
        tiles = (part[0] for part in cut([rows], height, len(rows)))
        parts = [
            kernel.forward(self.inputs(design, own), self.levels_of(design, own))[
                :, 0
            ].copy()
            for own in tiles
        ]
        return np.hstack(parts)[:, : len(rows)]

    def mean_loss(self, raw: np.ndarray, rows: np.ndarray) -> float:
        """Return the weighted mean loss of the raw scores of ``rows``, or of the first."""
        some = slice(max(MEASURED_VALUES // len(raw), 1))
        raw, rows = raw[:, some], rows[some]
        weight = self.weights(rows)
        values, _ = self.loss.weighed(raw, self.targets(rows), weight)
        return float(np.average(values, weights=weight))


def cut(rows: Sequence[np.ndarray], height: int, n_rows: int) -> np.ndarray:
    """Cut each network's row indices into tiles that cover ``n_rows``, padded by -1.

    Rows of shape (..., n_own) give the shape (..., n_tiles, n_networks, height).
    """
    leading = rows[0].shape[:-1]
    n_tiles = -(-n_rows // height)
    padded = np.full((*leading, len(rows), n_tiles * height), -1)
    for index, own in enumerate(rows):
        padded[..., index, : own.shape[-1]] = own
    return padded.reshape(*leading, len(rows), n_tiles, height).swapaxes(-2, -3)
