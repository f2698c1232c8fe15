import numpy as np
import pytest
from bodies import SIZE, silhouettes

from ethosplat.carve.agreement import judge
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, UNSEEN
from ethosplat.synthetic.animal import Mouse
from ethosplat.track.summary import Summary, summarize

UP = np.array([0.0, 0, 1])


@pytest.fixture(scope="module")
def pose():
    return Mouse.numbered(1, 2).pose(1)


def center(verdict, stage):
    return Summary.unpack(summarize(verdict.occupied, stage, UP)).center


def test_true_masks_all_vote_and_give_the_body(pose):
    stage, masks = silhouettes(pose)
    verdict = judge(masks, stage)
    shape = Summary.unpack(summarize(verdict.occupied, stage, UP))
    assert verdict.used.all()
    assert verdict.agreement.min() > 0.85
    assert np.linalg.norm(shape.center - pose.center) < 5
    assert shape.center[2] + shape.top == pytest.approx(pose.vertices[:, 2].max(), abs=5)
    assert shape.taper @ pose.body_axes[:, 0] > 0


@pytest.mark.parametrize("view", range(6))
@pytest.mark.parametrize("fault", ["half lost", "elsewhere", "all ones", "empty"])
def test_a_wrong_mask_is_outvoted_and_moves_nothing(pose, view, fault):
    stage, masks = silhouettes(pose)
    before = center(judge(masks, stage), stage)
    if fault == "half lost":
        masks[view, :, SIZE // 2 :] = BACKGROUND
    elif fault == "elsewhere":
        masks[view] = np.roll(masks[view], SIZE // 3, axis=0)
    else:
        masks[view] = ANIMAL if fault == "all ones" else BACKGROUND
    verdict = judge(masks, stage)
    assert np.flatnonzero(~verdict.used).tolist() == [view]
    assert np.linalg.norm(center(verdict, stage) - before) < 3


def test_a_reflection_lowers_agreement_but_adds_no_body(pose):
    stage, masks = silhouettes(pose)
    before = center(judge(masks, stage), stage)
    masks[0] |= np.roll(masks[0], SIZE // 3, axis=0)
    verdict = judge(masks, stage)
    assert verdict.agreement[0] < 0.7 < verdict.agreement[1:].min()
    assert np.linalg.norm(center(verdict, stage) - before) < 2


def test_what_a_camera_cannot_see_is_not_carved(pose):
    stage, masks = silhouettes(pose)
    whole = judge(masks, stage).occupied
    masks[1, :, SIZE // 2 :] = masks[2] = UNSEEN
    verdict = judge(masks, stage)
    assert verdict.used.tolist() == [True, True, False, True, True, True]
    assert (verdict.occupied >= whole).all()
