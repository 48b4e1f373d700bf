"""Groups, the user's splits and repeated rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcasper import CasperClassifier, CasperRegressor
from skcasper._data.duplicates import order_rows
from skcasper._data.folds import random_folds
from skcasper._data.smote import NONE, smote_regions
from skcasper._engine.losses import SquaredError
from skcasper._table.schema import Schema

SMALL = {"max_hidden": 16, "training_length": 20, "random_state": 0}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def grouped(rng):
    """Return rows in groups of 6, of which nothing carries over to a new group."""
    groups = np.arange(40).repeat(6)
    X = rng.normal(size=(40, 3))[groups] + 0.01 * rng.normal(size=(240, 3))
    return X, rng.normal(size=40)[groups], groups


def fold_of_each_row(X, y, groups=None):
    table, y = Schema.fit_read(X, y=y)[1], np.array([y], "f")
    order = order_rows(table, y, np.ones(len(X)), 0, groups)
    held, folds = (
        random_folds(order, y[0], SquaredError(), 4, np.ones(len(X), bool)).val,
        y[0] * 0,
    )
    for fold, rows in enumerate(held):
        folds[rows] = fold
    return pd.Series(folds[order.representatives])


@pytest.mark.parametrize("n_columns", [1, 3])
@pytest.mark.parametrize("same_y", [True, False])
def test_copies_of_continuous_rows_share_a_fold(rng, n_columns, same_y):
    source = np.arange(60).repeat(rng.integers(1, 30, 60))
    y = rng.normal(size=len(source))[source if same_y else slice(None)]
    folds = fold_of_each_row(rng.normal(size=(60, n_columns))[source], y)
    assert (folds.groupby(source).nunique() == 1).all()
    assert folds.nunique() == 4


@pytest.mark.parametrize("kind", ["numbers", "product", "items", "keys"])
def test_every_fold_sees_each_pattern_of_a_discrete_table(rng, kind):
    k = np.arange(120) % 30
    X = {
        "numbers": k[:, None],
        "product": np.c_[k % 2, k % 3, k % 5],
        "items": pd.DataFrame({"item": pd.Categorical(k), "grams": rng.random(30)[k]}),
        "keys": pd.DataFrame({"a": k // 2, "b": k % 17, "c": k % 7}, dtype="category"),
    }[kind]
    assert (fold_of_each_row(X, k).groupby(k).nunique() == 4).all()


def test_the_sales_of_many_items_are_no_copies(rng):
    k = np.arange(800) % 200
    X = pd.DataFrame({"item": [f"i{i}" for i in k], "price": rng.random(200)[k]})
    assert (fold_of_each_row(X, rng.normal(size=800)).groupby(k).nunique() == 4).all()


def test_every_fold_sees_a_spike_in_a_continuous_column(rng):
    x = rng.normal(size=200).clip(0)
    assert fold_of_each_row(x[:, None], x)[x == 0].nunique() == 4


def test_a_group_shares_a_fold(rng):
    groups = rng.integers(30, size=400)
    folds = fold_of_each_row(
        rng.integers(3, size=(400, 2)), rng.normal(size=400), groups
    )
    assert (folds.groupby(groups).nunique() == 1).all()
    assert folds.value_counts().min() > 80


def test_a_price_list_is_learnt():
    X, y = (
        pd.DataFrame({"item": [f"sku {i}" for i in range(25)] * 3}),
        np.arange(75) % 25 * 7.0,
    )
    assert CasperRegressor(random_state=0).fit(X, y).score(X, y) > 0.9


def test_a_weight_is_any_number_of_copies_and_only_its_ratios_matter(X, c, rng):
    counts, model = rng.integers(1, 25, 120), CasperClassifier(**SMALL)
    expected = model.fit(X.repeat(counts, 0), c.repeat(counts)).predict_proba(X)
    assert_array_equal(model.fit(X, c, counts).predict_proba(X), expected)
    assert_allclose(model.fit(X, c, counts / 8).predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("counts", [(2, 2), (2, 3), (1, 4)], ids=str)
def test_copies_do_not_turn_text_and_ids_into_categories(rng, counts):
    y, counts = rng.integers(2, size=160), rng.choice(counts, 120)
    mail = [f"u{i}@{('north', 'south')[k]}.example" for i, k in enumerate(y)]
    X = pd.DataFrame({"x": rng.random(160), "mail": mail})
    X["id"] = [f"r-{i}" for i in range(160)]
    rows, model = np.arange(120).repeat(counts), CasperRegressor(**SMALL)
    expected = model.fit(X[:120], y[:120], counts).predict(X)
    assert model.fit(X.iloc[rows], y[rows]).score(X[120:], y[120:]) > 0.9
    assert_allclose(model.predict(X), expected, atol=1e-6)


def test_groups_keep_the_score_honest(regressor, grouped):
    X, y, groups = grouped
    assert regressor().fit(X, y, groups=groups.astype(str)).oob_score_ < 0.3


def test_groups_may_be_pairs(grouped):
    X, y, groups = grouped
    pairs = pd.MultiIndex.from_arrays([groups // 5, groups % 5])
    assert CasperRegressor(**SMALL).fit(X, y, groups=pairs).oob_score_ < 0.3


def test_a_target_encoding_does_not_leak_within_a_group(grouped):
    _, y, groups = grouped
    X = pd.DataFrame({"patient": pd.Categorical(groups)})
    model = CasperRegressor(**SMALL)
    assert (
        model.fit(X, y, groups=groups).oob_score_
        < 0.2
        < 0.9
        < model.fit(X, y).oob_score_
    )


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3)], ids=str)
def test_groups_are_routed_through_a_pipeline_and_a_search(grouped, cv):
    X, y, groups = grouped
    pipeline = make_pipeline(StandardScaler(), CasperRegressor(cv=cv, **SMALL))
    expected = pipeline.fit(X, y, casperregressor__groups=groups)[-1].oob_score_
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, {}, cv=GroupKFold(2)).fit(X, y, groups=groups)
    assert search.best_estimator_[-1].oob_score_ == expected < 0.3


@pytest.mark.parametrize("variant", ["auto", "s_casper"])
def test_the_newest_rows_validate_and_are_then_learnt(rng, variant):
    X = np.c_[np.linspace(0, 1, 300), rng.normal(size=300)]
    y = X[:, 1] + 8 * (X[:, 0] - 0.75).clip(0)
    model = CasperRegressor(
        variant, cv=TimeSeriesSplit(3), max_hidden=2, random_state=0
    ).fit(X, y)
    assert_array_equal(np.isnan(model.oob_prediction_), np.arange(300) < 75)
    before, after = (
        np.abs(p - y)[-30:].mean() for p in (model.oob_prediction_, model.predict(X))
    )
    assert after < 0.8 * before


def test_the_test_rows_of_splits_are_learnt_however_noisy_the_table(rng):
    X = rng.normal(size=(1200, 6))
    y = np.abs(X[:, 0]) + rng.normal(size=1200)
    model = CasperRegressor(cv=4, n_networks=1, random_state=0).fit(X, y)
    assert model.history_["stop"][model.history_["selected"]].tolist() == ["overfit"]
    assert model.n_iter_ > model.history_["n_epochs"].sum()


def test_fewer_networks_than_splits_take_the_last_ones(X, y):
    model = CasperRegressor(cv=TimeSeriesSplit(5), n_networks=2, **SMALL).fit(X, y)
    assert_array_equal(np.isnan(model.oob_prediction_), np.arange(120) < 80)


def test_splits_may_overlap_or_be_a_single_pair(X, y):
    for cv in (
        ShuffleSplit(3, test_size=0.5, random_state=0),
        [(range(90), range(90, 120))],
    ):
        assert CasperRegressor(cv=cv, random_state=0).fit(X, y).oob_score_ > 0.9


@pytest.mark.parametrize(
    ("params", "groups", "message"),
    [
        ({"cv": [([0, 1], [1, 2])]}, None, "both trains and tests on row 1"),
        ({"cv": [([0, 1], [])]}, None, "no test rows"),
        ({"cv": [([0, 1], [500])]}, None, "from 0 to 119"),
        ({"cv": [([0.5], [2])]}, None, "training rows of split 0"),
        ({"cv": [[0, 1, 2]]}, None, "not a pair"),
        ({"cv": []}, None, "no split"),
        ({"cv": KFold(101)}, None, "more than 100"),
        ({"cv": "folds"}, None, "cv"),
        ({"cv": GroupKFold(2)}, None, "groups"),
        ({"cv": 3, "early_stopping": False}, None, "early_stopping"),
        ({}, np.zeros(120), "1 group"),
        ({"n_networks": 4}, np.arange(120) % 3, "3 group"),
        ({}, np.arange(7), "shape"),
        ({}, [*range(119), None], "missing value, first in row 119"),
    ],
)
def test_a_bad_split_is_named(X, y, params, groups, message):
    with pytest.raises(ValueError, match=message):
        CasperRegressor(**params).fit(X, y, groups=groups)


def test_validation_targets_on_another_scale_are_refused(X, y):
    with pytest.raises(ValueError, match="transform y_val"):
        CasperRegressor().fit(X, y, X_val=X, y_val=1000 + 50 * y)


@st.composite
def small_tables(draw):
    """Draw discrete or continuous rows, which may be repeated and weighted."""
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    n_rows, n_levels = (
        draw(st.integers(4, 50)),
        draw(st.sampled_from([2, 7, 30, 10**6])),
    )
    X = rng.integers(n_levels, size=(n_rows, draw(st.integers(1, 3))))
    y = draw(st.sampled_from([0, 1])) * np.sin(X[:, 0]) + rng.standard_t(2, n_rows)
    rows = np.arange(n_rows).repeat(
        rng.integers(1, draw(st.sampled_from([2, 4, 9])), n_rows)
    )
    weight = rng.lognormal(sigma=draw(st.sampled_from([0, 2])), size=len(rows))
    return X[rows], y[rows], weight, draw(st.sampled_from([None, [0]]))


@settings(max_examples=25)
@given(small_tables())
def test_a_model_is_never_worse_than_a_constant_on_its_own_rows(table):
    X, y, weight, categorical = table
    params = SMALL | {"categorical_features": categorical}
    assert CasperRegressor(**params).fit(X, y, weight).score(X, y, weight) > -1e-6
    c = y > np.median(np.unique(y))
    proba = CasperClassifier(**params).fit(X, c, weight).predict_proba(X)[:, 1]
    constant = np.full(len(c), np.average(c, weights=weight))
    ours, theirs = (log_loss(c, p, sample_weight=weight) for p in (proba, constant))
    assert ours < theirs + 1e-6


@pytest.mark.parametrize("cls", [CasperRegressor, CasperClassifier])
def test_the_column_of_the_groups_does_no_harm_in_x(rng, cls):
    shop = np.arange(70).repeat(12)
    X = pd.DataFrame(rng.normal(size=(840, 2)), columns=["a", "b"])
    y = 2 * X["a"] + X["b"] + rng.normal(size=70)[shop]
    y = y > 0 if cls is CasperClassifier else y
    without, beside = (
        cls(**SMALL).fit(T[:720], y[:720], groups=shop[:720]).score(T[720:], y[720:])
        for T in (X, X.assign(shop=[f"k{i}" for i in shop]))
    )
    assert beside > without - 0.05


AWKWARD = {
    "the groups": lambda k, rng: pd.Categorical(k // 8),
    "single rows": lambda k, rng: pd.Categorical(k),
    "single rows but two": lambda k, rng: pd.Categorical(k.clip(1)),
    "nested in the groups": lambda k, rng: pd.Categorical(k // 4),
    "whole numbers by group": lambda k, rng: 1000 + 7 * (k // 8),
    "a rare value": lambda k, rng: (k < 2) * (k + 1) * 1e-9,
    "nearly one text": lambda k, rng: [f"the same old words again {i}" for i in k],
}


@settings(max_examples=15)
@given(st.integers(0, 2**31), st.sampled_from(list(AWKWARD)), st.booleans())
def test_a_model_is_never_far_worse_on_its_own_rows_than_out_of_fold(
    seed, kind, grouped
):
    rng, k = np.random.default_rng(seed), np.arange(320)
    X = pd.DataFrame({"x": rng.normal(size=320), "odd": AWKWARD[kind](k, rng)})
    y = 2 * X["x"] + 0.5 * rng.normal(size=40)[k // 8] + 0.2 * rng.normal(size=320)
    model = CasperRegressor(**SMALL).fit(X, y, groups=k // 8 if grouped else None)
    assert model.oob_score_ > 0.8
    assert model.score(X, y) > model.oob_score_ - 0.02


def test_rows_of_next_to_no_weight_do_not_blow_up_a_column(rng):
    X = np.c_[rng.normal(size=300), np.r_[1, 2, 3, np.zeros(297)]]
    model = CasperRegressor(**SMALL).fit(X, X[:, 0], np.where(X[:, 1], 1e-12, 1))
    assert np.abs(model.predict(X) - X[:, 0]).max() < 2 * np.ptp(X[:, 0])


@pytest.mark.parametrize("whole", [False, True])
def test_a_class_that_was_interpolated_is_held_out_by_region(rng, whole):
    def regions(X):
        X = X.astype(int) if whole else X
        return smote_regions(Schema.fit(X).read(X), np.arange(900), np.arange(900) % 2)

    X, ends = rng.normal(50, 12, (900, 5)), rng.normal(50, 12, (2, 60, 5))
    assert (regions(X) == NONE).all()
    lines, along = rng.integers(60, size=450), rng.random((450, 1))
    X[1::2] = along * ends[0, lines] + (1 - along) * ends[1, lines]
    assert (regions(X)[::2] == NONE).all()
    assert len(set(regions(X)[1::2]) - {NONE}) == 24


def test_shops_that_are_known_by_their_coordinates_are_in_every_fold(rng):
    shop = rng.integers(40, size=800)
    X = np.c_[rng.uniform(size=(40, 2))[shop], rng.normal(size=800)]
    y = rng.normal(size=40)[shop] + X[:, 2]
    model = CasperRegressor(random_state=0).fit(X[:600], y[:600])
    assert min(model.oob_score_, model.score(X[600:], y[600:])) > 0.9
