"""What a model learns from each kind of column."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skcasper import CasperRegressor


def score(model, X, y, n_rows):
    return model.fit(X[:n_rows], y[:n_rows]).score(X[n_rows:], y[n_rows:])


def test_a_forecast_follows_the_trend_and_the_cycles(net, rng):
    hours = pd.date_range("2023-03-01", periods=1300, freq="3h", tz="Europe/Oslo")
    y = np.arange(1300) / 200 + (hours.day_of_week == 6) + 2 * (hours.hour > 12)
    assert (
        score(net, pd.DataFrame({"at": hours}), y + 0.1 * rng.normal(size=1300), 1200)
        > 0.9
    )


@pytest.mark.parametrize(
    "spell", ["k{}".format, lambda k: 10_000 + 7 * k], ids=["text", "numbers"]
)
def test_hundreds_of_levels_are_learnt_from_a_few_rows_each(net, rng, spell):
    k = rng.integers(400, size=3500)
    y = rng.normal(size=400)[k] + 0.2 * rng.normal(size=3500)
    assert score(net, pd.DataFrame({"zip": list(map(spell, k))}), y, 3000) > 0.9
    assert net.oob_score_ > 0.75


def test_a_large_category_of_noise_does_not_look_useful(net, rng):
    X = pd.DataFrame({"k": pd.Categorical(rng.integers(500, size=1500))})
    assert score(net, X, rng.normal(size=1500), 1000) > -0.02
    assert net.oob_score_ < 0.02


@pytest.mark.parametrize("n_levels", [3, 60])
def test_an_unseen_level_is_average_and_not_missing(net, rng, n_levels):
    k = rng.integers(n_levels, size=900)
    shop = pd.Series([f"s{i}" for i in k]).mask(np.arange(900) % 20 == 0)
    y = k % 2 + 20 * shop.isna()
    unseen, missing = net.fit(shop.to_frame("s"), y).predict(
        pd.DataFrame({"s": ["new", None]})
    )
    assert abs(unseen - y.mean()) < 1.5
    assert missing > 18


def test_text_is_learnt_and_not_stored(net, rng):
    size, colour = rng.integers(3, size=(2, 700))
    words = ["tiny", "medium", "enormous"], ["red", "green", "violet"]
    texts = [
        f"{words[0][a]} {words[1][b]} lot {i}"
        for i, (a, b) in enumerate(zip(size, colour, strict=True))
    ]
    assert score(net, pd.DataFrame({"title": texts}), 2.0 * size + colour, 550) > 0.95
    assert b"violet" not in pickle.dumps(net)


def test_a_linear_relation_holds_through_a_long_tail(rng):
    x = np.where(
        rng.random(600) < 0.03, -rng.uniform(1e4, 1e5, 600), rng.normal(size=600)
    )
    model = CasperRegressor(random_state=0).fit(x[:, None], 3 * x)
    assert_allclose(model.predict([[-2e4], [-8e4]]), [-6e4, -24e4], rtol=1e-3)
    assert abs(model.predict([[-1e30]])[0]) < 10 * np.ptp(3 * x)


def test_special_codes_stay_apart(rng):
    net = CasperRegressor(random_state=0)
    x = np.where(
        rng.random(800) < 0.2,
        rng.choice([9997, 9998, 9999], 800),
        rng.uniform(0, 50, 800),
    )
    y = np.select([x == 9997, x == 9998, x == 9999], [3, -3, 1], x / 25)
    assert_allclose(
        net.fit(x[:, None], y).predict([[9997], [9998], [9999]]), [3, -3, 1], atol=0.1
    )


def test_one_mistyped_value_does_no_harm(net, X, y):
    clean = net.fit(X, y).score(X[1:], y[1:])
    X[0, 0] = 1e9
    assert net.fit(X, y).score(X[1:], y[1:]) > clean - 0.02


def test_a_first_gap_at_predict_is_filled_from_a_similar_column(net, rng):
    X = rng.normal(size=(600, 1)) + 0.05 * rng.normal(size=(600, 3))
    y = 4 * X[:, 0] - 3 * X[:, 1]
    X[400:, 0] = np.nan
    assert score(net, X, y, 400) > 0.85


def test_a_gap_in_a_sparse_column_is_not_a_zero(net, rng):
    X = sparse.random(600, 600, density=0.003, random_state=0, format="lil")
    y = 1.0 * (rng.random(600) < 0.06)
    X[np.flatnonzero(y), 7] = np.nan
    assert score(net, sparse.csr_array(X), y, 400) > 0.5


def test_a_row_of_totals_is_named(net, X, y):
    with pytest.warns(UserWarning, match="Row 120 of y"):
        net.fit(np.r_[X, X[:1]], np.r_[y + 5, np.round((y + 5).sum(), 2)])
