"""Chain operations into *design matrices*: the inputs that networks read."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.utils import gen_batches

from .._engine.data import Overlay
from .._engine.insertion import Layout
from .._engine.network import MUTED
from .._limits import MAX_MAGNITUDE
from .._table.numbers import Template
from .._table.schema import Schema
from .._table.table import Table, joined
from .operations import Operation
from .text import Tokens

# Rows are read, and their texts cut up, in chunks of this many.
CHUNK_ROWS = 9600
# Design matrices are made in tiles of a chunk that stay in the cache.
TILE_ROWS, SPARSE_TILE_ROWS = 480, 4800
# The names by which steps read the parts of a `Table`.
NUMBERS, CODES, TEXTS = TABLE_PARTS = "X numbers", "X codes", "X texts"


@dataclass(frozen=True)
class Step:
    """An operation on the joined outputs of other steps, and what its outputs are.

    Attributes
    ----------
    operation : Operation
    sources : tuple of str
    columns : int ndarray of shape (n_outputs,)
        The column of X behind each output.
    labels : tuple of str
        What follows the column's name in each output's. Outputs that agree in both encode
        the same quantity.
    signs : int ndarray of shape (n_outputs,)
        Whether each output rises, falls or stays as its column rises, or else `MUTED`.
    suffix : str
        Tells its outputs from others of the same quantity. {} is their number.
    detail : bool
        Whether the outputs only add fine detail to those of another step.
    """

    operation: Operation
    sources: tuple[str, ...]
    columns: np.ndarray
    labels: tuple[str, ...]
    signs: np.ndarray
    suffix: str = ""
    detail: bool = False


@dataclass(frozen=True)
class Design:
    """A column of ones, and then the outputs of some steps in this order.

    The sparse outputs of the steps in ``levels`` say which levels a row has. Those get
    trained vectors, and all that stand for one quantity form a field.
    """

    steps: tuple[str, ...]
    sparse: bool
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Encoder:
    """Named steps, each after its sources, and named designs that may share them.

    Its methods take and add to ``known``: the outputs of steps for some rows, by name.
    `parts_of` gives the first ones.
    """

    steps: dict[str, Step]
    designs: dict[str, Design]

    def __or__(self, other: Encoder) -> Encoder:
        """Join two encoders that have no name in common."""
        return Encoder(self.steps | other.steps, self.designs | other.designs)

    def renamed(self, prefix: str) -> tuple[Encoder, dict[str, str]]:
        """Number the steps and designs after a prefix. Return the designs' names too."""
        to_step, to_design = (
            {name: f"{prefix} {i}" for i, name in enumerate(names)}
            for names in (self.steps, self.designs)
        )

        def rename(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(to_step.get(name, name) for name in names)

        steps = {
            to_step[name]: replace(step, sources=rename(step.sources))
            for name, step in self.steps.items()
        }
        designs = {
            to_design[name]: Design(
                rename(design.steps), design.sparse, rename(design.levels)
            )
            for name, design in self.designs.items()
        }
        return Encoder(steps, designs), to_design

    def only(self, designs: Collection[str]) -> Encoder:
        """Return an encoder with no more than these designs need."""
        kept = {name: self.designs[name] for name in self.designs if name in designs}
        needed = {
            step for design in kept.values() for step in design.steps + design.levels
        }
        for name in reversed(self.steps):
            needed.update(self.steps[name].sources if name in needed else ())
        return Encoder({k: step for k, step in self.steps.items() if k in needed}, kept)

    def values(self, name: str, known: dict[str, Any], dtype: DTypeLike = float) -> Any:
        """Return a step's outputs. Only detail, of which there is much, has ``dtype``."""
        if name not in known:
            step = self.steps[name]
            given = self.joined(step.sources, known)
            known[name] = step.operation(given, dtype if step.detail else float)
        return known[name]

    def reads_text(self, name: str) -> bool:
        """Say whether a step's outputs come from the texts of a table."""
        step = self.steps.get(name)
        return self.reads_text(step.sources[0]) if step else name == TEXTS

    def joined(self, names: Sequence[str], known: dict[str, Any]) -> Any:
        """Return the outputs of some steps side by side."""
        parts = [self.values(name, known) for name in names]
        return parts[0] if len(parts) == 1 else _join(parts, False, None)

    @np.errstate(over="ignore")  # callers refuse what is not finite
    def transform(
        self, known: dict[str, Any], designs: Collection[str], dtype: DTypeLike
    ) -> dict[str, Any]:
        """Return some design matrices of a tile, each of shape (n_rows, n_inputs)."""
        ones, found = np.ones((len(known[CODES]), 1)), {}
        for name in designs:
            design = self.designs[name]
            parts = [self.values(step, known, dtype) for step in design.steps]
            found[name] = _join([ones, *parts], design.sparse, dtype)
        return found

    def levels(self, known: dict[str, Any], designs: Collection[str]) -> dict[str, Any]:
        """Return a float32 CSR array of levels for each of the designs that has any."""
        found = {}
        for steps in {self.designs[name].levels for name in designs} - {()}:
            parts = [self.values(step, known) for step in steps]
            found[steps] = (joined(parts, axis=1) if parts[1:] else parts[0]).astype(
                "f"
            )
        pairs = ((name, self.designs[name].levels) for name in designs)
        return {name: found[steps] for name, steps in pairs if steps}

    def fields(self, design: str) -> np.ndarray | None:
        """Return the field of each of a design's levels, if it has any."""
        starts = [
            quantity != before
            for step in map(self.steps.__getitem__, self.designs[design].levels)
            for before, quantity in pairwise(
                [None, *zip(step.columns, step.labels, strict=True)]
            )
        ]
        return np.cumsum(starts, dtype=np.int32) - 1 if starts else None

    def tiles(
        self, chunk: Table, designs: Collection[str], levels: bool = True
    ) -> Iterator[dict[str, Any]]:
        """Cut a chunk into tiles. Texts are read first, as that costs less for many.

        Without ``levels``, the tokens of texts are taken not to be needed.
        """
        any_sparse = any(self.designs[name].sparse for name in designs)
        height = SPARSE_TILE_ROWS if any_sparse else TILE_ROWS
        known = parts_of(chunk)
        if chunk.n_rows <= height:
            yield known
            return
        for name, step in self.only(designs).steps.items():
            if TEXTS in step.sources and (
                levels or not isinstance(step.operation, Tokens)
            ):
                self.values(name, known)
        for rows in gen_batches(chunk.n_rows, height):
            yield {name: values[rows] for name, values in known.items()}

    def encode(
        self,
        tables: Sequence[Table],
        designs: Collection[str],
        skipped: Collection[str],
    ) -> dict[str, Any]:
        """Return float32 design matrices of the rows of all ``tables``, in their order.

        The outputs of the ``skipped`` steps are left at zero.
        """
        n_rows = sum(table.n_rows for table in tables)
        found: dict[str, Any] = {
            name: []
            if self.designs[name].sparse
            else np.empty((n_rows, len(self.columns(name))), np.float32)
            for name in designs
        }
        chunks = chunks_of(tables)
        start = 0
        for known in (
            tile for chunk in chunks for tile in self.tiles(chunk, designs, False)
        ):
            height = len(known[CODES])
            for name in skipped:
                known[name] = np.zeros((height, len(self.steps[name].columns)), "f")
            for name, matrix in self.transform(known, designs, np.float32).items():
                if not max(matrix.max(), -matrix.min()) < MAX_MAGNITUDE:
                    raise ValueError(
                        "X has such large values that training would overflow. Rescale "
                        "it, or use scale=True."
                    )
                if sparse.issparse(matrix):
                    found[name].append(matrix)
                else:
                    found[name][start : start + height] = matrix
            start += height
        return {
            name: joined(parts, axis=0) if isinstance(parts, list) else parts
            for name, parts in found.items()
        }

    def encode_levels(
        self, tables: Sequence[Table], designs: Collection[str]
    ) -> dict[str, Any]:
        """Like `encode`, for the result of `levels`. Designs share what is the same."""
        first = {self.designs[name].levels: name for name in designs}
        chunks = [self.levels(parts_of(c), first.values()) for c in chunks_of(tables)]
        whole = {name: joined([c[name] for c in chunks], axis=0) for name in chunks[0]}
        pairs = ((name, first[self.designs[name].levels]) for name in designs)
        return {name: whole[twin] for name, twin in pairs if twin in whole}

    def places(self, design: str) -> dict[str, slice]:
        """Return where in a design matrix the outputs of each of its steps lie."""
        found, start = {}, 1
        for name in self.designs[design].steps:
            found[name] = slice(start, start := start + len(self.steps[name].columns))
        return found

    def overlays(self, design: str, versions: dict[str, np.ndarray]) -> list[Overlay]:
        """Return the inputs of a design matrix that differ by fold."""
        return [
            Overlay(columns, versions[name].reshape(-1, versions[name].shape[-1]))
            for name, columns in self.places(design).items()
            if name in versions
        ]

    def steps_of(self, design: str) -> list[Step]:
        return [self.steps[name] for name in self.designs[design].steps]

    def columns(self, design: str) -> np.ndarray:
        """Return the column of X behind each input. That of the constant is -1."""
        return np.concatenate([[-1], *(step.columns for step in self.steps_of(design))])

    def labels(self, design: str) -> list[str]:
        return ["", *(label for step in self.steps_of(design) for label in step.labels)]

    def signs(self, design: str, directions: np.ndarray) -> np.ndarray:
        """Return how each input moves when its column goes in its direction, or `MUTED`."""
        signs = np.concatenate([[0], *(step.signs for step in self.steps_of(design))])
        own = directions[self.columns(design)]
        return signs * np.where(signs == MUTED, np.abs(own), own)

    def layout(self, design: str) -> Layout:
        """Return what a branch needs to know about a design matrix."""
        quantities = zip(
            self.columns(design).tolist(), self.labels(design), strict=True
        )
        numbers = dict[tuple[int, str], int]()
        groups = [numbers.setdefault(quantity, len(numbers)) for quantity in quantities]
        places = self.places(design).items()
        detail = (place.start for name, place in places if self.steps[name].detail)
        n_leading = next(detail, len(groups))
        return Layout(n_leading, groups=np.array(groups), fields=self.fields(design))


def parts_of(table: Table) -> dict[str, Any]:
    return dict(zip(TABLE_PARTS, table, strict=True))


def _join(parts: list[Any], as_sparse: bool, dtype: DTypeLike | None) -> Any:
    if as_sparse:
        blocks = [sparse.csr_array(part) for part in parts]
        return sparse.csr_array(sparse.hstack(blocks, "csr", dtype))
    dense = [
        part.T if isinstance(part, np.ndarray) else part.toarray().T for part in parts
    ]
    return np.concatenate(dense, dtype=dtype).T


def traced(
    operation: Operation,
    sources: tuple[str, ...],
    steps: dict[str, Step],
    schema: Schema,
    labels: str | Sequence[str] = "",
    **options: Any,
) -> Step:
    """Return a step, whose outputs take after its inputs and have ``labels`` added."""
    if sources[0] in TABLE_PARTS:
        coded = [category.column for category in schema.categories]
        parts = schema.number_columns, coded, schema.text_columns
        columns = np.array(parts[TABLE_PARTS.index(sources[0])], int)
        given = [""] * len(columns)
        if sources[0] == NUMBERS:
            for index, found in schema.formats.items():
                if isinstance(found, Template):
                    given[index] = found.label
        signs = np.full(len(columns), 1 if sources[0] == NUMBERS else MUTED)
    else:
        columns = np.concatenate([steps[name].columns for name in sources])
        given = [label for name in sources for label in steps[name].labels]
        signs = np.concatenate([steps[name].signs for name in sources])
    origins, own = operation.trace(len(columns))
    signs = signs[origins] * np.asarray(own)
    signs = np.where(np.abs(signs) > 1, MUTED, signs).astype(np.int8)
    added = [labels] * len(origins) if isinstance(labels, str) else labels
    names = tuple(
        given[i] + label for i, label in zip(origins.tolist(), added, strict=True)
    )
    columns = columns[origins].astype(np.int32)
    return Step(operation, sources, columns, names, signs, **options)


def chunks_of(tables: Sequence[Table]) -> Iterator[Table]:
    """Yield the rows of some tables, `CHUNK_ROWS` at a time."""
    return (t.take(rows) for t in tables for rows in gen_batches(t.n_rows, CHUNK_ROWS))
