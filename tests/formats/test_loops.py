"""Loops and sequences. tests/frameworks has EmbeddingBag from each exporter."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_tools import Graph, assert_saves_faithfully, numbers, run_in_onnx_runtime, side_by_side

import ffnn

REAL = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
COUNTERS = [helper.make_tensor_type_proto(t, []) for t in (TensorProto.INT64, TensorProto.BOOL)]
ROWS = 7
X, W = numbers(ROWS, 6), numbers(6, 6, seed=1)


def assert_agrees(g, *outputs):
    expected = run_in_onnx_runtime(g.model(*outputs).SerializeToString(), X)
    model = g.load(*outputs)
    np.testing.assert_allclose(model(X), side_by_side(expected, ROWS), 2e-5, 2e-5)
    assert_saves_faithfully(model, X)


def real(g, x):
    return g.Cast(x, to=TensorProto.FLOAT)


def test_a_loop_of_known_length_is_unrolled():
    g = Graph()

    def layer(i, _, x):
        y = g.Tanh(g.Add(g.MatMul(x, W), real(g, i)))
        return g.Less(i, 2), y, y

    body = g.body("layer", [*COUNTERS, REAL], layer)
    last, each = g.Loop(9, True, g.input("rows", 6), body=body, outputs=2)
    assert_agrees(g, last, g.Transpose(each, perm=[1, 0, 2]))


def test_a_map_over_a_fixed_list():
    g = Graph()
    x = g.input("rows", 6)
    parts, scales = g.SplitToSequence(x, [1, 2, 3], axis=1), g.SequenceConstruct(2.0, 3.0, 4.0)
    body = g.body("map", [REAL] * 3, lambda a, b, c: [g.Mul(g.Sin(a), b), g.Add(c, b)])
    for port in body.output:
        port.type.CopyFrom(REAL)
    waves, sums = g.SequenceMap(parts, scales, x, body=body, outputs=2)
    last = g.SequenceAt(sums, g.Sub(g.SequenceLength(sums), 1))
    assert_agrees(g, g.ConcatFromSequence(waves, axis=1), last)


def over_bags(batch, length, pool, shift=0):
    """Each trip gives pool(g, its bag, its number, all the elements), as in EmbeddingBag."""
    g = Graph()
    flat = g.Reshape(g.input(batch, 6), [-1])
    starts = g.Range(0, g.Size(flat), length)

    def trip(i, going):
        start = g.Unsqueeze(g.Add(g.Gather(starts, i), shift), [0])
        return going, pool(g, g.Slice(flat, start, g.Add(start, length)), i, flat)

    pooled = g.Loop(g.Size(starts), True, body=g.body("bag", COUNTERS, trip))
    return g, g.Reshape(pooled, [-1, 6 // length or 1])


@pytest.mark.parametrize("batch", ["rows", ROWS])
@pytest.mark.parametrize("length", [6, 2])
@pytest.mark.parametrize("reduction", ["ReduceSum", "ReduceMean", "ReduceMax"])
def test_a_loop_over_the_bags_of_each_row(reduction, length, batch):
    assert_agrees(*over_bags(batch, length, lambda g, bag, *_: getattr(g, reduction)(g.Sin(bag))))


def total(g, bag, *_):
    return g.ReduceSum(bag)


MIXING = {
    "bags that straddle rows": (6, total, 1),
    "bags of two rows": (12, total),
    "the row's number": (6, lambda g, bag, i, _: g.Mul(g.ReduceSum(bag), real(g, i))),
    "the first row": (6, lambda g, bag, _, flat: g.Add(g.ReduceSum(bag), g.Gather(flat, 0))),
    "all the rows": (6, lambda g, bag, _, flat: g.Div(g.ReduceSum(bag), g.ReduceSum(flat))),
}


@pytest.mark.parametrize("batch", ["rows", 4])
@pytest.mark.parametrize("name", MIXING)
def test_a_loop_that_mixes_rows_is_refused(name, batch):
    g, output = over_bags(batch, *MIXING[name])
    with pytest.raises(ffnn.UnsupportedError, match=r"\(Loop\).*(mix rows|batch size)"):
        g.load(output)


def test_a_loop_that_scales_by_the_batch_size_is_refused():
    g, output = over_bags(
        "rows", 6, lambda g, bag, _, flat: g.Div(g.ReduceSum(bag), real(g, g.Size(flat)))
    )
    with pytest.raises(ffnn.UnsupportedError, match=r"\(Loop\).*mix rows"):
        g.load(output)


@pytest.mark.parametrize("carries_a_list", [False, True])
def test_a_running_total_over_the_rows_is_refused(carries_a_list):
    g = Graph()
    x = g.input("rows", 6)

    def trip(i, going, earlier):
        row = g.Gather(x, i)
        if not carries_a_list:
            return going, g.Add(earlier, row), g.Add(earlier, row)
        rows = g.SequenceInsert(earlier, row)
        return going, rows, g.ReduceSum(g.ConcatFromSequence(rows, axis=0))

    kind = helper.make_sequence_type_proto(REAL) if carries_a_list else REAL
    start = g.SequenceEmpty() if carries_a_list else np.zeros(6, np.float32)
    body = g.body("total", [*COUNTERS, kind], trip)
    _, totals = g.Loop(g.Gather(g.Shape(x), 0), True, start, body=body, outputs=2)
    with pytest.raises(ffnn.UnsupportedError, match=r"\(Loop\).*mix rows"):
        g.load(totals)


def test_a_loop_over_stacked_batches_is_refused():
    g = Graph()
    flat = g.Reshape(g.Tile(g.input(4, 6), [2, 1]), [-1])

    def trip(i, going):
        start = g.Unsqueeze(g.Mul(i, 12), [0])
        return going, g.ReduceSum(g.Slice(flat, start, g.Add(start, 12)))

    g.Loop(4, True, body=g.body("bag", COUNTERS, trip))
    with pytest.raises(ffnn.UnsupportedError, match=r"\(Loop\).*mix rows"):
        g.load()


def branch(g, name, condition, if_true, if_false):
    yes = g.body(f"{name}_yes", [], lambda: [if_true()])
    no = g.body(f"{name}_no", [], lambda: [if_false()])
    return g.If(condition, then_branch=yes, else_branch=no)


def assert_agrees_row_by_row(g):
    data = g.model().SerializeToString()
    expected = [run_in_onnx_runtime(data, row[None])[0].ravel() for row in X]
    np.testing.assert_allclose(g.load()(X), expected, 2e-5, 2e-5)
    assert_saves_faithfully(g.load(), X)


def test_a_row_chooses_its_branch():
    g = Graph()
    x = g.input(1, 6)
    total = g.ReduceSum(x)
    branch(g, "a", g.Greater(total, 0.0), lambda: g.Mul(x, g.Sqrt(total)), lambda: g.MatMul(x, W))
    assert_agrees_row_by_row(g)


def positive_columns(g, x):
    """A list that grows in one branch."""
    listed = g.constant(np.zeros(0, np.int64))
    for k in range(3):
        listed = branch(
            g,
            f"column{k}",
            g.Greater(g.Gather(x, k), 0.0),
            lambda listed=listed, k=k: g.Concat(listed, [k], axis=0),
            lambda listed=listed: listed,
        )
    return listed


@pytest.mark.parametrize("reduction", ["ReduceSum", "ReduceMean", "ReduceMax"])
def test_a_list_of_varying_length_is_reduced(reduction):
    g = Graph()
    x = g.Reshape(g.input(1, 6), [6])
    listed = g.Concat(positive_columns(g, x), [5], axis=0)
    pooled = getattr(g, reduction)(g.Gather(g.Mul(g.Unsqueeze(x, [1]), W), listed), [0])
    g.Add(pooled, real(g, g.Size(listed)))
    assert_agrees_row_by_row(g)


VARYING = {
    "output": lambda g, x, listed: g.Gather(x, listed),
    "function": lambda g, x, listed: g.ReduceSum(g.Exp(g.Gather(x, listed)), [0]),
    "last": lambda g, x, listed: g.Gather(listed, -1),
    "other axis": lambda g, x, listed: g.ReduceSum(g.Gather(W, listed), [1]),
}


@pytest.mark.parametrize("name", VARYING)
def test_other_uses_of_such_a_list_are_refused(name):
    g = Graph()
    x = g.Reshape(g.input(1, 6), [6])
    VARYING[name](g, x, positive_columns(g, x))
    with pytest.raises(ffnn.UnsupportedError, match="shape of its result depends on the input"):
        g.load()


def test_a_branch_on_the_whole_batch_is_refused():
    g = Graph()
    x = g.input("rows", 1)
    branch(g, "a", g.Greater(x, 0.0), lambda: x, lambda: g.Neg(x))
    with pytest.raises(ffnn.UnsupportedError, match=r"\(If\).*mix rows"):
        g.load()


def test_a_loop_without_end_is_refused():
    g = Graph()
    body = g.body("ever", [*COUNTERS, REAL], lambda _, going, x: (going, x))
    g.Loop("", "", g.input("rows", 6), body=body)
    with pytest.raises(ffnn.UnsupportedError, match="runs more than"):
        g.load()


@pytest.mark.parametrize("batch", ["rows", ROWS])
def test_gathering_tuples_within_each_group(batch):
    g = Graph()
    groups = g.Transpose(g.Reshape(g.input(batch, 6), [-1, 2, 3]), perm=[1, 2, 0])
    taken = g.GatherND(groups, [[[2], [0]], [[-2], [1]]], batch_dims=1)
    assert_agrees(g, g.Transpose(taken, perm=[2, 0, 1]))
