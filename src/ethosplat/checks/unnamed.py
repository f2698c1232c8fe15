"""The files of a group's member that must wait until a click says which animal it is."""

from ethosplat.project.naming import how_to_name, is_clicked
from ethosplat.project.plan import Plan

_NOTE = "Its keypoint files are not read yet. "


def hold_back(plan: Plan) -> None:
    """Take the keypoint files and signals of such members out of a plan, and say so.

    Either could be laid on a partner's body. The members still run, so there is one to click on.
    """
    for name, recording in plan.recordings.items():
        # An archived one has the notes of its last check.
        recording.notes = [note for note in recording.notes if not note.startswith(_NOTE)]
        if is_clicked(plan, name):
            continue
        if plan.annotations[name].keypoints:
            plan.annotations[name].keypoints = None
            recording.notes += [_NOTE + how_to_name(recording)]
        if plan.signals.pop(name, None):
            plan.unusable_signals[name] = [how_to_name(recording)]
