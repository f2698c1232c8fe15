"""A recording's stored results as the inputs of strides and spectra."""

import numpy as np

from ethosplat.kinematics.strides import Path
from ethosplat.kinematics.tremor import Spectra, find_spectra
from ethosplat.project.plan import Recording


def open_path(recording: Recording) -> Path:
    """Return the track's way over the floor."""
    track, volumes = recording.open("track"), recording.open("body").read("volume_mm3")
    volumes = volumes[np.isfinite(volumes)]
    return Path(
        track.read("time_s"),
        track.read("floor_position")[:, :2].astype(float),
        track.read("heading_deg").astype(float),
        float(np.cbrt(np.median(volumes))) if len(volumes) else np.nan,
    )


def open_spectra(recording: Recording) -> Spectra:
    """Return the spectra of the unsmoothed center in ``gait.zarr``."""
    path, position = open_path(recording), recording.open("gait").read("unsmoothed_position")
    return find_spectra(path.time_s, position.astype(float), path.size_mm)
