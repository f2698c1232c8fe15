import pytest


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr("ethosplat.stages.bodies.social.plot_touch", lambda _, path: path.touch())
