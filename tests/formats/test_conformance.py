"""ONNX's own test cases, from Debian's libonnx-testdata.

Every input but the first becomes an initializer. Each case is tried as it is and, where that keeps
its meaning, with its leading axes flattened into rows or as one row of a batch. If it loads, it
must give the right answer. Those in conformance_cases_that_load.txt must load.
To write that list again, run this file with Python.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import ffnn

DATA = Path("/usr/share/libonnx-testdata/data")
CASES = sorted(DATA.glob("*/*/model.onnx"))
LIST = Path(__file__).with_name("conformance_cases_that_load.txt")
MUST_LOAD = set(LIST.read_text().split())
BROADCASTING = {"Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Sum", "Mean", "Mod", "PRelu"}
BROADCASTING |= {"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "And", "Or", "Where"}

pytestmark = pytest.mark.skipif(not CASES, reason="libonnx-testdata is not installed")


def read_case(path):
    """The model with one input and one output, that input, and that output."""
    model = onnx.load(path)
    graph = model.graph
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in stored]
    if not inputs or not all(p.type.HasField("tensor_type") for p in [*inputs, graph.output[0]]):
        return None
    folder = path.parent / "test_data_set_0"
    for index, port in enumerate(inputs[1:], 1):
        graph.initializer.append(onnx.load_tensor(folder / f"input_{index}.pb"))
        graph.initializer[-1].name = port.name
        graph.initializer[-1].data_type = port.type.tensor_type.elem_type
    del graph.output[1:]
    tensors = [onnx.load_tensor(folder / name) for name in ("input_0.pb", "output_0.pb")]
    for tensor, port in zip(tensors, (inputs[0], graph.output[0]), strict=True):
        tensor.data_type = port.type.tensor_type.elem_type  # bfloat16 is stored as uint16
    return model, inputs[0], tensors


def attempts(model, port, shape):
    """Each model that loads."""
    nodes = model.graph.node
    # ffnn quantises each row on its own, so such a case is one row.
    shapes = [("rows", *shape) if nodes[0].op_type == "DynamicQuantizeLinear" else shape]
    if len(nodes) == 1 and acts_on_last_axis(model, nodes[0], len(shape)):
        shapes.append(("rows", shape[-1]))
    if all(node.op_type in BROADCASTING for node in nodes) and model.opset_import[0].version > 6:
        shapes.append(("rows", *shape))
    for declared in shapes:
        for attribute in nodes[0].attribute if declared is not shape else []:
            attribute.i = -1 if attribute.name == "axis" else attribute.i
        port.type.CopyFrom(
            onnx.helper.make_tensor_type_proto(port.type.tensor_type.elem_type, declared)
        )
        try:
            yield ffnn.load(model.SerializeToString(), threads=1)
        except (ffnn.UnsupportedError, ffnn.FormatError):
            continue


def acts_on_last_axis(model, node, rank):
    axis = next((a.i for a in node.attribute if a.name == "axis"), -1)
    is_known = node.op_type in ("Softmax", "LogSoftmax", "LayerNormalization")
    return is_known and axis in (-1, rank - 1) and model.opset_import[0].version >= 13


def check(loaded, last_operator, x, expected):
    rows = x.astype(str if x.dtype == object else np.float32).reshape(-1, loaded.input_width)
    is_label = last_operator == "ArgMax" and loaded.classes_ is not None
    actual = loaded.predict(rows) if is_label else loaded(rows)
    if actual.size != expected.size:  # a constant, such as a shape, is the same in every row
        expected = np.tile(expected.ravel(), len(rows))
    # ffnn's float32 results lack the rounding of a 16-bit output.
    tolerance = {"float16": 2**-10, "bfloat16": 2**-7}.get(expected.dtype.name, 2e-5)
    np.testing.assert_allclose(actual.ravel(), expected.ravel().astype("f4"), tolerance, tolerance)


def name_of(path):
    return f"{path.parts[-3]}/{path.parts[-2]}"


def loads_and_is_right(path):
    case = path.with_name("test_data_set_0").exists() and read_case(path)
    loads = False
    if case:
        model, port, tensors = case
        for loaded in attempts(model, port, tuple(tensors[0].dims)):
            x, expected = map(numpy_helper.to_array, tensors)
            operator = model.graph.node[-1].op_type
            # ONNX 1.17 stored answers that wrap around, where the operator must saturate.
            if operator == "QLinearMatMul" and expected.dtype == np.int8:
                (expected,) = ReferenceEvaluator(model).run(None, {port.name: x})
            check(loaded, operator, x, expected)
            loads = True
    return loads


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize("path", CASES, ids=name_of)
def test_case_is_right_or_refused(path):
    assert loads_and_is_right(path) or name_of(path) not in MUST_LOAD


def test_the_cases_that_must_load_are_there():
    # Another release of the data may have dropped a few.
    assert len(MUST_LOAD & set(map(name_of, CASES))) > 0.9 * len(MUST_LOAD)


if __name__ == "__main__":
    assert CASES, "libonnx-testdata is not installed"
    LIST.write_text("".join(f"{name_of(path)}\n" for path in CASES if loads_and_is_right(path)))
