"""The default with one mechanism taken out at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skcasper import CasperClassifier, CasperRegressor
from skcasper._engine.recipes import Recipe
from skcasper._engine.solvers.annealed import Shrinkage
from skcasper._variants.auto import Auto

Change = Callable[[Recipe], Recipe | None]


def without(name: str) -> Change:
    return lambda recipe: None if recipe.name == name else recipe


def with_solver(recipe: Recipe, **options: Any) -> Recipe:
    if not all(hasattr(recipe.solver, name) for name in options):
        return recipe
    return replace(recipe, solver=replace(recipe.solver, **options))


def with_scaling(recipe: Recipe, **options: Any) -> Recipe:
    scaling = getattr(recipe.solver, "scaling", None)
    return with_solver(recipe, scaling=scaling and replace(scaling, **options))


ABLATIONS: dict[str, Change] = {
    "no smooth branch": without("smooth"),
    "no scales": lambda r: with_scaling(r, step=0.0, pull=0.0, power=0.0),
    "no lasso": lambda r: with_scaling(r, pull=0.0),
    "fixed shrinkage": lambda r: with_solver(r, shrinkage=Shrinkage(0.3, 0, 0.3)),
    "no best epoch": lambda r: with_solver(r, clean=np.inf),
    "no pieces": lambda r: replace(r, design="plain") if r.design == "knots" else r,
    "no label smoothing": lambda r: with_solver(r, smoothing=0.0),
    "no refit": lambda r: replace(r, refit="never"),
}


class Ablation:
    """Makes an estimator grow the default without the mechanism named by ``ablation``."""

    ablation: str

    def _variant(self, settings: Any) -> Auto:
        change = ABLATIONS.get(self.ablation, lambda recipe: recipe)

        class Changed(Auto):
            def all_recipes(self, shape: Any) -> list[Recipe]:
                return list(filter(None, map(change, super().all_recipes(shape))))

        return Changed(settings)


class AblatedRegressor(Ablation, CasperRegressor):
    pass


class AblatedClassifier(Ablation, CasperClassifier):
    pass


def make_ablated(name: str, cls: Any, seed: int) -> Any:
    ablated = AblatedRegressor if cls is CasperRegressor else AblatedClassifier
    model = ablated(random_state=seed)
    model.ablation = name
    return model


def irrelevant_columns() -> None:
    """Show the lasso on the scales on what it is for: XOR among columns of noise."""
    X = np.random.default_rng(0).standard_normal((3000, 52))
    y = X[:, 0] * X[:, 1] > 0
    for name, n_columns in (("all", 2), ("all", 52), ("no lasso", 52)):
        model = make_ablated(name, CasperClassifier, 0).fit(
            X[:600, :n_columns], y[:600]
        )
        error = 1 - model.score(X[600:, :n_columns], y[600:])
        print(f"XOR in {n_columns} columns, {name}: error rate {error:.3f}")
