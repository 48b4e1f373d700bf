"""Where the training rows lay, so that a row can be called far from them.

A row may be so within every column's range: in a hole, or with an odd mix of values.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from .._table.schema import Schema
from .._table.table import Table, dense_columns

REGION_COLUMNS, MAX_BALLS = 16, 32
# A centre is the mean of at least this many rows, so that it gives none away.
MIN_BALL_ROWS = 3
# Even an idle column counts this much: away from the rows it may not be idle.
MIN_IMPORTANCE = 0.1
# The share of new rows, drawn like the others, that should lie within the balls.
ORDINARY = 0.98
# In standard deviations. Beyond this distance, the error grows only with its logarithm.
# Stored models rely on it.
REACH = 0.7


@dataclass(frozen=True)
class Regions:
    """Balls that cover the training rows, in the space of their main numbers.

    Attributes
    ----------
    indices, origin, unit : ndarray of shape (n_dimensions,)
        A point is ``(numbers[indices] - origin) / unit``.
    centres : ndarray of shape (n_balls, n_dimensions)
    radii : ndarray of shape (n_balls,)
    fill : float
        A gap's place, or NaN if it adds no distance. It is 0 in models of format 2.
    """

    indices: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    centres: np.ndarray
    radii: np.ndarray
    fill: float = np.nan

    @classmethod
    def fit(cls, schema: Schema, table: Table, importances: np.ndarray) -> Regions:
        """Cover rows in random order, given the importance of each column of X."""
        importances = importances[schema.number_columns]
        # Later dates are expected, and their backtest knows that the calendar repeats.
        dates = [index for index, kind in schema.time_kinds.items() if kind == "date"]
        indices = np.argsort(-importances, kind="stable")
        indices = indices[~np.isin(indices, dates)][:REGION_COLUMNS]
        values = dense_columns(table.numbers, indices)
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        indices, values = indices[varies], values[:, varies]
        largest = np.nanmax(np.abs(values), axis=0)  # so that squares cannot overflow
        origin = np.nanmean(values / largest, axis=0) * largest
        relative = importances[indices] / (importances.max(initial=0) or 1)
        unit = np.nanstd(values / largest, axis=0) * largest
        unit /= np.sqrt(relative.clip(MIN_IMPORTANCE))
        points = np.nan_to_num((values - origin) / unit)
        # Among few rows or many columns, an ordinary new row lies outside the balls too.
        some, others = np.array_split(points, [-(-3 * len(points) // 4)])
        slack = np.quantile(np.r_[0, _outside(others, *_cover(some))], ORDINARY)
        centres, radii = _cover(points)
        return cls(indices, origin, unit, centres, radii + slack)

    def growth(self, table: Table) -> np.ndarray:
        """Return a function of how far outside every ball each row lies."""
        return _growth(_outside(self._points(table), self.centres, self.radii))

    def rates(self, table: Table, predicted: np.ndarray) -> np.ndarray:
        """Return each output's error per unit of `growth`, given rows in random order.

        The model is taken to know as little of a row as another row at that distance says.
        """
        steps = np.nan_to_num(np.diff(self._points(table), axis=0))
        distances = np.linalg.norm(steps, axis=1)
        squares = np.sum(np.diff(predicted, axis=0) ** 2, axis=0)
        return np.sqrt(squares / (np.sum(_growth(distances) ** 2) or 1))

    def _points(self, table: Table) -> np.ndarray:
        points = (dense_columns(table.numbers, self.indices) - self.origin) / self.unit
        return np.nan_to_num(points, nan=self.fill).clip(-1e100, 1e100)


def _growth(distances: np.ndarray) -> np.ndarray:
    return np.log1p((distances / REACH) ** 2)


def _outside(points: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    known, points = ~np.isnan(points), np.nan_to_num(points)
    # A gap at 0 is as far from a centre as that is from 0, which is taken off again.
    squares = cdist(points, centres, "sqeuclidean") - ~known @ centres.T**2
    return (np.sqrt(squares.clip(0)) - radii).min(axis=1).clip(0)


def _radius(points: np.ndarray) -> float:
    return np.linalg.norm(points - points.mean(axis=0), axis=1).max()


def _cover(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return centres and radii, by halving the widest set of points again and again."""

    def width(points: np.ndarray) -> float:
        return _radius(points) if len(points) >= 2 * MIN_BALL_ROWS else 0.0

    sets, widths = [points], [width(points)]
    while len(sets) < MAX_BALLS and max(widths):
        widest = int(np.argmax(widths))
        points, _ = sets.pop(widest), widths.pop(widest)
        side = points[:, np.ptp(points, axis=0).argmax()]
        n_below = np.count_nonzero(side < (side.min() + side.max()) / 2)
        cut = np.clip(n_below, MIN_BALL_ROWS, len(side) - MIN_BALL_ROWS)
        halves = np.split(points[side.argsort(kind="stable")], [cut])
        sets += halves
        widths += map(width, halves)
    return np.array([own.mean(axis=0) for own in sets]), np.array([*map(_radius, sets)])
