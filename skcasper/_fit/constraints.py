"""Check the parameter ``monotonic_cst``."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._data.schema import Schema
from .._engine.losses import Loss


def check_directions(given: Any, schema: Schema, loss: Loss) -> np.ndarray:
    """Return -1, 0 or 1 for each column, given the parameter ``monotonic_cst``."""
    names = schema.names
    if given is None:
        return np.zeros(len(names), int)
    if isinstance(given, Mapping):
        if given and not schema.named:
            raise ValueError(
                "monotonic_cst is a dict, but X has no column names. Give an array with "
                "-1, 0 or 1 for each column."
            )
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"monotonic_cst names {unknown}, which X lacks.")
        given = [given.get(name, 0) for name in names]
    directions = np.asarray(given, object)
    if directions.shape != (len(names),):
        raise ValueError(
            f"monotonic_cst has the shape {directions.shape}, but X has {len(names)} "
            "features. Give a value for each, or a dict by column name."
        )
    for name, value in zip(names, directions, strict=True):
        if np.ndim(value) or value not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst must be -1, 0 or 1, got {value!r} for {name!r}."
            )
    unordered = np.setdiff1d(np.flatnonzero(directions), schema.number_columns)
    if len(unordered):
        raise ValueError(
            f"monotonic_cst constrains {names[unordered[0]]!r}, which is categorical or "
            "text, and so has no order. Give it as numbers."
        )
    if directions.any() and loss.link == "softmax":
        raise ValueError(
            "monotonic_cst is not supported for multiclass classification, which has no "
            "single score to constrain."
        )
    return directions.astype(int)
