"""Derivatives, beside the forward pass and beside torch.func."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ffnn

from . import report
from .cache import Array
from .networks import GRID, Network
from .python import torch_module
from .race import Cell, judge_worst, race
from .report import Options, duration
from .turns import batches, take_turns

GRADIENT = "ffnn:1:gradient"
MOST_COST = 2.5
LEAST_GAINS = {1: 10, 1000: 2}


def ways_in_torch(network: Network, rows: int, is_whole: bool) -> dict[str, Callable[[Array], Any]]:
    """Each gives the derivatives of all outputs, or of the first."""
    import torch
    from torch import func

    module = torch_module(network)

    def first(x: Any) -> Any:
        return module(x)[..., 0].sum()

    seed = torch.eye(network.widths[-1])[0].expand(rows, -1).contiguous()
    if is_whole:
        # No row depends on another, so a sum over the batch has each row's derivatives.
        summed = func.jacrev(lambda x: module(x).sum(0))
        ways = {"jacrev of a sum": lambda x: summed(x).transpose(0, 1)}
        for_a_row = {"jacrev": func.jacrev(module)}
        if network.widths[0] < 2 * network.widths[-1]:
            for_a_row["jacfwd"] = func.jacfwd(module)
    else:
        ways = {"grad of a sum": func.grad(first), "vjp": lambda x: func.vjp(module, x)[1](seed)[0]}
        for_a_row = {"grad": func.grad(first)}
    for name, way in for_a_row.items():
        ways[name if rows == 1 else f"vmap of {name}"] = way if rows == 1 else func.vmap(way)

    def call(name: str, x: Array) -> Any:
        return ways[name](torch.from_numpy(x[0] if name in for_a_row else x)).numpy()

    return {name: partial(call, name) for name in ways}


def against_torch(network: Network, rows: int, is_whole: bool, seconds: float) -> Cell:
    model = ffnn.load(network.model(), threads=1)
    calls = {"ffnn": partial(model.jacobian, outputs=None if is_whole else 0)}
    inputs = batches(np.load(network.inputs()), rows)
    lanes = {
        name: (call, inputs)
        for name, call in (calls | ways_in_torch(network, rows, is_whole)).items()
    }
    # In a few of a thousand rows, rounding puts some ReLU on the other side of its kink.
    ours, *theirs = (np.reshape(call(inputs[0]), (rows, -1)) for call, _ in lanes.values())
    for answer in theirs:
        agrees = np.isclose(ours, answer, 1e-4, 1e-4).all(axis=1)
        if agrees.mean() < 0.99:
            raise AssertionError(f"{network.name}: {np.sum(~agrees)} rows differ from PyTorch's")
    return take_turns(lanes, seconds, agree=False)


def cost_of_gradients(networks: list[Network], options: Options) -> None:
    counts = options.row_counts(1, 16, 256, 4096)
    body, costs = [], {}
    for network in networks:
        files = network.model(), network.inputs()
        body.append([network.name])
        for rows, cell in race(*files, counts, ["ffnn", GRADIENT], 0.3 * options.scale).items():
            cost = costs[f"{network.name} at {report.rows(rows)}"] = cell.speedup("ffnn", GRADIENT)
            body[-1].append(f"{cost:.2f} ({duration(cell.time(GRADIENT))})")
    report.heading("One output with its gradient: time ÷ the forward pass's, in C on one thread")
    report.table(["Network", *map(report.rows, counts)], body)
    worst = max(costs, key=costs.__getitem__)
    over = sum(cost > MOST_COST for cost in costs.values())
    figure = f"worst {costs[worst]:.2f} ({worst}); {over} of {len(costs)} above"
    report.judge(f"A gradient's cost, at most {MOST_COST}", figure, not over)


def gains_over_torch(networks: list[Network], is_whole: bool, options: Options) -> None:
    counts = options.row_counts(*LEAST_GAINS)
    body, gains = [], {rows: dict[str, float]() for rows in counts}
    for network in networks:
        for rows in counts:
            cell = against_torch(network, rows, is_whole, options.scale)
            peer, gains[rows][network.name] = cell.fastest_peer("ffnn"), cell.ratio()
            times = duration(cell.time("ffnn")), f"{duration(cell.time(peer))} ({peer})"
            body.append([network.name, rows, *times, report.ratio(cell.ratio())])
    what = "The whole Jacobian" if is_whole else "One gradient"
    report.heading(f"{what} from Python, one thread")
    report.table(["Network", "Rows", "ffnn", "torch.func", "torch.func ÷ ffnn"], body)
    for rows in counts:
        if rows in LEAST_GAINS and not is_whole:
            title = f"{what} against torch.func at {report.rows(rows)}"
            judge_worst(title, gains[rows], LEAST_GAINS[rows])


def jacobian(options: Options) -> None:
    networks = [network for name, network in GRID.items() if options.wants(name)]
    if networks:
        cost_of_gradients(networks, options)
        gains_over_torch(networks, False, options)
        gains_over_torch(networks, True, options)
