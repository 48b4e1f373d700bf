"""The methods and attributes by which every estimator explains itself."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._explanation import networks, scores
from .._model import Model


class Explaining:
    def _fitted_model(self) -> Model[Any]:
        raise NotImplementedError

    def _model_for(self, X: Any) -> Model[Any]:
        raise NotImplementedError

    def predict_contributions(self, X: Any) -> np.ndarray:
        """Divide each row's raw score among the columns.

        The raw score is the prediction, its logarithm under a log link, or
        ``decision_function``. A column's contribution is what the score gains through it
        on the way from the mean training row to this one, less its mean gain in training.
        For an additive model this is the column's own term, as a SHAP value is.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        contributions : ndarray of shape (n_samples, n_features + 1)
            The base value comes last, and each row sums to the raw score. With several
            outputs or more than two classes there is a last axis for them.
        """
        return scores.contributions(self._model_for(X), X)

    def predict_gradient(self, X: Any) -> np.ndarray:
        """Differentiate a regressor's ``predict`` or a classifier's ``decision_function``.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        gradient : ndarray of shape (n_samples, n_features)
            The change per unit of each column. It is NaN for categories, dates, text and
            missing values. With several outputs or more than two classes there is a last
            axis for them.
        """
        return scores.gradients(self._model_for(X), X)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's mean absolute contribution in training, as a share of all.

        The shape is (n_features,). A model that uses no column gives all the same share.
        """
        spreads = self._fitted_model().summary.spreads
        if spreads is None:
            raise AttributeError(
                "feature_importances_ is measured during fit, and this model was stored "
                "in format 1, which lacks it. Fit it again, or use predict_contributions."
            )
        spreads = spreads.astype(float) + (not spreads.any())
        return spreads / spreads.sum()

    @property
    def networks_(self) -> tuple[Bunch, ...]:
        """The branches that the model uses, to be read and not changed.

        Each has a ``name`` and a ``share``, which multiplies the mean of its networks.
        ``blocks`` gives the width and the activation of each hidden block. ``weights``, of
        shape (n_networks, n_sources, n_units), run from the ``input_names`` and then the
        hidden neurons, to the hidden neurons and then the outputs. ``links`` marks those
        that exist. Inputs and outputs are scaled.
        """
        return networks.describe(self._fitted_model())
