"""Recognise splits that test on the future."""

import warnings

import numpy as np

from .._table.schema import Schema
from .._table.table import Table, each_column

# A column of dates orders the rows within series if this share of its steps go one way.
MIN_ORDERED = 0.9


def look_ahead(masks: np.ndarray, schema: Schema, table: Table) -> bool:
    """Say whether every split tests on later rows than it trains on, by place or by date.

    ``masks`` has the shape (n_splits, 2, n_rows). If the places run through one series
    after another, or backwards in time, the splits do not, and the user is warned.
    """
    dated = [index for index, kind in schema.time_kinds.items() if kind == "date"]
    dates = list(each_column(table.numbers, dated))
    if any(_tests_later(masks, column) for column in dates):
        return True
    if not _tests_later(masks, np.arange(table.n_rows, dtype=float)):
        return False
    for index, column in zip(dated, dates, strict=True):
        steps = np.diff(column[~np.isnan(column)])
        ways = np.sum(steps > 0), np.sum(steps < 0)
        if max(ways) > MIN_ORDERED * sum(ways) and _tests_earlier(masks, column):
            name = schema.names[schema.number_columns[index]]
            warnings.warn(
                f"cv tests on later rows, but they are not later by {name!r}: the rows "
                "look like a panel that is sorted by shop or the like, or have the newest "
                f"first. To validate on the future, sort them by {name!r}.",
                UserWarning,
                stacklevel=6,
            )
            return False
    return True


def _tests_later(masks: np.ndarray, times: np.ndarray) -> bool:
    """One time may lie on both sides, as a day that a split cuts through does."""
    for train, test in masks & ~np.isnan(times):
        if not (train.any() and test.any() and times[train].max() <= times[test].min()):
            return False
    return bool(np.nanmax(times) > np.nanmin(times))


def _tests_earlier(masks: np.ndarray, times: np.ndarray) -> bool:
    """Say whether the last split tests on much of its training period, or before it."""
    train, test = masks[-1] & ~np.isnan(times)
    if not (train.any() and test.any()):
        return False
    return bool(np.quantile(times[test], 0.25) < np.quantile(times[train], 0.75))
