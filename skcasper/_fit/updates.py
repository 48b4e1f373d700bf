"""What a warm start and ``partial_fit`` make of the model that is there."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.hashes import beyond, row_hashes
from .._data.replay import Replay, cells_of
from .._data.targets import Classes
from .._data.tasks import Task
from .._encoding.encoder import parts_of
from .._model import Checkpoint, Model
from .._table.frames import as_table_like
from .._table.table import Sample
from .._variants.base import Variant
from .._variants.resuming import Previous
from .arguments import Given, read_samples, splits_of
from .pipeline import Fit, Fitted, Watcher, fit

# New networks cannot beat a model of a long stream that has learnt this many times their
# rows, unless this share of the new rows has levels that the others lack.
MAX_HEAD_START, MIN_LATE_LEVELS = 3, 0.01
# Rows can validate a classifier if they have more than this share of its classes.
MIN_CLASSES_SHOWN = 0.5


def warm_start(
    task: Task[Any],
    variant: Variant,
    given: list[Given],
    model: Model[Any],
    checkpoint: Checkpoint,
    watcher: Watcher,
) -> Fitted:
    """Fit again. The model counts only if it has learnt rows that are not given."""
    schema, samples = read_samples(task, variant, given, model.schema)
    train = samples[0]
    known = checkpoint.seen
    counted = train.weight > 0
    n_levels = [len(category.levels) for category in model.schema.categories]
    n_levels += [0] * (len(schema.categories) - len(n_levels))
    hashes = row_hashes(train, n_levels)
    if known is None:
        covered = _has_same_means(model, task, train)
        known = hashes[:0]
    else:
        n_given = int(np.sum(~beyond(known, np.sort(hashes[counted]))))
        covered = n_given >= checkpoint.n_rows
    if covered:
        return fit(task, variant, given, checkpoint, watcher)

    unseen = counted.copy()
    unseen[counted] = beyond(hashes[counted], known)
    adapted = Previous.adapted(model, schema, task.extend(model.target, train))
    lacking = _lacks_classes(model, train)
    previous = Previous(adapted, unseen, checkpoint.n_rows, not lacking)
    splits = splits_of(variant.settings.cv, task, given[0].X, train.y, given[0].groups)
    fitted = Fit(task, variant, schema, samples, splits, checkpoint, previous).run(
        watcher
    )
    if not fitted.learnt:
        if "oob_score_" not in fitted.attributes:
            cause = f"Only {unseen.sum()} of these rows are new to the model, too few"
            if lacking:
                cause = "These rows have too few of the model's classes"
            warnings.warn(
                f"{cause} to show a better one, so it stays as it was, whatever parameters "
                "have changed. To learn these rows alone, fit with warm_start=False.",
                UserWarning,
                stacklevel=4,
            )
        return fitted
    seen = np.sort(np.r_[known, row_hashes(train)[unseen]])
    return fitted._replace(checkpoint=replace(fitted.checkpoint, seen=seen))


def _lacks_classes(model: Model[Any], sample: Sample) -> bool:
    """Say whether rows lack so many classes that they would favour forgetting those."""
    target = model.target
    if not isinstance(target, Classes) or target.multilabel:
        return False
    shown = np.isin(target.classes[target.learnt], sample.y[sample.weight > 0])
    return bool(shown.mean() <= MIN_CLASSES_SHOWN)


def _has_same_means(model: Model[Any], task: Task[Any], train: Sample) -> bool:
    """Recognise the training rows of a model that has no hashes of them."""
    step = model.encoder.steps.get("scaled")
    if step is None:
        return False
    [(_, _, weight, _)] = task.weigh(task.extend(model.target, train), [train])
    z = model.encoder.values("scaled", parts_of(train.table))
    gaps = step.operation(np.full((1, z.shape[1]), np.nan))
    return np.allclose(np.average(z, axis=0, weights=weight), gaps, 1e-9, 1e-9)


def partial_fit(
    task: Task[Any],
    variant: Variant,
    given: Given,
    model: Model[Any] | None,
    checkpoint: Checkpoint,
    watcher: Watcher,
) -> Fitted | tuple[Model[Any], Checkpoint]:
    """Add a batch to the replay sample, and learn from that if it is due.

    While the sample has every row, that is a new fit. Afterwards the model goes on.
    """
    given = given._replace(X=as_table_like(given.X))
    before, old = checkpoint.replay, model.schema if model else None
    schema, [batch] = read_samples(task, variant, [given], old, final=False)
    cells = {}
    if variant.settings.categorical_features is not None and not schema.complete:
        cells = cells_of(given.X, schema, before.cells if before else ())
    replay = Replay.of(batch, not model, cells)
    if before and old:
        replay = before.then(replay, old)
    previous = None
    if model:
        target = task.extend(model.target, batch)
        # Refuse targets that could not be learnt later.
        task.encode(target, task.weigh(target, [batch]))
        if not replay.due and target.n_outputs == model.target.n_outputs:
            return replace(model, schema=schema), replace(checkpoint, replay=replay)
        task = task.knowing(target)
        schema, replay = replay.reread(schema)
        variant.check(schema)
        if not replay.complete:
            adapted = Previous.adapted(
                model, schema, task.extend(target, replay.sample)
            )
            thorough = _is_thorough(replay, max(checkpoint.n_rows, replay.n_streamed))
            comparable = not _lacks_classes(model, replay.sample)
            previous = Previous(
                adapted, replay.unseen, checkpoint.n_rows, comparable, thorough
            )

    sample = replay.sample
    splits = splits_of(variant.settings.cv, task, sample.weight, sample.y, None)
    fitted = Fit(task, variant, schema, [sample], splits, checkpoint, previous).run(
        watcher
    )
    replay = replay.tried(fitted.learnt, checkpoint.seed)
    return fitted._replace(checkpoint=replace(fitted.checkpoint, replay=replay))


def _is_thorough(replay: Replay, n_learnt: int) -> bool:
    if len(replay.y) < replay.capacity or n_learnt < MAX_HEAD_START * len(replay.y):
        return True
    new = replay.codes[replay.unseen].T
    old = replay.codes[~replay.unseen].T
    late = (np.isin(*pair, invert=True).mean() for pair in zip(new, old, strict=True))
    return max(late, default=0) >= MIN_LATE_LEVELS
