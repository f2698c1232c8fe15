"""Whether a measure of posture comes from the splats or from keypoints.

The two differ by more than many a phenotype does. So one measure of one recording has one source,
and recordings are compared only by a source that they share.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from ethosplat.store.arrays import Store

SPLATS = "splats"
DETECTED = "detected keypoints"
IMPORTED = "imported keypoints"
_KEYPOINTS_FIRST = ("head_roll_deg", "tail_height_mm")  # Ears and tails are thin for a hull.
_FEWEST = 0.5  # of the steps that the splats measure, which keypoints must to replace them


def choose_sources(
    splats: Mapping[str, np.ndarray], keypoints: Mapping[str, np.ndarray], kind: str
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Return the variables to store, and the source of each measure that has any value.

    ``splats`` and ``keypoints`` have (T,) values by measure, and ``kind`` names the keypoints.
    """
    variables, sources = dict(splats), {}
    for name, values in splats.items():
        known, offered = np.isfinite(values).sum(), np.isfinite(keypoints.get(name, np.nan)).sum()
        if name in _KEYPOINTS_FIRST:
            variables[f"splat_{name}"] = values
        if offered > _FEWEST * known and (name in _KEYPOINTS_FIRST or not known):
            variables[name], sources[name] = keypoints[name], kind
        elif known:
            sources[name] = SPLATS
    return variables, sources


def common_sources(stores: Iterable[Store]) -> dict[str, str]:
    """Return each measure's source for a cohort: the splats, unless all who have it use another."""
    used: dict[str, set[str]] = {}
    for store in stores:
        for name, source in store.attributes["posture_sources"].items():
            used.setdefault(name, set()).add(source)
    return {name: own.pop() if len(own) == 1 else SPLATS for name, own in used.items()}


def read_from(store: Store, name: str, source: str) -> np.ndarray:
    """Return a recording's (T,) values from the `common_sources`, or NaN if it has none."""
    if store.attributes["posture_sources"].get(name) == source:
        return store.read(name).astype(float)
    if source == SPLATS and name in _KEYPOINTS_FIRST:
        return store.read(f"splat_{name}").astype(float)
    return np.full(len(store.steps), np.nan)
