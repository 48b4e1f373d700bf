"""Arrays, sparse matrices and data frames, as a row of columns."""

import datetime
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from numbers import Number, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .cells import LISTS, Cells, spell
from .dates import Times, zone_named

# Words and n-grams suit titles and short notes, and take time for every character.
MAX_TEXT_LENGTH = 10_000


@dataclass(frozen=True)
class Column:
    """One column of X.

    Attributes
    ----------
    name : str
    n_rows : int
    to_list : callable
        Returns its values as Python objects.
    typed : ndarray of shape (n_rows,), Times or None
        Its numbers or times, if its dtype says that it holds them.
    categorical : bool
        Whether it has a category dtype.
    order : tuple of str
        Its levels, if that dtype orders them.
    """

    name: str
    n_rows: int
    to_list: Callable[[], list[Any]]
    typed: np.ndarray | Times | None = None
    categorical: bool = False
    order: tuple[str, ...] = ()

    @cached_property
    def _values(self) -> tuple[list[Any], set[type]]:
        values = self.to_list()
        return values, set(map(type, values))

    @property
    def has_lists(self) -> bool:
        return any(issubclass(kind, LISTS) for kind in self._values[1])

    @cached_property
    def cells(self) -> Cells:
        values, kinds = self._values
        if kinds & {complex, np.complex64, np.complex128}:
            raise ValueError(f"Complex data not supported, in column {self.name!r}.")
        if unhashable := [k for k in kinds if not issubclass(k, (Hashable, *LISTS))]:
            raise TypeError(
                f"Column {self.name!r} cannot be read: each argument must be a string, a "
                "date, a number or a list of those, but it holds a "
                f"{unhashable[0].__name__}."
            )
        # Python takes the two hours of a clock change for equal, and cannot hash a list.
        if any(issubclass(kind, (datetime.datetime, *LISTS)) for kind in kinds):
            values = list(map(spell, values))
        return Cells.of(values)

    def texts(self) -> np.ndarray:
        """Return the text of each row."""
        self.refuse_long_text()
        return np.array(self.cells.texts, object)[self.cells.rows]

    def refuse_long_text(self) -> None:
        texts = (value for value in self.cells.values if isinstance(value, str | bytes))
        if (length := max(map(len, texts), default=0)) > MAX_TEXT_LENGTH:
            raise ValueError(
                f"Column {self.name!r} has a text of {length:,} characters, and the limit "
                f"is {MAX_TEXT_LENGTH:,}. Shorten it, or turn the column into numbers "
                "first, as with TfidfVectorizer."
            )


def as_table_like(X: Any) -> Any:
    """Return X as a narwhals frame, a CSR array or a 2-D ndarray, of any dtype."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        return X  # check_array would take a third of the time to predict one row
    if hasattr(X, "__arrow_c_array__") and hasattr(X, "schema"):  # a record batch
        X = nw.from_arrow(X, backend="pyarrow")
    X = nw.from_native(X, pass_through=True)
    if isinstance(X, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Call its collect or compute method first.")
    if isinstance(X, nw.DataFrame):
        if 0 in X.shape:
            raise ValueError(
                f"X has the shape {X.shape}, but needs a row and a column."
            )
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    elif isinstance(X, list | tuple):
        # NumPy would spell the numbers out, and pad every cell to the longest text.
        cells = np.array(X, dtype=object)
        plain = cells.ndim < 2 or all(isinstance(v, Number | None) for v in cells.flat)
        X = X if plain else cells
    X = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X"
    )
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not (X.has_canonical_format and X.data.all()):
            X = X.copy()
            X.sum_duplicates()
            X.eliminate_zeros()
    return X


class Columns:
    """The columns of a result of `as_table_like`.

    Attributes
    ----------
    header : Header
    n_rows : int
    plain : bool ndarray of shape (n_columns,)
        The columns that become numbers all at once, with no look at their values.
    """

    @classmethod
    def of(cls, X: Any, header: Header | None = None) -> Columns:
        """Check X, against the ``header`` of ``fit`` if there is one."""
        if isinstance(X, Columns):
            return X
        X = as_table_like(X)
        if header:
            header.check(X)
        return cls(X, header or Header.of(X))

    def __init__(self, X: Any, header: Header):
        self.header, self.n_rows = header, X.shape[0]
        self._X, self._names = X, (names := header.names)
        self._read: dict[int, Column] = {}
        self._pandas: Any = None
        self._sparse = np.zeros(len(names), bool)
        if not isinstance(X, nw.DataFrame):
            self.plain = np.full(len(names), X.dtype.kind in "biuf")
        elif X.implementation.is_pandas():
            # narwhals knows no sparse dtype, and takes long over thousands of columns.
            self._pandas = X.to_native()
            dtypes = self._pandas.dtypes.tolist()
            self._sparse[:] = [_is_sparse(dtype) for dtype in dtypes]
            self.plain = self._sparse | [
                isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes
            ]
        else:
            dtypes = X.schema.dtypes()
            self.plain = np.array(list(map(_is_machine_number, dtypes)))

    def __getitem__(self, j: int) -> Column:
        if j not in self._read:
            name, X = self._names[j], self._X
            if isinstance(X, nw.DataFrame):
                self._read[j] = _from_series(name, X[:, int(j)])
            else:
                values = X[:, [j]].toarray()[:, 0] if sparse.issparse(X) else X[:, j]
                self._read[j] = _from_array(name, values)
        return self._read[j]

    def numbers(self, columns: np.ndarray, others: dict[int, np.ndarray]) -> Any:
        """Return these columns as a matrix, which is X itself if that will do.

        ``others`` has the numbers of those that are not plain, by their place among them.
        The matrix is sparse if any of the columns is.
        """
        if not others and not self._sparse.any():
            return self._block(columns)
        (rest,) = np.nonzero(~np.isin(np.arange(len(columns)), list(others)))
        stored = self._sparse[columns[rest]]
        blocks = [values[:, None] for values in others.values()]
        blocks.append(self._block(columns[rest[~stored]]))
        if stored.any():
            part = self._pandas.iloc[:, columns[rest[stored]]]
            blocks.append(part.astype(_floats(part)).sparse.to_coo())
        order = np.argsort([*others, *rest[~stored], *rest[stored]])
        if not any(map(sparse.issparse, blocks)):
            return np.hstack(blocks, dtype=float)[:, order]
        joined = sparse.hstack(
            [sparse.csc_array(b, dtype=float) for b in blocks], "csc"
        )
        return as_table_like(joined[:, order])

    def _block(self, columns: np.ndarray) -> Any:
        X = self._X
        whole = len(columns) == len(self._names)
        if not len(columns):
            return np.empty((X.shape[0], 0))
        if self._pandas is not None:
            part = self._pandas if whole else self._pandas.iloc[:, columns]
            return part.to_numpy(np.result_type(*set(part.dtypes)))
        X = X if whole else X[:, columns.tolist()]
        if sparse.issparse(X):
            return X.astype(float, copy=False)
        # Dense integers become floats a tile at a time.
        if not isinstance(X, nw.DataFrame):
            return X
        return X.with_columns(nw.selectors.boolean().cast(nw.UInt8)).to_numpy()


def _is_machine_number(dtype: Any) -> bool:
    """Recognise the types that NumPy has too. Others do not convert exactly."""
    exotic = (nw.Decimal, nw.Int128, nw.UInt128)
    return dtype == nw.Boolean or (dtype.is_numeric() and dtype not in exotic)


def _floats(part: Any) -> Any:
    """Return the sparse dtype of pandas for floats, given a frame of sparse columns."""
    return type(part.dtypes.iloc[0])(float, 0)


def _is_sparse(dtype: Any) -> bool:
    """Recognise a sparse dtype of pandas that leaves out zeros, and not gaps."""
    fill = getattr(dtype, "fill_value", None)
    return (
        isinstance(fill, Real | np.bool_) and bool(fill == 0) and dtype.kind in "biuf"
    )


def _from_array(name: str, values: np.ndarray) -> Column:
    kind = values.dtype.kind
    if kind in "mM":
        seconds = _seconds(values)
        typed = Times("date" if kind == "M" else "duration", seconds, seconds * np.nan)
        return Column(name, len(values), lambda: list(values), typed)
    return Column(
        name,
        len(values),
        values.tolist,
        values.astype(float) if kind in "biuf" else None,
    )


def _from_series(name: str, series: Any) -> Column:
    dtype = series.dtype
    if _is_machine_number(dtype):
        numbers = series.cast(nw.UInt8) if dtype == nw.Boolean else series
        return Column(
            name, len(series), series.to_list, numbers.to_numpy().astype(float)
        )
    native = series.to_native()
    if rules := getattr(getattr(native, "dtype", None), "tz", None):
        # narwhals knows no zone of dateutil.
        series = nw.from_native(native.dt.tz_convert("UTC"), series_only=True)
    if rules := rules or getattr(dtype, "time_zone", None):
        if not (zone := zone_named(str(rules))):  # each value spells a bare offset out
            return Column(
                name, len(series), nw.from_native(native, series_only=True).to_list
            )
        # The libraries do not agree on what is left when another zone is dropped.
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Column(
            name, len(series), series.to_list, Times.at(_seconds(utc.to_numpy()), zone)
        )
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return _from_array(name, series.to_numpy())
    if dtype not in (nw.Categorical, nw.Enum):
        return Column(name, len(series), series.to_list)
    # The order of polars' Categorical is only that in which its levels appeared.
    unordered = dtype == nw.Categorical and series.implementation.is_polars()
    ordered = not unordered and nw.is_ordered_categorical(series)
    levels = series.cat.get_categories().to_list() if ordered else []
    return Column(
        name, len(series), series.to_list, None, True, tuple(map(spell, levels))
    )


def _seconds(values: np.ndarray) -> np.ndarray:
    values = values.astype(f"{values.dtype.kind}8[us]")
    return np.where(np.isnat(values), np.nan, values.view(np.int64) / 1e6)


@dataclass(frozen=True)
class Header:
    """The columns that X had at ``fit``.

    Attributes
    ----------
    names : tuple of str
    named : bool
        Whether these are X's own, and not "x0", "x1" and so on.
    labels : tuple of str
        The spelling of a frame's labels, if they are not strings.
    """

    names: tuple[str, ...]
    named: bool
    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, X: Any) -> Header:
        if isinstance(X, nw.DataFrame) and all(type(c) is str for c in X.columns):
            return cls(tuple(X.columns), True)
        return cls(tuple(f"x{j}" for j in range(X.shape[1])), False, _labels(X))

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """The attributes by which scikit-learn knows an estimator's columns."""
        names = (
            {"feature_names_in_": np.array(self.names, object)} if self.named else {}
        )
        return {"n_features_in_": len(self.names)} | names

    def check(self, X: Any) -> None:
        """Refuse columns in another order, which scikit-learn does only for strings."""
        places = {label: j for j, label in enumerate(self.labels or self.names)}
        for j, label in enumerate(_labels(X)):
            if places.get(label, j) != j:
                raise ValueError(
                    "The columns must be in the same order as they were in fit, but "
                    f"column {label} has moved from position {places[label]} to {j}."
                )

    def mask(self, chosen: Any) -> np.ndarray:
        """Return a mask of the columns that ``categorical_features`` names."""
        mask = np.zeros(len(self.names), bool)
        if chosen is None or isinstance(chosen, str):
            return mask
        chosen = np.asarray(chosen)
        if chosen.dtype.kind in "OU":
            names = self.names if self.named else ()
            if unknown := [name for name in chosen.tolist() if name not in names]:
                raise ValueError(
                    f"categorical_features names {unknown}, which X lacks."
                )
            chosen = np.array([names.index(name) for name in chosen], int)
        if chosen.dtype.kind == "b" and chosen.shape == mask.shape:
            return chosen
        valid = (
            chosen.dtype.kind in "iu" and ((chosen >= 0) & (chosen < len(mask))).all()
        )
        if chosen.ndim != 1 or (chosen.size and not valid):
            raise ValueError(
                "categorical_features must be column names, indices from 0 to "
                f"{len(mask) - 1} or a mask of length {len(mask)}, got {chosen.tolist()}."
            )
        mask[chosen.astype(int)] = True
        return mask


def _labels(X: Any) -> tuple[str, ...]:
    labels = X.columns if isinstance(X, nw.DataFrame) else ()
    return tuple(
        str(tuple(map(str, label)) if isinstance(label, tuple) else label)
        for label in labels
    )
