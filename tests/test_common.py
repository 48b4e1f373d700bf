"""scikit-learn's own checks, and use inside its meta-estimators."""

import matplotlib
import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, StackingRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, cross_val_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skcasper import (
    CasperClassifier,
    CasperRegressor,
    CompositeCasperClassifier,
    CompositeCasperRegressor,
)
from skcasper.metrics import neg_fvu_scorer

matplotlib.use("agg")

ESTIMATORS = [
    cls(variant, **params)
    for cls in (CasperRegressor, CasperClassifier)
    for variant, params in {
        "auto": {"max_hidden": 8, "training_length": 15, "n_networks": 2},
        "casper": {"max_hidden": 2},
        "s_casper": {"max_hidden": 1, "training_length": 20},
        "sp_casper": {"max_hidden": 1, "training_length": 20, "pool_size": 2},
    }.items()
] + [
    cls(
        mlp(hidden_layer_sizes=(5,), learning_rate_init=0.1, max_iter=30, tol=0.1),
        variant,
        **params,
    )
    for cls, mlp in [
        (CompositeCasperRegressor, MLPRegressor),
        (CompositeCasperClassifier, MLPClassifier),
    ]
    for variant, params in {
        "auto": {"max_hidden": 4, "training_length": 10, "n_networks": 2},
        "ma": {"max_hidden": 1, "training_length": 1},
    }.items()
]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [ESTIMATORS[i] for i in (0, 4, 8, 10)])
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_grid_search_over_d_and_l_in_a_pipeline(regressor, X, y):
    pipeline = Pipeline([("scale", StandardScaler()), ("net", regressor())])
    grid = {"net__weight_decay": [1e-3, 1e4], "net__training_length": [3, 30]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring=neg_fvu_scorer).fit(X, y)
    assert search.best_score_ > -0.4
    assert len(set(search.cv_results_["mean_test_score"])) >= 3


def test_cross_validation(classifier, X, c):
    pipeline = make_pipeline(StandardScaler(), classifier())
    assert cross_val_score(pipeline, X, c, cv=2).mean() > 0.7


def test_validation_rows_are_routed_through_a_pipeline(X, y):
    X = 1000 + X
    steps = [("scale", StandardScaler()), ("net", CasperRegressor(max_hidden=8))]
    val = {"X_val": X[90:], "y_val": y[90:]}
    with config_context(enable_metadata_routing=True):
        model = Pipeline(steps, transform_input=["X_val"]).fit(X[:90], y[:90], **val)
        assert model[-1].oob_score_ == pytest.approx(model.score(X[90:], y[90:]), 1e-4)
        with pytest.warns(UserWarning, match="transform_input"):
            Pipeline(steps, transform_input=[]).fit(X[:90], y[:90], **val)


def test_inspection(X, y):
    model = CasperRegressor(random_state=0).fit(X, y)
    importance = permutation_importance(model, X, y, random_state=0).importances_mean
    assert importance[2] < 0.01 < 0.3 < importance[:2].min()
    result = PartialDependenceDisplay.from_estimator(model, X, [0]).pd_results[0]
    slope, _ = np.polyfit(result.grid_values[0], result.average[0], 1)
    assert slope == pytest.approx(1, abs=0.05)


def test_meta_estimators(X, y, c):
    small = {"max_hidden": 8, "n_networks": 2, "random_state": 0}
    net, classes = CasperRegressor(**small), CasperClassifier(**small)
    grid = {"weight_decay": [1e-3, 1e-2, 1e3]}
    for model, target in [
        (CalibratedClassifierCV(classes, cv=2), c),
        (BaggingClassifier(classes, 2, random_state=0), c),
        (BaggingRegressor(net, 2, random_state=0), y),
        (StackingRegressor([("net", net), ("ridge", Ridge())], cv=2), y),
        (HalvingGridSearchCV(net, grid, cv=2, random_state=0), y),
    ]:
        assert model.fit(X[:90], target[:90]).score(X[90:], target[90:]) > 0.8, model
