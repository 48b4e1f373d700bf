"""Turn the parameter ``cv`` into checked masks of training and test rows."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from .tasks import Classification, Task

# Each of the user's splits costs a network.
MAX_SPLITS = 100


def splits_of(
    cv: Any, task: Task[Any], X: Any, y: np.ndarray, groups: Any
) -> Iterable[Any] | None:
    """Return the pairs of training and test rows that the parameter ``cv`` stands for."""
    if cv is None or (isinstance(cv, Iterable) and not hasattr(cv, "split")):
        return cv
    if isinstance(cv, Integral) and groups is not None:
        cv = GroupKFold(cv)
    return check_cv(cv, y, classifier=isinstance(task, Classification)).split(
        X, y, groups
    )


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
