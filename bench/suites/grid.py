"""Seven trained networks at 1, 16, 256 and 4096 rows, beside the fastest peer."""

from collections.abc import Callable, Sequence
from statistics import geometric_mean

from . import publish, report
from .cache import ROOT
from .networks import GRID
from .race import PARITY, ROUTE_KEY, Cell, field_of, judge_worst, race, versions
from .report import Options

ROWS = (1, 16, 256, 4096)
SMALL = ("tiny", "policy")

Cells = dict[tuple[str, int], Cell]
Ratios = dict[tuple[str, int], float]


def measure(
    options: Options, seconds: float, threads: Sequence[int] = (), extra: Sequence[str] = ()
) -> Cells:
    cells = {}
    for name, network in GRID.items():
        if options.wants(name):
            entrants = [*field_of(threads), *extra]
            rows = options.row_counts(*ROWS)
            timed = race(network.model(), network.inputs(), rows, entrants, seconds * options.scale)
            cells.update({(name, count): cell for count, cell in timed.items()})
    return cells


def matrix(cells: Cells, figure: Callable[[Cell], float]) -> None:
    """Networks down, row counts across."""
    names = list(dict.fromkeys(name for name, _ in cells))
    counts = list(dict.fromkeys(rows for _, rows in cells))
    body = [[name, *(report.ratio(figure(cells[name, n])) for n in counts)] for name in names]
    means = [geometric_mean(figure(cells[name, n]) for name in names) for n in counts]
    body.append([f"Geometric mean: {geometric_mean(means):.2f}", *map(report.ratio, means)])
    report.table(["Network", *map(report.rows, counts)], body)


def networks(options: Options) -> None:
    """The grid's networks as trained."""
    rows = []
    for name, network in GRID.items():
        if options.wants(name):
            zeros, accuracy = network.describe()
            layers = f"{'-'.join(map(str, network.widths))} {network.activation.lower()}"
            rows.append([name, layers, ", ".join(f"{z:.0%}" for z in zeros), f"{accuracy:.0%}"])
    report.heading("The grid's networks")
    report.table(["Network", "Layers", "Zeros into each layer", "Accuracy"], rows)


def grid(options: Options) -> None:
    """The 28 cells on one thread."""
    cells = measure(options, 0.25)
    report.heading("The grid: fastest peer's time ÷ ffnn's, one thread")
    report.table(
        ["Network", "Rows", "ffnn", "Fastest peer", "Ratio", "Of FMA peak", "Routes"],
        (
            [
                name,
                rows,
                report.duration(cell.time("ffnn")),
                cell.peer(),
                report.ratio(cell.ratio()),
                f"{2 * GRID[name].weights * rows / cell.time('ffnn') / versions()['peak']:.0%}",
                cell.route_letters(),
            ]
            for (name, rows), cell in cells.items()
        ),
    )
    report.note(f"{ROUTE_KEY} The share of the peak counts skipped products, so it can pass 100%.")
    if cells:
        matrix(cells, Cell.ratio)
    if is_whole(cells):
        summarise({key: cell.ratio() for key, cell in cells.items()}, options)


def is_whole(cells: Cells) -> bool:
    return set(cells) == {(name, rows) for name in GRID for rows in ROWS}


def single_row(ratios: Ratios) -> float:
    return geometric_mean(ratios[name, 1] for name in GRID)


def large_batches(ratios: Ratios, activation: str) -> float:
    return geometric_mean(
        value
        for (name, rows), value in ratios.items()
        if rows >= 256 and GRID[name].activation == activation
    )


def worst_cell(ratios: Ratios) -> tuple[str, float]:
    name, rows = min(ratios, key=ratios.__getitem__)
    return f"worst cell ({name} at {report.rows(rows)})", ratios[name, rows]


def float32_targets(ratios: Ratios) -> list[report.Target]:
    where, worst = worst_cell(ratios)
    return [
        ("float32, geometric mean", geometric_mean(ratios.values()), 1.75, 2.0),
        ("float32, 1 row", single_row(ratios), 2.4, 3.0),
        ("float32, ReLU networks at 256 and 4096 rows", large_batches(ratios, "Relu"), 1.7, 2.0),
        (f"float32, {where}", worst, PARITY, 1.0),
    ]


def summarise(ratios: Ratios, options: Options) -> None:
    """The whole grid's targets and, for the docs, its chart and the README's table."""
    report.targets(float32_targets(ratios))
    if options.write:
        from .chart import draw  # Matplotlib is slow to import.

        draw(ratios, ROOT / "docs" / "images" / "grid.svg")
        headlines = {
            "Seven trained networks at 1 to 4096 rows, geometric mean": geometric_mean(
                ratios.values()
            ),
            "One row": single_row(ratios),
            "Large batches through ReLU networks, whose zeros ffnn skips": large_batches(
                ratios, "Relu"
            ),
            "Large batches through tanh networks": large_batches(ratios, "Tanh"),
            "The worst of the 28 cells": min(ratios.values()),
        }
        body = ([job, f"{value:.2f}×"] for job, value in headlines.items())
        publish.fill("headlines", report.markdown(["Job", "Fastest peer's time ÷ ffnn's"], body))


def routes(options: Options) -> None:
    """The grid on the BLAS-only and reproducible routes."""
    blas, reproducible = "ffnn:1:blas", "ffnn:1:reproducible"
    cells = measure(options, 0.3, extra=[blas, reproducible])
    if cells:
        report.heading("BLAS-only route: fastest peer's time ÷ ffnn's")
        matrix(cells, lambda cell: cell.ratio(blas))
        report.heading("Reproducible route: fastest peer's time ÷ ffnn's")
        matrix(cells, lambda cell: cell.ratio(reproducible))
        report.heading("Reproducible route: the automatic route's time ÷ its own")
        matrix(cells, lambda cell: cell.speedup(reproducible, "ffnn"))


def threads(options: Options) -> None:
    """The grid on two threads, against one thread and against the peers."""
    cells = measure(options, 0.6, threads=[2])
    if not cells:
        return
    report.heading("Two threads: fastest peer's time ÷ ffnn's")
    matrix(cells, lambda cell: cell.ratio("ffnn:2"))
    report.heading("Two threads: ffnn's time on one ÷ its time on two")
    matrix(cells, lambda cell: cell.speedup("ffnn:2", "ffnn"))
    gains = {key: cell.speedup("ffnn:2", "ffnn") for key, cell in cells.items()}
    large = [gain for (name, rows), gain in gains.items() if rows == 4096 and name not in SMALL]
    if large:
        name = "Two threads against one, 4096 rows, tabular and larger"
        mean = geometric_mean(large)
        report.targets(
            [
                (f"{name}, geometric mean", mean, 1.8, 1.95),
                (f"{name}, worst", min(large), 1.8, 1.95),
            ]
        )
    judge_worst("Two threads against one", {f"{n} at {r}": v for (n, r), v in gains.items()})
    judge_worst(
        "Two threads against the peers",
        {f"{name} at {rows}": cell.ratio("ffnn:2") for (name, rows), cell in cells.items()},
    )
