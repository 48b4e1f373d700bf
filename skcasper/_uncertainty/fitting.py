"""Learn a regressor's uncertainty at the end of its fit."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import sparse

from .._data.folds import Folds
from .._data.table import Table
from .._data.targets import Quantities
from .._features.effects import Effects
from .._features.shapes import PiecewiseLinear, Whitened
from .._model import Model
from .noise import Noise, Residuals, fit_pieces
from .regions import Regions
from .uncertainty import Scale, Uncertainty, joined

# Rows enough for the residuals of one output, and the fewest for each of many.
MAX_ROWS, MIN_ROWS = 12_000, 1000
# Rows enough to show where the rows lie, and how far the networks disagree.
REGION_ROWS, VARIANCE_ROWS = 2000, 200
# The pieces of one input, and of all together for one output.
N_PIECES, MAX_PIECES = 6, 250
N_PARTS = 4


def fit_uncertainty(
    model: Model[Quantities],
    tables: list[Table],
    y: np.ndarray,
    folds: Folds,
    held: tuple[np.ndarray, np.ndarray] | None,
) -> Uncertainty:
    """Learn from the held-out rows, or from the training rows if there are none.

    Parameters
    ----------
    model : Model
    tables : list of Table
        The training rows, and any validation rows.
    y : ndarray of shape (n_outputs, n_rows)
        The scaled targets of all of them.
    folds : Folds
    held : as in `Selection`
    """
    train, target = folds.train[-1], model.target
    rows = held[0] if held else train
    n_used = min(max(MAX_ROWS // len(y), MIN_ROWS), len(rows))
    used = np.linspace(0, len(rows) - 1, n_used).round().astype(int)
    rows, first = rows[used], y.shape[1] - tables[-1].n_rows
    table = tables[-1].take(rows - first)

    seen = y[:, np.r_[train, rows]].T.astype(float)
    scale = Scale(target, bool(target.link == "log" and seen.min() > 0))
    # Zero may have become a little less in float32.
    signed = seen.min(axis=0) < (-target.centre / target.scale).astype(y.dtype)
    seen = np.log(seen) if scale.logged else seen

    steps, pieces, inputs = _fit_inputs(model, table)
    weight, parts = folds.weight[rows] / folds.weight[rows].mean(), _parts(folds, rows)
    final = cache(lambda: scale.of_raw(model.raw(table, np.arange(len(rows)))))
    predicted = scale.of_raw(held[1].T[used]) if held else final()
    raw, variance = model.explainer.moments(table.take(slice(VARIANCE_ROWS)))
    # Only folds are scored by single networks. Other rows are scored by their average.
    variance = scale.of_variance(variance, raw) * (bool(held) and not first)

    def fit_noise(j: int) -> Noise:
        own = seen[len(train) :, j], predicted[:, j], variance[:, j]
        return Noise.fit(Residuals(inputs, weight, parts, *own, lambda: final()[:, j]))

    noises = tuple(map(fit_noise, range(len(y))))
    assert model.summary.spreads is not None
    importances = model.summary.spreads[model.schema.number_columns]
    regions = Regions.fit(tables[0].take(train[:REGION_ROWS]), importances)
    spreads = seen.std(axis=0)
    return Uncertainty(
        steps, pieces, noises, regions, scale, spreads, signed, bool(held)
    )


def _fit_inputs(
    model: Model[Quantities], table: Table
) -> tuple[tuple[str, ...], PiecewiseLinear, np.ndarray]:
    """Cut each quantity that the networks read into pieces, the most important first."""
    encoder, one_row, steps = model.encoder, table.take(slice(1)), []
    for name in (
        s for m in model.stages[-1].members for s in encoder.views[m.view].steps
    ):
        feature = encoder.steps[name].feature
        name = encoder.steps[name].sources[0] if isinstance(feature, Whitened) else name
        # A training row's own target is in its target encoding.
        if not (
            name in steps
            or feature.detail
            or feature.costly
            or isinstance(feature, Effects)
            or sparse.issparse(encoder.values(name, one_row, float, {}))
        ):
            steps.append(name)
    outputs = [o for name in steps for o in encoder.outputs(name, model.schema)]
    firsts = {output: place for place, output in reversed(list(enumerate(outputs)))}
    assert model.summary.spreads is not None
    order = np.argsort(
        -model.summary.spreads[[o.column for o in firsts]], kind="stable"
    )
    most = int(np.ceil(MAX_PIECES / model.target.n_outputs**0.5))
    places = np.array(list(firsts.values()), int)[order[:most]]

    values = joined(encoder, tuple(steps), table)[:, places]
    pieces = fit_pieces(values, np.linspace(0, 1, N_PIECES + 1), 1.0)
    if len(pieces.sources) > most:
        pieces = fit_pieces(values, np.linspace(0, 1, most // len(places) + 1), 1.0)
    inputs = pieces.transform(values, np.float32)
    return tuple(steps), replace(pieces, sources=places[pieces.sources]), inputs


def _parts(folds: Folds, rows: np.ndarray) -> np.ndarray:
    """Divide rows as the folds do, and so as ``groups`` and ``cv`` do."""
    parts = np.zeros(len(folds.weight), int)
    for fold, own in enumerate(folds.held):
        parts[own] = fold
    if np.ptp(parts[rows]):
        return parts[rows] % N_PARTS
    validated = len(folds.weight) > len(folds.units)
    units = rows if validated else np.unique(folds.units[rows], return_inverse=True)[1]
    return units % N_PARTS
