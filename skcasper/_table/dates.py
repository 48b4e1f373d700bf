"""Dates, times of day and durations, as seconds."""

import datetime
import re
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from .cells import Cells

DAY = 86_400
ORDERS = ("dmy", "mdy", "ymd")
# A year of two digits lies in the century from this one: births go back further than
# plans go forward.
FIRST_SHORT_YEAR = 1940
# Python's zones fail near the years 1 and 9999, which stand for "never" in databases.
_ZONED_DAYS = -700_000, 2_900_000
# Dates enough to tell which zones their offsets may be from.
ZONE_PROBES = 50
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)

_zone_names = cache(zoneinfo.available_timezones)
_rules = cache(zoneinfo.ZoneInfo)

_MONTHS = [
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
]
# These patterns match shapes, in which every digit is a 0. The fields a, b and c are the
# day, month and year in an order that the column has to settle.
_NAME = "(?P<name>{})\\.?".format(
    "|".join([*_MONTHS, *(month[:3] for month in _MONTHS), "sept"])
)
_DAY, _YEAR = "(?P<d>00?)(?:st|nd|rd|th|\\.)?", "(?P<y>0000|00)"
_TIME = (
    r"(?P<H>00?)(?:[:.]?(?P<M>00)(?:[:.]?(?P<S>00)(?:[.,](?P<f>0+))?)?)?"
    # A zone's abbreviation may mean several offsets, so such times stay as written.
    r" ?(?P<half>[ap]\.?m\.?)? ?(?:(?P<utc>z|utc|gmt)|(?-i:[A-Z]{1,4}T))?"
    r" ?(?:(?P<east>[-+])(?P<zH>00)(?::?(?P<zM>00))?)?"
    r"(?: ?\[?(?-i:UTC|[A-Z]{2,4}T|[A-Z][a-z]+(?:/[A-Za-z_-]+)+)\]?)?"
)
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAYS = (
    r"(?P<y>0000)(?P<sep>[-/.])(?P<m>00?)(?P=sep)(?P<d>00?)",
    r"(?P<y>0000)(?P<m>00)(?P<d>00)",
    r"(?P<y>0000)[年년] ?(?P<m>00?)[月월] ?(?P<d>00?)[日일]",
    r"(?P<a>00?)(?P<sep>[-/]|\. ?)(?P<b>00?)(?P=sep)(?P<c>0000|00)",
    rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
    rf"(?P<y>0000)[-/ ]{_NAME}(?:[-/ ]{_DAY})?",
    rf"{_NAME},?[-/ ]{_YEAR}$",
    r"(?P<y>0000)[-/](?P<m>00)$",
    r"(?P<m>00?)[-/](?P<y>0000)$",
    r"(?P<y>0000)[- ]?Q(?P<q>0)$",
    r"Q(?P<q>0)[- ](?P<y>0000)$",
)
_DATES = [
    re.compile(date, re.IGNORECASE)
    for date in (
        *(rf"{_WEEKDAY}{day}(?:(?:[T:_]|,? | at | - ){_TIME})?" for day in _DAYS),
        rf"{_WEEKDAY}{_NAME} {_DAY} {_TIME} (?P<y>0000)",
        *(rf"(?=0+:){_TIME},? {_WEEKDAY}{day}" for day in _DAYS[:6]),
    )
]
_TIME_OF_DAY = re.compile(rf"(?=0+:|0+ ?[ap]\.?m){_TIME}", re.IGNORECASE)
_DURATIONS = [
    re.compile(duration, re.IGNORECASE)
    for duration in (
        r"(?P<minus>-)?(?:(?P<D>0+) days?,? \+?)?"
        r"(?P<H>0+):(?P<M>00)(?::(?P<S>00)(?:\.(?P<f>0+))?)?",
        r"(?=.*0)(?P<minus>-)?(?:P(?:(?P<Y>0+)Y)?(?:(?P<N>0+)M)?(?:(?P<W>0+)W)?)?"
        r"(?:(?P<D>0+) ?d(?:ays?)?,? ?)?T?"
        r"(?:(?P<H>0+) ?h(?:ours?|rs?)?,? ?)?(?:(?P<M>0+) ?m(?:in(?:ute)?s?)?,? ?)?"
        r"(?:(?P<S>0+)(?:\.(?P<f>0+))? ?s(?:ec(?:ond)?s?)?)?",
    )
]


class Times(NamedTuple):
    """Dates, times of day or durations as they were given.

    Attributes
    ----------
    kind : {"date", "time", "duration"}
    seconds : ndarray of shape (n_values,)
        Dates are on their own wall clock, since 1970. NaN is missing.
    offsets : ndarray of shape (n_values,)
        Seconds ahead of UTC, or NaN.
    zone : str
        The name of their zone, if they have one.
    """

    kind: str
    seconds: np.ndarray
    offsets: np.ndarray
    zone: str = ""

    @classmethod
    def at(cls, utc: np.ndarray, zone: str) -> Times:
        """Return the dates in a named zone at these seconds of UTC."""
        offsets = _zone_offsets(zone, utc)
        return cls("date", utc + offsets, offsets, zone)


@dataclass(frozen=True)
class TimeFormat:
    """How a column of dates, times of day or durations is read.

    Attributes
    ----------
    kind : {"date", "time", "duration"}
    order : {"dmy", "mdy", "ymd", ""}
        How to read "01/02/03", if the column has shown it.
    zone : str
        The zone to which dates in other zones are converted, or "".
    offsets : list of float
        Without a named zone, the offsets from UTC that were seen. Dates with one of them
        stay as written, as summer and winter time should.
    zones : tuple of str
        Zones with different rules that could each have given those offsets. Another offset
        stays too if it is one of theirs, and is else converted wherever they agree.
    """

    kind: str
    order: str
    zone: str
    offsets: list[float]
    zones: tuple[str, ...] = ()

    @classmethod
    def of(cls, times: Times, order: str = "") -> TimeFormat:
        """Return the format in which these times stay as they are."""
        if times.zone:
            return cls(times.kind, order, times.zone, [])
        known = ~np.isnan(times.offsets + times.seconds)
        seconds, offsets = times.seconds[known], times.offsets[known]
        zones = _possible_zones(seconds - offsets, offsets) if known.any() else ()
        return cls(times.kind, order, "", np.unique(offsets).tolist(), zones)

    def __str__(self) -> str:
        details = ", ".join(filter(None, ("/".join(self.order), self.zone)))
        return f"{self.kind} ({details})" if details else self.kind

    def seconds(self, times: Times, name: str) -> np.ndarray:
        """Return the seconds that the wall clock of ``fit`` shows at those times."""
        seconds = times.seconds.copy()
        moved = ~np.isnan(times.offsets + seconds)
        moved &= ~np.isin(times.offsets, self.offsets)
        utc, given = (seconds - times.offsets)[moved], times.offsets[moved]
        if self.zone and self.zone != times.zone:
            seconds[moved] = Times.at(utc, self.zone).seconds
        elif self.offsets and moved.any():
            possible = np.array(
                [_zone_offsets(z, utc) for z in self.zones] or self.offsets
            )
            possible = possible.reshape(len(possible), -1)
            # A reader of files that converts to UTC says nothing of the wall clock.
            stays = (possible == given).any(axis=0) & (times.zone != "UTC")
            if (np.ptp(possible, axis=0) * ~stays).any():
                raise ValueError(
                    f"Column {name!r} had offsets from UTC but no zone at fit, so the "
                    "local time of these dates is not known. Give them as they were "
                    "written, or convert them to one named zone, for fit too."
                )
            seconds[moved] = utc + np.where(stays, given, possible[0])
        return seconds


def _possible_zones(utc: np.ndarray, offsets: np.ndarray) -> tuple[str, ...]:
    """Return a zone for each kind of summer time that agrees with some dates' offsets."""
    some = np.argsort(utc)[np.linspace(0, len(utc) - 1, ZONE_PROBES).astype(int)]
    seasons = utc[some[-1]] + DAY * np.arange(0, 365, 7)
    found: dict[bytes, str] = {}
    for zone in _zones_with(offsets[some[-1]], utc[some[-1]] // DAY * DAY):
        if (_zone_offsets(zone, utc[some]) == offsets[some]).all():
            found.setdefault(_zone_offsets(zone, seasons).tobytes(), zone)
    return tuple(found.values())


@lru_cache(maxsize=64)
def _zones_with(offset: float, midnight: float) -> list[str]:
    """Return the zones that are this far ahead of UTC at one end of a day."""
    ends = np.clip([midnight, midnight + DAY], *np.multiply(_ZONED_DAYS, DAY))
    return [
        z for z in sorted(_zone_names()) if offset in (_offset_at(z, t) for t in ends)
    ]


class TimeParser:
    """Every way to read a column's values as dates, times of day or durations."""

    def __init__(self, cells: Cells):
        self._texts = cells.texts
        n_values = len(cells.texts)
        self._dates = np.full((len(ORDERS), n_values), np.nan)
        self._offsets, self._times, self._durations = np.full((3, n_values), np.nan)
        for shape, places in cells.shapes.items():
            if match := _first_match(_DATES, shape):
                field = self._fields(match, places)
                self._dates[:, places] = _dates(match, field) + _time(match, field)
                self._offsets[places] = _offset(match, field)
                continue
            if match := _TIME_OF_DAY.fullmatch(shape):
                self._times[places] = _time(match, self._fields(match, places))
            if match := _first_match(_DURATIONS, shape):
                self._durations[places] = _duration(match, self._fields(match, places))

    def readable(self, kind: str) -> np.ndarray:
        """Return a mask of the values that can be of this kind."""
        if kind == "date":
            return ~np.isnan(self._dates).all(axis=0)
        return ~np.isnan(self._times if kind == "time" else self._durations)

    def times(self, kind: str, order: str, name: str) -> Times:
        """Read the values. Without an ``order``, each date has to show its own."""
        if kind != "date":
            # "25:10" may follow a fit on times that all looked like times of day.
            spans = np.fmin(self._times, self._durations)
            return Times(kind, spans, np.full(len(spans), np.nan))
        seconds: Any = (
            self._dates[ORDERS.index(order)] if order else np.fmin.reduce(self._dates)
        )
        if not order and (unclear := seconds < np.fmax.reduce(self._dates)).any():
            raise self._ambiguity(name, unclear)
        # Such a date shows that its neighbours, though valid, may be misread.
        swapped = np.isnan(seconds) & ~np.isnan(self._dates[:2]).all(axis=0)
        if swapped.any():
            raise ValueError(
                f"Column {name!r} has its dates in the order {'/'.join(order)}, but "
                f"{self._texts[swapped.argmax()]!r} is in another. Spell them all one "
                "way, or convert them with pandas.to_datetime(column, format=...)."
            )
        return Times(kind, seconds, self._offsets)

    def _ambiguity(self, name: str, unclear: np.ndarray) -> ValueError:
        return ValueError(
            f"Column {name!r} has dates such as {self._texts[unclear.argmax()]!r}, in "
            "which day and month cannot be told apart. Convert it first, as with "
            "pandas.to_datetime(column, dayfirst=True), or spell it year-month-day."
        )

    def find_order(self, name: str) -> str:
        """Return the order of day, month and year, or "" if it makes no difference."""
        dmy, mdy, ymd = self._dates
        if np.array_equal(dmy, mdy, equal_nan=True) and not (abs(dmy - ymd) > 0).any():
            return ""
        n_dmy, n_mdy, n_ymd = np.count_nonzero(~np.isnan(self._dates), axis=1)
        order, best = ("dmy", dmy) if n_dmy >= n_mdy else ("mdy", mdy)
        if n_ymd > max(n_dmy, n_mdy):
            return "ymd"
        differ = abs(dmy - mdy) > 0
        if n_dmy == n_mdy and differ.any():
            raise self._ambiguity(name, differ)
        # "24-01-31" is valid from either end, but days read as years span decades.
        if n_ymd == max(n_dmy, n_mdy) and np.nanstd(ymd) < np.nanstd(best) / 2:
            return "ymd"
        return order

    def _fields(self, match: re.Match, places: list[int]) -> _Field:
        texts = np.array([self._texts[place] for place in places])
        return partial(_field, match, texts.view(np.int32).reshape(len(places), -1))


_Field = Callable[..., np.ndarray]


def _first_match(patterns: list[re.Pattern], shape: str) -> re.Match | None:
    return next(filter(None, (pattern.fullmatch(shape) for pattern in patterns)), None)


def _field(
    match: re.Match, characters: np.ndarray, name: str, default: float = 0
) -> np.ndarray:
    """Return the number that each row of characters has in a group of the match."""
    if not match.groupdict().get(name):
        return np.full(len(characters), default, float)
    digits = characters[:, slice(*match.span(name))] - ord("0")
    return digits @ 10.0 ** np.arange(digits.shape[1])[::-1]


def _dates(match: re.Match, field: _Field) -> np.ndarray:
    """Return midnights of shape (n_orders, n_values), or (n_values,) if all agree."""
    found = match.groupdict()
    if "a" in found:
        a, b, c = map(field, "abc")
        short = len(found["c"]) == 2
        year = _full_year(c) if short else c
        ymd = _midnight(_full_year(a), b, c if short else 0 * c)
        return np.array([_midnight(year, b, a), _midnight(year, a, b), ymd])
    year = _full_year(field("y")) if len(found["y"]) == 2 else field("y")
    month = 3 * field("q") - 2 if "q" in found else field("m")
    if "name" in found:
        month += 1 + [name[:3] for name in _MONTHS].index(found["name"][:3].lower())
    return _midnight(year, month, field("d", 1))


def _full_year(year: np.ndarray) -> np.ndarray:
    return FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100


def _midnight(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = (12 * (year - 1970) + month - 1).astype(np.int64).view("M8[M]")
    first, following = (
        (months + np.timedelta64(step, "M")).astype("M8[D]").view(np.int64)
        for step in (0, 1)
    )
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(valid, (first + day - 1) * DAY, np.nan)


def _within_day(match: re.Match, field: _Field, hours: np.ndarray) -> np.ndarray:
    fraction = field("f") / 10.0 ** len(match["f"] or "")
    return 3600 * hours + 60 * field("M") + field("S") + fraction


def _time(match: re.Match, field: _Field) -> np.ndarray:
    hours = field("H")
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"][0] in "pP")
    seconds = _within_day(match, field, hours)
    return np.where((seconds <= DAY) & _on_the_clock(field), seconds, np.nan)


def _on_the_clock(field: _Field) -> np.ndarray:
    return (field("M") < 60) & (field("S") <= 60)  # with a leap second


def _offset(match: re.Match, field: _Field) -> np.ndarray | float:
    if not match["east"]:
        return 0 if match["utc"] else np.nan
    return (3600 * field("zH") + 60 * field("zM")) * (1 if match["east"] == "+" else -1)


def _duration(match: re.Match, field: _Field) -> np.ndarray:
    days = DAY * (365.25 * (field("Y") + field("N") / 12) + 7 * field("W") + field("D"))
    rest = _within_day(match, field, field("H"))
    if ":" in match.string:
        rest[~_on_the_clock(field)] = np.nan
    if not match["minus"]:
        return days + rest
    # Python and pandas write an hour ago as "-1 days +23:00:00".
    return rest - days if " day" in match.string else -days - rest


def zone_named(spelt: str) -> str:
    """Return any zone's name that ends a text, as in "tzfile('/a/Asia/Tokyo')"."""
    parts = re.findall(r"[\w+-]+", spelt)
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((name for name in endings if name in _zone_names()), "")


def _offset_at(zone: str, time: float) -> float:
    # Windows' fromtimestamp refuses times before 1970.
    local = (_EPOCH + datetime.timedelta(seconds=time)).astimezone(_rules(zone))
    return cast(datetime.timedelta, local.utcoffset()).total_seconds()


def _zone_offsets(zone: str, utc: np.ndarray) -> np.ndarray:
    """Return the seconds by which a zone is ahead of UTC at each time, or NaN."""

    def look_up(times: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(np.nan_to_num(times), return_inverse=True)
        return np.array([_offset_at(zone, time) for time in distinct.tolist()])[places]

    # Only the days on which the offset changes need a look-up for each time.
    midnights = (utc // DAY).clip(*_ZONED_DAYS) * DAY
    offsets = look_up(midnights)
    changing = offsets != look_up(midnights + DAY)
    offsets[changing] = look_up(utc[changing])
    return np.where(np.isnan(utc), np.nan, offsets)
