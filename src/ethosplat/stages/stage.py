"""What a row of the table of stages says."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    from ethosplat.project.config import Config
    from ethosplat.project.plan import Plan
    from ethosplat.stages.job import Job

# What a stage has one job for. These are also its rule's wildcards.
COHORT: tuple[str, ...] = ()
RIG = ("rig",)
RECORDING = ("recording",)
CHUNK = ("recording", "chunk")
SKIN = ("recording", "digest")  # An animal's recordings share the skin that one of them taught.

GROUP = "its group"  # In the keys of a group's members alone.


@dataclass(frozen=True)
class Stage:
    """One rule of the workflow. Its work is the module of its name in `bodies`."""

    name: str
    per: tuple[str, ...]
    writes: Callable[[Job], list[Path]] = lambda job: []
    """A job's files and folders."""
    drafts: Callable[[Job], list[Path]] = lambda job: []
    """Files that it writes for the time being. They are a later stage's result."""
    store: str = ""
    """The store that its chunks fill."""
    seals: bool = False
    """Whether it makes readable the store that another stage's chunks have filled."""
    reads: tuple[str, ...] = ()
    """The stages whose results it uses, for its own chunk, recording or rig where they have one."""
    among: Callable[[Plan], Iterable[str]] = lambda plan: plan.recordings
    """The recordings that a job of the cohort reads."""
    parts: Mapping[str, str] = field(default_factory=dict)
    """The one part that it uses of some of those results."""
    offers: Callable[[Job], dict[str, Any]] = lambda job: {}
    """The digest of each such part of its own result."""
    settings: Callable[[Job], dict[str, Any]] = lambda job: {}
    """All else that a result depends on, by the names that `ethosplat status` gives as reasons."""
    version: int = 1
    """Raise it with any change to what the stage writes."""
    oldest: int = 1
    """The lowest version whose finished results still stand."""
    frozen: bool = False
    """Whether it trains a file that is current for as long as it exists."""
    enabled: Callable[[Config], bool] = lambda config: True
    only: Callable[[Plan, str], bool] = lambda plan, recording: True
    """Which recordings get it. A job for several runs if one of them does."""
    for_groups: bool = False
    """Whether only animals that were filmed together get it. Others' keys do not name it."""
    shared: bool = False
    """Whether one job serves a whole group, under the name of its first member."""
    partners: tuple[str, ...] = ()
    """The stages among `reads` of which it uses the results of every member of its group."""
    copies: bool = False
    """Whether a member only copies its result from its group's, with no video and no GPU."""
    needs_video: bool = False
    makes_do: bool = False
    """Whether it then writes what it can, if the videos are archived and its result is lost."""
    early: bool = False
    """Whether it runs before the screen has admitted the recordings."""
    local: bool = False
    """Whether it is too short to submit to a cluster."""
    urgent: bool = False
    """Whether many jobs wait for it."""
    threads: int = 1
    """The most threads that a job gains from. Its result must not depend on their number."""
    uses_up: Callable[[Job], Path] | None = None
    """Temporary data that is deleted once a job is done, for every member of its group."""
