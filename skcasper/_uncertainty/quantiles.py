"""Quantiles of one output's residuals, as a linear model of bounded inputs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import ndtr

from .._engine.statistics import Distribution

# The quantiles that are learnt, as *levels*: the normal scores of their probabilities.
LEVELS = np.array([-2.2, -1.5, -0.7, 0, 0.7, 1.5, 2.2])
# In rows. A row's size of residual says little, so many have to agree on an effect.
RIDGE = 80.0
# This part of the median size is added to each, so that no tiny one counts for much.
SIZE_FLOOR = 0.2
# The steps of the quantile regression start at this part of Newton's, and fade.
N_STEPS, FIRST_STEP, FADE = 20, 0.5, 0.15
# The density at a level is measured this far to either side.
DENSITY_REACH = 0.3
# Few rows say little about the tails, so on this many a normal shape has half the say.
FEW_ROWS = 100
# This many rows at either end cannot set a quantile, as they may be mistyped.
MAX_WILD = 2
# Quantiles lie this far apart per level, relative to the scale, even where targets tie.
MIN_SLOPE = 0.02


@dataclass(frozen=True)
class Quantiles:
    """``exp(inputs @ scale) * (inputs @ shape)``, of which the first input is 1.

    Attributes
    ----------
    scale : float32 ndarray of shape (n_inputs,)
    shape : float32 ndarray of shape (n_inputs, n_levels)
    """

    scale: np.ndarray
    shape: np.ndarray

    @classmethod
    def fit(
        cls, inputs: np.ndarray, residuals: np.ndarray, weight: np.ndarray
    ) -> Quantiles:
        """Learn from float32 ``inputs`` of shape (n_rows, n_inputs), with mean weight 1."""
        ridge = np.r_[0, np.full(inputs.shape[1] - 1, RIDGE)].astype("f")[:, None]
        weighted = inputs.T * weight.astype("f")
        # One matrix stands in for the curvature in every step of both regressions.
        inverse = linalg.inv(weighted @ inputs + np.diag(ridge[:, 0]))

        scale = inverse @ (weighted @ _log_sizes(residuals))
        y = _without_wild((residuals / np.exp(inputs @ scale)).astype("f"))
        seen = Distribution(y, weight)
        shares = ndtr(LEVELS).astype("f")
        shape = np.zeros((len(scale), len(LEVELS)), "f")
        shape[0] = seen.quantile(shares)
        sparsity = _sparsity(seen)
        for count in range(N_STEPS):
            pull = (weighted @ (shares - (y[:, None] < inputs @ shape))) * sparsity
            step = FIRST_STEP / (1 + FADE * count)
            shape += step * (inverse @ (pull - ridge * shape))

        doubt = 1 / (1 + (len(y) / FEW_ROWS) ** 2)
        shape *= 1 - doubt
        shape[0] += doubt * LEVELS * np.quantile(np.abs(y), 2 * ndtr(1) - 1)
        return cls(scale, shape)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Return rising quantiles, of shape (n_rows, n_levels)."""
        shape = np.sort(inputs @ self.shape, axis=1) + MIN_SLOPE * LEVELS
        return shape * np.exp(inputs @ self.scale)[:, None]


def _log_sizes(residuals: np.ndarray) -> np.ndarray:
    sizes = np.abs(residuals)
    sizes += SIZE_FLOOR * (np.median(sizes) or sizes.mean()) + 1e-12
    return np.log(sizes, dtype="f")


def _without_wild(y: np.ndarray) -> np.ndarray:
    n_wild = min(MAX_WILD, len(y) // 10)
    return y.clip(*np.sort(y)[[n_wild, -1 - n_wild]])


def _sparsity(seen: Distribution) -> np.ndarray:
    """Return one over the density, the pinball loss's curvature, at each level."""
    around = ndtr(LEVELS + [[-DENSITY_REACH], [DENSITY_REACH]])
    slopes = np.ptp(seen.quantile(around), axis=0) / np.ptp(around, axis=0)
    return slopes.astype("f")


def at_level(quantiles: np.ndarray, level: float) -> np.ndarray:
    """Interpolate each row's quantiles, or extend them in a straight line."""
    low = np.searchsorted(LEVELS[1:-1], level)
    part = (level - LEVELS[low]) / (LEVELS[low + 1] - LEVELS[low])
    return quantiles[:, low] + part * (quantiles[:, low + 1] - quantiles[:, low])


def level_of(quantiles: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Undo `at_level`, for a value per row."""
    rows = np.arange(len(values))
    low = (quantiles[:, 1:-1] < values[:, None]).sum(axis=1)
    start, end = quantiles[rows, low], quantiles[rows, low + 1]
    return LEVELS[low] + (values - start) / (end - start) * np.diff(LEVELS)[low]
