"""Numbers and pictures as the short text that ``static/viewer/packing.js`` reads."""

import base64
import io
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

_FAINTEST = 1 / 255  # opacity. The renderer draws nothing fainter.
_CELL = 1 / 64  # Of the extent. Gaussians are listed cell by cell, so that neighbors are alike.
_WEBP_EFFORT = 2  # of 6. The usual 4 takes several times as long, for 5% fewer bytes.


def pack_table(table: np.ndarray, units: Sequence[float]) -> dict[str, Any]:
    """Round each column of finite (rows, columns) numbers to its unit, and compress them.

    The data are each column's differences, with the sign in the lowest bit, as four planes of
    bytes from the lowest to the highest, deflated.
    """
    changes = np.diff(np.round(table / units).T, prepend=0).astype("<i4", order="C")
    planes = ((changes << 1) ^ (changes >> 31)).view(np.uint8).reshape(-1, 4).T
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)  # Differences repeat only as runs.
    data = base64.b64encode(deflater.compress(planes.tobytes()) + deflater.flush()).decode()
    return {"rows": len(table), "units": list(units), "data": data}


def pack_splats(splats: Mapping[str, np.ndarray], extent_mm: float, fine: bool) -> dict[str, Any]:
    """Pack one step's visible Gaussians, in about six bytes each, or ten if ``fine``.

    The columns are the center, the rotation vector, the scales' logarithms, the opacity, green,
    and how much more there is of red and of blue.
    """
    visible = splats["opacities"] > _FAINTEST
    means, quats, scales, opacities, colors = (
        splats[name][visible].astype(float)
        for name in ("means", "quats", "scales", "opacities", "colors")
    )
    turns = Rotation.from_quat(quats, scalar_first=True).as_rotvec() if len(quats) else means
    sizes = np.log(scales.clip(min=1e-6 * extent_mm))
    green = colors[:, [1]]
    table = np.column_stack([means, turns, sizes, opacities, green, colors[:, ::2] - green])
    order = np.lexsort([means[:, 0], *(means[:, 1:] // (_CELL * extent_mm)).T])
    units = np.repeat([extent_mm / 1000, 0.1, 0.1, 1 / 32, 1 / 80], [3, 3, 3, 1, 3])
    return pack_table(table[order], (units / (4 if fine else 1)).tolist())


def pack_views(crops: Sequence[np.ndarray], fine: bool) -> str:
    """Return the data URL of the crops side by side: quick to make if ``fine``, or else small."""
    kind, quality = ("jpeg", 90) if fine else ("webp", 70)
    file = io.BytesIO()
    Image.fromarray(np.hstack(crops)).save(file, kind, quality=quality, method=_WEBP_EFFORT)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
