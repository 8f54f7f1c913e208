import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pyarrow.parquet as pq
import pytest
from documents import NEEDS_FRAMEWORK, code_blocks, quotes
from networks import ROOT, Network
from sklearn.compose import ColumnTransformer
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import ffnn

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The test that runs each page's blocks in each language, or reproduces them.
TESTED_BY = {
    "c-api.md": {"sh": "package/use_package.sh"},
    "command.md": {"sh": "cli/test_cli_manual.py", "text": "cli/test_cli_manual.py"},
    "cpp.md": {"sh": "package/use_package.sh"},
    "derivatives.md": {"python": "here"},
    "models.md": {
        "python": "frameworks/test_export_recipes.py",
        "text": "cli/test_cli_manual.py",
        "json": "here",
    },
    "precision.md": {"sh": "cli/test_cli_manual.py"},
    "python.md": {
        "sh": "frameworks/test_installing.py",
        "python": "here, and frameworks/test_spark.py",
        "text": "here",
    },
    "rust.md": {"sh": "frameworks/test_installing.py", "rust": "here"},
    "scikit-learn.md": {"python": "here", "text": "here"},
}
PEOPLE = pd.DataFrame({"age": [23.0, 35, 61, 45], "income": [1.0, 2, 4, 3]})
ANSWERS = ["no", "no", "yes", "yes"]


def test_no_page_has_a_kind_of_block_that_no_test_takes():
    found = {
        page.name: set(re.findall(r"^ *```(\w*)\n.*?```", page.read_text("utf-8"), re.M | re.S))
        for page in ROOT.glob("docs/*.md")
    }
    tested = {page: set(languages) for page, languages in TESTED_BY.items()}
    assert {page: languages for page, languages in found.items() if languages} == tested


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readmes_c_lines_are_those_of_a_program_that_runs():
    (block,) = code_blocks("README.md", "c")
    program = (ROOT / "docs" / "examples" / "score.c").read_text()
    for line in block.splitlines():
        assert line.partition("/*")[0].strip() in program


def test_the_quoted_bad_row_is_what_predict_raises():
    model = ffnn.from_sklearn(LogisticRegression().fit(PEOPLE, ANSWERS))
    rows = pd.DataFrame({"age": [30.0] * 7 + [np.nan] * 3, "income": 1.0})
    with pytest.raises(ffnn.ArgumentError) as caught:
        model.predict(rows)
    assert quotes("docs/python.md", str(caught.value))


def test_the_quoted_refusal_is_what_from_sklearn_raises():
    columns = ColumnTransformer([("near", KNNImputer(), ["age"])])
    with pytest.raises(ffnn.UnsupportedError) as caught:
        ffnn.from_sklearn(make_pipeline(columns, LogisticRegression()).fit(PEOPLE, ANSWERS))
    assert quotes("docs/scikit-learn.md", str(caught.value))


def test_the_quoted_metadata_is_what_saving_writes():
    builder = ffnn.Builder().input(2).dense(np.eye(2)).activation("softmax", name="p")
    model = builder.build().with_columns(PEOPLE).with_classes(["no", "yes"]).with_threshold(0.2)
    (entry,) = onnx.load_from_string(model.to_bytes()).metadata_props
    (block,) = code_blocks("docs/models.md", "json")
    assert json.loads(entry.value) == json.loads(block)


def test_the_activations_that_the_manual_lists_are_those_that_a_builder_takes():
    section = (ROOT / "docs" / "models.md").read_text("utf-8").split("## Activations by name")[1]
    rows = re.findall(r"^\|.*", section.split("\n## ")[0], re.M)
    listed = re.findall(r"`(.*?)`", "".join(rows))
    with pytest.raises(ffnn.ArgumentError) as caught:
        ffnn.Builder().input(1).activation("unknown")
    known = str(caught.value).partition("choose from ")[2].split(", ")
    assert sorted(name.partition(":")[0] for name in listed) == sorted(known)

    def result(activation):
        return ffnn.Builder().input(4).activation(activation).build()([-300, -1e-3, 0.7, 200])

    for with_defaults in listed:
        np.testing.assert_array_equal(result(with_defaults), result(with_defaults.split(":")[0]))


@pytest.mark.parametrize("page", ["docs/python.md", "docs/scikit-learn.md", "docs/derivatives.md"])
def test_the_python_blocks_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    blocks = code_blocks(page, "python")
    assert blocks
    # tests/frameworks runs the others.
    exec("\n".join(block for block in blocks if not NEEDS_FRAMEWORK.search(block)), {})


@pytest.mark.parametrize("page", ["README.md", "docs/rust.md"])
def test_the_rust_blocks_run(page, tmp_path):
    blocks = code_blocks(page, "rust")
    assert blocks
    crate = ROOT / "src" / "bindings" / "rust"
    (tmp_path / "Cargo.toml").write_text(
        '[package]\nname = "blocks"\nversion = "0.0.0"\nedition = "2021"\n'
        f'[dependencies]\nffnn = {{ path = "{crate}" }}\n[workspace]\n'
    )
    (tmp_path / "src").mkdir()
    build = Path(os.environ["FFNN_BUILD_DIR"])
    settings = {"FFNN_LIB_DIR": str(build / "lib"), "LD_LIBRARY_PATH": str(build / "lib")}
    settings["CARGO_TARGET_DIR"] = str(tmp_path / "target")
    command = ["cargo", "run", "--manifest-path", tmp_path / "Cargo.toml"]
    for block in blocks:
        (tmp_path / "src" / "main.rs").write_text(block)
        subprocess.run(command, cwd=ROOT, env=os.environ | settings, check=True)


@pytest.mark.parametrize("example", ["stream_parquet.py", "score_with_dask.py"])
def test_a_parquet_example_scores_every_row(example, tmp_path, monkeypatch):
    net = Network(3, 8, 2)
    net.model.with_columns(["a", "b", "c"]).with_classes(["no", "yes"]).save(tmp_path / "model")
    x = net.rows(150_000)
    frame = pd.DataFrame(x, columns=["a", "b", "c"])[["c", "a", "b"]]
    frame.assign(id=[f"{row:08}" for row in frame.index]).to_parquet(tmp_path / "input.parquet")

    paths = [str(tmp_path / name) for name in ("model", "input.parquet", "output")]
    monkeypatch.setattr(sys, "argv", [example, *paths])
    runpy.run_path(str(ROOT / "docs" / "examples" / example))

    result = pq.read_table(tmp_path / "output").to_pandas()
    assert result["id"].tolist() == [f"{row:08}" for row in frame.index]
    yes = net.expected(x)[:, 1]
    is_clear = abs(yes - 0.5) > 1e-5
    np.testing.assert_array_equal((result["label"] == "yes")[is_clear], (yes > 0.5)[is_clear])
