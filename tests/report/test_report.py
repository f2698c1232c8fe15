import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from browsing import browser_page
from PIL import Image
from small_project import FPS, SCRIPTS, acted, run_script, schedule, write_plan, write_store
from typer.testing import CliRunner

from ethosplat.behavior.similar import Timeline, write_index
from ethosplat.cli import app
from ethosplat.io.labels import Bout
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.report.figures import drawing
from ethosplat.report.figures.pictures import most_active_rows
from ethosplat.report.figures.plots import plot_ethogram, plot_track
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.store import paths
from ethosplat.store.arrays import Store
from ethosplat.store.files import read_json, write_json
from ethosplat.store.schema import NOT_FOUND, REASONS
from ethosplat.store.weights import save_weights
from ethosplat.video.probe import probe
from ethosplat.video.writer import MovieWriter

START, STEPS, SIDE, EXTENT_MM = 4, 16, 256, 150
INPUTS, HELD_OUT = ["b", "c", "d"], "a"
MARKUP, FORMULA = "<b>x</b>$_{", "=1+1"
CLASSIFIER = {"behaviors": [FORMULA, MARKUP], "supervised": True}
VALIDATION = {"left_out": "animals", "confusion": [[9, 1], [0, 10]], "recordings": ["good"]}
VALIDATION |= {"f1": [0.5, None], "reliability": [[20, 18, 19]], "calibration_error": 0.05}
VALIDATION |= {"behaviors": CLASSIFIER["behaviors"], "recall": [0.9, 1], "precision": [1, None]}
COPIES = {"b1": MARKUP, "c1": FORMULA, "c2": FORMULA}
# A dark rod along the body's x, with a blue head.
ANIMAL = {
    "means": np.linspace([-25, 0, 0], [25, 0, 0], 6),
    "quats": np.tile([1.0, 0, 0, 0], (6, 1)),
    "scales": np.full((6, 3), 6.0),
    "opacities": np.ones(6),
    "colors": np.array([[0.1, 0.1, 0.1]] * 5 + [[0, 0, 1]]),
}


def camera(name, azimuth):
    forward = -np.array([0.6 * np.cos(azimuth), 0.6 * np.sin(azimuth), 0.8])
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
    matrix = np.array([[500, 0, SIDE / 2 - 0.5], [0, 500, SIDE / 2 - 0.5], [0, 0, 1]])
    rotation = np.stack([right, np.cross(forward, right), forward])
    return Camera(name, matrix, np.zeros(5), rotation, np.array([0, 0, 600.0]))


def pose(step):
    cos, sin = np.cos(0.2 * step), np.sin(0.2 * step)
    return np.array([[cos, -sin, 0, 2 * step - 20], [sin, cos, 0, 10], [0, 0, 1, 12], [0, 0, 0, 1]])


def film(cameras):
    videos = {}
    for c in cameras:
        viewmat, intrinsics, path = np.eye(4), c.matrix.copy(), Path(f"{c.name}.mp4")
        viewmat[:3] = np.column_stack([c.rotation, c.translation])
        intrinsics[:2, 2] += 0.5
        with MovieWriter(path, FPS, keyframe_every=5) as movie:
            for step in range(START + STEPS):
                view = (viewmat @ pose(step))[None], intrinsics[None]
                rgb, alpha = render(Gaussians.from_arrays(ANIMAL), *view, SIDE, SIDE)
                image = 255 * rgb.numpy() + (1 - alpha.numpy()[..., None]) * drawing.BACKDROP
                movie.write(image[0].astype(np.uint8))
        videos[c.name] = {
            "files": [path],
            "frames": [START + STEPS],
            "size": (SIDE, SIDE),
            "stamps": [],
        }
    return videos


def write_results(name, cameras, valid):
    steps = range(START, START + STEPS)
    poses = np.stack([pose(step) for step in steps])
    views = [pinhole.aim(cameras, center, EXTENT_MM, 96) for center in poses[:, :3, 3]]
    viewmats, intrinsics = map(np.stack, zip(*views, strict=True))
    mask = [
        render(Gaussians.from_arrays(ANIMAL), viewmat @ body, matrix, 96, 96)[1].numpy() > 0.5
        for viewmat, matrix, body in zip(viewmats, intrinsics, poses, strict=True)
    ]
    for unknown in (poses, viewmats, intrinsics):
        unknown[~valid] = np.nan
    masks = {
        "mask": np.stack(mask) & valid[:, None, None, None],
        "crop_center": poses[:, :3, 3],
        "shape_summary": np.tile(np.r_[0, 0, 0, 99 * np.eye(3).ravel(), np.zeros(8)], (STEPS, 1)),
        "viewmat": viewmats,
        "intrinsics": intrinsics,
        "agreement": np.where(np.arange(STEPS) == 2, 0.7, 0.9)[:, None].repeat(3, 1),
        "view_used": valid[:, None] & [True, True, False],
    }
    write_store(name, "masks", steps, masks, extent_mm=EXTENT_MM)
    track, embedding = acted(schedule(STEPS, 0), 0, valid)
    write_store(name, "embedding", steps, {"embedding": embedding})
    track |= {
        "reason": NOT_FOUND * ~valid,
        "body_to_world": poses,
        "floor_position": poses[:, :3, 3],
        "heading_confidence": np.ones(STEPS),
    }
    write_store(name, "track", steps, track, reasons=REASONS, world_to_floor=np.eye(4).tolist())
    splats = {key: np.stack([values] * STEPS) for key, values in ANIMAL.items()}
    write_store(name, "splats", steps, splats, extent_mm=EXTENT_MM)
    behavior = dict.fromkeys(["behavior", "motif"], np.where(valid, np.arange(STEPS) // 8, -1))
    behavior["confidence"] = np.where(valid, 0.8, np.nan)
    write_store(name, "behavior", steps, behavior, **CLASSIFIER, motifs=2, features="embedding")
    timeline = Timeline(track["time_s"], behavior["behavior"])
    write_index(name, embedding, timeline, START, CLASSIFIER["behaviors"])
    scores = dict.fromkeys(["l1", "hull_l1", "psnr", "ssim"]) | {"images": 2}
    scores["hull_iou"] = 0.35
    ious = {"a": 0.4, "b": 0.8, "c": 0.9, "d": None} if valid.any() else {}
    metrics = {
        "steps": STEPS,
        "valid_share": valid.mean(),
        "invalid": {REASONS[NOT_FOUND]: int((~valid).sum())},
        "input_cameras": INPUTS,
        "voting_share": {"b": 1, "c": 1, "d": 0},
        "scored_steps": [18, 19] if valid.any() else [],
        "scored_steps_unseen": True,
        "cameras": {n: scores | {"held_out": n == HELD_OUT, "iou": v} for n, v in ious.items()},
    }
    write_json(paths.recording_file(name, "metrics.json"), metrics)
    write_json(paths.screening(name), {"miss_mm": {"b": 1.23, "c": 0.5, "d": None}})


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        cameras = [camera(name, 1.7 * number) for number, name in enumerate([HELD_OUT, *INPUTS])]
        write_json(paths.rig_file("box", "cameras.json"), {c.name: c.to_dict() for c in cameras})
        fields = {"videos": film(cameras), "holdout": [HELD_OUT], "start": START}
        fields["notes"] = ["The frame rate changes"]
        valid = {"good": np.arange(STEPS) // 4 != 2, "lost": np.zeros(STEPS, bool)}
        groups = COPIES | {"good": MARKUP}
        write_plan(
            dict.fromkeys([*valid, *COPIES], fields | {"stop": START + STEPS}),
            {n: {"metadata": {MARKUP: g}, "animal": f"={n}{MARKUP}"} for n, g in groups.items()},
            excluded={"broken": [f"{MARKUP} is missing."]},
            model={"recordings": ["good", "lost"]},
        )
        for name in valid:
            write_results(name, cameras[1:], valid[name])
            run_script("pictures", recording=name)
        for name in COPIES:
            shutil.copytree(paths.RESULTS / "good", paths.RESULTS / name)
        write_json(paths.ADMITTED, {"recordings": dict.fromkeys([*valid, *COPIES])})
        trained = {"trained_on": {"good": [4, 14]}, "settings": {"splat.iterations": 7}}
        save_weights(paths.model_file("default", "splat.safetensors"), {}, trained)
        save_weights(paths.segmenter("default", "box"), {}, {})
        save_weights(paths.model_file("default", "basis.safetensors"), {}, {"basis": "shipped"})
        for digest in ("old", "new"):
            info = CLASSIFIER | trained | {"notes": [f"{digest} note"]}
            info["settings"] = {"behavior.window_s": 0.6}
            save_weights(paths.classifier("default", digest), {}, info)
        scores = {"embedding": 0.951, "motion": 0.642, "hull": 0.97}
        results = [VALIDATION | {"features": k, "macro_f1": f1} for k, f1 in scores.items()]
        write_json(paths.validation("v"), results)
        run_script("gallery", digest="g")
        run_script("report", classifier="new", validation="v", gallery="g")
    return folder / paths.RESULTS


def tiles(path):
    """Cut a sheet into (rows, columns, side, side, 3), without the captions."""
    image, pitch = np.pad(Image.open(path), [(0, 4), (0, 4), (0, 0)]).astype(int), drawing.TILE + 4
    grid = image.reshape(-1, pitch, image.shape[1] // pitch, pitch, 3).swapaxes(1, 2)
    return grid[:, :, 36 : drawing.TILE - 36, 36 : drawing.TILE - 36]


def place(tile, color, tolerance=40):
    """Return the pixels of about that color, relative to the tile's center."""
    return np.argwhere(np.abs(tile - color).max(axis=-1) < tolerance) - len(tile) / 2


def test_renders_match_the_video_in_every_camera(results):
    grid = tiles(results / "good/report/renders.png")
    real, rendered = grid[0::2], grid[1::2]
    assert real.shape[:2] == (3, 4)
    assert np.abs(real - rendered).mean(axis=(2, 3, 4)).max() < 4
    assert np.abs(real - drawing.BACKDROP).mean(axis=(2, 3, 4)).min() > 12


def test_masks_are_outlined_by_vote_and_the_arrow_points_at_the_head(results):
    grid = tiles(results / "good/report/masks.png")
    assert grid.shape[:2] == (3, 8)
    for column in (0, 3, 7):
        voting, _, abstaining = grid[:, column]
        assert len(place(voting, drawing.VOTING)) > 50 > len(place(voting, drawing.ABSTAINING))
        assert len(place(abstaining, drawing.ABSTAINING)) > 50
        arrow = place(voting, drawing.HEADING).mean(axis=0)
        head = np.argwhere(voting[..., 2] - voting[..., 0] > 60).mean(axis=0) - len(voting) / 2
        assert arrow @ head > 0.9 * np.linalg.norm(arrow) * np.linalg.norm(head)
    assert not len(place(grid[0, 4], drawing.HEADING))


def test_movies_are_written_and_a_lost_animal_has_no_renders(results):
    assert probe(results / "good/report/masks.mp4").frames == STEPS
    assert probe(results / "good/report/orbit.mp4").frames == 60
    files = read_json(results / "lost/report/pictures.json")["files"]
    assert "masks.mp4" in files and "orbit.mp4" not in files


def test_a_motifs_clip_shows_the_animal(results):
    assert probe(results / "report/gallery/motif_1.mp4").frames == 24
    (tile,) = tiles(results / "report/gallery/motif_1.png")[0]
    assert len(place(tile, (25, 25, 25))) > 300


def test_similar_prints_other_bouts_and_draws_them_head_to_the_right(results, tmp_path):
    words = ["similar", "good", "--step", "5", "-n", "3", "-d", str(results.parent)]
    done = CliRunner().invoke(app, [*words, "-o", str(tmp_path / "a.png")])
    assert done.stdout.splitlines() == [
        "recording,step,time_s,behavior,distance",
        *(f"{name},5,0.067,'=1+1,0" for name in COPIES),
    ]
    grid = tiles(tmp_path / "a.png")
    assert grid.shape[:2] == (2, 4)
    assert all(place(tile, (20, 20, 200), 60)[:, 1].mean() > 20 for tile in grid[:, 3])


def test_the_pages_load_offline_say_what_limits_the_results_and_keep_text_as_text(
    results, tmp_path
):
    moved = shutil.copytree(results / "report", tmp_path / "mailed")
    expected = {
        "index.html": [
            "broken was excluded",
            "needs four cameras",
            "the shipped basis",
            "new note",
            "The held-out camera a has an IoU of only 0.40",
            f"agrees poorly with the labels for {FORMULA}",
            "over half of the steps are invalid: lost",
        ],
        "behavior.html": ["animals left out", "0.951", "0.642", FORMULA, MARKUP],
        "motifs.html": ["motif_2", f"100% of it is classified as {MARKUP}"],
        "embedding.html": ["identity", f"column {MARKUP}", "Component 6"],
        "comparisons.html": [f"By {MARKUP}", "too few animals", "8 (25.0%)", FORMULA],
        "methods.html": [
            "5 recordings of 5 animals",
            "32 (40.0%)",
            "ns: 7",
            "0.642 (position, speed and height) and 0.970 (plain hull and motion)",
            "1 of these recordings (good)",
            "reconstruction (a). In it, renders of 4 recordings had an IoU of 0.40",
        ],
        "recordings/good.html": [
            "steps 12 to 15 are invalid",
            "at 0.70. The others outvoted d",
            "rate changes",
        ],
        "recordings/lost.html": ["No step is valid", "animal not found: 16"],
    }
    with browser_page() as page:
        for file, phrases in expected.items():
            page.goto((moved / file).as_uri())
            text = page.inner_text("body")
            assert [
                words for words in phrases if words not in text
            ] == [] and "old note" not in text
            assert page.locator("b, script").count() == 0
            page.evaluate(
                "Promise.all([...document.images].map(i => (i.loading = '', i.decode())))"
            )
            for link in page.eval_on_selector_all(
                "a, video", "all => all.map(a => a.href || a.src)"
            ):
                assert Path(re.split("[?#]", link)[0].removeprefix("file://")).is_file(), link
        page.goto((results / "report.html").as_uri())
        rows = page.locator("table tr").all_inner_texts()
        assert rows[1].startswith("lost") and re.search(
            r"75\.0%\s3\s0%\s0\.800\s0\.400\s0\.350", rows[2]
        )
        page.locator("table").get_by_role("link", name="good").click()
        assert page.url == (results / "report/recordings/good.html").as_uri()


def test_unnamed_animals_are_neither_compared_nor_said_to_be_left_out(
    results, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(results.parent, tmp_path / "copy"))
    plan = read_json(paths.PLAN)
    for notes in plan["annotations"].values():
        notes["anonymous"] = True
    write_json(paths.PLAN, plan)
    run_script("report", classifier="new", validation="v", gallery="g")
    text = "".join(file.read_text("utf-8") for file in paths.PAGES.glob("*.html"))
    assert "with recordings left out" in text and "animals left out" not in text
    assert "the sheet names no animal" in text and "No groups could be compared" in text
    assert "of 5 animals" not in text and not list(paths.PAGES.glob("comparisons/*"))


def test_figures_and_tables_keep_text_as_text(results):
    cells = {
        cell
        for file in (results / "report").rglob("*.csv")
        for row in csv.reader(file.read_text(encoding="utf-8").splitlines())
        for cell in row
    }
    assert {f"'{FORMULA}", MARKUP, f"'=good{MARKUP}"} <= cells
    assert not [cell for cell in cells if cell.startswith("=")]
    (figure,) = results.glob("report/comparisons/*time-budget.svg")
    assert MARKUP in ElementTree.parse(figure).getroot().itertext()


def test_the_page_needs_no_torch():
    check = "import runpy, sys; runpy.run_path(sys.argv[1]); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check, SCRIPTS / "report.py"]).returncode == 0


def test_the_movie_prefers_valid_steps_to_fast_ones():
    valid, speed = np.arange(30) != 5, np.r_[np.full(10, 90.0), np.zeros(10), np.ones(10)]
    assert most_active_rows(valid, speed, 8).tolist() == list(range(6, 14))


@pytest.mark.parametrize("steps", [1, 54_000])
def test_one_invalid_step_shows_at_any_length(steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, valid = schedule(steps, 0), np.arange(steps) != steps // 2
    track = acted(truth, 0, valid)[0] | {"heading_confidence": np.ones(steps)}
    write_store("a", "track", range(steps), track)
    plot_track(Store(paths.store("a", "track")), Path("track.png"))
    scored = [Bout(0, 1, "A"), Bout(0.5, 0.5, "jump")]
    plot_ethogram(track["time_s"], truth % 2, ["a", "b"], scored, Path("ethogram.png"))
    red, green, _, _ = np.asarray(Image.open("track.png"), int)[:, 700:].T
    assert (red - green > 10).sum() > 50
    assert all(path.stat().st_size < 500_000 for path in Path().glob("*.png"))
