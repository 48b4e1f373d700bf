import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import SMALL, quick
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from skcasper import CasperRegressor

GRID = np.r_[-1e6, -300, -30, np.linspace(-6, 6, 49), 30, 300, 1e6]


def worst_reversal(model, X, column, direction, grid=GRID):
    """Move one column of some rows along a grid, and return the largest wrong step."""
    rows = X.iloc[np.arange(20).repeat(len(grid))].assign(**{column: np.tile(grid, 20)})
    rows = rows if hasattr(model, "feature_names_in_") else rows.to_numpy()
    scores = getattr(model, "decision_function", model.predict)(rows)
    return -np.diff(direction * scores.reshape(20, len(grid), -1), axis=1).min()


def awkward(seed, n_rows=300):
    """Return columns with a gappy twin, tails and codes, and a target that waves."""
    rng = np.random.default_rng(seed)
    a, noise = rng.normal(size=(2, n_rows))
    X = pd.DataFrame(
        {
            "a": np.where(noise < -1.5, np.nan, a),
            "twin": np.where(noise > 0.5, np.nan, a + 0.2 * rng.normal(size=n_rows)),
            "tails": rng.normal(size=n_rows) * np.exp(2 * rng.normal(size=n_rows)),
            "whole": rng.integers(-6, 7, n_rows) * 1.0,
        }
    )
    y = np.sin(3 * a) + a * noise + np.log1p(X["tails"].abs()) + 2 * (X["whole"] % 2)
    return X, y.to_numpy()


@pytest.mark.parametrize("variant", SMALL)
@given(
    seed=st.integers(0, 999),
    directions=st.lists(st.sampled_from([1, -1, 0]), min_size=4, max_size=4),
    task=st.sampled_from(["mean", "classes", "poisson", "outputs", "unscaled"]),
    activation=st.sampled_from(["auto", "relu", "tanh"]),
)
def test_no_input_shows_a_reversal(variant, seed, directions, task, activation):
    X, y = awkward(seed)
    params = {"monotonic_cst": directions, "activation": activation}
    params |= {"poisson": {"loss": task}, "unscaled": {"scale": False}}.get(task, {})
    model = quick("Classifier" if task == "classes" else "Regressor", variant, **params)
    targets = {"classes": y > 2, "poisson": y.clip(0), "outputs": np.c_[y, -y]}
    model.fit(X, targets.get(task, y))
    for column, direction in zip(X, directions, strict=True):
        assert worst_reversal(model, X, column, direction) < 1e-8


def test_the_default_reverses_unless_it_is_constrained():
    X, y = awkward(0)
    model = CasperRegressor(n_networks=2, random_state=0)
    assert worst_reversal(model.fit(X, y), X, "a", 1) > 0.1
    assert (
        worst_reversal(model.set_params(monotonic_cst={"a": 1}).fit(X, y), X, "a", 1)
        < 1e-8
    )


@pytest.mark.parametrize("activation", ["auto", "relu"])
def test_convex_concave_and_free_shapes_are_learnt(activation):
    X = np.random.default_rng(0).uniform(-2, 2, (1500, 3))
    y = np.tanh(3 * X[:, 0]) * (2 + np.sin(2 * X[:, 2])) - np.exp(X[:, 1]) / 2
    model = CasperRegressor(
        monotonic_cst=[1, -1, 0], n_networks=2, activation=activation
    )
    assert (
        model.set_params(random_state=0)
        .fit(X[:1000], y[:1000])
        .score(X[1000:], y[1000:])
        > 0.97
    )


def test_other_readings_of_a_constrained_column_are_muted():
    rng = np.random.default_rng(0)
    days, grades = rng.integers(700, size=600), rng.integers(1, 10, 600)
    start = pd.Timestamp("2020-01-01")
    X = pd.DataFrame(
        {
            "day": start + pd.to_timedelta(days, "D"),
            "grade": [f"{g:02}" for g in grades],
        }
    )
    y = 3 * (days % 7 == 0) + days / 200 + 2 * (grades % 2)
    model = quick("Regressor", "auto", monotonic_cst={"day": 1, "grade": 1}).fit(X, y)
    assert {"day weekday", "grade=03"} <= set(model.networks_[0].input_names)
    assert worst_reversal(model, X, "day", 1, pd.date_range(start, periods=60)) < 1e-8
    assert worst_reversal(model, X, "grade", 1, np.unique(X["grade"])) < 1e-8


def test_sparse_columns_are_constrained():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 30)) * (rng.random((1500, 30)) < 0.05)
    y = np.abs(X[:, 0]) + X[:, 1]
    model = quick("Regressor", "auto", monotonic_cst=[1] * 30).fit(
        sparse.csr_array(X), y
    )
    assert worst_reversal(model, pd.DataFrame(X).rename(columns=str), "0", 1) < 1e-8
    assert np.median(model.predict_gradient(X)[:, 1]) > 0.5


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_constraints_hold_when_the_model_goes_on(method):
    model = quick("Regressor", "auto", monotonic_cst={"a": 1}, warm_start=True)
    X, y = awkward(0)
    model.fit(X, y + 2 * X["a"].fillna(0))
    for seed in (1, 2):
        before, (X, y) = model.predict(X), awkward(seed)
        getattr(model, method)(X, y - 2 * X["a"].fillna(0) + 3 * seed)
        assert model.predict(X).mean() > before.mean() + 1
        assert worst_reversal(model, X, "a", 1) < 1e-8
    model.monotonic_cst["a"] = -1
    with pytest.raises(ValueError, match="monotonic_cst cannot change"):
        getattr(model, method)(X, y)


def test_a_model_in_format_1_cannot_be_constrained_afterwards(X, y):
    stored = pickle.loads(
        (Path(__file__).parent / "data" / "format_1.pkl").read_bytes()
    )
    model = stored[0][0].set_params(warm_start=True, monotonic_cst=[1, 0, 0])
    with pytest.raises(ValueError, match="monotonic_cst cannot change"):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("variant", "constraint", "n_classes", "message"),
    [
        ("auto", {"z": 1}, 2, r"names \['z'\], which X lacks"),
        ("auto", [1, 0], 2, "X has 3 features"),
        ("auto", [2, 0, 0], 2, "must be -1, 0 or 1, got 2 for 'a'"),
        ("auto", {"a": "up"}, 2, "must be -1, 0 or 1"),
        ("auto", {"c": 1}, 2, "'c', which is categorical"),
        ("auto", {"a": 1}, 3, "multiclass"),
        ("composite", {"a": 1}, 2, "cannot hold in a composite"),
    ],
)
def test_what_cannot_hold_is_refused(X, variant, constraint, n_classes, message):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": list("xyz") * 40})
    model = quick("Classifier", variant, monotonic_cst=constraint)
    with pytest.raises(ValueError, match=message):
        model.fit(frame, np.arange(120) % n_classes)


def test_names_need_named_columns(X, y):
    with pytest.raises(ValueError, match="X has no column names"):
        CasperRegressor(monotonic_cst={"x0": 1}).fit(X, y)
