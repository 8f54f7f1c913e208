"""The build backend: scikit-build-core's, but a Linux wheel gets the tag that it qualifies for.

That depends on the machine's compiler and libraries, so auditwheel reads it from the binaries. It
also copies in any library that the tag does not promise, such as libzstd.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403 (the hooks that need no change)


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        wheel = Path(folder, build.build_wheel(folder, config_settings, metadata_directory))
        if sys.platform == "linux":
            wheel = _portable(wheel)
        Path(wheel_directory).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name


def _portable(wheel: Path) -> Path:
    """A wheel that qualifies for no tag, as on a system newer than auditwheel, stays as it is."""
    folder = wheel.parent / "portable"
    repair = [sys.executable, "-m", "auditwheel", "repair", "--lib-sdir", "/lib"]
    if subprocess.run([*repair, "--wheel-dir", folder, wheel], check=False).returncode:
        print(f"auditwheel gave no tag, so {wheel.name} suits this machine only", file=sys.stderr)
        return wheel
    (repaired,) = folder.glob("*.whl")
    return repaired
