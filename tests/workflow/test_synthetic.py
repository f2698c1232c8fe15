"""The whole workflow with real SAM2, on short synthetic recordings."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from lab import BRIEF, dates, ethosplat, write_project
from PIL import Image

import ethosplat as package
from ethosplat.masks.following import Follower, stacked
from ethosplat.project.plan import Plan
from ethosplat.splat.metrics import iou
from ethosplat.synthetic.cohort import film_recording, write_rig
from ethosplat.video.reader import read_frames

STEPS = 70
HEADER = "recording,rig,videos,labels,masks,start,stop"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_rig(folder)
    film_recording(folder, 1, STEPS)
    film_recording(folder, 2, 20)
    return folder


def config(data, **rig):
    rig = {"calibration": str(data / "calibration.toml"), "units": "mm", "holdout": ["cam5"]} | rig
    return BRIEF | {"rigs": {"arena": rig}, "chunk_steps": 41}


def row(data, name, labels="", start="", stop=""):
    videos, masks = (f"{data}/{folder}{name}/{{camera}}.mp4" for folder in ("", "truth/"))
    return f"{name},arena,{videos},{labels},{masks},{start},{stop}"


@pytest.fixture(scope="module")
def project(data, tmp_path_factory):
    project = tmp_path_factory.mktemp("my project's")
    write_project(project, config(data), HEADER, row(data, "mouse1", data / "mouse1/labels.csv"))
    before = dates(data)
    assert "report.html" in ethosplat("run", "-d", project)
    assert dates(data) == before
    return project


@pytest.fixture
def copy(project, tmp_path):
    return shutil.copytree(project, tmp_path / "copy", symlinks=True)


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


def test_every_output_is_there_and_nothing_temporary(project):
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
    page = (project / "results/report.html").read_text()
    for name in ("masks.png", "masks.mp4", "renders.png", "orbit.mp4", "track.png", "ethogram.png"):
        assert f"mouse1/report/{name}" in page
        assert (project / "results/mouse1/report" / name).stat().st_size > 1000
    assert "Accuracy needs four" not in page
    assert not dates(project / "results/work/chunks")


def test_a_render_matches_the_truth_in_the_held_out_camera(data, project, tmp_path):
    where = "-d", project, "mouse1", "-o", tmp_path / "out.png"
    ethosplat("render", *where, "--step", 60, "--camera", "cam5")
    image = np.array(Image.open(tmp_path / "out.png"))
    assert image.shape == (480, 640, 4)
    assert iou(image[..., 3] > 127, silhouette(data, "cam5", 60)) > 0.75
    assert "0 to 69" in ethosplat("render", *where, "--step", 70, "--camera", "cam5", status=1)
    assert "cam1" in ethosplat("render", *where, "--step", 0, "--camera", "Cam1", status=1)


def test_crops_do_not_depend_on_where_a_chunk_begins(project, monkeypatch):
    monkeypatch.chdir(project)
    plan = Plan.load()
    follower = Follower(plan.recordings["mouse1"], plan.config, torch.device("cpu"))
    whole = stacked(list(follower.follow(range(10, 24))))
    parts = stacked([*follower.follow(range(10, 17)), *follower.follow(range(17, 24))])
    for name, values in whole.items():
        assert np.array_equal(values, parts[name]), name


def test_a_second_run_has_nothing_to_do(project):
    assert "Nothing to be done" in ethosplat("run", "-d", project)


def test_new_recordings_change_nothing_old_and_a_bad_one_spares_the_rest(data, copy):
    kept = [copy / "results/models", copy / "results/rigs", copy / "results/mouse1"]
    before = [dates(folder) for folder in kept]
    with (copy / "config/recordings.csv").open("a") as sheet:
        sheet.write(f"{row(data, 'mouse2', start=3, stop=18)}\n{row(data, 'lost')}\n")
    assert "Recording lost" in ethosplat("run", "-d", copy, status=1)
    assert [dates(folder) for folder in kept] == before
    assert package.open(copy / "results/mouse2").step.values.tolist() == list(range(3, 18))
    page = (copy / "results/report.html").read_text()
    assert "lost was excluded" in page
    assert "mouse2/report/masks.png" in page


def test_a_result_asked_for_by_name_follows_a_changed_setting(copy):
    with (copy / "config/config.yaml").open("a") as file:
        file.write("behavior: {window_s: 0.3}\n")
    before = dates(copy / "results/mouse1")
    ethosplat("run", "-d", copy, "results/mouse1/behavior.csv")
    changed = {f for f, date in dates(copy / "results/mouse1").items() if date != before.get(f)}
    assert copy / "results/mouse1/behavior.csv" in changed
    assert all("behavior" in str(file.relative_to(copy)) for file in changed)


def test_a_camera_that_taught_the_model_cannot_be_held_out(data, copy):
    write_project(copy, config(data, holdout=["cam1"]), HEADER, row(data, "mouse1"))
    assert "learned from cam1" in ethosplat("check", "-d", copy, status=1)


def test_sam2s_tracker_gives_the_masks_of_a_copied_model(data, project, tmp_path):
    settings = config(data)
    settings["masks"] = settings["masks"] | {"method": "sam2"}
    write_project(tmp_path, settings, HEADER, row(data, "mouse1", start=50, stop=53))
    shutil.copytree(project / "results/models", tmp_path / "results/models")
    ethosplat("run", "-d", tmp_path, "results/mouse1/track.csv")
    tracked = package.open(tmp_path / "results/mouse1")
    distilled = package.open(project / "results/mouse1").sel(step=tracked.step)
    assert tracked.attrs["mask_method"] == "sam2"
    assert tracked["valid"].all()
    assert 0.7 < iou(*(stores["mask"].values == 1 for stores in (tracked, distilled))) < 0.99


def test_imported_masks_from_three_cameras_run_with_a_notice(data, tmp_path):
    settings = config(data, holdout=[], ignore=["cam2", "cam4", "cam5"])
    settings |= {"masks": {"method": "import", "keyframes": 4}, "chunk_steps": 100}
    write_project(tmp_path, settings, HEADER, row(data, "mouse1", stop=40))
    ethosplat("run", "-d", tmp_path)
    assert "Accuracy needs four" in (tmp_path / "results/report.html").read_text()
    assert json.loads((tmp_path / "results/mouse1/metrics.json").read_text())["valid_share"] == 1
    assert pd.read_csv(tmp_path / "results/mouse1/behavior.csv").behavior.nunique() > 1


def test_bad_input_stops_the_run_before_any_other_job(data, tmp_path):
    write_project(tmp_path, config(data) | {"devise": "cpu"}, HEADER, row(data, "mouse1"))
    output = ethosplat("run", "-d", tmp_path, status=1)
    assert "devise" in output
    assert "config.yaml" in output
    assert [log.name for log in (tmp_path / "results/logs").iterdir()] == ["check.log"]
