"""What sets regression and classification apart in a fit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import r2_score

from .._engine.losses import BinaryLogLoss, Loss, SoftmaxLogLoss
from .._engine.outputs import SeveralOutputs
from .._engine.statistics import Distribution
from .._table.table import Sample
from .checks import (
    MANY_CLASSES,
    check_class_memory,
    check_labels,
    check_measured,
    check_numbers,
    check_same_kind,
    class_indices,
    find_classes,
)
from .folds import MIN_ROWS_TO_HOLD_OUT
from .targets import Classes, Quantities

# Under a log link no prediction is more than this many times the largest target.
MAX_OVERSHOOT = 3.0
# y_val is on another scale if most of it lies this many ranges of y beyond that range.
MAX_VALIDATION_REACH = 3.0
# Training is tuned for targets of unit size. So later ones get a scale of their own if
# theirs is this many times smaller, or if this share of them lie that many scales out.
MAX_RESCALING, MIN_MOVED = 5.0, 0.1


class Task[T: (Quantities, Classes)](ABC):
    """Checks targets, learns their encoding and scores predictions of them."""

    # The estimator's attribute that has its out-of-fold predictions.
    oob_name: ClassVar[str]

    @abstractmethod
    def check(self, y: Any, name: str) -> np.ndarray:
        """Return checked targets, of shape (n_rows,) or (n_rows, n_outputs)."""

    @abstractmethod
    def fit(self, sample: Sample) -> T:
        """Learn the targets' scale or classes."""

    @abstractmethod
    def extend(self, target: T, sample: Sample) -> T:
        """Return an earlier model's target, with room for those of further rows."""

    def knowing(self, target: T) -> Task[T]:
        """Return the task of a new fit that is to keep every output of an earlier one."""
        return self

    def encode(self, target: T, samples: list[Sample]) -> np.ndarray:
        """Return the samples' targets in a row, as float32 of shape (n_outputs, n_rows)."""
        y = list(map(target.encode, samples, ("y", "y_val"), strict=False))
        return np.hstack(y) if y[1:] else y[0]

    def weigh(self, target: T, samples: list[Sample]) -> list[Sample]:
        """Return the training sample, and any other, with the weights to train by."""
        return samples

    @abstractmethod
    def loss_for(self, target: T, y: np.ndarray, balances: bool) -> Loss:
        """Return the loss for encoded targets, as in `SeveralOutputs` if they need it."""

    @abstractmethod
    def draw(
        self, target: T, raw: np.ndarray, stream: np.random.Generator
    ) -> np.ndarray:
        """Return targets, in the user's terms, that these raw scores predict best."""

    @abstractmethod
    def score(
        self, target: T, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> float:
        """Return what the estimator's ``score`` gives for these raw scores."""


@dataclass(frozen=True)
class Regression(Task[Quantities]):
    """Regression by the ``loss`` of this ``name``.

    ``bounded`` says whether a log link is kept near the range of the targets.
    """

    oob_name = "oob_prediction_"

    name: str
    loss: Loss
    scale: bool
    bounded: bool = True

    def check(self, y: Any, name: str) -> np.ndarray:
        y = check_numbers(y, name)
        if (known := y[~np.isnan(y)]).size and (unmet := self.loss.unmet(known)):
            raise ValueError(f'With loss="{self.name}", {name} must be {unmet}.')
        return y

    def fit(self, sample: Sample) -> Quantities:
        check_measured(None, sample.y, sample.weight)
        centre, scale = np.transpose(
            [
                self.loss.scaling(Distribution(y, sample.weight))
                if self.scale
                else (0.0, 1.0)
                for y in sample.y.reshape(len(sample.y), -1).T
            ]
        )
        scale, ceiling = np.where(scale, scale, 1), np.full(len(scale), np.inf)
        if self.loss.link == "log" and self.bounded:
            largest = np.nanmax(
                sample.y[sample.weight > 0].reshape(-1, len(scale)), axis=0
            )
            ceiling = np.log(MAX_OVERSHOOT * np.where(largest, largest, 1) / scale)
        return Quantities(centre, scale, self.loss.link, sample.y.ndim == 1, ceiling)

    def extend(self, target: Quantities, sample: Sample) -> Quantities:
        if sample.y[0].size != target.n_outputs:
            return target
        y = sample.y[sample.weight > 0].reshape(-1, target.n_outputs)
        n_known = np.count_nonzero(~np.isnan(y), axis=0)
        y = np.where(n_known, y, target.centre)
        later = self.fit(sample._replace(y=y, weight=sample.weight[sample.weight > 0]))
        reach = np.nanquantile(
            np.abs(y - target.centre), 1 - MIN_MOVED, 0, method="lower"
        )
        varies = np.nanmax(y, axis=0) > np.nanmin(y, axis=0)
        moved = (later.scale < target.scale / MAX_RESCALING) & varies
        moved |= reach / MAX_RESCALING > target.scale
        moved &= n_known >= MIN_ROWS_TO_HOLD_OUT
        centre = np.where(moved, later.centre, target.centre)
        scale = np.where(moved, later.scale, target.scale)
        ceilings = [t.ceiling + np.log(t.scale / scale) for t in (target, later)]
        return replace(target, centre=centre, scale=scale, ceiling=np.max(ceilings, 0))

    def encode(self, target: Quantities, samples: list[Sample]) -> np.ndarray:
        targets = super().encode(target, samples)
        y, *validation = (
            s.y[s.weight > 0].reshape(-1, len(target.scale)) for s in samples
        )
        for y_val in validation:
            low, high = np.fmin.reduce(y) / 2, np.fmax.reduce(y) / 2
            beyond = (
                np.abs(y_val / 2 - np.clip(y_val / 2, low, high)) / MAX_VALIDATION_REACH
            )
            if np.mean((beyond > high - low) & (high > low)) > 0.5:
                raise ValueError(
                    "Most of y_val lies far outside the range of y, "
                    f"{np.nanmin(y):.3g} to {np.nanmax(y):.3g}. If y was transformed, as "
                    "TransformedTargetRegressor does, transform y_val in the same way."
                )
        return targets

    def loss_for(self, target: Quantities, y: np.ndarray, balances: bool) -> Loss:
        measured = np.mean(~np.isnan(y), axis=1).clip(1 / y.shape[1])
        if len(y) == 1 or (measured.min() == 1 and not balances):
            return self.loss
        return SeveralOutputs(self.loss, measured, balances)

    def draw(
        self, target: Quantities, raw: np.ndarray, stream: np.random.Generator
    ) -> np.ndarray:
        return target.predict(raw)

    def score(
        self, target: Quantities, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> float:
        scale = target.scale  # keeps the squares finite
        return r2_of_measured(y / scale, target.predict(raw) / scale, weight)


def r2_of_measured(y: np.ndarray, predicted: np.ndarray, weight: np.ndarray) -> float:
    """Return the mean R² of the outputs, each over the rows in which it is not NaN."""
    known = ~np.isnan(y)
    if known.all():
        return r2_score(y, predicted, sample_weight=weight)
    known &= weight[:, None] > 0
    scores = [
        r2_score(y[rows, j], predicted[rows, j], sample_weight=weight[rows])
        for j, rows in enumerate(known.T)
        if rows.sum() > 1
    ]
    return float(np.mean(scores)) if scores else np.nan


@dataclass(frozen=True)
class Classification(Task[Classes]):
    """Classification by log loss.

    Attributes
    ----------
    class_weight : as the parameter
    classes : ndarray of shape (n_classes,) or None
        The classes to have outputs for, whether or not the rows show them all.
    softmax : bool
        Whether even two classes get a logit each.
    """

    oob_name = "oob_decision_function_"

    class_weight: Any
    classes: np.ndarray | None = None
    softmax: bool = False

    def check(self, y: Any, name: str) -> np.ndarray:
        return check_labels(y, name)

    def fit(self, sample: Sample) -> Classes:
        y = sample.y
        if y.ndim == 2:
            labels = np.arange(y.shape[1])
            return Classes(labels, labels.copy(), "logit", y.dtype.name)
        if self.classes is None:
            classes = find_classes(y)
            learnt = np.unique(class_indices(y[sample.weight > 0], classes, "y"))
        else:
            classes = self.classes.copy()
            learnt = np.arange(len(self.classes))
        if len(learnt) < 2:
            raise ValueError(
                "A classifier needs two classes or more, but y has only 1 class of "
                f"positive weight, {classes.tolist()[learnt[0]]!r}."
            )
        softmax = self.softmax or len(learnt) > 2
        return Classes(classes, learnt, "softmax" if softmax else "logit")

    def extend(self, target: Classes, sample: Sample) -> Classes:
        if target.multilabel or sample.y.ndim == 2:
            return target
        check_same_kind(target.classes, sample.y)
        named = target.classes[:0] if self.classes is None else self.classes
        wanted = np.r_[
            target.classes[target.learnt], named, np.unique(sample.y[sample.weight > 0])
        ]
        if len(np.setdiff1d(sample.y, np.r_[target.classes, named])) > MANY_CLASSES:
            find_classes(sample.y)  # refuses IDs
        classes = np.unique(np.r_[target.classes, wanted, np.unique(sample.y)])
        learnt = np.flatnonzero(np.isin(classes, wanted))
        check_class_memory(len(learnt), len(sample.y))
        return Classes(classes, learnt, "softmax" if len(learnt) > 2 else target.link)

    def knowing(self, target: Classes) -> Classification:
        return self if target.multilabel else replace(self, classes=target.classes)

    def weigh(self, target: Classes, samples: list[Sample]) -> list[Sample]:
        if self.class_weight is None:
            return samples
        factors = class_factors(self.class_weight, target, samples)
        weighed = [
            sample._replace(weight=sample.weight * factor)
            for sample, factor in zip(samples, factors, strict=True)
        ]
        if not all(
            s.weight.min() >= 0 and 0 < s.weight.max() < np.inf for s in weighed
        ):
            raise ValueError(
                "class_weight must be finite, non-negative and not all zero."
            )
        return weighed

    def loss_for(self, target: Classes, y: np.ndarray, balances: bool) -> Loss:
        return SoftmaxLogLoss() if target.link == "softmax" else BinaryLogLoss()

    def draw(
        self, target: Classes, raw: np.ndarray, stream: np.random.Generator
    ) -> np.ndarray:
        proba = target.proba(raw)
        if target.multilabel:
            return (stream.random(proba.shape) < proba).astype(target.multilabel)
        below = proba.cumsum(axis=1)[:, :-1] < stream.random((len(proba), 1))
        return target.classes[below.sum(axis=1)]

    def score(
        self, target: Classes, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> float:
        right = (target.predict(raw) == y).reshape(len(y), -1).all(axis=1)
        return np.average(right, weights=weight)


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
