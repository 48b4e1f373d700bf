"""Minimise test functions by expected improvement, against a Gaussian process.

Both surrogates start from the same 10 points, and choose 50 more among the same kinds of
candidate: uniform ones, and some near the best point so far.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import norm, qmc
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern
from threadpoolctl import threadpool_limits

from skcasper import CasperRegressor

N_INITIAL, N_EVALUATIONS = 10, 60


def branin(X: np.ndarray) -> np.ndarray:
    a, b = 15 * X[:, 0] - 5, 15 * X[:, 1]
    valley = b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def camel(X: np.ndarray) -> np.ndarray:
    a, b = 4 * X[:, 0] - 2, 2 * X[:, 1] - 1
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def hartmann(X: np.ndarray) -> np.ndarray:
    steepness = np.array([[3, 10, 30], [0.1, 10, 35]] * 2)
    centres = 1e-4 * np.array(
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    )
    return -np.exp(-(steepness * (X[:, None] - centres) ** 2).sum(2)) @ [1, 1.2, 3, 3.2]


# name: (function on the unit cube, dimensions, least value)
FUNCTIONS: dict[str, tuple[Callable[..., np.ndarray], int, float]] = {
    "Branin": (branin, 2, 0.39788735),
    "six-hump camel": (camel, 2, -1.03162846),
    "Hartmann 3": (hartmann, 3, -3.86277979),
}


def make_surrogate(name: str, n_columns: int, seed: int) -> Any:
    if name == "Casper":
        return CasperRegressor(random_state=seed)
    # Without these bounds its length scales often collapse, and it would be easy to beat.
    kernel = ConstantKernel() * Matern(np.full(n_columns, 0.3), (0.03, 30), nu=2.5)
    return GaussianProcessRegressor(
        kernel, alpha=1e-8, normalize_y=True, random_state=seed
    )


def regret(surrogate: str, problem: str, seed: int) -> float:
    function, n_columns, least = FUNCTIONS[problem]
    rng = np.random.default_rng(seed)
    X = qmc.LatinHypercube(n_columns, seed=seed).random(N_INITIAL)
    while len(X) < N_EVALUATIONS:
        y = function(X)
        near = X[y.argmin()] + rng.normal(0, 0.05, (500, n_columns))
        candidates = np.r_[rng.random((2000, n_columns)), near.clip(0, 1)]
        model = make_surrogate(surrogate, n_columns, seed).fit(X, y)
        mean, std = model.predict(candidates, return_std=True)
        z = (y.min() - mean) / std.clip(1e-12)
        X = np.r_[X, candidates[[np.argmax(std * (z * norm.cdf(z) + norm.pdf(z)))]]]
    return function(X).min() - least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    args = parser.parse_args()
    for problem, (function, n_columns, least) in FUNCTIONS.items():
        ours = np.median([regret("Casper", problem, seed) for seed in args.seeds])
        peer = np.median([regret("GP", problem, seed) for seed in args.seeds])
        drawn = np.random.default_rng(0).random((999, N_EVALUATIONS, n_columns))
        blind = np.median([function(X).min() - least for X in drawn])
        print(
            f"{problem}: Casper {ours:.2g}, GP {peer:.2g}, random search {blind:.2g}",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        main()
