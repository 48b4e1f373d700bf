import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

seeds = st.integers(0, 2**31)
few = settings(max_examples=4)


def table(seed, holes=True):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(40, 90), rng.integers(2, 6)))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.1 * rng.normal(size=len(X))
    X[rng.random(X.shape) < 0.05 * holes] = np.nan
    return X, y, rng


@few
@given(seeds, st.integers(-12, 12), st.integers(-12, 12), st.floats(-100, 100))
def test_units_leave_the_score_alone(regressor, seed, x_power, y_power, shift):
    X, y, _ = table(seed)
    Z, t = (X + shift) * 10.0**x_power, (y - shift) * 10.0**y_power
    expected = regressor().fit(X, y).score(X, y)
    assert regressor().fit(Z, t).score(Z, t) == pytest.approx(expected, abs=0.01)


@few
@given(seeds)
def test_row_order_and_repeats_do_not_matter(regressor, seed):
    X, y, rng = table(seed)
    counts = rng.integers(0, 5, len(y))
    repeated = rng.permutation(np.arange(len(y)).repeat(counts))
    expected = regressor().fit(X[repeated], y[repeated]).predict(X)
    assert_allclose(regressor().fit(X, y, counts).predict(X), expected)


@few
@given(seeds)
def test_a_prediction_does_not_depend_on_its_batch(regressor, seed):
    X, y, rng = table(seed)
    model = regressor().fit(X, y)
    rows = rng.integers(len(X), size=700)
    alone = np.concatenate([model.predict(row[None]) for row in X])
    assert_allclose(model.predict(X[rows]), alone[rows], rtol=1e-10, atol=1e-12)


@few
@given(seeds, st.integers(2, 5), st.integers(-3, 300))
def test_probabilities_are_finite_and_sum_to_1(classifier, seed, n_classes, power):
    X, y, _ = table(seed)
    model = classifier().fit(X, y.argsort().argsort() * n_classes // len(y))
    for proba in model.staged_predict_proba(X * 10.0**power):
        assert proba.min() >= 0
        assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(proba.argmax(axis=1), model.predict(X * 10.0**power))


@few
@given(seeds, st.sampled_from(["float32", "float64"]), st.sampled_from("CF"))
def test_inputs_are_not_written_to_and_pickles_predict_the_same(
    regressor, seed, dtype, order
):
    X, y, rng = table(seed)
    arrays = [np.array(a, dtype, order=order) for a in (X, y, rng.random(len(y)))]
    for array in arrays:
        array.flags.writeable = False
    model = regressor().fit(*arrays, X_val=arrays[0], y_val=arrays[1])
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.predict(arrays[0]), model.predict(arrays[0]))
