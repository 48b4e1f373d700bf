from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skcasper._engine.annealed import Annealed
from skcasper._engine.data import Data
from skcasper._engine.descent import Steps
from skcasper._engine.insertion import Blocks, Layout, Silent
from skcasper._engine.losses import SquaredError
from skcasper._engine.network import Network
from skcasper._engine.scaled_adam import Preconditioner
from skcasper._engine.solver import Job, Plan

TRAIN, HELD = np.arange(100), np.arange(100, 400)
X = np.c_[np.ones(400), np.random.default_rng(0).normal(size=(400, 20))].astype("f")
NOISE = np.random.default_rng(1).normal(size=400)
STEPS = Steps(0.04, 0.01, 0.01, 0.01, inner=0.45)
LAYOUT = Layout(21, groups=np.arange(21))
BLOCKS = Blocks("tanh", Silent(gain=1, bias=0.5, inner=1), depth=2)


def train(y, seeds, held=HELD, **context):
    """Return trained networks, their endings and the first one's held-out loss."""
    streams = [np.random.default_rng(seed) for seed in seeds]
    linear = Network.linear(21, 1).take([0] * len(seeds))
    network = BLOCKS.insert(linear, 64, LAYOUT, streams)
    trains, weight = [TRAIN] * (len(seeds) + 1), np.ones(400, "f")
    data = Data({"X": X}, y[None].astype("f"), weight, SquaredError(), trains, [held])
    solver = Annealed(length=60, batch_size=25, steps=STEPS, patience=0.17)
    plan = Plan("X", LAYOUT, "inserted", 100, max_epochs=60, **context)
    job = Job(solver, plan, network, [0] * len(seeds), streams)
    solver.train(job, data, np.inf)
    loss = data.mean_loss(data.raw("X", network.take([0]), HELD), HELD)
    return network, list(zip(job.n_epochs, job.stop, strict=True)), loss


def test_a_stage_that_overfits_ends_early_with_its_best_epoch():
    _, [(n_epochs, stop)], loss = train(NOISE, [0])
    assert stop == "overfit"
    assert n_epochs < 30
    assert loss < 1.05 * 0.5 * np.mean(NOISE[HELD] ** 2)


@pytest.mark.parametrize("context", [{"plateau": True}, {"held": HELD[:5]}])
def test_a_stage_runs_to_its_end_on_a_plateau_or_with_few_validation_rows(context):
    _, [ending], loss = train(NOISE, [0], **context)
    assert ending == (60, "max_epochs")
    assert loss > 1.2 * 0.5 * np.mean(NOISE[HELD] ** 2)


def test_a_network_ends_alone_as_it_does_in_a_stack():
    y = X[:, 1] + NOISE
    stack, endings, _ = train(y, range(4))
    assert len(set(endings)) > 1
    for seed in range(4):
        alone, [ending], _ = train(y, [seed])
        assert ending == endings[seed]
        assert_array_equal(alone.weights[0], stack.weights[seed])


def test_weights_shrink_more_where_less_is_explained():
    clean, noisy = (
        np.linalg.norm(train(NOISE, [0], HELD[:5], noise=share)[0].weights)
        for share in (0.1, 0.9)
    )
    assert noisy < 0.8 * clean


def test_the_preconditioner_whitens_what_each_block_reads():
    rng = np.random.default_rng(0)
    network = BLOCKS.insert(Network.linear(21, 1), 8, LAYOUT, [rng])
    sources = (
        rng.normal(size=(29, 29)) @ rng.normal(size=(29, 5000))
        + rng.normal(size=5000) * 4
    )
    objective = SimpleNamespace(last_sources=lambda index, n_given: sources)
    preconditioner = Preconditioner(network, 21)
    preconditioner.refresh(objective, np.ones((1, 21)))
    for n_read in (21, 25, 29):
        read = sources[:n_read]
        white = preconditioner._inverses[0, :n_read, :n_read] @ read
        before, after = (
            np.linalg.eigvalsh(own @ own.T / 5000) for own in (read, white)
        )
        assert before[-1] > 10 * np.median(before) and after[-1] < 1.2 * np.median(
            after
        )
