"""Insert a block into a cascade: its links, its first weights and the step groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .network import Network
from .recipes import Recipe

# A silent block draws, and under Adam trains, its weights from hidden neurons on this
# scale, relative to those from inputs: many hidden neurons move together.
INNER_SCALE = 0.45
# A Levenberg-Marquardt block reads only the most used inputs, up to this many weights,
# as an iteration costs the square of the weights in use. The first may have twice as
# many, since a linear network does not show which inputs matter.
MAX_NEW_WEIGHTS = 128


class Layout(NamedTuple):
    """What a branch needs to know about its sources.

    Attributes
    ----------
    n_leading : int
        Of the hidden blocks only the first reads the inputs after these, the ramps, and
        it starts with zero weights from them. Later blocks gain nothing from them.
    n_trunk : int
        The first hidden neurons, which belong to a trunk.
    n_trunk_inputs : int
        The inputs after the constant that are kept for the trunk alone.
    groups : int ndarray or None
        Each input's own index, or for a ramp that of its column's first input.
    """

    n_leading: int
    n_trunk: int = 0
    n_trunk_inputs: int = 0
    groups: np.ndarray | None = None


def newest_group(network: Network) -> tuple[slice, slice]:
    """Return the sources and the units of the last block's incoming weights."""
    units = network.spans()[-2]
    return slice(0, network.n_inputs + units.start), units


def n_read(network: Network, width: int, recipe: Recipe) -> int:
    """Return how many inputs a new block of this width reads at most."""
    if recipe.optimizer != "marquardt":
        return network.n_inputs
    return min(
        MAX_NEW_WEIGHTS * (1 if network.n_hidden else 2) // width, network.n_inputs
    )


def insert(
    network: Network,
    width: int,
    recipe: Recipe,
    layout: Layout,
    streams: Sequence[np.random.Generator],
) -> Network:
    """Return the networks with a new block, each drawn from its own stream."""
    n_inputs, n_sources = network.n_inputs, len(network.links)
    reads = np.ones(n_sources, bool)
    reads[1 : 1 + layout.n_trunk_inputs] = False
    reads[layout.n_leading : n_inputs] = not network.n_hidden
    reads[n_inputs : n_inputs + layout.n_trunk] = recipe.connect
    grown = network.add_block(width, recipe.activation, reads)
    for weights, stream in zip(grown.weights, streams, strict=True):
        incoming = weights[newest_group(grown)]
        outgoing = weights[n_sources:, grown.n_hidden :]
        if recipe.start == "silent":
            spread = np.where(reads, 1.0, 0.0)
            spread[layout.n_leading : n_inputs] = 0
            spread[n_inputs:] *= INNER_SCALE
            use = np.linalg.norm(weights[1:n_inputs], axis=1)
            spread[1 + np.argsort(-use)[n_read(network, width, recipe) :]] = 0
            spread *= recipe.gain / np.linalg.norm(spread)
            spread[0] = 0.5
            incoming[:] = stream.standard_normal(incoming.shape) * spread[:, None]
            continue
        bounds = (0.1, 0.1)
        if recipe.start == "ma":
            bounds = (max(reads.sum() - 1, 1) ** -0.5, width**-0.5)
        incoming[:] = stream.uniform(-1, 1, incoming.shape) * bounds[0] * reads[:, None]
        outgoing[:] = stream.uniform(-1, 1, outgoing.shape) * bounds[1]
    return grown


def initial_network(
    n_inputs: int,
    constant: np.ndarray,
    recipe: Recipe,
    streams: Sequence[np.random.Generator],
) -> Network:
    """Return a first network per stream. ``constant`` has shape (n_outputs,)."""
    network = Network.linear(n_inputs, len(constant))
    if n_hidden := recipe.sizes()[0]:
        reads = np.ones(n_inputs, bool)
        network = network.add_block(n_hidden, recipe.activation, reads)
    network = network.take([0] * len(streams))
    for weights, stream in zip(network.weights, streams, strict=True):
        if recipe.start == "treadgold":
            weights[:] = stream.uniform(-0.7, 0.7, weights.shape) * network.links
        else:
            weights[0, n_hidden:] = constant
    return network


def step_sizes(
    network: Network, recipe: Recipe, layout: Layout, inserted: bool
) -> np.ndarray:
    """Return each weight's initial step size, of shape (n_sources, n_units).

    After an insertion these are the three groups of Progressive RPROP, and a fourth
    for a trunk's weights. Otherwise all but a trunk's get the step of old weights, or
    that of the initial network if nothing has been inserted yet.
    """
    steps, n_inputs, n_hidden = recipe.steps, network.n_inputs, network.n_hidden
    grown = n_hidden > layout.n_trunk + recipe.n_start
    sizes = np.full(network.links.shape, steps.old if grown else steps.initial)
    if layout.n_trunk:
        sizes[:, : layout.n_trunk] = steps.trunk
        sizes[: n_inputs + layout.n_trunk, n_hidden:] = steps.trunk
    if inserted:
        sources, units = newest_group(network)
        sizes[sources, units] = steps.incoming
        sizes[sources.stop :] = steps.outgoing
    if recipe.start == "silent":
        sizes[n_inputs:, layout.n_trunk : n_hidden] *= INNER_SCALE
    return (sizes * network.links).astype(np.float32)
