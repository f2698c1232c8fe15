"""Looking for a group's animals in whole frames, and carving what is found."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ethosplat.carve.agreement import check_views, views_needed
from ethosplat.masks.group import chains as geometry
from ethosplat.masks.segmenter import RAY_TOLERANCE, Detections, MaskedCrops, Segmenter
from ethosplat.rig.epipolar import meeting_point
from ethosplat.track import motion

_CHANGE_STRENGTH = 0.2  # of what only differs from the empty arena, against at most 1
_FOLLOWED = 0.7  # radii from a chain, within which a place is its animal's
_THICK = 0.6  # of the 27 voxels around one, which are filled in a body but not in a tail
_LEAST_VOLUME = 0.2  # of the rig's animal's, for a piece of a hull to count


def unfollowed_places(
    segmenter: Segmenter, step: int, detections: Detections, chains: np.ndarray
) -> list[np.ndarray]:
    """Return world points away from all chains at which the views see an animal, central first.

    The locator may overlook a coat that is new to it, so what has changed counts a little too.
    """
    cameras, scale, middle = segmenter.cameras, segmenter.scale, meeting_point(segmenter.cameras)
    changes = np.stack([*map(motion.largest_blobs, segmenter.foreground(step, detections, middle))])
    for own, camera, size in zip(changes, cameras, segmenter.thumbnail_sizes, strict=True):
        own[:, :2] = motion.full_pixels(camera, own[:, :2], size[::-1])
    changes[..., 2] *= _CHANGE_STRENGTH * ~detections.missing[:, None]
    candidates = np.concatenate([detections.candidates, changes], 1)
    candidates[candidates[..., 2] == 0] = np.nan
    origins = np.array([camera.position for camera in cameras])
    rays = np.stack([c.rays(seen[:, :2]) for c, seen in zip(cameras, candidates, strict=True)])
    tolerance_mm, places = RAY_TOLERANCE * scale.extent_mm, []
    for _ in range(len(chains) + 2):
        point = motion.locate(candidates, cameras, tolerance_mm).point
        if np.isnan(point).any():
            break
        misses = np.linalg.norm(np.cross(rays, (point - origins)[:, None]), axis=-1)
        candidates[misses < tolerance_mm] = np.nan
        if geometry.distances_to(chains, point[None]).min() > _FOLLOWED * scale.radius_mm:
            places.append(point)
    return sorted(places, key=lambda place: float(np.linalg.norm(place - middle)))


def bodies_in(masked: MaskedCrops, volume_mm3: float) -> np.ndarray:
    """Return the (P, 3) voxels of the large, thick pieces of the hull of all that a crop shows."""
    used, _, occupied = check_views(masked.masks, masked.crop_cameras)
    filming = sum(not frame.missing for frame in masked.frames[: len(used)])
    pieces = ndimage.label(ndimage.uniform_filter(occupied.astype(np.float32), 3) > _THICK)[0]
    large = (
        np.bincount(pieces.ravel()) * masked.crop_cameras.voxel_mm**3 > _LEAST_VOLUME * volume_mm3
    )
    large[0] = False
    return masked.crop_cameras.points(large[pieces] & (used.sum() >= views_needed(filming)))


def joined(crops: Sequence[MaskedCrops], bodies: Sequence[np.ndarray]) -> np.ndarray:
    """Join the voxels of crops that may overlap, taking each from the nearest crop."""
    centers = np.array([own.crop_cameras.center for own in crops])
    nearest = (np.linalg.norm(own[:, None] - centers, axis=2).argmin(1) for own in bodies)
    return np.concatenate(
        [own[near == k] for k, (own, near) in enumerate(zip(bodies, nearest, strict=True))]
    )
