"""Faults that show only in the pictures, met by a model that was taught on sound video."""

import gc
import re
import shutil
import tracemalloc

import cv2
import numpy as np
import pytest
import torch
from lab import BRIEF, config, write_project
from relative import HERE
from small_project import pass_gates, run_early
from spoiling import empty_arena, frames_of, save, screened, tracked, with_ball

import ethosplat
from ethosplat.checks.project import check_project
from ethosplat.errors import RecordingError
from ethosplat.masks.distilled import DistilledSegmenter
from ethosplat.masks.masking import mask_steps
from ethosplat.masks.methods import open_segmenter
from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.project.plan import Plan
from ethosplat.splat.metrics import iou
from ethosplat.store.arrays import Store
from ethosplat.synthetic.studio import Studio
from ethosplat.track import motion

pytestmark = pytest.mark.xdist_group("taught")
RIG = dict(zip((c.name for c in Studio().calibrated), Studio().calibrated, strict=True))


@pytest.fixture(scope="module")
def sound(data):
    return frames_of(data / "mouse1", 43)


@pytest.fixture(scope="module")
def outlines(data):
    return frames_of(data / "truth/mouse1", 43)


@pytest.fixture
def centers(data):
    return np.load(data / "truth/mouse1/truth.npz")["center"]


@pytest.fixture
def lab(data, project, tmp_path, monkeypatch):
    """Write a recording `day` into a new project that has a copy of the model."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(project / "results/models", tmp_path / "results/models")

    def write(videos=None, rig=None, settings=None, **cells):
        save("day", videos or {})
        header, cells = ",".join(["recording,rig,videos", *cells]), map(str, cells.values())
        whole = config(data, **rig or {}) | {"splat": {"sample_steps": 24}} | (settings or {})
        write_project(tmp_path, whole, header, ",".join(["day,arena,day/{camera}.mp4", *cells]))

    shutil.copytree(project / "results/rigs", tmp_path / "results/rigs")
    return write


def misses(centers):
    day = ethosplat.open("results/day")
    return np.linalg.norm(day["center"] - centers[day.step], axis=1)


def reasons():
    day = ethosplat.open("results/day")
    return np.array(day.attrs["reasons"])[day["reason"]]


def test_two_late_cameras_are_named_and_the_offsets_repair_them(lab, sound, centers):
    late = {n: images[3:] if n in ("cam2", "cam4") else images[:40] for n, images in sound.items()}
    lab(late)
    (problem,) = screened("day")
    assert "cam2 began 3 frames late, cam4 began 3 frames late" in problem
    lab(offsets=re.search(r"`offsets` to `(.*?)`", problem)[1])
    tracked("day")
    used = ethosplat.open("results/day")["view_used"].sel(camera=["cam2", "cam4"])
    assert len(used) == 40 and not used[:3].any() and used[3:].mean() > 0.9
    assert misses(centers)[3:].max() < 10


def test_a_lag_of_a_second_is_not_taken_for_a_bump(lab, data):
    there = frames_of(data / "mouse1", 45)
    walks = {name: (images + images[-2:0:-1]) * 2 for name, images in there.items()}
    lab({name: images[16:] if name == "cam3" else images[:160] for name, images in walks.items()})
    assert "cam3 began 16 frames late" in screened("day")[0]


def test_frames_dropped_without_a_trace_are_named_with_the_row_that_leaves_them_out(lab, sound):
    walks = {name: (images[:30] + images[28:0:-1]) * 3 for name, images in sound.items()}
    del walks["cam3"][72:75]
    lab({name: images[:120] for name, images in walks.items()})
    (problem,) = screened("day")
    assert "cam3 is 3 frames ahead" in problem and "`offsets`" not in problem
    fix = re.search(r"`(day,cam3,(\d+),,exclude)`", problem)
    assert 40 <= int(fix[2]) <= 72
    HERE.fixes.write_text(EMPTY_FIXES + fix[1])
    assert screened("day") == []


@pytest.mark.parametrize("method", ["distilled", "import"])
def test_steps_with_a_second_animal_are_invalid(data, lab, sound, outlines, method):
    """It is white, which the rig has not learned, and is there for 20 steps."""
    videos, masks = ({name: [*images] for name, images in v.items()} for v in (sound, outlines))
    for name, images in frames_of(data / "truth/mouse2").items():
        for step, image in enumerate(images):
            videos[name][step], masks[name][step] = (
                np.maximum(layers[name][step], image) for layers in (videos, masks)
            )
    save("masks", masks)
    settings = {"masks": {"method": "import", "keyframes": 4}} if method == "import" else {}
    if settings:
        shutil.rmtree("results")
    lab(videos, settings=settings, masks="masks/{camera}.mp4")
    tracked("day")
    assert set(reasons()[:20]) == {"second animal"} and not reasons()[23:].any()


def test_a_rig_without_an_animal_blames_its_own_recordings(lab):
    shutil.rmtree("results")
    lab({name: [image] * 4 for name, image in empty_arena().items()})
    with pytest.raises(RecordingError, match="Found no animal") as error:
        screened("day")
    assert error.value.recordings == ["day"]


def test_swapped_videos_fail_the_check_if_the_animal_moves_and_the_screen_if_not(lab, sound):
    swapped = sound | {"cam1": sound["cam3"], "cam3": sound["cam1"]}
    lab(swapped)
    message = "cam1, cam3 are swapped: day/cam1.mp4 shows what cam3 should see"
    assert message in check_project(HERE).excluded["day"][0]
    lab({name: [images[30]] * 8 for name, images in swapped.items()})
    assert message in screened("day")[0]


@pytest.mark.parametrize(("first", "pixels"), [(0, 10), (25, 60)])
def test_a_bumped_camera_is_named_with_the_row_that_leaves_it_out(lab, sound, first, pixels):
    moved = [np.roll(image, (pixels, pixels), (0, 1)) for image in sound["cam3"][first:]]
    lab(sound | {"cam3": sound["cam3"][:first] + moved})
    (problem,) = screened("day")
    fix = re.search(r"^cam3 misses .* bumped, .* `(day,cam3,(\d*),,exclude)`", problem)
    assert first - 3 <= int(fix[2] or 0) <= first
    if first:
        HERE.fixes.write_text(EMPTY_FIXES + fix[1])
        assert screened("day") == []


def test_a_dropped_frame_a_hidden_animal_and_a_lookalike(lab, sound, outlines, centers):
    videos, empty = {name: list(images) for name, images in sound.items()}, empty_arena()
    for name, images in videos.items():
        images[20:30] = [empty[name]] * 10
    videos["cam2"][35] = None
    for step in range(20):  # A mirror image, a body's length away in one view.
        animal, image = outlines["cam3"][step][..., :1] > 127, videos["cam3"][step]
        shift = 2 * round(np.nonzero(animal)[1].mean()) - 640 + 150
        twin, alpha = (np.roll(layer[:, ::-1], shift, 1) for layer in (image, animal))
        videos["cam3"][step] = np.where(alpha & ~animal, twin, image)
    lab(videos)
    tracked("day")
    day, hidden = ethosplat.open("results/day"), np.arange(43) // 10 == 2
    assert (day["valid"] == ~hidden).all() and reasons()[hidden].all()
    assert day["center"][hidden].isnull().all() and misses(centers)[~hidden].max() < 10
    assert day["view_used"][34:37].sel(camera="cam2").values.tolist() == [True, False, True]
    np.testing.assert_allclose(day["time_s"], np.arange(43) / 15, atol=1e-4)
    assert Plan.load(HERE).recordings["day"].notes == ["cam2 has no frame for 1 of 43 steps (35)."]


def test_an_outvoted_view_is_asked_about_again(lab, sound, monkeypatch):
    lab(sound, settings={"masks": BRIEF["masks"] | {"sam2_budget": 100}}, start=9, stop=12)
    screened("day")
    segment = DistilledSegmenter.segment

    def misled(*arguments):
        masked = segment(*arguments)
        masked.logits[2] = np.roll(masked.logits[2][:, ::-1], 45, 0)
        return masked

    monkeypatch.setattr(DistilledSegmenter, "segment", misled)
    plan = Plan.load(HERE, HERE.candidates)
    segmenter = open_segmenter(plan.recordings["day"], plan.config, torch.device("cpu"))
    assert [bool(v.used[2]) for _, v in mask_steps(segmenter, range(9, 12))] == [False, True, False]


def test_resized_and_cut_videos_and_an_animal_that_leaves_their_view(lab, sound, outlines, centers):
    # Two cameras lose the animal at step 20, and a third has half of it.
    videos, crop = dict(sound), {}
    for name, margin in (("cam1", 95), ("cam2", 95), ("cam3", 0)):
        x = round(RIG[name].project(centers[20])[0] / 2) * 2
        left, right = (0, x - margin + 1) if x > 320 else (x + margin - 1, 640)
        left, right = left // 2 * 2, right // 2 * 2
        videos[name], crop[name] = [image[:, left:right] for image in sound[name]], [left, 0]
    videos["cam4"] = [cv2.resize(image, (480, 360), interpolation=3) for image in sound["cam4"]]
    lab(videos)
    problems = check_project(HERE).excluded["day"]
    assert len(problems) == 4 and "`scale: {cam4: 0.75}`" in problems[3]
    rig = {"crop": crop, "scale": {"cam4": 0.75}}
    lab(rig=rig, start=19, stop=22)
    tracked("day")
    step = ethosplat.open("results/day").sel(step=20)
    assert step["view_used"].values.tolist() == [False, False, True, True, True]
    assert 0.3 < (step["mask"].sel(camera="cam3") == 2).mean() < 0.7
    assert misses(centers).max() < 10
    HERE.fixes.write_text(EMPTY_FIXES + "day,cam6,20,21,exclude")
    tracked("day", screen=False)
    assert reasons()[1] == "too few views"


def test_an_all_white_mask_abstains_and_a_hand_is_flagged_and_never_learned(
    data, lab, sound, outlines, centers
):
    shutil.rmtree("results")
    masks, hand = {n: list(images) for n, images in outlines.items()}, np.r_[0:7, 36:43]
    for name, images in masks.items():
        for step in hand:
            images[step] = with_ball(images[step], RIG[name], centers[step] - 25, 38, (255,) * 3)
    masks["cam1"][20] = np.full_like(masks["cam1"][20], 255)
    save("masks", masks)
    settings = {"masks": {"method": "import", "keyframes": 9}}
    lab(sound, settings=settings, masks="masks/{camera}.mp4")
    tracked("day")
    assert set(reasons()[hand]) == {"implausible volume"} and not reasons()[7:36].any()
    assert not ethosplat.open("results/day")["view_used"][20, 0] and misses(centers)[20] < 10
    areas = (Store(HERE.rig_file("arena", "sample.zarr")).read("mask")[:, 1:] == 1).mean((1, 2, 3))
    assert areas.max() < 1.3 * np.median(areas)


def test_a_hand_seeds_no_prompt(sound, centers):
    stacks, hand = [], np.r_[0:7, 36:43]
    for name, images in sound.items():
        images = list(images)
        for step in hand:
            images[step] = with_ball(images[step], RIG[name], centers[step] - 30, 55, (70, 40, 30))
        stacks.append(
            np.stack([cv2.resize(image, (256, 192), interpolation=3) for image in images])
        )
    rows = {seed.row for seed in motion.moving_seeds(stacks, list(RIG.values()))}
    assert len(rows) > 20 and not rows & {*hand}


@pytest.mark.parametrize("action", ["click", "box"])
def test_a_click_or_box_gives_a_view_the_right_mask(
    lab, sound, outlines, centers, monkeypatch, action
):
    lab(sound, start=8, stop=13, settings={"chunk_steps": 10})
    tracked("day")
    right = ethosplat.open("results/day")["mask"].sel(camera="cam3").values == 1
    segment = DistilledSegmenter.segment

    def blind(*arguments):
        masked = segment(*arguments)
        masked.logits[2] = -9
        return masked

    monkeypatch.setattr(DistilledSegmenter, "segment", blind)
    x, y, width, height = cv2.boundingRect((outlines["cam3"][9][..., 0] > 127).astype(np.uint8))
    where = RIG["cam3"].project(centers[9]) if action == "click" else (x, y, x + width, y + height)
    HERE.fixes.write_text(
        EMPTY_FIXES + f"day,cam3,9,11,{action}," + ",".join(f"{v:.1f}" for v in where)
    )
    tracked("day", screen=False)
    view = ethosplat.open("results/day").sel(camera="cam3")
    assert view["view_used"].values.tolist() == [False, True, True, False, False]
    assert iou(view["mask"].values[1:3] == 1, right[1:3]) > 0.7


def test_memory_does_not_grow_with_the_steps_that_a_job_masks(lab, outlines):
    shutil.rmtree("results")
    small = {
        name: [image[::4, ::4] for image in images[:40]] * 10 for name, images in outlines.items()
    }
    save("masks", small)
    rig = {"scale": 0.25, "holdout": [], "ignore": ["cam2", "cam4", "cam5"]}
    settings = {"masks": {"method": "import", "keyframes": 4, "crop_size": 64}}
    lab(small, rig, settings, masks="masks/{camera}.mp4")
    pass_gates("check")
    run_early("calibrate/arena", "teach/arena")
    plan, peaks = Plan.load(HERE, HERE.candidates), []
    segmenter = open_segmenter(plan.recordings["day"], plan.config, torch.device("cpu"))
    for steps in (40, 400):
        tracemalloc.start()
        used = 0
        for masked, views in mask_steps(segmenter, range(steps)):
            used += views.used.all()
            if masked.step % 40 == 0:
                gc.collect()  # Python keeps thousands of spare tuples until then.
        assert used > 0.9 * steps
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
