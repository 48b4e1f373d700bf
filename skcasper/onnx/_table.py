"""Read a graph's inputs as the schema reads the columns of X."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
from onnx import TensorProto

from .._table.categories import OTHER, Category, Ranks
from .._table.dates import TimeFormat
from .._table.inference import MIN_PHRASES
from .._table.numbers import NumberFormat, Template
from .._table.schema import Schema
from .._table.table import MISSING, UNSEEN
from . import _levels
from ._dates import wall_clock
from ._graph import DOUBLE, INT64, STRING, STRING_OPSET, Graph, Tensor
from ._numerals import template_numbers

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
        self._places = {c.column: place for place, c in enumerate(schema.categories)}
        self._warned: set[int] = set()
        self._converted: dict[int, str | None] = {}
        self._codes: dict[int, str] = {}

    @cached_property
    def ones(self) -> str:
        """A column of ones, of shape (n_rows, 1)."""
        op = self._op
        n_rows = op("Gather", op("Shape", self._inputs[0].name), [0])
        return op("Expand", 1.0, op("Concat", n_rows, [1], axis=0))

    def numbers(self, indices: Sequence[int] | np.ndarray) -> str:
        """Return some numbers in float64, with the shape (n_rows, n_indices)."""
        parts, held = self._plain[0].copy(), self._plain[1]
        places, chosen = {j: place for place, j in enumerate(held)}, []
        for index in map(int, indices):
            if converted := self._number(index):
                chosen.append(len(held) + len(parts) - len(self._plain[0]))
                parts.append(converted)
            else:
                chosen.append(places[self.schema.number_columns[index]])
        return self._op.columns(self._op.join(parts), chosen)

    def _number(self, index: int) -> str | None:
        if index not in self._converted:
            self._converted[index] = self._convert(
                index, self.schema.number_columns[index]
            )
        return self._converted[index]

    def by_text(self, j: int, function: Callable[[np.ndarray], np.ndarray]) -> str:
        """Return a function of the texts of a column of tags, given them by its levels."""
        place = self._places.get(j)
        whole = place is not None and not self.schema.categories[place].partial
        levels = self.schema.categories[self._places[j]].levels if whole else ()
        if sum(" " in text for text in levels) >= MIN_PHRASES * len(levels):
            self.refuse(
                j,
                "the model reads it as free text. Name it in categorical_features, or "
                "drop it, and fit again.",
            )
        if j not in self._warned:
            self._warned.add(j)
            warnings.warn(
                f"The graph knows the words in column {self.schema.names[j]!r} only for "
                f"its {len(levels)} levels, and differs from predict on other cells. To "
                "make both agree, name it in categorical_features and fit again.",
                UserWarning,
                stacklevel=2,
            )
        texts = np.array(["", *levels, ""], object)[:, None]
        table = function(texts.repeat(len(self.schema.text_columns), axis=1))
        codes = self._op("Reshape", self._coded(self._places[j]), [-1])
        return _levels.by_level(self._op, table.astype(float), codes)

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

    def _convert(self, index: int, j: int) -> str | None:
        """Return a number's values, unless they are those of its input."""
        dtype = self._dtype(j)
        found = self.schema.formats.get(index)
        if isinstance(found, TimeFormat):
            return self._read_times(j, found)
        if isinstance(found, Ranks):
            ranks = np.r_[np.nan, 1 : found.n_levels + 1, np.nan]
            return _levels.by_level(self._op, ranks, self._coded(self._places[j]))
        if isinstance(found, Template):
            return self._read_template(j, found)
        return self._read_numerals(index, j, found) if dtype == STRING else None

    def _read_template(self, j: int, template: Template) -> str:
        if self._dtype(j) != STRING:  # a bare number has none of the other templates
            return self._op("Mul", self.ones, np.nan)
        if self._op.opset < STRING_OPSET:
            self.refuse(j, f"reading the {template} needs opset {STRING_OPSET}.")
        return template_numbers(self._op, template, self._column(j))

    def _read_numerals(self, index: int, j: int, found: NumberFormat | None) -> str:
        """Return the numbers of a column that is also a category, as "7" beside ">20"."""
        if not found and set(self.schema.ranges[:, index]) <= {0, 1}:
            codes = _levels.from_strings(self._op, _TRUTH, self._column(j))
            return _levels.by_level(self._op, np.array([np.nan, 0, 1, np.nan]), codes)
        place = self._places.get(j)
        if found and place is not None and not self.schema.categories[place].partial:
            args = self.schema.categories[place], found, self._column(j)
            if numbers := _levels.as_numbers(self._op, *args, self._coded(place)):
                return numbers
        self.refuse(
            j,
            "the model reads numbers from it, but its input holds strings. Convert it to "
            "numbers, for fit and for the export, or name it in categorical_features.",
        )

    def _read_times(self, j: int, time_format: TimeFormat) -> str | None:
        dtype = self._dtype(j)
        dated = time_format.kind == "date"
        if dtype == STRING:
            since = " since 1970" * dated
            self.refuse(
                j, f"give its {time_format.kind}s as seconds{since}, not as strings."
            )
        if dated and dtype in _FLOATS and dtype != DOUBLE:
            self.refuse(j, "give its seconds in float64, as float32 is a minute out.")
        if len(time_format.offsets) > 1:
            self.refuse(
                j,
                "its dates have several offsets from UTC, so seconds do not tell the time "
                "of day. Convert them to one named zone, and fit again.",
            )
        if not (time_format.zone or time_format.offsets):
            return None
        return wall_clock(self._op, time_format, self._op.cast(self._column(j)))

    def _read_category(self, place: int) -> str:
        op = self._op
        category = self.schema.categories[place]
        j = category.column
        if (dtype := self._dtype(j)) == STRING:
            if OTHER in category.levels:
                return self._read_exceptions(category)
            return _levels.from_strings(op, category, self._column(j))
        own = np.flatnonzero(self.schema.number_columns == j).tolist()
        # Numbers can stand for all but the exceptions among numbers or times.
        numeric = own and not isinstance(self.schema.formats.get(own[0]), Template)
        if not (numeric and category.partial) and (
            levels := _levels.unnumbered(category)
        ):
            self.refuse(
                j,
                f"it has categories such as {levels[0][:40]!r}, but its input holds "
                "numbers. Give it as strings, or fit on it as numbers.",
            )
        if dtype in _FLOATS:
            return _levels.from_floats(op, category, op.cast(self._column(j)))
        return _levels.from_integers(op, category, op.cast(self._column(j), INT64))

    def _read_exceptions(self, category: Category) -> str:
        """Return the codes of strings, which are no exception if they have a number."""
        op, j = self._op, category.column
        indices = np.flatnonzero(self.schema.number_columns == j).tolist()
        gaps = op.cast(op("IsNaN", self.numbers(indices)), INT64)
        unread = op("MatMul", gaps, np.ones((len(indices), 1), int))
        other = op("Where", op("Equal", unread, len(indices)), category.other, MISSING)
        codes = _levels.from_strings(
            op, replace(category, partial=False), self._column(j)
        )
        return op("Where", op("Equal", codes, UNSEEN), other, codes)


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
    return list(map(Input, names, dtypes, columns, strict=False))
