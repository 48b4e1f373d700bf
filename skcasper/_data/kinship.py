"""Find rows that stem from one another although the user has named no groups.

Such rows predict each other far better than they will new ones, so folds that part them
would choose a model that memorises. Only what chance cannot give counts as a sign.
"""

from __future__ import annotations

from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from .matrices import acts_dense, each_column
from .table import Table

NONE = -1
# Rows enough to tell whether a column's values repeat.
SOME_ROWS = 2000
# Fewer groups than this are levels that will recur. Smaller ones hardly mislead.
MIN_GROUPS, MIN_GROUP_ROWS = 20, 1.5
# A class was interpolated if this share of N_PROBES rows lie in line with their two nearest
# neighbours, in a number of continuous columns between these bounds.
MIN_IN_LINE, N_PROBES, MIN_COLUMNS, MAX_COLUMNS = 0.25, 40, 3, 20
# Such a class is held out in this many regions.
N_REGIONS = 24


def families(table: Table, rows: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """Return a number for each family among distinct ``rows``, or `NONE` for a row in none.

    The rows are in random order. ``classes`` has the shape (len(rows),), if there are any.
    """
    found, continuous = np.full(len(rows), NONE), []
    by_count: dict[int, list[np.ndarray]] = {}
    if not acts_dense(table.numbers) or len(rows) < MIN_GROUPS:
        return found
    for column in each_column(table.numbers, range(table.numbers.shape[1])):
        some = column[rows[:SOME_ROWS]]
        values = np.unique(some)
        if len(values) >= MIN_GROUPS and np.nanmax(values % 1, initial=0) > 0:
            if len(values) < len(some):
                by_count.setdefault(len(values), []).append(column)
            known = len(values) > len(some) / 2 and not np.isnan(column).any()
            continuous += [column] if known else []
    repeating = [c for alike in by_count.values() if len(alike) > 1 for c in alike]
    if (
        groups := _groups(repeating[:MAX_COLUMNS], table.codes[rows], rows)
    ) is not None:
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


def _groups(
    columns: list[np.ndarray], codes: np.ndarray, rows: np.ndarray
) -> np.ndarray | None:
    """Return groups on which two columns of fractions agree, as a join leaves them.

    If a category names them, they are its levels, which are expected to recur.
    """
    keys = [np.unique(column[rows], return_inverse=True)[1] for column in columns]
    keys = [key for key in keys if len(key) >= MIN_GROUP_ROWS * (key.max() + 1)]
    for key, other in combinations(keys, 2):
        # Columns that rise or fall together are one quantity in two units.
        if key.max() == other.max() and _determines(key, other):
            together = (key == other).all() or (key + other == key.max()).all()
            if not together and not any(_determines(level, key) for level in codes.T):
                return key
    return None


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
