"""Runs the C timing program, and turns anybody's round-by-round times into ratios."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from . import report
from .cache import BUILD, run

NAMES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "xnnpack": "XNNPACK"}
# "No peer wins by more than 5%."
PARITY = 0.95
SGEMM = 1  # FFNN_DENSE_SGEMM
# The bits of ffnn_dense_route, in order.
ROUTES = {"S": "sgemm", "D": "direct", "Z": "zero-skipping", "W": "int16", "B": "int8"}
ROUTE_KEY = f"Routes, layer by layer: {', '.join(f'{k} is {v}' for k, v in ROUTES.items())}."
# The precision, besides float32, at which each peer may be fastest.
SHORT_PEERS = {"onnxruntime": "int8", "openvino": "default", "xnnpack": "int8"}


@dataclass
class Cell:
    """Seconds a call in each round, for each "library[-precision][:threads[:setting]]"."""

    times: dict[str, list[float]]
    routes: dict[str, list[int]] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    allocations: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_json(cls, lanes: dict[str, Any]) -> "Cell":
        def each(key: str) -> dict[str, Any]:
            return {name: lane[key] for name, lane in lanes.items() if key in lane}

        return cls(each("times"), each("routes"), each("error"), each("allocations"))

    def time(self, entrant: str) -> float:
        return median(self.times[entrant])

    def speedup(self, entrant: str, over: str) -> float:
        """The median of the rounds' ratios, which slow spells of the machine do not move."""
        return median(b / a for a, b in zip(self.times[entrant], self.times[over], strict=False))

    def fastest_peer(self, ours: str) -> str:
        """Among those on no more threads than we have. Only our int8 meets their short kinds."""
        peers = [
            name
            for name in self.times
            if not name.startswith("ffnn") and threads_of(name) <= threads_of(ours)
            if precision_of(name) == "float32" or precision_of(ours) == "int8"
        ]
        return min(peers, key=lambda peer: self.speedup(ours, peer))

    def ratio(self, ours: str = "ffnn") -> float:
        return self.speedup(ours, self.fastest_peer(ours))

    def peer(self, ours: str = "ffnn") -> str:
        """The fastest peer's name and time."""
        peer = self.fastest_peer(ours)
        return f"{title_of(peer)} {report.duration(self.time(peer))}"

    def route_letters(self, ours: str = "ffnn") -> str:
        """As ROUTE_KEY says."""
        return " ".join(
            "".join(letter for bit, letter in enumerate(ROUTES) if layer >> bit & 1) or "-"
            for layer in self.routes[ours]
        )


def threads_of(entrant: str) -> int:
    return int(entrant.split(":")[1]) if ":" in entrant else 1


def precision_of(entrant: str) -> str:
    library, _, precision = entrant.split(":")[0].partition("-")
    return precision if precision and library in ("ffnn", *NAMES) else "float32"


def title_of(entrant: str) -> str:
    """Such as "XNNPACK int8"."""
    kind = entrant.split(":")[0]
    library, _, precision = kind.partition("-")
    return f"{NAMES[library]} {precision}".strip() if library in NAMES else kind


def at_precision(entrant: str, precision: str) -> str:
    library, colon, rest = entrant.partition(":")
    return entrant if precision == "float32" else f"{library}-{precision}{colon}{rest}"


def ours(threads: int, precision: str = "float32") -> str:
    return at_precision("ffnn" if threads == 1 else f"ffnn:{threads}", precision)


def field_of(threads: Iterable[int], chain: bool = True) -> list[str]:
    """Us and every peer, with each setting that could be its best. ONNX Runtime comes first.

    XNNPACK runs only a chain of dense layers and activations.
    """
    entrants = ["onnxruntime", "openvino", *["xnnpack", "xnnpack:1:pieces"] * chain, "ffnn"]
    for n in threads:
        if n > 1:
            entrants += [f"onnxruntime:{n}", f"onnxruntime:{n}:sleep", f"openvino:{n}"]
            entrants += [f"xnnpack:{n}", f"xnnpack:{n}:pieces"] * chain + [ours(n)]
    return entrants


def run_race(*arguments: object) -> list[Any]:
    output = run([BUILD / "bench" / "race", *arguments])
    return [json.loads(line) for line in output.splitlines()]


def race(
    model: Path,
    inputs: Path,
    rows: Sequence[int],
    entrants: Sequence[str],
    seconds: float,
    *options: object,
) -> dict[int, Cell]:
    """A cell for each row count."""
    row_list = ",".join(map(str, rows))
    lines = run_race("-r", row_list, "-s", seconds, *options, model, inputs, *entrants)
    absent = {n for line in lines for n in entrants if n not in line and not n.endswith(":pieces")}
    for title in sorted(set(map(title_of, absent))):
        report.note(f"{title} is left out where it fails to load {model.name}.")
    return dict(zip(rows, map(Cell.from_json, lines), strict=True))


def load_figures(
    model: Path,
    inputs: Path,
    entrants: Sequence[str],
    *options: object,
    rounds: int = 5,
    pick: Callable[[Iterable[float]], float] = median,
) -> dict[str, dict[str, float]]:
    """Each entrant's "seconds", "resident" and "peak", over fresh processes."""
    runs = [
        {name: run_race("-m", "load", *options, model, inputs, name)[0] for name in entrants}
        for _ in range(rounds)
    ]
    return {
        name: {key: pick(run[name][key] for run in runs) for key in runs[0][name]}
        for name in entrants
    }


@cache
def versions() -> dict[str, Any]:
    """Each library's version, one core's operations a second ("peak"), and "can_cap"."""
    return dict(run_race("-v")[0])


def judge_worst(what: str, ratios: dict[str, float], least: float = PARITY) -> None:
    if ratios:
        name = min(ratios, key=ratios.__getitem__)
        short = sum(value < least for value in ratios.values())
        figure = f"worst {ratios[name]:.2f} ({name}); {short} of {len(ratios)} below"
        report.judge(f"{what}, at least {least:g}", figure, not short)
