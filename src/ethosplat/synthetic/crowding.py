"""Bodies as balls, which keep mice out of each other and the wall, and bear one that climbs."""

import numpy as np

from ethosplat.synthetic.anatomy import CHEST, HEAD, JOINTS, LUMBAR, NECK, PELVIS, REST, SPINE
from ethosplat.synthetic.build import Build
from ethosplat.synthetic.skeleton import place_spine

# The bone, resting center and radius of each ball, from rump to nose.
_BALLS = (
    (PELVIS, -27, 0, 17.5, 12.3),
    (PELVIS, -25, 9, 16.5, 8.3),
    (PELVIS, -25, -9, 16.5, 8.3),
    (PELVIS, -19, 11.5, 11, 5.5),
    (PELVIS, -19, -11.5, 11, 5.5),
    (PELVIS, -19, 0, 18.5, 13.3),
    (LUMBAR, -11, 0, 18.5, 13.5),
    (LUMBAR, -4, 0, 18, 12.3),
    (CHEST, 3, 0, 18, 11.4),
    (CHEST, 9, 0, 17, 11),
    (CHEST, 8, 8, 12, 4.5),
    (CHEST, 8, -8, 12, 4.5),
    (CHEST, 19, 0, 8, 7),  # where the forepaws reach
    (NECK, 18, 0, 18.3, 9),
    (HEAD, 24, 9, 29, 4.8),
    (HEAD, 24, -9, 29, 4.8),
    (HEAD, 27, 0, 18.5, 8.8),
    (HEAD, 34, 0, 16.8, 6.5),
    (HEAD, 40, 0, 15.3, 4.3),
    (HEAD, 44.5, 0, 14.2, 2.7),
)
RUMP, MIDDLE, SNOUT = 0, 6, len(_BALLS) - 1
_BONES = np.array([ball[0] for ball in _BALLS])
_CENTERS = np.array([ball[1:4] for ball in _BALLS])
_RADII = np.array([ball[4] for ball in _BALLS])
_PITCHES = [JOINTS[bone] for bone in SPINE[:-1]]
_RAMP = np.radians(52)  # a climber starts to rise before it touches, at this slope
_DRAPE_MM = 40.0  # the radius of the arc in which a body hangs from where it is held up


def balls(build: Build, posture: dict[str, np.ndarray]) -> np.ndarray:
    """Return (B, 4) centers and radii in mm, for an animal at the origin that heads along +x."""
    joints, bones = np.zeros((len(JOINTS), 3)), np.zeros((len(JOINTS), 3, 3))
    placed = {"position": np.zeros(2), "heading": np.array(0.0), "ears": np.zeros(2)}
    place_spine(build, posture | placed, joints, bones)
    centers = joints[_BONES] + np.einsum("bij,bj->bi", bones[_BONES], _CENTERS - REST[_BONES])
    scales = np.linalg.norm(bones[_BONES], axis=1)
    # A hunched trunk is shorter and thicker, and the rump's ball bounds its length.
    scales[RUMP, 1] = scales[RUMP, 0]
    return np.column_stack([centers, _RADII * scales[:, 1]])


def support(points: np.ndarray, radii: np.ndarray | float, below: np.ndarray) -> np.ndarray:
    """Return the (..., P) heights at which balls over (..., P) places rest on ``below``.

    Places are complex, and ``below`` is (..., B, 4). Heights are negative well beside it.
    """
    away = np.abs(points[..., None] - (below[..., 0] + 1j * below[..., 1])[..., None, :])
    reach = np.asarray(radii)[..., None] + below[..., None, :, 3]
    on_ball = np.minimum(away, reach * np.sin(_RAMP))
    height = np.sqrt(reach**2 - on_ball**2) - (away - on_ball) * np.tan(_RAMP)
    return (below[..., None, :, 2] + height).max(-1)


def rise_over(body: np.ndarray, rise: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Return how far (6,) each joint of the spine must rise for ``body`` to lie on ``below``.

    Both are (B, 4) balls in the arena. The spine of ``body`` has risen by ``rise`` already.
    """
    along = REST[SPINE, 0]
    standing = body[:, 2] - np.interp(_CENTERS[:, 0], along, rise)
    needed = support(body[:, 0] + 1j * body[:, 1], body[:, 3], below) - standing
    apart = np.abs(along[:, None] - _CENTERS[:, 0])
    bent = np.minimum(apart, 0.7 * _DRAPE_MM)
    return (needed - bent * (apart - bent / 2) / _DRAPE_MM).max(1).clip(0)


def draped(build: Build, posture: dict[str, np.ndarray], rise: np.ndarray) -> dict[str, np.ndarray]:
    """Return the posture in which the spine's joints are higher by (6,) ``rise`` in mm."""
    lengths = np.diff(REST[SPINE, 0]) * build.size
    lengths[:3] *= build.length * (1 - posture["hunch"])
    slopes = np.sin(np.radians([posture[name] for name in _PITCHES])) + np.diff(rise) / lengths
    pitches = np.degrees(np.arcsin(slopes.clip(-0.8, 0.9)))
    lift = posture["lift"] + rise[0] / build.size
    return posture | dict(zip(_PITCHES, pitches, strict=True)) | {"lift": lift}


def nearest(body: np.ndarray, other: np.ndarray) -> tuple[float, complex, complex]:
    """Return the gap in mm between two (B, 4) bodies, where it is, and its direction on the floor.

    The gap is negative where they overlap. The direction has length 1 and points at ``other``.
    """
    offsets = other[:, :3] - body[:, None, :3]
    gaps = np.sqrt(np.einsum("abi,abi->ab", offsets, offsets)) - body[:, 3:] - other[:, 3]
    a, b = divmod(int(gaps.argmin()), len(other))
    toward = complex(*offsets[a, b, :2]) + 1e-9
    return float(gaps[a, b]), complex(*body[a, :2]), toward / abs(toward)
