"""Clips of synthetic animals as the track gets them, under conditions that make headings fail."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import NamedTuple

import numpy as np

from ethosplat.carve.agreement import check_views
from ethosplat.masks.crops import aim_crops
from ethosplat.rig.camera import Camera
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.bird import finches
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.faults import damage, without_thin_parts
from ethosplat.synthetic.specimens import SIZE, Specimen, rodents
from ethosplat.synthetic.studio import Studio
from ethosplat.track.shape import summarize

FPS = 10
_MOVING = 64  # clips
_MOVING_STEPS = 100
_STILL = 400  # clips
_STILL_DRAWS = 2  # of the masks' faults, in each
_BIRDS = 24  # clips
_SLIGHT, _STOUT = Build(1, 0.68, 0.9, 0.85, 0.6, 0.8, 0.7), Build(1, 1.1, 1.45, 1.2, 1.2, 1.3, 1.2)
_ROUND = Build(length=0.62, girth=1.5, ears=0.6, legs=0.8)
_UP = np.array([0.0, 0, 1])


class Clip(NamedTuple):
    """Each step's ``shape_summary``, its true heading, and its conditions."""

    shapes: np.ndarray
    headings: np.ndarray
    conditions: dict[str, np.ndarray]

    def part(self, rows: slice | np.ndarray, condition: str) -> "Clip":
        """Return some steps as a clip of their own, which has a further condition."""
        had, headings = {k: v[rows] for k, v in self.conditions.items()}, self.headings[rows]
        return Clip(self.shapes[rows], headings, had | {condition: np.ones(len(headings), bool)})


class _Rig:
    """Random cameras, and a segmenter whose faults last as real ones do."""

    def __init__(self, rng: np.random.Generator) -> None:
        count = int(rng.choice([3, 3, 4, 5, 6]))
        self._cameras = Studio(camera_count=count, seed=int(rng.integers(1 << 30))).cameras
        self._severity, self._tailless = rng.random(), rng.random() < 0.5
        self._seed = int(rng.integers(1 << 30))
        self.conditions = {"three cameras": count == 3, "damaged masks": self._severity > 0.6}
        self.conditions["no tail"] = self._tailless

    def row(self, body: Specimen, center: np.ndarray, spell: int) -> np.ndarray:
        """Carve a body that lies around ``center``. The masks' faults change with ``spell``."""
        crop_cameras = aim_crops(self._cameras, center, body.extent_mm, SIZE)
        masks = []
        for view, (pose, matrix) in enumerate(
            zip(crop_cameras.viewmats, crop_cameras.intrinsics, strict=True)
        ):
            matrix = matrix - np.outer([0.5, 0.5, 0], [0, 0, 1])
            shift = pose[:3] @ [*center, 1]
            alpha = body.draw(Camera("", matrix, np.zeros(5), pose[:3, :3], shift, (SIZE, SIZE)))
            alpha = np.ascontiguousarray(alpha[..., 3])
            alpha = without_thin_parts(alpha, 3) if self._tailless else alpha
            rng = np.random.default_rng([self._seed, view, spell])
            masks.append(damage(alpha, self._severity, rng))
        return summarize(
            check_views(np.stack(masks).view(np.uint8), crop_cameras).occupied, crop_cameras, _UP
        )


def film(seed: int) -> list[Clip]:
    """Film moving mice, short parts of their clips, and rodents that keep still."""
    rng = np.random.default_rng([5, seed])
    moving = [_moving(rng) for _ in range(_MOVING)]
    short = [
        clip.part(slice(start, start + int(rng.integers(5, 20))), "under 2 s")
        for clip in moving
        for start in range(0, _MOVING_STEPS, 20)
    ]
    return [*moving, *short, *_still(rodents(_STILL, seed), rng, "still")]


def birds(seed: int) -> list[Clip]:
    """Film finches that keep still."""
    return list(_still(finches(_BIRDS, seed), np.random.default_rng([6, seed]), "still birds"))


def _moving(rng: np.random.Generator) -> Clip:
    kind = rng.choice(["usual build", "other builds", "round"])
    varied = Build(*rng.uniform(astuple(_SLIGHT), astuple(_STOUT)).tolist())
    build = {"usual build": Build.random(rng), "other builds": varied, "round": _ROUND}[kind]
    # Every animal begins with a walk, which a clip need not.
    first, rig = rng.uniform(0, 10), _Rig(rng)
    mouse = Mouse(build, COATS["black"], first + _MOVING_STEPS / FPS, rng, rng.choice([1, 4]))
    poses = [mouse.pose(first + step / FPS) for step in range(_MOVING_STEPS)]
    extent_mm = Specimen.standing(poses[0].vertices, poses[0].faces, mouse.colors, rng).extent_mm
    rows = [
        rig.row(
            Specimen(
                p.vertices - p.center.astype("f4"), p.normals, p.colors, p.faces, 0, extent_mm
            ),
            p.center,
            step // FPS,
        )
        for step, p in enumerate(poses)
    ]
    rearing = np.array([pose.behavior == "rear" for pose in poses])
    conditions = rig.conditions | {str(kind): True, "rearing": rearing}
    return _clip(rows, [pose.heading for pose in poses], conditions)


def _still(bodies: Iterator[Specimen], rng: np.random.Generator, name: str) -> Iterator[Clip]:
    """A specimen faces +x. The first spell of faults lasts for most of its clip."""
    for body in bodies:
        rig, center = _Rig(rng), np.array([*rng.uniform(-60, 60, 2), body.floor_height])
        rows = [rig.row(body, center, spell) for spell in range(_STILL_DRAWS)]
        spells = (rng.random(int(rng.choice([1, 3, 10]))) < 0.3).astype(int).repeat(FPS)
        yield _clip(rows, [0.0] * len(rows), rig.conditions).part(spells, name)


def _clip(rows: Sequence[np.ndarray], headings: Sequence[float], conditions: dict) -> Clip:
    every = {name: np.broadcast_to(value, len(rows)) for name, value in conditions.items()}
    return Clip(np.stack(rows), np.array(headings), every)
