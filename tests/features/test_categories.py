import numpy as np
import pytest

from skcasper._features.categories import AVERAGE, Levels
from skcasper._features.options import Encoding

ENCODING = Encoding(None, max_levels=32, n_commonest=20, text_width=0, text_rows=0)


@pytest.mark.parametrize(
    ("counts", "unseen"),
    [([5] * 40, AVERAGE), ([1] * 25, AVERAGE), ([5] * 10 + [1] * 30, 10)],
    ids=["no singles", "no pool", "many rare levels"],
)
def test_an_unseen_level_is_rare_only_where_many_are(counts, unseen):
    codes = 1 + np.arange(len(counts)).repeat(counts)
    levels = Levels.fit(codes, np.ones(len(codes)), tuple(map(str, counts)), ENCODING)
    assert levels.slots[-1] == unseen


@pytest.mark.parametrize(("n_levels", "n_indicators"), [(32, 32), (33, 21)])
def test_only_the_commonest_of_many_levels_get_an_indicator(n_levels, n_indicators):
    codes = 1 + np.arange(n_levels).repeat(5 + np.arange(n_levels))
    names = tuple(map(str, range(n_levels)))
    labels = Levels.fit(codes, np.ones(len(codes)), names, ENCODING).labels
    assert len(labels) == n_indicators
    assert names[-1] in labels
