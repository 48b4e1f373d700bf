"""Settle again how a stream's text is read, as its first batch may have been too few."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .columns import Columns, as_table_like
from .fingerprints import counted_once
from .header import Header
from .matrices import joined
from .schema import Schema
from .table import Sample, Table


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

    def by_slot(before: dict[int, Any], after: dict[int, Any]) -> dict[int, Any]:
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
        by_slot(schema.spellings, part.spellings),
        by_slot(schema.marks, part.marks),
        schema.complete,
    )
    return schema, Table(
        numbers.sorted_indices() if sparse.issparse(numbers) else numbers,
        np.hstack([old.codes, new.codes])[:, codes],
        np.hstack([old.texts, new.texts])[:, texts],
    )
