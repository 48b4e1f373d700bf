import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import skew

from skcasper._encoding.numeric import (
    fit_bins,
    fit_unskewing,
    fit_whitening,
    quantile_knots,
)
from skcasper._encoding.operations import SignedLog
from skcasper._engine.statistics import Distribution


@pytest.fixture
def Z():
    return np.random.default_rng(0).normal(size=(2000, 4))


def distributions(Z):
    return [Distribution(column, np.ones(len(Z))) for column in Z.T]


def test_whitening_decorrelates_and_keeps_each_column_its_own(Z):
    Z[:, 1] = 0.9 * Z[:, 0] + 0.44 * Z[:, 1]
    white = fit_whitening(Z, np.ones(len(Z)))(Z)
    assert_allclose(np.cov(white.T), np.eye(4), atol=0.1)
    assert np.diag(np.corrcoef(Z.T, white.T)[:4, 4:]).min() > 0.8


def test_whitening_does_not_mix_columns_that_correlate_only_by_chance(Z):
    Z = Z[:100] / Z[:100].std(axis=0)
    assert_allclose(fit_whitening(Z, np.ones(100)).matrix, np.eye(4), atol=0.02)


def test_unskewing_makes_a_log_normal_column_normal_and_keeps_its_order(Z):
    z = np.sort((np.exp(Z[:, :1]) - 1.6) / 2, axis=0)
    before, after = fit_unskewing(distributions(z))
    out = after(SignedLog()(before(z)))[:, 0]
    assert abs(skew(out)) < 0.5 < 3 < skew(z[:, 0])
    assert_allclose([out.mean(), out.std()], [0, 1], atol=1e-9)
    assert (np.diff(out) > 0).all()


def test_pieces_rise_between_neighbouring_quantiles():
    z = np.arange(5.0)[:, None]
    columns = distributions(z)
    bins = fit_bins(columns, [quantile_knots(columns[0], 2, np.array([-9, 9]))], 10.0)
    found = bins(np.array([[-9.0], [1], [3], [9]]))
    assert_allclose(found + [7, 3], [[0, 0], [5, 0], [10, 5], [10, 10]], atol=1e-9)
