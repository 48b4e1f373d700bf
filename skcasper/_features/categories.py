"""Turn categorical columns into a bounded number of indicators."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._data.schema import Schema
from .._data.table import MISSING, Table
from .base import Feature, Output
from .options import Encoding

# Where not every level can have an indicator, one on fewer rows than this gets none.
MIN_ROWS = 3
# With this many levels on a single row each, more will come, and will be like those.
MANY_SINGLES = 20
AVERAGE = -1


def is_open(counts: np.ndarray) -> bool:
    """Say whether unseen levels are to be expected, given the rows of each level."""
    return bool(np.count_nonzero(counts == 1) >= MANY_SINGLES)


@dataclass(frozen=True)
class Levels:
    """The indicators of one column.

    Attributes
    ----------
    slots : int ndarray of shape (n_levels + 2,)
        The indicator that each code sets; the last is that of any unseen level. A code
        with the slot `AVERAGE` gets ``shares`` instead.
    labels : tuple of str
    shares : ndarray of shape (n_indicators,)
        The indicators' means.
    """

    slots: np.ndarray
    labels: tuple[str, ...]
    shares: np.ndarray

    @classmethod
    def fit(
        cls,
        codes: np.ndarray,
        weight: np.ndarray,
        levels: tuple[str, ...],
        encoding: Encoding,
    ) -> Levels:
        """Give the commonest levels an indicator each, and the rest one together."""
        size = len(levels) + 2
        counts = np.bincount(codes[weight > 0], minlength=size)
        mass = np.bincount(codes, weight, size)
        seen = 1 + np.flatnonzero(counts[1:])
        by_mass = seen[np.argsort(-(mass[seen] / mass.sum()).round(12), kind="stable")]
        own = seen
        if len(seen) > encoding.max_levels:
            own = np.sort(by_mass[counts[by_mass] >= MIN_ROWS][: encoding.n_commonest])
        labels = [levels[code - 1] for code in own.tolist()]
        pooled = len(own) < len(seen)
        slots = np.full(
            size, len(own) if pooled and is_open(counts) else AVERAGE, np.int32
        )
        slots[seen] = len(own)
        slots[own] = np.arange(len(own))
        if pooled:
            labels.append("(rare)")
        slots[MISSING] = len(labels) if counts[MISSING] else AVERAGE
        if counts[MISSING]:
            labels.append("(missing)")
        if len(labels) < 2:
            return cls(np.full(1, AVERAGE, np.int32), (), np.zeros(0))
        shares = np.bincount(slots[codes[weight > 0]], weight[weight > 0])
        return cls(slots, tuple(labels), shares / shares.sum())


@dataclass(frozen=True)
class Indicators(Feature):
    """The indicators of a table's first categorical columns, dense or ``sparse``."""

    columns: tuple[Levels, ...]
    sparse: bool

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All columns' slots in one array, and each column's first and last place in it."""
        firsts = np.cumsum([0] + [len(column.labels) for column in self.columns])
        slots = [
            np.where(column.slots == AVERAGE, AVERAGE, column.slots + first)
            for column, first in zip(self.columns, firsts, strict=False)
        ]
        edges = np.cumsum([0, *map(len, slots)])
        return np.concatenate(slots), edges[:-1], edges[1:] - 1

    @cached_property
    def _averages(self) -> Any:
        """A CSR array of shape (n_columns, n_indicators) with each column's shares."""
        edges = np.cumsum([0] + [len(column.labels) for column in self.columns])
        shares = np.concatenate([column.shares for column in self.columns])
        return sparse.csr_array((shares, np.arange(len(shares)), edges))

    def transform(self, given: Table, dtype: DTypeLike) -> Any:
        lookup, first, last = self._lookup
        slots = lookup[np.minimum(given.codes[:, : len(first)] + first, last)]
        known = slots != AVERAGE
        shape = (given.n_rows, self._averages.shape[1])
        where = known.nonzero()[0], slots[known]
        if self.sparse:
            out = sparse.csr_array((np.ones(len(where[0])), where), shape)
            return (
                out if known.all() else out + sparse.csr_array(~known) @ self._averages
            )
        out = np.zeros(shape, dtype, "F")
        out[where] = 1
        (rows,) = np.nonzero(~known.all(axis=1))
        if len(rows):
            out[rows] += (self._averages.T @ ~known[rows].T).T
        return out

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        return [
            Output(f"{schema.names[category.column]}={label}", category.column)
            for category, levels in zip(schema.categories, self.columns, strict=False)
            for label in levels.labels
        ]
