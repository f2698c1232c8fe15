import pytest
from report.rod import COPIES, place, tiles
from typer.testing import CliRunner
from untouched import unchanged

from ethosplat.cli import app

pytestmark = pytest.mark.xdist_group("report")


def test_similar_prints_other_bouts_and_draws_them_head_to_the_right(results, tmp_path):
    words = ["similar", "good", "--step", "5", "-n", "3", "-d", str(results.parent)]
    with unchanged(results.parent):
        done = CliRunner().invoke(app, [*words, "-o", str(tmp_path / "a.png")])
    assert done.stdout.splitlines() == [
        "recording,step,time_s,behavior,distance",
        *(f"{name},5,0.067,'=1+1,0" for name in COPIES),
    ]
    grid = tiles(tmp_path / "a.png")
    assert grid.shape[:2] == (2, 4)
    assert all(place(tile, (20, 20, 200), 60)[:, 1].mean() > 20 for tile in grid[:, 3])
