"""Reading cameras without a project."""

from os import PathLike
from pathlib import Path

from ethosplat.errors import InputError
from ethosplat.rig import calibration
from ethosplat.rig.camera import Camera
from ethosplat.wording import listed


def read_calibration(path: str | PathLike[str], units: str) -> dict[str, Camera]:
    """Read calibrated cameras by name, with lengths converted to millimeters.

    Parameters
    ----------
    path
        An Anipose, Caliscope, DANNCE or OpenCV file. For one file per camera, put ``{camera}``
        where their names differ.
    units
        The file's unit of length: "mm", "cm" or "m".
    """
    if units not in calibration.MM_PER_UNIT:
        raise InputError(f"`units` is {units!r}. Give one of {listed(calibration.MM_PER_UNIT)}.")
    return calibration.read_calibration(str(Path(path).expanduser()), units)
