"""Files of timestamps, as acquisition programs and spreadsheets write them."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from checking import NAMES, assert_aligned, assert_excluded, day, sheet
from scipy.io import savemat
from small_inputs import film

from ethosplat.checks.project import check_project
from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.project.timestamps import read_log, read_pieces
from ethosplat.project.timing import step_times

SEEN = np.delete(np.arange(70), 20)
EVE = datetime(2024, 1, 31, 23, 59, 59)


def at(t, form):
    return (EVE + timedelta(seconds=t)).strftime(form)


def comma(value):
    return f"{value:.4f}".replace(".", ",")


def flir(t):
    return int(t + 127) % 128 << 25 | round(t % 1 * 8000) << 12


# The lines above the table, and the line of frame k, which was taken at t seconds.
FORMS = {
    "Bonsai": ("", lambda k, t: at(t, "%Y-%m-%dT%H:%M:%S.%f0+01:00")),
    "Bonsai, titled": ("Value.X,Timestamp", lambda k, t: f"{k % 7}.5,{at(t, '%FT%T.%f0Z')}"),
    "Bonsai, spaced": ("", lambda k, t: f"True {k} {at(t, '%FT%T.%f0-05:00')} "),
    "Bonsai, time of day": ("", lambda k, t: f"{(86_399 + t) % 86_400 * 1000:.4f}"),
    "Harp": (
        "Seconds,Value.ChunkData.FrameID,Value.ChunkData.Timestamp",
        lambda k, t: f"{3.8e9 + t:.6f},{round(t * 30) + 511},{round(t * 1e9) + 7 * 10**12}",
    ),
    "FLIR's stamp": ("", lambda k, t: f"{flir(t)} {k + 90}"),
    "32 bits": ("frame,time_us", lambda k, t: f"{k},{(round(t * 1e6) - 10**6) % 2**32}"),
    "Miniscope": (
        "Frame Number,Time Stamp (ms),Buffer Index",
        lambda k, t: f"{k},{t * 1e3 - 12:.0f},0",
    ),
    "Miniscope V3": (
        "camNum\tframeNum\tsysClock\tbuffer",
        lambda k, t: f"0\t{k + 1}\t{t * 1e3 if k else 9_131_005:.0f}\t1",
    ),
    "campy": ("# frameNumber,timestamp (s)", lambda k, t: f"{k + 1},{t:1.4e}"),
    "FreeMoCap": (",0", lambda k, t: f"{k},{t * 1e9 + 5e13}"),
    "skellycam": (
        "recording_frame_number,timestamp.from_recording_start.sec,from_previous.frame_duration.ms",
        lambda k, t: f"{k},{t},{33.3 if k else ''}",
    ),
    "raspivid": ("# timecode format v2", lambda k, t: f"{t * 1e3:.3f}"),
    "Unix milliseconds": ("", lambda k, t: f"{1.7e12 + t * 1e3:.0f}"),
    "number and time": ("", lambda k, t: f"{k},{t * 1e3:.0f}"),
    "time and number": ("", lambda k, t: f"{t * 1e3:.0f},{k}"),
    "decimal commas": ("", lambda k, t: comma(t)),
    "trimmed commas": ("", lambda k, t: comma(t * 1e3).rstrip("0").rstrip(",")),
    "titled commas": ("Zeit", lambda k, t: comma(t)),
    "semicolons": ("Maus 7\n\nBild;Zeit", lambda k, t: f"{k};{comma(t)}"),
    "quoted commas": ("frame,time", lambda k, t: f'{k},"{comma(t)}"'),
    "thousands": ("frame\tTime (ms)", lambda k, t: f"{k}\t{t * 1e3:,.0f}"),
    "day first": ("", lambda k, t: at(t, "%d.%m.%Y %H:%M:%S,%f")),
    "month first": ("n,When", lambda k, t: f"{k},{at(t, '%m/%d/%Y %I:%M:%S.%f %p')}"),
    "date and time apart": ("Date;Time", lambda k, t: at(t, "%d/%m/%Y;%H:%M:%S.%f")),
    "digits alone": ("", lambda k, t: at(t + 5e-4, "%Y%m%d%H%M%S.%f")[:-3]),
    "no point either": ("", lambda k, t: at(t + 5e-4, "%Y%m%d%H%M%S%f")[:-3]),
    "a time as a number": ("time", lambda k, t: f"{float(at(t, '%H%M%S.%f'))}"),
    "and grouped": ("frame\ttime", lambda k, t: f"{k}\t{float(at(t, '%H%M%S.%f')):,}"),
    "an underscore": ("", lambda k, t: at(t, "%Y%m%d_%H%M%S.%f")),
    "two underscores": ("frame,time", lambda k, t: f"{k},{at(t, '%Y%m%d_%H%M%S_%f')}"),
    "dashes": ("", lambda k, t: at(t, "%Y-%m-%d_%H-%M-%S.%f")),
    "unpadded after a colon": ("", lambda k, t: f"10:05:{int(t):02}:{t % 1 * 1e3:.0f}"),
    "seconds that pass 60": ("", lambda k, t: f"{100_559 + t:.4f}"),
    "a preamble": ("Camera,top\nfps,30\nframe,timestamp", lambda k, t: f"{k},{t}"),
    "a rare remark": ("timestamp,note", lambda k, t: f"{t}" + ",door" * (k == 3)),
    "a date above": ("2024-01-31 10:05:06\ntimestamp", lambda k, t: f"{t}"),
    "a timecode beside": ("timecode,t", lambda k, t: f"00:00:{k // 30:02}:{k % 30:02},{t}"),
    "a computed time beside": (
        "frame,time,camera_time",
        lambda k, t: f"{k},{k / 30},{t * 1e9 + 5e12:.0f}",
    ),
    "two clocks": (
        "host_time,camera_time",
        lambda k, t: f"{t + 0.02 * (k % 3 == 1):.5f},{t * 1e9:.0f}",
    ),
}


def read(*files):
    return read_log(files, read_pieces(files), len(SEEN), 30, None).times


def write(path, title, lines):
    path.write_text("\n".join([title, *lines]) + "\n")
    return path


@pytest.mark.parametrize("form", FORMS)
def test_text_gives_the_times_that_were_logged(tmp_path, form):
    title, line = FORMS[form]
    times = read(write(tmp_path / "t.csv", title, map(line, range(70), (SEEN / 30).tolist())))
    np.testing.assert_allclose(times - times[0], SEEN / 30, atol=6e-4)


def test_arrays_give_the_times_that_were_logged(tmp_path):
    times, numbers = 5 + SEEN / 30, np.arange(len(SEEN))
    np.save(tmp_path / "a.npy", times * 1e9)
    np.save(tmp_path / "b.npy", np.column_stack([numbers, times]))
    np.save(tmp_path / "c.npy", np.rec.fromarrays([numbers, times], names="frame,time"))
    np.savez(tmp_path / "d.npz", frame_number=SEEN, frame_time=times, imgshape=[48, 64])
    savemat(tmp_path / "e.mat", {"frameNumber": numbers + 1, "timeStamp": times})
    np.save(tmp_path / "f.npy", spans := (times * 1e9).astype("timedelta64[ns]"))
    np.save(tmp_path / "g.npy", np.datetime64("1970-01-01") + spans)
    for file in tmp_path.iterdir():
        np.testing.assert_allclose(read(file), times)


@pytest.mark.parametrize("suffix", ["mat", "npz"])
def test_a_damaged_array_is_named(tmp_path, suffix):
    savemat(tmp_path / "t.mat", {"t": SEEN / 30}, do_compression=True)
    np.savez_compressed(tmp_path / "t.npz", t=SEEN / 30)
    whole = (path := tmp_path / f"t.{suffix}").read_bytes()
    for damaged in (whole[:250], *(whole[:k] + bytes(20) + whole[k + 20 :] for k in (140, 200))):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=rf"t\.{suffix} cannot be read as numbers"):
            read(path)


@pytest.mark.parametrize(
    ("title", "line", "message"),
    [
        ("frame,time", lambda k, t: f"{k},{t:.1f}", "unrounded"),
        ("", lambda k, t: f"{k},{at(t, '%FT%T')}", "unrounded"),
        ("frame,time", lambda k, t: f"{k},{t % 1.5:.4f}", "timestamp 45 is"),
        ("frame,time", lambda k, t: f"{k},{'' if k == 9 else t}", "timestamp 10 is"),
        ("", lambda k, t: f"00:00:{k // 30:02}:{k % 30:02}", "timecode .* only counts frames"),
        ("frame", lambda k, t: f"{k}", "no column of times"),
        ("", lambda k, t: "none", "no column of times"),
        ("", lambda k, t: "", "no column of times"),
    ],
)
def test_what_gives_no_times_is_named(tmp_path, title, line, message):
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        read(write(tmp_path / "t.csv", title, map(line, range(70), (SEEN / 30).tolist())))


def shoot(project, **seen):
    """Film 40 instants with no timestamps in the videos, and return those that each camera saw."""
    seen = {name: seen.get(name, range(40)) for name in NAMES}
    for name, own in seen.items():
        film(project / f"day/{name}/0.mp4", own)
    return seen


LOSSY = [*range(7), *range(8, 40)]


@pytest.mark.parametrize("layout", ["a row each", "a column each", "pieces"])
def test_one_file_for_all_cameras_and_several_for_one(project, layout):
    seen = shoot(project, cam2=LOSSY)
    if layout == "a row each":
        rows = (f"{name},{k / 25}" for k in range(40) for name in NAMES if k in seen[name])
        write(project / "t.csv", "camera,time\n,s", rows)
    elif layout == "a column each":
        rows = (",".join(f"{k / 25}" * (k in seen[name]) for name in NAMES) for k in range(40))
        write(project / "t.csv", ",".join(f"{name}_time" for name in NAMES), rows)
    for name, own in seen.items():
        for number, part in enumerate(np.split(own, [5, 30])):
            np.savez(project / f"{name}-{number:06}.npz", frame_number=part, frame_time=part / 25)
    sheet(project, timestamps="{camera}-*.npz" if layout == "pieces" else "t.csv")
    recording = assert_aligned(project, 40, cam2=[7])
    np.testing.assert_allclose(step_times(recording), np.arange(40) / 25, atol=1e-6)


def test_a_port_in_one_cameras_file_is_no_other_camera(project):
    for name, own in shoot(project, cam2=LOSSY).items():
        write(project / f"{name}.csv", "timestamp,port", (f"{k / 30},{k % 2}" for k in own))
    sheet(project, timestamps="{camera}.csv")
    assert_aligned(project, 40, cam2=[7])


def test_caliscope_has_matched_the_frames_of_its_ports(project):
    seen = shoot(project, cam2=LOSSY[1:])
    jitter = np.random.default_rng(0).uniform(0, 0.9, (40, 11))
    ports = {1: "cam1", 2: "cam2", 10: "cam10", 0: "top"}
    rows = [
        f"{k + 135},{port},{k},{(k + jitter[k, port]) / 30}"
        for k in range(40)
        for port, name in ports.items()
        if k in seen[name]
    ]
    write(project / "t.csv", "sync_index,port,frame_index,frame_time", rows)
    for folder in ("day", "good"):
        (project / folder / "top").rename(project / folder / "port_0")
    (project / "c.toml").write_text((project / "c.toml").read_text().replace('"top"', '"port_0"'))
    sheet(project, timestamps="t.csv")
    frames = day(project).frames_at(range(40), ["cam1", "cam2"])
    assert frames.T.tolist() == [list(range(40)), [-1, *range(6), -1, *range(6, 38)]]
    shifted = [row.replace(",10,", ",3,", 1) if row.split(",")[1] == "10" else row for row in rows]
    write(project / "t.csv", "sync_index,port,frame_index,frame_time", shifted)
    assert_excluded(project, "logs the cameras 0, 1, 2, 3, and it is unclear which is cam10")


def test_a_cameras_own_count_finds_drops_that_the_computers_clock_hides(project):
    seen, rng = shoot(project, cam2=LOSSY), np.random.default_rng(0)
    for name, own in seen.items():
        rows = (f"{k + len(name)},{(k + rng.uniform(0, 0.9) * (k % 39 > 0)) / 30}" for k in own)
        write(project / f"{name}.csv", "FrameID,Timestamp", rows)
    sheet(project, timestamps="{camera}.csv")
    assert_aligned(project, 40, cam2=[7])


def test_freemocap_has_matched_frames_by_repeating_and_skipping_them(project):
    shoot(project)
    for name, rate in zip(NAMES, (30, 28, 33, 30.5), strict=True):
        np.save(project / f"{name}.npy", (np.arange(40) / 30 * rate).round() / rate * 1e9)
    sheet(project, timestamps="{camera}.npy", fps="30")
    assert_aligned(project, 40)


def test_a_unit_that_nothing_shows_is_asked_for_and_one_that_is_shown_beats_the_header(project):
    for name in NAMES:
        film(project / f"day/{name}.h264", range(10))
        write(project / f"{name}.txt", "", (f"{k * 10**7 // 30}" for k in range(10)))
        write(project / f"{name}.csv", "Time Stamp (ms)", (f"{k * 100}" for k in range(10)))
    sheet(project, videos="day/{camera}.h264", timestamps="{camera}.txt")
    assert_excluded(project, *["suggest 3 frames a second, and neither .* unit"] * 4)
    for videos in ("day/{camera}.h264", "day/{camera}/0.mp4"):
        sheet(project, videos=videos, timestamps="{camera}.csv")
        assert assert_aligned(project, 10).fps == 10


def test_a_pause_of_all_cameras_is_timed_and_told(project):
    times = np.arange(10) / 30 + 3600 * (np.arange(10) > 4)
    np.savetxt(project / "t.txt", times)
    sheet(project, timestamps="t.txt")
    recording = assert_aligned(project, 10)
    np.testing.assert_allclose(step_times(recording), times)
    assert "pause after step 4, and for 3600 s" in recording.notes[0]
    # The report would fail on so many time bins.
    (problem,) = check_project(Project(project), {"measures": {"bin_s": 10}}).fatal
    assert "Make them 19 s or longer" in problem
