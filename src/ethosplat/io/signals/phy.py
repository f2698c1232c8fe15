"""The folder that Kilosort writes and Phy curates."""

import re
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.signals.activity import Spikes, by_unit, require_size
from ethosplat.io.table import opening, read_table

UNSORTED = "unsorted"
# A later file overrules an earlier one. Kilosort begins cluster_group.tsv as a copy of its labels.
_LABEL_FILES = ("cluster_KSLabel.tsv", "cluster_groups.csv", "cluster_group.tsv")
_RATE = re.compile(r"(?m)^sample_rate\s*=\s*([0-9]+\.?[0-9]*(?:[eE]\+?[0-9]+)?)\s*(?:[#;].*)?$")


def phy_files(folder: Path) -> list[Path]:
    """Return the files that `read_phy` reads."""
    names = "params.py", "spike_times.npy", "spike_clusters.npy", "spike_templates.npy"
    return [file for name in (*names, *_LABEL_FILES) if (file := folder / name).is_file()]


def read_phy(folder: Path) -> Spikes:
    """Read all clusters, with their labels."""
    if not (folder / "spike_times.npy").is_file():
        inside = next(folder.glob("*/spike_times.npy"), None)
        remedy = f"Did you mean {inside.parent}?" if inside else "Name Kilosort's output folder."
        raise InputError(f"{folder} holds no spike_times.npy. {remedy}")
    rate_hz, samples = _sample_rate(folder / "params.py"), _load(folder / "spike_times.npy")
    curated = folder / "spike_clusters.npy"
    clusters = _load(file := curated if curated.exists() else folder / "spike_templates.npy")
    if len(clusters) != len(samples):
        raise InputError(
            f"{file} has {len(clusters):,} spikes, but spike_times.npy has {len(samples):,}. Take "
            "both from one sorting."
        )
    require_size(folder, 1, len(samples))
    if samples.dtype.kind == "f" and (samples % 1).any():
        raise InputError(
            f"{folder / 'spike_times.npy'} holds fractions, so it may count seconds. Restore "
            "Kilosort's own file, which counts samples."
        )
    numbers, times = by_unit(clusters.astype(np.int64), samples / rate_hz)
    names, labels = list(map(str, numbers)), _labels(folder)
    return Spikes.of(folder, names, [labels.get(name, UNSORTED) for name in names], times)


def _sample_rate(file: Path) -> float:
    """Find the rate in the file's text. It is a program, and is never run."""
    with opening(file):  # MATLAB on Windows writes the data's path in the local encoding.
        rates = _RATE.findall(file.read_text(encoding="utf-8-sig", errors="replace"))
    if not rates or not float(rates[-1]):
        raise InputError(f"{file} gives no rate as a number. Add a line `sample_rate = 30000`.")
    return float(rates[-1])


def _load(file: Path) -> np.ndarray:
    try:
        values = np.load(file, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{file} cannot be read as numbers ({error}). Copy it again.") from None
    if values.dtype.kind not in "iuf" or values.squeeze().ndim > 1:
        raise InputError(f"{file} does not hold one number for each spike. Restore Kilosort's.")
    return values.reshape(-1)


def _labels(folder: Path) -> dict[str, str]:
    labels = {}
    for file in filter(Path.is_file, (folder / name for name in _LABEL_FILES)):
        for row in read_table(file, ["cluster_id"], []):
            if label := row["group"] or row["kslabel"]:
                labels[str(row.count("cluster_id"))] = label.lower()
    return labels
