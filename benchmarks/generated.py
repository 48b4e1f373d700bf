"""Generated tables of any shape, each with a target function drawn from its seed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import norm

N_TEST = 20_000
NOISE = 0.3


class Problem(NamedTuple):
    """Training rows with noisy targets, and test rows with noise-free ones."""

    X: Any
    X_test: Any
    y: np.ndarray
    truth: np.ndarray


def _bumps(Z: np.ndarray, stream: np.random.Generator) -> np.ndarray:
    """Friedman's (2001) random function of the first ten columns, standardised."""
    total = np.zeros(len(Z))
    for _ in range(20):
        size = min(int(1.5 + stream.exponential(2)), 10)
        columns = stream.choice(10, size, replace=False)
        axes = np.linalg.qr(stream.standard_normal((size, size)))[0]
        axes *= stream.uniform(0.1, 2, size)
        moved = (Z[:, columns] - stream.standard_normal(size)) @ axes
        total += stream.uniform(-1, 1) * np.exp(-0.5 * np.square(moved).sum(axis=1))
    return (total - total[-N_TEST:].mean()) / total[-N_TEST:].std()


def _numbers(Z: np.ndarray) -> np.ndarray:
    """Make every third column skewed, and every fifth a whole number."""
    X = Z.copy()
    X[:, ::3] = np.exp(X[:, ::3])
    X[:, 4::5] = (3 * X[:, 4::5]).round()
    return X


def _frame(Z: np.ndarray) -> pd.DataFrame:
    """Turn every fourth column into text of 12 levels, and lose 2% of the first."""
    frame = pd.DataFrame(_numbers(Z)).add_prefix("x")
    levels = np.array(list("kdbhlfajcgei"), object)
    for j in range(1, Z.shape[1], 4):
        frame[f"x{j}"] = levels[(norm.cdf(Z[:, j]) * 12).astype(int).clip(max=11)]
    frame.loc[::50, "x0"] = np.nan
    return frame


def _sparse(Z: np.ndarray, stream: np.random.Generator) -> sparse.csr_array:
    """Set one of 100 indicators for each column, after the value's percentile."""
    n_rows, n_columns = Z.shape
    slots = (norm.cdf(Z) * 100).astype(np.int32).clip(max=99)
    slots = stream.permutation(100).astype(np.int32)[slots]
    slots += 100 * np.arange(n_columns, dtype=np.int32)
    starts = np.arange(0, Z.size + 1, n_columns, dtype=np.int32)
    shape = (n_rows, 100 * n_columns)
    return sparse.csr_array((np.ones(Z.size), slots.ravel(), starts), shape)


def make_mixed(n_rows: int, seed: int) -> Problem:
    """Draw ten numbers and categories of 5 to 20,000 levels, all of which matter.

    Common levels are far more frequent than rare ones, and the smallest category also
    changes the effect of a number.
    """
    stream = np.random.default_rng(seed)
    Z = stream.standard_normal((n_rows + N_TEST, 10))
    X = pd.DataFrame(_numbers(Z)).add_prefix("x")
    truth = _bumps(Z, stream)
    for n_levels in (5, 50, 1000, 20_000):
        codes = (n_levels * stream.random(len(Z)) ** 2).astype(int)
        X[f"c{n_levels}"] = pd.Categorical(codes)
        truth += 0.5 * stream.standard_normal(n_levels)[codes]
    truth += 0.5 * stream.standard_normal(5)[X["c5"].cat.codes] * Z[:, 1]
    y = truth + NOISE * stream.standard_normal(len(Z))
    return Problem(X[:n_rows], X[n_rows:], y[:n_rows], truth[n_rows:])


def make_problem(
    n_rows: int,
    n_columns: int,
    seed: int,
    table: str = "numbers",
    target: str = "number",
) -> Problem:
    """Draw a problem in which ten of the columns matter.

    Parameters
    ----------
    n_rows, n_columns, seed : int
    table : {"numbers", "frame", "sparse"}
    target : {"number", "quantile", "count", "outputs", "labels"}, or a count of classes
    """
    stream = np.random.default_rng(seed)
    n_outputs = 5 if target in ("outputs", "labels") else 1
    functions = stream.spawn(n_outputs)
    Z = stream.standard_normal((n_rows + N_TEST, n_columns))
    Z[:, 1::2] = 0.8 * Z[:, 1::2] + 0.6 * Z[:, :-1:2]
    truth = np.column_stack([_bumps(Z, function) for function in functions]).squeeze()
    y = truth + NOISE * stream.standard_normal(truth.shape)
    if target == "quantile":
        truth = truth + NOISE * norm.ppf(0.9)
    elif target == "count":
        truth = np.exp(1.5 + 0.4 * truth)
        y = stream.poisson(truth)
    elif target == "labels":
        y, truth = (y > 0).astype(int), (truth > 0).astype(int)
    elif target.isdigit():
        edges = np.quantile(y[:n_rows], np.linspace(0, 1, int(target) + 1)[1:-1])
        y, truth = np.digitize(y, edges), np.digitize(truth, edges)
    if table == "sparse":
        X = _sparse(Z, stream)
    else:
        X = _frame(Z) if table == "frame" else _numbers(Z)
    return Problem(X[:n_rows], X[n_rows:], y[:n_rows], truth[n_rows:])
