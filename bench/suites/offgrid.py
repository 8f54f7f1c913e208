"""Shapes, row counts and inputs that the grid lacks, and scans that would show a cliff."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from . import report
from .cache import Array, cached_rows
from .networks import GRID, normal_rows, random_chain
from .race import Cell, field_of, judge_worst, ours, race
from .report import Options

MILLION = 1_000_000
ROWS = (1, 2, 3, 5, 33, 1000, MILLION)
OTHER_ROUTES = ("ffnn:1:blas", "ffnn:1:reproducible")
SCAN_ROWS = (*range(1, 10), 12, 13, 16, 17, 24, 25, 32, 33, 48, 49, 64, 65, 96, 97, 128, 129)
SCAN_ROWS_LARGE = (192, 256, 257, 384, 512, 513, 1024, 2048)
ZERO_PERCENTAGES = (0, 10, 20, 30, 40, 50, 60, 70, 80, 90, 99)


@dataclass(frozen=True)
class Shape:
    widths: tuple[int, ...]
    activation: str = "Relu"
    last: str | None = None
    one_hot: bool = False

    def model(self) -> Path:
        return random_chain(self.widths, self.activation, self.last)

    def inputs(self) -> Path:
        width = self.widths[0]
        if self.one_hot:
            return cached_rows(f"one-hot-{width}", partial(one_hot, width))
        return normal_rows(width)

    def takes(self, rows: int) -> bool:
        """A million rows only where they fit in a second and a gigabyte."""
        return rows < MILLION or (max(self.widths) <= 64 and len(self.widths) <= 4)


SHAPES = {
    **{f"width-{width}": Shape((width,) * 4) for width in (1, 7, 100, 300, 1000)},
    "regressor": Shape((30, 64, 32, 1)),
    "wide-regressor": Shape((300, 1000, 1)),
    "linear": Shape((100, 1), last="Sigmoid"),
    "softmax-1000": Shape((100, 300, 1000), last="Softmax"),
    "twenty-layers": Shape((100,) * 21),
    "twenty-narrow-tanh": Shape((20,) * 21, "Tanh"),
    "one-hot": Shape((1000, 100, 10), last="Softmax", one_hot=True),
    "no-zeros": Shape((300, 300, 100, 7), "Sigmoid", "Softmax"),
    "gelu": Shape((100, 400, 200, 10), "Gelu", "Softmax"),
    "silu": Shape((100, 400, 200, 10), "Silu", "Softmax"),
}


def one_hot(width: int) -> Array:
    """Ten categorical features."""
    categories = np.random.default_rng(0).integers(width // 10, size=(8192, 10))
    return np.eye(width // 10)[categories].reshape(-1, width)


def with_zeros(width: int, percentage: int) -> Array:
    values = np.load(normal_rows(width))
    return np.where(np.random.default_rng(1).random(values.shape) < percentage / 100, 0, values)


def offgrid(options: Options) -> None:
    """Untrained networks of odd shapes, on one and two threads."""
    rows = options.row_counts(*ROWS)
    threads = options.thread_counts(1, 2)
    cells: dict[str, dict[int, Cell]] = {}
    for name, shape in SHAPES.items():
        if options.wants(name) and (counts := list(filter(shape.takes, rows))):
            files = shape.model(), shape.inputs()
            cells[name] = race(*files, counts, field_of(threads), 0.3 * options.scale)

    def show(title: str, target: str, ratios: dict[tuple[str, int], float]) -> None:
        report.heading(title)
        shown = {key: report.ratio(value) for key, value in ratios.items()}
        report.table(
            ["Network", *map(report.rows, rows)],
            ([name, *(shown.get((name, n), "") for n in rows)] for name in cells),
        )
        judge_worst(target, {f"{name} at {n}": value for (name, n), value in ratios.items()})

    flat = {(name, n): cell for name, row in cells.items() for n, cell in row.items()}
    for count in threads:
        on = f"Off the grid, {report.threads(count)}"
        ratios = {key: cell.ratio(ours(count)) for key, cell in flat.items()}
        show(f"{on}: fastest peer's time ÷ ffnn's", f"{on}, against the peers", ratios)
        if count > 1:
            gains = {key: cell.speedup(ours(count), "ffnn") for key, cell in flat.items()}
            show(f"{on}: ffnn's time on one ÷ its time on {count}", f"{on}, against one", gains)
    if cell := flat.get(("width-1000", 5)):
        report.targets([("Five rows through 1000-wide layers, one thread", cell.ratio(), 1.0, 1.2)])


def against_own_routes(cell: Cell) -> float:
    return min(cell.speedup("ffnn", route) for route in OTHER_ROUTES)


def show_scan(down: str, scans: dict[str, dict[int, Cell]], steps: Sequence[int]) -> None:
    def entry(cell: Cell) -> str:
        ratios = f"{report.ratio(cell.ratio())}, {report.ratio(against_own_routes(cell))}"
        return f"{report.duration(cell.time('ffnn'))} ({ratios}) {cell.route_letters()}"

    report.table(
        [down, *scans], ([step, *(entry(scan[step]) for scan in scans.values())] for step in steps)
    )
    report.note(
        "Each cell has ffnn's time; the fastest peer's time and the faster other route's, "
        "both ÷ ffnn's; and the routes taken."
    )
    cells = {f"{name}, {step}": scan[step] for name, scan in scans.items() for step in steps}
    judge_worst(f"{down} scan, against the peers", {k: c.ratio() for k, c in cells.items()})
    judge_worst(
        f"{down} scan, against the other routes",
        {key: against_own_routes(cell) for key, cell in cells.items()},
    )


def scan(options: Options) -> None:
    """Row counts on both sides of likely tile edges, and shares of zeros."""
    rows = options.row_counts(*SCAN_ROWS, *SCAN_ROWS_LARGE)
    seconds = 0.12 * options.scale
    scans = {}
    for name in filter(options.wants, ("policy", "tabular", "ranker", "dense")):
        network = GRID[name]
        entrants = [*field_of([]), *OTHER_ROUTES]
        scans[name] = race(network.model(), network.inputs(), rows, entrants, seconds)
    if scans:
        report.heading("Scan over row counts, one thread")
        show_scan("Rows", scans, rows)
    if scans and len(rows) > 1:
        rise, where = max(
            (cells[b].time("ffnn") / b / (cells[a].time("ffnn") / a), f"{name}, {a} to {b} rows")
            for name, cells in scans.items()
            for a, b in pairwise(rows)
        )
        report.note(f"The steepest rise in the time a row is {rise:.2f}× ({where}).")

    if options.wants("zeros"):
        rows = options.row_counts(1, 16, 256, 2048)
        model = random_chain((512, 512, 16), "Tanh", None)
        entrants = [*field_of([]), *OTHER_ROUTES]
        scans = {report.rows(count): {} for count in rows}
        for share in ZERO_PERCENTAGES:
            inputs = cached_rows(f"zeros-{share}", partial(with_zeros, 512, share))
            for count, cell in race(model, inputs, rows, entrants, seconds).items():
                scans[report.rows(count)][share] = cell
        report.heading("Scan over the share of zeros in the input: 512-512-16 tanh, one thread")
        show_scan("Zeros (%)", scans, ZERO_PERCENTAGES)
