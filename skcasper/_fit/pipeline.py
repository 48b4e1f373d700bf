"""A fit from end to end: split, encode, grow and finalise."""

import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import joblib
import numpy as np
from scipy import sparse

from .. import _tuning as tuning
from .._data.checks import check_measured
from .._data.duplicates import order_rows
from .._data.folds import (
    Folds,
    check_splits,
    given_splits,
    given_validation,
    no_validation,
    random_folds,
    strata,
    with_regions,
)
from .._data.tasks import Task
from .._data.time_order import look_ahead
from .._encoding.encoder import Encoder, parts_of
from .._encoding.fitting import EncoderFitter
from .._encoding.operations import Ramp
from .._engine.branch import Recipe
from .._engine.data import Data
from .._engine.growth import Growth
from .._engine.selection import Selection, ValidationScores
from .._engine.solver import Job
from .._engine.threads import single_threaded
from .._engine.workers import Outcome, Workers, n_rounds
from .._model import Checkpoint
from .._table.schema import Schema
from .._table.table import Sample, Table
from .._variants.base import Problem, Shape, Variant
from .._variants.resuming import Previous
from .arguments import Given, check_directions, read_samples, splits_of
from .finalising import Fitted, calibrate, finalise
from .report import stage_line

# Rows enough to tell how dense a design matrix is, or whether X_val is on another scale.
PROBED_ROWS = 500
# The share of max_time that a backtest may take.
BACKTEST_SHARE = 0.4


class Watcher:
    """Is told how a fit goes. This one does nothing with it."""

    def begin(self, max_stages: int) -> None: ...

    def begin_stage(self, n_rounds: int) -> None: ...

    def end_round(self) -> None: ...

    def end_stage(self, fitted: Callable[[], Fitted]) -> bool:
        """Return whether growth should stop."""
        return False


@dataclass
class Fit:
    """One fit of rows that have been read. It changes none of its arguments.

    Attributes
    ----------
    task : Task
    variant : Variant
    schema : Schema
    samples : list of Sample
        The training rows, and any validation rows.
    splits : iterable of pairs of index arrays, or None
        Those of the parameter ``cv``.
    checkpoint : Checkpoint
        That of the last fit, or a new one with only a seed and the parameters.
    previous : Previous or None
        A model to go on from, which stays unless the rows show a better one.
    """

    task: Task[Any]
    variant: Variant
    schema: Schema
    samples: list[Sample]
    splits: Iterable[Any] | None
    checkpoint: Checkpoint
    previous: Previous | None = None

    @single_threaded()
    def run(self, watcher: Watcher) -> Fitted:
        task, previous = self.task, self.previous
        self.target = previous.model.target if previous else task.fit(self.samples[0])
        weighed = task.weigh(self.target, self.samples)
        self.y = task.encode(self.target, weighed)
        self.loss = task.loss_for(self.target, self.y, self.variant.detailed)
        self.tables = [sample.table for sample in self.samples]
        self.weights = [sample.weight for sample in weighed]

        masks, backtest = self._masks(), None
        ahead = masks is not None and not previous
        if (
            ahead
            and look_ahead(masks, self.schema, self.tables[0])
            and self.variant.detailed
        ):
            backtest, masks = self._backtest(masks), None
        self._prepare(masks, self.variant.deadline)
        scores = calibrate(self) if self._grow(watcher) else self.scores()
        if backtest:
            self.folds, scores = backtest
        return finalise(self, scores)

    @property
    def n_rehearsed(self) -> int:
        return self.previous.n_rehearsed if self.previous else 0

    def _masks(self) -> Any:
        """Return any result of `check_splits`. Rehearsed rows train in every split."""
        if self.splits is None:
            return None
        n_given = self.tables[0].n_rows - self.n_rehearsed
        masks = check_splits(self.splits, self.weights[0][:n_given])
        rehearsed = np.full((len(masks), 2, self.n_rehearsed), [[True], [False]])
        return np.dstack([masks, rehearsed])

    def _prepare(self, masks: np.ndarray | None, deadline: float) -> None:
        self.folds = self._split(masks, *self.weights)
        self.growth = Growth(self._start(*self._encode(masks is not None)), deadline)

    def _backtest(
        self, masks: np.ndarray | None
    ) -> tuple[Folds, ValidationScores | None]:
        """Grow on splits in time, only to see how well the future is predicted.

        Their networks know too little of the past to size or weigh the model: one that has
        seen half a year knows no seasons.
        """
        started, deadline = self.variant.started, self.variant.deadline
        self._prepare(masks, started + BACKTEST_SHARE * (deadline - started))
        self._grow(Watcher(), refits=False)
        return self.folds, self.scores()

    def scores(self) -> ValidationScores | None:
        """Return the best model's raw scores for any validation rows."""
        return self.growth.selection.validation_scores()

    def _split(
        self,
        masks: np.ndarray | None,
        weight: np.ndarray,
        val_weight: np.ndarray | None = None,
    ) -> Folds:
        """Return training and validation indices for each network."""
        table, _, _, groups = self.samples[0]
        variant, seed = self.variant, self.checkpoint.seed
        asked = variant.settings.n_networks
        y = _without_gaps(self.y[:, : len(weight)])
        eligible = (
            self.previous.eligible if self.previous else np.ones(len(weight), bool)
        )
        if masks is not None:
            apart = [eligible, *masks.reshape(-1, len(weight))]
            order = order_rows(table, y, weight, seed, groups, apart)
            return given_splits(order, masks, asked, eligible)
        order = order_rows(table, y, weight, seed, groups, [eligible])
        n_networks = variant.n_networks(len(order.rows))
        if val_weight is not None:
            return given_validation(order, val_weight, n_networks)
        if not variant.holds_out:
            return no_validation(order, n_networks)
        kinds = strata(y, self.loss)
        if groups is not None:
            n_groups = len(np.unique(groups[order.rows]))
            if n_groups < max(asked or 0, 2):
                raise ValueError(
                    f"groups has {n_groups} group(s) of positive weight, but the folds "
                    f"need {max(asked or 0, 2)}."
                )
            n_networks = min(n_networks, n_groups)
        elif self.loss.classifies:
            order = with_regions(order, table, kinds)
        min_folds = variant.min_folds(len(order.rows))
        return random_folds(order, kinds, self.loss, n_networks, eligible, min_folds)

    def _encode(self, on_splits: bool) -> tuple[list[Recipe], Data]:
        """Fit the encoder, size the branches to it, and make the matrices they read."""
        variant, folds = self.variant, self.folds
        settings = variant.settings
        directions = check_directions(settings.monotonic_cst, self.schema, self.loss)
        fitter = EncoderFitter(
            self.schema,
            self.tables,
            _without_gaps(self.y),
            folds,
            tuning.MARGIN if settings.scale else None,
            variant.detailed,
            tuning.N_INDICATORS if variant.detailed else tuning.MAX_INDICATORS,
            np.flatnonzero(directions).tolist(),
        )
        self.encoder = fitter.fit()
        for table in self.tables[1:]:
            _warn_if_far(self.encoder, table)
        shape = self._shape()
        recipes = variant.recipes(shape)
        if self.previous:
            recipes = variant.update_recipes(recipes, shape, self.previous)
            self.encoder |= self.previous.model.encoder
        if self.samples[0].groups is not None or on_splits:
            recipes = [replace(recipe, refit="always") for recipe in recipes]

        weight = folds.weight.copy()
        if variant.relative_weights:
            weight[folds.train[-1]] /= weight[folds.train[-1]].mean()
        # Rows that no network sees get the weight 1, so an unweighted fit can skip weights.
        weight = np.where(weight, weight, 1).astype(np.float32)
        encoder, versions = self.encoder, fitter.versions
        names = sorted({recipe.design for recipe in recipes})
        return recipes, Data(
            encoder.encode(self.tables, names, versions),
            self.y,
            weight,
            self.loss,
            folds.train,
            folds.val,
            {name: encoder.overlays(name, versions) for name in names if versions},
            {
                name: encoder.signs(name, directions)
                for name in names
                if directions.any()
            },
            encoder.encode_levels(self.tables, names),
        )

    def _shape(self) -> Shape:
        table, kept = self.tables[0], self.folds.train[-1]
        known = parts_of(table.take(kept[:PROBED_ROWS]))
        [some] = self.encoder.transform(known, ["plain"], float).values()
        n_inputs = n_values = some.shape[1]
        if sparse.issparse(some):
            n_values = min(some.nnz // some.shape[0], n_inputs - 1)
        return Shape(
            len(kept),
            n_inputs,
            n_values,
            len(self.y),
            self.loss.classifies,
            len(self.folds.train) - 1,
            bool(self.folds.val),
            table.numbers.shape[1],
        )

    def _start(self, recipes: list[Recipe], data: Data) -> Selection:
        """Return the branches, ready for their first stage, under their selection rule."""
        variant, checkpoint = self.variant, self.checkpoint
        origin = data, variant.identity, checkpoint.seed
        digest = joblib.hash(origin) if variant.settings.warm_start else ""
        if not digest or digest != checkpoint.digest:
            self.checkpoint = replace(checkpoint, digest=digest, stages={}, first=None)
        problem = Problem(
            data,
            {design: self.encoder.layout(design) for design in data.designs},
            self.target,
            len(self.samples[0].y),
            self.checkpoint,
        )
        if not self.previous:
            return variant.start(problem, recipes)
        table = self.tables[-1]
        baseline = self.previous.baseline(
            table, data.val, len(data.weight) - table.n_rows
        )
        return variant.resume(problem, recipes, self.previous, baseline)

    def _grow(self, watcher: Watcher, refits: bool = True) -> bool:
        """Run the stages and the refit. Return False if the watcher stopped them."""
        growth, settings = self.growth, self.variant.settings
        watcher.begin(growth.max_stages)
        with Workers(growth.branches[0].data, settings.n_jobs) as workers:
            while not growth.done:
                jobs = growth.next_jobs()
                watcher.begin_stage(n_rounds(jobs))
                growth.grow(jobs, partial(self._run, workers, watcher.end_round))
                if not np.isfinite(growth.branches[0].stages[0].train_loss).all():
                    raise ValueError(
                        "Training overflowed on the large values in X, y or sample_weight. "
                        "Rescale them, or use scale=True."
                    )
                if settings.verbose:
                    print(
                        stage_line(growth, time.perf_counter() - self.variant.started)
                    )
                if watcher.end_stage(lambda: finalise(self, self.scores())):
                    return False
            if refits:
                growth.refit(partial(self._run, workers, lambda: None))
        return True

    def _run(
        self,
        workers: Workers,
        notify: Callable[[], None],
        jobs: Sequence[Job],
        seconds: float,
    ) -> list[list[Outcome]]:
        """Train some jobs, and report now and then if that takes long."""

        def on_round(done: float) -> None:
            notify()
            if self.variant.settings.verbose:
                seconds = time.perf_counter() - self.variant.started
                print(f"[training, {seconds:.1f} s] {done:.0%}", flush=True)

        return workers.run(jobs, seconds, on_round)


def fit(
    task: Task[Any],
    variant: Variant,
    given: list[Given],
    checkpoint: Checkpoint,
    watcher: Watcher,
) -> Fitted:
    """Fit a new model to training rows and any validation rows."""
    schema, samples = read_samples(task, variant, given, None)
    check_measured(given[0].y, samples[0].y, samples[0].weight)
    splits = splits_of(
        variant.settings.cv, task, given[0].X, samples[0].y, given[0].groups
    )
    return Fit(task, variant, schema, samples, splits, checkpoint).run(watcher)


def _without_gaps(y: np.ndarray) -> np.ndarray:
    """Put an output's mean where it was not measured, for ordering and encoding rows."""
    gaps = np.isnan(y)
    if not gaps.any():
        return y
    means = np.nansum(y, axis=1, dtype=float) / np.sum(~gaps, axis=1).clip(1)
    return np.where(gaps, means[:, None].astype(y.dtype), y)


def _warn_if_far(encoder: Encoder, table: Table) -> None:
    step = encoder.steps.get("scaled")
    if step is None:
        return
    z = encoder.values("scaled", parts_of(table.take(slice(PROBED_ROWS))))
    scaling = cast(Ramp, step.operation)
    outside = (z <= scaling.low) | (z >= scaling.high)
    if outside.size > 1 and outside.mean() > 0.5:
        warnings.warn(
            "Most values of X_val lie far outside the range of X. In a Pipeline, pass "
            "transform_input=['X_val'] so that both go through the same steps.",
            UserWarning,
            stacklevel=5,
        )
