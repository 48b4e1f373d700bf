"""Cut text into hashed tokens: words, pairs of words and character n-grams.

Tags are words, whatever separates them, and a tag of several words shows in its pairs. The
hashes are part of the stored format.
"""

import re
from collections import defaultdict
from itertools import chain, count, pairwise
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from scipy import sparse

from .cells import Cells

# The kinds of token. The remainder of a hash by `N_KINDS` tells which it is.
WORD, PAIR, GRAM = range(N_KINDS := 3)
# A hash has two digits of this base, which are spelt in Unicode's private use area.
_BASE, _PRIVATE = 4096, 0xE000
# Starts a text that holds the hashes of its tokens. No tidy cell starts with a space.
_REDACTED = " "
# Scripts that leave no spaces between words, or whose every character is a syllable.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af"
_LETTER = (
    r"[^\s!-/:-@\[-`{-~¡-©«-±´¶-¸»¿،؛؟।"
    r"\u2010-\u205e\u2190-\u25ff\u3000-\u3004\u3008-\u3020・]"
)
# Vowel signs are no \w. The ends of "C++" and "C#" are no separators.
WORDS = re.compile(rf"{_LETTER}+(?:[+#]+(?!{_LETTER}))?")
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Bags(NamedTuple):
    """The tokens of the distinct texts of a column.

    Attributes
    ----------
    hashes : int ndarray of shape (n_tokens,)
        Sorted.
    counts : CSR array of shape (n_texts, n_tokens)
    rows : int ndarray of shape (n_rows,)
        Each row's text.
    shared : bool ndarray of shape (n_tokens,)
        The tokens of several texts, but for n-grams that only repeat one word. Others may
        identify a person, and teach nothing about a new text.
    """

    hashes: np.ndarray
    counts: Any
    rows: np.ndarray
    shared: np.ndarray


def tokenize(texts: np.ndarray, known: np.ndarray | None = None) -> Bags:
    """Count the tokens of some tidy or redacted texts: all, or those ``known`` by hash."""
    cells = Cells.of(texts.tolist())
    numbers: dict[str, int] = defaultdict(count().__next__)
    split = [
        [] if text.startswith(_REDACTED) else WORDS.findall(text.casefold())
        for text in cells.values
    ]
    words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(split)), np.intp)
    owners = np.arange(len(split)).repeat(list(map(len, split)))
    whole = np.array([crc32(w.encode(errors="replace")) for w in numbers], np.uint64)
    paired = owners[1:] == owners[:-1]
    pairs = (whole[words[:-1]] * _MIXER + whole[words[1:]])[paired]
    stored, keepers = _stored_hashes(cells.values)
    direct = np.r_[_hashed(whole, WORD)[words], _hashed(pairs, PAIR), stored]
    # Each distinct word is cut up only once.
    grams, sources = _grams(list(numbers))
    hashes = np.unique(np.r_[direct, grams]) if known is None else known
    in_words = _counts(sources, grams, len(numbers), hashes)
    counts = _counts(
        np.r_[owners, owners[1:][paired], keepers], direct, len(split), hashes
    )
    shared = np.bincount(counts.indices, minlength=len(hashes)) > 0
    shared |= np.bincount(in_words.indices, minlength=len(hashes)) > 1
    shape = len(split), len(numbers)
    counts += (
        sparse.csr_array((np.ones(len(words), "f"), (owners, words)), shape) @ in_words
    )
    counts.sort_indices()
    shared &= np.bincount(counts.indices, minlength=len(hashes)) > 1
    return Bags(hashes, counts, cells.rows, shared)


def _grams(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of the n-grams of some words, and the word behind each.

    They have 3 or 4 characters, counting a word's ends, or 1 or 2 in an unspaced script.
    """
    spelt = "".join(f" {word} " for word in words)
    points = _code_points(spelt).astype(np.uint64)
    owners = np.arange(len(words)).repeat([len(word) + 2 for word in words])
    unspaced = np.zeros(len(points), bool)
    for first, last in _code_points(UNSPACED).reshape(-1, 3)[:, ::2]:
        unspaced |= (points >= first) & (points <= last)
    rolling, hashes, sources = np.zeros_like(points), [], []
    for n in range(4):
        end = max(len(points) - n, 0)
        rolling = (rolling[:end] + points[n:]) * _MIXER
        short = unspaced[:end] | unspaced[n:]
        kept = (owners[:end] == owners[n:]) & (short == (n < 2))
        hashes.append(_hashed(rolling[kept], GRAM))
        sources.append(owners[:end][kept])
    return np.concatenate(hashes), np.concatenate(sources)


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")


def _hashed(values: np.ndarray, kind: int) -> np.ndarray:
    mixed = (values ^ values >> np.uint64(29)) * _MIXER >> np.uint64(32)
    return (mixed.astype(np.int64) % (_BASE**2 // N_KINDS) * N_KINDS + kind).astype(
        np.int32
    )


def _counts(
    rows: np.ndarray, tokens: np.ndarray, n_rows: int, hashes: np.ndarray
) -> Any:
    """Count the tokens that are among the sorted ``hashes``, in a CSR array."""
    places = np.searchsorted(hashes, tokens)
    found = np.r_[hashes, -1][places] == tokens
    ones = np.ones(found.sum(), "f"), (rows[found], places[found])
    return sparse.csr_array(ones, (n_rows, len(hashes)))


def redact(texts: np.ndarray) -> np.ndarray:
    """Return texts that hold only the hashes of their shared tokens, in no order."""
    bags = tokenize(texts)
    counts = bags.counts[:, bags.shared].sorted_indices()
    repeats = counts.data.astype(int)
    hashes = bags.hashes[bags.shared][counts.indices].repeat(repeats)
    ends = 2 * np.r_[0, repeats.cumsum()][counts.indptr]
    points = _PRIVATE + np.transpose(np.divmod(hashes, _BASE))
    spelt = points.astype("<u4").tobytes().decode("utf-32-le")
    own = (spelt[start:end] for start, end in pairwise(ends))
    return np.array([text and _REDACTED + text for text in own], object)[bags.rows]


def _stored_hashes(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes in the redacted ones of some texts, and the text behind each."""
    spelt = [text[1:] if text.startswith(_REDACTED) else "" for text in texts]
    digits = _code_points("".join(spelt)).astype(np.int32).reshape(-1, 2) - _PRIVATE
    owners = np.arange(len(texts)).repeat([len(text) // 2 for text in spelt])
    return digits[:, 0] * _BASE + digits[:, 1], owners
