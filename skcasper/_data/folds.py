"""Settle which rows each network trains on, and which rows judge it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._engine.losses import Loss
from .order import Order

MIN_ROWS_TO_HOLD_OUT = 10
MAX_FOLD_ROWS = 25_000
# A training row's target encoding comes from the other parts of this many.
N_PARTS = 5


@dataclass(frozen=True)
class Folds:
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

    @cached_property
    def parts(self) -> np.ndarray:
        """Each row's part for cross-fitting, of shape (n_rows,)."""
        parts, rows = np.zeros(len(self.weight), np.int8), self.train[-1]
        parts[rows] = np.arange(len(rows)) % N_PARTS
        return parts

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
