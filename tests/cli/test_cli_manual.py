"""The manual's command lines, and the command's messages that it quotes."""

import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from cli_support import (
    BAD_DATA,
    BAD_MODEL,
    CORPUS,
    FFNN,
    LAUNCHER,
    ROOT,
    command,
    ffnn,
)
from documents import code_blocks, quotes
from onnx import TensorProto, helper, numpy_helper, save


@pytest.mark.parametrize("page", ["docs/command.md", "docs/precision.md"])
def test_the_command_lines_run(page, tmp_path):
    shutil.copytree(ROOT / "docs" / "examples" / "digits", tmp_path, dirs_exist_ok=True)
    shutil.copy(CORPUS / "safetensors-named-batchnorm" / "model.safetensors", tmp_path)
    shutil.copy(CORPUS / "sklearn-dataframe-columns" / "model.onnx", tmp_path / "iris.onnx")
    for part in range(2):
        pd.read_csv(tmp_path / "digits.csv")[part::2].to_parquet(tmp_path / f"part-{part}.parquet")
    blocks = code_blocks(page, "sh")
    assert blocks
    for block in blocks:
        program = shlex.join(command(program=LAUNCHER if ".parquet" in block else (FFNN,)))
        script = f'ffnn() {{ {program} "$@"; }}\n{block}'
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], cwd=tmp_path, check=True)


def test_the_quoted_bad_row_is_what_stops_a_job(echo, tmp_path):
    (tmp_path / "people.csv").write_text("id,age,income\n1,34,520\n2,51,n/a\n")
    job = ("score", echo(2), "people.csv", "--columns", "age,income")
    assert quotes("docs/command.md", ffnn(*job, cwd=tmp_path, code=BAD_DATA).err)


def refusal(path):
    return ffnn("inspect", path, code=BAD_MODEL).err.removeprefix(f"ffnn: {path}: ")


def test_the_quoted_refusal_of_a_convolution(tmp_path):
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["y"], "node_conv2d")],
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 1, 8, 8])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.ones((1, 1, 3, 3), np.float32), "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    save(model, tmp_path / "model.onnx")
    assert quotes("docs/models.md", refusal(tmp_path / "model.onnx"))


def test_the_quoted_refusal_of_a_sampled_output():
    path = ROOT / "tests" / "cases" / "wider" / "sampled-and-deterministic" / "model.onnx"
    assert quotes("docs/models.md", refusal(path))
