"""The regressors' methods."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import RegressorMixin
from sklearn.callback import with_callbacks
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._data.checks import as_numbers, check_weight
from .._data.targets import Quantities
from .._data.tasks import Regression, r2_of_measured
from .._engine.losses import Huber, Loss, Pinball, SquaredError, Tweedie
from .._fit.arguments import Given
from .._model import Model
from .._table.table import Table
from .._uncertainty.uncertainty import Uncertainty
from .base import BaseCasper, has_partial_fit
from .params import check_choice

# "quantile" and "tweedie" take their number from a parameter.
_LOSSES: dict[str, Loss] = {
    "squared_error": SquaredError(),
    "absolute_error": Pinball(),
    "huber": Huber(),
    "quantile": Pinball(),
    "poisson": Tweedie(1),
    "gamma": Tweedie(2),
    "tweedie": Tweedie(1.5),
}


class BaseRegressor(RegressorMixin, BaseCasper):
    loss: str
    quantile: float | None
    power: float
    scale: bool

    @available_if(has_partial_fit)
    @with_callbacks
    def partial_fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from one more batch of rows, with or without an earlier ``fit``.

        The estimator keeps a sample of up to 50,000 rows, also when it is stored. It learns
        from them whenever the batches have grown by a tenth.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns of the first batch. New categories may appear.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._partial_fit(self._task(), Given(X, y, sample_weight))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.
        return_std : bool, default=False
            Whether to return standard deviations too.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions.
        std : ndarray of the same shape
            Only with ``return_std``: how far a new target may lie from each, through
            noise, the networks' disagreement and distance from the training rows. If no
            rows were held out, the noise is that of the training rows, and optimistic.
        """
        model = self._model_for(X)
        if not return_std:
            return model.predict(X, model.target.predict)
        uncertainty = _uncertainty(model)

        def of_chunk(chunk: Table) -> np.ndarray:
            raw, variance = model.moments(chunk)
            return np.stack([raw, uncertainty.std(chunk, raw, variance)], axis=1)

        raw, std = model.over_chunks(X, of_chunk).swapaxes(0, 1)
        return model.target.predict(raw), (
            std[:, 0] if model.target.flat else std
        ).copy()

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Predict an interval for each target, calibrated on held-out residuals.

        Widths follow each row's noise and skew, and grow away from the training rows. An
        interval contains all those of lower coverage.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.
        coverage : float, default=0.9
            The weighted share of new targets that should lie inside.

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2) or (n_samples, n_outputs, 2)
            The lower and the upper bounds.
        """
        model = self._model_for(X)
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(
                f"coverage must lie strictly between 0 and 1, got {coverage!r}."
            )
        uncertainty = _uncertainty(model)
        level = -ndtri((1 - float(coverage)) / 2)
        if not uncertainty.held_out:
            raise ValueError(
                "Intervals are calibrated on held-out rows, but nothing was held out. That "
                'happens with early_stopping=False, with variant="ma" and on under 10 rows.'
            )

        def of_chunk(chunk: Table) -> np.ndarray:
            raw = model.raw(chunk, np.arange(chunk.n_rows))
            return uncertainty.interval(chunk, raw, level)

        bounds = model.over_chunks(X, of_chunk)
        return bounds[:, 0] if model.target.flat else bounds

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Predict with the best model after each stage, the initial network first.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Yields
        ------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions. The last are those of ``predict``.
        """
        model = self._model_for(X)
        return model.staged_predict(X, model.target.predict)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return R², or its mean over several outputs.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            True targets. Among several outputs, NaN is left out.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        score : float
            The coefficient of determination.
        """
        predicted, y = self.predict(X), as_numbers(y, "y")
        if y.ndim == 2 and y.shape != predicted.reshape(len(predicted), -1).shape:
            raise ValueError(f"y has the shape {y.shape}, not {predicted.shape}.")
        return r2_of_measured(
            y, predicted, check_weight(sample_weight, len(y), "sample_weight")
        )

    def _loss(self) -> Loss:
        check_choice("loss", self.loss, _LOSSES)
        if self.loss == "tweedie":
            if not (isinstance(self.power, Real) and 1 <= self.power <= 2):
                raise ValueError(
                    f'loss="tweedie" needs a power from 1 to 2, got {self.power!r}.'
                )
            return Tweedie(float(self.power))
        if self.loss != "quantile":
            return _LOSSES[self.loss]
        if not (isinstance(self.quantile, Real) and 0 < self.quantile < 1):
            raise ValueError(
                'loss="quantile" needs a quantile strictly between 0 and 1, got '
                f"{self.quantile!r}."
            )
        return Pinball(float(self.quantile))

    def _task(self) -> Regression:
        return Regression(self.loss, self._loss(), bool(self.scale))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = _LOSSES.get(str(self.loss), Loss).link == "log"
        return tags


def _uncertainty(model: Model[Quantities]) -> Uncertainty:
    if model.uncertainty is None:
        raise ValueError(
            "This model was stored in format 1, which kept nothing of its held-out "
            "residuals. Fit it again to get intervals and standard deviations."
        )
    return model.uncertainty
