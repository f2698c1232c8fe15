"""Multi-camera video of a lab animal to Gaussian splats, a pose embedding and behavior."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from os import PathLike

    import xarray as xr

    from ethosplat.api.calibration import read_calibration
    from ethosplat.api.models import embed
    from ethosplat.api.place import in_zones, occupancy, visits
    from ethosplat.api.reconstruction import reconstruct
    from ethosplat.api.splat import Splat, load_splat
    from ethosplat.compare.frames import compare_groups, compare_table
    from ethosplat.errors import InputError
    from ethosplat.measurements.tidy import measures
    from ethosplat.neural.results import Signals
    from ethosplat.report.difference import posture_difference
    from ethosplat.rig.camera import Camera
    from ethosplat.skinning.animal import Animal

__version__ = "0.1.0"
__all__ = [
    "Camera",
    "InputError",
    "Splat",
    "compare_groups",
    "compare_table",
    "embed",
    "in_zones",
    "load_splat",
    "measures",
    "occupancy",
    "open",
    "posture_difference",
    "read_calibration",
    "reconstruct",
    "signals",
    "skin",
    "visits",
]

# Each name's module, which is imported on first use, since PyTorch takes seconds to load.
_MODULES = {
    "Camera": "rig.camera",
    "InputError": "errors",
    "Splat": "api.splat",
    "compare_groups": "compare.frames",
    "compare_table": "compare.frames",
    "embed": "api.models",
    "in_zones": "api.place",
    "load_splat": "api.splat",
    "measures": "measurements.tidy",
    "occupancy": "api.place",
    "posture_difference": "report.difference",
    "read_calibration": "api.calibration",
    "reconstruct": "api.reconstruction",
    "visits": "api.place",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def open(recording: str | PathLike[str]) -> xr.Dataset:
    """Open the folder ``results/RECORDING`` as one lazy dataset over all its finished stores."""
    from ethosplat.store.dataset import open_recording

    return open_recording(recording)


def signals(recording: str | PathLike[str]) -> Signals:
    """Open the neural signals and results of the folder ``results/RECORDING``."""
    from ethosplat.neural.results import Signals

    return Signals(recording)


def skin(recording: str | PathLike[str]) -> Animal:
    """Open the reposable animal of the folder ``results/RECORDING``."""
    from ethosplat.skinning.animal import Animal

    return Animal(recording)
