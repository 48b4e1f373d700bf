"""The classifier: encode the labels, pick the loss, predict."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, compute_class_weight, compute_sample_weight

from ._base import BaseCasper
from ._docs import fill_docstring
from ._engine.losses import BinaryLogLoss, Loss, SoftmaxLogLoss
from ._preparation import Sample
from ._targets import check_labels, class_indices, find_classes

# A class that had no weight in training gets a logit this far below all others.
ABSENT_GAP = 700.0


@fill_docstring
class CasperClassifier(ClassifierMixin, BaseCasper):
    """A cascade neural network for classification that chooses its own size.

    It minimises log loss on binary, multiclass or multilabel targets.

    Parameters
    ----------
    {variant}
    {growth}
    {class_weight}
    {control}

    Attributes
    ----------
    {attributes}
    {classifier_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcasper import CasperClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> CasperClassifier(random_state=0).fit(X, y).predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    _n_ramps = 8
    class_weight: Any

    def __init__(
        self,
        variant: str = "auto",
        *,
        weight_decay: float | str = "auto",
        training_length: int | str = "auto",
        max_hidden: int | str = "auto",
        pool_size: int | str = "auto",
        n_networks: int | str = "auto",
        activation: str = "auto",
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        scale: bool = True,
        early_stopping: bool = True,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def predict(self, X: Any) -> np.ndarray:
        """Predict the classes.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_labels)
            The most probable class, or 0 or 1 for each label.
        """
        return self._predict(X, self._to_labels)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class or label.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of ``classes_``.
        """
        return self._predict(X, self._to_proba)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Predict the logarithm of each probability.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        log_proba : ndarray of shape (n_samples, n_classes)
            Finite even where a probability rounds to 0.
        """
        return self._predict(X, self._to_log_proba)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the logits.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        logits : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the log odds of the second.
        """
        return self._predict(X, self._to_decision)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Predict with the best model after each stage, the initial network first.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Yields
        ------
        y : ndarray of shape (n_samples,) or (n_samples, n_labels)
            The classes. The last are those of ``predict``.
        """
        return self._staged(X, self._to_labels)

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Predict probabilities with the best model after each stage.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Yields
        ------
        proba : ndarray of shape (n_samples, n_classes)
            The probabilities. The last are those of ``predict_proba``.
        """
        return self._staged(X, self._to_proba)

    def _to_logits(self, raw: np.ndarray) -> np.ndarray:
        """Return a column per class or label, given one per output of the network."""
        if self._state["multilabel"] or raw.shape[1] == len(self.classes_):
            return raw
        if raw.shape[1] == 1:
            raw = np.hstack([np.zeros_like(raw), raw])
        absent = raw.min(axis=1, keepdims=True) - ABSENT_GAP
        logits = absent.repeat(len(self.classes_), axis=1)
        logits[:, self._state["learnt"]] = raw
        return logits

    def _to_decision(self, raw: np.ndarray) -> np.ndarray:
        logits = self._to_logits(raw)
        binary = len(self.classes_) == 2 and not self._state["multilabel"]
        return logits[:, 1] - logits[:, 0] if binary else logits

    def _to_log_proba(self, raw: np.ndarray) -> np.ndarray:
        logits = self._to_logits(raw)
        return (
            log_expit(logits) if self._state["multilabel"] else log_softmax(logits, 1)
        )

    def _to_proba(self, raw: np.ndarray) -> np.ndarray:
        return np.exp(self._to_log_proba(raw))

    def _to_labels(self, raw: np.ndarray) -> np.ndarray:
        if self._state["multilabel"]:
            return (raw > 0).astype(self._state["multilabel"])
        return self.classes_[self._to_logits(raw).argmax(axis=1)]

    def _loss(self) -> Loss:
        return SoftmaxLogLoss() if self._state["link"] == "softmax" else BinaryLogLoss()

    def _check_targets(self, y: Any, name: str) -> np.ndarray:
        return check_labels(y, name)

    def _fit_targets(self, sample: Sample) -> None:
        y = sample.y
        if y.ndim == 2:
            self.classes_ = learnt = np.arange(y.shape[1])
        else:
            self.classes_ = find_classes(y)
            learnt = np.unique(class_indices(y[sample.weight > 0], self.classes_, "y"))
            if len(learnt) < 2:
                raise ValueError(
                    "A classifier needs two classes or more, but y has only 1 class of "
                    f"positive weight, {self.classes_.tolist()[learnt[0]]!r}."
                )
        self._state.update(
            # The dtype of multilabel targets, or None.
            multilabel=y.dtype.name if y.ndim == 2 else None,
            learnt=learnt,
            link="softmax" if y.ndim == 1 and len(learnt) > 2 else "logit",
        )

    def _weigh_classes(self, samples: list[Sample]) -> list[Sample]:
        if self.class_weight is None:
            return samples
        train = samples[0]
        if train.y.ndim == 2:
            factors = [compute_sample_weight(self.class_weight, s.y) for s in samples]
        else:
            seen = train.weight > 0
            classes, by_class = np.unique(train.y[seen]), np.ones(len(self.classes_))
            given = self.class_weight
            if isinstance(given, dict):
                class_indices(
                    np.array(list(given), object), self.classes_, "class_weight"
                )
                given = {label: given.get(label, 1.0) for label in classes.tolist()}
            by_class[class_indices(classes, self.classes_, "y")] = compute_class_weight(
                given,
                classes=classes,
                y=train.y[seen],
                sample_weight=train.weight[seen],
            )
            factors = [
                by_class[class_indices(s.y, self.classes_, "y")] for s in samples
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

    def _encode_targets(self, sample: Sample, name: str) -> np.ndarray:
        learnt, y = self._state["learnt"], sample.y
        expected = (len(learnt),) if self._state["multilabel"] else ()
        if y.shape[1:] != expected:
            raise ValueError(
                f"{name} has the shape {y.shape}, not {(len(y), *expected)}."
            )
        if y.ndim == 2:
            return np.ascontiguousarray(y.T, np.float32)
        codes = np.zeros(len(y), int)
        seen = sample.weight > 0
        codes[seen] = class_indices(y[seen], self.classes_[learnt], name)
        outputs = np.arange(len(learnt)) if self._state["link"] == "softmax" else [1]
        return np.equal.outer(outputs, codes).astype(np.float32)

    def _score_held_out(
        self, raw: np.ndarray, rows: np.ndarray, sample: Sample
    ) -> dict[str, Any]:
        proba = np.full((len(sample.y), len(self.classes_)), np.nan)
        proba[rows] = self._to_proba(raw)
        right = (self._to_labels(raw) == sample.y[rows]).reshape(len(rows), -1)
        score = np.average(right.all(axis=1), weights=sample.weight[rows])
        return {"oob_decision_function_": proba, "oob_score_": float(score)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
