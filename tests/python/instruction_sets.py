"""This architecture's values of FFNN_ISA, as parameters that skip where the CPU lacks the set."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

PROBE = Path(os.environ.get("FFNN_BUILD_DIR", "build/release")) / "bin" / "test_instruction_set"
SKIPPED = 77
ARM = ["neon", "neon-dot"]
WIDER = {"x86_64": ["avx2", "avx2-vnni", "avx512", "avx512-vnni"], "aarch64": ARM, "arm64": ARM}
NAMES = ["baseline", *WIDER.get(platform.machine(), [])]
PRESENT = [
    name
    for name in NAMES
    if subprocess.run([PROBE, name], capture_output=True, check=False).returncode != SKIPPED
]


def parameter(name):
    reason = f"this CPU lacks {name}, or FFNN_ISA rules it out"
    return pytest.param(name, marks=pytest.mark.skipif(name not in PRESENT, reason=reason))


# A name with a hyphen differs from its set only in the integer kernels.
INTEGER_SETS = list(map(parameter, NAMES))
FLOAT_SETS = [parameter(name) for name in NAMES if "-" not in name]
AVAILABLE = [name for name in PRESENT if "-" not in name]
