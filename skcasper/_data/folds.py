"""Training and validation rows for each network: at random, or as the user says."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from .. import _tuning as tuning
from .._engine.losses import Loss
from .._table.table import Table
from .duplicates import Order
from .smote import NONE, smote_regions

MIN_ROWS_TO_HOLD_OUT = 10
# A single network holds out one fold of this many, and no fold has many more rows.
SINGLE_FOLDS, MAX_FOLD_ROWS = 5, 25_000


@dataclass(frozen=True)
class Folds:
    """The rows that train and validate. Those of X_val are numbered after those of X.

    Attributes
    ----------
    train, val : list of int ndarray
        As in `Data`.
    weight : ndarray of shape (n_rows,)
    representatives : int ndarray
        For each row of the sample that is validated, the row that stands for it.
    units : int ndarray of shape (n_training_rows,)
        As in `Order`.
    """

    train: list[np.ndarray]
    val: list[np.ndarray]
    weight: np.ndarray
    representatives: np.ndarray
    units: np.ndarray

    @cached_property
    def parts(self) -> np.ndarray:
        """Each training row's part for cross-fitting, which a unit's rows share."""
        return self.units % tuning.N_PARTS

    def spread(
        self, rows: np.ndarray, raw: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Hand the raw scores of held-out rows, (n_outputs, n_held), on to their copies.

        Returns rows of the validated sample, and their raw scores, one row for each.
        """
        place = np.full(len(self.weight), -1)
        place[rows] = np.arange(len(rows))
        (validated,) = np.nonzero(place[self.representatives] >= 0)
        return validated, raw.take(place[self.representatives[validated]], axis=1).T


def no_validation(order: Order, n_networks: int) -> Folds:
    return Folds(
        [order.rows] * (n_networks + 1),
        [],
        order.weight,
        order.representatives,
        order.units,
    )


def given_validation(order: Order, weight: np.ndarray, n_networks: int) -> Folds:
    """Validate every network on given rows that have these weights."""
    rows = len(order.weight) + np.arange(len(weight))
    return replace(
        no_validation(order, n_networks),
        val=[rows[weight > 0]] * n_networks,
        weight=np.r_[order.weight, weight / weight.mean()],
        representatives=rows,
    )


def given_splits(
    order: Order, masks: np.ndarray, n_networks: int | None, eligible: np.ndarray
) -> Folds:
    """Give each split a network, or give ``n_networks`` the splits from the last one back.

    Only the rows marked as ``eligible`` may validate.
    """
    rows = order.rows
    pairs = [
        (rows[trains[rows]], rows[(tests & eligible)[rows]]) for trains, tests in masks
    ]
    if not (pairs := [pair for pair in pairs if len(pair[1])]):
        return no_validation(order, n_networks or len(masks))
    places = np.arange(-(n_networks or len(pairs)), 0) % len(pairs)
    train, val = zip(*(pairs[place] for place in places), strict=True)
    return replace(no_validation(order, 0), train=[*train, rows], val=list(val))


def with_regions(order: Order, table: Table, classes: np.ndarray) -> Order:
    """Join the units in each region of a class that SMOTE has interpolated."""
    rows, units = order.rows, order.units.copy()
    found = smote_regions(table, rows, classes[rows])
    kin = found != NONE
    _, first, places = np.unique(found[kin], return_index=True, return_inverse=True)
    units[rows[kin]] = units[rows[kin]][first][places]
    return order._replace(units=units)


def random_folds(
    order: Order,
    strata: np.ndarray,
    loss: Loss,
    n_networks: int,
    eligible: np.ndarray,
    min_folds: int = 0,
) -> Folds:
    """Let each network hold out a fold of the ``eligible`` rows, if there are enough."""
    rows = order.rows
    kinds = strata[rows]
    can_hold = eligible[rows] & (_shared(kinds) if loss.classifies else True)
    units, first, places, sizes = np.unique(
        order.units[rows[can_hold]],
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    if places.size < MIN_ROWS_TO_HOLD_OUT or len(units) < max(n_networks, 2):
        return no_validation(order, n_networks)
    n_folds = max(n_networks, min_folds) if n_networks > 1 else SINGLE_FOLDS
    n_folds = min(max(n_folds, len(places) // MAX_FOLD_ROWS), len(units))
    # Large units are placed first, and a pattern's rows one after another without a look at
    # y: balancing y within a pattern would make its noise seem to repeat.
    patterns = order.patterns[rows[can_hold][first]]
    kinds = np.where(patterns, 0, kinds[can_hold][first])
    folds = np.full(len(rows), -1)
    folds[can_hold] = np.lexsort((kinds, patterns, -sizes)).argsort()[places] % n_folds
    return replace(
        no_validation(order, 0),
        train=[*(rows[folds != fold] for fold in range(n_networks)), rows],
        val=[rows[folds == fold] for fold in range(n_networks)],
    )


def strata(y: np.ndarray, loss: Loss) -> np.ndarray:
    """Return what folds are balanced on: the class, or else the first output."""
    if loss.link == "softmax":
        return (np.arange(len(y), dtype=y.dtype) @ y).astype(int)  # argmax would copy y
    return y[0].astype(int) if loss.classifies else y[0]


def _shared(classes: np.ndarray) -> np.ndarray:
    """Mark the rows whose class has others. No network can spare a class's only row."""
    return np.bincount(classes)[classes] > 1


def stratified(strata: np.ndarray, n_folds: int, are_classes: bool) -> np.ndarray:
    """Return each row's fold, spreading every stratum evenly. A lone class gets -1."""
    order = np.argsort(strata, kind="stable")
    folds = np.full(len(strata), -1)
    order = order[_shared(strata)[order]] if are_classes else order
    folds[order] = np.arange(len(order)) % n_folds
    return folds


# Each of the user's splits costs a network.
MAX_SPLITS = 100


def check_splits(splits: Iterable[Any], weight: np.ndarray) -> np.ndarray:
    """Return masks of each split's training and test rows: (n_splits, 2, n_rows)."""
    numbered = enumerate(islice(splits, MAX_SPLITS + 1))
    masks = [_check_split(split, number, weight) for number, split in numbered]
    if len(masks) > MAX_SPLITS:
        raise ValueError(
            f"cv gives more than {MAX_SPLITS} splits, and each costs a network."
        )
    if not masks:
        raise ValueError(
            "cv gives no split. If it is a generator, it is used up: pass a list."
        )
    return np.array(masks)


def _check_split(split: Any, number: int, weight: np.ndarray) -> np.ndarray:
    """Return masks of a split's training and test rows, of shape (2, n_rows)."""
    if not isinstance(split, tuple | list | np.ndarray) or len(split) != 2:
        raise ValueError(
            f"Split {number} of cv is not a pair of training and test rows."
        )
    masks = np.zeros((2, len(weight)), bool)
    sides = zip(masks, map(np.asarray, split), ("training", "test"), strict=True)
    for mask, rows, side in sides:
        if rows.size and not _are_rows(rows, len(weight)):
            raise ValueError(
                f"The {side} rows of split {number} of cv must be positions from 0 to "
                f"{len(weight) - 1}. Fixed splits do not fit the parts of X that a search "
                "or cross-validation passes on: give a splitter there."
            )
        mask[rows if rows.size else []] = True
        if not weight[mask].any():
            raise ValueError(
                f"Split {number} of cv has no {side} rows of positive weight."
            )
    if len(both := np.flatnonzero(masks.all(axis=0))):
        raise ValueError(
            f"Split {number} of cv both trains and tests on row {both[0]}."
        )
    return masks


def _are_rows(rows: np.ndarray, n_rows: int) -> bool:
    """Recognise a mask of so many rows, or positions among them."""
    if rows.dtype == bool:
        return rows.shape == (n_rows,)
    positions = rows.dtype.kind in "iu" and rows.ndim == 1
    return bool(positions and 0 <= rows.min() <= rows.max() < n_rows)
