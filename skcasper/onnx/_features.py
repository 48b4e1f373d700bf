"""A converter for each operation.

It is given the joined outputs of its sources in float64, and returns its own likewise.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cache, singledispatch
from typing import Any

import numpy as np

from .._encoding.calendar import Calendar
from .._encoding.encoder import NUMBERS, TABLE_PARTS, TEXTS, Encoder
from .._encoding.operations import Coalesce, Linear, Lookup, Operation, Ramp, SignedLog
from ._dates import place_in_cycle
from ._graph import INT64, Graph
from ._table import GraphTable


def encode(
    op: Graph, encoder: Encoder, table: GraphTable, designs: Collection[str]
) -> dict[str, str]:
    """Return some design matrices, each of shape (n_rows, n_inputs)."""

    @cache
    def values(name: str) -> str:
        step = encoder.steps[name]
        operation: Any = step.operation
        if encoder.reads_text(name):
            return table.by_text(
                step.columns[0], lambda x: encoder.values(name, {TEXTS: x})
            )
        if step.sources[0] not in TABLE_PARTS:
            return convert(operation, op, op.join(list(map(values, step.sources))))
        # Only the columns that are read have to be among the graph's inputs.
        read = table.numbers if NUMBERS in step.sources else table.codes
        in_order = replace(operation, sources=np.arange(len(operation.sources)))
        return convert(in_order, op, read(operation.sources))

    return {
        name: op.join([table.ones, *map(values, encoder.designs[name].steps)])
        for name in sorted(designs)
    }


@singledispatch
def convert(operation: Operation, op: Graph, x: str) -> str:
    raise NotImplementedError(f"{type(operation).__name__} has no ONNX converter.")


@convert.register
def _ramp(ramp: Ramp, op: Graph, x: str) -> str:
    start, slope, low, high, shift, fill = (
        np.asarray(value, float)
        for value in (
            ramp.start,
            ramp.slope,
            ramp.low,
            ramp.high,
            ramp.shift,
            ramp.fill,
        )
    )
    x = op.columns(x, ramp.sources)
    clipped = op.clip(op("Mul", op("Sub", x, start), slope), low, high)
    return op.at_gaps(x, fill, op("Add", clipped, shift))


@convert.register
def _lookup(lookup: Lookup, op: Graph, x: str) -> str:
    parts = []
    for place, table in enumerate(lookup.tables):
        values = op("Gather", x, lookup.sources[place], axis=1)
        last = len(table) - 1
        if lookup.keys is None:
            rows = op("Min", op.cast(values, INT64), last)
        else:
            found = op.look_up(lookup.keys[place], np.arange(1, last), values, last)
            rows = op.at_gaps(values, 0, found)
        parts.append(op.cast(op("Gather", table, rows)))
    return op.join(parts)


@convert.register
def _linear(linear: Linear, op: Graph, x: str) -> str:
    return op("Add", op("MatMul", x, linear.matrix), np.asarray(linear.shift, float))


@convert.register
def _signed_log(operation: SignedLog, op: Graph, x: str) -> str:
    return op("Mul", op("Sign", x), op("Log", op("Add", op("Abs", x), 1.0)))


@convert.register
def _coalesce(coalesce: Coalesce, op: Graph, x: str) -> str:
    out = x
    for fill in coalesce.fills:
        out = op.at_gaps(out, convert(fill, op, x), out)
    return out


@convert.register
def _calendar(calendar: Calendar, op: Graph, x: str) -> str:
    pairs = zip(calendar.sources, calendar.cycles, strict=True)
    return op.join([place_in_cycle(op, name, op.columns(x, [i])) for i, name in pairs])
