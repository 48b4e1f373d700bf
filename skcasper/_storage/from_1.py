"""From format 1, of version 0.1.0, to format 2. Both are plain data."""

from typing import Any

import numpy as np

from .plain import Part, mapping, part

# Constants that format 1 left to the code.
PIECE_HEIGHT, SPARSE_BOUND = 0.45, 3.0


def migrate(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's stored attributes, with later parameters at their defaults."""
    of_regressors = {"power": 1.5} if "loss" in attributes else {}
    attributes = attributes | {"cv": None, "monotonic_cst": None} | of_regressors
    if not (state := attributes.get("_state")):
        return attributes
    encoding = state["encoding"]
    model = part(
        "model",
        schema=_schema(encoding, attributes),
        encoder=_encoder(encoding),
        target=_target(state, attributes),
        stages=_stages(state["models"]),
        summary=_summary(encoding),
        uncertainty=None,
    )
    # The format does not count its rows, but mostly has a prediction for each.
    predicted = attributes.get(
        "oob_prediction_", attributes.get("oob_decision_function_")
    )
    fixed = {
        "categorical_features": np.asarray(attributes["categorical_features"]).tolist(),
        "monotonic_cst": None,
    }
    checkpoint = part(
        "checkpoint",
        seed=state["seed"],
        params=mapping(state["params"] | fixed),
        n_rows=0 if predicted is None else len(predicted),
        seen=None,
        replay=None,
        stages=mapping({}),
        first=None,
        digest="",
    )
    return attributes | {"_state": (model, checkpoint)}


def _schema(encoding: dict[str, Any], attributes: dict[str, Any]) -> Part:
    mask = encoding["categorical"]
    names = attributes.get("feature_names_in_", [f"x{j}" for j in range(len(mask))])
    named = "feature_names_in_" in attributes
    coded = zip(np.flatnonzero(mask).tolist(), encoding["categories"], strict=True)
    options = {"partial": False, "exact": True, "aliases": ()}
    numbers = np.flatnonzero(~mask | encoding["raw"])
    return part(
        "schema",
        header=part("header", names=tuple(names), named=named, labels=()),
        number_columns=numbers,
        ranges=np.full((2, len(numbers)), [[-np.inf], [np.inf]]),
        categories=tuple(
            part("category", column=j, levels=tuple(column["slots"]), **options)
            for j, column in coded
        ),
        text_columns=(),
        spellings=mapping({}),
        marks=mapping({}),
    )


def _step(kind: str, source: str = "", /, **fields: Any) -> Part:
    return part(
        "step", feature=part(kind, **fields), sources=(source,) if source else ()
    )


def _encoder(encoding: dict[str, Any]) -> Part:
    numeric, steps = encoding["numeric"], {}
    # Beside a frozen trunk, a table's numbers now include its categorical columns.
    (slots,) = np.nonzero(~encoding["categorical"])
    slots = slots if encoding["raw"] else np.arange(len(slots))
    if len(numeric["columns"]):
        steps["numbers"] = _step("numbers", slots=slots[numeric["columns"]])
        steps |= _scalings(numeric)
    if len(numeric["flagged"]):
        steps["gaps"] = _step("gaps", slots=slots[numeric["flagged"]])
    if any(column["labels"] for column in encoding["categories"]):
        columns = tuple(map(_levels, encoding["categories"]))
        steps["indicators"] = _step(
            "indicators", columns=columns, sparse=encoding["sparse"]
        )
    if len(encoding["thin"]):
        steps["sparse"] = _step(
            "sparse",
            slots=slots[encoding["thin"]],
            scale=encoding["thin_scale"],
            bound=SPARSE_BOUND if numeric["scaled"] else np.inf,
        )
    if encoding["raw"]:
        steps["untouched"] = _step("untouched")

    shared = "gaps", "indicators", "sparse"
    order = {
        "plain": ("scaled", *shared),
        "white": ("whitened" if "whitened" in steps else "scaled", *shared),
        "knots": ("unskewed" if "unskewed" in steps else "scaled", *shared, "pieces"),
        "trunk": ("untouched", "scaled", *shared),
    }
    views = {
        view: part(
            "view", steps=tuple(filter(steps.get, names)), sparse=encoding["sparse"]
        )
        for view, names in order.items()
    }
    return part("encoder", steps=mapping(steps), views=mapping(views))


def _scalings(numeric: dict[str, Any]) -> dict[str, Part]:
    if not numeric["scaled"]:
        return {"scaled": _step("filled", "numbers", means=numeric["centre"])}
    scaling = {key: numeric[key] for key in ("low", "high", "centre", "scale")}
    steps = {
        "scaled": _step("standardised", "numbers", **scaling),
        "unskewed": _step(
            "unskewed",
            "scaled",
            pivot=numeric["pivot"],
            stretch=numeric["stretch"],
            centre=numeric["bent_centre"],
            scale=numeric["bent_scale"],
        ),
    }
    if len(numeric["ramp_column"]):
        steps["pieces"] = _step(
            "pieces",
            "scaled",
            sources=numeric["ramp_column"],
            start=numeric["ramp_start"],
            slope=numeric["ramp_slope"],
            mean=numeric["ramp_centre"],
            height=PIECE_HEIGHT,
        )
    if numeric["whitening"] is not None:
        steps["whitened"] = _step("whitened", "scaled", matrix=numeric["whitening"])
    return steps


def _levels(column: dict[str, Any]) -> Part:
    # An unseen level was read as a missing one.
    slots = [column["missing"], *column["slots"].values(), column["missing"]]
    labels, shares = tuple(column["labels"]), column["shares"]
    return part("levels", slots=np.array(slots, np.int32), labels=labels, shares=shares)


def _summary(encoding: dict[str, Any]) -> Part:
    """Return the means that the format has. Most others are zero by scaling."""
    means = {}
    if not encoding["numeric"]["scaled"]:
        means["scaled"] = encoding["numeric"]["centre"]
    if encoding["categories"] and not encoding["sparse"]:
        means["indicators"] = np.concatenate(
            [c["shares"] for c in encoding["categories"]]
        )
    return part("summary", means=mapping(means), centres=None, spreads=None)


def _target(state: dict[str, Any], attributes: dict[str, Any]) -> Part:
    if "scaling" not in state:
        kept = {key: state[key] for key in ("learnt", "link", "multilabel")}
        return part("classes", classes=attributes["classes_"], **kept)
    centre, scale = state["scaling"]
    kept = {key: state[key] for key in ("link", "flat")}
    ceiling = np.full(len(scale), np.inf)
    return part("quantities", centre=centre, scale=scale, ceiling=ceiling, **kept)


def _stages(models: list[dict[str, Any]]) -> tuple[Part, ...]:
    networks: dict[int, Part] = {}

    def member(stored: dict[str, Any]) -> Part:
        weights, links = stored["network"]["weights"], stored["network"]["links"]
        packed = part(
            "network",
            weights=weights[:, links],
            links=np.packbits(links),
            shape=links.shape,
            blocks=stored["network"]["blocks"],
        )
        network = networks.setdefault(id(weights), packed)
        # A composite's first model is its trunk.
        trunk = (
            next(iter(networks.values()))["blocks"] if stored["view"] == "trunk" else ()
        )
        kept = {key: stored[key] for key in ("name", "view", "share")}
        return part("member", network=network, n_trunk=sum(w for w, _ in trunk), **kept)

    return tuple(
        part("committee", members=tuple(map(member, m["members"])), offset=m["offset"])
        for m in models
    )
