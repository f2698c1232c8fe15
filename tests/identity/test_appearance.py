import numpy as np
import pytest

from ethosplat.carve.agreement import CropCameras
from ethosplat.identity.appearance import describe, split, term_count
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera

SIZE, UP = 192, np.array([0.0, 0, 1])
CHAIN = np.array(
    [[-24, 0, 12, 12], [-12, 0, 12, 12], [0, 0, 12, 11], [12, 0, 12, 9], [24, 0, 12, 7.0]]
)
ANGLES = np.linspace(0, 2 * np.pi, 6, endpoint=False)
RIG = [Camera.look_at((400 * np.cos(a), 400 * np.sin(a), 300), (0, 0, 0)) for a in ANGLES]
CAMERAS = CropCameras(np.zeros(3), *pinhole.aim(RIG, np.zeros(3), 150, SIZE), 150)


def film(tag=None, turn=0.0, gains=1.0):
    """Draw the chain's balls in gray, with a red tag of 2.5 mm radius around a point."""
    c, s = np.cos(turn), np.sin(turn)
    rotation = np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])
    normals = np.random.default_rng(0).normal(size=(12000, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    points = (CHAIN[:, None, :3] + CHAIN[:, None, 3:] * normals).reshape(-1, 3)
    colors = np.full((len(points), 3), 70)
    if tag is not None:
        colors[np.linalg.norm(points - tag, axis=1) < 2.5] = 160, 40, 40
    points = points @ rotation.T
    crops, masks = np.full((6, SIZE, SIZE, 3), 150.0), np.zeros((6, SIZE, SIZE), np.uint8)
    for view, pixels in enumerate(pinhole.project(CAMERAS.viewmats, CAMERAS.intrinsics, points)):
        order = np.argsort(-points @ CAMERAS.viewmats[view, 2, :3])
        x, y = pixels[order].astype(int).T
        crops[view, y, x], masks[view, y, x] = colors[order], pinhole.ANIMAL
    crops = (crops * np.reshape(gains, (-1, 1, 1, 1))).astype(np.uint8)
    return crops, masks, CAMERAS, np.column_stack([CHAIN[:, :3] @ rotation.T, CHAIN[:, 3]]), UP


def redness(*filmed):
    cells = split(describe(*filmed).astype(float))[0].reshape(-1, 4)
    return cells[:, 0] - cells[:, 1]


@pytest.mark.slow  # It compiles the kernel.
def test_a_tag_shows_on_its_own_side_whatever_the_heading_and_the_gains():
    rng = np.random.default_rng(1)
    for side, cell in ((1, 12), (-1, 14)):
        for turn in rng.uniform(0, 6.3, 3):
            red = redness(*film((26, side * 6.3, 14), turn, rng.uniform(0.7, 1.4, 6)))
            assert np.nanargmax(red) == cell
            assert red[cell] > 0.05


def test_either_end_of_the_chain_may_come_first():
    crops, masks, cameras, chain, up = film((26, 6.3, 14))
    turned = describe(crops, masks, cameras, chain[::-1], up)
    np.testing.assert_array_equal(describe(crops, masks, cameras, chain, up), turned)


def test_what_is_unseen_is_nan():
    crops, masks, cameras, chain, up = film()
    masks[2][masks[2] == pinhole.ANIMAL] = pinhole.HIDDEN
    _, coat, light = split(describe(crops, masks, cameras, chain, up))
    assert np.isnan(coat).any(1).tolist() == [view == 2 for view in range(6)]
    np.testing.assert_allclose(light[0] - coat[0], np.log(158 / 78), atol=0.01)
    lost = describe(crops, masks, cameras, chain * np.nan, up)
    assert lost.shape == (term_count(6),)
    assert np.isnan(lost).all()
