"""Cascade neural networks that size themselves, as scikit-learn estimators."""

# The estimators are defined here so that a stored model names its class by the public
# path, which no refactoring changes. Their methods are in ``_estimators``.

from typing import Any

from ._estimators.classification import BaseClassifier
from ._estimators.composite import ClassifierWithTrunk, RegressorWithTrunk
from ._estimators.docs import fill_docstring
from ._estimators.regression import BaseRegressor

__version__ = "0.3.0"

__all__ = [
    "CasperClassifier",
    "CasperRegressor",
    "CompositeCasperClassifier",
    "CompositeCasperRegressor",
]


@fill_docstring
class CasperRegressor(BaseRegressor):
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
        power: float = 1.5,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        scale: bool = True,
        early_stopping: bool = True,
        cv: Any = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@fill_docstring
class CasperClassifier(BaseClassifier):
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
        monotonic_cst: Any = None,
        scale: bool = True,
        early_stopping: bool = True,
        cv: Any = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@fill_docstring
class CompositeCasperRegressor(RegressorWithTrunk, CasperRegressor):
    """A cascade grown on a trained multilayer perceptron, for regression.

    The first item of ``staged_predict`` is the trunk's own prediction. By default it
    stays the model unless held-out rows show a gain.

    Parameters
    ----------
    {composite}
    {growth}
    {loss}
    {control}

    Attributes
    ----------
    {attributes}
    {regressor_attributes}
    """

    def __init__(
        self,
        estimator: Any = None,
        variant: str = "auto",
        *,
        connect: bool | str = "auto",
        trunk_step: float | str = "auto",
        weight_decay: float | str = "auto",
        training_length: int | str = "auto",
        max_hidden: int | str = "auto",
        pool_size: int | str = "auto",
        n_networks: int | str = "auto",
        activation: str = "auto",
        loss: str = "squared_error",
        quantile: float | None = None,
        power: float = 1.5,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        scale: bool = True,
        early_stopping: bool = True,
        cv: Any = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@fill_docstring
class CompositeCasperClassifier(ClassifierWithTrunk, CasperClassifier):
    """A cascade grown on a trained multilayer perceptron, for classification.

    The first item of ``staged_predict`` is the trunk's own prediction. By default it
    stays the model unless held-out rows show a gain.

    Parameters
    ----------
    {composite}
    {growth}
    {class_weight}
    {control}

    Attributes
    ----------
    {attributes}
    {classifier_attributes}
    """

    def __init__(
        self,
        estimator: Any = None,
        variant: str = "auto",
        *,
        connect: bool | str = "auto",
        trunk_step: float | str = "auto",
        weight_decay: float | str = "auto",
        training_length: int | str = "auto",
        max_hidden: int | str = "auto",
        pool_size: int | str = "auto",
        n_networks: int | str = "auto",
        activation: str = "auto",
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        scale: bool = True,
        early_stopping: bool = True,
        cv: Any = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
