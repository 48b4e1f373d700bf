"""The stored format, and its migrations.

A stored estimator names no class but its own. Its model and checkpoint are arrays and
built-ins under the key ``_state``.
"""

from typing import Any

from . import format_3, from_1, from_2

FORMAT_VERSION = 3
# Each turns the stored attributes of one version into those of the next.
_MIGRATIONS = {1: from_1.migrate, 2: from_2.migrate}
_PARTS = ("_model", "_checkpoint")


def to_stored(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes in the newest format."""
    stored = {name: value for name, value in attributes.items() if name not in _PARTS}
    if "_model" in attributes:
        stored["_state"] = format_3.write(tuple(attributes[name] for name in _PARTS))
    return stored | {"_format_version": FORMAT_VERSION}


def from_stored(stored: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes, given them in any format."""
    version = stored["_format_version"]
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was stored in format version {version} by a newer skcasper. "
            f"This one reads versions up to {FORMAT_VERSION}: upgrade skcasper."
        )
    for earlier in range(version, FORMAT_VERSION):
        stored = _MIGRATIONS[earlier](stored)
    attributes = dict(stored)
    del attributes["_format_version"]
    if state := attributes.pop("_state", None):
        attributes |= zip(_PARTS, format_3.read(state), strict=True)
    return attributes
