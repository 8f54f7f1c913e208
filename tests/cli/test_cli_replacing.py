"""Replacing a file, by the library and by the command, which must agree."""

import ctypes
import errno
import os
import stat
import struct
import subprocess

import pytest
from cli_support import FFNN, IO_ERROR, OK, PYTHON, Result, ffnn

ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
OWNER, USER, OWNING_GROUP, GROUP, MASK, OTHER = 1, 2, 4, 8, 16, 32
NO_ID = 2**32 - 1
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def acl(owning_group, other):
    """User 4321 may write, and group 5432 is denied."""
    entries = [(OWNER, 6, NO_ID), (USER, 6, 4321), (OWNING_GROUP, owning_group, NO_ID)]
    entries += [(GROUP, 0, 5432), (MASK, 6, NO_ID), (OTHER, other, NO_ID)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip(f"this file system has no {name}")


SAVE = """
import ctypes, os, sys
library, model = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
library.ffnn_last_error.restype = ctypes.c_char_p
assert library.ffnn_model_load(os.fsencode(sys.argv[2]), None, ctypes.byref(model)) == 0
if library.ffnn_model_save(model, os.fsencode(sys.argv[3])):
    sys.exit(library.ffnn_last_error().decode())
"""


@pytest.fixture(params=["library", "convert", "score"])
def write(request, named):
    def save(path, code=OK, **options):
        job = [*PYTHON, "-c", SAVE, FFNN.parent.parent / "lib/libffnn.so", named, path]
        done = subprocess.run(job, capture_output=True, check=False, **options)
        assert bool(done.returncode) == bool(code), done.stderr
        return Result(done.stdout, done.stderr.decode())

    def run(path, **options):
        operands = (named, "-") if request.param == "score" else (named,)
        return ffnn(request.param, *operands, "-o", path, stdin="a,b,c\n1,2,3\n", **options)

    return save if request.param == "library" else run


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").write_text("earlier")
    return tmp_path / "out"


def permissions(path):
    info = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return info.st_uid, info.st_gid, stat.S_IMODE(info.st_mode), attributes


def assert_keeps_permissions(write, path):
    before = permissions(path)
    write(path)
    assert path.read_bytes() != b"earlier"
    assert permissions(path) == before


@as_root
def test_keeps_owner_group_and_mode(write, out):
    os.chown(out, 1234, 2345)
    out.chmod(0o640)
    assert_keeps_permissions(write, out)


@pytest.mark.parametrize(("name", "value"), [(ACCESS, acl(4, 4)), ("user.origin", b"\0survey")])
def test_keeps_acl_and_attributes(write, out, name, value):
    set_attribute(out, name, value)
    assert_keeps_permissions(write, out)


def test_only_a_new_file_takes_the_folders_acl(write, out):
    set_attribute(out.parent, DEFAULT, acl(4, 4))
    assert_keeps_permissions(write, out)
    write(out.with_name("new"))
    assert ACCESS in os.listxattr(out.with_name("new"))


@as_root
@pytest.mark.parametrize("has_acl", [False, True])
def test_nobody_gains_where_the_group_cannot_be_kept(write, out, has_acl):
    def give_up_chown():
        drop_from_bounding_set, chown = 24, 0
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, chown, 0, 0, 0) == 0

    os.chown(out, 1234, 2345)
    out.chmod(0o646)
    if has_acl:
        set_attribute(out, ACCESS, acl(4, 6))
    write(out, preexec_fn=give_up_chown)
    assert out.stat().st_gid != 2345
    if has_acl:
        assert os.getxattr(out, ACCESS) == acl(0, 4)
    else:
        assert stat.S_IMODE(out.stat().st_mode) == 0o604


@pytest.mark.parametrize("exists", [True, False])
def test_a_chain_of_links_stays_one(write, tmp_path, exists):
    (tmp_path / "folder").mkdir()
    first, second, target = tmp_path / "first", tmp_path / "folder/second", tmp_path / "target"
    first.symlink_to("folder/second")
    second.symlink_to("../target")
    if exists:
        target.write_text("earlier")
    write(first)
    assert first.is_symlink() and second.is_symlink()
    write(tmp_path / "plain")
    assert target.read_bytes() == (tmp_path / "plain").read_bytes()


def test_a_loop_of_links_and_a_folder_are_errors(write, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert "symbolic links" in write(tmp_path / "loop", code=IO_ERROR).err
    assert "directory" in write(tmp_path, code=IO_ERROR).err
    assert [path.name for path in tmp_path.iterdir()] == ["loop"]


@pytest.mark.parametrize("write", ["convert", "score"], indirect=True)
def test_the_command_writes_a_pipe_directly(write, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(["cat", tmp_path / "pipe"], stdout=subprocess.PIPE) as reader:
        write(tmp_path / "pipe")
        assert reader.stdout.read() == write("-").out
