"""Speed and memory from 100 rows to a million, and from one core to a Dask cluster."""

from __future__ import annotations

import argparse
import time
import timeit
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from peers import make_peer, measure
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from tables import find_tables
from threadpoolctl import threadpool_limits

from skcasper import CasperClassifier, CasperRegressor, CompositeCasperRegressor


def make_table(
    n_rows: int, n_columns: int = 20, seed: int = 0
) -> tuple[np.ndarray, ...]:
    """Return X, a noisy target and the noise-free one, which uses ten columns."""
    stream = np.random.default_rng(seed)
    X = stream.standard_normal((n_rows, n_columns))
    x = X.T
    truth = np.sin(2 * x[0]) * x[1] + np.abs(x[2] - x[3]) + np.tanh(x[4] * x[5])
    truth += np.exp(-(x[6] ** 2)) * x[7] + 0.5 * x[8] + (x[9] > 0.5)
    return X, truth + 0.5 * stream.standard_normal(n_rows), truth


def seconds(function: Callable[..., object], *args: Any) -> float:
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def peak_bytes(function: Callable[..., object], *args: Any) -> int:
    tracemalloc.start()
    function(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def side_by_side(label: str, task: str, split: tuple[np.ndarray, ...]) -> None:
    ours = (CasperRegressor if task == "regression" else CasperClassifier)(
        random_state=0
    )
    models = {"ours": ours} | {
        name: make_peer(name, task, 0) for name in ("MLP", "HistGB")
    }
    results = {name: measure(model, task, split) for name, model in models.items()}
    parts = (f"{n} {r['error']:.4f} in {r['time']:.1f} s" for n, r in results.items())
    print(f"{label:12}", ", ".join(parts), flush=True)


def large(folder: Path | None) -> None:
    X_test, _, truth = make_table(50_000, seed=1)
    for n_rows in (10_000, 100_000, 1_000_000):
        X, y, _ = make_table(n_rows)
        side_by_side(f"{n_rows} rows", "regression", (X, X_test, y, truth))
    extra = peak_bytes(CasperRegressor(random_state=0).fit, X, y)
    print(f"extra memory: {extra / X.nbytes:.2f} times X")


def mid(folder: Path | None) -> None:
    for table in find_tables(folder) if folder else ():
        if table.name in ("protein", "california", "letter", "magic"):
            side_by_side(table.name, table.task, table.split(0, max_rows=None))


def cores(folder: Path | None) -> None:
    def speed_up(model: Any, X: np.ndarray, y: np.ndarray, key: str = "n_jobs") -> str:
        one, two = (
            seconds(clone(model).set_params(**{key: n}).fit, X, y) for n in (1, 2)
        )
        return f"{one:.1f} s on one core, {one / two:.2f} times as fast with n_jobs=2"

    default = CasperRegressor(random_state=0)
    pool = CasperRegressor("sp_casper", max_hidden=6, random_state=0)
    small, big = make_table(300)[:2], make_table(20_000)[:2]
    print("300 rows, default:", speed_up(default, *small))
    print("20,000 rows, default, starting the workers:", speed_up(default, *big))
    print("20,000 rows, default:", speed_up(default, *big))
    print("20,000 rows, sp_casper:", speed_up(pool, *big))
    search = GridSearchCV(
        default, {"weight_decay": [0.01, 1]}, cv=2, n_jobs=2, refit=False
    )
    print(
        "in a parallel search:",
        speed_up(search, *make_table(2000)[:2], "estimator__n_jobs"),
    )


def dask(folder: Path | None) -> None:
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    # Stages of one epoch leave only the cost of dispatch.
    empty = CasperRegressor(
        "sp_casper", training_length=1, early_stopping=False, random_state=0
    )
    cases = {
        "dispatch": (empty, 50),
        "default, 20,000 rows": (CasperRegressor(random_state=0), 20_000),
    }
    with cluster, Client(cluster):
        for name, (model, n_rows) in cases.items():
            X, y, _ = make_table(n_rows)
            local = seconds(model.fit, X, y)
            with joblib.parallel_config(backend="dask"):
                remote = min(seconds(model.fit, X, y) for _ in range(2))
            per_stage = (remote - local / 2) / (model.history_["stage"].max() + 1)
            print(
                f"{name}: {local:.1f} s alone, {remote:.1f} s on 2 workers, "
                f"{1e3 * per_stage:.0f} ms lost per stage"
            )


def predict(folder: Path | None) -> None:
    X_new = make_table(100_000, seed=1)[0]
    for n_rows, n_classes in ((1000, 0), (10_000, 0), (10_000, 2), (10_000, 10)):
        X, y, _ = make_table(n_rows)
        ours, task = CasperRegressor(random_state=0), "regression"
        if n_classes:
            ours, task = CasperClassifier(random_state=0), "classification"
            y = pd.qcut(y, n_classes, labels=False)
        line = f"{n_rows} rows, {n_classes or 'no'} classes:"
        with threadpool_limits(1):
            models = ours.fit(X, y), make_peer("HistGB", task, 0).fit(X, y)
            for rows, number in ((X_new, 1), (X_new[:1], 50)):
                a, b = (
                    min(
                        timeit.repeat(partial(m.predict, rows), number=number, repeat=3)
                    )
                    for m in models
                )
                line += f" {len(rows)} rows in {1e3 * a / number:.2f} ms,"
                line += f" {a / b:.2f} of HistGB's;"
        print(line, flush=True)
    for rows in (X_new[:10_000], X_new):
        extra = peak_bytes(ours.predict, rows) - 8 * len(rows)
        print(f"memory beyond the output, {len(rows)} rows: {extra / 2**20:.1f} MiB")


def features(folder: Path | None) -> None:
    """Time each feature on short and long, narrow and wide tables."""
    rows = {}
    for shape in ((100, 10), (100, 200), (10_000, 10), (10_000, 200)):
        X, y, _ = make_table(*shape)
        frame = (
            pd.DataFrame(X)
            .assign(a=(X[:, 0] * 9).round().astype(str))
            .rename(columns=str)
        )
        few = {"max_hidden": 3, "training_length": 20}
        cases = {
            "default": (CasperRegressor(), X, y),
            "MLP": (make_peer("MLP", "regression", 0), X, y),
            "quantile": (CasperRegressor(loss="quantile", quantile=0.9), X, y),
            "poisson": (CasperRegressor(loss="poisson"), X, np.exp(y / 3).round()),
            "5 outputs": (CasperRegressor(), X, y[:, None] * X[:, :5]),
            "frame": (CasperRegressor(), frame, y),
            "sparse": (CasperRegressor(), sparse.csr_array(X * (X > 2)), y),
            "20 classes": (CasperClassifier(), X, pd.qcut(y, 20, labels=False)),
            "composite": (CompositeCasperRegressor(), X, y),
            "sp_casper, 3 neurons": (CasperRegressor("sp_casper", **few), X, y),
        }
        with threadpool_limits(1):
            rows[shape] = {n: seconds(m.fit, a, b) for n, (m, a, b) in cases.items()}
        model = cases["default"][0]
        rows[shape]["staged_predict"] = seconds(list, model.staged_predict(X))
        rows[shape]["warm start"] = seconds(model.set_params(warm_start=True).fit, X, y)
        print(shape, pd.Series(rows[shape]).round(2).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (large, mid, cores, dask, predict, features)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument(
        "--folder", type=Path, help="the table suite, for the part 'mid'"
    )
    args = parser.parse_args()
    if "mid" in args.parts and not args.folder:
        parser.error("the part 'mid' needs --folder")
    warnings.simplefilter("ignore", UserWarning)
    for part in args.parts:
        parts[part](args.folder)
