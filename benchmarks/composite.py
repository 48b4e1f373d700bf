"""How much the default composite improves a fitted default MLP, on a folder of tables."""

from __future__ import annotations

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from suite import geometric_mean
from tables import Table, find_tables

from skcasper import CompositeCasperClassifier, CompositeCasperRegressor


def run(table: Table, seed: int) -> dict[str, object]:
    X, X_test, y, y_test = table.split(seed)
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    mlp, composite, floor = MLPClassifier, CompositeCasperClassifier, 0.005
    if table.task == "regression":
        mlp, composite, floor = MLPRegressor, CompositeCasperRegressor, 0.0
        y, y_test = (y - y.mean()) / y.std(), (y_test - y.mean()) / y.std()
    warnings.simplefilter("ignore", ConvergenceWarning)
    start = time.perf_counter()
    trunk = FrozenEstimator(mlp(random_state=seed).fit(X, y))
    middle = time.perf_counter()
    model = composite(trunk, random_state=seed).fit(X, y)
    return {
        "task": table.task,
        "table": table.name,
        "time": (time.perf_counter() - middle) / (middle - start),
        "trunk": 1 + floor - trunk.score(X_test, y_test),
        "composite": 1 + floor - model.score(X_test, y_test),
        "kept": np.mean(model.n_hidden_ == 0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has regression/ and classification/")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    tasks = (
        delayed(run)(t, seed) for t in find_tables(args.folder) for seed in range(3)
    )
    means = pd.DataFrame(Parallel(args.jobs)(tasks)).groupby(["task", "table"]).mean()
    means["ratio"] = means["composite"] / means["trunk"]
    print(means.to_string(float_format="{:.3g}".format))
    print(means.groupby("task")[["ratio", "time"]].agg([geometric_mean, "max"]))


if __name__ == "__main__":
    main()
