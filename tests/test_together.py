"""Features in combination, and frames of every mixture of types."""

import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.neural_network import MLPRegressor

from skcasper import CasperClassifier, CasperRegressor, CompositeCasperRegressor

SMALL = {"max_hidden": 8, "n_networks": 2, "training_length": 20, "random_state": 0}
START = pd.Timestamp("2021-03-14")
# Each turns whole numbers into a column.
COLUMNS = {
    "integer": lambda k: k,
    "huge": lambda k: k * 1e300 / 1e4,
    "tiny": lambda k: (k * 1e-30).astype("float32"),
    "tail": lambda k: np.exp(k % 90.0),
    "nullable": lambda k: pd.array(k, "Int64"),
    "unsigned": lambda k: k.astype("uint8"),
    "boolean": lambda k: k % 2 == 0,
    "decimal": lambda k: [decimal.Decimal(int(i)) / 4 for i in k],
    "sparse": lambda k: pd.arrays.SparseArray(k % 2 * k * 1.0, fill_value=0),
    "category": pd.Categorical,
    "interval": lambda k: pd.cut(k, 3),
    "word": lambda k: [f"k{i}" for i in k],
    "phrase": lambda k: [f"größe {i % 7} of {i} 東京" for i in k],
    "amount": lambda k: [f"${i * 311:,}" for i in k],
    "date": lambda k: START + pd.to_timedelta(k, "D"),
    "zoned": lambda k: START.tz_localize("America/Lima") + pd.to_timedelta(k, "h"),
    "spelt date": lambda k: (START + pd.to_timedelta(k, "D")).strftime("%d/%m/%y"),
    "period": lambda k: (START + pd.to_timedelta(k, "D")).to_period("M"),
    "duration": lambda k: pd.to_timedelta(k, "min"),
    "time": lambda k: [datetime.time(i % 24, i % 60) for i in k],
    "mixed": lambda k: [[i, f"{i}", "x", 0.5, True][i % 5] for i in k.tolist()],
    "bytes": lambda k: [b"%d" % i for i in k],
    "list": lambda k: [[i] for i in k],
    "infinite": lambda k: np.where(k % 9, k, np.inf),
}


@st.composite
def frames(draw):
    rng, n_rows = (
        np.random.default_rng(draw(st.integers(0, 2**31))),
        draw(st.integers(8, 150)),
    )
    frame = pd.DataFrame(index=range(n_rows))
    for kind in draw(
        st.sets(st.sampled_from(sorted(COLUMNS)), min_size=1, max_size=4).map(sorted)
    ):
        k = rng.integers(draw(st.sampled_from([1, 3, 40, 5000])), size=n_rows)
        gaps = rng.random(n_rows) < draw(st.sampled_from([0, 0.1, 0.9, 1]))
        column = pd.Series(COLUMNS[kind](k))
        frame[f"the {kind}"] = column.mask(gaps) if gaps.any() else column
    return frame, k % 3 + rng.normal(size=n_rows)


@settings(max_examples=60)
@given(frames(), st.booleans())
def test_any_frame_gives_finite_predictions_or_an_error_that_names_a_column(
    table, classify
):
    (X, y), half = table, len(table[1]) // 2
    model = (CasperClassifier if classify else CasperRegressor)(
        **SMALL | {"training_length": 2}
    )
    try:
        model.fit(X[:half], np.arange(half) % 2 if classify else y[:half])
        raw = getattr(model, "decision_function", model.predict)(X)
    except (ValueError, TypeError) as error:
        assert any(repr(name) in str(error) for name in X)
    else:
        assert np.isfinite(raw).all()


@pytest.fixture(params=["frame", "sparse"])
def table(request):
    """Return a function from a first column to X, that column, and y."""
    rng = np.random.default_rng(0)
    x, level = (
        rng.normal(size=240),
        np.r_[rng.integers(12, size=120), rng.integers(15, size=120)],
    )
    y = x + np.sin(3 * x) + level % 2 + 0.3 * rng.normal(size=240)

    def make(x):
        if request.param == "frame":
            return pd.DataFrame({"x": x, "shop": [f"s{i}" for i in level]})
        return sparse.csr_array(np.c_[x, np.eye(600)[level]])

    return make, x, y


@pytest.mark.parametrize("composite", [False, True])
def test_updates_storage_groups_and_weights_keep_intervals_and_explanations(
    table, composite
):
    make, x, y = table
    X, trunk = make(x), MLPRegressor(hidden_layer_sizes=4, max_iter=5, tol=1)
    model = (
        CompositeCasperRegressor(trunk, **SMALL)
        if composite
        else CasperRegressor(**SMALL)
    )
    model.fit(X[:120], y[:120], 1 + np.arange(120) % 3, groups=np.arange(120) // 4)
    for update in (False, True):
        model = pickle.loads(pickle.dumps(model))
        if update:
            y = y + 2 * x
            model.partial_fit(X[120:], y[120:])
        low, high = model.predict_interval(X, 0.9).T
        assert np.mean((low < y) & (y < high)) > 0.75
        assert_allclose(
            model.predict_contributions(X).sum(axis=1), model.predict(X), atol=1e-6
        )
        assert model.feature_importances_.argmax() == 0


def test_a_constraint_holds_with_late_levels_after_storage_and_a_batch(table):
    make, x, y = table
    X = make(x)
    model = CasperRegressor(monotonic_cst=np.eye(X.shape[1], dtype=int)[0], **SMALL)
    model = pickle.loads(pickle.dumps(model.fit(X[:120], y[:120])))
    model.partial_fit(X[120:], (y + 3 * np.cos(2 * x))[120:])
    curves = [
        model.predict(make(np.full(240, value))) for value in np.linspace(-9, 9, 19)
    ]
    assert np.diff(curves, axis=0).min() > -1e-9
    assert np.ptp(curves, axis=0).min() > 1
