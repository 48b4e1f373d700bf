import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from skcasper import CasperClassifier, CasperRegressor
from skcasper.plotting import CascadeDisplay, GrowthDisplay

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("early_stopping", [True, False])
def test_growth_marks_the_chosen_sizes(regressor, X, y, early_stopping):
    model = regressor(early_stopping=early_stopping).fit(X, y)
    _, ax = plt.subplots()
    display = GrowthDisplay.from_estimator(model, ax=ax)
    assert display.ax_ is ax
    assert len(ax.lines) == len(model.stop_reason_) * (1 + early_stopping)
    assert ax.collections[0].get_offsets()[:, 0].sum() == model.n_hidden_[0]


def test_cascade_shows_every_weight(X, y):
    model = CasperRegressor("casper", max_hidden=3, early_stopping=False).fit(X, y)
    display = CascadeDisplay.from_estimator(model)
    weights = model._model.stages[-1].members[0].network.weights
    drawn = display.ax_.collections[2].get_array()
    assert len(drawn) == 4 + 5 + 6 + 7
    assert_allclose(np.sort(drawn), np.sort(weights[weights != 0]))


def test_names_stay_text(classifier, X, y):
    frame = pd.DataFrame(X, columns=[r"$\bad{$", "cost $ in $", "bias"])
    frame["town"] = np.where(y > 1, "$^$", "b")
    model = classifier().fit(frame, np.where(y > 0, "$_$", "$"))
    display = CascadeDisplay.from_estimator(model)
    display.figure_.canvas.draw()
    labels = {label.get_text() for label in display.ax_.get_yticklabels()}
    assert labels == {*frame.columns[:3], "bias (column)", "town=$^$", "town=b"}


def test_many_inputs_are_cut_to_the_most_used():
    X = np.random.default_rng(0).normal(size=(300, 80))
    model = CasperClassifier(max_hidden=0, random_state=0).fit(X, X[:, 77] > 0)
    names = CascadeDisplay.from_estimator(model).input_names
    assert len(names) == 31
    assert "x77" in names


def test_bad_arguments(X, y):
    with pytest.raises(NotFittedError):
        GrowthDisplay.from_estimator(CasperRegressor())
    model = CasperRegressor("casper", max_hidden=1).fit(X, y)
    with pytest.raises(TypeError, match=r"pipeline\[-1\]"):
        GrowthDisplay.from_estimator(make_pipeline(model))
    with pytest.raises(ValueError, match="branch must be one of"):
        CascadeDisplay.from_estimator(model, branch="wide")
    with pytest.raises(ValueError, match="network must be below 1"):
        CascadeDisplay.from_estimator(model, network=1)
