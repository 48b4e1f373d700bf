"""A bounded sample of the rows that came through ``partial_fit``."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._table.frames import Columns, Header, as_table_like
from .._table.schema import Schema
from .._table.table import MISSING, Sample, Table, joined
from .hashes import counted_once

# The most rows, and the most values, that are kept once they have been learnt.
MAX_REPLAY_ROWS, MAX_REPLAY_VALUES = 50_000, 2**23
# The model learns again when the stream has grown by this share, or by a full sample.
REPLAY_GROWTH = 0.1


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
        The text of the columns whose readings may change, while the rows are complete.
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
    cells: dict[int, np.ndarray]

    @classmethod
    def of(cls, sample: Sample, complete: bool, cells: dict[int, np.ndarray]) -> Replay:
        """Start with copies of a sample's rows of positive weight."""
        rows = np.flatnonzero(sample.weight)
        parts = *sample.table.take(rows), sample.y[rows], sample.weight[rows]
        cells = {j: column[rows] for j, column in cells.items() if complete}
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
    def unseen(self) -> np.ndarray:
        return np.arange(len(self.y)) >= len(self.y) - self.n_unseen

    def then(self, later: Replay) -> Replay:
        """Append later rows, whose schema may have gained categories and texts."""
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
            {j: np.r_[column, later.cells[j]] for j, column in self.cells.items()},
        )

    def tried(self, learnt: bool, seed: int) -> Replay:
        """Note that the model has tried these rows, and thin them out to the capacity.

        Old and new rows are dropped alike, so the sample leans towards recent ones.
        """
        stream = np.random.default_rng([seed, self.n_streamed])
        rows = np.sort(stream.permutation(len(self.y))[: self.capacity])
        sample = Sample(self.sample.table.take(rows), self.y[rows], self.weight[rows])
        return replace(
            Replay.of(sample, self.complete and len(rows) == len(self.y), self.cells),
            n_streamed=self.n_streamed,
            n_unseen=0 if learnt else int(self.unseen[rows].sum()),
            n_untried=0,
        )


def _stacked(old: np.ndarray, new: np.ndarray, gap: Any) -> np.ndarray:
    padding = np.full((len(old), new.shape[1] - old.shape[1]), gap, old.dtype)
    return np.vstack([np.hstack([old, padding]), new])


def open_columns(X: Any, header: Header, categorical: Any) -> list[int]:
    """Return the columns whose readings depend on their cells, and not on a dtype."""
    if categorical is None:
        return []
    columns = Columns(as_table_like(X), header.names)
    return [
        j
        for j in np.flatnonzero(~columns.plain & ~header.mask(categorical)).tolist()
        if columns[j].typed is None
        and not columns[j].categorical
        and any(isinstance(value, str) for value in columns[j].cells.values)
    ]


def cells_of(X: Any, header: Header, chosen: list[int]) -> dict[int, np.ndarray]:
    """Return some columns' cells as text, each of shape (n_rows,)."""
    columns = Columns(as_table_like(X), header.names)
    return {j: columns[j].texts() for j in chosen}


def reread(
    schema: Schema, sample: Sample, cells: dict[int, np.ndarray]
) -> tuple[Schema, Table]:
    """Return the schema and the sample's table with these columns read afresh."""
    X = np.column_stack(list(cells.values()))
    columns = list(cells)
    header = Header(tuple(schema.names[j] for j in columns), named=False)
    part = Schema.fit(X, counted_once(sample), header=header)
    old, new = sample.table, part.read(X)

    def merged(before: Any, after: Any) -> tuple[list[int], list[int]]:
        """Return the places to keep among old and new readings, and their columns."""
        both = [*map(int, before), *(columns[j] for j in after)]
        kept = [i for i, j in enumerate(both) if i >= len(before) or j not in cells]
        kept.sort(key=both.__getitem__)
        return kept, [both[i] for i in kept]

    slots, number_columns = merged(schema.number_columns, part.number_columns)
    codes, coded = merged(*([c.column for c in s.categories] for s in (schema, part)))
    texts, text_columns = merged(schema.text_columns, part.text_columns)

    def by_number(before: dict[int, Any], after: dict[int, Any]) -> dict[int, Any]:
        both = before | {len(schema.number_columns) + i: v for i, v in after.items()}
        return {slot: both[i] for slot, i in enumerate(slots) if i in both}

    categories = schema.categories + part.categories
    numbers = joined([old.numbers, new.numbers], axis=1)[:, slots]
    schema = Schema(
        schema.header,
        np.array(number_columns, int),
        np.hstack([schema.ranges, part.ranges])[:, slots],
        tuple(
            replace(categories[i], column=j) for i, j in zip(codes, coded, strict=True)
        ),
        tuple(text_columns),
        by_number(schema.formats, part.formats),
        by_number(schema.marks, part.marks),
        schema.complete,
    )
    return schema, Table(
        numbers.sorted_indices() if sparse.issparse(numbers) else numbers,
        np.hstack([old.codes, new.codes])[:, codes],
        np.hstack([old.texts, new.texts])[:, texts],
    )
