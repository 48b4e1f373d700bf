"""The error that a gap or an unseen level adds, measured by hiding values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress

import numpy as np

from .._encoding.encoder import Encoder
from .._encoding.operations import Lookup
from .._table.schema import Schema
from .._table.table import MISSING, Table, dense_columns
from .probing import Predictor, Split, mean_squared_shifts, with_numbers

# Values are hidden in this many of the most important columns. That bounds the time on a
# wide table.
MAX_HIDDEN_COLUMNS = 32
# Hiding a value counts as this many validation rows in which it really was unknown.
PRIOR_ROWS = 10
# The variance that is added should bring this share of such rows into their intervals.
COVERAGE = 0.9


@dataclass(frozen=True)
class Case:
    """One way in which the model may not know the value of one column.

    Attributes
    ----------
    part : {"numbers", "codes", "texts"}
    index : int
        The column in that part of a table.
    known : ndarray or None
        The case is that of any value but these, or with None that of a gap.
    """

    part: str
    index: int
    known: np.ndarray | None = None

    def holds(self, column: np.ndarray) -> np.ndarray:
        """Return a mask of the rows, given the case's column."""
        gaps = np.isnan(column) if self.part == "numbers" else ~column.astype(bool)
        return gaps if self.known is None else ~gaps & ~np.isin(column, self.known)

    def hide(self, table: Table) -> Table:
        """Return a table in all of whose rows the case holds. A number barely moves."""
        if self.part == "numbers":
            towards = np.nan if self.known is None else np.inf
            [column] = _columns([self], table)
            column = np.nextafter(column, towards)
            return with_numbers(table, [self.index], np.c_[column])
        values = getattr(table, self.part).copy()
        gap = "" if self.part == "texts" else MISSING
        values[:, self.index] = gap if self.known is None else len(self.known) + 1
        return table._replace(**{self.part: values})


def _columns(cases: Sequence[Case], table: Table) -> Iterator[np.ndarray]:
    indices = np.array([case.index for case in cases if case.part == "numbers"], int)
    numbers = iter(dense_columns(table.numbers, indices).T)
    for case in cases:
        numeric = case.part == "numbers"
        yield next(numbers) if numeric else getattr(table, case.part)[:, case.index]


def _find_cases(
    schema: Schema, encoder: Encoder, columns: np.ndarray
) -> Iterator[tuple[int, Case]]:
    """Yield each of these columns of X with each of its cases."""
    # The values of the numbers that the model reads as codes too.
    coded: dict[int, np.ndarray] = {}
    for step in encoder.steps.values():
        if isinstance(lookup := step.operation, Lookup) and lookup.keys:
            ends = np.cumsum([table.shape[1] for table in lookup.tables])
            for column, keys in zip(step.columns[ends - 1], lookup.keys, strict=True):
                coded[column] = np.union1d(coded.get(column, []), keys)
    for index in np.flatnonzero(np.isin(schema.number_columns, columns)).tolist():
        column = schema.number_columns[index]
        if not schema.complete:  # a network that was trained elsewhere takes no gaps
            yield column, Case("numbers", index)
        if column in coded:
            yield column, Case("numbers", index, coded[column])
    for index, category in enumerate(schema.categories):
        if category.column in columns:
            known = 1 + np.arange(len(category.levels), dtype=np.int32)
            yield category.column, Case("codes", index)
            yield category.column, Case("codes", index, known)
    for index, column in enumerate(schema.text_columns):
        if column in columns:
            yield column, Case("texts", index)


@dataclass(frozen=True)
class Unknowns:
    """The variance ``u @ alone + together * ((u @ shares)**2 - u @ shares**2)``.

    ``u`` marks the cases that hold in a row. The second term is that of columns that
    stand in for each other, and so are missed only if several are unknown.

    Attributes
    ----------
    cases : tuple of Case
    alone : ndarray of shape (n_cases, n_outputs)
    shares : ndarray of shape (n_cases,)
    together : ndarray of shape (n_outputs,)
    """

    cases: tuple[Case, ...]
    alone: np.ndarray
    shares: np.ndarray
    together: np.ndarray

    @classmethod
    def fit(
        cls,
        schema: Schema,
        encoder: Encoder,
        importances: np.ndarray,
        table: Table,
        predict: Predictor,
    ) -> Unknowns:
        """Hide values in some rows, given the importance of each column of X."""
        importances = importances.astype(float)
        columns = np.argsort(-importances, kind="stable")[:MAX_HIDDEN_COLUMNS]
        columns = columns[importances[columns] > 0]
        found = list(_find_cases(schema, encoder, columns))
        cases = tuple(case for _, case in found)
        gaps = np.array([case.known is None for case in cases], bool)

        blank = table
        for case in compress(cases, gaps):
            blank = case.hide(blank)
        hidden = chain([blank], (case.hide(table) for case in cases))
        squares = mean_squared_shifts(predict, table, hidden)
        # These columns stand for the others too.
        part = np.sum(importances[columns] ** 2) / (np.sum(importances**2) or 1)
        whole, alone = squares[0] / (part or 1), squares[1:]
        shares = importances[[column for column, _ in found]]
        shares /= shares[gaps].sum() or 1
        # A number that is new as a code is still known as a number.
        shares *= [case.known is None or case.part == "codes" for case in cases]
        pairs = max(1 - np.sum(shares[gaps] ** 2), 0.01)
        together = (whole - alone[gaps].sum(axis=0)).clip(0) / pairs
        return cls(cases, alone, shares, together)

    def calibrated(
        self, table: Table, splits: list[Split], whole: Table, lack: np.ndarray
    ) -> Unknowns:
        """Lower the variances where validation rows show that less will do.

        A gap may say something, and the noise has learnt the cases that are common.

        Parameters
        ----------
        table : Table
            The validation rows.
        splits : list of Split
        whole : Table
            The training rows.
        lack : ndarray of shape (n_rows, n_outputs)
            The variance that each interval of `COVERAGE` lacks to reach its target, or NaN.
        """
        alone, shares = self.alone.copy(), self.shares.copy()
        pairs = zip(self.cases, _columns(self.cases, table), strict=True)
        for place, (case, column) in enumerate(pairs):
            holds = case.holds(column)
            if case.known is not None:
                [trained] = _columns([case], whole)
                for train, val in splits:
                    holds[val] = replace(case, known=trained[train]).holds(column[val])
            if not holds.any():
                continue
            seen = lack[holds]
            trust = PRIOR_ROWS / (PRIOR_ROWS + np.isfinite(seen).sum(axis=0))
            seen[:, trust == 1] = 0
            needed = np.nanquantile(seen, COVERAGE, axis=0).clip(0, alone[place])
            alone[place] = trust * alone[place] + (1 - trust) * needed
            shares[place] *= trust.mean() ** 0.5
        return replace(self, alone=alone, shares=shares)

    def variance(self, table: Table) -> np.ndarray:
        """Return the shape (n_rows, n_outputs)."""
        marks = np.zeros((table.n_rows, len(self.cases)))
        for place, column in enumerate(_columns(self.cases, table)):
            marks[:, place] = self.cases[place].holds(column)
        pairs = (marks @ self.shares) ** 2 - marks @ self.shares**2
        return marks @ self.alone + np.outer(pairs.clip(0), self.together)
