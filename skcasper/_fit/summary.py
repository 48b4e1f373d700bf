"""Add what a model's explanations and intervals need to know of the rows."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .._engine.selection import ValidationScores
from .._explainer import Summary
from .._model import Model
from .._uncertainty.fitting import fit_uncertainty

if TYPE_CHECKING:
    from .pipeline import Fit

# A model that stays as it was keeps its intervals too, unless it had this many new rows.
MIN_RECALIBRATED = 200


def summarised(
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
