from types import SimpleNamespace

import numpy as np
import pandas as pd
from roaming import FPS, lose, roam

from ethosplat.stages.bodies import identify
from ethosplat.store.arrays import Store, StoreWriter


def test_doubts_are_listed_by_step_time_and_name(tmp_path, monkeypatch):
    rows = lose(roam(0, (0, 0), 30), 250, 400)
    del rows["animal"]
    writer = StoreWriter(tmp_path / "group.zarr", range(150, 600))
    writer.append(**rows)
    writer.finish()
    for clock in ("nominal_times", "step_times"):
        monkeypatch.setattr(identify, clock, lambda recording: np.arange(600) / FPS)
    recording = SimpleNamespace(members=["a", "b"], clicks=[], together="day1", fps=FPS)
    job = SimpleNamespace(
        recording=recording,
        members=[recording] * 2,
        open=lambda name: Store(tmp_path / f"{name}.zarr"),
        writes=[tmp_path / "identities.zarr", tmp_path / "doubts.csv"],
        attributes={},
    )
    identify.main(job)
    (doubt,) = pd.read_csv(job.writes[1]).values.tolist()
    assert doubt[:6] == [550, 600, 36.667, 40, "a b", "lost"]
    assert 0.5 <= doubt[6] < 0.8
    assert 550 <= doubt[7] < 600
    attributes = Store(job.writes[0]).attributes
    assert [own["click_step"] for own in attributes["doubts"]] == [doubt[7]]
    assert 150 <= attributes["click_step"] < 400
