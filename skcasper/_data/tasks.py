"""What sets regression and classification apart in a fit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from sklearn.metrics import r2_score
from sklearn.utils import compute_class_weight, compute_sample_weight

from .._engine.losses import BinaryLogLoss, Loss, SoftmaxLogLoss
from .._engine.statistics import Distribution
from .checks import check_labels, check_numbers, class_indices, find_classes
from .table import Sample
from .targets import Classes, Quantities

T = TypeVar("T", Quantities, Classes)


class Task(ABC, Generic[T]):
    """Checks targets, learns their encoding and scores predictions of them."""

    @abstractmethod
    def check(self, y: Any, name: str) -> np.ndarray:
        """Return checked targets, of shape (n_rows,) or (n_rows, n_outputs)."""

    @abstractmethod
    def fit(self, sample: Sample) -> T:
        """Learn the targets' scale or classes."""

    def weigh(self, target: T, samples: list[Sample]) -> list[Sample]:
        """Return the training sample, and any other, with the weights to train by."""
        return samples

    @abstractmethod
    def loss_for(self, target: T) -> Loss:
        """Return the loss to minimise."""

    @abstractmethod
    def score(
        self, target: T, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> float:
        """Return what the estimator's ``score`` gives for these raw scores."""


@dataclass(frozen=True)
class Regression(Task[Quantities]):
    name: str
    loss: Loss
    scale: bool

    def check(self, y: Any, name: str) -> np.ndarray:
        y = check_numbers(y, name)
        if unmet := self.loss.unmet(y):
            raise ValueError(f'With loss="{self.name}", {name} must be {unmet}.')
        return y

    def fit(self, sample: Sample) -> Quantities:
        centre, scale = np.transpose(
            [
                self.loss.scaling(Distribution(y, sample.weight))
                if self.scale
                else (0.0, 1.0)
                for y in sample.y.reshape(len(sample.y), -1).T
            ]
        )
        return Quantities(
            centre, np.where(scale, scale, 1), self.loss.link, sample.y.ndim == 1
        )

    def loss_for(self, target: Quantities) -> Loss:
        return self.loss

    def score(
        self, target: Quantities, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> float:
        scale = target.scale  # keeps the squares finite
        return r2_score(y / scale, target.predict(raw) / scale, sample_weight=weight)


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
            classes, learnt = self.classes.copy(), np.arange(len(self.classes))
        if len(learnt) < 2:
            raise ValueError(
                "A classifier needs two classes or more, but y has only 1 class of "
                f"positive weight, {classes.tolist()[learnt[0]]!r}."
            )
        softmax = self.softmax or len(learnt) > 2
        return Classes(classes, learnt, "softmax" if softmax else "logit")

    def weigh(self, target: Classes, samples: list[Sample]) -> list[Sample]:
        if self.class_weight is None:
            return samples
        if target.multilabel:
            factors = [compute_sample_weight(self.class_weight, s.y) for s in samples]
        else:
            by_class = self._by_class(target.classes, samples[0])
            factors = [
                by_class[class_indices(s.y, target.classes, "y")] for s in samples
            ]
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

    def _by_class(self, classes: np.ndarray, train: Sample) -> np.ndarray:
        seen, given = train.weight > 0, self.class_weight
        present, by_class = np.unique(train.y[seen]), np.ones(len(classes))
        if isinstance(given, dict):
            class_indices(np.array(list(given), object), classes, "class_weight")
            given = {label: given.get(label, 1.0) for label in present.tolist()}
        by_class[class_indices(present, classes, "y")] = compute_class_weight(
            given, classes=present, y=train.y[seen], sample_weight=train.weight[seen]
        )
        return by_class

    def loss_for(self, target: Classes) -> Loss:
        return SoftmaxLogLoss() if target.link == "softmax" else BinaryLogLoss()

    def score(
        self, target: Classes, raw: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> float:
        right = (target.predict(raw) == y).reshape(len(y), -1).all(axis=1)
        return np.average(right, weights=weight)
