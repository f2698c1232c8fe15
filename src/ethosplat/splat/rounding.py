"""Rounding splats to the precision that shows, so that their stores compress well.

Every step is a power of two, which leaves the lowest bits of float16 zero.
"""

import math
from functools import cache

import numpy as np

from ethosplat.splat.body import CELL

_FINEST_MEAN = 1 / 16  # voxels: centers keep to the next power of two, in mm
_QUAT = 1 / 16  # of each component, which turns a Gaussian by about 4 degrees
_SCALE = 1 / 8  # of the power of two below a size, which changes it by about 3%
_OPACITY = 1 / 64  # Most Gaussians are opaque.
_COLOR = 1 / 256  # as in 8-bit video


def round_splats(arrays: dict[str, np.ndarray], voxel_mm: float) -> dict[str, np.ndarray]:
    """Return float16 rows of ``splats.zarr``, rounded. Their units stay, and so does NaN."""
    tables = _tables(voxel_mm).items()
    return {name: table.take(arrays[name].view(np.uint16), mode="wrap") for name, table in tables}


@cache
@np.errstate(invalid="ignore", over="ignore")
def _tables(voxel_mm: float) -> dict[str, np.ndarray]:
    """Return what each of the 65,536 values of float16 becomes, in each variable."""
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)

    def rounded(step: float | np.ndarray) -> np.ndarray:
        return np.rint(values / step) * step + 0  # Adding zero takes the sign from -0.

    # A center stays in its cell of the grid that measures the body. Otherwise the two grids
    # would beat, and change all volumes by up to 1% in a way that depends on the voxel's size.
    step, cell = 2.0 ** math.ceil(math.log2(_FINEST_MEAN * voxel_mm)), np.float32(CELL * voxel_mm)
    crossed = np.floor(rounded(step) / cell) - np.floor(values / cell)
    tables = {
        "means": rounded(step) - step * crossed,
        "quats": rounded(_QUAT),
        "scales": rounded(np.ldexp(_SCALE, np.frexp(values)[1] - 1)),
        "opacities": rounded(_OPACITY),
        "colors": rounded(_COLOR),
    }
    return {name: table.astype(np.float16) for name, table in tables.items()}
