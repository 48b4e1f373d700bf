from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcasper._engine import variants
from skcasper._engine.insertion import Layout, initial_network, insert, step_sizes
from skcasper._engine.kernel import Kernel
from skcasper._engine.variants import CASPER, MA, S_CASPER
from skcasper._trunk import layered

WIDE = variants.auto(variants.Shape(100, 2, 2, 1, False)).recipes[0]


def streams():
    return [np.random.default_rng(0)]


def test_step_groups_of_the_papers_figure_1():
    first = initial_network(2, np.zeros(1), CASPER, streams())
    assert_allclose(step_sizes(first, CASPER, Layout(2), False), 0.2 * first.links)
    grown = insert(first, 1, CASPER, Layout(2), streams())
    expected = [
        # old neuron, new neuron, output
        [0.001, 0.2, 0.001],  # bias
        [0.001, 0.2, 0.001],  # input
        [0, 0.2, 0.001],  # old neuron
        [0, 0, 0.005],  # new neuron
    ]
    assert_allclose(step_sizes(grown, CASPER, Layout(2), True), expected)


def test_initial_ranges_and_old_weights():
    first = initial_network(200, np.zeros(1), S_CASPER, streams())
    assert first.n_hidden == 0
    assert 0.65 < abs(first.weights).max() <= 0.7
    grown = insert(first, 1, S_CASPER, Layout(200), streams())
    assert 0.09 < abs(grown.weights[0, :, 0]).max() <= 0.1
    assert 0 < abs(grown.weights[0, 200, 1]) <= 0.1
    assert_array_equal(grown.weights[0, :200, 1:], first.weights[0])


@pytest.mark.parametrize("connect", [False, True])
def test_step_groups_on_a_trunk(connect):
    trunk = layered([np.ones((1, 1))] * 2, [np.ones(1)] * 2, "relu", 2)
    recipe = replace(MA, connect=connect, steps=MA.steps._replace(trunk=1e-5))
    grown = insert(trunk, 1, recipe, Layout(2, n_trunk=1), streams())
    expected = [
        [1e-5, 0.2, 1e-5],
        [1e-5, 0.2, 0],
        [0, 0.2 * connect, 1e-5],
        [0, 0, 0.05],
    ]
    assert_allclose(step_sizes(grown, recipe, Layout(2, n_trunk=1), True), expected)


@pytest.mark.parametrize(("recipe", "silent"), [(WIDE, True), (MA, False)])
def test_only_a_silent_insertion_leaves_the_outputs_alone(recipe, silent):
    X = np.random.default_rng(1).normal(size=(5, 2)).astype("f")
    first = initial_network(2, np.zeros(1), CASPER, streams())
    grown = insert(first, 8, recipe, Layout(2), streams())
    before, after = (Kernel(network, 5).forward(X) for network in (first, grown))
    assert np.allclose(before, after) == silent


def test_only_the_first_block_and_the_outputs_read_the_ramps():
    network = initial_network(5, np.zeros(1), WIDE, streams())
    for _ in range(2):
        network = insert(network, 1, WIDE, Layout(n_leading=3), streams())
    assert network.links[:3].all()
    assert network.links[3:5].tolist() == [[True, False, True]] * 2


def test_periods_between_checks():
    assert CASPER.rule.period(7, n_hidden=3) == 36
    assert S_CASPER.rule.period(200, n_hidden=3) == 200
    assert MA.rule.period(5, n_hidden=3) == 30


def test_a_neuron_is_inserted_when_the_rms_error_falls_by_less_than_1_percent():
    rms = np.array([0.989, 0.991, 1.2])
    assert CASPER.rule.stalled(np.ones(3), rms**2).tolist() == [False, True, True]


def test_ma_inserts_on_a_small_positive_drop():
    now = np.array([0.998, 0.999, 1.001])
    assert MA.rule.stalled(np.ones(3), now).tolist() == [False, True, False]
