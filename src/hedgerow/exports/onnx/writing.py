"""A whole pipeline as an ONNX file."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

import hedgerow
from hedgerow.errors import HedgerowError
from hedgerow.exports.lowering import Lowering
from hedgerow.exports.onnx.graph import Graph
from hedgerow.exports.onnx.target import OnnxTarget
from hedgerow.models.pipeline import Pipeline, plain_labels

_MOST_BYTES = 2**31 - 1  # of a protocol buffer


def onnx_bytes(pipeline: Pipeline) -> bytes:
    schema, outcome = pipeline.schema, pipeline.outcome
    inputs = {schema.column(index).name for index in range(schema.n_inputs)}
    if "" in inputs:
        raise HedgerowError("An ONNX input needs a name, and one column has none. Name it.")
    graph = Graph(inputs)
    target, facts = OnnxTarget(schema, graph), {}

    def name(stem: str, index: int) -> str:
        free = stem + outcome.suffix(index)
        while free in inputs:
            free = f"output_{free}"
        return free

    for index, (answers, chosen) in enumerate(Lowering(pipeline, target).outputs()):
        if chosen is None:
            graph.add_output(name("prediction", index), target.flat(answers), TensorProto.DOUBLE)
            continue
        labels = _tensor(plain_labels(outcome.classes[index]))
        element = helper.np_dtype_to_tensor_dtype(labels.dtype)
        graph.add_output(name("prediction", index), target.pick(chosen, labels), element)
        graph.add_output(
            name("probabilities", index), answers.handle, TensorProto.DOUBLE, answers.width
        )
        facts[f"classes{outcome.suffix(index)}"] = json.dumps(labels.tolist())
    model = graph.model(producer_name="hedgerow", producer_version=hedgerow.__version__)
    helper.set_model_props(model, facts)
    if model.ByteSize() > _MOST_BYTES:
        raise HedgerowError("An ONNX file holds at most 2 GB. Train again with --keep boosting.")
    return bytes(model.SerializeToString())


def _tensor(labels: list[Any]) -> NDArray[Any]:
    return np.array(labels, object if isinstance(labels[0], str) else None)
