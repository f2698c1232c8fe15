"""Which steps of a group hold an animal that no chain follows."""

import numpy as np

from ethosplat.carve.scale import Scale
from ethosplat.track.other_bodies import without_huddles
from ethosplat.track.reflections import classify_paths
from ethosplat.track.second_animal import propagate


def find_strangers(
    others: np.ndarray, centers: np.ndarray, times: np.ndarray, scale: Scale, middle: np.ndarray
) -> np.ndarray:
    """Return (T,) whether a further body moves that is the reflection of no member.

    It may take a member's place at any touch, so no identity holds while it is there.

    Parameters
    ----------
    others
        (T, K, 5) The group's ``other_bodies``.
    centers
        (T, N, 3) The members', in mm. While one is lost, the other body may be that one.
    middle
        (3,) A point in the arena. An animal is nearer to it than its reflection is, so a chain
        that is the farther of the two has left its animal.
    """
    others = without_huddles(others, scale)
    rows = np.flatnonzero(np.isfinite(others[:, 0, 0]) & np.isfinite(centers).all((1, 2)))
    bodies, unpaired = others[rows], np.zeros(len(rows), bool)
    bodies[..., :3] /= scale.extent_mm
    kinds = [
        classify_paths(bodies, own / scale.extent_mm, times[rows], unpaired)
        for own in centers[rows].swapaxes(0, 1)
    ]
    found, followed = (
        np.linalg.norm(own[rows, :, :3] - middle, axis=2) for own in (others, centers)
    )
    left = [own.opposite & (found < followed[:, [k]]) for k, own in enumerate(kinds)]
    seen = np.zeros(len(times), bool)
    seen[rows] = (np.all([own.animal for own in kinds], 0) | np.any(left, 0)).any(1)
    return propagate(seen, seen, times)
