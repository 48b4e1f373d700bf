"""Scale numeric columns, and derive the encodings that the default's branches read.

What is learnt is a dict of arrays with one entry per column or per ramp.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import ndtri

from ._statistics import Distribution

# Values are clipped this many training ranges beyond the training range.
MARGIN = 2.0
RAMP_HEIGHT = 0.45
MAX_WHITENED = 300
# Added to the correlation matrix's eigenvalues; it bounds how far whitening stretches.
WHITENING_FLOOR = 0.01

# The levels at which a column's quantiles are compared with a normal distribution's.
_LEVELS = np.r_[0, np.linspace(0.02, 0.98, 25), 1]
_NORMAL = ndtri(_LEVELS[1:-1]) / np.linalg.norm(ndtri(_LEVELS[1:-1]))

_COLUMN_FIELDS = (
    "low",
    "high",
    "centre",
    "scale",
    "pivot",
    "stretch",
    "bent_centre",
    "bent_scale",
)
_RAMP_FIELDS = ("ramp_column", "ramp_start", "ramp_slope", "ramp_centre")


def fit_numeric(
    columns: Iterable[tuple[int, np.ndarray]],
    weight: np.ndarray,
    scale: bool,
    n_ramps: int,
) -> dict[str, Any]:
    """Learn the scaling of ``(index, values)`` columns, and up to ``n_ramps`` each."""
    kept: list[int] = []
    flagged, stats, ramps = [], [], []
    for index, column in columns:
        seen = Distribution(column, weight)
        if len(seen.values) and np.isnan(column[weight > 0]).any():
            flagged.append(index)
        if not seen.varies:
            continue
        low, high = seen.fences()
        centre, spread = seen.moments(seen.values.clip(low, high))
        if len(seen.values) == 2:
            spread = high - low  # a rare 1 among zeros stays an ordinary value
        z = (seen.values.clip(low, high) - centre) / spread
        quantiles = seen.quantile(_LEVELS).clip(low, high)
        pivot, stretch = _fit_bend((quantiles - centre) / spread)
        bent_centre, bent_spread = seen.moments(bend((z - pivot) * stretch))
        # A wild value is clipped to the fence, in training and afterwards alike.
        margin = MARGIN * (high - low)
        low -= margin * (low == seen.values[0])
        high += margin * (high == seen.values[-1])
        bent_spread = bent_spread if len(seen.values) > 2 else 1.0
        stats.append(
            (low, high, centre, spread, pivot, stretch, bent_centre, bent_spread)
        )
        if n_ramps and len(seen.values) > 2:
            knots = seen.quantile(np.linspace(0, 1, n_ramps + 1)).clip(low, high)
            knots = np.unique((knots - centre) / spread)
            for start, step in zip(knots, np.diff(knots), strict=False):
                level = np.sum(((z - start) / step).clip(0, 1) * seen.share)
                ramps.append((len(kept), start, 1 / step, level))
        kept.append(index)

    state: dict[str, Any] = {
        "columns": np.array(kept, int),
        "flagged": np.array(flagged, int),
        "scaled": scale,
        "whitening": None,
    }
    for fields, rows in ((_COLUMN_FIELDS, stats), (_RAMP_FIELDS, ramps)):
        arrays = np.reshape(rows, (-1, len(fields))).T.copy()
        state.update(zip(fields, arrays, strict=True))
    state["ramp_column"] = state["ramp_column"].astype(int)
    return state


def standardise(state: dict[str, Any], values: np.ndarray) -> np.ndarray:
    """Scale the kept columns, of shape (n_rows, n_kept). Missing becomes the mean."""
    if not state["scaled"]:
        return np.where(np.isnan(values), state["centre"], values)
    z = np.minimum(values, state["high"])
    np.maximum(z, state["low"], out=z)
    z -= state["centre"]
    z /= state["scale"]
    z[np.isnan(z)] = 0
    return z


def bend(z: np.ndarray) -> np.ndarray:
    """Leave small values alone, and shorten long tails to their logarithm."""
    return np.copysign(np.log(1 + np.abs(z)), z)


def _fit_bend(quantiles: np.ndarray) -> np.ndarray:
    """Return the pivot and the stretch at which `bend` makes a column the most normal.

    A pivot at the median draws in both tails, and one at an end undoes a skew.
    """
    low, median, high = quantiles[[0, len(quantiles) // 2, -1]]
    choices = np.array(
        [(median, stretch) for stretch in (1, 0.2, 4)]
        + [(end, stretch) for stretch in (1, 4, 16, 64) for end in (low, high)]
    )
    shapes = bend((quantiles[1:-1] - choices[:, :1]) * choices[:, 1:])
    shapes -= shapes.mean(axis=1, keepdims=True)
    match = shapes @ _NORMAL / (np.linalg.norm(shapes, axis=1) + 1e-9)
    # The first choice stands unless another is clearly better, and rounding breaks no tie.
    match[0] += 0.005
    return choices[(match - 1e-6 * np.arange(len(match))).argmax()]


def bent(state: dict[str, Any], z: np.ndarray) -> np.ndarray:
    """Return standardised columns with their skew undone and their tails drawn in."""
    if not state["scaled"]:
        return z
    out = bend(((z - state["pivot"]) * state["stretch"]).astype(np.float32))
    out -= np.float32(state["bent_centre"])
    out /= np.float32(state["bent_scale"])
    return out


def ramps(state: dict[str, Any], z: np.ndarray) -> np.ndarray:
    """Return a ramp between each pair of neighbouring quantiles of each column.

    This is the piecewise-linear encoding of Gorishniy, Rubachev and Babenko (2022).
    """
    past = z.T.take(state["ramp_column"], axis=0).T
    past -= state["ramp_start"]  # in float64, as quantiles can lie very close together
    out = past.astype(np.float32)
    out *= np.float32(state["ramp_slope"] * RAMP_HEIGHT)
    out.clip(0, RAMP_HEIGHT, out)
    out -= np.float32(state["ramp_centre"] * RAMP_HEIGHT)
    return out


def whitened(state: dict[str, Any], z: np.ndarray) -> np.ndarray:
    return z if state["whitening"] is None else z @ state["whitening"]


def fit_whitening(z: np.ndarray, weight: np.ndarray) -> np.ndarray | None:
    """Return a matrix that decorrelates ``z`` and turns its columns the least."""
    n_rows, n_columns = z.shape
    if not 2 <= n_columns <= MAX_WHITENED:
        return None
    covariance = (z.T * (weight / weight.sum())) @ z
    variances, axes = np.linalg.eigh(covariance)
    # Independent columns scatter their eigenvalues this far by chance (Marchenko and
    # Pastur). Undoing that would mix irrelevant columns into the relevant ones.
    chance = 1.2 * (n_columns / n_rows) ** 0.5
    ordinary = np.abs(np.sqrt(variances.clip(0)) - 1) < chance
    stretch = (np.where(ordinary, 1, variances.clip(0)) + WHITENING_FLOOR) ** -0.5
    stretch /= np.sqrt(np.mean(variances * stretch**2)) or 1.0
    return (axes * stretch) @ axes.T
