"""Fit the encodings of numbers.

``columns`` is a `Distribution` for each input of the operation that is returned.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from .. import _tuning as tuning
from .._engine.statistics import Distribution
from .operations import Coalesce, Linear, Ramp, SignedLog

# Even the longest tail is cut at this many times the range of a column's ordinary values.
MAX_REACH = 1e4
# The probabilities at which a column's quantiles are compared with a normal distribution's.
_PROBABILITIES = np.r_[0, np.linspace(0.02, 0.98, 25), 1]
_NORMAL = ndtri(_PROBABILITIES[1:-1]) / np.linalg.norm(ndtri(_PROBABILITIES[1:-1]))
# A proxy on few rows needs a correlation of this many standard errors.
PROXY_EVIDENCE = 5.0
# A principal component of this variance is muted by half, unless it tells about y. It is
# the difference of two columns whose correlation is 0.98.
COPY_VARIANCE = 0.02
# The chance that any component of a table seems to tell about y though none does.
FALSE_ALARMS = 0.01
# Two differences among n copies overlap by about 1 / n, and unrelated ones by nothing.
MIN_OVERLAP = 0.01
# The test allows for curves in this many components, and needs this many rows to spare.
N_BENT, MIN_FREE_ROWS = 8, 10


def fit_scaling(columns: Sequence[Distribution], margin: float) -> Ramp:
    """Standardise, with room of ``margin`` training ranges on either side. A gap is 0."""
    found = []
    for seen in columns:
        low, high = seen.fences()
        centre, scale = seen.scaling(seen.values.clip(low, high))
        if len(seen.values) == 2:
            scale = high - low  # a rare 1 among zeros stays an ordinary value
        # An outlier is clipped to the fence, in training and afterwards alike.
        room = margin * (high - low)
        low -= room * (low == seen.values[0])
        high += room * (high == seen.values[-1])
        found.append((centre, 1 / scale, low - centre, high - centre))
    centre, slope, low, high = np.transpose(found).copy()
    return Ramp(
        np.arange(len(centre)), centre, slope, low * slope, high * slope, fill=0.0
    )


@np.errstate(over="ignore")
def _ends(columns: Sequence[Distribution], scaling: Ramp) -> np.ndarray:
    """Return the least and greatest values, scaled and not clipped: (2, n_columns)."""
    ends = np.transpose([seen.values[[0, -1]] for seen in columns])
    return (ends - scaling.start) * scaling.slope


def without_room(
    scaling: Ramp, columns: Sequence[Distribution], whole: Sequence[Distribution]
) -> Ramp:
    """Clip the mistakes, which ``whole`` has and ``columns`` lack, to the next value."""
    ends = _ends(columns, scaling)
    low, high = np.where(ends != _ends(whole, scaling), ends, [[-np.inf], [np.inf]])
    return replace(
        scaling, low=np.maximum(scaling.low, low), high=np.minimum(scaling.high, high)
    )


@np.errstate(over="ignore")
def widened(scaling: Ramp, columns: Sequence[Distribution], margin: float) -> Ramp:
    """Return the same scaling with bounds that leave room for the outliers too."""
    least, most = _ends(columns, scaling)
    room = margin * (most - least)
    reach = MAX_REACH * (scaling.high - scaling.low)
    low = np.where(least < scaling.low, least - room, scaling.low)
    high = np.where(most > scaling.high, most + room, scaling.high)
    return replace(
        scaling,
        low=np.maximum(low, scaling.low - reach),
        high=np.minimum(high, scaling.high + reach),
    )


@np.errstate(over="ignore")
def fit_tails(columns: Sequence[Distribution], scaling: Ramp, margin: float) -> Ramp:
    """Give back what ``scaling`` clips, so that a linear relation stays exact.

    Each of the heaviest tails gets an output that rises to 1 at its last value.
    """
    found = []
    for source, seen in enumerate(columns):
        own = scaling.take(source)
        z = (seen.values - own.start) * own.slope
        for sign, bound in ((-1, own.low), (1, own.high)):
            if (beyond := sign * z > sign * bound).any():
                start = own.start + bound / own.slope
                slope = 1 / (seen.values[::-sign][0] - start)
                found.append((-seen.share[beyond].sum().round(9), source, start, slope))
    kept = sorted(found)[: tuning.MAX_TAILS]
    _, sources, start, slope = np.reshape(kept, (-1, 4)).T.copy()
    return Ramp(sources.astype(int), start, slope, 0.0, 1 + margin, fill=0.0)


def fit_imputation(values: np.ndarray, scaling: Ramp) -> Coalesce:
    """Fill each gap by a regression on the best of a few correlated columns that is known.

    A model may lean on the small difference between two such columns, which the mean in
    place of one of them would blow up. ``values`` has the shape (n_rows, n_columns).
    """
    z = scaling(values)
    known = (~np.isnan(values)).astype(float)
    # Moments of each pair of columns, over the rows in which both are known.
    n_pairs = np.maximum(known.T @ known, 1)
    mean = z.T @ known / n_pairs
    variance = np.maximum(np.square(z).T @ known / n_pairs - mean**2, 1e-9)
    covariance = z.T @ z / n_pairs - mean * mean.T
    strength = np.abs(covariance) / np.sqrt(variance * variance.T)
    needed = np.maximum(tuning.MIN_PROXY_CORRELATION, PROXY_EVIDENCE / n_pairs**0.5)
    strength[strength < needed] = 0
    np.fill_diagonal(strength, 0)

    own, fills = np.arange(len(strength)), []
    ranked = np.argsort(-strength.round(9), axis=1, kind="stable").T
    for best in ranked[: tuning.MAX_PROXIES]:
        if not strength[own, best].any():
            break
        # A column that has no more proxies names itself, and so stays missing.
        proxy = scaling.take(np.where(strength[own, best] > 0, best, own))
        pair, swapped = (own, proxy.sources), (proxy.sources, own)
        gain = covariance[pair] / variance[swapped] / scaling.slope
        shift = scaling.start + mean[pair] / scaling.slope - gain * mean[swapped]
        low, high = np.sort([proxy.low * gain, proxy.high * gain], axis=0)
        fills.append(
            Ramp(proxy.sources, proxy.start, proxy.slope * gain, low, high, shift)
        )
    return Coalesce(tuple(fills))


def fit_unskewing(columns: Sequence[Distribution]) -> tuple[Ramp, Ramp]:
    """Return the ramps before and after a `SignedLog` that make columns nearly normal."""
    found = []
    for z in columns:
        pivot, stretch = _most_normal(z.quantile(_PROBABILITIES))
        centre, scale = z.scaling(SignedLog()((z.values - pivot) * stretch))
        found.append((pivot, stretch, centre, 1 / scale if len(z.values) > 2 else 1.0))
    pivot, stretch, centre, slope = np.transpose(found).copy()
    every = np.arange(len(columns))
    return Ramp(every, pivot, stretch), Ramp(every, centre, slope)


def _most_normal(quantiles: np.ndarray) -> np.ndarray:
    """Return the pivot and the stretch that make a column the most normal.

    A pivot at the median draws in both tails, and one at an end undoes a skew.
    """
    low, median, high = quantiles[[0, len(quantiles) // 2, -1]]
    choices = np.array(
        [(median, stretch) for stretch in (1, 0.2, 4)]
        + [(end, stretch) for stretch in (1, 4, 16, 64) for end in (low, high)]
    )
    shapes = SignedLog()((quantiles[1:-1] - choices[:, :1]) * choices[:, 1:])
    shapes -= shapes.mean(axis=1, keepdims=True)
    match = shapes @ _NORMAL / (np.linalg.norm(shapes, axis=1) + 1e-9)
    # The first choice stands unless another is clearly better, and rounding breaks no tie.
    match[0] += 0.005
    return choices[(match - 1e-6 * np.arange(len(match))).argmax()]


def fit_bins(
    columns: Sequence[Distribution], knots: Sequence[np.ndarray], height: float
) -> Ramp:
    """Rise by ``height`` between each pair of neighbouring knots, with a mean of zero.

    This is the piecewise-linear encoding of Gorishniy, Rubachev and Babenko (2022).
    """
    found = []
    for source, (z, own) in enumerate(zip(columns, knots, strict=True)):
        for start, end in pairwise(own):
            mean = ((z.values - start) / (end - start)).clip(0, 1) @ z.share
            found.append((source, start, height / (end - start), -height * mean))
    sources, start, slope, shift = np.reshape(found, (-1, 4)).T.copy()
    return Ramp(sources.astype(int), start, slope, 0.0, height, shift)


def quantile_knots(z: Distribution, n_bins: int, fences: np.ndarray) -> np.ndarray:
    """Return every value, or quantiles in which a common value takes up only one bin."""
    if len(z.values) <= 2:
        return z.values[:0]
    knots = z.values
    if len(knots) > n_bins + 1:
        capped = z.mapped(z.values)
        for _ in range(8):
            capped.share = np.minimum(capped.share, 1 / n_bins)
            capped.share /= capped.share.sum()
        knots = capped.quantile(np.linspace(0, 1, n_bins + 1))
    # A knot at the fence keeps an outlier from flattening the last bin.
    return np.unique(np.r_[knots, fences.clip(knots[0], knots[-1])])


def fit_whitening(z: np.ndarray, weight: np.ndarray, y: np.ndarray) -> Linear:
    """Decorrelate standardised columns, turning them as little as possible.

    The small differences between near copies are muted instead, unless they tell about
    y, of shape (n_rows, n_targets). The copies then share their credit.
    """
    n_rows, n_columns = z.shape
    floor = tuning.WHITENING_FLOOR
    variances, axes = np.linalg.eigh((z.T * (weight / weight.sum())) @ z)
    # Independent columns scatter their eigenvalues this far by chance (Marchenko and
    # Pastur). Undoing that would mix irrelevant columns into the relevant ones.
    chance = 1.2 * (n_columns / n_rows) ** 0.5
    ordinary = np.abs(np.sqrt(variances.clip(0)) - 1) < chance
    stretch = (np.where(ordinary, 1, variances.clip(0)) + floor) ** -0.5
    stretch /= np.sqrt(max(np.mean(variances * stretch**2), floor))
    if (minor := variances < 5 * COPY_VARIANCE).any():
        straight, curved = _tell_about(y, z @ axes, minor)
        # A curve has no one direction, so it keeps every difference of the same columns.
        loads = axes[:, minor] ** 2
        curved = loads.T @ (loads @ curved) > MIN_OVERLAP
        idle = np.flatnonzero(minor)[~straight & ~curved]
        stretch[idle] *= 1 - 1 / (1 + (variances[idle] / COPY_VARIANCE) ** 2)
    return Linear((axes * stretch) @ axes.T)


def _tell_about(y: np.ndarray, components: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """Say which of the ``minor`` principal components, the least first, tell about y.

    Returns two masks. The first is by a t-test of each slope, in a regression that also
    bends with the largest components. The second is by the correlation of a component's
    size with the residuals or with their size, which shows a curve or an interaction.
    """
    components = _standardised(components)
    main = components[:, ~minor][:, -N_BENT:]
    first, second = np.triu_indices(main.shape[1])
    bent = np.c_[np.abs(main), np.tanh(main), main[:, first] * main[:, second]]
    basis = np.c_[components, _standardised(bent[:, : len(y) // 10])]
    n_free = len(y) - basis.shape[1] - 1
    if n_free < MIN_FREE_ROWS:
        return np.zeros((2, minor.sum()), bool)
    inverse = np.linalg.inv(basis.T @ basis + 1e-3 * np.eye(basis.shape[1]))
    y = _standardised(y)
    slopes = inverse @ (basis.T @ y)
    residuals = y - basis @ slopes
    noise = np.sum(residuals**2, axis=0) / n_free + 1e-12
    (own,) = np.nonzero(minor)
    straight = slopes[own] / np.sqrt(np.outer(inverse[own, own], noise))
    sizes = _standardised(np.abs(components[:, own]))
    curved = (
        sizes.T @ _standardised(np.c_[residuals, np.abs(residuals)]) / len(y) ** 0.5
    )
    needed = -ndtri(FALSE_ALARMS / 2 / (straight.size + curved.size))
    return np.array([np.abs(own).max(axis=1) > needed for own in (straight, curved)])


def _standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-6)


def nonzero_counts(numbers: Any) -> np.ndarray:
    return np.bincount(numbers.indices[numbers.data != 0], minlength=numbers.shape[1])


def fit_sparse_scaling(numbers: Any, sources: np.ndarray, margin: float | None) -> Ramp:
    """Scale some columns of a CSR array by their largest values, if there is a margin.

    A rare column is made smaller still. Adam moves every weight equally fast, so it would
    soak up the error of its few rows before a common column could explain it.
    """
    largest = np.zeros(numbers.shape[1])
    np.fmax.at(largest, numbers.indices, np.abs(numbers.data).astype(float))
    sources = sources[largest[sources] > 0]
    if margin is None:
        return Ramp(sources, fill=0.0, sparse=True)
    rarity = 1 + tuning.SPARSE_PRIOR_ROWS / nonzero_counts(numbers)[sources]
    slope, bound = 1 / (largest[sources] * rarity), 1 + margin
    return Ramp(sources, 0.0, slope, -bound, bound, fill=0.0, sparse=True)


def fit_sparse_bins(numbers: Any, sources: np.ndarray) -> Ramp:
    """Tell zero from the rest in the commonest of some columns that have several sizes."""
    known = np.abs(numbers.data) > 0
    least, most = np.full((2, numbers.shape[1]), [[np.inf], [0]])
    np.minimum.at(least, numbers.indices[known], np.abs(numbers.data[known]))
    np.maximum.at(most, numbers.indices[known], np.abs(numbers.data[known]))
    counts = nonzero_counts(numbers)
    sources = sources[least[sources] < most[sources]]
    sources = np.sort(
        sources[np.argsort(-counts[sources], kind="stable")[: tuning.MAX_BINS]]
    )
    height = tuning.SPARSE_BIN_HEIGHT / (1 + tuning.SPARSE_PRIOR_ROWS / counts[sources])
    return Ramp(
        sources, 0.0, height / least[sources], -height, height, fill=0.0, sparse=True
    )


def bin_evidence(column: np.ndarray, y: np.ndarray) -> float:
    """Return how far y, of shape (n_rows, n_targets), differs between a column's octiles.

    The result is the sum of squares between them, less what chance would give.
    """
    bins = np.searchsorted(np.unique(np.quantile(column, np.arange(1, 8) / 8)), column)
    y, sizes = y - y.mean(axis=0), np.bincount(bins)
    between = sum(np.bincount(bins, target) ** 2 for target in y.T) / sizes.clip(1)
    return float(between.sum() - y.var(axis=0).sum() * (np.count_nonzero(sizes) - 1))
