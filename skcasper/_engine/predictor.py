"""Raw scores from a stored model.

A model is a dict: an ``offset`` of shape (n_outputs,), and ``members``. Each member has
a ``share``, the ``view`` that it reads, and the fields of a `Network`, whose stack is
averaged.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .kernel import Kernel
from .network import Network


def predict_raw(
    model: dict[str, Any], tiles: Iterable[tuple[int, dict[str, Any]]]
) -> Iterator[np.ndarray]:
    """Yield raw scores of shape (n_outputs, n_rows) for each ``(n_rows, views)``.

    The arithmetic is float64: in float32, the rounding of a row's score would depend
    visibly on its place in the batch.
    """
    members = model["members"]
    networks = [
        Network(**m["network"] | {"weights": m["network"]["weights"].astype(float)})
        for m in members
    ]
    height, kernels = 0, []
    for n_rows, views in tiles:
        if n_rows != height:
            height, kernels = n_rows, [Kernel(network, n_rows) for network in networks]
        raw = np.repeat(model["offset"][:, None], n_rows, axis=1)
        for member, kernel in zip(members, kernels, strict=True):
            scores = kernel.forward(views[member["view"]])
            raw += scores.sum(axis=1) * (member["share"] / scores.shape[1])
        yield raw
