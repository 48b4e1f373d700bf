"""The trained vectors of levels."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal

from skcasper import CasperClassifier, CasperRegressor
from skcasper import _tuning as tuning
from skcasper._engine import workers


def slopes(n_rows, n_levels):
    rng = default_rng(0)
    level, x = rng.integers(n_levels, size=n_rows), rng.normal(size=n_rows)
    y = rng.normal(size=n_levels)[level] * x + 0.2 * rng.normal(size=n_rows)
    return pd.DataFrame({"state": [f"s{i}" for i in level], "x": x}), y


@pytest.fixture(scope="module")
def model():
    X, y = slopes(3000, 100)
    return CasperRegressor(n_networks=2, random_state=0).fit(X[:2500], y[:2500])


def test_each_of_many_levels_sets_a_slope(model, monkeypatch):
    X, y = slopes(3000, 100)
    monkeypatch.setattr(tuning, "MIN_VECTOR_ROWS", np.inf)
    control = CasperRegressor(n_networks=2, random_state=0).fit(X[:2500], y[:2500])
    scores = [m.score(X[2500:], y[2500:]) for m in (model, control)]
    assert scores[0] > 0.85 and scores[1] < 0.6


def test_each_of_many_levels_sets_a_class():
    product = default_rng(0).integers(60, size=1500)
    X, y = pd.DataFrame({"product": pd.Categorical(product)}), product % 20
    model = CasperClassifier(n_networks=1, random_state=0).fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) > 0.95


def test_an_unseen_level_gets_about_the_mean_slope(model):
    X = pd.DataFrame({"state": "new", "x": [-1.0, 1.0]})
    assert abs(np.diff(model.predict(X))) < 0.8  # the slopes' spread gives 2


def test_explanations_and_storage_know_of_the_vectors(model):
    X = slopes(50, 100)[0]
    predicted = model.predict(X)
    assert_allclose(model.predict_contributions(X).sum(axis=1), predicted, atol=1e-4)
    moved = model.predict(X.assign(x=X["x"] + 1e-6))
    gradient = model.predict_gradient(X)[:, 1]
    assert_allclose(gradient, (moved - predicted) / 1e-6, atol=1e-2)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), predicted)


def test_a_constraint_holds_for_every_level():
    X, y = slopes(1000, 30)
    model = CasperRegressor(monotonic_cst={"x": 1}, max_hidden=16, random_state=0)
    rise = model.fit(X, y).predict(X.assign(x=X["x"] + 0.5)) - model.predict(X)
    assert rise.min() >= -1e-9 and rise.max() > 0.1


def test_a_number_that_is_a_code_is_found_among_many_columns():
    rng = default_rng(0)
    X, area = rng.normal(size=(3500, 150)), rng.integers(150, size=3500)
    X[:, 70] = 2000 + 3 * area
    y = rng.normal(size=150)[area] + 0.3 * rng.normal(size=3500)
    model = CasperRegressor(max_hidden=8, n_networks=1, random_state=0)
    assert model.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.8


def test_threads_that_share_one_network_give_the_same_model(monkeypatch):
    monkeypatch.setattr(workers, "MUCH_WORK", 0)
    monkeypatch.setattr(tuning, "MAX_TILE_ROWS", 32)
    X, y = slopes(600, 20)
    model = CasperRegressor(
        n_networks=1, max_hidden=256, training_length=8, random_state=0
    )
    expected = model.fit(X, y).predict(X)
    assert model.n_hidden_[0] == 256  # the second block is preconditioned
    with joblib.parallel_config(backend="threading"):
        assert_array_equal(model.set_params(n_jobs=3).fit(X, y).predict(X), expected)


def test_a_gap_that_training_showed_once_is_not_taken_for_a_rare_level():
    rng = default_rng(0)
    town = (20 * rng.random(1500) ** 3).astype(int)
    y = np.log(np.bincount(town))[town] + 0.1 * rng.normal(size=1500)
    X = pd.DataFrame({"town": [f"t{i}" for i in town]})
    X.loc[np.abs(y - y.mean()).argmin(), "town"] = None
    model = CasperRegressor(max_hidden=0, n_networks=1, random_state=0).fit(X, y)
    [predicted] = model.predict(X[X["town"].isna()])
    assert abs(predicted - y.mean()) < 0.2 * y.std()
