"""The tables and estimators behind the stored models in ``data/``.

The tables use no random numbers, so that every NumPy makes the same ones. Add cases, but
change none: a released format's files are never written again.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPRegressor

from skcasper import (
    CasperClassifier,
    CasperRegressor,
    CompositeCasperClassifier,
    CompositeCasperRegressor,
)

N_ROWS = 90
SMALL = {"max_hidden": 8, "n_networks": 2, "random_state": 0}


def numbers():
    X = np.sin(np.outer(np.arange(1.0, N_ROWS + 1), [1.0, 2.3, 7.7])) * [2, 1, 30]
    return X, X[:, 0] ** 2 + np.sin(3 * X[:, 1])


def frame():
    X, y = numbers()
    table = pd.DataFrame(X, columns=list("abc")).mask(np.abs(X) < 0.2)
    table["grade"] = ["a", "A", "b", None, "1.0", "01"] * (N_ROWS // 6)
    table["code"] = pd.Categorical(np.arange(N_ROWS) ** 2 % 61)
    table["day"] = [f"2024-01-{1 + i % 4:02}" for i in range(N_ROWS)]
    table["member"] = X[:, 2] > 0
    return table, y + 3 * (table["grade"] == "A").to_numpy() + table[
        "member"
    ].to_numpy()


def wide():
    X, y = numbers()
    rows = np.arange(N_ROWS)
    words = sparse.csr_array((1.0 + rows % 2, (rows, rows % 15 * 40)), (N_ROWS, 600))
    return sparse.hstack([words, X[:, :2]], "csr"), y + rows % 15


def frozen_trunk():
    mlp = MLPRegressor(hidden_layer_sizes=(5, 3), tol=1, random_state=0).fit(*numbers())
    del mlp._random_state  # NumPy 1 cannot unpickle that of NumPy 2
    return FrozenEstimator(mlp)


def cases():
    """Return, by name, an unfitted estimator with its X and y."""
    X, y = numbers()
    labels = np.array(["low", "mid", "top"])[np.digitize(y, [1, 3])]
    return {
        "softmax": (CasperClassifier(**SMALL), X, labels),
        "multilabel": (CasperClassifier(**SMALL), X, (X > 0).astype(np.int8)),
        "poisson": (CasperRegressor(loss="poisson", **SMALL), X, (2 + y).round()),
        "quantile": (CasperRegressor(loss="quantile", quantile=0.8, **SMALL), X, y),
        "outputs": (CasperRegressor(**SMALL), X, np.c_[y, 100 - X[:, 0]]),
        "unscaled": (CasperRegressor(scale=False, **SMALL), X / 30, y),
        "sparse": (CasperRegressor(**SMALL), *wide()),
        "frame": (CasperRegressor(**SMALL), *frame()),
        "published": (CasperRegressor("casper", max_hidden=3, random_state=0), X, y),
        "ma": (
            CompositeCasperClassifier(variant="ma", max_hidden=1, random_state=0),
            X,
            y > 2,
        ),
        "frozen": (CompositeCasperRegressor(frozen_trunk(), **SMALL), X, y),
    }


def staged(model, X):
    """Return every stage's predictions, or probabilities."""
    method = getattr(model, "staged_predict_proba", model.staged_predict)
    return np.array(list(method(X)))
