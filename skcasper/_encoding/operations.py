"""The five operations of which every encoding is composed.

Each maps a matrix of shape (n_rows, n_inputs), which it does not write to, to one of shape
(n_rows, n_outputs). Prediction, gradients, contributions, monotonic constraints, ONNX and
storage need to know no more of an encoding than these.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse

from .._engine.network import MUTED
from .._table.table import dense_columns

# A value this close to a kink lies on it but for rounding.
ON_KINK = 1e-9


class Operation(ABC):
    """A fitted function of a matrix. Subclasses are frozen dataclasses."""

    @abstractmethod
    def __call__(self, x: Any, dtype: DTypeLike = float) -> Any:
        """Return an ndarray or a CSR array, with at least the precision of ``dtype``."""

    def vjp(self, x: Any, grad: np.ndarray) -> np.ndarray | None:
        """Turn derivatives by the outputs into derivatives by the inputs.

        ``grad`` has the shape (n_scores, n_rows, n_outputs), and the result has the inputs
        on its last axis. None stands for zeros, as of a step function.
        """
        return None

    def trace(self, n_inputs: int) -> tuple[np.ndarray, ArrayLike]:
        """Return the input behind each output, and the sign of its effect or `MUTED`."""
        return np.arange(n_inputs), 1


@dataclass(frozen=True)
class Ramp(Operation):
    """``clip((x[:, sources] - start) * slope, low, high) + shift``, or ``fill`` at NaN.

    Each parameter is a number, or has the shape of ``sources``. A ``sparse`` ramp gives a
    CSR array, and has to take 0 to 0.

    Examples
    --------
    >>> Ramp(np.array([0, 0]), start=1, high=np.array([2, 9]), fill=0)(np.c_[[5, np.nan]])
    array([[2., 4.],
           [0., 0.]])
    """

    sources: np.ndarray
    start: Any = 0.0
    slope: Any = 1.0
    low: Any = -np.inf
    high: Any = np.inf
    shift: Any = 0.0
    fill: Any = np.nan
    sparse: bool = False

    def __call__(self, x: Any, dtype: DTypeLike = float) -> Any:
        if not self.sparse:
            return self.apply(dense_columns(x, self.sources), dtype)
        out = sparse.csr_array(x[:, self.sources], dtype=float)
        out.data = self.take(out.indices).apply(out.data, float)
        out.eliminate_zeros()
        return out

    @np.errstate(over="ignore", invalid="ignore")
    def apply(self, values: np.ndarray, dtype: DTypeLike = float) -> np.ndarray:
        """Map float64 values that are picked out already, and may be overwritten."""
        values -= self.start  # in float64, as the ends can lie very close together
        out = values.astype(dtype, copy=False)
        out *= np.asarray(self.slope, dtype)
        out.clip(np.asarray(self.low, dtype), np.asarray(self.high, dtype), out)
        out += np.asarray(self.shift, dtype)
        if np.isnan(out.max(initial=0)):
            np.copyto(out, self.fill, where=np.isnan(out))
        return out

    def vjp(self, x: Any, grad: np.ndarray) -> np.ndarray:
        # At a kink this is the mean of both sides, as a central difference gives it.
        past = (dense_columns(x, self.sources) - self.start) * self.slope
        room = np.minimum(past - self.low, self.high - past)
        inside = 0.5 * (room > -ON_KINK) + 0.5 * (room > ON_KINK)
        return add_up(grad * (inside * self.slope), self.sources, x.shape[1])

    def trace(self, n_inputs: int) -> tuple[np.ndarray, ArrayLike]:
        return self.sources, np.sign(self.slope)

    def take(self, outputs: Any) -> Ramp:
        """Return the ramp of some of the outputs."""
        arrays = {name: value for name, value in vars(self).items() if np.ndim(value)}
        return replace(self, **{name: array[outputs] for name, array in arrays.items()})


@dataclass(frozen=True)
class Lookup(Operation):
    """For each of the ``sources``, a row of its table. The rows are put side by side.

    Attributes
    ----------
    sources : int ndarray of shape (n_tables,)
    tables : tuple of 2-D ndarray
        The first row is that of a gap, and the last that of any unknown value.
    keys : tuple of ndarray, or None
        For each table, the sorted values of the rows between those. With None, the values
        are row numbers themselves.
    sparse : bool
        Whether to give a CSR array. The tables may then be such too.
    """

    sources: np.ndarray
    tables: tuple[Any, ...]
    keys: tuple[np.ndarray, ...] | None = None
    sparse: bool = False

    def __call__(self, x: Any, dtype: DTypeLike = float) -> Any:
        columns = x.T[self.sources]
        if self.keys is not None:
            columns = np.array(
                list(map(_row_numbers, self.keys, columns, strict=False))
            )
        if not self.sparse:
            pairs = zip(self.tables, columns.astype(np.intp), strict=True)
            return np.hstack(
                [table.take(rows, 0, mode="clip") for table, rows in pairs]
            )
        starts = self._first_rows
        rows = np.minimum(columns.T.astype(np.intp) + starts[:-1], starts[1:] - 1)
        found = self._diagonal[rows.ravel()]
        by_row = found.data, found.indices, found.indptr[:: len(self.tables)]
        return sparse.csr_array(by_row, (len(x), found.shape[1]))

    @cached_property
    def _diagonal(self) -> Any:
        return sparse.csr_array(
            sparse.block_diag([*map(sparse.csr_array, self.tables)])
        )

    @cached_property
    def _first_rows(self) -> np.ndarray:
        return np.cumsum([0, *(table.shape[0] for table in self.tables)])

    def trace(self, n_inputs: int) -> tuple[np.ndarray, ArrayLike]:
        return self.sources.repeat([table.shape[1] for table in self.tables]), MUTED


def _row_numbers(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    found = np.searchsorted(keys, values).clip(max=len(keys) - 1)
    rows = 1 + np.where(keys[found] == values, found, len(keys))
    return np.where(np.isnan(values), 0, rows)


@dataclass(frozen=True)
class Linear(Operation):
    """``x @ matrix + shift``, of dense or sparse inputs."""

    matrix: np.ndarray
    shift: Any = 0.0

    def __call__(self, x: Any, dtype: DTypeLike = float) -> np.ndarray:
        return x @ self.matrix + self.shift

    def vjp(self, x: Any, grad: np.ndarray) -> np.ndarray | None:
        return None if sparse.issparse(x) else grad @ self.matrix.T

    def trace(self, n_inputs: int) -> tuple[np.ndarray, ArrayLike]:
        return np.arange(self.matrix.shape[1]) % n_inputs, MUTED


@dataclass(frozen=True)
class SignedLog(Operation):
    """``sign(x) * log(1 + |x|)``, which shortens long tails and leaves small values be."""

    def __call__(self, x: Any, dtype: DTypeLike = float) -> np.ndarray:
        return np.copysign(np.log(1 + np.abs(x)), x)

    def vjp(self, x: Any, grad: np.ndarray) -> np.ndarray:
        return grad / (1 + np.abs(x))


@dataclass(frozen=True)
class Coalesce(Operation):
    """x, with each gap filled by the first of some ramps that is not NaN there.

    Each of the ``fills`` has an output for every input.
    """

    fills: tuple[Ramp, ...]

    def __call__(self, x: Any, dtype: DTypeLike = float) -> np.ndarray:
        rows, columns = np.isnan(x).nonzero()
        out = x.copy(order="K") if len(rows) else x
        for fill in self.fills:
            if len(rows):
                own = fill.take(columns)
                out[rows, columns] = values = own.apply(x[rows, own.sources], float)
                rows, columns = rows[np.isnan(values)], columns[np.isnan(values)]
        return out

    def vjp(self, x: Any, grad: np.ndarray) -> np.ndarray:
        gaps = np.isnan(x)
        out = grad * ~gaps
        for fill in self.fills:
            out += fill.vjp(x, grad * gaps)
            gaps &= np.isnan(x[:, fill.sources])
        return out


def add_up(values: np.ndarray, places: np.ndarray, width: int) -> np.ndarray:
    """Sum the entries of the last axis at their ``places`` in a new one of this width."""
    ones = np.ones(len(places)), (np.arange(len(places)), places)
    flat = values.reshape(np.prod(values.shape[:-1]), len(places))
    summed = flat @ sparse.csr_array(ones, (len(places), width))
    return summed.reshape(*values.shape[:-1], width)
