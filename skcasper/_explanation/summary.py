"""What explanations keep of the training rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._data.folds import Folds
from .._data.table import Table
from .explainer import Explainer

# Rows enough to rank the columns; a sparse table's are rarer. Several outputs take a pass
# each, and get fewer rows.
DENSE_ROWS, SPARSE_ROWS, MIN_ROWS = 500, 4000, 20


@dataclass(frozen=True)
class Summary:
    """Means over some of the training rows.

    Attributes
    ----------
    means : dict of str to ndarray
        Those of each dense step's outputs: the point from which effects are measured.
    centres : float32 ndarray of shape (n_columns, n_outputs), or None
        Each column's mean effect. Format 1 has neither these nor the spreads.
    spreads : float32 ndarray of shape (n_columns,), or None
        Each column's mean distance from its centre, summed over the outputs.
    """

    means: dict[str, np.ndarray]
    centres: np.ndarray | None = None
    spreads: np.ndarray | None = None

    def renamed(self, names: dict[str, str]) -> Summary:
        """Follow a renaming of the encoder's steps, which may drop some."""
        means = {names[k]: mean for k, mean in self.means.items() if k in names}
        return replace(self, means=means)

    @classmethod
    def fit(cls, explainer: Explainer, table: Table, folds: Folds) -> Summary:
        n_outputs = explainer.n_outputs
        most = SPARSE_ROWS if sparse.issparse(table.numbers) else DENSE_ROWS
        rows = folds.train[-1][: np.clip(3 * most // n_outputs, MIN_ROWS, most)]
        table = table.take(rows)
        weight = folds.weight[rows] / folds.weight[rows].sum()
        inputs = explainer.inputs(table)
        means = {
            name: weight @ inputs[name]
            for name in explainer.columns
            if not sparse.issparse(inputs[name])
        }
        start = explainer.start(means)
        effects = sparse.vstack(
            [
                explainer.effects(start, own, tile.n_rows, n_steps=1)
                for tile, own in explainer.tiles(table, inputs)
            ],
            "csr",
        )
        centres = weight @ effects
        # A cell that is not stored lies at zero.
        own = centres[effects.indices]
        effects.data = np.abs(effects.data - own) - np.abs(own)
        spreads = (weight @ effects + np.abs(centres)).clip(0).reshape(-1, n_outputs)
        return cls(
            means,
            centres.reshape(-1, n_outputs).astype(np.float32),
            spreads.sum(axis=1).astype(np.float32),
        )
