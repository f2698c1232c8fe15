"""The pictures and pages of animals that were filmed together."""

import csv
import shlex
import shutil
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
import torch
from browsing import browser_page
from grouped import CAMERAS, COATS, MEMBERS, SLOTS, START, TOUCHING, confidence, write_trio
from PIL import Image
from relative import HERE
from report.rod import EXTENT_MM, FORMULA, MARKUP, tiles
from small_project import write_store

from ethosplat.identity.clicks import clicked_slot
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.project.prompts import Click
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.lineup import draw_lineup
from ethosplat.report.figures.together import draw_group
from ethosplat.report.pages.site import write_report
from ethosplat.rig import pinhole
from ethosplat.store.files import read_json, write_json
from ethosplat.store.schema import STORES

pytestmark = pytest.mark.xdist_group("report")
CPU, PAIR = torch.device("cpu"), ["b1", "c1"]


def rewrite(recording, store, arrays=(), **attributes):
    old = recording.open(store)
    arrays = {name: old.read(name) for name in old.names} | dict(arrays)
    with chdir(recording.project.root):
        write_store(recording.name, store, old.steps, arrays, **old.attributes | attributes)


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    plan = Plan.load(write_trio(tmp_path_factory.mktemp("trio")))
    sure = np.column_stack([confidence(name) for name in MEMBERS])
    rewrite(plan.recordings["a"], "identities", {"member_confidence": sure})
    return [plan.recordings[name] for name in MEMBERS]


@pytest.mark.parametrize("row", [1, 10])
def test_each_offered_click_lies_on_its_animal_in_a_view_that_shows_them_all(trio, row, tmp_path):
    lineup = draw_lineup([CropViews(own) for own in trio], START + row, tmp_path)
    assert lineup["camera"] != "east"  # There, b hides a.
    frame = np.array(Image.open(tmp_path / lineup["file"]))
    for own, slot, animal in zip(trio, SLOTS, lineup["animals"], strict=True):
        x, y = animal["click"]
        assert np.abs(frame[y, x] / 255 - COATS[own.name]).max() < 0.1
        click = Click(camera=lineup["camera"], step=lineup["step"], pixel=(x, y))
        assert clicked_slot(own.open("group"), own, click) == slot
        center = own.open("track").read("center")[[row]].astype(float)
        expected = CAMERAS[lineup["camera"]].project(center)[0] + 0.5
        (edge,) = animal["edges"]
        assert (np.min(edge, 0) + np.max(edge, 0)) / 2 == pytest.approx(expected, abs=1.5)


@pytest.mark.slow
def test_renders_show_all_bodies_and_real_frames_outlast_the_videos(trio, tmp_path):
    draw_group(CropViews(trio[0]), CPU, tmp_path, False)
    index, grid = read_json(tmp_path / "index.json"), tiles(tmp_path / "renders.png")
    about = trio[0].open("identities").attributes
    assert index["naming"]["step"] == about["click_step"]
    assert index["doubts"][0]["lineup"]["step"] == about["doubts"][0]["click_step"]
    assert grid.shape[:2] == (2 * min(TOUCHING.sum(), 3), len(CAMERAS))
    for coat in COATS.values():
        real, drawn = (np.abs(tile / 255 - coat).max(-1) < 0.12 for tile in grid[:2, -1])
        assert (real & drawn).sum() > 0.7 * real.sum() > 0

    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    archived = CropViews(trio[0].model_copy(update={"archived": True}))
    draw_group(archived, CPU, tmp_path, True)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before
    draw_group(archived, CPU, tmp_path / "anew", False)
    anew = read_json(tmp_path / "anew/index.json")
    assert anew["without_video"] and anew["naming"] == index["naming"] | {"file": None}
    assert len(tiles(tmp_path / "anew/renders.png")) == len(grid) / 2


def paired(folder):
    """Make two rods of the cohort a pair that no click names, by moving one aside."""
    plan = Plan.load(Project(folder)).model_copy(update={"classifier": "new"})
    first, second = members = [plan.recordings[name] for name in PAIR]
    track, masks = second.open("track"), second.open("masks")
    centers, poses = masks.read("crop_center") - [0, 60, 0], track.read("body_to_world")
    poses[:, :3, 3] = centers
    aimed = [pinhole.aim(second.cameras(), center, EXTENT_MM, 96) for center in centers]
    views = zip(["viewmat", "intrinsics"], map(np.stack, zip(*aimed, strict=True)), strict=True)
    rewrite(second, "masks", {"crop_center": centers, **dict(views)})
    rewrite(second, "track", {"body_to_world": poses, "floor_position": centers})
    valid = track.read("valid")[:, None]
    social = {name: np.where(valid, 1, np.nan) for name in STORES["social"]}
    social["touched"] = np.ones((len(valid), 1, 16, 16), bool)
    doubt = {"start": 12, "stop": 16, "members": PAIR, "cause": "lost", "confidence": 0.5}
    about = {"doubts": [doubt | {"click_step": 17}], "click_step": None, "told_apart": []}
    with chdir(folder):
        sure = {"member_confidence": np.where(valid, [1, 1], 0.5)}
        write_store(first.name, "identities", track.steps, sure, **about)
        for own in members:
            own.together, own.members = "day1", PAIR
            center = own.open("masks").read("crop_center")
            rewrite(own, "track", {"center": center}, named=False)
            write_store(own.name, "social", track.steps, social, size_mm=30, contact_mm=2.7)
            Image.new("RGB", (8, 8)).save(HERE.folder(own.name) / "touch.png")
    draw_group(CropViews(first), CPU, plan.project.folder(first.name) / "report/together", False)
    return plan


@pytest.mark.slow
def test_a_pair_that_differs_stays_out_until_its_picture_is_clicked(results, tmp_path, monkeypatch):
    monkeypatch.setattr("ethosplat.behavior.suggestions.CLIP_S", 0.25)
    plan = paired(shutil.copytree(results.parent, tmp_path / "copy"))
    results = read_json(plan.project.validation)
    write_json(plan.project.validation, [own | {"left_out": "groups"} for own in results])
    write_report(plan)
    pages = plan.project.pages
    naming = read_json(pages / "recordings/b1/together/index.json")["naming"]
    x, y = map(str, naming["animals"][1]["click"])
    step, camera = str(naming["step"]), naming["camera"]
    with browser_page() as page:
        page.goto(plan.project.report.as_uri())
        assert f"b1, c1 are left out of the comparisons, since the rows differ in {MARKUP}" in (
            page.inner_text("body")
        )
        row = page.locator("table tr", has_text="c1").inner_text()
        assert FORMULA not in row and FORMULA in page.locator("tr", has_text="c2").inner_text()
        page.get_by_role("link", name="Click on an animal of day1").click()
        assert page.locator("b, script").count() == 0 and "ethosplat fix" not in page.inner_text(
            "body"
        )
        assert "Steps 12 to 15" in page.inner_text("#doubts")
        page.locator(".whole").first.get_by_label("Animal 2").locator("path").click()
        command, line = page.locator(".naming:visible td code").all_inner_texts()[:2]
        assert shlex.split(command)[2:] == [
            *("b1", "--step", step, "--camera", camera, "--click", f"{x},{y}", "--add")
        ]
        assert next(csv.reader([line])) == ["b1", camera, step, "", "click", x, y, "", ""]
    assert "filmed together, in 1 group of 2" in (pages / "methods.html").read_text("utf-8")
    assert "may be a partner" in (pages / "recordings/c1.html").read_text("utf-8")
    assert "since no click says which" in (pages / "comparisons.html").read_text("utf-8")
    behavior = (pages / "behavior.html").read_text("utf-8")
    assert "with groups left out" in behavior and "Only one animal" not in behavior
    assert "left out of all but the social" in (pages / "methods.html").read_text("utf-8")
    offered = set(pd.read_csv(pages / "to-score.csv")["recording"])
    assert offered == {"good", "c2"}  # A click may yet give a member's labels another body.
