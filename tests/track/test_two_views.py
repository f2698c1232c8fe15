"""The floor, the heading and the valid steps of a mouse that only two cameras film."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from bodies import EXTENT_MM, silhouettes
from scipy.spatial.transform import Rotation
from spoiling import with_ball

from ethosplat.carve.agreement import check_views
from ethosplat.carve.scale import Scale
from ethosplat.rig.camera import Camera
from ethosplat.rig.pinhole import facing
from ethosplat.store import schema
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.capsules import Capsule, mesh
from ethosplat.track.floor import find_floor, find_up
from ethosplat.track.heading import find_heading
from ethosplat.track.other_bodies import CHANGED, ArenaGrid
from ethosplat.track.second_animal import find_second_animal
from ethosplat.track.shape import ShapeSummary, split_body, summarize
from ethosplat.track.trajectory import build_track, invalid_reasons
from ethosplat.track.two_views import (
    SplitHull,
    above_floor,
    floor_bound,
    pair_problem,
    pair_sights,
    possible_covariances,
)

FPS, UP, SCALE = 5, np.array([0.0, 0, 1]), Scale(45_000, EXTENT_MM)


def pair(*angles):
    """Aim cameras at the arena from some azimuths and elevations."""
    matrix = np.array([[130.0, 0, 63.5], [0, 130, 47.5], [0, 0, 1]])
    return [
        Camera(name, matrix, np.zeros(5), facing(*np.radians(own)), 500 * UP, (128, 96))
        for name, own in zip("ab", angles, strict=True)
    ]


@pytest.fixture(scope="module")
def filmed():
    mouse, cameras = Mouse.numbered(2, 12), pair((0, 25), (55, 35))
    poses = [mouse.pose(step / FPS) for step in range(12 * FPS)]
    crops, masks = zip(*(silhouettes(pose, cameras) for pose in poses), strict=True)
    checked = list(map(check_views, masks, crops))
    hulls = [(one.occupied, own) for one, own in zip(checked, crops, strict=True)]
    rows = {
        "shape_summary": np.array([summarize(*hull, UP, 0) for hull in hulls]),
        "view_used": np.array([one.used for one in checked]),
        "agreement": np.array([one.agreement for one in checked]),
        "crop_center": np.array([own.center for own in crops]),
    }
    rows["sights"] = pair_sights(np.array([own.viewmats for own in crops]), rows["view_used"])
    return poses, rows, [SplitHull(*split_body(*hull), hull[1]) for hull in hulls]


@pytest.mark.parametrize(
    ("second", "cause"), [((30, 10), "look almost the same way"), ((170, 10), "face each other")]
)
def test_two_cameras_along_one_line_are_refused(second, cause):
    assert cause in pair_problem(pair((0, 10), second))
    assert pair_problem(pair((0, 10), (50, 10))) is pair_problem(pair((0, 0), (0, 89))) is None


def test_the_possible_bodies_differ_and_look_alike_to_both_views():
    rotations = np.array([camera.rotation for camera in pair((0, 10), (60, 30))])
    hull = np.diag([300.0, 120, 80])
    (bodies,) = possible_covariances(hull[None], rotations[None, :, 2])
    assert np.linalg.eigvalsh(bodies).min() > 0 and np.ptp(bodies[:, 0, 1]) > 100
    for axes in rotations[:, :2]:
        assert np.abs(axes @ (bodies - hull) @ axes.T).max() < 1e-9


def test_the_heading_does_not_lean_toward_the_cameras(filmed):
    poses, rows, _ = filmed
    times, errors = np.arange(len(poses)) / FPS, []
    for masks in (rows, {name: rows[name] for name in rows.keys() - {"sights"}}):
        track = build_track(masks, times, times, FPS, SCALE, np.eye(4))
        gaps = np.radians(track["heading_deg"]) - [pose.heading for pose in poses]
        errors.append(np.degrees(np.abs(np.angle(np.exp(1j * gaps)))).mean())
    assert errors[0] < 12 and errors[1] > 2 * errors[0]


def test_a_tail_s_ghost_that_turns_the_heading_lowers_the_confidence(filmed):
    poses, rows, _ = filmed
    shape = ShapeSummary.unpack(rows["shape_summary"].copy())
    # Such a ghost lies low behind the body. The hull tapers toward it, but leans toward the head.
    for step, pose in enumerate(poses[20:30], 20):
        lean = np.outer(pose.body_axes[:, 0], UP)
        shape.taper[step] = -0.3 * pose.body_axes[:, 0]
        shape.covariance[step] = 600 * (lean @ lean.T) + 100 * (np.eye(3) + lean + lean.T)
    still, valid = np.zeros((len(poses), 2)), np.ones(len(poses), bool)
    found = find_heading(shape, np.eye(3), still, valid, FPS, rows["sights"])
    wrong = np.cos(found.angle - [pose.heading for pose in poses]) < 0
    assert wrong[22:28].all() and wrong.sum() < 15
    assert found.confidence[wrong].mean() < np.quantile(found.confidence[~wrong], 0.25)


def test_the_floor_is_not_where_the_hull_ends(filmed):
    assert np.median([hull.body[:, 2].min() for hull in filmed[2]]) < -6
    assert abs(find_floor(UP, filmed[2])) < 3


@pytest.mark.parametrize(
    ("angles", "most_mm"), [(((0, 15), (80, 30)), 4), (((0, 25), (140, 80)), 8)]
)
def test_a_bird_s_floor_is_at_its_feet(angles, most_mm):
    """From above the body hides the feet, which may then lie anywhere under it."""
    cameras, hulls = pair(*angles), []
    parts = [Capsule(0, np.array([(-15, 0, 45), (10, 0, 52)]), (11, 15), 1)]
    parts += [Capsule(0, np.array([(0, y, 40), (0, y, 1.8)]), (1.8, 1.8), 1) for y in (-7, 7)]
    parts += [Capsule(0, np.array([(-6, y, 1.8), (10, y, 1.8)]), (1.8, 1.8), 1) for y in (-7, 7)]
    points, faces = mesh(parts, np.array([-30, -18, -3]), (40, 25, 50), 1.5)
    for turn in Rotation.from_euler("z", np.arange(8)[:, None] * 0.8):
        pose = SimpleNamespace(vertices=turn.apply(points), center=48 * UP, faces=faces)
        pose.colors = np.zeros_like(points)
        crops, masks = silhouettes(pose, cameras)
        hulls.append(SplitHull(*split_body(check_views(masks, crops).occupied, crops), crops))
    assert np.median([floor_bound(hull, UP) for hull in hulls]) > 15
    assert abs(find_floor(UP, hulls)) < most_mm


def test_the_hull_under_the_floor_does_not_drag_the_center_down(filmed):
    poses, rows, _ = filmed
    misses = ShapeSummary.unpack(rows["shape_summary"]).center - [pose.center for pose in poses]
    assert abs(misses[:, 2].mean()) < 1.5 and np.linalg.norm(misses, axis=1).max() < 9


def test_an_animal_that_climbs_down_from_the_floor_keeps_its_body(filmed):
    hull = filmed[2][0]
    kept = above_floor(hull, UP, 100).body
    assert kept[:, 2].min() < 8 and len(kept) > 0.7 * len(hull.body)


@pytest.mark.parametrize("second", [(0, 89), (180, 89), (180, 40), (35, 45)])
def test_two_level_cameras_confirm_up_even_if_their_rows_are_parallel(second):
    still = np.random.default_rng(0).normal(0, 10, (500, 3))
    assert find_up([still], pair((0, 20), second), EXTENT_MM)[0].tolist() == UP.tolist()


def test_the_path_shows_up_to_a_top_and_a_side_camera_in_any_frame():
    turn = Rotation.from_rotvec([0.5, 0.7, 0.2]).as_matrix()
    cameras = [replace(c, rotation=c.rotation @ turn.T) for c in pair((0, 5), (180, 89))]
    ball = np.random.default_rng(0).normal(0, 5, (500, 3))
    up, _ = find_up([(ball + place) @ turn.T for place in path(1)[::3]], cameras, EXTENT_MM)
    assert np.degrees(np.arccos(up @ turn[:, 2])) < 2


def test_a_step_is_invalid_if_one_mask_is_unexplained_or_both_views_are_in_line(filmed):
    rows = {name: values.copy() for name, values in filmed[1].items()}
    rows["agreement"][3], rows["sights"][7, 1] = (1, 0.6), -rows["sights"][7, 0]
    reasons = invalid_reasons(rows, SCALE)
    found = {step: reasons[step] for step in np.flatnonzero(reasons)}
    assert found == {3: schema.VIEWS_DISAGREE, 7: schema.TOO_FEW_VIEWS}


def searched(own, beside, angles=((180, 20), (270, 20))):
    """Judge a ball at places ``own``, beside which each camera shows another."""
    cameras = pair(*angles)
    arena, others = ArenaGrid(cameras, [(128, 96)] * 2, SCALE, np.eye(4)), []
    cells = np.indices((11,) * 3).reshape(3, -1).T * 4.0 - 20
    body, blank = cells[np.linalg.norm(cells, axis=1) < 20], np.zeros((96, 128), np.uint8)
    for center, *places in zip(own, *beside, strict=True):
        views = zip(cameras, places, strict=True)
        images = [with_ball(blank, camera, place, 22, CHANGED) for camera, place in views]
        others.append(arena.others(images, center + body))
    masks = {"other_bodies": np.array(others), "view_used": np.ones((len(own), 2))}
    masks["body_size"] = np.tile([45_000.0, 14], (len(own), 1))
    found = find_second_animal(masks, own, np.arange(len(own)) / FPS, SCALE).second
    return np.isfinite(masks["other_bodies"][:, 0, 0]).mean(), found.mean()


def path(number):
    moves = Mouse.numbered(number, 30).motion
    return np.array([[*moves.at(step / FPS)["position"], 20] for step in range(30 * FPS)])


def test_two_different_reflections_make_a_ghost_that_is_no_second_animal():
    own = path(2)
    corner, wall = own * [-1, -1, 1] + [204, 204, 0], own * [1, -1, 1] + [0, 204, 0]
    seen, second = searched(own, (corner, wall), ((200, 10), (255, 10)))
    assert seen > 0.5 and second == 0


def test_two_views_find_an_animal_that_goes_its_own_way():
    assert searched(path(1), [path(2)] * 2)[1] > 0.8
