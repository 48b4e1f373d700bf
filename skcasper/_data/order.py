"""Put the training rows in an order of their own, and find those that repeat.

The order depends only on how the rows' values rank, and on the seed. So a model does not
change when rows are shuffled or units are converted, or when a weight replaces copies.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .chance import by_chance
from .matrices import acts_dense, each_column
from .table import Table


class Order(NamedTuple):
    """The training rows, merged and shuffled.

    Attributes
    ----------
    rows : int ndarray of shape (n_kept,)
        The rows to train on.
    weight : ndarray of shape (n_rows,)
        Their weights, which include those of their copies, and 0 for any other row.
    twins : int ndarray of shape (n_rows,)
        For every row, the one into which it was merged.
    units : int ndarray of shape (n_rows,)
        Numbers in random order. Rows with the same one must not judge each other.
    patterns : int ndarray of shape (n_rows,)
        Numbers for the repeated patterns of a discrete table, which every fold has to
        see. Other rows have 0.
    """

    rows: np.ndarray
    weight: np.ndarray
    twins: np.ndarray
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
    twins = np.arange(len(weight))
    merged[kept] = np.add.reduceat(weight[rows], np.flatnonzero(starts))
    twins[rows] = kept[starts.cumsum() - 1]
    shuffled = stream.permutation(kept)
    units, patterns = np.zeros((2, len(weight)), int)
    unit = (new_x | discrete if groups is None else new_group).cumsum() - 1
    units[rows] = stream.permutation(unit[-1] + 1)[unit]
    if groups is None:
        patterns[rows] = discrete * (1 + run)
    return Order(shuffled, merged, twins, units, patterns)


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
