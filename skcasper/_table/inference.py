"""Decide from a column's values how it is to be read."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple
from zlib import crc32

import numpy as np

from .categories import Category, find_levels
from .cells import Cells
from .dates import TimeFormat, TimeParser, Times
from .frames import Column
from .numbers import NumberFormat

# The shares of the filled rows that must be numbers, or times, for that reading. Much
# text passes for a date by chance, as the season "2010-11" does.
MIN_NUMBERS, MIN_TIMES = 0.5, 0.9
# Failing that, this share of the distinct values.
MIN_READ = 0.9
# Other cells among numbers are categories, and no slips, from this share of the rows or
# this many different ones.
MIN_OTHERS, MIN_DISTINCT_OTHERS = 0.02, 10
# Among categories, fewer numbers than this have no order to add.
MIN_DISTINCT_NUMBERS = 3
# Up to this many values are categories, whatever they look like.
FEW_LEVELS = 30
# A column is nearly all distinct if this share of its values have a single row. Only
# values with this many rows, and this share of all, are then kept as levels.
MIN_SINGLE, MIN_FREQUENT_ROWS, MIN_FREQUENT = 0.9, 5, 0.01
# Levels are also read as text if this share of them have several words.
MIN_PHRASES = 0.25
# Spellings of numbers and times have fewer shapes than this; free text has more.
MAX_SHAPES = 5000
# This many cells that were neither a number nor a time are remembered as such.
MAX_MARKS = 20
# Values enough to tell IDs from words.
ID_SAMPLE = 1000
_DIGITS = re.compile(r"\d+")


class ColumnType(NamedTuple):
    """The ways in which one column is read.

    Attributes
    ----------
    number : bool
        Whether it has a slot among the numbers.
    spelling : NumberFormat, TimeFormat or None
        How that is filled, if not with plain numbers.
    marks : tuple of str or None
        Cells that were neither a number nor a time, or None if any cell is to be expected.
    category : Category or None
    text : bool
    """

    number: bool = False
    spelling: NumberFormat | TimeFormat | None = None
    marks: tuple[str, ...] | None = ()
    category: Category | None = None
    text: bool = False


def row_counts(weight: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Return the rows that each row stands for, which only the weights' ratios decide."""
    if weight is None:
        return np.ones(n_rows)
    ratios = weight / weight[weight > 0].min()
    whole = np.allclose(ratios, ratios.round(), rtol=0, atol=1e-6)
    return ratios.round() if whole else (weight > 0).astype(float)


def counted_cells(column: Column, rows: np.ndarray) -> tuple[Cells, np.ndarray]:
    """Return the values of the rows that count, and the rows of each."""
    cells = column.cells
    counts = np.bincount(cells.rows, rows)
    if counts.all():
        return cells, counts
    (kept,) = np.nonzero(counts)
    return Cells([cells.values[i] for i in kept], np.arange(len(kept))), counts[kept]


def infer_type(column: Column, j: int, rows: np.ndarray, named: bool) -> ColumnType:
    """Decide how column j is read, given `row_counts` and whether it is a category."""
    if isinstance(times := column.typed, Times) and not named:
        offsets = times.offsets[rows > 0]
        return ColumnType(True, TimeFormat.of(times._replace(offsets=offsets)))
    if column.typed is not None and not named:
        return ColumnType(True)
    column.refuse_long_text()
    cells, counts = counted_cells(column, rows)
    declared = named or column.categorical
    empty = cells.gaps.all() and len(set(cells.texts)) == 1
    # One reader of a file makes booleans of these words, and another keeps them.
    truths = {text.lower() for text in cells.texts} <= {"true", "false", ""}
    if (empty or truths or cells.numbers is not None) and not declared:
        return ColumnType(True)
    reading, doubt = ColumnType(), True
    if not named and not cells.gaps.all() and len(cells.shapes) <= MAX_SHAPES:
        reading, doubt = _find_numbers(cells, counts, column)
    if not (doubt or declared):
        return reading
    reading = _with_words(reading, j, cells, counts, declared)
    return reading._replace(text=False) if named else reading


def _with_words(
    reading: ColumnType, j: int, cells: Cells, counts: np.ndarray, declared: bool
) -> ColumnType:
    """Add the readings as a category and as text."""
    single = (counts == 1) & ~cells.gaps
    distinct = single.sum() > max(FEW_LEVELS, MIN_SINGLE * np.sum(~cells.gaps))
    if partial := bool(distinct and not declared):
        kept = counts >= max(MIN_FREQUENT_ROWS, MIN_FREQUENT * counts.sum())
    else:
        kept = np.ones(len(counts), bool)
    levels = find_levels(list(compress(cells.texts, kept)), counts[kept])
    category = Category(j, levels, partial).with_aliases(compress(cells.values, kept))

    if reading.number:
        text = False
    elif distinct:
        text = not _are_ids(compress(cells.texts, single))
    else:
        n_phrases = sum(" " in level for level in levels)
        text = len(levels) > FEW_LEVELS and n_phrases >= MIN_PHRASES * len(levels)
    return reading._replace(
        category=category if levels or not partial else None,
        text=text,
        marks=reading.marks if partial and not text else None,
    )


def _find_numbers(
    cells: Cells, counts: np.ndarray, column: Column
) -> tuple[ColumnType, bool]:
    """Return any reading as numbers or times, and whether these may be categories."""
    filled = np.where(cells.gaps, 0, counts)
    shares = filled / filled.sum()
    number = NumberFormat.learn(cells, counts)
    numbers, bounds = number.read(cells)
    spelt = TimeParser(cells)
    kind = max(("date", "time", "duration"), key=lambda k: shares @ spelt.readable(k))
    read = ~np.isnan(numbers)
    timed = spelt.readable(kind)

    spelling: NumberFormat | TimeFormat = number
    # "20240131" is a number too, but few numbers are dates.
    lead = filled @ timed - filled @ read
    if (lead >= 0 if kind == "date" else lead > 0) and _prevail(
        timed, shares, MIN_TIMES
    ):
        try:
            order = spelt.find_order(column.name) if kind == "date" else ""
            times = spelt.times(kind, order, column.name)
        except ValueError:
            if column.categorical or np.count_nonzero(filled) == 1:
                return ColumnType(
                    not column.categorical
                ), False  # no date needs reading
            raise
        spelling = TimeFormat.of(times, order)
        read = timed
        codes = False
    elif not _prevail(read, shares, MIN_NUMBERS) or (
        column.categorical and number.is_bare
    ):
        return ColumnType(), True
    else:
        codes = _may_be_codes(cells, read)
    (others,) = np.nonzero(filled * (~read | bounds))
    frequent = shares[others].sum() >= MIN_OTHERS or len(others) >= MIN_DISTINCT_OTHERS
    if frequent and np.count_nonzero(read) < MIN_DISTINCT_NUMBERS:
        return ColumnType(), True
    marks = tuple(sorted({*compress(cells.texts, ~read | bounds)} - {""}))
    reading = ColumnType(True, spelling, marks if len(marks) <= MAX_MARKS else None)
    return reading, bool(codes or frequent)


def _prevail(read: np.ndarray, shares: np.ndarray, min_share: float) -> bool:
    """Say whether the values that were read fill enough rows, or are nearly all values.

    A word or two, such as "never" or "not measured", may fill any share of the rows.
    """
    n_read = np.count_nonzero(read)
    n_values = np.count_nonzero(shares)
    nearly_all = n_read > max(FEW_LEVELS, MIN_READ * int(n_values))
    return bool(shares @ read >= min_share or nearly_all)


def _may_be_codes(cells: Cells, read: np.ndarray) -> bool:
    """Say whether digits have leading zeros, or no other reason to be text."""
    texts = [cells.texts[i] for i in np.flatnonzero(read)]
    digits = list(filter(str.isdigit, texts))
    marked = any(isinstance(cells.values[i], str) for i in np.flatnonzero(~read))
    padded = any(len(text) > 1 and text[0] == "0" for text in digits)
    return padded or (len(digits) == len(texts) and not marked)


def _are_ids(texts: Iterable[str]) -> bool:
    """Recognise serial numbers such as "id-17", and tokens such as hashes and UUIDs."""
    # A sample that does not depend on the order of the rows.
    singles = heapq.nsmallest(
        ID_SAMPLE, texts, lambda text: crc32(ascii(text).encode())
    )
    if len({_DIGITS.sub("", text) for text in singles}) == 1:
        return True
    tokens = [
        len(text) >= 8 and " " not in text and len(_DIGITS.findall(text)) > 1
        for text in singles
    ]
    return len(set(map(len, singles))) == 1 and bool(np.mean(tokens) > 0.5)
