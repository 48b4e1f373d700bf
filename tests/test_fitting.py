"""What the default learns, and the parameters that steer a fit."""

import numpy as np
import pandas as pd
import pytest
from conftest import Callback, quick
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.callback import ProgressBar, ScoringMonitor
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline

from skcasper import CasperClassifier, CasperRegressor
from skcasper._engine import workers
from skcasper._engine.insertion import Blocks
from skcasper.datasets import make_hwang, make_hwang_grid, make_two_spirals
from skcasper.metrics import fvu


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_papers_experiment():
    model = CasperRegressor(
        "s_casper",
        weight_decay=1e-5,
        max_hidden=10,
        scale=False,
        early_stopping=False,
        random_state=0,
    ).fit(*make_hwang("additive", random_state=0))
    X, y = make_hwang_grid("additive")
    errors = [fvu(y, predicted) for predicted in model.staged_predict(X)]
    assert len(errors) == 11
    assert errors[-1] < 0.02 < 0.5 < errors[0]
    assert model.n_hidden_.tolist() == [10]
    assert model.stop_reason_ == {"s_casper": "max_hidden"}
    assert not hasattr(model, "oob_score_")


def test_two_spirals():
    model = CasperClassifier(random_state=0).fit(*make_two_spirals())
    assert model.score(*make_two_spirals(test=True)) > 0.9


def test_parity(rng):
    X = rng.integers(2, size=(1200, 6))
    y = X.sum(axis=1) % 2
    assert (
        CasperClassifier(random_state=0).fit(X[:800], y[:800]).score(X[800:], y[800:])
        == 1
    )


def test_pure_noise_gives_a_near_constant_model(rng):
    X, fresh = rng.normal(size=(2, 300, 5))
    brief = {"n_networks": 2, "max_hidden": 128, "random_state": 0}
    model = CasperRegressor(**brief).fit(X, rng.normal(size=300))
    assert model.predict(fresh).std() < 0.15
    model = CasperClassifier(**brief).fit(X, rng.integers(2, size=300))
    assert model.predict_proba(fresh)[:, 1].std() < 0.06


def test_few_rows_of_noise_end_early_and_near_a_constant(rng):
    X, y = rng.normal(size=(4, 2060, 8)), rng.normal(size=(4, 2060))
    pairs = list(zip(X, y, strict=True))
    models = [
        CasperRegressor(max_hidden=128, random_state=0).fit(a[:60], b[:60])
        for a, b in pairs
    ]
    assert all("overfit" in model.history_["stop"] for model in models)
    assert np.mean([m.predict(a).std() for m, a in zip(models, X, strict=True)]) < 0.1


def test_a_dozen_separable_rows_are_classified():
    X, y = np.arange(12.0)[:, None], np.arange(12) >= 6
    assert CasperClassifier(random_state=0).fit(X, y).score(X, y) == 1


def test_far_more_columns_than_rows(rng):
    X, y = rng.normal(size=(350, 1000)), np.arange(350) % 2
    X[:, :20] += 1.2 * y[:, None]
    model = CasperClassifier(random_state=0).fit(X[:50], y[:50])
    peer = LogisticRegression().fit(X[:50], y[:50])
    assert "overfit" not in model.history_["stop"]
    # A linear model is the right one here. Ours has to find that out on 50 rows.
    assert model.score(X[50:], y[50:]) > peer.score(X[50:], y[50:]) - 0.15


def test_a_linear_relation_is_exact(rng):
    X = rng.lognormal(sigma=0.7, size=(600, 6))
    y = X @ rng.normal(size=(6, 2)) + 5
    model = CasperRegressor(random_state=0).fit(X[:300], y[:300])
    assert fvu(y[300:], model.predict(X[300:])) < 1e-9
    assert not model.n_hidden_.any()


def test_irrelevant_columns_do_little_harm():
    X, y = make_friedman1(1500, 55, noise=1, random_state=0)
    model = CasperRegressor(random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.9


def test_skewed_columns_are_learnt_in_a_table_with_few_pieces_each(rng):
    Z = rng.normal(size=(1500, 70))
    X, y = np.exp(Z), np.abs(Z[:, 0]) + Z[:, 1]
    model = CasperRegressor(random_state=0).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.93


def test_multilabel(classifier, X):
    y = (X > 0).astype(np.int8)
    model = classifier().fit(X, y)
    assert model.score(X, y) > 0.85
    assert model.predict(X).dtype == np.int8
    assert_array_equal(model.predict_proba(X) > 0.5, model.predict(X))


def test_quantile_coverage(rng):
    X = rng.uniform(size=(4000, 2))
    y = 3 * X[:, 0] + rng.normal(size=4000) * (0.2 + X[:, 1])
    model = CasperRegressor(loss="quantile", quantile=0.9, random_state=0)
    assert (
        0.87
        < np.mean(model.fit(X[:1000], y[:1000]).predict(X[1000:]) >= y[1000:])
        < 0.93
    )


@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_robust_losses_ignore_wild_targets(loss, rng):
    X, y = make_hwang("simple", 400, noise=0.2, random_state=0)
    y[rng.random(400) < 0.05] += 1e4
    model = CasperRegressor(loss=loss, random_state=0).fit(X, y)
    assert model.score(*make_hwang_grid("simple")) > 0.99


def test_poisson(regressor, rng):
    X = rng.normal(size=(500, 2))
    rate = np.exp(1 + 0.7 * X[:, 0])
    model = regressor(loss="poisson")
    if hasattr(model, "estimator"):
        model.set_params(estimator__loss="poisson")
    predicted = model.fit(X, rng.poisson(rate)).predict(X)
    assert predicted.min() > 0
    assert fvu(rate, predicted) < 0.1


@pytest.mark.parametrize("loss", ["gamma", "tweedie"])
def test_amounts_are_learnt_and_add_up(loss, variant, rng):
    X, weight = rng.normal(size=(1000, 2)), rng.uniform(0.5, 1, 1000)
    mean = 900 * np.exp(0.7 * X[:, 0])
    y = rng.gamma(5 if loss == "gamma" else rng.poisson(5, 1000), mean / 5)
    model = quick("Regressor", variant, loss=loss)
    if variant == "composite":
        model.set_params(estimator__loss="poisson")
    predicted = model.fit(X, y, weight).predict(X)
    assert fvu(np.log(mean), np.log(predicted)) < 0.1
    # A trunk that stays the model is left as it is.
    rel = 0.02 if variant == "composite" else 1e-5
    assert predicted @ weight == pytest.approx(y @ weight, rel=rel)


def test_amounts_and_powers_out_of_range_are_refused(X, y):
    with pytest.raises(ValueError, match="y must be positive"):
        CasperRegressor(loss="gamma").fit(X, y.clip(0))
    with pytest.raises(ValueError, match="power from 1 to 2"):
        CasperRegressor(loss="tweedie", power=0.5).fit(X, y.clip(0))


def test_weights_pull_the_fit_and_their_scale_does_not(X, y):
    Z, t, weight = np.r_[X, X + 1e-3], np.r_[y, y + 1], np.repeat([1.0, 9.0], 120)
    predicted = CasperRegressor(random_state=0).fit(Z, t, weight).predict(X)
    assert np.mean(predicted - y) == pytest.approx(0.9, abs=0.07)
    tiny = CasperRegressor(random_state=0).fit(Z, t, weight * 2.0**-40).predict(X)
    assert_allclose(tiny, predicted)


def test_class_weight_is_a_sample_weight(classifier, X, y):
    labels = np.where(y > 1, "rare", "usual")
    by_class = classifier(class_weight={"rare": 4}).fit(X, labels)
    by_row = classifier().fit(X, labels, np.where(y > 1, 4, 1))
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X))
    noise = classifier(class_weight="balanced").fit(X[:, 2:], labels)
    assert noise.predict_proba(X[:, 2:])[:, 0].mean() > 0.35


def test_class_weight_reads_its_keys_as_scikit_learn_does(X, c):
    def proba(labels, class_weight):
        model = CasperClassifier(
            class_weight=class_weight, max_hidden=0, random_state=0
        )
        return model.fit(X, np.array(labels)[c]).predict_proba(X)

    expected = proba(["a", "b"], {"b": 4})
    for class_weight in ({"20": 4}, {20: 4}, {"10": 1, "20": 4, "30": 9}):
        assert_array_equal(proba(["10", "20"], class_weight), expected)


@pytest.mark.parametrize("multilabel", [False, True])
def test_balanced_weights_ignore_rows_of_no_weight(X, c, multilabel):
    y, kept = (X > 0.5) * 1 if multilabel else c, (c == 0) | (np.arange(120) < 30)
    model = CasperClassifier(class_weight="balanced", max_hidden=0, random_state=0)
    expected = model.fit(X[kept], y[kept]).predict_proba(X)
    assert_allclose(model.fit(X, y, kept).predict_proba(X), expected)


def test_the_out_of_fold_score_ignores_class_weight_as_score_does(X, y):
    labels = y > 1
    model = CasperClassifier(class_weight={True: 9}, max_hidden=0, random_state=0)
    proba = model.fit(X[:, 1:], labels).oob_decision_function_
    assert model.oob_score_ == pytest.approx(np.mean(proba.argmax(axis=1) == labels))


def test_fitted_attributes(X, y):
    model = CasperRegressor(n_networks=3, max_hidden=70, random_state=0).fit(X, y)
    assert model.n_hidden_.shape == (3,)
    assert 0 < model.n_hidden_.max() <= 70
    assert model.oob_score_ == pytest.approx(1 - fvu(y, model.oob_prediction_))
    history = pd.DataFrame(model.history_)
    assert (
        history.query("selected and network == 0")["n_hidden"].sum()
        == model.n_hidden_[0]
    )
    assert history["n_epochs"].sum() < model.n_iter_
    staged = list(model.staged_predict(X))
    assert len(staged) == history["stage"].max() + 1
    assert_array_equal(staged[-1], model.predict(X))


@pytest.mark.parametrize(
    "params",
    [
        {"weight_decay": 30.0},
        {"training_length": 9},
        {"pool_size": 4},
        {"activation": "logistic"},
    ],
    ids=str,
)
def test_explicit_values_act_under_every_variant(regressor, X, y, params):
    assert not np.allclose(
        regressor(**params).fit(X, y).predict(X), regressor().fit(X, y).predict(X)
    )


def test_weight_decay_acts_on_the_default_classifier(X, c):
    # Unlike the regressor, it has no branch with a ridge that would show the effect.
    free, decayed = (
        CasperClassifier(weight_decay=decay, max_hidden=8, random_state=0)
        .fit(X, c)
        .predict_proba(X)
        for decay in ("auto", 1e3)
    )
    assert np.abs(free - decayed).max() > 0.1


def test_validation_rows_choose_the_size_and_are_not_trained_on(X, y):
    linear = X[:, :2] @ np.linalg.lstsq(X[:, :2], y, rcond=None)[0]
    model = CasperRegressor(
        "s_casper", max_hidden=3, training_length=30, random_state=0
    )
    losses = model.fit(X, y, X_val=X, y_val=y).history_["train_loss"]
    assert model.n_hidden_[0] > 0
    assert_array_equal(
        model.fit(X, y, X_val=X, y_val=linear).history_["train_loss"], losses
    )
    assert model.n_hidden_[0] == 0


def test_repeated_rows_share_a_fold_and_a_prediction(X, y):
    model = CasperRegressor(max_hidden=8, random_state=0).fit(np.r_[X, X], np.r_[y, y])
    once = CasperRegressor(max_hidden=8, random_state=0).fit(X, y)
    assert_allclose(model.oob_prediction_, np.tile(once.oob_prediction_, 2))
    assert np.isfinite(model.oob_prediction_).all()


def test_no_time_still_gives_a_model(X, y):
    for variant in ("auto", "sp_casper"):
        model = CasperRegressor(variant, max_time=0, random_state=0).fit(X, y)
        assert set(model.stop_reason_.values()) == {"max_time"}
        assert len(list(model.staged_predict(X))) == 1
        assert model.score(X, y) > 0.4


def test_a_warm_start_trains_only_the_new_stages(X, y, monkeypatch):
    model = CasperRegressor(
        "casper", max_hidden=3, early_stopping=False, warm_start=True
    )
    model.fit(X, y)
    insertions, insert = [], Blocks.insert
    monkeypatch.setattr(Blocks, "insert", lambda *a: insertions.append(1) or insert(*a))
    model.set_params(max_hidden=5).fit(X, y)
    assert len(insertions) == 2
    with pytest.raises(ValueError, match="max_hidden=4 is a total"):
        model.set_params(max_hidden=4).fit(X, y)
    with pytest.raises(ValueError, match="loss cannot change"):
        model.set_params(max_hidden=6, loss="huber").fit(X, y)


def test_verbose_prints_a_line_per_stage(X, y, capsys):
    CasperRegressor("casper", max_hidden=3, verbose=1).fit(X, y)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "x0: number" and len(lines) == X.shape[1] + 3
    assert "3 hidden" in lines[-1]
    assert "held-out" in lines[-1]


class StopAfterTwoStages(Callback):
    def __init__(self):
        self.models = []

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.models.append(fitted_estimator)
        return len(self.models) == 2


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_callback_sees_each_stage_and_stops_growth(
    regressor, X, y, n_jobs, monkeypatch
):
    callback = StopAfterTwoStages()
    monkeypatch.setattr(workers, "MUCH_WORK", 0)
    model = regressor(n_jobs=n_jobs, max_hidden=100).set_callbacks(callback).fit(X, y)
    staged = list(model.staged_predict(X))
    assert len(staged) == 2
    assert "callback" in model.stop_reason_.values()
    assert_allclose([seen.predict(X) for seen in callback.models[:2]], staged)


def test_the_last_callback_sees_a_fitted_estimator(X, y):
    class ScoreAtTheEnd(StopAfterTwoStages):
        def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
            if context.task_name == "fit":
                self.models = [m.score(X, y) for m in (estimator, fitted_estimator)]

    callback = ScoreAtTheEnd()
    model = CasperRegressor(max_hidden=8).set_callbacks(callback).fit(X, y)
    assert callback.models == [model.score(X, y)] * 2


def test_the_closing_training_learns_the_rows_that_were_held_out(X, y):
    # With one network, a fifth of the rows is held out until then.
    model = CasperRegressor(n_networks=1, random_state=0).fit(X, y)
    held = np.isfinite(model.oob_prediction_)
    assert fvu(y[held], model.predict(X[held])) < 0.5 * (1 - model.oob_score_)


def test_scikit_learns_callbacks(X, c, capsys):
    frame, labels = pd.DataFrame(X, columns=list("abc")), np.array(["no", "yes"])[c]
    monitor = ScoringMonitor(scoring_train="accuracy")
    model = CasperClassifier("casper", max_hidden=3, random_state=0)
    model.set_callbacks(monitor, ProgressBar()).fit(frame, labels)
    scores = scores_of(monitor, "accuracy")
    assert len(scores) == 4
    assert model.score(frame, labels) in scores
    assert "100%" in capsys.readouterr().out


@pytest.mark.parametrize("monitored", [False, True])
def test_routed_weights_reach_the_fit_and_its_callbacks(X, y, rng, monitored):
    weight = rng.random(len(y))
    model = CasperRegressor(max_hidden=4, random_state=0)
    expected = model.fit(X, y, weight).score(X, y, weight)
    with config_context(enable_metadata_routing=True):
        monitor = ScoringMonitor(
            scoring_train=get_scorer("r2").set_score_request(sample_weight=True)
        )
        model.set_fit_request(sample_weight=True).set_callbacks(*[monitor] * monitored)
        make_pipeline(model).fit(X, y, sample_weight=weight)
        assert model.score(X, y, weight) == expected
        if monitored:
            assert expected in scores_of(monitor, "score")
        model.partial_fit(X, y, weight)


def test_a_monitor_scores_the_validation_rows(X, y):
    with config_context(enable_metadata_routing=True):
        monitor = ScoringMonitor(scoring_val="r2")
        monitor.set_on_fit_task_end_request(X_val=True, y_val=True)
        model = CasperRegressor(max_hidden=4, random_state=0).set_callbacks(monitor)
        model.fit(X[:90], y[:90], X_val=X[90:], y_val=y[90:])
    assert (
        model.score(X[90:], y[90:])
        in monitor.get_logs().val_scores_as_pandas["r2"].tolist()
    )


def scores_of(monitor, name):
    return monitor.get_logs().train_scores_as_pandas[name].dropna().tolist()
