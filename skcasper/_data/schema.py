"""How each column of X is read: settled at ``fit``, and kept."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from . import columns
from .table import MISSING, Table

# With more levels than this, a batch may well have none that was seen in training.
FEW_LEVELS = 20
_NUMBER = re.compile(r"[-+$€£]?\s?\d[\d\s,.']*%?")


class CasperEstimator(BaseEstimator):
    """Holds column names for scikit-learn's check, whose messages name this class."""


@dataclass(frozen=True)
class Category:
    """A column that is read as categories, and the levels seen in training."""

    column: int
    levels: tuple[str, ...]

    @classmethod
    def fit(cls, X: Any, column: int, name: str, counted: np.ndarray) -> Category:
        cells = list(compress(columns.values(X, column), counted))
        levels = sorted({key for key in columns.keys(cells, name).values() if key})
        _warn_if_not_categories(levels, len(cells), name)
        return cls(column, tuple(levels))

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {None: MISSING} | {key: code for code, key in enumerate(self.levels, 1)}

    def read(self, X: Any, name: str, warn: bool) -> np.ndarray:
        """Return the code of each row."""
        cells = columns.values(X, self.column)
        keys, unseen = columns.keys(cells, name), len(self.levels) + 1
        found = sorted({key for key in keys.values() if key})
        few = 1 < len(self.levels) <= FEW_LEVELS
        if warn and few and len(found) > 1 and self._codes.keys().isdisjoint(found):
            warnings.warn(
                f"Column {name!r} has none of the categories seen in training, so they "
                f"count as missing: it has {found[:3]}, not {list(self.levels[:3])}.",
                UserWarning,
                stacklevel=2,
            )
        code = {value: self._codes.get(key, unseen) for value, key in keys.items()}
        return np.fromiter(map(code.__getitem__, cells), np.int32, len(cells))


@dataclass(frozen=True)
class Schema:
    """The readings of the columns of X.

    Attributes
    ----------
    names : tuple of str
        A name for each column.
    named : bool
        Whether these are X's own, which later tables then have to match.
    number_columns : int ndarray of shape (n_numbers,)
        The column behind each of a table's numbers.
    categories : tuple of Category
    """

    names: tuple[str, ...]
    named: bool
    number_columns: np.ndarray
    categories: tuple[Category, ...]

    @classmethod
    def fit(
        cls, X: Any, weight: np.ndarray, categorical: Any, all_numbers: bool = False
    ) -> Schema:
        """Settle the readings, on the rows of positive weight.

        Parameters
        ----------
        X : the result of `as_table_like`
        weight : ndarray of shape (n_rows,)
        categorical : the parameter ``categorical_features``
        all_numbers : bool
            Whether the numbers are exactly the columns of X, categorical ones included,
            as a network that was trained elsewhere reads them.
        """
        holder = CasperEstimator()
        validate_data(holder, _native(X), skip_check_array=True)
        named = hasattr(holder, "feature_names_in_")
        names = tuple(X.columns if named else (f"x{j}" for j in range(X.shape[1])))
        mask = _find_categorical(X, categorical)
        categories = tuple(
            Category.fit(X, j, names[j], weight > 0)
            for j in np.flatnonzero(mask).tolist()
        )
        return cls(names, named, np.flatnonzero(~mask | all_numbers), categories)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """The attributes by which scikit-learn knows an estimator's columns."""
        names = (
            {"feature_names_in_": np.array(self.names, object)} if self.named else {}
        )
        return {"n_features_in_": len(self.names)} | names

    def read(self, X: Any) -> Table:
        """Check and read the result of `as_table_like`."""
        return next(self.chunks(X, X.shape[0]))

    def chunks(self, X: Any, n_rows: int) -> Iterator[Table]:
        """Check and read the result of `as_table_like`, ``n_rows`` at a time."""
        # Looking for column names would take a fifth of the time to predict one row.
        if self.named or not isinstance(X, np.ndarray) or X.shape[1] != len(self.names):
            holder = CasperEstimator()
            holder.__dict__ = dict(self.attributes)
            validate_data(holder, _native(X), reset=False, skip_check_array=True)
        for start in range(0, X.shape[0], n_rows):
            part = X[start : start + n_rows] if X.shape[0] > n_rows else X
            numbers = columns.numbers(part, self.number_columns, self.names)
            self._refuse_infinity(numbers)
            codes = np.empty((part.shape[0], len(self.categories)), np.int32, "F")
            for place, category in enumerate(self.categories):
                codes[:, place] = category.read(
                    part, self.names[category.column], not start
                )
            yield Table(numbers, codes)

    def _refuse_infinity(self, numbers: Any) -> None:
        values = numbers.data if sparse.issparse(numbers) else numbers
        if not values.size or values.dtype.kind != "f":
            return
        # Two reductions, as a mask would take memory in proportion to the table.
        ends = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        if np.isinf(ends).any():
            where = np.isinf(values).nonzero()[-1][0]
            slot = numbers.indices[where] if sparse.issparse(numbers) else where
            raise ValueError(
                "Input X contains infinity, in column "
                f"{self.names[self.number_columns[slot]]!r}. Replace it by a number, or by "
                "NaN if it stands for a missing value."
            )


def _native(X: Any) -> Any:
    return nw.to_native(X, pass_through=True)


def _find_categorical(X: Any, named: Any) -> np.ndarray:
    """Return a mask of the categorical columns, given ``categorical_features``."""
    mask = np.zeros(X.shape[1], bool)
    if named is None:
        return mask
    mask[:] = [columns.holds_categories(X, j) for j in range(len(mask))]
    if isinstance(named, str):
        return mask
    named = np.asarray(named)
    if named.dtype.kind in "OU":
        names = X.columns if isinstance(X, nw.DataFrame) else []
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


def _warn_if_not_categories(keys: list[str], n_values: int, name: str) -> None:
    if len(keys) <= FEW_LEVELS:
        return
    numbers = [key for key in keys[:1000] if _NUMBER.fullmatch(key)]
    # Whole numbers alone are most likely codes, such as postcodes.
    misread = len(numbers) > 0.9 * len(keys[:1000]) and not all(
        key.isdigit() for key in keys
    )
    if misread or len(keys) > 0.7 * n_values:
        warnings.warn(
            f"Column {name!r} has {len(keys)} distinct values in {n_values} rows, such "
            f"as {keys[0][:40]!r}, and is read as categories, from which little can be "
            "learnt. Drop it if it holds IDs or free text. If it holds numbers, convert "
            "it: look for a decimal comma, a unit or a mark for missing values.",
            UserWarning,
            stacklevel=2,
        )
