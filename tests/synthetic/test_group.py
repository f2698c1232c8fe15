from dataclasses import replace

import av
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from ethosplat.errors import InputError
from ethosplat.synthetic.anatomy import SPINE, TAIL, skin
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.cohort import film_group
from ethosplat.synthetic.encounters import SOCIAL_BEHAVIORS
from ethosplat.synthetic.group import CONTACT_MM, Group, surface_gaps
from ethosplat.synthetic.motion import ARENA_RADIUS_MM
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.studio import Studio

TIMES = np.arange(0, 40, 0.4)


@pytest.fixture(scope="module")
def pair():
    return Group.numbered(2, 40, seed=1)


@pytest.fixture(scope="module")
def poses(pair):
    return [pair.poses(time) for time in TIMES]


@pytest.fixture(scope="module")
def gaps(poses):
    return np.array([surface_gaps(both)[0, 1] for both in poses])


@pytest.mark.slow
def test_a_pair_touches_just_misses_and_parts(gaps):
    assert 0.2 <= (gaps <= CONTACT_MM).mean() < 0.6
    assert ((gaps > CONTACT_MM) & (gaps < 15)).mean() > 0.05
    assert (gaps > 30).mean() > 0.1
    assert gaps[0] > 30


@pytest.mark.slow
def test_each_social_behavior_is_what_its_name_says(pair, poses, gaps):
    social = np.array([pair.social(time) for time in TIMES])
    assert set(social.ravel()) == {"", *SOCIAL_BEHAVIORS}
    joints = np.array([[pose.joints for pose in both] for both in poses])

    def during(behavior):
        step, own = np.nonzero(social == behavior)
        return joints[step, own], joints[step, 1 - own], gaps[step]

    own, other, _ = during("nose_to_nose")
    assert np.median(np.linalg.norm(own[:, SPINE[-1]] - other[:, SPINE[-1]], axis=1)) < 10
    own, other, _ = during("nose_to_rear")
    assert np.median(np.linalg.norm(own[:, SPINE[-1]] - other[:, TAIL[0]], axis=1)) < 15
    assert np.median(during("huddle")[2]) < CONTACT_MM
    own, other, gap = during("climb")
    assert (own - other)[:, SPINE[1], 2].max() > 20
    assert np.median(gap) < CONTACT_MM


@pytest.mark.slow
def test_bodies_stay_out_of_each_other_and_inside_the_wall(poses):
    trunk = skin().weights[:, SPINE].sum(1) > 0.9
    for a, b in poses:
        assert np.hypot(*np.vstack([a.vertices, b.vertices])[:, :2].T).max() < ARENA_RADIUS_MM + 1
        away, nearest = KDTree(b.vertices[trunk]).query(a.vertices[trunk], distance_upper_bound=12)
        near = np.isfinite(away)
        offsets = a.vertices[trunk][near] - b.vertices[trunk][nearest[near]]
        outward = (offsets * b.normals[trunk][nearest[near]]).sum(1)
        assert outward[outward < -0.9 * away[near]].min(initial=0) > -3


def test_motion_is_continuous_and_paws_do_not_slide(pair):
    for mouse in pair.mice:
        states = [mouse.motion.at(tick / 60) for tick in range(2400)]
        position, paws = (np.array([s[name] for s in states]) for name in ("position", "paws"))
        speed = 60 * np.linalg.norm(np.diff(position, axis=0), axis=1)
        assert 100 < speed.max() < 300
        planted = np.linalg.norm(np.diff(paws[..., :2], axis=0), axis=2) < 1e-6
        assert planted[speed > 50].mean() > 0.35


@pytest.mark.slow
def test_the_odd_one_out_has_its_share_of_contact():
    group = Group.numbered(3, 40, seed=2)
    gaps = np.array([surface_gaps(group.poses(time)).min(1) for time in TIMES[::2]])
    assert (gaps <= CONTACT_MM).mean(0).min() >= 0.2


@pytest.mark.parametrize("tails", [False, True])
def test_gaps_are_those_of_a_search_of_all_vertices(poses, tails):
    kept = tails | (skin().weights[:, TAIL].sum(1) < 0.5)
    for a, b in poses[::9]:
        true = KDTree(a.vertices[kept]).query(b.vertices[kept], eps=0.001)[0].min()
        found = surface_gaps([a, b], tails)[0, 1]
        assert found == pytest.approx(true, rel=0.002) if true > 1 else found <= true + 1e-3


def test_a_body_that_presses_into_another_has_a_negative_gap():
    pose = Mouse.numbered(1, 1).pose(0)
    left = pose.body_axes[:, 1]
    pressed = replace(pose, vertices=pose.vertices + 22 * left)
    assert surface_gaps([pose, pressed])[0, 1] < -2


def test_a_longer_group_begins_alike_and_only_twins_share_their_colors(pair):
    twins = Group.numbered(2, 3, seed=1, twins=True)
    np.testing.assert_allclose(twins.poses(2.5)[1].joints, pair.poses(2.5)[1].joints, atol=1e-6)
    assert np.array_equal(twins.mice[0].colors, twins.mice[1].colors)
    assert not np.array_equal(pair.mice[0].colors, pair.mice[1].colors)
    assert pair.mice[0].build == pair.mice[1].build


def test_a_cohorts_animals_keep_their_looks_in_a_group():
    for index, mouse in enumerate(Group.of_cohort([1, 2], 1, seed=5).mice, 1):
        alone = Mouse.numbered(index, 9, seed=5)
        assert mouse.build == alone.build and np.array_equal(mouse.colors, alone.colors)


@pytest.mark.parametrize(("count", "coats"), [(1, None), (5, None), (3, ["black", "white"])])
def test_a_group_needs_two_to_four_whole_animals(count, coats):
    with pytest.raises(InputError, match="2 to 4"):
        Group.numbered(count, 1, coats=coats)


def test_a_film_shows_all_animals_and_keeps_each_ones_truth(pair, tmp_path):
    studio = Studio(size=(160, 120), fps=2, camera_count=2)
    assert film_group(tmp_path, "day", pair, 9, studio) == ["day-a", "day-b"]
    poses, union = pair.poses(4), np.zeros((120, 160), bool)
    for k, (name, pose) in enumerate(zip(["day-a", "day-b"], poses, strict=True)):
        truth = np.load(tmp_path / "truth" / name / "truth.npz")
        np.testing.assert_allclose(
            truth["world_to_arena"][:3] @ [*truth["center"][8], 1], pose.center
        )
        assert np.array_equal(truth["gap"][8], surface_gaps(poses)[k])
        assert (truth["gap_with_tails"] <= truth["gap"] + 1e-6).all()
        assert truth["social"][[0, 8]].tolist() == ["", "nose_to_nose"]
        labels = pd.read_csv(tmp_path / "day" / f"{name}.labels.csv")
        assert {*labels.query("start <= 4 < stop").behavior} == {"nose_to_nose", pose.behavior}
        box, rgba = draw_mesh(studio.cameras[1], pose.vertices, pose.faces, pose.colors)
        union[box] |= rgba[..., 3] > 127
    with av.open(str(tmp_path / "truth/day/cam2.mp4")) as video:
        filmed = [*video.decode(video=0)][8].to_ndarray(format="gray") > 127
    assert (filmed != union).sum() < 0.02 * union.sum()
