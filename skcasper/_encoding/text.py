"""Encode free text: as tokens that get trained vectors, or as fixed directions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .. import _tuning as tuning
from .._engine.network import MUTED
from .._engine.statistics import MAX_RANGE
from .._table.cells import Cells
from .._table.tokens import N_KINDS, tokenize
from .operations import Linear, Operation

MAX_TOKENS = 2**13
KIND_WEIGHTS = np.array([1, 0.5, 0.3])
TOKEN_ROWS = 10
TOKEN_SCALE = 1.0
# Hashing keeps the training text out of a stored model. These options are in its format.
_HASHER = HashingVectorizer(
    analyzer="char_wb",
    ngram_range=(3, 4),
    n_features=2**20,
    alternate_sign=False,
    norm=None,
)


@dataclass(frozen=True)
class Tokens(Operation):
    """The amounts of the known tokens in one text, as a CSR array.

    Attributes
    ----------
    source : int
    hashes, amounts : ndarray of shape (n_tokens,)
        The sorted hashes of the tokens, and what each counts for.
    length : float
        A row of a greater norm is scaled down to this one. Shorter ones stay as they are,
        so that the effects of tags can add up.
    """

    source: int
    hashes: np.ndarray
    amounts: np.ndarray
    length: float

    def __call__(self, x: Any, dtype: DTypeLike = float) -> Any:
        _, found, rows, _ = tokenize(x[:, self.source], self.hashes)
        found.data = self.amounts[found.indices]
        norms = np.sqrt(found.power(2).sum(axis=1))
        found.data /= np.maximum(norms / self.length, 1).repeat(np.diff(found.indptr))
        return found[rows]

    def trace(self, n_inputs: int) -> tuple[np.ndarray, ArrayLike]:
        return np.full(len(self.hashes), self.source), MUTED


def fit_tokens(texts: np.ndarray, source: int) -> Tokens | None:
    """Choose the tokens of a column that get vectors, unless its texts share none."""
    hashes, counts, rows, shared = tokenize(texts[:, source])
    present = counts.sign()
    n_rows = np.bincount(rows) @ present
    worth = n_rows * KIND_WEIGHTS[hashes % N_KINDS]
    worth *= shared & (n_rows >= tuning.MIN_VECTOR_ROWS) & (n_rows < len(rows))
    kept = np.sort(
        np.argsort(-worth, kind="stable")[: min(MAX_TOKENS, np.count_nonzero(worth))]
    )
    if not len(kept):
        return None
    hashes, n_rows = hashes[kept], n_rows[kept]
    amounts = np.sqrt(n_rows / (n_rows + TOKEN_ROWS)) * KIND_WEIGHTS[hashes % N_KINDS]
    amounts *= (1 + np.log(len(rows) / n_rows)) ** IDF
    norms = np.sqrt(present[:, kept] @ amounts**2)[rows]
    typical, longest = np.quantile(norms[norms > 0], [0.5, QUANT])
    scale = TOKEN_SCALE / typical
    return Tokens(source, hashes, (amounts * scale).astype("f"), float(longest * scale))


IDF, QUANT = 0.5, 0.95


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
class TfIdf(Operation):
    """The TF-IDF of one text's character 3- and 4-grams, as a CSR array.

    Attributes
    ----------
    source : int
    grams, rarity : ndarray of shape (n_grams,)
        The sorted hashes of the n-grams, and their inverse document frequencies.
    """

    source: int
    grams: np.ndarray
    rarity: np.ndarray

    def __call__(self, x: Any, dtype: DTypeLike = float) -> Any:
        words, in_words = _count_grams(x[:, self.source])
        return normalize(words @ (_keep(in_words, self.grams) * self.rarity))

    def trace(self, n_inputs: int) -> tuple[np.ndarray, ArrayLike]:
        return np.full(len(self.grams), self.source), MUTED


def fit_text(texts: np.ndarray, source: int) -> tuple[TfIdf, Linear] | None:
    """Find the main directions of a column's n-grams, unless it has none in common."""
    words, in_words = _count_grams(texts[:, source])
    grams = np.unique(in_words.indices)
    if not len(grams):
        return None
    counts = words @ _keep(in_words, grams)
    n_rows = np.bincount(counts.indices, minlength=len(grams))
    kept = np.argsort(-n_rows, kind="stable")[: tuning.MAX_GRAMS]
    kept = np.sort(kept[n_rows[kept] > 1])
    if not len(kept):
        return None
    rarity = 1 + np.log((1 + len(texts)) / (1 + n_rows[kept]))
    tfidf = normalize(counts[:, kept] * rarity)
    width = min(tuning.TEXT_WIDTH, *tfidf.shape)
    _, sizes, axes = randomized_svd(tfidf, width, n_iter=2, random_state=0)
    directions = axes[sizes > 1e-6 * sizes[0]].T
    if not (spread := np.sqrt((tfidf @ directions).var(axis=0).mean())) > 1e-6:
        return None
    # Rows have unit length, so a new text can lie that far from nearly equal ones.
    scale = tuning.TEXT_SPREAD / max(spread, 1 / MAX_RANGE)
    directions = (directions * scale).astype(np.float32)
    centre = (tfidf @ directions).mean(axis=0)
    return TfIdf(source, grams[kept], rarity), Linear(directions, -centre)
