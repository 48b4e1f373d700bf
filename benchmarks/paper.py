"""Regenerate Table 1 and Figures 2 to 5 of Treadgold and Gedeon, and the two spirals."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skcasper import CasperClassifier, CasperRegressor
from skcasper.datasets import make_hwang, make_hwang_grid, make_two_spirals
from skcasper.metrics import fvu

# (function, noise): D, and the paper's mean FVU for S_CasPer and for SP_CasPer
SETS = {
    ("additive", 0.0): (1e-5, 0.00195, 0.00117),
    ("interaction", 0.0): (1e-4, 0.01298, 0.00612),
    ("additive", 0.25): (1e-3, 0.01958, 0.01783),
    ("interaction", 0.25): (1e-3, 0.03967, 0.03618),
}
VARIANTS = ("casper", "s_casper", "sp_casper", "auto")
# The noise-free cells whose mean over new samples is furthest above the paper's.
MISSES = (
    ("s_casper", "additive"),
    ("s_casper", "interaction"),
    ("sp_casper", "interaction"),
)


def curve(
    variant: str, function: str, noise: float, sample: int, seed: int
) -> list[float]:
    """Return one run's test FVU at each size, or at the size that "auto" chose."""
    X, y = make_hwang(function, noise=noise, random_state=sample)
    X_test, y_test = make_hwang_grid(function)
    if variant == "auto":
        return [
            fvu(y_test, CasperRegressor(random_state=seed).fit(X, y).predict(X_test))
        ]
    model = CasperRegressor(
        variant,
        weight_decay="auto" if variant == "casper" else SETS[function, noise][0],
        scale=False,
        early_stopping=False,
        random_state=seed,
    )
    return [fvu(y_test, staged) for staged in model.fit(X, y).staged_predict(X_test)]


def fixed_samples(n_samples: int, seeds: range, parallel: Parallel) -> None:
    """Print the `MISSES` as the paper measured them: all runs on one sample."""
    for variant, function in MISSES:
        means = [
            np.mean(
                parallel(
                    delayed(curve)(variant, function, 0.0, sample, s) for s in seeds
                ),
                axis=0,
            ).min()
            for sample in range(n_samples)
        ]
        paper = SETS[function, 0.0][VARIANTS.index(variant)]
        where = "within" if min(means) <= paper <= max(means) else "outside"
        print(
            f"{variant}, {function}: {', '.join(f'{mean:.3g}' for mean in means)}. "
            f"The paper's {paper} is {where} their range.",
            flush=True,
        )


def spirals(seed: int) -> tuple[float, float]:
    """Return the first size within 0.2 of every target, and its test accuracy."""
    X, y = make_two_spirals()
    X_test, y_test = make_two_spirals(test=True)
    model = CasperClassifier(
        "casper",
        weight_decay=0.005,
        training_length=5,
        scale=False,
        early_stopping=False,
        random_state=seed,
    ).fit(X, y)
    stages = zip(
        model.staged_predict_proba(X), model.staged_predict(X_test), strict=True
    )
    for size, (proba, predicted) in enumerate(stages, start=1):
        if np.abs(proba[:, 1] - y).max() < 0.2:
            return size, np.mean(predicted == y_test)
    return np.inf, np.nan


def default_on_spirals(seed: int) -> float:
    model = CasperClassifier(random_state=seed).fit(*make_two_spirals())
    return model.score(*make_two_spirals(test=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--figure", type=Path, help="where to save Figures 2 to 5")
    parser.add_argument(
        "--samples", type=int, help="only run the misses, on so many fixed samples"
    )
    args = parser.parse_args()
    parallel = Parallel(args.jobs)
    seeds = range(args.runs)
    if args.samples:
        fixed_samples(args.samples, seeds, parallel)
        return

    figure, axes = plt.subplots(2, 2, figsize=(9, 6), layout="constrained")
    rows = []
    for number, (ax, (function, noise)) in enumerate(zip(axes.flat, SETS, strict=True)):
        paper = dict(zip(VARIANTS[1:], SETS[function, noise][1:], strict=False))
        for variant in args.variants:
            runs = np.array(
                parallel(delayed(curve)(variant, function, noise, s, s) for s in seeds)
            )
            mean = runs.mean(axis=0)
            median = np.median(runs, axis=0)
            ratio = mean.min() / paper.get(variant, np.nan)
            rows.append((function, noise, variant, mean.min(), median.min(), ratio))
            if variant != "auto":
                ax.semilogy(np.arange(31)[-len(median) :], median, label=variant)
        title = f"Figure {number + 2}: {function}, {'noisy' if noise else 'noise-free'}"
        ax.set(title=title, xlabel="hidden neurons", ylabel="median test FVU")
    columns = ["function", "noise", "variant", "mean", "median", "mean / paper"]
    print(pd.DataFrame(rows, columns=columns).to_string(float_format="{:.3g}".format))
    if args.figure:
        axes[0, 0].legend()
        figure.savefig(args.figure, dpi=90)

    if "casper" in args.variants:
        sizes, accuracy = np.transpose(parallel(map(delayed(spirals), seeds)))
        print(
            f"Spirals, casper: {np.isfinite(sizes).sum()} of {args.runs} learnt, median "
            f"{np.median(sizes)} neurons, test accuracy {np.nanmean(accuracy):.3f}"
        )
    if "auto" in args.variants:
        scores = parallel(map(delayed(default_on_spirals), seeds))
        print(
            f"Spirals, auto: test accuracy {np.mean(scores):.3f}, worst {min(scores):.3f}"
        )


if __name__ == "__main__":
    main()
