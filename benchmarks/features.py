"""Time every feature on short and long, narrow and wide tables, on one core."""

from __future__ import annotations

import argparse
import warnings
from typing import Any, NamedTuple

import numpy as np
from generated import Problem, make_problem
from peers import best_seconds, seconds
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier as BoostedClassifier
from sklearn.ensemble import HistGradientBoostingRegressor as BoostedRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from skcasper import (
    CasperClassifier,
    CasperRegressor,
    CompositeCasperClassifier,
    CompositeCasperRegressor,
)

PEERS = ("mlp", "boosted")


class Case(NamedTuple):
    """Our model, the peers that can do the same job, and the kind of problem."""

    ours: Any
    mlp: Any = None
    boosted: Any = None
    table: str = "numbers"
    target: str = "number"


def make_cases(n_columns: int) -> dict[str, Case]:
    def scaled(mlp: Any) -> Any:
        return make_pipeline(StandardScaler(), mlp)

    def text_first(encoder: Any, rest: Any) -> Any:
        text = make_column_selector(dtype_exclude="number")
        return make_column_transformer((encoder, text), remainder=rest)

    def loss(name: str, mlp: Any = None, target: str = "number", **more: float) -> Case:
        models = CasperRegressor(loss=name, **more), BoostedRegressor(loss=name, **more)
        return Case(models[0], mlp, models[1], target=target)

    regressor, classifier = scaled(MLPRegressor()), scaled(MLPClassifier())
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    n_text = len(range(1, n_columns, 4))
    return {
        "default": loss("squared_error", regressor),
        "huber": Case(CasperRegressor(loss="huber")),
        "absolute_error": loss("absolute_error"),
        "quantile": loss("quantile", target="quantile", quantile=0.9),
        "poisson": loss("poisson", scaled(MLPRegressor(loss="poisson")), "count"),
        "5_outputs": Case(CasperRegressor(), regressor, target="outputs"),
        "2_classes": Case(
            CasperClassifier(), classifier, BoostedClassifier(), target="2"
        ),
        "20_classes": Case(
            CasperClassifier(), classifier, BoostedClassifier(), target="20"
        ),
        "5_labels": Case(CasperClassifier(), classifier, target="labels"),
        "frame": Case(
            CasperRegressor(),
            make_pipeline(text_first(one_hot, scaled(SimpleImputer())), MLPRegressor()),
            make_pipeline(
                text_first(ordinal, "passthrough"),
                BoostedRegressor(categorical_features=list(range(n_text))),
            ),
            table="frame",
        ),
        "sparse": Case(CasperRegressor(), MLPRegressor(), table="sparse"),
        "composite": Case(CompositeCasperRegressor()),
        "ma": Case(CompositeCasperClassifier(variant="ma", max_hidden=3), target="2"),
    } | {
        name: Case(CasperRegressor(name, max_hidden=3, training_length=20))
        for name in ("casper", "s_casper", "sp_casper")
    }


def seeded(model: Any) -> Any:
    names = [name for name in model.get_params() if name.endswith("random_state")]
    return clone(model).set_params(**dict.fromkeys(names, 0))


def describe(model: Any, problem: Problem) -> str:
    """Fit, and return the error and the time to fit and to predict."""
    fit, X = seconds(model.fit, problem.X, problem.y), problem.X_test
    predicted = model.predict(X)
    if is_classifier(model):
        error = np.mean(predicted != problem.truth)
    else:
        error = 1 - r2_score(problem.truth, predicted)
    batch = best_seconds(model.predict, X) / X.shape[0]
    one = best_seconds(model.predict, X[:1], number=10)
    return f"{error:6.4f} {fit:7.2f} {1e6 * batch:6.1f} {1e3 * one:5.2f}"


def interfaces(problem: Problem) -> str:
    """Time the ways of calling a classifier, each over the plain calls behind it."""
    model, X = CasperClassifier(random_state=0), problem.X_test
    cold = seconds(model.fit, problem.X, problem.y)
    plain = best_seconds(model.predict, X)
    ratios = {
        name: best_seconds(getattr(model, name), X) / plain
        for name in ("predict_proba", "predict_log_proba", "decision_function")
    }
    n_stages = model.history_["stage"].max() + 1
    staged = best_seconds(lambda: list(model.staged_predict(X)))
    ratios["staged_predict, per stage"] = staged / n_stages / plain
    warm = model.set_params(warm_start=True)
    ratios["warm start"] = seconds(warm.fit, problem.X, problem.y) / cold
    grid = {"weight_decay": ["auto", 0.01]}
    search = GridSearchCV(CasperClassifier(random_state=0), grid, cv=2, refit=False)
    ratios["GridSearchCV, per fit"] = (
        seconds(search.fit, problem.X, problem.y) / 4 / cold
    )
    return ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())


def main() -> None:
    names = [*make_cases(10), "interfaces"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 10_000, 10**6])
    parser.add_argument("--columns", nargs="+", type=int, default=[10, 100])
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print("Per model: error, s to fit, us per row of a batch, ms for one row.")
    for shape in ((r, c) for r in args.rows for c in args.columns):
        print(f"\n{shape[0]} x {shape[1]}")
        for name in args.cases:
            if name == "interfaces":
                print(
                    interfaces(make_problem(*shape, args.seed, target="2")), flush=True
                )
                continue
            if name == "ma" and shape[0] > 10**5:
                continue  # its DNN alone would take most of an hour
            case = make_cases(shape[1])[name]
            problem = make_problem(*shape, args.seed, case.table, case.target)
            parts = [
                f"{key} {describe(seeded(model), problem)}"
                for key in ("ours", *args.peers)
                if (model := getattr(case, key)) is not None
            ]
            print(f"{name:15}", " | ".join(parts), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
