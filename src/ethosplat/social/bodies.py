"""How near an animal's body is to its partners', step by step. Lengths are in body sizes."""

from collections.abc import Iterator, Sequence

import numpy as np

from ethosplat.social.animal import Animal
from ethosplat.social.skin import nearness, on_top
from ethosplat.social.touch import SECTORS, STATIONS, places_of

CONTACT = 0.09  # between two skins, which is 3 mm for mice

_BLOCK = 224  # steps that are read at a time
_FAR = 4.5  # between centers, from which no pose brings two rodents' skins within a body size
_FAR_S = 0.2  # between the steps at which such skins are measured


def body_blocks(
    animal: Animal, partners: Sequence[Animal], time_s: np.ndarray, size_mm: float
) -> Iterator[dict[str, np.ndarray]]:
    """Yield blocks of ``surface_distance_mm``, ``on_top`` and ``touched``, as in ``social.zarr``.

    ``size_mm`` is the group's body size.
    """
    for start in range(0, len(time_s), _BLOCK):
        rows = np.arange(start, min(start + _BLOCK, len(time_s)))
        centers = [np.linalg.norm(p.center[rows] - animal.center[rows], axis=1) for p in partners]
        chosen = [_to_measure(away / size_mm, time_s[rows]) for away in centers]
        skins = animal.skins(rows[np.any(chosen, axis=0)])
        distance, above = np.full((2, len(rows), len(partners)), np.nan)
        touched = np.zeros((*distance.shape, STATIONS, SECTORS), bool)
        for k, (partner, away, own) in enumerate(zip(partners, centers, chosen, strict=True)):
            for row, other in partner.skins(rows[own]).items():
                if (skin := skins[row]) is not None and other is not None:
                    found = _measure(animal, row, skin, other, partner.depth_mm, size_mm)
                    distance[row - start, k], above[row - start, k], touched[row - start, k] = found
            # Between the measured steps, the skins keep their distance from the centers.
            known, skipped = np.isfinite(distance[:, k]), np.isfinite(away) & ~own
            if known.any():
                filled = np.interp(rows[skipped], rows[known], (away - distance[:, k])[known])
                distance[skipped, k], above[skipped, k] = away[skipped] - filled, 0
        yield {"surface_distance_mm": distance, "on_top": above, "touched": touched}


def _to_measure(away: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """Choose among steps, whose centers are so far ``away``, or NaN if an animal is invalid."""
    far, ticks = away > _FAR, time_s // _FAR_S
    skipped = np.zeros(len(away), bool)
    skipped[1:-1] = far[:-2] & far[1:-1] & far[2:] & (ticks[1:-1] == ticks[:-2])
    return np.isfinite(away) & ~skipped


def _measure(
    animal: Animal, row: int, skin: np.ndarray, other: np.ndarray, depth_mm: float, size_mm: float
) -> tuple[float, float, np.ndarray | bool]:
    """Return the gap between two skins, `on_top`, and the places at which the first is touched."""
    depths_mm = animal.depth_mm + depth_mm
    distance_mm, near = nearness(skin, other, CONTACT * size_mm + depths_mm, size_mm)
    gap_mm, pose, spine = max(distance_mm - depths_mm, 0), animal.pose[row], animal.spine[row]
    if not near.size:
        return gap_mm, 0, False
    points = (near.T - pose[:3, 3]) @ pose[:3, :3]
    places = np.isfinite(spine).all() and places_of(points, spine)
    return gap_mm, on_top(skin, other, size_mm), places
