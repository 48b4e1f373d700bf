"""Trace an ensemble's raw scores back to the columns of X."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from ._data.folds import Folds
from ._encoding.encoder import NUMBERS, Encoder, parts_of
from ._encoding.operations import Linear, add_up
from ._engine.ensemble import Ensemble, Member, refuse_overflow
from ._engine.slopes import Slopes
from ._table.schema import Schema
from ._table.table import Table, dense_columns

# A tile has about this many slopes, and at most this many rows.
TILE_SLOPES, MAX_EXPLAINED_ROWS = 2**19, 2048


class _Entry(NamedTuple):
    """One step's rows of `Slopes.entry` and of `Slopes.direct`."""

    hidden: np.ndarray
    direct: np.ndarray

    def slopes(self, by_sum: np.ndarray) -> np.ndarray:
        """Turn slopes by the sums into those by the step's outputs, on the last axis."""
        return np.tensordot(by_sum, self.hidden.T, 1) + self.direct.T[:, None]


class _Reader(NamedTuple):
    """A member, and its weights from each step. Both include its share."""

    slopes: Slopes
    entries: dict[str, _Entry]

    def sums(self, inputs: dict[str, Any], n_rows: int) -> np.ndarray:
        nothing = np.zeros((n_rows, self.slopes.entry.shape[1]))
        return sum((inputs[k] @ e.hidden for k, e in self.entries.items()), nothing)


class Explainer:
    """Works in float64 and in the networks' units, on one tile of rows at a time.

    Attributes
    ----------
    n_outputs : int
    columns : dict of str to int ndarray
        For each step that a member reads, the column of X behind each of its outputs.
    """

    def __init__(self, schema: Schema, encoder: Encoder, ensemble: Ensemble) -> None:
        self._schema = schema
        self._encoder = encoder
        self._offset = ensemble.offset
        self.n_outputs = len(ensemble.offset)
        self._readers = [self._reader(member) for member in ensemble.members]
        self.columns = {
            name: encoder.steps[name].columns
            for reader in self._readers
            for name in reader.entries
        }
        sizes = [len(m.network) * m.network.n_hidden for m in ensemble.members]
        self._n_neurons = max([1, *sizes])

    def _reader(self, member: Member) -> _Reader:
        network = member.network.astype(float)
        network.weights[..., network.n_hidden :] *= member.share
        slopes, entries = Slopes(network), {}
        for name, place in self._encoder.places(member.design).items():
            step = self._encoder.steps[name]
            weights = slopes.entry[place], slopes.direct[place]
            # Whitening mixes columns, so it counts as a part of the network.
            if isinstance(step.operation, Linear) and not self._encoder.reads_text(
                name
            ):
                mixed = (step.operation.matrix @ part for part in weights)
                entries[step.sources[0]] = _Entry(*mixed)
            else:
                entries[name] = _Entry(*weights)
        return _Reader(slopes, entries)

    def inputs(self, table: Table) -> dict[str, Any]:
        """Return the outputs of the steps that the members read, and of their sources."""
        known = parts_of(table)
        for name in self.columns:
            self._encoder.values(name, known)
        return known

    def tiles(
        self, table: Table, inputs: dict[str, Any], width: int = 0
    ) -> Iterator[tuple[Table, dict[str, Any]]]:
        """Cut a table and its `inputs` into tiles, for results of this width."""
        height = TILE_SLOPES // (self.n_outputs * max(self._n_neurons, width))
        for rows in gen_batches(table.n_rows, min(max(height, 1), MAX_EXPLAINED_ROWS)):
            yield (
                table.take(rows),
                {name: values[rows] for name, values in inputs.items()},
            )

    def raw(self, inputs: dict[str, Any], n_rows: int) -> np.ndarray:
        """Return raw scores of shape (n_rows, n_outputs)."""
        raw = np.tile(self._offset, (n_rows, 1))
        for reader in self._readers:
            raw += reader.slopes.raw(reader.sums(inputs, n_rows))
            raw += sum(inputs[k] @ entry.direct for k, entry in reader.entries.items())
        refuse_overflow(raw)
        return raw

    def gradient(self, tile: Table, inputs: dict[str, Any]) -> np.ndarray:
        """Return the raw scores' slopes, of shape (n_rows, n_columns, n_outputs)."""
        schema = self._schema
        pending = dict[str, Any]()
        for reader in self._readers:
            by_sum = reader.slopes.at(reader.sums(inputs, tile.n_rows))
            for name, entry in reader.entries.items():
                pending[name] = pending.get(name, 0) + entry.slopes(by_sum)

        pending[NUMBERS] = np.zeros((self.n_outputs, *tile.numbers.shape))
        for name, step in reversed(self._encoder.steps.items()):
            if name not in pending:
                continue
            given = self._encoder.joined(step.sources, inputs)
            if (slopes := step.operation.vjp(given, pending.pop(name))) is None:
                continue
            edges = np.cumsum([inputs[source].shape[1] for source in step.sources])
            parts = np.split(slopes, edges[:-1], axis=2)
            for source, own in zip(step.sources, parts, strict=True):
                pending[source] = pending.get(source, 0) + own

        by_number = pending[NUMBERS]
        every = np.arange(tile.numbers.shape[1])
        by_number[:, np.isnan(dense_columns(tile.numbers, every))] = np.nan
        own = np.setdiff1d(every, schema.derived)
        out = np.full((*by_number.shape[:2], len(schema.names)), np.nan)
        out[..., schema.number_columns[own]] = by_number[..., own]
        return out.transpose(1, 2, 0)

    def start(self, means: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return the inputs of one row: these ``means``, and zeros for any other step."""
        return {
            name: means.get(name, np.zeros(len(columns)))[None]
            for name, columns in self.columns.items()
        }

    def effects(
        self, start: dict[str, Any], inputs: dict[str, Any], n_rows: int, n_steps: int
    ) -> Any:
        """Divide the change in the raw scores, from ``start`` to each row, among columns.

        Returns a CSR array of shape (n_rows, n_columns * n_outputs), so that a sparse table
        costs no more than its values.
        """
        n_outputs = self.n_outputs
        total = sparse.csr_array((n_rows, len(self._schema.names) * n_outputs))
        for reader in self._readers:
            ends = reader.sums(start, 1), reader.sums(inputs, n_rows)
            by_sum = reader.slopes.between(*ends, n_steps)
            for name, entry in reader.entries.items():
                effects, rows, columns = _by_cell(
                    by_sum, entry, inputs[name], start[name], self.columns[name]
                )
                places = np.add.outer(range(n_outputs), columns * n_outputs)
                where = np.tile(rows, n_outputs), places.ravel()
                total += sparse.csr_array((effects.ravel(), where), total.shape)
        return total


def _by_cell(
    by_sum: np.ndarray,
    entry: _Entry,
    values: Any,
    start: np.ndarray,
    columns: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return one step's effects, with the outputs first, and their rows and columns."""
    if not sparse.issparse(values):
        columns, places = np.unique(columns, return_inverse=True)
        effects = add_up(entry.slopes(by_sum) * (values - start), places, len(columns))
        rows, places = np.indices(effects.shape[1:]).reshape(2, -1)
        return effects, rows, columns[places]
    cells = values.tocoo()  # they start at zero
    n_parts = 1 + cells.nnz * by_sum[:, 0].size // TILE_SLOPES
    parts = np.array_split(np.array([cells.row, cells.col]), n_parts, axis=1)
    slopes = np.hstack(
        [np.einsum("ons,ns->on", by_sum[:, i], entry.hidden[j]) for i, j in parts]
    )
    slopes += entry.direct[cells.col].T
    return slopes * cells.data, cells.row, columns[cells.col]


# Rows enough to rank the columns; a sparse table's are rarer. Several outputs take a pass
# each, and get fewer rows.
SUMMARY_ROWS, SPARSE_SUMMARY_ROWS, MIN_SUMMARY_ROWS = 500, 4000, 20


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
        most = SPARSE_SUMMARY_ROWS if sparse.issparse(table.numbers) else SUMMARY_ROWS
        rows = folds.train[-1][: np.clip(3 * most // n_outputs, MIN_SUMMARY_ROWS, most)]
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
