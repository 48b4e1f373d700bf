"""Train and measure each stage's candidates, here or on joblib's workers."""

import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from itertools import cycle
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from .data import Data
from .network import Network
from .solver import Job
from .threads import single_threaded

# Local processes take a second to start and some milliseconds per call. They are used
# for a stage of this many multiplications, and after any that took this many seconds.
MUCH_WORK, LONG_STAGE = 3e10, 0.75
# A long stage is cut into rounds of about this many multiplications, to report on it.
ROUND_WORK = 1e11


class Outcome(NamedTuple):
    """One trained candidate."""

    network: Network
    n_epochs: int
    stop: str
    train_loss: float
    val_raw: np.ndarray | None  # (n_outputs, n_val_rows)


def n_rounds(jobs: Sequence[Job]) -> int:
    """Return in how many rounds `Workers.run` trains these jobs."""
    long = sum(job.work for job in jobs if job.solver.pauses)
    return max(round(long / ROUND_WORK), 1)


class Workers:
    """A context that trains jobs on ``n_jobs`` processes, threads or Dask workers."""

    def __init__(self, data: Data, n_jobs: int | None) -> None:
        backend, _ = get_active_backend()
        self._data, self._client = data, getattr(backend, "client", None)
        # Inside another parallel call the cores are busy already. joblib would offer
        # threads, which contend for the interpreter's lock, or the whole cluster once more.
        nested = backend.nesting_level if self._client is None else _in_dask_task()
        self._n_workers = 1 if nested else effective_n_jobs(n_jobs)
        self._pays = type(backend).__name__ != "LokyBackend"
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    @cached_property
    def _parallel(self) -> Parallel:
        return self._stack.enter_context(Parallel(self._n_workers, batch_size=1))

    @cached_property
    def _copies(self) -> list[Any]:
        client = self._client
        return (
            [self._data] if client is None else _send(client, self._data, self._stack)
        )

    def run(
        self,
        jobs: Sequence[Job],
        seconds: float,
        on_round: Callable[[float], object] = lambda done: None,
    ) -> list[list[Outcome]]:
        """Return an outcome per job and candidate, ending training within ``seconds``."""
        began, total = time.perf_counter(), n_rounds(jobs)
        self._pays |= sum(job.work for job in jobs) >= MUCH_WORK
        tasks = _assign(jobs, self._n_workers if self._pays else 1, self._data)
        # Cores that have no network of their own share the work of one.
        local = self._pays and self._client is None
        n_threads = self._n_workers // max(len(tasks), 1) if local else 1
        found: dict[tuple[int, int], Outcome] = {}
        for number in range(1, total + 1):
            left = seconds - (time.perf_counter() - began)
            results = self._dispatch(
                tasks, left, (number - 1) / total, number / total, n_threads
            )
            tasks = [unfinished for unfinished, _ in results if unfinished]
            for _, outcomes in results:
                found |= outcomes
            if total > 1:
                on_round(number / total)
        self._pays |= time.perf_counter() - began > LONG_STAGE
        return [
            [found[n, i] for i in range(len(job.folds))] for n, job in enumerate(jobs)
        ]

    def _dispatch(self, tasks: list[_Task], *options: Any) -> list[_Result]:
        if len(tasks) <= 1:
            return [_work(task, self._data, *options) for task in tasks]
        # joblib would map a task's large arrays read-only, as it does the data's.
        pairs = zip(map(pickle.dumps, tasks), cycle(self._copies))
        return self._parallel(delayed(_work_on_sent)(*pair, *options) for pair in pairs)


# Stacks, each with the number of its job and its candidates' places in that.
type _Task = list[tuple[int, list[int], Job]]
type _Result = tuple[_Task, dict[tuple[int, int], Outcome]]


def _assign(jobs: Sequence[Job], n_workers: int, data: Data) -> list[_Task]:
    """Deal the candidates out in turn, and cut each worker's into stacks."""
    tasks: list[_Task] = [[] for _ in range(n_workers)]
    n_assigned = 0
    for number, job in enumerate(jobs):
        dense = isinstance(data.designs[job.plan.design], np.ndarray)
        size = job.solver.stack_size(job.network, job.plan) if dense else 1
        for first in range(min(n_workers, len(job.folds))):
            own = np.arange(first, len(job.folds), n_workers)
            stacks = (
                part.tolist() for part in np.array_split(own, -(-len(own) // size))
            )
            task = tasks[(n_assigned + first) % n_workers]
            task += [(number, stack, job.take(stack)) for stack in stacks]
        n_assigned += len(job.folds)
    return [task for task in tasks if task]


@single_threaded()
@np.errstate(all="ignore")
def _work(
    task: _Task, data: Any, seconds: float, done: float, until: float, n_threads: int
) -> _Result:
    """Train from the part ``done`` of a stage to the part ``until``. A worker runs this."""
    # While a cluster is down to one core, joblib runs tasks here, and passes the future.
    data = data if isinstance(data, Data) else data.result()
    deadline = time.perf_counter() + seconds
    works = np.array([job.work + 1 for *_, job in task])
    outcomes: dict[tuple[int, int], Outcome] = {}
    with ThreadPoolExecutor(n_threads) as pool:
        for place, (number, indices, job) in enumerate(task):
            if not done and (bounds := data.bounds(job.plan.design, job.network)):
                bounds.reflect(job.network.weights)  # new ones have either sign
            # Each stack gets its share of the time that is left.
            left = (1 - done) * works[place:].sum() + (1 - until) * works[:place].sum()
            now = time.perf_counter()
            own = now + (deadline - now) * (1 - done) * works[place] / left
            if not job.done:
                job.solver.train(
                    job, data, own, until, pool.map if n_threads > 1 else None
                )
            if job.done:
                keys = ((number, index) for index in indices)
                outcomes |= zip(keys, _measure(job, data), strict=True)
    return [stack for stack in task if not stack[-1].done], outcomes


def _work_on_sent(task: bytes, *arguments: Any) -> _Result:
    return _work(pickle.loads(task), *arguments)


def _measure(job: Job, data: Data) -> Iterator[Outcome]:
    design, val = job.plan.design, job.val_rows(data)
    pairs = zip(job.network.each(), job.train_rows(data), strict=True)
    for index, (one, rows) in enumerate(pairs):
        seen = rows[: job.solver.n_measured(job.plan)]
        loss = data.mean_loss(data.raw(design, one, seen), seen)
        raw = data.raw(design, one, val[index]) if val else None
        yield Outcome(one, int(job.n_epochs[index]), job.stop[index], loss, raw)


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
