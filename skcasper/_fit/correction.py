"""Check a model's shares on its training rows, once the closing training has moved it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from .._engine.committee import Committee
from .._engine.losses import Loss


class Correction(NamedTuple):
    """The raw score ``factor * raw + shift``, where ``shift`` is of shape (n_outputs,)."""

    factor: float
    shift: np.ndarray

    def apply(self, committee: Committee) -> Committee:
        members = (replace(m, share=m.share * self.factor) for m in committee.members)
        return Committee(tuple(members), committee.offset * self.factor + self.shift)


def correction(
    raw: np.ndarray, y: np.ndarray, weight: np.ndarray, loss: Loss, balance: bool
) -> Correction:
    """Draw raw scores towards the best constant, for as long as that lowers the loss.

    A model that learnt from these rows should gain nothing by it. But shares above 1,
    which suited the networks of the folds, can overshoot after they have trained again.
    The result is never worse than the constant.

    Parameters
    ----------
    raw, y : ndarray of shape (n_outputs, n_rows)
    weight : ndarray of shape (n_rows,)
    loss : Loss
    balance : bool
        Whether predictions of a mean should then add up to the targets.
    """
    constant = loss.constant(y, weight)[:, None].astype(float)

    def drawn(factor: float) -> np.ndarray:
        return constant + factor * (raw - constant)

    def value(factor: float) -> float:
        scores = drawn(factor)
        if balance:
            scores += loss.imbalance(scores, y, weight)[:, None]
        return float(loss.value(scores, y) @ weight)

    factor = 1.0
    if value(1 - 1e-3) < value(1):  # the loss is convex
        factor = min(0.0, float(minimize_scalar(value, bounds=(0, 1)).x), key=value)
    shift = (1 - factor) * constant[:, 0]
    return Correction(
        factor, shift + balance * loss.imbalance(drawn(factor), y, weight)
    )
