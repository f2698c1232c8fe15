"""A few numbers per step that describe one animal's coat, and where on the body its marks lie."""

import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.jit import inlined, kernel
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND

_BELTS = 5  # from the rump to the head, each a standard deviation of the body's length wide
_SIDES = 3  # of a belt: left, back and right
_CELLS = _BELTS * _SIDES + 1  # The last holds what sticks out, such as the tail and paws.
_TERMS = 4  # of a cell or a view: three colors, and one more
_REACH = 1.6  # radii from a ball's center, within which ears and their tags still belong to it
_BACK = 0.7  # the least upward part of the back's normals, which gives it a quarter of the girth
_SAMPLES = 96  # along a crop's side, so that an ear tag gets a few
_BACKGROUND_SAMPLES = 16  # along a crop's side
_FEW = 4  # samples, under which a cell or a view counts as unseen
# Gain and light multiply, so they add to logarithms. The offset keeps black from being all noise.
_LOG = np.log(np.arange(256) + 8.0)


def term_count(cameras: int) -> int:
    """Return the length of what `describe` gives."""
    return _TERMS * (_CELLS + cameras)


def describe(
    crops: np.ndarray, masks: np.ndarray, cameras: CropCameras, chain: np.ndarray, up: np.ndarray
) -> np.ndarray:
    """Describe one animal at one step.

    Parameters
    ----------
    crops, masks
        (C, S, S, 3) uint8 RGB with the background left in, and (C, S, S) uint8.
    chain
        (5, 4) The centers and radii of its balls in mm, from either end.
    up
        (3,) The world's upward direction.

    Returns
    -------
    (term_count(C),) float16, NaN where unseen. `split` names the parts.
    """
    if not np.isfinite(chain).all():
        return np.full(term_count(len(crops)), np.nan, np.float16)
    arrays = (cameras.viewmats, cameras.intrinsics, _measured(chain), up)
    pictures = np.ascontiguousarray(crops), np.ascontiguousarray(masks)
    terms = _describe(*pictures, *(np.array(array, float, order="C") for array in arrays))
    return terms.ravel().astype(np.float16)


def split(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Name the parts of descriptions (..., F). All are logarithms of pixel values.

    Returns
    -------
    marks
        (..., 64) For each part of the body, how its red, green and blue differ from the whole
        coat's in the same view, and how uneven its brightness is. No camera's gain is left in them.
    coat
        (..., C, 3) The whole coat's color in each camera.
    light
        (..., C) The brightness of the background around the animal in each camera.
    """
    views = terms[..., _CELLS * _TERMS :].reshape(*terms.shape[:-1], -1, _TERMS)
    return terms[..., : _CELLS * _TERMS], views[..., :3], views[..., 3]


def _measured(chain: np.ndarray) -> np.ndarray:
    """Turn a chain so that its narrow end is last, and add each ball's place and radius in belts.

    Places count from the center of mass, since a body can be filled with balls in many ways.
    """
    along = np.append(0, np.linalg.norm(np.diff(chain[:, :3], axis=0), axis=1).cumsum())
    radii = chain[:, 3].astype(float)
    masses = radii**3 / (radii**3).sum()
    along -= masses @ along
    width = np.sqrt(masses @ (along**2 + radii**2 / 5))  # A ball has that variance of its own.
    way = 1 if masses @ along**3 > 0 else -1
    return np.column_stack([chain, way * along / width, radii / width])[::way]


@kernel
def _describe(
    crops: np.ndarray,
    masks: np.ndarray,
    viewmats: np.ndarray,
    intrinsics: np.ndarray,
    chain: np.ndarray,
    up: np.ndarray,
) -> np.ndarray:
    """Return (cells + C, 4)."""
    terms = np.full((_CELLS + len(crops), _TERMS), np.nan)
    totals, counts = np.zeros((_CELLS, _TERMS)), np.zeros(_CELLS)
    for view in range(len(crops)):
        balls = _in_view(viewmats[view], intrinsics[view], chain, up)
        sums = _cell_sums(crops[view], masks[view], balls)
        seen = sums[:, 4].sum()
        if seen < _FEW:
            continue
        for color in range(3):
            terms[_CELLS + view, color] = sums[:, color].sum() / seen
        terms[_CELLS + view, 3] = _light(crops[view], masks[view])
        for cell in range(_CELLS):
            count = sums[cell, 4]
            if count:
                for color in range(3):
                    totals[cell, color] += sums[cell, color] - count * terms[_CELLS + view, color]
                totals[cell, 3] += sums[cell, 3] - (sums[cell, :3].sum() / 3) ** 2 / count
                counts[cell] += count
    for cell in range(_CELLS):
        if counts[cell] >= _FEW:
            for color in range(3):
                terms[cell, color] = totals[cell, color] / counts[cell]
            terms[cell, 3] = np.sqrt(max(totals[cell, 3], 0.0) / counts[cell])
    return terms


@kernel
def _in_view(
    viewmat: np.ndarray, intrinsics: np.ndarray, chain: np.ndarray, up: np.ndarray
) -> np.ndarray:
    """Return (balls, 14): x, y, radius and depth in pixels; up, left and ahead; and the place."""
    balls = np.zeros((len(chain), 14))
    for ball in range(len(chain)):
        ahead, behind = chain[min(ball + 1, len(chain) - 1)], chain[max(ball - 1, 0)]
        x, y, z = ahead[0] - behind[0], ahead[1] - behind[1], ahead[2] - behind[2]
        left = (up[1] * z - up[2] * y, up[2] * x - up[0] * z, up[0] * y - up[1] * x)
        place, belts = np.zeros(3), chain[ball, 5] / np.sqrt(x * x + y * y + z * z + 1e-9)
        for row in range(3):
            place[row] = viewmat[row, 3]
            for axis in range(3):
                place[row] += viewmat[row, axis] * chain[ball, axis]
                balls[ball, 4 + row] += viewmat[row, axis] * up[axis]
                balls[ball, 7 + row] += viewmat[row, axis] * left[axis]
                balls[ball, 10 + row] += viewmat[row, axis] * (ahead[axis] - behind[axis]) * belts
        zoom = intrinsics[0, 0] / place[2]
        balls[ball, 0] = place[0] * zoom + intrinsics[0, 2] - 0.5
        balls[ball, 1] = place[1] * zoom + intrinsics[1, 2] - 0.5
        balls[ball, 2] = chain[ball, 3] * zoom
        balls[ball, 3] = intrinsics[0, 0] * np.log(place[2])
        balls[ball, 13] = chain[ball, 4]
    return balls


@kernel
def _cell_sums(crop: np.ndarray, mask: np.ndarray, balls: np.ndarray) -> np.ndarray:
    """Return (cells, 5): the sums of red, green, blue, squared brightness and one."""
    sums, stride = np.zeros((_CELLS, 5)), max(len(mask) // _SAMPLES, 1)
    for y in range(1, len(mask) - 1, stride):
        for x in range(1, len(mask) - 1, stride):
            if mask[y, x] != ANIMAL:
                continue
            # The rim is mixed with the background, and so would tell the place.
            if not mask[y - 1, x] == mask[y + 1, x] == mask[y, x - 1] == mask[y, x + 1] == ANIMAL:
                continue
            cell, brightness = _cell(balls, x, y), 0.0
            for color in range(3):
                sums[cell, color] += _LOG[crop[y, x, color]]
                brightness += _LOG[crop[y, x, color]] / 3
            sums[cell, 3] += brightness**2
            sums[cell, 4] += 1
    return sums


@inlined
def _cell(balls: np.ndarray, x: int, y: int) -> int:
    """Return the part of the body that a pixel shows: of the foremost ball, or else the nearest."""
    nearest, least, foremost, front = -1, _REACH**2, -1, np.inf
    for ball in range(len(balls)):
        squared = ((x - balls[ball, 0]) ** 2 + (y - balls[ball, 1]) ** 2) / balls[ball, 2] ** 2
        if squared < least:
            nearest, least = ball, squared
        if squared < 1:
            depth = balls[ball, 3] - balls[ball, 2] * np.sqrt(1 - squared)
            if depth < front:
                foremost, front = ball, depth
    ball = foremost if foremost >= 0 else nearest
    if ball < 0:
        return _CELLS - 1
    dx, dy = (x - balls[ball, 0]) / balls[ball, 2], (y - balls[ball, 1]) / balls[ball, 2]
    dz = -np.sqrt(max(1 - dx * dx - dy * dy, 0.0))
    along = balls[ball, 13] + dx * balls[ball, 10] + dy * balls[ball, 11] + dz * balls[ball, 12]
    belt = min(max(int(along + _BELTS / 2), 0), _BELTS - 1)
    if dx * balls[ball, 4] + dy * balls[ball, 5] + dz * balls[ball, 6] > _BACK:
        return belt * _SIDES + 1
    on_left = dx * balls[ball, 7] + dy * balls[ball, 8] + dz * balls[ball, 9] > 0
    return belt * _SIDES + (0 if on_left else 2)


@kernel
def _light(crop: np.ndarray, mask: np.ndarray) -> float:
    """Return the background's median brightness, which a passing animal hardly moves."""
    counts, stride = np.zeros(256), max(len(mask) // _BACKGROUND_SAMPLES, 1)
    for y in range(stride // 2, len(mask), stride):
        for x in range(stride // 2, len(mask), stride):
            if mask[y, x] == BACKGROUND:
                counts[(np.int64(crop[y, x, 0]) + crop[y, x, 1] + crop[y, x, 2]) // 3] += 1
    left = counts.sum() / 2
    for value in range(256):
        left -= counts[value]
        if left < 0:
            return _LOG[value]
    return np.nan
