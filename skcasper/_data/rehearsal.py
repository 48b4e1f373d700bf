"""Made-up rows that keep a model as it is where new rows do not lie.

New rows can show a better model where they lie, and say nothing of elsewhere. So some of
their cells are replaced by values that only earlier rows had, and the model's own
predictions become the targets. This is pseudo-rehearsal (Robins, 1995).
"""

from collections.abc import Sequence

import numpy as np

from .._engine.statistics import Distribution
from .._table.table import MISSING, Table, acts_dense, dense_columns, each_column

N_QUANTILES = 64
# A value of a single row is rounded to this share of its column's spread.
ROUNDING = 0.01
# Rows enough to find quantiles.
QUANTILE_ROWS = 5000


def fit_quantiles(table: Table, rows: np.ndarray) -> np.ndarray | None:
    """Return each number's quantiles, of shape (n_numbers, N_QUANTILES), unless sparse."""
    if not acts_dense(table.numbers):
        return None
    numbers = table.numbers[rows[:QUANTILE_ROWS]]
    columns = each_column(numbers, range(numbers.shape[1]))
    return np.reshape(list(map(_quantiles, columns)), (-1, N_QUANTILES))


def _quantiles(column: np.ndarray) -> np.ndarray:
    seen = Distribution(column, np.ones(len(column)))
    if not len(seen.values):
        return np.full(N_QUANTILES, np.nan)
    values = seen.quantile((np.arange(N_QUANTILES) + 0.5) / N_QUANTILES)
    step = ROUNDING * (values[-1] / 2 - values[0] / 2) or 1.0
    single = seen.share[np.searchsorted(seen.values, values)] < 1.5 / len(column)
    return np.where(single, np.round(values / step) * step, values)


def merged_quantiles(
    old: np.ndarray | None, new: np.ndarray | None, share: float
) -> np.ndarray | None:
    """Return the quantiles of two sets of rows, of which the new are this share."""
    if old is None or new is None or old.shape != new.shape:
        return new if old is None else old
    weight = np.repeat([1 - share, share], N_QUANTILES)
    places = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
    merged = new.copy()
    for own, both in zip(merged, np.hstack([old, new]), strict=True):
        if not np.isnan(both).all():
            own[:] = Distribution(both, weight).quantile(places)
    return merged


def rows_elsewhere(
    table: Table,
    quantiles: np.ndarray | None,
    n_levels: Sequence[int],
    n_draws: int,
    stream: np.random.Generator,
) -> Table:
    """Draw rows like the earlier ones, and return those that lie outside the table's.

    ``quantiles`` and ``n_levels`` describe the earlier numbers and categories.
    """
    drawn = table.take(stream.integers(table.n_rows, size=n_draws))
    moved = np.zeros(n_draws, bool)
    for codes, own, n in zip(drawn.codes.T, table.codes.T, n_levels, strict=False):
        earlier = stream.integers(MISSING + 1, MISSING + 1 + max(n, 1), n_draws)
        outside = ~np.isin(earlier, own) & bool(n)
        codes[outside] = earlier[outside]
        moved |= outside
    if quantiles is not None and acts_dense(table.numbers):
        every = np.arange(table.numbers.shape[1])
        drawn = drawn._replace(numbers=dense_columns(drawn.numbers, every))
        columns = each_column(table.numbers, every)
        for cells, own, values in zip(
            drawn.numbers.T, columns, quantiles, strict=False
        ):
            earlier = stream.choice(values, n_draws)
            outside = (earlier < np.fmin.reduce(own)) | (earlier > np.fmax.reduce(own))
            cells[outside] = earlier[outside]
            moved |= outside
    return drawn.take(np.flatnonzero(moved))


def lie_within(
    table: Table, quantiles: np.ndarray | None, n_levels: Sequence[int]
) -> np.ndarray:
    """Mark the rows whose every value is one that the earlier rows could have had."""
    within = np.asarray((table.codes[:, : len(n_levels)] <= n_levels).all(axis=1))
    if quantiles is not None:
        columns = each_column(table.numbers, range(len(quantiles)))
        for column, values in zip(columns, quantiles, strict=True):
            within &= ~((column < values[0]) | (column > values[-1]))
    return within
