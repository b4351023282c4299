"""A model as an ONNX graph of standard operators in double precision.

A number for each row is a tensor (rows, 1), and one for each atom is (rows, p); broadcasting joins the two.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sbo.exchange.equations import write_predictions
from sbo.exchange.target import Operand, Operation, Target, Value, Vector
from sbo.surrogate.outline import Outline

# Those of ONNX 1.8 (2020), so that old runtimes open the file too.
_OPSET, _IR_VERSION = 13, 7
_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}


def onnx_graph(outline: Outline, name: str) -> bytes:
    target = _Onnx()
    write_predictions(target, outline)
    outputs = target.outputs()
    target.nodes.append(helper.make_node("Add", [outputs.code, _nan_if_invalid(target, outline).code], ["y"]))
    graph = helper.make_graph(
        target.nodes,
        name,
        [helper.make_tensor_value_info("x", TensorProto.DOUBLE, ["rows", len(outline.inputs)])],
        [helper.make_tensor_value_info("y", TensorProto.DOUBLE, ["rows", len(outline.outputs)])],
        target.constants,
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(graph, producer_name="sbo", ir_version=_IR_VERSION, opset_imports=opsets)
    metadata = {
        "inputs": [column.name for column in outline.inputs],
        "outputs": [output.name for output in outline.outputs],
        "categories": {
            column.name: list(map(str, column.categories)) for column in outline.inputs if column.categories
        },
    }
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return model.SerializeToString()


def _nan_if_invalid(target: Target, outline: Outline) -> Value:
    """0, or NaN for a row with an input that is not finite or not the code of a category. A graph cannot raise."""
    valid = target.number(1)
    for index, column in enumerate(outline.inputs):
        x = target.input(index)
        codes = [x.apply("==", code) for code in range(len(column.categories))]
        valid *= sum(codes[1:], codes[0]) if codes else (x - x).apply("==", 0)
    return target.number(0) / valid


class _Onnx(Target):
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._outputs: list[tuple[Value, np.ndarray]] = []
        self._constant_names: dict[tuple[Any, ...], str] = {}

    def input(self, column: int) -> Value:
        return self._gather("x", np.array([column]))

    def number(self, number: float) -> Value:
        return Value(self, self._constant(np.array([[number]])))

    def apply(self, operation: Operation, *operands: Operand) -> Value:
        codes = [item.code if isinstance(item, Value) else self._constant(np.atleast_2d(item)) for item in operands]
        if operation == "==":
            return self._node("Cast", self._node("Equal", *codes).code, to=TensorProto.DOUBLE)
        return self._node(_OPERATORS.get(operation, operation.capitalize()), *codes)

    def vector(self, entries: Sequence[Value]) -> Vector:
        # Concat does not broadcast, and an entry that is a constant has one row.
        shape = self._node("Shape", self.input(0).code).code
        columns = [self._node("Expand", entry.code, shape).code for entry in entries]
        return Vector(self._node("Concat", *columns, axis=1).code, len(entries))

    def collect(self, atoms: Value, count: int) -> Vector:
        return Vector(atoms.code, count)

    def pick(self, vector: Vector, indices: np.ndarray) -> Value:
        return self._gather(vector.code, indices)

    def fold(self, step: Callable[..., Value], vector: Vector, *tables: np.ndarray) -> Value:
        # Unrolled: a tensor (rows, p, size) would need `size` times the memory.
        total = self.number(0)
        for index in range(vector.size):
            entries = [Value(self, self._constant(np.atleast_2d(table[..., index]))) for table in tables]
            total = step(total, self._gather(vector.code, np.array([index])), *entries)
        return total

    def dot(self, vector: Vector, table: np.ndarray) -> Value:
        return self._node("MatMul", vector.code, self._constant(table.T))

    def weighted_sum(self, atoms: Value, weights: np.ndarray) -> Value:
        return self._node("ReduceSum", (atoms * weights).code, self._constant(np.array([1]), np.int64))

    def output(self, value: Value, columns: np.ndarray) -> None:
        self._outputs.append((value, columns))

    def outputs(self) -> Value:
        """All that `output` was given, (rows, outputs)."""
        values, columns = zip(*self._outputs, strict=True)
        return self.pick(self.vector(values), np.argsort(np.concatenate(columns)))

    def _gather(self, code: str, indices: np.ndarray) -> Value:
        return self._node("Gather", code, self._constant(indices, np.int64), axis=1)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> Value:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return Value(self, name)

    def _constant(self, array: np.ndarray, kind: type = np.float64) -> str:
        array = array.astype(kind)
        key = (kind, array.shape, array.tobytes())
        if key not in self._constant_names:
            self._constant_names[key] = f"c{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._constant_names[key]))
        return self._constant_names[key]
