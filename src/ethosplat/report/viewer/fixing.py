"""What the page is told of ``config/fixes.csv``, and what of it the last run did not use."""

from collections.abc import Sequence
from typing import Any

from ethosplat.errors import InputError
from ethosplat.project.fixes import all_listed_rows, fixes_of, names_only, with_fixes
from ethosplat.project.plan import Recording
from ethosplat.project.prompts import Prompt
from ethosplat.report.viewer.naming import describe_clicks


def fix_state(recording: Recording) -> dict[str, Any]:
    """Return a recording's ``prompts``, its group's ``clicks``, and what is ``unapplied``."""
    rows = all_listed_rows(recording)
    wanted, problems = with_fixes(recording, rows)
    if problems:
        raise InputError(problems[0])
    own = rows.get(recording.name, [])
    prompts = [
        fix.model_dump(exclude={"prompt"}) | {"marks": _marks(fix.prompt)}
        for fix in fixes_of(recording, own)[0]
        if fix.prompt and not (recording.members and names_only(fix, own))
    ]
    members = [Recording.load(recording.project, name) for name in recording.members]
    changed = {
        "mask fixes": wanted.fixes != recording.fixes,
        "clicks": any(with_fixes(member, rows)[0].clicks != member.clicks for member in members),
    }
    unapplied = [kind for kind, differs in changed.items() if differs]
    return {"prompts": prompts, "clicks": describe_clicks(recording, rows), "unapplied": unapplied}


def _marks(prompt: Prompt) -> list[tuple[str, list[int]]]:
    """List a prompt's box and points as the rows of the file do, in whole pixels."""
    kinds: dict[str, Sequence[Sequence[float]]] = {"box": [prompt.box] if prompt.box else []}
    kinds |= {"click": prompt.positive, "avoid": prompt.negative}
    return [(action, [*map(round, at)]) for action, own in kinds.items() for at in own]
