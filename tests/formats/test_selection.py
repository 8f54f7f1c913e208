"""Files with outputs that cannot be computed, and choosing values at load."""

import subprocess

import numpy as np
import pytest
from onnx_tools import COMMAND, Graph, assert_saves_faithfully, numbers

import ffnn

X, W1, W2, W3 = numbers(5, 4), numbers(4, 6, seed=1), numbers(6, 3, seed=2), numbers(6, 3, seed=3)
HIDDEN = np.tanh(X.astype(np.float64) @ W1)


def policy(*outputs):
    """As Unity ML-Agents writes one: constants, and sampled and deterministic actions."""
    g = Graph()
    hidden = g.Tanh(g.MatMul(g.input("rows", 4), W1))
    mean, logits = g.MatMul(hidden, W2), g.MatMul(hidden, W3)
    values = {
        "version": g.Identity([3.0]),
        "sampled": g.Add(mean, g.RandomNormalLike(mean)),
        "mean": mean,
        "drawn": g.Multinomial(logits),
        "best": g.ArgMax(logits, axis=1),
        "total": g.ReduceSum(mean, [0]),
    }
    for name in outputs:
        g.Identity(values[name])
        g.nodes[-1].output[0] = name
    return g.model(*outputs).SerializeToString()


POLICY = policy("version", "sampled", "mean", "drawn", "best")
LISTED = "draws random numbers. The outputs that can be computed are 'version', 'mean', 'best'; "
ADVICE = "choose with the load option 'select' (--select in the command)"


@pytest.mark.parametrize("select", [None, "sampled", ["mean", "drawn"]])
def test_the_refusal_lists_what_works_and_how_to_choose(select):
    with pytest.raises(ffnn.UnsupportedError) as refusal:
        ffnn.load(POLICY, select=select)
    assert str(refusal.value).endswith(LISTED + ADVICE)


def test_only_what_is_chosen_must_be_supported():
    model = ffnn.load(POLICY, select="mean")
    np.testing.assert_allclose(model(X), HIDDEN @ W2, atol=1e-5)
    assert_saves_faithfully(model, X)
    actions = ffnn.load(POLICY, select=["best"]).predict(X)
    np.testing.assert_array_equal(actions, (HIDDEN @ W3).argmax(1))


def test_an_output_that_mixes_rows_is_refused_by_name():
    with pytest.raises(ffnn.UnsupportedError, match=r"ReduceSum.*mix rows.* are 'mean'; choose"):
        ffnn.load(policy("mean", "total"))


def test_layers_before_a_refused_output_keep_their_numbers():
    with pytest.raises(ffnn.UnsupportedError, match=r"No output can be computed.*'v2'"):
        ffnn.load(policy("sampled"))
    for outputs in ["sampled"], ["sampled", "best"]:
        model = ffnn.load(policy(*outputs), select=["a1", "z2", "z3"])
        np.testing.assert_allclose(model(X), np.c_[HIDDEN, HIDDEN @ W2, HIDDEN @ W3], atol=1e-5)


@pytest.mark.parametrize("name", ["z1", "a1", "#2", "v1", "best", "x0"])
def test_choosing_at_load_is_the_same_as_afterwards(name):
    data = policy("mean", "best")
    early, late = ffnn.load(data, select=name), ffnn.load(data).select(name)
    assert early.to_bytes() == late.to_bytes()


@pytest.mark.parametrize("shape", [("rows", "steps", 2), ("rows", "steps")])
def test_an_input_that_only_a_refused_output_needs_is_left_out(shape):
    g = Graph()
    history = g.Relu(g.input(*shape))
    mean = g.MatMul(g.input("rows", 4), W1)
    data = g.model(history, mean).SerializeToString()
    with pytest.raises(ffnn.UnsupportedError, match=r"input 'x0': axis 1.* are 'v1'"):
        ffnn.load(data)
    np.testing.assert_allclose(ffnn.load(data, select=mean)(X), X @ W1, atol=1e-5)


def test_a_vector_input_is_one_row_beside_a_refused_output():
    g = Graph()
    mean = g.MatMul(g.input(4), W1)
    data = g.model(g.RandomNormalLike(mean), mean).SerializeToString()
    np.testing.assert_allclose(ffnn.load(data, select=mean)(X), X @ W1, atol=1e-5)


def test_the_command_tells_a_refused_file_from_a_wrong_name(tmp_path):
    (tmp_path / "policy.onnx").write_bytes(POLICY)

    def inspect(*options):
        command = [COMMAND, "inspect", tmp_path / "policy.onnx", *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.returncode, done.stderr

    code, message = inspect()
    assert code == 3
    assert message.endswith(LISTED + ADVICE + "\n")
    code, message = inspect("--select", "meen")
    assert code == 2
    assert "--select: no value is named 'meen'" in message
    assert inspect("--select", "mean,a1") == (0, "")
