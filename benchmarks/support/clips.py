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
from ethosplat.track.two_views import pair_problem

FPS = 10
_MOVING = 64  # clips
_MOVING_STEPS = 100
_STILL = 400  # clips
_STILL_DRAWS = 2  # of the masks' faults, in each
_BIRDS = 24  # clips
_SLIGHT, _STOUT = Build(1, 0.68, 0.9, 0.85, 0.6, 0.8, 0.7), Build(1, 1.1, 1.45, 1.2, 1.2, 1.3, 1.2)
_ROUND = Build(length=0.62, girth=1.5, ears=0.6, legs=0.8)
_FLOOR_MM = 3  # by which a rig's floor is found too high or too low
_UP = np.array([0.0, 0, 1])


class Clip(NamedTuple):
    """Each step's ``shape_summary``, its true heading, its conditions, and a pair's sights."""

    shapes: np.ndarray
    headings: np.ndarray
    conditions: dict[str, np.ndarray]
    sights: np.ndarray | None = None

    def part(self, rows: slice | np.ndarray, condition: str) -> "Clip":
        """Return some steps as a clip of their own, which has a further condition."""
        had, headings = {k: v[rows] for k, v in self.conditions.items()}, self.headings[rows]
        had[condition] = np.ones(len(headings), bool)
        sights = None if self.sights is None else self.sights[rows]
        return Clip(self.shapes[rows], headings, had, sights)


class _Rig:
    """Random cameras, and a segmenter whose faults last as real ones do."""

    def __init__(self, rng: np.random.Generator, pair: bool) -> None:
        count = int(rng.choice([3, 3, 4, 5, 6]))
        self._cameras = Studio(camera_count=count, seed=int(rng.integers(1 << 30))).cameras
        while pair and (count != 2 or pair_problem(self._cameras)):
            ring = Studio(camera_count=8, seed=int(rng.integers(1 << 30))).cameras
            count, self._cameras = 2, [ring[k] for k in rng.choice(8, 2, replace=False)]
        self._severity, self._tailless = rng.random(), rng.random() < 0.5
        self._seed = int(rng.integers(1 << 30))
        self._floor_mm = np.random.default_rng(self._seed).normal(0, _FLOOR_MM)
        self.conditions = {"three cameras": count == 3, "damaged masks": self._severity > 0.6}
        self.conditions["no tail"] = self._tailless

    def clip(self, rows: Sequence[np.ndarray], headings: Sequence[float], more: dict) -> Clip:
        """Join some `row` results into a clip, which has ``more`` conditions than the rig."""
        shapes, sights = np.stack(rows), None
        every = {k: np.broadcast_to(v, len(rows)) for k, v in (self.conditions | more).items()}
        if len(self._cameras) == 2:
            ways = shapes[:, None, :3] - [camera.position for camera in self._cameras]
            sights = ways / np.linalg.norm(ways, axis=-1, keepdims=True)
        return Clip(shapes, np.array(headings), every, sights)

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
        occupied = check_views(np.stack(masks).view(np.uint8), crop_cameras).occupied
        return summarize(occupied, crop_cameras, _UP, self._floor_mm)


def film(seed: int, pair: bool = False) -> list[Clip]:
    """Film moving mice, short parts of their clips, and rodents that keep still.

    With ``pair``, each rig has two cameras.
    """
    rng = np.random.default_rng([5, seed])
    moving = [_moving(rng, pair) for _ in range(_MOVING)]
    short = [
        clip.part(slice(start, start + int(rng.integers(5, 20))), "under 2 s")
        for clip in moving
        for start in range(0, _MOVING_STEPS, 20)
    ]
    return [*moving, *short, *_still(rodents(_STILL, seed), rng, "still", pair)]


def birds(seed: int) -> list[Clip]:
    """Film finches that keep still."""
    return list(_still(finches(_BIRDS, seed), np.random.default_rng([6, seed]), "still birds"))


def _moving(rng: np.random.Generator, pair: bool) -> Clip:
    kind = rng.choice(["usual build", "other builds", "round"])
    varied = Build(*rng.uniform(astuple(_SLIGHT), astuple(_STOUT)).tolist())
    build = {"usual build": Build.random(rng), "other builds": varied, "round": _ROUND}[kind]
    # Every animal begins with a walk, which a clip need not.
    first, rig = rng.uniform(0, 10), _Rig(rng, pair)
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
    return rig.clip(rows, [pose.heading for pose in poses], {str(kind): True, "rearing": rearing})


def _still(
    bodies: Iterator[Specimen], rng: np.random.Generator, name: str, pair: bool = False
) -> Iterator[Clip]:
    """A specimen faces +x. The first spell of faults lasts for most of its clip."""
    for body in bodies:
        rig, center = _Rig(rng, pair), np.array([*rng.uniform(-60, 60, 2), body.floor_height])
        rows = [rig.row(body, center, spell) for spell in range(_STILL_DRAWS)]
        spells = (rng.random(int(rng.choice([1, 3, 10]))) < 0.3).astype(int).repeat(FPS)
        yield rig.clip(rows, [0.0] * len(rows), {}).part(spells, name)
