"""Checked rows, whatever they came as."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

# The codes of a gap, and of a value that is no level. Neither moves when levels are added.
MISSING, UNSEEN = 0, 2**24


class Table(NamedTuple):
    """The columns of X, by kind. A `Schema` says where each came from.

    Attributes
    ----------
    numbers : ndarray or CSR array of shape (n_rows, n_numbers)
        It may be the user's own array. NaN is missing. Times are in seconds.
    codes : int32 ndarray of shape (n_rows, n_categories)
        `MISSING`, `UNSEEN`, or a level's place counted from 1.
    texts : object ndarray of shape (n_rows, n_texts)
        Strings, of which the empty one is missing.
    """

    numbers: Any
    codes: np.ndarray
    texts: np.ndarray

    @property
    def n_rows(self) -> int:
        return self.numbers.shape[0]

    def take(self, rows: slice | np.ndarray) -> Table:
        return Table(*(part[rows] for part in self))


class Sample(NamedTuple):
    """Training or validation rows, with y in the user's terms.

    Attributes
    ----------
    table : Table
    y : ndarray of shape (n_rows,) or (n_rows, n_outputs)
    weight : ndarray of shape (n_rows,)
    groups : int ndarray of shape (n_rows,) or None
    """

    table: Table
    y: np.ndarray
    weight: np.ndarray
    groups: np.ndarray | None = None


# A sparse matrix with no more columns and cells than this is treated like its dense twin.
SMALL_COLUMNS, SMALL_CELLS = 500, 2**20


def acts_dense(numbers: Any) -> bool:
    n_rows, n_columns = numbers.shape
    small = n_columns <= SMALL_COLUMNS and n_rows * n_columns <= SMALL_CELLS
    return small or not sparse.issparse(numbers)


def each_column(numbers: Any, indices: Iterable[int]) -> Iterator[np.ndarray]:
    """Yield some columns, each of shape (n_rows,)."""
    if sparse.issparse(numbers):
        by_column = numbers.tocsc()
        return (by_column[:, [index]].toarray()[:, 0] for index in indices)
    return (numbers[:, index] for index in indices)


def joined(parts: list[Any], axis: int) -> Any:
    """Concatenate matrices, as a CSR array if any of them is sparse."""
    if not any(map(sparse.issparse, parts)):
        return np.concatenate(parts, axis)
    stack = sparse.hstack if axis else sparse.vstack
    return sparse.csr_array(stack(list(map(sparse.csr_array, parts)), "csr"))


def dense_columns(numbers: Any, indices: np.ndarray) -> np.ndarray:
    """Return a float64 copy of some columns, each of them contiguous."""
    if sparse.issparse(numbers):
        return numbers[:, indices].toarray("F").astype(float, copy=False)
    return numbers.T[indices].astype(float, "C", copy=False).T
