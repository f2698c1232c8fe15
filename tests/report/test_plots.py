from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from relative import HERE
from small_project import acted, schedule, write_store

from ethosplat.io.labels import Bout
from ethosplat.report.figures.plots import plot_ethogram, plot_track
from ethosplat.store.arrays import Store


@pytest.mark.parametrize("steps", [1, 54_000])
def test_one_invalid_step_shows_at_any_length(steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, valid = schedule(steps, 0), np.arange(steps) != steps // 2
    track = acted(truth, 0, valid)[0] | {"heading_confidence": np.ones(steps)}
    write_store("a", "track", range(steps), track)
    write_store("a", "body", range(steps), {"height_mm": track["hull_height_mm"]})
    plot_track(*(Store(HERE.store("a", kind)) for kind in ("track", "body")), Path("track.png"))
    scored = [Bout(0, 1, "A"), Bout(0.5, 0.5, "jump")]
    plot_ethogram(track["time_s"], truth % 2, ["a", "b"], scored, Path("ethogram.png"))
    red, green, _, _ = np.asarray(Image.open("track.png"), int)[:, 700:].T
    assert (red - green > 10).sum() > 50
    assert all(path.stat().st_size < 500_000 for path in Path().glob("*.png"))
