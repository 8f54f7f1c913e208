"""Parquet in and out, through the command as pip installs it."""

import datetime
import decimal
import gzip
import io
import os
import signal
import subprocess

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cli_support import (
    BAD_DATA,
    IO_ERROR,
    LAUNCHER,
    PYTHON,
    USAGE,
    assert_close,
    command,
    ffnn,
    numbered_table,
    parse_csv,
    peak_megabytes,
    pip_ffnn,
    random_rows,
)

X = random_rows(50_000)
TABLE = pa.table(
    {"id": [f"{i:08}" for i in range(len(X))], "c": X[:, 2], "a": X[:, 0], "b": X[:, 1]}
)
ONE_ROW = {"a": [1.0], "b": [2.0], "c": [3.0]}
TO_PARQUET = ("--format", "parquet")


def parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(table), sink, **options)
    return sink.getvalue()


def read(result):
    return pq.read_table(pa.BufferReader(result.out))


def scores_of(table):
    return np.column_stack([table[name] for name in table.column_names[-4:]])


@pytest.mark.parametrize("flags", [("-k", "id"), ("--top", 2), ("--format", "npy")])
def test_gives_the_bytes_that_csv_gives(named, tmp_path, flags):
    expected = ffnn("score", named, "-", *flags, stdin=numbered_table(X)).out
    data = parquet(TABLE, row_group_size=21_000)
    (tmp_path / "in.parquet").write_bytes(data)
    assert pip_ffnn("score", named, tmp_path / "in.parquet", *flags, "-t", 5).out == expected
    assert pip_ffnn("score", named, "-", *flags, "-t", 1, stdin=data).out == expected
    assert pip_ffnn("score", named, "-", *flags, stdin=gzip.compress(data, 1)).out == expected


@pytest.mark.parametrize("data", [parquet(TABLE), numbered_table(X)], ids=["parquet", "csv"])
def test_output(net, named, tmp_path, data):
    pip_ffnn("score", named, "-", "-k", "id", "-o", tmp_path / "out.parquet", stdin=data)
    table = pq.read_table(tmp_path / "out.parquet")
    assert table.column_names == ["id", "label", "p_ant", "p_bee", "p_cat", "p_dog"]
    assert table.schema.types == [pa.string()] * 2 + [pa.float32()] * 4
    assert table["id"].equals(TABLE["id"])
    labels = np.array(["ant", "bee", "cat", "dog"])[net(X).argmax(axis=1)]
    assert table["label"].to_pylist() == labels.tolist()
    assert_close(scores_of(table), net(X))
    piped = pip_ffnn("score", named, "-", "-k", "id", *TO_PARQUET, "-t", 7, stdin=data)
    assert piped.out == (tmp_path / "out.parquet").read_bytes()


KEPT = {
    "big": ([2**63 - 1, 0, None], pa.int64(), "9223372036854775807"),
    "small": ([255, 0, None], pa.uint8(), "255"),
    "real": ([0.1, 0, None], pa.float32(), "0.1"),
    "flag": ([True, False, None], pa.bool_(), "true"),
    "text": (['"=a, b"', "", None], pa.large_string(), '"=a, b"'),
    "view": (["a text of some length", "", None], pa.string_view(), "a text of some length"),
    "bytes": ([b"\xff\0", b"", None], pa.binary(), "\udcff\0"),
    "coded": (["x", "y", None], pa.dictionary(pa.int8(), pa.string()), "x"),
    "day": ([datetime.date(2024, 1, 31)] * 2 + [None], pa.date32(), "2024-01-31"),
    "time": ([1, 0, None], pa.timestamp("ns", "UTC"), "1970-01-01 00:00:00.000000001Z"),
    "price": ([decimal.Decimal("1.50"), 0, None], pa.decimal128(9, 2), "1.50"),
    "tags": ([["é", None], [], None], pa.list_(pa.string()), '["é", null]'),
    "place": ([{"x": 1}, {"x": 2}, None], pa.struct({"x": pa.int8()}), '{"x": 1}'),
    "place.x": ([7, 8, None], pa.int8(), "7"),
    "uuid": ([bytes(16)] * 2 + [None], pa.uuid(), "00000000-0000-0000-0000-000000000000"),
}
TYPED = parquet(
    {name: pa.array(values, kind) for name, (values, kind, _) in KEPT.items()}
    | {"a": [1, None, 1], "b": [2, 2, 2], "c": [3, 3, 3]}
)


@pytest.mark.parametrize(("choice", "rows"), [("blank", [0, 1, 2]), ("skip", [0, 2])])
def test_kept_columns_keep_their_types(named, choice, rows):
    flags = ("-k", ",".join([*KEPT, "a"]), "--on-bad-row", choice, *TO_PARQUET)
    table = read(pip_ffnn("score", named, "-", *flags, stdin=TYPED))
    given = pq.ParquetFile(pa.BufferReader(TYPED)).read()
    for name in [*KEPT, "a"]:
        assert table[name].type == given[name].type
        assert all(table[name][i] == given[name][row] for i, row in enumerate(rows)), name
    for name in ("label", "p_ant"):
        assert table[name].is_null().to_pylist() == [row == 1 for row in rows]


def test_kept_columns_as_text(named):
    result = pip_ffnn(
        "score", named, "-", "-k", ",".join(KEPT), "--on-bad-row", "skip", stdin=TYPED
    )
    assert result.rows[1][: len(KEPT)] == [text for _, _, text in KEPT.values()]
    assert result.rows[2][: len(KEPT)] == [""] * len(KEPT)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--rule", "largest"), 1),
        (("--labels", "10,-20"), -20),
        (("--labels", "0.5,1.5", "--label-type", "real"), 1.5),
        (("--labels", "False,True", "--label-type", "boolean"), True),
        (("--labels", "7,8", "--rule", "multilabel"), "7;8"),
    ],
)
def test_labels_have_their_type(echo, tmp_path, flags, expected):
    ffnn("convert", echo(2), *flags, "-o", tmp_path / "m.onnx")
    table = read(pip_ffnn("score", tmp_path / "m.onnx", "-", *TO_PARQUET, stdin="0.6,0.9\n"))
    (label,) = table["label"].to_pylist()
    assert label == expected and type(label) is type(expected)


def test_bad_rows(named, tmp_path):
    b = X[:, 1].copy()
    b[[30_000, 45_000]] = np.nan, np.inf
    data = parquet(TABLE.set_column(3, "b", pa.array(b, from_pandas=True)))
    out = tmp_path / "out.parquet"
    error = pip_ffnn("score", named, "-", "-o", out, stdin=data, code=BAD_DATA).err
    assert "row 30001: column 'b' holds a missing value" in error
    assert not list(tmp_path.iterdir())
    flags = ("-k", "id", "--on-bad-row", "skip", "--rejects", tmp_path / "bad.csv")
    pip_ffnn("score", named, "-", "-o", out, *flags, stdin=data)
    assert pq.read_table(out)["id"].equals(TABLE["id"].filter(np.isfinite(b)))
    header, *rows = parse_csv((tmp_path / "bad.csv").read_text())
    assert header == ["rejected_row", "problem", "id", "c", "a", "b"]
    assert [(row[0], row[2], row[5]) for row in rows] == [
        ("30001", "00030000", ""),
        ("45001", "00045000", "inf"),
    ]


def test_by_position_past_pandas_index(net):
    frame = TABLE.select(["a", "b", "c"]).to_pandas().iloc[[5, 1, 2]]
    result = pip_ffnn("score", net.path, "-", stdin=frame.to_parquet())
    assert "by position" in result.err
    assert_close(result.numbers(1), net(X[[5, 1, 2]]))


def test_a_file_from_polars_with_one_list_for_a_row(net, tmp_path):
    pl.DataFrame({"id": ["x", "y"], "features": X[:2].tolist()}).write_parquet(
        tmp_path / "in.parquet"
    )
    result = pip_ffnn("score", net.path, tmp_path / "in.parquet", "-k", "id")
    assert result.column("id") == ["x", "y"]
    assert_close(result.numbers(2), net(X[:2]))


def test_a_repeated_name_is_kept_by_number(named):
    table = pa.table([["x"], ["y"], [1], [2], [3]], ["id", "id", "a", "b", "c"])
    assert pip_ffnn("score", named, "-", "-k", 2, stdin=parquet(table)).column("id") == ["y"]


def test_no_rows(named):
    table = read(pip_ffnn("score", named, "-", "-k", "id", *TO_PARQUET, stdin=parquet(TABLE[:0])))
    assert table.num_rows == 0 and table.column_names[:2] == ["id", "label"]


def test_several_inputs_share_the_first_ones_types(named, tmp_path):
    paths = [tmp_path / f"{name}.parquet" for name in ("first", "narrow", "padded")]
    for path, ids in zip(paths, [[1], pa.array([2], pa.int8()), ["007"]], strict=True):
        path.write_bytes(parquet({"id": ids} | ONE_ROW))
    score = ("score", named, "-k", "id", *TO_PARQUET)
    assert read(pip_ffnn(*score, *paths[:2]))["id"].to_pylist() == [1, 2]
    assert f"{paths[2]}: its column 'id'" in pip_ffnn(*score, *paths, code=BAD_DATA).err


@pytest.mark.parametrize("empty", [pa.null(), pa.float64()])
def test_a_later_input_may_have_a_kept_column_of_only_nulls(named, tmp_path, empty):
    paths = [tmp_path / "first.parquet", tmp_path / "empty.parquet"]
    for path, ids in zip(paths, [["x"], pa.nulls(1, empty)], strict=True):
        path.write_bytes(parquet({"id": ids} | ONE_ROW))
    table = read(pip_ffnn("score", named, *paths, "-k", "id", *TO_PARQUET))
    assert table["id"].to_pylist() == ["x", None]


def damaged_in_the_middle():
    data = bytearray(parquet(TABLE))
    data[1_000:-10_000] = bytes(len(data) - 11_000)
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (parquet(TABLE)[:-100], "standard input: "),
        (damaged_in_the_middle(), "standard input: "),
        (parquet({"a": [1], "b": [2]}), "missing 1 of the model's 3 columns: 'c'"),
        (parquet(ONE_ROW | {"b": ["2"]}), "'b'"),
        (parquet(ONE_ROW | {"b": [datetime.date(2024, 1, 1)]}), "dates"),
    ],
    ids=["truncated", "damaged", "missing", "text", "dates"],
)
def test_bad_input(named, data, cause):
    error = pip_ffnn("score", named, "-", stdin=data, code=BAD_DATA).err
    assert cause in error and error.count("\n") == 1


def test_bad_output(named):
    score, text = ("score", named, "-", "-k", "id", *TO_PARQUET), b"id,a,b,c\nZo\xeb,1,2,3\n"
    assert "--encoding" in pip_ffnn(*score, stdin=text, code=BAD_DATA).err
    score += ("--encoding", "cp1252")
    assert read(pip_ffnn(*score, stdin=text))["id"].to_pylist() == ["Zoë"]
    assert "No space left" in pip_ffnn(*score, "-o", "/dev/full", stdin=text, code=IO_ERROR).err
    flags = ("--on-bad-row", "skip", "--rejects", "bad.parquet")
    assert "rejects are text" in pip_ffnn(*score, *flags, code=USAGE).err


def test_trace_and_bench(named):
    typed = ffnn("trace", named, "--row", ",".join(map(str, X[29_999]))).text
    assert pip_ffnn("trace", named, "-", "--row", 30_000, stdin=parquet(TABLE)).text == typed
    assert "file rows" in pip_ffnn("bench", named, "-", "-t", 1, stdin=parquet(ONE_ROW)).text


def test_without_arrow_it_says_how_to_get_it(named, tmp_path):
    hidden = "import runpy, sys; sys.modules['pyarrow'] = None; sys.argv.pop(0)\n"
    hidden += "runpy.run_path(sys.argv[0], run_name='__main__')"
    without_pyarrow = {"program": (*PYTHON, "-c", hidden, LAUNCHER[-1])}
    for options in ({}, without_pyarrow):
        score = ("score", named, "-")
        assert "pip install" in ffnn(*score, stdin=parquet(ONE_ROW), code=IO_ERROR, **options).err
        flags = ("-o", tmp_path / "out.parquet")
        assert "pip install" in ffnn(*score, *flags, stdin="1,2,3\n", code=IO_ERROR, **options).err
        assert ffnn(*score, stdin="1,2,3\n", **options).rows[0][0] == "label"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing(named, tmp_path, number):
    arguments = command("score", named, "-", "-o", tmp_path / "out.parquet", program=LAUNCHER)
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(arguments, **pipes, **restore) as job:
        job.stdin.write(numbered_table(X).encode())
        job.stdin.flush()
        job.send_signal(number)
        assert job.wait(timeout=60) == -number and job.stderr.read() == b""
    assert not os.listdir(tmp_path)


def test_memory_grows_with_neither_the_rows_nor_the_row_groups(named, tmp_path):
    peaks = []
    for rows in (1_000_000, 6_000_000):
        columns = dict(zip("abc", np.random.default_rng(0).normal(size=(3, rows)), strict=True))
        pq.write_table(pa.table(columns), tmp_path / "in.parquet", row_group_size=rows)
        job = ("score", named, tmp_path / "in.parquet", "-k", "a", *TO_PARQUET)
        peaks.append(peak_megabytes(*job, program=LAUNCHER))
    assert peaks[1] < peaks[0] + 40
