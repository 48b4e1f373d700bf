import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor

from skcasper.datasets import make_hwang, make_hwang_grid, make_two_spirals
from skcasper.metrics import fvu, neg_fvu_scorer


@pytest.mark.parametrize(
    "function", ["simple", "radial", "harmonic", "additive", "interaction"]
)
def test_functions_have_unit_deviation_on_the_grid(function):
    X, y = make_hwang_grid(function)
    assert_allclose(X[[0, 1, -1]], [[0.01, 0.01], [0.01, 0.03], [0.99, 0.99]])
    assert y.std() == pytest.approx(1, abs=0.1)


def test_noise_leaves_the_points_alone():
    (X, y), (Z, noisy) = (
        make_hwang(noise=noise, random_state=0) for noise in (0, 0.25)
    )
    assert_allclose(X, Z)
    assert (noisy - y).std() == pytest.approx(0.25, abs=0.03)
    with pytest.raises(ValueError, match="function must be one of"):
        make_hwang("cif")


def test_spirals():
    X, y = make_two_spirals()
    assert np.bincount(y).tolist() == [97, 97]
    assert_allclose(
        X[[0, 8, 96, 97]], [[0, 6.5], [6, 0], [0, 0.5], [0, -6.5]], atol=1e-12
    )
    assert make_two_spirals(test=True)[0].shape == (192, 2)


def test_fvu(X, y):
    assert fvu([0, 2, 4], [1, 2, 3]) == 0.25
    assert neg_fvu_scorer(DummyRegressor().fit(X, y), X, y) == pytest.approx(-1)
