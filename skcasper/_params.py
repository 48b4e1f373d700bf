"""Check an estimator's parameters, and lay them over its variant's constants."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from ._engine.activations import ACTIVATIONS
from ._engine.recipes import Recipe, Variant
from ._engine.variants import Shape

# The most memory that the weights of all stages, or the encoded targets, may take.
MAX_BYTES = 4 * 2**30
_MAX_HIDDEN = 40_000  # one network of this size is past the limit already

# name: (type, lowest value, the other values allowed)
_NUMBERS: dict[str, tuple[type, int, tuple[Any, ...]]] = {
    "weight_decay": (Real, 0, ("auto",)),
    "training_length": (Integral, 1, ("auto",)),
    "max_hidden": (Integral, 0, ("auto",)),
    "pool_size": (Integral, 1, ("auto",)),
    "n_networks": (Integral, 1, ("auto",)),
    "trunk_step": (Real, 0, ("auto",)),
    "max_time": (Real, 0, (None,)),
    "n_jobs": (Integral, -(2**31), (None,)),
}
_FLAGS = ("scale", "early_stopping", "warm_start")
_OVERRIDES = ("weight_decay", "training_length", "pool_size", "activation", "connect")


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, got {value!r}.")


def check_params(params: dict[str, Any], variants: Collection[str]) -> None:
    """Raise a ValueError that names the first parameter with a bad value."""
    check_choice("variant", params["variant"], variants)
    check_choice("activation", params["activation"], ["auto", *ACTIVATIONS])
    check_choice("connect", params.get("connect", "auto"), ["auto", True, False])
    for name in _FLAGS:
        check_choice(name, params[name], [True, False])
    for name, (kind, lowest, others) in _NUMBERS.items():
        value: Any = params.get(name, others[0])
        if isinstance(value, str | None) and value in others:
            continue
        number = isinstance(value, kind) and not isinstance(value, bool)
        if not (number and lowest <= value < np.inf) or (name, value) == ("n_jobs", 0):
            noun = "an integer" if kind is Integral else "a finite number"
            bound = "other than 0" if name == "n_jobs" else f">= {lowest}"
            raise ValueError(
                f"{name} must be {noun} {bound} or {others[0]!r}, got {value!r}."
            )
    if not isinstance(params["verbose"], Integral) or params["verbose"] < 0:
        raise ValueError(f"verbose must be an integer >= 0, got {params['verbose']!r}.")
    if isinstance(named := params["categorical_features"], str):
        check_choice("categorical_features, if a string,", named, ["from_dtype"])


def apply_params(variant: Variant, params: dict[str, Any]) -> Variant:
    """Return the variant with every parameter that is not "auto" in place."""
    given = {name: value for name, value in params.items() if not is_auto(value)}
    changes = {name: given[name] for name in _OVERRIDES if name in given}
    if "max_hidden" in given:
        changes["max_hidden"] = min(int(given["max_hidden"]), _MAX_HIDDEN)
    recipes = [replace(recipe, **changes) for recipe in variant.recipes]
    if "trunk_step" in given:
        step = float(given["trunk_step"])
        recipes = [replace(r, steps=r.steps._replace(trunk=step)) for r in recipes]
    return replace(
        variant,
        recipes=tuple(recipes),
        n_networks=int(given.get("n_networks", variant.n_networks)),
        max_hidden=changes.get("max_hidden"),
    )


def limit_memory(variant: Variant, shape: Shape, params: dict[str, Any]) -> Variant:
    """Refuse a fit whose weights cannot be kept, unless growth may stop in time."""

    def limit(recipe: Recipe) -> Recipe:
        sizes = np.array(recipe.sizes(), float)
        matrices = 4.0 * (shape.n_inputs + sizes) * (shape.n_outputs + sizes)
        # Every stage is kept, and the newest has a pool and an optimiser's state.
        needed = matrices.cumsum() + matrices * (3.0 * recipe.pool_size + 2)
        needed *= variant.n_networks * len(variant.recipes)
        n_fitting = np.count_nonzero(needed <= MAX_BYTES)
        if n_fitting == len(sizes):
            return recipe
        if n_fitting > 1 and params["early_stopping"]:
            return replace(recipe, max_hidden=int(sizes[n_fitting - 1]))
        raise ValueError(
            f"The weights would need more memory than the limit of {MAX_BYTES >> 30} "
            f"GiB: max_hidden={params['max_hidden']!r}, n_networks={variant.n_networks} "
            f"and pool_size={recipe.pool_size}, on {shape.n_inputs - 1} inputs and "
            f"{shape.n_outputs} outputs. Lower one of these."
        )

    return replace(variant, recipes=tuple(map(limit, variant.recipes)))
