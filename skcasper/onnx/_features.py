"""A converter for each kind of feature.

It is given the `GraphTable` or the joined outputs of the feature's sources, and returns
the feature's outputs in float64, or in int64 if they are keys.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import cache, singledispatch
from typing import Any

import numpy as np

from .._data.table import MISSING
from .._features.base import Feature
from .._features.categories import AVERAGE, Indicators
from .._features.dates import Calendar
from .._features.effects import CategoryKeys, Effects, NumberKeys
from .._features.encoder import Encoder
from .._features.imputation import Imputed
from .._features.numbers import Filled, Gaps, Numbers, Standardised, Tails, Untouched
from .._features.shapes import PiecewiseLinear, Unskewed, Whitened
from .._features.sparse import SparseGaps, SparseNumbers
from .._features.text import Text
from ._dates import place_in_cycle
from ._graph import Graph
from ._table import GraphTable


def encode(
    op: Graph, encoder: Encoder, table: GraphTable, views: Collection[str]
) -> dict[str, str]:
    """Return some views, each of shape (n_rows, n_inputs)."""

    @cache
    def values(name: str) -> str:
        step = encoder.steps[name]
        given = op.join(list(map(values, step.sources))) if step.sources else table
        return convert(step.feature, op, given)

    return {
        name: op.join([table.ones, *map(values, encoder.views[name].steps)])
        for name in sorted(views)
    }


@singledispatch
def convert(feature: Feature, op: Graph, given: Any) -> str:
    raise NotImplementedError(f"{type(feature).__name__} has no ONNX converter.")


@convert.register
def _untouched(feature: Untouched, op: Graph, given: GraphTable) -> str:
    return given.numbers(np.arange(len(given.schema.number_columns)))


@convert.register
def _numbers(feature: Numbers, op: Graph, given: GraphTable) -> str:
    return given.numbers(feature.slots)


@convert.register
def _gaps(feature: Gaps | SparseGaps, op: Graph, given: GraphTable) -> str:
    return op.cast(op("IsNaN", given.numbers(feature.slots)))


@convert.register
def _sparse_numbers(feature: SparseNumbers, op: Graph, given: GraphTable) -> str:
    scaled = op("Div", given.numbers(feature.slots), feature.scale)
    return op.at_gaps(scaled, 0.0, op.clip(scaled, -feature.bound, feature.bound))


@convert.register
def _calendar(feature: Calendar, op: Graph, given: GraphTable) -> str:
    pairs = zip(feature.slots, feature.cycles, strict=True)
    return op.join([place_in_cycle(op, name, given.numbers([i])) for i, name in pairs])


@convert.register
def _filled(feature: Filled, op: Graph, given: str) -> str:
    return op.at_gaps(given, feature.means, given)


@convert.register
def _imputed(feature: Imputed, op: Graph, given: str) -> str:
    out = given
    bounded = op.at_gaps(given, given, op.clip(given, feature.low, feature.high))
    for proxies, slope, intercept in zip(
        feature.proxies, feature.slope, feature.intercept, strict=True
    ):
        fill = op("Add", op("Mul", op.columns(bounded, proxies), slope), intercept)
        out = op.at_gaps(out, fill, out)
    return out


@convert.register
def _standardised(feature: Standardised, op: Graph, given: str) -> str:
    centred = op("Sub", op.clip(given, feature.low, feature.high), feature.centre)
    return op.at_gaps(given, 0.0, op("Div", centred, feature.scale))


@convert.register
def _tails(feature: Tails, op: Graph, given: str) -> str:
    past = op("Sub", op.columns(given, feature.sources), feature.start)
    past = op("Mul", past, feature.slope)
    return op.at_gaps(past, 0.0, op.clip(past, 0.0, feature.height))


@convert.register
def _unskewed(feature: Unskewed, op: Graph, given: str) -> str:
    shifted = op("Mul", op("Sub", given, feature.pivot), feature.stretch)
    size = op("Log", op("Add", op("Abs", shifted), 1.0))
    shifted = op("Mul", op("Sign", shifted), size)
    return op("Div", op("Sub", shifted, feature.centre), feature.scale)


@convert.register
def _piecewise_linear(feature: PiecewiseLinear, op: Graph, given: str) -> str:
    past = op("Sub", op.columns(given, feature.sources), feature.start)
    pieces = op.clip(op("Mul", past, feature.slope), 0.0, 1.0)
    return op("Mul", op("Sub", pieces, feature.mean), feature.height)


@convert.register
def _whitened(feature: Whitened, op: Graph, given: str) -> str:
    return op("MatMul", given, feature.matrix)


def _rows(op: Graph, table: Any, codes: str) -> str:
    """Return a row of a table for each code, or its last for a code past the end."""
    codes = op("Min", op("Reshape", codes, [-1]), len(table) - 1)
    return op("Gather", table, codes)


@convert.register
def _indicators(feature: Indicators, op: Graph, given: GraphTable) -> str:
    parts = []
    for place, levels in enumerate(feature.columns):
        if width := len(levels.labels):
            slots = np.where(levels.slots == AVERAGE, width, levels.slots)
            rows = np.vstack([np.eye(width), levels.shares])
            parts.append(op("Gather", rows, _rows(op, slots, given.codes(place))))
    return op.join(parts)


@convert.register
def _category_keys(feature: CategoryKeys, op: Graph, given: GraphTable) -> str:
    return op.join([given.codes(place) for place in feature.places.tolist()])


@convert.register
def _number_keys(feature: NumberKeys, op: Graph, given: str) -> str:
    parts = []
    for place, values in zip(feature.places, feature.values, strict=True):
        column = op.columns(given, [place])
        codes = 1 + np.arange(len(values))
        found = op.look_up(values, codes, column, default=1 + len(values))
        parts.append(op.at_gaps(column, MISSING, found))
    return op.join(parts)


@convert.register
def _effects(feature: Effects, op: Graph, given: str) -> str:
    tables = enumerate(feature.tables)
    return op.join([_rows(op, table, op.columns(given, [i])) for i, table in tables])


@convert.register
def _text(feature: Text, op: Graph, given: GraphTable) -> str:
    given.refuse(
        given.schema.text_columns[feature.place],
        "the model reads it as free text. Name it in categorical_features, or drop it, "
        "and fit again.",
    )
