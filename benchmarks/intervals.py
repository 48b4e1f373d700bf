"""Compare ``predict_interval`` with boosted quantiles on the raw regression tables.

The folder is that of ``raw.py``. HistGradientBoosting fits two quantiles on three quarters
of the rows and is widened on the rest (Romano, Patterson and Candes, 2019).
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from peers import cached, geometric_mean
from raw import RawTable, find_raw_tables, for_catboost, make_catboost
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OrdinalEncoder
from threadpoolctl import threadpool_limits

from skcasper import CasperRegressor
from skcasper._fit import pipeline

COVERAGES = (0.5, 0.8, 0.9, 0.95)


def covered(bounds: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1])))


def interval_score(bounds: np.ndarray, y: np.ndarray) -> float:
    """Return the mean width of 90% intervals, plus 20 times the distance of each miss."""
    low, high = np.sort(bounds).T
    return float(np.mean(high - low + 20 * np.abs(y - y.clip(low, high))))


def for_boosting(X: pd.DataFrame, dates: tuple[str, ...]) -> pd.DataFrame:
    """Return X with each date as its parts, and text as at most 250 categories."""
    X = for_catboost(X, dates)
    for name in X.select_dtypes(exclude=["number", "bool"]):
        codes = OrdinalEncoder(max_categories=250).fit_transform(X[[name]])
        X[name] = pd.Categorical(codes[:, 0])
    return X


def boosting_score(table: RawTable, seed: int) -> float:
    X, X_test, y, y_test = table.split(seed, for_boosting)
    X, X_held, y, y_held = train_test_split(X, y, test_size=0.25, random_state=seed)
    models = [
        HistGradientBoostingRegressor(loss="quantile", quantile=q, random_state=seed)
        for q in (0.05, 0.95)
    ]
    low, high = (model.fit(X, y).predict(X_held) for model in models)
    misses = np.maximum(low - y_held, y_held - high)
    margin = np.quantile(misses, 0.9 * (1 + 1 / len(misses)), method="higher")
    bounds = np.transpose([model.predict(X_test) for model in models])
    return interval_score(bounds + [-margin, margin], y_test)


def catboost_score(table: RawTable, seed: int) -> float:
    X, X_test, y, y_test = table.split(seed, for_catboost)
    model = make_catboost(table.task, X, seed)
    model.set_params(loss_function="MultiQuantile:alpha=0.05,0.95")
    return interval_score(model.fit(X, y).predict(X_test), y_test)


def ours(table: RawTable, seed: int) -> dict[str, float]:
    """Return the coverages, the score, and what intervals add to the rest of a fit."""
    X, X_test, y, y_test = table.split(seed)
    fit_uncertainty, marks = pipeline.fit_uncertainty, []

    def timed(*args: object) -> object:
        marks.append(time.process_time())
        result = fit_uncertainty(*args)
        marks.append(time.process_time())
        return result

    start = time.process_time()
    with mock.patch.object(pipeline, "fit_uncertainty", timed):
        model = CasperRegressor(random_state=seed).fit(X, y)
    total = time.process_time() - start
    spent = marks[1] - marks[0]
    return {
        **{
            f"{c:.0%}": 100 * covered(model.predict_interval(X_test, c), y_test)
            for c in COVERAGES
        },
        "score": interval_score(model.predict_interval(X_test), y_test),
        "added time": spent / (total - spent),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--role", choices=("tune", "report"), default="tune")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a folder for the peers' results")
    args = parser.parse_args()

    rows = {}
    for table in find_raw_tables(args.folder, args.role):
        if table.task == "regression":
            row = rows[table.name] = ours(table, args.seed)
            score = row.pop("score")
            for name, peer in (("HGB", boosting_score), ("CatBoost", catboost_score)):
                key = f"interval-{table.name}-{args.seed}-{name}"
                row[f"/ {name}"] = score / cached(
                    args.cache, key, peer, table, args.seed
                )
    results = pd.DataFrame(rows).T
    print(results.to_string(float_format="{:.3f}".format))
    errors = (results.iloc[:, : len(COVERAGES)] - 100 * np.array(COVERAGES)).abs()
    mean = errors.mean(axis=None)
    worst = errors.max(axis=None)
    print(f"coverage: {mean:.1f} points off, at worst {worst:.1f}")
    for name in ("/ HGB", "/ CatBoost"):
        print(f"score {name}: {geometric_mean(results[name]):.3f}")
    print(f"added time: {results['added time'].mean():.1%}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
