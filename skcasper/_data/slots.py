"""Fill one slot of a table's numbers from a column of any dtype."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .clocks import Clock, SpeltTimes, Times
from .columns import Column
from .numerals import NumberSpelling

TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], 1.0)
TRUTHS |= dict.fromkeys(["false", "f", "no", "n"], 0.0)


def read_numbers(
    column: Column, spelling: NumberSpelling | None, size: float
) -> np.ndarray:
    """Return each row's number, or NaN.

    What ``spelling`` does not say, as fit saw no text or no unit, is found from the cells
    and from ``size``, the largest magnitude at fit.
    """
    if isinstance(column.typed, np.ndarray):
        return column.typed
    cells = column.cells
    if cells.numbers is not None:
        return cells.numbers[cells.rows]
    if spelling is None or spelling.is_bare:
        found = NumberSpelling.learn(cells, np.bincount(cells.rows), size)
        spelling = replace(found, decimal=(spelling or found).decimal)
    numbers, _ = spelling.read(cells)
    for i in np.flatnonzero(np.isnan(numbers)):
        numbers[i] = TRUTHS.get(cells.texts[i].lower(), np.nan)
    return numbers[cells.rows]


def read_times(column: Column, clock: Clock) -> np.ndarray:
    """Return each row's seconds, or NaN."""
    if isinstance(column.typed, Times) and column.typed.kind == clock.kind:
        return clock.seconds(column.typed)
    times = SpeltTimes(column.cells).times(clock.kind, clock.order, column.name)
    return clock.seconds(times)[column.cells.rows]


def refuse_unreadable(
    column: Column, values: np.ndarray, kind: str, marks: tuple[str, ...]
) -> None:
    """Refuse a column in which more cells failed than were read.

    Gaps do not count, and nor do ``marks``, which failed at fit too. If there were any,
    one more is no surprise, even in a batch of one row.
    """
    failed = np.isnan(values)
    n_read = len(values) - failed.sum()
    if failed.sum() <= n_read:
        return
    cells = column.cells
    known = cells.gaps | [text in marks for text in cells.texts]
    failed &= ~known[cells.rows]
    if failed.sum() > max(n_read, bool(marks)):
        example = cells.texts[cells.rows[failed.argmax()]][:40]
        raise ValueError(
            f"Column {column.name!r} should hold {kind}s, but most of its cells cannot be "
            f"read so, such as {example!r}. Correct them, or name the column in "
            "categorical_features when fitting."
        )
