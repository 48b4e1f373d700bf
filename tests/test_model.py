"""What a fitted model keeps, and what it lets go."""

import gc
import inspect
import pickle
import re
import weakref
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import skcasper
from skcasper import CasperRegressor


@pytest.mark.parametrize("name", skcasper.__all__)
def test_the_source_of_an_estimator_can_be_found(name):
    assert f"class {name}(" in inspect.getsource(getattr(skcasper, name))


def test_a_deleted_model_frees_its_weights(X, y):
    model = CasperRegressor(max_hidden=8, random_state=0).fit(X, y)
    model.predict(X)
    weights = weakref.ref(model._model.stages[-1].members[0].network.weights)
    del model
    gc.collect()
    assert weights() is None


def test_a_linear_model_is_stored_without_the_stages_that_it_discarded():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 20))
    y = X @ rng.normal(size=20) + rng.normal(size=2000)
    model = CasperRegressor(random_state=0).fit(X, y)
    assert model.history_["n_hidden"].max() >= 64
    assert len(pickle.dumps(model)) < 150_000


def test_a_warm_start_gives_the_same_model_with_and_without_checkpoints(
    regressor, X, y
):
    found, sizes = [], []
    for kept in (True, False):
        stored = pickle.dumps(regressor(warm_start=kept, max_hidden=2).fit(X, y))
        model = pickle.loads(stored).set_params(warm_start=True, max_hidden=4)
        found.append(model.fit(X, y).predict(X))
        sizes.append(len(stored))
    assert_array_equal(*found)
    assert sizes[0] > sizes[1]


def test_predictions_follow_the_precision_of_the_input(regressor, X, y):
    model, step = regressor().fit(X, y), np.array([1, 0, 0])
    coarse, fine = (
        (model.predict(X + h * step) - model.predict(X)) / h for h in (1e-6, 1e-9)
    )
    assert np.median(np.abs(fine - coarse)) < 1e-4
    single = X.astype(np.float32)
    assert (
        0
        < np.abs(model.predict(single) - model.predict(single.astype(float))).max()
        < 1e-4
    )


def test_no_package_imports_one_that_imports_it():
    root, imports = Path(skcasper.__file__).parent, defaultdict(set)
    for path in root.rglob("*.py"):
        parts = path.relative_to(root).with_suffix("").parts
        dots = re.escape("." * len(parts))
        imports[parts[0]] |= {
            *re.findall(rf"^from {dots}(\w+)", path.read_text(), re.M)
        }
    assert {"_engine", "_table"} <= imports["_fit"]
    TopologicalSorter(imports).prepare()  # raises on a cycle
