"""The table of stages, in an order in which they can run.

The workflow's rules, the results' keys and `ethosplat status` all follow from it. Snakemake
imports it, so it needs only the standard library.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ethosplat.stages import parts
from ethosplat.stages.stage import CHUNK, COHORT, RECORDING, RIG, SKIN, Stage

if TYPE_CHECKING:
    from pathlib import Path

    from ethosplat.project.plan import Plan
    from ethosplat.stages.job import Job


def _training(plan: Plan) -> list[str]:
    return [recording.name for recording in plan.training_recordings()]


def _labeled(plan: Plan) -> list[str]:
    return [name for name in plan.recordings if plan.annotations[name].labels]


def _detected(plan: Plan, name: str) -> bool:
    return plan.has_keypoints(name) and not plan.annotations[name].keypoints


def _masking(job: Job) -> dict[str, Any]:
    return {"the calibration": job.calibration, "a `masks` setting": job.config.masks.model_dump()}


def _frames(job: Job, held_out: bool = False) -> dict[str, Any]:
    recording = job.recording
    cameras = recording.all_cameras if held_out else recording.input_cameras
    return {"the video": recording.frames_key(cameras)}


def _chunk_frames(job: Job) -> dict[str, Any]:
    """Only the fixes near a chunk count, so that a fix redoes no other."""
    from ethosplat.sampling import MAX_STRIDE, TRACKER_WINDOW

    margin = MAX_STRIDE + TRACKER_WINDOW * (job.config.masks.method == "sam2")
    start, stop = job.steps.start - margin, job.steps.stop + margin
    near = [f.model_dump() for f in job.recording.fixes if f.start < stop and f.stop > start]
    return _frames(job) | {"`chunk_steps`": job.recording.chunk_steps, "a fix": near}


def _exclusions(job: Job) -> dict[str, Any]:
    return {"a fix": [fix.model_dump() for fix in job.recording.fixes if not fix.prompt]}


def _timing(job: Job) -> dict[str, Any]:
    return {"the timing": job.recording.clock_key()}


def _origin(job: Job) -> dict[str, Any]:
    return {"what it says of its origin": job.attributes}


def _survey_files(job: Job) -> list[Path]:
    """The sample counts only while something is yet to learn from it."""
    learners = [*job.related("train"), *job.related("train_detector")]
    needed = any(not learner.writes[0].exists() for learner in learners)
    names = ["floor.json", "sample.zarr"] if needed else ["floor.json"]
    return [job.project.rig_file(job.rig, name) for name in names]


def _validation(job: Job) -> dict[str, Any]:
    """Renaming an animal changes nothing."""
    from ethosplat.project.groups import values_of

    animals, owners = dict[str, list[str]](), values_of(job.plan, "animal")
    for name in sorted(_labeled(job.plan)):
        animals.setdefault(owners[name], []).append(name)
    return {"the grouping by animal": list(animals.values()), "the labels": job.plan.label_digests}


def _report(job: Job) -> dict[str, Any]:
    from ethosplat import __version__

    plan = job.plan
    faults = {"excluded", "skinless", "unfinished", "skipped"}
    return {
        "the sheet": plan.model_dump(mode="json", include={"annotations"}),
        "the config": job.config.model_dump(exclude={"device", "chunk_steps", "scratch_gb"}),
        "what the check found": [
            plan.model_dump(mode="json", include=faults),
            [(r.name, r.notes, r.archived) for r in plan.recordings.values()],
        ],
        "the labels": plan.label_digests,
        "ethosplat's version": __version__,
    }


_ROWS = [
    Stage(
        "calibrate",
        RIG,
        writes=lambda job: [job.project.rig_file(job.rig, "cameras.json")],
        settings=lambda job: {"the calibration": job.calibration},
        early=True,
        local=True,
    ),
    Stage(
        "teach",
        RIG,
        reads=("calibrate",),
        writes=lambda job: [job.project.segmenter(job.model, job.rig)],
        frozen=True,
        needs_video=True,
        early=True,
    ),
    Stage(
        "screen",
        RECORDING,
        reads=("calibrate", "teach"),
        writes=lambda job: job.files("screening.json"),
        settings=lambda job: _masking(job) | _frames(job, held_out=True) | _exclusions(job),
        needs_video=True,
        early=True,
    ),
    Stage(
        "survey",
        RIG,
        reads=("calibrate", "teach"),
        writes=_survey_files,
        offers=parts.of_survey,
        settings=_masking,
        needs_video=True,
        urgent=True,
    ),
    Stage(
        "masks",
        CHUNK,
        store="masks",
        reads=("calibrate", "teach", "survey"),
        parts={"survey": "floor"},
        settings=lambda job: _masking(job) | _chunk_frames(job),
        version=2,
        needs_video=True,
    ),
    Stage(
        "track",
        RECORDING,
        reads=("teach", "survey", "masks"),
        parts={"survey": "floor"},
        writes=lambda job: job.files("track.zarr", "track.csv"),
        offers=parts.of_track,
        settings=lambda job: _timing(job) | _exclusions(job) | _origin(job),
        version=2,
        urgent=True,
    ),
    Stage(
        "train",
        COHORT,
        reads=("survey",),
        among=_training,
        writes=lambda job: [job.project.splat_network(job.model)],
        frozen=True,
        urgent=True,
    ),
    Stage(
        "splat",
        CHUNK,
        store="splats",
        reads=("train", "masks", "track"),
        parts={"track": "poses"},
        version=2,
        needs_video=True,
        uses_up=lambda job: job.project.scratch(job.recording.name, job.chunk),
    ),
    Stage(
        "fit_basis",
        COHORT,
        reads=("track", "splat"),
        among=_training,
        writes=lambda job: [job.project.basis(job.model)],
        frozen=True,
        urgent=True,
    ),
    Stage(
        "embed",
        CHUNK,
        store="embedding",
        reads=("fit_basis", "splat"),
        version=2,
    ),
    Stage(
        "fit_morphology",
        COHORT,
        reads=("track", "splat"),
        among=_training,
        writes=lambda job: [job.project.morphology(job.model, job.config.morphology_digest)],
        frozen=True,
        enabled=lambda config: config.morphology.enabled,
        urgent=True,
    ),
    Stage(
        "morphology",
        CHUNK,
        store="morphology",
        reads=("fit_morphology", "track", "splat"),
        parts={"track": "size"},
        version=2,
        enabled=lambda config: config.morphology.enabled,
    ),
    Stage(
        "train_detector",
        RIG,
        reads=("survey",),
        writes=lambda job: [job.project.detector(job.model, job.rig, job.config.detector_digest)],
        frozen=True,
        enabled=lambda config: config.keypoints.detect,
        only=_detected,
        urgent=True,
    ),
    Stage(
        "detect",
        CHUNK,
        store="detections",
        reads=("train_detector", "masks", "track"),
        parts={"track": "poses"},
        version=2,
        enabled=lambda config: config.keypoints.detect,
        only=_detected,
        needs_video=True,
    ),
    Stage(
        "keypoints",
        RECORDING,
        reads=("calibrate", "teach", "track", "detect"),
        writes=lambda job: job.files("keypoints.zarr"),
        settings=lambda job: {"the keypoint files": job.plan.keypoint_digests.get(job.scope[0])},
        only=lambda plan, name: plan.has_keypoints(name),
    ),
    Stage(
        "learn_skin",
        SKIN,
        reads=("masks", "track", "splat", "keypoints"),
        writes=lambda job: [job.project.skin(*job.scope)],
        frozen=True,
        enabled=lambda config: config.skinning.enabled,
        only=lambda plan, name: name in plan.skins,
    ),
    Stage(
        "skeleton",
        RECORDING,
        reads=("learn_skin", "masks", "track", "splat", "keypoints"),
        writes=lambda job: job.files("skeleton.zarr", "joint_angles.csv"),
        enabled=lambda config: config.skinning.enabled,
        only=lambda plan, name: name in plan.skins,
    ),
    Stage(
        "animate",
        RECORDING,
        reads=("learn_skin", "masks", "track", "splat", "skeleton"),
        writes=lambda job: job.files("skin.glb", "animation"),
        enabled=lambda config: config.skinning.enabled,
        only=lambda plan, name: name in plan.skins,
    ),
    Stage(
        "fit_behavior",
        COHORT,
        reads=("track", "posture"),
        among=lambda plan: dict.fromkeys(_training(plan) + _labeled(plan)),
        writes=lambda job: [job.project.classifier(job.model, job.plan.classifier)],
        frozen=True,
        urgent=True,
    ),
    Stage(
        "behavior",
        RECORDING,
        reads=("fit_behavior", "track", "posture"),
        writes=lambda job: job.files("behavior.zarr", "behavior.csv", "search.npz"),
        version=2,
        oldest=2,
    ),
    Stage(
        "validate",
        COHORT,
        reads=("fit_behavior", "track", "splat", "embed", "morphology", "keypoints"),
        among=_labeled,
        writes=lambda job: [job.project.validation],
        settings=_validation,
    ),
    Stage(
        "score",
        RECORDING,
        reads=("teach", "masks", "track", "splat"),
        parts={"track": "poses"},
        writes=lambda job: job.files("metrics.json"),
        settings=lambda job: _frames(job, held_out=True) | _exclusions(job),
        needs_video=True,
    ),
    Stage(
        "pictures",
        RECORDING,
        reads=("masks", "track", "splat", "embed", "behavior", "keypoints"),
        writes=lambda job: job.files("report"),
        settings=lambda job: (
            _frames(job, held_out=True) | {"the labels": job.plan.label_digests.get(job.scope[0])}
        ),
        version=2,
        oldest=2,
    ),
    Stage(
        "gallery",
        COHORT,
        reads=("masks", "track", "splat", "embed", "behavior"),
        among=_training,
        writes=lambda job: [job.project.gallery.parent],
    ),
]
_ROWS.append(
    Stage(
        "report",
        COHORT,
        reads=tuple(stage.name for stage in _ROWS),
        writes=lambda job: [job.project.report, job.project.pages / "index.html"],
        settings=_report,
        local=True,
    )
)

# It follows each stage that has a `store`, and makes that readable.
SEAL = Stage(
    "seal",
    ("recording", "store"),
    writes=lambda job: job.files(f"{job.scope[1]}.zarr/zarr.json"),
    settings=_origin,
    local=True,
    urgent=True,
)
STAGES = {stage.name: stage for stage in _ROWS}
