"""Where on its own body an animal is touched.

A place is a **station** along the spine, from the tail's base to the nose, and a **sector** around
it, from the back over the left side. So it is the same part of any animal, however that bends.
"""

import numpy as np

from ethosplat.behavior.bouts import durations
from ethosplat.kinematics.midline import axes_of
from ethosplat.store.arrays import Store

STATIONS = 16  # of equal length, which is 6 mm for a mouse
SECTORS = 16  # of equal angle. The first is centered on the back.
HEAD = slice(12, None)  # the front quarter of the stations
REAR = slice(0, 4)  # and the hind quarter
_BLOCK = 8192  # steps that are read at a time


def places_of(points: np.ndarray, spine: np.ndarray) -> np.ndarray:
    """Mark the (STATIONS, SECTORS) places of (N, 3) points around a (P, 3) spine.

    Both are in the body frame.
    """
    links = np.diff(spine, axis=0).astype(float)
    lengths, axes = np.linalg.norm(links, axis=1), np.array([axes_of(link) for link in links])
    ahead, back, left = np.moveaxis(axes @ (points.T - spine[:-1, :, None]), 1, 0)
    within = ahead.clip(0, lengths[:, None])
    link = ((ahead - within) ** 2 + back**2 + left**2).argmin(0)
    nearest = link, np.arange(len(points))
    along = ((lengths.cumsum() - lengths)[link] + within[nearest]) / lengths.sum()
    turn = np.arctan2(left[nearest], back[nearest]) / (2 * np.pi)
    stations = np.minimum(STATIONS * along, STATIONS - 1).astype(int)
    marked = np.zeros((STATIONS, SECTORS), bool)
    marked[stations, np.rint(SECTORS * turn).astype(int) % SECTORS] = True
    return marked


def touched_stations(social: Store) -> np.ndarray:
    """Return (T, STATIONS) whether any partner touches each. None is where the spine is unknown."""
    return np.concatenate(
        [block["touched"].any((1, 3)) for block in social.blocks(["touched"], _BLOCK)]
    )


def touch_map(social: Store, time_s: np.ndarray, fps: float) -> np.ndarray:
    """Return each (STATIONS, SECTORS) place's share of the time in contact, from 0 to 1.

    It is NaN if the animal's spine is known at no step in contact.
    """
    lasting, seconds, total = durations(time_s, fps), np.zeros((STATIONS, SECTORS)), 0.0
    for number, block in enumerate(social.blocks(["touched"], _BLOCK)):
        touched, own = block["touched"].max(1), lasting[number * _BLOCK :][:_BLOCK]
        seconds += np.einsum("t,tij->ij", own, touched)
        total += own @ touched.any((1, 2))
    return seconds / (total or np.nan)
