"""Compare the default with CatBoost and skrub on tables as their publishers spell them.

The folder has ``regression/`` and ``classification/``, with a CSV file per table whose
target is named ``target``, and ``index.csv``, which gives each table's ``name``,
``task``, ``role``, ``integer_coded_categories`` and ``date_columns``.
"""

import argparse
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ablations import ABLATIONS, ablated
from peers import cached, geometric_mean, make_peer
from sklearn import metrics
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from skcasper import CasperClassifier, CasperRegressor

PEERS = ("CatBoost", "skrub")
MAX_TRAINING_ROWS = 6000
# "None" is a real category in several tables, so pandas' own list will not do.
MISSING = ["", "?", "NA", "N/A", "NULL", "NaN"]


@dataclass(frozen=True)
class RawTable:
    """A CSV file, and what the index says about its columns."""

    path: Path
    task: str
    coded: tuple[str, ...]
    dates: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.path.name.split(".")[0]

    def read(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Return X and y as pandas reads them, with integer codes as categories."""
        X = pd.read_csv(
            self.path, keep_default_na=False, na_values=MISSING, low_memory=False
        )
        y = X.pop("target").to_numpy()
        return X.astype(dict.fromkeys(self.coded, "category")), y

    def split(
        self, seed: int, prepare: Callable[..., pd.DataFrame] | None = None
    ) -> tuple[Any, ...]:
        """Return ``X_train, X_test, y_train, y_test``, with a third for testing."""
        X, y = self.read()
        X_train, X_test, y_train, y_test = train_test_split(
            prepare(X, self.dates) if prepare else X,
            y,
            test_size=1 / 3,
            random_state=seed,
            stratify=y if self.task == "classification" else None,
        )
        return X_train[:MAX_TRAINING_ROWS], X_test, y_train[:MAX_TRAINING_ROWS], y_test


def find_raw_tables(folder: Path, role: str) -> list[RawTable]:
    """Return the tables whose role is "tune" or "report"."""
    index = pd.read_csv(folder / "index.csv", keep_default_na=False)
    return [
        RawTable(
            next((folder / row.task).glob(f"{row.name}.csv*")),
            row.task,
            tuple(filter(None, row.integer_coded_categories.split(";"))),
            tuple(filter(None, row.date_columns.split(";"))),
        )
        for row in index[index["role"] == role].itertuples()
    ]


def parse_dates(X: pd.DataFrame, dates: tuple[str, ...]) -> pd.DataFrame:
    """Return X with true dates. Those that do not start with a year are day-first."""
    X = X.copy()
    for name in X[list(dates)].select_dtypes(exclude=["datetime", "datetimetz"]):
        year_first = X[name].dropna().str.match(r"\d{4}").all()
        parts = X[name].str.extract(r"^\d+\D(\d+)")[0].astype(float)
        day_first = not year_first and parts.max() <= 12
        X[name] = pd.to_datetime(X[name], dayfirst=day_first, format="mixed")
    return X


def date_parts(X: pd.DataFrame, dates: tuple[str, ...]) -> pd.DataFrame:
    """Return X with each date as its trend, month, day, weekday and hour."""
    X = parse_dates(X, dates)
    for name in dates:
        date = X.pop(name)
        X[f"{name} trend"] = (date - date.min()).dt.total_seconds()
        for part in ("month", "day", "weekday", "hour"):
            X[f"{name} {part}"] = getattr(date.dt, part)
    return X


def for_catboost(X: pd.DataFrame, dates: tuple[str, ...]) -> pd.DataFrame:
    """Return X with each date as its parts, and all other text as categories."""
    X = date_parts(X, dates)
    for name in X.select_dtypes(exclude=["number", "bool"]):
        X[name] = X[name].astype(object).fillna("missing").astype(str).astype(object)
    return X


def make_catboost(task: str, X: pd.DataFrame, seed: int) -> Any:
    """Return CatBoost, told which columns of a result of `for_catboost` are categories."""
    categories = X.select_dtypes(exclude=["number", "bool"]).columns.tolist()
    return make_peer("CatBoost", task, seed).set_params(cat_features=categories)


def error(model: Any, task: str, X: pd.DataFrame, y: np.ndarray) -> float:
    """Return the RMSE, 1 - AUC for two classes, or the log loss for more."""
    if task == "regression":
        return metrics.root_mean_squared_error(y, model.predict(X))
    proba = model.predict_proba(X).astype(float)
    if len(model.classes_) == 2:
        return 1 - metrics.roc_auc_score(y == model.classes_[1], proba[:, 1])
    proba /= proba.sum(axis=1, keepdims=True)
    return metrics.log_loss(y, proba, labels=model.classes_)


def measure(model: Any, task: str, split: tuple[Any, ...]) -> dict[str, float]:
    """Return the error, the CPU seconds on one thread and the pickled bytes."""
    X_train, X_test, y_train, y_test = split
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(X_train, y_train)
        fitted = time.process_time()
        model.predict(X_test)
        predicted = time.process_time()
        return {
            "error": float(error(model, task, X_test, y_test)),
            "classes": len(getattr(model, "classes_", ())),
            "fit time": fitted - start,
            "predict time": predicted - fitted,
            "size": len(pickle.dumps(model)),
        }


def run(name: str, table: RawTable, seed: int) -> dict[str, float]:
    """Measure one model, with its default settings, on one split."""
    if name == "CatBoost":
        split = table.split(seed, for_catboost)
        model = make_catboost(table.task, split[0], seed)
    elif name == "skrub":
        import skrub

        split = table.split(seed, parse_dates)
        model = skrub.tabular_pipeline(table.task)
        model[-1].set_params(random_state=seed)
    else:
        split = table.split(seed)
        cls = CasperRegressor if table.task == "regression" else CasperClassifier
        model = cls(random_state=seed)
    with ablated(name):
        return measure(model, table.task, split)


def compare(ours: pd.DataFrame, other: pd.DataFrame) -> dict[str, float]:
    """Summarise one model's figures over another's, given a row per table."""
    ratios = ours / other
    errors = ratios["error"]
    return {
        "error": geometric_mean(errors),
        "median": errors.median(),
        "two classes": geometric_mean(errors[ours["classes"] == 2]),
        "tables won": (errors < 1).mean(),
        "worst table": errors.max(),
        "fit time": geometric_mean(ratios["fit time"]),
        "predict time": geometric_mean(ratios["predict time"]),
        "median size": ours["size"].median() / other["size"].median(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--role", choices=("tune", "report"), default="tune")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--ablations", nargs="*", choices=ABLATIONS, default=[])
    parser.add_argument("--cache", type=Path, help="a folder that keeps every result")
    args = parser.parse_args()

    results = pd.DataFrame(
        {"model": name, "table": table.name}
        | cached(args.cache, f"raw-{table.name}-{seed}-{name}", run, name, table, seed)
        for table in find_raw_tables(args.folder, args.role)
        for seed in range(args.splits)
        for name in ("Casper", *PEERS, *args.ablations)
    )
    means = results.groupby(["model", "table"]).mean()
    by_table = means[["error", "fit time"]].unstack("model")
    print(by_table.to_string(float_format="{:.4g}".format), end="\n\n")
    pairs = [("Casper", "CatBoost"), ("Casper", "skrub"), ("skrub", "CatBoost")]
    pairs += [(name, "Casper") for name in args.ablations]
    summary = {f"{a} / {b}": compare(means.loc[a], means.loc[b]) for a, b in pairs}
    print(pd.DataFrame(summary).T.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
