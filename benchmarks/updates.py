"""Forecasts with time-ordered folds, and learning from batches."""

from __future__ import annotations

import argparse
import time
import warnings
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from peers import geometric_mean
from raw import (
    MAX_TRAINING_ROWS,
    find_raw_tables,
    for_catboost,
    make_catboost,
    measure,
    parse_dates,
)
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from tables import find_tables

from skcasper import CasperClassifier, CasperRegressor

N_BATCHES, MIN_ROWS, STREAM_BATCH = 30, 5000, 100_000


def batches(folder: Path, max_rows: int) -> None:
    """Compare batches through partial_fit with one fit, and with the MLP's partial_fit."""
    found = {}
    for table in find_tables(folder):
        X, X_test, y, y_test = table.split(0, max_rows=None)
        if len(y) + len(y_test) < MIN_ROWS:
            continue
        X = X[:max_rows]
        y = y[:max_rows]
        regression = table.task == "regression"
        # The MLP is favoured with the scaling of all the rows.
        scaler = StandardScaler().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
        if regression:
            y, y_test = (y - y.mean()) / y.std(), (y_test - y.mean()) / y.std()
        ours, mlp = (
            (CasperRegressor, MLPRegressor)
            if regression
            else (CasperClassifier, MLPClassifier)
        )
        more = {} if regression else {"classes": np.unique(y)}
        errors, times = [], []
        for cls, n_batches in ((ours, N_BATCHES), (ours, 1), (mlp, N_BATCHES)):
            model = cls(random_state=0)
            start = time.process_time()
            if n_batches == 1:
                model.fit(X, y)
            else:
                for rows in np.array_split(np.arange(len(y)), n_batches):
                    model.partial_fit(X[rows], y[rows], **more)
            times.append(time.process_time() - start)
            errors.append(1 - model.score(X_test, y_test) + 0.005 * (not regression))
        found[table.name] = (
            errors[0] / errors[1],
            errors[0] / errors[2],
            times[0] / times[1],
        )
        print(table.name, np.round(found[table.name], 3), flush=True)
    ratios = pd.DataFrame(
        found, ["over one fit", "over the MLP", "time over one fit"]
    ).T
    print(ratios.agg([geometric_mean, "median", "max"]).round(3).to_string())


def forecasts(folder: Path, max_rows: int) -> None:
    """Train on the first three quarters of each table's period, and test on the rest."""
    found = {}
    for table in (table for table in find_raw_tables(folder, "tune") if table.dates):
        X, y = table.read()
        dates = parse_dates(X, table.dates)[table.dates[0]]
        past = (dates <= dates.min() + 0.75 * (dates.max() - dates.min())).to_numpy()
        train = np.random.default_rng(0).permutation(np.flatnonzero(past))[:max_rows]
        train = train[np.argsort(dates.to_numpy()[train], kind="stable")]
        cls = CasperRegressor if table.task == "regression" else CasperClassifier
        parts = for_catboost(X, table.dates)
        timed, shuffled, boosted = (
            measure(model, table.task, (x.iloc[train], x[~past], y[train], y[~past]))[
                "error"
            ]
            for model, x in [
                (cls(cv=TimeSeriesSplit(3), random_state=0), X),
                (cls(random_state=0), X),
                (make_catboost(table.task, parts, 0), parts),
            ]
        )
        found[table.name] = timed / boosted, shuffled / boosted
    ratios = pd.DataFrame(found, ["TimeSeriesSplit(3)", "random folds"]).T
    print("Error over CatBoost's")
    print(pd.concat([ratios, ratios.agg([geometric_mean])]).round(3).to_string())


def memory(folder: Path, max_rows: int) -> None:
    """Stream a generated Parquet file of ``max_rows``, which is written to ``folder``."""
    path = folder / "stream.parquet"
    stream = np.random.default_rng(1)
    names = [f"x{j}" for j in range(10)]
    with pq.ParquetWriter(
        path, pa.schema(dict.fromkeys([*names, "y"], pa.float64()))
    ) as writer:
        for _ in range(max_rows // STREAM_BATCH):
            X = stream.random((STREAM_BATCH, 10))
            y = friedman(X) + stream.standard_normal(STREAM_BATCH)
            writer.write_table(pa.table([*X.T, y], [*names, "y"]))
    X_test = stream.random((20_000, 10))
    model = CasperRegressor(random_state=0)
    start = time.process_time()
    batches = pq.ParquetFile(path, pre_buffer=False).iter_batches(STREAM_BATCH)
    for number, batch in enumerate(map(pa.table, batches), 1):
        model.partial_fit(batch.drop_columns("y"), batch["y"])
        if number == 1 or number * STREAM_BATCH % 10**6 == 0:
            error = 1 - model.score(pa.table(list(X_test.T), names), friedman(X_test))
            print(
                f"{number * STREAM_BATCH} rows: {time.process_time() - start:.0f} s, FVU "
                f"{error:.5f}, peak {getrusage(RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB",
                flush=True,
            )


def friedman(X: np.ndarray) -> np.ndarray:
    """Return Friedman's first function, without noise."""
    a, b, c, d, e = X.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


if __name__ == "__main__":
    parts = {part.__name__: part for part in (batches, forecasts, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "folder", type=Path, help="the suite, the raw tables or scratch space"
    )
    parser.add_argument("--max-rows", type=int, default=MAX_TRAINING_ROWS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[args.part](args.folder, args.max_rows)
