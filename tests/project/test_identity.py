"""What a recording's keys depend on: what its files hold, and not their names or dates."""

import json
import os
import shutil

import av
import numpy as np
import pytest
from checking import NAMES, assert_excluded, day, finish, keys, released, rig, sheet
from small_inputs import encode, film, marked, numbered, save_still

from ethosplat.errors import InputError
from ethosplat.project.frames import read_steps
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.project.timing import nominal_times, step_times
from ethosplat.video import content, probe
from ethosplat.video.content import content_digest

pytestmark = pytest.mark.usefixtures("quick_check")


@pytest.fixture
def opened(monkeypatch):
    """Start as a new process does, and list the videos whose frames or bytes are read."""

    def start():
        for recall in (probe._recall_content, probe._recall_index):
            recall.cache_clear()
        seen = {"frames": [], "bytes": []}
        monkeypatch.setattr(av, "open", lambda *a, **k: seen["frames"].append(a) or real(*a, **k))
        monkeypatch.setattr(
            probe, "content_digest", lambda *a: seen["bytes"].append(a) or content_digest(*a)
        )
        return seen

    real = av.open
    monkeypatch.setattr(content, "_SETTLED_NS", 0)
    return start


def film_raw(project, cameras=NAMES, middle=5):
    for name in cameras:
        images = [marked(numbered(middle if k == 5 else k), name)[..., 1] for k in range(10)]
        encode(project / f"day/{name}.avi", images, "rawvideo", "gray")
    sheet(project, videos="day/{camera}.avi")


def film_stills(project, cameras=NAMES, middle=5):
    for name in cameras:
        for k in range(10):
            image = marked(numbered(middle if k == 5 else k), name)
            save_still(project / f"day/{name}/{k}.bmp", image)
    sheet(project, videos="day/{camera}/*.bmp", fps="30")


def touch(folder, ns=10**18):
    for file in folder.rglob("*.*"):
        os.utime(file, ns=(ns, ns))


def log_times(project, times, **cells):
    np.save(project / "day/times.npy", 1000 + times)
    sheet(project, timestamps="day/times.npy", **cells)


JITTERED = (np.arange(10) + np.array([0, 1, -1, 2, 0, -2, 1, 0, -1, 0]) / 20) / 29.98


@pytest.mark.parametrize("change", ["nothing", "touch", "copy", "rename"])
def test_the_same_videos_keep_their_keys_and_indexes(project, opened, change):
    log_times(project, JITTERED)
    before = finish(project)
    if change == "touch":
        touch(project / "day")
    elif change == "copy":
        project = shutil.copytree(project, project.with_name("b"), copy_function=shutil.copy)
    elif change == "rename":
        (project / "day").rename(project / "moved")
        sheet(project, videos="moved/{camera}/*.mp4", timestamps="moved/times.npy")
    seen = opened()
    after = day(project)
    assert keys(after) == keys(before) and not after.archived and seen["frames"] == []
    assert after.videos["top"].stamps == before.videos["top"].stamps
    assert (seen["bytes"] == []) == (change == "nothing")


@pytest.mark.parametrize("make", [film_raw, film_stills])
def test_another_video_of_the_same_size_and_date_is_noticed(project, opened, make):
    make(project)
    touch(project / "day")
    before = finish(project)
    make(project, ["top"], middle=77)
    touch(project / "day")
    after = day(project)
    assert after.videos["top"].stamps == before.videos["top"].stamps
    assert after.frames_key(["top"]) != before.frames_key(["top"])
    assert after.frames_key(NAMES[:3]) == before.frames_key(NAMES[:3])
    with pytest.raises(InputError, match=r"top.* has changed since it was checked"):
        next(read_steps(before, [0]))


def test_any_long_stretch_of_a_large_file_is_sampled(tmp_path):
    size, file = 40 * 2**20, tmp_path / "a.avi"
    with file.open("wb") as video:
        video.truncate(size)
    digests = {content_digest([file])}
    for start in np.random.default_rng(0).integers(0, size - size // 256, 5):
        with file.open("r+b") as video:
            video.seek(start)
            video.write(b"x" * (size // 256))
        digests.add(content_digest([file]))
    assert len(digests) == 6
    whole = content_digest([file], whole=True)
    with file.open("r+b") as video:
        video.seek(size // 2 - 1)
        video.write(b"y")
    assert content_digest([file], whole=True) != whole


def test_a_damaged_index_or_manifest_is_made_again(project, opened):
    before = finish(project)
    for file in [*Project(project).indexes.iterdir(), *Project(project).folder("day").glob("*.*")]:
        if file.is_file():
            file.write_bytes(file.read_bytes()[:40])
    opened()
    assert finish(project) == before
    seen = opened()
    assert day(project) == before and seen == {"frames": [], "bytes": []}


def test_a_project_that_cannot_be_written_is_checked(project):
    (project / "results").write_text("No folder can be made here.")
    assert day(project).steps == range(10)


@pytest.mark.parametrize("cells", [{"offsets": "top=1"}, {"stop": "9"}, {"fps": "60"}])
def test_another_row_gives_other_keys(project, cells):
    before = keys(finish(project))
    sheet(project, **cells)
    assert not set(keys(day(project))) & set(before)


@pytest.mark.parametrize("timestamps", [False, True])
def test_a_manifest_without_digests_keeps_its_keys(project, timestamps):
    if timestamps:
        log_times(project, JITTERED)
    old = released(project)
    touch(project / "day")
    for _ in range(2):
        now = finish(project)
        assert keys(now) == keys(old)
    np.testing.assert_array_equal(nominal_times(now), step_times(now))
    original = (project / "day/top/0.mp4").read_bytes()
    film(project / "day/top/0.mp4", range(1, 11))
    assert keys(finish(project))[0] != keys(old)[0]
    (project / "day/top/0.mp4").write_bytes(original)
    assert keys(finish(project))[0] == keys(old)[0]


@pytest.mark.parametrize("make", [film_raw, film_stills])
def test_without_a_digest_only_the_date_vouches_for_uncompressed_frames(project, make):
    make(project)
    touch(project / "day", 10**18 + 999_999_999)
    old = released(project)
    touch(project / "day", 10**18)  # As tar rounds it.
    assert keys(day(project)) == keys(old)
    touch(project / "day", 10**18 + 10**10)
    assert keys(day(project))[0] != keys(old)[0]


def test_a_manifest_that_lists_stills_one_by_one_keeps_its_keys(project):
    film_stills(project)
    listed = released(project).model_dump(mode="json")
    for name, video in listed["videos"].items():
        video["files"], video["frames"] = [f"day/{name}/{k}.bmp" for k in range(10)], [1] * 10
        status = [(project / file).stat() for file in video["files"]]
        video["stamps"] = [[own.st_size, own.st_mtime_ns] for own in status]
    Project(project).manifest("day").write_text(json.dumps(listed))
    old = Recording.load(Project(project), "day")
    assert keys(finish(project)) == keys(finish(project)) == keys(old)


@pytest.mark.parametrize("manifest", [True, False])
@pytest.mark.parametrize("times", [JITTERED, JITTERED * 29.98 / 30])
def test_timestamps_that_move_no_frame_change_only_the_clock(project, times, manifest):
    before = finish(project) if manifest else day(project)
    own = step_times(before)
    log_times(project, times)
    after = finish(project)
    assert keys(after)[0] == keys(before)[0] and keys(after)[1] != keys(before)[1]
    assert after.working_fps == before.fps == 30
    np.testing.assert_array_equal(nominal_times(after), own)
    np.testing.assert_allclose(step_times(after), times, atol=1e-9)
    sheet(project)
    assert keys(day(project)) == keys(before)


def test_timestamps_can_replace_the_sheets_rate(project):
    film_stills(project)
    before = finish(project)
    log_times(project, JITTERED, videos="day/{camera}/*.bmp")
    after = finish(project)
    assert keys(after)[0] == keys(finish(project))[0] == keys(before)[0]
    np.testing.assert_array_equal(nominal_times(after), np.arange(10) / 30)


def test_poses_follow_timestamps_that_show_another_rate_or_a_pause(project):
    before = finish(project)
    log_times(project, np.arange(10) / 25)
    slower = day(project)
    assert keys(slower)[0] != keys(before)[0] and slower.working_fps == 25
    np.testing.assert_allclose(nominal_times(slower), np.arange(10) / 25, atol=1e-9)
    log_times(project, paused := (np.arange(10) + 90 * (np.arange(10) > 5)) / 30)
    assert keys(day(project))[0] == keys(before)[0]
    np.testing.assert_allclose(nominal_times(day(project)), paused, atol=1e-9)


def test_a_finished_recording_keeps_its_chunks(project):
    finish(project)
    assert day(project, {"chunk_steps": 20}).chunk_steps == 20
    (store := Project(project).store("day", "embedding")).mkdir()
    (store / "zarr.json").touch()
    assert day(project, {"chunk_steps": 20}).chunk_steps == 3400


@pytest.mark.parametrize("cell", ["top", " top ;", "[top]", "top extra", "'top'|extra"])
def test_a_row_leaves_a_camera_out(project, cell):
    whole = day(project)
    (project / "day/top").rename(project / "day/extra" if "extra" in cell else project / "lost")
    sheet(project, ignore=cell, offsets="top=2")
    (project / "config/fixes.csv").write_text("recording,camera,action\nday,top,exclude")
    left = day(project)
    assert left.all_cameras == ["cam1", "cam10", "cam2"] and left.fixes == []
    assert left.calibration == whole.calibration
    assert left.frames_key(left.all_cameras) == whole.frames_key(left.all_cameras)


def test_leaving_a_held_out_camera_out_changes_no_mask_or_pose(project):
    for name, tick in zip(NAMES, (100, 100, 101, 101), strict=True):
        film(project / f"day/{name}/0.mp4", range(10), rate=3000, pts=range(0, 10 * tick, tick))
    whole = finish(project, rig(holdout=["top"]))
    times = nominal_times(whole)
    sheet(project, ignore="top")
    for _ in range(2):
        left = finish(project, rig(holdout=["top"]))
        assert (whole.holdout, left.holdout) == (["top"], []) and left.fps != whole.fps
        assert left.frames_key(left.all_cameras) == whole.frames_key(whole.input_cameras)
        np.testing.assert_array_equal(nominal_times(left), times)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("no", "`ignore` holds 'no', which is no camera.*rename it"),
        ("Top", "Did you mean `top`"),
        ("top cam1 cam2", "Only cam10 can be used"),
        (" ".join(NAMES), "No camera can be used"),
    ],
)
def test_what_a_row_cannot_leave_out(project, cell, message):
    sheet(project, ignore=cell)
    assert_excluded(project, message)
