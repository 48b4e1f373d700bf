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
from ._data import folds as splitting
from ._data import reading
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
from ._features.encoder import Encoder
from ._features.fitting import fit_encoder
from ._features.numbers import Standardised
from ._model import Checkpoint, Model
from ._report import HeldOut, Report
from ._variants.base import Problem, Shape, Variant

# Rows enough to tell how dense a view is, or whether X_val is on another scale.
SOME_ROWS = 500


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
    rows: Rows
    targets: Targets
    folds: Folds
    encoder: Encoder
    checkpoint: Checkpoint


def fit(
    task: Task[Any],
    variant: Variant,
    given: list[Given],
    checkpoint: Checkpoint,
    earlier: Model[Any] | None,
    watcher: Watcher,
) -> Fitted:
    """Fit a model, without changing any of the arguments.

    Parameters
    ----------
    task : Task
    variant : Variant
    given : list of Given
        The training rows, and any validation rows.
    checkpoint : Checkpoint
        That of the earlier fit, or a new one with only a seed and the parameters.
    earlier : Model or None
        The model from which a warm start goes on.
    watcher : Watcher
    """
    with single_threaded():
        rows = read(task, variant, given, earlier.schema if earlier else None)
        targets = task.encode(task.fit(rows.samples[0]), rows.samples)
        folds = split(rows, targets, variant, checkpoint.seed)
        encoder, recipes, data = encode(rows, targets, folds, variant)
        digest = joblib.hash(data) if variant.settings.warm_start else ""
        if digest != checkpoint.digest:
            checkpoint = replace(checkpoint, digest=digest, stages={})
        problem = Problem(
            data,
            {view: encoder.layout(view, rows.schema) for view in data.views},
            targets.target,
            len(rows.samples[0].y),
            checkpoint.seed,
            earlier.stages[0] if earlier else None,
            checkpoint.stages,
        )
        setup = Setup(task, rows, targets, folds, encoder, checkpoint)
        growth = Growth(variant.start(problem, recipes), variant.deadline)
        closed = grow(
            growth, variant, watcher, partial(conclude, setup, growth, variant)
        )
        if closed:
            calibrate(setup, growth, variant)
        return conclude(setup, growth, variant)


def read(
    task: Task[Any], variant: Variant, given: list[Given], schema: Schema | None
) -> Rows:
    """Check the rows, and settle how their columns are read."""
    settings = variant.settings
    if settings.cv is not None and (len(given) > 1 or not variant.holds_out):
        raise ValueError(
            "cv says which rows to hold out, so it cannot go with X_val, "
            'early_stopping=False or variant="ma".'
        )
    named = settings.categorical_features
    rows = reading.read(
        task, given, schema, named, variant.reads_untouched, settings.cv
    )
    variant.check(rows.schema)
    if settings.verbose and schema is None:
        print(*rows.schema.describe(), sep="\n")
    return rows


def split(rows: Rows, targets: Targets, variant: Variant, seed: int) -> Folds:
    """Settle which rows each network trains on, and which judge it."""
    (weight, *validation), asked = targets.weights, variant.settings.n_networks
    y, eligible = targets.y[:, : len(weight)], np.ones(len(weight), bool)
    order = order_rows(
        rows.samples[0].table, y, weight, seed, rows.groups, rows.splits is None
    )
    if rows.splits is not None:
        folds = splitting.given_splits(order, rows.splits, eligible)
        if asked not in (None, n_splits := len(folds.train) - 1):
            raise ValueError(
                f"n_networks={asked}, but cv gives {n_splits} splits, one for each."
            )
        return folds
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
        order = splitting.with_families(order, rows.samples[0].table, y, targets.loss)
    return splitting.random_folds(order, y, targets.loss, n_networks, eligible)


def encode(
    rows: Rows, targets: Targets, folds: Folds, variant: Variant
) -> tuple[Encoder, list[Recipe], Data]:
    """Fit the features, size the branches to them, and make the views that those read."""
    kept, tables = folds.train[-1], [sample.table for sample in rows.samples]
    encoding = variant.encoding(targets.loss.classifies)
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
    )
    recipes = variant.recipes(shape)
    if rows.groups is not None or rows.splits is not None:
        recipes = [replace(recipe, refit=True) for recipe in recipes]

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
    data = Data(
        views, targets.y, weight, targets.loss, folds.train, folds.held, overlays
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


def calibrate(setup: Setup, growth: Growth, variant: Variant) -> None:
    """Correct the last model's shares and offset on its own training rows."""
    (_, rows, targets, folds, encoder, _), selection = setup, growth.selection
    logged, validated = targets.loss.link == "log", len(rows.samples) > 1
    if selection.keeps_incumbent or not (variant.calibrates or logged):
        return
    model = Model(rows.schema, encoder, targets.target, tuple(growth.committees))
    kept = folds.train[-1]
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


def conclude(setup: Setup, growth: Growth, variant: Variant) -> Fitted:
    """Return the best model so far, and what its held-out rows say about it."""
    task, rows, targets, folds, encoder, checkpoint = setup
    held_out = None
    if growth.selection.held:
        sample = rows.samples[-1]
        judged, raw = folds.spread(*growth.selection.held)
        score = task.score(targets.target, raw, sample.y[judged], sample.weight[judged])
        held_out = HeldOut(len(sample.y), judged, raw, float(score))
    views = {view for committee in growth.committees for view in committee.views}
    stages = {branch.recipe.name: tuple(branch.stages) for branch in growth.branches}
    return Fitted(
        Model(
            rows.schema, encoder.only(views), targets.target, tuple(growth.committees)
        ),
        replace(checkpoint, stages=stages if variant.settings.warm_start else {}),
        _report.report(growth, held_out),
    )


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
