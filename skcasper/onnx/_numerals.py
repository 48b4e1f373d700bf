"""Read numbers from strings, with the operators of `STRING_OPSET`."""

import re

import numpy as np

from .._table.numbers import Template
from ._graph import Graph

# A numeral has at most this many groups of digits.
MAX_GROUPS = 6
_GROUPED = {
    ".": r"([0-9]{1,40}|[0-9]{1,3}(,[0-9]{2}){0,2}(,[0-9]{3}){1,3})(\.[0-9]{1,40})?",
    ",": r"([0-9]{1,40}|[0-9]{1,3}(\.[0-9]{3}){1,5})(,[0-9]{1,40})?",
}
# What `bare_numbers` reads as `NumberFormat` does, given a decimal point.
BARE_NUMERAL = rf" ?([<>]=? ?)?[-+]?{_GROUPED['.']}\+? ?"
_CASTABLE = r"-?[0-9]{1,40}(\.[0-9]{1,40})?"


def bare_numbers(op: Graph, X: str) -> str:
    """Return the numbers in a column of strings such as "1,200.5" or ">20", else NaN."""
    X = _matching(op, X, BARE_NUMERAL, "0")
    for mark in "<>=+ ,":
        X = _replaced(op, X, mark, "")
    return _numbers(op, X)


def template_numbers(op: Graph, template: Template, X: str) -> str:
    """Return one of the numbers in the strings that have a template, and else NaN."""
    decimal, thousands = template.decimal, ".,".replace(template.decimal, "")
    literals = template.literals
    pattern = re.escape(literals[0])
    for before, after in zip(literals, literals[1:], strict=False):
        sign = "-?" if not before or before[-1] in " ([,;:=" else ""
        digits = "[0-9]{1,40}" if decimal in (before, after) else _GROUPED[decimal]
        pattern += sign + digits + re.escape(after)
    # Some runtimes drop an empty string when they change the case.
    X = op("Where", op("RegexFullMatch", X, pattern=" ?"), np.array("x"), X)
    flat = op("Reshape", op("Concat", X, np.array([["a"]]), axis=0), [-1])
    lower = op("StringNormalizer", flat, case_change_action="LOWER", locale="C")
    X = op("Slice", op("Reshape", lower, [-1, 1]), [0], [-1], [0])
    X = _matching(op, X, pattern.replace("\\ ", " "), "0".join(literals))
    for literal in filter(None, literals[: template.place + 1]):
        X = op("Gather", _split(op, X, literal, 1), 1, axis=2)
    if after := literals[template.place + 1]:
        X = op("Gather", _split(op, X, after, 1), 0, axis=2)
    X = _replaced(op, X, thousands, "")
    if decimal == ",":
        X = _replaced(op, op("StringConcat", X, np.array(",0")), ",", ".", n_parts=2)
    return _numbers(op, X)


def _matching(op: Graph, X: str, pattern: str, example: str) -> str:
    """Blank the strings that do not match, and add a row that does.

    The operators on strings lose an axis of an empty batch, and split as far as any row.
    """
    X = op("Concat", X, np.array([[example]]), axis=0)
    return op("Where", op("RegexFullMatch", X, pattern=pattern), X, np.array("x"))


def _numbers(op: Graph, X: str) -> str:
    """Cast strings, and drop the row that `_matching` added."""
    valid = op("RegexFullMatch", X, pattern=_CASTABLE)
    return op("Slice", op.cast(op("Where", valid, X, np.array("NaN"))), [0], [-1], [0])


def _split(op: Graph, X: str, delimiter: str, most: int) -> str:
    outputs = [op.new_name(), op.new_name()]
    return op("StringSplit", X, outputs=outputs, delimiter=delimiter, maxsplit=most)


def _replaced(op: Graph, X: str, old: str, new: str, n_parts: int = MAX_GROUPS) -> str:
    """Split strings at ``old``, and join their first parts by ``new``."""
    parts = _split(op, op("StringConcat", X, np.array(old * n_parts)), old, n_parts)
    joined = op("Gather", parts, 0, axis=2)
    for place in range(1, n_parts):
        joined = op("StringConcat", joined, np.array(new)) if new else joined
        joined = op("StringConcat", joined, op("Gather", parts, place, axis=2))
    return joined
