"""Recognise rows that a model has learnt, without keeping them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np
from scipy import sparse

from .._table.table import Sample
from .duplicates import MAX_ITEMS

# Rows are hashed this many values at a time, which stay in the cache.
HASHED_VALUES = 2**16
# The multiplier of Fibonacci hashing.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(sample: Sample) -> np.ndarray:
    """Return a uint32 hash of each row and its target, of shape (n_rows,).

    A gap in a category or a text adds nothing, so a schema may gain such columns.
    """
    return (_long_hashes(sample) >> np.uint64(32)).astype(np.uint32)


def counted_once(sample: Sample) -> np.ndarray:
    """Return the weights by which to settle how columns are read.

    Copies would make IDs and text look like categories. So where numbers tell many rows
    apart, each distinct row counts once, whatever its weight.
    """
    rows = np.flatnonzero(sample.weight)
    firsts = rows[np.unique(_long_hashes(sample)[rows], return_index=True)[1]]
    if len(np.unique(_summed(sample.table.numbers[firsts], 0))) <= MAX_ITEMS:
        return sample.weight
    return np.bincount(firsts, minlength=len(sample.y)).astype(float)


def _long_hashes(sample: Sample) -> np.ndarray:
    table = sample.table
    y = sample.y.reshape(len(sample.y), -1)
    texts = np.reshape(_hashed(table.texts.flat), table.texts.shape)
    if y.dtype.kind not in "biuf":
        labels, places = np.unique(y, return_inverse=True)
        y = _hashed(map(str, labels))[places].reshape(y.shape)
    total = np.zeros(len(y), np.uint64)
    for salt, part in enumerate((table.numbers, table.codes, texts, y)):
        height = max(HASHED_VALUES // max(part.shape[1], 1), 1)
        height = len(y) if sparse.issparse(part) else height
        for start in range(0, len(y), height):
            total[start : start + height] += _summed(part[start : start + height], salt)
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


def beyond(prints: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Mark the ``prints`` for which the sorted ``known`` ones have no match left."""
    order = np.argsort(prints, kind="stable")
    ranked = prints[order]
    n_before = np.arange(len(ranked)) - np.searchsorted(ranked, ranked)
    n_known = np.searchsorted(known, ranked, "right") - np.searchsorted(known, ranked)
    marks = np.empty(len(prints), bool)
    marks[order] = n_before >= n_known
    return marks
