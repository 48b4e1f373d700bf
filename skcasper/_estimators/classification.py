"""The classifiers' methods."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.callback import with_callbacks
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._data.checks import check_labels
from .._data.tasks import Classification
from .._fit.arguments import Given
from .base import BaseCasper, has_partial_fit


class BaseClassifier(ClassifierMixin, BaseCasper):
    class_weight: Any

    @available_if(has_partial_fit)
    @with_callbacks
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch of rows, with or without an earlier ``fit``.

        The estimator keeps a sample of up to 50,000 rows, also when it is stored. It learns
        from them whenever the batches have grown by a tenth, or a new class appears.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns of the first batch. New categories may appear.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets. New classes may appear.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.
        classes : array-like of shape (n_classes,), default=None
            Classes to have a column of probabilities for, before any row shows them.
            It is needed only if the first batch has a single class.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        task = self._task()
        if classes is not None and task.classes is None:
            task = replace(task, classes=np.unique(check_labels(classes, "classes")))
        return self._partial_fit(task, Given(X, y, sample_weight))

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
        model = self._model_for(X)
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
        model = self._model_for(X)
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
        model = self._model_for(X)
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
        model = self._model_for(X)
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
        model = self._model_for(X)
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
        model = self._model_for(X)
        return model.staged_predict(X, model.target.proba)

    def _task(self) -> Classification:
        return Classification(self.class_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
