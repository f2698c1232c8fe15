"""The check of the rows that were filmed together, which run only as a whole group."""

from collections.abc import Mapping, Sequence

from ethosplat.io.table import Row
from ethosplat.project.fixes import with_fixes
from ethosplat.project.plan import Recording
from ethosplat.project.sheet import Entry
from ethosplat.project.together import disagreements, member_problems, misspelled


def join_group(
    rows: Sequence[Entry],
    groups: Sequence[Sequence[Entry]],
    recordings: Mapping[str, Recording],
    excluded: Mapping[str, list[str]],
    fixes: Mapping[str, list[Row]],
) -> tuple[dict[str, Recording], dict[str, list[str]]]:
    """Return a group's recordings as its members, or else the problems of each, if it has any.

    ``groups`` are all the sheet's rows. ``recordings`` and ``excluded`` hold what each row's own
    check has found.
    """
    names, shared = [entry.name for entry in rows], misspelled(rows, groups) + member_problems(rows)
    if not shared and all(name in recordings for name in names):
        shared = disagreements(rows, recordings)
        if not shared:
            members, shared = _as_members(rows[0].together, [recordings[n] for n in names], fixes)
            if not shared:
                return members, {}
    return {}, {name: shared + excluded.get(name, []) for name in names}


def _as_members(
    together: str, alone: list[Recording], fixes: Mapping[str, list[Row]]
) -> tuple[dict[str, Recording], list[str]]:
    """Each row's own earlier results may have left it other chunks, or another nominal rate."""
    shared = {
        "together": together,
        "members": [own.name for own in alone],
        "chunk_steps": alone[0].chunk_steps,
        "nominal_fps": alone[0].nominal_fps,
        "archived": any(own.archived for own in alone),
    }
    members, problems = {}, list[str]()
    for own in alone:
        member, problems = with_fixes(own.model_copy(update=shared), fixes)
        members[own.name] = member
    return members, problems
