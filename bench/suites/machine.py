"""What the figures were measured on."""

import os
import platform
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from unittest import mock

from .cache import ROOT, run
from .race import NAMES, versions

# ONNX Runtime and OpenVINO each release about every two months.
DAYS_UNTIL_STALE = 60


def cpu() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def instruction_sets() -> Iterator[str]:
    """The CPU's best set, then AVX2 if that is narrower. Programs use the one last yielded."""
    best = versions()["ffnn"].split("(")[1].split()[0]
    yield {"baseline": "Baseline"}.get(best, best.upper().replace("AVX512", "AVX-512"))
    if best.startswith("avx512"):
        with mock.patch.dict(os.environ, FFNN_ISA="avx2", OPENBLAS_CORETYPE="Haswell"):
            yield "AVX2"


@contextmanager
def capped_cpu(cap: str) -> Iterator[None]:
    """Every contestant sees a CPU with no more than "avx2" or "avx2-vnni"."""
    with mock.patch.dict(os.environ, RACE_CPU=cap, OPENBLAS_CORETYPE="Haswell"):
        yield


def is_busy() -> bool:
    """Whether other programs are using a quarter of a CPU or more."""

    def used_seconds() -> float:
        user, nice, system = Path("/proc/stat").read_text().split()[1:4]
        return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")

    before = used_seconds()
    time.sleep(0.2)
    return used_seconds() - before >= 0.05


def commit() -> str:
    return run(["git", "-C", ROOT, "rev-parse", "--short", "HEAD"]).strip()


def age_of_peers() -> str:
    updated = date.fromisoformat((ROOT / "bench" / "peers-updated.txt").read_text().strip())
    is_stale = (date.today() - updated).days > DAYS_UNTIL_STALE
    advice = " **They may be stale: run `./dev lock bench`.**" if is_stale else ""
    return f"The peers are pinned to their newest releases of {updated}.{advice}"


def description() -> str:
    found = versions()
    peers = ", ".join(f"{name} {found[key].split('-')[0]}" for key, name in NAMES.items())
    settings = [f"{k}={v}" for k, v in os.environ.items() if re.match("OPENBLAS_|FFNN_ISA", k)]
    return (
        f"{cpu()}, {len(os.sched_getaffinity(0))} CPUs, measured FMA peak "
        f"{found['peak'] / 1e9:.0f} GFLOP/s a core. "
        f"ffnn {found['ffnn'].split(maxsplit=1)[1]}. {peers}. {age_of_peers()}"
        + (f" Set in the environment: {', '.join(settings)}." if settings else "")
        + (" **The machine is busy: distrust two-thread figures most.**" if is_busy() else "")
    )
