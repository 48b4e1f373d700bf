"""Score and weigh branches by their raw scores on validation rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import ndtri, stdtr

from .data import Data
from .ensemble import Ensemble, Member
from .losses import Loss

# Raw scores enough to settle a few shares; rows beyond them only cost time.
BLEND_VALUES = 60_000
# Several outputs get more, for the sake of this many rows, but never more than the second.
MIN_BLEND_ROWS, MAX_BLEND_VALUES = 5000, 500_000
# A share above 1 undoes label smoothing. The bound keeps separable classes finite.
MAX_SHARE = 4.0


def n_validated(n_outputs: int) -> int:
    """Return how many held-out rows are validated, at most."""
    return max(
        BLEND_VALUES // n_outputs, min(MIN_BLEND_ROWS, MAX_BLEND_VALUES // n_outputs), 1
    )


class Blend(NamedTuple):
    """The raw score ``offset + sum(share * member)``, and its held-out loss."""

    shares: np.ndarray  # (n_members,)
    offset: np.ndarray  # (n_outputs,)
    loss: float

    def apply(self, members: Sequence[np.ndarray]) -> np.ndarray:
        """Blend raw scores of shape (n_outputs, n_rows)."""
        total = np.full(members[0].shape, self.offset[:, None], float)
        for share, raw in zip(self.shares, members, strict=True):
            if share:
                total += share * raw
        return total

    def towards(self, anchor: Blend, kept: float) -> Blend:
        """Shrink towards another blend of the same members, such as a constant."""
        shares = kept * self.shares + (1 - kept) * anchor.shares
        return Blend(shares, kept * self.offset + (1 - kept) * anchor.offset, np.nan)

    def ensemble(self, members: Sequence[Member]) -> Ensemble:
        pairs = zip(members, self.shares.tolist(), strict=True)
        kept = tuple(replace(member, share=share) for member, share in pairs if share)
        return Ensemble(kept, self.offset)


def calibration(
    raw: np.ndarray, y: np.ndarray, weight: np.ndarray, loss: Loss, balance: bool
) -> Blend:
    """Shrink a model's raw scores towards a constant, while that lowers the training loss.

    A model that learnt from these rows should gain nothing by it. But shares above 1,
    which suited the networks of the folds, can overshoot after they have trained again.

    ``raw`` and ``y`` have the shape (n_outputs, n_rows). With ``balance``, predictions of a
    mean then add up to the targets.
    """
    whole = Blend(np.ones(1), np.zeros(len(y)), np.nan)
    constant = Blend(np.zeros(1), loss.constant(y, weight).astype(float), np.nan)

    def shrunk(kept: float) -> Blend:
        blend = whole.towards(constant, kept)
        shift = loss.imbalance(blend.apply([raw]), y, weight) if balance else 0
        return blend._replace(offset=blend.offset + shift)

    def value(kept: float) -> float:
        return float(loss.weighed(shrunk(kept).apply([raw]), y, weight)[0] @ weight)

    if value(1 - 1e-3) >= value(1):  # the loss is convex
        return shrunk(1.0)
    return shrunk(min(0.0, float(minimize_scalar(value, bounds=(0, 1)).x), key=value))


class Validation:
    """The held-out rows: one fold per network, or one set that all networks share.

    Losses are measured on a `sample` of them, whose raw scores the other methods take.
    """

    def __init__(self, data: Data) -> None:
        self._data = data
        self._shared = all(rows is data.val[0] for rows in data.val)
        self.rows = data.val[0] if self._shared else np.concatenate(data.val)
        n_used = n_validated(len(data.y))
        spaced = np.linspace(0, len(self.rows) - 1, min(n_used, len(self.rows)))
        self._used = spaced.round().astype(int)
        rows = self.rows[self._used]
        # Platt's targets: no finite sample shows that a class is certain.
        smoothing = 1 / (len(rows) + 2) if data.loss.classifies else 0.0
        self._y = data.targets(rows, smoothing).astype(float)
        self._exact = data.targets(rows)
        self._weight = data.weights(rows) / data.weights(rows).sum(dtype=float)
        self._n_rows = 1 / (self._weight @ self._weight)
        self.constant_loss = self.fit([]).loss

    def pool(self, raws: Sequence[np.ndarray]) -> np.ndarray:
        """Join each network's held-out scores into one array over ``rows``."""
        return np.mean(raws, axis=0) if self._shared else np.hstack(raws)

    def sample(self, pooled: np.ndarray) -> np.ndarray:
        """Return those of the scores over ``rows`` that are validated."""
        return pooled[:, self._used]

    def _values(self, raw: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        y = self._y if y is None else y
        return self._data.loss.weighed(raw, y, self._weight)[0]

    def loss(self, raw: np.ndarray) -> float:
        """Return the mean loss of validated scores, which is infinite in place of NaN."""
        return float(
            np.nan_to_num(self._values(raw) @ self._weight, nan=np.inf, posinf=np.inf)
        )

    def _typical(self, values: np.ndarray) -> float:
        # Under a robust loss, outlying targets add the same large amount to every model's
        # mean loss, beside which any gain would look negligible.
        return (
            float(np.minimum(values, np.quantile(values, 0.9)) @ self._weight) + 1e-30
        )

    def typical_loss(self, raw: np.ndarray) -> float:
        """Return the mean loss without its outliers: the yardstick for a gain."""
        # Held-out rows cannot vouch for a log loss below that of one unseen mistake.
        floor = self._data.loss.classifies / len(self._used)
        return max(self._typical(self._values(raw)), floor)

    def evidence(
        self, raw: np.ndarray, rival: np.ndarray, by_chance: float = 0.0
    ) -> float:
        """Return by how many standard errors the loss of ``raw`` is the lower.

        A gain of ``by_chance`` does not count. The result is on a normal variable's scale.
        """
        # Smoothed targets would credit a timid model with a gain on every row.
        gains = self._values(rival, self._exact) - self._values(raw, self._exact)
        mean = gains @ self._weight
        error = np.linalg.norm((gains - mean) * self._weight) + 1e-300
        return float(ndtri(stdtr(max(self._n_rows - 1, 1), (mean - by_chance) / error)))

    def optimism(self, blend: Blend, raw: np.ndarray) -> float:
        """Return how much a blend gains from being fitted to these rows (Akaike)."""
        n_fitted = np.count_nonzero(blend.shares) + len(raw)
        unit = (
            1 if self._data.loss.classifies else 2 * self.typical_loss(raw) / len(raw)
        )
        return float(n_fitted * unit / self._n_rows)

    def fit(self, members: Sequence[np.ndarray]) -> Blend:
        """Return the best blend. Shares near zero give the best constant model."""
        loss = self._data.loss
        constant = self._data.constant[:, None]
        n_members = len(members)
        centred = np.array([raw - constant for raw in members])
        centred = centred.reshape(n_members, *self._y.shape)
        slope = np.empty_like(self._y)

        def values(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            raw = np.tensordot(x[:n_members], centred, 1)
            raw += constant + x[n_members:, None]
            return raw, *loss.weighed(raw, self._y, self._weight)

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            raw, losses, factors = values(x)
            loss.gradient(raw, self._y, slope)
            np.multiply(slope, np.outer(factors, self._weight / unit), slope)
            gradient = np.r_[np.tensordot(centred, slope, 2), slope.sum(axis=1)]
            return (losses - first) @ self._weight / unit, gradient

        starts = np.eye(n_members + 1, n_members + len(constant))
        starts[-1] = 0
        start = min(starts, key=lambda x: values(x)[1] @ self._weight)
        first = values(start)[1]
        unit = self._typical(first)
        # A sample that may lack some classes says nothing about their offsets.
        free = np.inf if self._y.size < MAX_BLEND_VALUES - len(constant) else 0
        result = minimize(
            objective,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, MAX_SHARE)] * n_members + [(-free, free)] * len(constant),
            options={"maxiter": 20, "ftol": 1e-4},
        )
        shares = result.x[:n_members]
        offset = result.x[n_members:] + (1 - shares.sum()) * constant[:, 0]
        return Blend(shares, offset, float(first @ self._weight + result.fun * unit))

    def choose(
        self,
        members: Sequence[np.ndarray],
        sizes: Sequence[int],
        max_size: float,
        min_part: float,
    ) -> Blend:
        """Return the best blend of members whose ``sizes`` sum to at most ``max_size``.

        Each member that is kept has at least ``min_part`` of all the shares.
        """
        kept = [i for i, raw in enumerate(members) if np.isfinite(raw).all()]
        while True:
            blend = self.fit([members[i] for i in kept])
            too_large = sum(sizes[i] for i in kept) > max_size
            if not too_large and (blend.shares >= min_part * blend.shares.sum()).all():
                break
            del kept[blend.shares.argmin()]
        shares = np.zeros(len(members))
        shares[kept] = blend.shares
        return blend._replace(shares=shares)
