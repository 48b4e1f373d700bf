"""What the encoder asks of a feature."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._data.schema import Schema


class Output(NamedTuple):
    """A value that a feature gives, and the column of X from which it stems.

    Outputs that are equal encode the same quantity.
    """

    name: str
    column: int


class Feature(ABC):
    """A fitted encoding, of a table or of another feature's outputs.

    Subclasses are frozen dataclasses with a class method ``fit``.
    """

    # Whether the outputs only add fine detail to those of another feature.
    detail: ClassVar[bool] = False
    # Whether a row costs less in a long chunk than in a tile.
    costly: ClassVar[bool] = False

    @abstractmethod
    def transform(self, given: Any, dtype: DTypeLike) -> Any:
        """Return an ndarray or a CSR array of shape (n_rows, n_outputs).

        ``given`` is a `Table` or the sources' outputs, and is not written to. The result
        has at least the precision of ``dtype``.
        """

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        """Describe the outputs, given those of the sources. A table's are its numbers."""
        return given


def pick(given: list[Output], places: np.ndarray) -> list[Output]:
    return [given[place] for place in places.tolist()]
