"""A reading that could drop, merge or shift rows or columns stops, and names what settles it."""

import bz2
import io
import lzma
import os
import pickle
import subprocess
import tarfile

import numpy as np
import pyarrow as pa
import pytest
from cli_support import BAD_DATA, IO_ERROR, USAGE, command, ffnn, npy_bytes, save_graph
from onnx import helper

CARRY_ON = ("--on-bad-row", "skip")
# Enough rows to put what follows beyond the sample, and in another chunk.
LATE = 100_000


@pytest.fixture(scope="module")
def imputer(tmp_path_factory):
    """Gives back age and income, with 7 in the gaps."""
    folder = tmp_path_factory.mktemp("imputer")
    fill = {"imputed_value_floats": [7.0], "replaced_value_float": np.nan}
    node = helper.make_node("Imputer", ["x"], ["y"], domain="ai.onnx.ml", **fill)
    model = save_graph(folder / "plain.onnx", [node], 2, ["y"], {})
    ffnn("convert", model, "--columns", "age,income", "-o", folder / "named.onnx")
    return folder / "named.onnx"


LOOSE_QUOTES = {
    "a gap between": '2,",31,100\n3,ok,,100\n4,ok,33,100\n5,",34,100\n',
    "gaps at both ends": '2,",,\n3,",,100\n',
    "text between": '2,",31,100\n3,ok,old,100\n4,",34,100\n',
    "a short row between": '2,",31,100\n3,ok\n4,",34,100\n',
    "a blank line between": '2,",31,100\n\n3,",34,100\n',
    "inch mark": '2,"Big,31,100\n3,ok,NA,100\n4,12",34,100\n',
    "in different columns": '2,",31,100\n3,ok,32,100\n4,ok,33,100"\n',
    "never closed": '2,"Big,31,100\n3,ok,32,100\n',
}


@pytest.mark.parametrize("before", [1, LATE])
@pytest.mark.parametrize("kind", LOOSE_QUOTES)
def test_loose_quotes(imputer, kind, before):
    text = "id,note,age,income\n" + '1,"a, b",30,100\n' * before + LOOSE_QUOTES[kind]
    score = ("score", imputer, "-", "-k", "id", "--on-bad-row", "blank")
    error = ffnn(*score, stdin=text, code=BAD_DATA).err
    assert f"line {before + 2}: a quote" in error and "--no-multiline" in error
    ids = [line[0] for line in text.splitlines()[1:] if line]
    assert ffnn(*score, "--no-multiline", stdin=text).column("id") == ids


def test_loose_quotes_in_two_columns(echo):
    score, text = ("score", echo(1), "-", "-k", "note"), 'note,x\na,1\n",2\nb,3\n",4\n'
    assert "--multiline" in ffnn(*score, stdin=text, code=BAD_DATA).err
    assert ffnn(*score, "--no-multiline", stdin=text).column("note") == ["a", '"', "b", '"']
    assert ffnn(*score, "--multiline", stdin=text).column("note") == ["a", ",2\nb,3\n"]


def test_a_loose_quote_in_the_header(imputer):
    text = 'age,income,"note\n30,100,a\n31,100,12"\n32,100,b\n'
    assert "line 1: a quote joins 3" in ffnn("score", imputer, "-", stdin=text, code=BAD_DATA).err


@pytest.mark.parametrize("note", ["1 High St, Flat 2, Soho\nLondon, W1", "Dear all,\n\nyes, 5, 6"])
def test_prose_on_several_lines_is_one_field(imputer, note):
    text = f'id,note,age,income\n1,"{note}",30,100\n'
    assert ffnn("score", imputer, "-", "-k", "note", stdin=text).column("note") == [note]


@pytest.mark.parametrize("before", [0, LATE])
@pytest.mark.parametrize("separator", "\t; |")
@pytest.mark.parametrize(("mark", "name"), [(".", "point"), (",", "comma")])
def test_thousands_or_decimals(imputer, separator, before, mark, name):
    text = ("age_income\n" + "1_2\n" * before + f"34_52{mark}000\n").replace("_", separator)
    score = ("score", imputer, "-", "--separator", separator, *CARRY_ON)
    assert f"--decimal {name}" in ffnn(*score, stdin=text, code=BAD_DATA).err
    assert ffnn(*score, "--decimal", name, stdin=text).rows[-1] == ["34", "52"]


def test_one_plain_decimal_settles_the_mark(imputer):
    result = ffnn("score", imputer, "-", stdin="age\tincome\n34\t52.125\n0.5\t1\n")
    assert result.numbers().tolist() == [[34, 52.125], [0.5, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "age\tincome\tnote\n1\t34\t520\t\n2\t51\t234\t\n",
        "age,income,note\n17,34,520,\n4,51,234,\n",
        '"age" "income" "note"\n"ann" 34 520 ""\n"bob" 51 234 ""\n',
        "age,income,note\n1,34,520,a\n2,51,234,b\n",
        "1,34,\n2,51,\n",
    ],
)
def test_row_names(imputer, text):
    score = ("score", imputer, "-", *CARRY_ON)
    assert "--row-names" in ffnn(*score, stdin=text, code=BAD_DATA).err
    incomes = [520, 234] if "age" in text else [7, 7]
    result = ffnn(*score, "--row-names", stdin=text)
    assert result.numbers().T.tolist() == [[34, 51], incomes]


def test_a_closing_separator_that_could_be_row_names(imputer):
    text = "age,income,note\n34,520,1,\n51,234,2,\n"
    assert "--no-row-names" in ffnn("score", imputer, "-", stdin=text, code=BAD_DATA).err
    result = ffnn("score", imputer, "-", "--no-row-names", stdin=text)
    assert result.numbers().tolist() == [[34, 520], [51, 234]]
    result = ffnn("score", imputer, "-", stdin=text + "34,1,2,\n")
    assert result.numbers().tolist() == [[34, 520], [51, 234], [34, 1]]


def test_row_names_before_an_empty_input(echo):
    text = "a,b\n1,34,\n2,51,\n3,20,\n"
    assert "--row-names" in ffnn("score", echo(2), "-", stdin=text, code=BAD_DATA).err


def test_a_late_value_in_the_spare_field(imputer):
    text = "age,income,note\n" + "1,2,3,\n" * LATE + "1,2,3,x\n"
    error = ffnn("score", imputer, "-", *CARRY_ON, stdin=text, code=BAD_DATA).err
    assert f"line {LATE + 2}" in error and "--row-names" in error


def test_both_flags_of_a_pair(imputer):
    flags = ("--row-names", "--no-row-names")
    assert "not both" in ffnn("score", imputer, "-", *flags, code=USAGE).err


@pytest.mark.parametrize("second", ["id,income,age", "\ufeffincome,age,id", "age,income"])
def test_a_second_header_in_another_order(imputer, second):
    text = "id,age,income\n" + "1,30,100\n" * LATE + second + "\n2,100,30\n"
    error = ffnn("score", imputer, "-", *CARRY_ON, stdin=text, code=BAD_DATA).err
    assert f"line {LATE + 2}: a second header" in error


def test_the_same_header_again_is_a_bad_row(imputer):
    result = ffnn("score", imputer, "-", *CARRY_ON, stdin="age,income\n1,2\n" * 2)
    assert result.numbers().tolist() == [[1, 2], [1, 2]]


def test_a_short_line_of_separators_is_not_dropped(imputer):
    text = "id,age,income\n1,2,3\n,\n4,5,6\n"
    assert "line 3: the row has 2" in ffnn("score", imputer, "-", stdin=text, code=BAD_DATA).err


def test_columns_lined_up_with_spaces(imputer):
    text = "age  income\n1 22 \n3 44 \n"
    assert "--separator" in ffnn("score", imputer, "-", stdin=text, code=BAD_DATA).err


@pytest.mark.parametrize("line_end", ["\n", " \n"])
def test_a_savetxt_header_between_spaces(imputer, line_end):
    text = "# age income\n" + f"1.5 2{line_end}" * 2
    assert ffnn("score", imputer, "-", stdin=text).numbers().tolist() == [[1.5, 2]] * 2


def test_a_title_that_looks_like_a_row(imputer):
    score, text = ("score", imputer, "-", *CARRY_ON), "2024,\n\nincome,age\n100,30\n"
    assert "--skip-lines 2" in ffnn(*score, stdin=text, code=BAD_DATA).err
    assert ffnn(*score, "--skip-lines", 2, stdin=text).numbers().tolist() == [[30, 100]]


def test_a_short_header_of_years(echo):
    result = ffnn("score", echo(2), "-", stdin="2023,2024\n5,7\n", code=BAD_DATA)
    assert "--header or --no-header" in result.err


TEXT = "id,age,income\nJosé,1,2\n"


def arrow_bytes(new_writer):
    table, sink = pa.table({"age": [1], "income": [2]}), io.BytesIO()
    with new_writer(sink, table.schema) as writer:
        writer.write(table)
    return sink.getvalue()


def tar_bytes():
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return sink.getvalue()


@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be", "utf-32le", "utf-32be", "utf-32"])
def test_wide_text_names_its_encoding(imputer, encoding):
    score, text = ("score", imputer, "-", "-k", "id"), TEXT.encode(encoding)
    error = ffnn(*score, stdin=text, code=BAD_DATA).err
    assert encoding[:6].upper() in error and f"--encoding {encoding}\n" in error
    assert ffnn(*score, "--encoding", encoding, stdin=text).rows[1] == ["José", "1", "2"]


FOREIGN = [
    ("Arrow", arrow_bytes(pa.ipc.new_file)),
    ("Arrow", arrow_bytes(pa.ipc.new_stream)),
    ("JSON Lines", '{"age": 1, "income": 2}\n'),
    ("JSON", '\ufeff[\n  {\n    "age": 1, "income": 2}]'),
    ("JSON", "[[1,2],[3,4]]"),
    ("bzip2", bz2.compress(TEXT.encode())),
    ("xz", lzma.compress(TEXT.encode())),
    ("tar", tar_bytes()),
    ("pickle", pickle.dumps([TEXT], 4)),
    ("HTML", "<!DOCTYPE html>\n<p>Not found"),
]


@pytest.mark.parametrize(("name", "data"), FOREIGN, ids=[name for name, _ in FOREIGN])
def test_other_formats_are_named(imputer, name, data):
    assert name in ffnn("score", imputer, "-", stdin=data, code=BAD_DATA).err


def test_a_header_in_brackets_is_no_json(echo):
    assert ffnn("score", echo(2), "-", stdin="[a],[b]\n1,2\n").rows[1] == ["1", "2"]


def score_while_changing(model, path, change):
    """The job opens its input, and then waits for a reader of its rejects."""
    out, pipe = path.with_name("out.csv"), path.with_name("pipe")
    out.write_text("earlier")
    os.mkfifo(pipe)
    os.utime(path, (0, 0))
    flags = ("-o", out, *CARRY_ON, "--rejects", pipe)
    with subprocess.Popen(command("score", model, path, *flags), stderr=subprocess.PIPE) as job:
        assert b"by position" in job.stderr.readline()
        change()
        pipe.read_bytes()
        return job.stderr.read().decode(), job.wait(), out.read_text()


@pytest.mark.parametrize("suffix", [".csv", ".npy"])
@pytest.mark.parametrize(("share", "word"), [(0, "shrank"), (0.5, "shrank"), (1, "changed")])
def test_an_input_that_is_written_over_meanwhile(imputer, tmp_path, suffix, share, word):
    def contents(digit):
        text = f"{digit},{digit}\n".encode() * 400_000
        return text if suffix == ".csv" else npy_bytes(np.full((400_000, 2), digit))

    path, later = tmp_path / f"in{suffix}", contents(2)
    path.write_bytes(contents(1))
    error, code, out = score_while_changing(
        imputer, path, lambda: path.write_bytes(later[: int(share * len(later))])
    )
    assert (code, out) == (IO_ERROR, "earlier") and f"{word} while it was being read" in error


def test_an_input_may_grow_meanwhile(imputer, tmp_path):
    def append():
        with path.open("a") as file:
            file.write("3,4\n")

    path = tmp_path / "in.csv"
    path.write_text("1,2\n" * 400_000)
    _, code, out = score_while_changing(imputer, path, append)
    assert code == 0 and out.endswith("1,2\n3,4\n")


def test_very_many_kept_columns(echo):
    names = [f"k{i}" for i in range(20_000)]
    text = ",".join([*names, "x"]) + "\n" + ",".join([*map(str.upper, names), "1"]) + "\n"
    keep = [f"--keep={','.join(names[i::-4])}" for i in range(-4, 0)]
    header, row = ffnn("score", echo(1), "-", *keep, stdin=text).rows
    assert sorted(header) == sorted([*names, "y"])
    assert row == [*map(str.upper, header[:-1]), "1"]
