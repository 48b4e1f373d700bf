"""Cores, a cluster, memory and more rows, on the long tables where the default grows."""

import argparse
import time
from pathlib import Path
from typing import Any

from long import LongTable, find_long_tables
from peers import seconds
from scale import on_dask, peak_bytes, speed_up
from sklearn.utils import shuffle

from skcasper import CasperClassifier, CasperRegressor


def default(table: LongTable, **params: Any) -> Any:
    cls = CasperRegressor if table.task == "regression" else CasperClassifier
    return cls(random_state=0, **params)


def cores(table: LongTable) -> None:
    X, _, y, _ = table.split(0)
    one, two = (seconds(default(table, n_jobs=n).fit, X, y) for n in (1, 2))
    print(f"{one:.1f} s on one core, {one / two:.2f} times as fast with n_jobs=2")
    print(f"{one / on_dask(default(table), X, y):.2f} times on two Dask workers")
    print("One network:", speed_up(default(table, n_networks=1), X, y))


def rows(table: LongTable) -> None:
    X, y = shuffle(*table.read(), random_state=0)
    for n_rows in (len(y) // 10, len(y)):
        model, start = default(table), time.process_time()
        peak = peak_bytes(model.fit, X[:n_rows], y[:n_rows])
        taken = time.process_time() - start
        size = model.n_hidden_[0]
        print(f"{n_rows} rows: {size} hidden, {taken:.0f} s, {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cores, rows)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--tables", nargs="+", default=["rossmann_sales", "covertype_binary"]
    )
    args = parser.parse_args()
    for table in find_long_tables(args.folder, "tune"):
        if table.name in args.tables:
            print(table.name)
            parts[args.part](table)
