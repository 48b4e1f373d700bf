"""How one output's targets scatter around its predictions, learnt from residuals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from .._encoding.numeric import fit_bins
from .._encoding.operations import Ramp
from .._engine.statistics import Distribution
from .quantiles import Quantiles, at_level, level_of

# The prediction says most about the noise, above all in its upper tail. So it gets more
# pieces than a column, and higher ones, which the ridge holds back less.
KNOTS, HEIGHT = np.r_[0, 0.01, np.linspace(0.1, 0.9, 9), 0.97, 0.99, 1], 3.0
N_CALIBRATED = 40
# A target that this share of rows have in common, as 0 may be among claims, is an atom.
MIN_ATOM = 0.2
# The final model misses new rows by less than the folds' networks did: by this power of
# how much closer it is to its own rows. That counts in full once the networks' variance is
# this share of the noise's; with less, it has mostly learnt noise. Measured on tables.
GAIN_POWER, FULL_DISAGREEMENT = 0.22, 0.035


class Residuals(NamedTuple):
    """Rows to learn from. Each array has an entry per row.

    Attributes
    ----------
    inputs : float32 ndarray of shape (n_rows, n_pieces)
    weight : ndarray, with the mean 1
    parts : int ndarray
        Rows of one part are never calibrated by what was learnt from that part.
    y, held : ndarray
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
    held: np.ndarray
    variance: np.ndarray
    final: np.ndarray


@dataclass(frozen=True)
class Noise:
    """Quantiles of the residuals, and which of them have a given coverage.

    Attributes
    ----------
    pieces : Ramp
        The encoding of the prediction, which joins the other inputs.
    quantiles : Quantiles
    nominal, needed : ndarray of shape (N_CALIBRATED,)
        To cover what a normal distribution has within a nominal level, an interval has to
        reach out to the needed level.
    """

    pieces: Ramp
    quantiles: Quantiles
    nominal: np.ndarray
    needed: np.ndarray

    @classmethod
    def fit(cls, rows: Residuals) -> Noise:
        pieces = fit_pieces(rows.held[:, None], KNOTS, HEIGHT)
        inputs = _design(pieces, rows.held, rows.inputs)
        residuals = rows.y - rows.held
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
        placed = quantiles.predict(_design(pieces, rows.final, rows.inputs))
        own = level_of(placed, rows.y - rows.final)
        closer = np.median(np.abs(own)) / (np.median(np.abs(levels)) + 1e-12)
        power = GAIN_POWER * min(disagreement / FULL_DISAGREEMENT, 1)
        levels *= np.clip(closer, 0.1, 1) ** power
        # The slightest shift moves a whole atom in or out, so the final model places it.
        targets = Distribution(rows.y, rows.weight)
        if targets.share.max() >= max(MIN_ATOM, 5 / len(levels)):
            atom = rows.y == targets.values[targets.share.argmax()]
            levels[atom] = own[atom]

        # As in split conformal prediction, n rows vouch for a coverage of n / (n + 1).
        most = 1 / (1 + np.mean(rows.weight**2) / len(levels))
        nominal = np.linspace(0, ndtri((1 + most) / 2), N_CALIBRATED)
        seen = Distribution(np.abs(levels), rows.weight)
        return cls(
            pieces, quantiles, nominal, seen.quantile((2 * ndtr(nominal) - 1) / most)
        )

    def offsets(
        self, predicted: np.ndarray, inputs: np.ndarray, level: float
    ) -> np.ndarray:
        """Return the residuals' lower bound, median and upper bound, as (3, n_rows)."""
        quantiles = self.quantiles.predict(_design(self.pieces, predicted, inputs))
        needed = np.interp(level, self.nominal, self.needed)
        needed *= max(level / self.nominal[-1], 1) ** 2  # an exponential tail
        return np.array([at_level(quantiles, side * needed) for side in (-1, 0, 1)])


def fit_pieces(values: np.ndarray, knots: np.ndarray, height: float) -> Ramp:
    """Return centred bins between the quantiles ``knots`` of each column."""
    places = np.quantile(values, knots, axis=0, method="nearest").T
    distinct = [own[np.r_[True, np.diff(own) > 1e-6 * np.ptp(own)]] for own in places]
    columns = [Distribution(column, np.ones(len(values))) for column in values.T]
    return fit_bins(columns, distinct, height)


def _design(pieces: Ramp, predicted: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    own = pieces(predicted[:, None], inputs.dtype)
    return np.hstack([np.ones((len(own), 1), own.dtype), own, inputs])
