"""A table in, the matrices that networks read out.

Each branch reads one *view*. All views have the columns ``[1, numeric, flags for missing
numbers, indicators of categories, sparse columns]``, and differ in the rest:

plain
    The numeric columns are standardised.
white
    They are also decorrelated.
knots
    They are bent towards a normal shape, and ramps between their quantiles come last.
trunk
    Like plain, but a pretrained trunk's own inputs come straight after the 1.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from . import _numeric
from ._categorical import fit_categories, indicators, to_slots
from ._table import Table

# Limits on the ramps of all columns together, and on their values over all rows.
MAX_RAMPS, MAX_RAMP_VALUES = 200, 2**23
# A sparse table's column is treated like a dense one from this share of stored values,
# or if the table has no more columns and cells than this.
MIN_DENSITY, FEW_COLUMNS, FEW_CELLS = 0.1, 500, 2**20
# Views are sparse if the indicators are more than this many, or hold more values.
MAX_DENSE_INDICATORS, MAX_INDICATOR_VALUES = 500, 2**24
FEW_ROWS = 10
TILE_VALUES = 2**18


def fit_encoding(
    table: Table,
    weight: np.ndarray,
    categorical: np.ndarray,
    names: Sequence[str],
    scale: bool,
    n_ramps: int,
) -> dict[str, Any]:
    """Learn the encoding from the rows of positive weight, as arrays and built-ins."""
    numbers, n_rows = table.numbers, int(np.count_nonzero(weight))
    dense = np.arange(numbers.shape[1])
    thin, thin_scale = np.zeros(0, int), np.zeros(0)
    columns: Iterable[np.ndarray] = numbers.T
    if sparse.issparse(numbers):
        dense, thin, thin_scale = _split_sparse(numbers[np.flatnonzero(weight)])
        by_column = numbers[:, dense].tocsc()
        columns = (by_column[:, [j]].toarray()[:, 0] for j in range(len(dense)))
    most = min(MAX_RAMPS, MAX_RAMP_VALUES // n_rows) // max(len(dense), 1)
    n_ramps = min(n_ramps, most) if scale and most >= 3 else 0
    categories = [
        fit_categories(column, weight, names[j])
        for column, j in zip(
            table.categories, np.flatnonzero(categorical).tolist(), strict=True
        )
    ]
    n_indicators = _n_indicators(categories)
    many = n_indicators > MAX_DENSE_INDICATORS or (
        n_indicators * n_rows > MAX_INDICATOR_VALUES and n_indicators > 50
    )
    pairs = zip(dense.tolist(), columns, strict=True)
    return {
        "categorical": categorical,
        "numeric": _numeric.fit_numeric(pairs, weight, scale, n_ramps),
        "categories": categories,
        "thin": thin,
        "thin_scale": thin_scale if scale else np.ones(len(thin)),
        "sparse": bool(len(thin) or many),
        "raw": table.raw is not None,
    }


def _split_sparse(numbers: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the columns to treat as dense, the rest, and the rest's scales."""
    n_rows, n_columns = numbers.shape
    counts = np.bincount(numbers.indices, minlength=n_columns)
    small = n_columns <= FEW_COLUMNS and n_rows * n_columns <= FEW_CELLS
    dense = (counts >= MIN_DENSITY * n_rows) | small
    largest = np.zeros(n_columns)
    np.fmax.at(largest, numbers.indices, np.abs(numbers.data))
    (thin,) = np.nonzero(~dense & (largest > 0))
    # Adam moves every weight equally fast, so a rare column is made small: otherwise it
    # would soak up the error of its few rows before a common one could explain it.
    return np.flatnonzero(dense), thin, largest[thin] * (1 + FEW_ROWS / counts[thin])


def input_names(state: dict[str, Any], view: str, names: Sequence[str]) -> list[str]:
    """Name the columns of a view after the table's columns."""
    numeric, mask = state["numeric"], state["categorical"]
    numbers = [names[j] for j in np.flatnonzero(~mask).tolist()]
    kept = [numbers[j] for j in numeric["columns"]]
    found = ["bias", *(names if view == "trunk" and state["raw"] else ()), *kept]
    found += [f"{numbers[j]} missing" for j in numeric["flagged"]]
    for j, column in zip(
        np.flatnonzero(mask).tolist(), state["categories"], strict=True
    ):
        found += [f"{names[j]}={label}" for label in column["labels"]]
    found += [numbers[j] for j in state["thin"]]
    return found + [kept[j] for j in numeric["ramp_column"] if view == "knots"]


def n_plain(state: dict[str, Any]) -> int:
    """Return the width of the plain view."""
    numeric = state["numeric"]
    n_numeric = len(numeric["columns"]) + len(numeric["flagged"])
    return 1 + n_numeric + _n_indicators(state["categories"]) + len(state["thin"])


def input_groups(state: dict[str, Any]) -> np.ndarray:
    """Number the knots view's inputs, giving each ramp the number of its column."""
    return np.r_[: n_plain(state), 1 + state["numeric"]["ramp_column"]]


def dense_columns(numbers: Any, columns: np.ndarray) -> np.ndarray:
    """Return some columns of a tile of numbers in float64, each one contiguous."""
    if not len(columns):
        return np.empty((numbers.shape[0], 0))
    part = numbers[:, columns]
    return np.asfortranarray(part.toarray() if sparse.issparse(part) else part, float)


def encode_tiles(
    state: dict[str, Any], table: Table, views: Iterable[str], height: int = 0
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the height and the views of one tile of rows after another."""
    numeric = state["numeric"]
    width = len(numeric["columns"]) if state["sparse"] else n_plain(state)
    height = height or max(
        TILE_VALUES // (width + len(numeric["ramp_column"]) + 16), 16
    )
    pairs = zip(state["categories"], table.categories, strict=True)
    slots = np.reshape([to_slots(*pair) for pair in pairs], (-1, table.n_rows))
    table = table._replace(categories=[])
    for start in range(0, table.n_rows, height):
        rows = slice(start, start + height)
        tile = table.take(rows) if height < table.n_rows else table
        with np.errstate(over="ignore"):  # callers refuse what is not finite
            found = _encode(state, tile, slots[:, rows], views)
        yield tile.n_rows, found


def encode(
    state: dict[str, Any], tables: Sequence[Table], views: Iterable[str]
) -> dict[str, Any]:
    """Return float32 views of the rows of all ``tables``, one table after another."""
    n_rows, start = sum(table.n_rows for table in tables), 0
    found: dict[str, Any] = {}
    for table in tables:
        for height, tile in encode_tiles(state, table, views):
            for view, matrix in tile.items():
                if not abs(matrix).max() < 1e18:
                    raise ValueError(
                        "X has such large values that training would overflow. Rescale "
                        "it, or use scale=True."
                    )
                if sparse.issparse(matrix) or isinstance(found.get(view), list):
                    found.setdefault(view, []).append(
                        sparse.csr_array(matrix, dtype="f")
                    )
                    continue
                if not start:
                    found[view] = np.empty((n_rows, matrix.shape[1]), np.float32)
                found[view][start : start + height] = matrix
            start += height
    return {
        view: sparse.vstack(matrix, "csr") if isinstance(matrix, list) else matrix
        for view, matrix in found.items()
    }


def _encode(
    state: dict[str, Any], tile: Table, slots: np.ndarray, views: Iterable[str]
) -> dict[str, Any]:
    numeric = state["numeric"]
    z = _numeric.standardise(numeric, dense_columns(tile.numbers, numeric["columns"]))
    shared: list[Any] = [np.isnan(dense_columns(tile.numbers, numeric["flagged"]))]
    if state["categories"]:
        shared.append(_indicators(state, slots))
    if len(state["thin"]):
        thin = sparse.csr_array(tile.numbers[:, state["thin"]], dtype=float)
        thin.data[np.isnan(thin.data)] = 0
        thin.data /= state["thin_scale"][thin.indices]
        if numeric["scaled"]:
            thin.data.clip(-1 - _numeric.MARGIN, 1 + _numeric.MARGIN, thin.data)
        shared.append(thin)

    found = {}
    for view in views:
        if view == "knots":
            parts = [_numeric.bent(numeric, z), *shared, _numeric.ramps(numeric, z)]
        elif view == "white":
            parts = [_numeric.whitened(numeric, z), *shared]
        elif view == "trunk" and state["raw"]:
            raw = tile.raw
            dense = sparse.issparse(raw) and not state["sparse"]
            parts = [raw.toarray() if dense else raw, z, *shared]
        else:
            parts = [z, *shared]
        parts = [np.ones((tile.n_rows, 1)), *(part for part in parts if part.shape[1])]
        dtype = np.float32 if view == "knots" else float  # as the ramps are
        if state["sparse"]:
            blocks = [sparse.csr_array(part) for part in parts]
            found[view] = sparse.csr_array(sparse.hstack(blocks, "csr", dtype))
        else:
            found[view] = np.concatenate([part.T for part in parts], dtype=dtype).T
    return found


def _indicators(state: dict[str, Any], slots: np.ndarray) -> Any:
    values, where = indicators(state["categories"], slots)
    shape = slots.shape[1], _n_indicators(state["categories"])
    if state["sparse"]:
        return sparse.csr_array((values, where), shape)
    matrix = np.zeros(shape, np.float32, "F")
    matrix[where] = values
    return matrix


def _n_indicators(categories: list[dict[str, Any]]) -> int:
    return sum(len(column["labels"]) for column in categories)
