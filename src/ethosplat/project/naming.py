"""What a row of the sheet may be trusted for, while no click says which animal of a group it is.

The members of a group that are not named have each other's bodies for all that is known. So only
what their rows share holds for them.
"""

from ethosplat.project import groups
from ethosplat.project.plan import Plan, Recording
from ethosplat.store.arrays import is_finished
from ethosplat.wording import listed

UNNAMED = "no click says which animal of their group is which"
_FILES: dict[str, object] = {"labels": None, "label_filter": "", "keypoints": None, "scored": []}


def is_named(recording: Recording) -> bool:
    """Tell whether its results are known to be of its own animal, as a lone animal's are."""
    if not recording.members:
        return True
    return is_finished(recording.store("track")) and recording.open("track").attributes["named"]


def is_clicked(plan: Plan, name: str) -> bool:
    """Tell, before there is a track, whether it is alone, has a click, or all its partners have."""
    own = plan.recordings[name]
    partners = [plan.recordings.get(other) for other in own.members if other != name]
    return bool(own.clicks) or all(other and other.clicks for other in partners)


def unnamed(plan: Plan) -> dict[str, list[str]]:
    """Return for each member that is not named the rows that it may be, with its own."""
    named = {name for name, recording in plan.recordings.items() if is_named(recording)}
    return {
        name: [other for other in recording.members if other not in named]
        for name, recording in plan.recordings.items()
        if name not in named
    }


def needing_clicks(plan: Plan) -> dict[str, str]:
    """Return the members that are not named although it matters, and for each a clause on why."""
    if not (doubtful := unnamed(plan)):
        return {}
    cells, rows = dict(groups.cells_of(plan)), dict[str, list[str]]()
    animals = cells.pop("animal")
    for name, animal in animals.items():
        rows.setdefault(animal, []).append(name)
    found = {}
    for name, peers in doubtful.items():
        causes = []
        if columns := [c for c, own in cells.items() if len({own.get(p) for p in peers}) > 1]:
            causes.append(f"the rows differ in {listed(columns)}")
        if again := [animals[peer] for peer in peers if len(rows[animals[peer]]) > 1]:
            causes.append(f"other rows show {listed(again)} too")
        if any(plan.own_measures.get(peer) != plan.own_measures.get(name) for peer in peers):
            causes.append("your own measures of them differ")
        if causes:
            found[name] = ", and ".join(causes)
    return found


def left_out(plan: Plan) -> dict[str, str]:
    """Return the reason for each member that takes part in no comparison until it is named."""
    return {name: f"{UNNAMED}, and {why}" for name, why in needing_clicks(plan).items()}


def as_known(plan: Plan) -> Plan:
    """Return the plan without all that it says of members, and that may be of a partner.

    A member that is not named keeps the metadata and own measures that all such members of its
    group share. It loses its labels, keypoint files and neural signals. If it is `needing_clicks`,
    its animal is unknown too. With no such member, this is the plan itself.
    """
    if not (doubtful := unnamed(plan)):
        return plan
    cells, needing = groups.cells_of(plan), needing_clicks(plan)
    annotations, measures = dict(plan.annotations), dict(plan.own_measures)
    for name, peers in doubtful.items():
        notes = annotations[name]
        shared = {
            column: cell
            for column, cell in notes.metadata.items()
            if len({cells[column].get(peer) for peer in peers}) == 1
        }
        unknown = {"animal": name, "anonymous": True} if name in needing else {}
        annotations[name] = notes.model_copy(update={"metadata": shared, **_FILES, **unknown})
        measures[name] = {
            key: value
            for key, value in plan.own_measures.get(name, {}).items()
            if all(plan.own_measures.get(peer, {}).get(key) == value for peer in peers)
        }
    signals = {name: own for name, own in plan.signals.items() if name not in doubtful}
    known = {"annotations": annotations, "own_measures": measures, "signals": signals}
    return plan.model_copy(update=known)


def how_to_name(recording: Recording) -> str:
    """Return the sentences that end a message on a member that is not named."""
    return (
        f"No click says which animal of {recording.together} is {recording.name}. Click on it in "
        f"the report's page Together, or in `ethosplat view {recording.name}`, and run again."
    )
