"""Faults that users of similar estimators report, under every variant."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

from skcasper import CasperClassifier, CasperRegressor
from skcasper._engine.growth import Growth


@pytest.mark.parametrize(("a", "b"), [(5e4, 3e5), (1e-9, 0), (1, 1e9)])
def test_unscaled_target(regressor, X, y, a, b):
    assert regressor().fit(X, a * y + b).score(X, a * y + b) > 0.7


@pytest.mark.parametrize("size", [1e-160, 1e-20, 1e20, 1e160])
def test_tiny_and_huge_values(regressor, X, y, size):
    model = regressor().fit(X * [size, 1, 1], y * size)
    assert r2_score(y, model.predict(X * [size, 1, 1]) / size) > 0.7
    assert model.oob_score_ > 0.4


def test_overflow_is_named(regressor, X, y):
    with pytest.raises(ValueError, match="large values"):
        regressor(scale=False).fit(X * 1e160, y)
    with pytest.raises(ValueError, match="large values"):
        regressor(scale=False).fit(X, y * 1e160)


@pytest.mark.parametrize("scale", [True, False])
def test_constant_columns_have_no_influence(regressor, X, y, scale):
    Z = np.c_[X, np.where(y > 0, 0.1 + 0.2, 0.3), np.full(120, np.nan)]
    model = regressor(scale=scale).fit(Z, y)
    assert_array_equal(model.predict(Z), model.predict(np.c_[X, np.full((120, 2), 50)]))


def test_nothing_varies(regressor, X, y):
    assert_allclose(regressor().fit(X, np.full(120, 7e-9)).predict(X), 7e-9, rtol=0.01)
    if hasattr(regressor(), "estimator"):
        with pytest.raises(ValueError, match="Every column of X is constant"):
            regressor().fit(X * 0, y)
    else:
        assert_allclose(regressor().fit(X * 0, y).predict(X), y.mean(), atol=0.2)


def test_string_labels(classifier, X, c):
    labels = np.array(["stay", "churn"], dtype=object)[c]
    assert classifier().fit(X, labels).score(X, labels) > 0.8


def test_rare_classes(classifier, X, c):
    labels = c * 10 + 3
    labels[0] = 99
    model = classifier().fit(X, labels)
    assert model.classes_.tolist() == [3, 13, 99]
    assert model.predict_proba(X).shape == (120, 3)
    assert np.isnan(model.oob_decision_function_[0]).all()  # it never left training
    assert classifier().fit(X, np.arange(120) == 0).predict(X)[1:].mean() < 0.05


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("kind", ["regressor", "classifier"])
def test_warm_start_budget_is_a_total(
    regressor, classifier, X, y, c, kind, early_stopping
):
    make, target = (regressor, y) if kind == "regressor" else (classifier, c)
    warm = make(warm_start=True, max_hidden=3, early_stopping=early_stopping)
    warm.fit(X, target).set_params(max_hidden=6).fit(X, target)
    cold = make(max_hidden=6, early_stopping=early_stopping).fit(X, target)
    method = "predict" if kind == "regressor" else "predict_proba"
    assert_allclose(getattr(warm, method)(X), getattr(cold, method)(X))
    assert warm.n_iter_ == cold.n_iter_
    assert warm.n_hidden_.max() <= 6


def test_zero_weights(regressor, X, y):
    weight = np.arange(120) < 15
    model = regressor().fit(X, np.where(weight, y, 1e60), sample_weight=weight)
    assert_allclose(model.predict(X), regressor().fit(X[:15], y[:15]).predict(X))


def test_class_with_no_weight(classifier, X, c):
    labels = np.where(np.arange(120) < 20, -1, c)
    model = classifier().fit(X, labels, sample_weight=labels >= 0)
    expected = classifier().fit(X[20:], c[20:]).predict_proba(X)
    assert_allclose(model.predict_proba(X), np.c_[np.zeros(120), expected], atol=1e-12)


@pytest.mark.parametrize("dtype", ["category", "string", "Int64", "boolean"])
def test_nullable_dtypes(classifier, X, c, dtype):
    frame = pd.DataFrame(X, columns=list("abc")).convert_dtypes()
    frame.iloc[3, 2] = pd.NA
    labels = pd.Series(c).astype(dtype)
    model = classifier().fit(frame, labels)
    assert model.score(frame, labels) > 0.8
    assert model.classes_.dtype.kind != "f"


@pytest.mark.parametrize("scale", [True, False])
def test_saturated_probabilities(classifier, X, y, scale):
    model = classifier(scale=scale).fit(X, np.digitize(y, [-0.5, 0.5]))
    assert_allclose(model.predict_proba(X * 1e4).sum(axis=1), 1)
    assert np.isfinite(model.predict_log_proba(X * 1e4)).all()
    assert model.decision_function(X).shape == (120, 3)


def test_extrapolation_is_bounded(regressor, X, y):
    assert abs(regressor().fit(X, y).predict([[0, 0, 1e6]])[0]) < 10 * np.ptp(y)


def test_without_scaling_the_linear_part_is_free(X):
    model = CasperRegressor(scale=False, random_state=0).fit(X, 2 * X[:, 0])
    assert model.predict([[1e3, 0, 0]])[0] == pytest.approx(2e3, rel=1e-3)


def test_one_wild_training_value_does_not_flatten_its_column(regressor, X, y):
    Z = X.copy()
    Z[0, 0] = 1e12
    assert regressor().fit(Z, y).score(X[1:], y[1:]) > 0.3


@pytest.mark.parametrize("warm_start", [False, True])
def test_an_interrupted_fit_changes_nothing(regressor, X, y, monkeypatch, warm_start):
    fitted, fresh = regressor(warm_start=warm_start).fit(X, y), regressor()
    before = fitted.predict(X)

    def interrupt(self, run):
        raise KeyboardInterrupt

    monkeypatch.setattr(Growth, "refit", interrupt)
    for model in (fitted, fresh):
        with pytest.raises(KeyboardInterrupt):
            model.fit(X if warm_start else X[:, :2], -y)
    assert_array_equal(fitted.predict(X), before)
    assert not hasattr(fresh, "n_features_in_")
    with pytest.raises(NotFittedError):
        fresh.predict(X)


@pytest.mark.parametrize(
    "params",
    [
        {"variant": "cascor"},
        {"weight_decay": -1},
        {"weight_decay": np.nan},
        {"training_length": 0},
        {"max_hidden": 2.5},
        {"max_hidden": None},
        {"pool_size": True},
        {"n_networks": "many"},
        {"activation": "swish"},
        {"loss": "hinge"},
        {"quantile": 1.0, "loss": "quantile"},
        {"categorical_features": "all"},
        {"categorical_features": [7]},
        {"categorical_features": ["age"]},
        {"scale": "yes"},
        {"max_time": -1},
        {"n_jobs": 0},
        {"random_state": "seed"},
        {"verbose": -1},
        {"max_hidden": 10**7, "early_stopping": False},
        {"max_hidden": 10**7, "early_stopping": False, "variant": "s_casper"},
        {"n_networks": 10**9},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params, X, y):
    with pytest.raises(ValueError, match=next(iter(params))):
        CasperRegressor(**params).fit(X, y)


def test_bad_data_is_named(X, y, c):
    holed = np.r_[y[:-1], np.nan]
    for model, args, extra, message in [
        (CasperRegressor(), (X, y[1:]), {}, "120 rows and y has 119"),
        (CasperRegressor(), (X + [0, np.inf, 0], y), {}, "infinity, in column 'x1'"),
        (CasperRegressor(), (X, abs(y) + np.inf), {}, "y contains infinity"),
        (CasperRegressor(), (X, holed), {}, "missing value, first in row 119"),
        (CasperRegressor(), (X, [*y[1:], None]), {}, "missing value"),
        (CasperRegressor(), (X, np.ma.masked_less(y, 0)), {}, "missing value"),
        (CasperRegressor(), (X, ["a"] * 120), {}, "must hold numbers"),
        (CasperRegressor(), (X, None), {}, "y is None"),
        (CasperRegressor(), (X, y, -c), {}, "negative"),
        (CasperRegressor(), (X, y), {"X_val": X}, "together"),
        (CasperRegressor(), (X, y), {"X_val": X[:, :2], "y_val": y}, "2 features"),
        (CasperRegressor(), (X, y), {"X_val": X, "y_val": X}, "y_val has 3 columns"),
        (CasperRegressor(loss="poisson"), (X, y), {}, "non-negative"),
        (CasperClassifier(), (X, y), {}, "use a regressor"),
        (CasperClassifier(), (X, np.arange(120)), {}, "ID column"),
        (CasperClassifier(), (X, ["a", "b", np.nan] * 40), {}, "missing value"),
        (CasperClassifier(), (X, ["a", 1] * 60), {}, "mixes"),
        (CasperClassifier(), (X, c * 0), {}, "1 class"),
        (CasperClassifier(), (X, c), {"X_val": X, "y_val": c + 1}, r"labels \[2\]"),
        (CasperClassifier(class_weight={"yes": 2}), (X, c), {}, "class_weight"),
        (CasperClassifier(class_weight={0: -1}), (X, c), {}, "class_weight"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*args, **extra)
