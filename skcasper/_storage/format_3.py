"""Format 3: each part of a model is a dict with a ``"type"`` and the keys listed here."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._data.replay import Replay
from .._data.targets import Classes, Quantities
from .._encoding.calendar import Calendar
from .._encoding.encoder import Design, Encoder, Step
from .._encoding.operations import Coalesce, Linear, Lookup, Ramp, SignedLog
from .._encoding.text import TfIdf, Tokens
from .._engine.branch import Stage
from .._engine.ensemble import Ensemble, Member
from .._engine.network import Network
from .._explainer import Summary
from .._model import Checkpoint, Model
from .._table.categories import Category, Ranks
from .._table.dates import TimeFormat
from .._table.frames import Header
from .._table.numbers import NumberFormat, Template
from .._table.schema import Schema
from .._uncertainty.edges import Edge
from .._uncertainty.noise import Noise, Quantiles
from .._uncertainty.regions import Regions
from .._uncertainty.uncertainty import Scale, Uncertainty
from .._uncertainty.unknown import Case, Unknowns

# For each type, its class and a key for each of the fields, in their order. The types and
# keys are the format. Classes and fields may be renamed freely.
PARTS: dict[str, tuple[type, str]] = {
    "model": (Model, "schema encoder target stages summary uncertainty"),
    "checkpoint": (
        Checkpoint,
        "seed params n_rows seen replay stages first digest quantiles",
    ),
    "replay": (
        Replay,
        "numbers codes texts y weight complete n_streamed n_unseen n_untried",
    ),
    "summary": (Summary, "means centres spreads"),
    # Reading
    "schema": (
        Schema,
        "header number_columns ranges holed categories text_columns formats lenient "
        "complete",
    ),
    "header": (Header, "names named labels"),
    "number_format": (NumberFormat, "decimal currency unit units"),
    "time_format": (TimeFormat, "kind order zone offsets zones"),
    "template": (Template, "text place decimal"),
    "ranks": (Ranks, "n_levels"),
    "category": (Category, "column levels partial exact aliases declared"),
    # Targets
    "quantities": (Quantities, "centre scale link flat ceiling"),
    "classes": (Classes, "classes learnt link multilabel"),
    # Encoding
    "encoder": (Encoder, "steps designs"),
    "step": (Step, "operation sources columns labels signs suffix detail"),
    "design": (Design, "steps sparse levels"),
    "ramp": (Ramp, "sources start slope low high shift fill sparse"),
    "lookup": (Lookup, "sources tables keys sparse"),
    "linear": (Linear, "matrix shift"),
    "signed_log": (SignedLog, ""),
    "coalesce": (Coalesce, "fills"),
    "calendar": (Calendar, "sources cycles"),
    "tfidf": (TfIdf, "source grams rarity"),
    "tokens": (Tokens, "source hashes amounts length"),
    # Uncertainty
    "uncertainty": (
        Uncertainty,
        "encoder noises regions scale spreads signed held_out unknowns edges",
    ),
    "scale": (Scale, "target logged"),
    "noise": (Noise, "pieces quantiles nominal needed"),
    "quantiles": (Quantiles, "scale shape"),
    "regions": (Regions, "slots origin unit centres radii fill"),
    "unknowns": (Unknowns, "cases alone shares together"),
    "case": (Case, "part index known"),
    "edge": (Edge, "index end span power jump rate tested"),
    # Networks
    "committee": (Ensemble, "members offset"),
    "member": (Member, "name view network share n_trunk"),
    "stage": (Stage, "network n_epochs stop train_loss held_loss n_spent"),
    "network": (Network, "weights links blocks vectors fields"),
}
_TYPES = {cls: name for name, (cls, _) in PARTS.items()}


def _pack(network: dict[str, Any]) -> dict[str, Any]:
    """Keep only the weights that exist, which are under half of a cascade's matrix."""
    links = network["links"]
    weights = network["weights"][:, links]
    return network | {
        "weights": weights,
        "links": np.packbits(links),
        "shape": links.shape,
    }


def _unpack(network: dict[str, Any]) -> dict[str, Any]:
    shape, kept = network["shape"], network["weights"]
    links = np.unpackbits(network["links"], count=np.prod(shape)).reshape(shape) > 0
    weights = np.zeros((len(kept), *shape), kept.dtype)
    weights[:, links] = kept
    return network | {"weights": weights, "links": links}


def _walk(root: Any, convert: Callable[[Any, Callable[[Any], Any]], Any]) -> Any:
    """Convert a tree. A part that occurs twice, as a network may, stays one part."""
    done: dict[int, Any] = {}

    def visit(value: Any) -> Any:
        if isinstance(value, tuple | list):
            return type(value)(map(visit, value))
        if value is None or isinstance(value, str | int | float | np.ndarray):
            return value
        if isinstance(value, np.generic):
            return value.item()
        if id(value) not in done:
            done[id(value)] = convert(value, visit)
        return done[id(value)]

    return visit(root)


def write(parts: Any) -> Any:
    """Return parts of a model as arrays and built-ins."""

    def convert(part: Any, visit: Callable[[Any], Any]) -> dict[str, Any]:
        if isinstance(part, dict):
            return {
                "type": "dict",
                "keys": list(part),
                "values": visit(list(part.values())),
            }
        if isinstance(part, csr_array):
            arrays = part.data, part.indices, part.indptr
            return {"type": "csr", "arrays": arrays, "shape": visit(part.shape)}
        if isinstance(part, Replay):
            part = part.redacted()
        name = _TYPES[type(part)]
        values = [
            visit(getattr(part, field.name))
            for field in fields(part)
            if field.init and field.metadata.get("stored", True)
        ]
        stored = dict(zip(PARTS[name][1].split(), values, strict=True), type=name)
        return _pack(stored) if name == "network" else stored

    return _walk(parts, convert)


def read(state: Any) -> Any:
    """Undo `write`."""

    def convert(stored: dict[str, Any], visit: Callable[[Any], Any]) -> Any:
        if stored["type"] == "dict":
            return dict(zip(stored["keys"], visit(stored["values"]), strict=True))
        if stored["type"] == "csr":
            return csr_array(stored["arrays"], stored["shape"])
        cls, keys = PARTS[stored["type"]]
        stored = _unpack(stored) if cls is Network else stored
        return cls(*(visit(stored[key]) for key in keys.split()))

    return _walk(state, convert)
