"""Collect the nodes and the constants of an ONNX graph."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, numpy_helper

DOUBLE, INT64, STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
# The first opset has Min for integers, and the second can split, join and match strings.
MIN_OPSET, STRING_OPSET = 12, 20
ML_OPSET = 2


class Tensor(NamedTuple):
    """An input or an output. ``label`` is its name before any letters were replaced."""

    name: str
    dtype: int
    shape: list[Any]
    label: str = ""


class Graph:
    """Adds a node when called with an operator's name, and returns its output's name.

    A `str` among the inputs names a tensor, and anything else is a constant, of which
    floats are float64 and integers int64. So a user's text always comes in an array.
    """

    def __init__(self, opset: int, unique: Callable[[str], str]) -> None:
        if opset < MIN_OPSET:
            raise ValueError(
                f"The export needs opset {MIN_OPSET} or later, not {opset}."
            )
        self.opset, self._unique = opset, unique
        self.nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self.initializers: list[TensorProto] = []
        self._numbers = count()
        self._constants: dict[Any, str] = {}

    def __call__(
        self, operator: str, *inputs: Any, outputs: Any = None, **attributes: Any
    ) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        outputs = outputs or [self.new_name()]
        self.nodes.append((operator, names, outputs, attributes))
        return outputs[0]

    def new_name(self) -> str:
        return self._unique(f"casper_{next(self._numbers)}_")

    def cast(self, X: Any, to: int = DOUBLE) -> str:
        return self("Cast", X, to=to)

    def columns(self, X: str, places: Any) -> str:
        return self("Gather", X, np.asarray(places, np.int64), axis=1)

    def join(self, parts: list[str], axis: int = 1) -> str:
        return parts[0] if len(parts) == 1 else self("Concat", *parts, axis=axis)

    def clip(self, X: str, low: Any, high: Any) -> str:
        """Bound X. Runtimes differ in what this makes of NaN."""
        return self("Min", self("Max", X, low), high)

    def at_gaps(self, X: str, fill: Any, otherwise: Any) -> str:
        """Return ``fill`` where X is NaN."""
        return self("Where", self("IsNaN", X), fill, otherwise)

    def interval(self, starts: np.ndarray, X: str) -> str:
        """Return the place of the last of the sorted ``starts`` not above X, or 0."""
        n_steps = max(len(starts) - 1, 1).bit_length()
        low: Any = 0
        for step in reversed(range(n_steps)):
            probe = self("Min", self("Add", low, 2**step), len(starts) - 1)
            short = self("Less", X, self("Gather", starts, probe))
            low = self("Where", short, low, probe)
        return low

    def look_up(self, keys: np.ndarray, codes: np.ndarray, X: str, default: int) -> str:
        """Return the code of the sorted key that equals X. ONNX's own has no float64."""
        place = self.interval(keys, X)
        found = self("Equal", self("Gather", keys, place), X)
        return self("Where", found, self("Gather", codes, place), default)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind in "iu" else array
        text = array.dtype.kind in "OSU"
        key = array.dtype, array.shape, tuple(array.flat) if text else array.tobytes()
        if key not in self._constants:
            name = self.new_name()
            array = array.astype(object) if text else array
            self.initializers.append(numpy_helper.from_array(array, name))
            # Weights take half the room in the file, and runtimes widen them on loading.
            self._constants[key] = self.cast(name) if array.dtype == "f4" else name
        return self._constants[key]
