from contextlib import chdir

import numpy as np
import pytest
from checking import NAMES, assert_aligned, assert_excluded, sheet
from hypothesis import given, settings
from hypothesis import strategies as st
from small_inputs import film

from ethosplat.behavior.sample import label_steps
from ethosplat.checks.project import check_project
from ethosplat.project.clocks import count_periods
from ethosplat.project.labeling import timed_bouts
from ethosplat.project.paths import Project
from ethosplat.project.timing import step_times

ALL = list(range(60))


def shoot(project, stamped=True, **seen):
    """Film the instants that each camera saw, by default all. Each frame shows its instant."""
    for name in NAMES:
        own = seen.get(name, ALL)
        film(project / f"day/{name}/0.mp4", own, pts=own if stamped else None)


def without(*lost):
    return [step for step in ALL if step not in lost]


def test_a_dropped_frame_is_found_by_the_videos_timestamps_or_refused(project):
    shoot(project, cam2=without(30))
    recording = assert_aligned(project, cam2=[30])
    assert recording.fps == pytest.approx(30)
    np.testing.assert_allclose(step_times(recording), np.arange(60) / 30, atol=1e-6)
    shoot(project, stamped=False, cam2=without(30))
    assert_excluded(project, "unequal frame counts: cam1 60, cam10 60, cam2 59, top 60")
    sheet(project, stop="50")
    assert_excluded(project, "unequal frame counts")


def test_equal_counts_do_not_hide_drops_in_different_places(project):
    lost = {"cam1": [5, 6], "cam2": [20, 40], "cam10": [21, 23], "top": [50, 57]}
    shoot(project, **{name: without(*steps) for name, steps in lost.items()})
    assert_aligned(project, **lost)


def test_a_camera_that_drops_a_frame_and_runs_one_longer(project):
    shoot(project, top=[*without(7), 60])
    assert "1 frames of top lie" in assert_aligned(project, top=[7]).notes[-1]


@pytest.mark.parametrize("form", ["seconds.txt", "nanoseconds.csv", "campy.npy"])
def test_logged_timestamps_place_frames_that_the_video_does_not(project, form):
    seen = {"cam2": without(30), "top": ALL[2:]}
    shoot(project, stamped=False, **seen)
    for name in NAMES:
        times, path = 5 + np.array(seen.get(name, ALL)) / 25, project / f"{name}-{form}"
        if form == "campy.npy":
            np.save(path, [np.arange(len(times)), times])
        elif form == "seconds.txt":
            np.savetxt(path, times)
        else:
            rows = (f"{k};{round(t * 1e9)}" for k, t in enumerate(times))
            path.write_text("\n".join(["Frame;Timestamp", *rows]))
    sheet(project, timestamps=f"{{camera}}-{form}")
    recording = assert_aligned(project, cam2=[30], top=[0, 1])
    np.testing.assert_allclose(step_times(recording), np.arange(60) / 25, atol=1e-6)
    shoot(project, stamped=False, top=seen["top"])
    assert_excluded(project, f"cam2-{form} has 59 timestamps, but its video has 60")


def log(project, **times):
    for name in NAMES:
        np.savetxt(project / f"{name}.txt", times.get(name, times["others"]))


def test_timestamps_that_could_mean_two_things_are_not_guessed_at(project):
    shoot(project)
    sheet(project, timestamps="{camera}.txt")
    times = 1000 + np.arange(60) / 30
    log(project, others=times / 8e-9)
    assert_excluded(project, *["suggest 240 frames a second, and its video 30"] * 4)
    log(project, others=times, top=times + 1)
    assert_excluded(project, "share a clock, set .* `top=30`. If .* `cam1=0`")
    sheet(project, timestamps="{camera}.txt", offsets="cam1=0")
    assert_aligned(project)


@pytest.mark.parametrize("held", [9, 15, 40])
def test_a_stall_that_loses_no_frame_shifts_nothing(held):
    times = np.arange(200) / 30
    times[60 : 60 + held] = times[60 + held] - 0.002 * np.arange(held, 0, -1)
    assert count_periods(times).tolist() == list(range(200))


def test_declared_offsets_shift_cameras(project):
    shoot(project, stamped=False, cam2=list(range(3, 63)), top=[255, *ALL[:50]])
    sheet(project, offsets="cam2=3; top = -1")
    assert_aligned(project, cam2=[0, 1, 2], top=range(50, 60))


@pytest.mark.parametrize(
    ("cell", "message"),
    [("3", "`offsets` is '3'"), ("top=1.5", "`offsets` is"), ("Top=1", "Did you mean `top`")],
)
def test_bad_offsets_are_named(project, cell, message):
    sheet(project, offsets=cell)
    assert_excluded(project, message)


def test_a_rate_that_changes_gives_its_own_times_and_a_note(project):
    ticks = np.r_[4 * np.arange(30), 120 + 5 * np.arange(30)]
    for name in NAMES:
        film(project / f"day/{name}/0.mp4", ALL, rate=120, pts=ticks.tolist())
    recording = assert_aligned(project)
    np.testing.assert_allclose(step_times(recording), ticks / 120, atol=1e-6)
    (note,) = recording.notes
    assert "changes: 30 from about step 0, 24 from about step 30." in note


def test_pieces_are_joined_in_numeric_order_at_their_measured_lengths(project):
    for name in NAMES:
        for first, stop in ((0, 5), (5, 10), (10, 60)):
            film(project / f"day/{name}/{first}.mp4", range(first, stop))
    assert assert_aligned(project).notes == []
    (project / "day/cam2/5.mp4").unlink()
    assert_excluded(project, "cam2: A piece is missing")


@pytest.mark.parametrize(
    ("text", "cells", "first"),
    [
        ("start_frame,stop_frame,behavior\n40,50,rear", {"scored_camera": "cam2"}, 41),
        ("start_frame,stop_frame,behavior\n40,50,rear", {"scored_camera": "top"}, 40),
        ("start,stop,behavior\n4,5,rear", {"scored_camera": "cam2", "fps": "10"}, 41),
        (f"start,stop,behavior\n{41 / 30},{51 / 30},rear", {}, 41),
    ],
)
def test_labels_follow_the_scored_cameras_clock(project, text, cells, first):
    shoot(project, cam2=without(10))
    (project / "l.csv").write_text(text)
    sheet(project, labels="l.csv", **cells)
    plan = check_project(Project(project)).plan
    with chdir(project):
        bouts = timed_bouts(plan.recordings["day"], plan.annotations["day"])
        target = label_steps(bouts, step_times(plan.recordings["day"]), ["rear"])
    assert target.tolist() == [0 if first <= step < first + 10 else -1 for step in ALL]
    if cells.pop("scored_camera", None):
        sheet(project, labels="l.csv", **cells)
        assert_excluded(project, "`scored_camera`")


@pytest.mark.parametrize(("played", "scale"), [(30, 3), (15, 1)])
def test_times_scored_at_a_wrong_header_rate_become_true_ones(project, played, scale):
    rows = ["0.1,rear,START", "0.1,jump,POINT", "0.2,rear,STOP"]
    text = "FPS,Time,Behavior,Status\n" + "".join(f"{played},{row}\n" for row in rows)
    (project / "l.csv").write_text(text)
    sheet(project, labels="l.csv", fps="10")
    plan = check_project(Project(project)).plan
    with chdir(project):
        jump, rear = timed_bouts(plan.recordings["day"], plan.annotations["day"])
    assert (jump[:2], rear[:2]) == ((scale / 10,) * 2, (scale / 10, scale / 5))


def test_frames_past_a_trimmed_recording_give_no_bout(project):
    (project / "l.csv").write_text("start_frame,stop_frame,behavior\n3,9,a\n4,4,b\n7,9,c")
    sheet(project, labels="l.csv", fps="10", stop="6")
    plan = check_project(Project(project)).plan
    with chdir(project):
        bouts = timed_bouts(plan.recordings["day"], plan.annotations["day"])
    assert bouts == [(0.3, pytest.approx(0.6), "a"), (0.4, 0.4, "b")]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sets(st.integers(1, 398), max_size=12), st.sampled_from([25, 29.97, 120]), st.integers(0, 99)
)
def test_drops_are_found_through_jitter_rounding_and_late_stamps(lost, fps, seed):
    rng, seen = np.random.default_rng(seed), np.setdiff1d(np.arange(400), list(lost))
    times = seen + rng.uniform(-0.08, 0.08, len(seen))
    if not lost & set(range(195, 210)):
        times[np.searchsorted(seen, 200) + np.arange(3)] += 0.7, 0.45, 0.2
    assert count_periods((times / fps).round(3)).tolist() == seen.tolist()
