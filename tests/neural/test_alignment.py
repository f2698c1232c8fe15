from pathlib import Path

import numpy as np
import pytest
from relative import HERE

from ethosplat.errors import InputError
from ethosplat.project.neural import SignalFiles
from ethosplat.project.plan import Recording
from ethosplat.project.signals import align

FPS, FRAMES = 30, 3000
FILMED = np.arange(FRAMES) / FPS


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def theirs(time_s):
    return 40 + (1 + 3e-4) * time_s


def recording(frames=FRAMES, start=0, logged=None, header_fps=FPS, **runs):
    """A recording whose frames' times are kept beside its results. `runs` are by camera."""
    videos, kept = {}, {"steps": np.arange(frames) / FPS}
    for name, own in (runs or {"top": None}).items():
        steps = np.concatenate([np.arange(s, s + n) for s, _, n in own or [(0, 0, frames)]])
        videos[name] = {"files": ["v.mp4"], "frames": [len(steps)], "size": (8, 8), "stamps": []}
        videos[name] |= {"runs": own, "timestamps": None if logged is None else "t.csv"}
        kept |= {
            f"played {name}": (steps - steps[0]) / FPS
            if header_fps == FPS
            else np.arange(len(steps)) / header_fps,
            f"has rate {name}": True,
        }
        kept |= {} if logged is None else {f"logged {name}": logged + steps / FPS}
    fields = {
        "rig": "r",
        "calibration": "",
        "fps": FPS,
        "fps_from_sheet": header_fps != FPS,
        "chunk_steps": 99,
    }
    made = Recording(name="a", videos=videos, start=start, stop=frames, project=HERE, **fields)
    HERE.folder("a").mkdir(parents=True, exist_ok=True)
    np.savez(HERE.frame_times("a"), key=made.clock_key(), **kept)
    return made


def tie(made, span=(30, 150), camera=None, frames=None, **cells):
    """Align signals that last for `span`. Cells that are arrays are written as files."""
    files = {"signals": np.random.default_rng(0).uniform(*span, 2000), **cells}
    files |= {} if frames is None else {"video_sync": frames}
    for name, values in files.items():
        if not isinstance(values, str):
            title = "frame" if values is frames else "time"
            Path(f"{name}.csv").write_text("\n".join([title, *map(str, values)]))
            files[name] = f"{name}.csv"
    return align(made, SignalFiles(**files), camera).alignment


def frames_off(tied, start=0, frames=FRAMES):
    return np.abs(tied.signal_s - theirs(np.arange(start, frames) / FPS)).max() * FPS


def spoiled(pulses, rng, extra=0.03):
    kept = pulses[1:-1][rng.random(len(pulses) - 2) > 0.07]
    stray = rng.uniform(pulses[0], pulses[-1], round(extra * len(pulses)))
    return np.sort(np.r_[pulses[0], kept, stray, pulses[-1]])


def irregular(rng, seconds=100, gap=1):
    flashes = np.cumsum(rng.uniform(0.5, 1.5, 3 * seconds // gap)) * gap - 5
    return flashes[flashes < seconds + 5]


def within(flashes, frames=FRAMES):
    return flashes[(flashes > 0) & (flashes < (frames - 1) / FPS)]


def test_the_acquisition_clock_is_the_timestamps_and_ignores_start():
    assert np.allclose(tie(recording(start=90), (0, 100)).signal_s, FILMED[90:])
    unix, dropping = 1.7e9, [(0, 0, 500), (503, 500, FRAMES - 503)]
    tied = tie(recording(start=90, logged=unix, top=dropping), (unix - 50, unix + 400))
    assert np.abs(tied.signal_s - unix - FILMED[90:]).max() < 1e-5


def test_a_stated_offset_is_that_of_step_0():
    tied = tie(recording(start=90, logged=500), sync="40,5")
    assert np.allclose(tied.signal_s, 40.5 + FILMED[90:])
    slower = recording(start=2000, logged=500 + FILMED / 100, header_fps=120)
    assert np.allclose(tie(slower, sync="40").signal_s, 40 + 1.01 * FILMED[2000:])


def test_a_pause_that_the_sheets_rate_hides_is_refused():
    paused = recording(logged=500 + 20 * (FILMED > 50), header_fps=120)
    with pytest.raises(InputError, match=r"paused for 20\.0 s after step 1500"):
        tie(paused, (30, 170), sync="40")


@pytest.mark.parametrize(
    ("logged", "span", "message"),
    [
        (None, (0, 130), "lengths differ"),
        (None, (0, 80), "lengths differ"),
        (1.7e9, (0, 100), "different clocks"),
        (None, (0, 100e3), "count milliseconds"),
        (None, (0, 100 * 30e3), "count samples"),
    ],
)
def test_a_mismatch_without_pulses_is_named(logged, span, message):
    with pytest.raises(InputError, match=message):
        tie(recording(logged=logged), span)


def test_signals_that_end_early_and_events_in_milliseconds():
    with pytest.raises(InputError, match="only 30% of it has signals"):
        tie(recording(), (0, 70), sync="40")
    with pytest.raises(InputError, match="Give the events in seconds"):
        tie(recording(), sync="40", events=[50, 60e3, 70e3])


@pytest.mark.parametrize("seed", range(5))
def test_frame_pulses_that_are_missed_or_stray(seed):
    pulses = theirs(spoiled(FILMED, np.random.default_rng(seed)))
    tied = tie(recording(start=90), sync=pulses)
    assert frames_off(tied, 90) < 0.03 and abs(tied.drift - 3e-4) < 1e-6


@pytest.mark.parametrize("missed", [[1500], [500, 1000, 1500, 2000, 2500]])
def test_early_pulses_do_not_make_up_for_missed_ones(missed):
    pulses = np.delete(np.arange(-len(missed), FRAMES), missed) / FPS
    with pytest.raises(InputError, match=f"spans {FRAMES + len(missed):,} frames"):
        tie(recording(), sync=theirs(pulses))


def test_a_stray_pulse_does_not_make_up_for_a_missed_one():
    pulses = np.sort(np.append(np.delete(FILMED, 2250), 25.01))
    assert frames_off(tie(recording(), sync=theirs(pulses))) < 1e-3


def test_frame_pulses_with_dropped_frames_and_late_cameras():
    for header_fps in (FPS, 120):
        dropping = recording(header_fps=header_fps, top=[(0, 0, 500), (503, 500, FRAMES - 503)])
        for pulses in (FILMED, np.delete(FILMED, [500, 501, 502])):
            assert frames_off(tie(dropping, sync=theirs(pulses))) < 1e-3
    late = recording(top=None, side=[(3, 0, FRAMES)])
    with pytest.raises(InputError, match="Name the camera"):
        tie(late, sync=theirs(FILMED))
    assert frames_off(tie(late, sync=theirs(FILMED + 3 / FPS), video_sync="side")) < 1e-2


@pytest.mark.parametrize(
    ("pulses", "message"),
    [
        (np.arange(FRAMES + 4) / FPS, "spans 3,004 frames, but the videos span top 3,000"),
        (FILMED * 1000, "milliseconds"),
        (np.arange(FRAMES) * 1000, "samples, at about 30,000 Hz"),
        (np.arange(2 * FRAMES) / FPS / 2, "both edges"),
        (np.arange(100.0), "`video_sync`"),
    ],
)
def test_frame_pulses_that_do_not_fit(pulses, message):
    with pytest.raises(InputError, match=message):
        tie(recording(), sync=pulses)


@pytest.mark.parametrize("seed", range(8))
def test_sparse_pulses_that_are_missed_or_stray(seed):
    rng = np.random.default_rng(seed)
    flashes = irregular(rng, gap=1 + seed % 2 * 4)
    sync, seen = theirs(spoiled(flashes, rng)), within(spoiled(flashes, rng))
    logged = recording(start=90, logged=1.7e9)
    assert frames_off(tie(logged, sync=sync, video_sync=1.7e9 + seen), 90) < 0.1
    if seed % 2 == 0:
        assert frames_off(tie(recording(), sync=sync, frames=np.ceil(seen * FPS).astype(int))) < 0.2


def test_a_lamp_is_timed_by_the_frames_of_the_camera_that_saw_it():
    flashes = within(irregular(np.random.default_rng(0)))[1:]
    late, frames = (
        recording(top=None, side=[(3, 0, FRAMES)]),
        np.ceil(flashes * FPS).astype(int) - 3,
    )
    with pytest.raises(InputError, match="scored_camera"):
        tie(late, sync=theirs(flashes), frames=frames)
    assert frames_off(tie(late, camera="side", sync=theirs(flashes), frames=frames)) < 0.2


def test_two_pulses_and_a_whole_regular_train_are_enough():
    for flashes in (np.array([2.0, 97]), np.arange(5.0, 95)):
        assert frames_off(tie(recording(), sync=theirs(flashes), video_sync=flashes)) < 1e-3


@pytest.mark.parametrize("seed", range(4))
def test_a_running_regular_train_is_refused(seed):
    rng, flashes = np.random.default_rng(seed), np.arange(-9.5, 110)
    sync, seen = (spoiled(flashes, rng, 0) if seed else flashes[10:-10] for _ in range(2))
    with pytest.raises(InputError, match="ambiguous"):
        tie(recording(), sync=theirs(sync), video_sync=within(seen))


def test_sparse_pulses_that_do_not_fit():
    rng = np.random.default_rng(1)
    flashes = irregular(rng)
    for sync, seen, message in [
        (theirs(irregular(rng)), within(flashes), "different recordings"),
        (theirs(flashes + 0.2 * (flashes > 85)), within(flashes), r"not from 12\d\.\d to"),
        (1000 * theirs(flashes), within(flashes), "milliseconds"),
        (theirs(flashes), within(flashes) * FPS, "name their column `frame`"),
        (theirs(np.array([1, 1.5])), [1, 1.5], "uncertain by"),
        (theirs(flashes), [50], "two pulses or more"),
    ]:
        with pytest.raises(InputError, match=message):
            tie(recording(), sync=sync, video_sync=seen)


def test_a_jump_before_the_last_few_sparse_pulses_is_refused():
    flashes = np.array([2.0, 9, 21, 29, 42, 48, 59, 71, 84, 93])
    with pytest.raises(InputError, match=r"not from 111\.0 to"):
        tie(recording(), sync=theirs(flashes + 0.3 * (flashes > 80)), video_sync=flashes)


def test_unrelated_pulses_are_never_paired():
    rng, made = np.random.default_rng(2), recording()
    for gap in [1, 2, 5, 10, 20] * 8:
        with pytest.raises(InputError, match="do not match"):
            tie(made, sync=40 + irregular(rng, gap=gap), video_sync=within(irregular(rng, gap=gap)))


def test_frame_pulses_beside_timestamps_that_jitter():
    jitter = np.random.default_rng(0).gamma(2, 0.002, FRAMES)
    assert frames_off(tie(recording(logged=900 + jitter), sync=theirs(FILMED))) < 1e-3
