"""A file as people save it gives the clean file's result, or a message that names the cause."""

import os

import numpy as np
import pytest
from cli_support import BAD_DATA, USAGE, assert_close, ffnn, save_graph
from onnx import helper

HEADER = "id,a,b,c\n"
ROWS = "007,1.5,-2,0.25\n008,1234.5,0.001,1\n009,0,-3.125,0\n"
CLEAN = HEADER + ROWS
VALUES = np.float32([[1.5, -2, 0.25], [1234.5, 0.001, 1], [0, -3.125, 0]])
SEMICOLONS = CLEAN.replace(",", ";")


def each_cell(change, text=CLEAN):
    return "".join(",".join(map(change, line.split(","))) + "\n" for line in text.splitlines())


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final newline": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "\n\n",
    "line of spaces": CLEAN.replace("\n009", "\n   \n009"),
    "bare separators at the end": CLEAN + ",,,\n,,,\n",
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "sep line": "sep=|\r\n" + CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "decimal commas in quotes": each_cell(lambda cell: f'"{cell.replace(".", ",")}"'),
    "all quoted": each_cell(lambda cell: f'"{cell}"'),
    "space after separator": CLEAN.replace(",", ", "),
    "space before quote": each_cell(lambda cell: f'"{cell}"').replace(",", ", "),
    "padded numbers": CLEAN.replace("1.5", "  1.5\t").replace("-2", '" -2 "'),
    "plus signs": CLEAN.replace("1.5", "+1.5").replace(",1\n", ",+1\n"),
    "exponents": CLEAN.replace("0.001", "1E-3").replace("1234.5", "1.2345e+03"),
    "bare points": CLEAN.replace("0.25", ".25").replace("-2", "-2."),
    "booleans": CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",False\n"),
    "closing separators": CLEAN.replace("\n", ",\n"),
    "closing separator on rows": HEADER + ROWS.replace("\n", ",\n"),
    "closing separator on header": HEADER.replace("\n", ",\n") + ROWS,
    "title": "Quarterly scores\n\n" + CLEAN,
    "padded title": "Quarterly scores,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,3\n\n" + CLEAN,
    "two-row header": ",inputs,,\n" + CLEAN,
    "header in capitals": HEADER.upper() + ROWS,
    "padded header": "id ,a ,b ,c \n" + ROWS,
    "savetxt header": "# " + CLEAN,
    "pandas index": "," + HEADER + "".join(f"{i},{r}\n" for i, r in enumerate(ROWS.split())),
    "pandas index saved twice": ",Unnamed: 0,"
    + HEADER
    + "".join(f"5,6,{r}\n" for r in ROWS.split()),
}


@pytest.mark.parametrize("binding", [(), ("--columns", "a,b,c")], ids=["position", "name"])
@pytest.mark.parametrize("kind", SAME)
def test_gives_the_clean_result(echo, kind, binding):
    result = ffnn("score", echo(3), "-", "--keep", "id", *binding, stdin=SAME[kind])
    assert result.column("id") == ["007", "008", "009"]
    assert np.array_equal(np.float32(result.numbers(1)), VALUES)


REFUSED = {
    "word": (CLEAN.replace("1.5", "about 1.5"), "line 2: column 2 (a) holds 'about 1.5'"),
    "unit": (CLEAN.replace("0.25", "0.25 cm"), "line 2: column 4 (c) holds '0.25 cm'"),
    "percent": (CLEAN.replace("0.25", "25%"), "holds '25%'"),
    "empty": (CLEAN.replace("0.001", ""), "line 3: column 3 (b) is empty"),
    "empty row": (CLEAN.replace("\n009", "\n,,,\n009"), "line 4: column 2 (a) is empty"),
    "R's row names": (
        '"id" "a" "b" "c"\n"1" "007" 1.5 -2 0\n"2" "008" 1 2 3\n',
        "row.names=FALSE",
    ),
    "NA": (CLEAN.replace("0.001", "n/a"), "holds 'n/a', a missing value"),
    "NaN": (CLEAN.replace("0.001", "NaN"), "holds 'NaN', a missing value"),
    "infinity": (CLEAN.replace("0.001", "-inf"), "holds '-inf', which is not finite"),
    "past double": (CLEAN.replace("0.001", "1e999"), "holds '1e999', which is not finite"),
    "past float": (CLEAN.replace("0.001", "1e50"), "holds '1e50', which is too large"),
    "spreadsheet error": (CLEAN.replace("0.001", "#DIV/0!"), "holds '#DIV/0!'"),
    "brackets": (CLEAN.replace("-2", "(2)"), "holds '(2)'"),
    "closing minus": (CLEAN.replace("-2", "2-"), "holds '2-'"),
    "two signs": (CLEAN.replace("-2", "+-2"), "holds '+-2'"),
    "bare minus": (CLEAN.replace("-2", "-"), "holds '-'"),
    "bare point": (CLEAN.replace("-2", "."), "holds '.'"),
    "date": (CLEAN.replace("-2", "31.01.2024"), "holds '31.01.2024'"),
    "hexadecimal": (CLEAN.replace("-2", "0x10"), "holds '0x10'"),
    "typographic minus": (CLEAN.replace("-2", "\u22122"), "holds '\u22122'"),
    "NUL": (CLEAN.replace("-2", "-2\0"), r"holds '-2\x00'"),
    "thousands comma": (CLEAN.replace("1234.5", '"1,234.5"'), "line 3: column 2 (a)"),
    "whole thousands": (CLEAN.replace("1234.5", '"1,234"'), "decimals or thousands"),
    "unquoted thousands": (CLEAN.replace("1234.5", "1,234.5"), "line 3: the row has 5 fields"),
    "thousands point": (SEMICOLONS.replace(".", ",").replace("1234,5", "1.234"), "'1.234'"),
    "thousands space": (SEMICOLONS.replace(".", ",").replace("1234", "1\xa0234"), "line 3"),
    "either mark": ("id;a;b;c\n1;1.234;2;3\n", "--decimal point"),
    "short row": (CLEAN.replace(",0.001", ""), "line 3: the row has 3 fields"),
    "shifted row": (CLEAN.replace("008,1234.5,0.001,1", "8,9,1,2,"), "line 3: the row has 5"),
    "units row": (HEADER + "no,cm,cm,kg\n" + ROWS, "line 2: column 2 (a) holds 'cm'"),
    "repeated header": (CLEAN + CLEAN, "line 5: column 2 (a) holds 'a'"),
    "total row": (CLEAN + "Total,1236,-5.124,1.25\n\n", "line 5: the last row looks like a total"),
    "code fence": ("```csv\n" + CLEAN + "```\n", "line 6: the row has 1 field"),
    "open quote": (CLEAN.replace("008", '"008'), "line 3: a quote opens"),
    "two open quotes": (CLEAN.replace("008", '"008').replace("009", '"009'), "line 3: a quote"),
    "ditto marks": (CLEAN.replace("008", '"').replace("009", '"'), "line 3: a quote joins 2 lines"),
    "inch mark": (
        CLEAN.replace(",", "\t").replace("007", '"Big').replace("009", '12"'),
        "line 2: a quote joins 3 lines",
    ),
    "unknown separator": (CLEAN.replace(",", "|"), "--separator"),
    "empty file": ("", "is empty"),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding utf-16"),
}


@pytest.mark.parametrize("binding", [(), ("--columns", "a,b,c")], ids=["position", "name"])
@pytest.mark.parametrize("kind", REFUSED)
def test_names_the_cause(echo, kind, binding):
    text, cause = REFUSED[kind]
    arguments = ("score", echo(3), "-", "--keep", "id", *binding)
    assert cause in ffnn(*arguments, stdin=text, code=BAD_DATA).err


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("1,2\n3,4", (), [[1, 2], [3, 4]]),
        ("1,2,\n3,4,\n", (), [[1, 2], [3, 4]]),
        ("1,5;2,5\n3,5;4\n", (), [[1.5, 2.5], [3.5, 4]]),
        ("Scores\n1,2\n3,4\n", (), [[1, 2], [3, 4]]),
        ("1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", (), [[1, 2], [3, 4]]),
        ("9,1,2\n9,3,4\n", ("--columns", "3,2"), [[2, 1], [4, 3]]),
        ("9,1,2,x\n9,3,2,x\n", ("--columns", "3,2"), [[2, 1], [2, 3]]),
        (",0,1\n0,1.5,2\n", (), [[1.5, 2]]),
        ("0,1\n3,4\n", ("--header",), [[3, 4]]),
        ("0,1\n3,4\n", ("--no-header",), [[0, 1], [3, 4]]),
        ("0,1,2,3,4\n0.5,1.0,2.0,3.0,4.0\n", (), [[0.5, 1, 2, 3, 4]]),
        ("a;b\n1.234;2\n", ("--decimal", "point"), [[1.234, 2]]),
        ("a;b\n1,234;2\n", ("--decimal", ","), [[1.234, 2]]),
        ("a;b\n1,234;0,5\n", (), [[1.234, 0.5]]),
        ("a|b\n1|2\n", ("--separator", "|"), [[1, 2]]),
        ("7,8\r\n9,9\r\na,b\r\n1,2\r\n", ("--skip-lines", 2), [[1, 2]]),
        ("x\n1,5\n2,25\n", ("--decimal", "comma"), [[1.5], [2.25]]),
        ("0\n1\n", (), [[0], [1]]),
        ("0.0\n0.1\n", (), [[0], [0.1]]),
        ("1,2,3,4,5\n2,3,4,5,6\n", (), [[1, 2, 3, 4, 5], [2, 3, 4, 5, 6]]),
        ("1,1,1,1,1\n2,7,4,5,6\n", (), [[1, 1, 1, 1, 1], [2, 7, 4, 5, 6]]),
        ('a,n\n1,"x\ny,z"\n', ("--columns", "a"), [[1]]),
        ("n,a\nTotal,1\nx,2\n", ("--columns", "a"), [[1], [2]]),
        ("n,a\nx,1\nTotal,2\n", ("--columns", "a", "--score-total"), [[1], [2]]),
    ],
)
def test_layouts(echo, text, flags, expected):
    assert_close(ffnn("score", echo(len(expected[0])), "-", *flags, stdin=text).numbers(), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1\n3,4\n", "--header or --no-header"),
        ("abc,2\n3,4\n", "line 1: column 1 holds 'abc'"),
        ("NA,NA\n3,4\n", "line 1: column 1 holds 'NA'"),
        ("1\n3,4\n5,6\n", "line 1: the row has 1 field"),
    ],
)
def test_a_doubtful_first_line_is_never_dropped(echo, text, cause):
    assert cause in ffnn("score", echo(2), "-", stdin=text, code=BAD_DATA).err


@pytest.mark.parametrize(
    ("text", "width"), [("ann,NA\nbob,2\n", 1), ("ann,1\nbob,x\n", 1), ("ann,,1\nbob,x,y\n", 2)]
)
def test_rows_that_start_with_text_are_neither_title_nor_header(echo, text, width):
    result = ffnn("score", echo(width), "-", "--keep", 1, "--on-bad-row", "blank", stdin=text)
    assert result.column("column_1") == ["ann", "bob"]


@pytest.mark.parametrize(
    ("text", "width", "keep"),
    [
        ("ann,?,?\nbob,2,3\n", 2, ("--keep", "1")),
        ("#REF!,#DIV/0!\n2,3\n", 2, ()),
        ("ann,,London\nbob,2,Paris\n", 1, ("--keep", "1,3")),
        ("0\n1.5\n", 1, ()),
        ("900,902,904,906,908\n0.1,0.4,0.2,0.3,0.1\n", 5, ()),
        ("id,2019,2020,2021,2022,2023\nx,7,1,4,4,9\n", 5, ("--keep", "1")),
    ],
)
def test_asks_whether_a_first_line_is_names_or_a_row(echo, text, width, keep):
    score = ("score", echo(width), "-", *keep, "--on-bad-row", "blank")
    assert "--header or --no-header" in ffnn(*score, stdin=text, code=BAD_DATA).err
    assert len(ffnn(*score, "--header", stdin=text).rows) == 2
    assert len(ffnn(*score, "--no-header", stdin=text).rows) == 3


def test_a_header_in_a_code_page_names_the_option(echo):
    score, text = ("score", echo(1), "-", "--columns", "Größe"), "id,Größe\n7,2\n".encode("cp1252")
    assert "--encoding" in ffnn(*score, stdin=text, code=BAD_DATA).err
    assert ffnn(*score, "--encoding", "cp1252", stdin=text).column("y") == ["2"]


def test_one_column_of_decimal_commas_is_not_two_columns(echo):
    result = ffnn("score", echo(1), "-", "--columns", "x", stdin="x\n1,5\n2,5\n", code=BAD_DATA)
    assert "--decimal comma" in result.err


def test_a_decimal_comma_long_after_whole_numbers(echo):
    result = ffnn("score", echo(2), "-", stdin="a;b\n" + "1;2\n" * 100_000 + "1,5;2\n")
    assert result.rows[-1] == ["1.5", "2"]


def test_header_alone_gives_header_alone(named):
    assert ffnn("score", named, "-", stdin=HEADER).text == "label,p_ant,p_bee,p_cat,p_dog\n"


@pytest.mark.parametrize("count", [2, 1_000_000])
def test_empty_rows_end_the_table_only_if_no_value_follows(echo, count):
    text = "1,2\n" + ",\n" * count
    result = ffnn("score", echo(2), "-", stdin=text)
    assert result.rows[1:] == [["1", "2"]]
    assert f"{count:,} rows with no values at the end" in result.err
    result = ffnn("score", echo(2), "-", stdin=text + "3,4\n", code=BAD_DATA)
    assert "line 2: column 1 is empty" in result.err


def test_blank_keeps_the_place_of_every_empty_row(echo):
    result = ffnn("score", echo(2), "-", "--on-bad-row", "blank", stdin="a,b\n,\n1,2\n,\n3,4\n,\n")
    assert result.column("y_0") == ["", "1", "", "3", ""]


def test_an_empty_line_in_one_column_is_an_empty_cell(echo):
    result = ffnn("score", echo(1), "-", stdin="x\n1\n\n3\n", code=BAD_DATA)
    assert "line 3: column 1 (x) is empty" in result.err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1\n\n3\n\n", [[1], [7], [3]]),
        ("x\r\r\n1\r\r\n3\r\r\n", [[1], [3]]),
        ("a,b\n,\n1,2\n\n,\n", [[7, 7], [1, 2], [7, 7]]),
        ("a,b,id\n,,x\n1,2,y\n,,\n,,\n", [[7, 7], [1, 2]]),
    ],
)
def test_empty_rows_go_to_the_imputer(tmp_path, text, expected):
    fill = {"imputed_value_floats": [7.0], "replaced_value_float": np.nan}
    node = helper.make_node("Imputer", ["x"], ["y"], domain="ai.onnx.ml", **fill)
    width = len(expected[0])
    model = save_graph(tmp_path / "m.onnx", [node], width, ["y"], {})
    keep = ("--keep", "id") if "id" in text else ()
    assert ffnn("score", model, "-", *keep, stdin=text).numbers(-width).tolist() == expected


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "shift_jis"])
def test_encoding(echo, encoding):
    name = "東京" if encoding == "shift_jis" else "Zoë"
    text = "name,a\n" + f"{name},1\n" * 50_000
    flags = ("--keep", "name", "--encoding", encoding)
    result = ffnn("score", echo(1), "-", *flags, stdin=text.encode(encoding))
    assert result.text == text.replace(",a", ",y")


def test_bad_encodings(echo):
    score = ("score", echo(1), "-", "--encoding")
    assert "byte 3 is not valid" in ffnn(*score, "utf-8", stdin=b"1\n\xe9\n", code=BAD_DATA).err
    assert "unknown encoding" in ffnn(*score, "klingon", stdin="1\n", code=USAGE).err


def test_numbers_are_read_and_written_exactly(echo):
    """Every length and place of the mark, beside Python's own parser."""
    random = np.random.default_rng(2)
    cells = []
    for length in range(1, 21):
        for mark in range(length + 1):
            for _ in range(20):
                digits = "".join(map(str, random.integers(10, size=length)))
                cells += [digits, f"{digits[:mark]}.{digits[mark:]}"]
    cells += ["-" + cell for cell in cells]
    expected = np.float32([float(cell) for cell in cells])
    environment = os.environ | {"LC_ALL": "de_DE.UTF-8"}
    result = ffnn("score", echo(1), "-", stdin="\n".join(cells), env=environment)
    printed = result.column("y")
    assert np.array_equal(np.float32(printed), expected)
    for text, value in zip(printed, expected, strict=True):
        assert len(text) <= len(np.format_float_scientific(value, trim="-"))
