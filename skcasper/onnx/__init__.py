"""Export to ONNX. Importing this package registers the estimators with skl2onnx.

The graph computes in float64, and casts its outputs to the type of its first
floating-point input, or to float32 if it has none.
"""

from __future__ import annotations

from typing import Any

from skl2onnx import update_registered_converter
from skl2onnx.common import data_types
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import Pipeline

import skcasper

from ._features import encode
from ._graph import Graph
from ._networks import classify, has_text_labels, raw_scores, regress
from ._table import GraphTable

__all__: list[str] = []

_REALS = data_types.FloatTensorType, data_types.DoubleTensorType


def _parse(
    scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None
) -> Any:
    operator = scope.declare_local_operator(f"Skcasper{type(model).__name__}", model)
    operator.inputs = inputs
    for name in ("label", "probabilities") if is_classifier(model) else ("variable",):
        operator.outputs.append(scope.declare_local_variable(name, inputs[0].type))
    return operator.outputs


def _set_shapes(operator: Any) -> None:
    target = operator.raw_operator._fitted_model().target
    outputs = operator.outputs
    n_rows = operator.inputs[0].get_first_dimension()
    types = (type(variable.type) for variable in operator.inputs)
    real = next((kind for kind in types if kind in _REALS), _REALS[0])
    if not is_classifier(operator.raw_operator):
        outputs[0].type = real([n_rows, len(target.scale)])
        return
    shape = [n_rows, len(target.classes)]
    text = has_text_labels(target)
    label = data_types.StringTensorType if text else data_types.Int64TensorType
    outputs[0].type = label(shape if target.multilabel else [n_rows])
    outputs[1].type = real(shape)


def _unwrapped(model: Any) -> Any:
    """Return the estimator that predicts for a pipeline or a search."""
    if isinstance(model, Pipeline):
        return _unwrapped(model[-1])
    return (
        _unwrapped(model.best_estimator_)
        if hasattr(model, "best_estimator_")
        else model
    )


def _wants_raw_scores(estimator: Any, scope: Any, container: Any) -> bool:
    """Say whether the option is set, or a calibrator reads the estimator.

    A calibrator sets the option, but skl2onnx loses it in a pipeline or a search.
    """
    return container.get_options(estimator, {"raw_scores": False})["raw_scores"] or any(
        _unwrapped(calibrated.estimator) is estimator
        for operator in scope.operators.values()
        if isinstance(operator.raw_operator, CalibratedClassifierCV)
        for calibrated in operator.raw_operator.calibrated_classifiers_
    )


def _convert(scope: Any, operator: Any, container: Any) -> None:
    estimator = operator.raw_operator
    op = Graph(scope, container)
    model = estimator._fitted_model()
    outputs = operator.outputs
    table = GraphTable(op, model.schema, operator.inputs)
    committee = model.stages[-1]
    views = encode(op, model.encoder, table, committee.views)
    raw = raw_scores(op, committee, views, table.ones)
    if is_classifier(estimator):
        decision = _wants_raw_scores(estimator, scope, container)
        labels, values = classify(op, model.target, raw, decision)
        op("Identity", labels, outputs=[outputs[0].full_name])
    else:
        values = regress(op, model.target, raw)
    dtype = data_types.guess_proto_type(outputs[-1].type)
    op("Cast", values, to=dtype, outputs=[outputs[-1].full_name])


for _name in skcasper.__all__:
    update_registered_converter(
        getattr(skcasper, _name),
        f"Skcasper{_name}",
        _set_shapes,
        _convert,
        parser=_parse,
        # Probabilities are always a plain tensor, so there is no ZipMap to ask for.
        options={"zipmap": [False], "raw_scores": [False, True]},
    )
