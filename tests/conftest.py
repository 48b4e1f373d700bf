import numpy as np
import pytest
from hypothesis import settings
from sklearn import callback
from sklearn.neural_network import MLPClassifier, MLPRegressor

import skcasper

settings.register_profile(
    "quick", max_examples=10, derandomize=True, deadline=None, database=None
)
settings.load_profile("quick")

SMALL = {
    "auto": {"max_hidden": 16, "n_networks": 2, "training_length": 20},
    "casper": {"max_hidden": 4},
    "s_casper": {"max_hidden": 3, "training_length": 30},
    "sp_casper": {"max_hidden": 3, "training_length": 30, "pool_size": 3},
}


class Callback(callback.FitCallback):
    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = setup


def quick(kind, variant, **params):
    """Return a seeded estimator that fits in a few hundredths of a second."""
    if variant != "composite":
        cls = getattr(skcasper, f"Casper{kind}")
        return cls(variant, **{"random_state": 0} | SMALL[variant] | params)
    mlp = MLPRegressor if kind == "Regressor" else MLPClassifier
    trunk = mlp(hidden_layer_sizes=(6,), learning_rate_init=0.05, max_iter=30, tol=0.1)
    cls = getattr(skcasper, f"CompositeCasper{kind}")
    return cls(trunk, **{"random_state": 0} | SMALL["auto"] | params)


@pytest.fixture(scope="session", params=[*SMALL, "composite"])
def variant(request):
    return request.param


@pytest.fixture(scope="session")
def regressor(variant):
    return lambda **params: quick("Regressor", variant, **params)


@pytest.fixture(scope="session")
def classifier(variant):
    return lambda **params: quick("Classifier", variant, **params)


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(120, 3))


@pytest.fixture
def y(X):
    return X[:, 0] + np.sin(2 * X[:, 1])


@pytest.fixture
def c(y):
    return (y > 0).astype(int)
