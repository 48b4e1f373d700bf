"""Tell the patterns of a discrete table from copies that chance would not give."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .matrices import acts_dense, each_column
from .table import Table

# A pattern may be this many times as common as independent columns would make it.
MAX_EXCESS = 30
# A column with more values than this can be recognised as continuous.
FEW_VALUES = 16
# In such a column a value this many times as common as most, such as 0, will recur too.
MIN_SPIKE = 25
# A table lists items if it has just this many categories, or one that sets all else.
MAX_KEYS = 3
# They recur if there are this few and this share of them repeat, or if this share of those
# that repeat differ in their targets, as copies cannot.
MAX_ITEMS, MIN_REPEATED, MIN_VARIED = 100, 0.9, 0.1


def by_chance(
    table: Table,
    firsts: np.ndarray,
    mass: np.ndarray,
    counts: np.ndarray,
    varied: np.ndarray,
) -> np.ndarray:
    """Say which distinct rows are so likely that new data will have them again.

    Parameters
    ----------
    table : Table
    firsts : int ndarray of shape (n_distinct,)
        A row for each distinct one.
    mass, counts : ndarray of shape (n_distinct,)
        Their summed weights, and how often they occur.
    varied : bool ndarray of shape (n_distinct,)
        Whether they occur with different targets.
    """
    few = len(firsts) <= MAX_ITEMS and np.mean(counts > 1) >= MIN_REPEATED
    if (few or varied[counts > 1].mean() >= MIN_VARIED) and _lists_items(table, firsts):
        return np.ones(len(firsts), bool)
    share = mass / mass.sum()
    margin = np.log(MAX_EXCESS / share)
    for log_chance in _log_chances(table, firsts, share):
        margin += log_chance
        if (margin[counts > 1] < 0).all():
            break
    return margin >= 0


def _lists_items(table: Table, firsts: np.ndarray) -> bool:
    n_numbers, n_categories, n_texts = (part.shape[1] for part in table)
    if not (n_numbers or n_texts) and n_categories <= MAX_KEYS:
        return True
    return any(len(np.unique(codes)) == len(firsts) for codes in table.codes[firsts].T)


def _log_chances(
    table: Table, firsts: np.ndarray, share: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield, column by column, the log chance of drawing each distinct row's value."""
    numbers = table.numbers
    if acts_dense(numbers):
        for column in each_column(numbers, range(numbers.shape[1])):
            values, places = np.unique(column[firsts], return_inverse=True)
            chances = np.bincount(places, share)
            ordinary = chances < MIN_SPIKE * np.median(chances)
            yield (np.log(chances) + ordinary * _log_fineness(values))[places]
    else:
        stored = (numbers[firsts] != 0).astype(float)
        yield stored @ np.log(share @ stored + 1e-300)
    for column in (*table.codes.T, *table.texts.T):
        places = np.unique(column[firsts], return_inverse=True)[1]
        yield np.log(np.bincount(places, share)[places])


def _log_fineness(values: np.ndarray) -> float:
    """Return the log of the share of a column's grid that its sorted values take up.

    A continuous column has a far finer grid than it shows, so no value recurs by chance.
    """
    steps = np.diff(values[~np.isnan(values)] / 2.0)
    if len(steps) < FEW_VALUES:
        return 0.0
    return float(np.log(steps.min() / np.median(steps)))
