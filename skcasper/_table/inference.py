"""Decide from a column's values how it is to be read.

A column that is wholly one format of number or of time is that. Any other cell is a level
if it recurs, a template with numbers in it, and some words.
"""

import heapq
import re
from itertools import chain, compress
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from scipy.special import chdtrc, ndtri
from scipy.stats import rankdata

from .categories import (
    MAX_FEW_VALUES,
    MIN_COMMON_ROWS,
    OTHER,
    Category,
    Ranks,
    find_levels,
    mostly_single,
)
from .cells import Cells
from .dates import TimeFormat, TimeParser, Times
from .frames import Column
from .numbers import NumberFormat, Template, split_templates, template_mark
from .tokens import UNSPACED, WORDS

# The shares of the filled rows that must be numbers, or times, for that format. Much text
# passes for a date by chance, as the season "2010-11" does.
MIN_NUMBERS, MIN_TIMES = 0.5, 0.9
# Failing that, this share of the distinct values.
MIN_READ = 0.9
# Beside this share of other cells, or so many different ones, numbers may be codes too.
MIN_OTHERS, MIN_DISTINCT_OTHERS = 0.02, 10
# Among categories, fewer numbers than this have no order to add.
MIN_DISTINCT_NUMBERS = 3
# Up to this many numbers with a unit may be labels.
MAX_LABELS = 10
# Levels are also read as text if this share of them have several words or tags.
MIN_PHRASES = 0.25
# Values enough to tell IDs, tags and text apart.
TEXT_SAMPLE = 1000
# Tags are at least this many, and each is in this many different values on average.
MIN_TAGS, MIN_TAG_USES = 5, 4
# Spellings of numbers and times have fewer shapes than this; free text has more.
MAX_SHAPES = 5000
# Templates are looked for if this share of the other cells are too rare for their levels
# to say all.
MIN_RARE = 0.1
# The most numbers that are read from the templates of one column.
MAX_TEMPLATE_NUMBERS = 16
# Standard errors by which a number that may be a part of a code has to tell y.
TEMPLATE_EVIDENCE = 4.0
_PHRASE = re.compile(f" |[{UNSPACED}]{{4}}")
_YEAR_LAST = re.compile(r"00?[-/.] ?00?[-/.]")

Format = NumberFormat | TimeFormat | Template | Ranks


class ColumnType(NamedTuple):
    """The ways in which one column is read.

    Attributes
    ----------
    numbers : tuple
        The format of each number that is read from it. None is a plain number.
    category : Category or None
    text : bool
    lenient : bool
        Whether a cell that fits no format is expected, though no category takes it.
    """

    numbers: tuple[Format | None, ...] = ()
    category: Category | None = None
    text: bool = False
    lenient: bool = False


def counted_cells(column: Column, rows: np.ndarray) -> tuple[Cells, np.ndarray]:
    """Return the values of the rows that count, and the rows of each."""
    cells = column.cells
    counts = np.bincount(cells.rows, rows)
    (kept,) = np.nonzero(counts)
    return (cells, counts) if counts.all() else (cells.take(kept), counts[kept])


def infer_type(
    column: Column,
    j: int,
    rows: np.ndarray,
    y: np.ndarray | None = None,
    named: bool = False,
    final: bool = True,
) -> ColumnType:
    """Decide how column j is read.

    Parameters
    ----------
    column, j
    rows : ndarray of shape (n_rows,)
        How many rows each counts for.
    y : ndarray of shape (n_rows, n_targets) or None
        The targets as numbers, which tell a quantity from an ID.
    named : bool
        Whether ``categorical_features`` names the column.
    final : bool
        False if later rows may settle what is ambiguous in these.
    """
    if isinstance(times := column.typed, Times) and not named:
        offsets = np.where(rows > 0, times.offsets, np.nan)
        return ColumnType((TimeFormat.of(times._replace(offsets=offsets)),))
    if column.typed is not None and not named:
        return ColumnType((None,))
    column.refuse_long_text()
    cells, counts = counted_cells(column, rows)
    declared = named or column.categorical
    if column.order:
        ordered = Category(j, column.order, declared=True).with_aliases(cells)
        return ColumnType((Ranks(len(column.order)),), ordered)
    # One reader of a file makes booleans or gaps of these words, and another keeps them.
    empty = cells.gaps.all() and len(set(cells.texts)) == 1
    truths = all(text.lower() in ("true", "false", "") for text in cells.texts)
    plain = empty or truths or cells.numbers is not None
    if plain and not declared:
        return ColumnType((None,))

    filled = np.where(cells.gaps, 0, counts)
    tried = filled.any() and not (named or column.has_lists)
    parsed = tried and len(cells.shapes) <= MAX_SHAPES
    found, fits, codes = None, np.zeros(len(counts), bool), True
    if parsed:
        found, fits, codes = _infer_format(column, cells, filled, final)
    tags = not named and (column.has_lists or _are_tags(cells, filled, fits))
    templates: tuple[Template, ...] = ()
    if tags:
        found, codes = None, True
    elif parsed and filled[~fits].any() and y is not None:
        templates, fits = _infer_templates(column, rows, y, found, fits)
    numbers = (found, *templates) if found else templates

    if numbers and (mostly_single(counts) or not (codes or declared)):
        category = exceptions(j, cells, np.where(fits, 0, filled), declared)
    else:
        levels = find_levels(cells.texts, counts, declared)
        partial = not declared and mostly_single(counts)
        category = Category(j, levels, partial, declared=declared).with_aliases(cells)
    text = tags or (not (found or named) and _is_text(cells, filled * ~fits))
    # A few recurring numbers with a unit may as well be labels, as "3G" and "4G" are.
    few = len(counts) <= MAX_LABELS and filled[fits].sum() > 2 * len(counts)
    labels = bool(few and isinstance(found, NumberFormat) and found.unit)
    if numbers and not category.levels and filled[~fits].any():
        category = exceptions(j, cells, np.where(fits, 0, filled), declared)
    kept = category if category.levels or declared else None
    return ColumnType(numbers, kept, text, labels)


def exceptions(
    j: int, cells: Cells, counts: np.ndarray, declared: bool = False
) -> Category:
    """Return the category of the values that fit no format, given the rows of each."""
    texts = list(compress(cells.texts, counts))
    levels = (*find_levels(texts, counts[counts > 0], declared), OTHER) if texts else ()
    return Category(j, levels, partial=True, declared=declared).with_aliases(cells)


def _infer_format(
    column: Column, cells: Cells, filled: np.ndarray, final: bool
) -> tuple[NumberFormat | TimeFormat | None, np.ndarray, bool]:
    """Return any format, a mask of the values that fit, and whether they may be codes."""
    nothing = None, np.zeros(len(filled), bool), True
    shares = filled / filled.sum()
    number = NumberFormat.infer(cells, filled)
    numbers, bounds = number.read(cells)
    parser = TimeParser(cells)
    kind = max(("date", "time", "duration"), key=lambda k: shares @ parser.readable(k))
    read, timed = ~np.isnan(numbers), parser.readable(kind)

    found: NumberFormat | TimeFormat = number
    # "20240131" is a number too, but few numbers are dates.
    lead = filled @ timed - filled @ read
    if (lead >= 0 if kind == "date" else lead > 0) and _prevail(
        timed, shares, MIN_TIMES
    ):
        # Beside "1:33:03", "12:55" may be minutes or hours.
        mixed = {1, 2} <= {shape.count(":") for shape in cells.shapes}
        if (
            mixed
            and kind != "date"
            and (kind == "duration" or "0:00:00" in cells.shapes)
        ):
            return nothing
        try:
            order = parser.find_order(column.name) if kind == "date" else ""
            found = TimeFormat.of(parser.times(kind, order, column.name), order)
        except ValueError:
            versions = any(re.fullmatch(r"0\.00?\.00", shape) for shape in cells.shapes)
            if final and not (
                column.categorical or versions or np.sum(filled > 0) == 1
            ):
                raise
            return nothing
        # "01/01/2024" alone leaves the order open.
        lone = np.sum(filled > 0) == 1 and any(map(_YEAR_LAST.match, cells.shapes))
        if lone and not (final or order):
            return nothing
        fits, codes = timed, False
    elif _prevail(read, shares, MIN_NUMBERS) and not (
        column.categorical and number.is_bare
    ):
        fits, codes = read & ~bounds, _may_be_codes(cells, read)
        for i in np.flatnonzero(~read):
            fits[i] = number.is_gap(cells.texts[i].lower())
    else:
        return nothing
    (others,) = np.nonzero(filled * ~fits)
    frequent = shares[others].sum() >= MIN_OTHERS or len(others) >= MIN_DISTINCT_OTHERS
    least = MIN_DISTINCT_NUMBERS if frequent else 2
    if len(others) and np.count_nonzero(read | timed) < least:
        return nothing
    return found, fits, bool(codes or frequent)


def _prevail(read: np.ndarray, shares: np.ndarray, min_share: float) -> bool:
    """Say whether the values that were read fill enough rows, or are nearly all values.

    A word or two, such as "never" or "not measured", may fill any share of the rows.
    """
    n_read = np.count_nonzero(read)
    n_values = np.count_nonzero(shares)
    nearly_all = n_read > max(MAX_FEW_VALUES, MIN_READ * int(n_values))
    return bool(shares @ read >= min_share or nearly_all)


def _may_be_codes(cells: Cells, read: np.ndarray) -> bool:
    """Say whether digits have leading zeros, or no other reason to be text."""
    texts = [cells.texts[i] for i in np.flatnonzero(read)]
    digits = list(filter(str.isdigit, texts))
    marked = any(isinstance(cells.values[i], str) for i in np.flatnonzero(~read))
    padded = any(len(text) > 1 and text[0] == "0" for text in digits)
    return padded or (len(digits) == len(texts) and not marked)


def _infer_templates(
    column: Column, rows: np.ndarray, y: np.ndarray, found: Any, fits: np.ndarray
) -> tuple[tuple[Template, ...], np.ndarray]:
    """Return the numbers to read from common templates, and a mask of all that fit now.

    A cell on many rows says all as a level, so only the rarer ones count. Their numbers may
    be a part of an ID. So they are read only if they do not count up, and either have
    decimals or thousands or say something about y.
    """
    cells = column.cells
    counts = np.bincount(cells.rows, rows)
    taken = np.zeros(len(counts), bool)
    taken[counts > 0] = fits
    rare = np.where((counts < MIN_COMMON_ROWS) & ~taken & ~cells.gaps, counts, 0)
    if rare.sum() < max(MIN_COMMON_ROWS, MIN_RARE * counts[~taken & ~cells.gaps].sum()):
        return (), fits
    means = np.transpose([np.bincount(cells.rows, rows * target) for target in y.T])
    means = means / np.maximum(counts, 1)[:, None]
    decimal = found.decimal if isinstance(found, NumberFormat) else template_mark(cells)
    by_template = split_templates(cells, decimal)
    templates: list[Template] = []
    are_quantities = False
    for text in sorted(by_template, key=lambda t: (-rare[by_template[t][0]].sum(), t)):
        places, numbers = by_template[text]
        used = rare[places] > 0
        if used.sum() < MIN_COMMON_ROWS or len(templates) >= MAX_TEMPLATE_NUMBERS:
            continue
        marked = any(re.search(r"\d[.,]\d", cells.texts[i]) for i in places[used][:100])
        free = [
            own for own in numbers[used].T if not _counts_up(own, counts[places[used]])
        ]
        # The commonest templates speak for the rarer ones, which have too few rows to tell.
        are_quantities = are_quantities or any(
            marked or _evidence(own, means[places[used]]) > TEMPLATE_EVIDENCE
            for own in free
        )
        if free and are_quantities:
            (varied,) = np.nonzero(np.ptp(numbers[counts[places] > 0], axis=0))
            templates += [Template(text, place, decimal) for place in varied.tolist()]
            taken[places] = True
    return tuple(templates[:MAX_TEMPLATE_NUMBERS]), taken[counts > 0]


def _counts_up(numbers: np.ndarray, counts: np.ndarray) -> bool:
    """Recognise serial numbers: chance would repeat some of so many in so small a range."""
    distinct = len(np.unique(numbers)) == counts.sum() and not (numbers % 1).any()
    return bool(
        np.ptp(numbers) == 0 or (distinct and len(numbers) ** 2 > 8 * np.ptp(numbers))
    )


def _evidence(numbers: np.ndarray, y: np.ndarray) -> float:
    """Return by how many standard errors y differs between bins of some numbers."""
    n_bins = int(np.clip(len(numbers) // 10, 2, 8))
    bins = np.searchsorted(np.quantile(numbers, np.arange(1, n_bins) / n_bins), numbers)
    ranks = rankdata(y, axis=0)
    ranks = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-30)
    sums = np.array([np.bincount(bins, target) for target in ranks.T])
    sizes = np.bincount(bins)
    chi_square = np.max((sums**2 / sizes.clip(1)).sum(axis=1))
    return float(-ndtri(chdtrc(max(np.count_nonzero(sizes) - 1, 1), chi_square)))


def _sample(cells: Cells, counts: np.ndarray) -> list[str]:
    """Return some of the values that have rows, whatever the order of those."""
    texts = compress(cells.texts, counts)
    return heapq.nsmallest(
        TEXT_SAMPLE, texts, lambda text: crc32(text.encode(errors="replace"))
    )


def _are_tags(cells: Cells, counts: np.ndarray, fits: np.ndarray) -> bool:
    """Recognise cells that combine a few words, with one separator of any kind."""
    if counts @ fits >= MIN_READ * counts.sum() or len(counts) <= MAX_FEW_VALUES:
        return False
    texts = _sample(cells, counts)
    split = [WORDS.findall(text) for text in texts]
    sizes = np.array(list(map(len, split)))
    words = set(chain.from_iterable(split))
    if np.mean(sizes > 1) < MIN_PHRASES or sizes.sum() < MIN_TAG_USES * len(words):
        return False
    # Numbers are tags only in lists of many lengths, and else are parts of a template.
    n_numbers = [sum(map(str.isdigit, own)) for own in split]
    if np.mean(n_numbers) < MIN_PHRASES:
        return len(words) >= MIN_TAGS
    separators = {gap for text in texts for gap in WORDS.split(text)[1:-1]}
    low, high = np.quantile(n_numbers, [0.1, 0.9]).tolist()
    return len(separators) <= 2 and high - low >= 2


def _is_text(cells: Cells, counts: np.ndarray) -> bool:
    """Say whether some values, given the rows of each, are made of words."""
    if np.count_nonzero(counts) <= MAX_FEW_VALUES:
        return False
    texts = _sample(cells, counts)
    if not mostly_single(counts[counts > 0]):
        return bool(np.mean([bool(_PHRASE.search(t)) for t in texts]) >= MIN_PHRASES)
    is_serial = len({re.sub(r"\d+", "", text) for text in texts}) == 1
    mixed = [" " not in text and bool(re.search(r"\d\D+\d", text)) for text in texts]
    is_hash = np.mean(mixed) > 0.5 and len(set(map(len, texts))) == 1
    return not (is_serial or is_hash)
