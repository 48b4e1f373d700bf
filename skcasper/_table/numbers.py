"""Numbers spelt as text: separators, signs, currencies and units."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .cells import Cells

_CURRENCY = (
    r"[A-Z]{0,2}[$¢£¤¥\u20a0-\u20bf]|R[sp]\.?|kr\.?|zł|Kč"
    r"|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR"
    r"|AED|CZK|HKD|HUF|IDR|ILS|KES|KRW|MYR|NGN|PHP|PKR|RMB|RUB|SAR|SGD|THB|TRY|VND"
)
_LETTER = r"[^\W\d_]"
# These patterns match shapes, in which every digit is a 0.
_NUMERAL = re.compile(
    rf"""'?(?P<bound>[<>]=?|[≤≥~≈])?\ ?(?P<open>\()?(?P<sign>[-+–])?\ ?
    (?P<before>{_CURRENCY})?\ ?(?P<late_sign>-|\()?
    (?P<digits>0+(?:[.,'’\ ]0+)*\.??|[.,]0+)(?P<exponent>[eE][-+]?0{{1,3}})?
    (?:[.,][-–]|(?P<last_sign>[-+]))?\ ?(?P<after>(?:{_CURRENCY})(?!{_LETTER}))?\ ?
    (?P<unit>(?:/\ ?)?(?:{_LETTER}|[%‰°"])(?:{_LETTER}|[/.\ ]|(?<=m)0|(?<=/)0+){{0,19}}?)??
    \ ?(?P<last>{_CURRENCY})?(?P<close>\))?""",
    re.VERBOSE,
)
_DIGITS = {
    ".": re.compile(r"(0*|0{1,3}([,'’ ]00)*([,'’ ]000)+)(\.0*)?"),
    ",": re.compile(r"(0*|0{1,3}([.'’ ]000)+)(,0+)?"),
}
_MULTIPLES = {"": 1.0, "k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
# Units that one column may mix, each with its size.
_FAMILIES: list[dict[str, float]] = [
    {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048},
    {"ml": 1e-3, "cl": 0.01, "dl": 0.1, "l": 1},
    {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
    {"ms": 1e-3, "s": 1, "sec": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600},
    {"day": 1, "week": 7, "month": 30.4375, "year": 365.25},
    _MULTIPLES,
]


class _Group(NamedTuple):
    """The values of one shape.

    ``marks`` holds the decimal marks that the shape allows. It holds both for "1234",
    and for "1,234", which is ``doubtful``: that is 1.234 in ``numbers``.
    """

    places: list[int]
    numbers: np.ndarray
    marks: str
    doubtful: str
    currency: str
    unit: str
    bound: bool


@dataclass(frozen=True)
class NumberFormat:
    """How a column spells its numbers.

    Attributes
    ----------
    decimal : {".", ","}
        The decimal mark. It settles only what could be read both ways, such as "1,234".
    currency : str
    unit : str
        The most common unit.
    units : dict
        The factor for each unit. A cell in another unit or currency is not a number.
    """

    decimal: str
    currency: str
    unit: str
    units: dict[str, float]

    @classmethod
    def learn(
        cls, cells: Cells, counts: np.ndarray, size: float = np.nan
    ) -> NumberFormat:
        """Find the spelling of most rows, given how many rows hold each value.

        ``size`` is the largest magnitude that the column is known to have had.
        """
        groups = list(_parse(cells))
        currencies: Counter[str] = Counter()
        units: Counter[str] = Counter()
        for group in groups:
            currencies[group.currency] += counts[group.places].sum()
            units[group.unit] += counts[group.places].sum()
        return cls(
            _decimal_mark(groups, counts, size),
            _most_common(currencies),
            _most_common(units),
            _unit_factors(units, any(currencies), size),
        )

    def read(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Return each value's number or NaN, and a mask of bounds such as ">20"."""
        numbers = np.full(len(cells.values), np.nan)
        bounds = np.zeros(len(numbers), bool)
        for group in _parse(cells):
            if group.unit in self.units and group.currency in ("", self.currency):
                found = group.numbers
                if group.doubtful not in ("", self.decimal):
                    typed = [not isinstance(cells.values[i], str) for i in group.places]
                    found = np.where(
                        typed | (abs(found) < 1), found, (found * 1000).round()
                    )
                numbers[group.places] = found * self.units[group.unit]
                bounds[group.places] = group.bound
        return numbers, bounds

    @property
    def is_bare(self) -> bool:
        """Whether the numbers have no unit and no currency."""
        return not (self.currency or self.unit)

    def __str__(self) -> str:
        comma = "decimal comma" if self.decimal == "," else ""
        details = filter(None, ("from text", self.currency, self.unit, comma))
        return f"number ({', '.join(details)})"


def _parse(cells: Cells) -> Iterator[_Group]:
    for shape, places in cells.shapes.items():
        match = _NUMERAL.fullmatch(shape)
        if not match or shape.count("(") != shape.count(")"):
            continue
        digits = match["digits"]
        marks = "".join(mark for mark in ".," if _DIGITS[mark].fullmatch(digits))
        if not marks:
            continue
        doubtful = digits.strip("0") if len(marks) == 2 else ""
        doubtful = doubtful if doubtful in (".", ",") else ""
        start = match.start("digits")
        end = max(map(match.end, ("digits", "exponent")))
        spelt = "\n".join([cells.texts[i][start:end] for i in places])
        point = doubtful or marks[0]
        for separator in set(digits) - {"0", point}:
            spelt = spelt.replace(separator, "")
        numbers = np.array(spelt.replace(point, ".").split("\n"), float)
        numbers[np.isinf(numbers)] = np.nan  # a code such as "12E345"
        negative = match["close"] or {"-", "–"} & {
            *match.group("sign", "late_sign", "last_sign")
        }
        unit = cells.texts[places[0]][slice(*match.span("unit"))].lower().rstrip(". ")
        yield _Group(
            places,
            -numbers if negative else numbers,
            marks,
            doubtful,
            match["before"] or match["after"] or match["last"] or "",
            unit.removesuffix("s") if len(unit) > 2 else unit,
            bool(match["bound"]) or match["last_sign"] == "+",
        )


def _most_common(counts: Counter[str]) -> str:
    """Return the most common name that is not empty, if there is one."""
    return max(sorted(filter(None, counts)), key=counts.__getitem__, default="")


def _decimal_mark(groups: list[_Group], counts: np.ndarray, size: float) -> str:
    votes: Counter[str] = Counter()
    for group in groups:
        if len(group.marks) == 1:
            votes[group.marks] += counts[group.places].sum()
        elif group.doubtful:  # "0,125" has no thousands
            votes[group.doubtful] += counts[group.places] @ (abs(group.numbers) < 1)
    if votes["."] != votes[","]:
        return _most_common(votes)
    # Every mark has three digits after it. A comma then separates thousands, unless the
    # column never reached one. A point does so in "950 km" beside "1.250 km".
    doubtful = {group.doubtful for group in groups}
    if "," in doubtful:
        return "," if size < 1000 else "."
    hundreds = any(
        (group.unit or group.currency)
        and not group.doubtful
        and group.numbers.max() > 99
        for group in groups
    )
    return "," if "." in doubtful and hundreds and not size < 1000 else "."


def _unit_factors(counts: Counter[str], money: bool, size: float) -> dict[str, float]:
    """Return the factors that bring a column to its most common unit."""
    main = _most_common(counts)
    if main == "%" and size <= 1:
        return {"": 1.0, "%": 0.01}
    if money and main and main in _MULTIPLES:
        return dict(_MULTIPLES)
    family = max(
        (family for family in _FAMILIES if main and main in family),
        key=lambda family: sum(counts[unit] for unit in family),
        default={main: 1.0},
    )
    # "300 K" alone may be no multiple, so it needs a second one or a large column.
    if family is _MULTIPLES and (len(family.keys() & counts) > 1 or size >= 1000):
        return dict(family)
    return {unit: factor / family[main] for unit, factor in family.items()} | {"": 1.0}
