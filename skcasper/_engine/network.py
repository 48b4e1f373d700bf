"""A stack of networks of one shape, held as one weight matrix each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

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
