"""Time carving plus the network, per step of six views, against a plain dense PyTorch version.

Both run on the CPU with the same threads, on the same mouse-sized bodies. Weights don't affect
the time, so neither is trained. Rounds alternate, and each figure is the median round's.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import numba
import torch
from support import dense
from torch.utils.flop_counter import FlopCounterMode

from ethosplat.carve import ellipsoids
from ethosplat.carve.hull import carve
from ethosplat.splat.network import SplatNetwork, reconstruct

BATCH, CAMERAS = 8, 6


def gigaflops(call: Callable[[], object]) -> float:
    """Count the operations of a call's convolutions and matrix products."""
    with FlopCounterMode(display=False) as counter:
        call()
    return counter.get_total_flops() / 1e9


def seconds(call: Callable[[], object]) -> tuple[float, float]:
    """Return a call's wall time and CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - wall, time.process_time() - cpu


@torch.no_grad()
def main() -> None:
    """Print a table, and then one line of JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=numba.get_num_threads())
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    numba.set_num_threads(options.threads)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)

    views, voxel_mm = ellipsoids.film(BATCH, CAMERAS), ellipsoids.SCALE.voxel_mm
    height = torch.full((BATCH,), ellipsoids.FLOOR_HEIGHT_MM)
    ours, theirs = (net.requires_grad_(False) for net in (SplatNetwork(), dense.Network()))
    first = views.pick(slice(1))
    cases: dict[str, tuple[Callable[[], object], int, torch.nn.Module | None]] = {
        "dense_carve": (lambda: dense.carve(first, voxel_mm), 1, None),
        "dense": (lambda: theirs(first, voxel_mm), 1, theirs),
        "carve": (lambda: carve(views, voxel_mm), BATCH, None),
        "splat": (lambda: reconstruct(ours, views, height, voxel_mm), BATCH, ours),
    }
    labels = ("dense: carving", "dense: with network", "ours: carving", "ours: with network")
    rounds = [[seconds(case[0]) for case in cases.values()] for _ in range(1 + options.rounds)]

    result: dict[str, float] = {"threads": options.threads}
    print(f"{'per step':20} {'wall ms':>9} {'CPU ms':>9} {'GFLOP':>7} {'parameters':>11}")
    for label, (name, (call, steps, network)), times in zip(
        labels, cases.items(), zip(*rounds[1:], strict=True), strict=True
    ):
        wall, cpu = (1000 * statistics.median(clock) / steps for clock in zip(*times, strict=True))
        result |= {f"{name}_ms": round(wall, 2), f"{name}_cpu_ms": round(cpu, 2)}
        size = ""
        if network is not None:
            parameters = sum(parameter.numel() for parameter in network.parameters())
            size = f" {gigaflops(call) / steps:7.1f} {parameters:11,}"
        print(f"{label:20} {wall:9.1f} {cpu:9.1f}{size}")
    print(json.dumps({"splat_speedup": round(result["dense_ms"] / result["splat_ms"], 1)} | result))


if __name__ == "__main__":
    main()
