"""A regression loss over several outputs, which may have gaps and unequal noise."""

from dataclasses import dataclass

import numpy as np

from .. import _tuning as tuning
from .losses import Loss


@dataclass(frozen=True)
class SeveralOutputs(Loss):
    """Leaves out the targets that are NaN, and may weigh each output by its own noise.

    With ``balances``, the mean loss is a geometric mean over the outputs. That is what the
    likelihood gives if each has a noise of its own.

    Attributes
    ----------
    loss : Loss
    measured : ndarray of shape (n_outputs,)
        The share of the rows in which each output is known.
    balances : bool
    """

    loss: Loss
    measured: np.ndarray
    balances: bool = False

    @property
    def link(self) -> str:  # type: ignore[override]
        return self.loss.link

    def terms(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(y), 0, self.loss.value(raw[None], y[None]))

    def factors(self, means: np.ndarray) -> np.ndarray:
        if not self.balances:
            return super().factors(means)
        measured = self.measured.reshape(-1, *[1] * (means.ndim - 1))
        floor = tuning.MIN_OUTPUT_NOISE / measured.sum()
        noise = means / measured + floor * means.sum(axis=0) + 1e-30
        typical = np.exp((measured * np.log(noise)).sum(axis=0) / measured.sum())
        return typical * (1 / noise + floor * (measured / noise).sum(axis=0))

    def value(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.terms(raw, y).sum(axis=0)

    def gradient(self, raw: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
        self.loss.gradient(raw, y, out)
        out[np.isnan(y)] = 0

    def curvature(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        curvature = np.zeros_like(raw)
        for out, own, target in zip(curvature, raw, y, strict=True):
            if (known := ~np.isnan(target)).any():
                out[known] = self.loss.curvature(own[known], target[known])
        return curvature

    def constant(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.array(
            [
                self.loss.constant(own[None, known], weight[known])[0]
                if known.any()
                else 0
                for own, known in zip(y, ~np.isnan(y), strict=True)
            ]
        )

    def imbalance(
        self, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        return np.array(
            [
                self.loss.imbalance(
                    own[None, known], target[None, known], weight[known]
                )[0]
                if known.any()
                else 0
                for own, target, known in zip(raw, y, ~np.isnan(y), strict=True)
            ]
        )
