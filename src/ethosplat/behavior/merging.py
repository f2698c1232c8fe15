"""Motifs under the names that the user gave them."""

from collections.abc import Sequence

import numpy as np

from ethosplat.store.arrays import Store
from ethosplat.store.schema import motif_names


def merge(names: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Return the distinct names of motifs, and each motif's place among them.

    The places end with -1, so that indexing them with a step's -1 keeps that.
    """
    distinct = list(dict.fromkeys(names))
    return distinct, np.array([*map(distinct.index, names), -1])


def stored_names(behavior: Store) -> list[str]:
    """Return each motif's name in a recording's store."""
    return behavior.attributes.get("motif_names") or motif_names(behavior.attributes["motifs"])


def named_motifs(behavior: Store) -> tuple[list[str], np.ndarray]:
    """Return the distinct names of a store's motifs, and each step's place among them or -1."""
    names, places = merge(stored_names(behavior))
    return names, places[behavior.read("motif")]
