"""What the screen says of a fault, and how to mend it."""

from collections.abc import Sequence

from ethosplat.project.footage import MIN_CAMERAS
from ethosplat.project.plan import Recording
from ethosplat.rig.desync import Desync
from ethosplat.rig.diagnosis import MovedCamera
from ethosplat.wording import listed


def describe_lags(recording: Recording, desync: Desync) -> str:
    """Name the cameras that began late or early, and the offsets that repair it."""
    late = {recording.input_cameras[view]: lag for view, lag in desync.lags.items()}
    findings = (
        f"{name} began {abs(lag)} frame{'s' * (abs(lag) > 1)} {'late' if lag > 0 else 'early'}"
        for name, lag in late.items()
    )
    cell = " ".join(
        f"{name}={(video.offset or 0) + late.get(name, 0)}"
        for name, video in recording.videos.items()
        if video.offset is not None or name in late
    )
    rows = " in each of its group's rows" * bool(recording.members)
    return (
        "The cameras are out of step, as if "
        f"{listed(findings)}. Set the sheet's `offsets` to `{cell}`{rows}. If frames were "
        "dropped instead, give its `timestamps`."
    )


def describe_drift(recording: Recording, desync: Desync) -> str:
    """Name the cameras whose lag changes, and the fix that leaves those frames out."""
    late = {recording.input_cameras[view]: lag for view, lag in desync.lags.items()}
    findings = (
        f"{name} is {abs(lag)} frame{'s' * (abs(lag) > 1)} {'ahead' if lag > 0 else 'behind'}"
        for name, lag in late.items()
    )
    start, stop = ("" if step is None else step for step in (desync.start, desync.stop))
    when = f" after step {start}" * (start != "") + f" before step {stop}" * (stop != "")
    enough = len(recording.input_cameras) - len(late) >= MIN_CAMERAS
    rows = listed(_row(recording, name, start, stop) for name in (late if enough else [""]))
    fix = f", or do without those frames by adding {rows} to config/fixes.csv"
    return (
        f"The cameras are out of step by a lag that changes: {listed(findings)} somewhere{when}. "
        "Frames were dropped or doubled, or a clock drifts, which no shift of a whole video "
        f"repairs. Give the sheet's `timestamps`{fix if enough or when else ''}."
    )


def describe_moved(
    recording: Recording, moved: MovedCamera, steps: Sequence[int], imported: bool
) -> str:
    """Name a camera that misses the others at some of the sampled ``steps``, or two that miss."""
    names = [recording.input_cameras[view] for view in moved.views]
    # The row errs toward excluding more: it reaches to the sampled steps that were sound.
    start = steps[moved.first - 1] + 1 if moved.first > 1 else ""
    stop = steps[moved.last + 1] if moved.last < len(steps) - 2 else ""
    when = f" from about step {start}" * bool(start) + f" up to about step {stop}" * bool(stop)
    timing = (
        "is from another recording, or seconds out of step, which the sheet's `offsets` repairs"
    )
    if when:
        timing = "lost seconds of frames, which the sheet's `timestamps` repairs"
    if names[1:]:
        who, suspect, video = f"{' and '.join(names)} miss each other", "one", "one of the videos"
        doubt = " Two cameras cannot tell which is at fault."
        fix = f"those steps by adding the row {_row(recording, '', start, stop)}" if when else ""
    else:
        who, suspect, doubt = f"{names[0]} misses the other cameras", "it", ""
        video = str(recording.videos[names[0]].files[0])
        fix = f"that view by adding the row {_row(recording, names[0], start, stop)}"
    remedy = "give the recording a rig with a new calibration"
    remedy += f", or do without {fix} to config/fixes.csv" * bool(fix)
    finding = f"{who} by {moved.miss_mm:.3g} mm at the animal{when}"
    if moved.steady:
        return f"{finding}.{doubt} If {suspect} was bumped, {remedy}. Otherwise {video} {timing}."
    return (
        f"{finding}, and the miss changes from step to step.{doubt} If an outline in the picture "
        f"is not the whole animal, {_mend_masks(imported)}. Otherwise {video} {timing}. Failing "
        f"that, {remedy}."
    )


def describe_unsound(finding: str, imported: bool) -> str:
    """Say that the masks are at fault, by a ``finding`` about them."""
    return (
        f"The views disagree about the animal, and the masks are unsound: {finding}. So no camera "
        f"is blamed. First {_mend_masks(imported)}. If the outlines in the picture are right after "
        "all, check that the calibration and all videos belong to this recording."
    )


def _mend_masks(imported: bool) -> str:
    if imported:
        return "make the masks again, so that each shows the whole animal and nothing else"
    return (
        "add a click or box on the animal to config/fixes.csv, and set a new `model.name` so that "
        "teaching starts from it"
    )


def _row(recording: Recording, camera: str, start: int | str, stop: int | str) -> str:
    return f"`{recording.name},{camera},{start},{stop},exclude`"
