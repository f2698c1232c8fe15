"""All that ``social.zarr`` holds of one animal's body and its partners'."""

from collections.abc import Iterator, Sequence

import numpy as np

from ethosplat.social.animal import Animal
from ethosplat.social.bodies import body_blocks
from ethosplat.social.pair import pair_measures


def group_size(animals: Sequence[Animal]) -> float:
    """Return the mean body size in mm, so that all members judge alike. NaN if none has one."""
    sizes = [own.size_mm for own in animals if np.isfinite(own.size_mm)]
    return float(np.mean(sizes)) if sizes else np.nan


def social_blocks(
    animal: Animal, partners: Sequence[Animal], time_s: np.ndarray, fps: float, size_mm: float
) -> Iterator[dict[str, np.ndarray]]:
    """Yield the next steps of some variables, until all but ``rough_distance_mm`` are whole."""
    gaps = []
    for block in body_blocks(animal, partners, time_s, size_mm):
        gaps.append(block["surface_distance_mm"])
        yield block
    pairs = [
        pair_measures(animal, partner, gap_mm, time_s, fps, size_mm)
        for partner, gap_mm in zip(partners, np.concatenate(gaps).T, strict=True)
    ]
    yield {name: np.column_stack([own[name] for own in pairs]) for name in pairs[0]}
