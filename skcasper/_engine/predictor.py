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

# Each thread keeps the kernels that it used last. Setting them up takes longer than
# passing one row through them.
_last = threading.local()


def _kernels(model: dict[str, Any], n_rows: int) -> list[Kernel]:
    known, height, kernels = getattr(_last, "entry", (None, 0, []))
    if known is not model or height != n_rows:
        stored = [member["network"] for member in model["members"]]
        # In float32, a row's rounding would depend visibly on its place in the batch.
        networks = [
            Network(**s | {"weights": s["weights"].astype(float)}) for s in stored
        ]
        kernels = [Kernel(network, n_rows) for network in networks]
        _last.entry = model, n_rows, kernels
    return kernels


def predict_raw(
    model: dict[str, Any], n_rows: int, views: dict[str, Any]
) -> np.ndarray:
    """Return float64 raw scores, of shape (n_rows, n_outputs), for one tile."""
    raw = np.repeat(model["offset"][:, None], n_rows, axis=1)
    for member, kernel in zip(model["members"], _kernels(model, n_rows), strict=True):
        scores = kernel.forward(views[member["view"]])
        raw += scores.sum(axis=1) * (member["share"] / scores.shape[1])
    return raw.T
