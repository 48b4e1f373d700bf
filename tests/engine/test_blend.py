import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcasper._engine.data import Data
from skcasper._engine.losses import BinaryLogLoss, SquaredError
from skcasper._engine.validation import Validation

N_ROWS = 4000


@pytest.fixture
def members():
    return np.random.default_rng(0).normal(size=(3, 1, N_ROWS))


def judge(y, loss=None, weight=None):
    rows, weight = np.arange(N_ROWS), np.ones(N_ROWS) if weight is None else weight
    arrays = y.astype("f"), weight.astype("f")
    return Validation(Data({}, *arrays, loss or SquaredError(), [rows, rows], [rows]))


def test_a_blend_recovers_its_shares_and_none_is_negative(members):
    y = 0.7 * members[0] + 1.5 * members[1] - 0.2 * members[2] + 3
    blend = judge(y).fit(members)
    assert_allclose(blend.shares, [0.7, 1.5, 0], atol=0.02)
    assert_allclose(blend.offset, 3, atol=0.02)
    assert blend.loss == pytest.approx(0.5 * np.mean((blend.apply(members) - y) ** 2))


def test_a_blend_follows_the_weighty_rows(members):
    first = np.arange(N_ROWS) < N_ROWS / 2
    y = np.where(first, members[0], members[1])
    blend = judge(y, weight=np.where(first, 9, 1)).fit(members[:2])
    assert_allclose(blend.shares, [0.9, 0.1], atol=0.04)


def test_a_share_calibrates_timid_logits(members):
    chance = 1 / (1 + np.exp(-2 * members[0]))
    y = np.random.default_rng(1).random(N_ROWS) < chance
    assert_allclose(judge(y, BinaryLogLoss()).fit(members[:1]).shares, 2, atol=0.15)


def test_members_that_matter_little_or_do_not_fit_are_left_out(members):
    rival = judge(members[0] + 0.5 * members[1] + 0.05 * members[2])
    assert (rival.choose(members, [5, 5, 5], 15, 0.1).shares > 0).tolist() == [1, 1, 0]
    assert (rival.choose(members, [5, 5, 5], 9, 0.0).shares > 0).tolist() == [1, 0, 0]


def test_evidence_is_a_paired_z_score(members):
    y, (a, b) = members[0], members[0] + members[1:] * [[[1.0]], [[1.1]]]
    gains = 0.5 * ((b - y) ** 2 - (a - y) ** 2)
    expected = gains.mean() / gains.std() * N_ROWS**0.5
    assert judge(y).evidence(a, b) == pytest.approx(expected, rel=0.01)
    assert judge(y).evidence(a, b, by_chance=gains.mean()) == pytest.approx(0, abs=1e-3)
