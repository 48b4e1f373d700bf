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
    """Each neuron's argument and its value, of shape (n_networks, n_hidden, n_rows)."""

    z: np.ndarray
    a: np.ndarray


class Slopes:
    """What a stack's hidden neurons add to its mean raw scores, as a function of *sums*.

    The sums are the inputs times ``entry``. They are far fewer than the inputs of a wide
    table, and are never sparse.

    Attributes
    ----------
    entry : ndarray of shape (n_inputs, n_sums)
        The weights from the inputs to hidden neurons, of all networks side by side.
    direct : ndarray of shape (n_inputs, n_outputs)
        The mean weights from the inputs to the outputs, which add the rest of the scores.
        In both, the first row is that of the constant, and is not to be used.
    """

    def __init__(self, network: Network) -> None:
        n_inputs, n_hidden = network.n_inputs, network.n_hidden
        names = [name for _, name in network.blocks]
        self._blocks = list(zip(network.spans()[:-1], names, strict=True))
        (self._fed,) = np.nonzero(network.links[1:n_inputs, :n_hidden].any(axis=0))
        to_hidden, to_outputs = np.split(network.weights.astype(float), [n_hidden], 2)
        self._biases = to_hidden[:, 0, :, None]
        self._inner = to_hidden[:, n_inputs:]
        self._outgoing = to_outputs[:, n_inputs:] / len(network)
        self.entry = np.hstack(list(to_hidden[:, :n_inputs, self._fed]))
        self.direct = to_outputs[:, :n_inputs].mean(axis=0)

    def raw(self, sums: np.ndarray) -> np.ndarray:
        """Return the shape (n_rows, n_outputs), with the biases, given (n_rows, n_sums)."""
        added = self._forward(sums).a.swapaxes(1, 2) @ self._outgoing
        return added.sum(axis=0) + self.direct[0]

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
        n_networks, _, n_rows = end.z.shape
        deltas = self._outgoing.transpose(2, 0, 1)[..., None].repeat(n_rows, axis=3)
        for span, name in reversed(self._blocks):
            weights = self._inner[:, : span.start, span]
            own = deltas[:, :, span]
            own *= _secant(name, start, end, span)
            deltas[:, :, : span.start] += weights @ own
        shape = len(deltas), n_networks * len(self._fed), n_rows
        return deltas[:, :, self._fed].reshape(shape).swapaxes(1, 2)


def _secant(activation: str, start: _State, end: _State, span: slice) -> np.ndarray:
    z, a = end.z[:, span], end.a[:, span]
    slope = np.empty_like(a)
    ACTIVATIONS[activation].slope(a, slope)
    slope -= FLAT_SPOT * (activation == "sigmoid")  # which only training wants
    step = z - start.z[:, span]
    return np.divide(a - start.a[:, span], step, slope, where=np.abs(step) > MIN_STEP)
