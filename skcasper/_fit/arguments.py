"""Check the arguments of ``fit``, and read them into samples."""

import sys
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from .._data.checks import check_groups, check_weight
from .._data.tasks import Classification, Task
from .._engine.losses import Loss
from .._table.frames import as_table_like
from .._table.schema import Schema
from .._table.table import Sample
from .._variants.base import Variant


class Given(NamedTuple):
    """Rows as the user gave them. ``suffix`` ends the names of their arguments."""

    X: Any
    y: Any
    weight: Any
    groups: Any = None
    suffix: str = ""


def read_samples(
    task: Task[Any],
    variant: Variant,
    given: list[Given],
    schema: Schema | None,
    final: bool = True,
) -> tuple[Schema, list[Sample]]:
    """Read training rows and any validation rows, by a previous ``schema`` or a new one.

    Unless they are ``final``, later rows may settle what is ambiguous in these.
    """
    settings = variant.settings
    if settings.cv is not None and (len(given) > 1 or not settings.early_stopping):
        raise ValueError(
            "cv says which rows to hold out, so it cannot go with X_val or "
            "early_stopping=False."
        )
    samples: list[Sample] = []
    for X, y, weight, groups, suffix in given:
        X = as_table_like(X)
        y = task.check(y, f"y{suffix}")
        if len(y) != X.shape[0]:
            raise ValueError(
                f"Found inconsistent numbers of samples: X{suffix} has {X.shape[0]} "
                f"rows and y{suffix} has {len(y)}."
            )
        weight = check_weight(weight, len(y), f"sample_weight{suffix}")
        groups = None if groups is None else check_groups(groups, len(y))
        named = settings.categorical_features
        if schema is None:
            schema, table = Schema.fit_read(
                X, weight, named, variant.reads_untouched, y, final
            )
            if settings.verbose:
                _print("\n".join(map(": ".join, schema.describe().items())))
        elif samples:
            table = schema.read(X)
        else:
            schema, table = schema.extended(X, weight, y, named)
        samples.append(Sample(table, y, weight, groups))
    assert schema is not None
    variant.check(schema)
    return schema, samples


def _print(text: str) -> None:
    # The output may be a file or a console that cannot spell every column's name.
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def splits_of(
    cv: Any, task: Task[Any], X: Any, y: np.ndarray, groups: Any
) -> Iterable[Any] | None:
    """Return the pairs of training and test rows that the parameter ``cv`` stands for."""
    if cv is None or (isinstance(cv, Iterable) and not hasattr(cv, "split")):
        return cv
    if isinstance(cv, Integral) and groups is not None:
        cv = GroupKFold(cv)
    return check_cv(cv, y, classifier=isinstance(task, Classification)).split(
        X, y, groups
    )


def check_directions(given: Any, schema: Schema, loss: Loss) -> np.ndarray:
    """Return -1, 0 or 1 for each column, given the parameter ``monotonic_cst``."""
    names = schema.names
    if given is None:
        return np.zeros(len(names), int)
    if isinstance(given, Mapping):
        if given and not schema.named:
            raise ValueError(
                "monotonic_cst is a dict, but X has no column names. Give an array with "
                "-1, 0 or 1 for each column."
            )
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"monotonic_cst names {unknown}, which X lacks.")
        given = [given.get(name, 0) for name in names]
    directions = np.asarray(given, object)
    if directions.shape != (len(names),):
        raise ValueError(
            f"monotonic_cst has the shape {directions.shape}, but X has {len(names)} "
            "features. Give a value for each, or a dict by column name."
        )
    for name, value in zip(names, directions, strict=True):
        if np.ndim(value) or value not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst must be -1, 0 or 1, got {value!r} for {name!r}."
            )
    unordered = np.setdiff1d(np.flatnonzero(directions), schema.number_columns)
    if len(unordered):
        raise ValueError(
            f"monotonic_cst constrains {names[unordered[0]]!r}, which is categorical or "
            "text, and so has no order. Give it as numbers, or as an ordered category."
        )
    if directions.any() and loss.link == "softmax":
        raise ValueError(
            "monotonic_cst is not supported for multiclass classification, which has no "
            "single score to constrain."
        )
    return directions.astype(int)
