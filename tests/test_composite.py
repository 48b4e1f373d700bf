import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

from skcasper import CompositeCasperClassifier, CompositeCasperRegressor
from skcasper._engine.optimizers import Rmsprop
from skcasper._engine.published import ProgressiveRmsprop
from skcasper._variants import ma

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def frozen(cls, X, y, **params):
    params = {"hidden_layer_sizes": (7, 4), "max_iter": 30, "random_state": 0} | params
    return FrozenEstimator(cls(**params).fit(X, y))


@pytest.mark.parametrize("variant", ["auto", "ma"])
@pytest.mark.parametrize(
    "params",
    [
        {"activation": "relu"},
        {"activation": "tanh", "solver": "lbfgs"},
        {"activation": "logistic"},
        {"activation": "identity"},
        {"hidden_layer_sizes": ()},
        {"loss": "poisson"},
    ],
    ids=str,
)
def test_the_first_stage_is_the_untouched_trunk(X, y, variant, params):
    X, y = X * [1, 10, 0.1] + 3, 20 + 2 * y
    trunk = frozen(MLPRegressor, X, y, **params)
    before = pickle.dumps(trunk)
    loss = params.get("loss", "squared_error")
    model = CompositeCasperRegressor(trunk, variant, max_hidden=2, loss=loss).fit(X, y)
    assert_allclose(next(model.staged_predict(X * 9)), trunk.predict(X * 9), rtol=1e-8)
    assert pickle.dumps(trunk) == before


@pytest.mark.parametrize(
    "kind", ["binary", "multiclass", "multilabel", "fewer classes"]
)
def test_the_first_stage_has_the_trunks_probabilities(X, y, kind):
    labels = np.array(list("abc"))[np.digitize(y, [-0.5, 0.5])]
    labels = {"binary": y > 0, "multilabel": (X > 0) * 1}.get(kind, labels)
    trunk = frozen(MLPClassifier, X, labels)
    rows = labels != "b" if kind == "fewer classes" else slice(None)
    model = CompositeCasperClassifier(trunk, max_hidden=8, random_state=0)
    model.fit(X[rows], labels[rows])
    assert_allclose(next(model.staged_predict_proba(X)), trunk.predict_proba(X))
    assert model.score(X[rows], labels[rows]) > 0.8


def test_an_overfitted_trunk_is_beaten_although_it_fits_its_own_rows():
    X, y = make_friedman1(1200, noise=1, random_state=0)
    big = {"hidden_layer_sizes": (60,), "solver": "lbfgs", "max_iter": 600}
    trunk = frozen(MLPRegressor, X[:200], y[:200], **big)
    assert trunk.score(X[:200], y[:200]) > 0.99
    model = CompositeCasperRegressor(trunk, random_state=0).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > trunk.score(X[200:], y[200:]) + 0.03
    assert model.oob_score_ < 0.97


@pytest.mark.parametrize("solver", ["adam", "lbfgs", "partial_fit"])
def test_a_better_informed_trunk_is_not_replaced(solver):
    X, y = make_friedman1(3000, noise=1, random_state=0)
    X, y = (X - 0.5) * 3.5, (y - 14) / 5
    good = {"hidden_layer_sizes": (50,), "learning_rate_init": 0.02, "max_iter": 150}
    mlp = MLPRegressor(
        solver=solver.replace("partial_fit", "adam"), random_state=0, **good
    )
    if solver == "partial_fit":
        for step in range(1500):
            rows = slice(60 + step % 49 * 60, 120 + step % 49 * 60)
            mlp.partial_fit(X[rows], y[rows])
    trunk = FrozenEstimator(mlp if solver == "partial_fit" else mlp.fit(X[60:], y[60:]))
    model = CompositeCasperRegressor(trunk, random_state=0).fit(X[:60], y[:60])
    assert 1 - model.score(X, y) < 1.02 * (1 - trunk.score(X, y))


@pytest.mark.parametrize("variant", ["auto", "ma"])
@pytest.mark.parametrize(("connect", "trunk_step"), [(True, 0), (False, 0.01)])
def test_connect_and_trunk_step(X, y, variant, connect, trunk_step):
    model = CompositeCasperRegressor(
        frozen(MLPRegressor, X, y),
        variant,
        connect=connect,
        trunk_step=trunk_step,
        max_hidden=2,
        early_stopping=False,
    ).fit(X, y)
    trunk, grown = (model._model.stages[i].members[0].network for i in (0, -1))
    n_sources = len(trunk.links)
    kept = grown.weights[0, :n_sources][:, [*range(11), -1]]
    assert np.array_equal(kept, trunk.weights[0].astype("f")) == (trunk_step == 0)
    assert grown.weights[0, trunk.n_inputs : n_sources, 11:-1].any() == connect


def test_ma_follows_the_paper(X, y, monkeypatch):
    labels = y > np.median(y)
    seen, train = [], ma.train_dnn
    monkeypatch.setattr(ma, "train_dnn", lambda *a: seen.append(a[1]) or train(*a))
    model = CompositeCasperClassifier(variant="ma", random_state=0).fit(X, labels)
    assert np.bincount(labels[seen[0]]).tolist() == [40, 40]
    network = model._model.stages[-1].members[0].network
    widths = [width for width, _ in network.blocks]
    assert widths == [120, 120, 4] + [1] * model.n_hidden_[0]
    assert {name for _, name in network.blocks} == {"leaky_relu"}
    epochs, sizes = model.history_["n_epochs"][1:], model.history_["n_hidden"][1:]
    assert sizes[-1] == 15 or epochs.sum() == 5000
    assert not (epochs % (15 + 5 * sizes))[:-1].any()
    assert (epochs <= 31 * (15 + 5 * sizes)).all()
    assert np.mean(next(model.staged_predict(X)) == labels) > 0.8


def test_mas_cascade_trains_on_the_rows_that_its_dnn_did_not(X, y, monkeypatch):
    seen, train_dnn, train = [], ma.train_dnn, ProgressiveRmsprop.train
    monkeypatch.setattr(ma, "DNN_SOLVER", replace(ma.DNN_SOLVER, length=5))
    monkeypatch.setattr(ma, "train_dnn", lambda *a: seen.append(a[1]) or train_dnn(*a))
    monkeypatch.setattr(
        ProgressiveRmsprop,
        "train",
        lambda *a: seen.append(a[1].train_rows(a[2])[0]) or train(*a),
    )
    CompositeCasperClassifier(variant="ma", max_hidden=1, random_state=0).fit(X, y > 0)
    assert_array_equal(np.sort(np.r_[seen[0], seen[1]]), np.arange(len(X)))


@pytest.mark.parametrize(
    ("max_hidden", "budget", "saved"),
    [(2, 5000, (1, 15)), (6, 5000, (4, 35)), (15, 165, (4, 5)), (15, 131, (3, 1))],
)
def test_mas_model_is_the_15th_of_the_last_100_states(
    X, y, monkeypatch, max_hidden, budget, saved
):
    states, update = [], Rmsprop.update

    def record(self, weights, *rest):
        update(self, weights, *rest)
        states.append(weights.copy())

    # Stages of 20, 25, 30, ... epochs, each of which is one update.
    monkeypatch.setattr(ma, "SOLVER", replace(ma.SOLVER, max_checks=1, batch_size=None))
    monkeypatch.setattr(ma, "MAX_EPOCHS", budget)
    monkeypatch.setattr(Rmsprop, "update", record)
    model = CompositeCasperRegressor(
        frozen(MLPRegressor, X, y), "ma", max_hidden=max_hidden, random_state=0
    ).fit(X, y)
    history, (stage, n_epochs) = pd.DataFrame(model.history_), saved
    trained = states[: history["n_epochs"].sum()]
    assert len(states) == len(trained) + n_epochs
    network = model._model.stages[-1].members[0].network
    assert_array_equal(network.weights, trained[-100:][14])
    assert history.loc[history["selected"], "n_hidden"].tolist() == [stage]
    assert model.n_hidden_.tolist() == [stage]
    staged = list(model.staged_predict(X))
    assert len(staged) == len(history)
    assert_array_equal(staged[-1], model.predict(X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_class_of_no_weight_is_never_predicted(X, n_classes):
    mlp = MLPClassifier((4,), max_iter=20, learning_rate_init=0.1)
    model = CompositeCasperClassifier(
        mlp, class_weight={0: 0}, max_hidden=4, random_state=0
    )
    assert 0 not in model.fit(X, X[:, :n_classes].argmax(axis=1)).predict(X)


def test_a_handful_of_rows_leaves_the_trunk_alone(X, y):
    trunk = frozen(MLPRegressor, X, y)
    model = CompositeCasperRegressor(trunk).fit(X[:5], y[:5])
    assert_allclose(model.predict(X), trunk.predict(X))


def test_a_frozen_trunk_survives_a_search(X, y):
    model = CompositeCasperRegressor(
        frozen(MLPRegressor, X, y), max_hidden=4, random_state=0
    )
    assert (
        GridSearchCV(model, {"connect": [True, False]}, cv=2).fit(X, y).best_score_
        > 0.8
    )


def test_unsuitable_trunks_are_refused(X, y, c):
    frame = pd.DataFrame(X, columns=list("abc"))
    trunk = frozen(MLPRegressor, frame, y)
    for other in (
        Ridge(),
        MLPClassifier(),
        FrozenEstimator(make_pipeline(trunk.estimator)),
    ):
        with pytest.raises(TypeError, match="must be an MLPRegressor"):
            CompositeCasperRegressor(other).fit(X, y)
    for estimator, args, message in [
        (FrozenEstimator(MLPRegressor()), (X, y), "not fitted"),
        (trunk, (X[:, :2], y), "trained on 3"),
        (trunk, (frame[list("cba")], y), "feature names"),
        (trunk, (frame.mask(frame > 2), y), "complete, numeric X"),
        (trunk, (frame, X), "1 identity output"),
    ]:
        with pytest.raises(ValueError, match=message):
            CompositeCasperRegressor(estimator).fit(*args)
    with pytest.raises(ValueError, match=r"labels \[2\]"):
        CompositeCasperClassifier(frozen(MLPClassifier, X, c)).fit(X, c + 1)


def test_an_interrupt_inside_the_mlp_is_not_swallowed(X, y, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPRegressor, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        CompositeCasperRegressor().fit(X, y)


def test_the_estimator_given_stays_unfitted(X, c):
    mlp = MLPClassifier((4,), max_iter=10)
    model = CompositeCasperClassifier(mlp, max_hidden=2, random_state=0)
    assert_array_equal(
        model.fit(X, c).predict_proba(X), model.fit(X, c).predict_proba(X)
    )
    assert not hasattr(mlp, "coefs_")


@pytest.mark.parametrize(("n_rows", "n_trained"), [(200, 3), (2000, 1)])
def test_a_trunk_with_many_rows_per_weight_needs_no_stand_ins(
    n_rows, n_trained, monkeypatch
):
    calls, fit = [], MLPRegressor.fit
    monkeypatch.setattr(
        MLPRegressor, "fit", lambda *args, **kw: calls.append(1) or fit(*args, **kw)
    )
    mlp = MLPRegressor(hidden_layer_sizes=2, max_iter=3)
    model = CompositeCasperRegressor(mlp, max_hidden=2, n_networks=2, random_state=0)
    model.fit(*make_friedman1(n_rows, 5, random_state=0))
    assert len(calls) == n_trained
