"""Where the training rows lay, so that a row can be called far from them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from .._table.table import Table, dense_columns

REGION_COLUMNS, MAX_BALLS = 16, 32
# A centre is the mean of at least this many rows, so that it gives none away.
MIN_BALL_ROWS = 3
# Even an idle column counts this much: away from the rows it may not be idle.
MIN_IMPORTANCE = 0.1
# The share of new rows, drawn like the others, that should lie within the balls.
ORDINARY = 0.98


@dataclass(frozen=True)
class Regions:
    """Balls that cover the training rows, in the space of their main numbers.

    Attributes
    ----------
    slots, origin, unit : ndarray of shape (n_dimensions,)
        A point is ``(numbers[slots] - origin) / unit``, and 0 where it has a gap.
    centres : ndarray of shape (n_balls, n_dimensions)
    radii : ndarray of shape (n_balls,)
    """

    slots: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    centres: np.ndarray
    radii: np.ndarray

    @classmethod
    def fit(cls, table: Table, importances: np.ndarray) -> Regions:
        """Cover rows in random order, given an importance for each slot of numbers."""
        slots = np.argsort(-importances, kind="stable")[:REGION_COLUMNS]
        values = dense_columns(table.numbers, slots)
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        slots, values = slots[varies], values[:, varies]
        largest = np.nanmax(np.abs(values), axis=0)  # so that squares cannot overflow
        origin = np.nanmean(values / largest, axis=0) * largest
        relative = importances[slots] / (importances.max(initial=0) or 1)
        unit = np.nanstd(values / largest, axis=0) * largest
        unit /= np.sqrt(relative.clip(MIN_IMPORTANCE))
        points = np.nan_to_num((values - origin) / unit)
        # Among few rows or many columns, an ordinary new row lies outside the balls too.
        some, others = np.array_split(points, [-(-3 * len(points) // 4)])
        slack = np.quantile(np.r_[0, _outside(others, *_cover(some))], ORDINARY)
        centres, radii = _cover(points)
        return cls(slots, origin, unit, centres, radii + slack)

    def distance(self, table: Table) -> np.ndarray:
        """Return how far outside every ball each row lies, in standard deviations."""
        points = (dense_columns(table.numbers, self.slots) - self.origin) / self.unit
        return _outside(
            np.nan_to_num(points).clip(-1e100, 1e100), self.centres, self.radii
        )


def _outside(points: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    return (cdist(points, centres) - radii).min(axis=1).clip(0)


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
