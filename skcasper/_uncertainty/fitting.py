"""Learn a regressor's uncertainty at the end of its fit."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from .._data.folds import Folds
from .._data.targets import Quantities
from .._encoding.encoder import CODES, NUMBERS, Design, Encoder, parts_of, traced
from .._encoding.operations import Lookup, Ramp
from .._engine.selection import ValidationScores
from .._table.schema import Schema
from .._table.table import Table
from .edges import fit_edges, tested_variances
from .levels import fit_level_noise
from .noise import Noise, Residuals, fit_quantile_bins, log_sizes
from .probing import Split
from .regions import Regions
from .uncertainty import INPUTS, Scale, Uncertainty
from .unknown import COVERAGE, Unknowns

if TYPE_CHECKING:
    from .._model import Model

# Rows enough for the residuals of one output, and the fewest for each of many.
MAX_NOISE_ROWS, MIN_NOISE_ROWS = 12_000, 1000
# Gaps that leave an output fewer residuals than this leave it no noise model of its own.
MIN_RESIDUALS = 10
# The noise of levels is learnt from this many more residuals, so that a long table's
# level of 100 rows is seen.
MAX_LEVEL_RESIDUALS = 200_000
# Rows enough to show where the rows lie, and what hiding a value does.
REGION_ROWS, HIDDEN_ROWS = 2000, 128
# The bins of one input of the noise, and of all together for one output.
N_NOISE_BINS, MAX_NOISE_BINS = 6, 250
N_NOISE_PARTS = 4
LEVEL_INPUTS = "noise of the levels"


def fit_uncertainty(
    model: Model[Quantities],
    importances: np.ndarray,
    encoder: Encoder,
    tables: list[Table],
    y: np.ndarray,
    folds: Folds,
    scores: ValidationScores | None,
) -> Uncertainty:
    """Learn from the validation rows, or from the training rows if there are none.

    Parameters
    ----------
    model : Model
    importances : ndarray of shape (n_columns,)
    encoder : Encoder
        With one design. The noise may depend on columns that the model does not read.
    tables : list of Table
        The training rows, and any validation rows.
    y : ndarray of shape (n_outputs, n_rows)
        The scaled targets of all of them, or NaN where one was not measured.
    folds : Folds
    scores : ValidationScores or None
    """
    schema, train, given = model.schema, folds.train[-1], len(tables) > 1
    rows = scores.rows if scores else train
    used = _measured_places(y[:, rows])
    rows = rows[used]
    table = tables[-1].take(rows - given * tables[0].n_rows)
    pairs = zip(folds.train, folds.val, strict=False)
    splits = [(own, np.isin(rows, val)) for own, val in pairs]

    target, every = model.target, np.union1d(train, rows)
    least = np.fmin.reduce(y[:, every], axis=1)
    scale = Scale(target, bool(target.link == "log" and np.nanmin(least) > 0))
    # Zero may have become a little less in float32. An update may lack an output.
    signed = ~(least >= (-target.centre / target.scale).astype(y.dtype))
    scaled = _Scaled(model, scale, y)

    raw, variance = model.moments(table)
    targets, final = scaled.targets(rows), scale.of_raw(raw)
    predicted = scale.of_raw(scores.raw.T[used]) if scores else final
    # Only folds are scored by single networks. Other rows are scored by their average.
    variance = scale.of_variance(variance, raw) * (bool(scores) and not given)

    most = int(np.ceil(MAX_NOISE_BINS / len(y) ** 0.5))
    encoder, inputs = _fit_inputs(encoder, schema, table, importances, most)
    if schema.categories:
        n_known = 0 if given else len(rows)
        known = rows[:n_known], (targets - final)[:n_known]
        lookup, crossed = _fit_levels(scaled, tables[0], folds, *known)
        inputs = np.c_[inputs, lookup(table.codes) if given else crossed[:n_known]]
        steps = encoder.steps | {LEVEL_INPUTS: traced(lookup, (CODES,), {}, schema)}
        encoder = Encoder(steps, {INPUTS: Design((INPUTS, LEVEL_INPUTS), False)})

    sample = tables[0].take(train[:REGION_ROWS])
    edges = tuple(fit_edges(schema, importances, sample, scaled.predict))
    tested = tested_variances(edges, table, splits, tables[0])
    if given:
        edges = tuple(replace(e, tested=v) for e, v in zip(edges, tested, strict=True))
    elif np.any(tested):
        targets = final + _without_forecasting(targets, predicted, final, splits)
        predicted, variance = final, 0 * variance

    shared = inputs, folds.weight[rows], _parts(folds, rows)
    noises, lack = [], np.full(targets.shape, np.nan)
    for j, own in enumerate(~np.isnan(targets.T)):
        if own.sum() < min(MIN_RESIDUALS, len(own)):
            spread = _spread_of_few(scaled.targets(every, j))
            noises.append(Noise.normal(spread, inputs.shape[1]))
            continue
        columns = (part[:, j] for part in (targets, predicted, variance, final))
        residuals = Residuals(*(part[own] for part in (*shared, *columns)))
        noises.append(Noise.fit(residuals))
        lack[own, j] = noises[j].lack(residuals, ndtri((1 + COVERAGE) / 2))

    regions = Regions.fit(schema, sample, importances)
    sample = sample.take(slice(HIDDEN_ROWS))
    rates = regions.rates(sample, scaled.predict(sample))
    unknowns = Unknowns.fit(schema, model.encoder, importances, sample, scaled.predict)
    unknowns = unknowns.calibrated(table, splits, tables[0], lack)
    parts = encoder, tuple(noises), regions, scale, rates, signed, bool(scores)
    return Uncertainty(*parts, unknowns, edges)


@dataclass(frozen=True)
class _Scaled:
    """Targets and predictions on the residuals' scale, as (n_rows, n_outputs)."""

    model: Model[Quantities]
    scale: Scale
    y: np.ndarray

    def targets(
        self, rows: np.ndarray, outputs: int | slice = slice(None)
    ) -> np.ndarray:
        y = self.y[outputs, rows].T.astype(float)
        return np.log(y) if self.scale.logged else y

    def predict(self, table: Table) -> np.ndarray:
        return self.scale.of_raw(self.model.raw(table, np.arange(table.n_rows)))


def _measured_places(y: np.ndarray) -> np.ndarray:
    """Choose enough rows of y, of shape (n_outputs, n_rows), for each output."""
    most = max(MAX_NOISE_ROWS // len(y), MIN_NOISE_ROWS)
    chosen = np.full(y.shape[1], np.isnan(y).all())
    for output in y:
        (own,) = np.nonzero(~np.isnan(output))
        places = np.linspace(0, len(own) - 1, min(most, len(own)))
        chosen[own[places.round().astype(int)]] = True
    return np.flatnonzero(chosen)


def _fit_levels(
    scaled: _Scaled, table: Table, folds: Folds, rows: np.ndarray, residuals: np.ndarray
) -> tuple[Lookup, np.ndarray]:
    """Call `fit_level_noise` on the final model's residuals: these, and then more."""
    train = folds.train[-1]
    others = train[~np.isin(train, rows)][: MAX_LEVEL_RESIDUALS // len(scaled.y)]
    if len(others):
        predicted = scaled.scale.of_raw(scaled.model.raw(table, others))
        residuals = np.r_[residuals, scaled.targets(others) - predicted]
        rows = np.r_[rows, others]
    sizes = np.transpose([log_sizes(output) for output in residuals.T])
    codes, parts = table.codes[rows], folds.parts[rows]
    return fit_level_noise(scaled.model.schema, codes, sizes, parts)


def _without_forecasting(
    y: np.ndarray, predicted: np.ndarray, final: np.ndarray, splits: list[Split]
) -> np.ndarray:
    """Return residuals within the training period, given splits that all forecast.

    Those of the splits are too large, and have the biases of networks that saw only early
    rows. Those of the final model are too small. So the latter are scaled up halfway to
    those of the best split, and the `Edge` of the date adds the error of forecasting.
    """

    def size(residuals: np.ndarray) -> np.ndarray:
        return np.ma.masked_invalid(np.abs(residuals)).mean(axis=0).filled(np.nan)

    best = np.fmin.reduce([size((y - predicted)[val]) for _, val in splits])
    return (y - final) * (1 + best / (size(y - final) + 1e-12)) / 2


def _fit_inputs(
    encoder: Encoder, schema: Schema, table: Table, importances: np.ndarray, most: int
) -> tuple[Encoder, np.ndarray]:
    """Cut the quantities in an encoder's one design into at most so many bins.

    Returns an encoder that ends in those bins, and their values for the table.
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
    designs = {INPUTS: Design((INPUTS,), False)}
    if not steps:
        nothing = traced(Ramp(np.zeros(0, int)), (NUMBERS,), {}, schema)
        return Encoder({INPUTS: nothing}, designs), np.zeros((table.n_rows, 0), "f")
    columns = np.concatenate([encoder.steps[name].columns for name in steps])
    places = np.argsort(-importances[columns], kind="stable")[:most]
    values = encoder.joined(steps, known)[:, places].astype(float)
    bins = fit_quantile_bins(values, np.linspace(0, 1, N_NOISE_BINS + 1), 1.0)
    if len(bins.sources) > most:
        knots = np.linspace(0, 1, most // len(places) + 1)
        bins = fit_quantile_bins(values, knots, 1.0)
    placed = replace(bins, sources=places[bins.sources])
    step = traced(placed, steps, encoder.steps, schema)
    whole = Encoder(encoder.steps | {INPUTS: step}, designs)
    return whole.only([INPUTS]), bins(values, np.float32)


def _spread_of_few(y: np.ndarray) -> float:
    """Return how far a new value lies from the mean of these, as by Student's t."""
    y = y[~np.isnan(y)]
    if len(y) < 2 or not np.ptp(y):
        return 1.0  # the unit of the scaled targets
    level = (1 + COVERAGE) / 2
    doubt = stdtrit(len(y) - 1, level) / ndtri(level)
    return float(y.std(ddof=1) * np.sqrt(1 + 1 / len(y)) * doubt)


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
