"""The whole workflow with real SAM2, on short synthetic recordings."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from lab import HEADER, STEPS, config, dates, ethosplat, row, write_project
from PIL import Image

import ethosplat as package
from ethosplat.masks.masking import mask_steps
from ethosplat.masks.methods import open_segmenter
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.splat.metrics import iou
from ethosplat.video.reader import read_frames

pytestmark = pytest.mark.xdist_group("taught")


def silhouette(data, camera, step):
    (frame,) = read_frames([data / f"truth/mouse1/{camera}.mp4"], [STEPS], [step])
    return frame.rgb()[..., 0] > 127


def test_the_track_is_the_mouse_head_first(data, project):
    track = pd.read_csv(project / "results/mouse1/track.csv")
    assert list(track) == [
        *("step", "time_s", "valid", "reason", "x_mm", "y_mm", "z_mm"),
        *("heading_deg", "speed_mm_s", "height_mm", "volume_mm3"),
    ]
    truth, stores = (
        np.load(data / "truth/mouse1/truth.npz"),
        package.open(project / "results/mouse1"),
    )
    assert track.valid.all()
    assert np.allclose(track.time_s, np.arange(STEPS) / 15, atol=1e-3)
    assert np.linalg.norm(track[["x_mm", "y_mm", "z_mm"]] - truth["center"], axis=1).max() < 10
    assert stores.attrs["up"] @ truth["up"] > np.cos(np.radians(8))
    assert ((stores["body_to_world"][:, :3, 0].values * truth["forward"]).sum(1) > 0.7).all()


def test_every_output_is_there_and_nothing_temporary(data, project):
    stores = package.open(project / "results/mouse1")
    assert stores["embedding"].dims == ("step", "component")
    assert stores["embedding"].shape == (STEPS, 50)
    assert stores["embedding"].chunks
    assert np.isfinite(stores["embedding"]).all()
    assert stores.camera.values.tolist() == ["cam1", "cam2", "cam3", "cam4", "cam6"]
    behavior = pd.read_csv(project / "results/mouse1/behavior.csv")
    assert list(behavior) == ["step", "time_s", "behavior", "confidence"]
    assert behavior.behavior[10] == "walk"
    metrics = json.loads((project / "results/mouse1/metrics.json").read_text())
    assert min(metrics["scored_steps"]) >= int(0.65 * STEPS)
    assert metrics["cameras"]["cam5"]["held_out"]
    assert metrics["cameras"]["cam5"]["iou"] > 0.75
    page = (project / "results/report/recordings/mouse1.html").read_text()
    for name in ("masks.png", "masks.mp4", "renders.png", "orbit.mp4", "track.png", "ethogram.png"):
        assert f"recordings/mouse1/{name}" in page
        assert (project / "results/report/recordings/mouse1" / name).stat().st_size > 1000
    assert "Accuracy needs four" not in (project / "results/report.html").read_text()
    scores = pd.read_csv(project / "results/report/validation.csv")
    assert set(scores.features) == {"embedding", "motion", "hull", "keypoints"}
    joints = np.load(data / "truth/mouse1/truth.npz")["joints"]
    assert np.allclose(stores["keypoints"], joints[:, :4], atol=0.01)
    assert not dates(project / "results/work/scratch")


def test_a_render_matches_the_truth_in_the_held_out_camera(data, project, tmp_path):
    where = "-d", project, "mouse1", "-o", tmp_path / "out.png"
    ethosplat("render", *where, "--step", 60, "--camera", "cam5")
    image = np.array(Image.open(tmp_path / "out.png"))
    assert image.shape == (480, 640, 4)
    assert iou(image[..., 3] > 127, silhouette(data, "cam5", 60)) > 0.75
    assert "0 to 69" in ethosplat("render", *where, "--step", 70, "--camera", "cam5", status=1)
    assert "cam1" in ethosplat("render", *where, "--step", 0, "--camera", "Cam1", status=1)


def test_a_frame_is_saved_as_the_camera_saw_it(data, project, tmp_path):
    where = "frame", "-d", project, "mouse1", "--camera", "cam2", "-o", tmp_path / "out.png"
    ethosplat(*where, "--step", 17)
    (frame,) = read_frames([data / "mouse1/cam2.mp4"], [STEPS], [17])
    assert np.array_equal(Image.open(tmp_path / "out.png"), frame.rgb())
    assert "no frame at step 70" in ethosplat(*where, "--step", 70, status=1)


def test_sam2s_tracker_neither_jumps_between_windows_nor_depends_on_chunks(project, monkeypatch):
    monkeypatch.chdir(project)
    plan = Plan.load(Project(Path()))
    masks = plan.config.masks.model_copy(update={"method": "sam2", "sam2_size": 256})
    recording = plan.recordings["mouse1"].model_copy(update={"start": 48})
    segmenter = open_segmenter(
        recording, plan.config.model_copy(update={"masks": masks}), torch.device("cpu")
    )
    tracked = [masked.masks == 1 for masked, _ in mask_steps(segmenter, range(49, 52))]
    ((last, _),) = mask_steps(segmenter, range(51, 52))
    assert np.array_equal(last.masks == 1, tracked[-1])
    distilled = package.open("results/mouse1")["mask"].sel(step=[49, 50, 51]).values == 1
    overlaps = list(map(iou, tracked, distilled))
    assert min(overlaps) > 0.7 and max(overlaps) < 0.99 and np.ptp(overlaps) < 0.08


def test_a_second_run_has_nothing_to_do(project):
    assert "Nothing to be done" in ethosplat("run", "-d", project)


def test_a_camera_that_taught_the_model_cannot_be_held_out(data, copy):
    write_project(copy, config(data, holdout=["cam1"]), HEADER, row(data, "mouse1"))
    assert "learned from cam1" in ethosplat("check", "-d", copy, status=1)


def test_bad_input_stops_the_run_before_any_other_job(data, tmp_path):
    write_project(tmp_path, config(data) | {"devise": "cpu"}, HEADER, row(data, "mouse1"))
    output = ethosplat("run", "-d", tmp_path, status=1)
    assert "devise" in output
    assert "config.yaml" in output
    assert {log.stem for log in (tmp_path / "results/logs").iterdir()} == {"check", "workflow"}
