"""Turn the grown branches into a model, a checkpoint and the fitted attributes."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from .._data.hashes import row_hashes
from .._data.rehearsal import fit_quantiles
from .._encoding.encoder import TILE_ROWS
from .._engine.selection import ValidationScores
from .._engine.validation import Blend, calibration
from .._explainer import Summary
from .._model import Checkpoint, Model
from .._uncertainty.fitting import fit_uncertainty
from .report import history

if TYPE_CHECKING:
    from .pipeline import Fit

# A model that stays as it was keeps its intervals too, unless it had this many new rows.
MIN_RECALIBRATED = 200
# Raw scores enough to check the one factor of a classifier.
CALIBRATION_VALUES = 500_000


class Fitted(NamedTuple):
    """A fit's results. ``learnt`` is False if the previous model stays as it was."""

    model: Model[Any]
    checkpoint: Checkpoint
    attributes: dict[str, Any]
    learnt: bool = True


def _model(fit: Fit) -> Model[Any]:
    stages = tuple(fit.growth.ensembles)
    encoder = fit.encoder.only({name for stage in stages for name in stage.designs})
    return Model(fit.schema, encoder, fit.target, stages)


def calibrate(fit: Fit) -> ValidationScores | None:
    """Correct the last model's shares and offset on its own training rows.

    Returns its scores for any validation rows.
    """
    growth, loss = fit.growth, fit.loss
    scores = fit.scores()
    logged, given = loss.link == "log", len(fit.samples) > 1
    if growth.selection.keeps_baseline or not (fit.variant.calibrates or logged):
        return scores
    kept = fit.folds.train[-1]
    kept = kept[: CALIBRATION_VALUES // len(fit.y)] if loss.classifies else kept
    raw = _model(fit).raw(fit.tables[0], kept).T
    weight = fit.folds.weight[kept] / fit.folds.weight[kept].mean()
    # An offset that X_val chose may know of a shift, and stays if it can.
    found = calibration(raw, fit.y[:, kept], weight, loss, logged or not given)
    [factor], last = found.shares, growth.ensembles[-1]
    shares = factor * np.array([member.share for member in last.members])
    corrected = Blend(shares, factor * last.offset + found.offset, np.nan)
    growth.ensembles[-1] = corrected.ensemble(last.members)
    if given and scores:  # these rows are scored by the model itself
        return scores._replace(raw=found.apply([scores.raw]))
    return scores


def finalise(fit: Fit, scores: ValidationScores | None) -> Fitted:
    """Return the best model so far, and what its validation rows say about it."""
    growth = fit.growth
    learnt = not (fit.previous and growth.selection.keeps_baseline)
    if scores and not (real := _is_real(fit, scores.rows)).all():
        scores = ValidationScores(scores.rows[real], scores.raw[:, real])
        scores = scores if real.any() else None
    n_grown = growth.ensembles[-1].n_grown
    attributes = {
        "n_hidden_": np.full(growth.branches[0].data.n_networks, n_grown),
        "n_iter_": growth.n_epochs,
        "history_": history(growth),
        "stop_reason_": {b.recipe.name: b.ended or "callback" for b in growth.branches},
        **fit.schema.attributes,
        **fit.target.attributes,
        **(_out_of_fold(fit, scores) if scores else {}),
    }
    model = _summarised(fit, _model(fit), scores, learnt)
    return Fitted(model, _next_checkpoint(fit), attributes, learnt)


def _is_real(fit: Fit, rows: np.ndarray) -> np.ndarray:
    """Mark the rows that were not made up for rehearsal."""
    end = fit.tables[0].n_rows
    return (rows < end - fit.n_rehearsed) | (rows >= end)


def _out_of_fold(fit: Fit, scores: ValidationScores) -> dict[str, Any]:
    _, y, weight, _ = fit.samples[-1]
    rows, raw = fit.folds.spread(*scores)
    decode = fit.target.proba if fit.loss.classifies else fit.target.predict
    predicted = np.full((len(y), *decode(raw[:1]).shape[1:]), np.nan)
    for some in gen_batches(len(rows), TILE_ROWS):
        predicted[rows[some]] = decode(raw[some])
    if len(fit.samples) == 1:
        predicted = predicted[_is_real(fit, np.arange(len(y)))]
    score = fit.task.score(fit.target, raw, y[rows], weight[rows])
    return {"oob_score_": float(score), fit.task.oob_name: predicted}


def _next_checkpoint(fit: Fit) -> Checkpoint:
    checkpoint, train = replace(fit.checkpoint, replay=None), fit.samples[0]
    if fit.previous:
        return checkpoint
    seen = np.sort(row_hashes(train)[train.weight > 0])
    quantiles = fit_quantiles(train.table, fit.folds.train[-1])
    checkpoint = replace(checkpoint, seen=seen, n_rows=len(seen), quantiles=quantiles)
    if not fit.variant.settings.warm_start:
        return checkpoint
    stages = {b.recipe.name: tuple(b.stages) for b in fit.growth.branches}
    return replace(checkpoint, stages=stages, first=fit.growth.ensembles[0])


def _summarised(
    fit: Fit, model: Model[Any], scores: ValidationScores | None, learnt: bool
) -> Model[Any]:
    """Return the model with its summary and, for a regressor, its uncertainty."""
    few = not scores or len(scores.rows) < MIN_RECALIBRATED
    if fit.previous and not learnt and few:
        kept = fit.previous.model
        if kept.summary.spreads is not None:
            return replace(model, summary=kept.summary, uncertainty=kept.uncertainty)
    summary = Summary.fit(model.explainer, fit.tables[0], fit.folds)
    if fit.loss.classifies or summary.spreads is None:
        return replace(model, summary=summary)
    uncertainty = fit_uncertainty(
        model,
        summary.spreads,
        fit.encoder.only(["plain"]),
        fit.tables,
        fit.y,
        fit.folds,
        scores,
    )
    return replace(model, summary=summary, uncertainty=uncertainty)
