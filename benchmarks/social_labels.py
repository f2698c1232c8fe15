"""What the classifier gains by knowing of the nearest partner, for social behaviors.

It learns the scripts of three synthetic pairs, and is scored on three others. Splats and spines are
the true meshes', so this leaves out the errors of reconstruction. The baseline is the same
classifier with each animal's own motion and embedding alone.
"""

import json
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import f1_score
from support import projects

from ethosplat.behavior.features import Features
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.partner import nearest_partner
from ethosplat.behavior.sample import draw_sample
from ethosplat.behavior.timescales import partner_columns
from ethosplat.embedding.basis import SHIPPED, Basis
from ethosplat.embedding.embedder import Embedder
from ethosplat.project.config import BehaviorConfig
from ethosplat.social.animal import Animal
from ethosplat.social.measuring import group_size, social_blocks
from ethosplat.splat.body import DEPTH, measure_body
from ethosplat.store.arrays import Store, StoreWriter, is_finished
from ethosplat.synthetic.anatomy import SPINE, TAIL
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.encounters import SOCIAL_BEHAVIORS
from ethosplat.synthetic.group import Group

SECONDS, FPS, VOXEL_MM = 60, 15, 1.4
TIME_S = np.arange(SECONDS * FPS) / FPS
BEHAVIORS = ["", *SOCIAL_BEHAVIORS]
STORES = ("track", "kinematics", "splats")
PAIRS = 3  # that teach, and that are scored


def write(path: Path, arrays: dict[str, np.ndarray], **attributes: object) -> None:
    """Write a whole store."""
    writer = StoreWriter(path, range(len(TIME_S)))
    writer.append(**arrays)
    writer.finish(**attributes)


def write_mouse(folder: Path, mouse: Mouse) -> None:
    """Write the stores that a faultless reconstruction would give."""
    rows = []
    for pose in map(mouse.pose, TIME_S):
        to_world = np.vstack([np.c_[pose.body_axes, pose.center], [0, 0, 0, 1]])
        means = pose.to_body(pose.vertices[::2] - DEPTH * VOXEL_MM * pose.normals[::2])
        spine, top = pose.joints[[TAIL[0], *SPINE]], pose.vertices[:, 2].max()
        rows.append((to_world, means.astype(np.float16), spine, top, np.degrees(pose.heading)))
    poses, means, spines, tops, headings = map(np.array, zip(*rows, strict=True))
    splats = {"means": means, "opacities": np.ones(means.shape[:2], np.float16)}
    volume = measure_body(means[0], splats["opacities"][0], VOXEL_MM).volume_mm3
    track = {"time_s": TIME_S, "valid": TIME_S >= 0, "body_to_world": poses}
    track |= {"floor_position": poses[:, :3, 3], "heading_deg": headings, "hull_height_mm": tops}
    track["speed_mm_s"] = np.hypot(*np.gradient(poses[:, :2, 3], TIME_S, axis=0).T)
    track["hull_volume_mm3"] = np.full(len(TIME_S), volume)
    write(folder / "track.zarr", track, world_to_floor=np.eye(4).tolist())
    landmarks = {"spine": spines, "nose": spines[:, -1]}
    write(folder / "kinematics.zarr", landmarks, body_size_mm=float(np.cbrt(volume)))
    write(folder / "splats.zarr", splats, voxel_mm=VOXEL_MM)
    embed = Embedder(Basis.load(SHIPPED), torch.device("cpu"))
    blocks = Store(folder / "splats.zarr").blocks(embed.reads, 56)
    write(folder / "embedding.zarr", {"embedding": np.vstack([embed.stored(b, 0) for b in blocks])})


def pair(runs: Path, seed: int) -> list[tuple[Features, np.ndarray]]:
    """Return each animal's features with its partner, and its scripted behaviors' numbers."""
    group, folders = Group.numbered(2, SECONDS, seed), [runs / f"{seed}-{k}" for k in "ab"]
    if not is_finished(folders[-1] / "social.zarr"):
        for folder, mouse in zip(folders, group.mice, strict=True):
            write_mouse(folder, mouse)
        both = [Animal.of(*(Store(f / f"{name}.zarr") for name in STORES), FPS) for f in folders]
        for folder, (animal, partner) in zip(folders, (both, both[::-1]), strict=True):
            writer = StoreWriter(folder / "social.zarr", range(len(TIME_S)))
            for block in social_blocks(animal, [partner], TIME_S, FPS, group_size(both)):
                writer.append(**block)
            writer.append(rough_distance_mm=np.full((len(TIME_S), 1), np.nan))
            writer.finish(size_mm=group_size(both))
    found = []
    for folder, script in zip(folders, np.transpose(list(map(group.social, TIME_S))), strict=True):
        embedding = Store(folder / "embedding.zarr").read("embedding")
        own = Features(
            Store(folder / "track.zarr"), embedding.__getitem__, BehaviorConfig().window_s
        )
        own.partner = nearest_partner(Store(folder / "social.zarr"))
        found.append((own, np.array([BEHAVIORS.index(name) for name in script])))
    return found


def score(animals: list[tuple[Features, np.ndarray]]) -> np.ndarray:
    """Return each social behavior's F1 on the later half of the animals."""
    labeled, unseen = animals[: 2 * PAIRS], animals[2 * PAIRS :]
    sample = draw_sample(labeled, [str(k // 2) for k in range(len(labeled))])
    model, classes, _ = fit_labels(sample, 0, True, partner_columns(labeled[0][0]))
    found = np.concatenate([classes[model.predict(own)[0]] for own, _ in unseen])
    truth = np.concatenate([script for _, script in unseen])
    return f1_score(truth, found, labels=range(1, len(BEHAVIORS)), average=None)


def main() -> None:
    """Print each behavior's F1 with and without the partner, and then the means as JSON."""
    parser = projects.parser(__doc__)
    parser.add_argument("--seed", type=int, default=100, help="of the first pair")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + 2 * PAIRS)
    animals = [own for seed in seeds for own in pair(options.runs / "social_labels", seed)]
    alone = [(copy(features), script) for features, script in animals]
    for features, _ in alone:
        features.partner = None
    table = pd.DataFrame({"partner": score(animals), "alone": score(alone)}, SOCIAL_BEHAVIORS)
    print(table.round(3).to_string())
    print(json.dumps(table.mean().round(4).add_suffix("_macro_f1").to_dict()))


if __name__ == "__main__":
    main()
