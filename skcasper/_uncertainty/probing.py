"""Change some values of a table, and see how far the predictions move."""

from collections.abc import Callable, Iterable
from itertools import chain, islice

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._table.table import Table, joined

# From rows to predictions of shape (n_rows, n_outputs), on the scale of the residuals.
Predictor = Callable[[Table], np.ndarray]
# A network's training rows, and a mask of the validation rows that it predicted.
Split = tuple[np.ndarray, np.ndarray]

# Small tables are predicted this many at a time, as each call has a cost of its own.
TABLES_PER_CALL = 8


def with_numbers(table: Table, indices: ArrayLike, values: np.ndarray) -> Table:
    """Return a table with these values in some columns of its numbers."""
    numbers, indices = table.numbers.astype(float), np.asarray(indices)
    if not sparse.issparse(numbers):
        numbers[:, indices] = values
        return table._replace(numbers=numbers)
    numbers.data[np.isin(numbers.indices, indices)] = 0
    rows, places = values.nonzero()
    cells = values[rows, places], (rows, indices[places])
    return table._replace(numbers=numbers + sparse.csr_array(cells, numbers.shape))


def mean_squared_shifts(
    predict: Predictor, table: Table, changed: Iterable[Table]
) -> np.ndarray:
    """Compare changed copies of a table with it. Return the shape (n_copies, n_outputs)."""
    tables, found = chain([table], changed), []
    while some := list(islice(tables, TABLES_PER_CALL)):
        parts = (joined(list(part), axis=0) for part in zip(*some, strict=True))
        found += np.split(predict(Table(*parts)), len(some))
    predicted = np.array(found)
    return np.mean((predicted[1:] - predicted[0]) ** 2, axis=1)
