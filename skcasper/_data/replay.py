"""A bounded sample of the rows that came through ``partial_fit``."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._table.cells import Cells, spell
from .._table.frames import Columns, Header
from .._table.hashing import count_rows
from .._table.schema import Schema
from .._table.table import MISSING, UNSEEN, Sample, Table, dense_columns, joined
from .._table.tokens import redact

# The most rows, and the most values, that are kept once they have been learnt.
MAX_REPLAY_ROWS, MAX_REPLAY_VALUES = 50_000, 2**23
# The model learns again when the stream has grown by this share, or by a full sample.
REPLAY_GROWTH = 0.1
# New networks grow at each power of this. At 2, ten batches had 1.17 of a fit's FVU.
REGROWTH = 1.5
# Only new networks can learn new levels, and are worth it for this share of the new rows.
MIN_LATE_LEVELS = 0.01


@dataclass(frozen=True)
class Replay:
    """Rows in the order in which they came.

    Attributes
    ----------
    numbers, codes, texts, y, weight
        As in `Table` and `Sample`.
    complete : bool
        Whether these include every row that the model has learnt.
    n_streamed : int
        The rows that have come in all.
    n_unseen, n_untried : int
        How many of the last rows the model has not learnt, and has not yet tried to.
    cells : dict of int to object ndarray of shape (n_rows,)
        The text of the columns whose types or levels may change. It is never stored.
    """

    numbers: Any
    codes: np.ndarray
    texts: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    complete: bool
    n_streamed: int
    n_unseen: int
    n_untried: int
    cells: dict[int, np.ndarray] = field(
        default_factory=dict, metadata={"stored": False}
    )

    @classmethod
    def of(cls, sample: Sample, complete: bool, cells: dict[int, np.ndarray]) -> Replay:
        """Start with copies of a sample's rows of positive weight."""
        rows = np.flatnonzero(sample.weight)
        parts = *sample.table.take(rows), sample.y[rows], sample.weight[rows]
        cells = {j: column[rows] for j, column in cells.items()}
        return cls(*parts, complete, len(rows), len(rows), len(rows), cells)

    @property
    def sample(self) -> Sample:
        return Sample(Table(self.numbers, self.codes, self.texts), self.y, self.weight)

    @property
    def capacity(self) -> int:
        n_values = self.numbers.size + self.codes.size + self.texts.size + self.y.size
        return max(min(MAX_REPLAY_ROWS, MAX_REPLAY_VALUES * len(self.y) // n_values), 1)

    @property
    def due(self) -> bool:
        """Whether enough rows have come to be worth learning again."""
        return self.n_untried >= min(REPLAY_GROWTH * self.n_streamed, self.capacity)

    @property
    def has_grown(self) -> bool:
        """Whether the stream has passed a power of `REGROWTH` with its untried rows."""
        before, now = np.log(
            [max(self.n_streamed - self.n_untried, 1), self.n_streamed]
        )
        return bool(now // np.log(REGROWTH) > before // np.log(REGROWTH))

    @property
    def has_late_levels(self) -> bool:
        """Whether many of the untried rows have a level that the others lack."""
        old, new = np.split(self.codes, [len(self.codes) - self.n_untried])
        pairs = zip(new.T, old.T, strict=True)
        late = (np.isin(*pair, invert=True) | (pair[0] == UNSEEN) for pair in pairs)
        return max((own.mean() for own in late), default=0) >= MIN_LATE_LEVELS

    @property
    def unseen(self) -> np.ndarray:
        return np.arange(len(self.y)) >= len(self.y) - self.n_unseen

    def redacted(self) -> Replay:
        """Return what may be stored: no cell as it was written, and no rare word."""
        texts = self.texts.copy()
        for column in texts.T:
            column[:] = redact(column)
        return replace(self, texts=texts, cells={})

    def then(self, later: Replay, schema: Schema) -> Replay:
        """Append later rows, whose schema may have gained categories and texts.

        ``schema`` is that of these rows.
        """
        cells = {}
        for j, column in later.cells.items():
            before = self.cells[j] if j in self.cells else self._respelt(schema, j)
            cells[j] = np.r_[before, column]
        return Replay(
            joined([self.numbers, later.numbers], axis=0),
            _stacked(self.codes, later.codes, MISSING),
            _stacked(self.texts, later.texts, ""),
            np.concatenate([self.y, later.y.reshape(-1, *self.y.shape[1:])]),
            np.r_[self.weight, later.weight],
            self.complete,
            self.n_streamed + later.n_streamed,
            self.n_unseen + later.n_unseen,
            self.n_untried + later.n_untried,
            cells,
        )

    def _respelt(self, schema: Schema, j: int) -> np.ndarray:
        """Return text that says all that these rows hold in a column, or else Nones."""
        cells = np.full(len(self.y), "", object)
        read = np.full(len(self.y), j in schema.text_columns)
        for index in np.flatnonzero(schema.number_columns == j):
            [numbers] = dense_columns(self.numbers, np.array([index])).T
            if index in schema.formats:
                read |= ~np.isnan(numbers)
            else:
                cells[:] = list(map(spell, numbers.tolist()))
        for codes, category in zip(self.codes.T, schema.categories, strict=True):
            if category.column == j:
                known = (codes > MISSING) & (codes <= len(category.levels))
                cells[known] = np.array(category.levels, object)[codes[known] - 1]
                read &= ~known
        return np.full(len(cells), None) if read.any() else cells

    def reread(self, schema: Schema) -> tuple[Schema, Replay]:
        """Let all these rows together say how the columns with ``cells`` are read.

        While they are complete, types are inferred afresh. Otherwise levels are added.
        """
        if not self.cells:
            return schema, self
        # Another pass over the stream must not turn IDs or notes into levels.
        read = {*schema.number_columns.tolist(), *(c.column for c in schema.categories)}
        copies = self.cells.keys() <= read or not self.numbers.shape[1]
        rows = count_rows(
            [self.numbers], [self.y, *self.cells.values()], self.weight, copies
        )
        declared = {c.column for c in schema.categories if c.declared}
        fresh = {
            j: cells
            for j, cells in self.cells.items()
            if self.complete and j not in declared and None not in cells.tolist()
        }
        codes, categories = self.codes.copy(), list(schema.categories)
        for i, category in enumerate(categories):
            if category.column in self.cells.keys() - fresh and not category.exact:
                cells = Cells.of(self.cells[category.column].tolist())
                unknown = codes[:, i] == category.other
                counts = np.bincount(cells.rows, rows * unknown) * ~cells.gaps
                (kept,) = np.nonzero(counts * (category.other != MISSING))
                categories[i] = category.extended(cells.take(kept), counts[kept])
                found = categories[i].codes(cells)[cells.rows]
                late = unknown & (found != MISSING) & (found != category.unseen)
                codes[late, i] = found[late]
        schema = replace(schema, categories=tuple(categories))
        table = self.sample.table._replace(codes=codes)
        if fresh:
            header = Header(tuple(schema.names[j] for j in fresh), named=False)
            X = Columns(np.column_stack(list(fresh.values())), header)
            final = len(rows) > self.capacity
            part = Schema.fit_read(X, y=self.y, final=final, rows=rows)
            schema, table = _spliced(schema, table, *part, list(fresh))
        return schema, replace(self, **table._asdict())

    def tried(self, learnt: bool, seed: int) -> Replay:
        """Note that the model has tried these rows, and thin them out to the capacity.

        Old and new rows are dropped alike, so the sample leans towards recent ones.
        """
        stream = np.random.default_rng([seed, self.n_streamed])
        rows = np.sort(stream.permutation(len(self.y))[: self.capacity])
        sample = Sample(self.sample.table.take(rows), self.y[rows], self.weight[rows])
        cells = {j: column[rows] for j, column in self.cells.items()}
        return replace(
            Replay.of(sample, self.complete and len(rows) == len(self.y), cells),
            n_streamed=self.n_streamed,
            n_unseen=0 if learnt else int(self.unseen[rows].sum()),
            n_untried=0,
        )


def _stacked(old: np.ndarray, new: np.ndarray, gap: Any) -> np.ndarray:
    padding = np.full((len(old), new.shape[1] - old.shape[1]), gap, old.dtype)
    return np.vstack([np.hstack([old, padding]), new])


def cells_of(X: Any, schema: Schema, kept: Collection[int]) -> dict[int, np.ndarray]:
    """Return the text of the columns whose types or levels may change, and of ``kept``."""
    columns = Columns.of(X, schema.header)
    chosen = {*kept, *(category.column for category in schema.categories)}
    for j in np.flatnonzero(~columns.plain).tolist():
        if columns[j].typed is None and columns[j].cells.numbers is None:
            chosen.add(j)
    return {j: columns[j].texts() for j in sorted(chosen)}


def _spliced(
    schema: Schema, old: Table, part: Schema, new: Table, columns: list[int]
) -> tuple[Schema, Table]:
    """Replace some columns of a schema and its table by those of another pair."""

    def merged(before: Any, after: Any) -> tuple[list[int], list[int]]:
        """Return the places to keep among the old and the new, and their columns."""
        both = [*map(int, before), *(columns[j] for j in after)]
        kept = [i for i, j in enumerate(both) if i >= len(before) or j not in columns]
        kept.sort(key=both.__getitem__)
        return kept, [both[i] for i in kept]

    indices, number_columns = merged(schema.number_columns, part.number_columns)
    codes, coded = merged(*([c.column for c in s.categories] for s in (schema, part)))
    texts, text_columns = merged(schema.text_columns, part.text_columns)

    shift = len(schema.number_columns)
    formats = schema.formats | {shift + i: own for i, own in part.formats.items()}
    categories = schema.categories + part.categories
    numbers = joined([old.numbers, new.numbers], axis=1)[:, indices]
    schema = Schema(
        schema.header,
        np.array(number_columns, int),
        np.hstack([schema.ranges, part.ranges])[:, indices],
        np.r_[schema.holed, part.holed][indices],
        tuple(
            replace(categories[i], column=j) for i, j in zip(codes, coded, strict=True)
        ),
        tuple(text_columns),
        {index: formats[i] for index, i in enumerate(indices) if i in formats},
        (*sorted({*schema.lenient} - {*columns}), *(columns[j] for j in part.lenient)),
        schema.complete,
    )
    return schema, Table(
        numbers.sorted_indices() if sparse.issparse(numbers) else numbers,
        np.hstack([old.codes, new.codes])[:, codes],
        np.hstack([old.texts, new.texts])[:, texts],
    )
