"""Further encodings of standardised columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import ndtri

from .._data.schema import Schema
from .._engine.statistics import Distribution
from .base import Feature, Output, pick

# The levels at which a column's quantiles are compared with a normal distribution's.
_LEVELS = np.r_[0, np.linspace(0.02, 0.98, 25), 1]
_NORMAL = ndtri(_LEVELS[1:-1]) / np.linalg.norm(ndtri(_LEVELS[1:-1]))


def signed_log(z: np.ndarray) -> np.ndarray:
    """Leave small values alone, and shorten long tails to their logarithm."""
    return np.copysign(np.log(1 + np.abs(z)), z)


@dataclass(frozen=True)
class Unskewed(Feature):
    """``signed_log((z - pivot) * stretch)``, standardised: closer to a normal shape.

    Each attribute has the shape (n_columns,).
    """

    pivot: np.ndarray
    stretch: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, columns: Sequence[Distribution]) -> Unskewed:
        found = []
        for z in columns:
            pivot, stretch = _most_normal(z.quantile(_LEVELS))
            centre, scale = z.scaling(signed_log((z.values - pivot) * stretch))
            found.append((pivot, stretch, centre, scale if len(z.values) > 2 else 1.0))
        return cls(*np.reshape(found, (-1, 4)).T.copy())

    def transform(self, given: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        out = signed_log(((given - self.pivot) * self.stretch).astype(dtype))
        out -= self.centre.astype(dtype)
        out /= self.scale.astype(dtype)
        return out


def _most_normal(quantiles: np.ndarray) -> np.ndarray:
    """Return the pivot and the stretch that make a column the most normal.

    A pivot at the median draws in both tails, and one at an end undoes a skew.
    """
    low, median, high = quantiles[[0, len(quantiles) // 2, -1]]
    choices = np.array(
        [(median, stretch) for stretch in (1, 0.2, 4)]
        + [(end, stretch) for stretch in (1, 4, 16, 64) for end in (low, high)]
    )
    shapes = signed_log((quantiles[1:-1] - choices[:, :1]) * choices[:, 1:])
    shapes -= shapes.mean(axis=1, keepdims=True)
    match = shapes @ _NORMAL / (np.linalg.norm(shapes, axis=1) + 1e-9)
    # The first choice stands unless another is clearly better, and rounding breaks no tie.
    match[0] += 0.005
    return choices[(match - 1e-6 * np.arange(len(match))).argmax()]


@dataclass(frozen=True)
class PiecewiseLinear(Feature):
    """A piece that rises between each pair of neighbouring quantiles of each column.

    This is the encoding of Gorishniy, Rubachev and Babenko (2022).

    Attributes
    ----------
    sources, start, slope, mean : ndarray of shape (n_pieces,)
        Each piece is ``height * (clip((z[source] - start) * slope, 0, 1) - mean)``.
    height : float
    """

    detail = True

    sources: np.ndarray
    start: np.ndarray
    slope: np.ndarray
    mean: np.ndarray
    height: float

    @classmethod
    def fit(
        cls,
        columns: Sequence[Distribution],
        fences: np.ndarray,
        n_pieces: int,
        height: float,
    ) -> PiecewiseLinear:
        """``fences``, of shape (n_columns, 2), bound each column's ordinary values."""
        spans = []
        for source, z in enumerate(columns):
            if len(z.values) > 2:
                knots = _knots(z, n_pieces)
                # A knot at the fence keeps a wild value from flattening the last piece.
                knots = np.unique(
                    np.r_[knots, fences[source].clip(knots[0], knots[-1])]
                )
                spans += [(source, *pair) for pair in pairwise(knots)]
        sources, start, end = np.reshape(spans, (-1, 3)).T.copy()
        mean = [
            np.sum(((columns[j].values - a) / (b - a)).clip(0, 1) * columns[j].share)
            for j, a, b in spans
        ]
        return cls(
            sources.astype(int), start, 1 / (end - start), np.array(mean), height
        )

    def transform(self, given: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        past = given.T.take(self.sources, axis=0).T
        past -= self.start  # in float64, as quantiles can lie very close together
        out = past.astype(dtype, copy=False)
        out *= (self.slope * self.height).astype(dtype)
        out.clip(0, self.height, out)
        out -= (self.mean * self.height).astype(dtype)
        return out

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        return pick(given, self.sources)


def _knots(z: Distribution, n_pieces: int) -> np.ndarray:
    """Return every value, or quantiles in which a common value takes up only one piece."""
    if len(z.values) <= n_pieces + 1:
        return z.values
    capped = z.mapped(z.values)
    for _ in range(8):
        capped.share = np.minimum(capped.share, 1 / n_pieces)
        capped.share /= capped.share.sum()
    return capped.quantile(np.linspace(0, 1, n_pieces + 1))


@dataclass(frozen=True)
class Whitened(Feature):
    """The columns decorrelated by a ``matrix`` that turns them as little as possible."""

    matrix: np.ndarray

    @classmethod
    def fit(cls, z: np.ndarray, weight: np.ndarray, floor: float) -> Whitened:
        """``floor`` is added to the eigenvalues, and so bounds the stretch."""
        n_rows, n_columns = z.shape
        covariance = (z.T * (weight / weight.sum())) @ z
        variances, axes = np.linalg.eigh(covariance)
        # Independent columns scatter their eigenvalues this far by chance (Marchenko and
        # Pastur). Undoing that would mix irrelevant columns into the relevant ones.
        chance = 1.2 * (n_columns / n_rows) ** 0.5
        ordinary = np.abs(np.sqrt(variances.clip(0)) - 1) < chance
        stretch = (np.where(ordinary, 1, variances.clip(0)) + floor) ** -0.5
        stretch /= np.sqrt(max(np.mean(variances * stretch**2), floor))
        return cls((axes * stretch) @ axes.T)

    def transform(self, given: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return given @ self.matrix
