import numpy as np
import pytest

from skcasper._encoding.categorical import fit_indicators
from skcasper._table.table import UNSEEN


def indicators(counts):
    codes = 1 + np.arange(len(counts)).repeat(counts)
    levels = tuple(map(str, range(len(counts))))
    return fit_indicators(codes, np.ones(len(codes)), levels, n_commonest=20)


@pytest.mark.parametrize(
    ("counts", "is_rare"),
    [([5] * 40, False), ([1] * 20, False), ([5] * 10 + [1] * 30, True)],
    ids=["no singles", "no pool", "many rare levels"],
)
def test_an_unseen_level_is_rare_only_where_many_are(counts, is_rare):
    rows, _, labels = indicators(counts)
    assert [*labels, "(average)"][rows[-1]] == ("(rare)" if is_rare else "(average)")


@pytest.mark.parametrize(("n_levels", "n_indicators"), [(20, 20), (21, 21), (33, 21)])
def test_only_the_commonest_of_many_levels_get_an_indicator(n_levels, n_indicators):
    *_, labels = indicators(5 + np.arange(n_levels))
    assert len(labels) == n_indicators
    assert str(n_levels - 1) in labels


def test_values_too_rare_to_be_stored_teach_what_an_unseen_level_means():
    codes = np.r_[np.arange(100) % 2 + 1, [UNSEEN] * 30]
    rows, _, labels = fit_indicators(codes, np.ones(130), ("a", "b"), n_commonest=20)
    assert labels[rows[-1]] == "(rare)"
