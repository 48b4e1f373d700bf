"""Target and count encodings, fitted inside each fold.

*Keys* are codes as in a `Table`: 0 is missing, and the last one is any unseen level.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._data.folds import N_PARTS, Folds
from .._data.schema import Schema
from .._data.table import MISSING, Table
from .._engine.statistics import Distribution
from .base import Feature, Output, pick
from .categories import is_open

# Of many classes or outputs, only those that vary most are encoded.
MAX_OUTPUTS = 8
# Bounds on the weight, in rows, that pulls a level's mean to the overall one.
MIN_PRIOR, MAX_PRIOR = 0.1, 100.0
# Added to the spread of the log counts, so that nearly equal counts stay nearly equal.
COUNT_FLOOR = 0.3
# A value's rows count as this many more, so that the rarest values do not decide alone.
CODE_PRIOR = 3.0


@dataclass(frozen=True)
class CategoryKeys(Feature):
    """The codes of the categories at some ``places``."""

    places: np.ndarray

    def transform(self, given: Table, dtype: DTypeLike) -> np.ndarray:
        return given.codes[:, self.places]

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        columns = [schema.categories[place].column for place in self.places.tolist()]
        return [Output(schema.names[column], column) for column in columns]


@dataclass(frozen=True)
class NumberKeys(Feature):
    """Codes for the numbers at some ``places``, by each column's sorted ``values``."""

    places: np.ndarray
    values: tuple[np.ndarray, ...]

    def transform(self, given: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        out = np.empty((len(given), len(self.places)), np.int32, "F")
        for codes, place, values in zip(out.T, self.places, self.values, strict=True):
            column = given[:, place]
            found = np.searchsorted(values, column).clip(max=len(values) - 1)
            codes[:] = 1 + np.where(values[found] == column, found, len(values))
            codes[np.isnan(column)] = MISSING
        return out

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        return pick(given, self.places)


def code_evidence(column: np.ndarray, residuals: np.ndarray) -> float:
    """Return by how many standard errors the rows of one value share their residuals.

    ``residuals``, of shape (n_rows, n_outputs), is what a smooth fit leaves of y.
    """
    known = ~np.isnan(column)
    _, codes, counts = np.unique(column[known], return_inverse=True, return_counts=True)
    residuals = residuals[known]
    weight = 1 / (counts + CODE_PRIOR)
    squares = np.square(residuals).sum(axis=1)
    own = np.bincount(codes, squares)
    # Each value's sum, over its pairs of rows, of the product of their residuals.
    products = sum(np.bincount(codes, output) ** 2 for output in residuals.T) - own
    variances = 2 * (own**2 - np.bincount(codes, squares**2)).clip(0)
    variance = weight**2 @ variances / max(residuals.shape[1] - 1, 1)
    return float(weight @ products / np.sqrt(variance + 1e-30))


def ridge_residuals(X: np.ndarray, y: np.ndarray, ridge: float) -> np.ndarray:
    """Return what a ridge regression leaves of y, of shape (n_rows, n_outputs)."""
    X, y = X - X.mean(axis=0), y - y.mean(axis=0)
    return y - X @ np.linalg.solve(X.T @ X + ridge * np.eye(X.shape[1]), X.T @ y)


def encoded_targets(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Turn targets of shape (n_outputs, n_rows) into the (n_rows, n_kept) to average."""
    spread = np.ones(len(y))
    if len(y) > MAX_OUTPUTS:
        spread = np.array([output[rows].std() for output in y])
    kept = y[np.sort(np.argsort(-spread, kind="stable")[:MAX_OUTPUTS])].astype(float)
    for output in kept:  # a wild target would swamp its level
        output.clip(*Distribution(output[rows], np.ones(len(rows))).fences(), output)
    return kept.T


@dataclass(frozen=True)
class Effects(Feature):
    """For each column of keys, its level's mean targets and the log of its count.

    Attributes
    ----------
    tables : tuple of float32 ndarray of shape (n_codes, n_targets + 1)
    """

    tables: tuple[np.ndarray, ...]

    @classmethod
    def fit(
        cls, keys: np.ndarray, sizes: list[int], y: np.ndarray, folds: Folds
    ) -> tuple[Effects, np.ndarray]:
        """Learn the tables, and the values that the networks train on.

        Parameters
        ----------
        keys : int ndarray of shape (n_rows, n_keys)
        sizes : list of int
            The number of codes in each column.
        y : ndarray of shape (n_rows, n_targets)
        folds : Folds

        Returns
        -------
        effects : Effects
        versions : float32 ndarray of shape (1 + n_networks, n_rows, n_outputs)
            As the final training and then each fold sees them. A fold's values come from
            its training rows alone, and a training row's from the other parts of those.
        """
        width, tables = y.shape[1] + 1, []
        versions = np.empty(
            (len(folds.train), len(keys), width * len(sizes)), np.float32
        )
        for place, (codes, size) in enumerate(zip(keys.T, sizes, strict=True)):
            for version, rows in enumerate([folds.train[-1], *folds.train[:-1]]):
                table, crossed = _cross_fit(codes[rows], size, y[rows], folds, rows)
                if not version:
                    scaling = _Scaling.fit(table, crossed, codes[rows])
                    tables.append(scaling.apply(table))
                values = scaling.apply(table)[codes]
                values[rows] = scaling.apply(crossed)
                versions[version, :, place * width : (place + 1) * width] = values
        return cls(tuple(tables)), versions

    def transform(self, given: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        pairs = zip(self.tables, given.T, strict=True)
        return np.hstack([table.take(codes, 0, mode="clip") for table, codes in pairs])

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        kinds = ["effect"] * (self.tables[0].shape[1] - 1) + ["count"]
        return [Output(f"{name} {kind}", j) for name, j in given for kind in kinds]


class _Scaling(NamedTuple):
    """Standardises one column's effects and log count, and bounds them.

    A level's rows may never meet in cross-fitting, as those of a group or a single row do
    not. Its entry in the table is then unlike anything that the networks have trained on,
    so entries are kept within the range of the cross-fitted values.
    """

    low: np.ndarray
    high: np.ndarray
    spread: float
    count_centre: float
    count_spread: float
    # Whether unseen levels are to be expected. If not, they get the average count.
    is_open: bool

    @classmethod
    def fit(cls, table: np.ndarray, crossed: np.ndarray, codes: np.ndarray) -> _Scaling:
        squares = (np.mean(values[:, :-1] ** 2) for values in (table[codes], crossed))
        counts = crossed[:, -1]
        return cls(
            crossed.min(axis=0),
            crossed.max(axis=0),
            np.sqrt(max(squares)) or 1.0,
            counts.mean(),
            counts.std() + COUNT_FLOOR,
            is_open(np.bincount(codes)),
        )

    def apply(self, values: np.ndarray) -> np.ndarray:
        counted = self.is_open | (values[:, -1] > 0)
        values = values.clip(self.low.clip(max=0), self.high.clip(0))
        counts = (values[:, -1] - self.count_centre) / self.count_spread
        return np.c_[values[:, :-1] / self.spread, counts * counted].astype(np.float32)


def _cross_fit(
    codes: np.ndarray, size: int, y: np.ndarray, folds: Folds, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a row per code from all of ``rows``, and one per row from the other parts."""
    weight = folds.weight[rows] / folds.weight[rows].mean()
    y = y - weight @ y / len(y)
    cells = codes * N_PARTS + folds.parts[rows]
    summed = [*(y.T * weight), weight, None]
    by_part = np.transpose(
        [np.bincount(cells, term, size * N_PARTS) for term in summed]
    )
    whole = by_part.reshape(size, N_PARTS, -1).sum(axis=1)
    others = whole[codes] - by_part[cells]
    others[:, -1] *= N_PARTS / (N_PARTS - 1)
    prior = _prior(whole[whole[:, -1] > 0], weight @ np.square(y).sum(axis=1))

    def encode(sums: np.ndarray) -> np.ndarray:
        return np.c_[sums[:, :-2] / (sums[:, -2:-1] + prior), np.log1p(sums[:, -1])]

    return encode(whole), encode(others)


def _prior(sums: np.ndarray, total: float) -> float:
    """Return the variance within levels over that between them (empirical Bayes).

    ``sums`` has each level's summed targets, weight and count. ``total`` is the sum of
    squares of the centred targets.
    """
    mass = sums[:, -2]
    n_levels = len(sums)
    n_rows = sums[:, -1].sum()
    if not 2 <= n_levels < n_rows - 5:
        return MAX_PRIOR
    explained = np.sum(np.square(sums[:, :-2]).sum(axis=1) / mass)
    within = (total - explained) / (n_rows - n_levels)
    between = (explained - within * (n_levels - 1)) / (
        n_rows - mass @ mass / n_rows + 1e-9
    )
    return float(np.clip(within / max(between, 1e-12), MIN_PRIOR, MAX_PRIOR))
