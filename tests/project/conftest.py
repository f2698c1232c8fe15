import shutil

import pytest
from checking import NAMES, sheet
from relative import HERE
from small_inputs import film, ring

from ethosplat.rig.anipose import write_anipose


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return film(tmp_path_factory.mktemp("clip") / "0.mp4", range(10))


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    for name in NAMES:
        film(folder / name / "0.mp4", range(10))
    return folder


@pytest.fixture
def project(tmp_path, views):
    """Two sound recordings, `good` and `day`, of which tests spoil the second."""
    root = tmp_path / "my [2024] mice"
    write_anipose(root / "c.toml", ring(NAMES)[::-1])
    for day in ("good", "day"):
        shutil.copytree(views, root / day)
    (root / "config").mkdir()
    (root / HERE.config).write_text("rigs: {box: {calibration: c.toml, units: mm}}")
    sheet(root)
    return root


@pytest.fixture
def quick_check(monkeypatch):
    """Leave out the check's slow parts, which look at the cameras' geometry."""
    for name in ("view_problems", "swap_problems"):
        monkeypatch.setattr(f"ethosplat.checks.project.{name}", lambda *arguments: [])


@pytest.fixture
def saved(tmp_path):
    def save(text, name="l.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save
