"""Join features into *views*: the matrices that networks read."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._data.schema import Schema
from .._data.table import Table
from .._engine.insertion import Layout
from .._limits import MAX_MAGNITUDE
from .base import Feature, Output

# Training rows are encoded in tiles of about this many values, which stay in the cache.
TILE_VALUES, MIN_TILE_ROWS = 2**18, 16
SPARSE_TILE_ROWS = 4800


@dataclass(frozen=True)
class Step:
    """A feature, and the name of the step whose outputs it reads. None is the table."""

    feature: Feature
    source: str | None = None


@dataclass(frozen=True)
class View:
    """A column of ones, and then the outputs of some steps in this order."""

    steps: tuple[str, ...]
    sparse: bool


@dataclass(frozen=True)
class Encoder:
    """Named steps, which views may share, and named views."""

    steps: dict[str, Step]
    views: dict[str, View]

    def values(
        self, name: str, table: Table, dtype: DTypeLike, known: dict[str, Any]
    ) -> Any:
        """Return a step's outputs. ``known`` keeps those of each step that was needed."""
        if name not in known:
            step = self.steps[name]
            given = (
                self.values(step.source, table, dtype, known) if step.source else table
            )
            known[name] = step.feature.transform(given, dtype)
        return known[name]

    def transform(
        self, table: Table, views: Collection[str], dtype: DTypeLike
    ) -> dict[str, Any]:
        """Return some views of a tile, each of shape (n_rows, n_inputs)."""
        known: dict[str, Any] = {}
        found = {}
        for name in views:
            view = self.views[name]
            with np.errstate(over="ignore"):  # callers refuse what is not finite
                parts = [self.values(step, table, dtype, known) for step in view.steps]
                found[name] = _join(
                    [np.ones((table.n_rows, 1)), *parts], view.sparse, dtype
                )
        return found

    def tiles(self, table: Table, views: Collection[str]) -> Iterator[Table]:
        """Cut a table into parts whose views suit the cache."""
        height = SPARSE_TILE_ROWS
        if not any(self.views[name].sparse for name in views):
            first = self.transform(table.take(slice(1)), views, np.float32)
            width = max(matrix.shape[1] for matrix in first.values())
            height = max(TILE_VALUES // (width + 16), MIN_TILE_ROWS)
        for start in range(0, table.n_rows, height):
            yield table.take(slice(start, start + height))

    def encode(self, tables: Sequence[Table], views: Collection[str]) -> dict[str, Any]:
        """Return float32 views of the rows of all ``tables``, one table after another."""
        n_rows, start = sum(table.n_rows for table in tables), 0
        found: dict[str, Any] = {}
        for tile in (tile for table in tables for tile in self.tiles(table, views)):
            for name, matrix in self.transform(tile, views, np.float32).items():
                if not abs(matrix).max() < MAX_MAGNITUDE:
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
            name: sparse.vstack(matrix, "csr") if isinstance(matrix, list) else matrix
            for name, matrix in found.items()
        }

    def outputs(self, name: str | None, schema: Schema) -> list[Output]:
        """Describe a step's outputs, or with None the table's numbers."""
        if name is None:
            return [Output(schema.names[j], j) for j in schema.number_columns.tolist()]
        step = self.steps[name]
        return step.feature.outputs(schema, self.outputs(step.source, schema))

    def inputs(self, view: str, schema: Schema) -> list[Output]:
        """Describe a view's inputs. The first, the constant, has the column -1."""
        steps = self.views[view].steps
        return [
            Output("bias", -1),
            *(o for s in steps for o in self.outputs(s, schema)),
        ]

    def layout(self, view: str, schema: Schema) -> Layout:
        """Return what a branch needs to know about a view."""
        inputs, groups = self.inputs(view, schema), dict[Output, int]()
        detail = [
            name for name in self.views[view].steps if self.steps[name].feature.detail
        ]
        n_detail = sum(len(self.outputs(name, schema)) for name in detail)
        numbers = [groups.setdefault(output, len(groups)) for output in inputs]
        return Layout(len(inputs) - n_detail, groups=np.array(numbers))


def _join(parts: list[Any], as_sparse: bool, dtype: DTypeLike) -> Any:
    if as_sparse:
        blocks = [sparse.csr_array(part) for part in parts]
        return sparse.csr_array(sparse.hstack(blocks, "csr", dtype))
    dense = [part.T if type(part) is np.ndarray else _dense(part).T for part in parts]
    return np.concatenate(dense, dtype=dtype).T


def _dense(part: Any) -> np.ndarray:
    return part.toarray() if sparse.issparse(part) else np.asarray(part)
