"""The segmenter of each ``masks.method``, and its file in a model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from ethosplat.masks.distilled import DistilledSegmenter, Sam2Segmenter
from ethosplat.masks.imported import ImportedSegmenter
from ethosplat.masks.segmenter import Segmenter
from ethosplat.project.config import Config
from ethosplat.project.plan import Recording
from ethosplat.side_by_side import side_by_side
from ethosplat.store.weights import save_weights

METHODS: dict[str, type[Segmenter]] = {
    "distilled": DistilledSegmenter,
    "sam2": Sam2Segmenter,
    "import": ImportedSegmenter,
}


def open_segmenter(
    recording: Recording,
    config: Config,
    device: torch.device,
    threads: int = 1,
    names: list[str] | None = None,
) -> Segmenter:
    """Load the segmenter of a recording's rig, for the named cameras or the input cameras."""
    return METHODS[config.masks.method](recording, config, device, threads, names)


def train_segmenter(
    file: Path,
    recordings: Sequence[Recording],
    config: Config,
    device: torch.device,
    threads: int,
    provenance: Mapping[str, Any],
) -> None:
    """Train on one rig's recordings, and write the file with every camera that took part."""
    method = METHODS[config.masks.method]
    with side_by_side(threads):
        scale, arrays, info = method.train(recordings, config, device, threads)
    cameras = sorted({name for recording in recordings for name in recording.input_cameras})
    save_weights(file, arrays, {**provenance, "cameras": cameras, **info, "scale": asdict(scale)})
