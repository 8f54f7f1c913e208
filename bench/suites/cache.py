"""Where things are, and files that are made once and kept."""

import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FFNN_BUILD_DIR", ROOT / "build")).resolve()
COMMAND = BUILD / "bin" / "ffnn"
CACHE = Path(os.environ.get("FFNN_BENCH_CACHE", ROOT / "build" / "bench")).resolve()


def run(command: Sequence[object]) -> str:
    """A program's output. If it fails, the error carries its messages."""
    words = list(map(str, command))
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """The cache's file of this name. If it is missing, `write` makes it, whole or not at all."""
    path = CACHE / "data" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{os.getpid()}-{path.name}")
        try:
            write(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return path


def cached_rows(name: str, make: Callable[[], Array], dtype: str = "<f4") -> Path:
    """A cached .npy matrix, in C order."""
    return cached(f"{name}.npy", lambda path: np.save(path, np.ascontiguousarray(make(), dtype)))
