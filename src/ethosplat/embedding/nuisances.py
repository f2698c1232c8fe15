"""What the user has asked the embedding not to tell."""

from collections.abc import Sequence

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project import groups, naming
from ethosplat.project.plan import Plan
from ethosplat.store.arrays import Store


def body_size(track: Store) -> float:
    """Return the cube root of the hull's median volume, which frozen models take as their unit."""
    volumes = track.read("hull_volume_mm3")[track.read("valid")]
    return float(np.cbrt(np.median(volumes))) if len(volumes) else np.nan


def require_named(plan: Plan, names: Sequence[str]) -> None:
    """Refuse to learn a nuisance from a group's members whose rows differ in it, until named."""
    unnamed = naming.unnamed(plan) if plan.config.embedding.nuisances else {}
    for column in plan.config.embedding.nuisances:
        values = groups.values_of(plan, column)
        learned = [values.get(name) for name in names]
        if column == "animal" and len(set(learned)) == len(learned):
            continue  # Each body is then an animal of its own, whatever its name.
        for name in (name for name in names if name in unnamed):
            if len({values.get(peer) for peer in unnamed[name]}) > 1:
                raise InputError(
                    f"`embedding.nuisances` names `{column}`, in which {name} differs from a "
                    f"partner, and {naming.UNNAMED}. Click on it, with `ethosplat fix {name}`, and "
                    "run again. Or name other recordings under `model.recordings`."
                )


def encode(plan: Plan, column: str, names: Sequence[str]) -> np.ndarray:
    """Return (recordings, K) numbers for a nuisance: its value, or a column for each group."""
    values = groups.values_of(plan, column)
    if not values and column == groups.SIZE:
        return np.nan_to_num([[body_size(plan.recordings[name].open("track"))] for name in names])
    numbers = groups.as_numbers(values) or {}
    # Whole numbers may well name animals, cages or days. Hiding each hides their trend too.
    fractional = column not in groups.NAMING and any(number % 1 for number in numbers.values())
    if fractional and groups.is_continuous(values, groups.values_of(plan, "animal")):
        return np.array([[numbers[name]] for name in names])
    cells = np.array([values[name] for name in names])
    return (cells[:, None] == np.unique(cells)).astype(float)
