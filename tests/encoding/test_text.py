import numpy as np
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

from skcasper._encoding.text import fit_text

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
