"""Encode each level of a category by the size of its residuals."""

import numpy as np
from scipy import sparse

from .._encoding.operations import Lookup
from .._table.schema import Schema

# Rarer levels are pooled: a row's target moves their mean, and so the others' residuals.
MIN_OWN_ROWS = 20
# In rows. It pulls a level's mean to the overall one. 30 scores the same.
LEVEL_PRIOR = 10
# The pairs of a category and an output that differ most get an input of the noise each.
MAX_LEVEL_INPUTS = 16
# The higher an input, the less the ridge holds it back. 1.5 scores the same.
LEVEL_HEIGHT = 3.0


def fit_level_noise(
    schema: Schema, codes: np.ndarray, sizes: np.ndarray, parts: np.ndarray
) -> tuple[Lookup, np.ndarray]:
    """Return a target encoding of the log sizes, and its cross-fitted values.

    Parameters
    ----------
    schema : Schema
    codes : int ndarray of shape (n_rows, n_categories)
    sizes : ndarray of shape (n_rows, n_outputs)
        The residuals' log sizes, or NaN.
    parts : int ndarray of shape (n_rows,)
        A row's value comes from the other parts.
    """
    measured = np.isfinite(sizes)
    sizes = np.where(measured, sizes, 0)
    sizes -= measured * sizes.sum(axis=0) / measured.sum(axis=0).clip(1)
    terms, n_parts = np.hstack([sizes, measured]), parts.max() + 1
    found = []
    for index, category in enumerate(schema.categories):
        size = len(category.levels) + 2
        column = codes[:, index].clip(max=size - 1)  # the last is any unseen level
        common = np.bincount(column, minlength=size) >= MIN_OWN_ROWS
        pooled = common.cumsum() * common
        levels = pooled[column]
        cells = levels * n_parts + parts, np.arange(len(parts))
        shape = (pooled.max() + 1) * n_parts, len(parts)
        sums = sparse.csr_array((np.ones(len(parts)), cells), shape) @ terms
        sums = sums.reshape(-1, n_parts, terms.shape[1])
        whole = sums.sum(axis=1)
        table, crossed = _means(whole), _means(whole[:, None] - sums)[levels, parts]
        found += [
            (agreement, index, table[pooled, j, None], crossed[:, j])
            for j, agreement in enumerate(np.sum(crossed * sizes, axis=0))
        ]
        found = sorted(found, key=lambda own: -own[0])[:MAX_LEVEL_INPUTS]
    _, sources, tables, values = zip(*found, strict=True)
    return Lookup(np.array(sources), tables), np.transpose(values)


def _means(sums: np.ndarray) -> np.ndarray:
    totals, counts = np.split(sums, 2, axis=-1)
    return (LEVEL_HEIGHT * totals / (counts + LEVEL_PRIOR)).astype(np.float32)
