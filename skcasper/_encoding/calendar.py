"""The places of dates in the cycles of the calendar."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _tuning as tuning
from .._engine.network import MUTED
from .._table.dates import DAY
from .._table.table import dense_columns, each_column
from .operations import Operation

HOUR = 3600


class Cycle(NamedTuple):
    days: float
    # From whole seconds since 1970 to the place in the cycle.
    place: Callable[[np.ndarray], np.ndarray]


def _count(unit: str, since: str) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that counts whole units since the month or year began."""

    def place(seconds: np.ndarray) -> np.ndarray:
        days = (seconds // DAY).astype("M8[D]")
        return (days.astype(f"M8[{unit}]") - days.astype(f"M8[{since}]")).astype(int)

    return place


CYCLES = {
    "hour": Cycle(1, lambda seconds: seconds % DAY / HOUR),
    "weekday": Cycle(7, lambda seconds: (seconds // DAY + 3) % 7),
    "day": Cycle(30.4, _count("D", since="M")),
    "month": Cycle(365.25, _count("M", since="Y")),
    "day of year": Cycle(365.25, _count("D", since="Y")),
}


@dataclass(frozen=True)
class Calendar(Operation):
    """For each of the ``sources``, the place in one of the `CYCLES`, counted from 0."""

    sources: np.ndarray
    cycles: tuple[str, ...]

    def __call__(self, x: Any, dtype: DTypeLike = float) -> np.ndarray:
        out = dense_columns(x, self.sources)
        for seconds, name in zip(out.T, self.cycles, strict=True):
            known = ~np.isnan(seconds)
            seconds[known] = CYCLES[name].place(
                np.floor(seconds[known]).astype(np.int64)
            )
        return out

    def trace(self, n_inputs: int) -> tuple[np.ndarray, ArrayLike]:
        return self.sources, MUTED


def fit_calendar(numbers: Any, dated: list[int], rows: np.ndarray) -> Calendar:
    """Keep those cycles of the ``dated`` numbers that vary and come round in ``rows``."""
    found = []
    for index, column in zip(dated, each_column(numbers, dated), strict=True):
        seconds = column[rows]
        seconds = np.floor(seconds[~np.isnan(seconds)]).astype(np.int64)
        n_days = np.ptp(seconds) / DAY if len(seconds) else 0
        found += [
            (index, name)
            for name, cycle in CYCLES.items()
            if n_days >= tuning.MIN_ROUNDS * cycle.days and np.ptp(cycle.place(seconds))
        ]
    return Calendar(np.array([i for i, _ in found], int), tuple(n for _, n in found))
