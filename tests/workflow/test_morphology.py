"""The morphology stage, turned on and off in a finished project."""

import re

import pytest
from lab import HEADER, config, row, run, shards, write_project
from relative import HERE

import ethosplat as package

pytestmark = pytest.mark.xdist_group("taught")


def test_codes_come_and_go_with_their_setting(data, copy):
    def configure(**sections):
        sheet = HEADER, row(data, "mouse1", data / "mouse1/labels.csv")
        write_project(copy, config(data) | sections, *sheet)

    before, results = shards(copy), copy / HERE.folder("mouse1")
    configure(morphology={"enabled": True})
    ran = run(copy)
    assert ran == {"fit_morphology", "morphology", "seal", "validate", "report"}
    found = package.open(results)
    assert (found.pose_code.notnull().all("pose_component") == found.valid).all()
    assert found.surface_error_mm.compute().median() < 3
    assert 0.7 < (found.body_volume_mm3 / found.volume_mm3).compute().median() < 1
    page = (copy / HERE.pages / "morphology.html").read_text()
    assert "pretrained on synthetic rodents" in page
    pictures = re.findall(r'<img src="(.*?)"', page)
    assert len(pictures) == 2 and all((copy / HERE.pages / name).exists() for name in pictures)
    assert "<br>pose code and motion" in (copy / HERE.pages / "behavior.html").read_text()

    configure()
    run(copy, "admit")
    assert "pose_code" not in package.open(results)
    assert shards(copy) == before
