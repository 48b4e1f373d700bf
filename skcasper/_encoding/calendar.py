"""The places of dates in the cycles of the calendar."""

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

HOUR, MONTH_DAYS = 3600, 31
# So many distinct times at either end may stand for "unknown".
MAX_PLACEHOLDERS = 3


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


def _days_left(seconds: np.ndarray) -> np.ndarray:
    days = (seconds // DAY).astype("M8[D]")
    return (
        (days.astype("M8[M]") + np.timedelta64(1, "M")).astype("M8[D]") - days
    ).astype(int) - 1


_day, _month = _count("D", since="M"), _count("M", since="Y")

CYCLES = {
    "hour": Cycle(1, lambda seconds: seconds % DAY / HOUR),
    "weekday": Cycle(7, lambda seconds: (seconds // DAY + 3) % 7),
    "day": Cycle(30.4, _day),
    "days left in month": Cycle(30.4, _days_left),
    "month": Cycle(365.25, _month),
    # A fixed holiday keeps its place here in a leap year.
    "month and day": Cycle(365.25, lambda s: MONTH_DAYS * _month(s) + _day(s)),
    # Only stored models have this one.
    "day of year": Cycle(np.inf, _count("D", since="Y")),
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
        seconds = _period(np.unique(np.floor(seconds[~np.isnan(seconds)])))
        n_days = np.ptp(seconds) / DAY if len(seconds) else 0
        found += [
            (index, name)
            for name, cycle in CYCLES.items()
            if n_days >= tuning.MIN_ROUNDS * cycle.days and np.ptp(cycle.place(seconds))
        ]
    return Calendar(np.array([i for i, _ in found], int), tuple(n for _, n in found))


def _period(seconds: np.ndarray) -> np.ndarray:
    """Drop placeholders, such as 1970 or 9999, from distinct times in rising order."""
    if len(seconds) > 2 * MAX_PLACEHOLDERS + 1:
        low, high = seconds[[MAX_PLACEHOLDERS, -1 - MAX_PLACEHOLDERS]]
        seconds = seconds[np.abs(seconds - seconds.clip(low, high)) <= high - low]
    return seconds.astype(np.int64)
