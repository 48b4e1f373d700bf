"""What a fit leaves behind: the model that predicts, and a checkpoint to go on from."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ._data.replay import Replay
from ._data.targets import Classes, Quantities
from ._encoding.encoder import CHUNK_ROWS, CODES, Encoder
from ._encoding.vectors import flatten
from ._engine.branch import Stage
from ._engine.ensemble import Ensemble, Scorer
from ._engine.threads import single_threaded
from ._explainer import Explainer, Summary
from ._table.frames import as_table_like
from ._table.schema import Schema
from ._table.table import Table
from ._uncertainty.uncertainty import Uncertainty

type Decoder = Callable[[np.ndarray], np.ndarray]
# A method of `Scorer`.
type _Pass = Callable[[Scorer, int, dict[str, Any], dict[str, Any]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Model[T: (Quantities, Classes)]:
    """Reads, encodes and scores rows, in memory that does not grow with their number.

    Attributes
    ----------
    schema : Schema
    encoder : Encoder
    target : Quantities or Classes
    stages : tuple of Ensemble
        The best model after each stage. The last one predicts.
    summary : Summary
    uncertainty : Uncertainty or None
        None for a classifier, and in format 1.
    """

    schema: Schema
    encoder: Encoder
    target: T
    stages: tuple[Ensemble, ...]
    summary: Summary = Summary({})
    uncertainty: Uncertainty | None = None
    # Setting buffers up takes longer than passing one row through them, so the last ones
    # are kept. A thread takes them out while it uses them.
    _idle: deque[Scorer] = field(
        default_factory=lambda: deque(maxlen=1), init=False, repr=False
    )

    def predict(self, X: Any, decode: Decoder, stage: int = -1) -> np.ndarray:
        """Return the raw scores, each tile of shape (n_rows, n_outputs) decoded."""
        X = as_table_like(X)
        chunks = self.schema.chunks(X, CHUNK_ROWS)
        tiles = self._passes(chunks, self.stages[stage], Scorer.raw)
        return _collected(map(decode, tiles), X.shape[0])

    def staged_predict(self, X: Any, decode: Decoder) -> Iterator[np.ndarray]:
        return (self.predict(X, decode, stage) for stage in range(len(self.stages)))

    def raw(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """Return the raw scores, of shape (len(rows), n_outputs), of a table's rows."""
        parts = np.split(rows, range(CHUNK_ROWS, len(rows), CHUNK_ROWS))
        tiles = self._passes(map(table.take, parts), self.stages[-1], Scorer.raw)
        return _collected(tiles, len(rows))

    def moments(self, chunk: Table) -> np.ndarray:
        """Return raw scores, and their variance among the networks, on a first axis."""
        tiles = self._passes([chunk], self.stages[-1], Scorer.moments)
        return _collected(tiles, chunk.n_rows).swapaxes(0, 1)

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.schema, *self.flattened)

    @cached_property
    def flattened(self) -> tuple[Encoder, Ensemble]:
        """The last stage, with the vectors of levels as ordinary steps of its encoder."""
        return flatten(self.encoder, self.stages[-1])

    def over_chunks(
        self, X: Any, function: Callable[[Table], np.ndarray]
    ) -> np.ndarray:
        """Return a function's results for every chunk of X, one after another."""
        X = as_table_like(X)
        return _collected(map(function, self.schema.chunks(X, CHUNK_ROWS)), X.shape[0])

    def _take_scorer(self, ensemble: Ensemble) -> Scorer:
        try:
            scorer = self._idle.pop()
        except IndexError:
            return Scorer(ensemble)
        return scorer if scorer.ensemble is ensemble else Scorer(ensemble)

    def _passes(
        self, chunks: Iterable[Table], ensemble: Ensemble, run: _Pass
    ) -> Iterator[np.ndarray]:
        """Yield the result of passing each tile through an ensemble."""
        scorer = self._take_scorer(ensemble)
        designs = ensemble.designs
        for chunk in chunks:
            dtype = np.float32 if chunk.numbers.dtype == np.float32 else np.float64
            for known in self.encoder.tiles(chunk, designs):
                inputs = self.encoder.transform(known, designs, dtype)
                yield run(
                    scorer,
                    len(known[CODES]),
                    inputs,
                    self.encoder.levels(known, designs),
                )
        self._idle.append(scorer)


def _collected(parts: Iterator[np.ndarray], n_rows: int) -> np.ndarray:
    """Compute parts one at a time, on one thread, into an array of so many rows."""
    start = 0
    with single_threaded(), np.errstate(over="ignore", invalid="ignore"):
        for part in parts:
            if not start:
                out = np.empty((n_rows, *part.shape[1:]), part.dtype)
            out[start : start + len(part)] = part
            start += len(part)
    return out


@dataclass(frozen=True)
class Checkpoint:
    """What a warm start or ``partial_fit`` needs besides the model.

    Attributes
    ----------
    seed : int
    params : dict
        The parameters that the model depends on, and that may therefore not change.
    n_rows : int
        The rows that the model has learnt.
    seen : uint32 ndarray or None
        Their sorted `row_hashes`; after a long stream, only some of them.
    replay : Replay or None
    stages : dict of str to tuple of Stage
        Each branch's stages, if ``warm_start`` was set. They only save time: the seed
        gives the same ones again.
    first : Ensemble or None
        With ``stages``, the first model, which holds any trunk.
    digest : str
        Stands for the rows, folds and parameters that led to ``stages``.
    quantiles : ndarray of shape (n_numbers, n_quantiles), or None
        Where the numbers of the learnt rows lie, so that an update can spare those places.
    """

    seed: int
    params: dict[str, Any]
    n_rows: int = 0
    seen: np.ndarray | None = None
    replay: Replay | None = None
    stages: dict[str, tuple[Stage, ...]] = field(default_factory=dict)
    first: Ensemble | None = None
    digest: str = ""
    quantiles: np.ndarray | None = None
