"""How a stack's mean raw scores move with its inputs, at a point or between two.

Between two points each neuron's derivative is replaced by its secant, as in the rescale
rule of DeepLIFT (Shrikumar, Greenside and Kundaje, 2017). The slopes times the change in
the inputs then give the change in the scores exactly, however sharp the neurons are.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .activations import ACTIVATIONS, FLAT_SPOT
from .network import Network

# Over a shorter step than this, a secant would be mostly rounding.
MIN_STEP = 1e-7


class _State(NamedTuple):
    """Each unit's argument and its value, of shape (n_networks, n_units, n_rows)."""

    z: np.ndarray
    a: np.ndarray


class Slopes:
    """A stack of networks as a function of ``sums``: its inputs times ``entry``.

    The sums are far fewer than the inputs of a wide table, and are never sparse.

    Attributes
    ----------
    entry : ndarray of shape (n_inputs, n_sums)
        The weights from the inputs, of all networks side by side. The first row,
        that of the constant, is not to be used.
    """

    def __init__(self, network: Network) -> None:
        weights, n_inputs = network.weights, network.n_inputs
        self._n_hidden = network.n_hidden
        names = [name for _, name in network.blocks]
        self._blocks = list(zip(network.spans(), [*names, "identity"], strict=True))
        (self._fed,) = np.nonzero(network.links[1:n_inputs].any(axis=0))
        self._biases = weights[:, 0, :, None].astype(float)
        self._inner = weights[:, n_inputs:].astype(float)
        self.entry = np.hstack(list(weights[:, :n_inputs, self._fed]), dtype=float)

    def raw(self, sums: np.ndarray) -> np.ndarray:
        """Return the shape (n_networks, n_rows, n_outputs), given (n_rows, n_sums)."""
        return self._forward(sums).a[:, self._n_hidden :].swapaxes(1, 2)

    def at(self, sums: np.ndarray) -> np.ndarray:
        """Return the derivatives by the sums, of shape (n_outputs, n_rows, n_sums)."""
        state = self._forward(sums)
        return self._backward(state, state)

    def between(self, start: np.ndarray, end: np.ndarray, n_steps: int) -> np.ndarray:
        """Return the mean slopes on the lines from one point to each row, shaped as `at`.

        With more steps they approach integrated gradients (Sundararajan et al., 2017).
        """
        parts = np.arange(1, n_steps + 1) / n_steps
        points = [start, *(start + part * (end - start) for part in parts)]
        steps = pairwise(map(self._forward, points))
        return np.divide(sum(self._backward(*step) for step in steps), n_steps)

    @np.errstate(over="ignore")  # as a saturated neuron does
    def _forward(self, sums: np.ndarray) -> _State:
        z = self._biases.repeat(len(sums), axis=2)
        z[:, self._fed] += sums.T.reshape(len(z), len(self._fed), len(sums))
        a = np.empty_like(z)
        for span, name in self._blocks:
            weights = self._inner[:, : span.start, span]
            below = a[:, : span.start]
            z[:, span] += weights.swapaxes(1, 2) @ below
            a[:, span] = z[:, span]
            ACTIVATIONS[name].apply(a[:, span], np.empty_like(a[:, span]))
        return _State(z, a)

    def _backward(self, start: _State, end: _State) -> np.ndarray:
        n_networks, n_units, n_rows = end.z.shape
        seeds = np.eye(n_units)[self._n_hidden :, None, :, None] / n_networks
        deltas = np.tile(seeds, (1, n_networks, 1, n_rows))
        for span, name in reversed(self._blocks):
            weights = self._inner[:, : span.start, span]
            own = deltas[:, :, span]
            own *= _secant(name, start, end, span)
            deltas[:, :, : span.start] += weights @ own
        n_sums = n_networks * len(self._fed)
        return (
            deltas[:, :, self._fed].reshape(len(deltas), n_sums, n_rows).swapaxes(1, 2)
        )


def _secant(activation: str, start: _State, end: _State, span: slice) -> np.ndarray:
    z, a = end.z[:, span], end.a[:, span]
    slope = np.empty_like(a)
    ACTIVATIONS[activation].slope(a, slope)
    slope -= FLAT_SPOT * (activation == "sigmoid")  # which only training wants
    step = z - start.z[:, span]
    return np.divide(a - start.a[:, span], step, slope, where=np.abs(step) > MIN_STEP)
