"""Writes ONNX nodes, for the steps before and after the networks."""

import itertools
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names = (f"regsweep/{number}" for number in itertools.count())

    def op(self, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its output. Inputs are names, or else constants."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = next(self._names)
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def name(self, value: str, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))

    def _constant(self, value: Any) -> str:
        name = next(self._names)
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
