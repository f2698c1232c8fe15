"""The workflow with real SAM2, on short pieces of real video."""

import h5py
import numpy as np
import pandas as pd
import pytest
from lab import BRIEF, ethosplat, write_project
from PIL import Image

import ethosplat as package
from ethosplat.splat.metrics import iou

pytestmark = pytest.mark.xdist_group("real")


def test_the_cylinder_mouse_runs_to_its_report(shared, tmp_path):
    data = shared / "data/cylinder_mouse"
    rig = {"calibration": f"{data}/{{camera}}_params.mat", "units": "mm", "holdout": ["CameraE"]}
    rig["cameras"] = {f"Camera{letter}": f"cam{k}" for k, letter in enumerate("RLEUS", 1)}
    config = BRIEF | {"rigs": {"cylinder": rig}, "masks": {"keyframes": 5, "iterations": 300}}
    row = f"mouse,cylinder,{data}/Videos/{{camera}}/*/*.mp4,30,1690,1820"
    write_project(tmp_path, config, "recording,rig,videos,fps,start,stop", row)
    ethosplat("run", "-d", tmp_path)

    assert pd.read_csv(tmp_path / "results/mouse/track.csv").valid.mean() > 0.9
    assert package.open(tmp_path / "results/mouse").attrs["up"][2] > 0.99
    assert (tmp_path / "results/report/recordings/mouse/orbit.mp4").exists()
    output = tmp_path / "render.png"
    ethosplat(
        "render", "-d", tmp_path, "mouse", "--step", 1806, "--camera", "CameraE", "-o", output
    )
    target = np.array(Image.open(data / "targets/tune/CameraE_1806.png").convert("L")) > 0
    assert iou(np.array(Image.open(output))[..., 3] > 127, target) > 0.65


def test_a_still_white_mouse_is_found_with_its_floor(shared, tmp_path):
    data = shared / "data/homecage_mouse"
    config = BRIEF | {"rigs": {"cage": {"calibration": f"{data}/calibration.toml", "units": "mm"}}}
    write_project(tmp_path, config, "recording,rig,videos", f"mouse,cage,{data}/{{camera}}/*.mp4")
    ethosplat("run", "-d", tmp_path, "--until", "track")

    stores = package.open(tmp_path / "results/mouse")
    assert stores["valid"].all()
    assert np.dot(stores.attrs["up"], [-0.47, -0.20, -0.86]) > np.cos(np.radians(15))
    with h5py.File(data / "points3d.h5") as file:
        keypoints = np.nanmedian(file["tracks"][:, 0], axis=0)
    with h5py.File(next(data.glob("top/*.analysis.h5"))) as file:
        names = [name.decode() for name in file["node_names"]]
    nose, base = keypoints[names.index("Nose")], keypoints[names.index("TTI")]
    assert np.linalg.norm(stores["center"] - (nose + base) / 2, axis=1).max() < 20
    ahead = stores["body_to_world"][:, :3, 0].values @ (nose - base) / np.linalg.norm(nose - base)
    assert ahead.min() > 0.8
