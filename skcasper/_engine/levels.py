"""The levels that rows have, and the sums of their trained vectors."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


class Levels(NamedTuple):
    """The entries of a sparse matrix of rows by levels, in the order of both.

    SciPy's own indexing would take longer than a small batch's whole forward pass.
    """

    n_rows: int
    rows: np.ndarray
    levels: np.ndarray
    amounts: np.ndarray

    @classmethod
    def of(cls, matrix: Any, rows: np.ndarray | None = None) -> Levels:
        """Return copies of some rows of a CSR array with sorted indices, or of all."""
        rows = np.arange(matrix.shape[0]) if rows is None else rows
        starts = matrix.indptr[rows]
        counts = matrix.indptr[rows + 1] - starts
        places = (starts - counts.cumsum() + counts).repeat(counts)
        places += np.arange(len(places))
        owners = np.arange(len(rows)).repeat(counts)
        return cls(len(rows), owners, matrix.indices[places], matrix.data[places])

    def stacked(self, network: Any, height: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each entry's field and its level, both counted through a stack.

        Each network has ``height`` of the rows, and each row has every field.
        """
        cells = self.rows * (network.fields[-1] + 1) + network.fields[self.levels]
        return cells, self.levels + self.rows // height * len(network.fields)

    def embed(self, network: Any, height: int) -> np.ndarray:
        """Return the inputs from vectors, of shape (n_networks, height, n_vector_inputs).

        If there are only ``height`` rows, all networks read them.
        """
        cells, levels = self.stacked(network, height)
        n_cells = self.n_rows * (network.fields[-1] + 1)
        ends = np.bincount(cells + 1, minlength=n_cells + 1).cumsum()
        tables = network.vectors
        if self.n_rows > height:
            tables = tables.reshape(1, -1, tables.shape[2])
        bags = sparse.csr_array(
            (self.amounts, levels, ends), (n_cells, tables.shape[1])
        )
        return np.array([bags @ table for table in tables]).reshape(
            len(network), height, -1
        )

    def hide(self, streams: Sequence[np.random.Generator], share: float) -> None:
        """Drop a share of the entries in place, drawn by each network's own stream."""
        starts = np.arange(len(streams) + 1) * (self.n_rows // len(streams))
        edges = pairwise(np.searchsorted(self.rows, starts))
        for stream, (start, end) in zip(streams, edges, strict=True):
            self.amounts[start:end] *= stream.random(end - start, np.float32) >= share
