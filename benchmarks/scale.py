"""Speed and memory from 100 rows to a million, and from one core to a Dask cluster."""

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


def speed_up(model: Any, X: Any, y: Any) -> str:
    one, two = (seconds(clone(model).set_params(n_jobs=n).fit, X, y) for n in (1, 2))
    return f"{one:.1f} s on one core, {one / two:.2f} times as fast with n_jobs=2"


def cores() -> None:
    pool = CasperRegressor("sp_casper", max_hidden=3, random_state=0)
    print("20,000 rows, starting workers:", speed_up(pool, *make_table(20_000)))
    print("20,000 rows, sp_casper:", speed_up(pool, *make_table(20_000)))
    default = CasperRegressor(random_state=0)
    for n_rows in (300, 20_000):
        print(f"{n_rows} rows, default:", speed_up(default, *make_table(n_rows)))


def dask() -> None:
    pool = CasperRegressor("sp_casper", max_hidden=6, random_state=0)
    for model in (CasperRegressor(random_state=0), pool):
        X, y = make_table(20_000)
        local = seconds(model.fit, X, y)
        print(f"{model.variant}: {local / on_dask(model, X, y):.2f} times as fast")


def on_dask(model: Any, X: Any, y: Any) -> float:
    """Return the seconds of a fit on two workers that have had a first, small one."""
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        CasperRegressor(max_hidden=0).fit(*make_table(100))
        return seconds(model.fit, X, y)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (large, mixed, easy, cores, dask)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    warnings.simplefilter("ignore", UserWarning)
    for part in parser.parse_args().parts:
        parts[part]()
