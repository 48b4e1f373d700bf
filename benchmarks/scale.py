"""Speed and memory from 100 rows to a million, and from one core to a Dask cluster."""

from __future__ import annotations

import argparse
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np
from distributed import Client, LocalCluster
from generated import make_mixed, make_problem
from peers import make_peer, measure, seconds
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skcasper import CasperClassifier, CasperRegressor

OURS = {"regression": CasperRegressor, "classification": CasperClassifier}


def make_table(n_rows: int, seed: int = 0, table: str = "numbers") -> tuple[Any, Any]:
    problem = make_problem(n_rows, 20, seed, table)
    return problem.X, problem.y


def peak_bytes(function: Callable[..., object], *args: Any) -> int:
    tracemalloc.start()
    function(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def side_by_side(
    label: str,
    task: str,
    split: tuple[Any, ...],
    peers: tuple[str, ...] = ("MLP", "HistGB"),
) -> None:
    models = {"ours": OURS[task](random_state=0)} | {
        name: make_peer(name, task, 0) for name in peers
    }
    results = {name: measure(model, task, split) for name, model in models.items()}
    parts = (f"{n} {r['error']:.4f} in {r['time']:.2f} s" for n, r in results.items())
    print(f"{label:12}", ", ".join(parts), flush=True)


def large() -> None:
    for n_rows, seed in ((10**4, 0), (10**5, 0), (10**6, 0), (10**6, 1), (10**6, 2)):
        problem = make_problem(n_rows, 20, seed)
        side_by_side(f"{n_rows} rows, function {seed}:", "regression", problem)
    X, y = problem.X, problem.y
    extra = peak_bytes(CasperRegressor(random_state=0).fit, X, y)
    print(f"extra memory: {extra / X.nbytes:.2f} times X")


def mixed() -> None:
    side_by_side("mixed", "regression", make_mixed(300_000, 0), ("LightGBM",))


def easy() -> None:
    """Time the fits that have little to learn, and one that has little time."""
    stream = np.random.default_rng(0)
    X = stream.standard_normal((9000, 40))
    y = 0.15 * X[:, :5].sum(axis=1) + stream.logistic(size=len(X)) > 0
    split = X[:6000], X[6000:], y[:6000], y[6000:]
    side_by_side("weak signal", "classification", split, ("HistGB",))
    side_by_side("100 rows", "regression", make_problem(100, 10, 0), ("MLP",))
    X, _, y, _ = make_problem(20_000, 20, 0, target="1000")
    taken = seconds(CasperClassifier(max_time=2, random_state=0).fit, X, y)
    print(f"1,000 classes, max_time=2: {taken:.1f} s")


def cores() -> None:
    def speed_up(model: Any, X: Any, y: Any, key: str = "n_jobs", runs: int = 3) -> str:
        models = [clone(model).set_params(**{key: n}) for n in (1, 2)]
        times = [[seconds(m.fit, X, y) for m in models] for _ in range(runs)]
        one, two = np.min(times, axis=0)
        return f"{one:.1f} s on one core, {one / two:.2f} times as fast with n_jobs=2"

    default = CasperRegressor(random_state=0)
    pool = CasperRegressor("sp_casper", max_hidden=3, random_state=0)
    big = make_table(20_000)
    print("300 rows, default:", speed_up(default, *make_table(300)))
    print("20,000 rows, default, starting workers:", speed_up(default, *big, runs=1))
    for seed in range(3):
        table = make_table(20_000, seed)
        print(f"20,000 rows, function {seed}, default:", speed_up(default, *table))
    print("20,000 rows, sp_casper:", speed_up(pool, *big))
    grid = {"weight_decay": [0.01, 1]}
    search = GridSearchCV(default, grid, cv=2, n_jobs=2, refit=False)
    print("in a search:", speed_up(search, *make_table(2000), "estimator__n_jobs"))


def dask() -> None:
    # Stages of one epoch leave only the cost of dispatch, even with too few cores.
    empty = CasperRegressor(
        "sp_casper", training_length=1, early_stopping=False, random_state=0
    )
    pool = CasperRegressor("sp_casper", max_hidden=6, random_state=0)
    for n_workers, name, model, n_rows in (
        (2, "default", CasperRegressor(random_state=0), 20_000),
        (2, "sp_casper", pool, 20_000),
        (2, "dispatch", empty, 50),
        (8, "dispatch", empty, 50),
    ):
        X, y = make_table(n_rows)
        local = seconds(model.fit, X, y)
        cluster = LocalCluster(
            n_workers=n_workers, threads_per_worker=1, dashboard_address=None
        )
        with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
            remote = min(seconds(model.fit, X, y) for _ in range(2))
        n_stages = model.history_["stage"].max() + 1
        print(
            f"{name}, {n_rows} rows, {n_stages} stages: {local:.1f} s alone, "
            f"{remote:.1f} s on {n_workers} workers"
        )


if __name__ == "__main__":
    parts = {f.__name__: f for f in (large, mixed, easy, cores, dask)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    warnings.simplefilter("ignore", UserWarning)
    for part in parser.parse_args().parts:
        parts[part]()
