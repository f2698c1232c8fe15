"""Rigs, sizes and fixes that the check refuses, and what it says of the weights."""

from dataclasses import replace

import huggingface_hub.constants
import numpy as np
import pytest
from checking import NAMES, assert_excluded, assert_fatal, rig, sheet
from relative import HERE
from small_inputs import film, ring
from typer.testing import CliRunner

from ethosplat import pretrained
from ethosplat.checks import synchrony
from ethosplat.checks.project import check_project
from ethosplat.checks.rigs import calibrated
from ethosplat.cli import app
from ethosplat.errors import InputError
from ethosplat.project.config import RigConfig
from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.project.loading import load_config
from ethosplat.project.paths import Project
from ethosplat.project.prompts import Fix, Prompt
from ethosplat.rig.anipose import write_anipose
from ethosplat.rig.pinhole import facing
from ethosplat.stages.estimate import cost_of
from ethosplat.store.weights import save_weights
from ethosplat.video import indexing


def test_a_declared_scale_or_crop_moves_every_pixel_with_the_image(project):
    write_anipose(project / "c.toml", cameras := ring(NAMES, size=(128, 96)))
    assert_fatal(project, "No recording")
    assert "`scale: 0.5`" in check_project(Project(project)).excluded["day"][0]
    points = np.random.default_rng(0).normal(0, 40, (20, 3))
    pixels = cameras[-1].project(points)
    for keys, wanted in (
        ({"scale": 0.5}, (pixels + 0.5) / 2 - 0.5),
        ({"crop": [10, 4]}, pixels - [10, 4]),
        ({"crop": [10, 4], "scale": 0.75}, (pixels - [10, 4] + 0.5) * 0.75 - 0.5),
    ):
        assert check_project(Project(project), rig(**keys)).lines() == []
        found = calibrated(RigConfig(calibration="c.toml", units="mm", **keys), Project(project))
        np.testing.assert_allclose(found["top"].project(points), wanted)
    assert "leave 58x96" in check_project(Project(project), rig(crop=[70, 0])).excluded["day"][0]
    assert "leave 77x58" in check_project(Project(project), rig(scale=0.6)).excluded["day"][0]
    assert_fatal(project, "`scale` names Top", rig(scale={"Top": 0.5}))
    assert_fatal(project, r"^[^\n]*`rigs.box.crop` should be like[^\n]*$", rig(crop=[-1]))


def test_a_camera_that_looks_away_and_a_rig_that_looks_from_one_side(project):
    *cameras, top = ring(NAMES)
    turn = np.diag([-1.0, 1, -1])
    away = replace(top, rotation=turn @ top.rotation, translation=turn @ top.translation)
    write_anipose(project / "c.toml", [*cameras, away])
    assert_fatal(project, "nothing that top can see is seen by two other")
    narrow = np.array([[400.0, 0, 31.5], [0, 400, 23.5], [0, 0, 1]])
    row = [
        replace(top, name=name, matrix=narrow, translation=top.translation + 10 * k * np.eye(3)[0])
        for k, name in enumerate(NAMES)
    ]
    write_anipose(project / "c.toml", row)
    assert_fatal(project, r"lines of sight cross at \d degrees")


def test_two_cameras_pass_unless_they_face_each_other(project):
    cameras, two = ring(NAMES), rig(holdout=[*NAMES[2:]])
    for azimuth, problems in ((np.pi / 2, 0), (np.pi, 1)):
        for k, own in enumerate((0, azimuth)):
            cameras[k] = replace(cameras[k], rotation=facing(own, 0.1))
        write_anipose(project / "c.toml", cameras)
        lines = check_project(Project(project), two).lines()
        assert sum("almost face each other" in line for line in lines) == problems
        assert bool(lines) == bool(problems)


def test_the_cameras_that_a_row_leaves_must_still_cross(project):
    *cameras, top = ring(NAMES)
    narrow = np.array([[400.0, 0, 31.5], [0, 400, 23.5], [0, 0, 1]])
    first = replace(cameras[0], matrix=narrow)
    row = [
        replace(first, name=c.name, translation=first.translation + 10 * k * np.eye(3)[0])
        for k, c in enumerate(cameras)
    ]
    write_anipose(project / "c.toml", [*row, top])
    sheet(project, ignore="top")
    assert_excluded(project, r"Without top: .*lines of sight cross at \d degrees")


def test_what_is_past_a_limit_is_refused(project, monkeypatch):
    film(project / "day/top/0.mp4", [0], size=(8208, 16))
    assert_excluded(project, "8208x16, and the limit is 8192")
    for module in (indexing, synchrony):
        monkeypatch.setattr(module, "MAX_FRAMES", 15)
    film(project / "day/top/0.mp4", range(16))
    assert_excluded(project, "top/0.mp4 has over 15 frames")
    for first in (0, 10):
        film(project / f"day/top/{first}.mp4", range(10))
    assert_excluded(project, "has 20 frames, and the limit is 15")
    write_anipose(project / "c.toml", ring([f"c{number}" for number in range(33)]))
    assert_fatal(project, "33 cameras, and the limit is 32")
    rows = (f"r{number},box,{{camera}}.mp4" for number in range(2001))
    (project / HERE.sheet).write_text("\n".join(["recording,rig,videos", *rows]))
    assert_fatal(project, "2,001 rows, and the limit is 2,000")
    with (project / HERE.sheet).open("r+") as file:
        file.truncate(21_000_000)
    assert_fatal(project, "over 20 MB")


def test_a_column_that_was_meant_to_trim_is_not_taken_for_metadata(project):
    sheet(project, start_frame="3")
    assert_fatal(project, "column `start_frame`. Name it `start`")


def test_fixes_are_read_as_saved(project):
    rows = "day;top;3;5;Click;10,5;20\n\nday;;;3;exclude\nday;cam1;7;;box;1;2;30;40;why not"
    Project(project).fixes.write_text(
        "Fixes\n" + EMPTY_FIXES.replace(",", ";").upper()[:-1] + ";Note\n" + rows
    )
    recording = check_project(Project(project)).plan.recordings["day"]
    assert recording.fixes == [
        Fix(camera="top", start=3, stop=5, prompt=Prompt(positive=[(10.5, 20)])),
        Fix(camera=None, start=0, stop=3),
        Fix(camera="cam1", start=7, stop=8, prompt=Prompt(box=(1, 2, 30, 40))),
    ]
    assert recording.frames_at([2, 3]).tolist() == [[-1] * 4, [3] * 4]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("top,2,5,clik,1,1", "Did you mean `click`"),
        (",2,5,click,1,1", "`camera` is ''"),
        ("top,2,11,exclude", "no stretch of the 10"),
        ("top,,5,click,1,1", "`start` is ''"),
        ("top,2,5,click,65,1", "outside the 64x48"),
        ("top,2,5,click,1", "`y` is ''"),
        ("top,2,5,box,30,30,10,10", "top left"),
        ("top,2,5,exclude,1,1", "takes no `x`"),
    ],
)
def test_a_bad_fix_stops_its_own_recording(project, row, message):
    Project(project).fixes.write_text(f"{EMPTY_FIXES}day,{row}")
    assert_excluded(project, f"fixes.csv, line 2: .*{message}")


def test_a_click_on_an_excluded_frame_is_refused(project):
    Project(project).fixes.write_text(f"{EMPTY_FIXES}day,top,2,5,click,1,1\nday,,0,3,exclude")
    assert_excluded(project, "top has no frame at step 2, or it is excluded")


def test_a_fix_that_could_be_for_anything_stops_the_run(project):
    Project(project).fixes.write_text(f"{EMPTY_FIXES}dya,,,,exclude")
    assert_fatal(project, "no recording `dya`. Did you mean `day`")
    Project(project).fixes.write_text("recording,start,end,action\nday,1,2,exclude")
    assert_fatal(project, "unknown column `end`")


def test_the_reference_recording_is_estimated_within_its_quota(project):
    plan = check_project(Project(project)).plan
    day = plan.recordings["day"]
    videos = {f"c{number}": day.videos["top"] for number in range(6)}
    cost = cost_of(day.model_copy(update={"videos": videos, "stop": 54_000}), plan)
    assert 2 < cost.gigabytes < 10 and 400 < cost.files < 2000


def test_missing_weights_are_named_and_cached_ones_need_no_network(project, tmp_path, monkeypatch):
    def offline(*arguments, **keywords):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    for downloader in ("hf_hub_download", "get_hf_file_metadata"):
        monkeypatch.setattr(huggingface_hub, downloader, offline)
    error = CliRunner().invoke(app, ["check", "-d", str(project)]).exception
    assert pretrained.RESNET not in str(error)
    # Only an older basis of the exact method needs it.
    older = {
        "view_size": 32,
        "settings": load_config(Project(project), {}).frozen_settings("embedding"),
    }
    save_weights(Project(project).basis("default"), dict.fromkeys(["mean", "weights"], 0), older)
    error = CliRunner().invoke(app, ["check", "-d", str(project)]).exception
    for name in ("facebook/sam2.1-hiera-tiny", pretrained.RESNET):
        assert f"model.safetensors of {name} is not in {tmp_path}/hub" in str(error)
        with pytest.raises(InputError, match=r"no route.*`ethosplat prepare`"):
            pretrained.folder(name, None)
        repository = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        for file in ("refs/main", *(f"snapshots/abc/{file}" for file in pretrained.FILES)):
            (repository / file).parent.mkdir(parents=True, exist_ok=True)
            (repository / file).write_text("abc")
        assert pretrained.folder(name, None) == repository / "snapshots/abc"
    result = CliRunner().invoke(app, ["check", "-d", str(project)])
    assert result.exit_code == 0 and "core-minutes" in result.output and "files" in result.output


def test_a_calibration_of_nested_brackets_is_refused(project):
    (project / "c.toml").write_text("a = " + "[" * 5000 + "]" * 5000)
    assert_fatal(project, "c.toml is nested too deeply")
