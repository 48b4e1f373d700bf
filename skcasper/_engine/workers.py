"""Train and measure each stage's candidates, here or on joblib's workers."""

from __future__ import annotations

import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from .data import Data
from .solver import Job
from .threads import single_threaded


class Outcome(NamedTuple):
    """One trained candidate."""

    weights: np.ndarray  # (n_sources, n_units)
    n_epochs: int
    stop: str
    train_loss: float
    val_raw: np.ndarray | None  # (n_outputs, n_held)


Runner = Callable[[Sequence[Job], float], list[list[Outcome]]]

# Local processes take a second to start and some milliseconds per call. They are used
# at once on a table with this many rows, and otherwise after a stage this long.
MANY_ROWS = 10_000
LONG_STAGE = 0.75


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


def _run(job: Job, data: Data, deadline: float) -> list[Outcome]:
    plan, network = job.plan, job.network
    if bounds := data.bounds(plan.design, network):
        bounds.reflect(network.weights)  # new ones are drawn with either sign
    if plan.max_epochs != 0:
        job.solver.train(job, data, deadline)

    outcomes, val = [], job.val_rows(data)
    for i, (one, rows) in enumerate(
        zip(network.each(), job.train_rows(data), strict=True)
    ):
        seen = rows[: job.solver.n_measured(plan)]
        loss = data.mean_loss(data.raw(plan.design, one, seen), seen)
        raw = data.raw(plan.design, one, val[i]) if val else None
        outcomes.append(
            Outcome(one.weights[0], int(job.n_epochs[i]), job.stop[i], loss, raw)
        )
    return outcomes


@contextmanager
def workers(data: Data, n_jobs: int | None) -> Iterator[Runner]:
    """Yield a function that does what `run_jobs` does, on ``n_jobs`` workers."""
    backend, _ = get_active_backend()
    client = getattr(backend, "client", None)
    # Inside another parallel call the cores are busy already. joblib would offer threads,
    # which only contend for the interpreter's lock, or the whole cluster once more.
    nested = backend.nesting_level if client is None else _in_dask_task()
    n_workers = 1 if nested else effective_n_jobs(n_jobs)
    if n_workers == 1:
        yield lambda jobs, seconds: run_jobs(jobs, data, seconds)
        return

    pays = type(backend).__name__ != "LokyBackend" or len(data.weight) >= MANY_ROWS
    with ExitStack() as stack:
        copies = [data] if client is None else _send(client, data, stack)
        parallel = stack.enter_context(Parallel(n_workers, batch_size=1))

        def run(jobs: Sequence[Job], seconds: float) -> list[list[Outcome]]:
            nonlocal pays
            if pays:
                return _spread(parallel, n_workers, jobs, copies, seconds)
            start = time.perf_counter()
            outcomes = run_jobs(jobs, data, seconds)
            pays = time.perf_counter() - start > LONG_STAGE
            return outcomes

        yield run


def _in_dask_task() -> bool:
    """Say what joblib cannot, as its Dask backend counts no levels of nesting."""
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


def _send(client: Any, data: Data, stack: ExitStack) -> list[Any]:
    """Put the data on each Dask worker, and return a future for each thread.

    joblib alone would send it again at every stage. Scattering it will not do either:
    Dask drops idle replicas, and cannot restore the last one if its worker dies. So each
    copy is the result of a task of its own, which Dask keeps and can run again.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        source = client.submit(pickle.loads, pickle.dumps(data), pure=False)
    stack.callback(source.release)
    copies = []
    for address, n_threads in client.nthreads().items():
        copy = client.submit(
            _same, source, workers=[address], allow_other_workers=True, pure=False
        )
        stack.callback(copy.release)
        copies += [copy] * n_threads
    return copies or [source]


def _same(data: Data) -> Data:
    return data


def _work(jobs: Sequence[Job], data: Any, seconds: float) -> list[list[Outcome]]:
    # While a cluster is down to one core, joblib runs tasks here, and passes the future.
    return run_jobs(jobs, data if isinstance(data, Data) else data.result(), seconds)


def _spread(
    parallel: Parallel,
    n_workers: int,
    jobs: Sequence[Job],
    copies: list[Any],
    seconds: float,
) -> list[list[Outcome]]:
    """Assign the candidates in turn, so that each worker has one task."""
    tasks: dict[int, list[tuple[int, range]]] = {}
    n_assigned = 0
    for number, job in enumerate(jobs):
        for first in range(min(n_workers, len(job.folds))):
            indices = range(first, len(job.folds), n_workers)
            tasks.setdefault((n_assigned + first) % n_workers, []).append(
                (number, indices)
            )
        n_assigned += len(job.folds)
    results = parallel(
        delayed(_work)([jobs[n].take(part) for n, part in task], data, seconds)
        for task, data in zip(tasks.values(), cycle(copies))
    )
    found = {
        (number, index): outcome
        for task, result in zip(tasks.values(), results, strict=True)
        for (number, indices), outcomes in zip(task, result, strict=True)
        for index, outcome in zip(indices, outcomes, strict=True)
    }
    return [[found[n, i] for i in range(len(job.folds))] for n, job in enumerate(jobs)]
