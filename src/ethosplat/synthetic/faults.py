"""The ways in which real masks go wrong, applied to true silhouettes."""

import cv2
import numpy as np


def smooth_noise(size: int, cells: int, rng: np.random.Generator) -> np.ndarray:
    """Return (size, size) noise of about unit spread, with ``cells`` bumps along a side."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def damage(alpha: np.ndarray, severity: float, rng: np.random.Generator) -> np.ndarray:
    """Turn true coverage (S, S) uint8 into a boolean mask such as a segmenter makes.

    As ``severity`` goes from 0 to 1, edges wander and round off, the tail, paws and ears go
    missing, shadows fill the gaps under the body, and its lower edge goes astray.
    """
    size, field = len(alpha), alpha
    if rng.random() < 0.9 * severity:
        thick = without_thin_parts(alpha, rng.uniform(1, 2 + 3 * severity))
        field = np.where(smooth_noise(size, 7, rng) < 3 * severity - 1, thick, alpha)
    if rng.random() < 0.4 * severity:
        closed = cv2.morphologyEx(field, cv2.MORPH_CLOSE, _disc(rng.uniform(2, 8)))
        lower = np.arange(size)[:, None] > size / 2 + 8 * smooth_noise(size, 6, rng)
        field = np.where(lower, closed, field)
    for change in (cv2.erode, cv2.dilate):
        if rng.random() < 0.5 * severity:
            patches = smooth_noise(size, 8, rng) + np.linspace(-3, 3, size)[:, None] > 1
            field = np.where(patches, change(field, _disc(rng.uniform(1, 3.5))), field)
    blurred = cv2.GaussianBlur(field, (0, 0), 0.5 + 1.5 * severity * rng.random())
    level = 128 + (10 + 35 * severity) * (smooth_noise(size, 14, rng) + rng.normal(0, 0.5))
    return blurred > level.clip(15, 240)


def with_shadow(mask: np.ndarray, depth: int, rng: np.random.Generator) -> np.ndarray:
    """Let parts of a uint8 mask run down by up to ``depth`` pixels, but hardly below its feet."""
    thick, size = without_thin_parts(mask, 3), len(mask)
    _, top, _, height = cv2.boundingRect(mask)
    down = cv2.dilate(thick, np.ones((depth + 1, 1), np.uint8), anchor=(0, depth))
    reach = top + height + rng.uniform(-4, 3) + 2 * smooth_noise(size, 14, rng)
    rows, kept = np.arange(size)[:, None], smooth_noise(size, 8, rng) < 0.6
    return np.where((rows > top + height / 2) & (rows < reach) & kept, np.maximum(mask, down), mask)


def without_thin_parts(alpha: np.ndarray, radius: float) -> np.ndarray:
    """Keep only what a disc of this many pixels fits into."""
    return cv2.morphologyEx(alpha, cv2.MORPH_OPEN, _disc(radius))


def _disc(radius: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)
