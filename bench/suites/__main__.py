"""Runs the suites named on the command line. Start it through bench/run."""

import argparse
import importlib
import sys
import time

from . import machine, report

# Each suite is the function of its name in this module, which is imported only if needed.
SUITES = {
    "networks": "grid",
    "grid": "grid",
    "chart": "grid",
    "routes": "grid",
    "threads": "grid",
    "accuracy": "footprint",
    "offgrid": "offgrid",
    "scan": "offgrid",
    "memory": "footprint",
    "load": "footprint",
    "linearity": "footprint",
    "latency": "footprint",
    "denormals": "python",
    "corpus": "corpus",
    "command": "command",
    "python": "python",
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
    arguments = parser.parse_intermixed_args()
    names = arguments.suites or ["grid"]
    if names == ["all"]:
        names = [name for name in SUITES if name != "grid"]
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"no suite {unknown[0]}; choose all, or from {', '.join(SUITES)}")
    options = report.Options(arguments.only, arguments.rows, arguments.threads, arguments.scale)

    report.note(machine.description())
    for name in names:
        start = time.monotonic()
        with report.carrying_on(name):
            getattr(importlib.import_module(f".{SUITES[name]}", __package__), name)(options)
        print(f"[{name}: {time.monotonic() - start:.0f} s]", file=sys.stderr)
    for title, items in (("Missed targets", report.missed), ("Failed to run", report.failed)):
        if items:
            report.heading(title)
            report.note("\n".join(f"- {item}" for item in items))
    return bool(report.failed)


sys.exit(main())
