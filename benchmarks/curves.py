"""Draw test error against fit time on long tables, for us, LightGBM and CatBoost.

Each of our points is a fit of its own, with a ``max_time`` or, for the last, with none.
A peer's points are the first trees of one fit, at their share of its time.
"""

import argparse
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from long import CarefulLightGBM, LongTable, find_long_tables, for_lightgbm, run
from matplotlib.ticker import LogLocator
from peers import cached
from raw import error, for_catboost, make_catboost
from threadpoolctl import threadpool_limits

TABLES = "covertype_binary", "rossmann_sales", "sgemm_runtime"
LIMITS = 3, 6, 12, None
SHARES = 0.05, 0.1, 0.2, 0.4, 0.7, 1.0


def first_trees(model: Any, **limit: int) -> Any:
    """Return what predicts with the first trees of a model."""
    return SimpleNamespace(
        predict=lambda X: model.predict(X, **limit),
        predict_proba=lambda X: model.predict_proba(X, **limit),
        classes_=getattr(model, "classes_", None),
    )


def curve(name: str, table: LongTable) -> list[tuple[float, float]]:
    """Return pairs of CPU seconds and test error."""
    if name == "skcasper":
        results = (run(name, table, 0, max_time=limit) for limit in LIMITS)
        return [(result["fit time"], result["error"]) for result in results]
    light = name == "LightGBM"
    X, X_test, y, y_test = table.split(0, for_lightgbm if light else for_catboost)
    peer = CarefulLightGBM(table.task, 0) if light else make_catboost(table.task, X, 0)
    start = time.process_time()
    with threadpool_limits(1):
        peer.fit(X, y)
    seconds = time.process_time() - start
    model = peer.model if light else peer
    n_trees = model.best_iteration_ if light else model.tree_count_
    keyword = "num_iteration" if light else "ntree_end"
    parts = (first_trees(model, **{keyword: round(s * n_trees)}) for s in SHARES)
    return [
        (share * seconds, error(part, table.task, X_test, y_test))
        for share, part in zip(SHARES, parts, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--figure", type=Path, default="curves.png")
    parser.add_argument("--cache", type=Path, help="a folder that keeps every result")
    args = parser.parse_args()

    tables = [
        (table, role)
        for role in ("tune", "report")
        for table in find_long_tables(args.folder, role)
        if table.name in TABLES
    ]
    figure, axes = plt.subplots(1, len(tables), figsize=(10, 3), layout="constrained")
    for ax, (table, role) in zip(axes, tables, strict=True):
        for name in ("skcasper", "LightGBM", "CatBoost"):
            points = cached(
                args.cache, f"curve-{table.name}-{name}", curve, name, table
            )
            print(table.name, name, np.round(points, 4).tolist())
            ax.loglog(*np.transpose(points), "o-", markersize=4, label=name)
        ax.set(
            title=f"{table.name} ({'tuned on' if role == 'tune' else 'kept out'})",
            xlabel="Fit time on one core (s)",
            ylabel="RMSE" if table.task == "regression" else "1 − AUC",
        )
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(
                LogLocator(subs=(1, 2, 5) if axis is ax.xaxis else (1, 1.5, 2, 3, 5, 7))
            )
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3
    )
    figure.savefig(args.figure, dpi=100)


if __name__ == "__main__":
    main()
