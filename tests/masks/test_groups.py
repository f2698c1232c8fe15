"""Following several animals, on true silhouettes of all of them together."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree
from silhouettes import (
    CAMERAS,
    FLOOR,
    FPS,
    SCALE,
    SIZE,
    Silhouette,
    Silhouettes,
    follow,
    misses,
    shifted,
)

from ethosplat.carve.agreement import check_views
from ethosplat.masks.crops import aim_crops
from ethosplat.masks.group import chains
from ethosplat.masks.group.rows import separated_blocks
from ethosplat.masks.group.sample import separate_step
from ethosplat.masks.group.tails import borrowed, share_tails
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN, UNSEEN, project
from ethosplat.store.schema import STORES
from ethosplat.synthetic.group import Group, surface_gaps
from ethosplat.track.strangers import find_strangers


@pytest.fixture(scope="module")
def pair():
    group = Group.numbered(2, 20, seed=2)
    return cache(lambda step: group.poses(step / FPS))


def in_contact(pair):
    return [step for step in range(0, 20 * FPS, 6) if surface_gaps(pair(step)).min() < 3]


def test_the_distance_to_a_projected_chain_is_that_to_the_balls_that_it_sweeps():
    rng = np.random.default_rng(0)
    for _ in range(100):
        seen = rng.uniform([0, 0, 2, 1], [30, 30, 14, 2], (1, chains.BALLS, 4))
        pixel, places = rng.uniform(-10, 40, 2), np.linspace(0, chains.BALLS - 1, 4001)
        x, y, r = (np.interp(places, range(chains.BALLS), seen[0, :, k]) for k in range(3))
        plain = (np.hypot(x - pixel[0], y - pixel[1]) - r).min()
        assert chains.nearest_on(seen, 0, *pixel)[0] == pytest.approx(plain, abs=0.02)


def test_gaps_are_between_skins_and_leave_out_the_lost():
    chain = chains.laid_through(np.outer(range(-3, 4), [1.0, 0, 0]), np.array([5.0] * 5 + [40]))
    gaps = chains.gaps_between(np.stack([chain, np.add(chain, [0, 13, 0, 0]), np.nan * chain]))
    assert gaps == pytest.approx(np.where([[0, 1, 0], [1, 0, 0], [0, 0, 0]], 3, np.inf))


@pytest.mark.slow
def test_each_slot_keeps_its_animal_through_a_climb(pair):
    steps = range(10 * FPS)
    assert max(abs(a.center[2] - b.center[2]) for a, b in map(pair, steps)) > 12
    found = follow(Silhouettes(2, pair), steps)
    own = misses(found[0].chains, pair(0)).argmin(1)
    assert sorted(own) == [0, 1]
    assert max(misses(f.chains, pair(s))[[0, 1], own].max() for s, f in enumerate(found)) < 8
    assert not any(f.fits[:, 3].any() for f in found[1:])


@pytest.mark.slow
def test_touching_animals_are_split_from_nothing_and_neither_carves_the_other(pair):
    segmenter, hidden = Silhouettes(2, pair), 0
    steps = in_contact(pair)
    assert len(steps) >= 5
    for step, frames in zip(steps, segmenter.read(steps), strict=True):
        found, owners = separate_step(segmenter, step, frames), []
        for masked, consistency in found:
            hull = masked.crop_cameras.points(consistency.occupied)
            gaps = np.array([KDTree(pose.vertices).query(hull)[0] for pose in pair(step)])
            owners.append(owner := gaps.mean(1).argmin())
            assert np.mean(gaps[1 - owner] + 3 < gaps[owner]) < 0.1
            spine = pair(step)[owner].joints[:4]
            assert KDTree(hull).query(spine)[0].max() < 3
            hidden += np.count_nonzero(masked.masks == HIDDEN)
        assert sorted(owners) == [0, 1]
    assert hidden > 100 * len(steps)


@pytest.mark.slow
def test_crossing_silhouettes_make_no_phantom(pair):
    cameras = [CAMERAS[0], CAMERAS[1], CAMERAS[4]]
    phantoms, segmenter, steps = np.zeros(2), Silhouettes(2, pair, cameras), range(3 * FPS)
    for step, found in zip(steps, follow(segmenter, steps), strict=True):
        for own in found.crops:
            aimed, shown = own.crop_cameras, [pair(step)[:1], pair(step)[1:], pair(step)]
            frames = ([Silhouette(camera, poses) for camera in cameras] for poses in shown)
            masks = [*(segmenter.segment(step, seen, aimed).masks for seen in frames), own.masks]
            a, b, both, split = (aimed.points(check_views(m, aimed).occupied) for m in masks)
            alone = KDTree(np.vstack([a, b]))
            phantoms += [np.count_nonzero(alone.query(hull)[0] > 12) for hull in (both, split)]
    assert phantoms[0] > 1000
    assert phantoms[1] < 0.03 * phantoms[0]


@pytest.mark.slow
def test_an_animal_that_vanishes_is_lost_and_then_found_afresh(pair):
    found = follow(Silhouettes(2, lambda step: pair(0)[: 1 if 3 <= step < 8 else 2]), range(12))
    stays = misses(found[0].chains, pair(0))[:, 0].argmin()
    lost = [bool(np.isnan(f.chains[1 - stays]).all()) for f in found]
    assert lost[:8] == [False] * 3 + [True] * 5
    assert (found[5].crops[1 - stays].masks == UNSEEN).all()
    back = found[lost.index(False, 8)]
    assert back.fits[[stays, 1 - stays], 3].tolist() == [0, 1]
    assert misses(back.chains, pair(0))[[stays, 1 - stays], [0, 1]].max() < 8
    assert all(misses(f.chains, pair(0))[stays, 0] < 8 for f in found)


def test_an_empty_arena_has_no_animal():
    segmenter = Silhouettes(3, lambda step: [])
    assert separate_step(segmenter, 0, next(segmenter.read([0]))) == []
    (block,) = separated_blocks(segmenter, range(2), FLOOR)
    assert np.isnan(block["chain"]).all()
    assert not block["slot_view_used"].any()


@pytest.mark.slow
def test_a_chunk_that_begins_in_contact_has_the_masks_of_the_whole(pair):
    segmenter, start = Silhouettes(2, pair), in_contact(pair)[3]
    whole, part = (
        [*separated_blocks(segmenter, range(first, start + 16), FLOOR)][-1]
        for first in (start - 16, start)
    )
    assert set(part) == {*STORES["group"], "slot_crop"} - {"slot_tail_trace"}
    centers = [own["slot_shape_summary"][..., :3] for own in (whole, part)]
    assert min(np.abs(centers[0] - centers[1][:, ::way]).max() for way in (1, -1)) < 3
    assert (part["slot_crop"].any(-1) == (part["slot_mask"] == ANIMAL)).all()


@pytest.mark.parametrize("kind", ["none", "image of the first", "image of the second", "animal"])
@pytest.mark.parametrize("misled", [False, True])
def test_a_further_body_is_a_stranger_unless_it_mirrors_a_member(kind, misled):
    times = np.arange(80) / 4
    a, b, c = (
        np.column_stack(
            [80 * np.cos(speed * times + k), 90 * np.sin(0.3 * times + 2 * k), 0 * times + 15]
        )
        for k, speed in enumerate([0.5, -0.4, 0.9])
    )
    others = np.full((80, 3, 5), np.nan)
    if kind != "none":
        mirrored = [300, 0, 0] + (a if "first" in kind else b) * [-1, 1, 1]
        others[:, 0] = np.column_stack(
            [c if kind == "animal" else mirrored, np.tile([36e3, 1], (80, 1))]
        )
    centers = np.stack([a, b], 1)
    if misled and kind != "none":  # The second's chain is on that body, and the second is left.
        others[:, 0, :3], centers[:, 1] = b, others[:, 0, :3].copy()
    found = find_strangers(others, centers, times, SCALE, np.zeros(3))
    assert (found == (kind == "animal" or (misled and kind != "none"))).all()


def test_a_path_that_passes_from_one_members_reflection_to_anothers_is_no_stranger():
    times = np.arange(100) / 4
    b = np.column_stack([70 + 40 * np.cos(times / 2), 30 * np.sin(times / 3), 0 * times + 15])
    a = np.tile([105.0, 0, 15], (100, 1))
    b[88:] = -130, 130, 15  # farther from the middle than the first one's reflection
    shown = np.where(times[:, None] < 22, b, a)
    others = np.full((100, 3, 5), np.nan)
    others[:, 0] = np.column_stack([[240, 0, 0] + shown * [-1, 1, 1], np.tile([36e3, 1], (100, 1))])
    assert not find_strangers(others, np.stack([a, b], 1), times, SCALE, np.zeros(3)).any()


def test_a_hidden_tail_is_not_carved_and_a_partners_tail_is_not_taken():
    aimed = aim_crops(CAMERAS[-1:], np.zeros(3), SCALE.extent_mm, SIZE)
    chain = chains.laid_through(np.outer(range(-3, 4), [1.0, 0, 0]), np.array([10.0] * 5 + [40]))
    own, theirs = np.linspace([[30, 0, 0], [0, 70, 0]], [[70, 0, 0], [0, 0, 0]], 8).swapaxes(0, 1)
    places = np.array([[50, 0, 0], [50, 30, 0], [0, 40, 0], [0, 5, 0]])
    x, y = project(aimed.viewmats, aimed.intrinsics, places)[0].astype(int).T
    masks, others = np.zeros((1, SIZE, SIZE), np.uint8), np.zeros((1, SIZE, SIZE), bool)
    others[0, y[:2], x[:2]], masks[0, y[2:], x[2:]] = True, ANIMAL
    tails = np.stack([own, theirs, np.nan * own])
    share_tails(MaskedCrops(0, aimed, None, masks, others=others), 0, tails, chain, 13.0)
    assert masks[0, y, x].tolist() == [HIDDEN, BACKGROUND, BACKGROUND, ANIMAL]


def test_of_two_traces_on_one_tail_the_one_that_jumped_there_is_dropped():
    line = np.outer(np.arange(20.0), [4, 0, 0])
    before = np.stack([line, line + np.array([0, 30, 0]), line + np.array([0, 90, 0])])
    assert not borrowed(before, before, 13.0).any()
    assert borrowed(before[[0, 0, 2]], before, 13.0).tolist() == [False, True, False]
    assert borrowed(before[[1, 1, 2]], before, 13.0).tolist() == [True, False, False]


@pytest.mark.slow
def test_a_body_far_outside_the_group_takes_no_chain_from_it(pair):
    a, b = pair(0)
    poses = [shifted(a, -20, 30), shifted(b, 25, -35), shifted(a, 0, 175)]
    (found,) = follow(Silhouettes(2, lambda step: poses), [0])
    assert misses(found.chains, poses).min(0)[:2].max() < 8
