"""Several outputs, with unequal noise and with gaps."""

import numpy as np
import pandas as pd
import pytest
from conftest import quick
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from skcasper import CasperRegressor
from skcasper import _tuning as tuning
from skcasper._engine.losses import Huber, Pinball, SquaredError, Tweedie
from skcasper._engine.outputs import SeveralOutputs

X = default_rng(0).uniform(-1, 1, (800, 3))
WAVE = np.sin(3 * X[:, 0]) * X[:, 1]


def first_error(Y, truth, **params):
    model = CasperRegressor(random_state=0, max_hidden=20, **params).fit(
        X[:300], Y[:300]
    )
    return np.std(model.predict(X[300:]).reshape(500, -1)[:, 0] - truth[300:])


def with_gaps(Y, share):
    return np.where(default_rng(2).random(Y.shape) < share, np.nan, Y)


def test_a_noisy_output_does_not_spoil_a_precise_one():
    Y = np.c_[WAVE, X[:, 2]] + default_rng(1).normal(size=(800, 2)) * [0.002, 0.5]
    assert first_error(Y, WAVE) < 2 * first_error(Y[:, 0], WAVE)


def test_adam_too_weighs_each_output_by_its_noise(monkeypatch):
    Y = np.c_[WAVE, default_rng(1).normal(size=(800, 4))]
    weighed = first_error(Y, WAVE, n_networks=1)
    monkeypatch.setattr(tuning, "OUTPUT_POWER", 0.0)
    assert weighed < 0.9 * first_error(Y, WAVE, n_networks=1)


def test_a_seldom_measured_output_gains_from_a_related_one():
    truth = np.c_[2 * WAVE - X[:, 2], WAVE]
    Y = with_gaps(truth + default_rng(1).normal(0, 0.05, (800, 2)), [0.88, 0])
    known = np.flatnonzero(~np.isnan(Y[:300, 0]))
    alone = CasperRegressor(random_state=0, max_hidden=20).fit(X[known], Y[known, 0])
    assert first_error(Y, truth[:, 0]) < 0.6 * np.std(alone.predict(X) - truth[:, 0])


@pytest.mark.parametrize("balances", [False, True])
@pytest.mark.parametrize("inner", [SquaredError(), Huber(), Pinball(0.8), Tweedie(1.5)])
def test_the_factors_are_the_derivatives_of_the_mean_loss(inner, balances):
    rng, weight = default_rng(0), np.full(40, 1 / 40)
    y = with_gaps(rng.gamma(2, size=(3, 40)) * [[1], [0.1], [5]], 0.3)
    raw, direction, slope = rng.normal(size=(3, 3, 40))
    loss = SeveralOutputs(inner, np.mean(~np.isnan(y), axis=1), balances)
    loss.gradient(raw, y, slope)
    slope *= loss.weighed(raw, y, weight)[1][:, None]
    above, below = (
        loss.weighed(raw + h * direction, y, weight)[0] for h in (1e-7, -1e-7)
    )
    assert_allclose((above - below).sum() / 2e-7, np.sum(slope * direction), rtol=1e-5)


@pytest.mark.parametrize("variant", ["auto", "s_casper"])
@pytest.mark.parametrize(
    "loss",
    [
        "squared_error",
        "absolute_error",
        "huber",
        "quantile",
        "poisson",
        "gamma",
        "tweedie",
    ],
)
def test_every_loss_leaves_out_the_gaps(variant, loss):
    truth = np.exp(X[:200, :2])
    Y = with_gaps(truth, 0.4)
    before = Y.copy()
    model = quick("Regressor", variant, loss=loss, quantile=0.6).fit(X[:200], Y)
    assert model.score(X[:200], truth) > 0.9 and model.oob_score_ > 0.9
    assert np.isfinite(model.predict_interval(X[:5])).all()
    assert_array_equal(Y, before)


def test_a_composite_takes_gaps_too():
    Y = with_gaps(X[:, :2], 0.3)
    assert quick("Regressor", "composite").fit(X, Y).score(X, X[:, :2]) > 0.98


def test_the_score_is_the_mean_over_each_outputs_measured_rows():
    Y = with_gaps(np.c_[WAVE, X[:, 2]], 0.4)
    frame = pd.DataFrame(Y).astype("Float64")
    model = quick("Regressor", "auto").fit(X, frame)
    predicted, known = model.predict(X), ~np.isnan(Y)
    each = [r2_score(Y[rows, j], predicted[rows, j]) for j, rows in enumerate(known.T)]
    assert model.score(X, frame) == pytest.approx(np.mean(each))


def test_an_output_with_no_value_is_refused_by_name_but_a_batch_may_lack_one():
    Y = pd.DataFrame({"yield": X[:, 0], "purity": X[:, 1]})
    lacking, model = Y.assign(purity=np.nan), quick("Regressor", "auto")
    with pytest.raises(ValueError, match=r"\['purity'\] of y have no value"):
        model.fit(X, lacking)
    with pytest.raises(ValueError, match="contains NaN"):
        model.fit(X, with_gaps(X[:, :1], 0.1))
    model.fit(X[:200], Y[:200]).partial_fit(X[200:400], lacking[200:400])
    assert model.score(X, Y) > 0.95
