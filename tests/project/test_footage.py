"""Folders of stills, deep pixels, pieces, copies and sizes, as the check meets them."""

import re
import shutil
from contextlib import chdir
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import tifffile
from checking import NAMES, assert_aligned, assert_excluded, sheet
from relative import HERE
from small_inputs import encode, film, marked, numbered, ring, save_still

from ethosplat.checks.depths import depths_of
from ethosplat.checks.numbering import frame_numbers
from ethosplat.checks.project import check_project
from ethosplat.checks.swaps import _copies
from ethosplat.project.frames import read_steps
from ethosplat.project.paths import Project
from ethosplat.project.timing import step_times
from ethosplat.rig.anipose import write_anipose
from ethosplat.store.weights import save_weights
from ethosplat.video.pieces import in_order

STILLS = {
    "img{k:04}.png": "*.png",
    "{k}.jpg": "*.jpg",
    "Basler__4012__20240131_235000123_{k:04}.tiff": "*.tiff",
    "{fifth}.bmp": "*.bmp",
    "{unix_ms}.png": "*.png",
    "2024-01-31_{clock}.png": "*.png",
    "{chunk:06}/{within:06}.png": "*/*.png",
}


def save_stills(project, form="{k}.png", count=12, **lost):
    for name in NAMES:
        for k in sorted(set(range(count)) - set(lost.get(name, ()))):
            ms = 800 + round(k * 1000 / 30)
            file = form.format(
                k=k,
                fifth=5 * k,
                unix_ms=1_706_745_000_000 + ms,
                clock=f"10-05-{ms // 1000:02}_{ms % 1000:03}",
                chunk=k // 6,
                within=k % 6,
            )
            save_still(project / "stills" / name / file, marked(numbered(k), name))


@pytest.mark.slow
@pytest.mark.parametrize("form", STILLS)
def test_stills_need_a_rate_and_their_names_show_a_dropped_frame(project, form):
    save_stills(project, form, cam2=[3])
    videos = "stills/{camera}/" + STILLS[form]
    sheet(project, videos=videos)
    assert_excluded(project, "store no frame rate.*`fps`")
    sheet(project, videos=videos, fps="40")
    recording = assert_aligned(project, 12, cam2=[3])
    assert len(recording.videos["top"].files) == form.count("/") + 1


@pytest.mark.parametrize("fps", [25, 30])
@pytest.mark.parametrize(
    "form",
    [
        *("{unix:.6f}", "{unix}", "t{t:.3f}", "{at:%H%M%S}_{ms:03}", "{at:%H%M%S}_{ms}_cam1"),
        *(
            "{at:%y%m%d%H%M%S}{ms:03}",
            "{at:%F_%H-%M-%S}-{within:02}",
            "{saved:04}_{unix:.3f}",
            "{at:%F-%H%M%S}-{k:04}",
        ),
    ],
)
def test_stills_that_are_named_by_their_time(form, fps):
    for seen in ([*range(70)], [*range(20), *range(21, 70)]):
        files = []
        for saved, k in enumerate(seen):
            at = datetime(2024, 3, 4, 10, 5, 59) + timedelta(seconds=(t := k / fps))
            fields = {"unix": round(1_709_546_706 + t, 6), "ms": at.microsecond // 1000}
            files.append(
                Path(form.format(at=at, t=t, within=k % fps, saved=saved, k=k, **fields) + ".png")
            )
        assert in_order(files[::-1]) == files
        assert frame_numbers([files]).tolist() == seen


def test_a_still_that_every_camera_lacks_keeps_its_time(project):
    save_stills(project, **(lost := dict.fromkeys(NAMES, (4, 5)) | {"top": (0, 4, 5)}))
    sheet(project, videos="stills/{camera}/*.png", fps="40")
    assert step_times(assert_aligned(project, 12, **lost))[6] == 6 / 40


def test_stills_that_are_not_one_take_are_refused(project):
    save_stills(project, "take1_{k}.png", top=[11])
    sheet(project, videos="stills/{camera}/*.png", fps="40")
    assert_excluded(project, "unequal frame counts")
    (project / "stills/top/take1_11.png").touch()
    assert_excluded(project, "take1_11.png is empty")
    save_still(project / "stills/top/take1_11.png", numbered(11, (80, 48)))
    assert_excluded(project, "take1_11.png differs from the first frame in size")
    save_stills(project, "take1_{k}.png")
    save_still(project / "stills/top/take2_0.png", numbered(0))
    assert_excluded(project, "top: No number in the names runs through all the frames")


def test_stacks_are_pieces(project):
    for name in NAMES:
        for number, part in enumerate([range(5), range(5, 11), [11]]):
            images = np.stack([marked(numbered(k), name) for k in part])
            tifffile.imwrite(project / f"{name}_{number}.tif", images, photometric="rgb")
    sheet(project, videos="{camera}_*.tif", fps="40")
    assert_aligned(project, 12)


def film_deep(project, folder, white):
    for name in NAMES:
        images = [marked(numbered(k), name)[..., 1] / 255 * white for k in range(4)]
        path = project / folder / f"{name}.mkv"
        encode(path, np.uint16(images), "ffv1", "gray16le", "gray16le")


def whites(project, overrides=None):
    plan = check_project(Project(project), overrides).plan
    return {
        name: int(next(read_steps(recording, [1]))[0].rgb().max())
        for name, recording in plan.recordings.items()
    }


def test_a_rigs_recordings_share_one_white_and_a_model_keeps_it(project):
    rows = "".join(f"\n{name},box,{name}/{{camera}}.mkv" for name in ("good", "day"))
    (project / HERE.sheet).write_text("recording,rig,videos" + rows)
    film_deep(project, "good", 4095)
    film_deep(project, "day", 819)
    assert whites(project) == {"good": 255, "day": 51}
    plan = check_project(Project(project)).plan
    with chdir(project):
        info = {"bits": depths_of(plan.recordings.values()), "trained_on": {"good": [0, 2]}}
    info["settings"] = plan.config.frozen_settings("masks")
    save_weights(project / HERE.segmenter("default", "box"), {"w": np.ones(1)}, info)
    film_deep(project, "good", 819)
    assert whites(project) == {"good": 51, "day": 51}
    film_deep(project, "day", 65535)
    assert_excluded(project, *["uses 16 bits a pixel, but the model learned from 12"] * 4)
    anew = check_project(Project(project), {"model": {"name": "new"}}).excluded
    assert "uses 10 bits a pixel, but the rig's other recordings have 16" in anew["good"][0]
    del info["bits"]
    save_weights(project / HERE.segmenter("default", "box"), {"w": np.ones(1)}, info)
    assert (
        "learned from 16, so it would look black"
        in check_project(Project(project)).excluded["good"][0]
    )
    assert whites(project) == {"day": 255}


def test_pieces_named_by_their_time_cross_a_months_end(project):
    for name in NAMES:
        for number, time in enumerate(["31-01-2024_23-59-58", "01-02-2024_00-00-00"]):
            film(project / f"{name}_{time}.mp4", range(10 * number, 10 * number + 10))
    sheet(project, videos="{camera}_*.mp4", fps="5")
    assert_aligned(project, 20)
    sheet(project, videos="{camera}_*.mp4")
    assert_excluded(project, *["begin 2 s apart, but the first lasts 0.333333 s at 30 fps"] * 4)


def test_the_advice_on_a_lost_first_chapter_lines_the_cameras_up(project):
    for name, clip in zip(NAMES, (456, 12, 13, 900), strict=True):
        for chapter in (1, 2)[name == "top" :]:
            frames = range(10 * chapter - 10, 10 * chapter)
            film(project / f"day/{name}/GX{chapter:02}{clip:04}.MP4", frames)
    sheet(project, videos="day/{camera}/G*.mp4")
    assert_excluded(project, "the files end in `.MP4`")
    for offsets in ("", "top=0"):
        sheet(project, videos="day/{camera}/*.MP4", offsets=offsets)
        assert_excluded(project, "top begins with .*GX020900.MP4.* adding `top=10`")
    sheet(project, videos="day/{camera}/*.MP4", offsets="top=10")
    assert "chapter 2" in assert_aligned(project, 20, top=range(10)).notes[-1]


def test_the_advice_on_unequal_counts_lines_the_cameras_up(project):
    for seen, offsets, missing in ((range(8), "top=0", [8, 9]), (range(2, 10), "top=2", [0, 1])):
        film(project / "day/top/0.mp4", seen)
        sheet(project)
        assert_excluded(project, "`top=0` if all began together, or to `top=2` if all ended")
        sheet(project, offsets=offsets)
        assert_aligned(project, 10, top=missing)


def test_a_copy_is_no_other_camera_even_if_it_was_encoded_again(project):
    shutil.copy(project / "day/cam1/0.mp4", project / "day/top/0.mp4")
    assert_excluded(project, "videos of cam1, top show the same picture")
    images = [marked(numbered(k), "cam1/0.mp4") for k in range(10)]
    encode(project / "day/top/0.mp4", images, given="rgb24")
    assert_excluded(project, "videos of cam1, top show the same picture")


def test_views_of_a_plain_arena_are_copies_only_if_what_moves_matches():
    stacks = np.full((3, 8, 48, 64, 3), 228.0)
    for step in range(8):
        stacks[::2, step, 10:16, 6 * step + 8 : 6 * step + 14] = 206
        stacks[1, step, 30:36, 6 * step + 8 : 6 * step + 14] = 206
    stacks[..., :6, :] = 0
    stacks[2] += np.random.default_rng(0).normal(0, 1, stacks[2].shape)
    assert _copies("abc", stacks) == ["a", "c"]
    assert _copies("ac", stacks[::2, :1]) == ["a", "c"]
    assert _copies("ab", stacks[:2]) == _copies("ab", stacks[:2, :1]) == []


@pytest.mark.parametrize(
    ("calibrated", "advice"),
    [
        ((72, 48), ["`crop: [LEFT, 0]`"]),
        ((64, 56), ["`crop: [0, TOP]`"]),
        ((128, 96), ["`scale: 0.5`", "`crop: [LEFT, TOP]`"]),
        ((32, 24), ["`ffmpeg -i IN -vf crop=32:24:LEFT:TOP OUT`", "`scale: 2`"]),
        ((32, 48), ["`ffmpeg -i IN -vf crop=32:48:LEFT:TOP OUT`"]),
        ((60, 48), []),
        ((48, 64), []),
    ],
)
def test_only_what_gives_the_videos_size_is_advised(project, calibrated, advice):
    write_anipose(project / "c.toml", ring(NAMES, size=calibrated))
    assert re.findall("`.*?`", check_project(Project(project)).excluded["day"][0]) == advice


def test_advice_for_one_camera_names_it(project):
    film(project / "day/top/0.mp4", range(10), size=(128, 96))
    assert_excluded(project, "`scale: {top: 2}`")
