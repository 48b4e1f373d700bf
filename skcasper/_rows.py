"""Put the training rows in an order of their own, and deal them into folds.

The order depends only on the rows' encoded values and the seed. So a model does not
change when rows are shuffled, or when a weight of 2 replaces a repeated row.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from ._encoding import encode_tiles, n_plain
from ._engine.losses import Loss
from ._table import Table

# Up to this many copies of a row are merged, so that none is validated on another. More
# copies are a pattern of a discrete table, which every fold has to see.
MAX_MERGED = 4
MIN_ROWS_TO_HOLD_OUT = 10
MAX_FOLD_ROWS = 25_000


def check_weight(weight: Any, n_rows: int, name: str) -> np.ndarray:
    """Return checked sample weights, as a new float64 array of shape (n_rows,)."""
    if weight is None:
        return np.ones(n_rows)
    if np.isscalar(weight):
        weight = np.full(n_rows, weight)
    weight = check_array(
        weight, ensure_2d=False, dtype=float, copy=True, input_name=name
    )
    if weight.shape != (n_rows,):
        raise ValueError(f"{name} has the shape {weight.shape}, not ({n_rows},).")
    if (weight < 0).any():
        raise ValueError(f"{name} has negative values.")
    if not weight.any():
        raise ValueError(f"Every weight in {name} is zero.")
    return weight


def order_rows(
    encoding: dict[str, Any], table: Table, y: np.ndarray, weight: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge and shuffle the rows. ``y`` has the shape (n_outputs, n_rows).

    Returns
    -------
    rows : int ndarray of shape (n_kept,)
        The rows to train on.
    merged : ndarray of shape (n_kept,)
        Their weights.
    twins : int ndarray of shape (n_rows,)
        For every row, the one into which it was merged.
    """
    stream = np.random.default_rng(seed)
    direction = stream.standard_normal(n_plain(encoding))
    # Sums, because BLAS rounds a row differently depending on its position.
    key = np.concatenate(
        [
            X @ direction
            if sparse.issparse(X)
            else np.multiply(X, direction, order="C").sum(axis=1)
            for _, views in encode_tiles(encoding, table, ["plain"])
            for X in views.values()
        ]
    )
    for output in y:
        key += output * np.float64(stream.standard_normal())
    rows = np.flatnonzero(weight)
    rows = rows[np.lexsort((weight[rows], key[rows]))]
    starts = np.r_[True, np.diff(key[rows]) != 0]
    run = starts.cumsum() - 1
    starts |= np.bincount(run)[run] > MAX_MERGED
    merged = np.add.reduceat(weight[rows], np.flatnonzero(starts))
    shuffle = stream.permutation(len(merged))
    twins = np.arange(len(weight))
    twins[rows] = rows[starts][starts.cumsum() - 1]
    return rows[starts][shuffle], merged[shuffle], twins


def strata(y: np.ndarray, loss: Loss) -> np.ndarray:
    """Return what folds are balanced on: the class, or else the first output."""
    if loss.link == "softmax":
        return y.argmax(axis=0)
    return y[0].astype(int) if loss.classifies else y[0]


def deal(strata: np.ndarray, n_folds: int, are_classes: bool) -> np.ndarray:
    """Return each row's fold, spreading every stratum evenly.

    The only row of a class gets -1: no network can do without it.
    """
    order = np.argsort(strata, kind="stable")
    if are_classes:
        order = order[np.bincount(strata)[strata[order]] > 1]
    folds = np.full(len(strata), -1)
    folds[order] = np.arange(len(order)) % n_folds
    return folds


def hold_out(
    rows: np.ndarray, strata: np.ndarray, n_networks: int, are_classes: bool
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the rows on which each network trains, and those that it holds out."""
    n_folds = max(n_networks if n_networks > 1 else 5, len(rows) // MAX_FOLD_ROWS)
    folds = deal(strata, n_folds, are_classes)
    if np.count_nonzero(folds >= 0) < max(MIN_ROWS_TO_HOLD_OUT, n_folds):
        return [rows] * n_networks, []
    return (
        [rows[folds != fold] for fold in range(n_networks)],
        [rows[folds == fold] for fold in range(n_networks)],
    )
