"""Gradients, contributions and networks of a model, in the user's terms."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ._data.targets import Classes, Quantities
from ._engine.ensemble import refuse_overflow
from ._explainer import Explainer
from ._limits import MAX_BYTES
from ._model import Model
from ._table.frames import as_table_like
from ._table.table import Table

# The way from the mean row to each row is cut into steps. Each takes a pass per output.
MAX_STEPS, MAX_PASSES = 4, 10


def gradients(model: Model[Any], X: Any) -> np.ndarray:
    """Return the slopes of a prediction or of the logits, for ``predict_gradient``."""
    explainer, target = model.explainer, model.target

    def of_tile(tile: Table, inputs: dict[str, Any]) -> np.ndarray:
        slopes = explainer.gradient(tile, inputs)
        if isinstance(target, Classes):
            return _as_logits(target, slopes)
        if target.link == "log":
            raw = explainer.raw(inputs, tile.n_rows)[:, None]
            slopes *= np.exp(np.minimum(raw, target.ceiling)) * (raw < target.ceiling)
        return _as_outputs(target, slopes * target.scale)

    return _over_tiles(model, explainer, X, of_tile)


def contributions(model: Model[Any], X: Any) -> np.ndarray:
    """Return each column's part in the raw score, and then the base value."""
    explainer = model.explainer
    target = model.target
    summary = model.summary
    n_steps = int(np.clip(MAX_PASSES // explainer.n_outputs, 1, MAX_STEPS))
    start = explainer.start(summary.means)
    centres = (
        np.zeros((1, 1)) if summary.centres is None else summary.centres.astype(float)
    )
    base = explainer.raw(start, 1)[0] + centres.sum(axis=0)

    def of_tile(tile: Table, inputs: dict[str, Any]) -> np.ndarray:
        effects = explainer.effects(start, inputs, tile.n_rows, n_steps).toarray()
        effects = effects.reshape(tile.n_rows, -1, len(base)) - centres
        parts = np.hstack([effects, np.tile(base, (tile.n_rows, 1, 1))])
        raw = parts.sum(axis=1)
        refuse_overflow(raw)
        if isinstance(target, Classes):
            logits = _as_logits(target, parts)
            if logits.ndim == 3:  # a class that had no weight has only a base value
                absent = np.setdiff1d(range(logits.shape[2]), target.learnt)
                logits[:, -1, absent] = target.decision(raw)[:, absent]
            return logits
        if target.link == "log":
            _lower_to(target.ceiling, parts)
            parts[:, -1] += np.log(target.scale)
        else:
            parts *= target.scale
            parts[:, -1] += target.centre
        return _as_outputs(target, parts)

    return _over_tiles(model, explainer, X, of_tile)


def _over_tiles(
    model: Model[Any],
    explainer: Explainer,
    X: Any,
    of_tile: Callable[[Table, dict[str, Any]], np.ndarray],
) -> np.ndarray:
    X = as_table_like(X)
    if 8 * X.shape[0] * X.shape[1] * explainer.n_outputs > MAX_BYTES:
        raise ValueError(
            f"The result is dense, and for X of shape {X.shape} it would need more memory "
            f"than the limit of {MAX_BYTES >> 30} GiB. Pass fewer rows at a time."
        )

    def of_chunk(chunk: Table) -> np.ndarray:
        tiles = explainer.tiles(chunk, explainer.inputs(chunk), X.shape[1])
        return np.concatenate([of_tile(*tile) for tile in tiles])

    return model.over_chunks(X, of_chunk)


def _lower_to(ceiling: np.ndarray, parts: np.ndarray) -> None:
    """Shrink the positive parts of the columns alike, so that no sum tops the ceiling."""
    parts[:, -1] = np.minimum(parts[:, -1], ceiling)
    excess = (parts.sum(axis=1, keepdims=True) - ceiling).clip(0)
    raising = parts[:, :-1].clip(0)
    parts[:, :-1] -= raising * excess / raising.sum(axis=1, keepdims=True).clip(1e-300)


def _as_outputs(target: Quantities, parts: np.ndarray) -> np.ndarray:
    return parts[..., 0] if target.flat else parts


def _as_logits(target: Classes, parts: np.ndarray) -> np.ndarray:
    """Turn parts of the networks' outputs into parts of ``decision_function``."""
    if target.multilabel:
        return parts
    logits = np.repeat(0 * parts[..., :1], len(target.classes), axis=2)
    logits[..., target.learnt[-parts.shape[2] :]] = parts
    return logits[..., 1] - logits[..., 0] if len(target.classes) == 2 else logits


def describe_networks(model: Model[Any]) -> tuple[Bunch, ...]:
    """Return the value of ``networks_``."""
    return tuple(
        Bunch(
            name=member.name,
            share=member.share,
            blocks=member.network.blocks,
            weights=_read_only(member.network.weights),
            links=_read_only(member.network.links),
            input_names=input_names(model, member.design),
        )
        for member in model.flattened[1].members
    )


def _read_only(array: np.ndarray) -> np.ndarray:
    return np.broadcast_to(array, array.shape)


def input_names(
    model: Model[Any], design: str, numbered: bool = True
) -> tuple[str, ...]:
    """Name a design's inputs. Unless ``numbered``, those of one quantity share a name."""
    names = ["bias"]
    for step in model.flattened[0].steps_of(design):
        counts = Counter[str]()
        for column, label in zip(step.columns.tolist(), step.labels, strict=True):
            name = model.schema.names[column] + label
            names.append(name + step.suffix.format(counts[name]) * numbered)
            counts[name] += 1
    return tuple(names)
