"""Splats of other species from their true masks, in a camera that took no part."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ethosplat.carve.hull import carve
from ethosplat.render.renderer import render
from ethosplat.rig.pinhole import ANIMAL
from ethosplat.splat.metrics import iou
from ethosplat.splat.model import load_network
from ethosplat.splat.network import reconstruct
from ethosplat.splat.pretraining import RenderedSpecimen
from ethosplat.splat.surfels import hull_gaussians
from ethosplat.synthetic.specimens import SIZE

from . import meshes

# Azimuth and elevation in degrees, as in the synthetic mice's studio. The last camera scores.
RIG = [(0, 30), (72, 20), (144, 42), (216, 24), (40, 80), (288, 36)]
_TURNS = 32  # of the rig around each kind


def bodies(data: Path, weights: Path) -> tuple[str, dict[str, float]]:
    """Score a network and the plain hull, with the first four cameras in and the first two."""
    network, rows = load_network(weights, torch.device("cpu")), []
    rng = np.random.default_rng(0)
    for kind in meshes.KINDS:
        for body in meshes.specimens(data, kind, _TURNS, rng):
            turn = rng.uniform(0, 360)
            filmed = RenderedSpecimen.of(body, [body.camera(rng, (a + turn, e)) for a, e in RIG])
            last, row = filmed.views([len(RIG) - 1], None, rng), {"kind": kind}
            for key, count in (("iou", 4), ("pair_iou", 2)):
                views, voxel_mm = filmed.views([*range(count)], None, rng), filmed.voxel_mm
                made = {
                    key: reconstruct(network, views, torch.tensor([body.floor_height]), voxel_mm),
                    f"hull_{key}": hull_gaussians(carve(views, voxel_mm), voxel_mm),
                }
                for name, gaussians in made.items():
                    alpha = render(gaussians, last.viewmats, last.intrinsics, SIZE, SIZE)[1]
                    row[name] = iou(alpha[0, 0].numpy() > 0.5, last.masks[0, 0].numpy() == ANIMAL)
            rows.append(row)
    table = pd.DataFrame(rows).groupby("kind").mean()
    figures = table.mean().add_prefix("bodies_").to_dict()
    return f"Other people's meshes\n{table.round(3).to_string()}", figures
