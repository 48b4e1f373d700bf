"""Weighted summaries of one column that depend neither on row order nor on units."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike


class Distribution:
    """The distinct values of a column, in order, and the weight on each.

    NaN and rows of zero weight are left out. A weight of 2 and a repeated row give
    the same results to the last bit.
    """

    def __init__(self, column: np.ndarray, weight: np.ndarray) -> None:
        column = np.array(column, dtype=float)
        seen = ~np.isnan(column) & (weight > 0)
        column, weight = column[seen], weight[seen]
        if (weight == 1).all():
            self.values, mass = np.unique(column, return_counts=True)
        else:
            self.values, inverse = np.unique(column, return_inverse=True)
            mass = np.bincount(inverse, weight)
        self.share = mass / (mass.sum() or 1)

    @property
    def varies(self) -> bool:
        """Whether the values differ by more than rounding."""
        if not len(self.values):
            return False
        low, high = self.values[0] / 2, self.values[-1] / 2
        return bool(high - low > 2e-15 * max(abs(low), abs(high)))

    def quantile(self, q: ArrayLike) -> np.ndarray:
        places = np.searchsorted(self.share.cumsum(), np.asarray(q) - 1e-9)
        return self.values[places.clip(max=len(self.values) - 1)]

    def fences(self) -> tuple[float, float]:
        """Return the range of the values, without those that are wildly far out."""
        # Quantiles of the distinct values: a column that is mostly 0 keeps its spread.
        margin = -(-len(self.values) // 20) if len(self.values) > 10 else 0
        low, high = self.values[margin], self.values[-1 - margin]
        with np.errstate(over="ignore"):
            reach = 8 * (high - low)
            return max(self.values[0], low - reach), min(self.values[-1], high + reach)

    def moments(self, values: np.ndarray) -> tuple[float, float]:
        """Return the mean and standard deviation of a function of ``self.values``."""
        unit = np.abs(values).max() or 1.0  # so that squares cannot overflow
        mean = np.sum(values / unit * self.share)
        return mean * unit, np.sqrt(
            np.sum((values / unit - mean) ** 2 * self.share)
        ) * unit
