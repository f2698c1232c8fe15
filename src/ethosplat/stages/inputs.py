"""What the rows of the table of stages take from a plan: recordings, settings and files."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ethosplat.stages.stage import GROUP

if TYPE_CHECKING:
    from pathlib import Path

    from ethosplat.project.plan import Plan
    from ethosplat.stages.job import Job


def training(plan: Plan) -> list[str]:
    """Name the recordings that a model learns from."""
    return [recording.name for recording in plan.training_recordings()]


def labeled(plan: Plan) -> list[str]:
    """Name the recordings that have labels."""
    return [name for name in plan.recordings if plan.annotations[name].labeled]


def detected(plan: Plan, name: str) -> bool:
    """Tell whether a recording's keypoints are ours."""
    return plan.has_keypoints(name) and not plan.annotations[name].keypoints


def mask_settings(job: Job) -> dict[str, Any]:
    """Return the calibration and the settings of masking."""
    return {"the calibration": job.calibration, "a `masks` setting": job.config.masks.model_dump()}


def group_size(job: Job) -> dict[str, Any]:
    """Return how many animals share the videos, if several do. Their names change no outline."""
    return {GROUP: len(job.recording.members)} if job.recording.members else {}


def group_members(job: Job) -> dict[str, Any]:
    """Return the recordings that a group's job writes for."""
    return {GROUP: job.recording.members} if job.recording.members else {}


def group_names(job: Job) -> dict[str, Any]:
    """Return the names of a recording's group and of its members, if it has one."""
    recording = job.recording
    return {GROUP: [recording.together, recording.members]} if recording.members else {}


def clicks(job: Job) -> dict[str, Any]:
    """Return what says which of a group's animals is which."""
    return {"a click": [[click.model_dump() for click in own.clicks] for own in job.members]}


def chunk_masks(job: Job) -> dict[str, Any]:
    """Return all that a chunk's outlines depend on, apart from the model."""
    return mask_settings(job) | chunk_frames(job) | group_size(job)


def frames(job: Job, held_out: bool = False) -> dict[str, Any]:
    """Sum up what the input cameras show, or all cameras."""
    recording = job.recording
    cameras = recording.all_cameras if held_out else recording.input_cameras
    return {"the video": recording.frames_key(cameras)}


def chunk_frames(job: Job) -> dict[str, Any]:
    """Only the fixes near a chunk count, and those that change its picture of the empty arena."""
    from ethosplat.project.stretches import arena_stretch
    from ethosplat.sampling import MAX_STRIDE, NEIGHBORS, TRACKER_WINDOW

    margins = {"distilled": NEIGHBORS, "sam2": TRACKER_WINDOW, "import": 0}
    margin = MAX_STRIDE + margins[job.config.masks.method]
    start, stop = job.steps.start - margin, job.steps.stop + margin
    recording, heeded = job.recording, job.recording.fixes[:0]
    if recording.fixes and job.config.masks.method != "import":
        step = max(start, recording.start)
        while step < min(stop, recording.stop):
            stretch = arena_stretch(recording, step)
            heeded, step = heeded + stretch.fixes, stretch.stop
    fixes = [f for f in recording.fixes if (f.start < stop and f.stop > start) or f in heeded]
    near = [fix.model_dump() for fix in fixes]
    return frames(job) | {"`chunk_steps`": job.recording.chunk_steps, "a fix": near}


def exclusions(job: Job) -> dict[str, Any]:
    """Return the fixes that exclude steps."""
    return {"a fix": [fix.model_dump() for fix in job.recording.fixes if not fix.prompt]}


def timing(job: Job) -> dict[str, Any]:
    """Sum up when each step was."""
    return {"the timing": job.recording.clock_key()}


def signals(job: Job) -> dict[str, Any]:
    """Sum up a recording's neural signals, and how they are tied to its steps."""
    files = job.plan.signals.get(job.scope[0])
    return {"what its signals hold": files and files.contents}


def origin(job: Job) -> dict[str, Any]:
    """Return the attributes that name a store's origin."""
    return {"what it says of its origin": job.attributes}


def with_video(job: Job) -> dict[str, Any]:
    """What was drawn from video stands when that goes. What was drawn without is drawn again."""
    filmed = (name for name in job.recordings if not job.plan.recordings[name].archived)
    return {f"the presence of {name}'s video": True for name in filmed}


def sample_settings(job: Job) -> dict[str, Any]:
    """What the sample is drawn from counts only until the splat network has learned from it."""
    if job.project.splat_network(job.model).exists():
        return {}
    sampled = job.plan.training_recordings(job.rig)
    shown = [
        (own.frames_key(own.input_cameras), own.model_dump(include={"fixes"})) for own in sampled
    ]
    animals = [len(own.members) for own in sampled if own.members]
    size = job.config.splat.sample_steps, job.config.model.train_share
    return {"the training sample": [size, shown, *animals]}


def picture_settings(job: Job) -> dict[str, Any]:
    """Return what a recording's pictures show, apart from its results."""
    labels = {"the labels": job.plan.label_digests.get(job.scope[0])}
    return frames(job, held_out=True) | with_video(job) | labels


def gallery_settings(job: Job) -> dict[str, Any]:
    """The embedding's components are drawn on the recordings that a model learns from."""
    return with_video(job) | {"`model.recordings`": training(job.plan)}


def seal_files(job: Job) -> list[Path]:
    """Locate what a seal writes, the store's root first."""
    names = "zarr.json", "step/zarr.json", "step/c.0"
    return [job.project.store(*job.scope) / name for name in names]


def survey_files(job: Job) -> list[Path]:
    """The sample counts only while something is yet to learn from it."""
    learners = [*job.related("train"), *job.related("train_detector")]
    needed = any(not learner.writes[0].exists() for learner in learners)
    names = ["floor.json", "sample.zarr"] if needed else ["floor.json"]
    return [job.project.rig_file(job.rig, name) for name in names]


def validation_settings(job: Job) -> dict[str, Any]:
    """Renaming an animal changes nothing."""
    from ethosplat.project.groups import units_of

    animals, owners = dict[str, list[str]](), units_of(job.plan, labeled(job.plan))
    for name in sorted(labeled(job.plan)):
        animals.setdefault(owners[name], []).append(name)
    return {"the grouping by animal": list(animals.values()), "the labels": job.plan.label_digests}


def report_settings(job: Job) -> dict[str, Any]:
    """Return all that the report says of the project, apart from its results."""
    from ethosplat import __version__

    plan = job.plan
    grouped = any(notes.together for notes in plan.annotations.values())
    unsaid = {"annotations": {"__all__": {"scored"} if grouped else {"scored", "together"}}}
    faults = {"excluded", "skinless", "unusable_signals", "unfinished", "skipped"}
    clicked = {n: own.model_dump(include={"clicks"}) for n, own in plan.recordings.items()}
    return ({"a click": clicked} if grouped else {}) | {
        "the sheet": plan.model_dump(mode="json", include={"annotations"}, exclude=unsaid),
        "the config": job.config.model_dump(exclude={"device", "chunk_steps", "scratch_gb"}),
        "what the check found": [
            plan.model_dump(mode="json", include=faults),
            [(r.name, r.notes, r.archived) for r in plan.recordings.values()],
        ],
        "the labels": plan.label_digests,
        "a measure of your own": plan.own_measures,
        "a zone": [zone.model_dump() for zone in plan.zones],
        "ethosplat's version": __version__,
    }
