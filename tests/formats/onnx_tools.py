"""Making small ONNX files, and running them in ONNX Runtime."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import ffnn

COMMAND = Path(os.environ.get("FFNN_BUILD_DIR", "build/release")) / "bin" / "ffnn"

onnxruntime.set_default_logger_severity(4)


def element_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """graph.Relu(x) adds a node and gives its output's name. Other operands become initializers."""

    def __init__(self, opset=18, ml_opset=2):
        self.opset, self.ml_opset = opset, ml_opset
        self.inputs, self.nodes, self.initializers = [], [], []

    def input(self, *shape, dtype=np.float32):
        name = f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return name

    def constant(self, value):
        """Python's floats become float32; NumPy arrays keep their type."""
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(np.float32)
        name = f"c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, op_type):
        def add(*operands, outputs=1, **attributes):
            inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
            names = [f"v{len(self.nodes)}" + f"_{i}" * (i > 0) for i in range(outputs)]
            domain = "ai.onnx.ml" if onnx.defs.has(op_type, "ai.onnx.ml") else ""
            attributes = {"name": f"n{len(self.nodes)}", "domain": domain, **attributes}
            self.nodes.append(helper.make_node(op_type, inputs, names, **attributes))
            return names if outputs > 1 else names[0]

        return add

    def model(self, *outputs):
        names = outputs or self.nodes[-1].output[:1]
        ports = [onnx.ValueInfoProto(name=name) for name in names]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ports, self.initializers)
        opsets = [
            helper.make_opsetid("", self.opset),
            helper.make_opsetid("ai.onnx.ml", self.ml_opset),
        ]
        if any(node.domain == "com.microsoft" for node in self.nodes):
            opsets.append(helper.make_opsetid("com.microsoft", 1))
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def body(self, name, inputs, build):
        """A graph for an attribute. `build` takes its inputs' names, and gives its outputs'."""
        outer, self.nodes = self.nodes, list(self.nodes)
        names = [f"{name}{i}" for i in range(len(inputs))]
        outputs = [self.Identity(value) for value in build(*names)]
        inner, self.nodes = self.nodes[len(outer) :], outer
        own = {value: f"{name}_{value}" for node in inner for value in node.output}
        for node in inner:
            node.input[:] = [own.get(value, value) for value in node.input]
            node.output[:] = [own[value] for value in node.output]
        ports = [helper.make_value_info(*pair) for pair in zip(names, inputs, strict=True)]
        results = [onnx.ValueInfoProto(name=own[value]) for value in outputs]
        return helper.make_graph(inner, name, ports, results)

    def load(self, *outputs):
        return ffnn.load(self.model(*outputs).SerializeToString(), threads=1)


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def side_by_side(arrays, rows):
    return np.hstack([np.reshape(array, (rows, -1)) for array in arrays]).astype(np.float32)


def run_in_onnx_runtime(data, *arrays):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(data, options)
    names = [port.name for port in session.get_inputs()]
    return session.run(None, dict(zip(names, arrays, strict=True)))


def optimize_in_onnx_runtime(data, level, folder):
    """The file that its optimiser saves at the level BASIC, EXTENDED or ALL."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = getattr(levels, f"ORT_ENABLE_{level}")
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    onnxruntime.InferenceSession(data, options)
    return (folder / "optimized.onnx").read_bytes()


def assert_saves_faithfully(model, x, tolerance=2e-5):
    """The checker accepts the saved file, ONNX Runtime agrees, and it reloads to the same bits."""
    data = model.to_bytes()
    onnx.checker.check_model(data, full_check=True)
    expected = model(x)
    types = [port.type.tensor_type.elem_type for port in onnx.load_from_string(data).graph.input]
    arrays = [
        x[:, port.columns].astype(helper.tensor_dtype_to_np_dtype(element))
        for port, element in zip(model.inputs, types, strict=True)
    ]
    outputs = run_in_onnx_runtime(data, *arrays)
    np.testing.assert_allclose(side_by_side(outputs, len(x)), expected, tolerance, tolerance)
    copy = ffnn.load(data, threads=1)
    assert copy(x).tobytes() == expected.tobytes()
    assert (copy.inputs, copy.outputs) == (model.inputs, model.outputs)
    return copy
