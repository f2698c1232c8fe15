"""Made-up crops of a specimen in a cluttered arena, with shadows, reflections and a poor camera."""

from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.synthetic.faults import smooth_noise
from ethosplat.synthetic.specimens import SIZE, Specimen

_CANVAS = 2 * SIZE


class Layers(NamedTuple):
    """One view's premultiplied RGBA of the animal and of its reflection, and its shadow."""

    animal: np.ndarray
    reflection: np.ndarray
    shadow: np.ndarray

    @classmethod
    def of(cls, specimen: Specimen, rng: np.random.Generator) -> "Layers":
        """Draw a specimen from a random camera."""
        camera = specimen.camera(rng)
        shadow = specimen.shadow(rng.normal(0, 0.5, 2)).draw(camera)[..., 3]
        shadow = cv2.GaussianBlur(shadow, (0, 0), rng.uniform(1, 5))
        return cls(specimen.draw(camera), specimen.reflection().draw(camera), shadow)


def arena(rng: np.random.Generator) -> np.ndarray:
    """Paint walls, rims, cables, glare, droppings and bedding, larger than a crop."""
    brightness, saturation = rng.uniform(30, 210), rng.uniform(0.02, 0.2)

    def color(spread: float) -> list[float]:
        tint = np.exp(rng.normal(0, saturation, 3))
        return (brightness * np.exp(rng.normal(0, spread)) * tint).clip(0, 255).tolist()

    def point(reach: int = 0) -> list[int]:
        return rng.integers(-reach, _CANVAS + reach, 2).tolist()

    image = np.full((_CANVAS, _CANVAS, 3), color(0.1), np.uint8)
    for _ in range(rng.integers(7)):
        cv2.fillPoly(image, [np.array([point(200) for _ in range(3)])], color(0.5), cv2.LINE_AA)
    for _ in range(rng.choice([rng.integers(60), rng.integers(5000)], p=[0.8, 0.2])):
        start = point()
        end = (start + rng.normal(0, 4, 2)).astype(int).tolist()
        cv2.line(image, start, end, color(0.45), int(rng.integers(1, 5)), cv2.LINE_AA)
    for _ in range(rng.integers(16)):
        paint, width = color(0.6), int(rng.choice([1, 1, 2, 2, 3, 4, 6, 12]))
        if rng.random() < 0.15:
            paint = (rng.uniform(100, 255) * np.array([1, 0.4, 0.4])).tolist()
        if rng.random() < 0.5:
            cv2.line(image, point(100), point(100), paint, width, cv2.LINE_AA)
        else:
            axes = rng.integers(20, 300, 2).tolist()
            cv2.ellipse(
                image, point(), axes, rng.uniform(0, 180), 0, 360, paint, width, cv2.LINE_AA
            )
    grain = sum(0.1 * rng.random() ** 2 * smooth_noise(_CANVAS, n, rng) for n in (5, 5, 20, 150))
    return cv2.convertScaleAbs(cv2.GaussianBlur(image, (0, 0), 0.7) * np.exp(grain)[..., None])


def compose(
    layers: Layers, other: Layers, backdrop: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a crop, and an imperfect estimate of it without the animal, as (S, S, 3) uint8."""
    top, left = rng.integers(_CANVAS - SIZE, size=2)
    empty = backdrop[top : top + SIZE, left : left + SIZE]
    crop = _over(empty, cv2.merge([np.zeros_like(empty), layers.shadow]), rng.uniform(0, 0.6))
    if rng.random() < 0.45:
        reflection = cv2.GaussianBlur(layers.reflection, (0, 0), rng.uniform(0.6, 2.5))
        crop = _over(crop, reflection, rng.uniform(0.1, 0.65))
    crop = _over(crop, layers.animal, 1, gain=np.exp(rng.normal(0, 0.3)))
    if rng.random() < 0.4:  # A clear wall adds its own reflections.
        haze, share = backdrop[-SIZE:, :SIZE], rng.uniform(0, 0.25)
        crop, empty = (cv2.addWeighted(x, 1 - share, haze, share, 0) for x in (crop, empty))
    if (chance := rng.random()) < 0.08:  # An animal that never leaves is part of the estimate.
        empty = cv2.GaussianBlur(crop, (0, 0), 0.8)
    elif chance < 0.35:
        ghost = np.roll(other.animal, rng.integers(-70, 70, 2), (0, 1))
        empty = _over(empty, cv2.GaussianBlur(ghost, (0, 0), 1.5), rng.random())

    blur, gray = rng.uniform(0.3, 1.0), rng.random() < 0.2
    noise = rng.standard_normal((SIZE, SIZE, 1), np.float32) * rng.uniform(0.3, 3)
    crop = cv2.convertScaleAbs(cv2.GaussianBlur(crop, (0, 0), blur) + noise)
    packed = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 98))])[1]
    flicker = rng.normal(1, 0.03) + rng.uniform(0, 0.05) * smooth_noise(SIZE, 60, rng)[..., None]
    empty = cv2.convertScaleAbs(cv2.GaussianBlur(empty, (0, 0), blur) * np.float32(flicker))
    pair = [np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR)), empty]
    if gray:
        pair = [cv2.merge([cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)] * 3) for x in pair]
    return pair[0], pair[1]


def _over(image: np.ndarray, rgba: np.ndarray, opacity: float, gain: float = 1.0) -> np.ndarray:
    cover = cv2.merge([cv2.convertScaleAbs(cv2.extractChannel(rgba, 3), alpha=opacity)] * 3)
    behind = cv2.multiply(image, cv2.bitwise_not(cover), scale=1 / 255)
    return cv2.addWeighted(behind, 1, cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), opacity * gain, 0)
