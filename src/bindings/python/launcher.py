#!python
"""Installed as the ffnn command: runs the C command in this process, and lends it pyarrow.

Every job pays for the imports here, so pyarrow waits until the command meets Parquet.
"""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_void_p
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from types import ModuleType

# As src/cli/util/report.h and parquet.h declare them. Each call starts with its message.
BAD_DATA, IO_ERROR, NO_MEMORY = 1, 4, 5
MESSAGE_SIZE = 4096
CALLS: dict[str, tuple[type, ...]] = {
    "open": (c_int, c_void_p, ctypes.POINTER(ctypes.c_uint64)),
    "select": (ctypes.POINTER(c_size_t), c_size_t, c_size_t, c_size_t),
    "read": (c_void_p,),
    "print": (c_void_p, c_void_p, c_void_p),
    "begin": (c_int, c_void_p),
    "write": (c_void_p,),
    "finish": (),
}


@cache
def package_folder() -> str:
    """Found without importing the package, which would load NumPy."""
    package = find_spec("ffnn")
    if package is None or package.origin is None:
        sys.exit("ffnn: the ffnn package is missing from this Python environment")
    return os.path.dirname(package.origin)


@cache
def parquet_library() -> object:
    # pyarrow would load these if it could, which takes longer than many a job.
    unused = ["cloudpickle", "numpy", "pandas"]
    unused += [f"pyarrow._{store}" for store in ("azurefs", "gcsfs", "hdfs", "s3fs")]
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
    # Arrow's own allocator holds on to about 60 MB more.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    module = ModuleType("ffnn_parquet")
    path = os.path.join(package_folder(), "_command_parquet.py")
    SourceFileLoader(module.__name__, path).exec_module(module)
    return module.Library()


def explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, ImportError):
        return IO_ERROR, f"Parquet needs pyarrow ({error}); run: pip install --upgrade pyarrow"
    if isinstance(error, MemoryError):
        return NO_MEMORY, "out of memory"
    if isinstance(error, OSError) and error.errno:
        return IO_ERROR, os.strerror(error.errno)
    return BAD_DATA, " ".join(str(error).split())


def lend(name: str) -> Callable[..., int]:
    def call(message: int, *arguments: object) -> int:
        try:
            getattr(parquet_library(), name)(*arguments)
        except Exception as error:
            code, cause = explain(error)
            text = cause.encode(errors="replace")[: MESSAGE_SIZE - 1] + b"\0"
            ctypes.memmove(message, text, len(text))
            return code
        return 0

    return call


def main() -> None:
    try:
        command = ctypes.CDLL(os.path.join(package_folder(), "lib", "command.so")).ffnn_command
    except OSError as error:
        sys.exit(f"ffnn: {error}")
    calls = [ctypes.CFUNCTYPE(c_int, c_void_p, *CALLS[name])(lend(name)) for name in CALLS]
    library = (c_void_p * len(calls))(*(ctypes.cast(call, c_void_p) for call in calls))
    arguments = (ctypes.c_char_p * (len(sys.argv) + 1))(*map(os.fsencode, sys.argv))
    # Python ignores it, and the command would take that for its caller's wish.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # No clean-up: after a failure, a Parquet writer would finish a file that must stay unfinished.
    os._exit(command(len(sys.argv), arguments, library))


if __name__ == "__main__":
    main()
