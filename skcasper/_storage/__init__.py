"""The stored format, and its migrations.

A stored estimator names no class but its own. Its model and checkpoint are arrays and
built-ins under the key ``_state``.
"""

from __future__ import annotations

from typing import Any

from . import format_1, format_2

FORMAT_VERSION = 2
_PARTS = ("_model", "_checkpoint")


def to_stored(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes in the newest format."""
    stored = {name: value for name, value in attributes.items() if name not in _PARTS}
    if "_model" in attributes:
        stored["_state"] = format_2.write(tuple(attributes[name] for name in _PARTS))
    return stored | {"_format_version": FORMAT_VERSION}


def from_stored(stored: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes, given them in any format."""
    attributes = dict(stored)
    version = attributes.pop("_format_version")
    state = attributes.pop("_state", None)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was stored in format version {version} by a newer skcasper. "
            f"This one reads versions up to {FORMAT_VERSION}: upgrade skcasper."
        )
    if version == 1:
        attributes = format_1.with_later_parameters(attributes)
    if state is None:
        return attributes
    parts = format_1.read(state, attributes) if version == 1 else format_2.read(state)
    return attributes | dict(zip(_PARTS, parts, strict=True))
