"""A bounded sample of the rows that came through ``partial_fit``."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .matrices import joined
from .table import MISSING, Sample, Table

# The most rows, and the most values, that are kept once they have been learnt.
MAX_ROWS, MAX_VALUES = 50_000, 2**23
# The model learns again when the stream has grown by this share, or by a full sample.
GROWTH = 0.1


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
        return max(min(MAX_ROWS, MAX_VALUES * len(self.y) // n_values), 1)

    @property
    def due(self) -> bool:
        """Whether enough rows have come to be worth learning again."""
        return self.n_untried >= min(GROWTH * self.n_streamed, self.capacity)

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
