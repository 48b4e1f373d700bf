"""The derivative of each feature."""

from __future__ import annotations

from functools import singledispatch
from typing import Any

import numpy as np
from scipy import sparse

from .._data.table import Table
from .._features import categories, dates, effects, numbers, shapes, text
from .._features.base import Feature
from .._features.imputation import Imputed
from .._features.sparse import SparseGaps, SparseNumbers

# A value this close to a kink, as a share of its piece, lies on it but for rounding.
ON_KINK = 1e-9


@singledispatch
def pull_back(feature: Feature, given: Any, slopes: np.ndarray) -> np.ndarray | None:
    """Turn slopes by a feature's outputs into slopes by what it reads.

    At a kink the result is the mean of both sides, as a central difference gives it.

    Parameters
    ----------
    feature : Feature
    given : Table or ndarray of shape (n_rows, n_given)
        As for ``transform``. Of a table, the numbers count.
    slopes : ndarray of shape (n_scores, n_rows, n_outputs)

    Returns
    -------
    slopes : ndarray of shape (n_scores, n_rows, n_given), or None if they are all zero
    """
    raise NotImplementedError(f"{type(feature).__name__} has no derivative.")


@pull_back.register(numbers.Gaps)
@pull_back.register(SparseGaps)
@pull_back.register(categories.Indicators)
@pull_back.register(dates.Calendar)
@pull_back.register(effects.CategoryKeys)
@pull_back.register(effects.NumberKeys)
@pull_back.register(effects.Effects)
@pull_back.register(text.Text)
def _stepwise(feature: Feature, given: Any, slopes: np.ndarray) -> None:
    return None


@pull_back.register
def _numbers(feature: numbers.Numbers, given: Table, slopes: np.ndarray) -> np.ndarray:
    return add_up(slopes, feature.slots, given.numbers.shape[1])


@pull_back.register(numbers.Untouched)
@pull_back.register(numbers.Filled)
def _unchanged(feature: Feature, given: Any, slopes: np.ndarray) -> np.ndarray:
    return slopes


@pull_back.register
def _sparse(feature: SparseNumbers, given: Table, slopes: np.ndarray) -> np.ndarray:
    values = numbers.Numbers(feature.slots).transform(given, float) / feature.scale
    inside = np.abs(values) < feature.bound
    return add_up(
        slopes * inside / feature.scale, feature.slots, given.numbers.shape[1]
    )


@pull_back.register
def _standardised(
    feature: numbers.Standardised, given: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    sides = np.sign(given - feature.low) + np.sign(feature.high - given)
    return slopes * (np.nan_to_num(sides) / 2 / feature.scale)


@pull_back.register
def _tails(feature: numbers.Tails, given: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    return _rising(feature, feature.height, given, slopes)


@pull_back.register
def _pieces(
    feature: shapes.PiecewiseLinear, given: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    return feature.height * _rising(feature, 1.0, given, slopes)


@pull_back.register
def _unskewed(
    feature: shapes.Unskewed, given: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    stretched = np.abs(given - feature.pivot) * feature.stretch
    return slopes * (feature.stretch / feature.scale / (1 + stretched))


@pull_back.register
def _whitened(
    feature: shapes.Whitened, given: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    return slopes @ feature.matrix.T


@pull_back.register
def _imputed(feature: Imputed, given: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    gaps = np.isnan(given)
    out = slopes * ~gaps
    for proxies, slope in zip(feature.proxies, feature.slope, strict=True):
        inside = ((feature.low < given) & (given < feature.high))[:, proxies]
        out += add_up(slopes * (gaps * inside * slope), proxies, given.shape[1])
        gaps &= np.isnan(given[:, proxies])
    return out


def _rising(
    feature: Any, top: float, given: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Pull slopes back through ``clip((given[sources] - start) * slope, 0, top)``."""
    past = (given[:, feature.sources] - feature.start) * feature.slope
    room = np.minimum(past, top - past)
    inside = 0.5 * (room > -ON_KINK) + 0.5 * (room > ON_KINK)
    return add_up(slopes * (inside * feature.slope), feature.sources, given.shape[1])


def add_up(values: np.ndarray, places: np.ndarray, width: int) -> np.ndarray:
    """Sum the entries of the last axis at their ``places`` in a new one of this width."""
    ones = np.ones(len(places)), (np.arange(len(places)), places)
    flat = values.reshape(np.prod(values.shape[:-1]), len(places))
    summed = flat @ sparse.csr_array(ones, (len(places), width))
    return summed.reshape(*values.shape[:-1], width)
