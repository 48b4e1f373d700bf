import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import quick
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import expon
from sklearn.model_selection import TimeSeriesSplit
from stored_cases import cases

from skcasper import CasperRegressor
from skcasper._fit import finalising
from skcasper._uncertainty.noise import Noise, Residuals

COVERAGES = [0.01, 0.5, 0.8, 0.9, 0.99, 0.99999]


def inside(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


def covered(model, X, y, coverage=0.9):
    return inside(model.predict_interval(X, coverage), np.asarray(y)).mean()


def width(model, X):
    return np.ptp(model.predict_interval(X), axis=-1).mean()


def fitted(X, y, **params):
    return quick("Regressor", "auto", **params).fit(X, y)


def skewed(n_rows, seed):
    """The noise grows with the size of column 1, and its sign is the side of the tail."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 3))
    scale = (0.2 + np.abs(X[:, 1])) * np.sign(X[:, 1])
    return X, 2 * X[:, 0] + scale * (rng.exponential(size=n_rows) - 1), scale


@pytest.fixture(scope="module")
def model():
    return quick("Regressor", "auto").fit(*skewed(3000, 0)[:2])


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.95])
def test_intervals_cover(model, coverage):
    X, y, _ = skewed(10_000, 1)
    within = inside(model.predict_interval(X, coverage), y)
    assert within.mean() == pytest.approx(coverage, abs=0.025)


def test_widths_follow_the_noise_and_its_skew(model):
    X, _, scale = skewed(2000, 1)
    low, high = model.predict_interval(X).T - model.predict(X)
    ideal = np.abs(scale) * np.ptp(expon.ppf([0.05, 0.95]))
    assert np.median(np.abs((high - low) / ideal - 1)) < 0.2
    assert np.median((high / -low)[scale > 1]) > 1.4
    assert np.median((high / -low)[scale < -1]) < 1 / 1.4


def test_widths_follow_a_column_that_the_prediction_ignores():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (1000, 2))
    y = np.abs(X[:, 0]) * rng.normal(size=1000)
    model = quick("Regressor", "auto").fit(np.r_[X, X], np.r_[y, -y])
    assert np.ptp(model.predict(X)) < 0.01
    quiet, loud = np.ptp(model.predict_interval([[0.1, 0], [-1.9, 0]]), axis=1)
    assert loud > 3 * quiet


def test_std_matches_the_errors_and_grows_away_from_the_rows():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (1000, 1)) * rng.choice([-1, 1], (1000, 1))
    model = quick("Regressor", "auto").fit(X, 5 * X[:, 0] + rng.normal(0, 0.3, 1000))
    mean, std = model.predict(X, return_std=True)
    assert_array_equal(mean, model.predict(X))
    assert np.median(std) == pytest.approx(0.3, rel=0.1)
    _, (near, gap, *far) = model.predict([[2], [0], [4], [8], [80]], return_std=True)
    assert 2 * near < gap and 2 * near < far[0] < far[1] < far[2]


@pytest.mark.parametrize(
    "name", [name for name, case in cases().items() if hasattr(case[0], "loss")]
)
def test_every_regressor_has_nested_intervals_that_are_stored(name):
    model, X, y = cases()[name]
    model.fit(X, y)
    bounds = np.array([model.predict_interval(X, c) for c in COVERAGES])
    assert bounds.shape[1:] == (*y.shape, 2)
    assert (np.diff(np.r_[bounds[::-1, ..., 0], bounds[..., 1]], axis=0) >= 0).all()
    restored = pickle.loads(pickle.dumps(model))
    assert_allclose(restored.predict_interval(X[:1]), bounds[3, :1], rtol=1e-6)
    std = restored.predict(X, return_std=True)[1]
    assert std.shape == y.shape and std.min() > 0


@pytest.mark.parametrize("loss", ["gamma", "tweedie"])
def test_intervals_stay_in_the_range_of_a_log_link(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    y = rng.gamma(1 if loss == "gamma" else rng.poisson(1, 4000), np.exp(X[:, 0]))
    model = quick("Regressor", "auto", loss=loss).fit(X[:2000], y[:2000])
    bounds = model.predict_interval(np.r_[X, 30 * X], 0.999)
    assert np.isfinite(bounds).all()
    assert bounds.min() > 0 if loss == "gamma" else bounds.min() == 0
    within = inside(model.predict_interval(X[2000:]), y[2000:])
    assert within.mean() == pytest.approx(0.9, abs=0.03)


def test_an_exact_fit_is_covered_and_an_outlier_is_ignored(X, y):
    exact = quick("Regressor", "auto").fit(X, X[:, 0])
    assert inside(exact.predict_interval(X), X[:, 0]).mean() > 0.9
    robust = quick("Regressor", "auto", loss="huber").fit(X, np.r_[1e12, y[1:]])
    assert robust.predict(2 * X, return_std=True)[1].max() < 100


def test_coverage_is_that_of_the_weighted_rows():
    rng = np.random.default_rng(0)
    X, heavy = rng.normal(size=(2000, 2)), rng.random(2000) < 0.5
    y, weight = X[:, 0] + rng.normal(0, np.where(heavy, 1, 5)), np.where(heavy, 50, 1)
    model = quick("Regressor", "auto", n_networks=4).fit(X, y, weight)
    bounds = model.predict_interval(X, 0.8)
    assert np.average(inside(bounds, y), weights=weight) == pytest.approx(0.8, abs=0.03)


def test_intervals_are_for_new_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(300).repeat(20)
    X = rng.normal(size=(300, 4))[groups] + rng.normal(0, 0.01, (6000, 4))
    y = X[:, 0] + rng.normal(size=300)[groups] + rng.normal(0, 0.1, 6000)
    model = quick("Regressor", "auto").fit(X[:2000], y[:2000], groups=groups[:2000])
    assert inside(model.predict_interval(X[2000:]), y[2000:]).mean() > 0.83


def test_cv_and_validation_rows_set_the_width():
    rng = np.random.default_rng(0)
    X, late = rng.normal(size=(900, 2)), np.arange(900) >= 600
    y = X[:, 0] + rng.normal(0, np.where(late, 2, 0.1))
    by_cv = CasperRegressor(
        cv=TimeSeriesSplit(2, test_size=150), max_hidden=4, random_state=0
    ).fit(X, y)
    by_rows = quick("Regressor", "auto").fit(
        X[~late], y[~late], X_val=X[late], y_val=y[late]
    )
    for model in (by_cv, by_rows):
        assert np.ptp(model.predict_interval(X), axis=1).mean() == pytest.approx(
            6.6, rel=0.2
        )


@pytest.mark.parametrize(
    ("n_rows", "early_stopping"), [(120, False), (5, True), (1, True)]
)
def test_without_held_out_rows_there_is_only_a_std(X, y, n_rows, early_stopping):
    model = quick("Regressor", "auto", early_stopping=early_stopping)
    assert np.isfinite(
        model.fit(X[:n_rows], y[:n_rows]).predict(X, return_std=True)
    ).all()
    with pytest.raises(ValueError, match="nothing was held out"):
        model.predict_interval(X)


def test_intervals_and_explanations_follow_a_warm_start():
    X, y, _ = skewed(3500, 0)
    model = quick("Regressor", "auto", warm_start=True).fit(X[:600], y[:600])
    before = model.predict_interval(X), model.predict_contributions(X)
    model.fit(X[600:605], y[600:605])
    assert_allclose(model.predict_interval(X), before[0])
    assert_allclose(model.predict_contributions(X), before[1])

    y = y + 5 * X[:, 2]
    model.fit(X[600:1000], y[600:1000])
    within = inside(model.predict_interval(X[1000:]), y[1000:])
    assert within.mean() == pytest.approx(0.9, abs=0.05)
    assert_allclose(model.predict_contributions(X).sum(axis=1), model.predict(X))
    assert model.feature_importances_.argmax() == 2


@pytest.fixture(scope="module")
def shops():
    """Return a model that knows 20 of 30 shops, and new rows of all."""
    rng = np.random.default_rng(0)
    shop = rng.integers(30, size=3000)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["main", "minor", "idle"])
    X["shop"] = [f"shop {number}" for number in shop]
    y = 3 * rng.normal(size=30)[shop] + 2 * X["main"] + 0.6 * X["minor"]
    y += rng.normal(0, 0.3, 3000)
    train = (shop < 20) & (X.index < 1500)
    return fitted(X[train], y[train]), X[1500:], y[1500:], shop[1500:] < 20


@pytest.mark.filterwarnings("ignore:Column .shop. has none")
def test_an_unseen_level_widens_the_interval_and_the_std(shops):
    model, X, y, known = shops
    assert covered(model, X[~known], y[~known]) > 0.75
    _, std = model.predict(X, return_std=True)
    assert std[~known].min() > 3 * np.median(std[known])


def test_a_first_gap_widens_by_as_much_as_its_column_matters(shops):
    model, X, y, known = shops
    X, y = X[known], y[known]
    holed = {name: X.assign(**{name: np.nan}) for name in X}
    assert all(0.8 < covered(model, own, y) < 0.97 for own in holed.values())
    main, minor, idle, _ = (width(model, own) for own in holed.values())
    assert main > 2 * minor > 3 * idle
    assert idle == pytest.approx(width(model, X), rel=0.05)


def test_an_interval_does_not_depend_on_its_batch(shops):
    model, X, _, _ = shops
    X = X[:6].assign(main=[0, np.nan, 9, -9, 1, np.nan], minor=[0, np.nan, 9, 0, 9, 0])
    alone = [model.predict_interval(X[i : i + 1])[0] for i in range(6)]
    assert_allclose(alone, model.predict_interval(X), rtol=1e-5)


def test_gaps_in_all_copies_of_a_column_cost_more_than_in_one():
    rng = np.random.default_rng(0)
    heat = rng.normal(size=1500)
    X, y = heat[:, None] + rng.normal(0, 0.02, (1500, 3)), rng.normal(heat, 0.1)
    model = fitted(X[:500], y[:500])
    assert width(model, X * [np.nan, 1, 1]) < 1.3 * width(model, X)
    assert covered(model, X * np.nan, y) > 0.8


def test_gaps_that_say_something_do_not_widen():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    X[:300, 0] = np.nan
    model = fitted(X, np.nan_to_num(3 * X[:, 0], nan=2) + rng.normal(0, 0.5, 1500))
    assert width(model, X[:300]) < 2 * width(model, X[300:])


def test_a_gap_in_a_sparse_table_and_an_empty_text_widen():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 40)) * (rng.random((600, 40)) < 0.5)
    y = 3 * X[:, 7] + rng.normal(0, 0.1, 600)
    model = fitted(sparse.csr_array(X), y)
    X[:, 7] = np.nan
    assert covered(model, sparse.csr_array(X), y) > 0.8

    late = rng.random(600) < 0.5
    words = rng.choice(list("abcdefgh"), (600, 6)).view("U6")[:, 0]
    notes = np.where(late, "the parcel came late for ", "all went well for ")
    X = pd.DataFrame({"note": np.char.add(notes, words)})
    y = rng.normal(3 * late, 0.1)
    assert covered(fitted(X, y), X.assign(note=""), y) > 0.8


def test_a_new_value_of_a_number_that_is_a_code_widens():
    rng = np.random.default_rng(0)
    shop = rng.integers(80, size=(3000, 1))
    y = rng.normal(size=80)[shop[:, 0]] + rng.normal(0, 0.1, 3000)
    new = shop[:, 0] % 3 == 1
    assert covered(fitted(shop[~new], y[~new]), shop[new], y[new]) > 0.7


@pytest.mark.parametrize("grid", [False, True], ids=["continuous", "grid"])
def test_intervals_cover_just_beyond_the_range(grid):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (1000, 4))
    X[:, 0] = np.ceil(16 * X[:, 0]) / 16 if grid else X[:, 0]
    y = np.exp(4 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.05, 1000)
    beyond = X[:, 0] > 0.9
    model = fitted(X[~beyond], y[~beyond])
    assert covered(model, X[beyond], y[beyond]) > 0.75
    X = X[~beyond]
    assert width(model, X + [0, 0, 1.1, 0]) < width(model, X + [1.1, 0, 0, 0]) / 3


def test_the_width_follows_the_noise_of_any_level_of_100_rows():
    rng = np.random.default_rng(0)
    shop = np.r_[np.arange(40).repeat(130), np.arange(40, 46).repeat(100)]
    X = pd.DataFrame({"shop": pd.Categorical(shop), "x": rng.normal(size=len(shop))})
    model = fitted(X, X["x"] + rng.normal(0, np.where(shop < 44, 1, 4)), max_hidden=0)
    assert width(model, X[shop == 41]) == pytest.approx(3.3, rel=0.25)
    assert width(model, X[shop == 45]) == pytest.approx(13.2, rel=0.25)


def test_forecasts_widen_with_the_horizon():
    """Each of 30 shops drifts at random."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=100).repeat(30)
    X = pd.DataFrame({"day": days, "shop": pd.Categorical([*range(30)] * 100)})
    y = rng.normal(0, 0.1, (100, 30)).cumsum(axis=0).ravel() + rng.normal(0, 0.05, 3000)
    model = CasperRegressor(max_hidden=32, training_length=30, random_state=0)
    model.fit(X[:2400], y[:2400])
    assert covered(model, X[2400:], y[2400:]) > 0.7
    assert width(model, X[2970:]) > 1.2 * width(model, X[2400:2430])


def test_a_time_split_that_saw_too_little_does_not_set_the_width():
    """Nothing in the first quarter tells what the offers of later days do."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=1000)})
    X["offer"] = rng.random(1000) * (X.index > 200)
    y = rng.normal(10 * X["offer"], 0.5)
    model = fitted(X[:800], y[:800], cv=TimeSeriesSplit(3), n_networks="auto")
    assert covered(model, X[800:], y[800:]) > 0.8
    assert width(model, X[800:]) < 1.5 * 3.29 * np.std(y[800:] - model.predict(X[800:]))


def test_later_validation_rows_count_for_their_horizon():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=900)})
    y = rng.normal(np.arange(900).clip(max=600) / 50, 0.2)
    model = quick("Regressor", "auto")
    model.fit(X[:600], y[:600], X_val=X[600:], y_val=y[600:])
    assert covered(model, X[600:750], y[600:750], 0.5) < 0.7


def test_a_forecast_is_not_blamed_for_the_weekdays():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=300).repeat(3)})
    y = np.random.default_rng(0).normal(3 * (days["day"].dt.day_of_week > 4), 0.3)
    model = CasperRegressor(max_hidden=16, random_state=0).fit(days[:750], y[:750])
    assert width(model, days[750:]) < 1.5 * width(model, days[:750])


def test_the_variance_that_averaging_removes_is_not_counted_as_noise():
    y, zeros = np.random.default_rng(0).normal(size=2000), np.zeros(2000)
    inputs, parts = np.zeros((2000, 0), "f"), np.arange(2000) % 4
    alike, apart = (
        Noise.fit(
            Residuals(inputs, zeros + 1, parts, y, zeros, zeros + variance, zeros)
        ).offsets(zeros[:1], inputs[:1], 1.0)[2]
        for variance in (0, 0.1)
    )
    assert alike == pytest.approx(1, abs=0.05) and 0.7 < apart < 0.9


def test_an_atom_of_zeros_is_covered_as_often_as_asked():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    y = rng.exponential(size=6000) * (rng.random(6000) < 0.1 + 0.05 * np.tanh(X[:, 0]))
    model = fitted(X[:3000], y[:3000])
    for coverage in (0.5, 0.8):
        found = covered(model, X[3000:], y[3000:], coverage)
        assert found == pytest.approx(coverage, abs=0.05)


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_each_output_has_the_noise_of_its_measured_rows(loss, monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=2000), "town": list("abcd") * 500})
    noise = rng.normal(0, [0.1, 0.5, 0.3, 0.3, 0.3], (2000, 5))
    Y = X[["x"]].to_numpy() + noise
    Y = np.exp(Y) if loss == "gamma" else Y
    fit_uncertainty = finalising.fit_uncertainty

    def with_gaps(model, importances, encoder, tables, y, folds, scores):
        y = y.copy()
        y[0, ::2] = y[1, 200:] = y[2, 6:] = y[3, 1:] = y[4, scores.rows] = np.nan
        return fit_uncertainty(model, importances, encoder, tables, y, folds, scores)

    monkeypatch.setattr(finalising, "fit_uncertainty", with_gaps)
    model = quick("Regressor", "auto", loss=loss)
    model.fit(X[:1000], Y[:1000])
    bounds = model.predict_interval(X[1000:])
    assert np.isfinite(bounds).all()
    found = inside(bounds, Y[1000:]).mean(axis=0)
    assert_allclose(found[:2], 0.9, atol=0.06)
    assert found[2:].min() > 0.85


def test_format_1_has_no_intervals():
    stored = pickle.loads(
        (Path(__file__).parent / "data" / "format_1.pkl").read_bytes()
    )
    model = next(model for model, _ in stored if hasattr(model, "loss"))
    with pytest.raises(ValueError, match="format 1"):
        model.predict_interval(np.zeros((1, 3)))


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, "0.9", [0.9]])
def test_coverage_is_a_share(model, coverage):
    with pytest.raises(ValueError, match="strictly between 0 and 1"):
        model.predict_interval(np.zeros((1, 3)), coverage)
