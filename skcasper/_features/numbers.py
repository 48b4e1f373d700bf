"""Take numbers from a table, flag their gaps and bring them to one scale."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._data.schema import Schema
from .._data.table import Table
from .._engine.statistics import Distribution
from .base import Feature, Output, pick

# Even the longest tail is cut at this many times the range of a column's ordinary values.
MAX_REACH = 1e4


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
            centre, scale = seen.scaling(seen.values.clip(low, high))
            if len(seen.values) == 2:
                scale = high - low  # a rare 1 among zeros stays an ordinary value
            # A wild value is clipped to the fence, in training and afterwards alike.
            room = margin * (high - low)
            low -= room * (low == seen.values[0])
            high += room * (high == seen.values[-1])
            found.append((low, high, centre, scale))
        return cls(*np.reshape(found, (-1, 4)).T.copy())

    def without_room(
        self, columns: Sequence[Distribution], whole: Sequence[Distribution]
    ) -> Standardised:
        """Clip the strays, which ``whole`` has and ``columns`` lack, to the next value."""
        ends, all_ends = (_ends(some) for some in (columns, whole))
        low, high = np.where(ends != all_ends, ends, [[-np.inf], [np.inf]])
        return replace(
            self, low=np.maximum(self.low, low), high=np.minimum(self.high, high)
        )

    def widened(self, columns: Sequence[Distribution], margin: float) -> Standardised:
        """Return the same scaling with bounds that leave room for the wild values too."""
        least, most = _ends(columns)
        with np.errstate(over="ignore"):
            room = margin * (most - least)
            reach = MAX_REACH * (self.high - self.low)
            low = np.where(least < self.low, least - room, self.low).clip(
                self.low - reach
            )
            high = np.where(most > self.high, most + room, self.high).clip(
                None, self.high + reach
            )
        return replace(self, low=low, high=high)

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


@dataclass(frozen=True)
class Tails(Feature):
    """What clipping took off some columns, so that a linear relation stays exact.

    Attributes
    ----------
    sources, start, slope : ndarray of shape (n_tails,)
        Each output is ``clip((x[source] - start) * slope, 0, height)``, or 0 in a gap.
    height : float
    """

    sources: np.ndarray
    start: np.ndarray
    slope: np.ndarray
    height: float

    @classmethod
    def fit(
        cls,
        columns: Sequence[Distribution],
        scaled: Standardised,
        most: int,
        margin: float,
    ) -> Tails:
        """Cover the ``most`` heaviest tails, each rising to 1 at its last value."""
        found = []
        for source, seen in enumerate(columns):
            for sign, bound in ((-1, scaled.low[source]), (1, scaled.high[source])):
                beyond = sign * seen.values > sign * bound
                if beyond.any():
                    slope = 1 / (seen.values[::-sign][0] - bound)
                    found.append(
                        (-seen.share[beyond].sum().round(9), source, bound, slope)
                    )
        _, sources, start, slope = np.reshape(sorted(found)[:most], (-1, 4)).T.copy()
        return cls(sources.astype(int), start, slope, 1 + margin)

    def transform(self, given: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        past = (given[:, self.sources] - self.start) * self.slope
        return np.minimum(np.fmax(past, 0), self.height)

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        return pick(given, self.sources)


def _ends(columns: Sequence[Distribution]) -> np.ndarray:
    """Return the least and the greatest values, with the shape (2, n_columns)."""
    return np.transpose([seen.values[[0, -1]] for seen in columns])
