"""Put the training rows in an order of their own, and deal them into folds.

The order depends only on the rows' encoded values and the seed. So a model does not
change when rows are shuffled, or when a weight of 2 replaces a repeated row.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._engine.losses import Loss
from .table import Table

# Up to this many copies of a row are merged, so that none is validated on another. More
# copies are a pattern of a discrete table, which every fold has to see.
MAX_MERGED = 4
MIN_ROWS_TO_HOLD_OUT = 10
MAX_FOLD_ROWS = 25_000


class Order(NamedTuple):
    """The training rows, merged and shuffled.

    Attributes
    ----------
    rows : int ndarray of shape (n_kept,)
        The rows to train on.
    weight : ndarray of shape (n_rows,)
        Their weights, which include those of their copies, and 1 for any other row.
    twins : int ndarray of shape (n_rows,)
        For every row, the one into which it was merged.
    """

    rows: np.ndarray
    weight: np.ndarray
    twins: np.ndarray


class Folds(NamedTuple):
    """Who trains and who judges. Validation rows are numbered after the training rows.

    Attributes
    ----------
    train, held : list of int ndarray
        As in `Data`.
    weight : ndarray of shape (n_rows,)
    twins : int ndarray
        For each row of the sample that is judged, the row that stands for it.
    """

    train: list[np.ndarray]
    held: list[np.ndarray]
    weight: np.ndarray
    twins: np.ndarray

    def spread(
        self, rows: np.ndarray, raw: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Hand the raw scores of held-out rows, (n_outputs, n_held), on to their copies.

        Returns rows of the judged sample, and raw scores of shape (n_judged, n_outputs).
        """
        place = np.full(len(self.weight), -1)
        place[rows] = np.arange(len(rows))
        (judged,) = np.nonzero(place[self.twins] >= 0)
        return judged, raw.T[place[self.twins[judged]]]


def order_rows(
    encoder: Any, table: Table, y: np.ndarray, weight: np.ndarray, seed: int
) -> Order:
    """Merge and shuffle the rows. ``y`` has the shape (n_outputs, n_rows)."""
    stream, keys = np.random.default_rng(seed), []
    for number, tile in enumerate(encoder.tiles(table, ["plain"])):
        X = encoder.transform(tile, ["plain"], float)["plain"]
        if not number:
            direction = stream.standard_normal(X.shape[1])
        # Sums, because BLAS rounds a row differently depending on its position.
        dense = not sparse.issparse(X)
        keys.append(
            np.multiply(X, direction, order="C").sum(axis=1) if dense else X @ direction
        )
    key = np.concatenate(keys)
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
    weight = np.ones(len(weight))
    weight[rows[starts]] = merged
    return Order(rows[starts][shuffle], weight, twins)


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


def no_validation(order: Order, n_networks: int) -> Folds:
    return Folds([order.rows] * (n_networks + 1), [], order.weight, order.twins)


def given_validation(order: Order, weight: np.ndarray, n_networks: int) -> Folds:
    """Judge every network on validation rows with these weights."""
    rows = len(order.weight) + np.arange(len(weight))
    weights = np.r_[order.weight, weight / weight.mean()]
    held = rows[weight > 0]
    return Folds([order.rows] * (n_networks + 1), [held] * n_networks, weights, rows)


def random_folds(order: Order, y: np.ndarray, loss: Loss, n_networks: int) -> Folds:
    """Let each network hold out a fold of its own, if there are rows enough."""
    rows = order.rows
    n_folds = max(n_networks if n_networks > 1 else 5, len(rows) // MAX_FOLD_ROWS)
    folds = deal(strata(y[:, rows], loss), n_folds, loss.classifies)
    if np.count_nonzero(folds >= 0) < max(MIN_ROWS_TO_HOLD_OUT, n_folds):
        return no_validation(order, n_networks)
    train = [rows[folds != fold] for fold in range(n_networks)]
    held = [rows[folds == fold] for fold in range(n_networks)]
    return Folds([*train, rows], held, order.weight, order.twins)
