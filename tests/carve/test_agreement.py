import numpy as np
import pytest
from bodies import SIZE, silhouettes
from scipy import ndimage

from ethosplat.carve.agreement import GRID, check_views
from ethosplat.rig import pinhole
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN, UNSEEN
from ethosplat.synthetic.animal import Mouse
from ethosplat.track.shape import ShapeSummary, split_body, summarize

UP = np.array([0.0, 0, 1])


@pytest.fixture(scope="module")
def pose():
    return Mouse.numbered(1, 2).pose(1)


def center(consistency, crop_cameras):
    return ShapeSummary.unpack(summarize(consistency.occupied, crop_cameras, UP)).center


def test_true_masks_all_vote_and_give_the_body(pose):
    crop_cameras, masks = silhouettes(pose)
    consistency = check_views(masks, crop_cameras)
    shape = ShapeSummary.unpack(summarize(consistency.occupied, crop_cameras, UP))
    assert consistency.used.all()
    assert consistency.agreement.min() > 0.85
    assert np.linalg.norm(shape.center - pose.center) < 5
    assert shape.center[2] + shape.top == pytest.approx(pose.vertices[:, 2].max(), abs=5)
    assert shape.taper @ pose.body_axes[:, 0] > 0


@pytest.mark.parametrize("view", range(6))
@pytest.mark.parametrize("fault", ["half lost", "elsewhere", "all ones", "empty"])
def test_a_wrong_mask_is_outvoted_and_moves_nothing(pose, view, fault):
    crop_cameras, masks = silhouettes(pose)
    before = center(check_views(masks, crop_cameras), crop_cameras)
    if fault == "half lost":
        masks[view, :, SIZE // 2 :] = BACKGROUND
    elif fault == "elsewhere":
        masks[view] = np.roll(masks[view], SIZE // 3, axis=0)
    else:
        masks[view] = ANIMAL if fault == "all ones" else BACKGROUND
    consistency = check_views(masks, crop_cameras)
    assert np.flatnonzero(~consistency.used).tolist() == [view]
    assert np.linalg.norm(center(consistency, crop_cameras) - before) < 3


def test_a_reflection_lowers_agreement_but_adds_no_body(pose):
    crop_cameras, masks = silhouettes(pose)
    before = center(check_views(masks, crop_cameras), crop_cameras)
    masks[0] |= np.roll(masks[0], SIZE // 3, axis=0)
    consistency = check_views(masks, crop_cameras)
    assert consistency.agreement[0] < 0.7 < consistency.agreement[1:].min()
    assert np.linalg.norm(center(consistency, crop_cameras) - before) < 2


def test_what_most_views_hide_stays_and_a_wholly_hidden_view_still_carves(pose):
    crop_cameras, masks = silhouettes(pose)
    whole = check_views(masks, crop_cameras)
    masks[:4] *= HIDDEN
    masks[4, :, SIZE // 2 :] *= HIDDEN
    consistency = check_views(masks, crop_cameras)
    assert consistency.used.all()
    assert np.array_equal(consistency.occupied, whole.occupied)
    assert consistency.agreement[5] == whole.agreement[5]
    assert consistency.agreement.min() > 0.85


def test_a_wrong_mask_is_outvoted_though_most_views_are_hidden(pose):
    crop_cameras, masks = silhouettes(pose)
    masks[:3] *= HIDDEN
    masks[5, :, SIZE // 2 :] = BACKGROUND
    assert np.flatnonzero(~check_views(masks, crop_cameras).used).tolist() == [5]


def test_an_animal_that_no_view_shows_has_no_agreement(pose):
    crop_cameras, masks = silhouettes(pose)
    assert not check_views(masks * HIDDEN, crop_cameras).agreement.any()


def test_what_a_camera_cannot_see_is_not_carved(pose):
    crop_cameras, masks = silhouettes(pose)
    whole = check_views(masks, crop_cameras).occupied
    masks[1, :, SIZE // 2 :] = masks[2] = UNSEEN
    consistency = check_views(masks, crop_cameras)
    assert consistency.used.tolist() == [True, True, False, True, True, True]
    assert (consistency.occupied >= whole).all()


@pytest.mark.parametrize("side", [SIZE, SIZE - 13])
def test_the_hull_is_that_of_carving_every_voxel(pose, side):
    crop_cameras, masks = silhouettes(pose)
    masks = masks[:, :side, :side].copy()
    masks[0, :, : SIZE // 2], masks[1, : SIZE // 3] = UNSEEN, HIDDEN
    masks[:, 3::17, 2::17] = ANIMAL
    points = crop_cameras.points(np.ones((GRID,) * 3, bool))
    x, y = np.floor(pinhole.project(*crop_cameras[1:3], points)).astype(int).clip(-1, side).T
    shown = np.pad(masks, ((0, 0), (0, 1), (0, 1)), constant_values=UNSEEN)[range(6), y, x]
    expected = (shown != BACKGROUND).all(1) & ((shown & ANIMAL).sum(1) >= 3)
    found = check_views(masks, crop_cameras)
    assert found.used.all() and expected.sum() > 1000
    assert np.count_nonzero(found.occupied.ravel() != expected) <= 2  # in single precision


@pytest.mark.parametrize("seed", range(6))
def test_the_body_is_the_most_central_of_the_large_thick_pieces(pose, seed):
    crop_cameras, _ = silhouettes(pose)
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(GRID,) * 3), 2)
    hull = noise > np.quantile(noise, 0.97)
    core = ndimage.uniform_filter(hull.astype(float), 3, mode="constant") > 0.6
    pieces = ndimage.label(core)[0]
    sizes = np.bincount(pieces[core])
    large = np.flatnonzero(sizes > sizes.max() / 2)
    offsets = np.subtract(ndimage.center_of_mass(core, pieces, large), (GRID - 1) / 2)
    body = ndimage.binary_dilation(pieces == large[(offsets**2).sum(1).argmin()]) & hull
    found = split_body(hull, crop_cameras)
    assert np.array_equal(found[0], crop_cameras.points(body))
    assert np.array_equal(found[1], crop_cameras.points(hull & ~body))


@pytest.mark.parametrize("side", [0, 1, 2])
def test_a_hull_with_nothing_thick_has_no_body(pose, side):
    hull = np.zeros((GRID,) * 3, bool)
    hull[:side, :side, GRID - side :] = True
    assert [*map(len, split_body(hull, silhouettes(pose)[0]))] == [0, side**3]
