"""Build the parts of a stored model as plain data, for the migrations."""

from typing import Any

Part = dict[str, Any]


def part(kind: str, /, **fields: Any) -> Part:
    return fields | {"type": kind}


def mapping(items: dict[Any, Any]) -> Part:
    """Return the stored form of a dict, whose keys need not be strings."""
    return part("dict", keys=list(items), values=list(items.values()))


def items_of(stored: Part) -> dict[Any, Any]:
    """Undo `mapping`."""
    return dict(zip(stored["keys"], stored["values"], strict=True))
