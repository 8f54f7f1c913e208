import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse
from networks import Network, assert_close, corpus_case

import ffnn

NET = Network(6, 20, 3)


def misaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def peak_allocation(model, x, out):
    model(x, out=out)  # The first call makes a session and fills caches.
    tracemalloc.start()
    model(x, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


LAYOUTS = {
    "packed": lambda x: x,
    "fortran": np.asfortranarray,
    "every other row": lambda x: np.repeat(x, 2, axis=0)[::2],
    "every other column": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "part of wider rows": lambda x: np.hstack([x, x])[:, 3:9],
    "reversed": lambda x: x[::-1],
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
    "swapped bytes": lambda x: x.astype(x.dtype.newbyteorder()),
    "misaligned": misaligned,
    "read-only": read_only,
}


@pytest.mark.parametrize("rows", [0, 1, 7, 30_001])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_reference_result(layout, dtype, rows):
    x = LAYOUTS[layout](NET.rows(rows, dtype))
    assert_close(NET.model(x), NET.expected(x))


@pytest.mark.parametrize("dtype", [*"?bBhHiIqQeg", object])
def test_any_real_dtype_gives_the_reference_result(dtype):
    x = abs(NET.rows(9) * 3).astype(dtype)
    assert_close(NET.model(x), NET.expected(x))


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.float64, ">f8", object])
def test_wide_numbers_are_not_rounded_before_the_mean_is_subtracted(dtype):
    model = ffnn.Builder().input(1).affine(mean=[1_700_000_000]).build()
    assert model(np.array([[1_700_000_003]], dtype)).tolist() == [[3]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("layout", ["packed", "part of wider rows", "fortran"])
def test_input_is_never_copied_whole(layout, dtype):
    x = LAYOUTS[layout](NET.rows(400_000, dtype))
    model, out = NET.model.with_threads(1), np.empty((len(x), 3), np.float32)
    peak = peak_allocation(model, x, out)
    needs_converting = layout == "fortran" or dtype == np.int16
    assert peak < (600_000 if needs_converting else 10_000)


def test_one_mapped_file_is_scored_into_another_in_place(tmp_path):
    np.save(tmp_path / "x.npy", NET.rows(100_000, np.float32))
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, (len(x), 3))
    assert peak_allocation(NET.model, x, out) < 10_000
    assert_close(np.load(tmp_path / "out.npy"), NET.expected(x))


@pytest.mark.parametrize("convert", [np.float32, np.float64, list, tuple])
def test_a_single_row_gives_a_matrix_of_one_row(convert):
    x = NET.rows(1)
    assert_close(NET.model(convert(x[0])), NET.expected(x))


def test_one_dimension_is_a_column_if_the_model_takes_one_number():
    model, x, expected = corpus_case("two-path-relu")
    assert_close(model(x[:, 0]), expected)
    assert_close(model(float(x[5, 0])), expected[5:6])


def test_later_axes_are_flattened():
    x = NET.rows(5)
    assert_close(NET.model(x.reshape(5, 2, 3)), NET.expected(x))


def test_a_sparse_matrix_is_its_dense_self():
    x = np.maximum(NET.rows(200_000), 0)
    assert_close(NET.model(scipy.sparse.csc_matrix(x)), NET.expected(x))


def test_masked_and_none_values_are_nan_in_their_own_row():
    x = NET.rows(3)
    masked = np.ma.masked_array(x, x == x[1, 2])
    for missing in (masked, masked.tolist()):
        assert_close(NET.model(missing), NET.expected(masked.filled(np.nan)))


@pytest.mark.parametrize("shape", [(4, 5), (0, 5), (7,), (12,), (6, 1), (2, 3), (4, 2, 2), ()])
def test_a_wrong_shape_is_named(shape):
    with pytest.raises(ffnn.ArgumentError, match="takes rows of 6 numbers") as caught:
        NET.model(np.zeros(shape, np.float32))
    assert str(shape) in str(caught.value)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((1, 6), complex), "complex128 values"),
        (np.zeros((1, 6), "datetime64[s]"), "epoch seconds"),
        (np.zeros((1, 6), "timedelta64[s]"), "epoch seconds"),
        ([["1"] * 6], "holds text"),
        (np.array([[1, 2, 3, 4, 5, "6"]], object), "'6', which is not a number"),
        ([[1] * 6, [1] * 5], "not a rectangular array"),
        ([10**400] * 6, "float64 cannot"),
        ([Decimal("sNaN")] * 6, "float64 cannot"),
        (iter([1] * 6), "not a number"),
    ],
)
def test_what_is_not_real_numbers_is_refused(x, message):
    with pytest.raises(ffnn.ArgumentError, match=message):
        NET.model(x)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("convert", [np.float32, np.float64, np.ndarray.tolist])
def test_out_is_filled_and_its_neighbours_are_not(convert, order):
    x = NET.rows(5)
    canvas = np.full((5, 8), 9, np.float32, order)
    out = canvas[:, 2:5]
    assert NET.model(convert(x), out=out) is out
    assert_close(out, NET.expected(x))
    assert (np.delete(canvas, [2, 3, 4], axis=1) == 9).all()


@pytest.mark.parametrize("shift", [0, 700])
def test_out_may_overlap_the_input(shift):
    net = Network(4, 9, 4)
    memory = net.rows(3000 + shift, np.float32)
    expected = net.expected(memory[:3000])
    assert_close(net.model(memory[:3000], out=memory[shift:]), expected)


@pytest.mark.parametrize(
    "out",
    [
        np.zeros((2, 3)),
        np.zeros((3, 3), np.float32),
        np.zeros(6, np.float32),
        np.zeros((2, 3), np.dtype(np.float32).newbyteorder()),
        read_only(np.zeros((2, 3), np.float32)),
        [[0] * 3] * 2,
    ],
)
def test_an_unfit_out_is_refused(out):
    with pytest.raises(ffnn.ArgumentError, match=r"^out "):
        NET.model(NET.rows(2), out=out)


def test_a_dict_gives_inputs_by_name():
    model, x, expected = corpus_case("torch-embedding-tabular")
    assert model.inputs == (("categorical", 0, 2), ("numeric", 2, 8))
    inputs = {"numeric": x[:, 2:], "categorical": x[:, :2].astype(np.int64)}
    assert_close(model(inputs), expected)
    assert_close(model({name: rows[0] for name, rows in inputs.items()}), expected[:1])

    with pytest.raises(ffnn.ArgumentError, match=r"missing inputs \['categorical'\]"):
        model({"numeric": x[:, 2:]})
    with pytest.raises(ffnn.ArgumentError, match=r"'categorical' has shape \(\d+, 8\)"):
        model({"numeric": x[:, :2], "categorical": x[:, 2:]})
    with pytest.raises(ffnn.ArgumentError, match=r"row counts differ.*'numeric' has 3"):
        model(inputs | {"numeric": x[:3, 2:]})
