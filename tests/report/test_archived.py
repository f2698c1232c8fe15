"""What is drawn of a recording whose videos are archived."""

import shutil

import numpy as np
import pytest
import torch
from report.rod import STEPS, place, tiles

from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.render import drawing
from ethosplat.report.figures.best_views import SIDE
from ethosplat.report.figures.motif_clips import write_motif_clips
from ethosplat.report.figures.pictures import draw_pictures
from ethosplat.report.pages.site import write_report
from ethosplat.store.files import read_json, write_json
from ethosplat.video.probe import probe

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("report")]


@pytest.fixture(scope="module")
def plan(results, tmp_path_factory):
    """A copy that has no videos, with the pictures of `good` and `lost` drawn again."""
    folder = tmp_path_factory.mktemp("archived")
    shutil.copytree(results, folder / "results")
    plan = Plan.load(Project(folder))
    for name in ("good", "lost"):
        plan.recordings[name].archived = True
        shutil.rmtree(plan.project.folder(name) / "report")
        draw_pictures(plan.recordings[name], [], torch.device("cpu"))
    return plan


def test_the_splats_lie_under_the_masks_where_the_video_showed_the_animal(plan, results):
    filmed, drawn = (tiles(f / "good/report/masks.png") for f in (results, plan.project.results))
    assert drawn.shape == filmed.shape
    # Both sheets show step 6 in their second column, and an invalid step in their fifth.
    assert np.abs(drawn[:, 1] - filmed[:, 1]).mean() < 4
    assert (drawn[:, 1, ..., 1] < 120).mean((1, 2)).min() > 0.05
    assert (drawn[:, 4] == drawing.BACKDROP).all()
    assert probe(plan.project.folder("good") / "report/masks.mp4").frames == STEPS


def test_pictures_of_real_frames_are_kept_while_they_show_the_same_results(plan, results):
    recording = plan.recordings["b1"].model_copy(update={"archived": True})
    index, filmed = plan.project.folder("b1") / "report/pictures.json", results / "b1/report"
    for same in (True, False):
        draw_pictures(recording, [], torch.device("cpu"))
        for name in ("masks.png", "masks.mp4", "renders.png"):
            assert (index.with_name(name).read_bytes() == (filmed / name).read_bytes()) == same
        write_json(index, read_json(index) | {"shows": "other masks"})
    shutil.copytree(filmed, index.parent, dirs_exist_ok=True)


def test_renders_are_not_set_beside_themselves(plan):
    grid = tiles(plan.project.folder("good") / "report/renders.png")
    assert grid.shape[:2] == (3, 4)
    assert all(len(place(tile, (25, 25, 25))) > 300 for tile in grid[0])


def test_clips_come_from_video_first(plan, results, tmp_path):
    gone, filmed = plan.recordings["good"], Plan.load(Project(results.parent)).recordings["b1"]
    some = write_motif_clips([gone, filmed], tmp_path)[0]
    assert [name for name, _ in some["examples"]] == ["b1", "good"]
    real, _, drawn, _ = tiles(tmp_path / "motif_1.png", SIDE)[0]
    assert np.abs(real - drawn).mean() < 4 and len(place(drawn, (25, 25, 25))) > 300
    enough = write_motif_clips([gone] * 6 + [filmed] * 6, tmp_path)[0]
    assert [name for name, _ in enough["examples"]] == ["b1"] * 6


def test_the_pages_say_whose_videos_are_archived(plan):
    write_report(plan.model_copy(update={"classifier": "new"}))

    def text(file):
        return (plan.project.pages / file).read_text("utf-8")

    for file in ("index.html", "motifs.html"):
        assert "The videos of good, lost are archived" in text(file)
    own, other = text("recordings/good.html"), text("recordings/b1.html")
    assert "The videos of good are archived" in own and "Real frames" not in own
    assert "archived" not in other and "Real frames" in other
    assert "the videos are archived" in text("recordings/good/excerpt.js")
