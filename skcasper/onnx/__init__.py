"""Export to ONNX. Importing this package also teaches skl2onnx our estimators.

The graph computes in float64, and casts its outputs to the type of its first
floating-point input, or to float32 if it has none.
"""

from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from onnx import ModelProto, helper

from .. import __version__
from .._estimators.base import BaseCasper
from .._table.frames import as_table_like
from .._table.numbers import Template
from .._table.schema import Schema
from ._graph import DOUBLE, ML_OPSET, STRING, STRING_OPSET, Graph, Tensor
from ._levels import unnumbered
from ._networks import add_model, output_tensors

# skl2onnx is optional.
with suppress(ImportError):
    from . import _skl2onnx  # noqa: F401

__all__ = ["to_onnx"]


def to_onnx(
    estimator: Any,
    X: Any = None,
    *,
    target_opset: int = STRING_OPSET,
    raw_scores: bool = False,
) -> ModelProto:
    """Convert a fitted estimator. This needs the ``onnx`` package alone.

    Parameters
    ----------
    estimator : estimator
        A fitted skcasper estimator. For a pipeline, use skl2onnx.
    X : array or data frame, default=None
        Rows whose columns and types the graph's inputs get. With None, each column seen in
        ``fit`` is an input of its name and of shape (n_rows, 1): strings for words, and
        float64 for all else. Nameless numbers are one float64 input, ``"X"``.
    target_opset : int, default=20
        The version of ONNX's operators, from 12.
    raw_scores : bool, default=False
        Whether a classifier returns ``decision_function`` in place of probabilities.

    Returns
    -------
    graph : onnx.ModelProto
        Its outputs are ``"variable"``, or ``"label"`` and ``"probabilities"``.
    """
    if not isinstance(estimator, BaseCasper):
        raise TypeError(
            f"Expected a skcasper estimator, got {type(estimator).__name__}. From a search "
            "pass its best_estimator_, and convert a Pipeline with skl2onnx."
        )
    model = estimator._fitted_model()
    inputs = _default_inputs(model.schema) if X is None else _inputs_like(X)
    taken = {tensor.name for tensor in inputs}

    def unique(name: str) -> str:
        return unique(f"{name}_") if name in taken else name

    op = Graph(target_opset, unique)
    outputs = output_tensors(model, inputs, None)
    outputs = [tensor._replace(name=unique(tensor.name)) for tensor in outputs]
    add_model(op, model, inputs, outputs, "decision" if raw_scores else "probabilities")
    graph = helper.make_graph(
        [helper.make_node(*node[:-1], **node[-1]) for node in op.nodes],
        type(estimator).__name__,
        [helper.make_tensor_value_info(*tensor[:3]) for tensor in inputs],
        [helper.make_tensor_value_info(*tensor[:3]) for tensor in outputs],
        op.initializers,
    )
    opsets = {"": target_opset, "ai.onnx.ml": ML_OPSET}
    return helper.make_model_gen_version(
        graph,
        producer_name="skcasper",
        producer_version=__version__,
        opset_imports=[helper.make_opsetid(*pair) for pair in opsets.items()],
    )


def _default_inputs(schema: Schema) -> list[Tensor]:
    numbers = set(schema.number_columns.tolist())
    coded = {category.column: category for category in schema.categories}
    numbers -= {
        schema.number_columns[index]
        for index, found in schema.formats.items()
        if isinstance(found, Template)
    }

    def holds_words(j: int) -> bool:
        if j in coded and not coded[j].partial and j not in schema.text_columns:
            return bool(unnumbered(coded[j])) or not (j in numbers or coded[j].levels)
        return j not in numbers

    words = list(map(holds_words, range(len(schema.names))))
    if not (schema.named or any(words)):
        return [Tensor("X", DOUBLE, [None, len(words)])]
    pairs = zip(schema.names, words, strict=True)
    return [Tensor(name, STRING if word else DOUBLE, [None, 1]) for name, word in pairs]


def _inputs_like(X: Any) -> list[Tensor]:
    def element_type(dtype: np.dtype) -> int:
        if dtype.kind in "OSUT":
            return STRING
        return DOUBLE if dtype.kind in "mM" else helper.np_dtype_to_tensor_dtype(dtype)

    X = as_table_like(X)
    if not isinstance(X, nw.DataFrame):
        return [Tensor("X", element_type(X.dtype), [None, X.shape[1]])]
    return [
        Tensor(str(column.name), element_type(column.to_numpy().dtype), [None, 1])
        for column in X[:1].iter_columns()
    ]
