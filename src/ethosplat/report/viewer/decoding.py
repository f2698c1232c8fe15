"""Decoding one row at a time, without seeking for as long as the rows rise."""

from collections.abc import Callable, Iterator
from threading import Lock
from typing import Generic, TypeVar

import numpy as np

_Item = TypeVar("_Item")
_RUN = 900  # The rows that one opening of the videos can serve.
_SKIP = 50  # Decoding on is quicker than seeking, up to about so many rows.


class ForwardDecoder(Generic[_Item]):
    """Gives what ``decode`` yields for an array of rising rows. Threads may share it."""

    def __init__(self, rows: range, decode: Callable[[np.ndarray], Iterator[_Item]]) -> None:
        self._rows, self._decode, self._decoding = rows, decode, Lock()
        self._ahead, self._run = range(0), _RUN
        self._items: Iterator[_Item] = iter(())

    def at(self, row: int) -> _Item:
        """Return one row's."""
        with self._decoding:
            if row not in self._ahead[:_SKIP]:
                self._ahead = self._rows[row : row + self._run]
                self._items = self._decode(np.array(self._ahead))
            # After a failure, ask for no more rows than one until the videos are read again.
            ahead, self._ahead, self._run = self._ahead, range(0), 1
            for _ in range(ahead.start, row + 1):
                item = next(self._items)
            self._ahead, self._run = range(row + 1, ahead.stop), _RUN
        return item
