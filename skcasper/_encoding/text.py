"""Encode free text and tags.

The default gives a text's tokens trained vectors, and a target encoding as it does levels.
The published variants, and models of format 2, read fixed directions of its n-grams.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .. import _tuning as tuning
from .._data.folds import Folds
from .._engine.network import MUTED
from .._engine.statistics import MAX_RANGE
from .._table.cells import Cells
from .._table.tokens import N_KINDS, WORD, tokenize
from .operations import Linear, Operation, Ramp

# The evidence is the mean score on 12 columns of words, Chinese, Thai, tags and titles.
# The commonest tokens are kept. Twice as many gained nothing.
MAX_TOKENS = 2**13
# A row's tokens that get vectors, on average. With all, a fit takes up to twice as long.
MAX_VECTORS = 12
# What a word, a pair and an n-gram count for. Words alone lose 5% on real titles.
KIND_WEIGHTS = np.array([1, 0.5, 0.3])
# A token that a text repeats counts for this power of its number. 0 loses up to 6%.
REPEAT_POWER = 0.75
# Longer texts than this quantile are scaled down to it. At 0.3, tags lose 2 to 4%.
LENGTH_QUANTILE = 0.95
# The ridge of the target encoding, for texts of unit length. 1 loses up to 4%.
TEXT_RIDGE = 0.3
# The root mean square of the target encoding. 0.2 to 0.5 score alike, and 1 a little worse.
EFFECT_SPREAD = 0.3
# Its time is bounded: by iterations, and by the tokens times the targets that it sees.
MAX_ITERATIONS, MAX_PRODUCTS = 30, 2**21
# It stops when an iteration gains less than this share of the held-out loss.
MIN_ITERATION_GAIN = 0.002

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
    """The TF-IDF of the known tokens in one text, as a CSR array.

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
        found.data = found.data**REPEAT_POWER * self.amounts[found.indices]
        norms = np.sqrt(found.power(2).sum(axis=1))
        found.data /= np.maximum(norms / self.length, 1).repeat(np.diff(found.indptr))
        return found[rows]

    def trace(self, n_inputs: int) -> tuple[np.ndarray, ArrayLike]:
        return np.full(len(self.hashes), self.source), MUTED


def fit_tokens(texts: np.ndarray, source: int) -> Tokens | None:
    """Choose and weigh the tokens of a column, unless its texts share none."""
    hashes, counts, rows, shared = tokenize(texts[:, source])
    n_rows = np.bincount(rows) @ counts.sign()
    weights = KIND_WEIGHTS[hashes % N_KINDS]
    (kept,) = np.nonzero(
        shared & (n_rows >= tuning.MIN_VECTOR_ROWS) & (n_rows < len(rows))
    )
    if not len(kept):
        return None
    kept = np.sort(
        kept[np.argsort(-(n_rows * weights)[kept], kind="stable")[:MAX_TOKENS]]
    )
    amounts = weights[kept] * (1 + np.log(len(rows) / n_rows[kept]))
    norms = np.sqrt(counts[:, kept].power(2 * REPEAT_POWER) @ amounts**2)[rows]
    typical, longest = np.quantile(norms[norms > 0], [0.5, LENGTH_QUANTILE]).tolist()
    return Tokens(
        source, hashes[kept], (amounts / typical).astype("f"), longest / typical
    )


def choose_vectors(tokens: Tokens, X: Any) -> Ramp:
    """Pick from the output X of ``tokens`` those that get vectors: words before others."""
    n_rows = np.bincount(X.indices, minlength=X.shape[1])
    order = np.lexsort((-n_rows, tokens.hashes % N_KINDS))
    n_kept = np.searchsorted(n_rows[order].cumsum(), MAX_VECTORS * X.shape[0], "right")
    n_words = np.count_nonzero(tokens.hashes % N_KINDS == WORD)
    return Ramp(np.sort(order[: max(n_kept, n_words)]), sparse=True)


def fit_text_effect(X: Any, y: np.ndarray, folds: Folds) -> tuple[Linear, np.ndarray]:
    """Return the target encoding of a text: a ridge regression on its tokens.

    Parameters
    ----------
    X : CSR array of shape (n_rows, n_tokens)
    y : ndarray of shape (n_rows, n_targets)
    folds : Folds

    Returns
    -------
    effect : Linear
    versions : float32 ndarray of shape (1 + n_networks, n_rows, n_targets)
        As in `fit_target_encoding`.
    """
    most = int(MAX_PRODUCTS * X.shape[0] / (X.nnz * y.shape[1])) + 1
    rows = folds.train[-1][:most]
    weight = folds.weight[rows] / folds.weight[rows].mean()
    some, centre = X[rows], (weight @ X[rows] / len(rows)).astype("f")
    trained = np.array([np.isin(rows, own) for own in (rows, *folds.train[:-1])])
    # A regression for each version and part, which has the version's other parts.
    inside = folds.parts[rows] == np.arange(tuning.N_PARTS)[:, None]
    masks = (trained[:, None] & ~inside).reshape(-1, len(rows)).T
    coefs = _ridges(
        some, centre, y[rows], masks * weight[:, None], inside.T * weight[:, None]
    )
    coefs = coefs.reshape(len(coefs), len(trained), tuning.N_PARTS, -1)

    def effects(X: Any, coef: np.ndarray) -> np.ndarray:
        return X @ coef - centre @ coef

    versions = np.array(
        [effects(X, coef) for coef in coefs.mean(axis=2).swapaxes(0, 1)]
    )
    for part, (places,) in enumerate(map(np.nonzero, inside)):
        own = some[places]
        for version, kept in enumerate(trained[:, places]):
            crossed = effects(own, coefs[:, version, part])
            versions[version, rows[places[kept]]] = crossed[kept]
    scale = EFFECT_SPREAD / (np.sqrt(np.mean(versions[0, rows] ** 2)) or 1.0)
    final = (coefs[:, 0].mean(axis=1) * scale).astype("f")
    return Linear(final, -centre @ final), (versions * scale).astype("f")


def _ridges(
    X: Any, centre: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """Solve a ridge regression for each column of weights in ``train``, and each target.

    Conjugate gradients stop when the first ones cease to gain on the rows of ``test``,
    which suits the shrinkage to the noise. The result's axes are tokens, columns, targets.
    """
    shape = (-1, train.shape[1], y.shape[1])
    means = train.T @ y / train.sum(axis=0).clip(1e-30)[:, None]
    errors = (y[:, None] - means).astype("f").reshape(len(y), -1)
    train, test = (w.astype("f").repeat(y.shape[1], axis=1) for w in (train, test))
    coefs = direction = np.zeros((X.shape[1], train.shape[1]), "f")
    before, least = np.float32(np.inf), np.inf
    for iteration in range(MAX_ITERATIONS):
        weighted = errors * train
        slope = (
            X.T @ weighted - centre[:, None] * weighted.sum(axis=0) - TEXT_RIDGE * coefs
        )
        size = np.square(slope).sum(axis=0) + np.float32(1e-20)
        direction, before = slope + size / before * direction, size
        change = X @ direction - centre @ direction
        curve = (train * change**2).sum(axis=0) + TEXT_RIDGE * np.square(direction).sum(
            axis=0
        )
        step = size / (curve + np.float32(1e-20))
        errors -= step * change
        loss = np.sum(test * errors[:, : test.shape[1]] ** 2)
        if iteration and loss > (1 - MIN_ITERATION_GAIN) * least:
            break
        coefs, least = coefs + step * direction, loss
    return coefs.reshape(shape)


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
