import ast
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import skcasper._engine
from skcasper._engine import losses
from skcasper._engine.activations import ACTIVATIONS, FLAT_SPOT
from skcasper._engine.kernel import Kernel, tile_rows
from skcasper._engine.network import Network

LOSSES = [
    losses.SquaredError(),
    losses.Huber(),
    losses.Pinball(0.5),
    losses.Pinball(0.9),
    losses.Tweedie(1),
    losses.Tweedie(1.5),
    losses.Tweedie(2),
    losses.BinaryLogLoss(),
    losses.SoftmaxLogLoss(),
]


def cascade(activation, widths, n_outputs, rng):
    network = Network.linear(3, n_outputs)
    for width in widths:
        network = network.add_block(
            width, activation, np.ones(len(network.links), bool)
        )
    weights = rng.normal(0, 0.4, (2, *network.links.shape)) * network.links
    return Network(weights, network.links, network.blocks)


def both_gradients(network, loss, rng):
    """Return the slope along random directions, by backpropagation and by differences."""
    X = rng.normal(size=(7, network.n_inputs))
    y = rng.dirichlet(np.ones(network.n_outputs), (2, 7)).transpose(2, 0, 1)
    kernel, gradient = Kernel(network, 7), np.zeros_like(network.weights)
    loss.gradient(kernel.forward(X), y, kernel.raw_deltas)
    kernel.backward()
    kernel.gradient(X, gradient)
    analytic, numeric = [], []
    for source, unit in rng.permutation(np.argwhere(network.links))[:80]:
        values = []
        for shift in (1e-6, -2e-6, 1e-6):
            network.weights[:, source, unit] += shift
            values.append(loss.value(kernel.forward(X), y).sum(axis=1))
        numeric.append((values[0] - values[1]) / 2e-6)
        analytic.append(gradient[:, source, unit])
    return np.array(analytic), np.array(numeric)


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: type(loss).__name__)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradient_matches_central_differences(loss, activation, monkeypatch):
    monkeypatch.setattr("skcasper._engine.activations.FLAT_SPOT", 0.0)
    rng = np.random.default_rng(0)
    network = cascade(activation, (1, 3, 1, 2), 3, rng)
    assert_allclose(*both_gradients(network, loss, rng), rtol=1e-5, atol=1e-6)


def test_gradient_with_wide_blocks_and_one_output():
    rng = np.random.default_rng(1)
    network = cascade("tanh", (33, 2, 40, 1), 1, rng)
    assert_allclose(*both_gradients(network, LOSSES[0], rng), rtol=1e-5, atol=1e-5)


def test_gradient_when_later_blocks_read_only_the_first_inputs():
    rng = np.random.default_rng(2)
    network = Network.linear(20, 2).add_block(3, "tanh", np.ones(20, bool))
    for width in (2, 4):
        sources = np.arange(len(network.links))
        network = network.add_block(width, "tanh", (sources < 11) | (sources >= 20))
    weights = rng.normal(0, 0.4, (2, *network.links.shape)) * network.links
    network = Network(weights, network.links, network.blocks)
    assert_allclose(*both_gradients(network, LOSSES[0], rng), rtol=1e-5, atol=1e-5)

    X = rng.normal(size=(12, 20))
    dense = Kernel(network, 12).forward(X)
    assert_allclose(dense, Kernel(network, 12).forward(sparse.csr_array(X)))


def test_sigmoid_is_symmetric_and_has_no_flat_spot():
    z, slope = np.array([-50.0, 0.0, 1.0]), np.empty(3)
    ACTIVATIONS["sigmoid"].apply(z, slope)
    assert_allclose(z, [-0.5, 0, np.tanh(0.5) / 2])
    ACTIVATIONS["sigmoid"].slope(z, slope)
    assert_allclose(slope[:2], [FLAT_SPOT, 0.2501])


def test_sparse_inputs_give_the_same_passes():
    rng = np.random.default_rng(0)
    network = cascade("relu", (2, 3), 2, rng)
    X = rng.normal(size=(9, 3)).clip(0)
    found = []
    for inputs in (X, sparse.csr_array(X)):
        kernel, gradient = Kernel(network, 9), np.zeros_like(network.weights)
        kernel.raw_deltas[:] = kernel.forward(inputs)
        kernel.backward()
        kernel.gradient(inputs, gradient)
        found.append(gradient)
    assert_allclose(*found)


@pytest.mark.parametrize("n_rows", [1, 1309, 1311, 50_000])
def test_tiles_cover_the_rows_with_little_padding(n_rows):
    height = tile_rows(n_rows, 200)
    n_tiles = -(-n_rows // height)
    assert height <= 1310
    assert n_tiles * height - n_rows < n_tiles


def test_engine_imports_neither_scikit_learn_nor_the_estimators():
    root = Path(skcasper._engine.__file__).parent
    paths = list(root.rglob("*.py"))
    assert len(paths) > 5
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "sklearn" not in ast.unparse(node), path
                outside = getattr(node, "level", 0) > 1
                assert not outside or "import _tuning" in ast.unparse(node), path
