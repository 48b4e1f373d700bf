"""The rows that networks learn from, and how they are cut into tiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .kernel import Kernel, tile_rows
from .losses import INVERSE_LINKS, Loss
from .network import Network


class Tile(NamedTuple):
    """Rows for a stack of networks. ``weight`` is None if every weight is 1."""

    X: Any  # (n_networks, n_rows, n_inputs), or sparse (n_rows, n_inputs) for one
    y: np.ndarray  # (n_outputs, n_networks, n_rows)
    weight: np.ndarray | None  # (n_networks, n_rows)


@dataclass(frozen=True)
class Data:
    """Checked and encoded rows. The engine never writes to them.

    Attributes
    ----------
    views : dict of str to float32 ndarray or CSR array of shape (n_rows, n_inputs)
        Encodings of the same table. Column 0 of each is 1.
    y : float32 ndarray of shape (n_outputs, n_rows)
    weight : float32 ndarray of shape (n_rows,)
    loss : Loss
    train : list of int ndarray
        The rows on which each network trains, in random order. One more entry, the
        last, has all the rows that any network may train on.
    held : list of int ndarray
        The rows that each network holds out. Empty if there are none.
    """

    views: dict[str, Any]
    y: np.ndarray
    weight: np.ndarray
    loss: Loss
    train: list[np.ndarray]
    held: list[np.ndarray]

    @property
    def n_networks(self) -> int:
        return len(self.train) - 1

    @cached_property
    def constant(self) -> np.ndarray:
        """The raw scores, of shape (n_outputs,), of a model that ignores X."""
        rows = self.train[-1]
        return self.loss.constant(self.y[:, rows], self.weight[rows].astype(float))

    @cached_property
    def _prior(self) -> np.ndarray:
        return INVERSE_LINKS[self.loss.link](self.constant).astype(np.float32)

    @cached_property
    def _weighted(self) -> bool:
        return bool((self.weight != 1).any())

    def targets(self, rows: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        """Return the targets of ``rows``, moved towards the classes' frequencies."""
        y = self.y.take(rows, axis=1)
        if smoothing:
            y *= 1 - smoothing
            y += smoothing * self._prior.reshape(-1, *[1] * rows.ndim)
        return y

    def tiles(
        self,
        view: str,
        rows: np.ndarray,
        smoothing: float = 0.0,
        out: np.ndarray | None = None,
    ) -> list[Tile]:
        """Gather ``rows``, of shape (n_tiles, n_networks, height). -1 is padding.

        Dense inputs are written to ``out``, if it is given.
        """
        inputs, y = self.views[view], self.targets(rows, smoothing).swapaxes(0, 1)
        dense = isinstance(inputs, np.ndarray)
        X = (
            inputs.take(rows, 0, out, "wrap")
            if dense
            else [inputs[part[0]] for part in rows]
        )
        weight: Any = [None] * len(rows)
        if rows.min() < 0 or self._weighted:
            weight = self.weight[rows] * (rows >= 0)
        return list(map(Tile, X, y, weight))

    def raw(self, view: str, network: Network, rows: np.ndarray) -> np.ndarray:
        """Return one network's raw scores, of shape (n_outputs, len(rows))."""
        height = tile_rows(len(rows), network.n_units)
        kernel = Kernel(network, height)
        parts = [
            kernel.forward(self.views[view][part[0]])[:, 0].copy()
            for part in cut([rows], height, len(rows))
        ]
        return np.hstack(parts)[:, : len(rows)]

    def mean_loss(self, raw: np.ndarray, rows: np.ndarray) -> float:
        """Return the weighted mean loss of the raw scores of ``rows``."""
        values = self.loss.value(raw.astype(float), self.y[:, rows])
        return float(np.average(values, weights=self.weight[rows]))


def cut(rows: Sequence[np.ndarray], height: int, n_rows: int) -> np.ndarray:
    """Cut each network's row indices into tiles that cover ``n_rows``, padded by -1.

    Rows of shape (..., n_own) give the shape (..., n_tiles, n_networks, height).
    """
    leading, n_tiles = rows[0].shape[:-1], -(-n_rows // height)
    padded = np.full((*leading, len(rows), n_tiles * height), -1)
    for index, own in enumerate(rows):
        padded[..., index, : own.shape[-1]] = own
    return padded.reshape(*leading, len(rows), n_tiles, height).swapaxes(-2, -3)
