"""How one output's targets scatter around its predictions, learnt from residuals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import ndtr, ndtri

from .._encoding.numeric import fit_bins
from .._encoding.operations import Ramp
from .._engine.statistics import Distribution

# The prediction says most about the noise, above all in its upper tail. So it gets more
# bins than a column, and higher ones, which the ridge holds back less.
KNOTS, HEIGHT = np.r_[0, 0.01, np.linspace(0.1, 0.9, 9), 0.97, 0.99, 1], 3.0
N_CALIBRATED = 40
# A target that this share of rows have in common, as 0 may be among claims, is an atom.
MIN_ATOM = 0.2
# A fold's network misses new rows by more than the final average does, by the variance
# among the networks (Krogh and Vedelsby, 1995). That is known on training rows alone, and
# counts this many times. On 21 tuning tables, 0 covers 92.8% for 90%, and 3 to 7
# score alike.
DISAGREEMENT_WEIGHT = 5.0


class Residuals(NamedTuple):
    """Rows to learn from. Each array has an entry per row.

    Attributes
    ----------
    inputs : float32 ndarray of shape (n_rows, n_inputs)
    weight : ndarray
    parts : int ndarray
        Rows of one part are never calibrated by what was learnt from that part.
    y, predicted : ndarray
        The targets, and their held-out predictions.
    variance : ndarray
        That among the final model's networks.
    final : ndarray
        The final model's predictions.
    """

    inputs: np.ndarray
    weight: np.ndarray
    parts: np.ndarray
    y: np.ndarray
    predicted: np.ndarray
    variance: np.ndarray
    final: np.ndarray


@dataclass(frozen=True)
class Noise:
    """Quantiles of the residuals, and which of them have a given coverage.

    This is conformalised quantile regression (Romano, Patterson and Candes, 2019), with
    each residual scored by the level of the quantile on which it lies.

    Attributes
    ----------
    bins : Ramp
        The encoding of the prediction, which joins the other inputs.
    quantiles : Quantiles
    nominal, needed : ndarray of shape (N_CALIBRATED,)
        To cover what a normal distribution has within a nominal level, an interval has to
        reach out to the needed level.
    """

    bins: Ramp
    quantiles: Quantiles
    nominal: np.ndarray
    needed: np.ndarray

    @classmethod
    def fit(cls, rows: Residuals) -> Noise:
        rows = rows._replace(weight=rows.weight / rows.weight.mean())
        bins = fit_quantile_bins(rows.predicted[:, None], KNOTS, HEIGHT)
        inputs = _design(bins, rows.predicted, rows.inputs)
        residuals = rows.y - rows.predicted
        levels = np.empty(len(inputs))
        fits = []
        for part in np.unique(rows.parts):
            test = rows.parts == part
            train = test if test.all() else ~test
            weight = rows.weight[train] / rows.weight[train].mean()
            fits.append(Quantiles.fit(inputs[train], residuals[train], weight))
            levels[test] = level_of(fits[-1].predict(inputs[test]), residuals[test])
        quantiles = Quantiles(
            np.mean([fit.scale for fit in fits], axis=0),
            np.mean([fit.shape for fit in fits], axis=0),
        )

        fitted = quantiles.predict(inputs)
        widths = (at_level(fitted, 1) - at_level(fitted, -1)) / 2
        disagreement = np.median(rows.variance / widths**2)
        levels /= np.sqrt(1 + DISAGREEMENT_WEIGHT * disagreement)
        # The slightest shift moves a whole atom in or out, so the final model places it.
        targets = Distribution(rows.y, rows.weight)
        if targets.share.max() >= max(MIN_ATOM, 5 / len(levels)):
            atom = rows.y == targets.values[targets.share.argmax()]
            placed = quantiles.predict(_design(bins, rows.final, rows.inputs))
            levels[atom] = level_of(placed, rows.y - rows.final)[atom]

        # As in split conformal prediction, n rows vouch for a coverage of n / (n + 1).
        most = 1 / (1 + np.mean(rows.weight**2) / len(levels))
        nominal = np.linspace(0, ndtri((1 + most) / 2), N_CALIBRATED)
        seen = Distribution(np.abs(levels), rows.weight)
        return cls(
            bins, quantiles, nominal, seen.quantile((2 * ndtr(nominal) - 1) / most)
        )

    @classmethod
    def normal(cls, std: float, n_inputs: int) -> Noise:
        """Return normal noise that is the same in every row."""
        shape = np.zeros((1 + n_inputs, len(LEVELS)), "f")
        shape[0] = LEVELS
        scale = np.r_[np.log(std), np.zeros(n_inputs)].astype("f")
        levels = np.linspace(0, LEVELS[-1], N_CALIBRATED)
        return cls(Ramp(np.zeros(0, int)), Quantiles(scale, shape), levels, levels)

    def lack(self, rows: Residuals, level: float) -> np.ndarray:
        """Return the variance to add to each row for its interval to reach its target."""
        low, median, high = self.offsets(rows.predicted, rows.inputs, level)
        residuals = rows.y - rows.predicted - median
        reach = np.where(residuals < 0, low, high) - median
        return (residuals**2 - reach**2) / level**2

    def offsets(
        self, predicted: np.ndarray, inputs: np.ndarray, level: float
    ) -> np.ndarray:
        """Return the residuals' lower bound, median and upper bound, as (3, n_rows)."""
        quantiles = self.quantiles.predict(_design(self.bins, predicted, inputs))
        needed = np.interp(level, self.nominal, self.needed)
        needed *= max(level / self.nominal[-1], 1) ** 2  # an exponential tail
        return np.array([at_level(quantiles, side * needed) for side in (-1, 0, 1)])


def fit_quantile_bins(values: np.ndarray, knots: np.ndarray, height: float) -> Ramp:
    """Return centred bins between the quantiles ``knots`` of each column."""
    places = np.quantile(values, knots, axis=0, method="nearest").T
    distinct = [own[np.r_[True, np.diff(own) > 1e-6 * np.ptp(own)]] for own in places]
    columns = [Distribution(column, np.ones(len(values))) for column in values.T]
    return fit_bins(columns, distinct, height)


def _design(bins: Ramp, predicted: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    own = bins(predicted[:, None], inputs.dtype)
    return np.hstack([np.ones((len(own), 1), own.dtype), own, inputs])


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
MAX_OUTLIERS = 2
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

        scale = inverse @ (weighted @ log_sizes(residuals))
        y = _without_outliers((residuals / np.exp(inputs @ scale)).astype("f"))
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


def log_sizes(residuals: np.ndarray) -> np.ndarray:
    """Return the logarithms of the residuals' sizes. NaN stays NaN."""
    sizes = np.abs(residuals)
    if len(known := sizes[~np.isnan(sizes)]):
        sizes += SIZE_FLOOR * (np.median(known) or known.mean()) + 1e-12
    return np.log(sizes, dtype="f")


def _without_outliers(y: np.ndarray) -> np.ndarray:
    n_outliers = min(MAX_OUTLIERS, len(y) // 10)
    return y.clip(*np.sort(y)[[n_outliers, -1 - n_outliers]])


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
