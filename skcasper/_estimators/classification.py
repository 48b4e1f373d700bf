"""The classifiers' methods."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .._data.tasks import Classification
from .._fit import Fitted
from .base import BaseCasper


class BaseClassifier(ClassifierMixin, BaseCasper):
    class_weight: Any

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
        model = self._fitted_model()
        return model.predict(X, model.target.predict)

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
        model = self._fitted_model()
        return model.predict(X, model.target.proba)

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
        model = self._fitted_model()
        return model.predict(X, model.target.log_proba)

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
        model = self._fitted_model()
        return model.predict(X, model.target.decision)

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
        model = self._fitted_model()
        return model.staged_predict(X, model.target.predict)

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
        model = self._fitted_model()
        return model.staged_predict(X, model.target.proba)

    def _task(self) -> Classification:
        return Classification(self.class_weight)

    def _attributes(self, fitted: Fitted) -> dict[str, Any]:
        target, held_out = fitted.model.target, fitted.report.held_out
        attributes = super()._attributes(fitted) | {"classes_": target.classes}
        if held_out:
            attributes["oob_decision_function_"] = held_out.decoded(target.proba)
        return attributes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
