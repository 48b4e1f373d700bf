"""Updates worked by hand from the papers."""

from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose

from skcasper._engine import optimizers
from skcasper._engine.scaled_adam import ScaledAdam


def run(optimizer, gradients, first_count=0):
    weights = np.zeros((1, 1, len(gradients[0])))
    for count, gradient in enumerate(gradients, first_count):
        optimizer.update(weights, np.array([[gradient]], float), count)
    return weights[0, 0]


def test_rprop_follows_the_signs():
    rprop = optimizers.Rprop(np.array([[0.1, 0.1, 0.1, 0.0]]), 1)
    weights = run(rprop, [[1, 1, 0, 1], [2, -3, -4, 1]])
    # Same sign: 0.1 * 1.2. Flipped: 0.1 * 0.5, and no move. No history: unchanged.
    assert_allclose(rprop.state[0, 0, 0, :3], [0.12, 0.05, 0.1])
    assert_allclose(weights, [-0.22, -0.1, 0.1, 0])


def test_rprop_forgets_the_gradient_after_a_flip():
    rprop = optimizers.Rprop(np.array([[0.1]]), 1)
    assert_allclose(run(rprop, [[1], [-1], [-1], [-1]]), [-0.1 + 0 + 0.05 + 0.06])


def test_rprop_steps_are_bounded():
    rprop = optimizers.Rprop(np.array([[45.0, 1.5e-6]]), 1)
    run(rprop, [[1, 1], [1, -1]])
    assert_allclose(rprop.state[0, 0, 0], [50, 1e-6])


def test_sarprop_adds_noise_only_to_small_flipped_steps_of_its_group():
    steps = np.array([[0.2, 0.395, 0.2, 0.2]])
    sarprop = optimizers.Sarprop(steps, np.s_[:1, :3], [np.random.default_rng(0)])
    weights = run(sarprop, [[1, 1, 1, 1], [-1, -1, 1, -1]])
    r = np.random.default_rng(0).random((2, 3))[1, 0]
    # In the second epoch S = 2^-0.03, and the threshold 0.4 S is 0.3918.
    assert_allclose(sarprop.state[0, 0, 0], [0.1 + r * 2**-0.03, 0.1975, 0.24, 0.1])
    assert_allclose(weights, [-0.2, -0.395, -0.44, -0.2])


def test_decay_shrinks_weights_and_halves_in_100_epochs():
    gradient = np.ones(2)
    optimizers.add_weight_decay(gradient, np.array([2.0, -3.0]), 0.1, epoch=100)
    assert_allclose(gradient, [1 + 0.1 * 4 / 2, 1 - 0.1 * 9 / 2])


def test_rmsprop_with_momentum():
    weights = run(optimizers.Rmsprop(np.array([[0.2]]), 1), [[2], [1]])
    first = 2 / np.sqrt(0.01 * 4)
    second = 0.1 * first + 1 / np.sqrt(0.99 * 0.04 + 0.01)
    assert_allclose(weights, [-0.2 * (first + second)], rtol=1e-6)


def test_adam_corrects_its_bias():
    weights = run(optimizers.Adam(np.array([[0.2]]), 1), [[2], [-1]])
    mean = (0.09 * 2 - 0.1) / (1 - 0.9**2)
    square = (0.000999 * 4 + 0.001) / (1 - 0.999**2)
    assert_allclose(weights, [-0.2 - 0.2 * mean / square**0.5], rtol=1e-6)


def after_four_updates(steps, gradient, decay=0.0, groups=None):
    steps = np.array(steps, np.float32)[:, None]
    adam = ScaledAdam(steps, 1, 0.5, decay, 0.0, groups)
    network = SimpleNamespace(weights=np.ones((1, len(steps), 1), "f"))
    for count in range(4):
        own = np.array(gradient, "f").reshape(1, -1, 1)
        adam.step(SimpleNamespace(network=network), own, count, 0.0)
    return network.weights.ravel()


def test_decay_spares_biases_and_frozen_weights():
    weights = after_four_updates([0.01, 0.01, 0], [0, 0, 0], decay=1.0)
    # Four updates' worth, at the pace of the fourth of ten rising steps.
    assert_allclose(weights, [1, 1 - 4 * 0.01 * 0.4, 1], rtol=1e-6)


def test_an_input_that_should_grow_takes_its_group_along():
    groups = np.array([0, 1, 2, 1])
    weights = after_four_updates([0, 0, 0, 0], [-1, -1, 1, 0], groups=groups)
    # Adam's first step moves each scale that has a gradient by 0.1 * 0.4.
    assert_allclose(weights, [1, 1.04**2, 0.96**2, 1.04], rtol=1e-5)
