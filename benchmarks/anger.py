"""Ma's experiment on the Anger data, the paper's remedies, and voting across observers."""

import argparse
from collections.abc import Sequence
from itertools import product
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

from skcasper import CasperClassifier, CompositeCasperClassifier
from skcasper._variants.ma import Ma

Rows = tuple[np.ndarray, np.ndarray]

FEATURES = ["mean", "std", "diff1", "diff2", "pcad1", "pcad2"]
VARIANTS = ("ma", "auto")
PAPER = {"DNN on all training rows": 82.55, "ma: trunk": 76.67, "ma": 70.85}
REMEDIES: dict[str, dict[str, Any]] = {
    "ma, trunk_step=0.2": {"trunk_step": 0.2},
    "ma, connect": {"connect": True},
    "ma, trunk_step=0": {"trunk_step": 0},
    "ma, connect, trunk_step=1e-5": {"connect": True, "trunk_step": 1e-5},
}


class _Unsplit(Ma):
    def train_trunk(self, problem: Any, trainer: Any, rows: np.ndarray) -> Any:
        rows = np.union1d(rows, problem.data.train[-1])
        return super().train_trunk(problem, trainer, rows)


class WholeDnn(CompositeCasperClassifier):
    """The paper's control: its DNN, trained on every row that ``fit`` is given."""

    def _variant(self, settings: Any) -> Any:
        return _Unsplit(settings, self._trunk())


def split(X: np.ndarray, y: np.ndarray, seed: int) -> tuple[Rows, Rows, Rows, Rows]:
    """Return 320 rows, the 240 and 80 of them to train and validate, and 80 to test."""
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.2, stratify=y, random_state=seed
    )
    X_train, X_val, y_train, y_val = train_test_split(
        X, y, test_size=0.25, stratify=y, random_state=seed
    )
    return (X, y), (X_train, y_train), (X_val, y_val), (X_test, y_test)


def staged(model: Any, X: np.ndarray, y: np.ndarray) -> list[float]:
    return [100 * np.mean(predicted == y) for predicted in model.staged_predict(X)]


def run_ma(
    X: np.ndarray, y: np.ndarray, seed: int
) -> tuple[dict[str, float], list[float]]:
    """Return test accuracies, and the validation accuracy after each stage."""
    _, train, validation, test = split(X, y, seed)
    whole = WholeDnn(variant="ma", max_hidden=0, random_state=seed).fit(*train)
    ma = CompositeCasperClassifier(variant="ma", random_state=seed).fit(*train)
    tested, curve = staged(ma, *test), staged(ma, *validation)
    scores = {
        "DNN on all training rows": staged(whole, *test)[0],
        "ma: trunk": tested[0],
        "ma": tested[-1],
        "ma: drop": tested[0] - tested[-1],
        "ma, size chosen on the validation rows": tested[np.argmax(curve)],
    }
    for name, params in REMEDIES.items():
        model = CompositeCasperClassifier(variant="ma", random_state=seed, **params)
        scores[name] = 100 * model.fit(*train).score(*test)
    return scores, curve + curve[-1:] * (16 - len(curve))


def run_auto(X: np.ndarray, y: np.ndarray, seed: int) -> dict[str, float]:
    """Return the test accuracies of the composite, its trunk and the plain default."""
    both, train, _, test = split(X, y, seed)
    scores = {}
    # "auto" makes its own folds, so the validation rows can be training rows for it.
    for name, rows in {"240 rows": train, "320 rows": both}.items():
        tested = staged(CompositeCasperClassifier(random_state=seed).fit(*rows), *test)
        plain = CasperClassifier(random_state=seed).fit(*rows)
        scores[f"auto, {name}: trunk"] = tested[0]
        scores[f"auto, {name}"] = tested[-1]
        scores[f"plain default, {name}"] = 100 * plain.score(*test)
    return scores


def voting(
    X: np.ndarray, y: np.ndarray, video: np.ndarray, seed: int
) -> dict[str, float]:
    """Return accuracy per row and per video's majority, under both kinds of split."""
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
    models = {"auto": CompositeCasperClassifier, "plain default": CasperClassifier}
    held_out = {"rows": np.arange(len(y)), "videos": video}
    scores = {}
    for (name, cls), (unit, groups) in product(models.items(), held_out.items()):
        model = cls(random_state=seed)
        right = pd.Series(cross_val_predict(model, X, y, groups=groups, cv=folds) == y)
        scores[f"{name}, {unit} held out, per row"] = 100 * right.mean()
        # A tied vote counts as half right.
        votes = np.sign(right.groupby(video).mean() - 0.5)
        scores[f"{name}, {unit} held out, by vote"] = 50 + 50 * votes.mean()
    return scores


def summarise(scores: Sequence[dict[str, float]]) -> None:
    table = pd.DataFrame(scores).agg(["mean", "sem"]).T.assign(paper=pd.Series(PAPER))
    print(table.round(2).to_string(na_rep=""), flush=True)


def plot(curves: Sequence[list[float]], path: Path) -> None:
    _, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
    ax.plot(np.mean(curves, axis=0), ".-", label=f"mean of {len(curves)} runs")
    quartiles = np.quantile(curves, [0.25, 0.75], axis=0)
    ax.fill_between(range(16), *quartiles, alpha=0.2, label="middle half")
    ax.set(xlabel="neurons added to the DNN", ylabel="validation accuracy (%)")
    ax.legend()
    plt.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--figure", type=Path, help="where to save Figure 6")
    args = parser.parse_args()
    frame = read_table(args.file, "video", "label", *FEATURES)
    X = frame[FEATURES].to_numpy(float)
    y, video = (
        frame[name].str.strip().str.lower().to_numpy(str) for name in ("label", "video")
    )

    parallel = Parallel(args.jobs)
    seeds = range(args.runs)
    if "ma" in args.variants:
        results = parallel(delayed(run_ma)(X, y, seed) for seed in seeds)
        scores, curves = zip(*results, strict=True)
        summarise(scores)
        if args.figure:
            plot(curves, args.figure)
    if "auto" in args.variants:
        summarise(parallel(delayed(run_auto)(X, y, seed) for seed in seeds))
        summarise(parallel(delayed(voting)(X, y, video, seed) for seed in seeds[::20]))


if __name__ == "__main__":
    main()
