"""Learn a regressor's uncertainty at the end of its fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._data.folds import Folds
from .._data.targets import Quantities
from .._encoding.encoder import NUMBERS, Design, Encoder, parts_of, traced
from .._encoding.operations import Ramp
from .._engine.selection import ValidationScores
from .._engine.statistics import Distribution
from .._table.schema import Schema
from .._table.table import Table
from .noise import Noise, Residuals, fit_pieces
from .regions import Regions
from .uncertainty import INPUTS, Scale, Uncertainty

# Rows enough for the residuals of one output, and the fewest for each of many.
MAX_NOISE_ROWS, MIN_NOISE_ROWS = 12_000, 1000
# Rows enough to show where the rows lie.
REGION_ROWS = 2000
# The pieces of one input, and of all together for one output.
N_PIECES, MAX_PIECES = 6, 250
N_NOISE_PARTS = 4


def fit_uncertainty(
    schema: Schema,
    target: Quantities,
    importances: np.ndarray,
    moments: Callable[[Table], np.ndarray],
    encoder: Encoder,
    tables: list[Table],
    y: np.ndarray,
    folds: Folds,
    held: ValidationScores | None,
) -> Uncertainty:
    """Learn from the held-out rows, or from the training rows if there are none.

    Parameters
    ----------
    schema, target, importances, moments
        Those of the model.
    encoder : Encoder
        With one design. The noise may depend on columns that the model does not read.
    tables : list of Table
        The training rows, and any validation rows.
    y : ndarray of shape (n_outputs, n_rows)
        The scaled targets of all of them.
    folds : Folds
    held : ValidationScores or None
    """
    train = folds.train[-1]
    rows = held.rows if held else train
    n_used = min(max(MAX_NOISE_ROWS // len(y), MIN_NOISE_ROWS), len(rows))
    used = np.linspace(0, len(rows) - 1, n_used).round().astype(int)
    rows = rows[used]
    first = y.shape[1] - tables[-1].n_rows
    table = tables[-1].take(rows - first)

    seen = y[:, np.r_[train, rows]].T.astype(float)
    scale = Scale(target, bool(target.link == "log" and seen.min() > 0))
    # Zero may have become a little less in float32.
    signed = seen.min(axis=0) < (-target.centre / target.scale).astype(y.dtype)
    seen = np.log(seen) if scale.logged else seen

    most = int(np.ceil(MAX_PIECES / len(y) ** 0.5))
    encoder, inputs = _fit_inputs(encoder, schema, table, importances, most)
    weight = folds.weight[rows] / folds.weight[rows].mean()
    parts = _parts(folds, rows)
    raw, variance = moments(table)
    final = scale.of_raw(raw)
    predicted = scale.of_raw(held.raw.T[used]) if held else final
    # Only folds are scored by single networks. Other rows are scored by their average.
    variance = scale.of_variance(variance, raw) * (bool(held) and not first)

    def fit_noise(j: int) -> Noise:
        own = seen[len(train) :, j], predicted[:, j], variance[:, j]
        return Noise.fit(Residuals(inputs, weight, parts, *own, final[:, j]))

    noises = tuple(map(fit_noise, range(len(y))))
    importances = importances[schema.number_columns]
    regions = Regions.fit(tables[0].take(train[:REGION_ROWS]), importances)
    spreads = np.array([_spread(column) for column in seen[len(train) :].T])
    return Uncertainty(encoder, noises, regions, scale, spreads, signed, bool(held))


def _fit_inputs(
    encoder: Encoder, schema: Schema, table: Table, importances: np.ndarray, most: int
) -> tuple[Encoder, np.ndarray]:
    """Cut the quantities in an encoder's one design into at most so many pieces.

    Returns an encoder that ends in those pieces, and their values for the table.
    """
    [design] = encoder.designs.values()
    known = parts_of(table)
    # A training row's own target is in its target encoding, and text is slow to read.
    steps = tuple(
        name
        for name in design.steps
        if name in ("scaled", "gaps", "indicators")
        and not sparse.issparse(encoder.values(name, known))
    )
    if not steps:
        nothing = traced(Ramp(np.zeros(0, int)), (NUMBERS,), {}, schema)
        return Encoder({INPUTS: nothing}, {}), np.zeros((table.n_rows, 0), "f")
    columns = np.concatenate([encoder.steps[name].columns for name in steps])
    places = np.argsort(-importances[columns], kind="stable")[:most]
    values = encoder.joined(steps, known)[:, places].astype(float)
    pieces = fit_pieces(values, np.linspace(0, 1, N_PIECES + 1), 1.0)
    if len(pieces.sources) > most:
        pieces = fit_pieces(values, np.linspace(0, 1, most // len(places) + 1), 1.0)
    step = traced(
        replace(pieces, sources=places[pieces.sources]), steps, encoder.steps, schema
    )
    whole = Encoder(encoder.steps | {INPUTS: step}, {INPUTS: Design((INPUTS,), False)})
    return whole.only([INPUTS]), pieces(values, np.float32)


def _spread(y: np.ndarray) -> float:
    return y.clip(*Distribution(y, np.ones(len(y))).fences()).std()


def _parts(folds: Folds, rows: np.ndarray) -> np.ndarray:
    """Divide rows as the folds do, and so as ``groups`` and ``cv`` do."""
    parts = np.zeros(len(folds.weight), int)
    for fold, own in enumerate(folds.val):
        parts[own] = fold
    if np.ptp(parts[rows]):
        return parts[rows] % N_NOISE_PARTS
    validated = len(folds.weight) > len(folds.units)
    units = rows if validated else np.unique(folds.units[rows], return_inverse=True)[1]
    return units % N_NOISE_PARTS
