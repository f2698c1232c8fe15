import cv2
import numpy as np
import pytest

from ethosplat.masks.crops import encode
from ethosplat.masks.refiner import LOG_BYTES, LOG_LEVELS
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.masks.steadying import steadied, unsteadied
from ethosplat.rig.pinhole import ANIMAL, UNSEEN


def bar(step, left, doubt=0.0, seen=True, width=8):
    """A dark bar on a light ground, with a shade beside it that gets the logit ``doubt``."""
    animal = np.zeros((1, 32, 32), bool)
    animal[:, 4:16, left : left + width] = True
    crops = np.where(animal[..., None], 30, 180).repeat(3, -1).astype(np.uint8)
    logits = np.where(animal, 9, -9).astype(np.float32)
    crops[:, 22:28, 8:20], logits[:, 22:28, 8:20] = 90, doubt
    masks = encode(logits > 0, np.full(animal.shape, seen))
    return MaskedCrops(step, None, crops, masks, logits=logits)


def shaded(steps):
    return [bool(masked.masks[0, 24, 14] == ANIMAL) for masked in steps]


def test_a_shade_on_which_the_segmenter_wavers_stays_out():
    steps = [bar(k, 10, doubt) for k, doubt in enumerate([-2, 1, -2, -1, 3, -2, -2])]
    assert sum(shaded(steps)) == 2
    assert shaded(steadied(iter(steps), 2)) == [False] * 7


def test_a_tremor_of_one_pixel_is_kept():
    steps = [bar(k, 10 + (k % 3 == 1), -1) for k in range(7)]
    for before, after in zip(steps, steadied(iter(steps), 2), strict=True):
        assert before.step == after.step and np.array_equal(before.masks, after.masks)


def test_a_faint_edges_tremor_is_lost_but_for_the_unsteadied_masks():
    steps = [bar(k, 10 + (k % 3 == 1), -9, width=20) for k in range(7)]
    faint = [s._replace(crops=175 + s.crops // 40, logits=s.logits / 9) for s in steps]
    found = list(steadied(iter(faint), 2))
    assert len({own.masks.tobytes() for own in found}) == 1
    for before, after in zip(steps, found, strict=True):
        assert np.array_equal(unsteadied(after), before.masks)
    found[0].masks[:] = bar(0, 20).masks  # as a fix would
    assert np.array_equal(unsteadied(found[0]), found[0].masks)


def test_a_step_without_a_frame_or_an_animal_has_no_say():
    lost = bar(2, 10, seen=False)._replace(logits=None)
    steps = [bar(0, 10, -4, seen=False), bar(1, 10, 1), lost, bar(3, 10, -4, seen=False)]
    found = list(steadied(iter(steps), 2))
    assert shaded(found) == [False, True, False, False]
    assert all((found[k].masks == UNSEEN).all() for k in (0, 2, 3))


@pytest.mark.parametrize(("color", "logit"), [((215, 165, 165), 3), ((175, 175, 175), 7)])
def test_a_passing_paw_as_light_as_the_floor_is_kept_by_its_hue_or_its_sureness(color, logit):
    steps = [bar(k, 10, -2) for k in range(5)]
    steps[2].crops[:, 4:16, 25:28], steps[2].logits[:, 4:16, 25:28] = color, logit
    found = list(steadied(iter(steps), 2))
    assert [int(masked.masks[0, :, 24:].sum()) for masked in found] == [0, 0, 36, 0, 0]


@pytest.mark.parametrize("count", [1, 2, 7])
def test_only_disputed_pixels_are_weighed_and_that_changes_nothing(count):
    rng, steps = np.random.default_rng(0), []
    for step in range(count):
        logits = rng.normal(-1, 5, (2, 24, 24)).astype(np.float32)
        masks = encode(logits > 0, rng.random(logits.shape) > 0.1)
        crops = rng.integers(100, 112, (2, 24, 24, 3), np.uint8)
        steps.append(MaskedCrops(step, None, crops, masks, logits=logits))
    for own, found in zip(steps, steadied(iter(steps), 2), strict=True):
        total = own.logits.copy()
        for other in (other for other in steps if 0 < abs(other.step - own.step) <= 2):
            change = np.abs(LOG_BYTES[own.crops].astype(int) - LOG_BYTES[other.crops]).max(-1)
            blurred = [cv2.blur(view, (3, 3)) for view in (change / (0.12 * LOG_LEVELS)) ** 2]
            total += np.exp(-np.array(blurred)) * other.logits.clip(-1.5, 3) * (other.masks < 2)
        assert np.array_equal(found.masks, encode(total > 0, own.masks != UNSEEN))
