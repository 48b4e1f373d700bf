import os
import threading

import joblib
import numpy as np
import pytest
from conftest import Callback
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_info, threadpool_limits

from skcasper import CasperClassifier, CasperRegressor
from skcasper._engine import threads, workers


def test_processes_give_the_same_model(regressor, X, y, monkeypatch):
    monkeypatch.setattr(workers, "MUCH_WORK", 0)
    expected = regressor(n_networks=3).fit(X, y).predict(X)
    assert_array_equal(regressor(n_networks=3, n_jobs=2).fit(X, y).predict(X), expected)


def test_networks_too_large_to_send_plainly_train_in_processes(X, y, monkeypatch):
    monkeypatch.setattr(workers, "MUCH_WORK", 0)
    monkeypatch.setattr(workers, "ROUND_WORK", 5e6)
    model = CasperRegressor(max_hidden=16, n_networks=2, random_state=0)
    expected = model.fit(X, y).predict(X)
    with joblib.parallel_config(max_nbytes=0):  # every array becomes a read-only map
        assert_array_equal(model.set_params(n_jobs=2).fit(X, y).predict(X), expected)


@pytest.mark.parametrize("n_jobs", [2, 3, 50])
def test_any_split_gives_the_same_model(X, y, n_jobs):
    model = CasperClassifier(pool_size=2, training_length=10, random_state=0)
    labels = np.digitize(y, [-0.5, 0.5])
    expected = model.fit(X, labels).predict_proba(X)
    with joblib.parallel_config(backend="threading"):
        model.set_params(n_jobs=n_jobs).fit(X, labels)
    assert_array_equal(model.predict_proba(X), expected)


def test_concurrent_fits_agree_and_restore_global_state(regressor, X, y):
    def fit():
        return regressor().fit(X, y).predict(X)

    with threadpool_limits(2, "blas"):
        before = threadpool_info(), np.random.get_state()[1].tolist()  # noqa: NPY002
        expected = fit()
        results = joblib.Parallel(3, prefer="threads")(
            joblib.delayed(fit)() for _ in range(4)
        )
        assert (threadpool_info(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002
    assert_array_equal(results, [expected] * 4)


@pytest.mark.parametrize("scope", [object, threading.local])
def test_limits_are_restored_when_the_first_thread_leaves_first(scope, monkeypatch):
    class Library(scope):
        num_threads = 4

        def set_num_threads(self, n_threads):
            self.num_threads = n_threads

    library, step, seen = Library(), threading.Barrier(2, timeout=10), []
    monkeypatch.setattr(threads, "_libraries", lambda: [library])

    def second():
        with threads.single_threaded():
            step.wait()
            step.wait()
            seen.append(library.num_threads)
        seen.append(library.num_threads)

    thread = threading.Thread(target=second)
    with threads.single_threaded():
        thread.start()
        step.wait()
    step.wait()
    thread.join()
    assert (seen, library.num_threads) == ([1, 4], 4)


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        yield client


def count_arrivals():
    """Make this worker record each table that it unpickles."""
    from skcasper._engine.data import Data

    def restore(self, state):
        Data.arrivals += 1
        self.__dict__.update(state)

    Data.arrivals, Data.__setstate__ = 0, restore


def arrivals():
    from skcasper._engine.data import Data

    return Data.arrivals


def on_workers(client, function):
    """Run a function of this module, which workers cannot import, on each of them."""
    return client.run(type(function)(function.__code__, {"__name__": "__main__"}))


@pytest.mark.parametrize("variant", ["sp_casper", "auto"])
def test_dask_workers_get_the_table_once_and_give_the_same_model(client, X, y, variant):
    model = CasperRegressor(variant, max_hidden=8, training_length=20, random_state=0)
    expected = model.fit(X, y).predict(X)
    on_workers(client, count_arrivals)
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    with joblib.parallel_config(backend="dask"):
        model.fit(X, y)
    after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert_array_equal(model.predict(X), expected)
    assert all(after[worker] > before[worker] + 1 for worker in before)
    # Once each, unless the scheduler moves a task, and with it another worker's copy.
    assert sum(on_workers(client, arrivals).values()) in (2, 3)


@pytest.mark.parametrize("n_jobs", [None, -1])
def test_a_fit_inside_a_search_on_dask_stays_in_one_process(client, X, y, n_jobs):
    model = CasperRegressor(max_hidden=8, training_length=20, random_state=0)
    expected = cross_val_predict(model, X, y, cv=2)
    on_workers(client, count_arrivals)
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    with joblib.parallel_config(backend="dask"):
        found = cross_val_predict(model.set_params(n_jobs=n_jobs), X, y, cv=2)
    after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert_array_equal(found, expected)
    assert sum(after.values()) - sum(before.values()) in (1, 2)
    assert not any(on_workers(client, arrivals).values())


class DropReplicas(Callback):
    """Runs Dask's memory manager after each stage, rather than every two seconds."""

    def __init__(self, client):
        self.client = client

    def on_fit_task_end(self, estimator, context):
        self.client.amm.run_once()


@pytest.mark.parametrize(
    "params", [{}, {"variant": "sp_casper", "max_hidden": 5, "early_stopping": False}]
)
def test_a_fit_survives_the_loss_of_a_dask_worker(client, X, y, params):
    model = CasperRegressor(**params, random_state=0)
    expected = model.fit(X, y).predict(X)
    client.wait_for_workers(2)
    pids = client.run(os.getpid)

    def die_in_the_third_stack():
        measure, calls = workers._measure, []

        def measure_or_die(*args):
            calls.append(1)
            return os._exit(1) if len(calls) == 3 else measure(*args)

        workers._measure = measure_or_die

    victim = next(iter(pids))
    model.set_callbacks(DropReplicas(client))
    client.run(die_in_the_third_stack, workers=[victim])
    with joblib.parallel_config(backend="dask"):
        model.fit(X, y)
    assert_array_equal(model.predict(X), expected)
    assert pids[victim] not in client.run(os.getpid).values()
