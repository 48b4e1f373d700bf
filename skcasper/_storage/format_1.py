"""Read format 1, of version 0.1.0, in which the whole state was nested dicts."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.categories import Category
from .._data.header import Header
from .._data.schema import Schema
from .._data.targets import Classes, Quantities
from .._engine.committee import Committee, Member
from .._engine.network import Network
from .._explanation.summary import Summary
from .._features.categories import Indicators, Levels
from .._features.encoder import Encoder, Step, View
from .._features.numbers import Filled, Gaps, Numbers, Standardised, Untouched
from .._features.shapes import PiecewiseLinear, Unskewed, Whitened
from .._features.sparse import SparseNumbers
from .._model import Checkpoint, Model

# Constants that the format left to the code.
PIECE_HEIGHT, SPARSE_BOUND = 0.45, 3.0


def with_later_parameters(attributes: dict[str, Any]) -> dict[str, Any]:
    """Add the parameters that came after this format, at their defaults."""
    of_regressors = {"power": 1.5} if "loss" in attributes else {}
    return attributes | {"cv": None, "monotonic_cst": None} | of_regressors


def read(
    state: dict[str, Any], attributes: dict[str, Any]
) -> tuple[Model[Any], Checkpoint]:
    """Return the model and its checkpoint, given the estimator's other attributes."""
    encoding = state["encoding"]
    encoder = _encoder(encoding)
    model: Model[Any] = Model(
        _schema(encoding, attributes),
        encoder,
        _target(state, attributes),
        _stages(state["models"]),
        _summary(encoder),
    )
    # The format does not count its rows, but mostly has a prediction for each.
    n_rows = len(
        attributes.get("oob_prediction_", attributes.get("oob_decision_function_", ()))
    )
    fixed = {
        "categorical_features": np.asarray(attributes["categorical_features"]).tolist(),
        "monotonic_cst": None,
    }
    return model, Checkpoint(state["seed"], state["params"] | fixed, n_rows)


def _schema(encoding: dict[str, Any], attributes: dict[str, Any]) -> Schema:
    mask = encoding["categorical"]
    names = attributes.get("feature_names_in_", [f"x{j}" for j in range(len(mask))])
    categories = tuple(
        Category(j, tuple(column["slots"]), exact=True)
        for j, column in zip(
            np.flatnonzero(mask).tolist(), encoding["categories"], strict=True
        )
    )
    numbers = np.flatnonzero(~mask | encoding["raw"])
    header = Header(tuple(names), "feature_names_in_" in attributes)
    unknown = np.full((2, len(numbers)), [[-np.inf], [np.inf]])
    return Schema(header, numbers, unknown, categories)


def _encoder(encoding: dict[str, Any]) -> Encoder:
    numeric, steps = encoding["numeric"], {}
    # Beside a frozen trunk, a table's numbers now include its categorical columns.
    (slots,) = np.nonzero(~encoding["categorical"])
    slots = slots if encoding["raw"] else np.arange(len(slots))
    if len(numeric["columns"]):
        steps = {"numbers": Step(Numbers(slots[numeric["columns"]]))} | _scalings(
            numeric
        )
    if len(numeric["flagged"]):
        steps["gaps"] = Step(Gaps(slots[numeric["flagged"]]))
    if any(column["labels"] for column in encoding["categories"]):
        columns = tuple(map(_levels, encoding["categories"]))
        steps["indicators"] = Step(Indicators(columns, encoding["sparse"]))
    if len(encoding["thin"]):
        bound = SPARSE_BOUND if numeric["scaled"] else np.inf
        rest = SparseNumbers(slots[encoding["thin"]], encoding["thin_scale"], bound)
        steps["sparse"] = Step(rest)
    if encoding["raw"]:
        steps["untouched"] = Step(Untouched())

    shared = "gaps", "indicators", "sparse"
    order = {
        "plain": ("scaled", *shared),
        "white": ("whitened" if "whitened" in steps else "scaled", *shared),
        "knots": ("unskewed" if "unskewed" in steps else "scaled", *shared, "pieces"),
        "trunk": ("untouched", "scaled", *shared),
    }
    views = {
        view: View(tuple(name for name in names if name in steps), encoding["sparse"])
        for view, names in order.items()
    }
    return Encoder(steps, views)


def _summary(encoder: Encoder) -> Summary:
    """Return the means that the features know of. Most others are zero by scaling."""
    means = {}
    for name, step in encoder.steps.items():
        if isinstance(feature := step.feature, Filled):
            means[name] = feature.means
        elif isinstance(feature, Indicators) and not feature.sparse:
            means[name] = np.concatenate([levels.shares for levels in feature.columns])
    return Summary(means)


def _scalings(numeric: dict[str, Any]) -> dict[str, Step]:
    def arrays(keys: str) -> list[np.ndarray]:
        return [numeric[key] for key in keys.split()]

    if not numeric["scaled"]:
        return {"scaled": Step(Filled(numeric["centre"]), ("numbers",))}
    steps = {
        "scaled": Step(Standardised(*arrays("low high centre scale")), ("numbers",)),
        "unskewed": Step(
            Unskewed(*arrays("pivot stretch bent_centre bent_scale")), ("scaled",)
        ),
    }
    if len(numeric["ramp_column"]):
        sources, start, slope, mean = arrays(
            "ramp_column ramp_start ramp_slope ramp_centre"
        )
        pieces = PiecewiseLinear(sources, start, slope, mean, PIECE_HEIGHT)
        steps["pieces"] = Step(pieces, ("scaled",))
    if numeric["whitening"] is not None:
        steps["whitened"] = Step(Whitened(numeric["whitening"]), ("scaled",))
    return steps


def _levels(column: dict[str, Any]) -> Levels:
    # An unseen level was read as a missing one.
    slots = [column["missing"], *column["slots"].values(), column["missing"]]
    return Levels(np.array(slots, np.int32), tuple(column["labels"]), column["shares"])


def _target(state: dict[str, Any], attributes: dict[str, Any]) -> Any:
    if "scaling" in state:
        centre, scale = state["scaling"]
        return Quantities(
            centre, scale, state["link"], state["flat"], np.full(len(scale), np.inf)
        )
    return Classes(
        attributes["classes_"], state["learnt"], state["link"], state["multilabel"]
    )


def _stages(models: list[dict[str, Any]]) -> tuple[Committee, ...]:
    networks: dict[int, Network] = {}

    def member(stored: dict[str, Any]) -> Member:
        weights, links, blocks = map(
            stored["network"].get, ("weights", "links", "blocks")
        )
        network = networks.setdefault(id(weights), Network(weights, links, blocks))
        # A composite's first model is its trunk.
        n_trunk = (
            next(iter(networks.values())).n_hidden if stored["view"] == "trunk" else 0
        )
        return Member(stored["name"], stored["view"], network, stored["share"], n_trunk)

    return tuple(
        Committee(tuple(map(member, model["members"])), model["offset"])
        for model in models
    )
