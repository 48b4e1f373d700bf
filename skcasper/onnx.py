"""Export to ONNX. Importing this module registers the estimators with skl2onnx.

The graph computes in float64, and casts its outputs to the type of its input.
"""

from __future__ import annotations

from functools import cache, singledispatch
from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx import update_registered_converter
from skl2onnx.algebra import onnx_ops
from skl2onnx.common import data_types
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

import skcasper

from ._engine.activations import LEAK
from ._engine.losses import MAX_EXPONENT
from ._features.base import Feature
from ._features.encoder import Encoder
from ._features.imputation import Imputed
from ._features.numbers import Filled, Gaps, Numbers, Standardised, Tails, Untouched
from ._features.shapes import PiecewiseLinear, Unskewed, Whitened
from ._model import Model

__all__: list[str] = []


class _Graph:
    """Makes operators by name, taking floats and float arrays as float64 constants."""

    def __init__(self, opset: int) -> None:
        self._opset = opset

    def __call__(self, name: str, *inputs: Any, **attributes: Any) -> Any:
        inputs = tuple(np.array([x]) if isinstance(x, float) else x for x in inputs)
        make = getattr(onnx_ops, f"Onnx{name}")
        return make(*inputs, op_version=self._opset, **attributes)

    def columns(self, X: Any, indices: np.ndarray) -> Any:
        return self("Gather", X, np.asarray(indices, np.int64), axis=1)

    def join(self, parts: list[Any]) -> Any:
        return self("Concat", *parts, axis=1)

    def clip(self, X: Any, low: Any, high: Any) -> Any:
        return self("Min", self("Max", X, low), high)


@singledispatch
def _feature(feature: Feature, op: _Graph, given: Any) -> Any:
    """Return a feature's outputs, given the table's numbers or its source's outputs."""
    raise NotImplementedError


@_feature.register
def _(feature: Untouched, op: _Graph, given: Any) -> Any:
    return given


@_feature.register
def _(feature: Numbers, op: _Graph, given: Any) -> Any:
    return op.columns(given, feature.slots)


@_feature.register
def _(feature: Gaps, op: _Graph, given: Any) -> Any:
    return op(
        "Cast", op("IsNaN", op.columns(given, feature.slots)), to=TensorProto.DOUBLE
    )


@_feature.register
def _(feature: Filled, op: _Graph, given: Any) -> Any:
    return op("Where", op("IsNaN", given), feature.means, given)


@_feature.register
def _(feature: Standardised, op: _Graph, given: Any) -> Any:
    values = op("Where", op("IsNaN", given), feature.centre, given)
    values = op.clip(values, feature.low, feature.high)
    return op("Div", op("Sub", values, feature.centre), feature.scale)


@_feature.register
def _(feature: Unskewed, op: _Graph, given: Any) -> Any:
    shifted = op("Mul", op("Sub", given, feature.pivot), feature.stretch)
    size = op("Log", op("Add", op("Abs", shifted), 1.0))
    shifted = op("Mul", op("Sign", shifted), size)
    return op("Div", op("Sub", shifted, feature.centre), feature.scale)


@_feature.register
def _(feature: PiecewiseLinear, op: _Graph, given: Any) -> Any:
    past = op("Sub", op.columns(given, feature.sources), feature.start)
    pieces = op.clip(op("Mul", past, feature.slope), 0.0, 1.0)
    return op("Mul", op("Sub", pieces, feature.mean), feature.height)


@_feature.register
def _(feature: Whitened, op: _Graph, given: Any) -> Any:
    return op("MatMul", given, feature.matrix)


@_feature.register
def _(feature: Imputed, op: _Graph, given: Any) -> Any:
    out, bounded = (
        given,
        op(
            "Where",
            op("IsNaN", given),
            given,
            op.clip(given, feature.low, feature.high),
        ),
    )
    for proxies, slope, intercept in zip(
        feature.proxies, feature.slope, feature.intercept, strict=True
    ):
        fill = op("Add", op("Mul", op.columns(bounded, proxies), slope), intercept)
        out = op("Where", op("IsNaN", out), fill, out)
    return out


@_feature.register
def _(feature: Tails, op: _Graph, given: Any) -> Any:
    past = op(
        "Mul",
        op("Sub", op.columns(given, feature.sources), feature.start),
        feature.slope,
    )
    return op.clip(op("Where", op("IsNaN", past), 0.0, past), 0.0, feature.height)


def _views(op: _Graph, encoder: Encoder, X: Any) -> dict[str, Any]:
    @cache
    def values(name: str) -> Any:
        step = encoder.steps[name]
        given = op.join(list(map(values, step.sources))) if step.sources else X
        return _feature(step.feature, op, given)

    one = op("Where", op("IsNaN", op.columns(X, np.array([0]))), 1.0, 1.0)
    return {"ones": one} | {
        name: op.join([one, *map(values, view.steps)])
        for name, view in encoder.views.items()
    }


def _activate(op: _Graph, name: str, z: Any) -> Any:
    if name in ("sigmoid", "logistic"):
        half = op("Mul", op("Tanh", op("Mul", z, 0.5)), 0.5)
        return half if name == "sigmoid" else op("Add", half, 0.5)
    if name in ("relu", "leaky_relu"):
        return op("Max", z, 0.0 if name == "relu" else op("Mul", z, LEAK))
    return op("Tanh", z) if name == "tanh" else z


def _raw(op: _Graph, model: Model[Any], X: Any) -> Any:
    """Return the raw scores, of shape (n_rows, n_outputs)."""
    views, committee = _views(op, model.encoder, X), model.stages[-1]
    one = views["ones"]
    raw = op("MatMul", one, committee.offset[None])
    for member in committee.members:
        network = member.network
        *spans, outputs = network.spans()
        for weights in network.weights.astype(float):
            sources = views[member.view]
            for span, (_, name) in zip(spans, network.blocks, strict=True):
                z = op(
                    "MatMul", sources, weights[: network.n_inputs + span.start, span]
                )
                sources = op.join([sources, _activate(op, name, z)])
            share = member.share / len(network)
            raw = op("Add", raw, op("MatMul", sources, weights[:, outputs] * share))
    return raw


def _classify(op: _Graph, model: Any, raw: Any, text: bool) -> tuple[Any, Any]:
    """Return the labels and the probabilities."""
    target, classes = model._model.target, model.classes_
    if target.multilabel:
        labels = op("Cast", op("Greater", raw, 0.0), to=TensorProto.INT64)
        return labels, _activate(op, "logistic", raw)
    if target.link == "logit":
        raw = op("MatMul", raw, np.array([[0.0, 1.0]]))
    proba = op(
        "MatMul", op("Softmax", raw, axis=1), np.eye(len(classes))[target.learnt]
    )
    index = op("ArgMax", proba, axis=1, keepdims=0)
    return op("Gather", classes.astype(object if text else np.int64), index), proba


def _has_text_labels(model: Any) -> bool:
    return model.classes_.dtype.kind in "OUS"


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, op = operator.raw_operator, _Graph(container.target_opset)
    target, outputs = model._model.target, operator.outputs
    X = op.join([op("Cast", part, to=TensorProto.DOUBLE) for part in operator.inputs])
    raw = _raw(op, model._model, X)
    if is_classifier(model):
        labels, values = _classify(op, model, raw, _has_text_labels(model))
        op("Identity", labels, output_names=outputs[:1]).add_to(scope, container)
    else:
        if target.link == "log":
            raw = op("Exp", op("Min", raw, np.minimum(target.ceiling, MAX_EXPONENT)))
        values = op("Add", op("Mul", raw, target.scale), target.centre)
    dtype = data_types.guess_proto_type(outputs[-1].type)
    op("Cast", values, to=dtype, output_names=outputs[-1:]).add_to(scope, container)


def _set_shapes(operator: Any) -> None:
    model, given = operator.raw_operator, operator.inputs[0].type
    check_is_fitted(model)
    schema, encoder = model._model.schema, model._model.encoder
    if names := [schema.names[category.column] for category in schema.categories]:
        raise NotImplementedError(
            f"The categorical columns {names} cannot be exported to ONNX. Encode them "
            "with a OneHotEncoder in a Pipeline, and fit again."
        )
    if any(view.sparse for view in encoder.views.values()):
        raise NotImplementedError(
            "A model fitted on a wide sparse table cannot be exported to ONNX. Reduce "
            "the table first, for instance with TruncatedSVD."
        )
    n_rows = operator.inputs[0].get_first_dimension()
    double = isinstance(given, data_types.DoubleTensorType)
    real = data_types.DoubleTensorType if double else data_types.FloatTensorType
    if not is_classifier(model):
        operator.outputs[0].type = real([n_rows, model.n_outputs_])
        return
    shape = [n_rows, len(model.classes_)]
    text = _has_text_labels(model)
    label = data_types.StringTensorType if text else data_types.Int64TensorType
    operator.outputs[0].type = label(
        shape if model._model.target.multilabel else [n_rows]
    )
    operator.outputs[1].type = real(shape)


def _parse(
    scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None
) -> Any:
    operator = scope.declare_local_operator(f"Skcasper{type(model).__name__}", model)
    operator.inputs = inputs
    for name in ("label", "probabilities") if is_classifier(model) else ("variable",):
        operator.outputs.append(scope.declare_local_variable(name, inputs[0].type))
    return operator.outputs


for _name in skcasper.__all__:
    update_registered_converter(
        getattr(skcasper, _name),
        f"Skcasper{_name}",
        _set_shapes,
        _convert,
        parser=_parse,
        # Probabilities are always a plain tensor, so there is no ZipMap to ask for.
        options={"zipmap": [False]},
    )
