"""A fit from end to end: read, split, encode, grow and calibrate."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import joblib
import numpy as np

from . import _report
from ._calibration import correction
from ._constraints import check_directions, input_signs
from ._data import folds as splitting
from ._data import reading
from ._data.fingerprints import fingerprints
from ._data.folds import Folds
from ._data.order import order_rows
from ._data.reading import Given, Rows
from ._data.schema import Schema
from ._data.table import Table
from ._data.tasks import Targets, Task
from ._engine.data import Data
from ._engine.growth import Growth
from ._engine.recipes import Recipe
from ._engine.threads import single_threaded
from ._engine.workers import workers
from ._explanation.summary import Summary
from ._features.encoder import Encoder
from ._features.fitting import fit_encoder
from ._features.numbers import Standardised
from ._model import Checkpoint, Model
from ._report import HeldOut, Report
from ._uncertainty.fitting import fit_uncertainty
from ._variants.base import Problem, Shape, Variant
from ._variants.resuming import Earlier

# Rows enough to tell how dense a view is, or whether X_val is on another scale.
SOME_ROWS = 500
# A model that stays as it was keeps its intervals too, unless this many new rows judged it.
FEW_JUDGES = 200
# Raw scores enough to check the one factor of a classifier.
CALIBRATION_VALUES = 500_000


class Fitted(NamedTuple):
    model: Model[Any]
    checkpoint: Checkpoint
    report: Report


class Watcher(Protocol):
    """Is told how a fit goes."""

    def begin(self, max_stages: int) -> None: ...

    def begin_stage(self) -> None: ...

    def end_stage(self, fitted: Callable[[], Fitted]) -> bool:
        """Return whether growth should stop."""


class Setup(NamedTuple):
    """All that is settled before the first stage."""

    task: Task[Any]
    variant: Variant
    rows: Rows
    targets: Targets
    folds: Folds
    encoder: Encoder
    checkpoint: Checkpoint
    earlier: Earlier | None


def fit(
    task: Task[Any],
    variant: Variant,
    given: list[Given],
    checkpoint: Checkpoint,
    watcher: Watcher,
) -> Fitted:
    """Fit a model to training rows and any validation rows, changing no argument."""
    return learn(task, variant, read(task, variant, given, None), checkpoint, watcher)


@single_threaded()
def learn(
    task: Task[Any],
    variant: Variant,
    rows: Rows,
    checkpoint: Checkpoint,
    watcher: Watcher,
    earlier: Earlier | None = None,
) -> Fitted:
    """Fit a model to rows that have been read.

    Parameters
    ----------
    task : Task
    variant : Variant
    rows : Rows
    checkpoint : Checkpoint
        That of the last fit, or a new one with only a seed and the parameters.
    watcher : Watcher
    earlier : Earlier or None
        A model to go on from, which stays unless the rows show a better one.
    """
    target = earlier.model.target if earlier else task.fit(rows.samples[0])
    targets = task.encode(target, rows.samples)
    folds = split(rows, targets, variant, checkpoint.seed, earlier)
    encoder, recipes, data = encode(rows, targets, folds, variant, earlier)
    digest = (
        joblib.hash((data, variant.identity, checkpoint.seed))
        if variant.settings.warm_start
        else ""
    )
    if not digest or digest != checkpoint.digest:
        checkpoint = replace(checkpoint, digest=digest, stages={}, first=None)
    problem = Problem(
        data,
        {view: encoder.layout(view, rows.schema) for view in data.views},
        target,
        len(rows.samples[0].y),
        checkpoint.seed,
        checkpoint.first,
        checkpoint.stages,
    )
    if earlier:
        table, first = (
            rows.samples[-1].table,
            len(data.weight) - len(rows.samples[-1].y),
        )
        incumbent = earlier.incumbent(table, data.held, first)
        selection = variant.resume(problem, recipes, earlier, incumbent)
    else:
        selection = variant.start(problem, recipes)
    setup = Setup(task, variant, rows, targets, folds, encoder, checkpoint, earlier)
    growth = Growth(selection, variant.deadline)
    if grow(growth, variant, watcher, partial(conclude, setup, growth)):
        calibrate(setup, growth)
    return conclude(setup, growth)


def read(
    task: Task[Any], variant: Variant, given: list[Given], schema: Schema | None
) -> Rows:
    """Check the rows, and settle how their columns are read."""
    settings = variant.settings
    if settings.cv is not None and (len(given) > 1 or not settings.early_stopping):
        raise ValueError(
            "cv says which rows to hold out, so it cannot go with X_val or "
            "early_stopping=False."
        )
    named = settings.categorical_features
    rows = reading.read(
        task, given, schema, named, variant.reads_untouched, settings.cv
    )
    variant.check(rows.schema)
    if settings.verbose and schema is None:
        print(*rows.schema.describe(), sep="\n")
    return rows


def split(
    rows: Rows, targets: Targets, variant: Variant, seed: int, earlier: Earlier | None
) -> Folds:
    """Settle which rows each network trains on, and which judge it."""
    (weight, *validation), asked = targets.weights, variant.settings.n_networks
    y = targets.y[:, : len(weight)]
    eligible = earlier.unseen if earlier else np.ones(len(weight), bool)
    table = rows.samples[0].table
    if rows.splits is not None:
        masks = splitting.check_splits(rows.splits, weight)
        apart = [eligible, *masks.reshape(-1, len(weight))]
        order = order_rows(table, y, weight, seed, rows.groups, apart)
        return splitting.given_splits(order, masks, asked, eligible)
    order = order_rows(table, y, weight, seed, rows.groups, [eligible])
    n_networks = variant.n_networks(len(order.rows))
    if validation:
        return splitting.given_validation(order, validation[0], n_networks)
    if not variant.holds_out:
        return splitting.no_validation(order, n_networks)
    if rows.groups is not None:
        n_groups = len(np.unique(rows.groups[order.rows]))
        if n_groups < max(asked or 0, 2):
            raise ValueError(
                f"groups has {n_groups} group(s) of positive weight, but the folds need "
                f"{max(asked or 0, 2)}."
            )
        n_networks = min(n_networks, n_groups)
    else:
        order = splitting.with_families(order, table, y, targets.loss)
    return splitting.random_folds(order, y, targets.loss, n_networks, eligible)


def encode(
    rows: Rows,
    targets: Targets,
    folds: Folds,
    variant: Variant,
    earlier: Earlier | None,
) -> tuple[Encoder, list[Recipe], Data]:
    """Fit the features, size the branches to them, and make the views that those read."""
    kept, tables = folds.train[-1], [sample.table for sample in rows.samples]
    directions = check_directions(
        variant.settings.monotonic_cst, rows.schema, targets.loss
    )
    constrained = tuple(np.flatnonzero(directions).tolist())
    encoding = replace(variant.encoding(targets.loss.classifies), unmixed=constrained)
    encoder, versions = fit_encoder(rows.schema, tables, targets.y, folds, encoding)
    for table in tables[1:]:
        _warn_if_far(encoder, table)
    some = encoder.transform(tables[0].take(kept[:SOME_ROWS]), ["plain"], float, {})[
        "plain"
    ]
    n_inputs = n_values = some.shape[1]
    if encoder.views["plain"].sparse:
        n_values = min(some.nnz // some.shape[0], n_inputs - 1)
    shape = Shape(
        len(kept),
        n_inputs,
        n_values,
        len(targets.y),
        targets.loss.classifies,
        len(folds.train) - 1,
        bool(folds.held),
        len(rows.schema.number_columns),
    )
    recipes = variant.recipes(shape)
    if earlier:
        recipes = variant.update_recipes(recipes, shape, earlier)
        encoder = encoder | earlier.model.encoder
    if rows.groups is not None or rows.splits is not None:
        recipes = [replace(recipe, refit=True) for recipe in recipes]
    if constrained:  # radial neurons rise and fall
        recipes = [replace(recipe, cap=None) for recipe in recipes]

    weight = folds.weight.copy()
    if variant.relative_weights:
        weight[kept] /= weight[kept].mean()
    # Rows that no network sees get the weight 1, which lets an unweighted fit skip weights.
    weight = np.where(weight, weight, 1).astype(np.float32)
    names = sorted({recipe.view for recipe in recipes})
    views = encoder.encode(tables, names, versions)
    overlays = {
        name: encoder.overlays(name, rows.schema, versions)
        for name in names
        if versions
    }
    signs = {
        name: input_signs(encoder, name, rows.schema, directions)
        for name in names
        if constrained
    }
    data = Data(
        views, targets.y, weight, targets.loss, folds.train, folds.held, overlays, signs
    )
    return encoder, recipes, data


def grow(
    growth: Growth, variant: Variant, watcher: Watcher, fitted: Callable[[], Fitted]
) -> bool:
    """Run the stages and the closing training. Return False if the watcher stopped them."""
    watcher.begin(growth.max_stages)
    with workers(growth.branches[0].data, variant.settings.n_jobs) as run:
        while not growth.done:
            watcher.begin_stage()
            growth.grow(run)
            if not np.isfinite(growth.branches[0].stages[0].train_loss).all():
                raise ValueError(
                    "Training overflowed on the large values in X, y or sample_weight. "
                    "Rescale them, or use scale=True."
                )
            if variant.settings.verbose:
                print(_report.stage_line(growth, time.monotonic() - variant.started))
            if watcher.end_stage(fitted):
                return False
        growth.close(run)
    return True


def calibrate(setup: Setup, growth: Growth) -> None:
    """Correct the last model's shares and offset on its own training rows."""
    (_, variant, rows, targets, folds, encoder, *_), selection = setup, growth.selection
    logged, validated = targets.loss.link == "log", len(rows.samples) > 1
    if selection.keeps_incumbent or not (variant.calibrates or logged):
        return
    model = Model(rows.schema, encoder, targets.target, tuple(growth.committees))
    kept = folds.train[-1][
        : CALIBRATION_VALUES // len(targets.y) if targets.loss.classifies else None
    ]
    raw = model.raw(rows.samples[0].table, kept).T
    weight = folds.weight[kept] / folds.weight[kept].mean()
    # An offset that validation rows chose may know of a shift, and stays if it can.
    found = correction(
        raw, targets.y[:, kept], weight, targets.loss, logged or not validated
    )
    growth.committees[-1] = found.apply(growth.committees[-1])
    if validated and selection.held:  # these rows are scored by the model itself
        held, raw = selection.held
        selection.held = held, found.factor * raw + found.shift[:, None]


def conclude(setup: Setup, growth: Growth) -> Fitted:
    """Return the best model so far, and what its held-out rows say about it."""
    task, _, rows, targets, folds, encoder, *_ = setup
    held_out = None
    if growth.selection.held:
        sample = rows.samples[-1]
        judged, raw = folds.spread(*growth.selection.held)
        score = task.score(targets.target, raw, sample.y[judged], sample.weight[judged])
        held_out = HeldOut(len(sample.y), judged, raw, float(score))
    views = {view for committee in growth.committees for view in committee.views}
    model = Model(
        rows.schema, encoder.only(views), targets.target, tuple(growth.committees)
    )
    learnt = not (setup.earlier and growth.selection.keeps_incumbent)
    return Fitted(
        annotate(model, setup, growth.selection.held, learnt),
        _checkpoint(setup, growth, learnt),
        _report.report(growth, held_out, learnt),
    )


def _checkpoint(setup: Setup, growth: Growth, learnt: bool) -> Checkpoint:
    checkpoint, earlier, train = (
        replace(setup.checkpoint, replay=None),
        setup.earlier,
        setup.rows.samples[0],
    )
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
    return replace(checkpoint, stages=stages, first=growth.committees[0])


def annotate(
    model: Model[Any],
    setup: Setup,
    held: tuple[np.ndarray, np.ndarray] | None,
    learnt: bool,
) -> Model[Any]:
    """Add what a model's explanations and intervals need to know of the rows."""
    tables, folds = [sample.table for sample in setup.rows.samples], setup.folds
    if setup.earlier and not learnt and (not held or len(held[0]) < FEW_JUDGES):
        kept = setup.earlier.model
        if kept.summary.spreads is not None:
            return replace(model, summary=kept.summary, uncertainty=kept.uncertainty)
    model = replace(model, summary=Summary.fit(model.explainer, tables[0], folds))
    if setup.targets.loss.classifies:
        return model
    y = setup.targets.y
    return replace(model, uncertainty=fit_uncertainty(model, tables, y, folds, held))


def _warn_if_far(encoder: Encoder, table: Table) -> None:
    step = encoder.steps.get("scaled")
    if step is None or not isinstance(step.feature, Standardised):
        return
    values = encoder.joined(step.sources, table.take(slice(SOME_ROWS)), float, {})
    outside = (values < step.feature.low) | (values > step.feature.high)
    if outside.size > 1 and outside.mean() > 0.5:
        warnings.warn(
            "Most values of X_val lie far outside the range of X. In a Pipeline, pass "
            "transform_input=['X_val'] so that both go through the same steps.",
            UserWarning,
            stacklevel=5,
        )
