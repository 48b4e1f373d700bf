import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from scipy import sparse
from skl2onnx import to_onnx
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcasper.onnx  # noqa: F401
from skcasper import CasperClassifier, CasperRegressor, CompositeCasperRegressor


def run(model, X, **options):
    graph = to_onnx(model, X[:1], **options)
    return InferenceSession(graph.SerializeToString()).run(None, {"X": X})


def holed(X):
    """Return X with values missing in one column, and new rows with more and wild ones."""
    train = X.copy()
    train[::7, 1] = np.nan
    new = np.r_[train, X[:5] * 1e4]
    new[::5, 0] = np.nan
    return train, new


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_regression_pipeline(regressor, X, y, dtype):
    train, new = holed(X.astype(dtype))
    model = make_pipeline(StandardScaler(), regressor()).fit(train, np.c_[y, y**2])
    [found] = run(model, new)
    assert found.dtype == dtype
    assert_allclose(found, model.predict(new), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", ["binary", "text", "multilabel", "unlearnt"])
def test_classification(classifier, X, y, kind):
    train, new = holed(X)
    three = np.digitize(y, [-0.5, 0.5])
    labels = {
        "binary": (y > 0) * 5,
        "text": np.array(["a", "b", "ç"])[three],
        "multilabel": (X > 0) * 1,
    }
    model = classifier().fit(
        train, labels.get(kind, three), three != 1 if kind == "unlearnt" else None
    )
    predicted, proba = run(model, new, options={"zipmap": False})
    assert_array_equal(predicted, model.predict(new))
    assert_allclose(proba, model.predict_proba(new), atol=1e-6)


def test_other_settings(X, y):
    trunk = FrozenEstimator(
        MLPRegressor(hidden_layer_sizes=(4, 3), activation="logistic", tol=1).fit(X, y)
    )
    for model, inputs in [
        (CasperRegressor(loss="poisson", max_hidden=8), X),
        (CasperRegressor(scale=False, activation="leaky_relu", max_hidden=8), X),
        (CasperRegressor(), X * 0),
        (CompositeCasperRegressor(trunk, "ma", max_hidden=2), X),
    ]:
        model.set_params(random_state=0).fit(inputs, abs(y))
        assert_allclose(run(model, X)[0][:, 0], model.predict(X), rtol=1e-5, atol=1e-5)


def test_what_cannot_be_exported_is_refused(X, c):
    frame = pd.DataFrame({"a": X[:, 0], "flag": X[:, 1] > 0})
    with pytest.raises(NotImplementedError, match=r"categorical columns \['flag'\]"):
        run(CasperClassifier(max_hidden=0).fit(frame, c), X[:, :2])
    wide = sparse.hstack([sparse.eye(120, 600), X], "csr")
    with pytest.raises(NotImplementedError, match="sparse"):
        run(CasperClassifier(max_hidden=0).fit(wide, c), wide.toarray())
