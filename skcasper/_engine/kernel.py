"""The forward and backward pass over one tile of rows."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np

from .activations import ACTIVATIONS
from .levels import Levels
from .network import Network

# Values in one network's buffer of activations. It and its deltas should stay in the cache.
TILE_VALUES = 2**18
# Narrower neighbouring blocks share one product for their weights' gradient.
PANEL_WIDTH = 32
# Blocks that read only the first inputs are given this many, which cost next to nothing.
FEW_INPUTS = 8


def tile_rows(n_rows: int, n_units: int, most: float = np.inf) -> int:
    """Return the height of equal tiles that cover ``n_rows`` and suit the cache."""
    n_tiles = -(-n_rows // int(min(max(TILE_VALUES // n_units, 400), most)))
    return -(-n_rows // n_tiles)


def _extent(links: np.ndarray) -> slice:
    """Return the shortest slice of rows that holds every True of a 2-D mask."""
    where = np.flatnonzero(links.any(axis=1))
    return slice(where[0], where[-1] + 1) if len(where) else slice(0, 0)


def _by_network(buffer: np.ndarray) -> np.ndarray:
    return buffer.swapaxes(0, 1)


class Kernel:
    """Buffers for passing tiles through a stack of networks, and designs into them.

    Every design is made once, so a pass allocates nothing. The designs follow changes that
    are made to ``network.weights`` in place.

    Buffers have the shape (n_units, n_networks, n_rows): a block is then contiguous
    across the stack, and one elementwise call serves all networks.

    Parameters
    ----------
    network : Network
        Its dtype is that of all arithmetic.
    n_rows : int
        The height of every tile.
    keeps_sums : bool
        Whether ``sums``, shaped like ``units``, gets each unit's value before activation.
    """

    def __init__(self, network: Network, n_rows: int, keeps_sums: bool = False) -> None:
        self.network = network
        weights, n_inputs = network.weights, network.n_given
        names = [name for _, name in network.blocks] + ["identity"]
        self._spans = network.spans()
        self._inner = weights[:, n_inputs:]
        self._links = network.links[n_inputs:]

        # The inputs from vectors differ by network, and so are kept before the units.
        n_vector_inputs = network.n_vector_inputs
        shape = n_vector_inputs + network.n_units, len(network), n_rows
        self.sources = np.empty(shape, weights.dtype)
        self.units = self.sources[n_vector_inputs:]
        self.sums = np.empty_like(self.units if keeps_sums else self.units[:0])
        widest = max(span.stop - span.start for span in self._spans)
        self._spare = np.empty_like(self.units[:widest])
        self.raw = self.units[network.n_hidden :]
        self._outer = [
            (n, weights[:, :n, span].swapaxes(1, 2), _by_network(self.units[span]))
            for n, span in self._readers
        ]
        self._forward = [
            call
            for span, name in zip(self._spans, names, strict=True)
            for call in self._calls(span, name)
        ]

    def _calls(self, span: slice, activation: str) -> list[Callable[[], object]]:
        """Return the calls that add what a block reads from neurons, and activate it."""
        read = _extent(self._links[:, span])
        z = self.units[span]
        spare = self._spare[: len(z)]
        weights = self._inner[:, read, span].swapaxes(1, 2)
        sums = [
            partial(
                np.matmul, weights, _by_network(self.sources[read]), _by_network(spare)
            ),
            partial(np.add, z, spare, z),
        ]
        return [
            *(sums if read.stop else []),
            *([partial(np.copyto, self.sums[span], z)] if len(self.sums) else []),
            partial(ACTIVATIONS[activation].apply, z, spare),
        ]

    @cached_property
    def _readers(self) -> list[tuple[int, slice]]:
        """How many of the first inputs each run of neighbouring blocks reads."""
        links = self.network.links[: self.network.n_given]

        def n_read(span: slice) -> int:
            return min(max(_extent(links[:, span]).stop, FEW_INPUTS), len(links))

        runs = [(n, list(run)) for n, run in groupby(self._spans, n_read)]
        return [(n, slice(run[0].start, run[-1].stop)) for n, run in runs]

    def forward(self, X: Any, levels: Levels | None = None) -> np.ndarray:
        """Return the networks' raw outputs, which the next call overwrites.

        Parameters
        ----------
        X : ndarray of shape ([n_networks,] n_rows, n_inputs), or a sparse array
        levels : Levels or None
            Those of the same rows, if the networks have vectors.

        Returns
        -------
        raw : ndarray of shape (n_outputs, n_networks, n_rows)
        """
        if isinstance(X, np.ndarray):
            inputs = X.swapaxes(-1, -2)
            for n_read, weights, z in self._outer:
                np.matmul(weights, inputs[..., :n_read, :], z)
        else:
            for index, weights in enumerate(self.network.weights):
                self.units[:, index] = (X @ weights[: X.shape[1]]).T
        if levels and self.network.vectors is not None:
            vectors = levels.embed(self.network, self.units.shape[2]).transpose(2, 0, 1)
            self.sources[: len(vectors)] = vectors
        return self.activate()

    def vector_deltas(self) -> np.ndarray:
        """Return the last backward pass's derivatives by the result of `Levels.embed`."""
        weights = self._inner[:, : self.network.n_vector_inputs]
        return self.deltas.transpose(1, 2, 0) @ weights.swapaxes(1, 2)

    def activate(self) -> np.ndarray:
        """Finish a forward pass, once ``units`` has what each unit gets from the inputs."""
        for call in self._forward:
            call()
        return self.raw

    @cached_property
    def deltas(self) -> np.ndarray:
        """The loss's derivative by each unit's summed input, shaped like ``units``."""
        return np.empty_like(self.units)

    @cached_property
    def raw_deltas(self) -> np.ndarray:
        """The outputs' part of ``deltas``, which the loss fills in."""
        return self.deltas[self.network.n_hidden :]

    def backward(self) -> None:
        """Carry ``raw_deltas`` back to the hidden neurons of the last forward pass."""
        for slope, activations, deltas in self._slopes:
            slope(activations, deltas)
        for multiply, operands, deltas, spare in self._backward:
            multiply(*operands)
            deltas *= spare

    def gradient(self, X: Any, out: np.ndarray) -> None:
        """Write the weights' gradient, summed over the rows of the last backward pass.

        Parameters
        ----------
        X : as given to `forward`
        out : ndarray of shape (n_networks, n_sources, n_units)
            Entries with no link are left as they are or receive meaningless values.
        """
        n_inputs = X.shape[-1]
        deltas = self.deltas.transpose(1, 2, 0)
        if isinstance(X, np.ndarray):
            inputs = X.swapaxes(-1, -2)
            for n, span in self._readers:
                np.matmul(inputs[..., :n, :], deltas[..., span], out[:, :n, span])
        else:
            for index in range(len(out)):
                out[index, :n_inputs] = X.T @ deltas[index]
        inner = out[:, n_inputs:]
        for activations, panel_deltas, where in self._panels:
            np.matmul(activations, panel_deltas, inner[where])

    @cached_property
    def _slopes(self) -> list[tuple[Any, ...]]:
        calls, start = [], 0
        for name, run in groupby(self.network.blocks, key=lambda block: block[1]):
            span = slice(start, start + sum(width for width, _ in run))
            calls.append((ACTIVATIONS[name].slope, self.units[span], self.deltas[span]))
            start = span.stop
        return calls

    @cached_property
    def _backward(self) -> list[tuple[Any, ...]]:
        calls, first = [], self.network.n_vector_inputs
        for span in reversed(self._spans[:-1]):
            as_sources = slice(first + span.start, first + span.stop)
            fed = _extent(self._links[as_sources].T)
            spare = self._spare[: span.stop - span.start]
            operands = (
                self._inner[:, as_sources, fed],
                _by_network(self.deltas[fed]),
                _by_network(spare),
            )
            # matmul does not hand an outer product to BLAS, and is slow at it.
            multiply = np.multiply if fed.stop - fed.start == 1 else np.matmul
            calls.append((multiply, operands, self.deltas[span], spare))
        return calls

    @cached_property
    def _panels(self) -> list[tuple[Any, ...]]:
        calls, start = [], 0
        for span in self._spans:
            if span.stop - start < PANEL_WIDTH and span is not self._spans[-1]:
                continue
            panel = slice(start, span.stop)
            start = span.stop
            read = _extent(self._links[:, panel])
            if read.stop:
                deltas = self.deltas[panel].transpose(1, 2, 0)
                calls.append(
                    (_by_network(self.sources[read]), deltas, np.s_[:, read, panel])
                )
        return calls
