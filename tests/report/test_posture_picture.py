import shutil

import numpy as np
import pytest
from relative import HERE
from report.rod import START, STEPS, place, pose, tiles
from small_project import write_store

from ethosplat.kinematics.sources import SPLATS
from ethosplat.project.plan import Plan
from ethosplat.render import drawing
from ethosplat.report.figures.best_views import SIDE
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.posture import draw_posture

pytestmark = pytest.mark.xdist_group("report")


@pytest.mark.parametrize("archived", [False, True])
def test_the_trunk_is_drawn_on_the_body_behind_its_head(results, tmp_path, monkeypatch, archived):
    assert not (results / "good/report/posture.png").exists()  # A rod has no snout.
    monkeypatch.chdir(shutil.copytree(results.parent, tmp_path / "project"))
    recording, steps = Plan.load(HERE).recordings["good"], range(START, START + STEPS)
    rod = np.linspace([-25, 0, 0, 1], [25, 0, 0, 1], 9)
    found = {"spine": np.array([rod @ pose(step)[:3].T for step in steps])}
    found["ears"] = np.full((STEPS, 2, 3), np.nan)
    for name in ("spine_curvature_deg", "nose_to_tail_mm", "head_pitch_deg", "head_roll_deg"):
        found[name] = np.where(recording.open("track").read("valid"), steps, np.nan)
    sources = dict.fromkeys(list(found)[2:], SPLATS)
    found["tail_height_mm"] = np.full(STEPS, np.nan)
    write_store("good", "kinematics", steps, found, posture_sources=sources)
    draw_posture(CropViews(recording.model_copy(update={"archived": archived})), tmp_path / "p.png")
    grid = tiles(tmp_path / "p.png", SIDE)
    assert grid.shape[:2] == (4, 5)
    for tile in grid.reshape(-1, *grid.shape[2:]):
        trunk = place(tile, drawing.HEADING, 90)
        head = np.argwhere((tile[..., 2] > 120) & (tile[..., 1] < 70)).mean(0) - len(tile) / 2
        cosine = trunk.mean(0) @ head / np.linalg.norm(trunk.mean(0)) / np.linalg.norm(head)
        assert len(trunk) > 10 and cosine < -0.9
