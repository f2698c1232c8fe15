"""Synthetic bodies in known poses, and how well a code retrieves either factor."""

from collections.abc import Iterable
from dataclasses import astuple
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from scipy.stats import bootstrap

from ethosplat.morphology.surface import Surface, find_surface
from ethosplat.synthetic import anatomy
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.skeleton import articulate

NEIGHBORS = 3
_SIZE_MM = 30.0  # of the standard mouse

# Each bone with the one that it hangs from. The pelvis hangs from the heading, here -1.
_CHAINS = [
    [-1, *anatomy.SPINE[:-1]],
    [anatomy.PELVIS, *anatomy.TAIL[:-1]],
    *([anatomy.HEAD, ear] for ear in anatomy.EARS),
    *([anatomy.CHEST, *leg[:-1]] for leg in anatomy.LEGS[:2]),
    *([anatomy.PELVIS, *leg[:-1]] for leg in anatomy.LEGS[2:]),
]
_PARENTS = [bone for chain in _CHAINS for bone in chain[:-1]]
_BONES = [bone for chain in _CHAINS for bone in chain[1:]]


class Factors(NamedTuple):
    """The truth about N examples: (N, 7) builds, and (N, bones, 4) joint rotations."""

    builds: np.ndarray
    rotations: np.ndarray

    @classmethod
    def of(cls, moments: Iterable[tuple[Mouse, float]]) -> "Factors":
        """Describe animals at given times."""
        rows = [(astuple(mouse.build), _rotations(mouse, time)) for mouse, time in moments]
        return cls(*map(np.array, zip(*rows, strict=True)))

    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Return (N, N) mean squared differences in build, and mean angles between joints."""
        angles = sum(
            2 * np.arccos(np.abs(own @ own.T).clip(max=1)) for own in self.rotations.swapaxes(0, 1)
        )
        return cdist(self.builds, self.builds, "sqeuclidean") / 7, angles / len(_BONES)


def _rotations(mouse: Mouse, time_s: float) -> np.ndarray:
    state = mouse.motion.at(time_s)
    left, _, right = np.linalg.svd(articulate(mouse.build, state)[1])
    turns = np.concatenate([left @ right, [Rotation.from_euler("z", state["heading"]).as_matrix()]])
    return Rotation.from_matrix(turns[_PARENTS].mT @ turns[_BONES]).as_quat()


def animals(count: int, seconds: float, seed: int) -> list[Mouse]:
    """Draw adult mice, each with motion of its own."""
    streams = np.random.default_rng([8, seed]).spawn(count)
    return [Mouse(Build.random(rng), COATS["gray"], seconds, rng) for rng in streams]


def surface_of(mouse: Mouse, time_s: float) -> Surface:
    """Return the true skin, trimmed as a reconstruction is."""
    pose, build = mouse.pose(time_s), mouse.build
    size_mm = _SIZE_MM * build.size * np.cbrt(build.length * build.girth**2)
    surface = find_surface(pose.to_body(pose.vertices), size_mm)
    assert surface is not None
    return surface


def imitation(body: Mouse, poser: Mouse, time_s: float) -> Surface:
    """Return one animal's true surface in another's pose, with its paws at its own reach."""
    state = poser.motion.at(time_s)
    origin, ahead = state["position"] @ [1, 1j], np.exp(1j * state["heading"])
    size, length, girth = np.divide(astuple(body.build), astuple(poser.build))[:3]
    paws = (state["paws"][:, :2] @ [1, 1j] - origin) / ahead
    paws = origin + ahead * size * (length * paws.real + 1j * girth * paws.imag)
    state["paws"] = np.column_stack([paws.real, paws.imag, size * state["paws"][:, 2]])
    twin = Mouse(body.build, COATS["gray"], poser.seconds, np.random.default_rng(0))
    twin.motion = SimpleNamespace(at=lambda _: state, bouts=poser.motion.bouts)
    return surface_of(twin, time_s)


def retrieval(codes: np.ndarray, errors: Iterable[np.ndarray], animal: np.ndarray) -> np.ndarray:
    """Return (2, N) errors in build and pose of each example's neighbors, where chance is 1.

    Neighbors and random pairs alike come from other animals than the query's.
    """
    other = animal[:, None] != animal
    found = np.argsort(np.where(other, cdist(codes, codes), np.inf))[:, :NEIGHBORS]
    return np.array(
        [np.take_along_axis(own, found, 1).mean(1) / own[other].mean() for own in errors]
    )


def gaps(errors: np.ndarray, animal: np.ndarray) -> dict[str, float]:
    """Sum up the `retrieval` of the pose code and of the build code, stacked as (2, 2, N).

    A gap is by how much a factor's own code beats the other. Its 95% interval resamples animals.
    """
    figures = {
        f"{code}_code_{factor}_error": errors[row, column].mean()
        for row, code in enumerate(("pose", "build"))
        for column, factor in enumerate(("build", "pose"))
    }
    for name, gap in (
        ("pose", errors[1, 1] - errors[0, 1]),
        ("build", errors[0, 0] - errors[1, 0]),
    ):
        own = np.bincount(animal, gap) / np.bincount(animal)
        low, high = bootstrap((own,), np.mean, n_resamples=2000, rng=0).confidence_interval
        figures |= {f"{name}_gap": own.mean(), f"{name}_gap_low": low, f"{name}_gap_high": high}
    return figures
