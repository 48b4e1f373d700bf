"""Time every feature through each interface, on a short and a long generated table."""

import argparse
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from generated import make_problem
from peers import best_seconds, seconds
from sklearn.model_selection import TimeSeriesSplit
from threadpoolctl import threadpool_limits

from skcasper import CasperRegressor

N_BATCHES, N_PREDICTED = 10, 10_000


def make_table(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return numbers with gaps, categories, and dates and prices spelt as text."""
    X, _, y, _ = make_problem(n_rows, 16, seed=7, table="frame")
    days = np.random.default_rng(7).integers(1000, size=n_rows)
    X = X.assign(
        day=(np.datetime64("2021-01-01") + days).astype(str),
        x2=[f"${1000 * (5 + value):,.2f}" for value in X["x2"]],
    )
    return X, y + (days % 7 < 2)


def fits(X: pd.DataFrame, y: np.ndarray) -> dict[str, Callable[[], Any]]:
    def model(**params: Any) -> CasperRegressor:
        return CasperRegressor(random_state=0, **params)

    def stream() -> None:
        learner = model()
        for rows in np.array_split(np.arange(len(y)), N_BATCHES):
            learner.partial_fit(X.iloc[rows], y[rows])

    polars, arrow = pl.from_pandas(X), pa.table(X)
    return {
        "polars": lambda: model().fit(polars, y),
        "Arrow": lambda: model().fit(arrow, y),
        "weights": lambda: model().fit(X, y, 1 + np.arange(len(y)) % 3),
        "groups": lambda: model().fit(X, y, groups=np.arange(len(y)) // 5),
        "TimeSeriesSplit(3)": lambda: model(cv=TimeSeriesSplit(3)).fit(X, y),
        "monotonic_cst": lambda: model(monotonic_cst={"x3": 1}).fit(X, y),
        "Tweedie": lambda: model(loss="tweedie").fit(X, np.exp(y / 2)),
        f"partial_fit, {N_BATCHES} batches": stream,
    }


def calls(model: CasperRegressor, X: pd.DataFrame) -> dict[str, Callable[[], Any]]:
    polars, arrow = pl.from_pandas(X), pa.table(X)
    return {
        "predict, polars": lambda: model.predict(polars),
        "predict, Arrow": lambda: model.predict(arrow),
        "return_std": lambda: model.predict(X, return_std=True),
        "predict_interval": lambda: model.predict_interval(X),
        "predict_gradient": lambda: model.predict_gradient(X),
        "predict_contributions": lambda: model.predict_contributions(X),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 100_000])
    for n_rows in parser.parse_args().rows:
        X, y = make_table(n_rows)
        model = CasperRegressor(random_state=0)
        unit = seconds(model.fit, X, y)
        print(f"\nfit on {n_rows} rows: {unit:.2f} s. Others, relative to that:")
        for name, fit in fits(X, y).items():
            print(f"  {name}: {seconds(fit) / unit:.2f}", flush=True)
        stored = pickle.dumps(model)
        print(f"  unpickling: {best_seconds(pickle.loads, stored) / unit:.4f}")
        for some in (X[:1], X[:N_PREDICTED]):
            unit = best_seconds(model.predict, some)
            print(f"predict on {len(some)} rows: {1000 * unit:.1f} ms")
            for name, call in calls(model, some).items():
                print(f"  {name}: {best_seconds(call) / unit:.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
