import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skcasper._engine.data import Data, Overlay
from skcasper._engine.losses import SquaredError


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_each_fold_sees_its_own_version_of_an_overlay(kind):
    rows, matrix = np.arange(3), np.array([[1, 0, 7], [1, 0, 8], [1, 0, 9]], "f")
    overlay = Overlay(slice(1, 2), np.arange(10, 19, dtype="f")[:, None])
    y, weight = np.array([[4, 5, 6]], "f"), np.array([1, 2, 3], "f")
    data = Data(
        {"v": kind(matrix)}, y, weight, SquaredError(), [rows] * 3, [], {"v": [overlay]}
    )
    for fold, first in [(-1, 10), (0, 13), (1, 16)]:
        [tile] = data.tiles("v", data.seen_by(fold, np.array([[[2, 0]]])))
        X = tile.X.toarray() if sparse.issparse(tile.X) else tile.X[0]
        assert_array_equal(X, [[1, first + 2, 9], [1, first, 7]])
        assert_array_equal(tile.y.ravel(), [6, 4])
        assert_array_equal(tile.weight.ravel(), [3, 1])
