"""Whom the screen blames: a camera, two cameras, or the masks."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from small_inputs import encode
from spoiling import with_ball

from ethosplat.carve.scale import Scale
from ethosplat.checks import screening
from ethosplat.checks.remedies import describe_drift
from ethosplat.checks.screening import screen
from ethosplat.project.prompts import Fix
from ethosplat.render.drawing import VOTING
from ethosplat.rig.desync import Desync

PAIR = ["cam1", "cam2"]


@pytest.fixture
def opened(filmed, segmenter):
    def make(names, **fields):
        videos = {name: filmed.day.videos[name] for name in names}
        return segmenter("import", videos=videos, **fields)

    return make


def tilted(segmenter, view, pixels=8):
    """Give a view the calibration from before a bump."""
    camera = segmenter.cameras[view]
    matrix = camera.matrix + np.outer([0, pixels, 0], [0, 0, 1])
    segmenter.cameras[view] = replace(camera, matrix=matrix)
    return segmenter


def balls(filmed, folder, places, radii_mm):
    """Write masks that each show a ball, at a place along the body's own axes."""
    masks = {}
    for camera, place, radius in zip(filmed.cameras, places, radii_mm, strict=False):
        blank = np.zeros(camera.size[::-1], np.uint8)
        points = [pose.center + pose.body_axes @ place for pose in filmed.poses]
        images = np.array([with_ball(blank, camera, point, radius, 255) for point in points])
        encode(file := folder / f"{camera.name}.mkv", images, "ffv1", "gray")
        masks[camera.name] = filmed.day.masks[camera.name].model_copy(update={"files": [file]})
    return masks


def test_a_place_is_a_keyframe_or_begins_its_stretch_but_for_the_last(monkeypatch):
    def cheap_steps(recording, count, enough=None):
        return [0, 250] if enough else [0, 150, 250, *range(350, 3600, 100)]

    monkeypatch.setattr(screening, "cheap_steps", cheap_steps)
    steps = screening._sampled_steps(SimpleNamespace(steps=range(3600)))
    assert steps == [0, 100, 250, *range(300, 3500, 100), 3550]


def test_a_bumped_camera_is_blamed_and_drawn_until_it_is_mended(filmed, opened):
    names, picture = [*PAIR, "cam3", "cam5"], filmed.day.project.excluded_picture("day")
    (problem,) = screen(tilted(opened(names), 1))["problems"]
    assert re.match(r"cam2 misses .* If it was bumped, .*`day,cam2,,,exclude`", problem)
    assert "results/day/excluded.png shows" in problem
    # Each camera's row has an outline in the frame and in the crop of three steps.
    tiles = np.asarray(Image.open(picture))
    outlined = np.pad(np.abs(tiles - np.array(VOTING)).sum(-1) < 150, ((0, 4), (0, 4)))
    assert outlined.reshape(4, 260, 6, 260).any((1, 3)).all()
    assert screen(opened(names))["problems"] == [] and not picture.exists()


def test_of_two_cameras_neither_is_singled_out_or_left_out(filmed, opened):
    assert screen(opened(PAIR))["problems"] == []
    (problem,) = screen(tilted(opened(PAIR), 1))["problems"]
    assert problem.startswith("cam1 and cam2 miss each other") and "cannot tell which" in problem
    assert "If one was bumped" in problem and "fixes.csv" not in problem
    day = opened(PAIR).recording
    assert "`day,,9,,exclude`" in describe_drift(day, Desync({1: 2}, 9, None, False))
    assert "fixes.csv" not in describe_drift(day, Desync({1: 2}, None, None, False))


def test_leaving_out_a_third_camera_does_not_hide_a_bump_in_the_other_two(opened):
    fixes = [Fix(camera="cam3", start=0, stop=24)]
    (problem,) = screen(tilted(opened([*PAIR, "cam3"], fixes=fixes), 0))["problems"]
    assert problem.startswith("cam1 and cam2 miss each other")


def test_masks_of_different_small_parts_blame_no_camera(filmed, opened, tmp_path):
    masks = balls(filmed, tmp_path, [(10, 0, 10), (-15, 0, -8), (10, 0, 10)], [8] * 3)
    segmenter = opened([*PAIR, "cam3"], masks=masks)
    segmenter.scale = Scale(2000, 65)
    (problem,) = screen(segmenter)["problems"]
    assert "only a small part of what moves" in problem and "make the masks again" in problem
    assert "bumped" not in problem


def test_masks_of_different_sizes_blame_no_camera(filmed, opened, tmp_path):
    masks = balls(filmed, tmp_path, [(0, 0, 0), (0, 0, 60), (0, 0, 0)], [34, 17, 34])
    (problem,) = screen(opened([*PAIR, "cam3"], masks=masks))["problems"]
    assert "what cam2 outlines is much smaller" in problem and "bumped" not in problem
