"""What the reconstruction owes to its cameras, its masks, its network and its pretraining.

Every figure is an IoU on the crop. The real mouse has CameraE held out and is scored on the
frozen test masks, without the tail. The unseen synthetic mice have cam5 held out. The finches
get damaged true masks, and their fine-tuned network is the synthetic mice's.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from support import projects, targets
from support.heldout import HeldOut
from support.mask_changes import mask_changes
from support.relative import HERE
from support.species import RIG

from ethosplat.carve.hull import carve
from ethosplat.carve.views import Views
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.splat.metrics import iou
from ethosplat.splat.model import PRETRAINED, fine_tune, load_network, read_sample, save_network
from ethosplat.splat.network import SplatNetwork, reconstruct
from ethosplat.splat.pretraining import Recipe, RenderedSpecimen, pretrain
from ethosplat.splat.surfels import CHANGES, hull_gaussians, measure, place
from ethosplat.splat.training import loss
from ethosplat.synthetic.bird import finches

CPU = torch.device("cpu")
FINE_TUNING = 200  # iterations
BRIEFLY = Recipe(rodents=120, creatures=180, iterations=600)


class Case(NamedTuple):
    """One step's views, of which the last is held out, and that view's target."""

    views: Views
    floor_height: float
    voxel_mm: float
    target: np.ndarray


def cases(view: HeldOut, wanted: targets.Targets) -> Iterator[Case]:
    """Yield a recording's steps that have a target."""
    name = view.camera.name
    for moment in view.moments(list(wanted[name])):
        target = targets.cropped(wanted[name][moment.step], view.recording, moment, name)
        yield Case(moment.views, moment.floor_height, moment.voxel_mm, target)


def finch_cases(count: int) -> Iterator[Case]:
    """Yield birds in a rig like the synthetic mice's."""
    rng = np.random.default_rng(0)
    for bird in finches(count, seed=0):
        turn = rng.uniform(0, 360)
        filmed = RenderedSpecimen.of(bird, [bird.camera(rng, (a + turn, e)) for a, e in RIG])
        target = filmed.views([5], None, rng).masks[0, 0].numpy() == ANIMAL
        views = filmed.views(list(range(6)), 0.2, rng)
        yield Case(views, bird.floor_height, filmed.voxel_mm, target)


def forward(network: SplatNetwork, case: Case, inputs: Views) -> Gaussians:
    """Run a network."""
    return reconstruct(network, inputs, torch.tensor([case.floor_height]), case.voxel_mm)


def optimized(case: Case, inputs: Views, iterations: int = 100) -> Gaussians:
    """Fit this step's Gaussians to its input views alone, starting from the hull."""
    hull = carve(inputs, case.voxel_mm).trimmed()
    surface, size = measure(hull), inputs.masks.shape[-1]
    changes = torch.zeros(CHANGES, *hull.spread.shape, requires_grad=True)
    optimizer = torch.optim.Adam([changes], lr=0.03)
    for _ in range(iterations):
        gaussians = place(hull, surface, changes, case.voxel_mm)
        optimizer.zero_grad()
        drawn = render(gaussians, inputs.viewmats, inputs.intrinsics, size, size)
        loss(*drawn, inputs).mean().backward()
        optimizer.step()
    return place(hull, surface, changes.detach(), case.voxel_mm)


def briefly_trained(runs: Path, stack: int, chords: bool = True) -> SplatNetwork:
    """Pretrain by the shipped recipe, but briefly, so that two designs can be compared."""

    def designed(network: SplatNetwork) -> SplatNetwork:
        network.register_forward_pre_hook(
            lambda _, given: (given[0]._replace(chords=given[0].chords * chords), *given[1:])
        )
        return network

    path = runs / f"brief-{stack}-{chords}.safetensors"
    if not path.exists():
        torch.manual_seed(0)
        trained = pretrain(designed(SplatNetwork(stack)), BRIEFLY, path.with_suffix(".checkpoint"))
        save_network(path, trained, BRIEFLY._asdict())
    return designed(load_network(path, CPU))


def fine_tuned(rig: str) -> SplatNetwork:
    """Fine-tune the shipped network on a rig of the project in the current folder."""
    sample, draft = read_sample(HERE.rig_file(rig, "sample.zarr")), HERE.work / "tuned.checkpoint"
    network = fine_tune([sample], FINE_TUNING, 0, CPU, draft)
    draft.unlink(missing_ok=True)
    return network


def score(method: Callable, chosen: list[Case], cameras: slice, open_tail: bool) -> float:
    """Return the mean IoU in the last view, of Gaussians made from some of the views."""
    scores = []
    for case in chosen:
        last, size = case.views.pick(cameras=slice(-1, None)), len(case.target)
        gaussians = method(case, case.views.pick(cameras=cameras))
        alpha = render(gaussians, last.viewmats, last.intrinsics, size, size)[1][0, 0].numpy()
        seen = last.masks[0, 0].numpy() != UNSEEN
        pair = (alpha > 0.5) & seen, case.target & seen
        scores.append(iou(*(targets.opened(x, 1.1) if open_tail else x for x in pair)))
    return float(np.mean(scores))


def main() -> None:
    """Print the tables, and then their cells as JSON."""
    options = projects.parser(__doc__).parse_args()
    network = load_network(PRETRAINED, CPU)
    with chdir(projects.cylinder_splats(options.runs, options.data, ["CameraE"])["CameraE"]):
        view, wanted = HeldOut(projects.MOUSE), targets.frozen(options.data, "test")
        subjects = {"real": (list(cases(view, wanted)), fine_tuned("cylinder"))}
        masks = mask_changes(view, network, wanted)
    with chdir(projects.synthetic_splats(options.runs)):
        views = [HeldOut(name) for name in projects.UNSEEN]
        mice = [c for v in views for c in cases(v, targets.true(v.recording, range(5, 300, 30)))]
        subjects["synthetic"] = mice, (tuned := fine_tuned("arena"))
        subjects["finch"] = list(finch_cases(16)), tuned

    held_out = slice(-1)
    others = {
        "hull": lambda case, inputs: hull_gaussians(carve(inputs, case.voxel_mm), case.voxel_mm),
        "optimized_per_step": optimized,
        "brief": partial(forward, briefly_trained(options.runs, 2)),
        "brief_no_chords": partial(forward, briefly_trained(options.runs, 2, chords=False)),
        "brief_no_unet": partial(forward, briefly_trained(options.runs, 0)),
    }
    table = {}
    for subject, (chosen, tuned) in subjects.items():
        ours = partial(forward, network)
        arms = {"ours": (ours, held_out), "one_camera_fewer": (ours, slice(1, -1))}
        arms |= {"none_held_out": (ours, slice(None))}
        arms |= {"fine_tuned": (partial(forward, tuned), held_out)}
        arms |= {name: (method, held_out) for name, method in others.items()}
        table[subject] = {
            name: score(method, chosen, cameras, subject == "real")
            for name, (method, cameras) in arms.items()
        }
    print(pd.DataFrame(table).round(3).to_string(), masks.round(3).to_string(), sep="\n\n")
    table |= masks.add_prefix("masks_", axis=0).T.to_dict()
    print(json.dumps({f"{s}_{k}": round(v, 4) for s, row in table.items() for k, v in row.items()}))


if __name__ == "__main__":
    main()
