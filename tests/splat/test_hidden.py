from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ethosplat.carve import ellipsoids
from ethosplat.carve.hull import carve
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN
from ethosplat.splat.score import _score_views
from ethosplat.splat.surfels import hull_gaussians
from ethosplat.splat.training import loss

VOXEL_MM = ellipsoids.SCALE.voxel_mm


def with_half_as(value):
    views = ellipsoids.film(1, 4, size=64)
    half = np.s_[:, :, :, 32:]
    views.images[half], views.masks[half] = 0, value
    return views


def test_what_another_animal_hides_costs_no_loss():
    whole = ellipsoids.film(1, 4, size=64)
    drawn = whole.images / 255, (whole.masks == ANIMAL).float()
    assert loss(*drawn, with_half_as(HIDDEN)).max() == 0
    assert loss(*drawn, with_half_as(BACKGROUND)).min() > 0.3


@pytest.mark.slow
def test_what_another_animal_hides_is_not_scored():
    whole = ellipsoids.film(1, 4, size=64)
    splat = hull_gaussians(carve(whole, VOXEL_MM), VOXEL_MM)

    def ious(views):
        photos = views.images[0].numpy()
        step = SimpleNamespace(
            views=views, inputs=whole, splat=splat, photos=photos, voxel_mm=VOXEL_MM
        )
        return np.array([scores["iou"] for _, scores in _score_views(step, torch.device("cpu"))])

    assert ious(with_half_as(HIDDEN)) == pytest.approx(ious(whole), abs=0.1)
    assert (ious(with_half_as(BACKGROUND)) < ious(whole) - 0.2).all()
