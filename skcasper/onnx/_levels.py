"""Turn a categorical column into its codes.

The graph looks values up in a table, and `Category` itself says what each entry means.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from onnx import TensorProto

from .._table.categories import MAX_CLOSED_LEVELS, Category
from .._table.cells import Cells
from .._table.numbers import NumberFormat
from .._table.table import MISSING
from ._graph import STRING_OPSET, Graph
from ._numerals import BARE_NUMERAL, bare_numbers

# Fills a value up to a fixed number of words.
_FILLER = "\x01"
_NOT_FOUND = -1


def _codes(category: Category, values: Iterable[Any]) -> np.ndarray:
    values = list(values)
    return category.codes(Cells(values, np.arange(len(values)))).astype(np.int64)


def _numbers(category: Category) -> list[int | float]:
    """Return the numbers that the spellings stand for, and those of the booleans."""
    found: set[int | float] = {0, 1}
    for text in category.spellings:
        with suppress(ValueError):
            number = int(text) if text.lstrip("-").isdecimal() else float(text)
            if abs(number) < 2**63:
                found.add(number)
    return sorted(found)


def unnumbered(category: Category) -> list[str]:
    """Return the levels for which no number stands."""
    reached = set(_codes(category, _numbers(category)).tolist())
    return [level for i, level in enumerate(category.levels, 1) if i not in reached]


def from_integers(op: Graph, category: Category, X: str) -> str:
    """Return the codes of an int64 column."""
    keys = [int(number) for number in _numbers(category) if number % 1 == 0]
    return op.look_up(np.array(keys), _codes(category, keys), X, category.unseen)


def from_floats(op: Graph, category: Category, X: str) -> str:
    """Return the codes of a float64 column. Fractions match if they do in float32."""
    numbers = np.array(_numbers(category), float)
    rounded = np.where(numbers % 1, numbers.astype(np.float32), numbers)
    keys, first = np.unique(rounded, return_index=True)
    whole = op("Equal", op("Floor", X), X)
    given = op("Where", whole, X, op.cast(op.cast(X, TensorProto.FLOAT)))
    codes = _codes(category, numbers[first].tolist())
    return op.at_gaps(X, MISSING, op.look_up(keys, codes, given, category.unseen))


def from_strings(op: Graph, category: Category, X: str) -> str:
    """Return the codes of strings: as they are, or else tidied, or else in lower case."""
    texts = _spellings(category)
    table = dict(zip(texts, _codes(category, texts).tolist(), strict=True))
    # The operators on strings lose an axis of an empty batch, so one row is added.
    X = op("Concat", X, np.array([["a"]]), axis=0)
    forms = [X]
    if op.opset >= STRING_OPSET:
        n_words = 1 + max(len(text.split()) for text in texts)
        forms.append(_first_words(op, X, n_words))
        for text in texts:
            words = (text.split() + [_FILLER] * n_words)[:n_words]
            table.setdefault(" ".join(words), table[text])
    if not category.exact:
        # Every machine has the locale "C", in which only ASCII letters have a case.
        lower = op(
            "StringNormalizer",
            op("Reshape", forms[-1], [-1]),
            case_change_action="LOWER",
            locale="C",
        )
        forms.append(op("Reshape", lower, [-1, 1]))
    found = op(
        "LabelEncoder",
        op.join(forms),
        domain="ai.onnx.ml",
        keys_strings=list(table),
        values_int64s=list(table.values()),
        default_int64=_NOT_FOUND,
    )
    codes: Any = category.unseen
    for place in reversed(range(len(forms))):
        code = op.columns(found, [place])
        codes = op("Where", op("Equal", code, _NOT_FOUND), codes, code)
    return op("Slice", codes, [0], [-1], [0])


def as_numbers(
    op: Graph, category: Category, found: NumberFormat, X: str, codes: str
) -> str | None:
    """Return the numbers in a category's strings, if a graph can be trusted with them.

    It parses plain numerals, and knows others only as levels. So those must be a few
    exceptions, or new ones would be missed.
    """
    numbers, _ = found.read(Cells.of(list(category.levels)))
    plain = [bool(re.fullmatch(BARE_NUMERAL, level)) for level in category.levels]
    n_others = np.count_nonzero(~np.isnan(numbers) & ~np.array(plain, bool))
    parses = op.opset >= STRING_OPSET and found.decimal == "." and found.is_bare
    if n_others > MAX_CLOSED_LEVELS or not parses:
        return None
    parsed = bare_numbers(op, X)
    return op.at_gaps(
        parsed, by_level(op, np.r_[np.nan, numbers, np.nan], codes), parsed
    )


def by_level(op: Graph, table: np.ndarray, codes: str) -> str:
    """Return rows of a table whose first is that of a gap, and last that of no level."""
    return op("Gather", table, op("Min", codes, len(table) - 1))


def _spellings(category: Category) -> list[str]:
    """Return the known spellings, and those variants that a graph cannot tidy."""
    texts = dict.fromkeys(category.spellings)
    for text in list(texts):
        if text.lstrip("-").isdecimal():
            texts[f"{text}.0"] = None
        if not text.isascii() and _is_utf8(text):
            for cased in (text, text.lower(), text.upper(), text.title()):
                texts[cased.encode().lower().decode()] = None
    return list(filter(_is_utf8, texts))


def _is_utf8(text: str) -> bool:
    """Recognise text without lone surrogates, which no graph can hold or be fed."""
    return text.encode(errors="replace").decode() == text


def _first_words(op: Graph, X: str, n_words: int) -> str:
    """Return so many words of each string, filled up and with one space between them."""
    filled = op("StringConcat", X, np.array(f" {_FILLER}" * n_words))
    words = op("StringSplit", filled, outputs=[op.new_name(), op.new_name()])
    joined = op("Gather", words, 0, axis=2)
    for place in range(1, n_words):
        joined = op("StringConcat", joined, np.array(" "))
        joined = op("StringConcat", joined, op("Gather", words, place, axis=2))
    return joined
