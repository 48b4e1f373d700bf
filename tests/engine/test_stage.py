from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcasper._engine import kernel, losses
from skcasper._engine.branch import Branch
from skcasper._engine.data import Data
from skcasper._engine.insertion import Layout
from skcasper._engine.objective import Batching, Objective
from skcasper._engine.workers import Workers
from skcasper._variants.published import S_CASPER, SP_CASPER


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(901), rng.normal(size=(901, 2))].astype("f")
    rows, weight = np.arange(901), rng.uniform(0.5, 2, 901).astype("f")
    y = np.sin(2 * X[None, :, 1])
    return Data({"plain": X}, y, weight, losses.SquaredError(), [rows, rows], [])


def run_jobs(jobs, data, seconds):
    return Workers(data, 1).run(jobs, seconds)


def second_job(recipe, data, **options):
    solver = replace(recipe.solver, length=20, **options)
    branch = Branch(replace(recipe, solver=solver), data, Layout(3), (0,))
    job = branch.next_job()
    branch.add_stage(job, run_jobs([job], data, np.inf)[0])
    return branch, branch.next_job()


def test_tiles_add_up_to_the_weighted_sum(data, monkeypatch):
    monkeypatch.setattr(kernel, "TILE_VALUES", 1)
    job = Branch(S_CASPER, data, Layout(3), (0,)).next_job()
    objective = Objective(
        job.network, data, "plain", data.train[:1], Batching.even(901, None, 1)
    )
    [tiles] = objective.batches(job.streams)
    assert len(tiles) > 1
    X = data.designs["plain"]
    residual = X @ job.network.weights[0, :, 0] - data.y[0]
    expected = X.T @ (residual * data.weight)
    assert_allclose(objective.gradient(tiles)[0, :, 0], expected, rtol=1e-4)


def test_the_candidate_of_lowest_training_loss_wins(data):
    branch, job = second_job(SP_CASPER, data)
    [outcomes] = run_jobs([job], data, np.inf)
    assert len({outcome.train_loss for outcome in outcomes}) == 8
    branch.add_stage(job, outcomes)
    assert branch.stages[-1].train_loss == [min(o.train_loss for o in outcomes)]
    assert branch.stages[-1].n_spent == sum(o.n_epochs for o in outcomes)


def test_a_candidate_trains_alone_as_it_does_in_a_stack(data):
    [together] = run_jobs([second_job(SP_CASPER, data)[1]], data, np.inf)
    assert len({outcome.n_epochs for outcome in together}) > 1
    job = second_job(SP_CASPER, data)[1]
    for index, outcome in enumerate(together):
        [[alone]] = run_jobs([job.take([index])], data, np.inf)
        assert_array_equal(alone.network.weights, outcome.network.weights)


@pytest.mark.parametrize(
    ("max_checks", "seconds", "stop"),
    [(100, np.inf, "stalled"), (1, np.inf, "max_epochs"), (100, -1, "max_time")],
)
def test_a_stage_says_why_it_stopped(data, max_checks, seconds, stop):
    _, job = second_job(S_CASPER, data, max_checks=max_checks)
    [[outcome]] = run_jobs([job], data, seconds)
    assert outcome.stop == stop
    assert outcome.n_epochs == 1 if stop == "max_time" else outcome.n_epochs % 20 == 0


def test_a_shorter_run_of_a_stage_gives_its_earlier_state(data):
    def weights(*bounds):
        branch, _ = second_job(S_CASPER, data)
        jobs = [branch.insertion_job(1, max_epochs=bound) for bound in bounds]
        return [outcome.network.weights for [outcome] in run_jobs(jobs, data, np.inf)]

    full, short, again = weights(None, 13, 13)
    assert_array_equal(short, again)
    assert not np.array_equal(full, short)
