"""Zones and calendars, from seconds since 1970."""

from collections.abc import Callable
from functools import cache

import numpy as np

from .._encoding.calendar import HOUR, MONTH_DAYS
from .._table.dates import DAY, TimeFormat, Times
from ._graph import INT64, Graph

# A zone's changes are looked for week by week in these years. Outside them, the nearest
# offset holds.
ZONED_YEARS = "1850", "2200"
# The Gregorian calendar repeats after 400 years. These are the days since 1970 on which
# their months begin, and the days in all.
*_starts, _ERA = (
    np.arange(400 * 12 + 1).astype("M8[M]").astype("M8[D]").astype(np.int64)
)
_MONTHS = np.array(_starts)


def wall_clock(op: Graph, clock: TimeFormat, utc: str) -> str:
    """Return the seconds on a clock that has a named zone or a single offset."""
    if not clock.zone:
        return op("Add", utc, clock.offsets[0])
    starts, offsets = _changes(clock.zone)
    return op("Add", utc, op("Gather", offsets, op.interval(starts, utc)))


@cache
def _changes(zone: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the seconds of UTC from which each offset of a zone holds, and the offsets."""
    first, last = np.array(ZONED_YEARS, "M8[s]").astype(float)
    weeks = np.arange(first, last, 7 * DAY)
    offsets = Times.at(weeks, zone).offsets
    (changed,) = np.nonzero(np.diff(offsets))
    before, after = weeks[changed], weeks[changed + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        same = Times.at(middle, zone).offsets == offsets[changed]
        before = np.where(same, middle, before)
        after = np.where(same, after, middle)
    return np.r_[first, after], offsets[np.r_[0, changed + 1]]


def place_in_cycle(op: Graph, name: str, seconds: str) -> str:
    """Return what `Calendar` gives for one column."""
    whole = op.cast(op("Floor", op.at_gaps(seconds, 0.0, seconds)), INT64)
    return op.at_gaps(seconds, np.nan, op.cast(CYCLES[name](op, whole)))


def _days(op: Graph, seconds: str) -> str:
    # Div rounds towards zero, but Mod is never negative.
    return op("Div", op("Sub", seconds, op("Mod", seconds, DAY)), DAY)


def _days_since(starts: np.ndarray) -> Callable[[Graph, str], str]:
    def place(op: Graph, seconds: str) -> str:
        day = op("Mod", _days(op, seconds), _ERA)
        return op("Sub", day, op("Gather", starts, op.interval(starts, day)))

    return place


def _days_left(op: Graph, seconds: str) -> str:
    day = op("Mod", _days(op, seconds), _ERA)
    ends = np.r_[_MONTHS[1:], _ERA] - 1
    return op("Sub", op("Gather", ends, op.interval(_MONTHS, day)), day)


def _month(op: Graph, seconds: str) -> str:
    return op("Mod", op.interval(_MONTHS, op("Mod", _days(op, seconds), _ERA)), 12)


CYCLES: dict[str, Callable[[Graph, str], str]] = {
    "hour": lambda op, seconds: op(
        "Div", op.cast(op("Mod", seconds, DAY)), float(HOUR)
    ),
    "weekday": lambda op, seconds: op("Mod", op("Add", _days(op, seconds), 3), 7),
    "day": _days_since(_MONTHS),
    "days left in month": _days_left,
    "month": _month,
    "month and day": lambda op, seconds: op(
        "Add",
        op("Mul", _month(op, seconds), MONTH_DAYS),
        _days_since(_MONTHS)(op, seconds),
    ),
    "day of year": _days_since(_MONTHS[::12]),
}
