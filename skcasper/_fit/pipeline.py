"""A fit from end to end: read, split, encode, grow and calibrate."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import joblib
import numpy as np

from .._data.reading import Given, Rows
from .._data.tasks import Task
from .._engine.growth import Growth
from .._engine.threads import single_threaded
from .._engine.workers import workers
from .._model import Checkpoint
from .._variants.base import Problem, Variant
from .._variants.resuming import Earlier
from .concluding import Fitted, calibrate, conclude
from .preparing import Setup, encode, read, split
from .report import stage_line


class Watcher(Protocol):
    """Is told how a fit goes."""

    def begin(self, max_stages: int) -> None: ...

    def begin_stage(self) -> None: ...

    def end_stage(self, fitted: Callable[[], Fitted]) -> bool:
        """Return whether growth should stop."""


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
    origin = data, variant.identity, checkpoint.seed
    digest = joblib.hash(origin) if variant.settings.warm_start else ""
    if not digest or digest != checkpoint.digest:
        checkpoint = replace(checkpoint, digest=digest, stages={}, first=None)
    problem = Problem(
        data,
        {design: encoder.layout(design) for design in data.designs},
        target,
        len(rows.samples[0].y),
        checkpoint.seed,
        checkpoint.first,
        checkpoint.stages,
    )
    if earlier:
        judged = rows.samples[-1].table
        baseline = earlier.baseline(judged, data.val, len(data.weight) - judged.n_rows)
        selection = variant.resume(problem, recipes, earlier, baseline)
    else:
        selection = variant.start(problem, recipes)
    setup = Setup(task, variant, rows, targets, folds, encoder, checkpoint, earlier)
    growth = Growth(selection, variant.deadline)

    def so_far() -> Fitted:
        return conclude(setup, growth, selection.held_out())

    if not grow(growth, variant, watcher, so_far):
        return so_far()
    return conclude(setup, growth, calibrate(setup, growth))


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
                print(stage_line(growth, time.perf_counter() - variant.started))
            if watcher.end_stage(fitted):
                return False
        growth.close(run)
    return True
