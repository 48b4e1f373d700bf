"""Find rows that stem from one another although the user has named no groups.

Such rows predict each other far better than they will new ones, so folds that part them
would choose a model that memorises. Only what chance cannot give counts as a sign.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np
from scipy.spatial.distance import cdist

from .matrices import acts_dense, each_column
from .table import Table

NONE = -1
# Rows enough to tell whether a column's values repeat.
SOME_ROWS = 2000
# Fewer groups than this are levels that will recur. Smaller ones hardly mislead.
MIN_GROUPS, MIN_GROUP_ROWS = 20, 1.5
# A key nearly sets a column if both together have under this many times its values.
MAX_SPLIT = 1.25
# A class was interpolated if this share of N_PROBES rows lie in line with their two nearest
# neighbours, in a number of continuous columns between these bounds.
MIN_IN_LINE, N_PROBES, MIN_COLUMNS, MAX_COLUMNS = 0.25, 40, 3, 20
# Such a class is held out in this many regions.
N_REGIONS = 24


def families(table: Table, rows: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """Return a number for each family among distinct ``rows``, or `NONE` for a row in none.

    The rows are in random order. ``classes`` has the shape (len(rows),), if there are any.
    """
    found = np.full(len(rows), NONE)
    continuous = []
    by_count: dict[int, list[np.ndarray]] = {}
    rounded = []
    if not acts_dense(table.numbers) or len(rows) < MIN_GROUPS:
        return found
    for column in each_column(table.numbers, range(table.numbers.shape[1])):
        some = column[rows[:SOME_ROWS]]
        values = np.unique(some)
        if MIN_GROUPS <= len(values) < len(some):
            rounded.append(column)
        if len(values) >= MIN_GROUPS and np.nanmax(values % 1, initial=0) > 0:
            if len(values) < len(some):
                by_count.setdefault(len(values), []).append(column)
            known = len(values) > len(some) / 2 and not np.isnan(column).any()
            continuous += [column] if known else []
    repeating = [c for alike in by_count.values() if len(alike) > 1 for c in alike]
    candidates = chain(
        _exact_groups(_keys(repeating, rows)), _rounded_groups(_keys(rounded, rows))
    )
    for groups in candidates:
        # If a category names them, they are its levels, which are expected to recur.
        if any(_nearly_sets(level, groups) for level in table.codes[rows].T):
            continue
        # New rows may come from these groups or from others. Half of them are held out
        # whole, so that the model has to suit both.
        return np.where(groups % 2, groups, NONE)
    if classes is not None and len(continuous) >= MIN_COLUMNS:
        points = np.transpose([column[rows] for column in continuous[:MAX_COLUMNS]])
        points = points / np.abs(points).max(axis=0)
        points = points / points.std(axis=0)
        for label in np.flatnonzero(np.bincount(classes) > N_PROBES):
            own = points[classes == label]
            if _are_interpolated(own):
                regions = cdist(own, own[:N_REGIONS]).argmin(axis=1)
                found[classes == label] = label * N_REGIONS + regions
    return found


def _keys(columns: list[np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
    """Return the ranks of the values in those columns that repeat enough for groups."""
    keys = [np.unique(c[rows], return_inverse=True)[1] for c in columns[:MAX_COLUMNS]]
    return [key for key in keys if len(key) >= MIN_GROUP_ROWS * (key.max() + 1)]


def _exact_groups(keys: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield groups on which two columns of fractions agree, as a join leaves them."""
    for key, other in combinations(keys, 2):
        # Columns that rise or fall together are one quantity in two units.
        together = (key == other).all() or (key + other == key.max()).all()
        if key.max() == other.max() and not together and _determines(key, other):
            yield key


def _rounded_groups(keys: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield groups that share three neighbouring columns, of which none tells all apart.

    Two of them have under half the pairs that chance gives, and set the third.
    """
    for first, second, third in zip(keys, keys[1:], keys[2:], strict=False):
        if abs(np.corrcoef(first, second)[0, 1]) > 0.5:
            continue
        pairs = _joint(first, second)
        n_by_chance = _joint(first, np.roll(second, 1)).max()
        if 2 * pairs.max() < n_by_chance and _nearly_sets(pairs, third):
            yield _joint(pairs, third)


def _nearly_sets(key: np.ndarray, other: np.ndarray) -> bool:
    return bool(_joint(key, other).max() < MAX_SPLIT * len(np.unique(key)))


def _joint(key: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.unique(key * np.int64(other.max() + 1) + other, return_inverse=True)[1]


def _determines(key: np.ndarray, other: np.ndarray) -> bool:
    seen = np.empty(key.max() + 1, other.dtype)
    seen[key] = other
    return bool((seen[key] == other).all())


def _are_interpolated(points: np.ndarray) -> bool:
    """Say whether many points lie on lines between others, as SMOTE draws them."""
    probes = points[:N_PROBES]
    nearest = np.array(
        [np.argpartition(cdist([p], points)[0], [0, 1, 2])[1:3] for p in probes]
    )
    first, second = (points[nearest] - probes[:, None]).swapaxes(0, 1)
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    in_line = np.abs(np.sum(first * second, axis=1)) > (1 - 1e-7) * lengths
    return bool(in_line.mean() >= MIN_IN_LINE)
