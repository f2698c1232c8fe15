"""From the sheet's `keypoints` cell to the store, with a track that is given."""

import os
import shutil
from contextlib import chdir

import keypoint_files as files
import numpy as np
import pytest
from checking import NAMES, assert_excluded, rig, sheet
from numpy.testing import assert_allclose
from relative import HERE
from small_inputs import ring

import ethosplat
from ethosplat.errors import RecordingError
from ethosplat.project.paths import Project
from ethosplat.rig.anipose import write_anipose
from ethosplat.stages.execute import do
from ethosplat.stages.job import Job
from ethosplat.stages.schedule import examine
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.files import write_json
from ethosplat.store.weights import save_weights

CENTERS = np.linspace([60, -30, 20], [80, 40, 30], 20)
TRUTH = CENTERS[:, None] + [[30, 0, 5], [15, 10, 10], [-30, 0, 0]]
CAMERAS = dict(zip(NAMES, ring(NAMES), strict=True))


pytestmark = pytest.mark.usefixtures("quick_check")


def detect(project, truth=TRUTH[:10], piece="0"):
    for name, camera in CAMERAS.items():
        files.deeplabcut(project / f"k/{name}-{piece}.csv", camera.project(truth))


def imported(project, overrides=None):
    with chdir(project):
        findings = examine(HERE, overrides or {})
        plan, steps = findings.plan, np.array(findings.plan.recordings["day"].steps)
        write_json(HERE.rig_file("box", "calibration.json"), findings.calibrations["box"])
        save_weights(
            HERE.segmenter(plan.config.model.name, "box"), {}, {"scale": {"extent_mm": 150}}
        )
        track = StoreWriter(HERE.store("day", "track"), steps)
        track.append(valid=steps != 5, center=CENTERS[steps])
        track.finish()
        for name in ("calibrate/box", "keypoints/day"):
            do(Job(plan, name))
        shutil.rmtree(HERE.model_file(plan.config.model.name, ""))
    return ethosplat.open(project / "results/day")


def test_2d_files_follow_each_cameras_frames_and_skip_what_is_wrong(project):
    detect(project)
    files.deeplabcut(
        project / "k/cam2-0.csv",
        CAMERAS["cam2"].project(TRUTH[2:12, ::-1]),
        names=files.PARTS[::-1],
    )
    unsure = np.where(np.arange(10)[:, None] == 4, 0.1, 0.6)
    files.deeplabcut(project / "k/cam10-0.csv", CAMERAS["cam10"].project(TRUTH[:10]), unsure)
    (project / "k/top-0.csv").write_text("A held-out camera's file is never read.")
    Project(project).fixes.write_text("recording,camera,start,stop,action\nday,,7,8,exclude")
    sheet(project, keypoints="k/{camera}-0.csv", offsets="cam2=2", start="3", stop="9")
    found = imported(project, rig(holdout=["top"]))
    expected = np.where(np.arange(3, 9)[:, None, None] == 7, np.nan, TRUTH[3:9])
    assert_allclose(found["keypoints"], expected, atol=0.01)
    assert_allclose(found["keypoint_confidence"].sel(keypoint="nose")[:2], [0.8, 0.9], atol=1e-6)


def test_pieces_of_a_scaled_video(project, clip):
    write_anipose(project / "c.toml", ring(NAMES, size=(128, 96)))
    for name, camera in CAMERAS.items():
        shutil.copy(clip, project / f"day/{name}/1.mp4")
        for k, truth in enumerate(np.split(TRUTH, 2)):
            files.deeplabcut(project / f"k/{name}-{k}.csv", (camera.project(truth) - 0.5) / 2)
    sheet(project, keypoints="k/{camera}-*.csv")
    assert_allclose(imported(project, rig(scale=0.5))["keypoints"], TRUTH, atol=0.01)


def test_3d_points_are_in_the_rigs_unit_and_strays_are_blank(project):
    write_anipose(project / "c.toml", ring(NAMES, radius=40))
    points = TRUTH[:8].copy()
    points[2], points[3, 0] = 500, 900
    files.points3d(project / "k.h5", points / 10)
    sheet(project, keypoints="k.h5")
    expected = TRUTH[:10].copy()
    expected[2] = expected[3, 0] = expected[8:] = np.nan
    assert_allclose(imported(project, rig(units="cm"))["keypoints"], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (TRUTH[:10] / 1000, "seem to be in m. Convert them to mm"),
        (TRUTH[:10] - CENTERS[0], "far from the tracked animal .* calibration's axes"),
        (TRUTH[:10] * np.nan, "no trusted keypoint"),
    ],
)
def test_3d_points_off_the_animal_make_no_store(project, points, message):
    files.anipose(project / "k.csv", points, stated=False)
    sheet(project, keypoints="k.csv")
    with pytest.raises(RecordingError, match=message):
        imported(project)
    assert "keypoints" not in ethosplat.open(project / "results/day")


def test_a_file_from_another_size_of_video_is_named(project):
    detect(project)
    files.deeplabcut(project / "k/top-0.csv", CAMERAS["top"].project(TRUTH[:10]) / 2)
    sheet(project, keypoints="k/{camera}-0.csv")
    with pytest.raises(RecordingError, match=r"^Only 0% of the points in k/top-0\.csv"):
        imported(project)


@pytest.mark.parametrize(
    ("cells", "messages"),
    [
        ({"keypoints": "none.h5", "fps": "-1"}, ["`fps`", "No file matches .*none.h5"]),
        ({"keypoints": "k/top-0.csv"}, ["holds 2D keypoints"]),
        ({"keypoints": "k/{camera}-*.csv"}, ["top-0_filtered.csv.* all match"]),
        ({"keypoints": "k/{camera}-0_filtered.csv"}, ["triangulating needs two"]),
        ({"keypoints": "long.csv"}, ["has 20 frames, but its video has 10"]),
        ({"keypoints": "short.csv"}, ["has 5 frames, but its video has 10"]),
        ({"keypoints": "short.csv", "offsets": "top=1"}, ["`scored_camera`"]),
    ],
)
def test_the_check_finds_files_that_do_not_fit(project, cells, messages):
    detect(project)
    shutil.copy(project / "k/top-0.csv", project / "k/top-0_filtered.csv")
    files.anipose(project / "long.csv", TRUTH)
    files.anipose(project / "short.csv", TRUTH[:5])
    sheet(project, **cells)
    assert_excluded(project, *messages)


@pytest.mark.parametrize("change", ["nothing", "time", "file", "names"])
def test_keypoint_files_are_known_by_their_contents(project, change):
    files.dannce(project / "k.mat", TRUTH[:10], range(10))
    sheet(project, keypoints="k.mat")
    before = examine(Project(project), {}).plan.keypoint_digests["day"]
    if change == "time":
        os.utime(project / "k.mat", (1, 1))
    elif change == "file":
        files.dannce(project / "k.mat", TRUTH[:9], range(9))
    elif change == "names":
        (project / "my_skeleton.mat").unlink()
    after = examine(Project(project), {}).plan.keypoint_digests["day"]
    assert (after == before) == (change in ("nothing", "time"))
