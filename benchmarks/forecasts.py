"""Predict the last fifth of tables in time, against LightGBM refitted on all rows.

The folder has ``long/`` and ``raw/``, as `long` and `raw` describe them.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from long import (
    MAX_TEST_ROWS,
    MAX_TRAINING_ROWS,
    CarefulLightGBM,
    find_long_tables,
    for_lightgbm,
)
from peers import cached
from raw import RawTable, compare, find_raw_tables, measure, parse_dates
from sklearn.model_selection import TimeSeriesSplit

from skcasper import CasperClassifier, CasperRegressor

SHORT_TABLES = (
    *("walmart_sales", "bike_sharing", "avocado_prices", "seoul_bike"),
    *("king_county_houses", "melbourne_housing"),
)
OURS = {"Casper": {}, "Casper with cv": {"cv": TimeSeriesSplit(3)}}


@dataclass(frozen=True)
class TimedTable:
    """A table, and the column that tells past from future."""

    table: RawTable
    time: str

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def task(self) -> str:
        return self.table.task

    def read(self) -> tuple[pd.DataFrame, np.ndarray, pd.Series]:
        """Return X, y and each row's time, in the order of time."""
        X, y = self.table.read()
        times = parse_dates(X, self.table.dates)[self.time].reset_index(drop=True)
        times = times.dropna().sort_values(kind="stable")
        return X.iloc[times.index], y[times.index], times

    def split(self, seed: int, prepare: Any = None) -> tuple[Any, ...]:
        """Return ``X_train, X_test, y_train, y_test``: the rows next to the cut."""
        X, y, times = self.read()
        X = prepare(X, self.table.dates) if prepare else X
        cut = int((times < times.iloc[len(y) * 4 // 5]).sum())
        train = slice(max(cut - MAX_TRAINING_ROWS, 0), cut)
        test = slice(cut, cut + MAX_TEST_ROWS)
        return X[train], X[test], y[train], y[test]


def find_timed_tables(folder: Path, role: str) -> list[TimedTable]:
    long = find_long_tables(folder / "long", role)
    short = find_raw_tables(folder / "raw", role)
    return [TimedTable(t, t.time_order) for t in long if t.time_order] + [
        TimedTable(t, t.dates[0]) for t in short if t.name in SHORT_TABLES
    ]


def run(name: str, table: TimedTable, seed: int) -> dict[str, float]:
    """Measure one model on one table."""
    if name == "LightGBM":
        peer = CarefulLightGBM(table.task, seed, refit=True)
        return measure(peer, table.task, table.split(seed, for_lightgbm))
    cls = CasperRegressor if table.task == "regression" else CasperClassifier
    return measure(cls(random_state=seed, **OURS[name]), table.task, table.split(seed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--role", choices=("tune", "report"), default="tune")
    parser.add_argument("--cache", type=Path, help="a folder that keeps every result")
    args = parser.parse_args()

    results = pd.DataFrame(
        {"model": name, "table": table.name}
        | cached(args.cache, f"forecast-{table.name}-{name}", run, name, table, 0)
        for table in find_timed_tables(args.folder, args.role)
        for name in (*OURS, "LightGBM")
    ).set_index(["model", "table"])
    by_table = results[["error", "fit time"]].unstack("model")
    print(by_table.to_string(float_format="{:.4g}".format), end="\n\n")
    summary = {n: compare(results.loc[n], results.loc["LightGBM"]) for n in OURS}
    print(pd.DataFrame(summary).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
