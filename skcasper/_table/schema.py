"""How each column of X is read: inferred at ``fit``, and only applied afterwards."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from .categories import Category, Ranks
from .cells import GAP_MARKS
from .dates import TimeFormat, TimeParser, Times
from .frames import Column, Columns, Header
from .hashing import count_rows
from .inference import ColumnType, Format, counted_cells, exceptions, infer_type
from .numbers import TRUTHS, NumberFormat, Template, split_templates
from .table import MISSING, Table

# Of many classes or outputs, the first few tell quantities from IDs.
MAX_TARGETS = 8


@dataclass(frozen=True)
class Schema:
    """How the columns of X become a `Table`. One may be read in several ways, or in none.

    Attributes
    ----------
    header : Header
    number_columns : int ndarray of shape (n_numbers,)
        The column behind each of a table's numbers.
    ranges : ndarray of shape (2, n_numbers)
        Each number's least and greatest value: NaN if it has had none, and infinite if
        they are not known.
    holed : bool ndarray of shape (n_numbers,)
        Whether each number has had a gap.
    categories : tuple of Category
    text_columns : tuple of int
    formats : dict
        The format of each number, by its index, that was not a plain one.
    lenient : tuple of int
        The columns in which a cell that fits no format is no error, though they have no
        category to take it.
    complete : bool
        Whether the numbers are exactly the columns of X, categorical ones included, and
        may have no gaps. A network that was trained elsewhere reads them so.
    """

    header: Header
    number_columns: np.ndarray
    ranges: np.ndarray
    holed: np.ndarray
    categories: tuple[Category, ...] = ()
    text_columns: tuple[int, ...] = ()
    formats: dict[int, Format] = field(default_factory=dict)
    lenient: tuple[int, ...] = ()
    complete: bool = False

    @classmethod
    def fit(cls, X: Any, *args: Any, **options: Any) -> Schema:
        """Like `fit_read`, without the table."""
        return cls.fit_read(X, *args, **options)[0]

    @classmethod
    def fit_read(
        cls,
        X: Any,
        weight: np.ndarray | None = None,
        categorical: Any = "from_dtype",
        complete: bool = False,
        y: np.ndarray | None = None,
        final: bool = True,
        rows: np.ndarray | None = None,
    ) -> tuple[Schema, Table]:
        """Infer the columns' types from the rows of positive weight, and read X.

        ``categorical`` is the parameter ``categorical_features``. ``final`` and ``rows``
        are as in `infer_type`; by default each distinct row of X counts once.
        """
        columns = Columns.of(X)
        named = columns.header.mask(categorical)
        rows = _row_counts(columns, named, weight, y) if rows is None else rows
        targets = _as_numbers(y)
        types = {}
        for j in np.flatnonzero(named | ~columns.plain).tolist():
            types[j] = infer_type(columns[j], j, rows, targets, named[j], final)
            if complete or categorical is None:
                spelt = [f for f in types[j].numbers[:1] if isinstance(f, NumberFormat)]
                category = None if categorical is None else types[j].category
                types[j] = ColumnType((*spelt, None)[:1], category)
        n_numbers = np.ones(len(named), int)
        n_numbers[list(types)] = [len(own.numbers) for own in types.values()]
        number_columns = np.arange(len(named)).repeat(n_numbers)
        # Such a network may lean on a column that is constant here.
        ranges = np.full(
            (2, len(number_columns)), [[-np.inf], [np.inf]] if complete else np.nan
        )
        holed = np.zeros(len(number_columns), bool)
        schema = cls(columns.header, number_columns, ranges, holed, complete=complete)
        return schema._with_types(types)._seeing(columns, rows)

    def extended(
        self,
        X: Any,
        weight: np.ndarray | None = None,
        y: np.ndarray | None = None,
        categorical: Any = "from_dtype",
    ) -> tuple[Schema, Table]:
        """Return a schema that can read all of X, and X as read by it.

        Every code and number keeps its meaning. New levels, categories and texts come last.
        """
        columns = Columns.of(X, self.header)
        coded = np.isin(range(len(self.names)), [*self._coded])
        rows = _row_counts(columns, coded, weight, y)
        closed = columns.plain | coded | (self.complete or categorical is None)
        types = {
            j: self._late_type(j, columns[j], rows)
            for j in np.flatnonzero(~closed).tolist()
            if j not in self.text_columns
        }
        categories = tuple(
            category.extended(*counted_cells(columns[category.column], rows))
            for category in self.categories
        )
        schema = replace(self, categories=categories)._with_types(types)
        return schema._seeing(columns, rows)

    def _late_type(self, j: int, column: Column, rows: np.ndarray) -> ColumnType:
        """Return the further ways to read a column that later rows call for."""
        indices = self._indices.get(j)
        if not indices or np.isnan(self.ranges[0, indices[0]]):
            found = infer_type(column, j, rows, final=bool(indices))
            if not indices:
                return found._replace(numbers=())
            return found if found.numbers else found._replace(lenient=True)
        if column.typed is not None:
            return ColumnType()
        cells, unread = column.cells, self._numbers_of(j, column)[1]
        counts = np.bincount(cells.rows, rows * unread)
        # Numbers may turn out to be codes, but times do not.
        if not counts.any() or (indices[0] in self.time_kinds and unread.mean() > 0.5):
            return ColumnType()
        return ColumnType(category=exceptions(j, cells, counts))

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
    def _coded(self) -> dict[int, Category]:
        return {category.column: category for category in self.categories}

    @cached_property
    def time_kinds(self) -> dict[int, str]:
        """Which numbers are the seconds of a "date", a "time" of day or a "duration"."""
        return {i: f.kind for i, f in self.formats.items() if isinstance(f, TimeFormat)}

    @cached_property
    def derived(self) -> list[int]:
        """The numbers that are no column's own value: times, ranks and parts of cells."""
        return [i for i, f in self.formats.items() if not isinstance(f, NumberFormat)]

    @cached_property
    def _indices(self) -> dict[int, list[int]]:
        """The indices of each column's numbers."""
        indices = defaultdict(list)
        for index, j in enumerate(self.number_columns.tolist()):
            indices[j].append(index)
        return dict(indices)

    def read(self, X: Any) -> Table:
        """Check and read X."""
        return self._read(Columns.of(X, self.header), warn=True)

    def chunks(self, X: Any, n_rows: int) -> Iterator[Table]:
        """Check and read the result of `as_table_like`, ``n_rows`` at a time."""
        self.header.check(X)
        for rows in gen_batches(X.shape[0], n_rows):
            columns = Columns(X[rows] if X.shape[0] > n_rows else X, self.header)
            yield self._read(columns, warn=not rows.start)

    def describe(self) -> dict[str, str]:
        """Say how each column is read."""
        ways: list[dict[str, None]] = [{} for _ in self.names]
        for index, j in enumerate(self.number_columns.tolist()):
            low, high = self.ranges[:, index]
            way = str(self.formats.get(index, "number"))
            if not np.isnan(low):
                ways[j][way if low < high else f"constant {way}"] = None
        for category in self.categories:
            ways[category.column][str(category)] = None
        for j in self.text_columns:
            ways[j]["text"] = None
        return {
            name: " and ".join(way)
            or ("empty" if j in self._indices else "IDs, not used")
            for j, (name, way) in enumerate(zip(self.names, ways, strict=True))
        }

    def _with_types(self, types: dict[int, ColumnType]) -> Schema:
        formats = dict(self.formats)
        for j, own in types.items():
            pairs = zip(self._indices.get(j, ()), own.numbers, strict=False)
            formats |= {index: found for index, found in pairs if found}
        lenient = {*self.lenient} - {j for j in types if types[j].numbers}
        categories = [own.category for own in types.values() if own.category]
        return replace(
            self,
            categories=(*self.categories, *categories),
            text_columns=(*self.text_columns, *(j for j in types if types[j].text)),
            formats=formats,
            lenient=tuple(sorted(lenient | {j for j in types if types[j].lenient})),
        )

    def _seeing(self, columns: Columns, rows: np.ndarray) -> tuple[Schema, Table]:
        """Read a table, and widen the ranges to those of the rows that count."""
        table = self._read(columns, warn=False, counted=rows > 0)
        low, high, holed = _ranges(table.numbers, rows > 0)
        ranges = np.fmin(self.ranges[0], low), np.fmax(self.ranges[1], high)
        return replace(self, ranges=np.array(ranges), holed=self.holed | holed), table

    def _read(
        self, columns: Columns, warn: bool, counted: np.ndarray | None = None
    ) -> Table:
        """Read rows to predict, or training rows of which some are ``counted``."""
        spelt = self.number_columns[~columns.plain[self.number_columns]].tolist()
        spelt += self.number_columns[self.derived].tolist()
        others, unread = dict[int, np.ndarray](), {}
        for j in sorted(set(spelt)):
            found, unread[j] = self._checked_numbers(j, columns[j], counted)
            others.update(zip(self._indices[j], found, strict=True))

        codes = np.empty((columns.n_rows, len(self.categories)), np.int32, "F")
        for i, category in enumerate(self.categories):
            j = category.column
            alone = j not in self._indices and j not in self.text_columns
            codes[:, i] = category.read(columns[j], warn and alone)[
                columns[j].cells.rows
            ]
            if category.partial and j in unread:
                codes[unread[j] & (codes[:, i] == MISSING), i] = category.other
        texts = np.empty((columns.n_rows, len(self.text_columns)), object)
        for i, j in enumerate(self.text_columns):
            texts[:, i] = columns[j].texts()

        numbers = columns.numbers(self.number_columns, others)
        if (index := _first_infinite(numbers)) is not None:
            raise ValueError(
                "Input X contains infinity, in column "
                f"{self.names[self.number_columns[index]]!r}. Replace it by a number, or "
                "by NaN if it stands for a missing value."
            )
        stored = numbers.data if sparse.issparse(numbers) else numbers
        if self.complete and np.isnan(stored).any():
            raise ValueError(
                "A frozen trunk needs complete, numeric X, but X contains NaN."
            )
        return Table(numbers, codes, texts)

    def _checked_numbers(
        self, j: int, column: Column, counted: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Like `_numbers_of`, but refuse a cell that would not reach the model at all."""
        indices = self._indices[j]
        low, high = self.ranges[:, indices]
        constant = counted is None and not (low < high).any()
        if constant and (np.isnan(low).all() or not self.holed[indices].any()):
            # It has no influence.
            return np.tile(low[:, None], column.n_rows), np.zeros(column.n_rows, bool)
        values, unread = self._numbers_of(j, column)
        if constant and column.typed is None:  # only a tick or a gap has a meaning
            unread |= (abs(values - low[:, None]) > 0).any(axis=0)
        refused = unread if counted is None else unread & counted
        category = self._coded.get(j)
        taken = category and category.levels and not self.complete
        if refused.any() and not (taken or j in self.lenient or j in self.text_columns):
            first, cells = self.formats.get(indices[0]), column.cells
            kind = self.time_kinds.get(indices[0], "number")
            raise ValueError(
                f"Column {column.name!r} should hold "
                f"{first if isinstance(first, Template) else kind + 's'}"
                f"{' like those of fit' * constant}, but has "
                f"{cells.texts[cells.rows[refused.argmax()]][:40]!r}. Correct that or make "
                "it missing, or name the column in categorical_features when fitting."
            )
        return values, unread

    def _numbers_of(self, j: int, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """Return numbers of shape (n_numbers, n_rows), and the filled rows without any."""
        indices, typed = self._indices[j], column.typed
        first, none = self.formats.get(indices[0]), np.zeros(column.n_rows, bool)
        values = np.full((len(indices), column.n_rows), np.nan)
        if isinstance(typed, np.ndarray) and isinstance(first, NumberFormat | None):
            values[0] = typed
            return values, none
        if isinstance(typed, Times) and self.time_kinds.get(indices[0]) == typed.kind:
            values[0] = cast(TimeFormat, first).seconds(typed, column.name)
            return values, none
        cells, templates = column.cells, cache(partial(split_templates, column.cells))
        values = np.array([self._values_of(i, column, templates) for i in indices])
        unread = np.isnan(values).all(axis=0)
        is_gap = (
            first.is_gap if isinstance(first, NumberFormat) else GAP_MARKS.__contains__
        )
        unread[unread] = [
            not is_gap(text.lower())
            for text in cells.take(np.flatnonzero(unread)).texts
        ]
        return values[:, cells.rows], unread[cells.rows]

    def _values_of(self, index: int, column: Column, templates: Any) -> np.ndarray:
        """Return one number for each of a column's distinct values, or NaN."""
        cells, found = column.cells, self.formats.get(index)
        if isinstance(found, TimeFormat):
            times = TimeParser(cells).times(found.kind, found.order, column.name)
            return found.seconds(times, column.name)
        if isinstance(found, Ranks):
            codes = self._coded[self.number_columns[index]].codes(cells)
            return np.where((codes > 0) & (codes <= found.n_levels), codes, np.nan)
        if isinstance(found, Template):
            values = np.full(len(cells.values), np.nan)
            if found.text in templates(found.decimal):
                places, numbers = templates(found.decimal)[found.text]
                values[places] = numbers[:, found.place]
            return values
        if cells.numbers is not None:
            return cells.numbers
        found = found or NumberFormat.of_typed(np.abs(self.ranges[:, index]).max())
        values, _ = found.read(cells)
        for i in np.flatnonzero(np.isnan(values) & found.is_bare):
            values[i] = TRUTHS.get(cells.texts[i].lower(), np.nan)
        return values


def _row_counts(
    columns: Columns, named: np.ndarray, weight: np.ndarray | None, y: np.ndarray | None
) -> np.ndarray:
    """Return the result of `count_rows` for X and y."""
    weight = np.ones(columns.n_rows) if weight is None else weight
    spelt = np.flatnonzero(named | ~columns.plain).tolist()
    if all(columns[j].typed is not None and not named[j] for j in spelt):
        return 1.0 * (weight > 0)
    numbers = [columns.numbers(np.flatnonzero(columns.plain & ~named), {})]
    others = [] if y is None else [y]
    for j in spelt:
        typed = columns[j].typed
        if typed is None or named[j]:
            others.append(columns[j].cells.rows)
        else:
            numbers.append(typed.seconds if isinstance(typed, Times) else typed)
    return count_rows(numbers, others, weight)


def _as_numbers(y: np.ndarray | None) -> np.ndarray | None:
    """Return some targets, or indicators of some classes, of shape (n_rows, n_targets)."""
    if y is None:
        return None
    if y.dtype.kind == "f" or y.ndim == 2:
        return np.nan_to_num(y.reshape(len(y), -1)[:, :MAX_TARGETS].astype(float))
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    return 1.0 * (codes[:, None] == np.argsort(-counts, kind="stable")[:MAX_TARGETS])


def _ranges(numbers: Any, kept: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each column's least and greatest value in the kept rows, and if it has NaN."""
    numbers = numbers if kept.all() else numbers[np.flatnonzero(kept)]
    if not sparse.issparse(numbers):
        holed = np.isnan(numbers.max(axis=0))
        return np.fmin.reduce(numbers), np.fmax.reduce(numbers), holed
    n_stored = np.bincount(numbers.indices, minlength=numbers.shape[1])
    low = np.where(n_stored < numbers.shape[0], 0, np.nan)
    high = low.copy()
    np.fmin.at(low, numbers.indices, numbers.data)
    np.fmax.at(high, numbers.indices, numbers.data)
    holed = np.bincount(numbers.indices, np.isnan(numbers.data), len(low)) > 0
    return low, high, holed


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
