"""A saved file loads in every later version, so one is kept of each form that was ever written."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from onnx_tools import COMMAND
from writer_forms import HERE, RECIPES, frozen_answers, unfrozen_forms

import ffnn

BUILD = COMMAND.parents[1].resolve()
COUNTING_WRITER = BUILD / "lib" / "libcounting_writer.so"
# Lines that only an error reaches.
FAILURE = re.compile(r'return (ffnn_fail|FFNN_ERR|"";)|return;|\? ffnn_fail')


@pytest.mark.parametrize("path", frozen_answers(), ids=lambda p: f"{p.parent.name}/{p.stem}")
def test_a_frozen_file_gives_its_answers_and_can_be_saved_again(path):
    answers = json.loads(path.read_text())
    x = np.array(answers["input"], answers["type"])
    model = ffnn.load(path.with_suffix(".onnx"))
    for each in model, ffnn.load(model.to_bytes()):
        np.testing.assert_allclose(each(x), answers["expected"], rtol=2e-6, atol=1e-6)
        if answers["labels"]:
            assert each.predict(x).tolist() == answers["labels"]


@pytest.mark.parametrize("name", RECIPES)
def test_what_a_recipe_writes_is_frozen(name):
    assert not unfrozen_forms(name, RECIPES[name]().model.to_bytes()), "run ./dev freeze"


def unreached_lines(recipes, folder):
    """The writer's lines that saving these recipes' models does not run."""
    save = "import sys, writer_forms as w\nfor n in sys.argv[1:]: w.RECIPES[n]().model.to_bytes()"
    settings = os.environ | {"LD_PRELOAD": str(COUNTING_WRITER), "GCOV_PREFIX": str(folder)}
    subprocess.run([sys.executable, "-c", save, *recipes], env=settings, cwd=HERE, check=True)
    notes = list((BUILD / "tests/formats/CMakeFiles/counting_writer.dir").rglob("*.gcno"))
    assert notes
    for note in notes:
        (counts,) = folder.rglob(f"{note.stem}.gcda")
        counts.with_suffix(".gcno").symlink_to(note.resolve())
        gcov = ["gcov", "--stdout", "--json-format", counts]
        report = json.loads(subprocess.check_output(gcov))
        (file,) = (file for file in report["files"] if file["file"].endswith(note.stem))
        text = (BUILD / file["file"]).read_text().splitlines()
        for number in (line["line_number"] for line in file["lines"] if not line["count"]):
            if not FAILURE.search(text[number - 1]):
                yield f"{note.stem}:{number}: {text[number - 1].strip()}"


@pytest.mark.skipif(not COUNTING_WRITER.exists(), reason="counting lines needs a build with GCC")
def test_the_recipes_reach_every_line_of_the_writer(tmp_path):
    assert any("Erf" in line for line in unreached_lines(["dense"], tmp_path / "one"))
    unreached = "\n".join(unreached_lines(RECIPES, tmp_path / "all"))
    assert not unreached, f"add recipes to writer_forms.py and run ./dev freeze, for:\n{unreached}"
