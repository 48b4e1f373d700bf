"""Choose and fit the features of a table.

The views share the features of gaps, categories, text and sparse columns. They differ in
how they encode numbers, among which are dates and their calendar cycles:

plain
    Standardised, and clipped where they are far out.
white
    Also decorrelated, with a linear input for each long tail that was clipped.
knots
    Unskewed, which compresses the tails. Their piecewise-linear encoding comes last.
trunk
    Like plain, but after the inputs of a trunk that was trained elsewhere.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from .._data.folds import Folds
from .._data.matrices import each_column
from .._data.schema import Schema
from .._data.table import Table
from .._engine.statistics import Distribution
from .base import Feature
from .categories import Indicators, Levels
from .dates import Calendar
from .effects import (
    CategoryKeys,
    Effects,
    NumberKeys,
    code_evidence,
    encoded_targets,
    ridge_residuals,
)
from .encoder import Encoder, Step, View
from .imputation import Imputed
from .numbers import Filled, Gaps, Numbers, Standardised, Tails, Untouched
from .options import Detail, Encoding
from .shapes import PiecewiseLinear, Unskewed, Whitened
from .sparse import SparseGaps, SparseNumbers, dense_slots
from .text import Text

# Views are sparse with more indicators than the first, or with more than the second that
# hold more values than the third.
MAX_DENSE_INDICATORS, FEW_INDICATORS, MAX_INDICATOR_VALUES = 500, 100, 2**26
# A column with more levels than this also gets a target and a count encoding.
FEW_LEVELS = 10
# A piece spans at least this many rows, or it would only learn their noise.
ROWS_PER_PIECE = 12
# A column's distribution is summarised by this many values, and tested for codes on this
# many rows.
SUMMARY_VALUES, CODE_ROWS = 20_000, 10_000
# The test for codes: the ridge of its smooth fit, and the standard errors that it asks for.
CODE_RIDGE, CODE_EVIDENCE = 10.0, 5.0


def fit_encoder(
    schema: Schema, tables: list[Table], y: np.ndarray, folds: Folds, encoding: Encoding
) -> tuple[Encoder, dict[str, np.ndarray]]:
    """Learn the features from the rows that networks may train on.

    Parameters
    ----------
    schema : Schema
    tables : list of Table
        The training rows, and any validation rows.
    y : ndarray of shape (n_outputs, n_rows)
        The encoded targets of all of them.
    folds : Folds
    encoding : Encoding

    Returns
    -------
    encoder : Encoder
    versions : dict of str to ndarray of shape (1 + n_networks, n_rows, n_outputs)
        For each step that was learnt from y, the values that the networks train on.
    """
    fitter = _Fitter(schema, tables, y, folds, encoding)
    fitter.add_numbers(fitter.add_sparse())
    fitter.add_indicators()
    fitter.add_text()
    fitter.add_effects()
    if encoding.untouched:
        fitter.add("untouched", Untouched())
    return fitter.encoder(), fitter.versions


@dataclass
class _Fitter:
    """Collects the steps of an encoder. A step that has nothing to encode is left out."""

    schema: Schema
    tables: list[Table]
    y: np.ndarray
    folds: Folds
    encoding: Encoding
    steps: dict[str, Step] = field(default_factory=dict)
    versions: dict[str, np.ndarray] = field(default_factory=dict)
    as_sparse: bool = False
    # The places, among the numbers and the calendar, of many-valued whole numbers.
    integers: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.table, self.rows = self.tables[0], self.folds.train[-1]
        self.weight = self.folds.weight[: self.table.n_rows]

    def existing(self, *names: str) -> tuple[str, ...]:
        return tuple(name for name in names if name in self.steps)

    def add(self, name: str, feature: Feature, *sources: str) -> None:
        self.steps[name] = Step(feature, self.existing(*sources))

    def values(self, table: Table, *names: str) -> Any:
        return Encoder(self.steps, {}).joined(self.existing(*names), table, float, {})

    def encoder(self) -> Encoder:
        def first(*names: str) -> tuple[str, ...]:
            return self.existing(*names)[:1]

        texts = [name for name in self.steps if name.startswith("text")]
        shared = "gaps", "indicators", "effects", *texts, "sparse", "sparse gaps"
        order = {
            "plain": ("scaled", *shared),
            "white": (*first("whitened", "scaled"), "tails", *shared),
            "knots": (*first("unskewed", "scaled"), *shared, "pieces"),
            "trunk": ("untouched", "scaled", *shared),
        }
        views = {
            k: View(self.existing(*names), self.as_sparse) for k, names in order.items()
        }
        return Encoder(self.steps, views)

    def add_sparse(self) -> np.ndarray:
        """Add the numbers that stay sparse, and return the slots of the others."""
        numbers = self.table.numbers
        if not sparse.issparse(numbers):
            return np.arange(numbers.shape[1])
        numbers = numbers[self.rows]
        dense = np.union1d(
            dense_slots(numbers), np.array(list(self.schema.clocks), int)
        )
        rest = SparseNumbers.fit(numbers, dense, self.encoding.margin)
        if len(rest.slots):
            self.add("sparse", rest)
        if len((gaps := SparseGaps.fit(numbers, dense)).slots):
            self.add("sparse gaps", gaps)
        self.as_sparse = bool(self.existing("sparse", "sparse gaps"))
        return dense

    def add_numbers(self, slots: np.ndarray) -> None:
        kept, flagged, columns = [], [], []
        for slot, column in zip(
            slots, each_column(self.table.numbers, slots), strict=True
        ):
            seen = Distribution(column, self.weight)
            if len(seen.values) and np.isnan(column[self.weight > 0]).any():
                flagged.append(slot)
            if seen.varies:
                kept.append(slot)
                columns.append(seen.summary(SUMMARY_VALUES))
        if flagged:
            self.add("gaps", Gaps(np.array(flagged)))
        if not kept:
            return
        self.add("numbers", Numbers(np.array(kept)))
        calendar = Calendar.fit(self.schema, self.table, self.rows)
        if calendar.cycles:
            self.add("calendar", calendar)
            columns += [
                Distribution(column, self.weight).summary(SUMMARY_VALUES)
                for column in self.values(self.table, "calendar").T
            ]
        margin, detail = self.encoding.margin, self.encoding.detail
        if margin is not None and detail:
            self._add_detail(columns, margin, detail)
            return
        scaled = Standardised.fit(columns, margin or 0.0)
        plain = Filled(scaled.centre) if margin is None else scaled
        self.add("scaled", plain, "numbers", "calendar")

    def _add_detail(
        self, whole: list[Distribution], margin: float, detail: Detail
    ) -> None:
        self.integers = [
            place
            for place, seen in enumerate(whole)
            if len(seen.values) > FEW_LEVELS and not (seen.values % 1).any()
        ]
        columns = [seen.without_strays(len(self.rows)) for seen in whole]
        scaled = Standardised.fit(columns, margin).without_room(columns, whole)
        sources = self._add_correlated(scaled, detail)
        tails = Tails.fit(whole, scaled, detail.max_tails, margin)
        if len(tails.sources):
            self.add("tails", tails, *sources)

        unclipped = scaled.widened(columns, margin)
        self.add("unclipped", unclipped, *sources)
        columns = [
            z.mapped(unclipped.of_column(j, z.values)) for j, z in enumerate(columns)
        ]
        self.add("unskewed", Unskewed.fit(columns), "unclipped")
        most = min(detail.max_pieces, detail.max_piece_values // len(self.rows))
        n_pieces = min(
            detail.n_pieces,
            most // len(columns),
            max(len(self.rows) // ROWS_PER_PIECE, detail.min_pieces),
        )
        if n_pieces >= detail.min_pieces:
            fences = scaled.transform(np.array([scaled.low, scaled.high]), float).T
            pieces = PiecewiseLinear.fit(columns, fences, n_pieces, detail.height)
            if len(pieces.sources):
                self.add("pieces", pieces, "unclipped")

    def _add_correlated(self, scaled: Standardised, detail: Detail) -> tuple[str, ...]:
        """Impute, scale and decorrelate. Return the steps that give the unscaled values."""
        sources: tuple[str, ...] = ("numbers", "calendar")
        if not 2 <= len(scaled.centre) <= detail.max_correlated:
            self.add("scaled", scaled, *sources)
            return sources
        rows = self.rows[: detail.correlation_rows]
        some = self.table.take(rows)
        encoder = Encoder(self.steps, {})
        outputs = (
            o for s in self.existing(*sources) for o in encoder.outputs(s, self.schema)
        )
        unmixed = [output.column in self.encoding.unmixed for output in outputs]
        imputed = Imputed.fit(
            np.where(unmixed, np.nan, self.values(some, *sources)), scaled
        )
        if len(imputed.proxies):
            self.add("imputed", imputed, *sources)
            sources = ("imputed",)
        self.add("scaled", scaled, *sources)
        if any(unmixed):
            return sources
        z = self.values(some, "scaled")
        self.add(
            "whitened",
            Whitened.fit(z, self.weight[rows], detail.whitening_floor),
            "scaled",
        )
        return sources

    def add_indicators(self) -> None:
        columns = tuple(
            Levels.fit(codes, self.weight, category.levels, self.encoding)
            for codes, category in zip(
                self.table.codes.T, self.schema.categories, strict=True
            )
        )
        if width := sum(len(column.labels) for column in columns):
            self.as_sparse |= width > MAX_DENSE_INDICATORS or (
                width > FEW_INDICATORS and width * len(self.rows) > MAX_INDICATOR_VALUES
            )
            self.add("indicators", Indicators(columns, self.as_sparse))

    def add_text(self) -> None:
        some = self.table.texts[self.rows[: self.encoding.text_rows]]
        for place, texts in enumerate(some.T):
            if text := Text.fit(texts, place, self.encoding.text_width):
                self.add(f"text {place}", text)

    def add_effects(self) -> None:
        """Encode the categories of many levels, and the numbers that act as codes."""
        sizes = {
            place: len(category.levels) + 2
            for place, category in enumerate(self.schema.categories)
            if np.count_nonzero(np.bincount(self.table.codes[self.rows, place]))
            > FEW_LEVELS
        }
        if not sizes and not self.integers:
            return
        y = encoded_targets(self.y, self.rows)
        if sizes:
            self.add("category keys", CategoryKeys(np.array(list(sizes))))
        if coded := dict(self._coded_numbers(y)):
            keys = NumberKeys(np.array(list(coded)), tuple(coded.values()))
            self.add("number keys", keys, "numbers", "calendar")
        if sources := self.existing("category keys", "number keys"):
            effects, self.versions["effects"] = Effects.fit(
                np.vstack([self.values(table, *sources) for table in self.tables]),
                [*sizes.values(), *(len(values) + 2 for values in coded.values())],
                y,
                self.folds,
            )
            self.add("effects", effects, *sources)

    def _coded_numbers(self, y: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the places and the values of the numbers that act as codes."""
        detail = self.encoding.detail
        some = self.rows[:CODE_ROWS]
        if not (self.integers and detail and self.existing("pieces")):
            return
        table = self.table.take(some)
        smooth = self.values(table, "unskewed", "pieces")
        residuals = ridge_residuals(smooth, y[some], CODE_RIDGE)
        values = self.values(table, "numbers", "calendar")
        evidence = {j: code_evidence(values[:, j], residuals) for j in self.integers}
        strongest = sorted(evidence, key=lambda j: -evidence[j])[
            : detail.max_number_keys
        ]
        for place in sorted(j for j in strongest if evidence[j] > CODE_EVIDENCE):
            yield place, np.unique(values[~np.isnan(values[:, place]), place])
