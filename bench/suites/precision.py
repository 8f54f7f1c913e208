"""ffnn's float32 and int16 beside the peers' float32, and its int8 beside their fastest."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import geometric_mean

from . import grid, offgrid, publish, report
from .cache import cached
from .grid import Cells
from .machine import capped_cpu
from .networks import GRID, Network
from .race import (
    PARITY,
    ROUTE_KEY,
    SHORT_PEERS,
    Cell,
    at_precision,
    field_of,
    judge_worst,
    ours,
    precision_of,
    race,
    run_race,
    title_of,
    versions,
)
from .report import Options

Networks = Mapping[str, Network | offgrid.Shape]

# From the longest to the shortest, with the least ratio that any cell may have.
FLOORS = {"float32": PARITY, "int16": PARITY, "int8": 0.9}
RIVALS = {"float32": "in float32", "int16": "in float32", "int8": "at any precision"}
# The most that a probability may change.
TOLERANCES = {"int16": 2e-3, "int8": 6e-2}
# A shorter precision may take 3% longer than a longer one.
ORDER = 0.97
# Among many brief races some lose by chance, or by where their weights lie in memory. Ours then
# run again by themselves in fresh processes, and the median stands.
RERUNS, RERUN_SECONDS = 3, 0.1


def quantised(model: Path) -> Path:
    def write(path: Path) -> None:
        from onnxruntime.quantization import quantize_dynamic  # It is slow to import.

        logging.disable(logging.WARNING)  # Its advice on preprocessing is for other models.
        quantize_dynamic(model, path)

    return cached(f"{model.stem}-quantize-dynamic.onnx", write)


def our_entrants(threads: int) -> list[str]:
    return [ours(threads, precision) for precision in FLOORS]


def everybody(threads: int) -> list[str]:
    peers = [name for name in field_of([threads]) if not name.startswith("ffnn")]
    short = [at_precision(name, SHORT_PEERS[name.split(":")[0]]) for name in peers]
    return [*peers, *short, *our_entrants(threads)]


def measure(
    options: Options, networks: Networks, rows: Sequence[int], entrants: list[str], seconds: float
) -> Cells:
    cells = {}
    for name in filter(options.wants, networks):
        model, inputs = networks[name].model(), networks[name].inputs()
        files = ["-q", quantised(model)] if "onnxruntime-int8" in entrants else []
        counts = options.row_counts(*rows)
        timed = race(model, inputs, counts, entrants, seconds * options.scale, *files)
        cells.update({(name, count): cell for count, cell in timed.items()})
    return cells


def show_contestants(cells: Cells) -> None:
    """Each contestant's best time, with its error."""

    def kind(entrant: str) -> str:
        return f"ffnn {precision_of(entrant)}" if entrant.startswith("ffnn") else title_of(entrant)

    def entry(cell: Cell, column: str) -> str:
        best = min((n for n in cell.times if kind(n) == column), key=cell.time, default=None)
        return f"{report.duration(cell.time(best))}, {error(cell.errors[best])}" if best else ""

    kinds = {kind(name) for cell in cells.values() for name in cell.times}
    columns = [f"ffnn {precision}" for precision in FLOORS]
    columns += sorted(kinds - set(columns))
    report.table(
        ["Network", "Rows", *columns],
        ([*key, *(entry(cell, column) for column in columns)] for key, cell in cells.items()),
    )
    report.note(
        "Each cell has a time, and the largest difference from ONNX Runtime's float32 output "
        "over at least 64 rows."
    )


def error(value: float) -> str:
    return f"{value:.1e}".replace("e-0", "e-") if value else "0"


def show_routes(cells: Cells, threads: int) -> None:
    report.table(
        ["Network", "Rows", *FLOORS],
        ([*key, *map(cell.route_letters, our_entrants(threads))] for key, cell in cells.items()),
    )
    report.note(ROUTE_KEY)


def judge_order(options: Options, networks: Networks, cells: Cells, threads: int) -> None:
    entrants = our_entrants(threads)

    def least_gain(cell: Cell) -> tuple[float, str]:
        return min(
            (
                cell.speedup(shorter, longer),
                f"{precision_of(shorter)} against {precision_of(longer)}",
            )
            for longer, shorter in combinations(entrants, 2)
        )

    gains = {}
    for (name, rows), cell in cells.items():
        gain, pair = least_gain(cell)
        if gain < ORDER:
            files = networks[name].model(), networks[name].inputs()
            rerun = partial(race, *files, [rows], entrants, RERUN_SECONDS * options.scale)
            gain, pair = sorted(least_gain(rerun()[rows]) for _ in range(RERUNS))[RERUNS // 2]
        gains[f"{name} at {report.rows(rows)}, {pair}"] = gain
    if losses := [[where, f"{gain:.2f}"] for where, gain in gains.items() if gain < ORDER]:
        report.table(["Where a shorter precision is slower", "Longer's time ÷ its own"], losses)
    judge_worst("A longer precision's time ÷ a shorter one's", gains, ORDER)


def ratios_at(cells: Cells, threads: int, precision: str) -> grid.Ratios:
    return {key: cell.ratio(ours(threads, precision)) for key, cell in cells.items()}


def compare(
    title: str,
    options: Options,
    networks: Networks,
    rows: Sequence[int],
    seconds: float,
    threads: int = 1,
) -> Cells:
    """Race everybody, and print what all of these suites print."""
    cells = measure(options, networks, rows, everybody(threads), seconds)
    if not cells:
        return cells
    report.heading(f"{title}: times and errors")
    show_contestants(cells)
    for precision, floor in FLOORS.items():
        report.heading(
            f"{title}: the fastest peer's time {RIVALS[precision]} ÷ ffnn's in {precision}"
        )
        entrant = ours(threads, precision)
        grid.matrix(cells, partial(Cell.ratio, ours=entrant))
        named = {f"{name} at {n}": cell.ratio(entrant) for (name, n), cell in cells.items()}
        judge_worst(f"{title}, {precision}", named, floor)
    judge_order(options, networks, cells, threads)
    for precision, tolerance in TOLERANCES.items():
        errors = [c.errors[ours(threads, precision)] for (n, _), c in cells.items() if n in GRID]
        if errors:
            target = (
                f"{title}, {precision}, largest change in a probability, at most {error(tolerance)}"
            )
            report.judge(target, error(max(errors)), max(errors) <= tolerance)
    return cells


def headlines(cells: Cells) -> str:
    def row(precision: str) -> list[str]:
        ratios, entrant = ratios_at(cells, 1, precision).values(), ours(1, precision)
        gain = max(cell.speedup(entrant, "ffnn") for cell in cells.values())
        change = max(cell.errors[entrant] for cell in cells.values())
        figures = (f"{value:.2f}×" for value in (geometric_mean(ratios), min(ratios), gain))
        return [f"`{precision}`", RIVALS[precision], *figures, error(change)]

    header = ["Precision", "Against peers", "The grid", "Its worst cell", "Best gain on float32"]
    return report.markdown([*header, "Largest change in a probability"], map(row, TOLERANCES))


def precision(options: Options) -> None:
    """The grid's 28 cells on one thread."""
    cells = compare("The grid", options, GRID, grid.ROWS, 0.4)
    if not options.write and cells:
        show_routes(cells, 1)
    if grid.is_whole(cells):
        float32, int16, int8 = (ratios_at(cells, 1, precision) for precision in FLOORS)
        where, worst = grid.worst_cell(int8)
        report.targets(
            [
                *grid.float32_targets(float32),
                ("int16, against peers in float32", geometric_mean(int16.values()), 2.05, 2.5),
                ("int8, against peers at their fastest", geometric_mean(int8.values()), 1.2, 1.5),
                (f"int8, {where}", worst, FLOORS["int8"], 1.0),
            ]
        )
        if options.write:
            publish.fill("precisions", headlines(cells))


def precision_shapes(options: Options) -> None:
    """Odd widths, and GELU and SiLU networks."""
    compare("Off the grid", options, offgrid.SHAPES, (1, 2, 5, 33, 100, 1000), 0.2)


def precision_rows(options: Options) -> None:
    """The grid's networks at the row counts between its own."""
    compare("2 to 100 rows", options, GRID, (2, 3, 5, 8, 12, 33, 50, 100), 0.25)


def precision_threads(options: Options) -> None:
    """The grid's larger networks on two threads. Waiting for the peers' workers is slow."""
    networks = {name: network for name, network in GRID.items() if name not in grid.SMALL}
    compare("Two threads", options, networks, (1, 16, 1024), 0.5, threads=2)


def compare_capped(title: str, options: Options, cap: str, flag: str) -> None:
    if not versions()["can_cap"] or flag not in Path("/proc/cpuinfo").read_text().split():
        report.note(f"Skipped: this machine cannot show the contestants a CPU with just {title}.")
        return
    with capped_cpu(cap):
        report.note(
            f"With later features hidden from every contestant: ffnn {run_race('-v')[0]['ffnn']}."
        )
        compare(title, options, GRID, (1, 16, 256, 1024), 0.3)


def precision_avx2(options: Options) -> None:
    compare_capped("AVX2", options, "avx2", "avx2")


def precision_avx2_vnni(options: Options) -> None:
    compare_capped("AVX2 and AVX-VNNI", options, "avx2-vnni", "avx_vnni")


def precision_order(options: Options) -> None:
    """Our precisions against each other, at more row counts than there is time for with peers."""
    networks: Networks = {**GRID, **offgrid.SHAPES}
    rows = (1, 2, 3, 4, 6, 8, 12, 16, 24, 33, 64, 100, 256)
    for threads in options.thread_counts(1):
        cells = measure(options, networks, rows, our_entrants(threads), 0.05)
        for precision in TOLERANCES if cells else ():
            report.heading(f"{report.threads(threads)}: ffnn's time in float32 ÷ in {precision}")
            grid.matrix(
                cells, partial(Cell.speedup, entrant=ours(threads, precision), over=ours(threads))
            )
        judge_order(options, networks, cells, threads)
