"""A group's masks when frames are missing, and when SAM2 or the user redraws them."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from silhouettes import CAMERAS, FLOOR, SIZE, Silhouette, Silhouettes, follow, misses

from ethosplat.carve.agreement import check_views
from ethosplat.masks import distilled
from ethosplat.masks.corrections import Correction
from ethosplat.masks.crops import aim_crops
from ethosplat.masks.group import rows
from ethosplat.masks.tail import NO_TRACE
from ethosplat.masks.windows import Window, WindowMask
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN, UNSEEN
from ethosplat.synthetic.group import Group, surface_gaps

pytestmark = pytest.mark.slow


@cache
def poses(touching):
    group = Group.numbered(2, 20, seed=2)
    some = [group.poses(seconds) for seconds in range(20)]
    return (min if touching else max)(some, key=lambda both: surface_gaps(both).min())


class Still(Silhouettes):
    """Animals that do not move. ``lacking`` gives the views that have no frame at a step."""

    def __init__(self, shown, lacking=lambda step: ()):
        super().__init__(2, None)
        self._frames, self._lacking = [Silhouette(c, shown) for c in CAMERAS], lacking
        self._dropped = Silhouette(CAMERAS[0], [])
        self._dropped.missing = True

    def read(self, steps):
        for lacking in map(self._lacking, steps):
            yield [self._dropped if k in lacking else f for k, f in enumerate(self._frames)]

    def segment(self, step, frames, aimed):
        masked = super().segment(step, frames, aimed)
        masked.masks[[frame.missing for frame in frames]] = UNSEEN
        return masked


def first_row(segmenter):
    (block,) = rows.separated_blocks(segmenter, range(1), FLOOR)
    return {name: values[0] for name, values in block.items()}


@pytest.mark.parametrize(
    "cameras, steps, expected",
    [(5, 1, [2]), (5, 5, [2, 3, 4, 5, 6]), (4, 1, []), (4, 5, [4, 5, 6]), (1, 5, [])],
)
def test_animals_are_lost_without_frames_or_after_a_while_in_one_view(cameras, steps, expected):
    gap = range(2, 2 + steps)
    segmenter = Still(poses(True), lambda step: range(cameras * (step in gap)))
    found = follow(segmenter, range(gap.stop + 1))
    lost = [step for step, own in enumerate(found) if np.isnan(own.chains).any()]
    assert lost == expected
    assert misses(found[-1].chains, poses(True)).min(0).max() < 8
    assert found[-1].fits[:, 3].tolist() == [len(lost) > 1] * 2


def test_the_video_tracker_leaves_a_partner_hidden(monkeypatch):
    plain = first_row(Still(poses(True)))["slot_mask"]
    tracker = SimpleNamespace(restart=lambda: None, track=lambda view, crop, guess: guess)
    monkeypatch.setattr(distilled, "Sam2Tracker", lambda *settings: tracker)
    monkeypatch.setattr(Still, "track", distilled.Sam2Segmenter.track)
    assert np.count_nonzero(plain == HIDDEN) > 100
    assert np.array_equal(first_row(Still(poses(True)))["slot_mask"], plain)


@pytest.mark.parametrize("takes_partner", [False, True])
def test_a_repaired_view_neither_carves_behind_a_partner_nor_takes_it(takes_partner):
    segmenter = Still(poses(True))
    crops = follow(segmenter, range(1))[0].crops
    hidden = np.array([(own.masks == HIDDEN).sum((1, 2)) for own in crops])
    slot, view = np.unravel_index(hidden.argmax(), hidden.shape)
    masked, right = crops[slot], crops[slot].masks[view].copy()
    masked.masks[view, right == ANIMAL] = BACKGROUND
    drawn = (right == ANIMAL) | (masked.others[view] & takes_partner)
    segmenter.config = SimpleNamespace(sam2_budget=1000)
    segmenter._sam = SimpleNamespace(encode=id, predict=lambda *_: ([drawn], np.ones(1)))
    before = check_views(masked.masks, masked.crop_cameras)
    assert not before.used[view]
    assert distilled.DistilledSegmenter.repair(segmenter, masked, before, ()).used.all()
    assert np.array_equal(masked.masks[view] == ANIMAL, right == ANIMAL)
    assert (masked.masks[view, right == HIDDEN] == HIDDEN).all()


def drawn_mask(pose, view):
    image = np.pad(Silhouette(CAMERAS[view], [pose]).image > 0, ((0, 80), (0, 0)))
    return 0, view, Correction(CAMERAS[view], WindowMask(Window(0, 0, 320), image))


def test_two_members_can_be_corrected_in_one_frame(monkeypatch):
    segmenter = Still(poses(False))
    right = first_row(segmenter)["slot_mask"][:, 4] == ANIMAL
    segmenter._frames[4] = Silhouette(CAMERAS[4], [])
    assert not first_row(segmenter)["slot_view_used"][:, 4].any()
    drawn = [drawn_mask(pose, 4) for pose in poses(False)]
    monkeypatch.setattr(rows, "all_corrections", lambda *_: drawn)
    row = first_row(segmenter)
    assert row["slot_view_used"].all()
    areas = np.sort((row["slot_mask"][:, 4] == ANIMAL).sum((1, 2)))
    assert areas == pytest.approx(np.sort(right.sum((1, 2))), rel=0.1)


def test_the_correction_of_a_lost_animal_does_not_go_to_its_neighbor():
    (masked, _) = follow(Still(poses(False)), range(1))[0].crops
    beside = np.zeros((SIZE, SIZE), bool)
    beside[: 3 * SIZE // 8 + 2, SIZE // 3 : 2 * SIZE // 3] = True
    own, other = (
        SimpleNamespace(in_view=lambda *_, m=mask: m)
        for mask in (masked.masks[4] == ANIMAL, beside)
    )
    lost = masked._replace(crop_cameras=aim_crops(CAMERAS, np.full(3, np.nan), 165.0, SIZE))
    assert rows._share_out([(4, own), (4, other)], [lost, masked]) == [{}, {4: own}]


def test_kept_crops_lack_what_the_masks_give_to_a_partners_tail(monkeypatch):
    def share_tails(masked, *_):
        masked.masks[:, : SIZE // 2] = BACKGROUND

    monkeypatch.setattr(rows, "share_tails", share_tails)
    segmenter = Still(poses(False))
    segmenter.traces_tail, segmenter.trace_tail = True, lambda *_: NO_TRACE
    row = first_row(segmenter)
    assert row["slot_crop"].any()
    assert np.array_equal(row["slot_crop"].any(-1), row["slot_mask"] == ANIMAL)
