"""Splats and keypoints against 3D points that others placed."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.io import loadmat
from scipy.spatial import KDTree

import ethosplat
from ethosplat.api.splat import load_splat
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.splat.model import load_network
from ethosplat.splat.network import reconstruct
from ethosplat.splat.step_views import read_step_views

from . import projects
from .projects import MOUSE
from .relative import HERE

_FIRST_FRAME = 7000  # of the later videos
# The DANNCE authors' points in their order, under our names where we have them.
_POINTS = ["ear_left", "ear_right", "nose", "spine_front", "spine_middle", "tail_base"]
_POINTS += ["tail_middle", "tail_tip", "forepaw_left", "elbow_left", "forepaw_right", "elbow_right"]
_POINTS += ["hindpaw_left", "knee_left", "hindpaw_right", "knee_right"]
_PAWS, _TAIL = [name for name in _POINTS if "paw" in name], _POINTS[6:8]
# Each score's points, and how many mm from an opaque Gaussian they may lie.
_ON_SPLAT = {"body_hits": (_POINTS[:6], 5), "paw_hits": (_PAWS, 5), "tail_hits": (_TAIL, 8)}
_DETECTED, _KEYPOINT_MM = [*_POINTS[:3], "tail_base", *_PAWS], 8
_PERSON_MM = 60


def _gaps(folder: Path, step: int, points: np.ndarray, valid: bool) -> np.ndarray:
    """Return each point's distance from an opaque Gaussian, which is infinite without a splat."""
    gaps = np.where(np.isnan(points[:, 0]), np.nan, np.inf)
    if valid:
        splat, known = load_splat(folder, step), np.isfinite(points[:, 0])
        gaps[known] = KDTree(splat.means[splat.opacities > 0.5]).query(points[known])[0]
    return gaps


def _untraced_gaps(project: Project, points: dict[int, np.ndarray]) -> pd.DataFrame:
    """Return the same for valid steps' Gaussians as the network makes them, with no traced tail."""
    plan, cpu, gaps = Plan.load(project), torch.device("cpu"), []
    network = load_network(project.splat_network(plan.config.model.name), cpu)
    for seen in read_step_views(plan.recordings[MOUSE], sorted(points), plan.config, cpu):
        splat = reconstruct(network, seen.inputs, torch.tensor([seen.floor_height]), seen.voxel_mm)
        local = (points[seen.step] - seen.body_to_world[:3, 3]) @ seen.body_to_world[:3, :3]
        opaque = splat.means[splat.opacities > 0.5].numpy()
        gaps.append(np.linalg.norm(local[:, None] - opaque, axis=-1).min(1))
    return pd.DataFrame(gaps, columns=_POINTS)


def _share(gaps: pd.DataFrame, reach_mm: float) -> float:
    return (gaps <= reach_mm).sum().sum() / gaps.notna().sum().sum()


def later_project(runs: Path, data: Path) -> Path:
    """Write a project on the real mouse's two later videos."""
    videos, names = data / "cylinder_mouse_later/videos", ["CameraE", "CameraL"]
    rig = {"calibration": f"{data}/cylinder_mouse/{{camera}}_params.mat", "units": "mm"}
    rig["cameras"] = {name: projects.CAMERAS[name] for name in names}
    rig["ignore"] = [own for name, own in projects.CAMERAS.items() if name not in names]
    sheet = ["recording,rig,videos,fps", f'{MOUSE},cylinder,"{videos}/{{camera}}/*.mp4",30']
    config = {"rigs": {"cylinder": rig}, "keypoints": {"detect": True}}
    return projects.write(runs / "later", config, sheet)


def later(runs: Path, data: Path) -> tuple[str, dict[str, float]]:
    """Run that project, and score the steps that people labeled."""
    folder = data / "cylinder_mouse_later"
    targets = [HERE.store(MOUSE, name) / "zarr.json" for name in ("splats", "keypoints")]
    results = projects.run(later_project(runs, data), *targets) / HERE.folder(MOUSE)
    found, labels = ethosplat.open(results), loadmat(folder / "labels/cam2_data_applyDistort.mat")
    steps = labels["data_frame"].ravel().astype(int) - _FIRST_FRAME
    within = np.isin(steps, found.step)
    steps, true = steps[within], labels["data_3d"].reshape(-1, len(_POINTS), 3)[within]
    valid = found.valid.to_numpy()
    gaps = [_gaps(results, s, own, valid[s]) for s, own in zip(steps, true, strict=True)]
    gaps = pd.DataFrame(gaps, columns=_POINTS)
    shared = [*_DETECTED, *_TAIL]
    ours, theirs = (
        found.keypoints.sel(keypoint=shared)[steps],
        true[:, [*map(_POINTS.index, shared)]],
    )
    misses = np.linalg.norm(np.nan_to_num(ours.to_numpy(), nan=np.inf) - theirs, axis=-1)
    misses = pd.DataFrame(misses, columns=shared)

    figures = {key: _share(gaps[own], reach) for key, (own, reach) in _ON_SPLAT.items()}
    untraced = _untraced_gaps(
        Project(runs / "later"),
        {s: own for s, own in zip(steps.tolist(), true, strict=True) if valid[s]},
    )
    figures["untraced_tail_hits"] = _share(untraced[_TAIL], _ON_SPLAT["tail_hits"][1])
    figures["keypoint_hits"] = _share(misses[_DETECTED], _KEYPOINT_MM)
    figures["tail_keypoint_hits"] = _share(misses[_TAIL], _KEYPOINT_MM)
    figures["later_valid_share"] = valid.mean()
    table = pd.DataFrame(
        {"labels": gaps.count(), "splat": gaps.median(), "keypoint": misses.median()}
    )
    return f"Median mm from people's points, in {len(steps)} steps\n{table.round(1)}", figures


def person(runs: Path, data: Path) -> tuple[str, dict[str, float]]:
    """Run the balancing man, and score every step on his model-made keypoints."""
    folder = data / "people/one"
    rig = {"calibration": str(folder / "Calib_qualisys.toml"), "units": "m", "crop": [0, 0]}
    rig["cameras"] = {f"cam0{k}": f"cam_0{k}" for k in range(1, 5)}
    sheet = ["recording,rig,videos", f"man,lab,{folder}/videos/{{camera}}.mp4"]
    project = projects.write(runs / "person", {"rigs": {"lab": rig}}, sheet)
    results = projects.run(project, HERE.store("man", "splats") / "zarr.json") / HERE.folder("man")
    file = folder / "keypoints3d.trc"
    names = file.read_text().splitlines()[3].split()[2:]
    true = 1000 * np.loadtxt(file, skiprows=5)[:, 2:].reshape(-1, len(names), 3)[..., [2, 0, 1]]
    valid = ethosplat.open(results).valid.to_numpy()
    gaps = pd.DataFrame(
        [_gaps(results, s, own, valid[s]) for s, own in enumerate(true)], columns=names
    )
    text = f"The man's points within {_PERSON_MM} mm\n{(gaps <= _PERSON_MM).mean().to_string()}"
    return text, {"person_hits": _share(gaps, _PERSON_MM), "person_valid_share": valid.mean()}
