"""Categories, which are the same however they are typed."""

import re
import unicodedata
import warnings
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from .cells import GAP_MARKS, NULL_WORDS, Cells, is_missing, spell
from .frames import Column
from .table import MISSING, UNSEEN

# With more levels than this, a batch may well have none that was seen in training.
MAX_CLOSED_LEVELS = 20
# Up to this length, letter case may be all that tells codes apart: "a" and "A", or the
# genotypes "Aa" and "AA".
MAX_CODE_LENGTH = 2
# Up to this many values are categories, whatever they look like.
MAX_FEW_VALUES = 30
# If this share of more values have a single row, the column is IDs or text. Only values
# with this many rows are then common enough to be stored.
MIN_SINGLE, MIN_COMMON_ROWS = 0.9, 5
# The share for values longer than a label. Applied to short ones too, it loses the tickets
# and cabins that families share.
MIN_SINGLE_NOTES = 0.8
# A value of one row may be a rare label, and no note, up to this many characters and among
# up to this many values, each of which would get an indicator.
MAX_LABEL_LENGTH, MAX_LABEL_VALUES = 24, 32
# The level of the cells that are nothing else, in a partial category.
OTHER = "(other)"
_NUMBER = re.compile(r"([-+]?\d{1,99})(?:\.0*)?|[-+]?\d*\.?\d+(?:e[-+]\d\d)?", re.ASCII)
_TRUTHS = {"true": "1", "false": "0", "no": "no"}
# A column that holds one of these pairs understands the others.
_ANSWERS = (("1", "0"), ("yes", "no"), ("y", "n"), ("t", "f"))


def key(text: str) -> str:
    """Return what the spellings of one category have in common."""
    folded = text.casefold()
    if len(text) > len("false") and text[0].isalpha() and text.isascii():
        return folded
    if number := _NUMBER.fullmatch(folded):
        # Seven digits are what float32 keeps.
        return str(int(number[1])) if number[1] else f"{float(folded):.7g}"
    found = _TRUTHS.get(folded, folded if len(text) > MAX_CODE_LENGTH else text)
    return found if found.isascii() else unicodedata.normalize("NFKC", found)


@dataclass(frozen=True)
class Category:
    """The levels of a categorical column.

    Attributes
    ----------
    column : int
    levels : tuple of str
        The commonest spelling of each level. ``levels[i]`` has the code ``i + 1``.
    partial : bool
        Whether these are only the exceptions in a column that is otherwise read in another
        way. What is read so has the code 0, and what is not has that of `OTHER`.
    exact : bool
        Whether spellings must match as they had to in format 1.
    aliases : tuple of str
        The other spellings that were seen, untidied. Only an exported model needs them.
    declared : bool
        Whether the user has said that this is a category. "2.1" is then not "2.10".
    """

    column: int
    levels: tuple[str, ...]
    partial: bool = False
    exact: bool = False
    aliases: tuple[str, ...] = ()
    declared: bool = False

    def __str__(self) -> str:
        n_levels = len(self.levels) - (OTHER in self.levels)
        if self.partial and not n_levels:
            return "a flag for other cells"
        return f"category of {n_levels}{' frequent' * self.partial} levels"

    @property
    def unseen(self) -> int:
        """The code of a value that is no level."""
        return MISSING if self.partial else UNSEEN

    @property
    def spellings(self) -> list[str]:
        """The texts that may stand for a level or a gap, apart from their case."""
        return [*self.levels, *sorted(self._codes), *self.aliases, *_TRUTHS]

    @property
    def other(self) -> int:
        """The code of a value that is no level and is not read in another way either."""
        return self._codes.get(OTHER, self.unseen)

    def with_aliases(self, cells: Cells) -> Category:
        """Return this category with the spellings of its levels and gaps remembered."""
        if not (self.levels or self.declared):
            return self
        values = compress(cells.values, (self.codes(cells) != self.unseen) | cells.gaps)
        texts = {value if isinstance(value, str) else spell(value) for value in values}
        aliases = texts.union(self.aliases).difference(self.levels, [""])
        return replace(self, aliases=tuple(sorted(map(str, aliases))))

    def read(self, column: Column, warn: bool) -> np.ndarray:
        """Return each value's code. With ``warn``, say if no level is one of these."""
        codes = self.codes(column.cells)
        n_levels = len(self.levels)
        (given,) = np.nonzero(codes)
        closed = warn and 1 < n_levels <= MAX_CLOSED_LEVELS
        if closed and len(given) > 1 and (codes[given] > n_levels).all():
            warnings.warn(
                f"Column {column.name!r} has none of the categories seen in training: it "
                f"has {[column.cells.texts[i][:40] for i in given[:3]]}, not "
                f"{list(self.levels[:3])}.",
                UserWarning,
                stacklevel=2,
            )
        return codes

    def codes(self, cells: Cells) -> np.ndarray:
        """Return each value's code: `MISSING` for a gap, and `unseen` for no level."""
        unseen = self.unseen
        if self.exact:
            codes = [self._codes.get(_exact_key(v), unseen) for v in cells.values]
        else:
            codes = [self._code(text, unseen) for text in cells.texts]
        return np.array(codes, np.int32)

    def extended(self, cells: Cells, counts: np.ndarray) -> Category:
        """Return this category with the levels that are new in ``cells`` at its end."""
        new = self.codes(cells) == self.unseen
        if self.declared:
            known = {text.removesuffix(".0") for text in self.levels}
            new |= np.array(
                [
                    _is_numeral(v) and v.removesuffix(".0") not in known
                    for v in cells.values
                ],
                bool,
            )
        if self.exact:
            recurring = compress(cells.values, new & (counts > 1))
            late = tuple(sorted(set(map(_exact_key, recurring))))
        else:
            new &= ~cells.gaps | (not self.partial)
            texts = list(compress(cells.texts, new))
            late = find_levels(texts, counts[new], self.declared, len(self.levels))
        return replace(self, levels=self.levels + late).with_aliases(cells)

    def _code(self, text: str, unseen: int) -> int:
        codes = self._codes
        if text in codes:
            return codes[text]
        found = key(text)
        return codes.get(found, codes.get(found.casefold(), unseen))

    @cached_property
    def _codes(self) -> dict[str, int]:
        """The code of each level, then of each other spelling that no level claims."""
        codes = {"": 0} | {level: i for i, level in enumerate(self.levels, 1)}
        if self.exact:
            return codes
        keys = {key(level): code for level, code in codes.items()}
        folded = {found.casefold(): code for found, code in keys.items()}
        for answers in _ANSWERS:
            if folded.keys() - {""} == set(answers):
                for others in _ANSWERS:
                    folded.update(
                        zip(others, [folded[a] for a in answers], strict=True)
                    )
        return dict.fromkeys(GAP_MARKS, 0) | folded | keys | codes


def _is_numeral(value: Any) -> bool:
    return isinstance(value, str) and bool(_NUMBER.fullmatch(value))


def find_levels(
    texts: list[str], counts: np.ndarray, declared: bool, n_known: int = 0
) -> tuple[str, ...]:
    """Return the commonest spelling of each level, in the order of their keys.

    A value of one row may stand for a person, so it is no level and no model stores it.
    The exceptions are labels: those that the user has ``declared``, and those among a few
    that mostly recur, as the ``n_known`` ones do.
    """
    best: dict[str, tuple[float, str]] = {}
    rows: dict[str, float] = {}
    for text, count in zip(texts, counts.tolist(), strict=True):
        found = text.removesuffix(".0") if declared and _is_numeral(text) else key(text)
        best[found] = min(best.get(found, (0, text)), (-count, text))
        rows[found] = rows.get(found, 0) + count
    singles = [found for found, count in rows.items() if found and count == 1]
    n_values = n_known + len(rows.keys() - {""})
    short = all(len(found) <= MAX_LABEL_LENGTH for found in singles)
    counts = np.array([*rows.values()])
    if mostly_single(counts, MIN_SINGLE if short else MIN_SINGLE_NOTES):
        least = MIN_COMMON_ROWS
    elif n_values <= MAX_LABEL_VALUES:
        least = 1 if declared or (short and 2 * len(singles) <= n_values) else 2
    else:
        labels = declared and short and not mostly_single(counts, MIN_SINGLE_NOTES)
        least = 1 if labels else 2
    # One reader of a file keeps "None" or "NA" where another makes it missing. Such a
    # word needs a level of its own only beside another kind of gap.
    gaps = [found for found in best if not found or found.lower() in NULL_WORDS]
    dropped = gaps if len(gaps) == 1 else [""]
    kept = (found for found in sorted(best) if rows[found] >= least)
    return tuple(best[found][1] for found in kept if found not in dropped)


def mostly_single(counts: np.ndarray, share: float = MIN_SINGLE) -> bool:
    """Recognise the rows of each value in a column of IDs, names or notes."""
    return bool(np.sum(counts == 1) > max(MAX_FEW_VALUES, share * len(counts)))


def _exact_key(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if is_missing(value):
        return ""
    if isinstance(value, Real | Decimal | np.bool_):
        return str(int(value)) if float(value).is_integer() else f"{float(value):.7g}"  # type: ignore[arg-type]
    return str(value)


@dataclass(frozen=True)
class Ranks:
    """The order of a category's first levels, which is read as the numbers from 1."""

    n_levels: int

    def __str__(self) -> str:
        return "rank"
