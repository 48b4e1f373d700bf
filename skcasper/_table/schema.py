"""How each column of X is read: learnt at ``fit``, and kept."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .categories import Category
from .dates import TimeFormat, TimeParser, Times
from .frames import Column, Columns, Header, as_table_like
from .inference import ColumnType, counted_cells, infer_type, row_counts
from .numbers import NumberFormat
from .table import Table


@dataclass(frozen=True)
class Schema:
    """The readings of the columns of X. One column may have several, or none.

    Attributes
    ----------
    header : Header
    number_columns : int ndarray of shape (n_numbers,)
        The column behind each slot of a table's numbers.
    ranges : ndarray of shape (2, n_numbers)
        Each slot's least and greatest value: NaN if it has had none, and infinite if
        they are not known.
    categories : tuple of Category
    text_columns : tuple of int
    formats : dict
        The `NumberFormat` or `TimeFormat` of each slot that did not hold plain numbers.
    marks : dict
        The `ColumnType.marks` of slots.
    complete : bool
        Whether the numbers are exactly the columns of X, categorical ones included, and
        may have no gaps. A network that was trained elsewhere reads them so.
    """

    header: Header
    number_columns: np.ndarray
    ranges: np.ndarray
    categories: tuple[Category, ...] = ()
    text_columns: tuple[int, ...] = ()
    formats: dict[int, NumberFormat | TimeFormat] = field(default_factory=dict)
    marks: dict[int, tuple[str, ...] | None] = field(default_factory=dict)
    complete: bool = False

    @classmethod
    def fit(
        cls,
        X: Any,
        weight: np.ndarray | None = None,
        categorical: Any = "from_dtype",
        complete: bool = False,
        header: Header | None = None,
    ) -> Schema:
        """Settle the readings, on the rows of positive weight.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)
        weight : ndarray of shape (n_rows,) or None
        categorical : the parameter ``categorical_features``
        complete : bool
        header : Header or None
            That of X, if it has lost its names.
        """
        X = as_table_like(X)
        header = header or Header.of(X)
        rows = row_counts(weight, X.shape[0])
        columns = Columns(X, header.names)
        named = header.mask(categorical)
        numeric = np.ones(X.shape[1], bool)
        readings = {}
        for j in np.flatnonzero(named | ~columns.plain).tolist():
            reading = infer_type(columns[j], j, rows, named[j])
            if complete or categorical is None:
                category = None if categorical is None else reading.category
                reading = _as_numbers(reading, columns[j])._replace(category=category)
            numeric[j], readings[j] = reading.number, reading
        # Such a network may lean on a column that is constant here.
        ends = [[-np.inf], [np.inf]] if complete else np.nan
        schema = cls(header, np.flatnonzero(numeric), np.full((2, numeric.sum()), ends))
        schema = replace(schema, complete=complete)
        return schema._with_readings(readings)._with_ranges(columns, rows)

    def extended(self, X: Any, weight: np.ndarray | None = None) -> Schema:
        """Return a schema that also has the levels of X, and reads columns that were empty.

        Every code and slot keeps its meaning. New levels, categories and texts come last.
        """
        X = as_table_like(X)
        self.header.check(X)
        columns = Columns(X, self.names)
        rows = row_counts(weight, X.shape[0])
        empty = set(self.number_columns[np.isnan(self.ranges[0])].tolist())
        empty -= {*self.text_columns, *(c.column for c in self.categories)}
        readings = {
            j: infer_type(columns[j], j, rows, named=False)
            for j in sorted(empty)
            if not columns.plain[j]
        }
        categories = tuple(
            category.extended(*counted_cells(columns[category.column], rows))
            for category in self.categories
        )
        schema = replace(self, categories=categories)._with_readings(readings)
        return schema._with_ranges(columns, rows)

    @property
    def names(self) -> tuple[str, ...]:
        return self.header.names

    @property
    def named(self) -> bool:
        return self.header.named

    @property
    def attributes(self) -> dict[str, Any]:
        return self.header.attributes

    @cached_property
    def time_kinds(self) -> dict[int, str]:
        """Which slots hold a "date", a "time" of day or a "duration", in seconds."""
        return {i: s.kind for i, s in self.formats.items() if isinstance(s, TimeFormat)}

    def read(self, X: Any) -> Table:
        """Check and read X."""
        X = as_table_like(X)
        return next(self.chunks(X, X.shape[0]))

    def chunks(self, X: Any, n_rows: int) -> Iterator[Table]:
        """Check and read the result of `as_table_like`, about ``n_rows`` at a time."""
        self.header.check(X)
        # A few last rows join those before, as a bad cell among few is refused.
        starts = range(0, max(X.shape[0] - n_rows // 10, 1), n_rows)
        for start, stop in zip(starts, [*starts[1:], X.shape[0]], strict=True):
            columns = Columns(X[start:stop] if len(starts) > 1 else X, self.names)
            codes = np.empty((stop - start, len(self.categories)), np.int32, "F")
            for i, category in enumerate(self.categories):
                codes[:, i] = category.read(columns[category.column], warn=not start)
            texts = np.empty((stop - start, len(self.text_columns)), object)
            for i, j in enumerate(self.text_columns):
                texts[:, i] = columns[j].texts()
            yield Table(self._numbers(columns), codes, texts)

    def describe(self) -> list[str]:
        """Say how each column is read."""
        ways: list[list[str]] = [[] for _ in self.names]
        for slot, j in enumerate(self.number_columns.tolist()):
            low, high = self.ranges[:, slot]
            way = str(self.formats.get(slot, "number"))
            if not np.isnan(low):
                ways[j].append(way if low < high else f"constant {way}")
        for category in self.categories:
            ways[category.column].append(str(category))
        for j in self.text_columns:
            ways[j].append("text")
        numeric = set(self.number_columns.tolist())
        return [
            f"{name}: {' and '.join(way) or ('empty' if j in numeric else 'IDs, not used')}"
            for j, (name, way) in enumerate(zip(self.names, ways, strict=True))
        ]

    def _with_readings(self, readings: dict[int, ColumnType]) -> Schema:
        categories, texts = self.categories, self.text_columns
        formats, marks = dict(self.formats), dict(self.marks)
        slots = {j: slot for slot, j in enumerate(self.number_columns.tolist())}
        for j, reading in readings.items():
            categories += (reading.category,) if reading.category else ()
            texts += (j,) if reading.text else ()
            if j in slots:
                marks[slots[j]] = reading.marks
            if reading.spelling:
                formats[slots[j]] = reading.spelling
        return replace(
            self,
            categories=categories,
            text_columns=texts,
            formats=formats,
            marks=marks,
        )

    def _with_ranges(self, columns: Columns, rows: np.ndarray) -> Schema:
        low, high = _ranges(self._numbers(columns), rows > 0)
        ranges = np.fmin(self.ranges[0], low), np.fmax(self.ranges[1], high)
        return replace(self, ranges=np.array(ranges))

    def _numbers(self, columns: Columns) -> Any:
        (unread,) = np.nonzero(~columns.plain[self.number_columns])
        others = {
            slot: self._slot(slot, columns[self.number_columns[slot]])
            for slot in sorted({*unread.tolist(), *self.time_kinds})
        }
        numbers = columns.numbers(self.number_columns, others)
        if (slot := _first_infinite(numbers)) is not None:
            raise ValueError(
                "Input X contains infinity, in column "
                f"{self.names[self.number_columns[slot]]!r}. Replace it by a number, or "
                "by NaN if it stands for a missing value."
            )
        stored = numbers.data if sparse.issparse(numbers) else numbers
        if self.complete and np.isnan(stored).any():
            raise ValueError(
                "A frozen trunk needs complete, numeric X, but X contains NaN."
            )
        return numbers

    def _slot(self, slot: int, column: Column) -> np.ndarray:
        low, high = self.ranges[:, slot]
        spelling = self.formats.get(slot)
        try:
            if isinstance(spelling, TimeFormat):
                values = read_times(column, spelling)
            else:
                values = read_numbers(column, spelling, max(abs(low), abs(high)))
        except (TypeError, ValueError):
            if low < high:
                raise
            return np.full(len(column.to_list()), np.nan)  # it has had no influence
        if low < high and (marks := self.marks.get(slot, ())) is not None:
            refuse_unreadable(
                column, values, self.time_kinds.get(slot, "number"), marks
            )
        return values


def _as_numbers(reading: ColumnType, column: Column) -> ColumnType:
    """Return the reading of a column that has to hold numbers."""
    if reading.number and not isinstance(reading.spelling, TimeFormat):
        return ColumnType(True, reading.spelling, reading.marks or ())
    refuse_unreadable(column, read_numbers(column, None, np.nan), "number", ())
    return ColumnType(True)


def _ranges(numbers: Any, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's least and greatest value in the kept rows, ignoring NaN."""
    numbers = numbers if kept.all() else numbers[np.flatnonzero(kept)]
    if not sparse.issparse(numbers):
        return np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    n_stored = np.bincount(numbers.indices, minlength=numbers.shape[1])
    low = np.where(n_stored < numbers.shape[0], 0, np.nan)
    high = low.copy()
    np.fmin.at(low, numbers.indices, numbers.data)
    np.fmax.at(high, numbers.indices, numbers.data)
    return low, high


def _first_infinite(numbers: Any) -> int | None:
    values = numbers.data if sparse.issparse(numbers) else numbers
    if not values.size or values.dtype.kind != "f":
        return None
    # Two reductions, as a mask would take memory in proportion to the table.
    ends = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if not np.isinf(ends).any():
        return None
    where = np.isinf(values).nonzero()[-1][0]
    return numbers.indices[where] if sparse.issparse(numbers) else where


TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], 1.0)
TRUTHS |= dict.fromkeys(["false", "f", "no", "n"], 0.0)


def read_numbers(
    column: Column, spelling: NumberFormat | None, size: float
) -> np.ndarray:
    """Return each row's number, or NaN.

    What ``spelling`` does not say, as fit saw no text or no unit, is found from the cells
    and from ``size``, the largest magnitude at fit.
    """
    if isinstance(column.typed, np.ndarray):
        return column.typed
    cells = column.cells
    if cells.numbers is not None:
        return cells.numbers[cells.rows]
    if spelling is None or spelling.is_bare:
        found = NumberFormat.learn(cells, np.bincount(cells.rows), size)
        spelling = replace(found, decimal=(spelling or found).decimal)
    numbers, _ = spelling.read(cells)
    for i in np.flatnonzero(np.isnan(numbers)):
        numbers[i] = TRUTHS.get(cells.texts[i].lower(), np.nan)
    return numbers[cells.rows]


def read_times(column: Column, clock: TimeFormat) -> np.ndarray:
    """Return each row's seconds, or NaN."""
    if isinstance(column.typed, Times) and column.typed.kind == clock.kind:
        return clock.seconds(column.typed)
    times = TimeParser(column.cells).times(clock.kind, clock.order, column.name)
    return clock.seconds(times)[column.cells.rows]


def refuse_unreadable(
    column: Column, values: np.ndarray, kind: str, marks: tuple[str, ...]
) -> None:
    """Refuse a column in which more cells failed than were read.

    Gaps do not count, and nor do ``marks``, which failed at fit too. If there were any,
    one more is no surprise, even in a batch of one row.
    """
    failed = np.isnan(values)
    n_read = len(values) - failed.sum()
    if failed.sum() <= n_read:
        return
    cells = column.cells
    known = cells.gaps | [text in marks for text in cells.texts]
    failed &= ~known[cells.rows]
    if failed.sum() > max(n_read, bool(marks)):
        example = cells.texts[cells.rows[failed.argmax()]][:40]
        raise ValueError(
            f"Column {column.name!r} should hold {kind}s, but most of its cells cannot be "
            f"read so, such as {example!r}. Correct them, or name the column in "
            "categorical_features when fitting."
        )
