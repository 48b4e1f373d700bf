"""Categories, which are the same however they are typed."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from .cells import GAP_MARKS, NULL_WORDS, Cells, is_missing, spell
from .frames import Column

# With more levels than this, a batch may well have none that was seen in training.
MAX_CLOSED_LEVELS = 20
# Up to this length, letter case may be all that tells codes apart: "a" and "A", or the
# genotypes "Aa" and "AA".
MAX_CODE_LENGTH = 2
_NUMBER = re.compile(r"([-+]?\d{1,99})(?:\.0*)?|[-+]?\d*\.?\d+(?:e[-+]\d\d)?", re.ASCII)
_TRUTHS = {"true": "1", "false": "0", "no": "no"}
# A column that holds one of these pairs understands the others.
_ANSWERS = (("1", "0"), ("yes", "no"), ("y", "n"), ("t", "f"))


def key(text: str) -> str:
    """Return what the spellings of one category have in common."""
    folded = text.casefold()
    if number := _NUMBER.fullmatch(folded):
        # Seven digits are what float32 keeps.
        return str(int(number[1])) if number[1] else f"{float(folded):.7g}"
    return _TRUTHS.get(folded, folded if len(text) > MAX_CODE_LENGTH else text)


@dataclass(frozen=True)
class Category:
    """The levels of a categorical column.

    Attributes
    ----------
    column : int
    levels : tuple of str
        The commonest spelling of each level. ``levels[i]`` has the code ``i + 1``.
    partial : bool
        Whether these are only the frequent values of a column that is otherwise nearly
        all distinct. The others then count as missing, and not as unseen.
    exact : bool
        Whether spellings must match as they had to in format 1.
    aliases : tuple of str
        The other spellings that were seen, untidied. Only an exported model needs them.
    """

    column: int
    levels: tuple[str, ...]
    partial: bool = False
    exact: bool = False
    aliases: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"category of {len(self.levels)}{' frequent' * self.partial} levels"

    @property
    def unseen(self) -> int:
        """The code of a value that is no level."""
        return 0 if self.partial else len(self.levels) + 1

    @property
    def spellings(self) -> list[str]:
        """The texts that may stand for a level or a gap, apart from their case."""
        return [*self.levels, *sorted(self._codes), *self.aliases, *_TRUTHS]

    def with_aliases(self, values: Iterable[Any]) -> Category:
        """Return this category with the spellings of some levels and gaps remembered."""
        texts = {value if isinstance(value, str) else spell(value) for value in values}
        aliases = texts.union(self.aliases).difference(self.levels, [""])
        return replace(self, aliases=tuple(sorted(map(str, aliases))))

    def read(self, column: Column, warn: bool) -> np.ndarray:
        """Return each row's code. With ``warn``, say if no level is one of these."""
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
        return codes[column.cells.rows]

    def codes(self, cells: Cells) -> np.ndarray:
        """Return each value's code: 0 if missing, ``len(levels) + 1`` if unseen."""
        unseen = self.unseen
        if self.exact:
            codes = [self._codes.get(_exact_key(v), unseen) for v in cells.values]
        else:
            codes = [self._code(text, unseen) for text in cells.texts]
        return np.array(codes, np.int32)

    def extended(self, cells: Cells, counts: np.ndarray) -> Category:
        """Return this category with the levels that are new in ``cells`` at its end."""
        (new,) = np.nonzero(self.codes(cells) > len(self.levels))
        if self.exact:
            late = sorted({_exact_key(cells.values[i]) for i in new})
        else:
            late = list(find_levels([cells.texts[i] for i in new], counts[new]))
        extended = replace(self, levels=(*self.levels, *late))
        return extended if self.partial else extended.with_aliases(cells.values)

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


def find_levels(texts: list[str], counts: np.ndarray) -> tuple[str, ...]:
    """Return the commonest spelling of each level, in the order of their keys."""
    best: dict[str, tuple[float, str]] = {}
    for text, count in zip(texts, counts.tolist(), strict=True):
        found = key(text)
        best[found] = min(best.get(found, (0, text)), (-count, text))
    # One reader of a file keeps "None" or "NA" where another makes it missing. Such a
    # word needs a level of its own only beside another kind of gap.
    gaps = [found for found in best if not found or found.lower() in NULL_WORDS]
    dropped = gaps if len(gaps) == 1 else [""]
    return tuple(best[found][1] for found in sorted(best) if found not in dropped)


def _exact_key(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if is_missing(value):
        return ""
    if isinstance(value, Real | Decimal | np.bool_):
        return str(int(value)) if float(value).is_integer() else f"{float(value):.7g}"  # type: ignore[arg-type]
    return str(value)
