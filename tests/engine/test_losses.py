import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from sklearn.metrics import mean_tweedie_deviance

from skcasper._engine import losses
from skcasper._engine.statistics import Distribution

RNG = np.random.default_rng(0)
RAW, Y = RNG.normal(size=(1, 50)), RNG.uniform(0.1, 0.9, (1, 50))


def name(loss):
    return type(loss).__name__


def slope(loss, raw):
    out = np.empty_like(raw)
    loss.gradient(raw, Y, out)
    return out


@pytest.mark.parametrize("loss", [losses.SquaredError(), losses.Tweedie(1)], ids=name)
def test_curvature_is_the_second_derivative(loss):
    expected = (slope(loss, RAW + 1e-6) - slope(loss, RAW - 1e-6)) / 2e-6
    assert_allclose(loss.curvature(RAW, Y), expected, rtol=1e-6)


@pytest.mark.parametrize("loss", [losses.Huber(), losses.Pinball(0.5)], ids=name)
def test_the_parabola_on_a_kinked_loss_has_its_lowest_point_at_the_target(loss):
    far = np.abs(RAW - Y) > 0.5
    assert_allclose((RAW - slope(loss, RAW) / loss.curvature(RAW, Y))[far], Y[far])


@pytest.mark.parametrize(
    "loss",
    [losses.SquaredError(), *map(losses.Tweedie, (1, 1.5, 2)), losses.BinaryLogLoss()],
    ids=name,
)
def test_the_constant_has_the_lowest_loss(loss):
    weight = np.linspace(0, 3, 50)
    best = minimize_scalar(lambda c: loss.value(np.full_like(Y, c), Y) @ weight)
    assert_allclose(loss.constant(Y, weight), best.x, atol=1e-5)


@pytest.mark.parametrize("power", [1, 1.01, 1.5, 1.99, 2])
def test_tweedie_is_half_the_deviance(power):
    y = Y if power == 2 else Y * (Y > 0.5)
    deviance = mean_tweedie_deviance(y[0], np.exp(RAW[0]), power=power)
    assert_allclose(losses.Tweedie(power).value(RAW, y).mean(), deviance / 2)


def test_each_loss_sets_the_units_of_its_targets():
    y = Distribution(np.r_[np.arange(100.0), 1e6], np.ones(101))
    assert losses.Huber().scaling(y) == (50, 34)
    assert_allclose(losses.SquaredError().scaling(y), (9950, 99005), rtol=1e-3)
    assert_allclose(losses.Tweedie(1).scaling(y), (0, 9950), rtol=1e-3)
