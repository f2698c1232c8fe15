"""`ethosplat.reconstruct` of single instants, beside the pipeline, on the real mouse.

It takes the projects of accuracy.py, each of which holds one camera out. It is given that
project's masks, and is scored as the pipeline is, in the held-out camera.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from support import projects, targets

import ethosplat
from ethosplat.embedding.basis import SHIPPED
from ethosplat.project.frames import read_steps
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.rig.camera import Camera
from ethosplat.rig.pinhole import ANIMAL
from ethosplat.splat.metrics import iou
from ethosplat.store.arrays import Store

UP = (0, 0, 1)
TURN = Rotation.from_euler("z", 63, degrees=True).as_matrix()  # of the world, about its up


def real_masks(masks: Store, step: int, cameras: list[Camera]) -> dict[str, np.ndarray]:
    """Bend a step's stored masks back into the real frames, leaving out the empty ones."""
    stored = (masks.read(name, np.array([step]))[0] for name in ("mask", "viewmat", "intrinsics"))
    found = {}
    for camera, mask, viewmat, intrinsics in zip(cameras, *stored, strict=True):
        width, height = camera.size
        knots = np.meshgrid(np.arange(3.5, width, 8), np.arange(3.5, height, 8))
        image = camera.rays(np.stack(knots, -1)) @ (intrinsics @ viewmat[:3, :3]).T
        source = np.nan_to_num(image[..., :2] / image[..., 2:] - 0.5, nan=-9).astype(np.float32)
        animal = (mask == ANIMAL).astype(np.float32)
        whole = cv2.remap(animal, cv2.resize(source, camera.size), None, cv2.INTER_LINEAR) > 0.5
        found |= {camera.name: whole} if whole.any() else {}
    return found


def instants(folder: Path, frozen: targets.Targets) -> Iterator[tuple[dict, np.ndarray]]:
    """Yield each scored step's figures, and the embedding of its stored splat."""
    project = Project(folder)
    recording = Recording.load(project, projects.MOUSE)
    (held_out,), masks = recording.holdout, Store(project.store(recording.name, "masks"))
    model, steps = project.model_file("default", ""), sorted(frozen[held_out])
    for step, frames in zip(steps, read_steps(recording, steps), strict=True):
        stored = ethosplat.load_splat(project.folder(recording.name), step)
        given = real_masks(masks, step, recording.cameras())
        images = dict(zip(recording.input_cameras, (f.rgb() for f in frames), strict=True))
        inputs = {name: images[name] for name in given}, given, stored.cameras
        started = time.process_time()
        splats = {"shipped": ethosplat.reconstruct(*inputs, UP)}
        figures = {"seconds": time.process_time() - started}
        splats |= {"pipeline": stored, "model": ethosplat.reconstruct(*inputs, UP, model)}
        target = targets.opened(frozen[held_out][step])
        for name, splat in splats.items():
            figures[f"iou_{name}"] = iou(
                targets.opened(splat.render(held_out)[..., 3] > 127), target
            )

        # These projects end at the splats, so all are embedded with the shipped basis.
        spun = {n: replace(c, rotation=c.rotation @ TURN) for n, c in stored.cameras.items()}
        splats["turned"] = ethosplat.reconstruct(*inputs[:2], spun, UP, model)
        splats["low_floor"] = ethosplat.reconstruct(*inputs, UP, model, floor_mm=-10)
        vectors = {name: ethosplat.embed(splat, SHIPPED) for name, splat in splats.items()}
        for name in ("shipped", "pipeline", "turned", "low_floor"):
            figures[f"distance_{name}"] = np.linalg.norm(vectors[name] - vectors["model"])
        figures["head_first"] = splats["model"].body_to_world[:, 0] @ stored.body_to_world[:, 0] > 0
        yield figures, vectors["pipeline"]


def main() -> None:
    """Print a column for each held-out camera, and then the means as JSON.

    Distances are from the embedding of the instant with the project's model, as shares of the
    mean distance between two steps.
    """
    parser = projects.parser(__doc__)
    cameras = [*projects.CAMERAS]
    parser.add_argument("--holdout", nargs="+", choices=cameras, default=cameras)
    parser.add_argument("--split", choices=["tune", "test"], default="test")
    options, table = parser.parse_args(), pd.DataFrame()
    frozen = targets.frozen(options.data, options.split)
    for name in options.holdout:
        if not (folder := options.runs / f"without-{name}").exists():
            projects.cylinder_splats(options.runs, options.data, [name])
        rows, vectors = zip(*instants(folder, frozen), strict=True)
        means = pd.DataFrame(rows).mean()
        means[means.index.str.startswith("distance")] /= pdist(vectors).mean()
        table[name] = means
    table["mean"] = table.mean(axis=1)
    print(table.round(3).to_string())
    print(json.dumps(table["mean"].round(4).to_dict()))


if __name__ == "__main__":
    main()
