"""Random quadrupeds, birds, bipeds and insects, each as capsules in one pose.

Lengths are in radii of the trunk, with +x forward and the floor at z = 0. Angles are in degrees.
A capsule's ``bone`` only says which of the animal's colors it has.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from ethosplat.synthetic.capsules import Capsule

TRUNK, HEAD, LIMB, BARE, TAIL = PARTS = range(5)
_SIDES = (-1, 1)


def quadruped(rng: Generator) -> list[Capsule]:
    """Anything from a crouching vole to a calf, which may sit, rear or curl."""
    u, crouched = rng.uniform, rng.random() < 0.55
    length, height = (u(1.2, 3.2), u(0.95, 1.4)) if crouched else (u(2, 3.8), u(1.5, 3.2))
    raised = rng.random() < (0.5 if crouched else 0.1)
    pitch, arch = (u(25, 90), u(-10, 60)) if raised else (u(-8, 8), u(-5, 35 if crouched else 10))
    pitch, bend = pitch + arch * (0.2 if raised else 0.6), rng.normal(0, 22 if crouched else 8)
    links = [length / 3 * _toward(bend * (k - 1), pitch - arch * k / 2) for k in range(3)]
    spine = _path([0, 0, u(0.9, 1.5) if raised else height], links, floor=0.7)
    radii = [u(0.75, 1.1), u(0.9, 1.15), u(0.8, 1.05), u(0.6, 1)]
    flat = (0, u(0, 0.35), 0) if rng.random() < 0.8 else (0, 0, u(0, 0.5))
    parts = _chain(TRUNK, spine, radii, 0.25, flat)
    neck = u(0.5, 1.1) if rng.random() < 0.85 else u(1.1, 2.4)
    yaw, nod = bend + rng.normal(0, 20), pitch - arch + u(-35, 35)
    parts += _head(rng, spine[-1], neck * _toward(yaw, nod), 0.85 * radii[-1], yaw)
    shank = u(0.09, 0.18) if crouched else u(0.13, 0.3)
    for side in _SIDES:
        for top, knee, thigh in ((spine[0], 1, u(0.45, 0.7)), (spine[-1], -1, u(0.28, 0.5))):
            top = top + np.array([0, side * u(0.4, 0.55), -0.2])
            paw = np.array([top[0] + rng.normal(0, 0.4), top[1] + side * u(0, 0.35), shank])
            if raised and knee < 0 and (top[2] > 1.8 or rng.random() < 0.5):
                paw = top + u(0.8, 1.3) * _toward(bend - side * 15, u(-60, 20))
            joint = (top + paw) / 2 + np.array([knee * u(0, 0.5), side * u(0, 0.2), 0])
            toe = paw + u(0.1, 0.5 + 0.4 * (knee > 0)) * _toward(side * 15, 0)
            parts += _chain(LIMB, [top, joint, paw], [thigh, (thigh + shank) / 2.3, shank], 0.2)
            parts += _chain(BARE, [paw, toe], [shank, 1.1 * shank], 0.05)
    root = spine[0] - 0.8 * radii[0] * _toward(0, min(pitch, 45))
    return parts + _tail(rng, root, u(2.5, 7) if rng.random() < 0.55 else u(0.3, 2.5))


def bird(rng: Generator) -> list[Capsule]:
    """A songbird, a pigeon or a wader, mostly with its wings folded."""
    u, pitch = rng.uniform, rng.uniform(-20, 65)
    ahead, back = _toward(0, pitch), _toward(0, pitch + 90)
    breast = np.array([0, 0, u(1.5, 2.6) if rng.random() < 0.85 else u(2.6, 4)])
    rump = breast - u(1.1, 2.3) * ahead + u(-0.1, 0.35) * back
    parts = _chain(TRUNK, [rump, breast], [u(0.35, 0.7), 1], 0.2, (0, u(0, 0.3), 0))
    size, neck = u(0.45, 0.75), u(0.9, 1.5) if rng.random() < 0.85 else u(1.5, 3)
    head = breast + neck * _toward(rng.normal(0, 10), pitch + u(5, 45))
    gaze = _toward(rng.normal(0, 35), u(-40, 30))
    parts += _chain(HEAD, [breast + 0.4 * ahead, head], [u(0.5, 0.85), size], 0.3)
    beak = [head + 0.7 * size * gaze, head + (size + u(0.3, 1.5)) * gaze]
    parts += _chain(BARE, beak, [u(0.15, 0.35), 0.04], 0.1)
    if rng.random() < 0.2:
        crest = head + u(0.8, 1.3) * _toward(180, u(20, 70))
        parts += _chain(HEAD, [head, crest], [0.7 * size, 0.08], 0.15)
    droop = pitch + u(-35, 15)
    tip = rump - u(0.8, 3.8) * _toward(rng.normal(0, 6), droop)
    tip[2], flat = max(tip[2], 0.1), u(1, 3.5) * _toward(0, droop + 90)
    parts += _chain(TAIL, [rump, tip], [u(0.3, 0.5), u(0.2, 0.7)], 0.25, flat)
    spread, span, shank = u(15, 80) * (rng.random() < 0.15), u(2, 3.6), u(0.05, 0.11)
    for side in _SIDES:
        shoulder = breast + 0.25 * back + np.array([0, side * 0.68, 0])
        end = shoulder - span * _toward(side * (u(3, 12) - spread), pitch + u(-12, 8))
        flat = 2.5 * back if spread else (0, 2, 0)
        parts += _chain(LIMB, [shoulder, end], [u(0.6, 0.8), u(0.1, 0.3)], 0.12, flat)
        hip = (rump + breast) / 2 + np.array([0, side * 0.35, -0.4])
        foot = np.array([hip[0] + u(0, 0.9), side * u(0.25, 0.55), shank])
        heel = (hip + foot) / 2 - np.array([u(0, 0.5), 0, 0])
        parts += _chain(TRUNK, [hip, heel], [0.35, 1.3 * shank], 0.2)
        parts += _chain(BARE, [heel, foot], [shank, shank], 0.05)
        for yaw in (-30, 0, 30, 180):
            parts += _chain(BARE, [foot, foot + u(0.3, 0.6) * _toward(yaw, 0)], [shank] * 2, 0.02)
    return parts


def biped(rng: Generator) -> list[Capsule]:
    """A person or an ape that stands, strides, leans, squats or reaches."""
    u, leg, girth = rng.uniform, rng.uniform(3.6, 6), rng.uniform(0.85, 1.15)
    hips = np.array([0, 0, leg * (u(0.9, 1) if rng.random() < 0.75 else u(0.45, 0.9))])
    lean = _toward(rng.normal(0, 60), 90 - min(abs(rng.normal(0, 28)), 85))
    across = np.cross(lean, [1, 0, 0.01]) + np.array([0, 0.3, 0])
    across /= np.linalg.norm(across)
    chest, flat = hips + u(2.2, 2.9) * lean, u(0.15, 0.55) * np.cross(across, lean)
    trunk = [hips + 0.2 * lean, (hips + chest) / 2, chest]
    parts = _chain(TRUNK, trunk, [1, u(0.8, 1.1), u(0.95, 1.15)], 0.3, flat)
    head = chest + 1.7 * lean + rng.normal(0, 0.2, 3)
    parts += _chain(BARE, [chest, head], [0.42, 0.35], 0.2)
    parts += _chain(HEAD, [head - 0.15 * lean, head + 0.2 * lean], [0.5, u(0.52, 0.68)], 0.15)
    for side in _SIDES:
        hip, lifted = hips + side * 0.5 * across, rng.random() < 0.15
        foot = np.array([rng.normal(0, 1.1), side * u(0.3, 1.6), 0.25])
        if lifted:
            foot = hip + 0.9 * leg * _toward(u(-180, 180), u(-70, -20))
        slack = np.sqrt(max(leg**2 - np.sum((foot - hip) ** 2), 0.1)) / 2
        knee = (hip + foot) / 2 + slack * _toward(side * 15, 0)
        parts += _chain(LIMB, [hip, knee, foot], girth * np.array([0.58, 0.36, 0.22]), 0.15)
        parts += _chain(BARE, [foot, foot + _toward(side * 15, 0)], [0.25, 0.2], 0.1)
        upper = _toward(side * u(10, 170), -90 + 150 * rng.random() ** 2)
        lower = upper + u(0, 1.3) * _toward(rng.normal(0, 50), u(-20, 70))
        links = [u(1.7, 2.1) * upper, u(2, 2.5) * lower / np.linalg.norm(lower)]
        arm = _path(chest + 0.35 * lean + side * 1.1 * across, links, floor=0.2)
        parts += _chain(LIMB, arm, girth * np.array([0.38, 0.27, 0.18]), 0.12)
    return parts


def insect(rng: Generator) -> list[Capsule]:
    """A fly, an ant or a beetle."""
    u, thorax = rng.uniform, np.array([0, 0, rng.uniform(1.2, 2.3)])
    parts = _chain(TRUNK, [thorax - [u(0.1, 0.6), 0, 0], thorax], [u(0.7, 1), u(0.7, 1)], 0.1)
    links = [u(1.3, 1.8) * _toward(180, u(-25, 10)), u(0.6, 2) * _toward(180, u(-35, 10))]
    abdomen, size = _path(thorax, links, floor=0.5)[1:], u(0.5, 0.8)
    parts += _chain(TAIL, abdomen, [u(0.7, 1.2), u(0.35, 0.8)], 0.15, (0, 0, u(0, 0.6)))
    head = thorax + (0.8 + size) * _toward(rng.normal(0, 8), u(-20, 15))
    parts += _chain(HEAD, [head - [0, 0.15, 0], head + np.array([0, 0.15, 0])], [size] * 2, 0.2)
    reach, thick, winged, feeler = u(2, 3.8), u(0.08, 0.18), rng.random() < 0.6, u(0.7, 2.8)
    for side in _SIDES:
        for yaw in (35, 95, 145):
            outward = _toward(side * (yaw + rng.normal(0, 12)), 0)
            hip = thorax + 0.5 * outward - [0, 0, 0.5]
            foot = reach * u(0.75, 1.2) * outward + [0, 0, thick + (rng.random() < 0.25) * u(0, 1)]
            knee = (hip + foot) / 2 + np.array([0, 0, u(0.4, 1.2)])
            parts += _chain(LIMB, [hip, knee, foot], [1.6 * thick, thick, 0.7 * thick], 0.05)
        tip = head + feeler * _toward(side * u(15, 60), u(-10, 50))
        parts += _chain(BARE, [head, tip], [0.09, 0.06], 0.05)
        if winged:
            root = thorax + np.array([0, side * 0.4, 0.7])
            tip = root + u(2.6, 3.8) * _toward(side * u(150, 178), u(-5, 15))
            parts += _chain(BARE, [root, tip], [0.3, 0.75], 0.05, (0, 0, 6))
    return parts


def _head(
    rng: Generator, chest: np.ndarray, neck: np.ndarray, girth: float, yaw: float
) -> list[Capsule]:
    """Return a mammal's neck, skull, snout and ears."""
    u, size = rng.uniform, rng.uniform(0.48, 0.75)
    skull, yaw = np.maximum(chest + neck, [-np.inf, -np.inf, size]), yaw + rng.normal(0, 15)
    snout = _path(skull, [u(0.7, 1.6) * _toward(yaw, u(-60, 25))], floor=0.2)
    parts = _chain(HEAD, [chest, skull], [girth, size * u(0.75, 1)], 0.3)
    parts += _chain(HEAD, snout, [size, u(0.12, 0.38)], 0.15)
    ear, pointed, rise = u(0.15, 0.45), rng.random() < 0.45, u(10, 70)
    for side in _SIDES:
        outward = _toward(yaw + side * u(70, 120), rise)
        ends = [
            skull + 0.8 * size * outward,
            skull + (size + ear * (0.6 + 1.4 * pointed)) * outward,
        ]
        radii = [ear, 0.3 * ear] if pointed else [0.6 * ear, ear]
        parts += _chain(BARE, ends, radii, 0.08, 2.2 * _toward(yaw + side * u(10, 60), 0))
    return parts


def _tail(rng: Generator, root: np.ndarray, length: float) -> list[Capsule]:
    turns = np.cumsum(rng.normal(rng.normal(0, 8), 8, 6))
    pitches = rng.uniform(-55, 15) + np.cumsum(rng.normal(rng.uniform(-3, 10), 6, 6))
    links = [length / 6 * _toward(180 + a, b) for a, b in zip(turns, pitches, strict=True)]
    thick = rng.uniform(0.1, 0.2) if rng.random() < 0.85 else rng.uniform(0.2, 0.45)
    return _chain(TAIL, _path(root, links, thick), np.linspace(thick, 0.45 * thick, 7), 0.05)


def _toward(yaw: float, pitch: float) -> np.ndarray:
    yaw, pitch = np.radians([yaw, pitch])
    return np.array([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])


def _path(start: np.ndarray | list[float], links: Sequence[np.ndarray], floor: float) -> np.ndarray:
    """Return the points along some links, none lower than ``floor``."""
    return np.maximum(np.cumsum([start, *links], axis=0), [-np.inf, -np.inf, floor])


def _chain(
    part: int,
    points: np.ndarray | Sequence[np.ndarray],
    radii: np.ndarray | Sequence[float],
    blend: float,
    squash: np.ndarray | tuple[float, float, float] = (0, 0, 0),
) -> list[Capsule]:
    """Join points by capsules. Only the first melts into the body, so that no joint bulges."""
    links = enumerate(zip(pairwise(points), pairwise(radii), strict=True))
    return [
        Capsule(part, np.array(ends), taper, 0.03 if k else blend, squash)
        for k, (ends, taper) in links
    ]
