"""The error beyond the range of a number or a date, measured by holding out its edges.

The backtest takes the model for the truth. The rows at one edge are predicted as by a model
that had not seen them: with their values moved back into the range of the other rows. For
a date that is the naive forecast, or the seasonal naive one if it does better.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._table.schema import Schema
from .._table.table import Table, dense_columns
from .probing import Predictor, Split, mean_squared_shifts, with_numbers

# So many numbers get a backtest, if they have this share of the importance. That bounds
# the time on a wide table.
MAX_EDGE_COLUMNS, MIN_EDGE_IMPORTANCE = 16, 0.002
# The share of the rows at each edge, and how many of them are predicted.
EDGE_SHARE, EDGE_ROWS = 0.15, 64
# The error grows with these powers of the distance. On the tuning tables, 1 for numbers
# left fewer edges uncovered than 0.5, and for dates 0.25 scored 2% better than 0.5.
NUMBER_POWER, DATE_POWER = 1.0, 0.25
# The future is rougher than the model's past. On 18 forecasts of tuning tables, 90%
# intervals cover 88% with a factor of 1, and 91% with this.
FORECAST_FACTOR = 1.25
# A day, a week and 52 weeks, in seconds.
SEASONS = 86_400 * np.array([1, 7, 364])
# Rows enough to show the range of a network's training rows.
RANGE_ROWS = 1000
# In ranges of the column. It keeps the variance finite.
MAX_DISTANCE = 1e3


@dataclass(frozen=True)
class Edge:
    """Beyond one end of a number's range, the error is ``jump + rate * distance**power``.

    Attributes
    ----------
    index : int
        That of the number.
    end, span : float
        The distance is ``(number - end) / span``, so the span is negative at a lower end.
    power : float
    jump, rate : ndarray of shape (n_outputs,)
        A model jumps if it reads the number as a code too, which is then unseen.
    tested : ndarray of shape (n_outputs,)
        The part of the variance that the noise has already, as the rows of ``X_val`` lay
        beyond this end.
    """

    index: int
    end: float
    span: float
    power: float
    jump: np.ndarray
    rate: np.ndarray
    tested: np.ndarray

    @np.errstate(over="ignore")
    def variance(self, column: np.ndarray) -> np.ndarray:
        """Return the shape (n_rows, n_outputs), given the number in each row."""
        distance = np.fmax((column[:, None] - self.end) / self.span, 0)
        growth = distance.clip(max=MAX_DISTANCE) ** self.power
        error = self.jump * (distance > 0) + self.rate * growth
        return (error**2 - self.tested).clip(0)


def variance_beyond(edges: Sequence[Edge], table: Table) -> np.ndarray:
    """Return each row's largest variance, as a backtest moves related columns together."""
    variance = np.zeros((table.n_rows, 1))
    for edge, column in zip(edges, _columns(edges, table), strict=True):
        if (column > edge.end if edge.span > 0 else column < edge.end).any():
            variance = np.maximum(variance, edge.variance(column))
    return variance


def tested_variances(
    edges: Sequence[Edge], table: Table, splits: list[Split], whole: Table
) -> list[np.ndarray]:
    """Return, for each edge, the variance of the median validation row in ``table``.

    Each row is measured from the end of its own network's training rows in ``whole``.
    """
    trained = (whole.take(rows[:RANGE_ROWS]) for rows, _ in splits)
    ends = [_ends(_columns(edges, own).T) for own in trained]
    found = []
    for place, column in enumerate(_columns(edges, table)):
        edge = edges[place]
        variance = np.zeros((table.n_rows, len(edge.rate)))
        for own, (_, val) in zip(ends, splits, strict=True):
            end = own[int(edge.span > 0), place]
            variance[val] = replace(edge, end=end).variance(column[val])
        found.append(np.median(variance, axis=0))
    return found


def fit_edges(
    schema: Schema, importances: np.ndarray, table: Table, predict: Predictor
) -> Iterator[Edge]:
    """Yield both edges of the main numbers, given training rows in random order."""
    needed = MIN_EDGE_IMPORTANCE * importances.sum()
    importances = importances[schema.number_columns]
    indices = np.argsort(-importances, kind="stable")[:MAX_EDGE_COLUMNS]
    indices = indices[importances[indices] > needed]
    values = dense_columns(table.numbers, indices)
    # The schema also knows the rows of earlier fits.
    ranges = schema.ranges[:, indices]
    ranges = np.where(np.isfinite(ranges), ranges, _ends(values))
    for place in np.flatnonzero(np.less(*_ends(values))).tolist():
        index, (low, high) = int(indices[place]), ranges[:, place].tolist()
        if high - low == np.inf:
            continue
        dated = schema.time_kinds.get(index) == "date"
        power = DATE_POWER if dated else NUMBER_POWER
        for end, span in ((low, low - high), (high, high - low)):
            side = int(np.sign(span))
            beyond, tables = _held_out(table, indices, place, side, dated)
            squares = mean_squared_shifts(predict, tables[0], tables[1:])
            growth = np.mean((beyond / abs(span)) ** (2 * power))
            rate = np.sqrt(squares[1:].min(axis=0) / (growth or 1))
            jump = np.sqrt(squares[0])
            if dated:  # another date is another code, so the rate includes the jump
                jump, rate = 0 * jump, FORECAST_FACTOR * rate
            yield Edge(index, end, span, power, jump, rate, 0 * rate)


def _held_out(
    table: Table, indices: np.ndarray, place: int, side: int, dated: bool
) -> tuple[np.ndarray, list[Table]]:
    """Hold out the rows at the lower (-1) or upper (1) edge of the number at a place.

    Returns how far they lie beyond the others, and versions of them: as they are, with
    their outer values unseen as codes, and then moved back in each of some ways.
    """
    values = dense_columns(table.numbers, indices)
    outward = side * values[:, place]
    inner = outward <= _threshold(outward)
    rows = np.flatnonzero(outward > outward[inner].max())[:EDGE_ROWS]
    edge, own = table.take(rows), values[rows]
    beyond = outward[rows] - outward[inner].max()

    least, most = _ends(values[inner])
    outside = (own < least) | (own > most)
    unseen = np.where(outside, np.nextafter(own, np.inf), own)
    inside = np.where(outside, own.clip(least, most), own)
    tables = [edge, *(with_numbers(edge, indices, x) for x in (unseen, inside))]
    if dated:
        for season in SEASONS[np.ptp(outward[inner]) >= SEASONS]:
            earlier = own[:, place] - side * np.ceil(beyond / season) * season
            tables.append(with_numbers(edge, indices[[place]], np.c_[earlier]))
    return beyond, tables


def _columns(edges: Sequence[Edge], table: Table) -> np.ndarray:
    return dense_columns(table.numbers, np.array([e.index for e in edges], int)).T


def _threshold(column: np.ndarray) -> float:
    """Return the value above which a column's upper edge lies, which is never empty."""
    known = column[~np.isnan(column)]
    below = known[known < known.max()]
    return min(np.quantile(known, 1 - EDGE_SHARE, method="lower"), below.max())


def _ends(values: np.ndarray) -> np.ndarray:
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
