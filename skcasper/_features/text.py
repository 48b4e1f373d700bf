"""Short text as a few inputs: the main directions of its character n-grams."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .._data.cells import Cells
from .._data.schema import Schema
from .._data.table import Table
from .._engine.statistics import MAX_RANGE
from .base import Feature, Output

# Hashing keeps the training text out of a stored model. These options are in its format.
_HASHER = HashingVectorizer(
    analyzer="char_wb",
    ngram_range=(3, 4),
    n_features=2**20,
    alternate_sign=False,
    norm=None,
)
# The commonest n-grams are kept, if they occur in two rows.
MAX_GRAMS = 1500
# The root mean square of the outputs. Many of them stem from one column.
SPREAD = 0.5


def _count_grams(texts: np.ndarray) -> tuple[Any, Any]:
    """Return the words in each text and the n-grams in each word, as CSR counts.

    Their product counts each text's n-grams, with every word cut up only once.
    """
    cells = Cells.of(texts.tolist())
    words: dict[str, int] = {"": 0}
    split = [
        [words.setdefault(w, len(words)) for w in text.split()] for text in cells.values
    ]
    flat = np.fromiter((word for text in split for word in text), int)
    edges = np.cumsum([0, *map(len, split)])
    counts = sparse.csr_array(
        (np.ones(len(flat)), flat, edges), (len(split), len(words))
    )
    return counts[cells.rows], sparse.csr_array(_HASHER.transform(words))


def _keep(counts: Any, grams: np.ndarray) -> Any:
    """Return the columns ``grams``, which are sorted, of a very wide CSR array."""
    places = np.searchsorted(grams, counts.indices).clip(max=len(grams) - 1)
    data = counts.data * (grams[places] == counts.indices)
    out = sparse.csr_array((data, places, counts.indptr), (counts.shape[0], len(grams)))
    out.eliminate_zeros()
    return out


@dataclass(frozen=True)
class Text(Feature):
    """The TF-IDF of one text column's 3- and 4-grams, projected and centred.

    Attributes
    ----------
    place : int
        The column's place among a table's texts.
    grams, rarity : ndarray of shape (n_grams,)
        The hashes of the n-grams, and their inverse document frequencies.
    directions : float32 ndarray of shape (n_grams, n_outputs)
    centre : ndarray of shape (n_outputs,)
    """

    costly = True

    place: int
    grams: np.ndarray
    rarity: np.ndarray
    directions: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, texts: np.ndarray, place: int, n_outputs: int) -> Text | None:
        """Learn from texts of shape (n_rows,), unless they have nothing in common."""
        words, in_words = _count_grams(texts)
        grams = np.unique(in_words.indices)
        if not len(grams):
            return None
        counts = words @ _keep(in_words, grams)
        n_rows = np.bincount(counts.indices, minlength=len(grams))
        kept = np.argsort(-n_rows, kind="stable")[:MAX_GRAMS]
        kept = np.sort(kept[n_rows[kept] > 1])
        if not len(kept):
            return None
        rarity = 1 + np.log((1 + len(texts)) / (1 + n_rows[kept]))
        tfidf = normalize(counts[:, kept] * rarity)
        _, sizes, axes = randomized_svd(
            tfidf, min(n_outputs, *tfidf.shape), n_iter=2, random_state=0
        )
        directions = axes[sizes > 1e-6 * sizes[0]].T
        if not (spread := np.sqrt((tfidf @ directions).var(axis=0).mean())) > 1e-6:
            return None
        # Rows have unit length, so a new text can lie that far from nearly equal ones.
        spread = max(spread, 1 / MAX_RANGE)
        directions = (directions * (SPREAD / spread)).astype(np.float32)
        return cls(
            place, grams[kept], rarity, directions, (tfidf @ directions).mean(axis=0)
        )

    def transform(self, given: Table, dtype: DTypeLike) -> np.ndarray:
        words, in_words = _count_grams(given.texts[:, self.place])
        tfidf = normalize(words @ (_keep(in_words, self.grams) * self.rarity))
        return tfidf @ self.directions - self.centre

    def outputs(self, schema: Schema, given: list[Output]) -> list[Output]:
        column = int(schema.text_columns[self.place])
        return [Output(f"{schema.names[column]} text", column)] * len(self.centre)
