import cv2
import numpy as np
import pytest

from ethosplat.masks.background import changed, empty_view

FLOOR = np.random.default_rng(0).integers(130, 150, (60, 80, 3), dtype=np.uint8)


def with_animal(x, gray):
    return cv2.circle(FLOOR.copy(), (x, 30), 6, (gray,) * 3, cv2.FILLED) if x else FLOOR


@pytest.mark.parametrize("gray", [30, 230])
@pytest.mark.parametrize(
    "places",
    [[40] * 18 + [8, 14, 20, 60, 66, 72], [0] * 15 + [*range(36, 45)]],
    ids=["rests", "visits"],
)
def test_the_empty_view_holds_no_animal(places, gray):
    images = np.stack([with_animal(x, gray) for x in places])
    background = empty_view(images)
    assert not changed(FLOOR, background).any()
    assert changed(with_animal(40, gray), background)[26:35, 36:45].all()


def test_a_shadow_and_a_new_exposure_are_no_change():
    background = empty_view(FLOOR[None])
    image = FLOOR * 1.3
    image[20:40, 20:40] *= 0.7
    assert not changed(image.astype(np.uint8), background).any()
