"""The models of tests/cases, through the command, as they are and once saved."""

import csv
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx_tools import COMMAND

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*/*/case.json"))
assert CASES


@pytest.mark.parametrize("is_saved", [False, True], ids=["original", "saved"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.parent.name)
def test_a_case_gives_its_frameworks_answer(case, is_saved, tmp_path):
    folder, settings = case.parent, json.loads(case.read_text())
    model, (rows,) = folder / "model.onnx", folder.glob("input.*")
    select = ["--select", settings["select"]] if "select" in settings else []
    if is_saved:
        subprocess.run(
            [COMMAND, "convert", model, *select, "-o", tmp_path / "saved.onnx"], check=True
        )
        model, select = tmp_path / "saved.onnx", []
    for name in "scores.npy", "scores.csv":
        subprocess.run([COMMAND, "score", model, rows, *select, "-o", tmp_path / name], check=True)

    (answer,) = folder.glob("expected*")
    if answer.suffix == ".npy":
        scores = np.load(tmp_path / "scores.npy")
        np.testing.assert_allclose(scores, np.load(answer), settings["rtol"], settings["atol"])
    else:
        with (tmp_path / "scores.csv").open() as table:
            assert [row["label"] for row in csv.DictReader(table)] == answer.read_text().split()
