"""Notes of jobs that failed. The next check acts on them.

A job blames a recording only for a fault that it has found there. Any other failure, such as a
kill or a lack of memory, may be the machine's. That job is tried again, and then given up.
"""

import errno
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ethosplat.project.paths import Project
from ethosplat.stages.table import SEAL, STAGES
from ethosplat.store.files import digest, read_json, write_json

# What a failure costs.
EXCLUDED = "excluded"  # A recording at fault loses its place in the run.
SKINLESS = "skinless"  # A recording loses only its skin.
NO_NEURAL = "no neural"  # A recording loses only its neural results.
UNFINISHED = "unfinished"  # A job is given up, and its recordings lose their place.
SKIPPED = "skipped"  # A job is given up, and the run loses an optional stage.

_TRIES = 2  # By the second, the jobs that competed for memory have ended.
# The stages whose failure costs a recording only a part of its results.
_PARTS = dict.fromkeys(("learn_skin", "skeleton", "animate"), SKINLESS)
_PARTS |= dict.fromkeys(("align", "neural"), NO_NEURAL)
# The report can do without these: what it then lacks, and the settings that leave them out.
OPTIONAL: dict[str, tuple[str, dict[str, Any]]] = {
    "validate": ("The classifier has not been validated.", {}),
    "gallery": ("There are no pictures of the motifs or of the embedding's components.", {}),
    "fit_morphology": ("There are no codes of build and pose.", {"morphology": {"enabled": False}}),
    "train_detector": (
        "There are no detected keypoints, and no skins.",
        {"keypoints": {"detect": False}, "skinning": {"enabled": False}},
    ),
}
# A sound file fails to be read with these, when memory or a network disk does.
_MACHINE_ERRORS = [
    os.strerror(getattr(errno, name))
    for name in ("ENOMEM", "EMFILE", "ENFILE", "EAGAIN", "EIO", "ESTALE", "ETIMEDOUT", "ENOTCONN")
]
_NO_BLAME = (
    "The cause may be this machine, so the next run tries it again. Any part of the model that "
    "should have learned from it is provisional, and is then trained again too."
)


class FailedJob(NamedTuple):
    """A job as the workflow knows it. ``tries`` counts those since the workflow last started."""

    name: str
    tries: int

    @property
    def stage(self) -> str:
        """Its rule's name."""
        return self.name.partition("/")[0]


def note_file(project: Project, job: str) -> Path:
    """Name a job's note."""
    return project.failures / f"{job.partition('/')[0]}-{digest(job)}.json"


def stop_file(note: Path) -> Path:
    """Name the mark of a job that has told the user what to mend. Another try would not help."""
    return note.with_suffix(".stop")


def machine_fault(problem: str) -> str | None:
    """Return a reader's finding, less its advice about the file, if the machine is the cause."""
    if any(error in problem for error in _MACHINE_ERRORS):
        return re.split(r"(?<=\)\.) ", problem)[0]
    return None


def note_failure(
    project: Project, jobs: list[FailedJob], rigs: Mapping[str, str], posture: str
) -> list[str]:
    """Note a failed job, or a group that failed as one, unless it has explained itself.

    ``rigs`` gives each recording's, and ``posture`` is the setting `behavior.features`.
    Return a line for each job that is given up and that the report cannot do without.
    """
    notes = [note_file(project, job.name) for job in jobs]
    if any(note.exists() or stop_file(note).exists() for note in notes):
        return []
    logs = {job: project.log(job.name) for job in jobs}
    unfinished = [job for job in jobs if not re.search(r" done in [\d.]+ s", _text(logs[job]))]
    blocking = []
    for job in [job for job in unfinished if logs[job].exists()] or unfinished or jobs:
        note, problem = note_file(project, job.name), _describe(job, logs[job])
        tried = note.with_suffix(".tried")
        if job.tries + tried.exists() < _TRIES:
            write_json(tried, job.stage)
        elif cost := _cost(job, rigs, posture):
            write_json(note, cost | {"problem": problem})
        else:
            blocking.append(f"{problem} The report cannot be made without that job.")
    return blocking


def outcome_of_fault(stage: str) -> str:
    """Say what becomes of a recording in which a stage finds a fault."""
    return _PARTS.get(stage, EXCLUDED)


def _cost(job: FailedJob, rigs: Mapping[str, str], posture: str) -> dict[str, Any] | None:
    if job.stage in OPTIONAL and (job.stage, posture) != ("fit_morphology", "pose_code"):
        return {"outcome": SKIPPED, "recordings": [job.stage]}
    stage = (STAGES | {SEAL.name: SEAL}).get(job.stage)
    scope = dict(zip(stage.per if stage else (), job.name.split("/")[1:], strict=False))
    if name := scope.get("recording"):
        return {"outcome": _PARTS.get(job.stage, UNFINISHED), "recordings": [name]}
    names = [name for name, rig in rigs.items() if rig == scope.get("rig")]
    return {"outcome": UNFINISHED, "recordings": names} if 0 < len(names) < len(rigs) else None


def _text(log: Path) -> str:
    return log.read_text(errors="replace") if log.exists() else ""


def _describe(job: FailedJob, log: Path) -> str:
    errors = re.findall(r"(?m)^[\d :,-]+ failed with (.*)$", _text(log))
    cause = f"failed with {errors[-1].rstrip('.')}" if errors else "was killed or could not start"
    advice = "" if errors else " It may need more memory or time."
    return f"The job `{job.stage}` did not finish in any try. It {cause}.{advice} See {log}."


def read_failures(project: Project, outcome: str = EXCLUDED) -> dict[str, list[str]]:
    """Return the first few problems of each recording, or skipped stage, with that outcome."""
    found: dict[str, list[str]] = {}
    for file in sorted(project.failures.glob("[!.]*.json")):
        note = read_json(file)
        for name in note["recordings"] if note.get("outcome", EXCLUDED) == outcome else ():
            found.setdefault(name, []).append(note["problem"])
    return {name: list(dict.fromkeys(problems))[:3] for name, problems in found.items()}


def unfinished_among(
    excluded: Mapping[str, list[str]],
    noted: Mapping[str, list[str]],
    bystanders: Mapping[str, list[str]],
) -> dict[str, list[str]]:
    """Pick the excluded recordings that may not be at fault, and say so of each.

    ``noted`` holds the problems of those whose jobs were given up. ``bystanders`` names, for each
    recording that is left out only with its group, the members that are the cause.
    """
    found = {}
    for name, problems in excluded.items():
        own = problems if problems == noted.get(name) else map(machine_fault, problems)
        if causes := [cause for cause in own if cause]:
            found[name] = [*causes, _NO_BLAME]
    for name, partners in bystanders.items():
        if all(partner in found for partner in partners):
            found[name] = [*excluded[name], _NO_BLAME]
    return found


def settings_without(stages: Iterable[str], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Add to the config's overrides what turns off some skipped stages."""
    merged = dict(overrides)
    for stage in stages:
        for section, values in OPTIONAL[stage][1].items():
            merged[section] = merged.get(section, {}) | values
    return merged


def given_up(project: Project) -> set[str]:
    """Name all that another start of the workflow would go without."""
    forms = {EXCLUDED: "{}", UNFINISHED: "{}", SKINLESS: "{}'s skin", SKIPPED: "the job `{}`"}
    forms[NO_NEURAL] = "{}'s neural results"
    return {form.format(n) for kind, form in forms.items() for n in read_failures(project, kind)}


def tried_once(project: Project) -> set[Path]:
    """Return a mark for each job that was granted a second try."""
    return set(project.failures.glob("[!.]*.tried"))


def forget_failures(project: Project) -> None:
    """Let the next run try those jobs again."""
    shutil.rmtree(project.failures, ignore_errors=True)
