import numpy as np
from numpy.testing import assert_allclose

from skcasper._encoding.numeric import fit_imputation, fit_scaling
from skcasper._engine.statistics import Distribution


def test_a_gap_is_filled_from_the_best_proxy_that_is_known():
    a, noise, apart = np.random.default_rng(0).normal(size=(3, 500))
    X = np.c_[a, 10 - 2 * a, a + 0.3 * noise, apart]
    scaling = fit_scaling([Distribution(column, np.ones(500)) for column in X.T], 2)
    X[::5, 1] = np.nan
    nan = np.nan
    given = np.array(
        [[nan, 8, 5, nan], [nan, nan, 1, 0], [nan, nan, nan, 0], [nan, -1e9, 0, 0]]
    )
    found = fit_imputation(X, scaling)(given)
    assert_allclose(
        found[:3], [[1, 8, 5, nan], [0.92, 8.17, 1, 0], given[2]], atol=0.06
    )
    assert 5 < found[3, 0] < 20
    assert np.isnan(given[:, 0]).all()
