"""Indices that are computed, or that count the rows. tests/frameworks has the exporters' own."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx_tools import Graph, assert_saves_faithfully, numbers, run_in_onnx_runtime

import ffnn

# As many rows as items, so that a mistaken axis would still fit.
ROWS = 4
X = numbers(ROWS, 4, 3)
MASK = np.tril(np.ones((4, 3), np.float32), -1)

each_batch = pytest.mark.parametrize("batch", ["rows", ROWS])


def assert_agrees(g):
    (expected,) = run_in_onnx_runtime(g.model().SerializeToString(), X)
    model, rows = g.load(), X.reshape(ROWS, -1)
    np.testing.assert_allclose(model(rows), expected.reshape(ROWS, -1), 2e-5, 2e-5)
    assert_saves_faithfully(model, rows)


def row_numbers(g, x):
    """[rows, 1]"""
    return g.Unsqueeze(g.Range(0, g.Gather(g.Shape(x), 0), 1), [1])


def best(g, x):
    """[rows, 1]"""
    return g.ArgMax(g.Gather(x, 0, axis=2), axis=1)


def top(g, x):
    """[rows, 2]"""
    return g.TopK(g.Gather(x, 1, axis=2), [2], outputs=2)[1]


def ones_like(g, x):
    return g.ConstantOfShape(g.Shape(x), value=numpy_helper.from_array(np.ones(1, np.float32)))


def select(g, x, mask):
    return g.Reshape(g.GatherND(x, g.Transpose(g.NonZero(mask))), [-1, 6])


def pairs(g, first, second):
    return g.Unsqueeze(g.Concat(first, second, axis=1), [1])


def flat_select(g, x):
    mask = g.Reshape(g.Mul(ones_like(g, x), MASK), [-1])
    return g.Reshape(g.Gather(g.Reshape(x, [-1]), g.Squeeze(g.NonZero(mask), [0])), [-1, 6])


def best_in_flat_batch(g, x, shift=0):
    index = g.Add(g.Add(g.Mul(row_numbers(g, x), 4), best(g, x)), shift)
    return g.Gather(g.Reshape(x, [-1, 3]), index)


def best_by_common_shape(g, x):
    shape = g.Shape(g.Max(row_numbers(g, x), top(g, x)))
    parts = [g.Unsqueeze(g.Expand(part, shape), [2]) for part in (row_numbers(g, x), top(g, x))]
    return g.GatherND(x, g.Concat(*parts, axis=2))


def assign(g, x, shift=0):
    index = g.Add(g.Mul(row_numbers(g, x), [1, 0]), [shift, 2])
    return g.ScatterND(x, index, g.ReduceMax(x, [1], keepdims=0))


def scatter(reduction):
    def build(g, x):
        index = g.Cast(g.Greater(x, 0.0), to=TensorProto.INT64)
        return g.ScatterElements(x, index, g.Sin(x), axis=1, reduction=reduction)

    return build


WITHIN_A_ROW = {
    "a triangle of ones": lambda g, x: select(g, x, g.Trilu(ones_like(g, x), -1, upper=0)),
    "a flat mask": flat_select,
    "a stored mask": lambda g, x: g.Gather(x, g.NonZero([0, 1, 0, 1]), axis=1),
    "the best item": lambda g, x: g.GatherND(x, pairs(g, row_numbers(g, x), best(g, x))),
    "the best item of a flat batch": best_in_flat_batch,
    "the best items": best_by_common_shape,
    "an assignment": assign,
    "a shared batch axis": lambda g, x: g.GatherND(x, g.Unsqueeze(top(g, x), [2]), batch_dims=1),
    "two shared axes": lambda g, x: g.GatherND(x, g.ArgMin(x, axis=2), batch_dims=2),
    "tuples from the end": lambda g, x: g.GatherND(
        x, pairs(g, g.Sub(best(g, x), 4), g.Mod(best(g, g.Neg(x)), 3)), batch_dims=1
    ),
    "tuples in a table": lambda g, x: g.GatherND(numbers(4, 4, 2), top(g, x)),
    "an upper triangle": lambda g, x: g.Trilu(x, 1),
    "a diagonal": lambda g, x: g.Mul(x, g.EyeLike(MASK, k=-1)),
    "a window's largest": lambda g, x: g.MaxPool(x, kernel_shape=[3]),
    "a window's mean": lambda g, x: g.AveragePool(x, kernel_shape=[3]),
    "joined batches": lambda g, x: g.ReduceMax(
        g.Reshape(g.Sin(g.Concat(x, g.Exp(x), x, axis=0)), [3, -1, 12]), [0], keepdims=0
    ),
    "a softmax of weights": lambda g, x: g.MatMul(x, g.Softmax(numbers(3, 5), axis=0)),
    "a log-softmax of weights": lambda g, x: g.MatMul(x, g.LogSoftmax(numbers(3, 5))),
    **{f"scattering with {name}": scatter(name) for name in ("add", "mul", "max", "min")},
}


@each_batch
@pytest.mark.parametrize("name", WITHIN_A_ROW)
def test_each_row_reaches_its_own_elements(name, batch):
    g = Graph()
    WITHIN_A_ROW[name](g, g.input(batch, 4, 3))
    assert_agrees(g)


def row_is(g, x, number):
    return g.GatherND(x, pairs(g, number, best(g, x)))


ACROSS_ROWS = {
    "the row's number": lambda g, x: g.Add(best(g, x), row_numbers(g, x)),
    "the next row": lambda g, x: row_is(g, x, g.Add(row_numbers(g, x), 1)),
    "the last row": lambda g, x: row_is(g, x, g.Sub(row_numbers(g, x), 1)),
    "a computed row": lambda g, x: row_is(g, x, g.Add(row_numbers(g, x), best(g, x))),
    "a computed step": lambda g, x: row_is(g, x, g.Mul(row_numbers(g, x), best(g, x))),
    "a square": lambda g, x: row_is(g, x, g.Mul(row_numbers(g, x), row_numbers(g, x))),
    "a floor": lambda g, x: row_is(g, x, g.Max(row_numbers(g, x), g.Mul(best(g, x), 0))),
    "the row's item": lambda g, x: g.GatherND(x, pairs(g, row_numbers(g, x), row_numbers(g, x))),
    "swapped axes": lambda g, x: g.GatherND(x, pairs(g, best(g, x), row_numbers(g, x))),
    "past the row's end": lambda g, x: best_in_flat_batch(g, x, 1),
    "assigning to another row": lambda g, x: assign(g, x, -1),
    "a mask with the batch inside": lambda g, x: select(
        g, g.Transpose(x, perm=[1, 0, 2]), g.Transpose(g.Mul(ones_like(g, x), MASK), perm=[1, 0, 2])
    ),
    "every row's indices": lambda g, x: g.Gather(x, best(g, x), axis=1),
    "joined batches": lambda g, x: g.Concat(x, x, axis=0),
    "joined batches in pairs": lambda g, x: g.Reshape(g.Concat(x, x, axis=0), [-1, 24]),
    "indices into joined batches": lambda g, x: g.Gather(
        g.Concat(x, x, axis=0), g.Mul(row_numbers(g, x), 2)
    ),
}


@each_batch
@pytest.mark.parametrize("name", ACROSS_ROWS)
def test_reaching_another_row_is_refused(name, batch):
    g = Graph()
    ACROSS_ROWS[name](g, g.input(batch, 4, 3))
    with pytest.raises(ffnn.UnsupportedError, match=r"(node|output) '\w+'.*(batch|mix)"):
        g.load()


@each_batch
def test_flat_indices_load_just_if_they_stay_in_their_row(batch):
    for step, offset in itertools.product([0, 1, 11, 12, 13, 24, -12], [-1, 0, 7, 8, 12]):
        g = Graph()
        x = g.input(batch, 4, 3)
        g.Gather(g.Reshape(x, [-1]), g.Add(g.Mul(row_numbers(g, x), step), [offset, offset + 4]))
        if step == 12 and offset in (0, 7):
            assert_agrees(g)
        else:
            with pytest.raises(ffnn.UnsupportedError, match="mix rows"):
                g.load()


def test_a_computed_mask_is_refused():
    g = Graph()
    x = g.input("rows", 4, 3)
    select(g, x, g.Greater(x, 0.0))
    with pytest.raises(ffnn.UnsupportedError, match=r"\(NonZero\).*computed from the input"):
        g.load()


@pytest.mark.parametrize("window", [{"kernel_shape": [2]}, {"kernel_shape": [3], "pads": [1, 1]}])
def test_a_sliding_window_is_refused(window):
    g = Graph()
    g.MaxPool(g.input("rows", 4, 3), **window)
    with pytest.raises(ffnn.UnsupportedError, match="sliding windows"):
        g.load()


def test_a_computed_index_outside_its_axis_gives_nan():
    g = Graph()
    g.GatherND(g.input("rows", 2, 2), g.input("rows", 2, dtype=np.int64), batch_dims=1)
    rows = [[5, 6, 7, 8, *index] for index in [(1, 0), (0, 2), (-3, 0), (-1, -1)]]
    np.testing.assert_array_equal(g.load()(np.float32(rows)).ravel(), [7, np.nan, np.nan, 8])
