"""From format 2, of version 0.2.0, to format 3. Both are plain data.

Each feature becomes a chain of operations, whose last step keeps the feature's name and the
order of its outputs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .plain import Part, items_of, mapping, part

_NUMBERS, _CODES, _TEXTS = "X numbers", "X codes", "X texts"
_NOISE_INPUTS = "inputs of the noise"
# The sign of an output that may go either way.
_EITHER = 2
_SUFFIXES = {
    "pieces": " piece {}",
    "tails": " tail {}",
    "text": " {}",
    "untouched": " as given",
    "whitened": " whitened",
}


def migrate(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's stored attributes."""
    if not attributes.get("_state"):
        return attributes
    model, checkpoint = attributes["_state"]
    for network in _parts(attributes["_state"], "network"):
        network |= {"vectors": None, "fields": None}
    schema, means = model["schema"], model["summary"]["means"]["keys"]
    kinds = [step["feature"]["type"] for step in model["encoder"]["steps"]["values"]]
    model = model | {
        "schema": _schema(schema, model["encoder"])
        | {"complete": "untouched" in kinds},
        "encoder": _encoder(model["encoder"], schema, means),
    }
    if uncertainty := model["uncertainty"]:
        encoder = _encoder(uncertainty["encoder"], schema, means)
        model["uncertainty"] = _uncertainty(uncertainty, encoder)
    checkpoint = checkpoint | {"quantiles": None}
    return attributes | {"_state": (model, checkpoint)}


def _uncertainty(uncertainty: Part, encoder: Part) -> Part:
    """Its intervals stay as they were, so it has no unknown cases and no edges."""
    design = part("design", steps=(_NOISE_INPUTS,), sparse=False, levels=())
    noises = tuple(n | {"pieces": _ramp_of(n["pieces"])} for n in uncertainty["noises"])
    unknowns = part(
        "unknowns",
        cases=(),
        alone=np.zeros((0, len(noises))),
        shares=np.zeros(0),
        together=np.zeros(len(noises)),
    )
    return uncertainty | {
        "encoder": encoder | {"designs": mapping({_NOISE_INPUTS: design})},
        "noises": noises,
        "regions": uncertainty["regions"] | {"fill": 0.0},
        "unknowns": unknowns,
        "edges": (),
    }


def _schema(schema: Part, encoder: Part) -> Part:
    formats = {
        index: found | {"type": "time_format", "zones": ()}
        if found["type"] == "clock"
        else found | {"type": "number_format"}
        for index, found in items_of(schema["spellings"]).items()
    }
    # These were the cells that had failed at fit, or None if there were many.
    marks = items_of(schema["marks"])
    columns = schema["number_columns"].tolist()
    holed = np.zeros(len(columns), bool)
    for flags in (*_parts(encoder, "gaps"), *_parts(encoder, "sparse_gaps")):
        holed[flags["slots"]] = True
    return schema | {
        "holed": holed,
        "categories": tuple(c | {"declared": False} for c in schema["categories"]),
        "formats": mapping(formats),
        "lenient": tuple(columns[index] for index in marks if marks[index] != ()),
    }


def _parts(stored: Any, kind: str) -> Iterator[Part]:
    """Yield every part of one type."""
    if isinstance(stored, dict) and stored["type"] == kind:
        yield stored
    elif isinstance(stored, dict | tuple | list):
        for inner in stored.values() if isinstance(stored, dict) else stored:
            yield from _parts(inner, kind)


def _encoder(encoder: Part, schema: Part, means: list[str]) -> Part:
    designs = {
        name: view | {"type": "design", "levels": ()}
        for name, view in items_of(encoder["views"]).items()
    }
    # The column, label and sign of each output of each step.
    outputs = {
        _NUMBERS: [(j, "", 1) for j in schema["number_columns"].tolist()],
        _CODES: [(c["column"], "", _EITHER) for c in schema["categories"]],
        _TEXTS: [(j, "", _EITHER) for j in schema["text_columns"]],
    }
    steps = {}
    for name, step in items_of(encoder["steps"]).items():
        feature, kind = step["feature"], step["feature"]["type"]
        table = {"indicators": _CODES, "category_keys": _CODES, "text": _TEXTS}
        sources = step["sources"] or (table.get(kind, _NUMBERS),)
        # Only a dense step has means.
        as_sparse = name not in means and any(d["sparse"] for d in designs.values())
        chain = _chain(feature, sum(len(outputs[s]) for s in sources), as_sparse)
        names = [*(f"{name}, part {i}" for i in range(1, len(chain))), name]
        for own, (operation, origins, labels, signs) in zip(names, chain, strict=True):
            given = [output for source in sources for output in outputs[source]]
            outputs[own] = [
                (given[i][0], given[i][1] + str(label), given[i][2] * sign)
                for i, label, sign in np.broadcast(
                    origins, np.array(labels, object), signs
                )
            ]
            found = np.array([(j, sign) for j, _, sign in outputs[own]]).reshape(-1, 2)
            steps[own] = part(
                "step",
                operation=operation,
                sources=sources,
                columns=found[:, 0].astype(np.int32),
                labels=tuple(label for _, label, _ in outputs[own]),
                signs=np.where(abs(found[:, 1]) > 1, _EITHER, found[:, 1]).astype(
                    np.int8
                ),
                suffix=_SUFFIXES.get(kind, ""),
                detail=kind == "pieces",
            )
            sources = (own,)
    return part("encoder", steps=mapping(steps), designs=mapping(designs))


def _chain(feature: Part, n_inputs: int, as_sparse: bool) -> list[tuple[Any, ...]]:
    """Return each operation, with the input, added label and sign of its outputs."""
    every = np.arange(n_inputs)
    match feature["type"]:
        case "untouched":
            return [(_ramp(every, sparse=as_sparse), every, "", 1)]
        case "unskewed":
            before = _ramp(every, start=feature["pivot"], slope=feature["stretch"])
            after = _ramp(every, start=feature["centre"], slope=1 / feature["scale"])
            return [
                (step, every, "", 1) for step in (before, part("signed_log"), after)
            ]
        case "imputed":
            return [(part("coalesce", fills=tuple(_fills(feature))), every, "", 1)]
        case "whitened":
            return [
                (
                    part("linear", matrix=feature["matrix"], shift=0.0),
                    every,
                    "",
                    _EITHER,
                )
            ]
        case "calendar":
            slots, cycles = feature["slots"], feature["cycles"]
            calendar = part("calendar", sources=slots, cycles=cycles)
            return [(calendar, slots, [f" {cycle}" for cycle in cycles], _EITHER)]
        case "text":
            place, grams, centre = feature["place"], feature["grams"], feature["centre"]
            tfidf = part("tfidf", source=place, grams=grams, rarity=feature["rarity"])
            linear = part("linear", matrix=feature["directions"], shift=-centre)
            return [
                (tfidf, np.full(len(grams), place), " text", _EITHER),
                (linear, np.zeros(len(centre), int), "", _EITHER),
            ]
        case "number_keys":
            tables = [np.arange(len(keys) + 2)[:, None] for keys in feature["values"]]
            return [_lookup(feature["places"], tables, "", feature["values"])]
        case "effects":
            tables = feature["tables"]
            labels = [" effect"] * (tables[0].shape[1] - 1) + [" count"]
            return [_lookup(every, tables, labels * n_inputs)]
        case "indicators":
            return _indicators(feature)
    ramp = _ramp_of(feature)
    label = " missing" if feature["type"] in ("gaps", "sparse_gaps") else ""
    return [(ramp, ramp["sources"], label, np.sign(ramp["slope"]))]


def _ramp(sources: np.ndarray, **fields: Any) -> Part:
    line = {"start": 0.0, "slope": 1.0, "shift": 0.0, "fill": np.nan, "sparse": False}
    defaults = line | {"low": -np.inf, "high": np.inf}
    return part("ramp", sources=sources, **defaults | fields)


def _ramp_of(f: Part) -> Part:
    """Convert a feature that is one ramp."""
    match f["type"]:
        case "numbers":
            return _ramp(f["slots"])
        case "category_keys":
            return _ramp(f["places"])
        case "gaps" | "sparse_gaps":
            return _ramp(f["slots"], slope=0.0, fill=1.0, sparse=f["type"] != "gaps")
        case "filled":
            return _ramp(np.arange(len(f["means"])), fill=f["means"])
        case "standardised":
            start, slope = f["centre"], 1 / f["scale"]
            ends = {end: (f[end] - start) * slope for end in ("low", "high")}
            return _ramp(
                np.arange(len(start)), start=start, slope=slope, fill=0.0, **ends
            )
        case "sparse":
            ends = {"low": -f["bound"], "high": f["bound"]}
            return _ramp(
                f["slots"], slope=1 / f["scale"], fill=0.0, sparse=True, **ends
            )
    rise = {"start": f["start"], "low": 0.0, "high": f["height"]}
    if f["type"] == "tails":
        return _ramp(f["sources"], slope=f["slope"], fill=0.0, **rise)
    slope, shift = f["slope"] * f["height"], -f["mean"] * f["height"]  # of pieces
    return _ramp(f["sources"], slope=slope, shift=shift, **rise)


def _fills(imputed: Part) -> Iterator[Part]:
    ranks = imputed["proxies"], imputed["slope"], imputed["intercept"]
    for proxies, slope, shift in zip(*ranks, strict=True):
        low, high = np.sort(
            [imputed[end][proxies] * slope for end in ("low", "high")], 0
        )
        yield _ramp(proxies, slope=slope, low=low, high=high, shift=shift)


def _lookup(
    sources: np.ndarray,
    tables: Any,
    labels: Any,
    keys: Any = None,
    sparse: bool = False,
) -> tuple[Any, ...]:
    lookup = part(
        "lookup", sources=sources, tables=tuple(tables), keys=keys, sparse=sparse
    )
    return lookup, sources.repeat([t.shape[1] for t in tables]), labels, _EITHER


def _indicators(feature: Part) -> list[tuple[Any, ...]]:
    places = np.flatnonzero([len(column["labels"]) for column in feature["columns"]])
    columns = [feature["columns"][place] for place in places]
    # The slot -1 stood for the indicators' means, which are now the table's last row.
    rows = [c["slots"][:, None] % (len(c["labels"]) + 1) for c in columns]
    tables = [np.vstack([np.eye(len(c["labels"])), c["shares"]]) for c in columns]
    labels = [f"={label}" for column in columns for label in column["labels"]]
    return [
        _lookup(places, rows, ""),
        _lookup(np.arange(len(places)), tables, labels, sparse=feature["sparse"]),
    ]
