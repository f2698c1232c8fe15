import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import ndimage, spatial

from ethosplat.carve import ellipsoids
from ethosplat.carve.grid import BALL, EDGE_CAP, EDGE_STEPS, EDGES, SHAPE, SLOTS
from ethosplat.carve.hull import Hull, carve, carve_batched
from ethosplat.carve.views import Views
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN, UNSEEN

VOXEL_MM = ellipsoids.SCALE.voxel_mm
both_paths = pytest.mark.parametrize("path", [carve, carve_batched])


def grown(mask):
    mask = np.asarray(mask, int)
    touching = [ndimage.binary_dilation(mask == v, np.ones((3, 3))) for v in (HIDDEN, ANIMAL)]
    return np.select([mask != BACKGROUND, *touching], [mask, HIDDEN, ANIMAL], BACKGROUND)


def look(views, indices, voxel_mm):
    """Return each view's vote, row, column and mm per pixel at grid indices (N, 3)."""
    points = (indices - (np.array(SHAPE) - 1) / 2) * voxel_mm
    for mask, viewmat, intrinsics in zip(*(field[0].numpy() for field in views[1:]), strict=True):
        x, y, depth = intrinsics @ (viewmat[:3, :3] @ points.T + viewmat[:3, 3:])
        row, column = np.floor(y / depth).astype(int), np.floor(x / depth).astype(int)
        seen = (depth > voxel_mm) & (row >= 0) & (column >= 0)
        seen &= (row < mask.shape[0]) & (column < mask.shape[1])
        row, column = row * seen, column * seen
        yield (
            np.where(seen, grown(mask)[row, column], UNSEEN),
            row,
            column,
            depth / intrinsics[0, 0],
        )


def reference(views, voxel_mm):
    """The rule itself, for one step: its occupied grid, and its surface voxels."""
    indices = np.indices(SHAPE).reshape(3, -1).T
    votes = np.array([view[0] for view in look(views, indices, voxel_mm)])
    used = sum(bool((mask != UNSEEN).any()) for mask in views.masks[0])
    animal = np.isin(votes, [ANIMAL, HIDDEN]).sum(0)
    solid = (~(votes == BACKGROUND).any(0) & (animal >= 2) & (animal >= used / 2)).reshape(SHAPE)
    return solid, np.argwhere(solid & ~ndimage.binary_erosion(solid))


def by_voxel(hull, field):
    voxels = map(tuple, hull.voxels[hull.filled].tolist())
    return dict(zip(voxels, field[hull.filled].int().numpy(), strict=True))


def misplaced(hull, surface):
    return len(by_voxel(hull, hull.spread).keys() ^ set(map(tuple, surface.tolist())))


@pytest.mark.slow
@settings(derandomize=True, max_examples=5, deadline=None, database=None)
@given(st.integers(0, 10_000), st.integers(3, 7))
@example(1, 4)
def test_both_paths_follow_the_rule_on_damaged_views(seed, cameras):
    rng = np.random.default_rng(seed)
    views = ellipsoids.film(1, cameras, size=96, seed=seed)
    views.images[:] = torch.from_numpy(rng.integers(0, 256, views.images.shape, np.uint8))
    for camera, value in enumerate([UNSEEN, ANIMAL, BACKGROUND]):
        row, column = rng.integers(25, 60, 2)
        views.masks[0, camera, row : row + 14, column : column + 9] = value
    for camera in range(cameras * (seed % 2)):
        row, column = rng.integers(38, 46, 2)
        views.masks[0, camera, row : row + 20, column : column + 12] = HIDDEN
    views.intrinsics[0, 1, 0, 2] += rng.uniform(20, 50)
    views.masks[0, 1] = views.masks[0, 1].roll(int(views.intrinsics[0, 1, 0, 2]) - 48, 1)
    views.masks[0, 5:6] = UNSEEN
    views = views._replace(images=views.images[:, :, :80], masks=views.masks[:, :, :80])

    solid, surface = reference(views, VOXEL_MM)
    assert 500 < len(surface) <= SLOTS
    compiled, batched = carve(views, VOXEL_MM), carve_batched(views, VOXEL_MM)
    for hull in (compiled, batched):
        # Rounding may move a voxel across the edge of a pixel.
        assert misplaced(hull, surface) <= 12
        balls = hull.voxels[hull.filled].numpy()[:, None] + np.array(BALL) + 2
        around = np.pad(solid, 2)[tuple(balls.T)].T @ np.pad(
            BALL, ((0, 0), (1, 0)), constant_values=1
        )
        assert (hull.around[hull.filled].numpy() != around).any(1).sum() <= 2 * len(BALL)
        assert not any(field[~hull.filled].any() for field in hull[1:-1])
    for name in ("colors", "spread", "edges", "chords"):
        a, b = (by_voxel(hull, getattr(hull, name)) for hull in (compiled, batched))
        assert np.mean([np.abs(a[key] - b[key]).max() > 1 for key in a.keys() & b.keys()]) < 0.005


@both_paths
def test_a_camera_inside_the_grid_has_no_vote_behind_it(path):
    views = ellipsoids.film(1, 4, size=64)
    views.viewmats[0, 0, 2, 3] = 5.0
    views.intrinsics[0, 0, [0, 1], [0, 1]] = 20.0
    views.masks[0, 0] = BACKGROUND
    solid, surface = reference(views, VOXEL_MM)
    assert solid.sum() > 1000
    assert misplaced(path(views, VOXEL_MM), surface) <= 12


@both_paths
def test_edges_are_the_smallest_distances_to_background(path):
    views = ellipsoids.film(1, 5)
    hull = path(views, VOXEL_MM)
    distances = [
        ndimage.distance_transform_edt(grown(mask.numpy()))[row, column] * pixel_mm / VOXEL_MM
        for mask, (_, row, column, pixel_mm) in zip(
            views.masks[0], look(views, hull.voxels[hull.filled].numpy(), VOXEL_MM), strict=True
        )
    ]
    wanted = np.sort(distances, 0)[:EDGES].T.clip(max=EDGE_CAP)
    wrong = np.abs(hull.edges[hull.filled].numpy() / EDGE_STEPS - wanted) > 1 / EDGE_STEPS
    assert wrong.mean() < 0.001


@both_paths
def test_chords_lead_to_the_middle_of_a_box(path):
    """Two distant cameras at a right angle see a square 30 voxels wide, and so carve a cube."""
    masks = torch.zeros(1, 2, 192, 192, dtype=torch.uint8)
    masks[..., 67:125, 67:125] = ANIMAL
    turns = [[[0, 1, 0], [0, 0, 1], [1, 0, 0]], [[0, 0, 1], [1, 0, 0], [0, 1, 0]]]
    viewmats = torch.eye(4).repeat(1, 2, 1, 1)
    viewmats[0, :, :3, :3], viewmats[0, :, 2, 3] = torch.tensor(turns), 5000
    intrinsics = torch.tensor([[1e4, 0, 96], [0, 1e4, 96], [0, 0, 1]]).repeat(1, 2, 1, 1)
    images = torch.zeros(*masks.shape, 3, dtype=torch.uint8)
    hull = path(Views(images, masks, viewmats, intrinsics), 1.0)
    centers, chords = hull.centers[hull.filled], hull.chords[hull.filled]
    assert chords[:, 0].numpy() == pytest.approx(14.5, abs=0.01)
    assert chords[:, 7:].numpy() == pytest.approx(-centers.numpy() * [1, 1, 0], abs=0.01)
    # On the face toward the first camera, only the second camera's line of sight grazes.
    face = (centers[:, 0] == -14.5) & (centers[:, 1:].abs() < 8).all(1)
    assert not chords[face, 4].any() and (chords[face, 5] * centers[face, 1] < 0).all()
    assert (chords[face, 1] == 8).all()  # A cell is two voxels wide, and has a front and a back.


@pytest.mark.slow
@both_paths
def test_a_voxel_takes_the_color_of_the_cameras_that_face_it(path):
    views = ellipsoids.film(1, 6)
    forward = views.viewmats[0, :, 2, :3]
    views.images[:] = 0
    views.images[0, 0, ..., 0] = views.images[0, 3, ..., 2] = 255
    hull = path(views, VOXEL_MM)
    away = hull.centers[hull.filled] @ (forward[0] - forward[3]) / 2
    red, _, blue = hull.colors[hull.filled].float().T
    assert red[away < -6].mean() > 5 * blue[away < -6].mean()
    assert blue[away > 6].mean() > 5 * red[away > 6].mean()
    assert hull.spread[hull.filled].float().mean() > 20
    views.images[:] = torch.tensor([10, 200, 90])
    hull = path(views, VOXEL_MM)
    assert hull.colors[hull.filled].unique(dim=0).tolist() == [[10, 200, 90]]
    assert not hull.spread.any()


@pytest.mark.slow
@both_paths
def test_a_large_surface_is_thinned_evenly(path):
    views = ellipsoids.film(1, 4, size=96)
    hull = path(views, VOXEL_MM / 1.5)
    _, surface = reference(views, VOXEL_MM / 1.5)
    assert len(surface) > 1.5 * SLOTS
    assert int(hull.count) == pytest.approx(len(surface), abs=12)
    assert len(by_voxel(hull, hull.spread)) == SLOTS
    np.testing.assert_allclose(hull.voxels[0].float().mean(0), surface.mean(0), atol=0.3)
    assert spatial.KDTree(hull.voxels[0].numpy()).query(surface)[0].max() < 2.5


@both_paths
def test_steps_are_independent_and_too_few_views_carve_nothing(path):
    views = ellipsoids.film(3, 4, size=64)
    views.masks[0, 1:] = views.masks[1, 3] = UNSEEN
    hull = path(views, VOXEL_MM)
    assert not any(field[0].any() for field in hull[:-1])
    alone = [views.pick(slice(1, 2), [0, 1, 2]), views.pick(slice(2, 3))]
    for ours, theirs in zip(hull, Hull.cat([path(v, VOXEL_MM) for v in alone]), strict=True):
        assert torch.equal(ours[1:], theirs)


@both_paths
def test_the_rim_by_which_masks_grow_does_not_darken_the_coat(path):
    views = ellipsoids.film(1, 5)
    views.images[:] = 200 * views.masks[..., None]
    hull = path(views, VOXEL_MM)
    assert (hull.colors[hull.filled] > 190).float().mean() > 0.97


@both_paths
def test_a_hidden_pixel_counts_as_the_animal_in_all_but_color(path):
    views = ellipsoids.film(1, 4, size=96)
    views.images[:] = torch.tensor([10, 200, 90])
    whole = path(views, VOXEL_MM)
    behind = views.masks == ANIMAL
    behind[:, 1:, :, :40] = behind[:, 1:, :, 56:] = False
    views.images[behind], views.masks[behind] = torch.tensor([255, 0, 0]).byte(), HIDDEN
    votes = [view[0] for view in look(views, whole.voxels[whole.filled].numpy(), VOXEL_MM)]
    assert (np.array(votes) == HIDDEN).all(0).sum() > 300
    for ours, theirs in zip(path(views, VOXEL_MM), whole, strict=True):
        assert torch.equal(ours, theirs)


def test_a_view_that_shows_only_another_animal_is_used():
    views = ellipsoids.film(1, 3, size=16)
    views.masks[0, :2] = UNSEEN
    views.masks[0, 0, 8:] = HIDDEN
    assert views.used.tolist() == [[True, False, True]]


def test_a_mouse_half_outside_one_sensor_is_not_cut():
    views = ellipsoids.film(1, 5, size=96)
    whole = carve(views, VOXEL_MM).count
    views.masks[0, 0, 48:] = UNSEEN
    assert whole <= carve(views, VOXEL_MM).count < 1.2 * whole


def test_store_rows_become_views_in_the_body_frame():
    views = ellipsoids.film(2, 4, size=64)
    body_to_world = np.array([[0, -1, 0, 300], [1, 0, 0, -20], [0, 0, 1, 16], [0, 0, 0, 1.0]])
    rows = {
        "crop": views.images.numpy(),
        "mask": views.masks.numpy(),
        "view_used": np.array([[True, False, True, True], [True] * 4]),
        "viewmat": views.viewmats.numpy() @ np.linalg.inv(body_to_world),
        "intrinsics": views.intrinsics.numpy(),
        "body_to_world": np.stack([body_to_world, np.full((4, 4), np.nan)]),
    }
    found = Views.from_rows(rows)
    assert found.used.tolist() == [[True, False, True, True], [False] * 4]
    assert found.viewmats.isfinite().all()
    assert views.used.all()
    wanted = carve(views.pick(slice(1), [0, 2, 3]), VOXEL_MM)
    assert torch.equal(carve(found, VOXEL_MM).voxels[:1], wanted.voxels)
