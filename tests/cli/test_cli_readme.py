"""The README's Python example, and the commands that score with the file that it saves."""

import numpy as np
import pandas as pd
import pytest
from cli_support import SANITIZER, pip_ffnn
from documents import code_blocks


@pytest.mark.skipif(bool(SANITIZER), reason="this process cannot load a sanitized library")
def test_the_saved_pipeline_gives_its_own_answers_from_csv_and_parquet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code_blocks("README.md", "python")[0], names)
    pipeline, people = names["pipeline"], names["people"]
    (commands,) = (block for block in code_blocks("README.md", "console") if "churn" in block)
    for line in commands.splitlines():
        pip_ffnn(*line.removeprefix("$ ffnn ").split())
    for scores in pd.read_csv("scores.csv"), pd.read_parquet("scores.parquet"):
        assert scores["label"].tolist() == pipeline.predict(people).tolist()
        np.testing.assert_allclose(scores.iloc[:, 1:], pipeline.predict_proba(people), atol=1e-6)
