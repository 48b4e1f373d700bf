"""Train the candidates of one stage and measure them. This is what a worker runs."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .data import Data
from .descent import Plan, descend
from .marquardt import marquardt
from .network import Network
from .threads import single_threaded

# A network that trains on samples has its training loss measured on this many rows.
MAX_MEASURED = 5000
# Stacking saves calls, which pays only while all the networks fit in the L2 cache.
STACK_VALUES = 100_000


@dataclass(frozen=True)
class Job:
    """Candidates that train under one plan.

    Attributes
    ----------
    plan : Plan
    network : Network
    folds : list of int
        For each candidate, its entry in ``Data.train`` and ``Data.held``.
    streams : list of Generator
    """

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
    deadline = time.monotonic() + seconds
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
    """Split a job into stacks: as many networks as stay in the cache together."""
    plan, network = job.plan, job.network
    values = plan.height * (network.n_units + network.n_inputs // 2) + plan.steps.size
    stacks_well = isinstance(data.views[plan.recipe.view], np.ndarray)
    size = 1
    if stacks_well and plan.recipe.optimizer != "marquardt":
        size = max(STACK_VALUES // values, 1)
    parts = np.array_split(np.arange(len(network)), -(-len(network) // size))
    return [job.take(part.tolist()) for part in parts]


def _run(job: Job, data: Data, deadline: float) -> list[Outcome]:
    plan, network, recipe = job.plan, job.network, job.plan.recipe
    rows = [data.train[fold][: plan.n_rows] for fold in job.folds]
    if not plan.max_epochs:
        ends = [(0, "untrained")] * len(network)
    elif recipe.optimizer == "marquardt":
        ends = [marquardt(network, data, plan, rows[0], deadline)]
    else:
        ends = list(
            zip(*descend(network, data, plan, rows, job.streams, deadline), strict=True)
        )

    outcomes = []
    for index, (fold, (n_epochs, stop)) in enumerate(zip(job.folds, ends, strict=True)):
        one = network.take([index])
        seen = rows[index][: MAX_MEASURED if plan.n_batches > 1 else None]
        loss = data.mean_loss(data.raw(recipe.view, one, seen), seen)
        held = None
        if data.held and fold >= 0:
            held = data.raw(recipe.view, one, data.held[fold])
        outcomes.append(Outcome(one.weights[0], int(n_epochs), str(stop), loss, held))
    return outcomes
