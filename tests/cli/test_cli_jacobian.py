"""--jacobian and --jacobian-of."""

import numpy as np
import pytest
from cli_support import USAGE, Network, assert_close, ffnn, identity, numbered_table, random_rows

X = random_rows(20)
NAMES = "--columns", "a,b,c", "--labels", "no,yes"


@pytest.fixture
def net(tmp_path):
    return Network(tmp_path / "net.onnx", 3, 8, 2)


def slopes(net):
    return np.stack([net(X + h) - net(X - h) for h in np.eye(3) * 1e-6], axis=2) / 2e-6


def score(path, *options, **settings):
    return ffnn("score", path, "-", "-k", "id", *options, stdin=numbered_table(X), **settings)


def test_derivatives_follow_the_scores_in_named_columns(net):
    result = score(net.path, *NAMES, "--jacobian")
    names = [f"d_p_{label}/d_{column}" for label in ("no", "yes") for column in "abc"]
    assert result.rows[0] == ["id", "label", "p_no", "p_yes", *names]
    assert_close(result.numbers(2), np.hstack([net(X), slopes(net).reshape(-1, 6)]))


def test_columns_without_names_are_numbered(net):
    header = score(net.path, "--jacobian-of", "p_0").rows[0]
    assert header == ["id", "p_0", "d_p_0/d_x_0", "d_p_0/d_x_1", "d_p_0/d_x_2"]


@pytest.mark.parametrize("choice", ["p_yes", "2"])
def test_outputs_are_chosen_and_the_choice_is_saved(net, choice, tmp_path):
    result = score(net.path, *NAMES, "--jacobian-of", choice)
    assert result.rows[0] == ["id", "p_yes", "d_p_yes/d_a", "d_p_yes/d_b", "d_p_yes/d_c"]
    assert_close(result.numbers(1), np.hstack([net(X)[:, 1:], slopes(net)[:, 1]]))
    ffnn("convert", net.path, *NAMES, "--jacobian-of", choice, "-o", tmp_path / "saved.onnx")
    assert score(tmp_path / "saved.onnx").out == result.out


@pytest.mark.parametrize("choice", ["label", "0", "3"])
def test_an_unknown_output_is_refused(net, choice):
    assert "such as 'p_0'" in score(net.path, "--jacobian-of", choice, code=USAGE).err


def test_too_many_derivatives_get_advice(tmp_path):
    wide = identity(tmp_path / "wide.onnx", 5000)
    assert "--jacobian-of" in ffnn("inspect", wide, "--jacobian", code=USAGE).err
