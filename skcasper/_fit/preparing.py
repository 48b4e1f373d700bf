"""The steps before growth: read, split and encode."""

from __future__ import annotations

import sys
import warnings
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from .. import _tuning as tuning
from .._data import folds as splitting
from .._data import reading
from .._data.folds import Folds
from .._data.order import order_rows
from .._data.reading import Given, Rows
from .._data.schema import Schema
from .._data.splits import check_splits
from .._data.table import Table
from .._data.tasks import Targets, Task
from .._encoding.encoder import Encoder, parts_of
from .._encoding.fitting import EncoderFitter
from .._encoding.operations import Ramp
from .._engine.branch import Recipe
from .._engine.data import Data, Overlay
from .._model import Checkpoint
from .._variants.base import Shape, Variant
from .._variants.resuming import Earlier
from .constraints import check_directions

# Rows enough to tell how dense a design is, or whether X_val is on another scale.
SOME_ROWS = 500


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
        # The output may be a file or a console that cannot spell every column's name.
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        text = "\n".join(rows.schema.describe())
        print(text.encode(encoding, "backslashreplace").decode(encoding))
    return rows


def split(
    rows: Rows, targets: Targets, variant: Variant, seed: int, earlier: Earlier | None
) -> Folds:
    """Settle which rows each network trains on, and which judge it."""
    weight, *validation = targets.weights
    asked = variant.settings.n_networks
    y = targets.y[:, : len(weight)]
    eligible = earlier.unseen if earlier else np.ones(len(weight), bool)
    table = rows.samples[0].table
    if rows.splits is not None:
        masks = check_splits(rows.splits, weight)
        apart = [eligible, *masks.reshape(-1, len(weight))]
        order = order_rows(table, y, weight, seed, rows.groups, apart)
        return splitting.given_splits(order, masks, asked, eligible)
    order = order_rows(table, y, weight, seed, rows.groups, [eligible])
    n_networks = variant.n_networks(len(order.rows))
    if validation:
        return splitting.given_validation(order, validation[0], n_networks)
    if not variant.holds_out:
        return splitting.no_validation(order, n_networks)
    strata = splitting.strata(y, targets.loss)
    if rows.groups is not None:
        n_groups = len(np.unique(rows.groups[order.rows]))
        if n_groups < max(asked or 0, 2):
            raise ValueError(
                f"groups has {n_groups} group(s) of positive weight, but the folds need "
                f"{max(asked or 0, 2)}."
            )
        n_networks = min(n_networks, n_groups)
    elif targets.loss.classifies:
        order = splitting.with_regions(order, table, strata)
    return splitting.random_folds(order, strata, targets.loss, n_networks, eligible)


def encode(
    rows: Rows,
    targets: Targets,
    folds: Folds,
    variant: Variant,
    earlier: Earlier | None,
) -> tuple[Encoder, list[Recipe], Data]:
    """Fit the features, size the branches to them, and make the designs that those read."""
    kept = folds.train[-1]
    tables = [sample.table for sample in rows.samples]
    directions = check_directions(
        variant.settings.monotonic_cst, rows.schema, targets.loss
    )
    few = variant.detailed and targets.loss.classifies
    fitter = EncoderFitter(
        rows.schema,
        tables,
        targets.y,
        folds,
        tuning.MARGIN if variant.settings.scale else None,
        variant.detailed,
        tuning.CLASSIFIER_INDICATORS if few else tuning.MAX_INDICATORS,
        np.flatnonzero(directions).tolist(),
    )
    encoder, versions = fitter.fit(), fitter.versions
    for table in tables[1:]:
        _warn_if_far(encoder, table)
    shape = _shape(encoder, tables[0], targets, folds)
    recipes = variant.recipes(shape)
    if earlier:
        recipes = variant.update_recipes(recipes, shape, earlier)
        encoder = encoder | earlier.model.encoder
    if rows.groups is not None or rows.splits is not None:
        recipes = [replace(recipe, refit="always") for recipe in recipes]

    weight = folds.weight.copy()
    if variant.relative_weights:
        weight[kept] /= weight[kept].mean()
    # Rows that no network sees get the weight 1, which lets an unweighted fit skip weights.
    weight = np.where(weight, weight, 1).astype(np.float32)
    names = sorted({recipe.design for recipe in recipes})
    designs = encoder.encode(tables, names, versions)
    overlays = {
        name: [
            Overlay(columns, versions[step].reshape(-1, versions[step].shape[-1]))
            for step, columns in encoder.places(name).items()
            if step in versions
        ]
        for name in names
        if versions
    }
    signs = {
        name: encoder.signs(name, directions) for name in names if directions.any()
    }
    data = Data(
        designs,
        targets.y,
        weight,
        targets.loss,
        folds.train,
        folds.val,
        overlays,
        signs,
    )
    return encoder, recipes, data


def _shape(encoder: Encoder, table: Table, targets: Targets, folds: Folds) -> Shape:
    kept = folds.train[-1]
    known = parts_of(table.take(kept[:SOME_ROWS]))
    [some] = encoder.transform(known, ["plain"], float).values()
    n_inputs = n_values = some.shape[1]
    if encoder.designs["plain"].sparse:
        n_values = min(some.nnz // some.shape[0], n_inputs - 1)
    return Shape(
        len(kept),
        n_inputs,
        n_values,
        len(targets.y),
        targets.loss.classifies,
        len(folds.train) - 1,
        bool(folds.val),
        table.numbers.shape[1],
    )


def _warn_if_far(encoder: Encoder, table: Table) -> None:
    step = encoder.steps.get("scaled")
    if step is None:
        return
    z = encoder.values("scaled", parts_of(table.take(slice(SOME_ROWS))))
    scaling = cast(Ramp, step.operation)
    outside = (z <= scaling.low) | (z >= scaling.high)
    if outside.size > 1 and outside.mean() > 0.5:
        warnings.warn(
            "Most values of X_val lie far outside the range of X. In a Pipeline, pass "
            "transform_input=['X_val'] so that both go through the same steps.",
            UserWarning,
            stacklevel=5,
        )
