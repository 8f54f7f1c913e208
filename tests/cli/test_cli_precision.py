"""--precision, and what bench tells of each precision."""

import gzip
import io
import json
import re

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cli_support import (
    BAD_DATA,
    ROOT,
    SANITIZER,
    USAGE,
    Network,
    assert_close,
    ffnn,
    npy_bytes,
    peak_megabytes,
    pip_ffnn,
    random_rows,
)

WIDTH = 96
NAMES = [f"c{i}" for i in range(WIDTH)]
X = random_rows(3000, WIDTH)
TOLERANCES = {"float32": 1e-5, "int16": 2e-3, "int8": 6e-2}
# The same bits in any batch, so that `score` tells exactly what `bench` must find.
SAME_BITS = ("--route", "reproducible")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Its layers are large enough to be worth rounding."""
    return Network(tmp_path_factory.mktemp("large") / "large.onnx", WIDTH, 256, 128, 10)


@pytest.fixture(scope="module")
def with_names(large):
    path = large.path.with_name("named.onnx")
    ffnn("convert", large.path, "--columns", ",".join(NAMES), "-o", path)
    return path


def scores(model, x, *flags):
    return ffnn("score", model, "-", "--format", "npy", *flags, stdin=npy_bytes(x)).array


def csv_of(x):
    """The columns are reversed, after one that the model does not use."""
    rows = (f"r{i}," + ",".join(map(repr, row[::-1])) for i, row in enumerate(x.tolist()))
    return "\n".join([",".join(["id", *NAMES[::-1]]), *rows]) + "\n"


def parquet_of(x):
    file = io.BytesIO()
    pq.write_table(pa.table(list(x.T[::-1]), names=NAMES[::-1]), file, row_group_size=1000)
    return file.getvalue()


def bench(model, rows, *flags, run=ffnn):
    result = run("bench", model, "-", "--json", "-t", 1, *flags, stdin=rows)
    return json.loads(result.text), result.err


@pytest.mark.parametrize("precision", TOLERANCES)
def test_a_converted_model_keeps_its_precision(large, tmp_path, precision):
    saved = tmp_path / "saved.onnx"
    ffnn("convert", large.path, "--precision", precision, "-o", saved)
    assert f"Precision   {precision}\n" in ffnn("inspect", saved).text
    assert json.loads(ffnn("inspect", saved, "--json").text)["precision"] == precision
    actual = scores(saved, X)
    np.testing.assert_array_equal(actual, scores(large.path, X, "--precision", precision))
    np.testing.assert_allclose(actual, large(X), atol=TOLERANCES[precision], rtol=0)

    assert_close(onnxruntime.InferenceSession(saved).run(None, {"x": np.float32(X)})[0], large(X))
    undone = ffnn("convert", saved, "--precision", "float32", "-o", "-").out
    assert undone == ffnn("convert", large.path, "-o", "-").out


def test_inspect_names_the_integer_routes_if_they_change_the_scores(large):
    facts = json.loads(ffnn("inspect", large.path, "--precision", "int8", "--json").text)
    routes = {route for layer in facts["layers"] for route in layer["routes"]["many_rows"]}
    changes = not np.array_equal(
        scores(large.path, X, "--precision", "int8"), scores(large.path, X)
    )
    assert bool(routes & {"int16", "int8"}) == changes


def test_trace_takes_a_precision(large):
    text = ffnn("trace", large.path, "-", "--precision", "int16", stdin=npy_bytes(X[:1])).text
    assert f"Prediction: {large(X[0]).argmax()}\n" in text


def test_an_unknown_precision_is_refused(large):
    result = ffnn("inspect", large.path, "--precision", "float16", code=USAGE)
    assert "float32|int16|int8, not 'float16'" in result.err


FORMATS = {
    "npy": npy_bytes,
    "csv": csv_of,
    "csv.gz": lambda x: gzip.compress(csv_of(x).encode(), 1),
    "parquet": parquet_of,
}


@pytest.mark.parametrize("kind", FORMATS)
def test_bench_finds_what_scoring_changes(with_names, kind):
    x = X.copy()
    x[[5, 2500], 3] = np.nan, np.inf
    good = np.delete(x, [5, 2500], axis=0)
    report, notes = bench(with_names, FORMATS[kind](x), *SAME_BITS, run=pip_ffnn)
    assert (report["rows"], report["bad_rows"]) == (len(good), 2)
    assert re.search(r"2 bad rows left out; the first: .*(line 7|row 6)", notes)

    reference = np.float64(scores(with_names, good, *SAME_BITS))
    assert report["largest_output"] == pytest.approx(reference.max())
    assert [each["precision"] for each in report["precisions"]] == list(TOLERANCES)
    for each in report["precisions"]:
        actual = scores(with_names, good, "--precision", each["precision"], *SAME_BITS)
        changed = actual.argmax(axis=1) != reference.argmax(axis=1)
        assert each["largest_change"] == pytest.approx(abs(actual - reference).max())
        assert each["changed_labels"] == pytest.approx(changed.mean())
        assert [case["rows"] for case in each["cases"]] == [1, 16, 256, 4096]


@pytest.mark.skipif(bool(SANITIZER), reason="instrumented kernels take too long on these layers")
def test_bench_covers_rows_that_are_scored_alone(tmp_path, monkeypatch):
    """Without dot products, only a lone row through large weights is worth rounding to int8."""
    monkeypatch.setenv("FFNN_ISA", "baseline")
    net, x = Network(tmp_path / "net.onnx", WIDTH, 1024, 1024, 10), X[:3]
    alone = [scores(net.path, row[None], "--precision", "int8")[0] for row in x]
    report, _ = bench(net.path, npy_bytes(x), "--precision", "int8")
    assert [each["precision"] for each in report["precisions"]] == ["float32", "int8"]
    assert report["cases"] == report["precisions"][1]["cases"]
    assert report["precisions"][1]["largest_change"] >= abs(alone - net(x)).max() - 1e-6


def test_bench_in_words(large):
    text = ffnn("bench", large.path, "-", "-t", 1, stdin=npy_bytes(X)).text
    assert text.startswith("On 3,000 rows, with ") and "Labels that change" in text
    assert re.search(r"\nint8 +[\d.]+x +[\d.]+x +[\d.e-]+  [\d.]+% \(\d+ rows?\)\n", text)
    assert max(map(len, text.splitlines())) <= 80
    assert "Largest change" not in ffnn("bench", large.path, "-t", 1).text


def test_bench_gives_no_share_of_labels_for_a_regressor(large):
    report, _ = bench(large.path, npy_bytes(X[:9]), "--select", "z3")
    assert [each["changed_labels"] for each in report["precisions"]] == [None] * 3
    assert report["largest_output"] == pytest.approx(abs(large.values(X[:9])["z3"]).max(), 1e-5)


def test_bench_reads_text_columns():
    case = ROOT / "tests" / "cases" / "text" / "one-hot"
    report, _ = bench(case / "model.onnx", (case / "input.csv").read_bytes())
    assert (report["rows"], report["bad_rows"]) == (len(np.load(case / "expected.npy")), 0)


@pytest.mark.parametrize(
    ("rows", "flags", "words"),
    [
        ("a,b,c\n1,2,3\n1,x,3\n", ("--on-bad-row", "stop"), "line 3: column 2 (b) holds 'x'"),
        ("a,b,c\n1,,3\n1,x,3\n", (), "every row is bad; the first: standard input, line 2"),
        ("a,b,c\n", (), "no rows"),
        ("a,b,d\n1,2,3\n", (), "'c'"),
    ],
)
def test_bench_names_what_stops_it(named, rows, flags, words):
    assert words in ffnn("bench", named, "-", *flags, stdin=rows, code=BAD_DATA).err


def test_bench_reads_a_long_input_in_bounded_memory(net, tmp_path):
    def peak(rows):
        path = tmp_path / "rows.csv"
        path.write_text("0.5,1.5,-1\n" * rows)
        return peak_megabytes("bench", net.path, path, "--quiet")

    assert peak(2_000_000) < peak(100_000) + 4
