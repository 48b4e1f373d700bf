"""Turn the parameter ``class_weight`` into a factor for each row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .checks import class_indices
from .table import Sample
from .targets import Classes


def class_factors(
    given: Any, target: Classes, samples: list[Sample]
) -> list[np.ndarray]:
    """Return each sample's class weights, as the training sample sets them."""
    weight = samples[0].weight
    if not target.multilabel:
        codes = [class_indices(s.y, target.classes, "y") for s in samples]
        by_class = _class_weights(given, target.classes.tolist(), codes[0], weight)
        return [by_class[own] for own in codes]
    n_labels = len(target.classes)
    given = [given] * n_labels if isinstance(given, str) else given
    if not isinstance(given, list | tuple) or len(given) != n_labels:
        raise ValueError(
            f'For {n_labels} labels, class_weight must be "balanced" or a list of '
            f"{n_labels} dicts."
        )
    columns = zip(given, samples[0].y.T.astype(int), strict=True)
    off, on = np.transpose([_class_weights(g, [0, 1], y, weight) for g, y in columns])
    return [np.prod(np.where(sample.y, on, off), axis=1) for sample in samples]


def _class_weights(
    given: Any, labels: list[Any], codes: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Return a weight for each of the ``labels``, whose places in y are ``codes``."""
    if isinstance(given, str) and given == "balanced":
        mass = np.bincount(codes, weight, len(labels))
        return mass.sum() / np.count_nonzero(mass) / np.where(mass, mass, mass.sum())
    if not isinstance(given, Mapping):
        raise ValueError(
            f'class_weight must be a dict, "balanced" or None, got {given!r}.'
        )
    # As in scikit-learn, the key 10 also names the label "10".
    weights = {str(key): value for key, value in given.items()} | dict(given)
    unnamed = [label for label in labels if label not in weights]
    # A key may name a class that these rows lack, unless it looks like a misspelt one.
    if unnamed and len(labels) - len(unnamed) < len(given):
        raise ValueError(
            f"class_weight has the keys {list(given)}, of which some are not in y, "
            f"and none for the classes {unnamed[:20]}."
        )
    return np.array([weights.get(label, 1) for label in labels], float)
