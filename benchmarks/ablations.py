"""The default with one mechanism taken out at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np

from skcasper import CasperClassifier
from skcasper._engine.growth import Growth
from skcasper._engine.optimizers import Shrinkage
from skcasper._engine.recipes import Recipe

Change = Callable[[Recipe], Recipe | None]


def without(name: str) -> Change:
    return lambda recipe: None if recipe.name == name else recipe


CHANGES: dict[str, Change] = {
    "no wide branch": without("wide"),
    "no smooth branch": without("smooth"),
    "no selective branch": without("selective"),
    "no ramps or bend": lambda r: replace(r, view="plain") if r.view == "knots" else r,
    "no whitening": lambda r: replace(r, view="plain") if r.view == "white" else r,
    "no label smoothing": lambda r: replace(r, smoothing=0.0),
    "no shrinkage": lambda r: replace(r, shrinkage=Shrinkage()),
}
PATCHES = {"no refit": lambda: mock.patch.object(Growth, "refit", lambda *_: None)}
ABLATIONS = (*CHANGES, *PATCHES)


def make_ablated(name: str, cls: Any, seed: int) -> Any:
    class Ablated(cls):
        def _variant(self, shape: Any) -> Any:
            variant = super()._variant(shape)
            recipes = map(CHANGES.get(name, lambda recipe: recipe), variant.recipes)
            return replace(variant, recipes=tuple(filter(None, recipes)))

        def fit(self, X: Any, y: Any) -> Any:
            with PATCHES.get(name, mock.MagicMock)():
                return super().fit(X, y)

    return Ablated(random_state=seed)


def irrelevant_columns() -> None:
    """Show the selective branch on what it is for: XOR among columns of noise."""
    X = np.random.default_rng(0).standard_normal((3000, 52))
    y = X[:, 0] * X[:, 1] > 0
    for name, n_columns in (("all", 2), ("all", 52), ("no selective branch", 52)):
        model = make_ablated(name, CasperClassifier, 0).fit(
            X[:600, :n_columns], y[:600]
        )
        error = 1 - model.score(X[600:, :n_columns], y[600:])
        print(f"XOR in {n_columns} columns, {name}: error rate {error:.3f}")
