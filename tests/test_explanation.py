import calendar
import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import quick
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from stored_cases import cases

from skcasper import CasperClassifier, CasperRegressor

FORMAT_1 = Path(__file__).parent / "data" / "format_1_kinds.pkl.gz"


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def raw_scores(model, X):
    logged = getattr(model, "loss", "") == "poisson"
    return np.log(model.predict(X)) if logged else scores(model, X)


def assert_explained(model, X, step=1e-6):
    """Hold contributions against the raw scores, and gradients against differences."""
    parts, gradient = model.predict_contributions(X), model.predict_gradient(X)
    assert parts.shape[:2] == (X.shape[0], X.shape[1] + 1)
    assert_allclose(parts.sum(axis=1), raw_scores(model, X), rtol=1e-7, atol=1e-7)
    assert np.ptp(parts[:, -1], axis=0).max() == 0

    X = X.toarray() if sparse.issparse(X) else X
    table = pd.DataFrame(X)
    for j in np.flatnonzero(table.dtypes == "float64")[[0, 1, -2, -1]]:
        ends = []
        for shift in (step, -step):
            moved = table.copy()
            moved.iloc[:, j] += shift
            ends.append(
                scores(model, moved if hasattr(X, "iloc") else moved.to_numpy())
            )
        expected = (ends[0] - ends[1]) / (2 * step)
        expected[table.iloc[:, j].isna()] = np.nan
        assert_allclose(gradient[:, j], expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", cases())
def test_every_kind_of_model_is_explained(name):
    model, X, y = cases()[name]
    assert_explained(model.fit(X, y), X)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.min() >= 0
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(
        restored.predict_contributions(X), model.predict_contributions(X)
    )


def test_format_1_is_explained_but_has_no_importances():
    for name, (model, *_) in pickle.loads(
        gzip.decompress(FORMAT_1.read_bytes())
    ).items():
        assert_explained(model, cases()[name][1])
        with pytest.raises(AttributeError, match="format 1"):
            model.feature_importances_  # noqa: B018


def test_a_table_with_every_encoding():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 600))
    X = pd.DataFrame(
        {
            "a": a,
            "twin": np.where(b > 1, np.nan, a + 0.3 * b),
            "level": rng.choice(list("abcdefghijklmnop"), 600),
            "day": pd.Timestamp("2020")
            + pd.to_timedelta(rng.integers(900, size=600), "D"),
            "note": [" ".join(rng.choice(list(calendar.month_name), 3)) for _ in a],
            "whole": rng.integers(6, size=600).astype(float),
            "tail": np.exp(3 * rng.normal(size=600)),
        }
    )
    y = np.sin(2 * a) + b + X["whole"] % 2 + X["tail"] / 1000
    model = CasperRegressor(n_networks=2, max_hidden=40, random_state=0).fit(X, y)
    used = set(model._model.encoder.steps)
    assert used >= {"imputed", "tails", "whitened", "calendar", "text 0", "effects"}
    assert_explained(model, X, step=1e-8)  # the tail's small values lie close together
    assert np.isnan(model.predict_gradient(X)[:, 2:5]).all()


@pytest.fixture(scope="module")
def additive():
    X = np.random.default_rng(0).uniform(-2, 2, (1000, 5))
    terms = np.c_[3 * X[:, 0], X[:, 1] ** 2, np.sin(2 * X[:, 2]), 0 * X[:, 3:]]
    model = CasperRegressor(n_networks=2, random_state=0).fit(X, 50 + terms.sum(axis=1))
    return model, X, terms


def test_contributions_are_the_terms_of_an_additive_function(additive):
    model, X, terms = additive
    parts = model.predict_contributions(X)
    assert (
        np.abs(parts[:, :-1] - (terms - terms.mean(axis=0))).mean(axis=0).max() < 0.15
    )
    assert np.abs(parts[:, 3:5]).mean() < 0.01
    assert parts[0, -1] == pytest.approx(model.predict(X).mean(), abs=0.3)
    sizes = np.abs(terms - terms.mean(axis=0)).mean(axis=0)
    assert_allclose(model.feature_importances_, sizes / sizes.sum(), atol=0.03)


def test_a_row_is_explained_alike_in_any_batch(additive):
    model, X, _ = additive
    for method in (model.predict_contributions, model.predict_gradient):
        assert_allclose(method(X)[-1], method(X[-1:])[0], atol=1e-9)


def test_the_ceiling_of_a_log_link_is_explained(X):
    y = np.random.default_rng(0).poisson(np.exp(1 + X[:, 0] - X[:, 1]))
    model = quick("Regressor", "auto", loss="poisson", max_hidden=0).fit(X, y)
    capped = model.predict(9 * X) > 2.999 * y.max()
    assert capped.any()
    assert_explained(model, 9 * X)


def test_a_class_without_weight_has_only_a_base_value(X, y):
    labels = np.digitize(y, [-1, 1])
    model = quick("Classifier", "auto").fit(X, labels, labels != 1)
    parts = model.predict_contributions(X)
    assert_allclose(parts.sum(axis=1), model.decision_function(X))
    assert not parts[:, :-1, 1].any()


def test_a_constant_model_has_no_favourite(X):
    model = quick("Regressor", "auto").fit(0 * X, np.arange(120) % 2)
    assert_allclose(model.feature_importances_, 1 / 3)
    assert not model.predict_gradient(X).any()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_columns_are_selected(convert):
    rng = np.random.default_rng(0)
    X = rng.random((1500, 40)) * (rng.random((1500, 40)) < 0.05)
    y, model = X[:, 3] - X[:, 17], quick("Regressor", "auto")
    for selector in (
        SelectFromModel(model, max_features=2),
        RFE(model, n_features_to_select=2, step=0.5),
    ):
        assert selector.fit(convert(X), y).get_support(indices=True).tolist() == [3, 17]


def test_networks_can_be_read_but_not_changed(X, y):
    frame = pd.DataFrame(X, columns=list("abc"))
    model = CasperRegressor("casper", max_hidden=2, scale=False, early_stopping=False)
    (branch,) = model.set_params(random_state=0).fit(frame, y).networks_
    assert branch.input_names == ("bias", "a", "b", "c")
    assert (branch.name, branch.blocks) == ("casper", ((1, "sigmoid"),) * 2)
    sources = np.c_[np.ones(120), X]
    for unit in branch.weights[0].T:
        z = sources @ unit[: sources.shape[1]]
        sources = np.c_[sources, np.tanh(z / 2) / 2]
    assert_allclose(branch.share * z, model.predict(frame), atol=1e-5)
    with pytest.raises(ValueError, match="read-only"):
        branch.weights[0] = 0


def test_every_input_has_a_name_of_its_own(additive):
    for branch in additive[0].networks_:
        n_hidden = sum(width for width, _ in branch.blocks)
        assert len(set(branch.input_names)) + n_hidden == branch.weights.shape[1]


@pytest.mark.parametrize("name", ["networks_", "feature_importances_"])
def test_nothing_is_explained_before_a_fit(name):
    with pytest.raises(NotFittedError):
        getattr(CasperClassifier(), name)


def test_near_copies_share_their_credit():
    rng = np.random.default_rng(0)
    heat, flow = rng.normal(size=(2, 1000))
    X = np.c_[heat[:, None] + rng.normal(0, 0.02, (1000, 5)), flow]
    y = 2 * heat + 2 * np.tanh(flow) + rng.normal(0, 0.7, 1000)
    model = CasperRegressor(random_state=0).fit(X, y)
    assert_allclose(model.predict_gradient(X)[:, :5].mean(axis=0), 0.4, atol=0.2)
