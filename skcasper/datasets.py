"""Generators for the problems on which cascade networks were first tested."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from ._estimators.params import check_choice

__all__ = ["make_hwang", "make_hwang_grid", "make_two_spirals"]


def _simple(x1: np.ndarray, x2: np.ndarray) -> np.ndarray:
    return 10.391 * ((x1 - 0.4) * (x2 - 0.6) + 0.36)


def _radial(x1: np.ndarray, x2: np.ndarray) -> np.ndarray:
    r2 = (x1 - 0.5) ** 2 + (x2 - 0.5) ** 2
    return 24.234 * r2 * (0.75 - r2)


def _harmonic(x1: np.ndarray, x2: np.ndarray) -> np.ndarray:
    u, v = x1 - 0.5, x2 - 0.5
    return 42.659 * (0.1 + u * (0.05 + u**4 - 10 * u**2 * v**2 + 5 * v**4))


def _additive(x1: np.ndarray, x2: np.ndarray) -> np.ndarray:
    first = np.exp(2 * x1 - 1) * np.sin(3 * np.pi * (x1 - 0.6) ** 2)
    second = np.exp(3 * (x2 - 0.5)) * np.sin(4 * np.pi * (x2 - 0.9) ** 2)
    return 1.3356 * (1.5 * (1 - x1) + first + second)


def _interaction(x1: np.ndarray, x2: np.ndarray) -> np.ndarray:
    wave = np.exp(x1 - x2) * np.sin(13 * (x1 - 0.6) ** 2) * np.sin(7 * x2)
    return 1.9 * (1.35 + wave)


_FUNCTIONS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "simple": _simple,
    "radial": _radial,
    "harmonic": _harmonic,
    "additive": _additive,
    "interaction": _interaction,
}


def make_hwang(
    function: str = "interaction",
    n_samples: int = 225,
    *,
    noise: float = 0.0,
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Sample a test function of Hwang et al. (1994) uniformly on the unit square.

    Parameters
    ----------
    function : {"simple", "radial", "harmonic", "additive", "interaction"}
        The function. Each has a standard deviation near 1.
    n_samples : int, default=225
        The number of points.
    noise : float, default=0.0
        The standard deviation of Gaussian noise. The papers' noisy sets use 0.25.
    random_state : int, RandomState or None, default=None
        Seeds the points and the noise.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
        The points.
    y : ndarray of shape (n_samples,)
        The function's values, plus noise.
    """
    check_choice("function", function, _FUNCTIONS)
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    check_scalar(noise, "noise", Real, min_val=0)
    stream = check_random_state(random_state)
    X = stream.uniform(size=(n_samples, 2))
    return X, _FUNCTIONS[function](*X.T) + noise * stream.standard_normal(n_samples)


def make_hwang_grid(
    function: str = "interaction", n_cells: int = 50
) -> tuple[np.ndarray, np.ndarray]:
    """Return the noise-free test set of a function: the centres of a grid's cells.

    Parameters
    ----------
    function : {"simple", "radial", "harmonic", "additive", "interaction"}
        The function.
    n_cells : int, default=50
        Cells along each side of the unit square.

    Returns
    -------
    X : ndarray of shape (n_cells ** 2, 2)
        The points.
    y : ndarray of shape (n_cells ** 2,)
        The function's values.
    """
    check_choice("function", function, _FUNCTIONS)
    check_scalar(n_cells, "n_cells", Integral, min_val=1)
    X = (np.indices((n_cells, n_cells)).reshape(2, -1).T + 0.5) / n_cells
    return X, _FUNCTIONS[function](*X.T)


def make_two_spirals(*, test: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return two spirals that wind three times around each other.

    Parameters
    ----------
    test : bool, default=False
        If True, return the 192 points halfway between the 194 training points.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
        The points.
    y : ndarray of shape (n_samples,)
        The spiral of each point, 0 or 1.
    """
    steps = np.arange(96) + 0.5 if test else np.arange(97)
    angle, radius = steps * np.pi / 16, 6.5 * (104 - steps) / 104
    arm = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    return np.vstack([arm, -arm]), np.repeat([0, 1], len(arm))
