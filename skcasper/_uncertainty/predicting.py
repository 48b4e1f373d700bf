"""Intervals and standard deviations for the user's rows."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._data.table import Table
from .._data.targets import Quantities
from .._model import Model
from .uncertainty import Uncertainty


def intervals(model: Model[Quantities], X: Any, coverage: float) -> np.ndarray:
    """Return the result of ``predict_interval``."""
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise ValueError(
            f"coverage must lie strictly between 0 and 1, got {coverage!r}."
        )
    uncertainty = _uncertainty(model)
    level = -ndtri((1 - float(coverage)) / 2)
    if not uncertainty.held_out:
        raise ValueError(
            "Intervals are calibrated on held-out rows, but nothing was held out. That "
            'happens with early_stopping=False, with variant="ma" and on under 10 rows.'
        )

    def of_chunk(chunk: Table) -> np.ndarray:
        raw = model.raw(chunk, np.arange(chunk.n_rows))
        return uncertainty.interval(chunk, raw, level)

    bounds = model.over_chunks(X, of_chunk)
    return bounds[:, 0] if model.target.flat else bounds


def with_deviations(model: Model[Quantities], X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the result of ``predict(X, return_std=True)``."""
    uncertainty = _uncertainty(model)

    def of_chunk(chunk: Table) -> np.ndarray:
        raw, variance = model.moments(chunk)
        return np.stack([raw, uncertainty.std(chunk, raw, variance)], axis=1)

    raw, std = model.over_chunks(X, of_chunk).swapaxes(0, 1)
    return model.target.predict(raw), (std[:, 0] if model.target.flat else std).copy()


def _uncertainty(model: Model[Quantities]) -> Uncertainty:
    if model.uncertainty is None:
        raise ValueError(
            "This model was stored in format 1, which kept nothing of its held-out "
            "residuals. Fit it again to get intervals and standard deviations."
        )
    return model.uncertainty
