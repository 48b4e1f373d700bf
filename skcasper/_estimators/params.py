"""Check an estimator's parameters."""

from collections.abc import Collection
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._engine.activations import ACTIVATIONS
from .._variants.base import Settings

MAX_NETWORKS = 10_000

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


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, got {value!r}.")


def check_params(params: dict[str, Any]) -> Settings:
    """Return the settings, or raise a ValueError that names a bad parameter."""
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
    names = {field.name for field in fields(Settings)}
    settings = Settings(
        **{k: v for k, v in params.items() if k in names and not is_auto(v)}
    )
    if (settings.n_networks or 0) > MAX_NETWORKS:
        raise ValueError(
            f"n_networks must be at most {MAX_NETWORKS}, got {settings.n_networks}."
        )
    return settings


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    try:
        return int(check_random_state(random_state).randint(2**31, dtype=np.int64))
    except ValueError as error:
        raise ValueError(f"random_state is not valid: {error}") from None
