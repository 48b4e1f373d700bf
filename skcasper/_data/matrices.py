"""Treat a dense and a sparse matrix of numbers alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

# A sparse matrix with no more columns and cells than this is treated like its dense twin.
FEW_COLUMNS, FEW_CELLS = 500, 2**20


def acts_dense(numbers: Any) -> bool:
    n_rows, n_columns = numbers.shape
    small = n_columns <= FEW_COLUMNS and n_rows * n_columns <= FEW_CELLS
    return small or not sparse.issparse(numbers)


def each_column(numbers: Any, slots: Iterable[int]) -> Iterator[np.ndarray]:
    """Yield some columns, each of shape (n_rows,)."""
    if sparse.issparse(numbers):
        by_column = numbers.tocsc()
        return (by_column[:, [slot]].toarray()[:, 0] for slot in slots)
    return (numbers[:, slot] for slot in slots)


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
