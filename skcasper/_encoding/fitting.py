"""Choose and fit the encodings of a table.

The designs share the steps for gaps, categories, text and sparse columns. They differ in
how they encode numbers, among which are dates and their calendar cycles:

plain
    Standardised, and clipped where they are far out.
white
    Also decorrelated, with a linear input for each long tail that was clipped.
knots
    Unskewed, which compresses the tails. Their piecewise-linear encoding comes last. Only
    this one has target encodings of dates and measurements, which would blur a smooth fit.
trunk
    Like plain, but after the inputs of a trunk that was trained elsewhere.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy import sparse

from .. import _tuning as tuning
from .._data.folds import Folds
from .._engine.statistics import Distribution
from .._table.schema import Schema
from .._table.table import Table, dense_columns, each_column, joined
from .calendar import fit_calendar
from .categorical import (
    code_evidence,
    count_values,
    encoded_targets,
    fit_indicators,
    fit_levels,
    fit_target_encoding,
    hide_some,
    is_passing,
    ridge_residuals,
    uncount_gaps,
)
from .encoder import (
    CODES,
    NUMBERS,
    TABLE_PARTS,
    TEXTS,
    Design,
    Encoder,
    Step,
    chunks_of,
    parts_of,
    traced,
)
from .numeric import (
    bin_evidence,
    fit_bins,
    fit_imputation,
    fit_scaling,
    fit_sparse_bins,
    fit_sparse_scaling,
    fit_tails,
    fit_unskewing,
    fit_whitening,
    nonzero_counts,
    quantile_knots,
    widened,
    without_room,
)
from .operations import Lookup, Operation, Ramp, SignedLog
from .text import choose_vectors, fit_text, fit_text_effect, fit_tokens

# A column's distribution is summarised by this many values. Correlations are learnt on as
# many rows, codes are looked for on half of them, and text's directions on a quarter.
SAMPLE_ROWS = 20_000


@dataclass
class EncoderFitter:
    """Collects the steps of an encoder. A step that has nothing to encode is left out.

    Attributes
    ----------
    schema : Schema
    tables : list of Table
        The training rows, and any validation rows.
    y : ndarray of shape (n_outputs, n_rows)
        The encoded targets of all of them.
    folds : Folds
    margin : float or None
        Numbers are bounded this many training ranges beyond the training range. With None
        they are neither scaled nor bounded.
    detailed : bool
        Whether to fit the steps that only the default has.
    n_commonest : int
        The indicators of a column that has too many levels for one each.
    unmixed : collection of int
        Columns of X that may not enter the inputs of any other column.
    versions : dict of str to ndarray of shape (1 + n_networks, n_rows, n_outputs)
        For each step that was learnt from y, the values that the networks train on.
    """

    schema: Schema
    tables: list[Table]
    y: np.ndarray
    folds: Folds
    margin: float | None
    detailed: bool
    n_commonest: int
    unmixed: Collection[int] = ()
    versions: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.table, self.rows = self.tables[0], self.folds.train[-1]
        self.weight = self.folds.weight[: self.table.n_rows]
        self.steps: dict[str, Step] = {}
        self.as_sparse = False
        # The places, among the numbers and the calendar, of the columns that have bins.
        self.binned = np.zeros(0, int)

    def fit(self) -> Encoder:
        """Learn the steps from the rows that networks may train on."""
        self._add_numbers(self._add_sparse(self._add_indicators()))
        indices = range(self.table.texts.shape[1])
        texts, tokens = ([f"{kind} {i}" for i in indices] for kind in ("text", "words"))
        for index in indices:
            (self._add_tokens if self.detailed else self._add_directions)(index)
        self._add_target_encodings()
        if self.schema.complete:
            every = np.arange(self.table.numbers.shape[1])
            as_sparse = self.as_sparse and sparse.issparse(self.table.numbers)
            as_given = Ramp(every, sparse=as_sparse)
            self._add("untouched", as_given, NUMBERS, suffix=" as given")

        def first(*names: str) -> tuple[str, ...]:
            return self._existing(*names)[:1]

        shared = "gaps", "indicators", "effects", *texts, "sparse", "sparse gaps"
        order = {
            "plain": ("scaled", *shared),
            "white": (*first("whitened", "scaled"), "tails", *shared),
            "knots": (
                *first("unskewed", "scaled"),
                *shared,
                "rough effects",
                "sparse bins",
                "bins",
            ),
            "trunk": ("untouched", "scaled", *shared),
        }
        designs = {
            name: Design(
                self._existing(*steps),
                self.as_sparse,
                self._existing("levels", *tokens) * (name == "knots"),
            )
            for name, steps in order.items()
        }
        return Encoder(self.steps, designs)

    @cached_property
    def targets(self) -> np.ndarray:
        return encoded_targets(self.y, self.rows)

    def _existing(self, *names: str) -> tuple[str, ...]:
        return tuple(
            name for name in names if name in self.steps or name in TABLE_PARTS
        )

    def _add(
        self, name: str, operation: Operation, *sources: str, **options: Any
    ) -> None:
        if not (sources := self._existing(*sources)):
            return
        step = traced(operation, sources, self.steps, self.schema, **options)
        if len(step.columns):
            self.steps[name] = step

    def _values(self, table: Table, *names: str) -> Any:
        return Encoder(self.steps, {}).joined(self._existing(*names), parts_of(table))

    def _add_sparse(self, n_indicators: int) -> np.ndarray:
        """Add the numbers that are read sparsely, and return the indices of the others."""
        numbers, counted = self.table.numbers, self.weight > 0
        if sparse.issparse(numbers):
            counts = nonzero_counts(numbers[self.rows])
        else:
            counts = np.array(
                [np.count_nonzero(column[counted]) for column in numbers.T]
            )
        dense = counts >= tuning.MIN_DENSITY * len(self.rows)
        dense[list(self.schema.time_kinds)] = True
        (rest,) = np.nonzero(~dense)
        self.as_sparse = len(rest) + n_indicators > tuning.MAX_MOSTLY_ZERO
        if not self.as_sparse:
            return np.arange(len(dense))
        if step := self.steps.get("indicators"):
            lookup = replace(cast(Lookup, step.operation), sparse=True)
            self.steps["indicators"] = replace(step, operation=lookup)
        numbers = sparse.csr_array(numbers)[self.rows]
        self._add("sparse", fit_sparse_scaling(numbers, rest, self.margin), NUMBERS)
        if self.detailed and self.margin is not None:
            bins = fit_sparse_bins(numbers, rest)
            self._add("sparse bins", bins, NUMBERS, suffix=" piece")
        holed = np.intersect1d(numbers.indices[np.isnan(numbers.data)], rest)
        flags = Ramp(holed, slope=0.0, fill=1.0, sparse=True)
        self._add("sparse gaps", flags, NUMBERS, labels=" missing")
        return np.flatnonzero(dense)

    def _add_numbers(self, indices: np.ndarray) -> None:
        numbers = self.table.numbers
        kept, holed, columns = [], [], []
        for index, column in zip(indices, each_column(numbers, indices), strict=True):
            seen = Distribution(column, self.weight)
            if len(seen.values) and np.isnan(column[self.weight > 0]).any():
                holed.append(index)
            if seen.varies:
                kept.append(index)
                columns.append(seen.summary(SAMPLE_ROWS))
        flags = Ramp(np.array(holed, int), slope=0.0, fill=1.0)
        self._add("gaps", flags, NUMBERS, labels=" missing")
        if not kept:
            return
        self._add("numbers", Ramp(np.array(kept)), NUMBERS)
        dated = [
            index for index, kind in self.schema.time_kinds.items() if kind == "date"
        ]
        calendar = fit_calendar(numbers, dated, self.rows)
        self._add(
            "calendar", calendar, NUMBERS, labels=[f" {c}" for c in calendar.cycles]
        )
        columns += [
            Distribution(column, self.weight).summary(SAMPLE_ROWS)
            for column in calendar(numbers).T
        ]
        if self.margin is not None and self.detailed:
            self._add_detail(columns, self.margin)
            return
        scaling = fit_scaling(columns, self.margin or 0.0)
        if self.margin is None:
            scaling = Ramp(scaling.sources, fill=scaling.start)
        self._add("scaled", scaling, "numbers", "calendar")

    def _add_detail(self, whole: list[Distribution], margin: float) -> None:
        columns = [seen.without_mistakes(len(self.rows)) for seen in whole]
        scaling = without_room(fit_scaling(columns, margin), columns, whole)
        sources = self._add_correlated(scaling)
        self._add(
            "tails", fit_tails(whole, scaling, margin), *sources, suffix=" tail {}"
        )

        unclipped = widened(scaling, columns, margin)
        self._add("unclipped", unclipped, *sources)
        columns = [
            seen.mapped(unclipped.take(j).apply(seen.values.copy()))
            for j, seen in enumerate(columns)
        ]
        before, after = fit_unskewing(columns)
        self._add("stretched", before, "unclipped")
        self._add("logged", SignedLog(), "stretched")
        self._add("unskewed", after, "logged")
        self._add_bins(columns, np.c_[scaling.low, scaling.high])

    def _add_bins(self, columns: list[Distribution], fences: np.ndarray) -> None:
        """Share out a budget of bins. If it is short, the most telling columns get them."""
        budget = min(tuning.MAX_BINS, tuning.MAX_BIN_VALUES // len(self.rows))
        (binned,) = np.nonzero([len(z.values) > 2 for z in columns])
        if len(binned) > (most := max(budget // tuning.MIN_BINS, 1)):
            rows = self.rows[: SAMPLE_ROWS // 4]
            values = self._values(self.table.take(rows), "unclipped")
            y = self.targets[rows]
            told = np.array([bin_evidence(values[:, j], y) for j in binned])
            binned = np.sort(binned[np.argsort(-told.round(6), kind="stable")[:most]])
        n_bins = min(tuning.N_BINS, len(self.rows) // tuning.ROWS_PER_BIN)
        n_bins = max(min(n_bins, budget // max(len(binned), 1)), tuning.MIN_BINS)
        knots = [quantile_knots(columns[j], n_bins, fences[j]) for j in binned]
        bins = fit_bins([columns[j] for j in binned], knots, tuning.BIN_HEIGHT)
        bins = replace(bins, sources=binned[bins.sources])
        self._add("bins", bins, "unclipped", suffix=" piece {}", detail=True)
        self.binned = binned

    def _add_correlated(self, scaling: Ramp) -> tuple[str, ...]:
        """Impute, scale and decorrelate. Return the steps that give the unscaled values."""
        sources = self._existing("numbers", "calendar")
        if not 2 <= len(scaling.sources) <= tuning.MAX_CORRELATED:
            self._add("scaled", scaling, *sources)
            return sources
        rows = self.rows[:SAMPLE_ROWS]
        some = self.table.take(rows)
        columns = np.concatenate([self.steps[name].columns for name in sources])
        unmixed = np.isin(columns, list(self.unmixed))
        values = np.where(unmixed, np.nan, self._values(some, *sources))
        if (imputation := fit_imputation(values, scaling)).fills:
            self._add("imputed", imputation, *sources)
            sources = ("imputed",)
        self._add("scaled", scaling, *sources)
        if not unmixed.any():
            whitening = fit_whitening(
                self._values(some, "scaled"), self.weight[rows], self.targets[rows]
            )
            self._add("whitened", whitening, "scaled", suffix=" whitened")
        return sources

    def _add_indicators(self) -> int:
        """Add the indicators, and return their number."""
        pairs = zip(self.table.codes.T, self.schema.categories, strict=True)
        found = [
            (
                index,
                *fit_indicators(codes, self.weight, category.levels, self.n_commonest),
            )
            for index, (codes, category) in enumerate(pairs)
        ]
        if not (found := [column for column in found if len(column[-1]) > 1]):
            return 0
        indices, rows, tables, levels = zip(*found, strict=True)
        labels = [f"={level}" for own in levels for level in own]
        pooling = Lookup(np.array(indices), tuple(own[:, None] for own in rows))
        self._add("pooled", pooling, CODES)
        indicators = Lookup(np.arange(len(tables)), tables)
        self._add("indicators", indicators, "pooled", labels=labels)
        return len(labels)

    def _add_tokens(self, index: int) -> None:
        """Add a text's tokens, which get vectors, and its target encoding."""
        if not (tokens := fit_tokens(self.table.texts[self.rows[:SAMPLE_ROWS]], index)):
            return
        self._add(f"tokens {index}", tokens, TEXTS, labels=" text")
        amounts = joined(
            [tokens(chunk.texts) for chunk in chunks_of(self.tables)], axis=0
        )
        self._add(f"words {index}", choose_vectors(tokens, amounts), f"tokens {index}")
        effect, versions = fit_text_effect(amounts, self.targets, self.folds)
        self.versions[f"text {index}"] = versions
        self._add(f"text {index}", effect, f"tokens {index}", labels=" effect")

    def _add_directions(self, index: int) -> None:
        if found := fit_text(self.table.texts[self.rows[: SAMPLE_ROWS // 4]], index):
            self._add(f"grams {index}", found[0], TEXTS, labels=" text")
            self._add(f"text {index}", found[1], f"grams {index}", suffix=" {}")

    def _add_target_encodings(self) -> None:
        """Encode the categories of many levels, and the numbers that act as codes."""
        sizes = {
            index: len(category.levels) + 2
            for index, category in enumerate(self.schema.categories)
            if count_values(self.table.codes[self.rows, index]) > tuning.FEW_LEVELS
        }
        self._add("category codes", Ramp(np.array(list(sizes), int)), CODES)
        coded = dict(self._coded_numbers())
        numbering = tuple(np.arange(len(keys) + 2)[:, None] for keys in coded.values())
        lookup = Lookup(np.array(list(coded), int), numbering, tuple(coded.values()))
        self._add("number codes", lookup, "numbers", "calendar")
        if not (sources := self._existing("category codes", "number codes")):
            return
        codes = np.vstack([self._values(table, *sources) for table in self.tables])
        all_sizes = [*sizes.values(), *map(len, numbering)]
        codes = np.minimum(codes, np.array(all_sizes) - 1).astype(int)
        pairs = list(zip(codes.T, all_sizes, strict=True))
        dates = [i for i, kind in self.schema.time_kinds.items() if kind == "date"]
        times = dense_columns(self.table.numbers, np.array(dates, int))[self.rows].T
        numbered = dict(enumerate(coded.values(), len(sizes)))
        passing = {
            i for i in numbered if is_passing(codes[self.rows, i], all_sizes[i], times)
        }
        if self.detailed:
            self._add_levels(pairs, sources, passing)
        found = {
            place: fit_target_encoding(own, size, self.targets, self.folds)
            for place, (own, size) in enumerate(pairs)
        }
        for place, (own, _) in enumerate(pairs * self.detailed):
            uncount_gaps(*found[place], own)
        for place in passing:
            hide_some(*found[place], self.folds)
        # Whole numbers may be labels, but the smooth branch should take others as they are.
        rough = passing | {i for i, keys in numbered.items() if (keys % 1).any()}
        self._add_effects(
            "effects", {i: found[i] for i in found if i not in rough}, sources
        )
        self._add_effects(
            "rough effects", {i: found[i] for i in sorted(rough)}, sources
        )

    def _add_effects(
        self, name: str, found: dict[int, Any], sources: tuple[str, ...]
    ) -> None:
        """Add some results of `fit_target_encoding`, by the places of their codes."""
        if not found:
            return
        tables, versions = zip(*found.values(), strict=True)
        self.versions[name] = np.concatenate(versions, axis=2)
        labels = ([" effect"] * self.targets.shape[1] + [" count"]) * len(tables)
        self._add(name, Lookup(np.array([*found]), tables), *sources, labels=labels)

    def _add_levels(
        self,
        pairs: list[tuple[np.ndarray, int]],
        sources: tuple[str, ...],
        passing: set[int],
    ) -> None:
        columns = np.concatenate([self.steps[name].columns for name in sources])
        tables = {
            place: table
            for place, (codes, size) in enumerate(pairs)
            if columns[place] not in self.unmixed
            and place not in passing
            and (table := fit_levels(codes[self.rows], size)).nnz
        }
        lookup = Lookup(
            np.array(list(tables), int), tuple(tables.values()), sparse=True
        )
        self._add("levels", lookup, *sources)

    def _coded_numbers(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the places and the values of the numbers that act as codes."""
        if not self._existing("bins"):
            return
        rows = self.rows[: 2 * SAMPLE_ROWS]
        table = self.table.take(rows)
        values = self._values(table, "numbers", "calendar")
        n_values = {j: len(np.unique(values[:, j])) for j in self.binned.tolist()}
        repeating = [
            j for j, n in n_values.items() if tuning.FEW_LEVELS < n < 0.9 * len(rows)
        ]
        if not repeating:
            return
        # A smooth fit of all columns leaves only what their exact values say.
        known = parts_of(table)
        encoder = Encoder(self.steps, {})
        parts = (
            encoder.values("unskewed", known)[:, self.binned],
            encoder.values("bins", known, "f"),
        )
        residuals = ridge_residuals(
            np.hstack(parts, dtype="f"), self.targets[rows], tuning.CODE_RIDGE
        )
        evidence = {j: code_evidence(values[:, j], residuals) for j in repeating}
        strongest = sorted(evidence, key=lambda j: -evidence[j])[
            : tuning.MAX_CODED_NUMBERS
        ]
        chosen = sorted(j for j in strongest if evidence[j] > tuning.CODE_EVIDENCE)
        if chosen:
            values = self._values(self.table.take(self.rows), "numbers", "calendar")
        for place in chosen:
            # In training, a value of one row looks unseen. So it must stay so afterwards.
            keys, counts = np.unique(values[:, place], return_counts=True)
            yield place, keys[(counts > 1) & ~np.isnan(keys)]
