import numpy as np
import pytest

from skcasper._features.categories import AVERAGE, Levels


@pytest.mark.parametrize(
    ("counts", "unseen"),
    [([5] * 40, AVERAGE), ([1] * 25, AVERAGE), ([5] * 10 + [1] * 30, 10)],
    ids=["no singles", "no pool", "many rare levels"],
)
def test_an_unseen_level_is_rare_only_where_many_are(counts, unseen):
    codes = 1 + np.arange(len(counts)).repeat(counts)
    levels = Levels.fit(codes, np.ones(len(codes)), tuple(map(str, counts)), most=32)
    assert levels.slots[-1] == unseen
