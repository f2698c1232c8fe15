"""A view's thumbnail of the empty arena, and what differs from it."""

from collections.abc import Sequence

import cv2
import numpy as np

# A pixel has changed if the logarithm of its light has by this much.
_BRIGHTER = 0.15  # more than noise and flicker do
_DARKER = 0.5  # more than a shadow does
_TINTED = 0.12  # red against blue
_STEADY = 0.8  # of the images, which must agree on a pixel
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_ANY_NEIGHBOR = 0.1  # of a pixel's 3 x 3 surroundings, which is just under one of them
_DARK_LEVELS = 12  # of 255, added so that noise in the dark stays small
LOGARITHM = np.log(np.arange(256, dtype=np.float32) + _DARK_LEVELS)


def empty_view(images: np.ndarray) -> np.ndarray:
    """Return the logarithm of the background of images (N, H, W, 3).

    Their median holds any animal that rests for long. So it counts only where nearly all agree.
    The rest is filled in from its rim, each pixel from the image that continues its neighbors best.
    """
    stack = LOGARITHM[images]
    background = np.median(stack, 0)
    stack -= np.median((stack - background)[:, ::4, ::4], (1, 2, 3), keepdims=True)  # exposure
    known = (np.abs(stack - background).max(-1) < _BRIGHTER).mean(0) >= _STEADY
    while known.any() and not known.all():
        share = cv2.blur(known.astype(np.float32), (3, 3))
        rim = (share > _ANY_NEIGHBOR) & ~known
        around = cv2.blur(background * known[..., None], (3, 3))[rim] / share[rim, None]
        best = np.abs(stack[:, rim] - around).sum(-1).argmin(0)
        background[rim], known[rim] = stack[:, rim][best, np.arange(len(best))], True
    return background


def logarithm(image: np.ndarray) -> np.ndarray:
    """Return the logarithm of an image's light, which `changed` takes for a background."""
    return cv2.LUT(image, LOGARITHM)


def changed(image: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return 1 where a thumbnail differs from its `empty_view`, and 0 elsewhere."""
    red, green, blue = cv2.split(logarithm(image) - background)
    light = (red + green + blue) / 3
    light -= np.median(light[::4, ::4])  # The camera's exposure may have changed.
    found = (light > _BRIGHTER) | (light < -_DARKER) | (np.abs(red - blue) > _TINTED)
    # An animal that rests where the background has caught it differs only around its edge.
    return cv2.morphologyEx(found.view(np.uint8), cv2.MORPH_CLOSE, _DISC)


def median_image(images: Sequence[np.ndarray]) -> np.ndarray:
    """Sort whole images pixel by pixel as far as the middle, which is far quicker than NumPy."""
    ranked = list(images)
    for done in range(len(ranked) // 2 + 1):
        for k in range(done + 1, len(ranked)):
            ranked[done], ranked[k] = (
                cv2.min(ranked[done], ranked[k]),
                cv2.max(ranked[done], ranked[k]),
            )
    return ranked[len(ranked) // 2]
