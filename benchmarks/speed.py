"""Speed on the CPU, against plain PyTorch versions in the same run and with as many threads.

Three things are timed: carving plus the network, the rasterizer, and everything that the
workflow does for a step of six 2048 x 1536 streams.
"""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
import torch
from support import dense, projects, published, stages
from support.relative import HERE
from torch.utils.flop_counter import FlopCounterMode

from ethosplat.carve.hull import carve
from ethosplat.carve.views import Views
from ethosplat.render import reference
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.splat.model import PRETRAINED, load_network
from ethosplat.splat.network import reconstruct
from ethosplat.splat.pretraining import RenderedSpecimen
from ethosplat.splat.surfels import hull_gaussians
from ethosplat.store.arrays import Store
from ethosplat.synthetic.specimens import rodents

BATCH, CAMERAS, ROUNDS, THREADS = 8, 6, 5, 2
RENDER_SIZE = 96  # The reference would take over 10 GB for a whole crop.


def film() -> tuple[Views, torch.Tensor, float]:
    """Return the views, floor heights and voxel size of a batch of synthetic mice."""
    rng, batch = np.random.default_rng(0), []
    for mouse in rodents(BATCH, seed=0):
        batch.append(RenderedSpecimen.of(mouse, [mouse.camera(rng) for _ in range(CAMERAS)]))
    views = (filmed.views(list(range(CAMERAS)), None, rng) for filmed in batch)
    heights = torch.tensor([filmed.floor_height for filmed in batch])
    return Views(*map(torch.cat, zip(*views, strict=True))), heights, batch[0].voxel_mm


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
def time_splats(views: Views, height: torch.Tensor, voxel_mm: float) -> dict[str, float]:
    """Time carving and the network. Rounds alternate, and each figure is the median round's."""
    ours, theirs = load_network(PRETRAINED, torch.device("cpu")), dense.Network()
    first = views.pick(slice(1))
    cases: dict[str, tuple[Callable[[], object], int, torch.nn.Module | None]] = {
        "dense_carve": (lambda: dense.carve(first, voxel_mm), 1, None),
        "dense": (lambda: theirs(first, voxel_mm), 1, theirs),
        "carve": (lambda: carve(views, voxel_mm), BATCH, None),
        "splat": (lambda: reconstruct(ours, views, height, voxel_mm), BATCH, ours),
    }
    labels = ("dense: carving", "dense: with network", "ours: carving", "ours: with network")
    rounds = [[seconds(case[0]) for case in cases.values()] for _ in range(1 + ROUNDS)]

    result: dict[str, float] = {}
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
    return {"splat_speedup": round(result["dense_ms"] / result["splat_ms"], 1)} | result


def time_rendering(views: Views, voxel_mm: float) -> dict[str, float]:
    """Time one view of one mouse, forward and backward."""
    hull = carve(views.pick(slice(1)), voxel_mm)
    count, one = int(hull.count), views.pick(slice(1), [0])
    used = Gaussians(
        *(field[:, :count].requires_grad_() for field in hull_gaussians(hull, voxel_mm))
    )
    intrinsics = one.intrinsics.clone()
    intrinsics[..., :2, :] *= RENDER_SIZE / one.masks.shape[-1]

    def there_and_back(draw: Callable) -> None:
        rgb, alpha = draw(used, one.viewmats, intrinsics, RENDER_SIZE, RENDER_SIZE)
        torch.autograd.grad(rgb.square().sum() + alpha.square().sum(), used)

    plain, ours = (
        1000 * min(seconds(lambda draw=draw: there_and_back(draw))[0] for _ in range(repeats))
        for draw, repeats in ((reference.render, 2), (render, 10))
    )
    print(f"\nrendering {count} Gaussians: reference {plain:.0f} ms, ours {ours:.2f} ms")
    return {"render_speedup": round(plain / ours), "render_ms": round(ours, 2)}


def time_pipeline(project: Path, views: Views, voxel_mm: float) -> dict[str, float]:
    """Time the workflow's stages on one core and on two, and the published recipe on two."""
    one, two = (stages.seconds_per_step(project, cores, cores > 1) for cores in (1, THREADS))
    valid = Store(project / HERE.store(stages.NAME, "track")).read("valid").mean()
    if valid < 0.95:
        raise SystemExit(
            f"Only {valid:.0%} of {project}'s steps are valid, so they cost too little."
        )
    theirs = published.seconds_per_step(views.pick(slice(1)), voxel_mm)
    floor = two.pop("decoding alone")
    total, alone, recipe = (sum(parts.values()) for parts in (two, one, theirs))
    print(f"\n{'ms per step':28} {'two cores':>10} {'share':>6} {'one core':>9}")
    for name in two:
        print(
            f"{name:28} {1000 * two[name]:10.1f} {two[name] / total:6.0%} {1000 * one[name]:9.1f}"
        )
    print(f"{'ours':28} {1000 * total:10.1f} {1:6.0%} {1000 * alone:9.1f}")
    print(f"{'decoding alone':28} {1000 * floor:10.1f} {floor / total:6.0%}")
    for name, value in theirs.items():
        print(f"{name:28} {1000 * value:10.1f} {value / recipe:6.0%}")
    return {
        "pipeline_speedup": round(recipe / total, 1),
        "scaling": round(alone / total, 2),
        "pipeline_ms": round(1000 * total, 1),
        "decoding_ms": round(1000 * floor, 1),
        "published_ms": round(1000 * recipe),
    }


def main() -> None:
    """Print the tables, and then one line of JSON."""
    parser = projects.parser(__doc__)
    parser.add_argument("--kernels", action="store_true", help="leave out the whole pipeline")
    options = parser.parse_args()
    project = None if options.kernels else stages.prepare(options.runs / "speed")
    numba.set_num_threads(THREADS)
    torch.set_num_threads(THREADS)
    views, height, voxel_mm = film()
    result = time_splats(views, height, voxel_mm) | time_rendering(views, voxel_mm)
    if project:
        result |= time_pipeline(project, views, voxel_mm)
    print(json.dumps(result | {"threads": THREADS}))


if __name__ == "__main__":
    main()
