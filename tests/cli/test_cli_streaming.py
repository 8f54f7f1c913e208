"""Order, identical bytes, bad rows and memory, on inputs of many chunks."""

import subprocess

import numpy as np
import pytest
from cli_support import (
    BAD_DATA,
    CORPUS,
    USAGE,
    Network,
    assert_close,
    command,
    ffnn,
    npy_bytes,
    numbered_table,
    parse_csv,
    peak_megabytes,
    random_rows,
    save_graph,
)
from onnx import helper

X = random_rows(60_000)
TABLE = numbered_table(X)


def test_same_bytes_at_any_thread_count_from_a_file_or_a_pipe(tmp_path):
    model = Network(tmp_path / "m.onnx", 3, 200, 130, 5)
    (tmp_path / "in.csv").write_text(TABLE)
    first = ffnn("score", model.path, tmp_path / "in.csv", "--keep", "id", "--threads", 1)
    assert first.column("id") == [f"{i:08}" for i in range(len(X))]
    assert_close(first.numbers(2), model(X))
    for threads in (2, 7):
        flags = ("--keep", "id", "--threads", threads)
        assert ffnn("score", model.path, tmp_path / "in.csv", *flags).out == first.out
        assert ffnn("score", model.path, "-", *flags, stdin=TABLE).out == first.out
    alone = ffnn("score", model.path, "-", "--keep", "id", stdin=numbered_table(X[-1:]))
    assert alone.rows[1][1:] == first.rows[-1][1:]


@pytest.mark.parametrize("widths", [(3, 200, 130, 5), (3, 300, 300, 5)])
def test_an_array_gives_the_same_bytes_too(tmp_path, widths):
    model = Network(tmp_path / "m.onnx", *widths)
    x = np.float32(X[:20_000])
    x[::777, 1] = np.nan
    np.save(tmp_path / "in.npy", x)
    flags = ("--format", "npy", "--on-bad-row", "skip", "--threads")
    first = ffnn("score", model.path, tmp_path / "in.npy", *flags, 1)
    assert_close(first.array, model(x[~np.isnan(x[:, 1])]))
    for threads in (2, 7):
        assert ffnn("score", model.path, tmp_path / "in.npy", *flags, threads).out == first.out
        for array in (x, np.asfortranarray(x)):
            piped = ffnn("score", model.path, "-", *flags, threads, stdin=npy_bytes(array))
            assert piped.out == first.out


@pytest.mark.parametrize("route", ["automatic", "blas"])
def test_other_routes(net, named, route):
    assert_close(ffnn("score", named, "-", "--route", route, stdin=TABLE).numbers(1), net(X))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_quoted_line_breaks_across_chunk_edges(echo, line_end):
    random = np.random.default_rng(4)
    parts = ["\n", "\r\n", '"', ",", "a", "7,8\n", " "]
    notes = ["".join(random.choice(parts, size=size)) for size in random.integers(30, size=40_000)]
    notes[20_000] = "1,2\n" * 300_000
    rows = ['"{}",{}'.format(note.replace('"', '""'), i) for i, note in enumerate(notes)]
    text = line_end.join(["note,x", *rows, '5" nail,bad'])
    flags = ("--keep", "note", "--columns", "x", "--threads", 3)
    result = ffnn("score", echo(1), "-", *flags, stdin=text, code=BAD_DATA)
    assert result.column("note") == notes
    assert np.array_equal(np.float64(result.column("y")), np.arange(len(notes)))
    assert f"line {len(text.splitlines())}: column 2 (x) holds 'bad'" in result.err


def test_every_field_quoted(named):
    quoted = '"' + TABLE.replace(",", '","').replace("\n", '"\r\n"')[:-1]
    flags = ("score", named, "-", "--keep", "id")
    assert ffnn(*flags, stdin=quoted).out == ffnn(*flags, stdin=TABLE).out


def damaged_table(lines):
    rows = TABLE.splitlines()
    for line in lines:
        rows[line - 1] = f"=bad{line},1,oops,3"
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize("threads", [1, 5])
def test_the_first_bad_row_stops_the_job(named, tmp_path, threads):
    path = tmp_path / "in.csv"
    path.write_text(damaged_table(range(30_000, 60_000, 1_000)))
    result = ffnn("score", named, path, "--threads", threads, code=BAD_DATA)
    assert result.err == (
        f"ffnn: {path}, line 30000: column 3 (b) holds 'oops', which is not a plain number; "
        "--on-bad-row skip or blank carries on\n"
    )
    assert len(result.rows) == 29_999


@pytest.mark.parametrize("choice", ["skip", "blank"])
def test_bad_rows_are_counted_and_kept_aside(net, named, tmp_path, choice):
    lines = [2, 777, 30_000, 60_001]
    flags = ("--keep", "id", "--on-bad-row", choice, "--rejects", tmp_path / "rejects.csv")
    result = ffnn("score", named, "-", *flags, stdin=damaged_table(lines) + "a,b,c,d,e,f\n")
    assert "5 bad rows" in result.err and "line 2:" in result.err

    scored = [row[2:] for row in result.rows[1:] if row[1]]
    assert_close(np.float64(scored), net(np.delete(X, np.array(lines) - 2, axis=0)))
    blanks = {i + 1: row for i, row in enumerate(result.rows) if not row[1]}
    expected = {line: [f"'=bad{line}"] + [""] * 5 for line in lines} | {60_002: ["a"] + [""] * 5}
    assert blanks == (expected if choice == "blank" else {})

    header, *rejects, ragged = parse_csv((tmp_path / "rejects.csv").read_text())
    assert header == ["rejected_line", "problem", "id", "a", "b", "c"]
    problem = "column 3 (b) holds 'oops', which is not a plain number"
    assert rejects == [[str(line), problem, f"'=bad{line}", "1", "oops", "3"] for line in lines]
    assert ragged[0] == "60002" and ragged[2:] == list("abcdef")


def test_a_blank_row_of_one_column_is_not_an_empty_line(echo):
    result = ffnn("score", echo(1), "-", "--on-bad-row", "blank", stdin="x\n1\nNA\n3\n")
    assert result.column("y") == ["1", "", "3"]


def test_rejects_need_a_job_that_carries_on(named, tmp_path):
    result = ffnn("score", named, "-", "--rejects", tmp_path / "r.csv", code=USAGE)
    assert "--on-bad-row" in result.err


def test_a_stray_quote_stops_even_a_job_that_skips(named):
    text = TABLE.replace("00000100", '"00000100')
    result = ffnn("score", named, "-", "--on-bad-row", "skip", stdin=text, code=BAD_DATA)
    assert "line 102: a quote opens" in result.err


def test_a_nan_result_is_a_bad_row(tmp_path):
    model = save_graph(tmp_path / "m.onnx", [helper.make_node("Sqrt", ["x"], ["y"])], 1, ["y"], {})
    result = ffnn("score", model, "-", stdin="4\n-1\n9\n", code=BAD_DATA)
    assert "line 2: the result is NaN" in result.err
    result = ffnn("score", model, "-", "--on-bad-row", "skip", stdin="4\n-1\n9\n")
    assert result.column("y") == ["2", "3"]


@pytest.mark.parametrize("missing", ["", "NA", "nan", '""', "NULL"])
def test_missing_cells_go_to_the_imputer(missing):
    folder = CORPUS / "sklearn-regressor-imputer"
    x = np.load(folder / "input.npy")
    assert np.isnan(x).any()
    text = "\n".join(",".join(map(repr, row)) for row in x.tolist()).replace("nan", missing)
    result = ffnn("score", folder / "model.onnx", "-", stdin=text)
    assert_close(result.numbers(), np.load(folder / "expected.npy"))


def test_only_columns_with_an_imputer_may_be_missing(tmp_path):
    nodes = [
        helper.make_node("Split", ["x"], ["a", "b"], axis=1),
        helper.make_node(
            "Imputer",
            ["a"],
            ["filled"],
            domain="ai.onnx.ml",
            imputed_value_floats=[7.0],
            replaced_value_float=np.nan,
        ),
        helper.make_node("Concat", ["filled", "b"], ["y"], axis=1),
    ]
    model = save_graph(tmp_path / "m.onnx", nodes, 2, ["y"], {})
    assert ffnn("score", model, "-", stdin="a,b\n,2\n").rows[1] == ["7", "2"]
    assert (
        "column 2 (b) is empty" in ffnn("score", model, "-", stdin="a,b\n2,\n", code=BAD_DATA).err
    )
    assert "holds 'x'" in ffnn("score", model, "-", stdin="a,b\n1,2\nx,2\n", code=BAD_DATA).err


def test_a_bad_row_ends_the_job_while_the_pipe_is_still_open(named):
    arguments = command("score", named, "-", "--threads", 4)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, bufsize=0, **pipes) as job:
        job.stdin.write(damaged_table([100]).encode()[:300_000])
        assert job.wait(timeout=60) == BAD_DATA


def test_very_wide_rows(echo):
    x = random_rows(5, 100_000)
    text = "\n".join(",".join(map(repr, row)) for row in x.tolist())
    assert np.array_equal(
        np.float32(ffnn("score", echo(100_000), "-", stdin=text).numbers()), np.float32(x)
    )


def test_the_record_limit(echo):
    flags = ("score", echo(1), "-", "--columns", "x")
    start = "note,x\n" + "a,1\n" * 5
    assert ffnn(*flags, stdin=start + "a" * (2**26 - 2) + ",2\r\nb,3").rows[-2:] == [["2"], ["3"]]
    result = ffnn(*flags, stdin=start + "a" * 2**26 + ",2\n", code=BAD_DATA)
    assert "line 7: the record is longer than the limit of 64 MiB" in result.err


def test_memory_does_not_grow_with_the_rows(named, tmp_path):
    (tmp_path / "short.csv").write_text(TABLE)
    (tmp_path / "long.csv").write_text(TABLE + TABLE.split("\n", 1)[1] * 25)
    short = peak_megabytes("score", named, tmp_path / "short.csv")
    assert peak_megabytes("score", named, tmp_path / "long.csv") < short + 12


def test_memory_stays_bounded_when_rows_grow_a_thousandfold(tmp_path):
    model = Network(tmp_path / "m.onnx", 1, 2_000, classifier=False)
    # The long rows at the start make the chunks long, and the short ones then fill them.
    text = f"1.{'0' * 2_000}\n" * 200 + "2\n" * 5_000
    (tmp_path / "one.csv").write_text("1\n")
    (tmp_path / "in.csv").write_text(text)
    baseline = peak_megabytes("score", model.path, tmp_path / "one.csv")
    assert peak_megabytes("score", model.path, tmp_path / "in.csv") < baseline + 48
    result = ffnn("score", model.path, tmp_path / "in.csv", "--format", "npy", "--threads", 3)
    assert_close(result.array, model([[1]] * 200 + [[2]] * 5_000))
