"""Ma's experiment on the Anger data, the paper's remedies, and voting across observers."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import (
    StratifiedGroupKFold,
    cross_val_predict,
    train_test_split,
)
from tables import read_table

from skcasper import CompositeCasperClassifier

FEATURES = ["mean", "std", "diff1", "diff2", "pcad1", "pcad2"]
PAPER = {"DNN on all training rows": 82.55, "ma: trunk": 76.67, "ma": 70.85}
REMEDIES: dict[str, dict[str, Any]] = {
    "ma, connect": {"connect": True},
    "ma, trunk_step=0": {"trunk_step": 0},
    "ma, connect, trunk_step=1e-5": {"connect": True, "trunk_step": 1e-5},
}


class WholeDnn(CompositeCasperClassifier):
    """The paper's control: its DNN, trained on every row that ``fit`` is given."""

    def _make_trunks(self, data: Any, rows: np.ndarray, *rest: Any) -> Any:
        return super()._make_trunks(data, np.union1d(rows, data.train[-1]), *rest)


def one_run(
    X: np.ndarray, y: np.ndarray, seed: int
) -> tuple[dict[str, float], list[float]]:
    """Return test accuracies, and the validation accuracy at each size under "ma"."""
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.2, stratify=y, random_state=seed
    )
    X_train, X_val, y_train, y_val = train_test_split(
        X, y, test_size=0.25, stratify=y, random_state=seed
    )

    def staged(
        model: Any, X: np.ndarray = X_test, y: np.ndarray = y_test
    ) -> list[float]:
        return [100 * np.mean(predicted == y) for predicted in model.staged_predict(X)]

    whole = WholeDnn(variant="ma", max_hidden=0, random_state=seed).fit(
        X_train, y_train
    )
    ma = CompositeCasperClassifier(variant="ma", random_state=seed).fit(
        X_train, y_train
    )
    tested, curve = staged(ma), staged(ma, X_val, y_val)
    scores = {
        "DNN on all training rows": staged(whole)[0],
        "ma: trunk": tested[0],
        "ma": tested[-1],
    }
    scores["ma, size chosen on the validation rows"] = tested[np.argmax(curve)]
    for name, params in REMEDIES.items():
        model = CompositeCasperClassifier(variant="ma", random_state=seed, **params)
        scores[name] = staged(model.fit(X_train, y_train))[-1]
    # "auto" makes its own folds, so the validation rows can be training rows for it.
    for name, rows in {
        "auto, 240 rows": (X_train, y_train),
        "auto, 320 rows": (X, y),
    }.items():
        tested = staged(CompositeCasperClassifier(random_state=seed).fit(*rows))
        scores |= {f"{name}: trunk": tested[0], name: tested[-1]}
    return scores, curve + curve[-1:] * (16 - len(curve))


def voting(
    X: np.ndarray, y: np.ndarray, video: np.ndarray, seed: int
) -> dict[str, float]:
    """Return accuracy per row and per video's majority, under both kinds of split."""
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
    model, scores = CompositeCasperClassifier(random_state=seed), {}
    for name, groups in {
        "rows held out": np.arange(len(y)),
        "videos held out": video,
    }.items():
        right = pd.Series(cross_val_predict(model, X, y, groups=groups, cv=folds) == y)
        scores[f"{name}, per row"] = 100 * right.mean()
        # A tied vote counts as half right.
        scores[f"{name}, by vote"] = (
            50 + 50 * np.sign(right.groupby(video).mean() - 0.5).mean()
        )
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--figure", type=Path, help="where to save Figure 6")
    args = parser.parse_args()
    frame = read_table(args.file, "video", "label", *FEATURES)
    X = frame[FEATURES].to_numpy(float)
    y, video = (
        frame[name].str.strip().str.lower().to_numpy(str) for name in ("label", "video")
    )

    parallel = Parallel(args.jobs)
    scores, curves = zip(
        *parallel(delayed(one_run)(X, y, s) for s in range(args.runs)), strict=True
    )
    table = pd.DataFrame(scores).agg(["mean", "sem"]).T.assign(paper=pd.Series(PAPER))
    print(table.round(2).to_string(na_rep=""))
    votes = parallel(
        delayed(voting)(X, y, video, s) for s in range(-(-args.runs // 20))
    )
    print(pd.DataFrame(votes).mean().round(1).to_string())
    if args.figure:
        _, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
        ax.plot(np.mean(curves, axis=0), ".-", label=f"mean of {args.runs} runs")
        ax.fill_between(
            range(16),
            *np.quantile(curves, [0.25, 0.75], axis=0),
            alpha=0.2,
            label="middle half",
        )
        ax.set(xlabel="neurons added to the DNN", ylabel="validation accuracy (%)")
        ax.legend()
        plt.savefig(args.figure, dpi=90)


if __name__ == "__main__":
    main()
