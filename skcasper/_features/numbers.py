"""Take numbers from a table, flag their gaps and bring them to one scale."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._data.schema import Schema
from .._data.table import Table
from .._engine.statistics import Distribution
from .base import Feature, Output, pick


@dataclass(frozen=True)
class Numbers(Feature):
    """Some of a table's numbers as they are: dense, in float64, and NaN where missing."""

    slots: np.ndarray

    def transform(self, given: Table, dtype: DTypeLike) -> np.ndarray:
        part = given.numbers[:, self.slots]
        return np.asfortranarray(
            part.toarray() if sparse.issparse(part) else part, float
        )

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        return pick(given, self.slots)


@dataclass(frozen=True)
class Gaps(Numbers):
    """1 where a number is missing."""

    def transform(self, given: Table, dtype: DTypeLike) -> np.ndarray:
        return np.isnan(super().transform(given, dtype))

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        return [Output(f"{name} missing", j) for name, j in pick(given, self.slots)]


@dataclass(frozen=True)
class Untouched(Feature):
    """Every number, as a network that was trained elsewhere reads it."""

    def transform(self, given: Table, dtype: DTypeLike) -> Any:
        numbers = given.numbers
        if np.isnan(numbers.data if sparse.issparse(numbers) else numbers).any():
            raise ValueError(
                "A frozen trunk needs complete, numeric X, but X contains NaN."
            )
        return numbers


@dataclass(frozen=True)
class Filled(Feature):
    """Values in their own units, with the column's mean in each gap."""

    means: np.ndarray

    def transform(self, given: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return np.where(np.isnan(given), self.means, given)


@dataclass(frozen=True)
class Standardised(Feature):
    """Values clipped to ``low`` and ``high``, centred and scaled. A gap becomes 0.

    Each attribute has the shape (n_columns,).
    """

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, columns: Sequence[Distribution], margin: float) -> Standardised:
        """Learn the scaling, with room of ``margin`` training ranges on either side."""
        found = []
        for seen in columns:
            low, high = seen.fences()
            centre, scale = seen.moments(seen.values.clip(low, high))
            if len(seen.values) == 2:
                scale = high - low  # a rare 1 among zeros stays an ordinary value
            # A wild value is clipped to the fence, in training and afterwards alike.
            room = margin * (high - low)
            low -= room * (low == seen.values[0])
            high += room * (high == seen.values[-1])
            found.append((low, high, centre, scale))
        return cls(*np.reshape(found, (-1, 4)).T.copy())

    def of_column(self, place: int, values: np.ndarray) -> np.ndarray:
        """Standardise some values of one column."""
        clipped = values.clip(self.low[place], self.high[place])
        return (clipped - self.centre[place]) / self.scale[place]

    def transform(self, given: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        z = np.minimum(given, self.high)
        np.maximum(z, self.low, out=z)
        z -= self.centre
        z /= self.scale
        z[np.isnan(z)] = 0
        return z
