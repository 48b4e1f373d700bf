"""Learning from batches, and from monthly updates."""

import argparse
import copy
import time
import warnings
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from forecasts import find_timed_tables
from peers import geometric_mean
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from tables import find_tables

from skcasper import CasperClassifier, CasperRegressor

N_BATCHES, MIN_ROWS, STREAM_BATCH, N_MONTHS = 10, 5000, 100_000, 6
UPDATED = "walmart_sales", "bike_sharing", "avocado_prices", "seoul_bike"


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


def months(folder: Path, max_rows: int) -> None:
    """Fit, update with each of six months, and predict the month after each."""
    found = {}
    tables = [t for role in ("tune", "report") for t in find_timed_tables(folder, role)]
    for table in (t for t in tables if t.name in UPDATED):
        X, y, times = table.read()
        month = times.dt.to_period("M").rank(method="dense").to_numpy()
        month = month - (month.max() - N_MONTHS - 1)
        first = np.flatnonzero(month <= 0)
        spared, first = first[::10], np.delete(first, np.s_[::10])[-max_rows:]
        stale = CasperRegressor(random_state=0).fit(X.iloc[first], y[first])
        models = {
            "stale": stale,
            "updated": copy.deepcopy(stale),
            "refitted": clone(stale),
        }
        squares, seconds = dict.fromkeys(models, 0.0), dict.fromkeys(models, 0.0)
        earlier = [root_mean_squared_error(y[spared], stale.predict(X.iloc[spared]))]
        for number in range(1, N_MONTHS + 1):
            new, coming = month == number, month == number + 1
            every = np.r_[first, np.flatnonzero((month > 0) & (month <= number))]
            for name, rows in (("updated", new), ("refitted", every)):
                start = time.process_time()
                models[name].set_params(warm_start=name == "updated")
                models[name].fit(X.iloc[rows], y[rows])
                seconds[name] += time.process_time() - start
            for name, model in models.items():
                squares[name] += np.sum((model.predict(X[coming]) - y[coming]) ** 2)
            predicted = models["updated"].predict(X.iloc[spared])
            earlier.append(root_mean_squared_error(y[spared], predicted))
        found[table.name] = {
            "over no update": (squares["updated"] / squares["stale"]) ** 0.5,
            "over refitting": (squares["updated"] / squares["refitted"]) ** 0.5,
            "time over refitting": seconds["updated"] / seconds["refitted"],
            "earlier rows, worst update": max(np.divide(earlier[1:], earlier[:-1])),
            "after all": earlier[-1] / earlier[0],
        }
    print(pd.DataFrame(found).T.round(2).to_string())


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
    parts = {part.__name__: part for part in (batches, months, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "folder", type=Path, help="the suite, all data or scratch space"
    )
    parser.add_argument("--max-rows", type=int, default=20_000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[args.part](args.folder, args.max_rows)
