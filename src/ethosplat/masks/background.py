"""A view's thumbnail of the empty arena, and what differs from it."""

import cv2
import numpy as np

from ethosplat.project.sampling import most_varied

# A pixel has changed if the logarithm of its light has by this much.
_BRIGHTER = 0.15
_DARKER = 0.5  # more than a shadow does
_TINTED = 0.12  # red against blue
_VARIED = 11  # images
_SQUARE = np.ones((3, 3), np.uint8)
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + 12)  # 12 keeps noise in the dark small


def empty_view(images: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Return the logarithm of the background of images (N, H, W, 3).

    A pixel is taken from the images in which ``hidden`` (N, H, W) is least. The median of all holds
    an animal that rests for long, and that of the most varied one that visits and lingers. Where
    they differ, the one that shows no outline there is right.
    """
    stack = _LOGARITHM[images]
    usual = _median(stack, hidden)
    novel = (np.abs(stack - usual).mean(-1) > _BRIGHTER) & (hidden == 0)
    rows = most_varied(novel.reshape(len(stack), -1).astype(np.float32), _VARIED)
    varied = _median(stack[rows], hidden[rows])

    differ = (np.abs(varied - usual).mean(-1) > _BRIGHTER).view(np.uint8)
    patches = cv2.connectedComponents(cv2.dilate(differ, _SQUARE))[1].astype(int)
    rims = cv2.morphologyEx(differ, cv2.MORPH_GRADIENT, _SQUARE)
    first, second = (
        cv2.morphologyEx(i, cv2.MORPH_GRADIENT, _SQUARE).sum(-1) for i in (usual, varied)
    )
    outlined = np.bincount(patches.ravel(), ((first - second) * rims).ravel()) > 0
    return np.where(outlined[patches, None], varied, usual)


def changed(image: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return 1 where a thumbnail differs from its `empty_view`, and 0 elsewhere."""
    red, green, blue = cv2.split(cv2.LUT(image, _LOGARITHM) - background)
    light = (red + green + blue) / 3
    light -= np.median(light[::4, ::4])  # The camera's exposure may have changed.
    found = (light > _BRIGHTER) | (light < -_DARKER) | (np.abs(red - blue) > _TINTED)
    # An animal that rests where the background has caught it differs only around its edge.
    return cv2.morphologyEx(found.view(np.uint8), cv2.MORPH_CLOSE, _DISC)


def _median(stack: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    counted = hidden == hidden.min(0)
    ordered = np.sort(np.where(counted[..., None], stack, np.inf), 0)
    return np.take_along_axis(ordered, (counted.sum(0) // 2)[None, ..., None], 0)[0]
