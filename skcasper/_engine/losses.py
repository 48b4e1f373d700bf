"""Each loss with its rules: valid targets, their scaling, link, value and gradient.

Networks emit raw scores. ``raw`` and ``y`` have the shape (n_outputs, ...), and
``value`` sums over the outputs, so it gives one number per row.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, expit, log_softmax, softmax

from .statistics import Distribution

# Raw scores are clipped to this before ``exp``, so that float32 cannot overflow.
MAX_EXPONENT = 30.0
# Stands in for a target of zero where its logarithm is taken.
TINY = 1e-30

INVERSE_LINKS = {
    "identity": lambda raw: raw,
    "log": lambda raw: np.exp(np.minimum(raw, MAX_EXPONENT)),
    "logit": expit,
    "softmax": lambda raw: softmax(raw, axis=0),
}


def _mean(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return each output's weighted mean, with no float64 copy of y."""
    return np.einsum("on,n->o", y, weight / weight.sum(dtype=float))


class Loss:
    """What the engine asks of a loss."""

    link = "identity"
    # Whether `factors` differ from 1.
    balances = False

    @property
    def classifies(self) -> bool:
        return self.link in ("logit", "softmax")

    def unmet(self, y: np.ndarray) -> str | None:
        """Say what targets, in the user's units, have to be, if these are not so."""
        return None

    def scaling(self, y: Distribution) -> tuple[float, float]:
        """Return the centre and the scale that bring one output to the loss's units."""
        centre, scale = y.moments(y.values)
        return (centre, scale) if y.varies else (y.values[0], abs(centre))

    def value(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return each row's loss, which is zero for a perfect prediction."""
        raise NotImplementedError

    def terms(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return parts that add up to `value`, on a first axis: one, or one per output."""
        return self.value(raw, y)[None]

    def factors(self, means: np.ndarray) -> np.ndarray:
        """Return the weight of each of the `terms`, given their means over rows.

        The weighted sum of the means is the mean loss, and these are its derivatives.
        """
        return np.ones_like(means)

    def weighed(
        self, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's loss under the `factors` that these rows give, and those."""
        terms = self.terms(raw.astype(float, copy=False), y)
        factors = self.factors(terms @ weight / weight.sum())
        return factors @ terms, factors

    def gradient(self, raw: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
        """Write the derivative of `value` by ``raw`` to ``out``."""
        raise NotImplementedError

    def curvature(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the second derivative, or that of a parabola above a kinked loss."""
        raise NotImplementedError

    def constant(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Return raw scores of shape (n_outputs,) that ignore the inputs."""
        return np.zeros(len(y))

    def imbalance(
        self, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """Return the shift that makes predictions of a mean add up to the targets."""
        return np.zeros(len(y))


class SquaredError(Loss):
    def value(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        return 0.5 * np.square(raw - y).sum(axis=0)

    def gradient(self, raw: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
        np.subtract(raw, y, out)

    def curvature(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.ones_like(raw)

    def constant(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return _mean(y, weight)

    def imbalance(
        self, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        return self.constant(y - raw, weight)


class RobustLoss(Loss):
    def scaling(self, y: Distribution) -> tuple[float, float]:
        # Outliers must not set the units in which the loss works.
        centre, scale = super().scaling(y)
        if not y.varies:
            return centre, scale
        low, median, high = y.quantile([0.16, 0.5, 0.84])
        return median, (high - low) / 2 or scale


@dataclass(frozen=True)
class Huber(RobustLoss):
    delta: float = 0.2

    def value(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        size = np.abs(raw - y)
        inner = np.minimum(size, self.delta)
        return (inner * (size - 0.5 * inner)).sum(axis=0)

    def gradient(self, raw: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
        np.subtract(raw, y, out).clip(-self.delta, self.delta, out)

    def curvature(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.delta / np.maximum(np.abs(raw - y), self.delta)


@dataclass(frozen=True)
class Pinball(RobustLoss):
    """The quantile loss. At 0.5 it is half the absolute error."""

    quantile: float = 0.5

    def value(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        residual = raw - y
        return (residual * ((residual > 0) - self.quantile)).sum(axis=0)

    def gradient(self, raw: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
        np.greater(raw, y, out)
        out -= self.quantile

    def curvature(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        size = np.abs(raw - y)
        # Without a floor, the rows that the fit passes through would pin it in place.
        floor = 0.3 * np.median(size) + 1e-7
        return 2 * self.quantile * (1 - self.quantile) / np.maximum(size, floor)

    def constant(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.array(
            [Distribution(own, weight).quantile(self.quantile) for own in y]
        )


@dataclass(frozen=True)
class Tweedie(Loss):
    """Half the deviance of targets whose variance is a ``power`` of their mean.

    The power runs from 1, which is Poisson's deviance, to 2, which is the gamma's.
    """

    power: float

    link = "log"

    def unmet(self, y: np.ndarray) -> str | None:
        if self.power == 2:
            return "positive" if y.min() <= 0 else None
        return "non-negative, and not all zero" if y.min() < 0 or not y.any() else None

    def scaling(self, y: Distribution) -> tuple[float, float]:
        return 0.0, y.moments(y.values)[0]

    def value(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        # Box and Cox's transform is the integral of a power, be that a logarithm.
        mean = np.exp(raw.clip(-MAX_EXPONENT, MAX_EXPONENT))
        y = y.astype(raw.dtype)
        upper, lower = 2 - self.power, 1 - self.power
        first = boxcox(mean, upper) - boxcox(y if upper else y.clip(TINY), upper)
        second = boxcox(mean, lower) - boxcox(y.clip(TINY), lower)
        return (first - y * second).sum(axis=0)

    def gradient(self, raw: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
        raw = raw.clip(-MAX_EXPONENT, MAX_EXPONENT)
        np.subtract(np.exp(raw), y, out)
        out *= np.exp((1 - self.power) * raw)

    def curvature(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        # Its expectation, as in a GLM: the true one vanishes at small targets.
        return np.exp((2 - self.power) * raw.clip(-MAX_EXPONENT, MAX_EXPONENT))

    def constant(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.log(_mean(y, weight).clip(1e-12))

    def imbalance(
        self, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        predicted = INVERSE_LINKS[self.link](raw)
        return self.constant(y, weight) - self.constant(predicted, weight)


class BinaryLogLoss(Loss):
    """Log loss with one independent output per label."""

    link = "logit"

    def value(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, raw) - y * raw).sum(axis=0)

    def gradient(self, raw: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
        np.subtract(expit(raw, out), y, out)

    def constant(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        share = _mean(y, weight).clip(1e-6, 1 - 1e-6)
        return np.log(share / (1 - share))


class SoftmaxLogLoss(Loss):
    """Log loss over exclusive classes, with one-hot targets."""

    link = "softmax"

    def value(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -(y * log_softmax(raw, axis=0)).sum(axis=0)

    def gradient(self, raw: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
        np.subtract(raw, raw.max(axis=0), out)
        np.exp(out.clip(-MAX_EXPONENT, 0, out), out)
        out /= out.sum(axis=0)
        out -= y

    def constant(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        raw = np.log(_mean(y, weight).clip(1e-6))
        return raw - raw.mean()
