"""Read a graph's inputs as the schema reads the columns of X."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
from onnx import TensorProto

from .._table.categories import Category
from .._table.dates import TimeFormat
from .._table.numbers import NumberFormat
from .._table.schema import Schema
from . import _levels
from ._dates import wall_clock
from ._graph import DOUBLE, INT64, STRING, Graph, Tensor

_FLOATS = TensorProto.FLOAT16, TensorProto.FLOAT, DOUBLE
# Booleans may come as strings.
_TRUTH = Category(0, ("False", "True"))


class Input(NamedTuple):
    """A tensor of shape (n_rows, n_columns), and the columns of X that it holds."""

    name: str
    dtype: int
    columns: Sequence[int]


class GraphTable:
    """The numbers and codes of a `Table`, as tensors.

    They are made on demand, so that a column which no feature reads may have any type.
    """

    def __init__(self, op: Graph, schema: Schema, variables: Sequence[Tensor]) -> None:
        self._op, self.schema = op, schema
        self._inputs = _match(op, schema, variables)
        self._source = {j: given for given in self._inputs for j in given.columns}
        self._converted: dict[int, str] = {}
        self._codes: dict[int, str] = {}

    @cached_property
    def ones(self) -> str:
        """A column of ones, of shape (n_rows, 1)."""
        op = self._op
        n_rows = op("Gather", op("Shape", self._inputs[0].name), [0])
        return op("Expand", 1.0, op("Concat", n_rows, [1], axis=0))

    def numbers(self, slots: Sequence[int] | np.ndarray) -> str:
        """Return some slots in float64, with the shape (n_rows, n_slots)."""
        parts, held = self._plain[0].copy(), self._plain[1].copy()
        columns = self.schema.number_columns[slots].tolist()
        for slot, j in zip(map(int, slots), columns, strict=True):
            if converted := self._converted.get(slot) or self._convert(slot, j):
                self._converted[slot] = converted
                parts.append(converted)
                held.append(j)
        places = {j: place for place, j in enumerate(held)}
        return self._op.columns(self._op.join(parts), [places[j] for j in columns])

    def codes(self, places: np.ndarray) -> str:
        """Return some categories' codes in float64, with the shape (n_rows, n_places)."""
        return self._op.cast(self._op.join(list(map(self._coded, places.tolist()))))

    def _coded(self, place: int) -> str:
        """Return a category's codes in int64, with the shape (n_rows, 1)."""
        if place not in self._codes:
            self._codes[place] = self._read_category(place)
        return self._codes[place]

    def refuse(self, column: int, reason: str) -> NoReturn:
        raise NotImplementedError(
            f"Column {self.schema.names[column]!r} cannot be exported to ONNX: {reason}"
        )

    @cached_property
    def _plain(self) -> tuple[list[str], list[int]]:
        """The inputs of each numeric type side by side in float64, and their columns."""
        op, parts, held = self._op, [], []
        for dtype in sorted({given.dtype for given in self._inputs} - {STRING}):
            alike = [given for given in self._inputs if given.dtype == dtype]
            parts.append(op.cast(op.join([given.name for given in alike])))
            held += [j for given in alike for j in given.columns]
        return parts, held

    def _dtype(self, j: int) -> int:
        if j not in self._source:
            raise ValueError(
                f"The model reads column {self.schema.names[j]!r}, but no input has that "
                "name."
            )
        return self._source[j].dtype

    def _column(self, j: int) -> str:
        name, _, columns = self._source[j]
        return name if len(columns) == 1 else self._op.columns(name, [columns.index(j)])

    def _convert(self, slot: int, j: int) -> str | None:
        """Return a slot's numbers, unless they are those of its input."""
        dtype = self._dtype(j)
        spelling = self.schema.formats.get(slot)
        if isinstance(spelling, TimeFormat):
            return self._read_times(j, spelling)
        return self._read_numerals(j, spelling) if dtype == STRING else None

    def _read_numerals(self, j: int, spelling: NumberFormat | None) -> str:
        """Return the numbers of a column that is also a category, as "7" beside ">20"."""
        slot = self.schema.number_columns.tolist().index(j)
        if not spelling and set(self.schema.ranges[:, slot]) <= {0, 1}:
            codes = _levels.from_strings(self._op, _TRUTH, self._column(j))
            return self._op("Gather", np.array([np.nan, 0, 1, np.nan]), codes)
        for place, category in enumerate(self.schema.categories):
            if category.column == j and spelling:
                args = category, spelling, self._column(j), self._coded(place)
                if numbers := _levels.as_numbers(self._op, *args):
                    return numbers
        self.refuse(
            j,
            "the model reads numbers from it, but its input holds strings. Convert it to "
            "numbers, for fit and for the export, or name it in categorical_features.",
        )

    def _read_times(self, j: int, clock: TimeFormat) -> str | None:
        dtype = self._dtype(j)
        dated = clock.kind == "date"
        if dtype == STRING:
            since = " since 1970" * dated
            self.refuse(j, f"give its {clock.kind}s as seconds{since}, not as strings.")
        if dated and dtype in _FLOATS and dtype != DOUBLE:
            self.refuse(j, "give its seconds in float64, as float32 is a minute out.")
        if len(clock.offsets) > 1:
            self.refuse(
                j,
                "its dates have several offsets from UTC, so seconds do not tell the time "
                "of day. Convert them to one named zone, and fit again.",
            )
        if not (clock.zone or clock.offsets):
            return None
        return wall_clock(self._op, clock, self._op.cast(self._column(j)))

    def _read_category(self, place: int) -> str:
        op = self._op
        category = self.schema.categories[place]
        j = category.column
        if (dtype := self._dtype(j)) == STRING:
            return _levels.from_strings(op, category, self._column(j))
        if levels := _levels.unnumbered(category):
            self.refuse(
                j,
                f"it has categories such as {levels[0][:40]!r}, but its input holds "
                "numbers. Give it as strings, or fit on it as numbers.",
            )
        if dtype in _FLOATS:
            return _levels.from_floats(op, category, op.cast(self._column(j)))
        return _levels.from_integers(op, category, op.cast(self._column(j), INT64))


def _match(op: Graph, schema: Schema, variables: Sequence[Tensor]) -> list[Input]:
    """Give the inputs their columns: by name if they all have one's, or else in order."""
    n_columns = len(schema.names)
    names = [variable.name for variable in variables]
    dtypes = [variable.dtype for variable in variables]
    widths: list[Any] = [[*v.shape, None, None][1] for v in variables]
    places = {name: j for j, name in enumerate(schema.names) if schema.named}
    columns: list[Sequence[int]]
    labels = [variable.label or variable.name for variable in variables]
    if set(widths) == {1} and all(label in places for label in labels):
        columns = [[places[label]] for label in labels]
    elif not all(isinstance(width, int) and width for width in widths):
        if len(set(dtypes)) > 1:
            names = list(map(op.cast, names))
            dtypes = [DOUBLE]
        return [Input(op.join(names), dtypes[0], range(n_columns))]
    elif sum(widths) == n_columns:
        ends = np.cumsum(widths).tolist()
        columns = [range(end - n, end) for end, n in zip(ends, widths, strict=True)]
    else:
        raise ValueError(
            f"The inputs have {sum(widths)} columns, but the model was fitted on "
            f"{n_columns}."
        )
    return list(map(Input, names, dtypes, columns))
