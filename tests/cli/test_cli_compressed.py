"""gzip and zstd input gives the plain file's result, and damage is an error."""

import gzip
import struct

import numpy as np
import pyarrow as pa
import pytest
from cli_support import BAD_DATA, ffnn, npy_bytes, numbered_table, random_rows

X = random_rows(40_000)
TABLE = numbered_table(X).encode()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.fixture(params=[lambda data: gzip.compress(data, 1), zstd], ids=["gzip", "zstd"])
def pack(request):
    return request.param


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        (TABLE, ("-k", "id")),
        (b"a,b,c\n" + b"1,2,3\n" * 500_000, ("--top", 1)),
        (TABLE.decode().encode("utf-16"), ("--encoding", "utf-16")),
        (npy_bytes(X), ()),
        (npy_bytes(np.asfortranarray(X)), ()),
    ],
    ids=["csv", "repetitive", "utf-16", "npy", "fortran"],
)
def test_from_a_file_or_a_pipe(named, tmp_path, pack, data, flags):
    expected = ffnn("score", named, "-", *flags, stdin=data).out
    (tmp_path / "in").write_bytes(pack(data))
    assert ffnn("score", named, tmp_path / "in", *flags).out == expected
    assert ffnn("score", named, "-", *flags, stdin=pack(data)).out == expected


def test_several_members(named, pack):
    members = [TABLE[:3], b"", TABLE[3:100_001], TABLE[100_001:], b""]
    packed = b"".join(map(pack, members))
    assert ffnn("score", named, "-", stdin=packed).out == ffnn("score", named, "-", stdin=TABLE).out


def test_padding_that_the_formats_allow(named):
    expected = ffnn("score", named, "-", stdin=TABLE).out
    skippable = struct.pack("<II", 0x184D2A50, 4) + b"size"
    for packed in (gzip.compress(TABLE) + bytes(200_000), skippable + zstd(TABLE) + skippable):
        assert ffnn("score", named, "-", stdin=packed).out == expected


@pytest.mark.parametrize("data", [TABLE, npy_bytes(X)], ids=["csv", "npy"])
@pytest.mark.parametrize("end", [5, 200_000, -4, -1])
def test_truncated(named, tmp_path, pack, data, end):
    (tmp_path / "in").write_bytes(pack(data)[:end])
    flags = ("-o", tmp_path / "out.csv", "--on-bad-row", "skip")
    error = ffnn("score", named, tmp_path / "in", *flags, code=BAD_DATA).err
    assert f"{tmp_path / 'in'} is cut short" in error
    assert not (tmp_path / "out.csv").exists()


def test_other_bytes_after_the_end(named, pack):
    assert "damaged" in ffnn("score", named, "-", stdin=pack(TABLE) + TABLE, code=BAD_DATA).err


def test_a_wrong_checksum(named):
    packed = bytearray(gzip.compress(TABLE))
    packed[-6] ^= 1
    assert "damaged" in ffnn("score", named, "-", stdin=bytes(packed), code=BAD_DATA).err


def test_what_is_inside_is_named(named, pack):
    for inside, cause in [(b'{"a": 1}', "JSON"), (pack(TABLE), "twice"), (b"", "is empty")]:
        assert cause in ffnn("score", named, "-", stdin=pack(inside), code=BAD_DATA).err
