"""Turn the trained vectors of levels into operations.

Explanations and ONNX then need to know nothing of them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._engine.ensemble import Ensemble
from .._engine.network import MUTED, Network
from .encoder import Design, Encoder, Step
from .operations import Linear, Lookup, Operation


def flatten(encoder: Encoder, ensemble: Ensemble) -> tuple[Encoder, Ensemble]:
    """Return the same model, but with networks that read design matrices alone.

    Every network's vectors become inputs, from which only that network has weights.
    """
    steps, designs, members = dict(encoder.steps), dict(encoder.designs), []
    for number, member in enumerate(ensemble.members):
        if member.network.vectors is None:
            members.append(member)
            continue
        name, design = f"vectors {number}", designs[member.design]
        own = _vector_steps(
            [encoder.steps[k] for k in design.levels], design, member.network
        )
        added = {f"{name} {field}": step for field, step in enumerate(own)}
        steps |= added
        designs[name] = Design((*design.steps, *added), design.sparse)
        members.append(replace(member, design=name, network=_widened(member.network)))
    return Encoder(steps, designs), replace(ensemble, members=tuple(members))


def _vector_steps(levels: list[Step], design: Design, network: Any) -> Iterator[Step]:
    """Yield a step for each field, with the vectors of all networks side by side."""
    side_by_side = np.hstack(list(network.vectors))
    width = side_by_side.shape[1]
    by_field = iter(np.split(side_by_side, 1 + np.flatnonzero(np.diff(network.fields))))

    def vector_step(operation: Operation, sources: Any, step: Step, place: int) -> Step:
        columns, labels = step.columns[[place] * width], (step.labels[place],) * width
        return Step(
            operation, sources, columns, labels, np.full(width, MUTED), " vector {}"
        )

    for name, step in zip(design.levels, levels, strict=True):
        lookup = step.operation
        if not isinstance(lookup, Lookup):
            yield vector_step(Linear(next(by_field)), (name,), step, 0)
            continue
        place = 0
        for source, table in zip(lookup.sources, lookup.tables, strict=True):
            rows = Lookup(np.array([source]), (table @ next(by_field),))
            yield vector_step(rows, step.sources, step, place)
            place += table.shape[1]


def _widened(network: Any) -> Network:
    """Return the networks with inputs for the vectors of all of them."""
    n_networks, _, width = network.vectors.shape
    first = network.n_given
    own = np.arange(first, network.n_inputs).reshape(-1, 1, width)
    copies = own.repeat(n_networks, axis=1)
    sources = np.r_[:first, copies.ravel(), network.n_inputs : len(network.links)]
    weights = network.weights[:, sources]
    owners = np.arange(copies.size) // width % n_networks
    weights[:, first : first + copies.size] *= np.eye(n_networks, dtype="f")[
        :, owners, None
    ]
    return Network(weights, network.links[sources], network.blocks)
