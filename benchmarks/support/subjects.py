"""Synthetic subjects that mislead a search by motion, and what is made of them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch

from ethosplat.masks.keyframes import make_training_set
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.rig.anipose import write_anipose
from ethosplat.synthetic import body_plans
from ethosplat.synthetic.anatomy import HEAD, skin
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.capsules import Capsule, mesh
from ethosplat.synthetic.clutter import arena
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.studio import Studio
from ethosplat.synthetic.surface import vertex_normals
from ethosplat.video.writer import MovieWriter

from . import implants, projects

_STEPS, _KEYFRAMES, _STUDIO = 40, 4, Studio(camera_count=4)
# Vertices in mm, faces and colors from 0 to 1. A scene's first mesh is the animal.
Mesh = tuple[np.ndarray, np.ndarray, np.ndarray]
Scene = Callable[[int], list[Mesh]]


def _solid(parts: list[Capsule], cell: float, color: tuple[float, float, float]) -> Mesh:
    ends, margin = np.stack([p.ends for p in parts]), max(max(p.radii) for p in parts) + 4 * cell
    corner = ends.min((0, 1)) - margin
    shape = ((ends.max((0, 1)) + margin - corner) / cell).astype(int)
    vertices, faces = mesh(parts, corner, shape.tolist(), cell)
    return vertices, faces, np.tile(color, (len(vertices), 1))


def _rod(start: np.ndarray, end: np.ndarray, radius: float, gray: float) -> Mesh:
    return _solid([Capsule(0, np.array([start, end]), (radius,) * 2, 0.1)], radius / 2, (gray,) * 3)


def held_insect(step: int) -> list[Mesh]:
    """An insect on a pin, which fills the frames and moves only its legs."""
    parts, rng = body_plans.insect(np.random.default_rng(3)), np.random.default_rng(step)
    legs = [k for k, part in enumerate(parts) if part.bone == body_plans.LIMB]
    for thigh, shank in zip(legs[::2], legs[1::2], strict=True):
        swing = rng.normal(0, 0.35, 3)
        parts[thigh] = replace(parts[thigh], ends=parts[thigh].ends + np.outer([0, 0.5], swing))
        parts[shank] = replace(parts[shank], ends=parts[shank].ends + np.outer([0.5, 1], swing))
    vertices, faces, colors = _solid(parts, 0.06, (0.5, 0.33, 0.15))
    colors *= 1 - 0.4 * (np.sin(5 * vertices[:, :1]) > 0) * (vertices[:, :1] < -1)
    colors[vertices[:, 0] > 1.1] = 0.55, 0.1, 0.08
    top = parts[0].ends[1]
    pin = _rod(50 * (np.add(top, [1, 0, -0.6])), 50 * (np.add(top, [1.5, 0, 3])), 5, 0.75)
    return [(50 * (np.add(vertices, [1, 0, -1.4])), faces, colors), pin]


def _hooded(pose_vertices: np.ndarray) -> np.ndarray:
    x, y, z = skin().vertices.T
    dark = (x > 5) | ((np.abs(y) < 3) & (z > 22))
    return np.where(dark[:, None], 0.08, 0.9) * np.ones_like(pose_vertices)


def tethered_rat(step: int, mouse: Mouse = Mouse.numbered(1, 20)) -> list[Mesh]:  # noqa: B008
    """A hooded rodent that roams with an implant on its head, and a cable from that."""
    pose = mouse.pose(step / 2)
    head = pose.joints[HEAD] + 5 * pose.head_direction
    implant = _rod(np.add(head, [0, 0, 8]), np.add(head, [0, 0, 22]), 5, 0.3)
    cable = _rod(np.add(head, [0, 0, 22]), head * [0.7, 0.7, 0] + [0, 0, 220], 1.5, 0.1)
    return [(pose.vertices, pose.faces, _hooded(pose.vertices)), implant, cable]


def held_rat(step: int, mouse: Mouse = Mouse.numbered(1, 20)) -> list[Mesh]:  # noqa: B008
    """A hooded rodent that spans half the frames, and moves only its head."""
    pose = mouse.pose(0)
    points, nod = pose.to_body(pose.vertices), np.random.default_rng(step).normal(0, 3, 3)
    points += np.clip((skin().vertices[:, :1] - 15) / 30, 0, 1) * nod
    return [(3 * points + [0, 0, 20], pose.faces, _hooded(points))]


SCENES: dict[str, Scene] = {s.__name__: s for s in (held_insect, held_rat, tethered_rat)}


def _film(folder: Path, scene: Scene) -> None:
    rng, steps = np.random.default_rng(0), [scene(step) for step in range(_STEPS)]
    for camera in _STUDIO.cameras:
        backdrop = cv2.GaussianBlur(cv2.resize(arena(rng), _STUDIO.size), (0, 0), 2)
        with MovieWriter(folder / f"{camera.name}.mp4", _STUDIO.fps) as movie:
            for meshes in steps:
                firsts = np.cumsum([0, *(len(own[0]) for own in meshes)])
                vertices, _, colors = map(np.concatenate, zip(*meshes, strict=True))
                faces = np.concatenate([own[1] + k for own, k in zip(meshes, firsts, strict=False)])
                light = 0.65 + 0.35 * vertex_normals(vertices, faces)[:, 2:]
                box, rgba = draw_mesh(camera, vertices, faces, 255 * colors * light)
                image = backdrop + rng.normal(0, 1.5, (*backdrop.shape[:2], 1))
                image[box] = image[box] * (1 - rgba[..., 3:] / 255) + rgba[..., :3]
                movie.write(image.clip(0, 255).astype(np.uint8))
    write_anipose(folder / "calibration.toml", _STUDIO.cameras)


def project_of(runs: Path, name: str) -> Project:
    """Film a scene, and bring its project as far as teaching."""
    folder = runs / name
    if not (folder / "calibration.toml").exists():
        _film(folder, SCENES[name])
    config = {"rigs": {"rig": {"calibration": "calibration.toml", "units": "mm"}}}
    config["masks"] = {"keyframes": _KEYFRAMES}
    projects.write(folder, config, ["recording,rig,videos", f"{name},rig,{{camera}}.mp4"])
    project = Project(folder)
    projects.run(folder, project.rig_file("rig", "cameras.json").relative_to(folder), "--cores", 1)
    return project


def subjects(runs: Path) -> tuple[str, dict[str, float]]:
    """Compare the volume that teaching measures with the animal's, and then score implants."""
    ratios = {}
    for name, scene in SCENES.items():
        project = project_of(runs, name)
        plan = Plan.load(project, project.candidates)
        found = make_training_set([plan.recordings[name]], plan.config, torch.device("cpu"), 1)
        vertices, faces, _ = scene(0)[0]
        a, b, c = vertices[faces].astype(float).swapaxes(0, 1)
        ratios[name] = 6 * found.scale.volume_mm3 / (a * np.cross(b, c)).sum()
    text = f"Taught volume over true volume\n{pd.Series(ratios).round(2).to_string()}"
    worn, figures = implants.implants()
    return f"{text}\n\n{worn}", {f"{n}_volume": ratio for n, ratio in ratios.items()} | figures
