"""The calendar cycles of dates. Their trend is an ordinary number."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._data.clocks import DAY
from .._data.matrices import each_column
from .._data.schema import Schema
from .._data.table import Table
from .base import Feature, Output

HOUR = 3600
# A cycle that comes round less often than this in training cannot be told from the trend,
# and would mislead a forecast.
MIN_ROUNDS = 1.5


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
class Calendar(Feature):
    """For each of some ``slots``, the place in one of the `CYCLES`, counted from 0."""

    slots: np.ndarray
    cycles: tuple[str, ...]

    @classmethod
    def fit(cls, schema: Schema, table: Table, rows: np.ndarray) -> Calendar:
        """Keep the cycles that vary and come round in ``rows``."""
        dated = [slot for slot, kind in schema.clocks.items() if kind == "date"]
        found = []
        for slot, column in zip(dated, each_column(table.numbers, dated), strict=True):
            seconds = column[rows]
            seconds = np.floor(seconds[~np.isnan(seconds)]).astype(np.int64)
            n_days = np.ptp(seconds) / DAY if len(seconds) else 0
            found += [
                (slot, name)
                for name, cycle in CYCLES.items()
                if n_days >= MIN_ROUNDS * cycle.days and np.ptp(cycle.place(seconds))
            ]
        return cls(
            np.array([slot for slot, _ in found], int), tuple(n for _, n in found)
        )

    def transform(self, given: Table, dtype: DTypeLike) -> np.ndarray:
        out = np.full((given.n_rows, len(self.slots)), np.nan, order="F")
        columns = each_column(given.numbers, self.slots)
        for place, seconds, name in zip(out.T, columns, self.cycles, strict=True):
            known = ~np.isnan(seconds)
            place[known] = CYCLES[name].place(np.floor(seconds[known]).astype(np.int64))
        return out

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        return [
            Output(f"{given[slot].name} {name}", given[slot].column)
            for slot, name in zip(self.slots.tolist(), self.cycles, strict=True)
        ]
