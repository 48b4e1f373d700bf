from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcasper._engine.insertion import Blocks, Layout, Silent
from skcasper._engine.kernel import Kernel
from skcasper._engine.network import Network
from skcasper._engine.solver import Plan
from skcasper._variants.ma import MA
from skcasper._variants.published import CASPER, S_CASPER
from skcasper._variants.trunk import layered

SILENT = Blocks("relu", Silent(gain=1.0, bias=0.5, inner=0.45))


def streams():
    return [np.random.default_rng(0)]


def first_network(blocks, n_inputs):
    return blocks.initial_network(n_inputs, blocks.n_initial, np.zeros(1), streams())


def plan(phase, layout=None):
    return Plan("plain", layout or Layout(2), phase, n_rows=10)


def test_step_groups_of_the_papers_figure_1():
    first, steps = first_network(CASPER.blocks, 2), CASPER.solver.steps
    assert_allclose(steps.per_weight(first, plan("initial")), 0.2 * first.links)
    grown = CASPER.blocks.insert(first, 1, Layout(2), streams())
    expected = [
        # old neuron, new neuron, output
        [0.001, 0.2, 0.001],  # bias
        [0.001, 0.2, 0.001],  # input
        [0, 0.2, 0.001],  # old neuron
        [0, 0, 0.005],  # new neuron
    ]
    assert_allclose(steps.per_weight(grown, plan("inserted")), expected)


def test_initial_ranges_and_old_weights():
    first = first_network(S_CASPER.blocks, 200)
    assert first.n_hidden == 0
    assert 0.65 < abs(first.weights).max() <= 0.7
    grown = S_CASPER.blocks.insert(first, 1, Layout(200), streams())
    assert 0.09 < abs(grown.weights[0, :, 0]).max() <= 0.1
    assert 0 < abs(grown.weights[0, 200, 1]) <= 0.1
    assert_array_equal(grown.weights[0, :200, 1:], first.weights[0])


@pytest.mark.parametrize("connect", [False, True])
def test_step_groups_on_a_trunk(connect):
    trunk = layered([np.ones((1, 1))] * 2, [np.ones(1)] * 2, "relu", 2)
    layout, steps = Layout(2, n_trunk=1), MA.solver.steps._replace(trunk=1e-5)
    grown = replace(MA.blocks, connect=connect).insert(trunk, 1, layout, streams())
    expected = [
        [1e-5, 0.2, 1e-5],
        [1e-5, 0.2, 0],
        [0, 0.2 * connect, 1e-5],
        [0, 0, 0.05],
    ]
    assert_allclose(steps.per_weight(grown, plan("inserted", layout)), expected)


@pytest.mark.parametrize(("blocks", "silent"), [(SILENT, True), (MA.blocks, False)])
def test_only_a_silent_insertion_leaves_the_outputs_alone(blocks, silent):
    X = np.random.default_rng(1).normal(size=(5, 2)).astype("f")
    first = first_network(CASPER.blocks, 2)
    grown = blocks.insert(first, 8, Layout(2), streams())
    before, after = (Kernel(network, 5).forward(X) for network in (first, grown))
    assert np.allclose(before, after) == silent


def test_only_the_first_block_and_the_outputs_read_the_fine_detail():
    network = first_network(SILENT, 5)
    for _ in range(2):
        network = SILENT.insert(network, 1, Layout(n_leading=3), streams())
    assert network.links[:3].all()
    assert network.links[3:5].tolist() == [[True, False, True]] * 2


def test_periods_between_checks():
    network = Network.linear(2, 1).add_block(3, "tanh", np.ones(2, bool))
    periods = [
        r.solver.period(network, plan("inserted")) for r in (CASPER, S_CASPER, MA)
    ]
    assert periods == [36, 200, 30]


def test_a_neuron_is_inserted_when_the_rms_error_falls_by_less_than_1_percent():
    rms = np.array([0.989, 0.991, 1.2])
    assert CASPER.solver.stalled(np.ones(3), rms**2).tolist() == [False, True, True]


def test_ma_inserts_on_a_small_positive_drop():
    now = np.array([0.998, 0.999, 1.001])
    assert MA.solver.stalled(np.ones(3), now).tolist() == [False, True, False]
