"""Train the candidates of one stage and measure them. This is what a worker runs."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .data import Data
from .network import Network
from .solvers.base import Ending, Plan, Rows, Solver
from .threads import single_threaded


@dataclass(frozen=True)
class Job:
    """Candidates that train under one plan.

    Attributes
    ----------
    solver : Solver
    plan : Plan
    network : Network
    folds : list of int
        For each candidate, its entry in ``Data.train`` and ``Data.held``.
    streams : list of Generator
    """

    solver: Solver
    plan: Plan
    network: Network
    folds: list[int]
    streams: list[np.random.Generator]

    def take(self, indices: Sequence[int]) -> Job:
        """Return a job with copies of the candidates at ``indices``."""
        return replace(
            self,
            network=self.network.take(indices),
            folds=[self.folds[index] for index in indices],
            streams=[self.streams[index] for index in indices],
        )


class Outcome(NamedTuple):
    """One trained candidate."""

    weights: np.ndarray  # (n_sources, n_units)
    n_epochs: int
    stop: str
    train_loss: float
    held_raw: np.ndarray | None  # (n_outputs, n_held)


def run_jobs(jobs: Sequence[Job], data: Data, seconds: float) -> list[list[Outcome]]:
    """Return an outcome per job and candidate, cutting training after ``seconds``."""
    deadline = time.perf_counter() + seconds
    with single_threaded(), np.errstate(all="ignore"):
        return [
            [
                outcome
                for stack in _stacks(job, data)
                for outcome in _run(stack, data, deadline)
            ]
            for job in jobs
        ]


def _stacks(job: Job, data: Data) -> list[Job]:
    """Split a job into the stacks that train in one call."""
    network = job.network
    dense = isinstance(data.designs[job.plan.design], np.ndarray)
    size = job.solver.stack_size(network, job.plan) if dense else 1
    parts = np.array_split(np.arange(len(network)), -(-len(network) // size))
    return [job.take(part.tolist()) for part in parts]


def _rows(data: Data, fold: int, n_rows: int) -> Rows:
    train = data.seen_by(fold, data.train[fold][:n_rows])
    if data.held and fold >= 0:
        return Rows(train, data.seen_by(fold, data.held[fold]))
    return Rows(train)


def _run(job: Job, data: Data, deadline: float) -> list[Outcome]:
    plan, network = job.plan, job.network
    rows = [_rows(data, fold, plan.n_rows) for fold in job.folds]
    endings = [Ending(0, "untrained")] * len(network)
    if bounds := data.bounds(plan.design, network):
        bounds.reflect(network.weights)  # new ones are drawn with either sign
    if plan.max_epochs != 0:
        endings = job.solver.train(network, data, plan, rows, job.streams, deadline)

    outcomes = []
    for one, own, ending in zip(network.each(), rows, endings, strict=True):
        seen = own.train[: job.solver.n_measured(plan)]
        loss = data.mean_loss(data.raw(plan.design, one, seen), seen)
        held = data.raw(plan.design, one, own.held) if len(own.held) else None
        outcomes.append(Outcome(one.weights[0], *ending, loss, held))
    return outcomes
