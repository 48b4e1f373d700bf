"""Each activation function beside its derivative."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

LEAK = 0.01
# Added to the sigmoid's derivative so that a saturated neuron still learns
# (Treadgold and Gedeon, section 4).
FLAT_SPOT = 1e-4


class Activation(NamedTuple):
    """An elementwise function of arrays of any shape.

    Attributes
    ----------
    apply : callable ``(z, spare)``
        Overwrites ``z`` with ``f(z)``. It may use ``spare``, of the same shape.
    slope : callable ``(a, out)``
        Writes ``f'(z)`` to ``out``, given ``a = f(z)``.
    """

    apply: Callable[[np.ndarray, np.ndarray], object]
    slope: Callable[[np.ndarray, np.ndarray], object]


# NumPy takes about a microsecond longer to call with a Python float than with an
# array, which counts when a block is one neuron on a few hundred rows.
_ZERO, _HALF, _ONE, _TWO, _INF = (np.array(x, "f") for x in (0, 0.5, 1, 2, np.inf))


def _logistic(z: np.ndarray, spare: np.ndarray) -> None:
    np.negative(z, z)
    np.exp(z, z)
    np.add(z, _ONE, z)
    np.divide(_ONE, z, z)


def _logistic_slope(a: np.ndarray, out: np.ndarray) -> None:
    np.subtract(_ONE, a, out)
    out *= a


def _sigmoid(z: np.ndarray, spare: np.ndarray) -> None:
    # 1/(1 + e^-z) - 1/2 = 1/2 - 1/(1 + e^z). NumPy's exp is faster than its tanh.
    np.exp(z, z)
    np.add(z, _ONE, z)
    np.divide(_ONE, z, z)
    np.subtract(_HALF, z, z)


def _sigmoid_slope(a: np.ndarray, out: np.ndarray) -> None:
    np.square(a, out)
    np.subtract(0.25 + FLAT_SPOT, out, out)


def _tanh(z: np.ndarray, spare: np.ndarray) -> None:
    # 1 - 2/(1 + e^2z)
    z += z
    np.exp(z, z)
    np.add(z, _ONE, z)
    np.divide(_TWO, z, z)
    np.subtract(_ONE, z, z)


def _tanh_slope(a: np.ndarray, out: np.ndarray) -> None:
    np.square(a, out)
    np.subtract(_ONE, out, out)


def _leaky_relu(z: np.ndarray, spare: np.ndarray) -> None:
    np.multiply(z, LEAK, spare)
    np.maximum(z, spare, out=z)


def _leaky_relu_slope(a: np.ndarray, out: np.ndarray) -> None:
    np.greater(a, _ZERO, out)
    out.clip(LEAK, 1, out)


ACTIVATIONS = {
    "identity": Activation(lambda z, spare: None, lambda a, out: out.fill(1)),
    "logistic": Activation(_logistic, _logistic_slope),
    "sigmoid": Activation(_sigmoid, _sigmoid_slope),
    "tanh": Activation(_tanh, _tanh_slope),
    "relu": Activation(
        lambda z, spare: z.clip(_ZERO, _INF, z),
        lambda a, out: np.greater(a, _ZERO, out),
    ),
    "leaky_relu": Activation(_leaky_relu, _leaky_relu_slope),
}
