"""Running the same work on the CPU and on a device, to compare results and times."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

_T = TypeVar("_T")


class CrossCheck:
    """Runs each stage on the CPU and on the device, and collects errors and timings."""

    def __init__(self, device: torch.device, repeats: int) -> None:
        self.device, self.repeats = device, repeats
        self.checks: dict[str, dict[str, Any]] = {}
        self.timings: dict[str, dict[str, float]] = {}

    def both(
        self, name: str, units: int, on_cpu: Callable[[], _T], on_device: Callable[[], _T]
    ) -> tuple[_T, _T]:
        """Return each call's first result, and time further calls in ms for each of ``units``."""
        cuda = self.device.type == "cuda"
        if cuda:
            torch.cuda.reset_peak_memory_stats()
        results = on_cpu(), on_device()
        if not self.repeats:
            return results
        timing = self.timings[name] = {}
        for key, call in (("cpu_ms", on_cpu), ("device_ms", on_device)):
            started = self._now()
            for _ in range(self.repeats):
                call()
            timing[key] = 1000 * (self._now() - started) / (self.repeats * units)
        if cuda:
            timing["peak_mb"] = torch.cuda.max_memory_allocated() / 1e6
        print(f"{name:26}", *(f"{key} {value:9.3f}" for key, value in timing.items()), flush=True)
        return results

    def expect(self, name: str, wanted: Tensor, found: Tensor, limit: float) -> None:
        """Record a relative error. One that is not finite is null, and fails."""
        wanted, found = (tensor.detach().cpu().double() for tensor in (wanted, found))
        error = (found - wanted).norm() / wanted.norm()
        ok = bool(error <= limit)
        value = float(error) if error.isfinite() else None
        self.checks[name] = {"error": value, "limit": limit, "ok": ok}
        print(f"  {name:24} error {error:.1e}, limit {limit:.0e}: {'ok' if ok else 'MISMATCH'}")

    def _now(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()
