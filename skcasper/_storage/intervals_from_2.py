"""A model's uncertainty from format 2 to format 3, as plain data."""

from __future__ import annotations

from .plain import Part


def migrate(model: Part) -> Part:
    """Return a model whose encoders and ramps are in format 3 already."""
    return model
