import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcasper._engine.activations import ACTIVATIONS
from skcasper._engine.kernel import Kernel
from skcasper._engine.network import Network
from skcasper._engine.slopes import Slopes

RNG = np.random.default_rng(0)
X = np.c_[np.ones(20), RNG.normal(size=(20, 3))]


@pytest.fixture(params=ACTIVATIONS)
def network(request):
    network = Network.linear(4, 2).add_block(3, "tanh", np.ones(4, bool))
    network = network.add_block(5, request.param, np.ones(7, bool))
    weights = RNG.normal(size=(2, *network.links.shape)) * network.links
    return Network(weights, network.links, network.blocks)


def raw(network, X):
    return Kernel(network, len(X)).forward(X).mean(axis=1)


def test_derivatives_match_central_differences(network):
    slopes = Slopes(network)
    entry = slopes.entry[1:]
    steps = 1e-6 * np.eye(4)[1:]
    expected = [(raw(network, X + h) - raw(network, X - h)) / 2e-6 for h in steps]
    found = slopes.at(X[:, 1:] @ entry) @ entry.T + slopes.direct[1:].T[:, None]
    assert_allclose(found, np.transpose(expected, (1, 2, 0)), atol=1e-7)


@pytest.mark.parametrize("n_steps", [1, 3])
def test_secants_give_the_change_exactly(network, n_steps):
    slopes = Slopes(network)
    sums = X[:, 1:] @ slopes.entry[1:]
    change = (slopes.between(sums[:1], sums, n_steps) * (sums - sums[0])).sum(axis=2)
    hidden = raw(network, X) - (X[:, 1:] @ slopes.direct[1:]).T
    assert_allclose(change, hidden - hidden[:, :1], atol=1e-10)
    assert_allclose(slopes.raw(sums).T, hidden, atol=1e-10)
