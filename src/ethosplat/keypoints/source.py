"""The synthetic rodent with its keypoints, seen as a rig's cameras see the real animal."""

from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ethosplat.keypoints.patches import cut_rgba_patch, tail_area
from ethosplat.keypoints.postures import loose_rodents
from ethosplat.rig.camera import Camera
from ethosplat.synthetic.anatomy import EARS, LEGS, REST, TAIL, skin
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.specimens import Specimen, rodents

MIRRORED = [0, 2, 1, 3, 4, 5, 7, 6, 9, 8]  # the keypoints' order with left and right swapped
_VIEWS_PER_POSE = 4  # Posing costs more than drawing.
_LOOSE_SHARE = 0.7  # of the varied rodents. The rest keep a round rump and an even gait.
_PROBES = 96  # patches that the synthetic tail's area is measured on
_CROP = 128  # pixels, which is twice a patch's side
_OWN_WEIGHT = 0.8  # of a bone, above which a vertex is an ear's or a paw's
_LEG_WEIGHT = 0.2  # of all legs, under which a vertex is the trunk's
_TAILED = (0.1, 0.9)  # of the patches, so that the detector meets both kinds whatever the masks
_STUMP = 0.12  # of the tail, the most that a mask without it keeps


class Target(NamedTuple):
    """Unlabeled patches of the real animal, at some steps and from one camera or more.

    Attributes
    ----------
    patches
        (steps, cameras, SIZE, SIZE, 4), all zeros where a view is missing.
    rotations
        (steps, cameras, 3, 3) into each camera's frame, from one with z up and x along the body,
        toward either end.
    distances
        (steps, cameras) from the animal, in sides of a crop.
    headed
        Whether the detector will be tracked which way the animal faces.
    """

    patches: np.ndarray
    rotations: np.ndarray
    distances: np.ndarray
    headed: bool = True

    @property
    def seen(self) -> np.ndarray:
        """(steps, cameras) whether a view holds the animal."""
        return self.patches[..., 3].max(axis=(-2, -1)) > 0


class LabeledPatches(NamedTuple):
    """(N, ...) patches, their `body_axes` and their (N, K, 2) keypoints, NaN where unknown."""

    patches: np.ndarray
    axes: np.ndarray
    points: np.ndarray


def body_axes(rotations: np.ndarray, headed: bool = True) -> np.ndarray:
    """Return (..., 6): forward and up in the camera's frame, which tell left from right."""
    return np.concatenate([rotations[..., 0] * headed, rotations[..., 2]], -1).astype(np.float32)


def keypoints_of(vertices: np.ndarray) -> np.ndarray:
    """Return the (K, 3) keypoints of a posed skin. Each is the middle of some of its vertices."""
    return np.stack([vertices[own].mean(axis=0) for own in _parts()])


@cache
def _parts() -> list[np.ndarray]:
    rest, x = skin(), skin().vertices[:, 0]
    trunk = rest.weights[:, LEGS.ravel()].sum(axis=1) < _LEG_WEIGHT
    rings = [trunk & (np.abs(x - place) < 1) for place in (17, -10, REST[TAIL[0], 0])]
    ears, paws = (list(rest.weights.T[bones] > _OWN_WEIGHT) for bones in (EARS, LEGS[:, 2]))
    return [np.flatnonzero(part) for part in (x > x.max() - 1, *ears, *rings, *paws)]


@cache
def _tail_shares() -> np.ndarray:
    """Return how far down the tail each face lies, which is negative for the body's."""
    base, tip = REST[TAIL[[0, -1]], 0]
    return (skin().vertices[skin().faces[:, 0], 0] - base) / (tip - base)


def draw(
    specimen: Specimen, rotation: np.ndarray, distance: float, tail: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a patch with a share of the rodent's tail, and the (K, 2) keypoints."""
    focal, middle = distance * _CROP, (_CROP - 1) / 2
    matrix = np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]])
    shift = np.array([0, 0, distance * specimen.extent_mm])
    camera = Camera("", matrix, np.zeros(5), rotation, shift, (_CROP, _CROP))
    image, faces = np.zeros((_CROP, _CROP, 4), np.uint8), specimen.faces
    faces = faces if tail > 1 else faces[_tail_shares() < tail]
    box, image[box] = draw_mesh(camera, specimen.vertices, faces, specimen.colors)
    local = keypoints_of(specimen.vertices) @ rotation.T + shift
    patch, (corner, scale) = cut_rgba_patch(image)
    return patch, ((focal * local[:, :2] / local[:, 2:] + _CROP / 2 - corner) / scale).astype("f4")


def tailed_share(target: Target, varied: bool) -> float:
    """Estimate how often the real masks hold the tail."""
    whole = render_source(target, 1, _PROBES, varied, 0).patches
    real, ours = (np.mean([*map(tail_area, own)]) for own in (target.patches[target.seen], whole))
    return float(np.clip(real / ours, *_TAILED))


def render_source(
    target: Target, tailed: float, count: int, varied: bool, seed: int
) -> LabeledPatches:
    """Draw adult mice through the target's cameras, or rodents of any shape if ``varied``."""
    rng = np.random.default_rng([6, seed])
    rotations, distances = target.rotations[target.seen], target.distances[target.seen]

    def examples() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        poses = -(-count // _VIEWS_PER_POSE)
        loose = round(_LOOSE_SHARE * poses) if varied else 0
        for specimen in chain(loose_rodents(loose, seed), rodents(poses - loose, seed, varied)):
            for view in rng.integers(len(rotations), size=_VIEWS_PER_POSE):
                # The animal may come to face any way, unless the crops are turned to follow it.
                anywhere = target.headed and rng.random() < 0.5
                turn = rng.uniform(0, 360) if anywhere else rng.normal(180 * rng.integers(2), 12)
                rotation = rotations[view] @ yaw(turn)
                tail = 2 if rng.random() < tailed else rng.uniform(0.0, _STUMP)
                patch, points = draw(specimen, rotation, distances[view], tail)
                tracked = rotation @ yaw(10 * rng.standard_t(3))  # The track's heading is rough.
                yield patch, body_axes(tracked, target.headed), points

    return LabeledPatches(*(np.stack(column[:count]) for column in zip(*examples(), strict=True)))


def yaw(degrees: float) -> np.ndarray:
    """Return the (3, 3) turn about z."""
    return Rotation.from_euler("z", degrees, degrees=True).as_matrix()
