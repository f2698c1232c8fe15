"""Fixes in a run's masks, and the command that shows them without a run."""

import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from bodies import masks_of
from PIL import Image
from typer.testing import CliRunner

from ethosplat.cli import app
from ethosplat.masks import corrections
from ethosplat.masks.masking import mask_steps
from ethosplat.masks.preview import stored_mask
from ethosplat.masks.rows import row_of, stacked
from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.project.frames import read_steps
from ethosplat.project.paths import Project
from ethosplat.project.prompts import Fix, Prompt
from ethosplat.rig.anipose import write_anipose
from ethosplat.rig.pinhole import ANIMAL
from ethosplat.splat.metrics import iou
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.files import write_json

DARK = 106  # half way from the filmed mouse's gray to the ground's


@pytest.fixture(autouse=True)
def begun(monkeypatch):
    """Stand in for SAM2, which takes the dark pixels. It lists what the tracker begins from."""
    starts = []

    def dark(rgb, size):
        gray = cv2.resize(rgb[..., 0], (size, size))
        return (gray > 0) & (gray < DARK)

    def predict(rgb, size, positive=(), box=None, negative=()):
        whole = dark(rgb, size)
        return np.stack([whole, ~whole, ~whole]), np.array([0.9, 0.1, 0.1])

    model = SimpleNamespace(
        size=256,
        encode=lambda rgb: rgb,
        predict=predict,
        restart=lambda: None,
        begin=lambda view, rgb, mask: starts.append(iou(dark(rgb, len(mask)), mask)),
        follow=lambda view, rgb, size: dark(rgb, size),
    )
    for name in ("Sam2Predictor", "Sam2Tracker"):
        monkeypatch.setattr(corrections, name, lambda *settings: model)
    return starts


def marked(filmed, view, start, stop, kind="click"):
    x, y = filmed.cameras[view].project(filmed.poses[start].center).round()
    box = Prompt(box=(x - 30, y - 30, x + 30, y + 30))
    prompt = box if kind == "box" else Prompt(positive=[(x, y)])
    return Fix(camera=filmed.cameras[view].name, start=start, stop=stop, prompt=prompt)


def overlaps(filmed, masked, cameras):
    truths = masks_of(filmed.poses[masked.step], masked.crop_cameras, cameras)
    return [iou(m == ANIMAL, t > 0) for m, t in zip(masked.masks, truths, strict=True)]


@pytest.mark.parametrize("kind", ["click", "box"])
def test_a_prompt_replaces_a_cameras_masks_for_its_stretch(filmed, segmenter, kind):
    masks = filmed.day.masks | {"cam2": filmed.day.masks["cam5"]}
    own = segmenter("import", masks=masks, fixes=[marked(filmed, 1, 4, 7, kind)])
    found = [masked for masked, _ in mask_steps(own, range(3, 8))]
    right = [overlaps(filmed, masked, filmed.cameras)[1] > 0.85 for masked in found]
    assert right == [False, True, True, True, False]
    ((alone, _),) = mask_steps(own, range(6, 7))
    assert np.array_equal(alone.masks, found[3].masks)


def test_a_prompt_goes_to_its_camera_in_a_subset(filmed, segmenter, with_cameras):
    masks = filmed.day.masks | {"cam4": filmed.day.masks["cam1"]}
    videos, fixes = with_cameras(2, 3, 4, 5).videos, [marked(filmed, 3, 0, 1)]
    own = segmenter("import", videos=videos, masks=masks, fixes=fixes)
    ((masked, _),) = mask_steps(own, range(1))
    assert min(overlaps(filmed, masked, own.cameras)) > 0.85


def test_prompts_in_two_cameras_find_an_animal_that_was_not_located(filmed, segmenter):
    own = segmenter("import", fixes=[marked(filmed, 0, 4, 5), marked(filmed, 2, 4, 5, "box")])
    own.find = lambda thumbnails: np.tile([np.nan, np.nan, 0], (len(thumbnails), 3, 1))
    (lost, _), (found, _) = mask_steps(own, range(3, 5))
    assert np.isnan(lost.crop_cameras.center).all()
    assert np.linalg.norm(found.crop_cameras.center - filmed.poses[4].center) < 10
    assert min(overlaps(filmed, found, filmed.cameras)) > 0.85


def test_the_tracker_begins_from_a_frame_and_its_own_mask(filmed, segmenter, begun, monkeypatch):
    monkeypatch.setattr(corrections, "TRACKER_WINDOW", 4)
    fixes = [marked(filmed, 1, 2, 14), Fix(camera="cam2", start=5, stop=8)]
    found = corrections.correct(segmenter("import", fixes=fixes), range(24))
    assert list(found) == [2, 3, 4, *range(8, 14)]
    assert len(begun) == 2 and min(begun) > 0.99


@pytest.fixture
def lab(filmed, tmp_path, monkeypatch):
    """A project that has never run."""
    for name in ("view_problems", "swap_problems"):
        monkeypatch.setattr(f"ethosplat.checks.project.{name}", lambda *arguments: [])
    project = Project(tmp_path)
    shutil.copytree(filmed.day.project / "videos", project / "videos")
    write_anipose(project / "c.toml", filmed.cameras)
    project.config.parent.mkdir()
    project.config.write_text("rigs: {box: {calibration: c.toml, units: mm}}")
    project.sheet.write_text("recording,rig,videos\nday,box,videos/{camera}.mkv")
    return project


@pytest.fixture
def ran(lab, filmed, segmenter):
    """The same with the masks of its first six steps."""
    day = filmed.day.model_copy(update={"project": lab})
    write_json(lab.manifest("day"), day.model_dump(mode="json"))
    shutil.copytree(filmed.day.project.results / "rigs", lab.results / "rigs")
    steps = mask_steps(segmenter("import"), range(6))
    rows = stacked([row_of(*step, np.array([0, 0, 1])) for step in steps])
    writer = StoreWriter(lab.store("day", "masks"), range(6))
    writer.append(**{name: rows[name] for name in ("mask", "viewmat", "intrinsics")})
    writer.finish()
    return day


def fix(project, words):
    base = ["fix", "day", "-d", str(project.root), "--camera", "cam2", "--step", "4"]
    return CliRunner().invoke(app, [*base, *words.split()])


def tiles(done):
    """Cut the picture whose path was printed into its tiles, without the white ones."""
    assert done.exit_code == 0, done.exception
    image = np.asarray(Image.open(done.stdout.strip())).astype(int)
    rows, columns = (range(0, side, 516) for side in image.shape[:2])
    cut = [image[y : y + 512, x : x + 512] for y in rows for x in columns]
    return [tile for tile in cut if tile.min() < 255]


def test_points_are_tried_and_added_before_any_run(lab, filmed):
    ((x, y),) = marked(filmed, 1, 4, 5).prompt.positive
    words = f"--click {x:g},{y:g} --avoid {x - 30:g},{y - 30:g} --stop 9"
    _, close = tiles(tried := fix(lab, words))
    red, green, blue = close.transpose(2, 0, 1)
    assert iou(green > red + 15, (blue < DARK + 20) & (np.arange(512) < 490)[:, None]) > 0.8
    assert (red > green + 100).sum() > 20  # The point to avoid.
    assert "--add" in tried.stderr and not lab.fixes.exists()

    assert "Added" in fix(lab, f"{words} --add").stderr
    rows = f"day,cam2,4,9,click,{x:g},{y:g},,\nday,cam2,4,9,avoid,{x - 30:g},{y - 30:g},,\n"
    assert "already" in fix(lab, f"{words} --add").stderr
    assert lab.fixes.read_text() == EMPTY_FIXES + rows
    _, saved, *later = tiles(fix(lab, "--later 2"))
    assert np.array_equal(saved, close) and len(later) == 2


def test_the_stored_mask_is_shown_where_it_lies_in_the_frame(ran, filmed):
    ((_, truth),) = read_steps(filmed.day, [4], 1, ["cam2"], with_masks=True)
    pixels = np.dstack(np.meshgrid(*map(np.arange, truth.size)))
    assert iou(stored_mask(ran, "cam2", 4).at(pixels), truth.rgb()[..., 0] > 127) > 0.9
    assert stored_mask(ran, "cam2", 6) is None
    assert len(tiles(fix(ran.project, ""))) == 2
    _, present, _ = tiles(fix(ran.project, "--box 1,1,250,190"))
    assert (present[..., 2] > present[..., 0] + 15).sum() > 1000


def test_other_fixes_of_the_same_steps_are_named(ran):
    rows = "day,cam2,2,9,box,1,1,250,190\nday,cam2,6,20,box,1,1,250,190"
    ran.project.fixes.write_text(EMPTY_FIXES + rows)
    assert "The fix from step 2 reaches it" in fix(ran.project, "").stderr
    assert "Steps 6 to 8 go to the fix from step 6" in fix(ran.project, "--step 2").stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--click 5", "--click is '5'. Give whole pixels, as x,y."),
        ("--click 500,5 --add", "--click 500,5: it lies outside the 256x192 pixels"),
        ("--click 5,5 --stop 8 --add", "line 2 and --click 5,5: the prompt for cam2 at step 4"),
        ("--step 5 --avoid 5,5 --add", "says only what to avoid"),
        ("--add", "go with a --click"),
        ("--step 5 --click 5,5 --later 2", "--later shows a stretch"),
        ("--step 24", "day has steps 0 to 23"),
        ("--step 20", "no frame at step 20, or it is excluded"),
        ("--camera cam9", "no input camera `cam9`"),
        ("-o a.jpg", "End it with .png"),
    ],
)
def test_a_wrong_command_changes_nothing(lab, filmed, words, message):
    write_json(lab.manifest("day"), filmed.day.model_dump(mode="json"))
    lab.fixes.write_text(text := EMPTY_FIXES + "day,cam2,4,9,click,1,1\nday,,20,21,exclude")
    assert message in str(fix(lab, words).exception)
    assert lab.fixes.read_text() == text and not lab.work.exists()
