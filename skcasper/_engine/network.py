"""A stack of networks of one shape, and the bounds that make it monotonic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike


@dataclass(frozen=True)
class Network:
    """Independent networks that share their shape.

    A *source* is an input or a hidden neuron, and a *unit* is a hidden neuron or an
    output, both counted in that order. Input 0 is the constant 1, so the first row of
    the weights holds the biases. Hidden neurons come in blocks, and a block reads only
    sources before it.

    Attributes
    ----------
    weights : ndarray of shape (n_networks, n_sources, n_units)
    links : bool ndarray of shape (n_sources, n_units)
        Which weights exist. The others are zero.
    blocks : tuple of (int, str)
        The width and the activation of each hidden block.
    """

    weights: np.ndarray
    links: np.ndarray
    blocks: tuple[tuple[int, str], ...] = ()

    @classmethod
    def linear(cls, n_inputs: int, n_outputs: int) -> Network:
        """Return one network with no hidden neuron and zero weights."""
        shape = (n_inputs, n_outputs)
        return cls(np.zeros((1, *shape), np.float32), np.ones(shape, bool))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def n_hidden(self) -> int:
        return sum(width for width, _ in self.blocks)

    @property
    def n_inputs(self) -> int:
        return self.links.shape[0] - self.n_hidden

    @property
    def n_units(self) -> int:
        return self.links.shape[1]

    @property
    def n_outputs(self) -> int:
        return self.n_units - self.n_hidden

    def spans(self) -> list[slice]:
        """Return the units of each hidden block, and then the outputs."""
        edges = [0, *accumulate(width for width, _ in self.blocks), self.n_units]
        return [slice(*pair) for pair in zip(edges, edges[1:], strict=False)]

    def take(self, indices: Sequence[int] | np.ndarray) -> Network:
        """Return copies of the networks at ``indices``."""
        return replace(self, weights=self.weights[np.asarray(indices)])

    def astype(self, dtype: DTypeLike) -> Network:
        """Return copies of the networks with weights of this type."""
        return replace(self, weights=self.weights.astype(dtype))

    def each(self) -> list[Network]:
        """Return the networks one by one, sharing their weights with the stack."""
        return [replace(self, weights=weights[None]) for weights in self.weights]

    def add_block(self, width: int, activation: str, reads: np.ndarray) -> Network:
        """Return the networks with one more block, whose weights are zero.

        Parameters
        ----------
        width : int
        activation : str
        reads : bool ndarray of shape (n_sources,)
            The sources that feed the block. It feeds every output.
        """
        n_hidden = self.n_hidden
        n_sources = len(self.links)

        def widen(old: np.ndarray) -> np.ndarray:
            shape = (*old.shape[:-2], n_sources + width, self.n_units + width)
            new = np.zeros(shape, old.dtype)
            new[..., :n_sources, :n_hidden] = old[..., :n_hidden]
            new[..., :n_sources, n_hidden + width :] = old[..., n_hidden:]
            return new

        links = widen(self.links)
        links[:n_sources, n_hidden : n_hidden + width] = reads[:, None]
        links[n_sources:, n_hidden + width :] = True
        return Network(widen(self.weights), links, (*self.blocks, (width, activation)))


# The sign of an input that may go either way, and so must not be read.
MUTED = 2
# Hidden neurons take these signs in turn. With ReLU, those that rise add convex shapes and
# those that fall add concave ones. Those that stay are free in all other columns.
HIDDEN_SIGNS = (1, -1, 0)


class Bounds(NamedTuple):
    """Each weight's bounds, of shape (n_sources, n_units), under monotonic constraints.

    Each source has a *sign*: it rises (1), falls (-1) or stays (0) when a constrained
    column moves in its direction. Activations never fall, so a unit keeps its own sign as
    long as each weight from a signed source agrees with both signs. The outputs have the
    sign
    1.
    """

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, network: Network, input_signs: np.ndarray) -> Bounds:
        hidden = np.resize(HIDDEN_SIGNS, network.n_hidden)
        sources = np.r_[input_signs, hidden][:, None]
        agreed = sources * np.r_[hidden, np.ones(network.n_outputs)]
        low, high = (
            np.where((sources == 0) | (agreed == side), side * np.inf, 0).astype("f")
            for side in (-1, 1)
        )
        return cls(low, high)

    def clip(self, weights: np.ndarray) -> None:
        """Move weights into their bounds, in place."""
        np.maximum(weights, self.low, out=weights)
        np.minimum(weights, self.high, out=weights)

    def reflect(self, weights: np.ndarray) -> None:
        """Like `clip`, but keep the size of a weight that only has the wrong sign."""
        weights[(weights < self.low) | (weights > self.high)] *= -1
        self.clip(weights)
