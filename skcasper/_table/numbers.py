"""Numbers spelt as text: whole cells in one format, and the numbers in any template."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .cells import GAP_MARKS, Cells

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
# A number anywhere in a cell. A hyphen after a letter or a digit is no sign.
_EMBEDDED = re.compile(r"(?:(?<![^\s(\[,;:=])-)?0+(?:[.,]0+)*")
TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], 1.0)
TRUTHS |= dict.fromkeys(["false", "f", "no", "n"], 0.0)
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
    decimal : str
        The marks that are decimal where a cell could be read both ways, as "1,234" can.
    currency : str
        A cell in another currency is not a number. Without one, any will do.
    unit : str
        The most common unit.
    units : dict
        The factor for each unit. A cell in another unit is not a number.
    """

    decimal: str
    currency: str
    unit: str
    units: dict[str, float]

    @classmethod
    def infer(cls, cells: Cells, counts: np.ndarray) -> NumberFormat:
        """Find the format of most rows, given how many rows hold each value."""
        groups = list(_parse(cells))
        currencies: Counter[str] = Counter()
        units: Counter[str] = Counter()
        for group in groups:
            currencies[group.currency] += counts[group.places].sum()
            units[group.unit] += counts[group.places].sum()
        # Beside other numbers, "M" is a million, but "m" only if it is money.
        capital = any(cells.texts[group.places[0]].endswith("M") for group in groups)
        factors = _unit_factors(units, any(currencies) or (capital and len(units) > 1))
        decimal = _decimal_mark(groups, counts)
        return cls(decimal, _most_common(currencies), _most_common(units), factors)

    @classmethod
    def of_typed(cls, size: float) -> NumberFormat:
        """Return how to read text in a column that held numbers of up to this size."""
        units = {"": 1.0, "%": 0.01 if size <= 1 else 1.0}
        if size < 1000:
            return cls(".,", "", "", units)
        return cls(".", "", "", units | {"k": 1e3})

    def read(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Return each value's number or NaN, and a mask of bounds such as ">20"."""
        numbers = np.full(len(cells.values), np.nan)
        bounds = np.zeros(len(numbers), bool)
        for group in _parse(cells):
            foreign = self.currency and group.currency not in ("", self.currency)
            if group.unit in self.units and not foreign:
                found = group.numbers
                if group.doubtful not in self.decimal:
                    typed = [not isinstance(cells.values[i], str) for i in group.places]
                    kept = typed | (abs(found) < 1)
                    found = np.where(kept, found, (found * 1000).round())
                numbers[group.places] = found * self.units[group.unit]
                bounds[group.places] = group.bound
        return numbers, bounds

    def is_gap(self, text: str) -> bool:
        """Recognise a gap in lower case, even with the unit, as in "kg" or "$nan"."""
        rest = text.replace(self.currency.lower(), "").removesuffix(self.unit)
        return rest.strip() in GAP_MARKS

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
        texts = [cells.texts[i][start:end] for i in places]
        numbers = _floats(texts, digits, doubtful or marks[0])
        numbers[np.isinf(numbers)] = np.nan  # a code such as "12E345"
        negative = match["close"] or {"-", "–"} & {
            *match.group("sign", "late_sign", "last_sign")
        }
        unit = cells.texts[places[0]][slice(*match.span("unit"))].lower().rstrip(". ")
        unit = unicodedata.normalize("NFKC", unit)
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


def _floats(texts: list[str], shape: str, point: str) -> np.ndarray:
    """Convert numerals whose digits have one shape, given their decimal mark."""
    spelt = "\n".join(texts)
    for separator in set(shape) - {"0", "-", point}:
        spelt = spelt.replace(separator, "")
    return np.array(spelt.replace(point, ".").split("\n"), float)


def _decimal_mark(groups: list[_Group], counts: np.ndarray) -> str:
    votes: Counter[str] = Counter()
    for group in groups:
        if len(group.marks) == 1:
            votes[group.marks] += counts[group.places].sum()
        elif group.doubtful:  # "0,125" has no thousands
            votes[group.doubtful] += counts[group.places] @ (abs(group.numbers) < 1)
    if votes["."] != votes[","]:
        return _most_common(votes)
    # Every mark has three digits after it. A comma then separates thousands. A point does
    # so in money, and in "1.250 km" beside "950 km".
    pointed = [group for group in groups if group.doubtful == "."]
    hundreds = {g.unit for g in groups if not g.doubtful and g.numbers.max() > 99} - {
        ""
    }
    grouped = any(group.currency or group.unit in hundreds for group in pointed)
    return "," if grouped else "."


def _unit_factors(counts: Counter[str], multiples: bool) -> dict[str, float]:
    """Return the factors that bring a column to its most common unit."""
    main = _most_common(counts)
    if multiples and main and main in _MULTIPLES:
        return dict(_MULTIPLES)
    family = max(
        (family for family in _FAMILIES if main and main in family),
        key=lambda family: sum(counts[unit] for unit in family if unit),
        default={main: 1.0},
    )
    # "300 K" alone may be no multiple, so it needs a second one.
    if family is _MULTIPLES and len(family.keys() & counts) > 1:
        return dict(family)
    return {unit: factor / family[main] for unit, factor in family.items()} | {"": 1.0}


@dataclass(frozen=True)
class Template:
    """One of the numbers in the cells that are alike but for their numbers.

    Attributes
    ----------
    text : str
        Those cells in lower case, with "0" for each number.
    place : int
        Which of the numbers this is.
    decimal : {".", ","}
    """

    text: str
    place: int
    decimal: str

    def __str__(self) -> str:
        return f"numbers in {'#'.join(self.literals)!r}"

    @property
    def literals(self) -> list[str]:
        """The text before, between and after the numbers."""
        return self.text.split("0")

    @property
    def label(self) -> str:
        """What tells this number from the others of its column."""
        return f" number {self.place + 1} in {'#'.join(self.literals)!r}"


def split_templates(
    cells: Cells, decimal: str
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return for each template the places of its values, and the numbers in each.

    Examples
    --------
    >>> cells = Cells.of(["148/65", "RM 489,413", "RM 7.5"])
    >>> for text, (_, numbers) in split_templates(cells, ".").items():
    ...     print(text, numbers.tolist())
    0/0 [[148.0, 65.0]]
    rm 0 [[489413.0], [7.5]]
    """
    found = defaultdict(list)
    for shape, places in cells.shapes.items():
        if spans := list(_number_spans(shape, decimal)):
            ends = [0, *(end for _, end in spans)]
            starts = [*(start for start, _ in spans), len(shape)]
            text = "0".join(shape[a:b] for a, b in zip(ends, starts, strict=True))
            numbers = [
                _floats([cells.texts[i][a:b] for i in places], shape[a:b], decimal)
                for a, b in spans
            ]
            found[text.casefold()].append((places, numbers))
    return {
        text: (np.concatenate([p for p, _ in own]), np.hstack([n for _, n in own]).T)
        for text, own in found.items()
    }


def _number_spans(shape: str, decimal: str) -> Iterator[tuple[int, int]]:
    for match in _EMBEDDED.finditer(shape):
        # One number; or several, as in "48.85,2.35"; or a version such as "4.2.10".
        for pattern in (".+", f"[-0{decimal}]+", "-?0+"):
            parts = list(re.compile(pattern).finditer(shape, *match.span()))
            if all(_DIGITS[decimal].fullmatch(part[0].lstrip("-")) for part in parts):
                yield from (part.span() for part in parts)
                break


def template_mark(cells: Cells) -> str:
    """Return the decimal mark under which more of the embedded numbers are well formed."""
    spelt = Counter[str]()
    for shape, places in cells.shapes.items():
        spelt.update(dict.fromkeys(re.findall("0+(?:[.,]0+)+", shape), len(places)))
    return max(
        ".,", key=lambda m: sum(n for s, n in spelt.items() if _DIGITS[m].fullmatch(s))
    )
