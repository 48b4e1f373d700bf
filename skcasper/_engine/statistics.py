"""Weighted summaries of one column that depend neither on row order nor on units."""

import copy

import numpy as np
from numpy.typing import ArrayLike

# A value is an outlier if it lies this many times the range of the others beyond them.
FAR = 8
# With no more distinct values than this, none can be called an outlier.
FEW_VALUES = 10
# Up to this many outlying rows at either end are mistakes. More are a tail or a code.
MAX_MISTAKES = 3
# An input's range is at most this many of its units, however little of the weight varies.
MAX_RANGE = 30


class Distribution:
    """The distinct values of a column, in order, and the weight on each.

    NaN and rows of zero weight are left out. A weight of 2 and a repeated row give
    the same results to the last bit.
    """

    def __init__(self, column: np.ndarray, weight: np.ndarray) -> None:
        column = np.array(column, dtype=float)
        seen = ~np.isnan(column) & (weight > 0)
        column, weight = column[seen], weight[seen]
        mass: np.ndarray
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

    def summary(self, n_values: int) -> Distribution:
        """Return the distribution on about ``n_values`` of its values, with both ends."""
        if len(self.values) <= n_values:
            return self
        places = np.linspace(0, len(self.values) - 1, n_values).round().astype(int)
        middles = np.r_[0, (places[:-1] + places[1:] + 1) // 2]
        # An end may be an outlier, so it stands for itself alone.
        middles[[1, -1]] = 1, places[-1]
        summary = self.mapped(self.values[places])
        summary.share = np.add.reduceat(self.share, middles)
        return summary

    def without_mistakes(self, n_rows: int) -> Distribution:
        """Leave out the few outliers that stand all alone, as mistyped ones do."""
        if len(self.values) <= FEW_VALUES:
            return self
        low, high = self.fences()
        kept = np.ones(len(self.values), bool)
        for sign, fence in ((1, high), (-1, -low)):
            # From the far end inwards, halved so that no difference overflows.
            values = sign * self.values[::-sign] / 2
            rows = self.share[::-sign][:MAX_MISTAKES].cumsum() * n_rows
            for n in np.flatnonzero(rows < MAX_MISTAKES + 0.5) + 1:
                gap = (values[n - 1] - values[n]) / FAR
                if (
                    values[n - 1] > fence / 2
                    and gap > values[n] - values[-1 - MAX_MISTAKES]
                ):
                    kept[::-sign][:n] = False
        rest = self.mapped(self.values[kept])
        rest.share = self.share[kept] / self.share[kept].sum()
        return self if kept.all() else rest

    def mapped(self, values: np.ndarray) -> Distribution:
        """Return the distribution of a rising function, given its ``values``."""
        mapped = copy.copy(self)
        mapped.values = values
        return mapped

    def quantile(self, q: ArrayLike) -> np.ndarray:
        places = np.searchsorted(self.share.cumsum(), np.asarray(q) - 1e-9)
        return self.values[places.clip(max=len(self.values) - 1)]

    def fences(self) -> tuple[float, float]:
        """Return the range of the values, without those that are very far out."""
        # Quantiles of the distinct values: a column that is mostly 0 keeps its spread.
        margin = -(-len(self.values) // 20) if len(self.values) > FEW_VALUES else 0
        low, high = self.values[margin], self.values[-1 - margin]
        with np.errstate(over="ignore"):
            reach = FAR * (high - low)
            return max(self.values[0], low - reach), min(self.values[-1], high + reach)

    def moments(self, values: np.ndarray) -> tuple[float, float]:
        """Return the mean and standard deviation of a function of ``self.values``."""
        unit = np.abs(values).max() or 1.0  # so that squares cannot overflow
        mean = np.sum(values / unit * self.share)
        variance = np.sum((values / unit - mean) ** 2 * self.share)
        return mean * unit, np.sqrt(variance) * unit

    def scaling(self, values: np.ndarray) -> tuple[float, float]:
        """Like `moments`, but dividing by the spread cannot blow up a rare value."""
        mean, spread = self.moments(values)
        return mean, max(spread, np.ptp(values / MAX_RANGE))
