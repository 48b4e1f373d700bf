"""Register the estimators with skl2onnx, which can then convert pipelines of them."""

from typing import Any

from onnx import TensorProto
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

import skcasper

from ._graph import DOUBLE, INT64, ML_OPSET, STRING, Graph, Tensor
from ._networks import add_model, output_tensors

_OUTPUT_TYPES: dict[int, Any] = {
    TensorProto.FLOAT: data_types.FloatTensorType,
    DOUBLE: data_types.DoubleTensorType,
    INT64: data_types.Int64TensorType,
    STRING: data_types.StringTensorType,
}


def _tensors(variables: Any) -> list[Tensor]:
    types = (variable.type.to_onnx_type().tensor_type for variable in variables)
    return [
        Tensor(
            variable.full_name, kind.elem_type, variable.type.shape, variable.raw_name
        )
        for variable, kind in zip(variables, types, strict=True)
    ]


def _parse(
    scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None
) -> Any:
    operator = scope.declare_local_operator(f"Skcasper{type(model).__name__}", model)
    operator.inputs = inputs
    for name in ("label", "probabilities") if is_classifier(model) else ("variable",):
        operator.outputs.append(scope.declare_local_variable(name, inputs[0].type))
    return operator.outputs


def _set_shapes(operator: Any) -> None:
    model = operator.raw_operator._fitted_model()
    n_rows = operator.inputs[0].get_first_dimension()
    tensors = output_tensors(model, _tensors(operator.inputs), n_rows)
    for variable, tensor in zip(operator.outputs, tensors, strict=True):
        variable.type = _OUTPUT_TYPES[tensor.dtype](tensor.shape)


def _unwrapped(model: Any) -> Any:
    """Return the estimator that predicts for a pipeline or a search."""
    if isinstance(model, Pipeline):
        return _unwrapped(model[-1])
    if isinstance(model, FrozenEstimator):
        return _unwrapped(model.estimator)
    if hasattr(model, "best_estimator_"):
        return _unwrapped(model.best_estimator_)
    return model


def _wanted_scores(estimator: Any, scope: Any, container: Any) -> str:
    """Name a classifier's scores: those that a calibrator reads, or that are asked for.

    skl2onnx would hand a calibrator the decision function, which it was not fitted on.
    """
    for operator in scope.operators.values():
        calibrator = operator.raw_operator
        if isinstance(calibrator, CalibratedClassifierCV) and any(
            _unwrapped(own.estimator) is estimator
            for own in calibrator.calibrated_classifiers_
        ):
            return calibrator.method
    raw = container.get_options(estimator, {"raw_scores": False})["raw_scores"]
    return "decision" if raw else "probabilities"


def _convert(scope: Any, operator: Any, container: Any) -> None:
    # skl2onnx's operator classes would walk every path, and each block doubles those.
    estimator = operator.raw_operator
    op = Graph(container.target_opset, scope.get_unique_variable_name)
    inputs, outputs = _tensors(operator.inputs), _tensors(operator.outputs)
    scores = _wanted_scores(estimator, scope, container)
    add_model(op, estimator._fitted_model(), inputs, outputs, scores)
    for tensor in op.initializers:
        content = list(tensor.string_data) if tensor.data_type == STRING else tensor
        container.add_initializer(tensor.name, tensor.data_type, tensor.dims, content)
    for kind, sources, results, attributes in op.nodes:
        if domain := attributes.pop("domain", ""):
            attributes |= {"op_domain": domain, "op_version": ML_OPSET}
        name = scope.get_unique_operator_name(f"{kind}_{results[0]}")
        container.add_node(kind, sources, results, name=name, **attributes)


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
