"""The steps before growth: read, split and encode."""

from __future__ import annotations

import sys
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data import folds as splitting
from .._data import reading
from .._data.folds import Folds
from .._data.order import order_rows
from .._data.reading import Given, Rows
from .._data.schema import Schema
from .._data.splits import check_splits
from .._data.table import Table
from .._data.tasks import Targets, Task
from .._engine.data import Data
from .._engine.recipes import Recipe
from .._features.encoder import Encoder
from .._features.fitting import fit_encoder
from .._features.numbers import Standardised
from .._model import Checkpoint
from .._variants.base import Shape, Variant
from .._variants.resuming import Earlier
from .constraints import check_directions, input_signs

# Rows enough to tell how dense a view is, or whether X_val is on another scale.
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
    """Fit the features, size the branches to them, and make the views that those read."""
    kept = folds.train[-1]
    tables = [sample.table for sample in rows.samples]
    directions = check_directions(
        variant.settings.monotonic_cst, rows.schema, targets.loss
    )
    constrained = tuple(np.flatnonzero(directions).tolist())
    encoding = replace(variant.encoding(targets.loss.classifies), unmixed=constrained)
    encoder, versions = fit_encoder(rows.schema, tables, targets.y, folds, encoding)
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


def _shape(encoder: Encoder, table: Table, targets: Targets, folds: Folds) -> Shape:
    kept = folds.train[-1]
    some = encoder.transform(table.take(kept[:SOME_ROWS]), ["plain"], float, {})[
        "plain"
    ]
    n_inputs = n_values = some.shape[1]
    if encoder.views["plain"].sparse:
        n_values = min(some.nnz // some.shape[0], n_inputs - 1)
    return Shape(
        len(kept),
        n_inputs,
        n_values,
        len(targets.y),
        targets.loss.classifies,
        len(folds.train) - 1,
        bool(folds.held),
        table.numbers.shape[1],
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
