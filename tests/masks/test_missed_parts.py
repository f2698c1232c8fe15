import cv2
import numpy as np

from ethosplat.carve.agreement import check_views
from ethosplat.masks.crops import aim_crops
from ethosplat.masks.missed_parts import with_missed_parts
from ethosplat.masks.prompting import PromptedMasks
from ethosplat.rig import pinhole
from ethosplat.synthetic.studio import Studio

CAMERAS, SIZE, EXTENT = Studio((256, 192), 12, 4).cameras, 96, 160


def ball(aimed, center, radius):
    pixels = pinhole.project(aimed.viewmats, aimed.intrinsics, np.array([center], float))
    y, x = np.indices((SIZE, SIZE)) + 0.5
    return np.array([np.hypot(x - u, y - v) < radius * SIZE / EXTENT for ((u, v),) in pixels])


def completed(on_ball):
    """A trunk, maybe on a spotted ball that turns, and a head of another color that goes round it.

    SAM2 has taken only the trunk, in crops that differ a little.
    """
    rng, shown, truths = np.random.default_rng(0), [], []
    for angle in rng.permutation(np.linspace(0, 2 * np.pi, 12, endpoint=False)):
        aimed = aim_crops(CAMERAS, rng.normal(0, 3, 3), EXTENT, SIZE)
        trunk, wheel = ball(aimed, (0, 0, 0), 20), ball(aimed, (0, 0, -42), 24)
        head = ball(aimed, (22 * np.cos(angle), 22 * np.sin(angle), 18), 11)
        crops = np.full((4, SIZE, SIZE, 3), 170, np.uint8)
        spots = cv2.resize(rng.integers(20, 250, (24, 24, 3), np.uint8), (SIZE, SIZE))
        crops = np.where(wheel[..., None] & on_ball, spots, crops)
        crops[head], crops[trunk] = (20, 60, 90), 50
        masks = trunk.astype(np.uint8)
        shown.append((PromptedMasks(aimed, masks, check_views(masks, aimed), None, 1), crops))
        truths.append((head & ~trunk, wheel & ~trunk & ~head, trunk | head))
    found = [with_missed_parts(own, shown[:k] + shown[k + 1 :]) for k, own in enumerate(shown)]
    return np.array(found) == pinhole.ANIMAL, *map(np.array, zip(*truths, strict=True))


def test_a_head_that_every_view_has_missed_is_added():
    found, head, _, whole = completed(on_ball=False)
    assert found[head].mean() > 0.9 and whole[found].mean() > 0.9


def test_a_ball_that_turns_under_the_animal_is_not():
    found, _, wheel, _ = completed(on_ball=True)
    assert found[wheel].mean() < 0.03
