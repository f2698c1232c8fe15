"""Telling a second animal from reflections, objects and one large animal."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from bodies import silhouettes

from ethosplat.carve.agreement import check_views
from ethosplat.carve.scale import Scale, volume_and_radius
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.studio import Studio
from ethosplat.track import motion
from ethosplat.track.other_bodies import CHANGED, NO_OTHERS, ArenaGrid
from ethosplat.track.second_animal import find_second_animal, is_pair
from ethosplat.track.shape import split_body

_COMPANY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/support/company.py"))
Accompanied, beside = _COMPANY["Accompanied"], _COMPANY["beside"]

TIMES = np.arange(480) / 16
SCALE, ONE, TWO = Scale(40_000, 160, 15), (40_000, 13.9), (76_000, 14.2)
CAMERAS = Studio(size=(128, 96)).cameras


def path(number):
    moves = Mouse.numbered(number, 30).motion
    return np.array([[*moves.at(time)["position"], 16] for time in TIMES])


OWN, OTHER = path(1), path(2)
IMAGE, CORNER = OWN * [-1, 1, 1] + [240, 0, 0], OWN * [-1, -1, 1] + [240, 240, 0]
STILL = np.tile([-90.0, 90, 16], (len(TIMES), 1))


def during(start_s, stop_s, values, otherwise=np.nan):
    return np.where(((start_s <= TIMES) & (stop_s > TIMES))[:, None], values, otherwise)


def judged(*paths, recognized=0.0, sizes=ONE, scale=SCALE, own=OWN, views=5, volumes=40_000):
    """Judge bodies that are seen at every other step, with an error of some millimeters."""
    rng, others = np.random.default_rng(0), np.tile(NO_OTHERS, (len(TIMES), 1, 1))
    for slot, places in enumerate(paths):
        others[:, slot, :3] = places + rng.normal(0, 4, places.shape)
        others[:, slot, 3], others[:, slot, 4] = volumes, recognized
        others[np.isnan(places[:, 0]), slot] = np.nan
    sizes = np.broadcast_to(sizes, (len(TIMES), 2)).astype(float)
    sizes[1:-1:2] = np.nan
    masks = {"other_bodies": others, "body_size": sizes, "view_used": np.ones((len(TIMES), views))}
    return find_second_animal(masks, own, TIMES, scale)


def span(flags):
    return pytest.approx(TIMES[flags][[0, -1]], abs=0.3) if np.diff(flags).sum() <= 2 else None


@pytest.mark.parametrize("paths", [[OTHER], [OWN + np.array([70, 0, 0])], [IMAGE, OTHER]])
def test_a_body_that_goes_its_own_way_is_an_animal_also_while_it_rests(paths):
    assert judged(*paths).second.all()


@pytest.mark.parametrize("paths", [[IMAGE], [IMAGE, CORNER], [OWN * [1, 1, -1]]])
def test_an_image_in_a_wall_a_corner_or_the_floor_is_none(paths):
    assert not np.any(judged(*paths, recognized=1))


def test_a_thing_that_never_moves_is_an_animal_only_if_it_is_recognized():
    assert not judged(STILL).second.any()
    assert judged(STILL, recognized=0.6).second.all()


def test_a_second_animal_is_found_though_the_two_are_followed_by_turns():
    far, turn = OTHER + np.array([250, 0, 0]), (np.arange(len(TIMES)) // 4 % 2 > 0)[:, None]
    brief = during(0, 1.5, np.where(turn, OWN, far))
    assert judged(brief, own=np.where(turn, far, OWN)).second[:22].all()


def test_a_visit_spoils_only_its_own_steps():
    assert span(judged(during(10, 20, OTHER)).second) == [10, 20]


def test_an_animal_that_is_lost_and_then_only_rests_is_still_there():
    assert judged(during(0, 10, OTHER, during(12, 31, STILL * [2, 2, 1]))).second.all()


def test_a_large_body_proves_no_animal_but_holds_those_that_were_seen():
    assert not judged(OTHER, volumes=300_000).second.any()
    assert judged(OTHER, volumes=np.where(TIMES < 15, 40_000, 300_000)).second.all()


def test_an_animal_that_hides_is_still_there():
    paused = OTHER[np.r_[:160, [160] * 160, 160:320]]
    assert judged(during(10, 20, np.nan, paused)).second.all()


@pytest.mark.parametrize("trained", [SCALE, SCALE.with_size(*TWO)])
def test_a_long_huddle_counts_even_if_the_rig_took_the_pair_for_one(trained):
    huddle = during(8, 20, (76_000, 16.5), ONE)
    assert span(judged(during(0, 8, OTHER), sizes=huddle, scale=trained).second) == [0, 20]


def test_the_larger_of_two_is_alone_once_the_followed_one_has_left():
    sizes = during(0, 10, ONE, (64_000, 16.3))
    assert span(judged(during(0, 10, OTHER), sizes=sizes).second) == [0, 10]


def test_a_pair_that_never_parts_is_found_and_one_large_animal_that_stretches_is_not():
    assert judged(sizes=TWO).second.all()
    assert not np.any(judged(sizes=during(10, 15, TWO, (76_000, 17.2))))


def test_what_three_views_leave_uncarved_is_no_second_animal():
    """From the side alone, a real mouse's hull swelled by half for a while, and grew no thicker."""
    swollen = during(10, 15, (60_000, 13.9), ONE)
    assert not np.any(judged(sizes=swollen, views=3))
    assert span(judged(sizes=swollen, views=4).second) == [10, 15]
    assert span(judged(sizes=during(10, 15, TWO, ONE), views=3).second) == [10, 15]


def test_size_alone_proves_no_pair_in_two_views():
    """A real mouse's hull more than doubled as it turned, and grew no thicker."""
    assert not np.any(judged(sizes=during(10, 15, (94_000, 13.9), ONE), views=2))


def test_a_body_that_merges_with_its_image_is_no_pair():
    own = np.minimum(OWN + np.array([70, 0, 0]), [105, np.inf, np.inf])
    touching, image = own[:, :1] > 95, own * [-1, 1, 1] + [240, 0, 0]
    sizes = np.where(touching, TWO, ONE)
    second, merged, _ = judged(np.where(touching, np.nan, image), sizes=sizes, own=own)
    assert not second.any() and merged[touching[:, 0]].mean() > 0.8


def test_steps_on_which_the_image_was_followed_are_marked():
    own = np.minimum(OWN + np.array([70, 0, 0]), [95, np.inf, np.inf])
    image, swapped = own * [-1, 1, 1] + [240, 0, 0], own[:, :1] > 94
    found = judged(np.where(swapped, own, image), own=np.where(swapped, image, own))
    assert swapped.any() and not found.second.any()
    assert found.mirrored[::2].tolist() == swapped[::2, 0].tolist()


def body_of(pose):
    crop_cameras, masks = silhouettes(pose)
    body, _ = split_body(check_views(masks, crop_cameras).occupied, crop_cameras)
    return body, crop_cameras.voxel_mm


@pytest.mark.parametrize(("ahead_mm", "left_mm"), [(5, 27), (-45, 12)])
def test_two_hulls_that_touch_are_a_pair_and_one_of_their_volume_is_not(ahead_mm, left_mm):
    first, second = Mouse.numbered(1, 2), Mouse.numbered(2, 2)
    pair = Accompanied(first, lambda t, own: [beside(second.pose(t), own, ahead_mm, left_mm)])
    large = Mouse(Build(size=1.3), COATS["black"], 2, np.random.default_rng(0))
    one, *others = (body_of(mouse.pose(0.8)) for mouse in (first, pair, large))
    sizes, single = np.array([volume_and_radius(*body) for body in others]), Scale.of_body(*one)
    assert (sizes[:, 0] > 1.5 * single.volume_mm3).all()
    assert is_pair(sizes, single).tolist() == [True, False]


def test_of_two_bodies_in_a_crop_the_one_that_it_faces_counts():
    large = Mouse(Build(size=1.15), COATS["black"], 2, np.random.default_rng(0))
    pair = Accompanied(Mouse.numbered(1, 2), lambda t, own: [beside(large.pose(t), own, 0, 52)])
    pose = pair.pose(0.8)
    assert np.linalg.norm(body_of(pose)[0].mean(0) - pose.center) < 8


def test_the_arena_holds_the_other_body_and_not_the_followed_one():
    own, other = Mouse.numbered(1, 2).pose(1), Mouse.numbered(2, 2).pose(1)
    other = beside(other, own, 10, 45)
    images = np.zeros((len(CAMERAS), 96, 128), np.uint8)
    arena = ArenaGrid(CAMERAS, [(128, 96)] * len(CAMERAS), SCALE, np.eye(4))
    found = []
    for pose in (own, other):
        for image, camera in zip(images, CAMERAS, strict=True):
            box, rgba = draw_mesh(camera, pose.vertices, pose.faces, pose.colors)
            image[box][rgba[..., 3] > 127] = CHANGED
        found.append(arena.others([None, *images[1:]], body_of(own)[0]))
    assert np.isnan(found[0]).all() and np.isnan(found[1][1:]).all()
    assert np.linalg.norm(found[1][0, :3] - other.center) < 10


def test_the_animal_is_followed_and_not_its_stronger_image():
    points = np.array([[190.0, 20, 16], [50, 20, 16]])
    candidates = np.array([np.column_stack([c.project(points), [0.9, 0.8]]) for c in CAMERAS])
    found = [point for point, _ in motion.locate_all(candidates, CAMERAS, 19)]
    np.testing.assert_allclose(found, points[::-1], atol=1)
