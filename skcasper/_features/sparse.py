"""The columns of a sparse table that stay sparse."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._data.matrices import acts_dense
from .._data.schema import Schema
from .._data.table import Table
from .base import Feature, Output, pick
from .numbers import Gaps

# A sparse table's column is treated like a dense one from this share of stored values.
MIN_DENSITY = 0.1
# A column on this many rows is halved, and a rarer one made smaller still. Adam moves
# every weight equally fast, so it would soak up the error of its few rows before a common
# column could explain it.
FEW_ROWS = 10


def _counts(numbers: Any) -> np.ndarray:
    return np.bincount(numbers.indices[numbers.data != 0], minlength=numbers.shape[1])


def dense_slots(numbers: Any) -> np.ndarray:
    """Return the columns of a dense or a sparse matrix to treat as dense."""
    n_rows, n_columns = numbers.shape
    if acts_dense(numbers):
        return np.arange(n_columns)
    counts = _counts(numbers)
    return np.flatnonzero(counts >= MIN_DENSITY * n_rows)


@dataclass(frozen=True)
class SparseNumbers(Feature):
    """Numbers divided by their ``scale`` and clipped to ``bound``. A gap becomes 0."""

    slots: np.ndarray
    scale: np.ndarray
    bound: float

    @classmethod
    def fit(
        cls, numbers: Any, dense: np.ndarray, margin: float | None
    ) -> SparseNumbers:
        """Learn the columns that are not ``dense``. With no ``margin``, none is scaled."""
        counts = _counts(numbers)
        largest = np.zeros(numbers.shape[1])
        np.fmax.at(largest, numbers.indices, np.abs(numbers.data).astype(float))
        slots = np.setdiff1d(np.flatnonzero(largest), dense)
        if margin is None:
            return cls(slots, np.ones(len(slots)), np.inf)
        return cls(slots, largest[slots] * (1 + FEW_ROWS / counts[slots]), 1 + margin)

    def transform(self, given: Table, dtype: DTypeLike) -> Any:
        out = sparse.csr_array(given.numbers[:, self.slots], dtype=float)
        out.data[np.isnan(out.data)] = 0
        out.data /= self.scale[out.indices]
        out.data.clip(-self.bound, self.bound, out.data)
        return out

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        return pick(given, self.slots)


@dataclass(frozen=True)
class SparseGaps(Feature):
    """1 where a sparse column is missing."""

    slots: np.ndarray

    @classmethod
    def fit(cls, numbers: Any, dense: np.ndarray) -> SparseGaps:
        return cls(np.setdiff1d(numbers.indices[np.isnan(numbers.data)], dense))

    def transform(self, given: Table, dtype: DTypeLike) -> Any:
        out = sparse.csr_array(given.numbers[:, self.slots], dtype=float)
        out.data = np.isnan(out.data).astype(float)
        out.eliminate_zeros()
        return out

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        return Gaps(self.slots).outputs(schema, given)
