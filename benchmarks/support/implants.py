"""The same generated mice with and without a head implant, and what is measured of each."""

from collections import defaultdict
from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import torch

from ethosplat.splat.body import measure_body
from ethosplat.splat.implant import find_implant, without_implant
from ethosplat.splat.model import PRETRAINED, load_network
from ethosplat.splat.network import SplatNetwork, reconstruct
from ethosplat.splat.pretraining import RenderedSpecimen
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.implants import KINDS, Implant
from ethosplat.synthetic.specimens import Specimen
from ethosplat.synthetic.studio import Studio
from ethosplat.track.two_views import pair_problem

_SEED = 1  # Settings were chosen with 0.
_MICE = 20
_STEPS = 16  # of each
_SECONDS = 13.0  # that they span, which is about one round of its behaviors
_SLIGHT = Build(0.9, 0.8, 0.9, 0.9, 0.6, 0.8, 0.8)
_STOUT = Build(1.15, 1.1, 1.3, 1.15, 1.15, 1.1, 1)
_CAMERA_COUNTS = (4, 3, 5, 2, 6)  # which the mice take in turn
_HEADING_ERROR = 0.15  # radians
_MOST_DAMAGE = 0.6  # to a mouse's masks
# Each step's centers, opacities and the height of the body's center.
Splats = list[tuple[np.ndarray, np.ndarray, float]]


def _angles(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the azimuths and elevations of a random rig's cameras, in degrees."""
    rig = Studio(camera_count=count, seed=int(rng.integers(1 << 30))).cameras
    while pair_problem(rig):
        rig = Studio(camera_count=5, seed=int(rng.integers(1 << 30))).cameras[:2]
    x, y, z = np.transpose([camera.position for camera in rig])
    return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]).T


def _film(index: int, count: int, network: SplatNetwork) -> tuple[dict[str, Splats], float]:
    """Return one mouse's splats with each kind of implant and with none, and their voxel."""
    rng = np.random.default_rng([8, _SEED, index])
    build = Build(*rng.uniform(astuple(_SLIGHT), astuple(_STOUT)).tolist())
    mouse = Mouse(build, list(COATS.values())[rng.integers(len(COATS))], _SECONDS, rng)
    angles, severity = _angles(count, rng), rng.uniform(0, _MOST_DAMAGE)
    worn, splats = {kind: Implant.random(kind, rng) for kind in KINDS}, defaultdict(list)
    extent_mm = 0.0
    for step in range(_STEPS):
        pose = mouse.pose((step + 0.5) * _SECONDS / _STEPS)
        heading = pose.heading + rng.normal(0, _HEADING_ERROR)
        axes = replace(pose, heading=heading).body_axes
        bare = Specimen.standing(pose.vertices @ axes, pose.faces, pose.colors, rng)
        extent_mm = extent_mm or bare.extent_mm
        bare = replace(bare, extent_mm=extent_mm)
        cameras = [bare.camera(rng, (turn - np.degrees(heading), up)) for turn, up in angles]
        bodies = {"none": bare} | {kind: one.worn_by(bare) for kind, one in worn.items()}
        for kind, body in bodies.items():
            film, height = RenderedSpecimen.of(body, cameras), body.floor_height
            views = film.views([*range(count)], severity, np.random.default_rng([index, step]))
            splat = reconstruct(network, views, torch.tensor([height]), film.voxel_mm)
            splats[kind].append((splat.means[0].numpy(), splat.opacities[0].numpy(), height))
    return splats, film.voxel_mm


def implants() -> tuple[str, dict[str, float]]:
    """Return how much each implant changes the measures, left in and left out."""
    network, rows = load_network(PRETRAINED, torch.device("cpu")), []
    for index in range(_MICE):
        count = _CAMERA_COUNTS[index % len(_CAMERA_COUNTS)]
        splats, voxel_mm = _film(index, count, network)
        bare = [measure_body(means, opacities, voxel_mm) for means, opacities, _ in splats["none"]]
        for kind, steps in splats.items():
            found = find_implant(steps, voxel_mm)
            for (means, opacities, _), wanted in zip(steps, bare, strict=True):
                row = {"kind": kind, "cameras": f"{count} cameras", "found": found is not None}
                for suffix, bulk in (("_left_in", None), ("", found)):
                    kept = without_implant(means, opacities, voxel_mm, bulk)
                    volume, top = measure_body(means, kept, voxel_mm)
                    row[f"volume{suffix}"] = volume / wanted.volume_mm3 - 1
                    row[f"height_mm{suffix}"] = top - wanted.top_mm
                rows.append(row)
    steps = pd.DataFrame(rows)
    steps["step_volume"], steps["step_height_mm"] = steps.volume.abs(), steps.height_mm.abs()
    worn = steps[steps.kind != "none"]
    groups = steps.groupby("kind", sort=False), worn.groupby("cameras")
    table = pd.concat([group.mean(numeric_only=True) for group in groups])
    title = "Mean change from the same mouse without an implant, and a step's mean absolute change"
    figures = worn[["volume", "height_mm"]].mean().add_prefix("implant_").to_dict()
    return f"{title}\n{table.round(3).to_string()}", figures
