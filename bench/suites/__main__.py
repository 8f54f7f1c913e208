"""Runs the suites named on the command line. Start it through bench/run."""

import argparse
import importlib
import sys
import time
from contextlib import AbstractContextManager, nullcontext

from . import machine, publish, report

LAST_RELEASE = "97e6f92"  # 0.1.0

# Each suite is the function of its name in this module, which is imported only if needed.
SUITES = {
    "networks": "grid",
    "grid": "grid",
    "routes": "grid",
    "threads": "grid",
    "accuracy": "footprint",
    "offgrid": "offgrid",
    "scan": "offgrid",
    "precision": "precision",
    "precision-shapes": "precision",
    "precision-rows": "precision",
    "precision-threads": "precision",
    "precision-avx2": "precision",
    "precision-avx2-vnni": "precision",
    "precision-order": "precision",
    "previous": "previous",
    "sgemm": "blas",
    "unpinned": "blas",
    "ids": "ids",
    "wider": "wider",
    "size": "footprint",
    "memory": "footprint",
    "load": "footprint",
    "linearity": "footprint",
    "limits": "limits",
    "latency": "footprint",
    "denormals": "python",
    "corpus": "corpus",
    "command": "command",
    "python": "python",
    "jacobian": "jacobian",
    "frames": "frames",
    "rust": "programs",
    "spark": "programs",
    "sweep": "sweep",
    "handling": "sweep",
}


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run")
    parser.add_argument("suites", nargs="*", metavar="SUITE")
    parser.add_argument("-k", "--only", action="append", default=[], metavar="PATTERN")
    parser.add_argument("-r", "--rows", type=numbers, default=[])
    parser.add_argument("-t", "--threads", type=numbers, default=[])
    parser.add_argument("-s", "--scale", type=float, default=1.0)
    parser.add_argument("-w", "--write", action="store_true")
    parser.add_argument("-p", "--previous", default=LAST_RELEASE, metavar="COMMIT")
    arguments = parser.parse_intermixed_args()
    names = arguments.suites or ["grid"]
    if names == ["all"]:
        names = list(SUITES)
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"no suite {unknown[0]}; choose all, or from {', '.join(SUITES)}")
    filters = arguments.only, arguments.rows, arguments.threads
    if arguments.write and any(filters):
        parser.error("the docs hold whole suites: drop -k, -r and -t")
    options = report.Options(*filters, arguments.scale, arguments.write, arguments.previous)

    def destination(name: str) -> AbstractContextManager[None]:
        return publish.into_docs(name) if options.write else nullcontext()

    with destination("machine"):
        report.note(machine.description())
    for name in names:
        start = time.monotonic()
        with report.carrying_on(name), destination(name):
            module = importlib.import_module(f".{SUITES[name]}", __package__)
            getattr(module, name.replace("-", "_"))(options)
            if options.write:
                report.note(f"From `./dev bench {name}`, at commit {machine.commit()}.")
        print(f"[{name}: {time.monotonic() - start:.0f} s]", file=sys.stderr)
    for title, items in (("Missed targets", report.missed), ("Failed to run", report.failed)):
        if items:
            report.heading(title)
            report.note("\n".join(f"- {item}" for item in items))
    return bool(report.failed)


sys.exit(main())
