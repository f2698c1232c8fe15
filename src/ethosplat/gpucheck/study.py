"""A small synthetic project that needs every stage: two lone mice, and the two as a pair."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from ethosplat.checks.extras import missing_extras
from ethosplat.project.config import Config
from ethosplat.project.paths import Project
from ethosplat.synthetic.anatomy import JOINTS
from ethosplat.synthetic.cohort import PAIR, film_group, film_recording, write_rig
from ethosplat.synthetic.group import Group
from ethosplat.synthetic.studio import Studio

SKINNED = "mouse1"  # Its true joints are imported, so its skin does not rest on the detector.
DETECTED = "mouse2"
_STUDIO = Studio(camera_count=4)
_STEPS = 160  # of each lone mouse. Together they are enough to fit a basis.
_PAIR_STEPS = 40
_CLICKED = 10  # a step at which the two are apart
_UNITS = 4  # that fire at random
_RATE_HZ = 10  # of their spikes
_RIG = "arena"
_FILMS = "../films"  # Every copy of the project lies beside this folder.
# Training is long enough for two runs to end near each other.
_SETTINGS: dict[str, dict[str, Any]] = {
    "rigs": {_RIG: {"calibration": f"{_FILMS}/calibration.toml", "units": "mm"}},
    "model": {"recordings": [SKINNED, DETECTED], "train_share": 0.9},
    "masks": {"keyframes": 6, "iterations": 300, "sam2_budget": 0},
    "splat": {"sample_steps": 24, "iterations": 10},
    "keypoints": {"detect": True, "iterations": 200},
}
_EXTRAS: dict[str, dict[str, Any]] = {
    "skinning": {"enabled": True, "recordings": [SKINNED], "iterations": 200},
    "morphology": {"enabled": True, "min_animals": 2, "iterations": 100},
    "neural": {"enabled": True},
}


def write_study(project: Project, imported: bool, segmenter: Path | None) -> None:
    """Film the animals, and write a project of them. Its config is written last.

    The masks are ``imported`` from the truth, or come from a ``segmenter`` that an earlier study
    taught, or else SAM2 teaches. Optional stages whose packages are missing stay off.
    """
    films = project.root.parent / Path(_FILMS).name
    write_rig(films, _STUDIO)
    rows = [_film_mouse(films, index) for index in (1, 2)]
    group = Group.of_cohort([1, 2], _PAIR_STEPS / _STUDIO.fps, 0)
    members = film_group(films, PAIR, group, _PAIR_STEPS, _STUDIO)
    overhead, poses, clicks = _STUDIO.cameras[-1], group.poses(_CLICKED / _STUDIO.fps), []
    for name, alone, pose in zip(members, tuple(rows), poses, strict=True):
        rows.append({"recording": name, "animal": alone["animal"], "together": PAIR})
        x, y = overhead.project(pose.center[None])[0].round()
        clicks.append(
            {"recording": name, "camera": overhead.name, "start": _CLICKED, "x": x, "y": y}
        )
    for row in rows:
        filmed = row.get("together", row["recording"])
        row |= {"rig": _RIG, "videos": f"{_FILMS}/{filmed}/{{camera}}.mp4"}
        row |= {"masks": f"{_FILMS}/truth/{filmed}/{{camera}}.mp4"} if imported else {}

    project.sheet.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(project.sheet, index=False)
    pd.DataFrame(clicks).assign(stop="", action="click").to_csv(project.fixes, index=False)
    settings: dict[str, Any] = _SETTINGS | {"device": "cpu"}
    if imported:
        settings["masks"] = settings["masks"] | {"method": "import"}
    elif segmenter:
        (file := project.segmenter("default", _RIG)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(segmenter, file)
    for name, section in _EXTRAS.items():
        if not missing_extras(Config.model_validate(settings | {name: section})):
            settings[name] = section
    project.config.write_text(yaml.safe_dump(settings), encoding="utf-8")


def _film_mouse(films: Path, index: int) -> dict[str, str]:
    """Film a lone mouse, and return its own cells of the sheet."""
    name = f"mouse{index}"
    film_recording(films, index, _STEPS, studio=_STUDIO)
    row = {"recording": name, "animal": f"m{index}", "labels": f"{_FILMS}/{name}/labels.csv"}
    if name != SKINNED:
        return row
    joints = np.load(films / "truth" / name / "truth.npz")["joints"].reshape(_STEPS, -1)
    columns = [f"{joint}_{axis}" for joint in JOINTS for axis in "xyz"]
    pd.DataFrame(joints, columns=columns).to_csv(films / name / "joints.csv", index_label="fnum")
    rng, seconds = np.random.default_rng(0), _STEPS / _STUDIO.fps
    times = np.sort(rng.uniform(0, seconds, round(seconds * _RATE_HZ * _UNITS)))
    spikes = pd.DataFrame({"unit": rng.integers(_UNITS, size=len(times)), "time": times})
    spikes.to_csv(films / name / "spikes.csv", index=False)
    own = f"{_FILMS}/{name}"
    return row | {"keypoints": f"{own}/joints.csv", "signals": f"{own}/spikes.csv"}
