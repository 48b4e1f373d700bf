"""Fill a gap from a column that says nearly the same."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from .base import Feature
from .numbers import Standardised

# A column has up to this many stand-ins, each correlated with it at least this strongly.
MAX_PROXIES, MIN_CORRELATION = 3, 0.6
# On few rows a correlation also has to be this many standard errors from zero.
MIN_EVIDENCE = 5.0


@dataclass(frozen=True)
class Imputed(Feature):
    """Each gap is filled by a regression on the first of its proxies that is known.

    A model may lean on the small difference between two such columns, which the mean in
    place of one of them would blow up. A gap with no known proxy stays one.

    Attributes
    ----------
    proxies : int ndarray of shape (n_ranks, n_columns)
        The best first. A column that has no more of them names itself.
    slope, intercept : ndarray of shape (n_ranks, n_columns)
    low, high : ndarray of shape (n_columns,)
        The bounds on a column while it serves as a proxy.
    """

    proxies: np.ndarray
    slope: np.ndarray
    intercept: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, scaling: Standardised) -> Imputed:
        """Learn from values of shape (n_rows, n_columns), given their ``scaling``."""
        z = scaling.transform(values, float)
        known = (~np.isnan(values)).astype(float)
        # Moments of each pair of columns, over the rows in which both are known.
        n_pairs = np.maximum(known.T @ known, 1)
        mean = z.T @ known / n_pairs
        variance = np.maximum(np.square(z).T @ known / n_pairs - mean**2, 1e-9)
        covariance = z.T @ z / n_pairs - mean * mean.T
        strength = np.abs(covariance) / np.sqrt(variance * variance.T)
        strength[
            strength < np.maximum(MIN_CORRELATION, MIN_EVIDENCE / n_pairs**0.5)
        ] = 0
        np.fill_diagonal(strength, 0)
        best = np.argsort(-strength.round(9), axis=1, kind="stable")[:, :MAX_PROXIES]
        own = np.arange(len(best))
        real = np.take_along_axis(strength, best, 1).T > 0
        proxies = np.where(real, best.T, own)[real.any(axis=1)]

        centre, scale = scaling.centre, scaling.scale
        slope = (
            covariance[own, proxies] / variance[proxies, own] * (scale / scale[proxies])
        )
        own_mean = centre + scale * mean[own, proxies]
        proxy_mean = centre[proxies] + scale[proxies] * mean[proxies, own]
        return cls(
            proxies, slope, own_mean - slope * proxy_mean, scaling.low, scaling.high
        )

    def transform(self, given: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        rows, places = np.isnan(given).nonzero()
        if not len(rows):
            return given
        out = given.copy(order="K")
        for proxies, slope, intercept in zip(
            self.proxies, self.slope, self.intercept, strict=True
        ):
            proxy = proxies[places]
            values = given[rows, proxy].clip(self.low[proxy], self.high[proxy])
            out[rows, places] = intercept[places] + slope[places] * values
            rows = rows[np.isnan(values)]
            places = places[np.isnan(values)]
        return out
