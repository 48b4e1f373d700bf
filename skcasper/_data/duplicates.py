"""Put the training rows in an order of their own, and find those that repeat.

The order depends only on how the rows' values rank, and on the seed. So a model does not
change when rows are shuffled or units are converted, or when a weight replaces copies.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._table.hashing import MAX_ITEMS
from .._table.table import Table, acts_dense, each_column


class Order(NamedTuple):
    """The training rows, merged and shuffled.

    Attributes
    ----------
    rows : int ndarray of shape (n_kept,)
        The rows to train on.
    weight : ndarray of shape (n_rows,)
        Their weights, which include those of their copies, and 0 for any other row.
    representatives : int ndarray of shape (n_rows,)
        For every row, the one into which it was merged.
    units : int ndarray of shape (n_rows,)
        Numbers in random order. Rows with the same one must not validate each other.
    patterns : int ndarray of shape (n_rows,)
        Numbers for the repeated patterns of a discrete table, which every fold has to
        see. Other rows have 0.
    """

    rows: np.ndarray
    weight: np.ndarray
    representatives: np.ndarray
    units: np.ndarray
    patterns: np.ndarray


def order_rows(
    table: Table,
    y: np.ndarray,
    weight: np.ndarray,
    seed: int,
    groups: np.ndarray | None = None,
    apart: Iterable[np.ndarray] = (),
) -> Order:
    """Shuffle the rows, and merge the copies that chance would not give.

    ``y`` has the shape (n_outputs, n_rows), and ``groups`` are codes of shape (n_rows,).
    Copies are not merged if they differ in one of the arrays ``apart``, of that shape too.
    """
    rows = np.flatnonzero(weight)
    starts = np.arange(len(rows)) == 0
    _refine(rows, starts, [] if groups is None else [groups])
    new_group = starts.copy()
    _refine(rows, starts, _columns(table))
    new_x = starts.copy()
    run = starts.cumsum() - 1
    counts = np.bincount(run)
    discrete = np.zeros(len(rows), bool)
    if len(counts) < len(rows):
        firsts = rows[new_x]
        mass = np.bincount(run, weight[rows])
        varied = np.bincount(run, (y[:, rows] != y[:, firsts[run]]).any(axis=0)) > 0
        discrete = (by_chance(table, firsts, mass, counts, varied) & (counts > 1))[run]
    _refine(rows, starts, [*y, *apart])
    _refine(rows, starts.copy(), [weight])
    starts |= discrete

    stream = np.random.default_rng(seed)
    kept = rows[starts]
    merged = np.zeros(len(weight))
    representatives = np.arange(len(weight))
    merged[kept] = np.add.reduceat(weight[rows], np.flatnonzero(starts))
    representatives[rows] = kept[starts.cumsum() - 1]
    shuffled = stream.permutation(kept)
    units, patterns = np.zeros((2, len(weight)), int)
    unit = (new_x | discrete if groups is None else new_group).cumsum() - 1
    units[rows] = stream.permutation(unit[-1] + 1)[unit]
    if groups is None:
        patterns[rows] = discrete * (1 + run)
    return Order(shuffled, merged, representatives, units, patterns)


def _columns(table: Table) -> Iterator[np.ndarray]:
    """Yield arrays of shape (n_rows,) that together tell all distinct rows apart."""
    numbers = table.numbers
    if acts_dense(numbers):
        yield from each_column(numbers, range(numbers.shape[1]))
    else:
        # One sum stands for all columns. Its terms are made alike in size, and differ in
        # a way that no two rows will happen to cancel.
        largest = np.full(numbers.shape[1], np.finfo(float).tiny)
        np.fmax.at(largest, numbers.indices, np.abs(numbers.data))
        scaled = numbers.astype(float)
        scaled.data = np.nan_to_num(scaled.data / largest[scaled.indices], nan=np.pi)
        yield scaled @ np.random.default_rng(0).uniform(1, 2, len(largest))
    for part in table[1:]:
        yield from part.T


def _refine(rows: np.ndarray, starts: np.ndarray, keys: Iterable[np.ndarray]) -> None:
    """Sort each run of tied ``rows`` by one key after another, in place.

    ``starts`` marks the first row of each run. Only rows that are still tied are sorted,
    so one continuous column settles the order.
    """
    for key in keys:
        (tied,) = np.nonzero(~(starts & np.r_[starts[1:], True]))
        if not len(tied):
            return
        values = key[rows[tied]]
        if values.dtype == object:
            values = np.unique(values, return_inverse=True)[1]
        elif values.dtype.kind == "f":
            values = np.where(np.isnan(values), np.inf, values)
        order = np.lexsort((values, starts[tied].cumsum()))
        rows[tied], values = rows[tied[order]], values[order]
        starts[tied[1:]] |= values[1:] != values[:-1]


# A pattern may be this many times as common as independent columns would make it.
MAX_EXCESS = 30
# A column with more values than this can be recognised as continuous.
MIN_CONTINUOUS_VALUES = 16
# In such a column a value this many times as common as most, such as 0, will recur too.
MIN_SPIKE = 25
# A table lists items if it has just this many categories, or one that sets all else.
MAX_KEYS = 3
# They recur if they are few and this share of them repeat, or if this share of those
# that repeat differ in their targets, as copies cannot.
MIN_REPEATED, MIN_VARIED = 0.9, 0.1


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
    if len(steps) < MIN_CONTINUOUS_VALUES:
        return 0.0
    return float(np.log(steps.min() / np.median(steps)))
