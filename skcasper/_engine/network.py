"""A stack of networks of one shape, and the bounds that make it monotonic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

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
    vectors : ndarray of shape (n_networks, n_levels, width), or None
        A trained vector for each level. Those of one field's levels in a row add up, and
        give ``width`` inputs. These come after all other inputs.
    fields : int ndarray of shape (n_levels,), or None
        The field of each level, such as its column, in rising order.
    """

    weights: np.ndarray
    links: np.ndarray
    blocks: tuple[tuple[int, str], ...] = ()
    vectors: np.ndarray | None = None
    fields: np.ndarray | None = None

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
    def n_vector_inputs(self) -> int:
        if self.vectors is None or self.fields is None:
            return 0
        return (int(self.fields[-1]) + 1) * self.vectors.shape[2]

    @property
    def n_given(self) -> int:
        """The inputs that come from a design matrix."""
        return self.n_inputs - self.n_vector_inputs

    @property
    def trained(self) -> dict[str, np.ndarray]:
        """The arrays that training changes. Their first axis is that of the networks."""
        arrays = {"weights": self.weights, "vectors": self.vectors}
        return {name: array for name, array in arrays.items() if array is not None}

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

    def _mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> Network:
        arrays: Any = {name: function(array) for name, array in self.trained.items()}
        return replace(self, **arrays)

    def take(self, indices: Sequence[int] | np.ndarray) -> Network:
        """Return copies of the networks at ``indices``."""
        return self._mapped(lambda array: array[np.asarray(indices)])

    def put(self, indices: Any, other: Network) -> None:
        """Overwrite the networks at ``indices``."""
        for name, array in self.trained.items():
            array[indices] = other.trained[name]

    def astype(self, dtype: DTypeLike) -> Network:
        """Return copies of the networks with weights of this type. Vectors are shared."""
        return replace(self, weights=self.weights.astype(dtype))

    def each(self) -> list[Network]:
        """Return the networks one by one, sharing their arrays with the stack."""
        return [self._mapped(itemgetter(slice(i, i + 1))) for i in range(len(self))]

    @staticmethod
    def stacked(networks: Sequence[Network]) -> Network:
        """Undo `each`."""
        stack = networks[0].take([0] * len(networks))
        for index, network in enumerate(networks):
            stack.put([index], network)
        return stack

    def with_vectors(self, fields: np.ndarray, width: int) -> Network:
        """Return linear networks with further inputs, from vectors that are zero."""
        padding = (0, (fields[-1] + 1) * width), (0, 0)
        return Network(
            np.pad(self.weights, ((0, 0), *padding)),
            np.pad(self.links, padding, constant_values=True),
            vectors=np.zeros((len(self), len(fields), width), np.float32),
            fields=fields,
        )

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
        blocks = *self.blocks, (width, activation)
        return replace(self, weights=widen(self.weights), links=links, blocks=blocks)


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
        sources = np.r_[input_signs, np.zeros(network.n_vector_inputs), hidden][:, None]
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
