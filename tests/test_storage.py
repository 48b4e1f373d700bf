import gzip
import io
import pickle
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from stored_cases import answers, cases, cases_2, cases_3, histories_2, staged

from skcasper import CasperRegressor, _storage
from skcasper._encoding.encoder import Design
from skcasper._engine.activations import ACTIVATIONS
from skcasper._estimators.regression import _LOSSES
from skcasper._storage import format_3

FIXTURES = Path(__file__).parent / "data"


def stored_table():
    """Return the table on which the stored models were fitted."""
    a = np.linspace(-2, 2, 60)
    frame = pd.DataFrame({"a": a, "b": np.cos(37 * a), "c": list("xyz") * 20})
    y = np.sin(2 * a) + (frame["c"] == "x")
    frame.loc[::9, "b"] = np.nan
    return frame, y.to_numpy()


def assert_whole(model, X, y, expected):
    assert_allclose(staged(model, X), expected, rtol=1e-5, atol=1e-5)
    assert pd.DataFrame(model.history_)["stage"].max() + 1 == len(expected)
    model.set_params(warm_start=True, max_hidden=model.max_hidden + 1)
    assert_allclose(staged(model.fit(X, y), X), staged(clone(model).fit(X, y), X))


def test_format_1_opens_whole():
    X, y = stored_table()
    stored = pickle.loads((FIXTURES / "format_1.pkl").read_bytes())
    assert len(stored) == 4
    for model, expected in stored:
        assert_whole(model, X, y > 0 if hasattr(model, "classes_") else y, expected)


@pytest.fixture(scope="module")
def kinds():
    return pickle.loads(
        gzip.decompress((FIXTURES / "format_1_kinds.pkl.gz").read_bytes())
    )


@pytest.mark.parametrize("name", cases())
def test_every_kind_of_format_1_model_opens_whole(kinds, name):
    (model, expected), (_, X, y) = kinds[name], cases()[name]
    assert_whole(pickle.loads(pickle.dumps(model)), X, y, expected)


def test_a_format_1_skops_file_opens_whole(kinds):
    trusted = ["skcasper.CasperRegressor"]
    model = skops.io.load(FIXTURES / "format_1.skops", trusted=trusted)
    assert_whole(model, *cases()["frame"][1:], kinds["frame"][1])


@pytest.fixture(scope="module")
def kinds_2():
    """Return, by name, a stored model's bytes and its answers for its first 10 rows."""
    return pickle.loads(gzip.decompress((FIXTURES / "format_2.pkl.gz").read_bytes()))


@pytest.mark.parametrize("name", cases_2())
def test_every_kind_of_format_2_model_opens_whole(kinds_2, name):
    (stored, expected), (_, X, y) = kinds_2[name], cases_2()[name]
    model = pickle.loads(stored)
    for ours, theirs in zip(answers(model, X[:10]), expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
    if name in ("checkpoints", "stream", "columns"):
        go_on = model.fit if model.warm_start else model.partial_fit
        assert go_on(X, y + 9).predict(X).mean() > y.mean() + 3


@pytest.mark.parametrize("name", histories_2())
def test_format_2_models_of_spelt_columns_and_updates_open_whole(name):
    path = FIXTURES / "format_2_histories.pkl.gz"
    stored, expected = pickle.loads(gzip.decompress(path.read_bytes()))[name]
    _, X, y = histories_2()[name]
    model = pickle.loads(pickle.dumps(pickle.loads(stored)))
    for ours, theirs in zip(answers(model, X[:12]), expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
    before = model.score(X, y)
    go_on = getattr(model, "partial_fit", model.set_params(warm_start=True).fit)
    assert go_on(X, y).score(X, y) > before - 0.1


@pytest.fixture(scope="module")
def kinds_3():
    return pickle.loads(gzip.decompress((FIXTURES / "format_3.pkl.gz").read_bytes()))


@pytest.mark.parametrize("name", cases_3())
def test_every_kind_of_format_3_model_opens_whole(kinds_3, name):
    (stored, expected), (_, X, y) = kinds_3[name], cases_3()[name]
    model = pickle.loads(stored)
    for ours, theirs in zip(answers(model, X[:12]), expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
    if hasattr(model, "partial_fit"):
        before = model.score(X, y)
        assert model.partial_fit(X, y).score(X, y) > before - 0.1


def parts_in(kinds):
    """Return the types, activations and losses in some stored models."""
    found = set()

    def visit(part):
        if isinstance(part, dict):
            found.add(part["type"])
            found.update(name for _, name in part.get("blocks", ()))
            found.update(["vectors"] * (part.get("vectors") is not None))
        if isinstance(part, dict | tuple | list):
            for inner in part.values() if isinstance(part, dict) else part:
                visit(inner)

    for stored, _ in kinds.values():
        model = pickle.loads(stored)
        visit(model.__getstate__()["_state"])
        found.add(getattr(model, "loss", None))
    return found


def test_the_stored_models_have_every_kind_of_part_block_and_loss(kinds_2, kinds_3):
    assert {*ACTIVATIONS, *_LOSSES} <= parts_in(kinds_2)
    assert {*format_3.PARTS, "csr", "vectors"} <= parts_in(kinds_3)


def test_a_pickle_names_no_class_of_ours_but_the_estimator(classifier):
    X, y = stored_table()
    model, names = classifier().fit(X, y > 0), set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(model))).load()
    others = {
        name for module, name in names if not module.startswith(("numpy", "sklearn"))
    }
    assert others == {type(model).__name__}


def test_renaming_a_class_and_its_fields_breaks_no_stored_model(monkeypatch):
    @dataclass
    class Renamed:
        first: object
        second: object
        third: object

    stored = format_3.write(Design(("scaled",), False))
    monkeypatch.setitem(
        format_3.PARTS, "design", (Renamed, format_3.PARTS["design"][1])
    )
    assert format_3.read(stored) == Renamed(("scaled",), False, ())


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_storage, "FORMAT_VERSION", 99)
        stored = pickle.dumps(CasperRegressor())
    with pytest.raises(ValueError, match="version 99 by a newer skcasper"):
        pickle.loads(stored)


def test_skops_needs_to_trust_the_estimator_alone(regressor, classifier):
    X, y = stored_table()
    labels = np.where(y > 0, "up", "down").astype(object)
    for model in (regressor().fit(X, y), classifier().fit(X, labels)):
        stored = skops.io.dumps(model)
        untrusted = skops.io.get_untrusted_types(data=stored)
        assert untrusted == [f"skcasper.{type(model).__name__}"]
        loaded = skops.io.loads(stored, trusted=untrusted)
        assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["from_1", "from_2", "plain"])
def test_migrations_import_no_live_class(name):
    source = (Path(_storage.__file__).parent / f"{name}.py").read_text()
    assert set(re.findall(r"^from (\.\S*)", source, re.MULTILINE)) <= {".plain"}
