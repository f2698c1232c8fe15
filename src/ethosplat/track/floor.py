"""Finding up and the floor from the animal and the cameras."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from ethosplat.rig.camera import Camera
from ethosplat.track.two_views import SplitHull, crossing_deg, floor_bound, foot_bound

_CAMERAS_DEG = 25.0  # how far the guess from the cameras' placement may be off
_PARALLEL_DEG = 20.0  # between two cameras' rows, under which that guess is twice as unsure
_ROLL_DEG = 8.0  # how far it is off at most, if two cameras are level and their rows cross
_CLEARLY = 4.0  # in log likelihood, by which a path must fit better to show that they are not
_TEXTURE_DEG = 5.0  # how far the guess from the floor's texture may be off
_SNAP_DEG = 4.0  # within which an axis of the calibration is taken for up
_PLACE = 0.15  # of the crop's extent. Many steps in a cube of this side are one piece of evidence.
_MIN_PLACES = 6  # at which the animal's path shows the floor
_POINTS = 400  # that are drawn from each body
_LOWEST = 12  # of them, whose mean is where it touches the floor
_ROUGHNESS = 0.015  # of the crop's extent: by how much that may miss the floor
_PAIR_ROUGHNESS = 0.045  # the same for two views, whose hull reaches under the floor
_LEVEL = 0.02  # the mean squared sine of the cameras' roll, under which they count as level
_SURROUNDING = 0.1  # the same between their rows, over which those span the floor's plane
_ROWS_WEIGHT = 100  # A level camera's row lies ten times nearer to flat than its top does to up.
_TIGHT = 0.25  # the share of steps on which the floor's bound is reached, as the animal lies low
_LONG_LEGS = 0.06  # of the crop's extent: how far under the body thin parts must reach to bear it
_PAIR_LONG_LEGS = 0.04  # the same for two views, whose body takes in the top of the legs
_VERTICAL = 0.9  # the cosine with up, from which the world's x is too steep to be laid flat


def find_up(
    bodies: Sequence[np.ndarray],
    cameras: Sequence[Camera],
    extent_mm: float,
    from_texture: Callable[[np.ndarray], np.ndarray | None] = lambda guess: None,
) -> tuple[np.ndarray, str]:
    """Return the unit up direction, and how it was found.

    Wherever the animal goes, its lowest point is on the floor. So up is the direction along
    which the lowest points of the ``bodies`` (each (N, 3)) vary least. For an animal that stays
    put, that says little, and ``from_texture`` may improve on the cameras' guess.
    """
    rng = np.random.default_rng(0)
    clouds = np.stack([body[rng.integers(len(body), size=_POINTS)] for body in bodies])
    prior = _up_from_cameras(cameras, clouds.mean((0, 1)))
    places = np.round(clouds.mean(1) / (_PLACE * extent_mm))
    _, place, repeats = np.unique(places, axis=0, return_inverse=True, return_counts=True)
    weights, doubt_deg, method = 1 / repeats[place], _CAMERAS_DEG, "the cameras' placement"
    roughness, rows = _ROUGHNESS, np.array([camera.rotation[0] for camera in cameras])
    level = False  # Whether two cameras' rows span the floor, unless the path shows otherwise.
    if len(cameras) == 2:
        roughness, level = _PAIR_ROUGHNESS, bool(crossing_deg(rows) > _PARALLEL_DEG)
        doubt_deg *= 1 if level else 2
    if len(repeats) >= _MIN_PLACES:
        method = "the animal's path"
    elif (seen := from_texture(prior)) is not None:
        prior, doubt_deg, method = seen, _TEXTURE_DEG, "the floor's texture"
        level = False

    def cost(direction: np.ndarray) -> float:
        direction = direction / np.linalg.norm(direction)
        lowest = np.partition(clouds @ direction, _LOWEST, axis=1)[:, :_LOWEST].mean(1)
        misses = (lowest - np.median(lowest)) / (roughness * extent_mm)
        return weights @ np.log1p(misses**2) + (_degrees(direction, prior) / doubt_deg) ** 2

    simplex = prior + np.vstack([np.zeros(3), 0.3 * np.eye(3)])
    up = minimize(cost, prior, method="Nelder-Mead", options={"initial_simplex": simplex}).x
    up /= np.linalg.norm(up)
    if level and _degrees(up, prior) > _ROLL_DEG and cost(prior) < cost(up) + _CLEARLY:
        up, method = prior, "the cameras' placement"
    axis = np.sign(up) * (np.abs(up) == np.abs(up).max())
    if _degrees(up, axis) < _SNAP_DEG or cost(axis) < cost(up) + 1:
        return axis + 0.0, "an axis of the calibration"
    return up, method


def find_floor(up: np.ndarray, hulls: Sequence[SplitHull]) -> float:
    """Return the floor's height along ``up``, from some steps' hulls."""
    # Unless the animal stands on its thin parts, they only add ghosts, shadows and reflections.
    bodies = np.array([(hull.body @ up).min() for hull in hulls])
    extent_mm = hulls[0].cameras.extent_mm
    if any(len(hull.cameras.viewmats) == 2 for hull in hulls):
        bounds = [floor_bound(hull, up) for hull in hulls]
        under_body = max(np.median(bodies), np.quantile(bounds, _TIGHT))
        feet = np.median([foot_bound(hull, up) for hull in hulls])
        return float(feet if under_body - feet > _PAIR_LONG_LEGS * extent_mm else under_body)
    wholes = np.minimum(bodies, [(hull.thin @ up).min(initial=np.inf) for hull in hulls])
    on_legs = np.median(bodies - wholes) > _LONG_LEGS * extent_mm
    return float(np.median(wholes if on_legs else bodies))


def floor_frame(up: np.ndarray, floor_mm: float) -> np.ndarray:
    """Return the (4, 4) map from the world to the floor frame, whose z is height above the floor.

    Its x is the world's x (or y, if x is nearly vertical) laid flat, so a calibration with
    z up keeps its x and y.
    """
    ahead = np.eye(3)[0 if abs(up[0]) < _VERTICAL else 1]
    ahead = ahead - up * (ahead @ up)
    ahead /= np.linalg.norm(ahead)
    matrix = np.eye(4)
    matrix[:3, :3], matrix[2, 3] = (ahead, np.cross(up, ahead), up), -floor_mm
    return matrix


def _up_from_cameras(cameras: Sequence[Camera], center: np.ndarray) -> np.ndarray:
    """Cameras are mostly level, so their rows are horizontal; failing that, they are overhead."""
    rows = np.array([camera.rotation[0] for camera in cameras])
    tops = -np.sum([camera.rotation[1] for camera in cameras], axis=0)
    toward = np.array([camera.position - center for camera in cameras])
    toward /= np.linalg.norm(toward, axis=1, keepdims=True)
    if len(cameras) == 2:  # Their rows are often parallel, and their mean place is not overhead.
        guess = np.linalg.solve(np.eye(3) + _ROWS_WEIGHT * rows.T @ rows, 2 * tops + toward.sum(0))
        return guess / np.linalg.norm(guess)
    spreads, directions = np.linalg.eigh(rows.T @ rows / len(rows))
    if spreads[0] < _LEVEL and spreads[1] > _SURROUNDING:
        return directions[:, 0] * np.sign(directions[:, 0] @ tops)
    overhead = toward.mean(0)
    return overhead / np.linalg.norm(overhead)


def _degrees(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.degrees(np.arccos(np.clip(a @ b, -1, 1))))
