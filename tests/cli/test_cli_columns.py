"""Binding columns, keeping text, and what the output holds."""

import json

import numpy as np
import pytest
from cli_support import (
    BAD_DATA,
    BAD_MODEL,
    CORPUS,
    USAGE,
    Network,
    assert_close,
    ffnn,
    numbered_table,
    random_rows,
    save_graph,
)
from onnx import helper

X = random_rows(50)
TABLE = numbered_table(X)
LABELS = np.array(["ant", "bee", "cat", "dog"])


def test_output_is_kept_columns_label_and_scores(net, named):
    result = ffnn("score", named, "-", "--keep", "id", stdin=TABLE)
    assert result.rows[0] == ["id", "label", "p_ant", "p_bee", "p_cat", "p_dog"]
    assert result.column("id")[42] == "00000042"
    assert result.column("label") == list(LABELS[net(X).argmax(axis=1)])
    assert_close(result.numbers(2), net(X))
    assert result.err == ""


def test_columns_bind_by_name_in_any_order(net, named):
    text = "C,extra, a ,b\n" + "".join(f"{c},text,{a},{b}\n" for a, b, c in X)
    assert_close(ffnn("score", named, "-", stdin=text).numbers(1), net(X))


def test_columns_flag_names_the_inputs(net, named):
    result = ffnn("score", net.path, "-", "--columns", "c,a,b", stdin=TABLE)
    assert_close(result.numbers(1), net(X[:, [2, 0, 1]]))
    assert result.err == ""
    result = ffnn("score", named, "-", "--columns", "a,id,c", stdin=TABLE)
    assert_close(result.numbers(1), net(np.c_[X[:, 0], range(len(X)), X[:, 2]]))


@pytest.mark.parametrize(
    "flags", [("--columns", "c,a,b"), ("--columns", "B,id,c"), ("--labels", "bee,ant,cat,dog")]
)
def test_a_list_cannot_reorder_the_models_own_names(named, flags):
    assert "in the model's order" in ffnn("score", named, "-", *flags, stdin=TABLE, code=USAGE).err


def test_a_list_cannot_reorder_names_that_skl2onnx_changed(net, tmp_path):
    ffnn("convert", net.path, "--columns", "a_1,b_1,c", "-o", tmp_path / "m.onnx")
    result = ffnn("score", tmp_path / "m.onnx", "-", "--columns", "b 1,a 1,c", code=USAGE)
    assert "'a_1' in place 2" in result.err


def test_skl2onnx_renaming_is_forgiven():
    folder = CORPUS / "sklearn-dataframe-columns"
    columns = json.loads((folder / "case.json").read_text())["columns"]
    rows = [columns, *np.load(folder / "input.npy").tolist()]
    text = "".join(",".join(map(str, row[::-1])) + "\n" for row in rows)
    result = ffnn("score", folder / "model.onnx", "-", stdin=text)
    assert result.column("label") == (folder / "expected_labels.txt").read_text().split()


def test_kept_columns_are_found_as_the_models_are(echo):
    result = ffnn("score", echo(1), "-", "--keep", "état", stdin="ÉTAT\u00a0,x\nok,1\n")
    assert result.column("état") == ["ok"]


def test_binding_by_position_is_said_once(net):
    result = ffnn("score", net.path, "-", "--keep", "id", stdin=TABLE)
    assert result.err.count("by position") == 1
    assert_close(result.numbers(2), net(X))
    assert ffnn("score", net.path, "-", "--keep", "id", "--quiet", stdin=TABLE).err == ""


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (TABLE, (), "has 4 columns, but the model takes 3"),
        ("id,a,b\n1,2,3\n", ("--keep", "id"), "has 2 columns besides those kept"),
        (",a,b\n0,2,3\n", (), "has 2 columns"),
        (TABLE, ("--keep", "name"), "no column 'name' to keep"),
        ("id,id,a,b,c\n1,2,3,4,5\n", ("--keep", "id"), "2 columns named 'id'"),
    ],
)
def test_counts_must_match_by_position(net, text, flags, cause):
    assert cause in ffnn("score", net.path, "-", *flags, stdin=text, code=BAD_DATA).err


@pytest.mark.parametrize(
    "header", ["age,rate,x,y", "age,income,income,rate", "age,Income,INCOME,rate"]
)
def test_missing_repeated_and_ambiguous_columns_are_named(net, header):
    flags = ("--columns", "age,income,rate")
    result = ffnn("score", net.path, "-", *flags, stdin=header + "\n1,2,3,4\n", code=BAD_DATA)
    assert "income" in result.err.lower()


def test_kept_text_is_unchanged(echo):
    cells = ["00000042", "1e5", " padded ", "a,b", 'say "hi"', "two\r\nlines", "", "NA", "\udce9\0"]
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells]
    text = "name,x\n" + "".join(f"{cell},1\n" for cell in [*quoted, '5" nail', '"Big" Joe'])
    result = ffnn("score", echo(1), "-", "-k", "name", stdin=text.encode(errors="surrogateescape"))
    assert result.column("name") == [*cells, '5" nail', '"Big" Joe']


def test_keep_by_number_and_a_name_with_a_comma(echo):
    result = ffnn("score", echo(1), "-", "--keep", "1", stdin="007,2\n")
    assert result.rows == [["column_1", "y"], ["007", "2"]]
    result = ffnn("score", echo(1), "-", "--keep", '"a, b"', stdin='"a, b",x\nq,2\n')
    assert result.rows == [["a, b", "y"], ["q", "2"]]


def test_a_kept_true_label_keeps_its_name(named):
    result = ffnn("score", named, "-", "--keep", "label,a", stdin="label,a,b,c\nfox,1.50,2,3\n")
    assert result.rows[0][:3] == ["label", "a", "predicted_label"]
    assert result.rows[1][:2] == ["fox", "1.50"]


FORMULAS = [
    "=1+1",
    "=A1",
    "+SUM(A1)",
    "-2+LOG10(3)",
    "@SUM(A1)",
    "-2|x",
    "+cmd|' /C calc'!A0",
    "\t=1",
]
PLAIN = ["-42", "-abc", "+44 (0)20 1234", "+1(555)1234", "@name", "a=b", "SUM(A1)", "a|b", "-"]


def test_formulas_get_an_apostrophe(echo):
    text = "name,x\n" + "".join(f"{cell},-1\n" for cell in FORMULAS + PLAIN)
    result = ffnn("score", echo(1), "-", "--keep", "name", stdin=text)
    assert result.column("name") == ["'" + cell for cell in FORMULAS] + PLAIN
    assert f"{len(FORMULAS)} cells that a spreadsheet would run" in result.err
    result = ffnn("score", echo(1), "-", "--keep", "name", "--verbatim", stdin=text)
    assert result.column("name") == FORMULAS + PLAIN
    assert "spreadsheet" not in result.err


def test_names_from_a_model_are_guarded_too(tmp_path):
    model = Network(tmp_path / "m.onnx", 1, 2, output="=out")
    result = ffnn("score", model.path, "-", "--labels", "=a,=b", stdin="1\n")
    assert result.rows[0] == ["label", "'=out_=a", "'=out_=b"]
    assert result.column("label") == [["'=a", "'=b"][model([1]).argmax()]]


def test_top(net, named):
    result = ffnn("score", named, "-", "--top", 2, stdin=TABLE)
    assert result.rows[0] == ["label", "score", "label_2", "score_2"]
    order = np.argsort(-net(X), axis=1)
    assert result.column("label") == list(LABELS[order[:, 0]])
    assert result.column("label_2") == list(LABELS[order[:, 1]])
    assert_close(np.float64(result.column("score_2")), np.sort(net(X), axis=1)[:, -2])
    assert len(ffnn("score", named, "-", "--top", 99, stdin=TABLE).rows[0]) == 8


def test_top_takes_the_first_on_a_tie_and_needs_a_choice(echo):
    assert ffnn("score", echo(3), "-", "--top", 2, stdin="1,5,5\n").rows[1] == ["1", "5", "2", "5"]
    assert "only one" in ffnn("score", echo(1), "-", "--top", 1, stdin="1\n", code=USAGE).err


def test_select_gives_logits_and_embeddings(net, named):
    result = ffnn("score", named, "-", "--select", "a2,z3", stdin=TABLE)
    assert result.rows[0] == [f"a2_{i}" for i in range(8)] + [f"z3_{i}" for i in range(4)]
    assert_close(result.numbers(), np.hstack([net.values(X)["a2"], net.values(X)["z3"]]))
    assert "nothing" in ffnn("score", named, "-", "--select", "nothing", code=USAGE).err


def test_a_failed_load_names_the_model_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert ffnn("inspect", "absent", code=BAD_MODEL).err.count("absent") == 1
    (tmp_path / "empty").touch()  # The message has this word too.
    assert "ffnn: empty: the file is empty" in ffnn("inspect", "empty", code=BAD_MODEL).err


def test_a_wrong_selection_is_told_from_a_wrong_layer_list():
    case = CORPUS / "safetensors-sequential"
    layers = json.loads((case / "case.json").read_text())["layer_list"]
    inspect = ("inspect", case / "model.safetensors", "--layers")
    assert "--select: no value" in ffnn(*inspect, layers, "--select", "z99", code=USAGE).err
    assert "--select" not in ffnn(*inspect, "0,nothing", "--select", "z1", code=BAD_MODEL).err


@pytest.mark.parametrize(
    ("flags", "row", "label"),
    [
        (("--rule", "largest"), "1,7,3", "1"),
        (("--labels", "x,y,z"), "1,7,3", "y"),
        (("--rule", "multilabel", "--labels", "x,y,z"), "0.9,0.1,0.6", "x;z"),
        (("--rule", "threshold", "--labels", "no,yes"), "0.7", "yes"),
    ],
)
def test_rules(echo, flags, row, label):
    result = ffnn("score", echo(row.count(",") + 1), "-", *flags, stdin=row)
    assert result.column("label") == [label]


def test_labels_alone_do_not_cut_a_logit_at_one_half(echo):
    result = ffnn("score", echo(1), "-", "--labels", "no,yes", stdin="0.2", code=USAGE)
    assert "not a sigmoid" in result.err
    assert "give the rule 'threshold'" in result.err


def test_numbers_reach_the_scaler_as_doubles(tmp_path):
    nodes = [helper.make_node("Sub", ["x", "mean"], ["y"])]
    model = save_graph(tmp_path / "m.onnx", nodes, 1, ["y"], {"mean": np.float32([2**30])})
    offsets = np.random.default_rng(3).normal(size=200).round(5)
    cells = [f"{2**30 + offset:.5f}" for offset in offsets]
    result = ffnn("score", model, "-", stdin="\n".join(cells))
    expected = np.float32([float(cell) - 2**30 for cell in cells])
    assert np.array_equal(np.float32(result.column("y")), expected)


@pytest.mark.parametrize("name", ["out.csv.gz", "out.xlsx", "out.feather"])
def test_csv_is_not_written_under_another_formats_name(named, tmp_path, name):
    score = ("score", named, "-", "-o", tmp_path / name)
    assert "cannot write" in ffnn(*score, stdin=TABLE, code=USAGE).err
    assert not (tmp_path / name).exists()
    ffnn(*score, "--format", "csv", stdin=TABLE)
    assert (tmp_path / name).read_text().startswith("label,")


def test_tsv_output(named, tmp_path):
    ffnn("score", named, "-", "-o", tmp_path / "out.TSV", stdin=TABLE)
    expected = ffnn("score", named, "-", stdin=TABLE).text.replace(",", "\t")
    assert (tmp_path / "out.TSV").read_text() == expected


@pytest.mark.parametrize("case", sorted(CORPUS.glob("*/case.json")), ids=lambda p: p.parent.name)
def test_corpus(case):
    facts, folder = json.loads(case.read_text()), case.parent
    model = next(path for path in folder.glob("model.*") if path.suffix != ".data")
    layers = ("--layers", facts["layer_list"]) if "layer_list" in facts else ()
    if "refuse" in facts:
        ffnn("score", model, "-", code=BAD_MODEL)
        return
    rows = np.load(folder / "input.npy").tolist()
    text = "".join(",".join(map(repr, row)) + "\n" for row in rows)
    result = ffnn("score", model, "-", "--no-header", *layers, stdin=text)
    expected = np.load(folder / "expected.npy")
    actual = result.numbers(-expected.shape[1])
    np.testing.assert_allclose(actual, expected, rtol=facts["rtol"], atol=facts["atol"])
    labels = folder / "expected_labels.txt"
    if labels.exists() and "multilabel" not in folder.name:
        assert result.column("label") == labels.read_text().splitlines()
