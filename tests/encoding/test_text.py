import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skcasper import CasperRegressor
from skcasper._encoding.text import fit_text, fit_tokens
from skcasper._table.tokens import redact, tokenize

TEXTS = np.array(
    ["red apple", "Red  pear", "green pear", "green apple pear", ""] * 2, object
)


def encoded(text, texts):
    tfidf, directions = text
    return directions(tfidf(np.array(texts, object)[:, None]))


def test_distances_are_those_between_the_tf_idf_of_character_grams():
    found = encoded(fit_text(TEXTS[:, None], 0), TEXTS)
    tfidf = (
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4))
        .fit_transform(TEXTS)
        .toarray()
    )
    ours, theirs = (np.linalg.norm(m - m[0], axis=1) for m in (found, tfidf))
    assert_allclose(ours / ours.max(), theirs / theirs.max(), atol=1e-5)


def test_a_misspelt_text_lies_nearest_to_the_right_one():
    text = fit_text(TEXTS[:, None], 0)
    distances = np.linalg.norm(
        encoded(text, TEXTS) - encoded(text, ["gren peer"]), axis=1
    )
    assert TEXTS[distances[:4].argmin()] == "green pear"


def test_texts_with_nothing_in_common_or_nothing_apart_are_not_encoded():
    for texts in (["abc", "xyz"], ["", ""], ["same"] * 3):
        assert fit_text(np.array(texts, object)[:, None], 0) is None


LATIN, HAN = list("abcdefghijklmnop"), [chr(0x4E00 + i) for i in range(900)]


@pytest.mark.parametrize(
    ("letters", "size", "separator", "analyzer"),
    [(LATIN, 6, " ", {}), (HAN, 2, "", {"analyzer": "char", "ngram_range": (1, 2)})],
    ids=["words", "Chinese"],
)
def test_short_text_matches_a_linear_model(
    net, rng, letters, size, separator, analyzer
):
    words = np.array(list(map("".join, rng.choice(letters, (200, size)))))
    chosen = rng.integers(200, size=(1500, 5))
    X = pd.DataFrame({"c": list(map(separator.join, words[chosen]))})
    y = rng.normal(size=200)[chosen].sum(axis=1) + rng.normal(0, 0.5, 1500)
    peer = make_pipeline(TfidfVectorizer(**analyzer), Ridge(0.3)).fit(
        X["c"][:1000], y[:1000]
    )
    ours = net.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    assert ours > 0.95 * peer.score(X["c"][1000:], y[1000:])


@pytest.mark.parametrize("join", ["|".join, "_".join, ", ".join, list])
@pytest.mark.parametrize("numbered", [False, True])
def test_tags_match_indicators(rng, join, numbered):
    tags = np.array([str(i) if numbered else f"t{i}" for i in range(40)])
    has = rng.random((900, 40)) < 0.1
    X = pd.DataFrame({"c": [join(tags[row].tolist()) for row in has]})
    y = has @ rng.normal(size=40) + rng.normal(0, 0.3, 900)
    ours = CasperRegressor(max_hidden=0, random_state=0).fit(X[:600], y[:600])
    peer = Ridge().fit(has[:600], y[:600])
    assert ours.score(X[600:], y[600:]) > 0.95 * peer.score(has[600:], y[600:])


def test_the_vectors_of_words_learn_what_their_target_encoding_cannot(net, rng):
    chosen, x = rng.integers(40, size=(2000, 3)), rng.normal(size=2000)
    X = pd.DataFrame({"c": [f"a{i} b{j} c{k}" for i, j, k in chosen], "x": x})
    y = x * rng.choice([-1, 1], 40)[chosen[:, 0]]
    assert net.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.6
    parts = net.predict_contributions(X[:5])
    assert_allclose(parts.sum(axis=1), net.predict(X[:5]), atol=1e-4)


def test_a_redacted_text_keeps_just_its_shared_tokens():
    texts = np.array(
        ["red red pear", "red apple", "apple, pear", "pear of Zoë", ""], object
    )
    tokens, redacted = fit_tokens(texts[:, None], 0), redact(texts)
    assert_allclose(*(tokens(t[:, None]).toarray() for t in (texts, redacted)))
    rare = tokenize(np.array(["zoë"], object)).hashes
    assert tokenize(texts, rare).counts.nnz and not tokenize(redacted, rare).counts.nnz


def test_the_hashes_of_tokens_are_those_that_models_store():
    hashes = tokenize(np.array(["C++ 猫"], object)).hashes
    assert (len(hashes), hashes.sum()) == (12, 112819159)
