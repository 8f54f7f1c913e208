"""How much of the arithmetic sgemm does, and checks on the kernels that OpenBLAS chooses."""

import os
from itertools import pairwise
from unittest import mock

from . import report
from .cache import BUILD
from .cases import every_case
from .machine import instruction_sets
from .networks import GRID, normal_rows, random_chain
from .race import SGEMM, Cell, ours, race
from .report import Options

# The grid's tanh networks, its larger ReLU ones with GELU, and a very wide one.
WITHOUT_ZEROS = (
    *((GRID[name].widths, "Tanh") for name in ("policy", "dense")),
    *((GRID[name].widths, "Gelu") for name in ("tabular", "mnist", "ranker", "wide")),
    ((1024, 4096, 1024), "Gelu"),
)
TARGET_ROWS = 256
CHECKED_ROWS = (1, 5, 12, 13, 33, 256, 1000)
TOLERANCE = 1e-4


def sgemm_products(widths: tuple[int, ...], cell: Cell) -> int:
    """A layer counts only if sgemm took every tile."""
    layers = zip(pairwise(widths), cell.routes["ffnn"], strict=True)
    return sum(inputs * outputs for (inputs, outputs), routes in layers if routes == SGEMM)


def sgemm(options: Options) -> None:
    """The share of the multiply-adds, on networks that make no zeros."""
    rows = options.row_counts(1, 12, 16, 64, TARGET_ROWS, 1024, 4096)
    networks = {
        name: (widths, random_chain(widths, activation, None))
        for widths, activation in WITHOUT_ZEROS
        if options.wants(name := f"{'-'.join(map(str, widths))} {activation.lower()}")
    }
    if not networks:
        return
    totals = {name: sum(a * b for a, b in pairwise(w)) for name, (w, _) in networks.items()}
    measures = []
    for kernels in instruction_sets():
        done = {
            (name, count): sgemm_products(widths, cell)
            for name, (widths, model) in networks.items()
            for count, cell in race(model, normal_rows(widths[0]), rows, ["ffnn"], 0).items()
        }
        body = [[name, *(f"{done[name, n] / totals[name]:.0%}" for n in rows)] for name in networks]
        shares = {n: sum(done[name, n] for name in networks) / sum(totals.values()) for n in rows}
        body.append(["All together", *(f"{share:.0%}" for share in shares.values())])
        report.heading(f"{kernels}: the share of the multiply-adds that sgemm does")
        report.table(["Network", *map(report.rows, rows)], body)
        if TARGET_ROWS in rows:
            title = f"{kernels}: sgemm's share of them all at {TARGET_ROWS} rows"
            measures.append((title, shares[TARGET_ROWS], 0.9, 0.9))
    report.targets(measures)
    report.note(
        "A layer that sgemm takes counts whole. On AVX-512 the direct kernel adds up an odd last "
        "vector of outputs and, in a tile of 18 to 95 rows, up to nine of the rows."
    )


def unpinned(options: Options) -> None:
    """Answers and allocations, which the tests see only on the kernels their environment allows."""
    threads = options.thread_counts(1, 2)
    routes = {
        "Automatic": [ours(count) for count in threads],
        "BLAS only": [f"ffnn:{count}:blas" for count in threads],
    }
    entrants = ["onnxruntime", *(name for names in routes.values() for name in names)]
    rows, counter = options.row_counts(*CHECKED_ROWS), BUILD / "bench" / "count_allocations.so"
    files = [(c.model(), c.inputs(), c.peer_model()) for c in every_case() if options.wants(c.name)]
    cells: list[Cell] = []
    with mock.patch.dict(os.environ, LD_PRELOAD=str(counter)):
        for model, inputs, peer in files:
            cells += race(model, inputs, rows, entrants, 0, "-p", peer, "-e", TOLERANCE).values()
    if not cells:
        return
    if not all(cell.allocations["onnxruntime"] for cell in cells):
        raise RuntimeError("the counter missed ONNX Runtime's allocations, so it proves nothing")

    def row(route: str, names: list[str]) -> list[object]:
        runs = [(cell, name) for cell in cells for name in names]
        on_sgemm = sum(any(bits & SGEMM for bits in cell.routes[name]) for cell, name in runs)
        error = max(cell.errors[name] for cell, name in runs)
        allocations = sum(cell.allocations[name] for cell, name in runs)
        verdict = report.verdict(f"{route} route: {allocations} allocations", not allocations)
        return [route, len(runs), on_sgemm, f"{error:.1e}", allocations, verdict]

    report.heading("A session's first run, on the kernels that OpenBLAS chooses")
    difference = "Largest difference from ONNX Runtime"
    report.table(
        ["Route", "Runs", "Using sgemm", difference, "Allocations", "None allowed"],
        (row(*route) for route in routes.items()),
    )
