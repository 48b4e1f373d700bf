"""How far the default grows, and that no switch on a table's size is a cliff."""

import time

import numpy as np
import pandas as pd
import pytest
from conftest import Callback
from numpy.random import default_rng
from scipy import sparse
from sklearn.datasets import make_friedman1

from skcasper import CasperRegressor
from skcasper import _tuning as tuning
from skcasper._engine import workers


def ripples(n_rows, noise):
    """Return a table whose every stage finds more detail, unless noise covers it."""
    rng = default_rng(0)
    X = rng.uniform(-1, 1, (n_rows, 3))
    y = np.sin(7 * X[:, 0] * X[:, 1]) * np.cos(3 * X[:, 2]) + 2 * X[:, 2]
    return X, y + noise * rng.normal(size=n_rows)


def fitted(X, y, **params):
    return CasperRegressor(random_state=0, **params).fit(X, y)


def test_growth_goes_on_where_it_pays_and_ends_where_rows_are_noisy(monkeypatch):
    monkeypatch.setattr(tuning, "FIRST_WIDTHS", (8, 16))
    clean, noisy = (fitted(*ripples(2000, s), n_networks=1) for s in (0, 1))
    assert clean.n_hidden_[0] > 16 >= noisy.n_hidden_[0]
    assert clean.stop_reason_ == noisy.stop_reason_ == {"wide": "no_gain"}
    epochs = clean.history_["n_epochs"]
    assert epochs[-1] > 1.5 * epochs[1]


def test_growth_ends_when_next_to_nothing_is_left(monkeypatch):
    X = default_rng(0).integers(-3, 4, size=(1500, 3))
    y = np.abs(X[:, 0]) + np.abs(X[:, 1])
    ended = fitted(X, y, n_networks=1)
    monkeypatch.setattr(tuning, "NEGLIGIBLE", 0.0)
    assert ended.n_iter_ < fitted(X, y, n_networks=1).n_iter_


def test_max_hidden_is_a_bound_that_buys_accuracy(monkeypatch):
    monkeypatch.setattr(tuning, "FIRST_WIDTHS", (8, 8))
    X, y = ripples(1000, 0)
    small, large = (
        fitted(X, y, n_networks=1, training_length=20, max_hidden=n) for n in (8, 32)
    )
    assert (small.n_hidden_[0], large.n_hidden_[0]) == (8, 32)
    assert small.stop_reason_ == large.stop_reason_ == {"wide": "max_hidden"}
    assert 1 - large.oob_score_ < 0.5 * (1 - small.oob_score_)


def test_a_branch_that_lags_far_behind_is_ended(monkeypatch):
    X, y = make_friedman1(400, 5, random_state=0)
    params = {"n_networks": 2, "training_length": 15, "max_hidden": 40}
    monkeypatch.setattr(tuning, "FIRST_WIDTHS", (8, 8))
    ended = fitted(X, y, **params)
    monkeypatch.setattr(tuning, "MAX_LAG", np.inf)
    control = fitted(X, y, **params)
    assert ended.stop_reason_["wide"] == "outpaced"
    assert ended.n_iter_ < control.n_iter_


def test_rows_that_are_known_by_heart_are_no_plateau(monkeypatch):
    rng = default_rng(0)
    X, y = rng.normal(size=(12, 200)), rng.normal(size=12)
    ended = fitted(X, y, n_networks=1)
    monkeypatch.setattr(tuning, "BY_HEART", 0.0)
    assert ended.n_iter_ < 0.7 * fitted(X, y, n_networks=1).n_iter_


def test_a_stage_that_time_cuts_short_is_hurried_to_a_good_end(monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) / 100)
    X, y = make_friedman1(1000, 5, random_state=0)
    model = fitted(X, y, n_networks=1, training_length=1000, max_time=15)
    assert model.stop_reason_ == {"wide": "max_time"}
    assert model.history_["n_epochs"][-1] < 300
    assert model.oob_score_ > 0.99


class CountRounds(Callback):
    n_rounds = 0

    def on_fit_task_end(self, estimator, context):
        self.n_rounds += context.task_name == "round"


def test_a_long_stage_reports_as_it_goes_and_ends_the_same(X, y, monkeypatch, capsys):
    expected = fitted(X, y, max_hidden=16).predict(X)
    monkeypatch.setattr(workers, "ROUND_WORK", 5e6)
    counter = CountRounds()
    model = CasperRegressor(max_hidden=16, verbose=1, random_state=0)
    model.set_callbacks(counter).fit(X, y)
    assert capsys.readouterr().out.count("[training") >= counter.n_rounds > 2
    np.testing.assert_array_equal(model.predict(X), expected)


def signal_and_idle(n_rows, n_columns):
    X = default_rng(0).normal(size=(n_rows, n_columns))
    return X, np.abs(X[:, 0]) + X[:, 1]


def by_rows(n):
    return signal_and_idle(n + 500, 3)


def by_correlated_columns(n):
    return signal_and_idle(1100, n)


def by_mostly_zero_columns(n):
    X = sparse.random(1500, n, 0.02, random_state=0).toarray()
    dense, y = signal_and_idle(1500, 2)
    return np.c_[dense, X], y


def by_levels(n):
    X, y = signal_and_idle(1100, 2)
    level = np.arange(1100) % n
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(c=pd.Categorical(level))
    return frame, y + np.cos(2.0 * level)


def by_inputs_and_outputs(n):
    X, y = signal_and_idle(900, 3)
    return X, np.outer(y, np.linspace(1, 2, n))


@pytest.mark.parametrize(
    ("make", "last"),
    [
        (by_rows, tuning.FOUR_NETWORK_ROWS),
        (by_correlated_columns, tuning.MAX_CORRELATED),
        (by_mostly_zero_columns, tuning.MAX_MOSTLY_ZERO),
        (by_levels, tuning.FEW_LEVELS),
        (by_inputs_and_outputs, int((tuning.MAX_MARQUARDT_LINEAR / 4) ** (2 / 3))),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_both_sides_of_each_switch_learn_alike(make, last):
    scores = []
    for X, y in map(make, (last, last + 1)):
        model = fitted(X[:-500], y[:-500], max_hidden=4, training_length=20)
        scores.append(model.score(X[-500:], y[-500:]))
    assert min(scores) > 0.9
    assert abs(scores[0] - scores[1]) < 0.03


def test_two_networks_each_learn_most_of_a_long_table():
    X, y = by_rows(tuning.FOUR_NETWORK_ROWS)
    default, asked = (
        fitted(X, y, max_hidden=0, **params) for params in ({}, {"n_networks": 2})
    )
    assert len(default.n_hidden_) == 2
    assert np.isfinite(default.oob_prediction_).mean() == 0.5
    assert np.isfinite(asked.oob_prediction_).all()
