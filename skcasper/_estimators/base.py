"""What all four estimators share: ``fit``, the fitted attributes and storage."""

from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.tasks import Task
from .._fit.arguments import Given
from .._fit.finalising import Fitted
from .._fit.pipeline import fit
from .._fit.updates import partial_fit, warm_start
from .._inspection import contributions, describe_networks, gradients
from .._model import Checkpoint, Model
from .._storage import from_stored, to_stored
from .._table.frames import as_table_like
from .._variants.auto import Auto
from .._variants.base import Settings, Variant
from .._variants.published import PUBLISHED, Published
from .callbacks import Callbacks
from .html import WithColumnTypes
from .params import check_choice, check_params, draw_seed

# Parameters that a model depends on, so that it cannot go on under other values.
_FIXED = (
    "variant",
    "n_networks",
    "loss",
    "quantile",
    "power",
    "scale",
    "early_stopping",
    "categorical_features",
    "monotonic_cst",
)


def has_partial_fit(estimator: BaseCasper) -> bool:
    if estimator.variant != "auto":
        raise AttributeError('partial_fit needs variant="auto".')
    return True


class BaseCasper(CallbackSupportMixin, BaseEstimator):
    """Checks the parameters, calls `fit` and keeps what it returns."""

    __metadata_request__fit = dict.fromkeys(
        ["groups", "X_val", "y_val", "sample_weight_val"], True
    )

    variant: str
    random_state: Any
    n_features_in_: int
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
            Targets. Among a regressor's several outputs, NaN is one that was not measured.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A row of weight 0 is ignored.
        groups : array-like of shape (n_samples,), default=None
            Rows with the same label never validate each other, so the size is chosen, and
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
        variant = self._variant(settings)
        task = self._task()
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
        resumes = settings.warm_start and self.__sklearn_is_fitted__()
        blank = self._twin()
        blank._check_columns(X, reset=not resumes)
        if X_val is not None:
            blank._check_columns(X_val)
        callbacks = Callbacks(self, given, self._attributes)
        if resumes:
            self._check_total(settings)
            checkpoint = self._resumed_checkpoint()
            fitted = warm_start(
                task, variant, given, self._model, checkpoint, callbacks
            )
        else:
            fitted = fit(task, variant, given, self._new_checkpoint(), callbacks)
        return self._take(fitted, callbacks)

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
        return contributions(self._model_for(X), X)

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
        return gradients(self._model_for(X), X)

    @property
    def column_types_(self) -> dict[str, str]:
        """How each column is read, by its name, as ``verbose=1`` prints it."""
        return self._fitted_model().schema.describe()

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
        return describe_networks(self._fitted_model())

    def _partial_fit(self, task: Task[Any], given: Given) -> Self:
        variant = self._variant(check_params(self.get_params(deep=False)))
        model = vars(self).get("_model")
        self._twin()._check_columns(given.X, reset=not model)
        callbacks = Callbacks(self, [given], self._attributes, "partial_fit")
        checkpoint = self._resumed_checkpoint() if model else self._new_checkpoint()
        result = partial_fit(task, variant, given, model, checkpoint, callbacks)
        if isinstance(result, Fitted):
            return self._take(result, callbacks)
        self._model, self._checkpoint = result
        return self

    def _take(self, fitted: Fitted, callbacks: Callbacks) -> Self:
        """Become fitted, in one step."""
        unfitted = {
            name: value for name, value in vars(self).items() if not name.endswith("_")
        }
        self.__dict__ = unfitted | self._attributes(fitted)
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

    def _fixed_params(self) -> dict[str, Any]:
        params = {name: value for name, value in vars(self).items() if name in _FIXED}
        return {
            name: deepcopy(np.asarray(value).tolist()) for name, value in params.items()
        }

    def _new_checkpoint(self) -> Checkpoint:
        return Checkpoint(draw_seed(self.random_state), self._fixed_params())

    def _resumed_checkpoint(self) -> Checkpoint:
        """Return the last checkpoint, unless a parameter has changed that may not."""
        checkpoint = self._checkpoint
        params = self._fixed_params()
        for name, before in checkpoint.params.items():
            if params[name] != before:
                raise ValueError(
                    f"{name} cannot change on a warm start or in partial_fit, but it was "
                    f"{before!r} and is {params[name]!r}. Fit with warm_start=False."
                )
        if isinstance(self.random_state, Integral):  # it may have changed
            return replace(checkpoint, seed=draw_seed(self.random_state))
        return checkpoint

    def _check_total(self, settings: Settings) -> None:
        n_grown = self._model.stages[-1].n_grown
        if settings.max_hidden is not None and settings.max_hidden < n_grown:
            raise ValueError(
                f"max_hidden={settings.max_hidden} is a total, and the networks have "
                f"{n_grown} hidden neurons already. Raise it, or fit with warm_start=False."
            )

    def _attributes(self, fitted: Fitted) -> dict[str, Any]:
        """Return the attributes of a fitted estimator."""
        return fitted.attributes | {
            "_model": fitted.model,
            "_checkpoint": fitted.checkpoint,
        }

    def _fitted_model(self) -> Model[Any]:
        check_is_fitted(self)
        return self._model

    def _model_for(self, X: Any) -> Model[Any]:
        model = self._fitted_model()
        self._check_columns(X)
        return model

    def _twin(self) -> Self:
        """Return a copy that can take the columns' names, so that a failure leaves ours."""
        twin = object.__new__(type(self))
        twin.__dict__ = dict(vars(self))
        return twin

    def _check_columns(self, X: Any, reset: bool = False) -> None:
        """Compare the number and the names of the columns with ours, or take them."""
        X = nw.to_native(as_table_like(X), pass_through=True)
        # Looking for names would take a fifth of the time to predict one row.
        nameless = isinstance(X, np.ndarray) and not hasattr(self, "feature_names_in_")
        if reset or not nameless or X.shape[1] != self.n_features_in_:
            validate_data(self, X, reset=reset, skip_check_array=True)

    def _get_fitted_attr_html(self, *args: Any, **kwargs: Any) -> Any:
        """Add the columns' types to the HTML view, wherever scikit-learn draws it."""
        attributes = super()._get_fitted_attr_html(*args, **kwargs)
        return WithColumnTypes(attributes, self.column_types_)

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
