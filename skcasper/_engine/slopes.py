"""How a stack's mean raw scores move with its inputs, at a point or between two.

Between two points each neuron's derivative is replaced by its secant, as in the rescale
rule of DeepLIFT (Shrikumar, Greenside and Kundaje, 2017). The slopes times the change in
the inputs then give the change in the scores exactly, however sharp the neurons are.
"""

from itertools import pairwise

import numpy as np

from .activations import ACTIVATIONS, FLAT_SPOT
from .kernel import Kernel
from .network import Network

# Over a shorter step than this, a secant would be mostly rounding.
MIN_STEP = 1e-7


class Slopes:
    """What a stack's hidden neurons add to its mean raw scores, as a function of *sums*.

    The sums are the inputs times ``entry``. They are far fewer than the inputs of a wide
    table, and are never sparse. The networks' weights are float64.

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
        self._network = network
        to_hidden, to_outputs = np.split(network.weights, [n_hidden], axis=2)
        self._inner = to_hidden[:, n_inputs:]
        self._outgoing = to_outputs[:, n_inputs:] / len(network)
        self.entry = np.hstack(list(to_hidden[:, :n_inputs, self._fed]))
        self.direct = to_outputs[:, :n_inputs].mean(axis=0)

    def raw(self, sums: np.ndarray) -> np.ndarray:
        """Return the shape (n_rows, n_outputs), with the biases, given (n_rows, n_sums)."""
        return self._forward(sums).raw.mean(axis=1).T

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
    def _forward(self, sums: np.ndarray) -> Kernel:
        network = self._network
        kernel = Kernel(network, len(sums), keeps_sums=True)
        kernel.units[:] = network.weights[:, 0].T[..., None]
        by_network = sums.T.reshape(len(network), len(self._fed), len(sums))
        kernel.units[self._fed] += by_network.swapaxes(0, 1)
        kernel.activate()
        return kernel

    def _backward(self, start: Kernel, end: Kernel) -> np.ndarray:
        """Carry every output back at once, by the secants between two passes."""
        _, n_networks, n_rows = end.units.shape
        deltas = self._outgoing.transpose(2, 0, 1)[..., None].repeat(n_rows, axis=3)
        for span, name in reversed(self._blocks):
            weights = self._inner[:, : span.start, span]
            own = deltas[:, :, span]
            own *= _secant(name, start, end, span).swapaxes(0, 1)
            deltas[:, :, : span.start] += weights @ own
        shape = len(deltas), n_networks * len(self._fed), n_rows
        return deltas[:, :, self._fed].reshape(shape).swapaxes(1, 2)


def _secant(activation: str, start: Kernel, end: Kernel, span: slice) -> np.ndarray:
    z, a = end.sums[span], end.units[span]
    slope = np.empty_like(a)
    ACTIVATIONS[activation].slope(a, slope)
    slope -= FLAT_SPOT * (activation == "sigmoid")  # which only training wants
    step = z - start.sums[span]
    return np.divide(a - start.units[span], step, slope, where=np.abs(step) > MIN_STEP)
