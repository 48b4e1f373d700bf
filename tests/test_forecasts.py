"""Predicting the future, with random folds and with splits in time."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from numpy.testing import assert_array_equal
from sklearn.model_selection import TimeSeriesSplit

from skcasper import CasperRegressor
from skcasper._encoding import fitting

QUICK = {"max_hidden": 8, "n_networks": 2, "training_length": 20, "random_state": 0}


def panel(n_days, n_shops):
    """Return shops by day, each day with a shock of its own, and the rows of the past."""
    rng = default_rng(0)
    day = np.arange(n_days).repeat(n_shops)
    X = pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "shop": pd.Categorical(np.arange(len(day)) % n_shops),
            "offer": rng.normal(size=n_days)[day],
        }
    )
    y = X["offer"].abs() + 2 * (X["day"].dt.day_of_week >= 5) + day / 100
    y += 0.3 * rng.normal(size=n_days)[day] + 0.1 * rng.normal(size=len(day))
    return X, y.to_numpy(), day < 0.85 * n_days


def test_the_shocks_of_past_days_are_learnt_at_no_cost_to_the_future(monkeypatch):
    X, y, past = panel(150, 10)

    def errors():
        model = CasperRegressor(n_networks=1, random_state=0).fit(X[past], y[past])
        missed = model.predict(X) - y
        return missed[past].std(), np.sqrt(np.mean(missed[~past] ** 2))

    known, future = errors()
    monkeypatch.setattr(fitting, "hide_some", lambda *args: None)
    assert known < 0.2 and future < 0.8 * errors()[1]


@pytest.mark.parametrize("by_date", [False, True])
def test_splits_in_time_score_the_future_and_cost_the_model_nothing(by_date):
    X, y, past = panel(80, 3)
    cv = TimeSeriesSplit(3)
    if by_date:
        rows = default_rng(0).permutation(len(y))
        X, y, past = X.iloc[rows], y[rows], past[rows]
        cv = [(past, ~past)]
    timed, plain = (CasperRegressor(cv=own, **QUICK).fit(X, y) for own in (cv, None))
    assert_array_equal(timed.predict(X), plain.predict(X))
    assert (timed.oob_prediction_ != plain.oob_prediction_).all()
    assert np.isfinite(timed.oob_prediction_[~past]).all()
    assert np.isnan(timed.oob_prediction_[X["day"] < "2024-01-30"]).all()


def test_a_panel_that_is_sorted_by_shop_is_named():
    X, y, _ = panel(40, 8)
    model = CasperRegressor(cv=TimeSeriesSplit(3), **QUICK | {"max_hidden": 0})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.fit(X, y)
    rows = np.argsort(X["shop"].to_numpy(), kind="stable")
    with pytest.warns(UserWarning, match="panel .* sort them by 'day'"):
        model.fit(X.iloc[rows], y[rows])


def test_month_ends_and_a_fixed_holiday_carry_over_to_a_leap_year():
    days = pd.date_range("2021-01-01", "2024-12-31").repeat(2)
    holiday = (days.month == 5) & (days.day == 1)
    y = 4 * days.is_month_end - 6 * holiday + default_rng(0).normal(0, 0.3, len(days))
    X, past = pd.DataFrame({"day": days}), days.year < 2024
    model = CasperRegressor(n_networks=1, random_state=0).fit(X[past], y[past])
    missed = np.abs(model.predict(X) - y)
    assert missed[~past & days.is_month_end].mean() < 1
    assert missed[~past & holiday].mean() < 3
