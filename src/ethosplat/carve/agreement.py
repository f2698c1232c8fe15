"""A coarse hull of one step, and how well each view's mask agrees with it."""

from typing import NamedTuple

import numpy as np

from ethosplat.carve.footprints import project
from ethosplat.carve.grid import NEAR
from ethosplat.jit import inlined, kernel
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN, UNSEEN

CHECKING_VIEWS = 3  # the fewest of which each is checked by others that agree
GRID = 56  # voxels along the crop's extent
_BLOCK = 4  # voxels along the side of a block that is carved away as a whole
_TILE = 4  # pixels along the side of a square of a mask that is looked at as a whole
_CELLS = 48  # cells along a mask's side; fewer than GRID, so that a projected hull has no holes
_ROUNDING_PX = 0.01  # by which a projection in single precision may err
_MAX_CUT = 0.12  # the share of the other views' masks that one view may carve away
_MAX_AREA = 0.6  # of the crop. A larger mask is the floor or a wall.
_MIN_SEEN = 0.1  # of the crop, which must lie inside the sensor
_MIN_SHOWN = 24  # cells, a fifth of a mouse. Fewer say little of how a partly hidden view agrees.


class ViewConsistency(NamedTuple):
    """What the views say together.

    Attributes
    ----------
    used
        (C,) Whether each view votes.
    agreement
        (C,) For a voting view, the share of its mask that the hull explains. For one that was
        outvoted, the share of the others' masks that it would have left standing. Where another
        animal hides nearly all of this one, it is the share of all views together.
    occupied
        (GRID, GRID, GRID) The voting views' hull, along the world's axes.
    """

    used: np.ndarray
    agreement: np.ndarray
    occupied: np.ndarray


class CropCameras(NamedTuple):
    """Where one step's crops look: see `ethosplat.rig.pinhole.aim`."""

    center: np.ndarray
    viewmats: np.ndarray
    intrinsics: np.ndarray
    extent_mm: float

    @property
    def voxel_mm(self) -> float:
        """The side of a coarse voxel."""
        return self.extent_mm / GRID

    def of(self, used: np.ndarray) -> "CropCameras":
        """Return only the views that are ``used`` (C,)."""
        return self._replace(viewmats=self.viewmats[used], intrinsics=self.intrinsics[used])

    def points(self, occupied: np.ndarray) -> np.ndarray:
        """Return the world positions (N, 3) of a coarse grid's occupied voxels."""
        cells = np.column_stack(np.unravel_index(np.flatnonzero(occupied), occupied.shape))
        return self.center + (cells - (GRID - 1) / 2) * self.voxel_mm


def views_needed(cameras: int) -> int:
    """Return how many views must show the animal: three, or two where only two cameras film."""
    return min(max(cameras, 2), CHECKING_VIEWS)


def coverage(
    masks: np.ndarray, used: np.ndarray, cameras: CropCameras
) -> tuple[np.ndarray, np.ndarray]:
    """Carve with the used views of ``masks`` (C, S, S).

    Returns
    -------
    shares, occupied
        (C, C + 1) the share of each mask that the hull covers when it is carved without view
        ``j`` or, in the last column, with all; and the hull of all.
    """
    from_grid = np.diag([cameras.voxel_mm] * 3 + [1.0])
    from_grid[:3, 3] = cameras.center - cameras.voxel_mm * (GRID - 1) / 2
    matrices = cameras.intrinsics @ cameras.viewmats[:, :3] @ from_grid / cameras.voxel_mm
    return _coverage(np.ascontiguousarray(masks), matrices.astype(np.float32), np.flatnonzero(used))


def check_views(masks: np.ndarray, cameras: CropCameras) -> ViewConsistency:
    """Let the views outvote those whose masks (C, S, S) are absurd or miss part of the animal.

    A mask that takes in too much, such as a reflection, carves nothing wrongly. It still votes,
    and its agreement is low. A view whose animal is wholly hidden votes too: it still rules out
    its background.
    """
    pixels = masks[0].size
    area = np.array([np.count_nonzero(mask == ANIMAL) for mask in masks]) / pixels
    seen = np.array([np.count_nonzero(mask != UNSEEN) for mask in masks]) / pixels
    hidden = masks.max((1, 2)) == HIDDEN
    used = ((area > 0) | hidden) & (area < _MAX_AREA) & (seen > _MIN_SEEN)
    agreement = np.zeros(len(masks))
    while True:
        shares, occupied = coverage(masks, used, cameras)
        views = np.flatnonzero(used)
        agreement[views] = shares[views, -1]
        if len(views) <= CHECKING_VIEWS:
            break
        gains = shares[np.ix_(views, views)] - shares[views, -1:]
        cuts = np.median(gains.T[~np.eye(len(views), dtype=bool)].reshape(len(views), -1), axis=1)
        if cuts.max() <= _MAX_CUT:
            break
        worst = views[cuts.argmax()]
        used[worst], agreement[worst] = False, 1 - cuts.max()
    return ViewConsistency(used, agreement, occupied)


@kernel
def _summed_tiles(masks: np.ndarray) -> np.ndarray:
    """Count the tiles above and left of each corner that are not all background.

    The high half counts those that show the animal, whose bit a hidden pixel has too.
    """
    count, size = masks.shape[0], masks.shape[1]
    side = (size + _TILE - 1) // _TILE
    sums, strip = np.zeros((count, side + 1, side + 1), np.int64), np.empty(side * _TILE, np.uint8)
    tiles = strip.view(np.uint32)
    for view in range(count):
        for row in range(side):
            strip[:] = BACKGROUND
            for line in range(row * _TILE, min((row + 1) * _TILE, size)):
                for column in range(size):
                    strip[column] |= masks[view, line, column]
            total = 0
            for column in range(side):
                shown = tiles[column] & ANIMAL * 0x01010101 != 0
                total += (tiles[column] != BACKGROUND) + (np.int64(shown) << 32)
                sums[view, row + 1, column + 1] = sums[view, row, column + 1] + total
    return sums


@kernel(fastmath=True)
def _open_blocks(
    masks: np.ndarray, matrices: np.ndarray, views: np.ndarray, needed: int
) -> np.ndarray:
    """Return the first voxels (N, 3) of the blocks that enough views show, and one at most not."""
    sums, size, half = _summed_tiles(masks), masks.shape[1], (_BLOCK - 1) / 2
    blocks, found = np.empty(((GRID // _BLOCK) ** 3, 3), np.int64), 0
    for x in range(0, GRID, _BLOCK):
        for y in range(0, GRID, _BLOCK):
            for z in range(0, GRID, _BLOCK):
                possible, against = len(views), 0
                for view in views:
                    m = matrices
                    u, v, depth = project(m, view, x + half, y + half, z + half)  # type: ignore[arg-type]
                    # Bounds on how far the block's voxels lie from its middle.
                    across = down = nearer = 0.0
                    for axis in range(3):
                        across += half * abs(m[view, 0, axis] - u * m[view, 2, axis])
                        down += half * abs(m[view, 1, axis] - v * m[view, 2, axis])
                        nearer += half * abs(m[view, 2, axis])
                    if not depth - nearer > NEAR:
                        continue
                    reach = max(across, down) / (depth - nearer) + _ROUNDING_PX
                    left, right = _tile_span(u, reach, size)
                    top, bottom = _tile_span(v, reach, size)
                    total = sums[view, bottom, right] - sums[view, bottom, left]
                    total -= sums[view, top, right] - sums[view, top, left]
                    possible -= total >> 32 == 0
                    against += total == 0 and reach <= min(u, v) and max(u, v) < size - reach
                    if against > 1 or possible < needed:
                        break
                else:
                    blocks[found, 0], blocks[found, 1], blocks[found, 2] = x, y, z
                    found += 1
    return blocks[:found]


@inlined
def _tile_span(middle: float, reach: float, size: int) -> tuple[int, int]:
    """Return the first tile that a span of pixels touches, and the one after its last."""
    first, last = min(max(middle - reach, 0), size - 1), min(max(middle + reach, 0), size - 1)
    return int(first) // _TILE, int(last) // _TILE + 1


@inlined
def _voxel_in(x: int, y: int, z: int, k: int) -> tuple[int, int, int]:
    """Return a block's ``k``-th voxel, given its first."""
    return x + k // _BLOCK**2, y + k // _BLOCK % _BLOCK, z + k % _BLOCK


@inlined
def _thick(mask: np.ndarray, v: int, u: int) -> bool:
    """Views often differ on a tail or a paw, which is no reason to outvote one of them."""
    reach, last = max(len(mask) // 96, 1), len(mask) - 1
    across = min(mask[v, max(u - reach, 0)], mask[v, min(u + reach, last)])
    return min(across, mask[max(v - reach, 0), u], mask[min(v + reach, last), u]) != BACKGROUND


@kernel(fastmath=True)
def _coverage(
    masks: np.ndarray, matrices: np.ndarray, views: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count, size = masks.shape[0], masks.shape[1]
    occupied = np.zeros((GRID, GRID, GRID), np.bool_)
    drawn = np.zeros((count, _CELLS, _CELLS, count + 1), np.bool_)
    needed = max(2, (len(views) + 1) // 2)
    blocks, cells = _open_blocks(masks, matrices, views, needed), np.empty(size, np.int64)
    for pixel in range(size):
        cells[pixel] = pixel * _CELLS // size
    # A block's voxels go through each loop together, so that all but reading masks is vectorized.
    voxels, zero, near, edge = _BLOCK**3, np.float32(0), np.float32(NEAR), np.float32(size)
    rows, columns = np.empty((count, voxels), np.uint16), np.empty((count, voxels), np.uint16)
    shown = np.empty((count, voxels), np.uint8)
    votes, against = np.empty(voxels, np.int16), np.empty(voxels, np.int16)
    for block in range(len(blocks)):
        x, y, z = blocks[block, 0], blocks[block, 1], blocks[block, 2]
        votes[:] = against[:] = 0
        for view in views:
            for k in range(voxels):
                a, b, c = _voxel_in(x, y, z, k)
                u, v, depth = project(matrices, view, np.int32(a), np.int32(b), np.int32(c))  # type: ignore[arg-type]
                seen = (depth > near) & (min(u, v) >= zero) & (max(u, v) < edge)
                rows[view, k] = np.int32(v if seen else zero)
                columns[view, k] = np.int32(u if seen else zero)
                shown[view, k] = seen
            for k in range(voxels):
                value = masks[view, rows[view, k], columns[view, k]]
                shown[view, k] = value if shown[view, k] else UNSEEN
            for k in range(voxels):
                votes[k] += shown[view, k] & ANIMAL  # or HIDDEN
                against[k] += shown[view, k] == BACKGROUND
        for k in range(voxels):
            if against[k] <= 1 and votes[k] >= needed:
                occupied[_voxel_in(x, y, z, k)], objector = against[k] == 0, count
                for view in views:
                    objector = view if shown[view, k] == BACKGROUND else objector
                for view in views:
                    cell = view, cells[rows[view, k]], cells[columns[view, k]], objector
                    drawn[cell] |= shown[view, k] & ANIMAL != 0
    return _shares(masks, drawn, views), occupied


@kernel(fastmath=True)
def _shares(masks: np.ndarray, drawn: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Return `coverage`'s shares, given the cells that each hull covers in each view."""
    count, size = masks.shape[0], masks.shape[1]
    shares, areas, hidden = np.zeros((count, count + 1)), np.zeros(count), np.zeros(count)
    for view in views:
        for row, column in np.ndindex(_CELLS, _CELLS):
            v, u = (2 * row + 1) * size // (2 * _CELLS), (2 * column + 1) * size // (2 * _CELLS)
            hidden[view] += masks[view, v, u] == HIDDEN
            if masks[view, v, u] == ANIMAL and _thick(masks[view], v, u):
                areas[view] += 1
                cell = drawn[view, row, column]
                for left_out in range(count + 1):
                    shares[view, left_out] += cell[left_out] or cell[count]
    for left_out in range(count + 1):
        overall = shares[:, left_out].sum() / max(areas.sum(), 1)
        for view in views:
            borrowed = min(float(hidden[view]), max(_MIN_SHOWN - float(areas[view]), 0.0))
            shares[view, left_out] += borrowed * overall
            shares[view, left_out] /= max(areas[view] + borrowed, 1)
    return shares
