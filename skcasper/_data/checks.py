"""Check targets and weights."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from .._limits import MAX_BYTES
from .._table.cells import is_missing

# A total is recognised among more values than this, despite rounding by this share.
MIN_SUMMED, TOTALS_TOLERANCE = 10, 1e-4
# More classes than this, in under twice as many rows, look like IDs.
MANY_CLASSES = 20


def _as_array(y: Any, name: str, gaps: bool = False) -> np.ndarray:
    """Return y as an ndarray. With ``gaps``, one of several columns may have NaN."""
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )
    if sparse.issparse(y):
        y = y.toarray()
    mixed = isinstance(y, list | tuple) and np.asarray(y).dtype.kind == "U"
    array = np.asarray(y, dtype=object if mixed else None)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"{name} must be a 1-D or 2-D array, got the shape {array.shape}."
        )
    missing = np.ma.getmaskarray(y if isinstance(y, np.ma.MaskedArray) else array)
    if array.dtype == object:
        missing = missing | np.frompyfunc(is_missing, 1, 1)(array).astype(bool)
    elif array.dtype.kind == "f":
        missing = missing | np.isnan(array)
    if gaps and array[:1].size > 1 and np.any(missing):
        return np.where(
            missing,
            np.nan,
            array if array.dtype.kind in "fiu" else array.astype(object),
        )
    if np.any(missing):
        raise ValueError(
            f"Input {name} contains NaN or another missing value, first in row "
            f"{np.nonzero(missing)[0][0]}. Drop the rows that have no target."
        )
    return (
        np.asarray(y)
        if mixed and all(isinstance(v, str) for v in array.flat)
        else array
    )


def as_numbers(y: Any, name: str) -> np.ndarray:
    """Return regression targets as float64, of shape (n_rows[, n_outputs])."""
    array = _as_array(y, name, gaps=True)
    if array.dtype.kind in "Mm":
        raise ValueError(f"{name} holds dates or times. Convert it to numbers.")
    if array.dtype.kind in "OSU":
        try:
            array = array.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{name} must hold numbers for regression: {error}"
            ) from None
    finite = "allow-nan" if array[:1].size > 1 else True
    return check_array(
        array, ensure_2d=False, dtype=float, ensure_all_finite=finite, input_name=name
    )


def check_numbers(y: Any, name: str) -> np.ndarray:
    """Like `as_numbers`, for targets that are to be learnt."""
    array = as_numbers(y, name)
    _warn_of_totals(np.nan_to_num(array.reshape(len(array), -1)[:, 0]), name)
    return array


def check_measured(given: Any, y: np.ndarray, weight: np.ndarray) -> None:
    """Refuse an output that has no value. ``given`` is y as it came, with any names."""
    if y.ndim == 1 or y.dtype.kind != "f":
        return
    names = getattr(given, "column_names", getattr(given, "columns", range(y.shape[1])))
    empty = np.isnan(y[weight > 0]).all(axis=0)
    if lacking := [name for name, own in zip(names, empty, strict=True) if own]:
        raise ValueError(
            f"The columns {lacking} of y have no value in any row of positive weight, so "
            "nothing can be learnt of them. Drop them."
        )


def _warn_of_totals(y: np.ndarray, name: str) -> None:
    """Warn of a row that sums the others, as a spreadsheet's last one may."""
    row = int(np.abs(y).argmax())
    if (
        np.count_nonzero(y) > MIN_SUMMED
        and abs((y / y[row]).sum() - 2) < TOTALS_TOLERANCE
    ):
        warnings.warn(
            f"Row {row} of {name}, counted from 0, is the sum of all the others. If it is "
            "a row of totals, drop it: it will distort the fit.",
            UserWarning,
            stacklevel=2,
        )


def check_labels(y: Any, name: str) -> np.ndarray:
    """Return class labels, of shape (n_rows,), or (n_rows, n_labels) of 0 and 1."""
    array = _as_array(y, name)
    if array.dtype == object:
        kinds = {isinstance(value, str) for value in array.flat}
        if len(kinds) > 1:
            raise ValueError(f"{name} mixes text labels with others. Use one type.")
        if kinds == {False}:
            array = np.array(array.tolist())
    if array.ndim == 2 and array.shape[1] == 1:
        array = column_or_1d(array, warn=True)
    if array.ndim == 1 and array.dtype.kind in "OUSbiu":
        return array
    array = check_array(array, ensure_2d=False, dtype=None, input_name=name)
    kind = "continuous"
    if array.ndim == 2:
        kind = "labels" if np.isin(array, [0, 1]).all() else type_of_target(array)
    elif array.dtype.kind == "f" and (array % 1 == 0).all():
        kind = "labels"
    if kind != "labels":
        raise ValueError(
            f"Unknown label type: {kind}. {name} must be one column of class labels or "
            "several columns of 0 and 1. For a numeric target, use a regressor."
        )
    return array


def find_classes(y: np.ndarray) -> np.ndarray:
    """Return the sorted classes of 1-D labels, unless they cannot be classes."""
    classes = np.unique(y)
    if len(classes) > max(MANY_CLASSES, len(y) / 2):
        raise ValueError(
            f"y has {len(classes)} distinct labels in {len(y)} rows, so it looks like an "
            "ID column or a regression target rather than classes."
        )
    check_class_memory(len(classes), len(y))
    return classes


def check_class_memory(n_classes: int, n_rows: int) -> None:
    if 4 * n_classes * n_rows > MAX_BYTES:
        raise ValueError(
            f"{n_classes} classes on {n_rows} rows need more memory than the limit "
            f"of {MAX_BYTES >> 30} GiB. Merge rare classes or use fewer rows."
        )


def class_indices(y: np.ndarray, classes: np.ndarray, name: str) -> np.ndarray:
    """Return each label's place in ``classes``."""
    labels, inverse = np.unique(y, return_inverse=True)
    place = {label: index for index, label in enumerate(classes.tolist())}
    if unknown := [label for label in labels.tolist() if label not in place]:
        raise ValueError(
            f"{name} has the labels {unknown[:5]}, which are not among the model's "
            f"classes, {classes.tolist()[:20]}."
        )
    return np.array([place[label] for label in labels.tolist()])[inverse]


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


def check_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Return a code for each row's group, of shape (n_rows,)."""
    array = np.asarray(groups)
    if array.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has the shape {array.shape}, not ({n_rows},).")
    array = array.ravel()
    missing = (
        [is_missing(group) for group in array]
        if array.dtype == object
        else array != array
    )
    if np.any(missing):
        raise ValueError(
            f"groups has a missing value, first in row {np.argmax(missing)}."
        )
    return np.unique(
        list(map(str, array)) if array.dtype == object else array, return_inverse=True
    )[1]


def check_same_kind(earlier: np.ndarray, y: np.ndarray) -> None:
    """Refuse targets that cannot be joined to earlier ones."""
    if (earlier.dtype.kind in "OUS") != (y.dtype.kind in "OUS"):
        raise ValueError(
            f"y has labels such as {y.tolist()[0]!r}, but the model's are like "
            f"{earlier.tolist()[0]!r}. Use one type."
        )
