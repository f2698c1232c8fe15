"""Skins that the whole pipeline learns from video alone, with detected keypoints."""

import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.spatial import KDTree
from support.relative import HERE

import ethosplat
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.skinning.animal import Animal
from ethosplat.skinning.inputs import transform_points
from ethosplat.store.arrays import Store
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.raster import draw_mesh

from . import gltf, projects, supple, targets
from .projects import MOUSE, SYNTHETIC_HOLDOUT


def silhouette_ious(
    project: Path, name: str, animal: Animal, camera: str, masks: dict[int, np.ndarray]
) -> np.ndarray:
    """Return the mean IoU in a camera's real frame, as it is and with thin parts opened away.

    A step with no pose scores 0.
    """
    (lens,) = Recording.load(Project(project), name, camera).cameras([camera])
    to_world, scores = _to_world(project, name), []
    for step, mask in masks.items():
        drawn = np.zeros_like(mask)
        if np.isfinite(animal.positions[step - animal.steps[0]]).all():
            points = transform_points(to_world, animal.at(step))
            box, image = draw_mesh(lens, points, animal.faces, animal.colors)
            drawn[box] = image[..., 3] > 127
        pairs = (drawn, mask), (targets.opened(drawn), targets.opened(mask))
        scores.append([(a & b).sum() / max((a | b).sum(), 1) for a, b in pairs])
    return np.mean(scores, axis=0)


def cylinder(runs: Path, data: Path, split: str) -> tuple[str, dict[str, float]]:
    """Score the real mouse's skin, learned with default settings, on the frozen masks."""
    project = projects.cylinder(runs / "without-CameraE", data, ["CameraE"])
    settings = {"keypoints": {"detect": True}, "skinning": {"enabled": True}}
    file = project / HERE.config
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | settings))
    _forget_skins(project)
    projects.run(project, "--cores", 1)
    animal = ethosplat.skin(project / HERE.folder(MOUSE))
    table = pd.DataFrame(
        {
            camera: silhouette_ious(project, MOUSE, animal, camera, masks)
            for camera, masks in targets.frozen(data, split).items()
            if split == "test" or camera != "CameraE"
        },
        ["IoU", "IoU without tails"],
    ).T
    figures = {"real_input_iou": table["IoU"].drop("CameraE", errors="ignore").mean()}
    if split == "test":
        figures["real_iou"], figures["real_opened_iou"] = table.loc["CameraE"]
    for rule in ("learn_skin", "skeleton", "animate"):
        log = max((project / "results/logs" / rule).rglob("*.log"), key=lambda f: f.stat().st_mtime)
        figures[f"{rule}_s"] = float(re.findall(r"done in (\S+) s", log.read_text())[0])
    figures["real_gltf_error"] = _gltf_error(project, MOUSE, animal) / (2 * animal.skin.unit_mm)
    movie = project / HERE.animation(MOUSE).with_name("mesh.mp4")
    return f"The real mouse, with CameraE held out\n{table.round(3)}\nSee {movie}", figures


def filmed(runs: Path) -> tuple[str, dict[str, float]]:
    """Run the demo with keypoints, and score its first mouse with and without the warps."""
    project, name, results = runs / "demo", "mouse1", {}
    _forget_skins(project)
    for arm in ("skinning", "invertible"):
        settings = {"enabled": True, "recordings": [name], "invertible": arm == "invertible"}
        words = ["--config", f"skinning={settings}", "keypoints={detect: True}", "--cores", 1]
        projects.run(project, HERE.animation(name), *words, command="demo")
        results[arm] = _against_truth(project, name)
    figures = {f"filmed_{arm}_{k}": v for arm, own in results.items() for k, v in own.items()}
    figures["gltf_error"] = results["invertible"]["gltf_error"]
    figures["gltf_faults"] = len(gltf.validate(project / (HERE.folder(name) / "skin.glb")))
    table = pd.DataFrame(results).T.round(4).to_string()
    return f"A filmed synthetic mouse, from masks and detected keypoints\n{table}", figures


def _against_truth(project: Path, name: str) -> dict[str, float]:
    """Score the steps after the training block. Distances are in body lengths."""
    animal = ethosplat.skin(project / HERE.folder(name))
    length = supple.body_length(Mouse.numbered(1, 10))
    rows = np.flatnonzero(np.isfinite(animal.positions[:, 0]))
    later = rows[rows >= 0.65 * len(animal.steps)][::5]
    with chdir(project):
        masks = targets.true(Recording.load(HERE, name), later.tolist())[SYNTHETIC_HOLDOUT]
    true = np.load(project / f"synthetic/truth/{name}/truth.npz")["points"]
    true = transform_points(np.linalg.inv(_to_world(project, name)), true)
    # Each vertex is marked on the nearest true point at the first step.
    marked = KDTree(true[rows[0]]).query(animal.at(rows[0]))[1]
    followed = animal.skin.repose(animal.positions[later], animal.angles[later])
    return {
        "iou": silhouette_ious(project, name, animal, SYNTHETIC_HOLDOUT, masks)[0],
        "track_error": np.linalg.norm(followed - true[later][:, marked], axis=-1).mean() / length,
        "gltf_error": _gltf_error(project, name, animal) / length,
    }


def _gltf_error(project: Path, name: str, animal: Animal) -> float:
    """Read the file back, and return its mean distance from the full model in millimeters."""
    rows = np.flatnonzero(np.isfinite(animal.positions[:, 0]))[::40]
    baked = gltf.posed(project / (HERE.folder(name) / "skin.glb"), rows)
    full = animal.skin.repose(animal.positions[rows], animal.angles[rows])
    return float(np.linalg.norm(baked - full, axis=-1).mean())


def _forget_skins(project: Path) -> None:
    for file in project.glob(str(HERE.skin("*", "*"))):
        file.unlink()


def _to_world(project: Path, name: str) -> np.ndarray:
    return np.linalg.inv(Store(project / HERE.store(name, "track")).attributes["world_to_floor"])
