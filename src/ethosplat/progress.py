"""Progress lines for long jobs, readable in a terminal and in a cluster log alike."""

import logging
import time
from datetime import timedelta

log = logging.getLogger("ethosplat.progress")


class Progress:
    """Logs the count done and the time left, at most once every ``every_s`` seconds."""

    def __init__(self, label: str, total: int, every_s: float = 20.0) -> None:
        self.label, self.total, self.every_s = label, total, every_s
        self.done = self._first = 0
        self._started = self._shown = 0.0

    def advance(self, count: int = 1, note: str = "") -> None:
        """Count ``count`` more units as done."""
        self.done += count
        now = time.monotonic()
        if not self._first:  # The first units pay for loading and compiling, so they set no pace.
            self._first, self._started, self._shown = self.done, now, now
        elif self.done > self._first and now - self._shown >= self.every_s:
            self._shown = now
            pace = (now - self._started) / (self.done - self._first)
            left = timedelta(seconds=round(pace * max(self.total - self.done, 0)))
            log.info(f"{self.label}: {self.done}/{self.total}, {left} left {note}".rstrip())
