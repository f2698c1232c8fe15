import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from checking import NAMES, assert_excluded, assert_fatal, rig, sheet
from relative import HERE
from small_inputs import film, ring

from ethosplat.checks.project import check_project
from ethosplat.checks.rigs import calibrated
from ethosplat.project.config import RigConfig
from ethosplat.project.paths import Project
from ethosplat.rig.anipose import write_anipose
from ethosplat.store.weights import save_weights


def test_a_sound_project_gives_a_plan_and_is_left_untouched(project, clip):
    for name in NAMES:
        for first in (10, 20, 30, 40, 50, 60, 70, 80, 90, 100):
            shutil.copy(clip, project / f"day/{name}/{first}.mp4")
    (project / "l.csv").write_text("start,stop,behavior\n0,1,rear")
    sheet(project, fps="15", start="3", stop="50", animal="m7", labels="l.csv", Sex="f")
    before = {path: path.stat().st_mtime_ns for path in project.rglob("*")}
    findings = check_project(Project(project), rig(holdout=["top"]), write=False)
    assert findings.lines() == []
    good, day = findings.plan.recordings.values()
    assert (good.steps, good.fps, good.fps_from_sheet) == (range(10), 30, False)
    assert (day.steps, day.fps, day.fps_from_sheet) == (range(3, 50), 15, True)
    assert day.input_cameras == ["cam1", "cam10", "cam2"]
    assert day.videos["top"].files == [Path(f"day/top/{n}.mp4") for n in range(0, 110, 10)]
    notes = findings.plan.annotations["day"]
    assert (notes.animal, notes.labels, notes.metadata) == ("m7", Path("l.csv"), {"sex": "f"})
    assert before == {path: path.stat().st_mtime_ns for path in project.rglob("*")}


def test_cameras_join_by_name(project):
    config = RigConfig(
        calibration="c.toml", units="cm", cameras={"cam1": "cam2", "cam2": "cam1"}, ignore=["top"]
    )
    cameras, truth = calibrated(config, Project(project)), ring(NAMES)
    assert [camera.name for camera in cameras.values()] == list(cameras) == sorted(NAMES[:3])
    assert np.allclose(cameras["cam1"].position, 10 * truth[1].position)
    assert np.allclose(cameras["cam10"].position, 10 * truth[2].position)


@pytest.mark.parametrize("start", ["~", "absolute"])
def test_paths_outside_the_project(project, monkeypatch, start):
    monkeypatch.setenv("HOME", str(project))
    sheet(project, videos=f"{'~' if start == '~' else project}/day/{{camera}}/*.mp4")
    files = check_project(Project(project)).plan.recordings["day"].videos["top"].files
    assert files == [project / "day/top/0.mp4"]


def test_a_camera_is_left_out_only_when_asked(project):
    shutil.rmtree(project / "day/top")
    assert_excluded(project, "top is missing.*day/top.*`ignore`")
    plan = check_project(Project(project), rig(ignore=["top"])).plan
    assert [sorted(r.videos) for r in plan.recordings.values()] == [sorted(NAMES[:3])] * 2


def test_every_problem_of_a_recording_is_listed(project):
    (project / "day/cam1/0.mp4").write_text("no video")
    film(project / "day/cam2/0.mp4", range(9))
    film(project / "day/top/0.mp4", range(10), size=(128, 96))
    film(project / "day/extra/0.mp4", range(10))
    sheet(project, labels="none.csv", fps="-1")
    assert_excluded(
        project,
        "`fps` is -1",
        "cam1/0.mp4 cannot be read",
        "camera extra, which .*c.toml lacks",
        "top/0.mp4 is 128x96, but .*c.toml is for 64x48",
        "unequal frame counts: cam10 10, cam2 9, top 10",
        "none.csv cannot be opened",
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"rig": "Box"}, "no rig `Box`. Did you mean `box`"),
        ({"videos": "dya/{camera}/*.mp4"}, "No file matches .*dya"),
        ({"start": "10"}, "`start` is 10, but .* has 10 frames"),
        ({"stop": "11"}, "`stop` is 11, but .* has 10 frames"),
        ({"labels": "frames.csv"}, "starts at 5 s, but the video lasts 0.33"),
    ],
)
def test_a_bad_row_spares_the_rest(project, cells, message):
    (project / "frames.csv").write_text("start,stop,behavior\n5,8,rear")
    sheet(project, **cells)
    assert_excluded(project, message)


@pytest.mark.parametrize("numbers", [[20], [10, 30], [1, 3]])
def test_a_piece_that_every_camera_lost_is_found(project, clip, numbers):
    for name in NAMES:
        for number in numbers:
            shutil.copy(clip, project / f"day/{name}/{number}.mp4")
    assert_excluded(project, *[f"{name}: A piece is missing" for name in sorted(NAMES)])


def test_files_that_are_not_this_cameras_pieces(project, clip):
    shutil.copy(clip, project / "day/top/0_labeled.mp4")
    (project / "day/cam2/0.mp4").unlink()
    (project / "day/cam2/0.mp4").symlink_to(project / "day/cam1/0.mp4")
    assert_excluded(project, "0_labeled.mp4 all match", "cam1 and cam2 are both")


def test_an_unclear_rate_needs_the_sheets(project):
    film(project / "day/top/0.mp4", range(10), rate=25)
    assert_excluded(project, "different frame rates .*top 25")
    for name in NAMES:
        film(project / f"day/{name}.h264", range(10))
    sheet(project, videos="day/{camera}.h264")
    assert_excluded(project, "store no frame rate")
    sheet(project, videos="day/{camera}.h264", fps="40")
    assert check_project(Project(project)).plan.recordings["day"].fps == 40


def test_a_calibration_without_sizes_still_has_one_size(project):
    write_anipose(project / "c.toml", ring(NAMES, size=None))
    film(project / "day/top/0.mp4", range(10), size=(128, 96))
    assert_excluded(project, "128x96.*64x48")


def test_imported_masks(project):
    importing = {"masks": {"method": "import"}}
    assert_fatal(project, "No recording .* is usable", importing)
    sheet(project, masks="good/{camera}/0.mp4")
    plan = check_project(Project(project), importing).plan
    assert plan.recordings["day"].masks["top"].files == [Path("good/top/0.mp4")]
    assert "gives no `masks`" in plan.excluded["good"][0]
    film(project / "good/top/0.mp4", range(9))
    assert "has 9 frames of 64x48" in check_project(Project(project), importing).excluded["day"][0]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (rig(holdout=["top", "cam1", "cam2"]), "too few usable cameras"),
        (rig(holdout=["Top"]), "`holdout` names Top.*Did you mean `top`"),
        (rig(cameras={"top": "cam3"}), "joins top to cam3, which .*c.toml lacks"),
        (rig(cameras={"a": "top", "b": "top"}), "joins a, b to top"),
        (rig(cameras={"cam1": "cam2"}), "the cam1 of .* has no video"),
        (rig(units="m"), "800000 mm apart.*`units: mm`"),
        (rig(up=[0, 0, 0]), "no direction"),
        (rig(calibration="none.toml"), "Rig box: .*none.toml"),
        ({"model": {"recordings": ["god"]}}, "names god.*Did you mean `good`"),
    ],
)
def test_what_stops_the_run(project, overrides, message):
    assert_fatal(project, message, overrides)


def test_cameras_two_millimeters_apart(project):
    *cameras, top = ring(NAMES)
    twin = replace(cameras[0], name=top.name, translation=cameras[0].translation + np.eye(3)[0] * 2)
    write_anipose(project / "c.toml", [*cameras, twin])
    assert_fatal(project, "cam1 and top in the same place")


def test_config_sheet_and_video_problems_come_together(project):
    (project / "day/top/0.mp4").unlink()
    (project / HERE.sheet).write_text((project / HERE.sheet).read_text() + "\nlogs,box,{camera}")
    unused = {"rigs": {"unused": {"calibration": "none.toml", "units": "mm"}}}
    first, second, third = check_project(Project(project), {"devise": "cpu"} | unused).lines()
    assert "`devise`" in first and "results/logs" in second and "top is missing" in third


def test_a_model_is_not_frozen_without_a_recording_it_should_learn_from(project):
    sheet(project, stop="99")
    assert_fatal(project, "names day, which cannot be used", {"model": {"recordings": ["day"]}})
    plan = check_project(Project(project), {"model": {"recordings": ["day", "good"]}}).plan
    assert [recording.name for recording in plan.training_recordings()] == ["good"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "part", "key"),
    [
        ("segmenter-box", "masks", "keyframes"),
        ("splat", "splat", "iterations"),
        ("basis", "embedding", "view_size"),
    ],
)
def test_a_frozen_part_binds_its_settings(project, file, part, key):
    settings = check_project(Project(project)).plan.config.frozen_settings(part)
    path = project / HERE.model_file("default", f"{file}.safetensors")
    save_weights(path, {"w": np.ones(1)}, {"settings": settings})
    assert check_project(Project(project)).lines() == []
    assert_fatal(project, f"{file}.*`{part}.{key}` was .* now 37.*`model.name`", {part: {key: 37}})
    assert (
        check_project(Project(project), {part: {key: 37}, "model": {"name": "new"}}).lines() == []
    )
    path.write_text("damaged")
    assert_fatal(project, "is damaged")


def test_a_copied_models_settings_stand_where_the_config_gives_none(project):
    settings = check_project(Project(project), {"masks": {"crop_size": 128}}).plan.config
    stored = {"settings": settings.frozen_settings("masks")}
    save_weights(project / HERE.segmenter("default", "box"), {"w": np.ones(1)}, stored)
    assert check_project(Project(project)).plan.config.masks.crop_size == 128


def test_the_real_rigs(project, shared):
    data = shared / "data/homecage_mouse"
    (project / HERE.sheet).write_text(
        f"recording,rig,videos\na,box,{data}/{{camera}}/*_{{camera}}.mp4"
    )
    plan = check_project(Project(project), rig(calibration=f"{data}/calibration.toml")).plan
    assert (plan.recordings["a"].stop, len(plan.recordings["a"].videos)) == (120, 4)
    assert_fatal(project, "side and top", rig(calibration=f"{data}/calibration_broken.toml"))
    fly = RigConfig(calibration="calibration/anipose/fly_calibration.toml", units="mm")
    assert len(calibrated(fly, Project(shared / "data"))) == 3


def test_the_check_does_not_import_torch():
    code = "import sys, ethosplat.checks.project; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
