"""Join features into *views*: the matrices that networks read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._data.schema import Schema
from .._data.table import Table
from .._engine.data import Overlay
from .._engine.insertion import Layout
from .._limits import MAX_MAGNITUDE
from .base import Feature, Output

# Rows are read, and costly features found, in chunks of this many.
CHUNK_ROWS = 9600
# Views are made in tiles of a chunk that stay in the cache.
TILE_ROWS, SPARSE_TILE_ROWS = 480, 4800


@dataclass(frozen=True)
class Step:
    """A feature, and the steps whose outputs it reads. With none it reads the table."""

    feature: Feature
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class View:
    """A column of ones, and then the outputs of some steps in this order."""

    steps: tuple[str, ...]
    sparse: bool


@dataclass(frozen=True)
class Encoder:
    """Named steps, each after its sources, and named views that may share them."""

    steps: dict[str, Step]
    views: dict[str, View]

    def __or__(self, other: Encoder) -> Encoder:
        """Join two encoders that have no name in common."""
        return Encoder(self.steps | other.steps, self.views | other.views)

    def renamed(self, prefix: str) -> tuple[Encoder, dict[str, str]]:
        """Number the steps and views after a prefix, and return the views' new names."""
        to_step, to_view = (
            {name: f"{prefix} {i}" for i, name in enumerate(names)}
            for names in (self.steps, self.views)
        )
        steps = {
            to_step[name]: Step(step.feature, tuple(to_step[s] for s in step.sources))
            for name, step in self.steps.items()
        }
        views = {
            to_view[name]: View(tuple(to_step[s] for s in view.steps), view.sparse)
            for name, view in self.views.items()
        }
        return Encoder(steps, views), to_view

    def only(self, views: Collection[str]) -> Encoder:
        """Return an encoder with no more than these views need."""
        needed = {step for view in views for step in self.views[view].steps}
        for name in reversed(self.steps):
            needed.update(self.steps[name].sources if name in needed else ())
        steps = {name: step for name, step in self.steps.items() if name in needed}
        return Encoder(steps, {k: view for k, view in self.views.items() if k in views})

    def values(
        self, name: str, table: Table, dtype: DTypeLike, known: dict[str, Any]
    ) -> Any:
        """Return a step's outputs. ``known`` keeps those of each step that was needed."""
        if name not in known:
            step = self.steps[name]
            given = (
                self.joined(step.sources, table, dtype, known)
                if step.sources
                else table
            )
            known[name] = step.feature.transform(given, dtype)
        return known[name]

    def joined(
        self,
        names: Sequence[str],
        table: Table,
        dtype: DTypeLike,
        known: dict[str, Any],
    ) -> Any:
        """Return the outputs of some steps side by side."""
        parts = [self.values(name, table, dtype, known) for name in names]
        return parts[0] if len(parts) == 1 else _join(parts, False, None)

    def transform(
        self,
        table: Table,
        views: Collection[str],
        dtype: DTypeLike,
        known: dict[str, Any],
    ) -> dict[str, Any]:
        """Return some views of a tile, each of shape (n_rows, n_inputs)."""
        ones, found = np.ones((table.n_rows, 1)), {}
        with np.errstate(over="ignore"):  # callers refuse what is not finite
            for name in views:
                view = self.views[name]
                parts = [self.values(step, table, dtype, known) for step in view.steps]
                found[name] = _join([ones, *parts], view.sparse, dtype)
        return found

    def tiles(
        self, chunk: Table, views: Collection[str]
    ) -> Iterator[tuple[Table, dict[str, Any]]]:
        """Cut a chunk into tiles, each with the outputs of the views' costly steps."""
        used = [self.views[name] for name in views]
        height = SPARSE_TILE_ROWS if any(view.sparse for view in used) else TILE_ROWS
        if chunk.n_rows <= height:
            yield chunk, {}
            return
        costly: dict[str, Any] = {}
        for name in (name for view in used for name in view.steps):
            if self.steps[name].feature.costly:
                self.values(name, chunk, float, costly)
        for start in range(0, chunk.n_rows, height):
            rows = slice(start, start + height)
            yield (
                chunk.take(rows),
                {name: values[rows] for name, values in costly.items()},
            )

    def encode(
        self,
        tables: Sequence[Table],
        views: Collection[str],
        versions: dict[str, np.ndarray],
    ) -> dict[str, Any]:
        """Return float32 views of the rows of all ``tables``, one table after another.

        The outputs of the steps in ``versions`` are left at zero, for `overlays` to fill.
        """
        n_rows = sum(table.n_rows for table in tables)
        start = 0
        found: dict[str, Any] = {}
        for tile, known in (
            t for chunk in _chunks(tables) for t in self.tiles(chunk, views)
        ):
            for name, values in versions.items():
                known[name] = np.zeros((tile.n_rows, values.shape[-1]), np.float32)
            for name, matrix in self.transform(tile, views, np.float32, known).items():
                if not max(matrix.max(), -matrix.min()) < MAX_MAGNITUDE:
                    raise ValueError(
                        "X has such large values that training would overflow. Rescale "
                        "it, or use scale=True."
                    )
                if sparse.issparse(matrix):
                    found.setdefault(name, []).append(matrix)
                    continue
                if not start:
                    found[name] = np.empty((n_rows, matrix.shape[1]), np.float32)
                found[name][start : start + tile.n_rows] = matrix
            start += tile.n_rows
        return {
            name: sparse.csr_array(sparse.vstack(parts))
            if isinstance(parts, list)
            else parts
            for name, parts in found.items()
        }

    def overlays(
        self, view: str, schema: Schema, versions: dict[str, np.ndarray]
    ) -> list[Overlay]:
        """Return the inputs of a view that differ by fold."""
        return [
            Overlay(columns, versions[name].reshape(-1, versions[name].shape[-1]))
            for name, columns in self.places(view, schema).items()
            if name in versions
        ]

    def outputs(self, name: str, schema: Schema) -> list[Output]:
        """Describe a step's outputs."""
        step = self.steps[name]
        given = [
            output for source in step.sources for output in self.outputs(source, schema)
        ]
        if not step.sources:
            given = [Output(schema.names[j], j) for j in schema.number_columns.tolist()]
        return step.feature.outputs(schema, given)

    def inputs(self, view: str, schema: Schema) -> list[Output]:
        """Describe a view's inputs. The first, the constant, has the column -1."""
        steps = self.views[view].steps
        return [
            Output("bias", -1),
            *(o for s in steps for o in self.outputs(s, schema)),
        ]

    def places(self, view: str, schema: Schema) -> dict[str, slice]:
        """Return where in a view the outputs of each of its steps lie."""
        found, start = {}, 1
        for name in self.views[view].steps:
            found[name] = slice(start, start := start + len(self.outputs(name, schema)))
        return found

    def layout(self, view: str, schema: Schema) -> Layout:
        """Return what a branch needs to know about a view."""
        inputs = self.inputs(view, schema)
        groups = dict[Output, int]()
        numbers = [groups.setdefault(output, len(groups)) for output in inputs]
        places = self.places(view, schema).items()
        detail = (
            place.start for name, place in places if self.steps[name].feature.detail
        )
        return Layout(next(detail, len(inputs)), groups=np.array(numbers))


def _chunks(tables: Iterable[Table]) -> Iterator[Table]:
    for table in tables:
        for start in range(0, table.n_rows, CHUNK_ROWS):
            yield table.take(slice(start, start + CHUNK_ROWS))


def _join(parts: list[Any], as_sparse: bool, dtype: DTypeLike | None) -> Any:
    if as_sparse:
        blocks = [sparse.csr_array(part) for part in parts]
        return sparse.csr_array(sparse.hstack(blocks, "csr", dtype))
    dense = [
        part.T if isinstance(part, np.ndarray) else part.toarray().T for part in parts
    ]
    return np.concatenate(dense, dtype=dtype).T
