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


def rich_frame():
    """Return a frame with every kind of column, and a target that depends on each."""
    (X, y), k = numbers(), np.arange(N_ROWS)
    day = pd.Timestamp("2022-01-03 06:00") + pd.to_timedelta(k * 9 + k % 4 / 4, "D")
    table = pd.DataFrame(
        {
            "a": np.where(k % 9, X[:, 0], np.nan),
            "like a": X[:, 0] + 0.1 * X[:, 1],
            "tail": np.where(k % 30, X[:, 1], 1e3 + k),
            "day": day.strftime("%d/%m/%Y %H:%M"),
            "at": day.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "wait": pd.to_timedelta(k % 7, "min"),
            "mass": [f"{i % 13},5 kg" for i in k],
            "shop": [f"S{i % 14}" for i in k],
            "title": [f"{['red', 'blue'][i % 2]} lot {i}" for i in k],
            "id": [f"id-{i}" for i in k],
        }
    )
    return table, y + k % 2 + k % 14 % 3 + (day.day_of_week > 4)


def cases_2():
    """Return the cases of format 2: the earlier ones, and what came with it."""
    (X, y), (words, by_word), k = numbers(), wide(), np.arange(3 * N_ROWS)
    holed = sparse.lil_array(words)
    holed[[3, 18], 120] = np.nan
    tailed = np.where(k % 40, np.sin(k), 1e3 + 50 * k)
    brief = SMALL | {"training_length": 10}
    return cases() | {
        "ma": (
            CompositeCasperRegressor(
                frozen_trunk(), "ma", max_hidden=1, random_state=0
            ),
            X,
            y,
        ),
        "columns": (CasperRegressor(**SMALL | {"max_hidden": 40}), *rich_frame()),
        "plain columns": (
            CasperRegressor("casper", max_hidden=2, random_state=0),
            *rich_frame(),
        ),
        "codes": (
            CasperRegressor(**SMALL),
            k[:, None] % 45,
            np.sin(k % 45 * 77.7) + 0.1 * np.sin(k),
        ),
        "tail": (CasperRegressor(**SMALL), tailed[:, None], 2 * tailed),
        "sparse gaps": (CasperRegressor(**SMALL), holed.tocsr(), by_word),
        "monotonic": (CasperRegressor(monotonic_cst=[0, 1, 0], **brief), X, y),
        "checkpoints": (CasperRegressor(warm_start=True, **brief), X, y),
        "stream": (CasperRegressor(**brief), words, by_word),
        **{
            loss: (CasperRegressor(loss=loss, **brief), X, y + 2)
            for loss in ("huber", "absolute_error", "gamma", "tweedie")
        },
        **{
            name: (
                CasperClassifier(activation=name, early_stopping=False, **brief),
                X,
                y > 2,
            )
            for name in ("identity", "logistic")
        },
    }


def answers(model, X):
    """Return all that a fitted model can say about some rows."""
    found = [
        staged(model, X),
        model.predict_contributions(X),
        model.predict_gradient(X),
    ]
    if hasattr(model, "oob_prediction_"):
        found += [model.predict_interval(X), model.predict(X, return_std=True)[1]]
    return [*found, model.feature_importances_]


def staged(model, X):
    """Return every stage's predictions, or probabilities."""
    method = getattr(model, "staged_predict_proba", model.staged_predict)
    return np.array(list(method(X)))


def spelt_frame(n_rows=240):
    """Return a frame of numbers, times and words as people spell them, and a target."""
    k = np.arange(n_rows)
    grams = 150 + k * 37 % 4000
    wave = np.sin(1.0 + k)
    at = pd.date_range("2024-02-01", periods=n_rows, freq="13h", tz="Europe/Paris")
    words = np.array(["small red", "large red", "small blue", "large green"])
    table = pd.DataFrame(
        {
            "mass": [f"{g / 1000:.2f} kg" if g > 999 else f"{g} g" for g in grams],
            "funds": [f"${1 + i % 7}.5{'M' if i % 9 else 'B'}" for i in k],
            "share": [f"{i % 50} %" if i % 17 else "?" for i in k],
            "years": [["<1", "2", "3", "5", ">20", "never"][i % 6] for i in k],
            "zip": [f"{i % 12 * 811:05}" for i in k],
            "at": [time.isoformat() for time in at],
            "opens": [f"{1 + i % 11}:30 {'AP'[i % 2]}M" for i in k],
            "member": k % 3 == 0,
            "answer": [["Yes", "no", None][i % 3] for i in k // 2],
            "job": [f"{words[i % 4]} clerk {'abcdefghijk'[i % 11] * 3}" for i in k],
            "note": [f"{words[i % 4]} box {i}" if i % 5 else "none given" for i in k],
            "sensor": np.where(k % 8, wave, np.nan),
            "spare": wave + 0.05 * np.cos(7.0 * k),
            "claim": np.where(k % 40, np.cos(3.0 * k), 500.0 + 9 * k),
            "empty": np.nan,
        }
    )
    y = grams / 2000 + k % 6 / 3 + k % 4 / 2 + k % 3 + 2 * wave + table["claim"] / 500
    return table, (y + (at.hour > 12)).to_numpy()


def histories_2():
    """Return more cases of format 2: by name, what fits a model, and its X and y."""
    (X, y), (plain, target) = spelt_frame(), numbers()
    brief = SMALL | {"training_length": 12}
    labels = np.array(["low", "mid", "top"])[np.digitize(y, [3, 6])]
    sensors = X[["sensor", "spare", "claim"]]
    linear = (4 * X["spare"] + X["claim"]).to_numpy()
    trunk = MLPRegressor(hidden_layer_sizes=(6,), tol=1, random_state=0)

    def fitted(model, X, y, **params):
        return lambda: model.fit(X, y, **params), X, y

    def streamed(model, X, y, first="partial_fit"):
        def stream():
            getattr(model, first)(X[:80], y[:80])
            return model.partial_fit(X[80:235], y[80:235]).partial_fit(X[235:], y[235:])

        return stream, X, y

    def resumed():
        model = CasperRegressor(warm_start=True, **brief).fit(X[:120], y[:120])
        return model.fit(X[120:], y[120:] + 2)

    return {
        "spelt": fitted(CasperRegressor(**brief), X, y),
        "spelt classes": fitted(CasperClassifier(**brief), X, labels),
        "spelt published": fitted(CasperRegressor("casper", **brief), X, y),
        "imputed tails": fitted(CasperRegressor(**SMALL), sensors, linear),
        "groups": fitted(CasperRegressor(**brief), X, y, groups=np.arange(240) // 6),
        "splits": fitted(CasperRegressor(cv=3, **brief), plain, target),
        "graft": fitted(CompositeCasperRegressor(trunk, **brief), X, y),
        "whole stream": streamed(CasperRegressor(**brief), X, y),
        "stream of classes": streamed(CasperClassifier(**brief), X, labels),
        "stream after fit": streamed(CasperRegressor(**brief), X, y, first="fit"),
        "resumed": (resumed, X, y),
    }


def cases_3():
    """Return the cases of format 3, in the form of `histories_2`."""
    (X, y), k = spelt_frame(), np.arange(240)
    brief = SMALL | {"training_length": 12}
    X = X.assign(
        pressure=[f"{100 + i * 7 % 53}/{60 + i * 11 % 37}.5" for i in k],
        grade=pd.Categorical(k % 5, ordered=True),
        tags=[f"t{i % 7} u{i % 11} v{i % 3}" for i in k],
        shop=[f"shop{i % 12}" for i in k],
        week=pd.date_range("2020-01-01", periods=20, freq="43D").repeat(12),
    )
    y = y + k * 7 % 53 / 20 + k % 5 / 2 + k % 7 / 3 + 2 * np.sin(k // 12 * 77.7)
    Y = np.c_[y, np.where(k % 3, np.abs(y - 6), np.nan)]

    def fitted(model, X, y):
        return lambda: model.fit(X, y), X, y

    histories = histories_2()
    earlier = ("sparse", "checkpoints", "multilabel", "poisson", "plain columns")
    return {
        "cells": fitted(CasperRegressor(**brief), X, y),
        "gaps in y": fitted(CasperRegressor(**brief), X, Y),
        "vectors": fitted(CasperClassifier(**brief | {"n_networks": 1}), X, y > 8),
        **{name: fitted(*cases_2()[name]) for name in earlier},
        **{
            name: histories[name]
            for name in ("imputed tails", "graft", "whole stream", "stream after fit")
        },
    }
