"""Collecting the nodes and constants of an ONNX graph."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
_OPSETS, _IR_VERSION = {"": 20, "ai.onnx.ml": 5}, 10


class Graph:
    """A value is a name. Wherever one is wanted, an array or a list stands for a constant."""

    def __init__(self, reserved: set[str]) -> None:
        self.proto = onnx.GraphProto(name="hedgerow")
        self._prefix, self._count = "v", 0
        while any(name.startswith(self._prefix) for name in reserved):
            self._prefix += "_"

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.nodes(operator, 1, *inputs, **attributes)[0]

    def nodes(self, operator: str, n_outputs: int, *inputs: Any, **attributes: Any) -> list[str]:
        outputs = [self._name() for _ in range(n_outputs)]
        for name, own in attributes.items():
            if isinstance(own, np.ndarray):
                attributes[name] = numpy_helper.from_array(own)
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        names = [own if isinstance(own, str) else self._constant(own) for own in inputs]
        self.proto.node.append(
            helper.make_node(operator, names, outputs, domain=domain, **attributes)
        )
        return outputs

    def add_input(self, name: str, element: int, meaning: str) -> None:
        self.proto.input.append(helper.make_tensor_value_info(name, element, ["rows"], meaning))

    def add_output(self, name: str, value: str, element: int, *widths: int) -> None:
        self.proto.node.append(helper.make_node("Identity", [value], [name]))
        self.proto.output.append(helper.make_tensor_value_info(name, element, ["rows", *widths]))

    def model(self, **fields: Any) -> onnx.ModelProto:
        """Without the nodes that no output needs."""
        needed, kept = {own.name for own in self.proto.output}, []
        for node in reversed(self.proto.node):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        constants = [own for own in self.proto.initializer if own.name in needed]
        graph = helper.make_graph(
            kept[::-1], self.proto.name, self.proto.input, self.proto.output, constants
        )
        opsets = [helper.make_opsetid(*own) for own in _OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, **fields)

    def _constant(self, values: Any) -> str:
        array = np.asarray(values)
        array = array.astype(object) if array.dtype.kind == "U" else array
        self.proto.initializer.append(numpy_helper.from_array(array, name := self._name()))
        return name

    def _name(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"
