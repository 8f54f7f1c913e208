"""Functions that a file defines for itself."""

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper
from onnx_tools import Graph, numbers

import ffnn

X = numbers(5, 4)
W = numbers(4, 3, seed=1)


def node(op_type, inputs, output, references=(), **attributes):
    """A lower-case type is a call. `references` maps float attributes to the caller's."""
    made = helper.make_node(
        op_type, inputs, [output], domain="local" * op_type.islower(), **attributes
    )
    for name, outer in dict(references).items():
        made.attribute.add(name=name, ref_attr_name=outer, type=AttributeProto.FLOAT)
    return made


def function(name, inputs, *nodes, opset=18, **options):
    imports = [helper.make_opsetid("", opset)]
    return helper.make_function("local", name, inputs, nodes[-1].output, nodes, imports, **options)


def load(g, *functions):
    model = g.model()
    model.functions.extend(functions)
    return ffnn.load(model.SerializeToString(), threads=1)


def test_calls_nest_and_pass_on_attributes_and_absent_inputs():
    leaky = function("leaky", ["x"], node("LeakyRelu", ["x"], "y", {"alpha": "leak"}))
    layer = function(
        "layer",
        ["x", "w", "b"],
        node("Gemm", ["x", "w", "b"], "v0", {"alpha": "gain"}),
        node("leaky", ["v0"], "y", {"leak": "slope"}),
        attribute_protos=[helper.make_attribute("gain", 2.0)],
    )
    g = Graph()
    x = g.input("rows", 4)
    given = g.layer(x, W, W[0], domain="local", gain=3.0, slope=0.5)
    g.Concat(given, g.layer(x, W, domain="local"), axis=1)
    first, second = 3 * X @ W + W[0], 2 * X @ W
    expected = np.c_[np.maximum(first, first / 2), np.maximum(second, second / 100)]
    np.testing.assert_allclose(load(g, leaky, layer)(X), expected, 1e-5, 1e-5)


def test_a_function_has_its_own_opset():
    g = Graph()
    g.old(g.Reshape(g.input("rows", 4), [0, 2, 2]), domain="local")
    model = load(g, function("old", ["x"], node("Softmax", ["x"], "y"), opset=11))
    np.testing.assert_allclose(model(X), np.exp(X) / np.exp(X).sum(1, keepdims=True), 1e-5)


def doubling(level):
    inner = f"f{level + 1}" if level < 20 else "Identity"
    return function(f"f{level}", ["x"], node(inner, ["x"], "t"), node(inner, ["t"], "y"))


FAULTS = {
    r"node 'n0' \(f0\): .* \(Det\): this operator": [
        function("f0", ["x"], node("Det", ["x"], "y"))
    ],
    "makes its input 'x0'": [function("f0", ["x"], node("Relu", ["x0"], "y"))],
    "more inputs or outputs": [function("f0", [], node("Constant", [], "y", value_int=1))],
    "two functions are named 'f0'": [doubling(0), doubling(0)],
    "limit of 24 levels": [function("f0", ["x"], node("f0", ["x"], "y"))],
    "limit of 100,000|limit on memory": [doubling(level) for level in range(21)],
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_function_is_refused(message):
    g = Graph()
    g.f0(g.input("rows", 4), domain="local")
    with pytest.raises((ffnn.FormatError, ffnn.UnsupportedError), match=message):
        load(g, *FAULTS[message])


def branch(*nodes):
    result = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    return helper.make_graph(nodes, "branch", [], [result])


@pytest.mark.parametrize("outer_comes_first", [False, True])
def test_a_name_in_a_branch_stays_there(outer_comes_first):
    g = Graph()
    x = g.input("rows", 2)
    negated = branch(helper.make_node("Neg", [x], ["t"]))
    outer = helper.make_node("Exp", [x], ["t"])
    g.nodes += [outer] * outer_comes_first
    chosen = g.If(True, then_branch=negated, else_branch=negated)
    g.nodes += [outer] * (not outer_comes_first)
    g.Add(chosen, "t")
    np.testing.assert_allclose(g.load()([1, 2]), [np.exp([1, 2]) - [1, 2]], 1e-6)


def test_a_name_from_a_branch_is_unknown_outside_it():
    g = Graph()
    negated = branch(helper.make_node("Neg", [g.input("rows", 2)], ["t"]))
    g.Add(g.If(True, then_branch=negated, else_branch=negated), "t")
    with pytest.raises(ffnn.FormatError, match="no earlier node makes its input 't'"):
        g.load()
