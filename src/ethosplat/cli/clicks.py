"""What ``ethosplat fix`` says of a click on a group's member."""

from collections.abc import Mapping

from ethosplat.identity.clicks import clicked_slots
from ethosplat.io.table import Row
from ethosplat.project.fixes import with_fixes
from ethosplat.project.plan import Recording
from ethosplat.store.arrays import is_finished


def whom_it_hits(
    recording: Recording, rows: Mapping[str, list[Row]], step: int
) -> tuple[Recording, str]:
    """Return the member that now has the body which a member's click is on, and a sentence on it.

    ``rows`` are each recording's fixes. A click that a run would refuse raises `InputError`.
    """
    name = recording.name
    if not is_finished(recording.store("group")):
        return (
            recording,
            f"The animals are not separated yet. The one at this click will be {name}.",
        )
    members = [
        with_fixes(recording.model_copy(update={"name": member}), rows)[0]
        for member in recording.members
    ]
    clicked_before = any(click.step < step for member in members for click in member.clicks)
    for member in members:
        member.clicks = [click for click in member.clicks if click.step == step]
    ((row, slots),) = clicked_slots(recording.open("group"), members).items()
    if not is_finished(recording.store("identities")):  # as after a click that a run has refused
        return recording, f"The click is on an animal, which will be {name}."
    holders = recording.open("identities").read("member_slot", slice(row, row + 1))[0].tolist()
    hit = members[holders.index(slots[recording.members.index(name)])]
    if hit.name == name:
        return hit, f"The click is on the animal that the results already call {name}."
    said = f"The click is on the animal that the results now call {hit.name}. It becomes {name}"
    if clicked_before:
        return hit, f"{said}, as after a swap. If an earlier click is wrong, remove that one."
    return hit, f"{said}, at earlier steps too. To repair a swap, also click on it before that."
