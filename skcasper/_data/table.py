"""Checked rows, whatever they came as."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

MISSING = 0


class Table(NamedTuple):
    """The columns of X, by kind. A `Schema` says where each came from.

    Attributes
    ----------
    numbers : ndarray or CSR array of shape (n_rows, n_numbers)
        It may be the user's own array. NaN is missing. Times are in seconds.
    codes : int32 ndarray of shape (n_rows, n_categories)
        `MISSING`, or a level's place counted from 1. A larger code is an unseen level.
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
    """

    table: Table
    y: np.ndarray
    weight: np.ndarray
