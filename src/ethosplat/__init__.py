"""Multi-camera video of a lab animal to Gaussian splats, a pose embedding and behavior."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from os import PathLike

    import xarray as xr

    from ethosplat.skinning.animal import Animal

__version__ = "0.1.0"


def open(recording: str | PathLike[str]) -> xr.Dataset:
    """Open the folder ``results/RECORDING`` as one lazy dataset over all its finished stores."""
    from ethosplat.store.dataset import open_recording

    return open_recording(recording)


def skin(recording: str | PathLike[str]) -> Animal:
    """Open the reposable animal of the folder ``results/RECORDING``."""
    from ethosplat.skinning.animal import Animal

    return Animal(recording)
