import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skcasper import CasperRegressor
from skcasper._engine.data import Data
from skcasper._engine.insertion import Blocks, Layout, Silent
from skcasper._engine.kernel import Kernel
from skcasper._engine.losses import SquaredError
from skcasper._engine.network import Network
from skcasper._engine.radial import RADIAL, TIP
from skcasper._engine.solvers.base import Plan, Rows
from skcasper._engine.solvers.radial import RadialRidge, cluster_means

TRAIN, HELD = np.arange(300), np.arange(300, 400)
X = np.c_[np.ones(400), np.random.default_rng(0).uniform(-2, 2, (400, 2))].astype("f")


def solved(y):
    """Return a network of random neurons under a solved cap, and its ending."""
    streams = [np.random.default_rng(0)]
    blocks = Blocks("tanh", Silent(gain=0.5, bias=0.5, inner=1))
    network = blocks.insert(Network.linear(3, 1), 8, Layout(3), streams)
    reads = ~np.isin(np.arange(11), [1, 2])
    network = network.add_block(60, RADIAL, reads)
    weight = np.ones(400, "f")
    data = Data(
        {"X": X}, y[None].astype("f"), weight, SquaredError(), [TRAIN] * 2, [HELD]
    )
    solver = RadialRidge(length=1, ridge=1e-3, reach=1, rows_per_centre=5, max_step=1)
    plan = Plan("X", Layout(3), "inserted", 300)
    [ending] = solver.train(network, data, plan, [Rows(TRAIN, HELD)], streams, np.inf)
    return network, ending


def test_a_cap_learns_what_the_other_neurons_leave():
    y = np.sin(2 * X[:, 1]) * X[:, 2]
    network, ending = solved(y)
    errors = Kernel(network, 400).forward(X).ravel() - y
    assert np.mean(errors[HELD] ** 2) < 0.1 * y.var()
    assert ending.step == 1
    assert not network.weights[0][~network.links].any()


def test_radial_neurons_fall_with_the_distance_from_their_centres():
    network, _ = solved(X[:, 1])
    kernel, weights = Kernel(network, 400), network.weights[0]
    kernel.forward(X)
    hidden, radial = kernel.units[:8, 0].T, kernel.units[8:68, 0].T
    apart = cdist(hidden, weights[3:11, 8:68].T) * weights[0, 8:68]
    assert_allclose(radial, np.exp(-np.sqrt(apart**2 + TIP)), rtol=1e-4)


def test_no_centre_is_a_single_point():
    points = np.random.default_rng(0).normal(size=(3, 40))
    assert cdist(cluster_means(points, 20).T, points.T).min() > 0.01


@pytest.mark.parametrize(
    ("params", "has_cap"),
    [({}, True), ({"max_hidden": 130}, False), ({"activation": "tanh"}, False)],
)
def test_a_cap_yields_to_explicit_parameters(params, has_cap):
    y = np.sin(3 * X[:, 1]) + np.random.default_rng(1).normal(size=400)
    model = CasperRegressor(n_networks=1, random_state=0, **params).fit(X[:, 1:], y)
    assert ("solved" in model.history_["stop"]) == has_cap
    assert model.history_["n_hidden"].max() <= params.get("max_hidden", np.inf)


def test_removing_the_last_block_undoes_adding_it():
    network, _ = solved(X[:, 1])
    again = network.add_block(3, "relu", np.ones(71, bool)).without_last_block()
    assert again.blocks == network.blocks
    assert_array_equal(again.weights, network.weights)


def test_a_cap_on_neurons_that_never_vary_stays_finite():
    model = CasperRegressor(n_networks=1, training_length=2, random_state=0)
    model.fit(np.zeros((120, 3)), np.arange(120.0))
    assert "solved" in model.history_["stop"]
    assert np.isfinite(model.history_["val_loss"]).all()
