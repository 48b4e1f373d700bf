"""Recognise a class that SMOTE has interpolated.

Its rows predict each other far better than they will new ones, so folds that part
neighbours would choose a model that memorises. Such a class is held out by region.
"""

from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist

from .._table.table import Table, acts_dense, each_column

NONE = -1
# Rows of each class that are probed, and columns that are looked at.
N_PROBES, MAX_COLUMNS = 100, 20
# In fewer columns, or with fewer values in each, neighbours line up by chance.
MIN_COLUMNS, MIN_VALUES = 3, 20
# A line runs between two of this many neighbours, which differ by this many roundings in
# that many columns.
N_NEIGHBOURS, MIN_LENGTH = 16, 5
# A class was interpolated if this much more of it is in line than of some other class.
# On 24 real tables the largest excess was under half of this.
MIN_EXCESS = 0.15
N_REGIONS = 24


def smote_regions(table: Table, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return a region's number for each of the shuffled ``rows``, or `NONE`."""
    regions = np.full(len(rows), NONE)
    if not acts_dense(table.numbers):
        return regions
    columns = each_column(table.numbers, range(table.numbers.shape[1]))
    varied = (
        column[rows]
        for column in columns
        if len(np.unique(column[rows[: 20 * N_PROBES]])) >= MIN_VALUES
        and not np.isnan(column).any()
    )
    points = np.transpose(list(islice(varied, MAX_COLUMNS))).astype(float)
    if points.ndim < 2 or points.shape[1] < MIN_COLUMNS:
        return regions
    whole = (points % 1 == 0).all(axis=0)
    spread = np.abs(points).max(axis=0)
    spread *= (points / spread).std(axis=0)
    points /= spread
    rounding = np.where(whole, 1 / spread, 1e-5)
    labels = np.flatnonzero(np.bincount(classes) > 2 * N_REGIONS)
    shares = np.array([_share_in_line(points[classes == k], rounding) for k in labels])
    for label in labels[shares > shares.min(initial=1) + MIN_EXCESS]:
        own = points[classes == label]
        nearest = cdist(own, own[:N_REGIONS]).argmin(axis=1)
        regions[classes == label] = label * N_REGIONS + nearest
    return regions


def _share_in_line(points: np.ndarray, rounding: np.ndarray) -> float:
    """Return the share of rows that lie between two neighbours, but for ``rounding``."""
    probes = points[:N_PROBES]
    squares = np.square(points).sum(axis=1)
    ranks = [0, N_NEIGHBOURS]
    orders = (np.argpartition(squares - points @ (2 * p), ranks) for p in probes)
    nearest = [order[1 : 1 + N_NEIGHBOURS].tolist() for order in orders]
    around = points[nearest] - probes[:, None]
    start, end = (around[:, i] / rounding for i in np.triu_indices(N_NEIGHBOURS, 1))
    line = end - start
    along = -np.sum(start * line, axis=2) / (np.sum(line**2, axis=2) + 1e-12)
    off_line = np.abs(start + along[..., None] * line).max(axis=2)
    long = np.sum(np.abs(line) >= MIN_LENGTH, axis=2) >= MIN_COLUMNS
    between = np.abs(along - 0.5) < 0.4
    return float(np.mean((long & between & (off_line <= 1)).any(axis=1)))
