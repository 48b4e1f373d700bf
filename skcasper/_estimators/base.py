"""What all four estimators share: ``fit``, the fitted attributes and storage."""

from __future__ import annotations

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.reading import Given
from .._data.tasks import Task
from .._fit import Fitted, fit
from .._model import Checkpoint, Model
from .._settings import Settings
from .._storage import from_stored, to_stored
from .._variants.auto import Auto
from .._variants.base import Variant
from .._variants.published import PUBLISHED, Published
from .callbacks import Callbacks
from .params import check_choice, check_params, draw_seed

# Parameters that earlier stages depend on, so that a warm start may not change them.
_FIXED_WHEN_WARM = (
    "variant",
    "n_networks",
    "loss",
    "quantile",
    "power",
    "scale",
    "early_stopping",
)


class BaseCasper(CallbackSupportMixin, BaseEstimator):
    """Checks the parameters, calls `fit` and keeps what it returns."""

    __metadata_request__fit = dict.fromkeys(
        ["groups", "X_val", "y_val", "sample_weight_val"], True
    )

    variant: str
    random_state: Any
    _model: Model[Any]
    _checkpoint: Checkpoint

    def _store(self, params: dict[str, Any]) -> None:
        """Set the arguments of ``__init__``, given its ``locals()``, as attributes."""
        for name, value in params.items():
            if name != "self":
                setattr(self, name, value)

    @with_callbacks
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Grow the networks.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            Training rows. Values may be missing, and columns may be categorical.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A row of weight 0 is ignored.
        groups : array-like of shape (n_samples,), default=None
            Rows with the same label never judge each other, so the size is chosen, and
            ``oob_score_`` measured, for new groups. It is also passed to ``cv``.
        X_val : {array-like, sparse matrix, data frame}, default=None
            Rows on which to choose the size and weigh the branches, in place of random
            folds of ``X``. No network trains on them.
        y_val : array-like, default=None
            Targets of ``X_val``.
        sample_weight_val : array-like, default=None
            Weights of ``X_val``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        settings = check_params(self.get_params(deep=False))
        variant, task = self._variant(settings), self._task()
        given = [Given(X, y, sample_weight, groups)]
        if (X_val is None) != (y_val is None) or (
            X_val is None and sample_weight_val is not None
        ):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is not None:
            if not settings.early_stopping:
                raise ValueError(
                    "X_val chooses the size, which needs early_stopping=True."
                )
            given.append(Given(X_val, y_val, sample_weight_val, suffix="_val"))
        if settings.warm_start and self.__sklearn_is_fitted__():
            self._check_warm_start(settings)
            checkpoint, earlier = self._checkpoint, self._model
        else:
            params = {k: v for k, v in vars(self).items() if k in _FIXED_WHEN_WARM}
            checkpoint, earlier = (
                Checkpoint(draw_seed(self.random_state), params),
                None,
            )

        callbacks = Callbacks(self, given[0], self._attributes)
        attributes = self._attributes(
            fit(task, variant, given, checkpoint, earlier, callbacks)
        )
        self.__dict__ = {
            k: v for k, v in vars(self).items() if not k.endswith("_")
        } | attributes
        callbacks.end()
        return self

    def _variant(self, settings: Settings) -> Variant:
        check_choice("variant", self.variant, ["auto", *PUBLISHED])
        return (
            Auto(settings)
            if self.variant == "auto"
            else Published(settings, self.variant)
        )

    def _task(self) -> Task[Any]:
        raise NotImplementedError

    def _check_warm_start(self, settings: Settings) -> None:
        for name, before in self._checkpoint.params.items():
            if (now := getattr(self, name)) != before:
                raise ValueError(
                    f"{name} cannot change on a warm start, but it was {before!r} and is "
                    f"{now!r}. Fit with warm_start=False."
                )
        n_grown = self._model.stages[-1].n_grown
        if settings.max_hidden is not None and settings.max_hidden < n_grown:
            raise ValueError(
                f"max_hidden={settings.max_hidden} is a total, and the networks have "
                f"{n_grown} hidden neurons already. Raise it, or fit with warm_start=False."
            )

    def _attributes(self, fitted: Fitted) -> dict[str, Any]:
        """Return the attributes of a fitted estimator."""
        model, checkpoint, report = fitted
        scored = {"oob_score_": report.held_out.score} if report.held_out else {}
        return {
            "_model": model,
            "_checkpoint": checkpoint,
            **model.schema.attributes,
            "n_hidden_": report.n_hidden,
            "n_iter_": report.n_iter,
            "history_": report.history,
            "stop_reason_": report.stop_reason,
            **scored,
        }

    def _fitted_model(self) -> Model[Any]:
        check_is_fitted(self)
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return to_stored(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(from_stored(state))
