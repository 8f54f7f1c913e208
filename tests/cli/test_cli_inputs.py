"""Several inputs in a row make one result."""

import gzip

import numpy as np
import pytest
from cli_support import (
    BAD_DATA,
    IO_ERROR,
    USAGE,
    assert_close,
    ffnn,
    npy_bytes,
    numbered_table,
    parse_csv,
    random_rows,
)

X = random_rows(30_000)


@pytest.fixture
def files(tmp_path):
    def write(*contents):
        paths = [tmp_path / f"part{i}" for i in range(len(contents))]
        for path, data in zip(paths, contents, strict=True):
            path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return paths

    return write


def test_each_input_has_its_own_layout(net, named, files):
    other = "c;extra;ID;b;a\n3,5;x;last;2;1"
    paths = files(numbered_table(X), "a,b,c,id\n", gzip.compress(other.encode()))
    result = ffnn("score", named, *paths, "-", "-k", "id", stdin="id,b,a,c\npiped,1,0,2\n")
    assert result.column("id") == [*(f"{i:08}" for i in range(len(X))), "last", "piped"]
    assert_close(result.numbers(2), net(np.vstack([X, [1, 2, 3.5], [0, 1, 2]])))


def test_arrays_and_tables_make_one_array(net, named, files):
    paths = files(npy_bytes(X), numbered_table(X[:5]), npy_bytes(np.float32(X[:7])))
    result = ffnn("score", named, *paths, "--format", "npy")
    assert_close(result.array, net(np.vstack([X, X[:5], X[:7]])))


def test_errors_name_the_input_and_its_own_line(named, files, tmp_path):
    out = tmp_path / "out.csv"
    for second, cause in [("a,b,c\n1,2,3\n1,x,3\n", ", line 3"), ("a,b\n1,2\n", ": missing 1")]:
        paths = files(numbered_table(X), second)
        assert f"{paths[1]}{cause}" in ffnn("score", named, *paths, "-o", out, code=BAD_DATA).err
        assert not out.exists()


def test_a_missing_input_is_found_before_any_work(named, files):
    result = ffnn("score", named, *files(numbered_table(X)), "absent.csv", code=IO_ERROR)
    assert "absent.csv" in result.err and result.out == b""


def test_columns_that_go_by_position_must_keep_their_names(net, files):
    paths = files("a,b,c\n1,2,3\n", "4,5,6\n", "b,a,c\n2,1,3\n")
    assert "--columns" in ffnn("score", net.path, *paths, code=BAD_DATA).err
    result = ffnn("score", net.path, paths[0], paths[2], "--columns", "a,b,c")
    assert_close(result.numbers(1), net([[1, 2, 3]] * 2))
    paths = files("id,a,b,c\nx,1,2,3\n", "a,id,b,c\n1,y,2,3\n")
    assert "--keep" in ffnn("score", net.path, *paths, "-c", "a,b,c", "-k", 1, code=BAD_DATA).err


def test_rejects_name_their_input_and_share_one_header(named, files, tmp_path):
    paths = files("a,b,c\n1,x,3\n", "c,note,b,a\n3,n,2,1\n6,m,y,4\n")
    flags = ("--on-bad-row", "skip", "--rejects", tmp_path / "bad.csv")
    assert f"2 bad rows skipped; the first: {paths[0]}" in ffnn("score", named, *paths, *flags).err
    assert [row[:2] + row[3:] for row in parse_csv((tmp_path / "bad.csv").read_text())] == [
        ["rejected_file", "rejected_line", "a", "b", "c"],
        [str(paths[0]), "2", "1", "x", "3"],
        [str(paths[1]), "3", "4", "y", "6", "m"],
    ]


def test_refusals(named, files):
    paths = files("a,b,c\n", "a,b,c\n")
    assert "is the input" in ffnn("score", named, *paths, "-o", paths[1], code=USAGE).err
    assert "only once" in ffnn("score", named, "-", "-", code=USAGE).err
    assert "unexpected argument" in ffnn("trace", named, *paths, code=USAGE).err
