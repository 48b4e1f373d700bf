"""Several outputs in one model, against a model for each and against CatBoost.

The folder has PROBEN1's ``building1.dt.gz`` and ``flare1.dt.gz``.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers import geometric_mean, make_peer

from skcasper import CasperRegressor

# The targets of these tables are their last columns, after seven lines of header.
PROBEN, N_TARGETS, N_HEADER_LINES = ("building", "flare"), 3, 7
# X, the targets to learn, new rows and their truth.
Problem = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def problems(folder: Path, seed: int) -> Iterator[tuple[str, Problem]]:
    rng = np.random.default_rng(seed)
    for name in PROBEN:
        rows = np.loadtxt(folder / f"{name}1.dt.gz", skiprows=N_HEADER_LINES)
        train, test = np.split(rng.permutation(rows), [len(rows) // 2])
        X, Y = np.hsplit(train, [-N_TARGETS])
        new = np.hsplit(test, [-N_TARGETS])
        yield name, (X, Y, *new)
        gaps = rng.random(Y.shape) < [0.9, 0.3, 0]
        yield f"{name} with gaps", (X, np.where(gaps, np.nan, Y), *new)

    X = rng.uniform(-1, 1, (2500, 4))
    a, b, c, d = X.T
    wave = np.sin(3 * a) * b
    steps = np.floor(2 * a) * (b > 0)
    generated = {
        "precise and noisy": (np.c_[wave + c**2, d], [0.002, 0.5], 0),
        "linear and steps": (np.c_[a + c, steps], [0, 0.1], 0),
        "steps and pure noise": (np.c_[steps, 0 * a], [0.02, 1], 0),
        "seldom measured": (np.c_[wave + c, 2 * wave - d], 0.05, [0, 0.92]),
    }
    for name, (truth, noise, lacking) in generated.items():
        Y = truth + rng.normal(size=truth.shape) * noise
        gaps = rng.random(Y.shape) < lacking
        yield name, (X[:500], np.where(gaps, np.nan, Y)[:500], X[500:], Y[500:])


def together(X: np.ndarray, Y: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    return CasperRegressor(random_state=seed).fit(X, Y).predict(new)


def each(X: np.ndarray, Y: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    pairs = zip(Y.T, ~np.isnan(Y.T), strict=True)
    return np.transpose([together(X[known], y[known], new, seed) for y, known in pairs])


def catboost(X: np.ndarray, Y: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    centre, scale = np.nanmean(Y, axis=0), np.nanstd(Y, axis=0)
    model = make_peer("CatBoost", "regression", seed)
    # It takes an output that starts with a gap for a constant one.
    model.set_params(loss_function="MultiRMSEWithMissingValues", allow_const_label=True)
    return model.fit(X, (Y - centre) / scale).predict(new) * scale + centre


def measure(method: Any, problem: Problem, seed: int) -> tuple[np.ndarray, float]:
    """Return each output's RMSE, at least 1e-4 of its spread, and the CPU seconds."""
    X, Y, new, truth = problem
    start = time.process_time()
    errors = np.sqrt(np.mean((method(X, Y, new, seed) - truth) ** 2, axis=0))
    return errors.clip(1e-4 * truth.std(axis=0)), time.process_time() - start


def by_number_of_outputs() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 10))
    for n_outputs in (1, 3, 10, 30, 100, 300):
        Y = np.tanh(X[:, :4]) @ rng.normal(size=(4, n_outputs))
        Y += 0.3 * rng.normal(size=Y.shape)
        _, seconds = measure(together, (X, Y, X, Y), 0)
        print(f"{n_outputs} outputs: {seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()

    found = []
    for seed in args.seeds:
        for name, problem in problems(args.folder, seed):
            ours, seconds = measure(together, problem, seed)
            for peer in (each, catboost):
                errors, theirs = measure(peer, problem, seed)
                ratios = dict(enumerate(ours / errors), time=seconds / theirs)
                found.append({"over": peer.__name__, "table": name} | ratios)
    means = pd.DataFrame(found).groupby(["over", "table"]).agg(geometric_mean)
    print(means.to_string(float_format="{:.2f}".format, na_rep=""))
    by_number_of_outputs()


if __name__ == "__main__":
    main()
