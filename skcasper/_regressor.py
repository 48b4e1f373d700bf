"""The regressor: scale the targets, pick the loss, predict."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from ._base import BaseCasper
from ._docs import fill_docstring
from ._engine.losses import INVERSE_LINKS, Huber, Loss, Pinball, Poisson, SquaredError
from ._params import check_choice
from ._preparation import Sample
from ._targets import check_numbers, fit_scaling

_LOSSES: dict[str, type[Loss]] = {
    "squared_error": SquaredError,
    "absolute_error": Pinball,
    "huber": Huber,
    "quantile": Pinball,
    "poisson": Poisson,
}


@fill_docstring
class CasperRegressor(RegressorMixin, BaseCasper):
    """A cascade neural network for regression that chooses its own size.

    Parameters
    ----------
    {variant}
    {growth}
    {loss}
    {control}

    Attributes
    ----------
    {attributes}
    {regressor_attributes}

    Examples
    --------
    >>> from skcasper import CasperRegressor
    >>> from skcasper.datasets import make_hwang, make_hwang_grid
    >>> model = CasperRegressor(random_state=0).fit(*make_hwang(random_state=0))
    >>> model.score(*make_hwang_grid()) > 0.99
    True
    """

    _n_ramps = 16
    loss: str
    quantile: float | None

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
        loss: str = "squared_error",
        quantile: float | None = None,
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
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Rows with the columns seen in ``fit``.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions.
        """
        return self._predict(X, self._to_targets)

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
        return self._staged(X, self._to_targets)

    def _to_targets(self, raw: np.ndarray) -> np.ndarray:
        centre, scale = self._state["scaling"]
        y = INVERSE_LINKS[self._state["link"]](raw) * scale + centre
        return y[:, 0] if self._state["flat"] else y

    def _loss(self) -> Loss:
        check_choice("loss", self.loss, _LOSSES)
        if self.loss != "quantile":
            return _LOSSES[self.loss]()
        if not (isinstance(self.quantile, Real) and 0 < self.quantile < 1):
            raise ValueError(
                'loss="quantile" needs a quantile strictly between 0 and 1, got '
                f"{self.quantile!r}."
            )
        return Pinball(float(self.quantile))

    def _check_targets(self, y: Any, name: str) -> np.ndarray:
        y = check_numbers(y, name)
        if self._loss().link == "log" and (y.min() < 0 or not y.any()):
            raise ValueError(
                f'loss="poisson" needs a non-negative {name} that is not all zero.'
            )
        return y

    def _fit_targets(self, sample: Sample) -> None:
        self.n_outputs_ = sample.y[0].size
        scaling = np.repeat([[0.0], [1.0]], self.n_outputs_, axis=1)
        if self.scale:
            scaling = fit_scaling(sample.y, sample.weight, self.loss)
        link = self._loss().link
        self._state.update(scaling=scaling, link=link, flat=sample.y.ndim == 1)

    def _encode_targets(self, sample: Sample, name: str) -> np.ndarray:
        y = sample.y.reshape(len(sample.y), -1)
        if y.shape[1] != self.n_outputs_:
            raise ValueError(f"{name} has {y.shape[1]} columns, not {self.n_outputs_}.")
        centre, scale = self._state["scaling"]
        y = (np.where(sample.weight[:, None] > 0, y, centre) - centre) / scale
        if not np.abs(y).max() < 1e18:
            raise ValueError(
                f"{name} has such large values that training would overflow. Correct "
                "them, or use scale=True."
            )
        return np.ascontiguousarray(y.T, np.float32)

    def _score_held_out(
        self, raw: np.ndarray, rows: np.ndarray, sample: Sample
    ) -> dict[str, Any]:
        predicted = self._to_targets(raw)
        full = np.full((len(sample.y), *predicted.shape[1:]), np.nan)
        full[rows] = predicted
        scale = self._state["scaling"][1]  # keeps the squares finite
        score = r2_score(
            sample.y[rows] / scale, predicted / scale, sample_weight=sample.weight[rows]
        )
        return {"oob_prediction_": full, "oob_score_": float(score)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags
