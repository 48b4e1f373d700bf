"""Insert a block into a cascade: its links, and how its first weights are drawn."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _tuning as tuning
from .network import Network


class Layout(NamedTuple):
    """What a branch needs to know about its sources.

    Attributes
    ----------
    n_leading : int
        Of the hidden blocks only the first reads the inputs after these, and it starts
        with zero weights from them. Later blocks gain nothing from such fine detail.
    n_trunk : int
        The first hidden neurons, which belong to a trunk.
    n_trunk_inputs : int
        The inputs after the constant that are kept for the trunk alone.
    groups : int ndarray of shape (n_inputs,) or None
        Inputs with the same number encode the same quantity.
    fields : int ndarray of shape (n_levels,) or None
        As in `Network`, if levels get vectors.
    """

    n_leading: int
    n_trunk: int = 0
    n_trunk_inputs: int = 0
    groups: np.ndarray | None = None
    fields: np.ndarray | None = None


def newest_group(network: Network) -> tuple[slice, slice]:
    """Return the sources and the units of the last block's incoming weights."""
    units = network.spans()[-2]
    return slice(0, network.n_inputs + units.start), units


class Start(ABC):
    """A rule for drawing new weights. Its methods change one network in place."""

    def draw_initial(
        self, network: Network, constant: np.ndarray, stream: np.random.Generator
    ) -> None:
        """Set a branch's first weights. ``constant`` has the shape (n_outputs,)."""
        network.weights[0, 0, network.n_hidden :] = constant

    @abstractmethod
    def draw_block(
        self, network: Network, layout: Layout, stream: np.random.Generator
    ) -> None:
        """Set the weights into and out of the last block."""

    def n_read(self, network: Network, width: int) -> int:
        """Return from how many inputs a further block of this width starts with weights."""
        return network.n_inputs


def _draw_uniform(
    network: Network, incoming: float, outgoing: float, stream: np.random.Generator
) -> None:
    sources, units = newest_group(network)
    for where, bound in (
        (np.s_[sources, units], incoming),
        (np.s_[sources.stop :, network.n_hidden :], outgoing),
    ):
        links = network.links[where]
        network.weights[0][where] = stream.uniform(-1, 1, links.shape) * bound * links


@dataclass(frozen=True)
class Uniform(Start):
    """Weights within fixed bounds: one for the initial network, one for a new block."""

    initial: float
    block: float

    def draw_initial(
        self, network: Network, constant: np.ndarray, stream: np.random.Generator
    ) -> None:
        drawn = stream.uniform(-self.initial, self.initial, network.links.shape)
        network.weights[0] = drawn * network.links

    def draw_block(
        self, network: Network, layout: Layout, stream: np.random.Generator
    ) -> None:
        _draw_uniform(network, self.block, self.block, stream)


@dataclass(frozen=True)
class FanIn(Start):
    """Weights within one over the root of the fan-in, as PyTorch draws them."""

    def draw_block(
        self, network: Network, layout: Layout, stream: np.random.Generator
    ) -> None:
        _, units = newest_group(network)
        fan_in = max(network.links[1:, units.start].sum(), 1)
        _draw_uniform(network, fan_in**-0.5, (units.stop - units.start) ** -0.5, stream)


@dataclass(frozen=True)
class Silent(Start):
    """Zero outgoing weights, so that an insertion changes no output.

    Attributes
    ----------
    gain, bias : float
        The spread of the block's weighted sums, and that of its biases.
    inner : float
        The size of weights from hidden neurons, relative to those from inputs.
    max_weights : int or None
        The block reads only the most used inputs, up to this many weights. The first may
        have twice as many, since a linear network does not show which inputs matter.
    """

    gain: float
    bias: float
    inner: float
    max_weights: int | None = None

    def n_read(self, network: Network, width: int) -> int:
        return self._n_read(network.n_inputs, width, first=not network.n_hidden)

    def _n_read(self, n_inputs: int, width: int, first: bool) -> int:
        if self.max_weights is None:
            return n_inputs
        return min(self.max_weights * (2 if first else 1) // width, n_inputs)

    def draw_block(
        self, network: Network, layout: Layout, stream: np.random.Generator
    ) -> None:
        sources, units = newest_group(network)
        n_inputs = network.n_given
        weights = network.weights[0]
        width = units.stop - units.start
        spread = network.links[sources, units.start].astype(float)
        spread[layout.n_leading : n_inputs] = 0
        spread[network.n_inputs :] *= self.inner
        use = np.linalg.norm(weights[1:n_inputs], axis=1)
        n_read = self._n_read(n_inputs, width, first=not units.start)
        spread[1 + np.argsort(-use)[n_read:]] = 0
        spread *= self.gain / np.linalg.norm(spread)
        spread[0] = self.bias
        drawn = stream.standard_normal((len(spread), width))
        weights[sources, units] = drawn * spread[:, None]


@dataclass(frozen=True)
class Blocks:
    """The blocks that a branch inserts.

    Attributes
    ----------
    activation : str
    start : Start
    widths : tuple of int
        The neurons that successive stages add. The last number repeats.
    depth : int
        A stage divides its neurons among this many blocks, each of which reads the last.
    n_initial : int
        Hidden neurons in the initial network.
    connect : bool
        Whether new blocks read a trunk's hidden units.
    """

    activation: str
    start: Start
    widths: tuple[int, ...] = (1,)
    depth: int = 1
    n_initial: int = 0
    connect: bool = False

    def initial_network(
        self,
        n_inputs: int,
        n_hidden: int,
        constant: np.ndarray,
        streams: Sequence[np.random.Generator],
    ) -> Network:
        """Return a first network per stream. ``constant`` has the shape (n_outputs,)."""
        network = Network.linear(n_inputs, len(constant))
        if n_hidden:
            network = network.add_block(
                n_hidden, self.activation, np.ones(network.n_inputs, bool)
            )
        network = network.take([0] * len(streams))
        for one, stream in zip(network.each(), streams, strict=True):
            self.start.draw_initial(one, constant, stream)
        return network

    def insert(
        self,
        network: Network,
        width: int,
        layout: Layout,
        streams: Sequence[np.random.Generator],
    ) -> Network:
        """Return the networks with ``width`` new neurons, drawn from their streams."""
        if layout.fields is not None and not network.n_hidden:
            network = network.with_vectors(layout.fields, tuning.VECTOR_WIDTH)
        for part in np.array_split(range(width), min(self.depth, width)):
            network = self._add_block(network, len(part), layout, streams)
        return network

    def _add_block(
        self,
        network: Network,
        width: int,
        layout: Layout,
        streams: Sequence[np.random.Generator],
    ) -> Network:
        n_inputs = network.n_inputs
        reads = np.ones(len(network.links), bool)
        reads[1 : 1 + layout.n_trunk_inputs] = False
        reads[layout.n_leading : network.n_given] = not network.n_hidden
        reads[n_inputs : n_inputs + layout.n_trunk] = self.connect
        grown = network.add_block(width, self.activation, reads)
        for one, stream in zip(grown.each(), streams, strict=True):
            self.start.draw_block(one, layout, stream)
        return grown
