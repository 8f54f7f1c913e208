"""Text and integer columns, and a model's own threshold."""

import io
import json

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cli_support import BAD_DATA, USAGE, ffnn, npy_bytes, parse_csv, pip_ffnn
from onnx import TensorProto, helper, numpy_helper

CITIES = ["Paris", "São Paulo", "Lee, MA", 'the "City"', "007", "7", "NA", " spaced", "Total"]
UNKNOWN = -1
BLANK = ("--on-bad-row", "blank")
MODULUS = 999_983


def save(path, nodes, inputs, constants=None):
    """`inputs` maps each name to its type and width. The output is y."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(k, kind, [None, n]) for k, (kind, n) in inputs.items()],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, None])],
        [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def node(kind, inputs, output, **attributes):
    domain = "ai.onnx.ml" if kind.endswith("Encoder") else ""
    return helper.make_node(kind, inputs.split(), [output], domain=domain, **attributes)


def coder(name, categories, output):
    values = [float(i) for i in range(len(categories))]
    table = {"keys_strings": categories, "values_floats": values, "default_float": float(UNKNOWN)}
    return node("LabelEncoder", name, output, **table)


def remainder(name, output):
    return [node("Mod", f"{name} m", "r"), node("Cast", "r", output, to=TensorProto.FLOAT)]


TEXT, REAL, INT64 = (TensorProto.STRING, 1), (TensorProto.FLOAT, 1), (TensorProto.INT64, 1)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """They give back a category's index or UNKNOWN, an integer's remainder, and a real."""
    folder = tmp_path_factory.mktemp("kinds")
    city, tier = coder("city", CITIES, "a"), coder("tier", ["low", "high"], "b")
    both, modulus = node("Concat", "a b", "y", axis=1), {"m": np.int64(MODULUS)}
    strict = [
        node("OneHotEncoder", "city", "hot", cats_strings=CITIES, zeros=0),
        node("Flatten", "hot", "a"),
    ]
    unsigned = (TensorProto.UINT64, 2)
    graphs = {
        "mixed": ([city, both], {"city": TEXT, "b": REAL}),
        "strict": ([*strict, both], {"city": TEXT, "b": REAL}),
        "texts": ([city, tier, both], {"city": TEXT, "tier": TEXT}),
        "one": ([coder("city", CITIES, "y")], {"city": TEXT}),
        "ids": (remainder("x", "y"), {"x": (TensorProto.INT64, 2)}, modulus),
        "unsigned": (remainder("x", "y"), {"x": unsigned}, {"m": np.uint64(MODULUS)}),
        "all": (
            [city, *remainder("id", "c"), node("Concat", "a b c", "y", axis=1)],
            {"city": TEXT, "b": REAL, "id": INT64},
            modulus,
        ),
    }
    return {name: save(folder / f"{name}.onnx", *graph) for name, graph in graphs.items()}


def score(model, text, *flags, **options):
    return ffnn("score", model, "-", *flags, stdin=text, **options)


# ---- Text ----

CELLS = {
    "Paris": 0,
    '"Paris"': 0,
    "  Paris\t": 0,
    ' "Paris" ': 0,
    '"Paris "': UNKNOWN,
    "paris": UNKNOWN,
    "São Paulo": 1,
    '"Lee, MA"': 2,
    '"the ""City"""': 3,
    'the "City"': 3,
    "007": 4,
    "7": 5,
    "07": UNKNOWN,
    "7.0": UNKNOWN,
    "NA": 6,
    " spaced": 7,
    '" spaced"': 7,
    "spaced": UNKNOWN,
    "": UNKNOWN,
    "Total": 8,
}


def test_text_is_matched_exactly(models):
    result = score(models["mixed"], "city,b\n" + "".join(f"{cell},1\n" for cell in CELLS))
    assert result.numbers()[:, 0].tolist() == list(CELLS.values())
    assert "5 rows scored with a category that the model does not know" in result.err
    assert "line 6: column 1 (city) holds 'Paris '" in result.err


CLEAN = 'id,city,tier\n1,São Paulo,low\n2,"Lee, MA",high\n3,Rome,low\n4,NA,high\n'
BARE = CLEAN.replace(",", "_").replace('"Lee_ MA"', "Lee, MA")
SAVED = {
    "clean": CLEAN,
    "Excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": BARE.replace("_", ";"),
    "tabs": BARE.replace("_", "\t"),
    "padded": BARE.replace("_", "   ; "),
    "all quoted": '"' + BARE.replace("_", '","').replace("\n", '"\n"')[:-1],
    "spaces": '"' + BARE.replace("_", '" "').replace("\n", '"\n"')[:-1],
    "title": "Cities, by tier\n\n" + CLEAN,
    "no numbers": "".join(line.split("_", 1)[1] + "\n" for line in BARE.splitlines()).replace(
        "_", ";"
    ),
    "no header": "".join(line.split(",", 1)[1] + "\n" for line in CLEAN.splitlines()[1:]),
}


@pytest.mark.parametrize("kind", SAVED)
def test_text_as_people_save_it(models, kind):
    expected = [[1, 0], [2, 1], [UNKNOWN, 0], [6, 1]]
    assert score(models["texts"], SAVED[kind]).numbers().tolist() == expected


@pytest.mark.parametrize("before", [0, 100_000])
def test_a_category_in_a_code_page_never_passes_for_unknown(models, before):
    text = ("city,b\n" + "Paris,1\n" * before + "São Paulo,2\n").encode("cp1252")
    error = score(models["mixed"], text, *BLANK, code=BAD_DATA).err
    assert f"line {before + 2}: column 1 (city)" in error and "--encoding" in error
    assert score(models["mixed"], text, "--encoding", "cp1252").rows[-1] == ["1", "2"]


def test_a_code_page_does_not_matter_to_ascii_categories(models):
    text = "city,tier\nParis,élevé\n".encode("cp1252")
    assert score(models["texts"], text).numbers().tolist() == [[0, UNKNOWN]]


def test_a_header_is_told_from_rows_of_text(models):
    assert score(models["one"], "city\nParis\n\nRome\n").column("y") == ["0", "-1", "-1"]
    assert score(models["one"], "Paris\nRome\n").column("y") == ["0", "-1"]
    assert "--header or --no-header" in score(models["one"], "Rome\nParis\n", code=BAD_DATA).err
    assert score(models["one"], "Rome\nParis\n", "--no-header").column("y") == ["-1", "0"]
    assert score(models["one"], "town\nParis\n", "--header").column("y") == ["0"]
    assert "'tier'" in score(models["texts"], "city,level\nParis,low\n", code=BAD_DATA).err
    assert "'tier'" in score(models["texts"], "city,low\nParis,low\n", code=BAD_DATA).err


def test_a_second_header_is_no_row_of_unknown_text(models):
    text = "city,tier\nParis,low\n"
    assert "line 3: the header is repeated" in score(models["texts"], text * 2, code=BAD_DATA).err
    error = score(models["texts"], text + "tier,city\nlow,Paris\n", *BLANK, code=BAD_DATA).err
    assert "a second header" in error


def test_loose_quotes_among_text(models):
    text = 'city,note,tier\nParis,",low\nRome,x,high\n007,",low\n'
    assert "--no-multiline" in score(models["texts"], text, code=BAD_DATA).err


def parquet(**columns):
    pq.write_table(pa.table(columns), sink := io.BytesIO())
    return sink.getvalue()


def test_where_the_original_raises_the_row_is_bad(models, tmp_path):
    text, flags = "b,city\n1,Paris\n2,Rome\n3,\n", (*BLANK, "--rejects", tmp_path / "bad.csv")
    error = score(models["strict"], text, code=BAD_DATA).err
    assert "line 3: " in error and "city" in error and "holds 'Rome'" in error
    assert score(models["strict"], text, *flags).column("y_0") == ["1", "", ""]
    assert "city" in parse_csv((tmp_path / "bad.csv").read_text())[2][1]
    data = parquet(b=[1, 2], city=["Paris", "Rome"])
    error = pip_ffnn("score", models["strict"], "-", stdin=data, code=BAD_DATA).err
    assert "row 2: column 'city' holds 'Rome'" in error


@pytest.mark.parametrize("kind", [pa.string(), pa.dictionary(pa.int8(), pa.string())])
def test_text_and_integers_from_parquet(models, kind):
    cities = pa.array(["NA", "7", " Paris", None], kind)
    data = parquet(id=[2**63 - 1] * 4, city=cities, b=[0.5] * 4)
    expected = [[code, 0.5, (2**63 - 1) % MODULUS] for code in (6, 5, UNKNOWN, UNKNOWN)]
    assert pip_ffnn("score", models["all"], "-", stdin=data).numbers().tolist() == expected


def test_a_gap_goes_to_an_encoder_that_learned_nan(tmp_path):
    table = {"keys_floats": [1.0, np.nan], "values_floats": [10.0, 20.0], "default_float": -1.0}
    nodes = [node("IsNaN", "x", "gap"), node("LabelEncoder", "x", "code", **table)]
    nodes.append(node("Where", "gap learned code", "y"))
    model = save(tmp_path / "m.onnx", nodes, {"x": REAL}, {"learned": np.float32(20)})
    assert score(model, "id,x\na,1\nb,\nc,2\n", "-k", "id").column("y") == ["10", "20", "-1"]


def test_an_array_has_no_text(models):
    assert "CSV or Parquet" in score(models["mixed"], npy_bytes(np.ones((1, 2))), code=BAD_DATA).err


# ---- Integers ----

EDGES = [0, 1, -1, 2**24 + 1, 2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**63)]
INTEGERS = EDGES + np.random.default_rng(5).integers(-(2**63), 2**63, 2_000).tolist()
SPELLINGS = ["{}", "{}.0", "{}.", '"{}"', " {:+} ", "{}00e-2", "{:025}"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_integers_are_exact(models, spelling):
    text = "".join(f"{spelling.format(number)},5\n" for number in INTEGERS)
    result = score(models["ids"], text, "--no-header")
    assert result.numbers().tolist() == [[number % MODULUS, 5] for number in INTEGERS]


def test_other_spellings(models):
    result = score(models["ids"], "a;b\n1e18;TRUE\n9007199254740993,0;1,2345E4\n")
    assert result.numbers().tolist() == [[10**18 % MODULUS, 1], [(2**53 + 1) % MODULUS, 12345]]


def test_large_integers_beside_gaps_and_text(models):
    big = 2**62 + 1
    text = f"id,city,b\n{big},007,1\n,Paris,2\n{big}.0,Rome,3\n4,,4\nx,Paris,5\n"
    result = score(models["all"], text, *BLANK)
    rest, nothing = str(big % MODULUS), ["", "", ""]
    assert result.rows[1:] == [
        ["4", "1", rest],
        nothing,
        ["-1", "3", rest],
        ["-1", "4", "4"],
        nothing,
    ]
    assert "line 3: column 1 (id) is empty" in result.err


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1.5", "fraction"),
        ("9007199254740993.5", "fraction"),
        ("1.00000000000000000001", "fraction"),
        ("1e-400", "fraction"),
        (str(2**63), "range"),
        (str(-(2**63) - 1), "range"),
        (str(2**64), "range"),
        ("1e30", "range"),
    ],
)
def test_what_is_no_int64_is_a_bad_row(models, cell, cause):
    error = score(models["ids"], f"a,b\n1,2\n3,{cell}\n", code=BAD_DATA).err
    assert "line 3: " in error and cell in error and cause in error


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["<i8", ">i8", "<u8"])
def test_integers_from_an_array(models, kind, order):
    array = np.array(INTEGERS).reshape(-1, 2).astype(kind, order=order)
    model = models["unsigned" if "u" in kind else "ids"]
    expected = [[number % MODULUS for number in row] for row in array.tolist()]
    assert score(model, npy_bytes(array)).numbers().tolist() == expected


def test_uint64(models):
    assert score(models["unsigned"], f"{2**64 - 1},7\n").numbers()[0, 0] == (2**64 - 1) % MODULUS
    assert "line 1" in score(models["unsigned"], "-1,7\n", code=BAD_DATA).err
    for array in (np.uint64([[1, 2], [2**63, 2]]), np.float64([[1, 2], [1.5, 2]])):
        assert "row 2: " in score(models["ids"], npy_bytes(array), code=BAD_DATA).err


# ---- The other commands ----


def test_trace(models):
    big = 2**63 - 1
    text = ffnn("trace", models["all"], "--row", f'"Lee, MA",0.5,{big}').text
    assert "Input city = 'Lee, MA' (code" in text and f"Input id = {big}\n" in text
    assert text.split()[-3:] == ["2", "0.5", f"{big % MODULUS:.5g}"]
    assert ffnn("trace", models["all"], "-", stdin=f'b,id,city\n.5,{big}.0,"Lee, MA"').text == text
    assert "'Rome' (unknown)" in ffnn("trace", models["all"], "--row", "Rome,1,2").text
    assert "city = missing" in ffnn("trace", models["texts"], "--row", ",").text
    assert "fraction" in ffnn("trace", models["all"], "--row", "Rome,1,2.5", code=USAGE).err
    assert "'Rome'" in ffnn("trace", models["strict"], "--row", "Rome,1", code=USAGE).err


def test_inspect(models):
    facts = json.loads(ffnn("inspect", models["all"], "--json").text)
    assert facts["column_kinds"] == ["text", "real", "integer"]
    assert [sorted(names) for names in facts["categories"]] == [sorted(CITIES), [], []]
    text = ffnn("inspect", models["all"]).text
    assert "Integer     id\n" in text and "Text        city: " in text and '"Lee, MA"' in text


@pytest.mark.parametrize("rows", [(), ("-",)])
def test_bench(models, rows):
    text = f"city,b,id\nParis,1,{2**62}\nRome,2,3\n"
    result = ffnn("bench", models["all"], *rows, "--json", "-t", 1, stdin=text)
    assert json.loads(result.text)["cases"][0]["rows_per_second"] > 0


def test_threshold(echo, tmp_path):
    rule, rows = ("--rule", "threshold", "--labels", "no,yes"), "0.1\n0.25\n0.4\n"
    assert score(echo(1), rows, *rule).column("label") == ["no"] * 3
    assert score(echo(1), rows, *rule, "--threshold", 0.25).column("label") == ["no", "yes", "yes"]
    saved = tmp_path / "m.onnx"
    ffnn("convert", echo(1), *rule, "--threshold", 0.25, "-o", saved)
    assert score(saved, rows).column("label") == ["no", "yes", "yes"]
    assert score(saved, rows, "--labels", "a,b").column("label") == ["a", "b", "b"]
    assert score(saved, rows, "--threshold", 0.3).column("label") == ["no", "no", "yes"]
    assert "threshold: 0.25" in ffnn("inspect", saved).text
    assert json.loads(ffnn("inspect", saved, "--json").text)["outputs"][0]["threshold"] == 0.25


def test_top_starts_with_the_class_that_the_threshold_chooses(echo):
    flags = ("--labels", "no,yes", "--threshold", 0.2, "--top", 1)
    assert score(echo(2), "0.75,0.25\n", *flags).rows[1] == ["yes", "0.25"]


def test_bad_thresholds(echo, named):
    for model, threshold in [(echo(1), "0,5"), (echo(1), "nan"), (named, 0.5)]:
        assert "--threshold" in ffnn("inspect", model, "--threshold", threshold, code=USAGE).err
