"""Large animals, which SAM2 masks whole only if it is told about where each begins and ends."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from scipy import ndimage

from ethosplat.carve.agreement import GRID, coverage
from ethosplat.masks.crops import aim_crops
from ethosplat.masks.group.company import widened
from ethosplat.masks.group.seeds import split_hull
from ethosplat.masks.prompting import Look, Sighting, changes_in, project_points
from ethosplat.masks.sam import Sam2Predictor
from ethosplat.rig.epipolar import meeting_point
from ethosplat.sampling import evenly

_ROOM = 0.1  # of a crop's side: how far beyond its guess an animal may reach
_STRAY = 0.2  # of a mask, which may lie farther out or on a neighbor
_LIKENESS_WEIGHT = 0.6  # of a mask's IoU with the guess, beside its agreement
_POINTS = 5  # along the middle of the guess, which prompt SAM2 together
_MIDDLE = 0.5  # of the guess's greatest depth, beyond which its middle lies


def shares_of_change(seen: Sighting, count: int, extent_mm: float, size: int) -> list[np.ndarray]:
    """Carve all that has changed, into up to ``count`` bodies of (N, 3) world points."""
    aimed = aim_crops(seen.cameras, meeting_point(seen.cameras), extent_mm, size)
    changes = widened(np.stack([*map(changes_in, *seen.cut(aimed, size))]))
    # What lies outside a frame counts as unchanged, or few views would make phantoms there.
    hull = coverage(changes.view(np.uint8), changes.max((1, 2)), aimed)[1]
    bodies = split_hull(ndimage.binary_erosion(hull), count)[0]
    return [aimed.center + (cells - (GRID - 1) / 2) * aimed.voxel_mm for cells in bodies]


class LookAtGuess(Look):
    """A look for the animal that is about at ``guess``, and not at ``others``: (N, 3) points."""

    def __init__(
        self,
        sam: Sam2Predictor,
        seen: Sighting,
        guess: np.ndarray,
        others: Sequence[np.ndarray],
        center: np.ndarray,
        extent_mm: float,
        size: int,
    ) -> None:
        super().__init__(sam, seen, center, extent_mm, size)
        own, *rest = (
            _distances(project_points(x, self.crop_cameras, size)) for x in (guess, *others)
        )
        self._room = (own < _ROOM * size) & (own <= np.min([own, *rest], 0)) & self.inside
        # What has changed beside the guess is a limb that it lacks.
        self._likely = ((own == 0) | self.changes) & self._room
        for view, encoding in self.encodings.items():
            if (depths := _distances(own[view : view + 1] > 0)[0] * self.inside[view]).any():
                middle = (np.argwhere(depths > _MIDDLE * depths.max())[:, ::-1] + 0.5) / size
                points = middle[evenly(range(len(middle)), 2 * _POINTS + 1)[1::2]]
                pixels = (np.argwhere(self._likely[view])[:, ::-1] + 0.5) / size
                box = np.percentile(pixels, [0.5, 99.5], axis=0)
                self.offer(view, *sam.predict(encoding, size, box=box))
                self.offer(view, *sam.predict(encoding, size, points))
                self.offer(view, *sam.predict(encoding, size, points, box))

    def ask_at(self, point: np.ndarray) -> None:
        """Ask nothing, since one point gives only a part of a large animal."""

    def bonus(self, view: int, mask: np.ndarray) -> float:
        """Go by how like the guess a mask is."""
        likely = self._likely[view]
        return _LIKENESS_WEIGHT * float((mask & likely).sum() / (mask | likely).sum())

    def offer(self, view: int, masks: Iterable[np.ndarray], ratings: Iterable[float]) -> None:
        """Add those masks that keep to the guess's surroundings."""
        for mask, rating in zip(masks, ratings, strict=True):
            if (mask & ~self._room[view]).sum() < _STRAY * mask.sum():
                super().offer(view, [mask], [rating])


def _distances(images: np.ndarray) -> np.ndarray:
    """Return (C, S, S) how many pixels each lies from the nearest true one."""
    return np.stack([cv2.distanceTransform((~x).view(np.uint8), cv2.DIST_L2, 3) for x in images])
