"""The distinct values of a column, spelt as text.

Whatever is not a typed column of numbers or dates is read through `Cells`, so that the
work is done once for each value, and a value means the same as its spelling in a file.
"""

import datetime
import re
import unicodedata
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import count
from numbers import Integral, Real
from typing import Any

import numpy as np

# What the readers of files take for a missing value, in lower case.
NULL_WORDS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"})
# What people and spreadsheets also put in place of a number or a date.
GAP_MARKS = NULL_WORDS | {
    *("", "?", ".", "..", "...", "-", "--", "–", "—", "n.a.", "missing", "unknown"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "\\n"),
}
# No spelling of a number or a date is longer than this.
MAX_SHAPE_LENGTH = 64
# Cells that hold several items, and what those are joined by.
LISTS = list, tuple, set, frozenset, np.ndarray
LIST_SEPARATOR = "|"
# Superscripts, subscripts and fractions, which Unicode's tidying would turn into digits.
_NO_DIGITS = re.compile("([²³¹¼-¾\u2070-\u2089\u2150-\u215f])")
_TO_SHAPE = str.maketrans("123456789", "000000000")


@dataclass(frozen=True)
class Cells:
    """A column in which row i holds ``values[rows[i]]``."""

    values: list[Any]
    rows: np.ndarray

    @classmethod
    def of(cls, column: list[Any]) -> Cells:
        places: dict[Any, int] = defaultdict(count().__next__)
        rows = np.fromiter(map(places.__getitem__, column), np.intp, len(column))
        return cls(list(places), rows)

    def take(self, places: np.ndarray) -> Cells:
        """Return a column that holds some of the values, once each."""
        return Cells([self.values[i] for i in places.tolist()], np.arange(len(places)))

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The values as floats, if each is a number already or is missing."""
        if all(
            is_missing(v) or _is_number(v) or isinstance(v, bool | np.bool_)
            for v in self.values
        ):
            return np.array(
                [np.nan if is_missing(v) else float(v) for v in self.values]
            )
        return None

    @cached_property
    def texts(self) -> list[str]:
        """The spelling of each value."""
        return list(map(spell, self.values))

    @cached_property
    def gaps(self) -> np.ndarray:
        """A mask of the values that are missing, or a usual mark for that."""
        return np.array([text.lower() in GAP_MARKS for text in self.texts], bool)

    @cached_property
    def shapes(self) -> dict[str, list[int]]:
        """The short values' places, by their spelling with every digit made a 0.

        A million numbers or dates have a few shapes, and only those need parsing.
        """
        places = defaultdict(list)
        short = (text if len(text) <= MAX_SHAPE_LENGTH else "" for text in self.texts)
        for place, shape in enumerate(
            "\n".join(short).translate(_TO_SHAPE).split("\n")
        ):
            places[shape].append(place)
        return places


def is_missing(value: Any) -> bool:
    """Recognise None, NaN, NaT and ``pandas.NA``."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(
        value, bool | np.timedelta64
    )


def _plain(text: str) -> str:
    """Undo typography: wide digits, split accents, invisible spaces and the minus sign."""
    parts = _NO_DIGITS.split(text)
    parts[::2] = (unicodedata.normalize("NFKC", part) for part in parts[::2])
    text = "".join(parts)
    return text.replace("\u200b", "").replace("\ufeff", "").replace("−", "-")


def spell(value: Any) -> str:
    """Return a value as tidy text, which is empty if the value is missing."""
    if isinstance(value, str):
        return " ".join((value if value.isascii() else _plain(value)).split()).rstrip(
            "\0"
        )
    if isinstance(value, LISTS):
        items = (
            sorted(map(spell, value)) if isinstance(value, Set) else map(spell, value)
        )
        return LIST_SEPARATOR.join(filter(None, items))
    if is_missing(value):
        return ""
    if isinstance(value, bytes):
        return spell(value.decode(errors="replace"))
    if isinstance(value, np.datetime64 | np.timedelta64):
        return spell(value.astype(f"{value.dtype.kind}8[us]").item())
    if _is_number(value):
        whole = isinstance(value, Integral) or float(value).is_integer()
        return str(int(value) if whole else float(value))
    if isinstance(value, datetime.timedelta):
        return f"{value.days} days {value.seconds + value.microseconds / 1e6:.6f} s"
    if hasattr(value, "to_timestamp"):  # a period of pandas
        return spell(value.to_timestamp())
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return spell(str(value))
