"""Recognise rows that a model has learnt, without keeping them."""

import numpy as np
from numpy.typing import ArrayLike

from .._table.hashing import hash_rows
from .._table.table import UNSEEN, Sample

# A row that has come more often than this recurs by chance, as in a discrete table.
MAX_COPIES = 4


def row_hashes(sample: Sample, n_levels: ArrayLike = UNSEEN - 1) -> np.ndarray:
    """Return a uint32 hash of each row and its target, of shape (n_rows,).

    Neither a gap nor a code beyond ``n_levels`` adds anything, so a row keeps its hash when
    a schema gains levels, categories and texts.
    """
    numbers, codes, texts = sample.table
    hashes = hash_rows([numbers, codes * (codes <= n_levels), texts, sample.y])
    return (hashes >> np.uint64(32)).astype(np.uint32)


def beyond(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Mark the ``hashes`` for which the sorted ``known`` ones have no match left."""
    order = np.argsort(hashes, kind="stable")
    ranked = hashes[order]
    n_before = np.arange(len(ranked)) - np.searchsorted(ranked, ranked)
    n_known = np.searchsorted(known, ranked, "right") - np.searchsorted(known, ranked)
    marks = np.empty(len(hashes), bool)
    marks[order] = n_before >= n_known
    return marks


def are_new(hashes: np.ndarray, known: np.ndarray | None) -> np.ndarray:
    """Mark the rows that a model has not seen, given the sorted hashes of those it has."""
    known = hashes[:0] if known is None else known
    n_known = np.searchsorted(known, hashes, "right") - np.searchsorted(known, hashes)
    return (n_known == 0) | (n_known > MAX_COPIES)
