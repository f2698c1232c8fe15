"""One animal's rows of a store that holds a whole group."""

import numpy as np

from ethosplat.store.arrays import Store
from ethosplat.store.schema import SLOT


class SlotStore(Store):
    """Reads ``slot_NAME`` as ``NAME``, taking at each row the slot that ``slots`` (T,) gives."""

    def __init__(self, whole: Store, slots: np.ndarray) -> None:
        self._whole, self._slots = whole, slots
        self.path, self.attributes, self.steps = whole.path, whole.attributes, whole.steps

    @property
    def names(self) -> list[str]:
        """The variables that each slot has of a lone animal's."""
        return [name.removeprefix(SLOT) for name in self._whole.names if name.startswith(SLOT)]

    def read(self, name: str, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Read the animal's variable at a slice or an array of row numbers."""
        values = self._whole.read(SLOT + name, rows)
        return values[np.arange(len(values)), self._slots[rows]]
