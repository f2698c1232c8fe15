"""Recordings whose videos are gone after their masks were made."""

import hashlib
import shutil

import keypoint_files
import numpy as np
import pytest
from checking import NAMES, assert_excluded, day, finish, keys, released, rig, sheet
from small_inputs import film, marked, numbered, save_still

from ethosplat.checks.project import check_project
from ethosplat.project.keypoint_files import keypoint_source
from ethosplat.project.labeling import timed_bouts
from ethosplat.project.paths import Project
from ethosplat.project.plan import Annotations
from ethosplat.project.timing import logged_times, nominal_times, step_times
from ethosplat.store.arrays import StoreWriter

pytestmark = pytest.mark.usefixtures("quick_check")
LOGGED = (np.arange(10) + np.array([0, 1, -1, 2, 0, -2, 1, 0, -1, 0]) / 20) / 29.5
ROWS = {
    "plain": {},
    "trimmed": {"start": "2", "stop": "9"},
    "late": {"offsets": "top=2", "scored_camera": "top"},
    "logged": {"timestamps": "day/times.npy"},
    "sheet's rate": {"fps": "15"},
}


@pytest.fixture(autouse=True)
def files(project):
    np.save(project / "day/times.npy", 1000 + LOGGED)
    (project / "l.csv").write_text("start,stop,behavior\n0.1,0.2,rear")


def archive(project, work=False):
    (project / "day").rename(project / "tape")
    if not work:
        shutil.rmtree(Project(project).work)


def times_and_bouts(project):
    plan = check_project(Project(project)).plan
    recording = plan.recordings["day"]
    (bout,) = timed_bouts(recording, plan.annotations["day"])
    return [*step_times(recording), *nominal_times(recording), bout.start, bout.stop]


def write_track(project, recording):
    writer = StoreWriter(Project(project).store("day", "track"), recording.steps)
    writer.append(time_s=step_times(recording)[recording.start :])
    writer.finish()


@pytest.mark.parametrize("row", ROWS)
def test_an_archived_recording_stands_as_it_was(project, row):
    sheet(project, labels="l.csv", **ROWS[row])
    expected, before = times_and_bouts(project), finish(project)
    archive(project)
    for _ in range(2):
        after = finish(project)
        assert after.archived and keys(after) == keys(before)
        assert after.notes[:-1] == before.notes and "day/cam1/0.mp4 and" in after.notes[-1]
        assert times_and_bouts(project) == expected
    if row == "logged":
        np.testing.assert_array_equal(logged_times(after, "top"), 1000 + LOGGED)
    (project / "tape").rename(project / "day")
    assert finish(project) == before


def test_it_takes_the_present_rig_fixes_labels_and_keypoints(project):
    before = finish(project)
    archive(project)
    (project / "config/fixes.csv").write_text("recording,start,stop,action\nday,1,3,exclude")
    keypoint_files.anipose(project / "k.csv", np.ones((10, 3, 3)))
    sheet(project, labels="l.csv", keypoints="k.csv")
    plan = check_project(Project(project), rig(holdout=["top"])).plan
    after, notes = plan.recordings["day"], plan.annotations["day"]
    assert after.calibration == plan.recordings["good"].calibration != before.calibration
    assert (after.holdout, after.fixes[0].stop) == (["top"], 3)
    assert [bout[:2] for bout in timed_bouts(after, notes)] == [(0.1, 0.2)]
    (project / "l.csv").write_text("start,stop,behavior\n5,8,rear")
    assert_excluded(project, "starts at 5 s, but the video lasts 0.33")


@pytest.mark.parametrize("gone", ["top/*.mp4", "*/10.mp4", "times.npy"])
def test_a_recording_that_is_partly_gone_is_archived_and_not_shortened(project, gone):
    for name in NAMES:
        film(project / f"day/{name}/10.mp4", range(10, 20))
    np.save(project / "day/times.npy", np.arange(20) / 30)
    sheet(project, timestamps="day/times.npy")
    before = finish(project)
    for file in list((project / "day").glob(gone)):
        file.unlink()
    assert day(project).archived and keys(day(project)) == keys(before)


def test_keypoint_files_are_known_by_content_and_may_be_archived_too(project):
    def source():
        return keypoint_source(finish(project), Annotations(animal="day"))

    keypoint_files.dannce(project / "day/k.mat", np.ones((10, 3, 3)), range(10))
    sheet(project, keypoints="day/k.mat")
    first = source()
    (project / "day/k.mat").rename(project / "day/moved.mat")
    sheet(project, keypoints="day/moved.mat")
    assert source() == first
    (project / "day/my_skeleton.mat").unlink()
    unnamed = source()
    keypoint_files.dannce(project / "day/moved.mat", np.full((10, 3, 3), 2.0), range(10))
    last = source()
    assert len({first, unnamed, last}) == 3
    archive(project)
    assert_excluded(project, "No file matches .*moved.mat")
    (store := Project(project).store("day", "keypoints")).mkdir()
    (store / "zarr.json").touch()
    assert source() == source() == last
    sheet(project, keypoints="other.mat")
    assert_excluded(project, "No file matches .*other.mat")


def test_archived_stills_and_masks(project):
    for name in NAMES:
        for k in range(10):
            save_still(project / f"day/{name}/img_{k:03}.png", marked(numbered(k), name))
    cells = {"videos": "day/{camera}/img_???.png", "masks": "day/{camera}/0.mp4", "fps": "30"}
    importing = {"masks": {"method": "import"}}
    (project / "config/recordings.csv").write_text(
        f"recording,rig,{','.join(cells)}\nday,box,{','.join(cells.values())}"
    )
    before = finish(project, importing)
    archive(project)
    plan = check_project(Project(project), importing).plan
    assert plan.recordings["day"].archived and keys(plan.recordings["day"]) == keys(before)
    assert plan.training_recordings(with_frames=True) == [plan.recordings["day"]]


@pytest.mark.parametrize(
    ("row", "cells", "change"),
    [
        ("plain", {"videos": "other/{camera}/*.mp4"}, "`videos` matched day/cam1/0.mp4"),
        ("plain", {"timestamps": "t.npy"}, "`timestamps` was empty"),
        ("plain", {"offsets": "top=1"}, "`offsets` was empty"),
        ("plain", {"ignore": "top"}, "its cameras were cam1, cam10, cam2, top"),
        ("trimmed", {}, "`start` was 2, `stop` was 9"),
        ("late", {}, "`offsets` was top=2"),
        ("logged", {}, "`timestamps` was given"),
        ("sheet's rate", {"fps": "16"}, "`fps` was 15"),
    ],
)
def test_a_changed_row_is_told_how_to_go_on(project, row, cells, change):
    sheet(project, **ROWS[row])
    finish(project)
    archive(project)
    sheet(project, **cells)
    assert_excluded(project, f"are gone, and its row .* {change}. Change that back.* or restore")


def test_other_files_are_checked_and_not_taken_for_the_archived_ones(project):
    before = finish(project)
    shutil.rmtree(project / "day/top")
    sheet(project, ignore="top")
    assert not day(project).archived
    sheet(project)
    film(project / "day/cam1/0.mp4", range(1, 11))
    assert_excluded(project, "top is missing.*the sheet's column `ignore`")
    film(project / "day/top/new.mp4", range(10))
    assert not day(project).archived and keys(day(project)) != keys(before)


def test_without_finished_masks_the_videos_are_missing(project):
    finish(project)
    archive(project)
    shutil.rmtree(Project(project).store("day", "masks"))
    assert_excluded(project, "No file matches")


def test_work_that_needs_frames_passes_over_it(project):
    finish(project)
    archive(project)
    plan = check_project(Project(project)).plan
    assert [r.name for r in plan.training_recordings()] == ["good", "day"]
    assert [r.name for r in plan.training_recordings("box", with_frames=True)] == ["good"]


@pytest.mark.parametrize("row", ["plain", "trimmed", "late", "sheet's rate"])
def test_an_older_manifest_is_timed_by_its_track(project, row):
    sheet(project, labels="l.csv", **ROWS[row])
    expected, old = times_and_bouts(project), released(project)
    write_track(project, old)
    archive(project)
    assert keys(finish(project)) == keys(old)
    shutil.rmtree(Project(project).store("day", "track"))
    np.testing.assert_allclose(times_and_bouts(project), expected, rtol=0, atol=1e-12)
    (project / "tape").rename(project / "day")
    assert keys(finish(project)) == keys(finish(project)) == keys(old)


def test_an_older_manifest_with_timestamps_needs_its_index_for_labels_in_seconds(project):
    sheet(project, labels="l.csv", **ROWS["logged"])
    old = released(project)
    expected = times_and_bouts(project)
    write_track(project, old)
    archive(project)
    assert_excluded(project, "a player's seconds.*0.mp4 is missing. Restore")
    Project(project).indexes.mkdir(parents=True, exist_ok=True)
    for video in old.videos.values():
        name = repr((bytes(project.resolve() / video.files[0]), video.stamps[0])).encode()
        file = Project(project).indexes / f"{hashlib.sha256(name).hexdigest()[:24]}.npz"
        np.savez(file, times=np.arange(10) / 30, size=(64, 48), fps=30, has_rate=True)
    finish(project)
    shutil.rmtree(Project(project).work)
    np.testing.assert_allclose(times_and_bouts(project), expected, rtol=0, atol=1e-12)
