import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ethosplat.keypoints import warp
from ethosplat.keypoints.patches import SIZE, as_tensor, cut_patch
from ethosplat.keypoints.source import LabeledPatches
from ethosplat.keypoints.translator import Translator, silhouette

CPU = torch.device("cpu")
Y, X = np.mgrid[:SIZE, :SIZE] + 0.5


def middle(weights):
    rows, columns = np.indices(weights.shape) + 0.5
    return np.array([np.average(axis, weights=weights) for axis in (columns, rows)])


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 999))
def test_a_label_follows_its_mark_through_a_warp(seed):
    torch.manual_seed(seed)
    point = 22 + 20 * torch.rand(1, 1, 2)
    mark = np.exp(-((X - point[0, 0, 0].item()) ** 2 + (Y - point[0, 0, 1].item()) ** 2) / 4)
    grid = warp.random_grid(1, 0.8, CPU)
    warped = warp.sample(torch.tensor(mark).float()[None, None], grid)[0, 0].numpy()
    assert warp.move_points(point, grid)[0, 0].numpy() == pytest.approx(middle(warped), abs=0.15)


def test_a_new_warp_changes_nothing_and_labels_that_leave_are_dropped():
    images, points = torch.rand(2, 4, SIZE, SIZE), torch.tensor([[[10.2, 50], [np.nan, 1]]] * 2)
    grid = warp.compose(*warp.Warp()(images)).detach()
    torch.testing.assert_close(warp.sample(images, grid), images, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        warp.move_points(points, grid),
        points + 0 * points[..., :1],
        atol=0.01,
        rtol=0,
        equal_nan=True,
    )
    assert warp.move_points(points, grid / 2).isnan().all()
    assert (warp.folded_share(grid), warp.folded_share(grid.flip(2))) == (0, 1)


def test_the_integral_layer_never_crosses_itself():
    grid = warp.integral_grid(50 * torch.randn(4, 2, 16, 16, generator=torch.manual_seed(0)))
    assert (grid[..., 0].diff(dim=2) > 0).all() and (grid[..., 1].diff(dim=1) > 0).all()


def test_the_threshold_is_hard_and_lets_gradients_through():
    alpha = torch.tensor([0.3, 0.4]).view(2, 1, 1, 1).requires_grad_()
    (hard := silhouette(alpha)).sum().backward()
    assert hard.flatten().tolist() == [0, 1] and alpha.grad.flatten().tolist() == [1, 1]


def test_a_patch_frames_the_body_and_maps_back_to_its_crop():
    crop, animal = np.full((192, 192, 3), 40, np.uint8), np.zeros((192, 192), np.uint8)
    cv2.ellipse(animal, (130, 70), (40, 20), 0, 0, 360, 1, -1)
    animal[69:72, :100], crop[60:66, 150:156, 0] = 1, 240
    patch, (corner, scale) = cut_patch(crop, animal > 0)
    red = patch[..., 0].astype(float) - patch[..., 1]
    assert corner + scale * middle(red) == pytest.approx([153, 63], abs=0.1)
    assert corner + scale * SIZE / 2 == pytest.approx([130, 70], abs=3) and patch[0, 0].sum() == 0
    assert not cut_patch(crop, animal > 1)[0].any()


@pytest.mark.slow
def test_the_translator_learns_the_real_shape_and_color_and_moves_the_labels():
    rng = np.random.default_rng(0)

    def ovals(height, color):
        sizes = rng.uniform(0.9, 1.1, (32, 1, 1))
        inside = ((X - 32) / 22) ** 2 + ((Y - 32) / height) ** 2 < sizes**2
        return (inside[..., None] * np.array([*color, 255])).astype(np.uint8), sizes[:, 0, 0]

    (slim, sizes), (stout, _) = ovals(10, (20, 20, 20)), ovals(17, (220, 120, 40))
    tops = np.column_stack([np.full(32, 32), 32 - 10 * sizes]).astype(np.float32)[:, None]
    torch.manual_seed(0)
    translator = Translator()
    translator.fit(slim, stout, 90, CPU)
    found, _, folded = translator.translate(LabeledPatches(slim, np.zeros((32, 6)), tops), CPU)
    areas = [as_tensor(own, CPU)[:, 3].mean() for own in (slim, found.patches, stout)]
    assert abs(areas[1] - areas[2]) < 0.5 * (areas[2] - areas[0]) and folded == 0
    assert found.patches[:, 30:34, 30:34, :3].mean((0, 1, 2)) == pytest.approx(
        [220, 120, 40], abs=30
    )
    edges = found.patches[:, :, 30:35, 3].any(axis=2).argmax(axis=1)
    assert np.abs(found.points[:, 0, 1] - edges).mean() < 2 and edges.mean() < 19
