"""Warm starts on other rows, and partial_fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.exceptions import NotFittedError

from skcasper import CasperClassifier, CasperRegressor
from skcasper._data import replay
from skcasper._data.hashes import beyond, row_hashes
from skcasper._fit import updates
from skcasper._table.schema import Schema
from skcasper._table.table import Sample
from skcasper._variants.resuming import Previous

SMALL = {"max_hidden": 32, "n_networks": 2, "training_length": 25, "random_state": 0}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def friedman():
    return make_friedman1(3000, 5, noise=1, random_state=0)


def stream(model, X, y, size, **more):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], **more)
    return model


def test_a_hash_tells_rows_and_targets_apart_however_they_are_stored(rng):
    X, y = rng.integers(3, size=(500, 4)) * 1.0, rng.choice(["a", "b"], 500)
    dense, stored = (
        row_hashes(Sample(Schema.fit(m).read(m), y, None))
        for m in (X, sparse.csr_array(X))
    )
    assert_array_equal(dense, stored)
    assert len(set(dense)) == len(set(zip(map(tuple, X), y, strict=True)))
    assert beyond(np.array([7, 5, 7, 7, 1]), np.array([5, 7, 7])).tolist() == [
        0,
        0,
        0,
        1,
        1,
    ]


def test_a_warm_start_learns_a_changed_relation(regressor, X, y):
    model = regressor(warm_start=True).fit(X, y)
    assert model.fit(X + 0.01, -y).score(X, -y) > 0.7


@pytest.mark.parametrize(("factor", "shift"), [(1e4, 0), (1e-4, 0), (1e-3, 1e7)])
def test_a_warm_start_learns_targets_of_another_scale(friedman, factor, shift):
    X, y = friedman
    model = CasperRegressor(warm_start=True, **SMALL).fit(X[:200], y[:200])
    before, y = model.score(X[2000:], y[2000:]), factor * y + shift
    assert model.fit(X[200:400], y[200:400]).score(X[2000:], y[2000:]) > before - 0.03


def test_one_wild_target_in_a_batch_leaves_the_model_and_its_intervals(friedman):
    X, y = friedman
    model = CasperRegressor(**SMALL).fit(X[:300], y[:300])
    before = model.predict_interval(X[:5])
    model.partial_fit(X[300:340], np.r_[1e6, y[301:340]])
    assert_allclose(model.predict_interval(X[:5]), before)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_an_earlier_model_predicts_the_same_on_another_scale(X, y, loss):
    model = CasperRegressor(loss=loss, **SMALL).fit(X, np.exp(y))
    later = Sample(None, 300 * np.exp(y) + 5, np.ones(len(y)))
    target = model._task().extend(model._model.target, later)
    assert target.scale > 100 * model._model.target.scale
    expected = model.predict(X)
    model._model = Previous.adapted(model._model, model._model.schema, target)
    assert_allclose(model.predict(X), expected, atol=1e-3)


@pytest.mark.parametrize("n_rows", [3, 20])
def test_a_warm_start_on_a_few_rows_does_no_harm(friedman, n_rows):
    X, y = friedman
    stored = pickle.dumps(
        CasperRegressor(warm_start=True, **SMALL).fit(X[:1000], y[:1000])
    )
    before = pickle.loads(stored).score(X[2000:], y[2000:])
    for start in range(1000, 1100, 20):
        model = pickle.loads(stored).fit(X[start:][:n_rows], y[start:][:n_rows])
        assert model.score(X[2000:], y[2000:]) > before - 0.005


def test_warm_starts_add_up(friedman):
    X, y = friedman
    model = CasperRegressor(warm_start=True, **SMALL).fit(X[:60], y[:60])
    before = model.score(X[2000:], y[2000:])
    assert model.fit(X[60:400], y[60:400]).score(X[2000:], y[2000:]) > before + 0.05


def test_a_warm_start_on_the_old_rows_and_more_is_a_new_fit(regressor, X, y):
    model = regressor(warm_start=True).fit(X[60:], y[60:]).fit(X, y)
    assert_array_equal(model.predict(X), regressor().fit(X, y).predict(X))


def test_rows_that_were_learnt_do_not_validate_the_model_that_learnt_them(X, y):
    model = (
        CasperRegressor(warm_start=True, **SMALL)
        .fit(X[:80], y[:80])
        .fit(X[40:], y[40:])
    )
    validated = ~np.isnan(model.oob_prediction_)
    assert validated[40:].any() and not validated[:40].any()


@pytest.mark.parametrize(
    "change",
    [
        {"weight_decay": 5.0},
        {"training_length": 3},
        {"activation": "logistic"},
        {"random_state": 1},
        {"cv": 2},
    ],
    ids=str,
)
def test_a_changed_parameter_takes_effect_on_a_warm_start(X, y, change):
    model = CasperRegressor(warm_start=True, **SMALL).fit(X, y)
    expected = CasperRegressor(**SMALL | change).fit(X, y).predict(X)
    assert not np.allclose(model.predict(X), expected)
    assert_array_equal(model.set_params(**change).fit(X, y).predict(X), expected)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "change", [{"categorical_features": [0]}, {"scale": False}], ids=str
)
def test_a_parameter_that_cannot_change_is_named(X, y, method, change):
    model = CasperRegressor(warm_start=True, **SMALL).fit(X, y).set_params(**change)
    with pytest.raises(ValueError, match=f"{next(iter(change))} cannot change"):
        getattr(model, method)(X, y)


def test_batches_end_like_one_fit_and_survive_storage(friedman):
    X, y = friedman
    model = stream(CasperRegressor(**SMALL), X[:300], y[:300], 100)
    model = skops.io.loads(skops.io.dumps(model), trusted=["skcasper.CasperRegressor"])
    stream(model, X[300:700], y[300:700], 100)
    assert_array_equal(
        model.predict(X), CasperRegressor(**SMALL).fit(X[:700], y[:700]).predict(X)
    )


@pytest.mark.parametrize("n_first", [1, 5, 40])
def test_the_first_batch_does_not_settle_how_text_is_read(rng, n_first):
    shop, km = np.arange(200) % 50, np.r_[1100:1140, rng.integers(100, 3000, 160)]
    X = pd.DataFrame(
        {
            "id": [f"r-{i}" for i in range(200)],
            "km": [f"{v:,} km".replace(",", ".") for v in km],
            "x": rng.normal(size=200),
            "shop": [f"s{i}" for i in shop],
            "size": pd.Categorical(rng.integers(3, size=200)),
            "job": [f"{('junior', 'chief')[i % 2]} post {i}" for i in range(200)],
            "flag": pd.arrays.SparseArray(rng.random(200).round(), fill_value=0),
        }
    ).iloc[:, : 7 if n_first == 5 else 6]
    y = rng.normal(size=50)[shop] + km / 1000
    model = CasperRegressor(**SMALL).partial_fit(X[:n_first], y[:n_first])
    model.partial_fit(X[n_first:], y[n_first:])
    assert_allclose(model.predict(X), CasperRegressor(**SMALL).fit(X, y).predict(X))


def test_a_long_stream_goes_on_learning_in_bounded_memory(friedman, monkeypatch):
    monkeypatch.setattr(replay, "MAX_REPLAY_ROWS", 100)
    monkeypatch.setattr(updates, "SEEN_PER_REPLAYED", 5)
    X, y = friedman
    model = stream(CasperRegressor(**SMALL), X[:100], y[:100], 100)
    best = 1 - 1 / y.var()  # the noise has a variance of 1
    first = best - model.score(X[2000:], y[2000:])
    stream(model, X[100:2000], y[100:2000], 100)
    assert best - model.score(X[2000:], y[2000:]) < 0.7 * first
    assert len(model._checkpoint.replay.y) == 100
    assert len(model._checkpoint.seen) <= 500
    assert len(model._model.encoder.steps) < 100


def test_small_batches_wait_until_they_count(X, y):
    model = CasperRegressor(**SMALL).partial_fit(X[:100], y[:100])
    before = model.predict(X)
    assert_array_equal(stream(model, X[100:110], y[100:110], 1).predict(X), before)
    assert model._checkpoint.replay.n_untried == 10
    assert stream(model, X[110:112], y[110:112], 1)._checkpoint.replay.n_untried == 0


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_categories_and_classes_may_come_late(rng, first):
    towns = np.r_[
        rng.choice(["Ayr", "Cork"], 100), rng.choice(["Ayr", "Bath", "Cork"], 200)
    ]
    X, y = (
        pd.DataFrame({"x": rng.normal(size=300), "town": towns}),
        np.char.lower(towns),
    )
    model = getattr(CasperClassifier(**SMALL), first)(X[:100], y[:100])
    stream(model, X[100:], y[100:], 100)
    assert model.classes_.tolist() == ["ayr", "bath", "cork"]
    assert model.score(X, y) == 1


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_rows_of_a_new_class_alone_add_it_to_the_others(rng, method):
    y = np.arange(600) % 3
    X = rng.normal(size=(600, 3)) + 5 * np.eye(3)[y]
    old, new = np.flatnonzero(y < 2)[:200], np.flatnonzero(y == 2)[:100]
    model = CasperClassifier(warm_start=True, **SMALL).fit(X[old], y[old])
    assert getattr(model, method)(X[new], y[new]).score(X[300:], y[300:]) > 0.95


@pytest.mark.parametrize("spell", [pd.Categorical, np.array], ids=["level", "number"])
def test_a_new_region_is_learnt_and_spares_the_others(rng, spell, monkeypatch):
    region = rng.integers(5, size=1200)
    X = pd.DataFrame({"region": spell(region), "x": rng.normal(size=1200)})
    y = 3 * (region * 2 % 5) + X["x"] + 0.3 * rng.normal(size=1200)
    old, new = (np.flatnonzero(own[:800]) for own in (region < 4, region == 4))
    stored = pickle.dumps(CasperRegressor(**SMALL).fit(X.iloc[old], y[old]))

    def updated():
        return pickle.loads(stored).partial_fit(X.iloc[new], y[new])

    model = updated()
    assert model.score(X[800:], y[800:]) > 0.98
    assert len(model.oob_prediction_) == len(new)
    monkeypatch.setattr(updates, "_is_contradicted", lambda *args: True)
    assert updated().score(X[800:], y[800:]) < 0.9


def test_rows_that_come_again_leave_the_model_and_its_figures(X, y):
    model = CasperRegressor(**SMALL).fit(X, y)
    score, bounds = model.oob_score_, model.predict_interval(X)
    for _ in range(3):
        model.partial_fit(X, y)
    assert model.oob_score_ == score
    assert_array_equal(model.predict_interval(X), bounds)


def test_a_discrete_table_follows_a_change_in_its_shares(rng):
    X = rng.integers(2, size=(1000, 1))
    first, later = (rng.random(1000) < share for share in (0.2, 0.8))
    model = CasperClassifier(**SMALL).fit(X, first).partial_fit(X, later)
    assert model.predict_proba(X)[:, 1].mean() > 0.6


def test_a_later_batch_of_ids_is_refused_as_in_fit(X, c):
    model = CasperClassifier(**SMALL).partial_fit(X, c)
    with pytest.raises(ValueError, match="looks like an ID"):
        model.partial_fit(X + 1, np.arange(len(X)))


def test_a_late_class_of_one_row_leaves_the_other_probabilities(X, c):
    model = CasperClassifier(**SMALL).fit(X, 2 * c)
    before = model.predict_proba(X)
    after = model.partial_fit(X[:1] + 1, [1]).predict_proba(X)
    assert_allclose(after[:, [0, 2]], before, atol=1e-3)


def test_the_first_batch_may_have_one_class_if_the_classes_are_named(X, c):
    rows = np.argsort(c)
    model = CasperClassifier(**SMALL).partial_fit(
        X[rows[:30]], c[rows[:30]], classes=[0, 1, 2]
    )
    assert model.predict_proba(X).shape == (120, 3)
    assert model.partial_fit(X[rows[30:]], c[rows[30:]]).score(X, c) > 0.8
    assert model.classes_.tolist() == [0, 1, 2]


def test_sparse_batches_are_kept_sparse_and_stored(rng):
    X = sparse.csr_array(
        sparse.hstack([sparse.eye(200, 600), rng.normal(size=(200, 1))])
    )
    y = X[:, [600]].toarray()[:, 0]
    model = pickle.loads(
        pickle.dumps(CasperRegressor(**SMALL).partial_fit(X[:100], y[:100]))
    )
    model = pickle.loads(pickle.dumps(model.partial_fit(X[100:], y[100:])))
    assert model.score(X, y) > 0.9
    assert sparse.issparse(model._checkpoint.replay.numbers)


def test_a_batch_is_copied_and_a_bad_one_changes_nothing(X, y, c):
    model, buffer = CasperClassifier(**SMALL), X.copy()
    with pytest.raises(ValueError, match="1 class"):
        model.partial_fit(X, c * 0)
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = pickle.dumps(model.partial_fit(buffer, c))
    buffer[:] = 0
    for args, message in [
        ((X[:2, :2], c[:2]), "2 features"),
        ((X[:2], ["a", "b"]), "one type"),
        ((X[:2], np.eye(2)), "shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*args)
    assert pickle.dumps(model) == before


def test_only_the_default_has_partial_fit():
    assert not hasattr(CasperRegressor("casper"), "partial_fit")


def test_every_variant_of_the_classifier_goes_on(classifier, X, c):
    model = classifier(warm_start=True).fit(X[:60], c[:60]).fit(X[60:], c[60:])
    assert model.score(X, c) > 0.8


def test_a_warm_start_that_can_learn_nothing_says_so(X, y):
    model = CasperRegressor(warm_start=True, **SMALL).fit(X, y)
    before = model.predict(X)
    with pytest.warns(UserWarning, match="Only 0 of these rows are new"):
        model.set_params(weight_decay=9.0).fit(X[:60], y[:60])
    assert_array_equal(model.predict(X), before)


def test_codes_may_be_all_digits_in_the_first_batch(rng):
    k = np.r_[rng.integers(3, size=100), rng.integers(6, size=200)]
    X = pd.DataFrame({"c": np.array(["101", "102", "103", "A1", "B2", "C3"])[k]})
    y = rng.normal(size=6)[k] + 0.01 * rng.normal(size=300)
    for first in ("partial_fit", "fit"):
        model = getattr(CasperRegressor(**SMALL), first)(X[:100].astype(int), y[:100])
        assert model.partial_fit(X[100:], y[100:]).score(X, y) > 0.95


@pytest.mark.parametrize("stored", [False, True])
def test_a_stream_of_dates_may_start_on_the_first_of_a_month(stored):
    days = pd.date_range("2024-01-01", periods=20).repeat(10)
    X, y = pd.DataFrame({"day": days.strftime("%m/%d/%Y")}), np.arange(200) // 10
    model = CasperRegressor(max_hidden=0)
    for rows in np.split(np.arange(200), [10, 100]):
        model.partial_fit(X.iloc[rows], y[rows])
        model = pickle.loads(pickle.dumps(model)) if stored else model
    assert model.column_types_ == {"day": "date (m/d/y)"}
    assert model.score(X, y) > 0.95


def test_a_level_may_come_once_in_each_batch(rng):
    shop = np.r_[np.arange(80) % 40, 40 + np.arange(160) % 40]
    X = pd.DataFrame({"shop": [f"s{i}" for i in shop], "x": rng.normal(size=240)})
    model = CasperRegressor(max_hidden=0).fit(X[:80], X["x"][:80])
    stream(model, X[80:], X["x"][80:], 40)
    assert model.column_types_["shop"] == "category of 80 levels"


def test_a_stored_stream_keeps_what_its_text_has_taught(rng):
    chosen = rng.integers(100, size=(900, 4))
    X = pd.DataFrame({"note": [" ".join(f"w{i}" for i in row) for row in chosen]})
    y = rng.normal(size=100)[chosen].sum(axis=1)
    model = CasperRegressor(max_hidden=0, random_state=0).partial_fit(X[:600], y[:600])
    stored = pickle.dumps(model)
    assert not any(note.encode() in stored for note in X["note"])
    model = pickle.loads(stored).partial_fit(X[600:700], y[600:700])
    assert model.score(X[700:], y[700:]) > 0.9


def test_the_splits_of_a_warm_start_know_only_the_given_rows(X, y):
    model = CasperRegressor(warm_start=True, **SMALL).fit(X[:60], y[:60])
    model.set_params(cv=[(range(40), [70])])
    with pytest.raises(ValueError, match="positions from 0 to 59"):
        model.fit(X[60:] + 2, y[60:])
