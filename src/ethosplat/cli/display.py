"""The one line that shows how far a run is, and the messages of its jobs."""

from __future__ import annotations

import os
import threading
import time
from collections import Counter
from contextlib import suppress
from typing import TextIO

from ethosplat.stages.runs import Run
from ethosplat.store.files import read_json
from ethosplat.threads import usable_cores
from ethosplat.wording import duration

_TICK_S = 1.0
_LINE_EVERY = 5  # percent, where the output is a file
_LINE_EVERY_S = 600  # there too, so that a long job does not look hung
_TRUSTED_S = 120  # of estimated work, after which the pace so far outweighs the estimate
_MOST_CREDIT = 0.9  # of a job's estimated time, until it has ended
_BAR = 20  # characters


class Display:
    """Follows a run's folder. Jobs weigh by their estimated times, and the share never falls."""

    def __init__(self, run: Run, output: TextIO) -> None:
        self._run, self._output = run, output
        self._seconds: dict[str, float] = {}
        self._done: set[str] = set()
        self._gates = ["check", "admit"]
        self._began = self._printed_at = time.time()
        self._share, self._printed, self.told = 0.0, "", 0
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> Display:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self._show(None)

    def _follow(self) -> None:
        while not self._stop.wait(_TICK_S):
            with suppress(OSError):  # A job has just ended, or the terminal has gone.
                self._show(self.line(time.time()))

    def line(self, now: float) -> str:
        """Say how far the run is at a time, and what it is doing."""
        self._read_schedules(now)
        started = self._run.started("any").parent.glob("[!.]*")
        running = {file.name.replace(" ", "/"): now - read_json(file) for file in started}
        stages = Counter(job.partition("/")[0] for job in running)
        doing = ", ".join(s if n == 1 else f"{s} ({n} jobs)" for s, n in sorted(stages.items()))
        if not self._seconds:
            return f"Preparing: {doing}" if doing else "Preparing"
        self._done |= {job for job in self._seconds.keys() - self._done if self._is_done(job)}
        total, worked = sum(self._seconds.values()), sum(self._seconds[job] for job in self._done)
        for job in running.keys() & self._seconds.keys() - self._done:
            worked += min(running[job], _MOST_CREDIT * self._seconds[job])
        self._share = max(self._share, worked / total)
        pace = (now - self._began + _TRUSTED_S / usable_cores()) / (worked + _TRUSTED_S)
        bar = ("#" * int(_BAR * self._share)).ljust(_BAR, "-")
        left = duration(pace * (total - worked))
        return f"{int(100 * self._share):3}% [{bar}] about {left} left  {doing}".rstrip()

    def _is_done(self, job: str) -> bool:
        return self._run.done(job).exists()

    def _read_schedules(self, now: float) -> None:
        while self._gates and (file := self._run.schedule(self._gates[0])).exists():
            if self._gates.pop(0) == "check":
                self._began = now
            done = {job: seconds for job, seconds in self._seconds.items() if self._is_done(job)}
            self._seconds = done | {j: own["seconds"] for j, own in read_json(file)["jobs"].items()}

    def _show(self, line: str | None) -> None:
        """Print new messages, and then the line: in place on a terminal, and else now and then."""
        messages = self._run.messages.read_bytes() if self._run.messages.exists() else b""
        new = messages[self.told : messages.rfind(b"\n") + 1]
        self.told += len(new)
        text = new.decode()
        if self._output.isatty():
            width = os.get_terminal_size(self._output.fileno()).columns or 80
            text = f"\r\x1b[K{text}{(line or '')[: width - 1]}"
        elif line:
            state = str(int(100 * self._share) // _LINE_EVERY) if self._seconds else "preparing"
            if state != self._printed or time.time() - self._printed_at > _LINE_EVERY_S:
                self._printed, self._printed_at, text = state, time.time(), f"{text}{line}\n"
        self._output.write(text)
        self._output.flush()
