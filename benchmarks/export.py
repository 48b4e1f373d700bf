"""Hold onnxruntime against ``predict`` on the raw tables, and time the export."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from onnxruntime import InferenceSession
from raw import RawTable, find_raw_tables, parse_dates

from skcasper import CasperClassifier, CasperRegressor
from skcasper.datasets import make_hwang
from skcasper.onnx import to_onnx

# A graph with no float64 input rounds its outputs to float32.
TOLERANCE = 1e-5


def as_inputs(X: pd.DataFrame, dates: tuple[str, ...]) -> pd.DataFrame:
    """Return X in the types that ONNX has, with its strings spelt as they are."""
    X = parse_dates(X, dates)
    for name in dates:
        X[name] = (X[name] - pd.Timestamp(0, tz=X[name].dt.tz)).dt.total_seconds()
    for name in X.select_dtypes("category"):
        X[name] = np.asarray(X[name])
    for name in X.select_dtypes(exclude=["number", "bool"]):
        X[name] = X[name].fillna("").astype(str)
    return X


def check(table: RawTable, n_rows: int) -> dict[str, Any]:
    """Return the largest difference on the test rows, after dropping what is refused.

    It is one of probabilities, or is in standard deviations of the target.
    """
    X, X_test, y, _ = table.split(0)
    given = as_inputs(X_test, table.dates)[:n_rows]
    X_test = X_test[:n_rows]
    regression = table.task == "regression"
    kept = list(X)
    model = (CasperRegressor if regression else CasperClassifier)(random_state=0)
    while True:
        model.fit(X[kept][:n_rows], y[:n_rows])
        try:
            start = time.process_time()
            graph = to_onnx(model, given[kept])
            seconds = time.process_time() - start
            break
        except NotImplementedError as error:
            print(f"{table.name}: {error}", flush=True)
            kept.remove(next(name for name in kept if f"Column {name!r}" in str(error)))
    session = InferenceSession(graph.SerializeToString())
    inputs = zip(session.get_inputs(), kept, strict=True)
    found = session.run(None, {i.name: given[[name]].to_numpy() for i, name in inputs})
    expected = (model.predict if regression else model.predict_proba)(X_test[kept])
    difference = np.abs(found[-1].reshape(expected.shape) - expected).max()
    return {
        "table": table.name,
        "refused columns": X.shape[1] - len(kept),
        "difference": difference / (y.std() if regression else 1),
        "export seconds": seconds,
    }


def time_export(n_hidden: int) -> float:
    """Return the seconds that it takes to export a cascade of single neurons."""
    X, y = make_hwang("additive", random_state=0)
    model = CasperRegressor(
        "s_casper", max_hidden=n_hidden, training_length=1, early_stopping=False
    ).fit(X, y)
    start = time.process_time()
    to_onnx(model, X[:1])
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--roles", nargs="+", default=["tune", "report"])
    parser.add_argument("--rows", type=int, default=1000, help="to fit, and to test")
    args = parser.parse_args()
    for n_hidden in (15, 30, 60):
        print(f"{n_hidden} neurons export in {time_export(n_hidden):.2f} s")
    results = pd.DataFrame(
        check(table, args.rows)
        for role in args.roles
        for table in find_raw_tables(args.folder, role)
    )
    print(results.to_string(index=False, float_format="{:.2g}".format))
    if not (results["difference"] < TOLERANCE).all():
        raise SystemExit("onnxruntime does not match predict.")


if __name__ == "__main__":
    main()
