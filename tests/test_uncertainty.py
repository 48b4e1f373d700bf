import pickle
from pathlib import Path

import numpy as np
import pytest
from conftest import quick
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import expon
from sklearn.model_selection import TimeSeriesSplit
from stored_cases import cases

from skcasper import CasperRegressor

COVERAGES = [0.01, 0.5, 0.8, 0.9, 0.99, 0.99999]


def inside(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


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
    covered = inside(model.predict_interval(X, coverage), y)
    assert covered.mean() == pytest.approx(coverage, abs=0.025)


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
    covered = inside(model.predict_interval(X[2000:]), y[2000:])
    assert covered.mean() == pytest.approx(0.9, abs=0.03)


def test_an_exact_fit_is_covered_and_a_wild_target_is_ignored(X, y):
    exact = quick("Regressor", "auto").fit(X, X[:, 0])
    assert inside(exact.predict_interval(X), X[:, 0]).mean() > 0.9
    robust = quick("Regressor", "auto", loss="huber").fit(X, np.r_[1e12, y[1:]])
    assert robust.predict(2 * X, return_std=True)[1].max() < 100


def test_coverage_is_that_of_the_weighted_rows():
    rng = np.random.default_rng(0)
    X, heavy = rng.normal(size=(2000, 2)), rng.random(2000) < 0.5
    y, weight = X[:, 0] + rng.normal(0, np.where(heavy, 1, 5)), np.where(heavy, 50, 1)
    bounds = quick("Regressor", "auto").fit(X, y, weight).predict_interval(X, 0.8)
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
    X, y, _ = skewed(1500, 0)
    model = quick("Regressor", "auto", warm_start=True).fit(X[:600], y[:600])
    before = model.predict_interval(X), model.predict_contributions(X)
    with pytest.warns(UserWarning, match="too few"):
        model.fit(X[600:605], y[600:605])
    assert_allclose(model.predict_interval(X), before[0])
    assert_allclose(model.predict_contributions(X), before[1])

    y = y + 5 * X[:, 2]
    model.fit(X[600:1000], y[600:1000])
    covered = inside(model.predict_interval(X[1000:]), y[1000:])
    assert covered.mean() == pytest.approx(0.9, abs=0.05)
    assert_allclose(model.predict_contributions(X).sum(axis=1), model.predict(X))
    assert model.feature_importances_.argmax() == 2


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
