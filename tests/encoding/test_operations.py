"""Each operation against its derivative, its sparse path and its stated signs."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skcasper._encoding.operations import Coalesce, Linear, Lookup, Ramp, SignedLog

RNG = np.random.default_rng(0)
RAMP = Ramp(np.array([2, 0, 0]), 0.1, np.array([2, -1, 0.5]), -0.5, 1, 3, fill=7)
OPERATIONS = [
    RAMP,
    Linear(RNG.normal(size=(3, 4)), 1),
    SignedLog(),
    Coalesce((replace(RAMP, fill=np.nan), Ramp(np.array([1, 1, 1])))),
]


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda op: type(op).__name__)
def test_vjp_matches_central_differences(operation):
    x = RNG.normal(size=(40, 3))
    if isinstance(operation, Ramp | Coalesce):
        x[:10, 0] = x[5:15, 2] = np.nan
    grad = RNG.normal(size=(2, *operation(x).shape))
    changes = [(operation(x + h) - operation(x - h)) / 2e-7 for h in 1e-7 * np.eye(3)]
    expected = np.einsum("sro,iro->sri", grad, changes)
    assert_allclose(operation.vjp(x, grad), expected, atol=1e-6)


def test_a_ramp_moves_as_its_trace_says():
    origins, signs = RAMP.trace(3)
    rise = RAMP(0.2 * np.eye(3)) - RAMP(np.zeros((1, 3)))
    assert_array_equal(np.sign(rise), np.eye(3)[:, origins] * signs)


@pytest.mark.parametrize(
    "operation",
    [
        Ramp(np.array([2, 0]), slope=np.array([2, 3]), high=4, fill=0),
        Ramp(np.array([1, 2]), slope=0, fill=1),
        Lookup(np.array([1, 0]), (np.eye(3), RNG.normal(size=(4, 2)))),
    ],
)
def test_the_sparse_path_gives_the_same(operation):
    x = RNG.integers(5, size=(30, 3)) * 1.0
    x[::4, 2] = np.nan
    given = sparse.csr_array(x) if isinstance(operation, Ramp) else x
    assert_array_equal(replace(operation, sparse=True)(given).toarray(), operation(x))


def test_a_lookup_by_keys_has_rows_for_a_gap_and_for_the_unknown():
    lookup = Lookup(np.array([0]), (np.c_[:4],), (np.array([5.0, 9.0]),))
    assert lookup(np.c_[[np.nan, 5, 9, 7, 99]])[:, 0].tolist() == [0, 1, 2, 3, 3]
