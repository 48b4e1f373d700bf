"""Raw scores from a stored model.

A model is a dict: an ``offset`` of shape (n_outputs,), and ``members``. Each member has
a ``share``, the ``view`` that it reads, and the fields of a `Network`, whose stack is
averaged.
"""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from .kernel import Kernel
from .network import Network

# BLAS rounds a row of a large product according to its place, which shows in float32. In
# products of 16 rows, all rows take one path, so a prediction ignores its batch.
STRIP = 16

# Each thread keeps the kernels that it used last. Setting them up takes longer than
# passing one row through them.
_last = threading.local()


def _kernels(model: dict[str, Any], height: int) -> list[Kernel]:
    known, known_height, kernels = getattr(_last, "entry", (None, 0, []))
    if known is not model or known_height != height:
        networks = [Network(**member["network"]) for member in model["members"]]
        kernels = [Kernel(network, height, STRIP) for network in networks]
        _last.entry = model, height, kernels
    return kernels


def _fill(X: Any, height: int, dtype: np.dtype) -> Any:
    """Return a tile with ``height`` rows, of which any new ones are zero."""
    if not isinstance(X, np.ndarray):
        X.resize(height, X.shape[1])
    elif len(X) < height or X.dtype != dtype:
        given, X = X, np.zeros((height, X.shape[1]), dtype, "F")
        X[: len(given)] = given
    return X


def predict_raw(
    model: dict[str, Any], n_rows: int, views: dict[str, Any]
) -> np.ndarray:
    """Return float64 raw scores, of shape (n_rows, n_outputs), for one tile."""
    height = n_rows + -n_rows % STRIP
    raw = np.repeat(model["offset"][:, None], height, axis=1)
    for member, kernel in zip(model["members"], _kernels(model, height), strict=True):
        scores = kernel.forward(_fill(views[member["view"]], height, kernel.raw.dtype))
        raw += scores.sum(axis=1, dtype=float) * (member["share"] / scores.shape[1])
    return raw.T[:n_rows]
