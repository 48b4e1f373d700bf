"""Fit the encodings of categories: indicators, and target encodings inside each fold.

*Codes* are as in a `Table`: 0 is missing, and the last one is any value that is no level.
In training that stands for values too rare to be stored, which have nothing else in common.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .. import _tuning as tuning
from .._data.folds import Folds
from .._engine.statistics import Distribution
from .._table.table import MISSING, UNSEEN

# Bounds on the weight, in rows, that pulls a level's mean to the overall one.
MIN_PRIOR, MAX_PRIOR = 0.1, 100.0
# Added to the spread of the log counts, so that nearly equal counts stay nearly equal.
COUNT_FLOOR = 0.3
# The standardised count of an unseen value, by which networks tell it from a usual one.
UNSEEN_COUNT = -1.5
# The share of the rows, the latest, that shows whether a number's values recur.
LATE_SHARE = 0.15
# A value's rows count as this many more, so that the rarest values do not decide alone.
CODE_PRIOR = 3.0


def is_open(counts: np.ndarray) -> bool:
    """Say whether unseen levels are to be expected, given the rows of each code."""
    return bool(np.count_nonzero(counts[:-1] == 1) + counts[-1] >= tuning.OPEN_SINGLES)


def count_values(codes: np.ndarray) -> int:
    """Count the distinct values behind a table's codes."""
    known = codes[codes != UNSEEN]
    return int(np.count_nonzero(np.bincount(known))) + len(codes) - len(known)


def fit_indicators(
    codes: np.ndarray, weight: np.ndarray, levels: tuple[str, ...], n_commonest: int
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Give the commonest levels an indicator each, and the rest one together.

    Returns
    -------
    rows : int ndarray of shape (n_levels + 2,)
        Each code's row of the table.
    table : ndarray of shape (n_indicators + 1, n_indicators)
        The last row has the indicators' means, for codes that training did not show.
    labels : list of str
    """
    size = len(levels) + 2
    codes = codes.clip(max=size - 1)
    counts = np.bincount(codes[weight > 0], minlength=size)
    mass = np.bincount(codes, weight, size)
    own = seen = 1 + np.flatnonzero(counts[1:-1])
    if len(seen) + counts[-1] > n_commonest:
        by_mass = seen[np.argsort(-(mass[seen] / mass.sum()).round(12), kind="stable")]
        own = np.sort(by_mass[counts[by_mass] >= tuning.MIN_LEVEL_ROWS][:n_commonest])
    pooled, has_gaps = bool(len(own) < len(seen) + counts[-1]), bool(counts[MISSING])
    labels = [levels[code - 1] for code in own.tolist()]
    labels += ["(rare)"] * pooled + ["(missing)"] * has_gaps
    average = len(labels)
    rows = np.full(size, len(own) if pooled and is_open(counts) else average, np.int32)
    rows[seen] = len(own)
    rows[own] = np.arange(len(own))
    rows[MISSING] = average - has_gaps
    shares = np.bincount(rows, mass / mass.sum())[:average]
    return rows, np.vstack([np.eye(average), shares]), labels


def code_evidence(column: np.ndarray, residuals: np.ndarray) -> float:
    """Return by how many standard errors the rows of one value share their residuals.

    ``residuals``, of shape (n_rows, n_outputs), is what a smooth fit leaves of y.
    """
    known = ~np.isnan(column)
    _, codes, counts = np.unique(column[known], return_inverse=True, return_counts=True)
    residuals = residuals[known]
    weight = 1 / (counts + CODE_PRIOR)
    squares = np.square(residuals).sum(axis=1)
    own = np.bincount(codes, squares)
    # Each value's sum, over its pairs of rows, of the product of their residuals.
    products = sum(np.bincount(codes, output) ** 2 for output in residuals.T) - own
    variances = 2 * (own**2 - np.bincount(codes, squares**2)).clip(0)
    variance = weight**2 @ variances / max(residuals.shape[1] - 1, 1)
    return float(weight @ products / np.sqrt(variance + 1e-30))


def ridge_residuals(X: np.ndarray, y: np.ndarray, ridge: float) -> np.ndarray:
    """Return what a ridge regression leaves of y, of shape (n_rows, n_outputs)."""
    X, y = X - X.mean(axis=0), y - y.mean(axis=0)
    weights = np.linalg.solve(
        X.T @ X + ridge * np.eye(X.shape[1]), X.T @ y.astype(X.dtype)
    )
    return y - X @ weights.astype(X.dtype)


def encoded_targets(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Turn targets of shape (n_outputs, n_rows) into the (n_rows, n_kept) to average."""
    spread = np.ones(len(y))
    if len(y) > tuning.MAX_ENCODED_OUTPUTS:
        spread = np.array([output[rows].std() for output in y])
    kept = y[
        np.sort(np.argsort(-spread, kind="stable")[: tuning.MAX_ENCODED_OUTPUTS])
    ].astype(float)
    for output in kept:  # an outlier would swamp its level
        output.clip(*Distribution(output[rows], np.ones(len(rows))).fences(), output)
    return kept.T


def fit_target_encoding(
    codes: np.ndarray, size: int, y: np.ndarray, folds: Folds
) -> tuple[np.ndarray, np.ndarray]:
    """Learn each level's mean targets and the log of its count, both standardised.

    Parameters
    ----------
    codes : int ndarray of shape (n_rows,)
    size : int
        The number of codes.
    y : ndarray of shape (n_rows, n_targets)
    folds : Folds

    Returns
    -------
    table : float32 ndarray of shape (size, n_targets + 1)
    versions : float32 ndarray of shape (1 + n_networks, n_rows, n_targets + 1)
        What the networks train on: finally, and then in each fold. A fold's values come
        from its training rows alone, and a training row's from the other parts of those.
    """
    versions = np.empty((len(folds.train), len(codes), y.shape[1] + 1), np.float32)
    for version, rows in enumerate([folds.train[-1], *folds.train[:-1]]):
        table, crossed = _cross_fit(codes[rows], size, y[rows], folds, rows)
        if not version:
            standardise = _standardiser(table, crossed, codes[rows])
            final = standardise(table)
        versions[version] = standardise(table)[codes]
        versions[version, rows] = standardise(crossed)
    return final, versions


def uncount_gaps(table: np.ndarray, versions: np.ndarray, codes: np.ndarray) -> None:
    """Give gaps the average count, in a result of `fit_target_encoding`, in place.

    How seldom a value was missing says nothing about it. By its own count, a gap that
    training showed once would pass for the rarest of levels.
    """
    table[MISSING, -1] = versions[:, codes == MISSING, -1] = 0


def is_passing(codes: np.ndarray, size: int, times: np.ndarray) -> bool:
    """Say whether most of the latest rows have a code that no earlier one has.

    ``times`` has the shape (n_dates, n_rows).
    """
    for own in times:
        if np.isnan(own).all():
            continue
        late = own > np.nanquantile(own, 1 - LATE_SHARE)
        earlier = codes[~late & (codes < size - 1)]
        if late.any() and np.isin(codes[late], earlier).mean() < 0.5:
            return True
    return False


def hide_some(table: np.ndarray, versions: np.ndarray, folds: Folds) -> None:
    """Let some training rows look unseen, in a result of `fit_target_encoding`, in place.

    Every future date is unseen, and so is its oil price. Networks that could always tell
    the day by either would not learn to do without it.
    """
    table[-1] = np.r_[np.zeros(table.shape[1] - 1), UNSEEN_COUNT]
    hidden = np.zeros(versions.shape[1], bool)
    hidden[folds.train[-1][:: tuning.HIDDEN_CODES]] = True
    for version, rows in zip(
        versions, [folds.train[-1], *folds.train[:-1]], strict=True
    ):
        version[rows[hidden[rows]]] = table[-1]


def _standardiser(
    table: np.ndarray, crossed: np.ndarray, codes: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return what scales a target encoding, and keeps it in the range of ``crossed``.

    A level's rows may never meet in cross-fitting, as those of a group or a single row do
    not. Its entry in the table is then unlike anything that the networks have trained on.
    """
    squares = (np.mean(values[:, :-1] ** 2) for values in (table[codes], crossed))
    spread = np.sqrt(max(squares)) or 1.0
    low, high = crossed.min(axis=0).clip(max=0), crossed.max(axis=0).clip(0)
    count_centre, count_spread = crossed[:, -1].mean(), crossed[:, -1].std()
    # Unless unseen levels are to be expected, they get the average count.
    expected = is_open(np.bincount(codes, minlength=len(table)))

    def standardise(values: np.ndarray) -> np.ndarray:
        counted = expected | (values[:, -1] > 0)
        values = values.clip(low, high)
        counts = (values[:, -1] - count_centre) / (count_spread + COUNT_FLOOR)
        return np.c_[values[:, :-1] / spread, counts * counted].astype(np.float32)

    return standardise


def _cross_fit(
    codes: np.ndarray, size: int, y: np.ndarray, folds: Folds, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a row per code from all of ``rows``, and one per row from the other parts."""
    weight = folds.weight[rows] / folds.weight[rows].mean()
    y = y - weight @ y / len(y)
    cells = codes * tuning.N_PARTS + folds.parts[rows]
    summed = [*(y.T * weight), weight, None]
    by_part = np.transpose(
        [np.bincount(cells, term, size * tuning.N_PARTS) for term in summed]
    )
    # Each row of the last code counts as a level of its own.
    by_part[-tuning.N_PARTS :] = 0
    whole = by_part.reshape(size, tuning.N_PARTS, -1).sum(axis=1)
    others = whole[codes] - by_part[cells]
    others[:, -1] *= tuning.N_PARTS / (tuning.N_PARTS - 1)
    singles = np.c_[y * weight[:, None], weight, np.ones(len(y))][codes == size - 1]
    sums = np.vstack([whole[whole[:, -1] > 0], singles])
    prior = _prior(sums, weight @ np.square(y).sum(axis=1))

    def encode(sums: np.ndarray) -> np.ndarray:
        return np.c_[sums[:, :-2] / (sums[:, -2:-1] + prior), np.log1p(sums[:, -1])]

    return encode(whole), encode(others)


def _prior(sums: np.ndarray, total: float) -> float:
    """Return the variance within levels over that between them (empirical Bayes).

    ``sums`` has each level's summed targets, weight and count. ``total`` is the sum of
    squares of the centred targets.
    """
    mass = sums[:, -2]
    n_levels = len(sums)
    n_rows = sums[:, -1].sum()
    if not 2 <= n_levels < n_rows - 5:
        return MAX_PRIOR
    explained = np.sum(np.square(sums[:, :-2]).sum(axis=1) / mass)
    within = (total - explained) / (n_rows - n_levels)
    between = (explained - within * (n_levels - 1)) / (
        n_rows - mass @ mass / n_rows + 1e-9
    )
    return float(np.clip(within / max(between, 1e-12), MIN_PRIOR, MAX_PRIOR))


def fit_levels(codes: np.ndarray, size: int) -> Any:
    """Return a CSR array that gives each code of enough rows a level, and others none."""
    counts = np.bincount(codes, minlength=size)
    (kept,) = np.nonzero(counts[:-1] >= tuning.MIN_VECTOR_ROWS)
    amounts = np.sqrt(counts[kept] / (counts[kept] + tuning.VECTOR_ROWS)).astype("f")
    ones = amounts, (kept, np.arange(len(kept)))
    return sparse.csr_array(ones, (size, len(kept)))
