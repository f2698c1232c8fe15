"""What the input check found: a plan, and the problems that stop it or leave a recording out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ethosplat.errors import InputError
from ethosplat.project.plan import Plan, problem_lines

T = TypeVar("T")


@dataclass
class Findings:
    """What the check found."""

    plan: Plan | None = None
    """What to run, unless something is fatal."""
    fatal: list[str] = field(default_factory=list)
    """Problems of the config, the sheet, a rig or the model, which stop the run."""
    excluded: dict[str, list[str]] = field(default_factory=dict)
    """Each recording's own problems, which spare the others."""
    bystanders: dict[str, list[str]] = field(default_factory=dict)
    """Those of them that are left out only with other members of their group, and those members."""
    calibrations: dict[str, dict[str, Any]] = field(default_factory=dict)
    """All that the results depend on, of each sound rig in use."""

    def attempt(self, read: Callable[[], T], otherwise: T) -> T:
        """Return what is read, or note its `InputError` as fatal."""
        try:
            return read()
        except InputError as error:
            self.fatal.append(str(error))
        return otherwise

    def lines(self) -> list[str]:
        """Return every problem. A sound project has none."""
        signals = self.plan.signal_problems() if self.plan else []
        return self.fatal + problem_lines(self.excluded) + signals
