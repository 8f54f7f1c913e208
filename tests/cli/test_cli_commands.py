"""inspect, trace, bench, convert, help, the manuals and the demo."""

import json
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest
from cli_support import (
    BAD_DATA,
    BAD_MODEL,
    CORPUS,
    FFNN,
    ROOT,
    USAGE,
    Network,
    assert_close,
    ffnn,
    npy_bytes,
    numbered_table,
    random_rows,
)

COMMANDS = ["score", "inspect", "trace", "bench", "convert"]
DIGITS = ROOT / "docs" / "examples" / "digits"
X = random_rows(20_000)


def render(dot):
    """The picture's texts, and the titles of its edges."""
    done = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, check=True)
    assert done.stderr == b""
    svg = ElementTree.fromstring(done.stdout)
    texts = [element.text.strip() for element in svg.findall(".//{*}text")]
    return texts, [title.text for title in svg.findall(".//{*}g[@class='edge']/{*}title")]


def test_inspect(named):
    text = ffnn("inspect", named).text
    for fact in ("x [rows x 3]", "a, b, c", "labels: ant, bee, cat, dog", "Parameters  236"):
        assert fact in text
    assert re.search(r"2 +16 +8 +136 +relu +(direct|sgemm|zero-skipping)", text)


def test_inspect_json(named):
    facts = json.loads(ffnn("inspect", named, "--json", "--route", "blas").text)
    assert facts["columns"] == ["a", "b", "c"]
    assert facts["parameters"] == 4 * 16 + 17 * 8 + 9 * 4
    assert facts["outputs"][0]["labels"] == ["ant", "bee", "cat", "dog"]
    assert facts["outputs"][0]["rule"] == "largest"
    layers = [
        (f["inputs"], f["outputs"], f["parameters"], f["activation"]) for f in facts["layers"]
    ]
    assert layers == [(3, 16, 64, "relu"), (16, 8, 136, "relu"), (8, 4, 36, "softmax")]
    assert facts["layers"][1]["routes"]["many_rows"] == ["sgemm"]


def test_inspect_tells_the_memory_of_a_model_and_a_session(named):
    facts = json.loads(ffnn("inspect", named, "--json").text)
    assert 4 * facts["parameters"] < facts["model_bytes"] < 100 * facts["parameters"]
    assert facts["session_bytes"] > 128 * (16 + 8) * 4
    line = f"{facts['model_bytes']:,} bytes, and {facts['session_bytes']:,} for a session on one"
    assert line in ffnn("inspect", named).text


def test_inspect_shows_metadata_as_text(net, tmp_path):
    entries = {"owner": "Zoë", 'k"\n': "\x1b[2J\nOutputs", "n": "007", "long": "é" * 500}
    entries |= {f"key{i}": "" for i in range(30)}
    model = onnx.load(net.path)
    model.model_version, model.doc_string = 1 << 62, "One\nTwo"
    onnx.helper.set_model_props(model, entries)
    onnx.save(model, tmp_path / "m.onnx")
    facts = json.loads(ffnn("inspect", tmp_path / "m.onnx", "--json").text)
    assert (facts["version"], facts["description"]) == (1 << 62, "One\nTwo")
    assert facts["metadata"] == entries
    lines = ffnn("inspect", tmp_path / "m.onnx").text.splitlines()
    assert lines[:6] == [
        f"Version     {1 << 62}",
        r"Description One\x0aTwo",
        "Metadata    owner: Zoë",
        r'            k"\x0a: \x1b[2J\x0aOutputs',
        "            n: 007",
        f"            long: {'é' * 100}...",
    ]
    assert lines[22] == "            and 14 more"
    assert ffnn("inspect", net.path).text.startswith("Inputs")


def test_inspect_dot_has_values_as_vertices_and_operations_as_edges(net):
    texts, edges = render(ffnn("inspect", net.path, "--dot").out)
    assert len(edges) == 6
    assert texts.count("dense + bias") == 3 and texts.count("relu") == 2
    assert {"x", "z1", "a1", "hidden0", "p", "softmax"} <= set(texts)


@pytest.mark.parametrize("model", sorted(CORPUS.glob("[!r]*/*.onnx")), ids=lambda p: p.parent.name)
def test_every_corpus_model_can_be_seen(model):
    facts = json.loads(ffnn("inspect", model, "--json").text)
    texts, _ = render(ffnn("inspect", model, "--dot").out)
    assert facts["outputs"][0]["name"] in texts
    traced = ffnn("trace", model, model.with_name("input.npy"), "--row", 2).text
    assert traced.count("Layer ") == len(facts["layers"])


def test_names_stay_text_in_dot_and_json(tmp_path):
    name = 'a"];x->y<b>&amp;\\N'
    model = Network(tmp_path / "m.onnx", 1, 2, output=name).path
    assert name in render(ffnn("inspect", model, "--dot").out)[0]
    assert json.loads(ffnn("inspect", model, "--json").text)["outputs"][0]["name"] == name
    flags = ("--row", 1, "--dot", "--columns", name, "--labels", "<i>,</i>")
    assert {name, "<i>", "</i>"} <= set(render(ffnn("trace", model, *flags).out)[0])


def test_trace(net, named):
    text = ffnn("trace", named, "--row", "-0.5,1,+2").text
    expected = net.values([-0.5, 1, 2])
    shown = dict(re.findall(r"^  ([za]\d) +([-+.\de\s]+)$", text, re.MULTILINE))
    assert shown.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(np.float64(shown[name].split()), values, rtol=1e-4, atol=1e-6)
    assert f"16 -> 8, relu, {100 * np.mean(expected['a2'] == 0):.0f}% zeros" in text
    assert f"Prediction: {['ant', 'bee', 'cat', 'dog'][expected['a3'].argmax()]}\n" in text


def test_trace_a_row_of_a_file(named):
    typed = ffnn("trace", named, "--row", ",".join(map(str, X[14_999]))).text
    for data in (numbered_table(X), npy_bytes(X)):
        assert ffnn("trace", named, "-", "--row", 15_000, stdin=data).text == typed
        result = ffnn("trace", named, "-", "--row", 20_001, stdin=data, code=BAD_DATA)
        assert "has 20000 rows" in result.err
    assert "line 2" in ffnn("trace", named, "-", stdin="a,b,c\n1,x,3\n", code=BAD_DATA).err


def test_trace_dot_draws_each_neuron_and_weight(net, named):
    dot = ffnn("trace", named, "--row", "0.5,1,2", "--dot")
    texts, edges = render(dot.out)
    assert len([edge for edge in edges if "c" not in edge]) == 3 * 16 + 16 * 8 + 8 * 4
    weights = np.float64(re.findall(r'penwidth=[\d.]+, tooltip="(.*?)"', dot.text))
    expected = np.concatenate([matrix.ravel() for matrix, _ in net.layers])
    np.testing.assert_allclose(weights, expected, rtol=6e-3)
    assert {"a", "dog", f"{net([0.5, 1, 2]).max():.2g}"} <= set(texts)


def test_a_network_with_no_dense_layer_shows_every_value():
    trace = ("trace", CORPUS / "two-path-relu" / "model.onnx", "--row", 0.5)
    assert "= 6.3\n" in ffnn(*trace).text
    assert {"mul 12.6", "6.3", "add -16", "1.01"} <= set(render(ffnn(*trace, "--dot").out)[0])


@pytest.mark.parametrize(
    "case", ["sklearn-dataframe-columns", "torch-two-inputs-skip-concat", "torch-embedding-tabular"]
)
def test_trace_dot_joins_columns_through_other_operations(case):
    dot = ffnn("trace", CORPUS / case / "model.onnx", CORPUS / case / "input.npy", "--dot")
    assert "style=dashed" in dot.text
    # Graphviz would label a vertex that was never declared with its identifier.
    assert not [text for text in render(dot.out)[0] if re.fullmatch(r"[nh]\d+(_\d+)?", text)]


def test_trace_dot_refuses_a_large_network(tmp_path):
    model = Network(tmp_path / "m.onnx", 1, 65, 2).path
    assert "inspect --dot" in ffnn("trace", model, "--row", 1, "--dot", code=USAGE).err


def test_bench(named):
    report = ffnn("bench", named, "-", "--json", "--threads", 2, stdin=numbered_table(X[:10]))
    cases = json.loads(report.text)["cases"]
    assert [(c["rows"], c["threads"]) for c in cases] == [
        (1, 1),
        (16, 1),
        (256, 1),
        (4096, 1),
        (65536, 2),
    ]
    for case in cases:
        assert case["rows_per_second"] * case["seconds_per_call"] == pytest.approx(
            case["rows"], 0.01
        )
    assert "random rows" in ffnn("bench", named, "--threads", 1).text


def test_convert_writes_what_onnx_runtime_runs(net, named):
    onnx.checker.check_model(named)
    session = onnxruntime.InferenceSession(named)
    assert_close(session.run(["p"], {"x": np.float32(X[:50])})[0], net(X[:50]))
    assert ffnn("convert", named, "-o", "-").out == named.read_bytes()


@pytest.mark.parametrize(
    ("labels", "flags", "kind"),
    [
        ("1,-2", (), "integer"),
        ("01,02", (), "string"),
        ("1,2", ("--label-type", "string"), "string"),
    ],
)
def test_convert_attaches_labels_and_a_rule(echo, tmp_path, labels, flags, kind):
    saved = tmp_path / "m.onnx"
    ffnn("convert", echo(2), "--labels", labels, "--rule", "multilabel", *flags, "-o", saved)
    output = json.loads(ffnn("inspect", saved, "--json").text)["outputs"][0]
    assert (output["labels"], output["label_type"]) == (labels.split(","), kind)
    assert output["rule"] == "multilabel"


def test_convert_safetensors(tmp_path):
    folder = CORPUS / "safetensors-named-batchnorm"
    facts = json.loads((folder / "case.json").read_text())
    model, saved = folder / "model.safetensors", tmp_path / "m.onnx"
    assert "fc1" in ffnn("convert", model, "-o", saved, code=BAD_MODEL).err
    ffnn("convert", model, "--layers", facts["layer_list"], "-o", saved)
    scores = ffnn("score", saved, folder / "input.npy", "--format", "npy").array
    expected = np.load(folder / "expected.npy")
    np.testing.assert_allclose(scores, expected, rtol=facts["rtol"], atol=facts["atol"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "give a command"),
        ("scroe", "unknown command 'scroe'"),
        ("score", "needs a MODEL"),
        ("score M", "needs an INPUT"),
        ("inspect M extra", "unexpected argument 'extra'"),
        ("score M - --frobnicate", "unknown option '--frobnicate'"),
        ("score M - -z", "unknown option '-z'"),
        ("score M - --top", "--top needs a value"),
        ("score M - --top 0", "above 0"),
        ("score M - --threads -1", "above 0"),
        ("score M - --on-bad-row ignore", "stop|skip|blank"),
        ("score M - --separator ab", "one character"),
        ("score M - --columns a,b", "--columns"),
        ("score M - --header --no-header", "not both"),
        ("inspect M --top 1", "does not apply to inspect"),
        ("trace M", "needs --row"),
        ("trace M --row 1,2", "has 2 values, but the model takes 3"),
        ("trace M --row 1,,2", "value 2 of --row"),
        ("convert M", "needs -o"),
        ("convert M --labels a,b -o -", "--labels"),
    ],
)
def test_usage_errors(named, line, cause):
    result = ffnn(*[named if word == "M" else word for word in line.split()], code=USAGE)
    assert cause in result.err and result.out == b""


def test_a_missing_or_foreign_model_is_named(tmp_path):
    (tmp_path / "text.onnx").write_text("id,a,b\n")
    for name in ("absent.onnx", "text.onnx"):
        assert name in ffnn("inspect", tmp_path / name, code=BAD_MODEL).err


def test_version_is_the_headers():
    parts = re.findall(r"#define FFNN_VERSION_\w+ (\d+)", (ROOT / "include" / "ffnn.h").read_text())
    assert ffnn("--version").text.startswith(f"ffnn {'.'.join(parts)}\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manuals_cover_every_option(name):
    assert f"ffnn {name} " in ffnn("--help").text
    text = ffnn(name, "--help").text
    assert "Examples:" in text and max(map(len, text.splitlines())) <= 80
    man_page = (ROOT / "src" / "cli" / "ffnn.1").read_text().replace("\\-", "-")
    reference = (ROOT / "docs" / "command.md").read_text()
    for option in re.findall(r"--[a-z-]+", text):
        assert option in man_page and option in reference


def test_the_demo_reports_onnx_runtimes_accuracy():
    table = np.loadtxt(DIGITS / "digits.csv", delimiter=",", skiprows=1, dtype=np.float32)
    session = onnxruntime.InferenceSession(DIGITS / "digits.onnx")
    scores = session.run(["probabilities"], {"X": table[:, 1:]})[0]
    right = (scores.argmax(axis=1) == table[:, 0]).sum()
    assert right > 0.95 * len(table)
    shown = subprocess.check_output([DIGITS / "demo.sh", FFNN], text=True)
    assert f"Accuracy: {right} of {len(table)} " in shown
