"""Detected keypoints on the two real rigs."""

import re
import shutil
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import yaml
from support.relative import HERE

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints.detecting import detect_views, mirrored_steps
from ethosplat.keypoints.likeness import likeness
from ethosplat.keypoints.placing import triangulate_detections
from ethosplat.keypoints.sample import read_target
from ethosplat.masks.rows import read_rows
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan, Recording
from ethosplat.store.arrays import Store

from . import projects
from .arms import Arms
from .projects import MOUSE

THEIRS = {"Nose": "nose", "Ear_L": "ear_left", "Ear_R": "ear_right", "Neck": "neck"}
THEIRS |= {"Trunk": "back", "TTI": "tail_base"}
BONES = [("ear_left", "ear_right"), ("nose", "ear_left"), ("nose", "ear_right"), ("nose", "neck")]
BONES += [("neck", "back"), ("back", "tail_base")]
FIRST_TEST_STEP = 2200
# Model-labelled points of 21 steps before that one, in mm. Each was marked in two to four cameras'
# frames, and kept if its rays met within 3 mm. The examples and the pooling were chosen on them.
_MARKED = Path(__file__).with_name("cylinder_keypoints.csv")
_PAIRS = [("CameraL", "CameraR"), ("CameraR", "CameraS"), ("CameraS", "CameraU")]
_HIT_MM = 8


def homecage(runs: Path, data: Path, names: list[str], iterations: int) -> tuple[str, dict]:
    """Score each arm against the lab's 3D keypoints, on the steps after the training block."""
    folder = data / "homecage_mouse"
    with chdir(projects.homecage_track(runs, folder)):
        plan = Plan.load(HERE)
        recording, masks, track = (
            plan.recordings[MOUSE],
            *(Store(HERE.store(MOUSE, k)) for k in ("masks", "track")),
        )
        steps = recording.steps[len(recording.training_steps(plan.config.model.train_share)) :]
        (rows,), cameras = read_rows(recording, masks, track, steps, 1), recording.cameras()
        arms = Arms(read_target(HERE.rig_file("cage", "sample.zarr")), iterations)
    with h5py.File(next(folder.glob("top/*.analysis.h5"))) as file:
        nodes = [name.decode() for name in file["node_names"]]
    with h5py.File(folder / "points3d.h5") as file:
        true = file["tracks"][steps.start :, 0][:, [*map(nodes.index, THEIRS)]]
    errors = {}
    for arm, detector in arms.detectors(names):
        mirrored = mirrored_steps(detector, steps, recording.working_fps)
        detections = detect_views(detector, cameras, rows, mirrored)
        found = triangulate_detections(cameras, rows | detections, masks.attributes["extent_mm"])
        own = found["keypoints"][:, [*map(NAMES.index, THEIRS.values())]]
        misses = pd.DataFrame(np.linalg.norm(own - true, axis=-1), columns=list(THEIRS))
        errors[arm] = {**misses.mean(), "all": misses.stack().mean()}
        errors[arm]["coverage"] = misses.notna().mean(axis=None)
    table = pd.DataFrame(errors)
    figures = {f"{arm}_homecage_mm": table[arm]["all"] for arm in table}
    figures |= {f"{arm}_homecage_coverage": table[arm]["coverage"] for arm in table}
    figures["homecage_likeness"] = likeness(arms.target)
    return f"The home cage, in mm\n{table.round(2).to_string()}", figures


def marked_misses(project: Path, names: Sequence[str] | None = None) -> pd.Series:
    """Return the mm from each marked point to the one that some cameras' detections give."""
    here, true = Project(project), pd.read_csv(_MARKED, index_col="keypoint")
    recording = Recording.load(here, MOUSE, _PAIRS[0][0])
    detections, track, masks = (
        Store(here.store(MOUSE, k)) for k in ("detections", "track", "masks")
    )
    names = names or recording.input_cameras
    views = [*map(recording.input_cameras.index, names)]
    rows = {name: detections.read(name)[:, views] for name in detections.names}
    rows |= {name: track.read(name) for name in ("center", "time_s")}
    found = triangulate_detections(recording.cameras(names), rows, masks.attributes["extent_mm"])
    own = found["keypoints"][true.step, [*map(NAMES.index, true.index)]]
    return pd.Series(np.linalg.norm(own - true[["x", "y", "z"]], axis=1), true.index)


def cylinder(runs: Path, data: Path, iterations: int) -> tuple[str, dict[str, float]]:
    """Train on the clip's start, and run the whole workflow on its end as on a new recording."""
    training, test = runs / "without-CameraE", runs / "keypoints-cylinder"
    shutil.rmtree(test, ignore_errors=True)
    for project in (training, test):
        file = projects.cylinder(project, data, ["CameraE"]) / HERE.config
        settings = {"keypoints": {"detect": True, "iterations": iterations}}
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | settings))
    projects.run(training, "--cores", 1)
    shutil.copytree(
        training / HERE.model_file("default", ""), test / HERE.model_file("default", "")
    )
    header, row = (test / HERE.sheet).read_text().splitlines()
    (test / HERE.sheet).write_text(f"{header},start\n{row},{FIRST_TEST_STEP}\n")
    projects.run(test, "--cores", 1)

    store = Store(test / HERE.store(MOUSE, "keypoints"))
    points, errors = (
        store.read("keypoints"),
        pd.DataFrame(store.read("keypoint_error_px")[:, : len(NAMES)], columns=NAMES),
    )
    ends = points[:, [[*map(NAMES.index, bone)] for bone in BONES]]
    lengths = pd.DataFrame(
        np.linalg.norm(ends[:, :, 0] - ends[:, :, 1], axis=-1), columns=[*map("-".join, BONES)]
    )
    pairs = pd.concat(marked_misses(training, pair) for pair in _PAIRS)
    hits = {"marked_hits": marked_misses(training) <= _HIT_MM, "marked_pair_hits": pairs <= _HIT_MM}
    tables = (
        pd.DataFrame({key: own.groupby(level=0).mean() for key, own in hits.items()}),
        pd.DataFrame({"coverage": errors.notna().mean(), "reprojection_px": errors.mean()}),
        pd.DataFrame({"mean_mm": lengths.mean(), "sd_mm": lengths.std()}),
    )

    def seconds(*rules: str) -> float:
        logs = [log for rule in rules for log in (test / "results/logs" / rule).rglob("*.log")]
        return sum(float(re.findall(r"done in (\S+) s", log.read_text())[0]) for log in logs)

    added, rest = (
        seconds("detect", "keypoints"),
        seconds("masks", "track", "splat", "measure", "embed", "behavior"),
    )
    movie = test / (HERE.folder(MOUSE) / "report/keypoints.mp4")
    return "\n".join(["The cylinder", *(t.round(2).to_string() for t in tables), f"See {movie}"]), {
        **{f"cylinder_{key}": own.mean() for key, own in hits.items()},
        "cylinder_coverage": errors.notna().mean(axis=None),
        "cylinder_reprojection_px": errors.stack().mean(),
        "cylinder_bone_sd_mm": lengths.std().mean(),
        "detection_ms_per_step": 1000 * added / len(points),
        "added_time_share": added / rest,
    }
