"""Take the columns out of an array, a sparse matrix or a data frame."""

from __future__ import annotations

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

_TIMES = (
    datetime.date,
    datetime.time,
    datetime.timedelta,
    np.datetime64,
    np.timedelta64,
)


def is_missing(value: Any) -> bool:
    """Recognise None, NaN, NaT and ``pandas.NA``."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_table_like(X: Any) -> Any:
    """Return X as a narwhals frame, a CSR array or a 2-D ndarray, of any dtype."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        return X  # check_array would take a third of the time to predict one row
    if nw.dependencies.is_into_dataframe(X):
        X = nw.from_native(X, eager_only=True)
        if 0 in X.shape:
            raise ValueError(
                f"X has the shape {X.shape}, but needs a row and a column."
            )
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "SU":
        X = np.array(X, dtype=object)  # keeps the numbers beside the text as they are
    X = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X"
    )
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


def holds_categories(X: Any, j: int) -> bool:
    """Say whether a column's type marks it as categorical."""
    if not isinstance(X, nw.DataFrame):
        return False
    dtype = X[:, j].dtype
    if dtype in (nw.Boolean, nw.Categorical, nw.Enum):
        return True
    may_be_text = dtype in (nw.String, nw.Object)
    return may_be_text and any(
        isinstance(value, str | bytes | bool | np.bool_) for value in values(X, j)
    )


def values(X: Any, j: int) -> list[Any]:
    """Return the cells of a column."""
    if isinstance(X, nw.DataFrame):
        return X[:, j].to_list()
    column = X[:, [j]].toarray()[:, 0] if sparse.issparse(X) else X[:, j]
    return list(column) if column.dtype.kind in "Mm" else column.tolist()


def numbers(X: Any, columns: np.ndarray, names: tuple[str, ...]) -> Any:
    """Return some columns as a matrix of numbers, which is X itself if that will do."""
    if not len(columns):
        return np.empty((X.shape[0], 0))
    whole = len(columns) == X.shape[1]
    part = X if whole else X[:, columns.tolist()]
    if isinstance(part, nw.DataFrame):
        native = part.to_native()
        plain = nw.dependencies.is_pandas_dataframe(native)
        part = native.to_numpy() if plain else part.to_numpy()
    if part.dtype.kind in "biuf":
        # Dense integers become floats a tile at a time.
        return part.astype(float) if sparse.issparse(part) else part
    converted = [_to_numbers(values(X, j), names[j]) for j in columns.tolist()]
    return np.transpose(converted)


def _refuse_times(cells: Any, name: str) -> None:
    for value in cells:
        timely = isinstance(value, _TIMES) or type(value).__name__ == "Period"
        if timely and not is_missing(value):
            raise ValueError(
                f"Column {name!r} holds dates or times. Replace it by numbers, such as the "
                "year, the weekday or the days since a fixed date, or drop it."
            )


def _to_numbers(cells: list[Any], name: str) -> np.ndarray:
    _refuse_times(cells, name)
    try:
        return np.array([np.nan if is_missing(v) else float(v) for v in cells])
    except ValueError as error:
        raise ValueError(
            f"Column {name!r} should hold numbers, but {error}. Correct the value, or "
            "name the column in categorical_features when fitting."
        ) from None
    except TypeError as error:
        kind = ValueError if any(isinstance(v, complex) for v in cells) else TypeError
        raise kind(f"Column {name!r} should hold real numbers: {error}") from None


def _key(value: Any) -> str | None:
    """Spell a category so that 1, 1.0, True and " 1" are the same one."""
    if isinstance(value, str):
        return value.strip() or None
    if is_missing(value):
        return None
    if isinstance(value, Real | Decimal | np.bool_):
        return str(int(value)) if float(value).is_integer() else f"{float(value):.7g}"  # type: ignore[arg-type]
    return str(value)


def keys(cells: list[Any], name: str) -> dict[Any, str | None]:
    """Return the category of each distinct cell. None is missing."""
    try:
        distinct = dict.fromkeys(cells)
    except TypeError as error:
        raise TypeError(f"Column {name!r} cannot be categorical: {error}") from None
    _refuse_times(distinct, name)
    return {value: _key(value) for value in distinct}
