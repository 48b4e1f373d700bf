"""A whole model: its networks, and the way from their raw scores to predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto

from .._data.targets import ABSENT_GAP, Classes, Quantities
from .._engine.activations import LEAK
from .._engine.ensemble import Ensemble, Member
from .._engine.losses import MAX_EXPONENT
from .._model import Model
from ._features import encode
from ._graph import DOUBLE, INT64, STRING, Graph, Tensor
from ._table import GraphTable


def _sigmoid(op: Graph, z: str) -> str:
    return op("Mul", op("Tanh", op("Mul", z, 0.5)), 0.5)


ACTIVATIONS: dict[str, Callable[[Graph, str], str]] = {
    "identity": lambda op, z: z,
    "logistic": lambda op, z: op("Add", _sigmoid(op, z), 0.5),
    "sigmoid": _sigmoid,
    "tanh": lambda op, z: op("Tanh", z),
    "relu": lambda op, z: op("Max", z, 0.0),
    "leaky_relu": lambda op, z: op("Max", z, op("Mul", z, LEAK)),
}
INVERSE_LINKS: dict[str, Callable[[Graph, str], str]] = {
    "identity": lambda op, raw: raw,
    "log": lambda op, raw: op("Exp", op("Min", raw, MAX_EXPONENT)),
}


def output_tensors(
    model: Model[Any], inputs: list[Tensor], n_rows: Any
) -> list[Tensor]:
    """Describe the outputs of a model's graph."""
    reals = (x.dtype for x in inputs if x.dtype in (TensorProto.FLOAT, DOUBLE))
    real, target = next(reals, TensorProto.FLOAT), model.target
    if isinstance(target, Quantities):
        return [Tensor("variable", real, [n_rows, target.n_outputs])]
    shape = [n_rows, len(target.classes)]
    label = STRING if has_text_labels(target) else INT64
    return [
        Tensor("label", label, shape if target.multilabel else [n_rows]),
        Tensor("probabilities", real, shape),
    ]


def add_model(
    op: Graph,
    model: Model[Any],
    inputs: list[Tensor],
    outputs: list[Tensor],
    scores: str,
) -> None:
    """Add the nodes from the inputs to the outputs. ``scores`` is as in `classify`."""
    table = GraphTable(op, model.schema, inputs)
    encoder, ensemble = model.flattened
    designs = encode(op, encoder, table, ensemble.designs)
    raw = raw_scores(op, ensemble, designs, table.ones)
    if isinstance(model.target, Quantities):
        values = regress(op, model.target, raw)
    else:
        labels, values = classify(op, model.target, raw, scores)
        op("Identity", labels, outputs=[outputs[0].name])
    op("Cast", values, to=outputs[-1].dtype, outputs=[outputs[-1].name])


def raw_scores(
    op: Graph, ensemble: Ensemble, designs: dict[str, str], ones: str
) -> str:
    """Return the raw scores, of shape (n_rows, n_outputs)."""
    raw = op("Mul", ones, ensemble.offset)
    for member in ensemble.members:
        scores = op(
            "Transpose", _scores(op, member, designs[member.design]), perm=[1, 2, 0]
        )
        shares = np.full(len(member.network), member.share / len(member.network))
        raw = op("Add", raw, op("MatMul", scores, shares))
    return raw


def _scores(op: Graph, member: Member, X: str) -> str:
    """Return each network's raw scores, of shape (n_networks, n_rows, n_outputs)."""
    network, hidden = member.network, None
    from_inputs, from_hidden = np.split(network.weights, [network.n_inputs], axis=1)

    def summed(units: slice) -> str:
        z = op("MatMul", X, from_inputs[..., units])
        if hidden is None:
            return z
        return op("Add", z, op("MatMul", hidden, from_hidden[:, : units.start, units]))

    *spans, outputs = network.spans()
    for units, (_, activation) in zip(spans, network.blocks, strict=True):
        block = ACTIVATIONS[activation](op, summed(units))
        hidden = block if hidden is None else op.join([hidden, block], axis=2)
    return summed(outputs)


def regress(op: Graph, target: Quantities, raw: str) -> str:
    """Return the predictions, of shape (n_rows, n_outputs)."""
    values = INVERSE_LINKS[target.link](op, op("Min", raw, target.ceiling))
    return op("Add", op("Mul", values, target.scale), target.centre)


def has_text_labels(target: Classes) -> bool:
    return isinstance(target.classes[0], str | bytes)


def classify(op: Graph, target: Classes, raw: str, scores: str) -> tuple[str, str]:
    """Return the labels, and the scores of this name.

    Those are "probabilities", "decision", or what ``CalibratedClassifierCV`` makes of the
    probabilities for one of its methods: "sigmoid", "temperature" or "isotonic".
    """
    if target.multilabel:
        labels = op.cast(op("Greater", raw, 0.0), INT64)
        return labels, raw if scores == "decision" else ACTIVATIONS["logistic"](op, raw)
    logits = _logits(op, target, raw)
    classes = target.classes.astype(object if has_text_labels(target) else np.int64)
    labels = op("Gather", classes, op("ArgMax", logits, axis=1, keepdims=0))
    if scores == "decision":
        if len(classes) == 2:  # skl2onnx expects the log odds of each
            return labels, op("MatMul", logits, np.array([[1.0, -1.0], [-1.0, 1.0]]))
        return labels, logits
    proba = op("Softmax", logits, axis=1)
    if scores in ("probabilities", "isotonic"):
        return labels, proba
    eps = np.finfo(float).eps
    proba = op("Min", op("Max", proba, eps), 1 - eps)
    if scores == "sigmoid":
        return labels, op("Log", op("Div", proba, op("Sub", 1.0, proba)))
    centring = np.eye(len(classes)) - 1 / len(classes)
    return labels, op("MatMul", op("Log", proba), centring)


def _logits(op: Graph, target: Classes, raw: str) -> str:
    """Return a column per class, given one per output of the networks."""
    if target.link == "logit":
        raw = op("Mul", raw, np.array([0.0, 1.0]))
    n_learnt = len(target.learnt)
    if n_learnt == len(target.classes):
        return raw
    least = op("Min", *(op.columns(raw, [place]) for place in range(n_learnt)))
    places = np.full(len(target.classes), n_learnt)
    places[target.learnt] = np.arange(n_learnt)
    return op.columns(op.join([raw, op("Sub", least, ABSENT_GAP)]), places)
