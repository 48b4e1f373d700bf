"""Show a model's networks."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._features.numbers import Tails, Untouched
from .._features.shapes import PiecewiseLinear, Whitened
from .._features.text import Text
from .._model import Model

# What tells a feature's inputs from others of the same column. {} is their number.
_SUFFIXES = {
    PiecewiseLinear: " piece {}",
    Tails: " tail {}",
    Text: " {}",
    Untouched: " as given",
    Whitened: " whitened",
}


def describe(model: Model[Any]) -> tuple[Bunch, ...]:
    """Return the value of ``networks_``."""
    return tuple(
        Bunch(
            name=member.name,
            share=member.share,
            blocks=member.network.blocks,
            weights=_read_only(member.network.weights),
            links=_read_only(member.network.links),
            input_names=_input_names(model, member.view),
        )
        for member in model.stages[-1].members
    )


def _read_only(array: np.ndarray) -> np.ndarray:
    return np.broadcast_to(array, array.shape)


def _input_names(model: Model[Any], view: str) -> tuple[str, ...]:
    encoder, names = model.encoder, ["bias"]
    for step in encoder.views[view].steps:
        suffix = _SUFFIXES.get(type(encoder.steps[step].feature), "")
        counts = Counter[str]()
        for name, _ in encoder.outputs(step, model.schema):
            names.append(name + suffix.format(counts[name]))
            counts[name] += 1
    return tuple(names)
