import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcasper._engine.data import Data
from skcasper._engine.insertion import Layout
from skcasper._engine.losses import SquaredError
from skcasper._engine.marquardt import LeastSquares, Marquardt
from skcasper._engine.network import Network
from skcasper._engine.solver import Job, Plan

ROWS, PLAN = np.arange(200), Plan("plain", Layout(4), "initial", 200)


@pytest.fixture
def X():
    return np.c_[np.ones(200), np.random.default_rng(0).normal(size=(200, 3))].astype(
        "f"
    )


def data_of(X, y):
    weight = np.linspace(0.5, 1.5, 200, dtype="f")
    return Data(
        {"plain": X}, y[None].astype("f"), weight, SquaredError(), [ROWS] * 2, []
    )


def train(network, data, **options):
    job = Job(Marquardt(length=60, **options), PLAN, network, [0], [])
    job.solver.train(job, data, np.inf)
    return job


def with_neurons(width):
    network = Network.linear(4, 1).add_block(width, "tanh", np.ones(4, bool))
    drawn = np.random.default_rng(1).normal(0, 0.5, network.links.shape)
    network.weights[:] = drawn * network.links
    return network


def test_a_fixed_ridge_gives_weighted_ridge_regression(X):
    data, network = data_of(X, X @ [3, 1, -2, 0.5]), Network.linear(4, 1)
    assert train(network, data, weight_decay=50.0).stop[0] == "stalled"
    weighted = X.T * data.weight
    expected = np.linalg.solve(
        weighted @ X + np.diag([0, 50, 50, 50]), weighted @ data.y[0]
    )
    assert_allclose(network.weights[0, :, 0], expected, atol=1e-3)


def test_the_gradient_and_the_matrix_match_differences_where_the_fit_is_exact(X):
    network = with_neurons(2)
    problem = LeastSquares(
        network,
        data_of(X, data_of(X, X[:, 0]).raw("plain", network, ROWS)[0]),
        PLAN,
        ROWS,
    )
    best = problem.matrix[problem.sources, problem.units].astype(float)
    lower = problem.linearise()[0].copy()
    matrix = lower + np.tril(lower, -1).T
    step = 0.003 * np.random.default_rng(2).normal(size=len(best))
    assert problem.value(best + step) == pytest.approx(
        0.5 * step @ matrix @ step, rel=0.03
    )
    assert_allclose(problem.linearise()[1], matrix @ step, atol=0.03)


def test_the_evidence_rule_switches_off_idle_inputs(X):
    data, found = data_of(X, X[:, 1] + np.random.default_rng(3).normal(size=200)), []
    for options in ({}, {"weight_decay": 0.1}):
        network = Network.linear(4, 1)
        train(network, data, **options)
        found.append(np.abs(network.weights[0, 1:, 0]))
    by_evidence, fixed = found
    assert by_evidence[0] > 0.97 * fixed[0]
    assert by_evidence[1:].sum() < 0.8 * fixed[1:].sum()
