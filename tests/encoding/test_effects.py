import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skcasper._data.duplicates import order_rows
from skcasper._data.folds import random_folds
from skcasper._encoding.categorical import code_evidence, fit_target_encoding
from skcasper._encoding.text import fit_text_effect
from skcasper._engine.losses import SquaredError
from skcasper._table.table import Table


def folds_of(y):
    table = Table(np.arange(len(y))[:, None], *np.empty((2, len(y), 0)))
    order = order_rows(table, y.T, np.ones(len(y)), seed=0)
    return random_folds(order, y[:, 0], SquaredError(), 3, np.ones(len(y), bool))


def test_no_held_out_target_reaches_its_folds_inputs(rng):
    keys, y = rng.integers(1, 40, (600, 1)), rng.normal(size=(600, 1))
    y += keys % 3
    folds, changed = folds_of(y), y.copy()
    changed[folds.val[1]] += rng.normal(size=(len(folds.val[1]), 1))
    before, after = (
        fit_target_encoding(keys[:, 0], 41, t, folds)[1][..., 0] for t in (y, changed)
    )
    # The versions share one unit and one range, which do depend on every row.
    ratios = after[2] / before[2]
    assert np.isclose(ratios, np.median(ratios), rtol=1e-4).mean() > 0.95
    assert not np.allclose(*(v[1] / v[1].std() for v in (before, after)), atol=0.01)


def test_a_training_rows_own_target_is_not_in_its_encoding(rng):
    keys, y = rng.integers(1, 1000, (3000, 1)), rng.normal(size=(3000, 1))
    table, versions = fit_target_encoding(keys[:, 0], 1001, y, folds_of(y))
    assert abs(np.corrcoef(versions[0, :, 0], y[:, 0])[0, 1]) < 0.06
    assert np.corrcoef(table[keys[:, 0], 0], y[:, 0])[0, 1] > 0.4


@pytest.mark.parametrize(("noise", "kept"), [(0.1, (0.9, 1)), (3, (0.05, 0.5))])
def test_a_rare_levels_mean_is_trusted_as_far_as_the_noise_allows(rng, noise, kept):
    keys = np.r_[1, 1, np.full(200, 2), rng.integers(3, 50, 2000)][:, None]
    y = rng.normal(size=50)[keys] + noise * rng.normal(size=keys.shape)
    y[:202] = 3
    table, _ = fit_target_encoding(keys[:, 0], 51, y, folds_of(y))
    rare, common, unseen = table[[1, 2, 50]]
    assert kept[0] < rare[0] / common[0] < kept[1]
    assert_array_equal(unseen, 0)


def test_whole_numbers_act_as_codes_only_if_their_rows_share_residuals(rng):
    x, noise = rng.integers(60, size=3000) * 1.0, rng.normal(size=(3000, 1))
    assert code_evidence(x, 0.3 * rng.normal(size=(60, 1))[x.astype(int)] + noise) > 10
    assert abs(code_evidence(x, noise * x[:, None])) < 3


def test_no_rows_own_target_is_in_the_encoding_of_its_text(rng):
    X = sparse.csr_array((rng.random((600, 900)) < 0.01).astype("f"))
    y = rng.normal(size=(600, 1))
    effect, versions = fit_text_effect(X, y, folds_of(y))
    assert np.corrcoef(effect(X)[:, 0], y[:, 0])[0, 1] > 0.5
    assert np.abs(np.corrcoef(y[:, 0], versions[..., 0])[0, 1:]).max() < 0.25
