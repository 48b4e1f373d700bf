"""A model's uncertainty from format 2 to format 3, as plain data."""

from __future__ import annotations

import numpy as np

from .plain import Part, mapping, part

_INPUTS = "inputs of the noise"


def migrate(model: Part) -> Part:
    """Migrate a model whose encoders and ramps are in format 3 already.

    Its intervals stay as they were, so it has no unknown cases and no edges.
    """
    if not (uncertainty := model["uncertainty"]):
        return model
    design = part("design", steps=(_INPUTS,), sparse=False, levels=())
    n_outputs = len(uncertainty["noises"])
    unknowns = part(
        "unknowns",
        cases=(),
        alone=np.zeros((0, n_outputs)),
        shares=np.zeros(0),
        together=np.zeros(n_outputs),
    )
    encoder = uncertainty["encoder"] | {"designs": mapping({_INPUTS: design})}
    regions = uncertainty["regions"] | {"fill": 0.0}
    added = {"encoder": encoder, "regions": regions, "unknowns": unknowns, "edges": ()}
    return model | {"uncertainty": uncertainty | added}
