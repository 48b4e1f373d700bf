"""The steps after growth: calibrate, and put the results together."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.fingerprints import fingerprints
from .._engine.growth import Growth
from .._engine.selection import HeldScores
from .._engine.validation import Blend, calibration
from .._explanation.summary import Summary
from .._model import Checkpoint, Model
from .._uncertainty.fitting import fit_uncertainty
from .preparing import Setup
from .report import HeldOut, Report, report

# A model that stays as it was keeps its intervals too, unless this many new rows judged it.
FEW_JUDGES = 200
# Raw scores enough to check the one factor of a classifier.
CALIBRATION_VALUES = 500_000


class Fitted(NamedTuple):
    model: Model[Any]
    checkpoint: Checkpoint
    report: Report


def calibrate(setup: Setup, growth: Growth) -> HeldScores | None:
    """Correct the last model's shares and offset on its own training rows.

    Returns its scores for any held-out rows.
    """
    rows, targets, folds = setup.rows, setup.targets, setup.folds
    held = growth.selection.held_out()
    logged = targets.loss.link == "log"
    validated = len(rows.samples) > 1
    if growth.selection.keeps_baseline or not (setup.variant.calibrates or logged):
        return held
    model = Model(rows.schema, setup.encoder, targets.target, tuple(growth.ensembles))
    kept = folds.train[-1]
    if targets.loss.classifies:
        kept = kept[: CALIBRATION_VALUES // len(targets.y)]
    raw = model.raw(rows.samples[0].table, kept).T
    weight = folds.weight[kept] / folds.weight[kept].mean()
    # An offset that validation rows chose may know of a shift, and stays if it can.
    found = calibration(
        raw, targets.y[:, kept], weight, targets.loss, logged or not validated
    )
    [factor], last = found.shares, growth.ensembles[-1]
    shares = factor * np.array([member.share for member in last.members])
    corrected = Blend(shares, factor * last.offset + found.offset, np.nan)
    growth.ensembles[-1] = corrected.ensemble(last.members)
    if validated and held:  # these rows are scored by the model itself
        return held._replace(raw=found.apply([held.raw]))
    return held


def conclude(setup: Setup, growth: Growth, held: HeldScores | None) -> Fitted:
    """Return the best model so far, and what its held-out rows say about it."""
    rows, target = setup.rows, setup.targets.target
    held_out = None
    if held:
        sample = rows.samples[-1]
        judged, raw = setup.folds.spread(*held)
        score = setup.task.score(target, raw, sample.y[judged], sample.weight[judged])
        held_out = HeldOut(len(sample.y), judged, raw, float(score))
    designs = {design for ensemble in growth.ensembles for design in ensemble.designs}
    model = Model(
        rows.schema, setup.encoder.only(designs), target, tuple(growth.ensembles)
    )
    learnt = not (setup.earlier and growth.selection.keeps_baseline)
    return Fitted(
        annotate(model, setup, held, learnt),
        _checkpoint(setup, growth, learnt),
        report(growth, held_out, learnt),
    )


def annotate(
    model: Model[Any], setup: Setup, held: HeldScores | None, learnt: bool
) -> Model[Any]:
    """Add what a model's explanations and intervals need to know of the rows."""
    tables = [sample.table for sample in setup.rows.samples]
    folds = setup.folds
    if setup.earlier and not learnt and (not held or len(held.rows) < FEW_JUDGES):
        kept = setup.earlier.model
        if kept.summary.spreads is not None:
            return replace(model, summary=kept.summary, uncertainty=kept.uncertainty)
    model = replace(model, summary=Summary.fit(model.explainer, tables[0], folds))
    if setup.targets.loss.classifies:
        return model
    plain = setup.encoder.only(["plain"])
    y = setup.targets.y
    uncertainty = fit_uncertainty(model, plain, tables, y, folds, held)
    return replace(model, uncertainty=uncertainty)


def _checkpoint(setup: Setup, growth: Growth, learnt: bool) -> Checkpoint:
    checkpoint = replace(setup.checkpoint, replay=None)
    earlier = setup.earlier
    train = setup.rows.samples[0]
    if not learnt:
        return checkpoint
    seen = np.sort(fingerprints(train)[train.weight > 0])
    if earlier:
        return replace(
            checkpoint, seen=seen, n_rows=earlier.n_rows + int(earlier.unseen.sum())
        )
    checkpoint = replace(checkpoint, seen=seen, n_rows=len(seen))
    if not setup.variant.settings.warm_start:
        return checkpoint
    stages = {branch.recipe.name: tuple(branch.stages) for branch in growth.branches}
    return replace(checkpoint, stages=stages, first=growth.ensembles[0])
