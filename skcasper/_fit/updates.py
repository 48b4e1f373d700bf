"""What a warm start and ``partial_fit`` make of the model that is there."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.hashes import are_new, beyond, row_hashes
from .._data.rehearsal import (
    fit_quantiles,
    lie_within,
    merged_quantiles,
    rows_elsewhere,
)
from .._data.replay import Replay, cells_of
from .._data.tasks import Task
from .._model import Checkpoint, Model
from .._table.frames import as_table_like
from .._table.table import Sample, Table, joined
from .._variants.base import Variant
from .._variants.resuming import Previous
from .arguments import Given, read_samples, splits_of
from .finalising import Fitted
from .pipeline import Fit, Watcher, fit

# The rows drawn for rehearsal: so many for each new one, within these bounds.
REHEARSAL_FACTOR, REHEARSAL_BOUNDS = 3, (1000, 20_000)
# So many new rows where the earlier ones lay can show that those no longer hold.
MIN_CONTRADICTING = 10
# Rows of one class, whose constant has less log loss than this, contradict nothing.
MIN_CLASS_LOSS = 0.01
# A stream remembers the hashes of this many times the rows that its replay buffer holds.
SEEN_PER_REPLAYED = 20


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
    counted, hashes = train.weight > 0, _hashes(train, model)
    known = hashes[:0] if checkpoint.seen is None else checkpoint.seen
    n_given = np.sum(~beyond(known, np.sort(hashes[counted])))
    if checkpoint.seen is None or n_given >= checkpoint.n_rows:
        return fit(task, variant, given, checkpoint, watcher)

    unseen = counted & are_new(hashes, known)
    splits = splits_of(variant.settings.cv, task, given[0].X, train.y, given[0].groups)
    fitted = _update(
        Fit(task, variant, schema, samples, splits, checkpoint), model, unseen, watcher
    )
    if not fitted.learnt and "oob_score_" not in fitted.attributes:
        warnings.warn(
            f"Only {unseen.sum()} of these rows are new to the model, too few to show a "
            "better one, so it stays as it was, whatever parameters have changed. To "
            "learn these rows alone, fit with warm_start=False.",
            UserWarning,
            stacklevel=4,
        )
    return fitted


def _hashes(sample: Sample, model: Model[Any]) -> np.ndarray:
    """Hash rows as the model would have, which may know fewer levels and categories."""
    n_levels = _n_levels(model)
    return row_hashes(
        sample, n_levels + [0] * (sample.table.codes.shape[1] - len(n_levels))
    )


def _n_levels(model: Model[Any]) -> list[int]:
    return [len(category.levels) for category in model.schema.categories]


def _update(
    plain: Fit,
    model: Model[Any],
    unseen: np.ndarray,
    watcher: Watcher,
    thorough: bool = True,
    rehearses: bool = True,
) -> Fitted:
    """Run a fit with the model as a start and a candidate, compared on ``unseen`` rows."""
    task, checkpoint, (train, *validation) = plain.task, plain.checkpoint, plain.samples
    sample = train
    if rehearses and unseen.any() and not _is_contradicted(plain, model, unseen):
        sample = _rehearsed(plain, model)
    n_rehearsed = len(sample.y) - len(train.y)
    adapted = Previous.adapted(model, plain.schema, task.extend(model.target, sample))
    previous = Previous(adapted, unseen, checkpoint.n_rows, n_rehearsed, thorough)
    fitted = replace(plain, samples=[sample, *validation], previous=previous).run(
        watcher
    )
    if not fitted.learnt:
        return fitted

    n_rows = checkpoint.n_rows + int(unseen.sum())
    seen = row_hashes(train)[unseen]
    seen = np.sort(seen if checkpoint.seen is None else np.r_[checkpoint.seen, seen])
    stream = np.random.default_rng(checkpoint.seed)
    quantiles = checkpoint.quantiles
    if unseen.any():
        new = fit_quantiles(train.table, stream.permutation(np.flatnonzero(unseen)))
        quantiles = merged_quantiles(quantiles, new, unseen.sum() / n_rows)
    checkpoint = replace(
        fitted.checkpoint, seen=seen, n_rows=n_rows, quantiles=quantiles
    )
    return fitted._replace(checkpoint=checkpoint)


def _is_contradicted(plain: Fit, model: Model[Any], unseen: np.ndarray) -> bool:
    """Say whether the model is worse than a constant on new rows that are like the old."""
    task, train = plain.task, plain.samples[0]
    target = task.extend(model.target, train)
    y = task.encode(target, [train])
    within = lie_within(train.table, plain.checkpoint.quantiles, _n_levels(model))
    (rows,) = np.nonzero(unseen & within)
    if len(rows) < max(MIN_CONTRADICTING, unseen.sum() / 10):
        return False
    y, weight = y[:, rows], train.weight[rows]
    loss = task.loss_for(target, y, False)
    raw = Previous.adapted(model, plain.schema, target).raw(train.table, rows).T
    constant = np.broadcast_to(loss.constant(y, weight)[:, None], raw.shape)
    ours, rival = (np.average(loss.value(own, y), 0, weight) for own in (raw, constant))
    return bool(ours > rival > MIN_CLASS_LOSS * loss.classifies)


def _rehearsed(plain: Fit, model: Model[Any]) -> Sample:
    """Return the training rows, and after them made-up ones from where they do not lie."""
    train, checkpoint = plain.samples[0], plain.checkpoint
    (rows,) = np.nonzero(train.weight)
    stream = np.random.default_rng([checkpoint.seed, checkpoint.n_rows])
    n_draws = min(
        int(np.clip(REHEARSAL_FACTOR * len(rows), *REHEARSAL_BOUNDS)), checkpoint.n_rows
    )
    table = rows_elsewhere(
        train.table.take(rows), checkpoint.quantiles, _n_levels(model), n_draws, stream
    )
    if not (n_rows := table.n_rows):
        return train
    y = plain.task.draw(model.target, model.raw(table, np.arange(n_rows)), stream)
    groups = train.groups
    if groups is not None:
        groups = np.r_[groups, groups.max() + 1 + np.arange(n_rows)]
    return Sample(
        Table(
            *(joined(list(pair), 0) for pair in zip(train.table, table, strict=True))
        ),
        np.concatenate([train.y, y.reshape(-1, *train.y.shape[1:])]),
        np.r_[train.weight, np.full(n_rows, train.weight[rows].mean())],
        groups,
    )


def partial_fit(
    task: Task[Any],
    variant: Variant,
    given: Given,
    model: Model[Any] | None,
    checkpoint: Checkpoint,
    watcher: Watcher,
) -> Fitted | tuple[Model[Any], Checkpoint]:
    """Add a batch to the replay buffer, and learn from that if it is due.

    New networks grow when the stream has grown by half or shows something new. While the
    buffer has every row, that is a new fit. In between, the model trains on briefly.
    """
    given = given._replace(X=as_table_like(given.X))
    before, old = checkpoint.replay, model.schema if model else None
    schema, [batch] = read_samples(task, variant, [given], old, final=False)
    cells = {}
    if variant.settings.categorical_features is not None and not schema.complete:
        cells = cells_of(given.X, schema, before.cells if before else ())
    if model:
        target = task.extend(model.target, batch)
        # Refuse targets that could not be learnt later.
        task.encode(target, task.weigh(target, [batch]))
        task = task.knowing(target)
    replay = Replay.of(batch, not model, cells)
    if before and old:
        replay = before.then(replay, old)
    thorough = True
    if model:
        late_classes = target.n_outputs != model.target.n_outputs
        if not (replay.due or late_classes):
            return replace(model, schema=schema), replace(checkpoint, replay=replay)
        thorough = late_classes or replay.has_grown or replay.has_late_levels
        if thorough:
            schema, replay = replay.reread(schema)
            variant.check(schema)

    sample = replay.sample
    splits = splits_of(variant.settings.cv, task, sample.weight, sample.y, None)
    plain = Fit(task, variant, schema, [sample], splits, checkpoint)
    if not model or (thorough and replay.complete):
        fitted = plain.run(watcher)
    elif (
        unseen := replay.unseen & are_new(_hashes(sample, model), checkpoint.seen)
    ).any():
        fitted = _update(plain, model, unseen, watcher, thorough, not replay.complete)
    else:
        replay = replay.tried(False, checkpoint.seed)
        return replace(model, schema=schema), replace(checkpoint, replay=replay)
    replay, seen = replay.tried(fitted.learnt, checkpoint.seed), fitted.checkpoint.seen
    if seen is not None:
        seen = seen[:: -(-len(seen) // (SEEN_PER_REPLAYED * replay.capacity))]
    return fitted._replace(
        checkpoint=replace(fitted.checkpoint, replay=replay, seen=seen)
    )
