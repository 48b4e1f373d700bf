"""Read an array, a sparse matrix or a data frame as numbers and categories."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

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
_TIME_DTYPES = ("date", "time", "duration", "period")
_CATEGORY_DTYPES = ("bool", "categor", "enum", "str", "large_string", "dictionary")


class Categories(NamedTuple):
    """A categorical column. Row i holds ``keys[codes[i]]``, and None is missing."""

    codes: np.ndarray
    keys: list[str | None]


class Table(NamedTuple):
    """Checked columns.

    Attributes
    ----------
    numbers : float ndarray or CSR array of shape (n_rows, n_numeric)
        It may be the user's own array. NaN is missing.
    categories : list of Categories
    raw : float ndarray or CSR array of shape (n_rows, n_features), or None
        Every column as it came, for a trunk that was trained elsewhere.
    """

    numbers: Any
    categories: list[Categories]
    raw: Any = None

    @property
    def n_rows(self) -> int:
        return self.numbers.shape[0]

    def take(self, rows: slice | np.ndarray) -> Table:
        return Table(
            self.numbers[rows],
            [column._replace(codes=column.codes[rows]) for column in self.categories],
            None if self.raw is None else self.raw[rows],
        )


def is_missing(value: Any) -> bool:
    """Recognise None, NaN, NaT and ``pandas.NA``."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_table_like(X: Any) -> Any:
    """Return X as a data frame, a CSR array or a 2-D ndarray, of any dtype."""
    if _is_frame(X):
        if 0 in X.shape:
            raise ValueError(
                f"X has the shape {X.shape}, but needs a row and a column."
            )
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "SU":
        X = np.array(X, dtype=object)  # keeps the numbers beside the text as they are
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        return X  # check_array would take a third of the time to predict one row
    X = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X"
    )
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


def row_chunks(X: Any, n_rows: int) -> Iterator[Any]:
    """Cut the result of `as_table_like` into parts of at most ``n_rows`` rows."""
    for start in range(0, X.shape[0], n_rows):
        yield _by_position(X)[start : start + n_rows] if X.shape[0] > n_rows else X


def find_categorical(X: Any, named: Any) -> np.ndarray:
    """Return a mask of the categorical columns, given ``categorical_features``."""
    mask = np.zeros(X.shape[1], bool)
    if named is None:
        return mask
    if _is_frame(X):
        mask[:] = [_holds_categories(X, j, dtype) for j, dtype in enumerate(X.dtypes)]
    if isinstance(named, str):
        return mask
    named = np.asarray(named)
    if named.dtype.kind in "OU":
        names = list(X.columns) if _is_frame(X) else []
        if unknown := [name for name in named.tolist() if name not in names]:
            raise ValueError(f"categorical_features names {unknown}, which X lacks.")
        named = np.array([names.index(name) for name in named], int)
    if named.dtype.kind == "b" and named.shape == mask.shape:
        return mask | named
    valid = named.dtype.kind in "iu" and ((named >= 0) & (named < len(mask))).all()
    if named.ndim != 1 or (named.size and not valid):
        raise ValueError(
            "categorical_features must be column names, indices from 0 to "
            f"{len(mask) - 1} or a mask of length {len(mask)}, got {named.tolist()}."
        )
    mask[named.astype(int)] = True
    return mask


def read_table(X: Any, categorical: np.ndarray, name: Callable[[int], str]) -> Table:
    """Split the result of `as_table_like` into numbers and categories."""
    (numeric,) = np.nonzero(~categorical)
    numbers = X
    if categorical.any():
        numbers = (
            _by_position(X)[:, numeric] if len(numeric) else np.empty((X.shape[0], 0))
        )
    if _is_frame(numbers) and not all(map(_is_plain, set(numbers.dtypes))):
        numbers = np.empty((X.shape[0], len(numeric)), order="F")
        for place, j in enumerate(numeric.tolist()):
            numbers[:, place] = _to_numbers(_column(X, j), name(j))
    else:
        numbers = numbers.to_numpy() if _is_frame(numbers) else numbers
        if numbers.dtype.kind in "biuf":
            # Integers become floats a tile at a time.
            numbers = numbers.astype(float) if sparse.issparse(numbers) else numbers
        else:
            columns = zip(numbers.T, numeric.tolist(), strict=True)
            converted = [_to_numbers(column, name(j)) for column, j in columns]
            numbers = np.reshape(converted, (len(numeric), X.shape[0])).T
    _refuse_infinity(numbers, numeric, name)
    categories = [
        _to_categories(_column(X, j), name(j))
        for j in np.flatnonzero(categorical).tolist()
    ]
    return Table(numbers, categories)


def _is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns") and hasattr(type(X), "dtypes")


def _by_position(X: Any) -> Any:
    return getattr(X, "iloc", X)


def _is_plain(dtype: Any) -> bool:
    """Say whether a frame's column converts to floats with no look at its values."""
    if isinstance(dtype, np.dtype):
        return dtype.kind in "iuf"
    return not hasattr(dtype, "kind") and str(dtype).startswith(
        ("Float", "Int", "UInt")
    )


def _column(X: Any, j: int) -> Any:
    if sparse.issparse(X):
        return X[:, [j]].toarray()[:, 0]
    return _by_position(X)[:, j]


def _values(column: Any) -> list[Any]:
    return column.tolist() if hasattr(column, "tolist") else column.to_list()


def _holds_categories(X: Any, j: int, dtype: Any) -> bool:
    if str(dtype).lower() != "object":
        return str(dtype).lower().startswith(_CATEGORY_DTYPES)
    return any(isinstance(v, str | bytes | bool | np.bool_) for v in _column(X, j))


def _refuse_times(dtype: Any, values: Any, name: str) -> None:
    if str(dtype).lower().startswith(_TIME_DTYPES) or any(
        isinstance(value, _TIMES) and not is_missing(value) for value in values
    ):
        raise ValueError(
            f"Column {name!r} holds dates or times. Replace it by numbers, such as the "
            "year, the weekday or the days since a fixed date, or drop it."
        )


def _to_numbers(column: Any, name: str) -> np.ndarray:
    _refuse_times(column.dtype, (), name)
    array = np.asarray(column)
    if array.dtype.kind in "biuf":
        return array.astype(float)
    values = array.tolist()
    _refuse_times(array.dtype, values, name)
    try:
        return np.array([np.nan if is_missing(v) else float(v) for v in values])
    except ValueError as error:
        raise ValueError(
            f"Column {name!r} should hold numbers, but {error}. Correct the value, or "
            "name the column in categorical_features when fitting."
        ) from None
    except TypeError as error:
        kind = ValueError if array.dtype.kind == "c" else TypeError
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


def _to_categories(column: Any, name: str) -> Categories:
    values = _values(column)
    try:
        distinct = dict.fromkeys(values)
    except TypeError as error:
        raise TypeError(f"Column {name!r} cannot be categorical: {error}") from None
    _refuse_times(column.dtype, distinct, name)
    keys: dict[str | None, int] = {}
    code = {value: keys.setdefault(_key(value), len(keys)) for value in distinct}
    codes = np.fromiter(map(code.__getitem__, values), np.int32, len(values))
    return Categories(codes, list(keys))


def _refuse_infinity(
    numbers: Any, columns: np.ndarray, name: Callable[[int], str]
) -> None:
    values = numbers.data if sparse.issparse(numbers) else numbers
    if not values.size or values.dtype.kind != "f":
        return
    # Two reductions, as a mask would take memory in proportion to the table.
    ends = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if np.isinf(ends).any():
        where = np.isinf(values).nonzero()[-1][0]
        column = numbers.indices[where] if sparse.issparse(numbers) else where
        raise ValueError(
            f"Input X contains infinity, in column {name(columns[column])!r}. "
            "Replace it by a number, or by NaN if it stands for a missing value."
        )
