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
    white = fit_whitening(Z, np.ones(len(Z)), Z[:, :1])(Z)
    assert_allclose(np.cov(white.T), np.eye(4), atol=0.1)
    assert np.diag(np.corrcoef(Z.T, white.T)[:4, 4:]).min() > 0.8


def test_whitening_does_not_mix_columns_that_correlate_only_by_chance(Z):
    Z = Z[:100] / Z[:100].std(axis=0)
    assert_allclose(
        fit_whitening(Z, np.ones(100), Z[:, :1]).matrix, np.eye(4), atol=0.02
    )


@pytest.mark.parametrize("effect", ["none", "line", "curve", "interaction"])
def test_whitening_mutes_the_difference_of_near_copies_unless_it_matters(Z, effect):
    heat, error, flow, noise = Z.T
    terms = {"line": 0.1 * error, "curve": np.abs(error), "interaction": error * flow}
    y = 5 * heat * flow + 0.5 * noise + terms.get(effect, 0)
    z = np.c_[heat + 0.02 * error, heat - 0.02 * error, flow]
    white = fit_whitening(z, np.ones(len(z)), y[:, None])(z)
    difference = np.std(white[:, 0] - white[:, 1])
    assert difference < 0.004 if effect == "none" else difference > 0.2


def test_a_curve_in_one_difference_keeps_all_of_those_copies_and_no_others():
    rng = np.random.default_rng(0)
    errors = rng.normal(0, [0.02] * 6 + [0.05] * 2, (500, 8))
    z = rng.normal(size=(500, 2)).repeat([6, 2], axis=1) + errors
    y = rng.normal(np.abs(errors[:, :1] - errors[:, 1:2]), 0.01)
    white = fit_whitening(z, np.ones(500), y)(z)
    differences = np.diff(white).std(axis=0)
    assert differences[:5].min() > 0.3 and differences[6] < 0.05


def test_unskewing_makes_a_log_normal_column_normal_and_keeps_its_order(Z):
    z = np.sort((np.exp(Z[:, :1]) - 1.6) / 2, axis=0)
    before, after = fit_unskewing(distributions(z))
    out = after(SignedLog()(before(z)))[:, 0]
    assert abs(skew(out)) < 0.5 < 3 < skew(z[:, 0])
    assert_allclose([out.mean(), out.std()], [0, 1], atol=1e-9)
    assert (np.diff(out) > 0).all()


def test_bins_rise_between_neighbouring_quantiles():
    z = np.arange(5.0)[:, None]
    columns = distributions(z)
    bins = fit_bins(columns, [quantile_knots(columns[0], 2, np.array([-9, 9]))], 10.0)
    found = bins(np.array([[-9.0], [1], [3], [9]]))
    assert_allclose(found + [7, 3], [[0, 0], [5, 0], [10, 5], [10, 10]], atol=1e-9)
