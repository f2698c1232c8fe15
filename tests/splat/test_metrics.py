import numpy as np
import pytest
import torch

from ethosplat.render.gaussians import Gaussians
from ethosplat.splat.metrics import image_scores
from ethosplat.splat.realframe import render_in_camera
from ethosplat.synthetic.studio import Studio


def test_scores_of_a_render_that_covers_half_the_animal():
    mask, alpha = np.zeros((40, 40), bool), np.zeros((40, 40))
    mask[10:30, 10:30], alpha[10:20, 10:30] = True, 1
    black = np.zeros((40, 40, 3), np.uint8)
    half = image_scores(black / 255, alpha, black, mask)
    assert half["iou"] == 0.5
    assert half["l1"] == 1.5
    assert half["psnr"] == pytest.approx(10 * np.log10(8))
    whole = image_scores(black / 255, mask * 1.0, black, mask)
    assert (whole["iou"], whole["l1"], whole["ssim"]) == (1, 0, pytest.approx(1))
    assert half["ssim"] < 0.8


def ball(center):
    arrays = {
        "means": [center],
        "quats": [[1, 0, 0, 0]],
        "scales": [[3, 3, 3]],
        "opacities": [0.9],
        "colors": [[1, 0.5, 0]],
    }
    return Gaussians(*(torch.tensor(np.array(arrays[k])).float() for k in Gaussians._fields))


@pytest.mark.parametrize("pixel", [(320, 240), (30, 40), (600, 450)])
def test_a_render_lands_where_the_real_lens_puts_it(pixel):
    camera = Studio().cameras[2]
    center = camera.position + 450 * camera.rays(np.array(pixel, float))
    rgb, alpha = render_in_camera(ball(center), camera)
    assert alpha.shape == (480, 640)
    found = (np.indices(alpha.shape) * alpha).sum((1, 2))[::-1] / alpha.sum()
    assert np.abs(found - pixel).max() < 0.15
    assert np.allclose(rgb, alpha[..., None] * [1, 0.5, 0], atol=1e-4)


def test_an_animal_behind_the_camera_is_not_drawn():
    camera = Studio().cameras[2]
    _, alpha = render_in_camera(ball(camera.position - 300 * camera.rotation[2]), camera)
    assert not alpha.any()
