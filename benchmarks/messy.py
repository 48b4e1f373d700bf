"""Unedited tables against gradient boosting, robust losses, and a wide sparse table."""

from __future__ import annotations

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np
from peers import make_peer
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from tables import read_table

from skcasper import CasperClassifier, CasperRegressor
from skcasper.metrics import fvu

TARGETS = {
    "ames": "price",
    "horse_colic": "outcome",
    "penguins": "species",
    "titanic": "survived",
}


def untidy(folder: Path) -> None:
    folds = KFold(5, shuffle=True, random_state=0)
    for name, target in TARGETS.items():
        X = read_table(folder / f"{name}.csv", target)
        y = X.pop(target)
        task = "regression" if name == "ames" else "classification"
        ours = (CasperRegressor if name == "ames" else CasperClassifier)(random_state=0)
        # Gradient boosting takes neither text nor more than 255 categories.
        encoder = OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=255
        )
        text = make_column_selector(dtype_exclude="number")
        peer = make_pipeline(
            make_column_transformer((encoder, text), remainder="passthrough"),
            make_peer("HistGB", task, 0).set_params(
                categorical_features=np.arange(X.shape[1]) < len(text(X))
            ),
        )
        scores = [
            cross_val_score(m, X, y, cv=folds, error_score="raise").mean()
            for m in (ours, peer)
        ]
        print(f"{name:12} ours {scores[0]:.3f}  HistGradientBoosting {scores[1]:.3f}")


def losses() -> None:
    stream = np.random.default_rng(0)
    X, truth = make_friedman1(7000, random_state=0)
    y = truth + stream.normal(size=7000)
    wild = y[:2000] + (stream.random(2000) < 0.05) * stream.uniform(50, 5000, 2000)
    for loss in ("squared_error", "huber", "absolute_error"):
        model = CasperRegressor(loss=loss, random_state=0)
        clean, dirty = (
            fvu(y[2000:], model.fit(X[:2000], t).predict(X[2000:]))
            for t in (y[:2000], wild)
        )
        print(
            f"{loss:15} test FVU {clean:.3g} on clean targets, {dirty:.3g} with 5% wild"
        )
    model = CasperRegressor(loss="quantile", quantile=0.9, random_state=0)
    for n_rows in (300, 2000):
        covered = model.fit(X[:n_rows], y[:n_rows]).predict(X[2000:]) >= y[2000:]
        print(f"quantile 0.9 from {n_rows} rows covers {covered.mean():.3f}")


def wide_sparse(n_rows: int = 20_000, n_columns: int = 50_000) -> None:
    stream = np.random.default_rng(0)
    cells = np.arange(n_rows).repeat(50), stream.integers(n_columns, size=50 * n_rows)
    X = sparse.csr_array((stream.random(50 * n_rows), cells), (n_rows, n_columns))
    y = X @ stream.normal(size=n_columns)
    tracemalloc.start()
    start = time.perf_counter()
    CasperRegressor(random_state=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    print(
        f"sparse {X.shape}: {time.perf_counter() - start:.0f} s, {peak:.0f} MiB at peak"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds ames.csv and the others")
    untidy(parser.parse_args().folder)
    losses()
    wide_sparse()
