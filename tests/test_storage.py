import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal

from skcasper import CasperRegressor, _base

FIXTURES = Path(__file__).parent / "data"


def stored_table():
    """Return the table on which the stored models were fitted."""
    a = np.linspace(-2, 2, 60)
    frame = pd.DataFrame({"a": a, "b": np.cos(37 * a), "c": list("xyz") * 20})
    y = np.sin(2 * a) + (frame["c"] == "x")
    frame.loc[::9, "b"] = np.nan
    return frame, y.to_numpy()


@pytest.mark.parametrize("version", range(1, _base.FORMAT_VERSION + 1))
def test_every_released_format_opens_whole(version):
    X, y = stored_table()
    stored = pickle.loads((FIXTURES / f"format_{version}.pkl").read_bytes())
    assert len(stored) == 4
    for model, staged in stored:
        method = getattr(model, "staged_predict_proba", model.staged_predict)
        assert_allclose(list(method(X)), staged, atol=1e-5)
        assert len(pd.DataFrame(model.history_)) >= len(staged)
        target = y > 0 if hasattr(model, "classes_") else y
        model.set_params(warm_start=True, max_hidden=12).fit(X, target)
        assert_allclose(next(method(X)), staged[0], atol=1e-3)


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


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_base, "FORMAT_VERSION", 99)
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
