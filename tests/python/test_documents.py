import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from documents import NEEDS_FRAMEWORK, code_blocks
from networks import ROOT, Network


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
