"""A network that was trained on many rows, and a few new rows whose relation has moved.

An MLP is trained on half of each table. In the other half, a third of the columns is
recalibrated, and a numeric target also gains a smooth term of half its spread. Some of
those rows are given to each model, and the rest test it.
"""

import argparse
import copy
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers import geometric_mean
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale
from tables import Table, find_tables

import skcasper

SIZES, MAX_ROWS, FURTHER_EPOCHS = (30, 100, 300), 6000, 50


class TrainedFurther:
    """A copy of a fitted MLP that goes on with the new rows."""

    def __init__(self, mlp: Any) -> None:
        self.mlp = copy.deepcopy(mlp)

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        for _ in range(FURTHER_EPOCHS):
            self.mlp.partial_fit(X, y)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.mlp, name)


def moved(
    X: np.ndarray, y: np.ndarray, task: str, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return standardised rows as they look after the shift."""
    stream = np.random.default_rng(seed)
    n_columns = X.shape[1]
    if task == "regression":
        a, b = np.tanh(
            X[:, stream.choice(np.flatnonzero(X.std(axis=0)), 2, replace=False)].T
        )
        y = y + 0.5 * scale(a + a * b)
    columns = stream.choice(n_columns, -(-n_columns // 3), replace=False)
    X = X.copy()
    X[:, columns] = 1.3 * X[:, columns] + stream.choice([-0.5, 0.5], len(columns))
    return X, y


def run(table: Table, seed: int) -> Iterator[dict[str, Any]]:
    X, X_more, y, y_more = table.split(seed, max_rows=None)
    X = scale(np.r_[X, X_more][:MAX_ROWS])
    y = np.r_[y, y_more][:MAX_ROWS]
    regression = table.task == "regression"
    half = len(y) // 2
    kind, y = ("Regressor", scale(y)) if regression else ("Classifier", y)
    mlp = (MLPRegressor if regression else MLPClassifier)(random_state=seed)
    trunk = FrozenEstimator(mlp.fit(X[:half], y[:half]))
    X, y = moved(X[half:], y[half:], table.task, seed)
    for size in (size for size in SIZES if size < 0.75 * len(y)):
        models = {
            "composite": getattr(skcasper, f"CompositeCasper{kind}")(
                trunk, random_state=seed
            ),
            "trunk": trunk,
            "default": getattr(skcasper, f"Casper{kind}")(random_state=seed),
            "further": TrainedFurther(mlp),
        }
        errors = {}
        for name, model in models.items():
            model.fit(X[:size], y[:size])
            errors[name] = (
                1 - model.score(X[size:], y[size:]) + 0.005 * (not regression)
            )
        yield {
            "task": table.task,
            "table": table.name,
            "tuned_on": table.tuned_on,
            "rows": size,
        } | errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has regression/ and classification/")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    found = [
        row for t in find_tables(args.folder) for s in args.seeds for row in run(t, s)
    ]
    errors = pd.DataFrame(found).groupby(["task", "tuned_on", "rows", "table"]).mean()
    errors["better of trunk and default"] = errors[["trunk", "default"]].min(axis=1)
    ratios = errors.rdiv(errors.pop("composite"), axis=0)
    print("The composite's error over each other's, as geometric means")
    for level in ("task", "tuned_on", "rows"):
        print(ratios.groupby(level).agg(geometric_mean).round(3).to_string())
    print(ratios.agg([geometric_mean, "median", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
