"""Check the arguments of ``fit``, and read them into samples."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .checks import check_groups, check_weight
from .columns import as_table_like
from .fingerprints import counted_once
from .readings import FEW_LEVELS, row_counts
from .schema import Schema
from .splits import splits_of
from .table import Sample, Table
from .tasks import Task

# A smaller share of copies among the rows will hardly change how a column is read.
MIN_COPIES = 0.05


class Given(NamedTuple):
    """Rows as the user gave them. ``suffix`` ends the names of their arguments."""

    X: Any
    y: Any
    weight: Any
    groups: Any = None
    suffix: str = ""


class Rows(NamedTuple):
    """Checked rows.

    Attributes
    ----------
    schema : Schema
    samples : list of Sample
        The training rows, and any validation rows.
    groups : int ndarray of shape (n_training_rows,) or None
    splits : iterable of pairs of index arrays, or None
    """

    schema: Schema
    samples: list[Sample]
    groups: np.ndarray | None = None
    splits: Iterable[Any] | None = None


def read(
    task: Task[Any],
    given: list[Given],
    schema: Schema | None,
    categorical: Any,
    complete: bool,
    cv: Any = None,
) -> Rows:
    """Read training rows and any validation rows, by an earlier ``schema`` or a new one.

    ``categorical`` and ``complete`` are as in `Schema.fit`.
    """
    samples: list[Sample] = []
    for X, y, weight, _, suffix in given:
        X = as_table_like(X)
        y = task.check(y, f"y{suffix}")
        if len(y) != X.shape[0]:
            raise ValueError(
                f"Found inconsistent numbers of samples: X{suffix} has {X.shape[0]} "
                f"rows and y{suffix} has {len(y)}."
            )
        weight = check_weight(weight, len(y), f"sample_weight{suffix}")
        if schema is None:
            schema, table = _settle(X, y, weight, categorical, complete)
        else:
            schema = schema if samples else schema.extended(X, weight)
            table = schema.read(X)
        samples.append(Sample(table, y, weight))
    assert schema is not None
    train, y = given[0], samples[0].y
    groups = None if train.groups is None else check_groups(train.groups, len(y))
    return Rows(schema, samples, groups, splits_of(cv, task, train.X, y, train.groups))


def _settle(
    X: Any, y: np.ndarray, weight: np.ndarray, *options: Any
) -> tuple[Schema, Table]:
    """Fit a schema, a second time if copies may have misled it, and read X."""
    schema = Schema.fit(X, weight, *options)
    table = schema.read(X)
    if any(c.partial or len(c.levels) > FEW_LEVELS for c in schema.categories):
        once = counted_once(Sample(table, y, weight))
        counts = [row_counts(w, len(y)).sum() for w in (once, weight)]
        if counts[0] < (1 - MIN_COPIES) * counts[1]:
            schema = Schema.fit(X, once, *options)
            table = schema.read(X)
    return schema, table
