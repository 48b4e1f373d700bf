"""Measure ``predict_interval`` on the regression tables.

ordinary
    Against boosted quantiles. HistGradientBoosting fits two quantiles on three quarters of
    the rows and is widened on the rest (Romano, Patterson and Candes, 2019).
unknown
    With a gap in the most important number, and with some levels of the most important
    category left out of training.
edges
    On the top or bottom 15% of the column that correlates most with the target, and on
    the top of the next one, after training on the rest.
future
    On the last fifth in time.

The folder is that of ``suite.py`` for the edges, and otherwise that of ``raw.py``.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from peers import cached, geometric_mean
from raw import RawTable, find_raw_tables, for_catboost, make_catboost, parse_dates
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import TimeSeriesSplit, train_test_split
from sklearn.preprocessing import OrdinalEncoder
from tables import Table, find_tables
from threadpoolctl import threadpool_limits

from skcasper import CasperRegressor
from skcasper._fit import finalising

COVERAGES = (0.5, 0.8, 0.9, 0.95)
# The tables whose date says when a row was recorded.
DATED = ("avocado", "bike", "king", "melbourne", "seoul", "walmart")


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
    fit_uncertainty, marks = finalising.fit_uncertainty, []

    def timed(*args: object) -> object:
        marks.append(time.process_time())
        result = fit_uncertainty(*args)
        marks.append(time.process_time())
        return result

    start = time.process_time()
    with mock.patch.object(finalising, "fit_uncertainty", timed):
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


def ordinary(table: RawTable, seed: int, cache: Path | None) -> dict[str, float]:
    row = ours(table, seed)
    score = row.pop("score")
    for name, peer in (("HGB", boosting_score), ("CatBoost", catboost_score)):
        key = f"interval-{table.name}-{seed}-{name}"
        row[f"/ {name}"] = score / cached(cache, key, peer, table, seed)
    return row


def percent_covered(model: CasperRegressor, X: object, y: np.ndarray) -> float:
    return 100 * covered(model.predict_interval(X), y)


def unknown(table: RawTable, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = table.split(seed)
    model = CasperRegressor(random_state=seed).fit(X, y)
    ranked = X.iloc[:, np.argsort(-model.feature_importances_)]
    row = {}
    for name in ranked.select_dtypes("number").dropna(axis=1).columns[:1]:
        row["first gap"] = percent_covered(
            model, X_test.assign(**{name: np.nan}), y_test
        )
    others = ranked.select_dtypes(exclude="number").drop(columns=[*table.dates])
    for name in others.columns[others.nunique().between(5, 300)][:1]:
        left_out = X[name].value_counts().index[1::4]
        train, test = (own[name].isin(left_out).to_numpy() for own in (X, X_test))
        model.fit(X[~train], y[~train])
        row["new level"] = percent_covered(model, X_test[test], y_test[test])
    return row


def edges(table: Table, seed: int) -> dict[str, float]:
    X, _, y, _ = table.split(seed, max_rows=2000)
    frame = pd.DataFrame(X)
    strength = frame.loc[:, frame.nunique() > 4].corrwith(
        pd.Series(y), method="spearman"
    )
    first, second = X.T[strength.abs().nlargest(2).index]
    row = {}
    for name, column in (("top", first), ("bottom", -first), ("next top", second)):
        test = (column > np.quantile(column, 0.85)) | (column == column.max())
        model = CasperRegressor(random_state=seed).fit(X[~test], y[~test])
        row[name] = percent_covered(model, X[test], y[test])
    return row


def future(table: RawTable, seed: int) -> dict[str, float]:
    X, y = table.read()
    dates = parse_dates(X, table.dates)[table.dates[0]].to_numpy()
    order = np.argsort(dates, kind="stable")
    X, y, dates = X.iloc[order], y[order], dates[order]
    cut = np.searchsorted(dates, dates[len(y) * 4 // 5])
    row = {}
    for name, cv in (("default", None), ("cv", TimeSeriesSplit(3))):
        model = CasperRegressor(cv=cv, random_state=seed).fit(X[:cut], y[:cut])
        row[name] = percent_covered(model, X[cut:], y[cut:])
    return row


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--rows", choices=("ordinary", "unknown", "edges", "future"), default="ordinary"
    )
    parser.add_argument("--role", choices=("tune", "report"), default="tune")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a folder for the peers' results")
    args = parser.parse_args()

    if args.rows == "edges":
        tuned_on = args.role == "tune"
        tables = [t for t in find_tables(args.folder) if t.tuned_on == tuned_on]
    else:
        tables = find_raw_tables(args.folder, args.role)
    if args.rows == "future":
        tables = [table for table in tables if table.name.startswith(DATED)]
    measure = {"unknown": unknown, "edges": edges, "future": future}.get(
        args.rows, partial(ordinary, cache=args.cache)
    )
    rows = {t.name: measure(t, args.seed) for t in tables if t.task == "regression"}
    results = pd.DataFrame(rows).T
    print(results.to_string(float_format="{:.3f}".format))
    if args.rows != "ordinary":
        for name, own in results.items():
            miss = (own - 90).abs().mean()
            print(f"{name}: {miss:.1f} points off 90%, at least {own.min():.1f}%")
        return
    errors = (results.iloc[:, : len(COVERAGES)] - 100 * np.array(COVERAGES)).abs()
    mean = errors.mean(axis=None)
    worst = errors.max(axis=None)
    print(f"coverage: {mean:.1f} points off, at worst {worst:.1f}")
    for name in ("/ HGB", "/ CatBoost"):
        print(f"score {name}: {geometric_mean(results[name]):.3f}")
    print(f"added time: {results['added time'].mean():.1%}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Column .* has none of the categories")
    with threadpool_limits(1):
        main()
