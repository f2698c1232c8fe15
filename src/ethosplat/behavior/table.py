"""``behavior.csv``."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ethosplat.store.files import replacing
from ethosplat.store.tables import as_text


def write_table(
    path: Path,
    steps: np.ndarray,
    time_s: np.ndarray,
    behavior: np.ndarray,
    confidence: np.ndarray,
    behaviors: Sequence[str],
) -> None:
    """Write a row per step. Behavior and confidence are empty where ``behavior`` is -1."""
    names = [as_text(name) for name in behaviors]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["step", "time_s", "behavior", "confidence"])
        for step, time, number, chance in zip(steps, time_s, behavior, confidence, strict=True):
            found = [names[number], f"{chance:.3f}"] if number >= 0 else ["", ""]
            writer.writerow([step, f"{time:.6f}", *found])
