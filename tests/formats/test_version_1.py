"""Files that 0.1.0 saved, in which every value is spelled as a float32. Never regenerate one."""

from pathlib import Path

import numpy as np
import pytest
from onnx_tools import assert_saves_faithfully

import ffnn

NAN = np.nan
ANSWERS = {
    # In float64: x > 0.3, and floor((x - 1700000000.25) / 10), with 0.5 for a missing x.
    "float64-bins": (
        [[0.3, 1.7e9 + 30.25], [NAN, 1.7e9 + 30]],
        [[0, 1, -1.7e8, 3], [1, 1, -1.7e8, 2]],
    ),
    # Of an int64: row x % 3 of a table, one-hot over (7, 4), and 4 -> 40, 7 -> 70.
    "look-ups": ([[4], [7], [5]], [[3, 4, 0, 1, 40], [3, 4, 1, 0, 70], [5, 6, NAN, NAN, -1]]),
    # ArgMin, a cast to int32, and x where 0 <= x < 2, else 9.
    "logic": ([[1.5, -2.5, 2]], [[1, 1, -2, 2, 1.5, 9, 9]]),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_it_gives_the_originals_answer_and_can_be_saved_again(name):
    x, expected = ANSWERS[name]
    model = ffnn.load(Path(__file__).with_name("version-1") / f"{name}.onnx")
    for each in model, ffnn.load(model.to_bytes()):
        np.testing.assert_array_equal(each(x), np.float32(expected))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_fraction_matches_its_category_and_a_bins_edge(dtype):
    """An ordinal and a one-hot encoder, and two bins of the scaled column, whose edge is at 0.2."""
    model = ffnn.load(Path(__file__).with_name("version-1") / "fractions.onnx")
    x = np.array([[0.1], [0.2], [0.7]], dtype)
    np.testing.assert_array_equal(model(x), [[0, 1, 0, 0, 0], [1, 0, 1, 0, 1], [2, 0, 0, 1, 1]])
    assert_saves_faithfully(model, x)
