"""One update of each first-order rule, with an initial step size per weight.

Every array has the shape of the weights, (n_networks, n_sources, n_units), except
``steps``, which lacks the first axis. A weight whose step size is 0 never moves.
``update`` changes ``weights`` in place and uses ``gradient`` as scratch space.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .objective import Objective


def add_weight_decay(
    gradient: np.ndarray, weights: np.ndarray, strength: float, epoch: float
) -> None:
    """Add the annealed decay of Treadgold and Gedeon, section 2, to ``gradient``.

    The paper prints the term with a minus sign, which would make weights grow.
    """
    term = np.abs(weights)
    term *= weights
    term *= strength * 2 ** (-0.01 * epoch)
    gradient += term


class Optimizer:
    """State that is kept per weight, for a stack of networks."""

    def __init__(self, steps: np.ndarray, n_networks: int) -> None:
        self.steps = steps
        self.state = np.zeros((2, n_networks, *steps.shape), steps.dtype)

    def keep(self, indices: np.ndarray) -> None:
        """Forget all networks but those at ``indices``."""
        self.state = self.state.take(indices, axis=1)

    def update(self, weights: np.ndarray, gradient: np.ndarray, count: int) -> None:
        """Make update number ``count`` of this stage, counted from 0."""
        raise NotImplementedError

    def step(
        self, objective: Objective, gradient: np.ndarray, count: int, progress: float
    ) -> None:
        """Like `update`, for a rule that needs the batch, or how far the stage has come."""
        self.update(objective.network.weights, gradient, count)


class Rprop(Optimizer):
    """RPROP (Riedmiller and Braun), with the constants of the CasPer paper.

    ``state`` holds the step sizes and the last gradient's signs.
    """

    GROW, SHRINK, SMALLEST, LARGEST = 1.2, 0.5, 1e-6, 50.0

    def __init__(self, steps: np.ndarray, n_networks: int) -> None:
        super().__init__(steps, n_networks)
        self.state[0] = steps
        self._free = np.sign(steps)

    def update(self, weights: np.ndarray, gradient: np.ndarray, count: int) -> None:
        sizes, last_sign = self.state
        sign = np.sign(gradient)
        sign *= self._free
        agreement = np.multiply(sign, last_sign, gradient)
        self._adapt(sizes, agreement, count)
        sizes.clip(self.SMALLEST, self.LARGEST, sizes)
        # After a change of sign the weight rests and its history is cleared.
        np.multiply(sign, agreement >= 0, last_sign)
        weights -= np.multiply(last_sign, sizes, gradient)

    def _adapt(self, sizes: np.ndarray, agreement: np.ndarray, count: int) -> None:
        # The parabola through (-1, SHRINK), (0, 1) and (1, GROW). It is several times
        # faster than selecting by a mask.
        factor = agreement * ((self.GROW + self.SHRINK) / 2 - 1)
        factor += (self.GROW - self.SHRINK) / 2
        factor *= agreement
        factor += 1
        sizes *= factor


class Sarprop(Rprop):
    """RPROP that adds annealed noise to the small step sizes of one weight group.

    Parameters
    ----------
    group : tuple of slices
        The sources and the units of the weights that receive noise.
    streams : sequence of Generator
        One per network.
    """

    K1, K2 = 1.0, 0.4
    DRAWN_AHEAD = 16

    def __init__(
        self,
        steps: np.ndarray,
        group: tuple[slice, slice],
        streams: Sequence[np.random.Generator],
    ) -> None:
        super().__init__(steps, len(streams))
        self._group = (slice(None), *group)
        self._streams = list(streams)
        self._draws = np.empty((len(streams), self.DRAWN_AHEAD, *steps[group].shape))

    def keep(self, indices: np.ndarray) -> None:
        super().keep(indices)
        self._streams = [self._streams[index] for index in indices]
        self._draws = self._draws[indices]

    def _adapt(self, sizes: np.ndarray, agreement: np.ndarray, count: int) -> None:
        if count % self.DRAWN_AHEAD == 0:
            for stream, draws in zip(self._streams, self._draws, strict=True):
                stream.random(out=draws)
        temperature = 2 ** (-0.03 * count)
        noisy_sizes = sizes[self._group]
        stuck = (agreement[self._group] < 0) & (noisy_sizes < self.K2 * temperature)
        super()._adapt(sizes, agreement, count)
        draws = self._draws[:, count % self.DRAWN_AHEAD]
        noisy_sizes += stuck * draws * (self.K1 * temperature)


class Rmsprop(Optimizer):
    """RMSprop with the momentum of Ma's Table 3, and otherwise PyTorch's defaults."""

    MEMORY, MOMENTUM, EPSILON = 0.99, 0.1, 1e-8

    def update(self, weights: np.ndarray, gradient: np.ndarray, count: int) -> None:
        velocity, square = self.state
        square *= self.MEMORY
        square += (1 - self.MEMORY) * np.square(gradient)
        gradient /= np.sqrt(square) + self.EPSILON
        velocity *= self.MOMENTUM
        velocity += gradient
        weights -= np.multiply(velocity, self.steps, gradient)


class Adam(Optimizer):
    """Adam (Kingma and Ba) at constant step sizes."""

    MOMENTUM, MEMORY, EPSILON = 0.9, 0.999, 1e-8

    def update(
        self, weights: np.ndarray, gradient: np.ndarray, count: int, pace: float = 1.0
    ) -> None:
        factor = self.normalise(gradient, count)
        gradient *= self.steps
        gradient *= pace * factor
        weights -= gradient

    def normalise(self, gradient: np.ndarray, count: int, where: Any = ...) -> float:
        """Overwrite a part of the gradient with Adam's direction, but for a factor."""
        # Both moments are plain decayed sums. Their usual factors are applied once,
        # with the bias correction, which saves two passes over the weights.
        mean, square = (moment[where] for moment in self.state)
        mean *= self.MOMENTUM
        mean += gradient
        square *= self.MEMORY
        square += np.square(gradient, gradient)
        to_mean = (1 - self.MOMENTUM) / (1 - self.MOMENTUM ** (count + 1))
        to_root = ((1 - self.MEMORY) / (1 - self.MEMORY ** (count + 1))) ** 0.5
        np.sqrt(square, gradient)
        gradient += self.EPSILON / to_root
        np.divide(mean, gradient, gradient)
        return to_mean / to_root
