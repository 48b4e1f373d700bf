"""Compare the default with LightGBM, as a careful user runs it, on long tables.

The folder has a Parquet file per table, whose target is named ``target``, and
``index.csv``, which gives each table's ``name``, ``task``, ``role``,
``integer_coded_categories``, ``date_columns`` and ``time_order``.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers import cached
from raw import RawTable, compare, date_parts, for_catboost, make_catboost, measure
from sklearn.model_selection import train_test_split

from skcasper import CasperClassifier, CasperRegressor

MAX_TRAINING_ROWS, MAX_TEST_ROWS = 200_000, 50_000


@dataclass(frozen=True)
class LongTable(RawTable):
    """A Parquet file. ``time_order`` names the column that tells past from future."""

    time_order: str = ""

    def read(self) -> tuple[pd.DataFrame, np.ndarray]:
        X = pd.read_parquet(self.path)
        y = X.pop("target").to_numpy()
        return X.astype(dict.fromkeys(self.coded, "category")), y

    def split(self, seed: int, prepare: Any = None) -> tuple[Any, ...]:
        """Return ``X_train, X_test, y_train, y_test``, with a quarter for testing."""
        X, y = self.read()
        X = prepare(X, self.dates) if prepare else X
        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed)
        train, test = slice(MAX_TRAINING_ROWS), slice(MAX_TEST_ROWS)
        return X_train[train], X_test[test], y_train[train], y_test[test]


def find_long_tables(folder: Path, role: str) -> list[LongTable]:
    """Return the tables whose role is "tune" or "report"."""
    index = pd.read_csv(folder / "index.csv", keep_default_na=False)
    return [
        LongTable(
            folder / f"{row.name}.parquet",
            row.task,
            tuple(filter(None, row.integer_coded_categories.split(";"))),
            tuple(filter(None, row.date_columns.split(";"))),
            row.time_order,
        )
        for row in index[index["role"] == role].itertuples()
    ]


def for_lightgbm(X: pd.DataFrame, dates: tuple[str, ...]) -> pd.DataFrame:
    """Return X with each date as its parts, and all other text as categories."""
    X = date_parts(X, dates)
    text = X.select_dtypes(exclude=["number", "bool"])
    X = X.astype(dict.fromkeys(text, "category"))
    return X.set_axis([f"x{j}" for j in range(X.shape[1])], axis="columns")


class CarefulLightGBM:
    """Up to 2,000 trees, stopped after 50 without a gain on the last tenth of the rows.

    With ``refit``, that many trees are then grown on all rows.
    """

    def __init__(self, task: str, seed: int, refit: bool = False) -> None:
        import lightgbm

        kind = "Regressor" if task == "regression" else "Classifier"
        self.refit = refit
        self.model = getattr(lightgbm, f"LGBM{kind}")(
            n_estimators=2000,
            num_leaves=63,
            learning_rate=0.07,
            colsample_bytree=0.7,
            random_state=seed,
            n_jobs=1,
            verbose=-1,
        )

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> CarefulLightGBM:
        import lightgbm

        n = len(y) - len(y) // 10
        stop = lightgbm.early_stopping(50, verbose=False)
        self.model.fit(X[:n], y[:n], eval_set=[(X[n:], y[n:])], callbacks=[stop])
        if self.refit:
            self.model.set_params(n_estimators=self.model.best_iteration_).fit(X, y)
        self.predict = self.model.predict
        if hasattr(self.model, "classes_"):
            self.classes_ = self.model.classes_
            self.predict_proba = self.model.predict_proba
        return self


def run(name: str, table: LongTable, seed: int, **params: Any) -> dict[str, float]:
    """Measure one model on one split."""
    if name == "LightGBM":
        split = table.split(seed, for_lightgbm)
        model: Any = CarefulLightGBM(table.task, seed)
    elif name == "CatBoost":
        split = table.split(seed, for_catboost)
        model = make_catboost(table.task, split[0], seed)
    else:
        split = table.split(seed)
        cls = CasperRegressor if table.task == "regression" else CasperClassifier
        model = cls(random_state=seed, **params)
    return measure(model, table.task, split)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--role", choices=("tune", "report"), default="tune")
    parser.add_argument("--cache", type=Path, help="a folder that keeps every result")
    args = parser.parse_args()

    results = pd.DataFrame(
        {"model": name, "table": table.name}
        | cached(args.cache, f"long-{table.name}-{name}", run, name, table, 0)
        for table in find_long_tables(args.folder, args.role)
        for name in ("Casper", "LightGBM")
    ).set_index(["model", "table"])
    by_table = results[["error", "fit time"]].unstack("model")
    print(by_table.to_string(float_format="{:.4g}".format), end="\n\n")
    summary = compare(results.loc["Casper"], results.loc["LightGBM"])
    print(pd.Series(summary).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
