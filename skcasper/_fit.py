"""A fit from end to end: read, split, encode, grow and calibrate."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import joblib
import numpy as np

from . import _report
from ._data import folds as splitting
from ._data.checks import check_weight
from ._data.columns import as_table_like
from ._data.folds import Folds
from ._data.order import order_rows
from ._data.schema import Schema
from ._data.table import Sample, Table
from ._data.targets import Target
from ._data.tasks import Task
from ._engine.data import Data
from ._engine.growth import Growth
from ._engine.losses import Loss
from ._engine.recipes import Recipe
from ._engine.threads import single_threaded
from ._engine.workers import Runner, workers
from ._features.encoder import Encoder
from ._features.fitting import fit_encoder
from ._features.numbers import Standardised
from ._model import Checkpoint, Model
from ._report import HeldOut, Report
from ._variants.base import Problem, Shape, Variant

# Rows enough to tell how dense a view is, or whether X_val is on another scale.
SOME_ROWS = 500


class Given(NamedTuple):
    """Rows as the user gave them. ``suffix`` ends the names of their arguments."""

    X: Any
    y: Any
    weight: Any
    suffix: str = ""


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


@dataclass(frozen=True)
class Rows:
    """The training sample, any validation sample, and how they were read.

    ``y`` has the encoded targets of both, with the shape (n_outputs, n_rows).
    """

    schema: Schema
    target: Target
    samples: list[Sample]
    y: np.ndarray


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
    settings, started = variant.settings, time.monotonic()
    deadline = started + (np.inf if settings.max_time is None else settings.max_time)
    with single_threaded():
        rows = read(task, variant, given, earlier)
        loss, train = task.loss_for(rows.target), rows.samples[0]
        folds = split(rows, variant, loss, checkpoint)
        encoder, recipes, data = encode(rows, folds, variant, loss)
        digest = joblib.hash(data) if settings.warm_start else ""
        if digest != checkpoint.digest:
            checkpoint = replace(checkpoint, digest=digest, stages={})
        problem = Problem(
            data,
            {view: encoder.layout(view, rows.schema) for view in data.views},
            rows.target,
            train.table.n_rows,
            checkpoint.seed,
            deadline,
            earlier.stages[0] if earlier else None,
            checkpoint.stages,
        )
        growth = Growth(variant.start(problem, recipes), deadline)
        fitted = partial(
            conclude, task, variant, rows, folds, encoder, growth, checkpoint
        )
        with workers(growth.branches[0].data, settings.n_jobs) as run:
            grow(growth, run, watcher, fitted, started if settings.verbose else None)
        return fitted()


def read(
    task: Task[Any], variant: Variant, given: list[Given], earlier: Model[Any] | None
) -> Rows:
    """Check X, y and the weights, and settle how they are read."""
    schema, samples = earlier.schema if earlier else None, []
    for X, y, weight, suffix in given:
        X, y = as_table_like(X), task.check(y, f"y{suffix}")
        if len(y) != X.shape[0]:
            raise ValueError(
                f"Found inconsistent numbers of samples: X{suffix} has {X.shape[0]} "
                f"rows and y{suffix} has {len(y)}."
            )
        weight = check_weight(weight, len(y), f"sample_weight{suffix}")
        if schema is None:
            named = variant.settings.categorical_features
            schema = Schema.fit(X, weight, named, variant.reads_untouched)
            variant.check(schema)
            if variant.settings.verbose:
                print(*schema.describe(), sep="\n")
        samples.append(Sample(schema.read(X), y, weight))
    assert schema is not None
    target = earlier.target if earlier else task.fit(samples[0])
    samples = task.weigh(target, samples)
    y = [target.encode(s, f"y{g.suffix}") for s, g in zip(samples, given, strict=True)]
    return Rows(schema, target, samples, np.hstack(y))


def split(rows: Rows, variant: Variant, loss: Loss, checkpoint: Checkpoint) -> Folds:
    """Settle which rows each network trains on, and which judge it."""
    train, *validation = rows.samples
    order = order_rows(
        train.table, rows.y[:, : len(train.y)], train.weight, checkpoint.seed
    )
    n_networks = checkpoint.n_networks or variant.n_networks(len(order.rows))
    if validation:
        return splitting.given_validation(order, validation[0].weight, n_networks)
    if not variant.holds_out:
        return splitting.no_validation(order, n_networks)
    return splitting.random_folds(order, rows.y, loss, n_networks)


def encode(
    rows: Rows, folds: Folds, variant: Variant, loss: Loss
) -> tuple[Encoder, list[Recipe], Data]:
    """Fit the features, size the branches to them, and make the views that those read."""
    kept, tables = folds.train[-1], [sample.table for sample in rows.samples]
    encoding = variant.encoding(loss.classifies)
    encoder, versions = fit_encoder(rows.schema, tables, rows.y, folds, encoding)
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
        len(rows.y),
        loss.classifies,
        len(folds.train) - 1,
        bool(folds.held),
    )
    recipes = variant.recipes(shape)
    # Rows that no network sees get the weight 1, which lets an unweighted fit skip weights.
    weight = np.where(folds.weight, folds.weight, 1)
    if variant.relative_weights:
        weight[kept] /= weight[kept].mean()
    names = sorted({recipe.view for recipe in recipes})
    views = encoder.encode(tables, names, versions)
    overlays = {
        name: encoder.overlays(name, rows.schema, versions)
        for name in names
        if versions
    }
    data = Data(
        views,
        rows.y,
        weight.astype(np.float32),
        loss,
        folds.train,
        folds.held,
        overlays,
    )
    return encoder, recipes, data


def grow(
    growth: Growth,
    run: Runner,
    watcher: Watcher,
    fitted: Callable[[], Fitted],
    started: float | None,
) -> None:
    """Run the stages. Unless ``started`` is None, print each with the time since."""
    watcher.begin(growth.max_stages)
    while not growth.done:
        watcher.begin_stage()
        growth.grow(run)
        if started is not None:
            print(_report.stage_line(growth, time.monotonic() - started))
        if watcher.end_stage(fitted):
            return
    growth.close(run)


def conclude(
    task: Task[Any],
    variant: Variant,
    rows: Rows,
    folds: Folds,
    encoder: Encoder,
    growth: Growth,
    checkpoint: Checkpoint,
) -> Fitted:
    """Return the best model so far, and what its held-out rows say about it."""
    if not np.isfinite(growth.branches[0].stages[0].train_loss).all():
        raise ValueError(
            "Training overflowed on the large values in X, y or sample_weight. "
            "Rescale them, or use scale=True."
        )
    held_out = None
    if growth.selection.held:
        sample = rows.samples[-1]
        judged, raw = folds.spread(*growth.selection.held)
        score = task.score(rows.target, raw, sample.y[judged], sample.weight[judged])
        held_out = HeldOut(len(sample.y), judged, raw, float(score))
    views = {view for committee in growth.committees for view in committee.views}
    stages = {branch.recipe.name: tuple(branch.stages) for branch in growth.branches}
    return Fitted(
        Model(rows.schema, encoder.only(views), rows.target, tuple(growth.committees)),
        Checkpoint(
            checkpoint.seed,
            len(folds.train) - 1,
            checkpoint.params,
            checkpoint.digest,
            stages if variant.settings.warm_start else {},
        ),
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
