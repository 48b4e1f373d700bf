"""Show a model's networks."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._model import Model


def describe(model: Model[Any]) -> tuple[Bunch, ...]:
    """Return the value of ``networks_``."""
    return tuple(
        Bunch(
            name=member.name,
            share=member.share,
            blocks=member.network.blocks,
            weights=_read_only(member.network.weights),
            links=_read_only(member.network.links),
            input_names=input_names(model, member.design),
        )
        for member in model.stages[-1].members
    )


def _read_only(array: np.ndarray) -> np.ndarray:
    return np.broadcast_to(array, array.shape)


def input_names(
    model: Model[Any], design: str, numbered: bool = True
) -> tuple[str, ...]:
    """Name a design's inputs. Unless ``numbered``, those of one quantity share a name."""
    names = ["bias"]
    for step in model.encoder.steps_of(design):
        counts = Counter[str]()
        for column, label in zip(step.columns.tolist(), step.labels, strict=True):
            name = model.schema.names[column] + label
            names.append(name + step.suffix.format(counts[name]) * numbered)
            counts[name] += 1
    return tuple(names)
