"""Hash the rows of some matrices, and count the distinct ones."""

from collections.abc import Iterable, Sequence
from typing import Any
from zlib import crc32

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from .categories import MIN_COMMON_ROWS
from .cells import Cells

# Rows are hashed this many values at a time, which stay in the cache.
HASHED_VALUES = 2**16
# The multiplier of Fibonacci hashing.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# Up to this many distinct rows may be a price list, whose items recur.
MAX_ITEMS = 100
# Resampling gives a row up to this many copies on average. More are what the data is like.
MAX_RESAMPLED = 2


def count_rows(
    numbers: list[Any], others: list[Any], weight: np.ndarray, copies: bool = True
) -> np.ndarray:
    """Return how many rows each row of some matrices counts for when types are inferred.

    Copies and weights would make an ID look like a level, so a distinct row counts once.
    But rows do recur where ``numbers`` hardly tell them apart, and many ``copies`` then
    count. So do the whole weights of a short list of items that has no numbers.
    """
    (rows,) = np.nonzero(weight)
    by_numbers = hash_rows(numbers)[rows]
    hashes = by_numbers * GOLDEN + hash_rows(others)[rows]
    _, firsts, sizes = np.unique(hashes, return_index=True, return_counts=True)
    n_patterns = len(np.unique(by_numbers))
    ratios = weight / weight[rows].min()
    whole = np.allclose(ratios, ratios.round(), 0, 1e-6)
    if whole and n_patterns == 1 and len(firsts) <= MAX_ITEMS:
        return ratios.round()
    if not copies or n_patterns > MAX_ITEMS:
        sizes[:] = 1
    elif sizes.mean() <= MAX_RESAMPLED:
        sizes[sizes < MIN_COMMON_ROWS] = 1
    return np.bincount(rows[firsts], sizes, len(weight))


def hash_rows(parts: Sequence[Any]) -> np.ndarray:
    """Return a uint64 hash of each row of some matrices, to which a zero adds nothing."""
    total = np.zeros(parts[0].shape[0], np.uint64)
    for salt, part in enumerate(parts):
        part = part[:, None] if part.ndim == 1 else part
        if part.dtype.kind not in "biuf":
            cells = Cells.of(part.ravel().tolist())
            part = _hashed(map(str, cells.values))[cells.rows].reshape(part.shape)
        height = max(HASHED_VALUES // max(part.shape[1], 1), 1)
        for rows in gen_batches(
            len(total), len(total) if sparse.issparse(part) else height
        ):
            total[rows] += _summed(part[rows], salt)
    return total


def _hashed(texts: Iterable[str]) -> np.ndarray:
    return np.array([crc32(text.encode(errors="replace")) for text in texts], float)


def _summed(part: Any, salt: int) -> np.ndarray:
    """Return the sum of each row's hashed values, to which a zero adds nothing."""
    if not sparse.issparse(part):
        return _mixed(part, np.arange(part.shape[1]), salt).sum(axis=1)
    sums = np.r_[np.uint64(0), _mixed(part.data, part.indices, salt).cumsum()]
    return np.diff(sums[part.indptr])


def _mixed(values: np.ndarray, columns: np.ndarray, salt: int) -> np.ndarray:
    # One spelling of NaN and of zero, and then a round of multiply and shift per column.
    values = np.add(values, 0, dtype=np.float64)
    bits = np.where(np.isnan(values), np.inf, values).view(np.uint64)
    odd = (8 * columns.astype(np.uint64) + np.uint64(2 * salt + 1)) * GOLDEN
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(29)) * odd
    return bits
