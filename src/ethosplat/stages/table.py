"""The table of stages, in an order in which they can run.

The workflow's rules, the results' keys and `ethosplat status` all follow from it. Snakemake
imports it, so it needs only the standard library.
"""

from ethosplat.stages import inputs, parts
from ethosplat.stages.reconstruction import RECONSTRUCTION
from ethosplat.stages.stage import CHUNK, COHORT, RECORDING, RIG, SKIN, Stage

_ROWS = [
    *RECONSTRUCTION,
    Stage(
        "shape",
        RECORDING,
        reads=("track", "splat"),
        writes=lambda job: [job.project.shapes(job.scope[0])],
    ),
    Stage(
        "fit_basis",
        COHORT,
        reads=("track", "splat"),
        among=inputs.training,
        writes=lambda job: [job.project.basis(job.model)],
        frozen=True,
        urgent=True,
    ),
    Stage(
        "embed",
        CHUNK,
        store="embedding",
        reads=("fit_basis", "splat"),
        version=3,
    ),
    Stage(
        "fit_morphology",
        COHORT,
        reads=("track", "splat"),
        among=inputs.training,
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
        only=inputs.detected,
        urgent=True,
        threads=2,
    ),
    Stage(
        "detect",
        CHUNK,
        store="detections",
        reads=("train_detector", "separate", "identify", "masks", "track"),
        parts={"identify": "slots", "track": "poses"},
        settings=inputs.frames,
        version=3,
        enabled=lambda config: config.keypoints.detect,
        only=inputs.detected,
        needs_video=True,
        threads=8,
    ),
    Stage(
        "keypoints",
        RECORDING,
        reads=("calibrate", "teach", "separate", "identify", "track", "detect"),
        writes=lambda job: job.files("keypoints.zarr"),
        settings=lambda job: {"the keypoint files": job.plan.keypoint_digests.get(job.scope[0])},
        only=lambda plan, name: plan.has_keypoints(name),
    ),
    Stage(
        "kinematics",
        RECORDING,
        reads=("masks", "track", "splat", "measure", "keypoints"),
        writes=lambda job: job.files("kinematics.zarr"),
        threads=4,
    ),
    Stage(
        "social",
        RECORDING,
        reads=("separate", "identify", "track", "splat", "measure", "shape", "kinematics"),
        partners=("track", "splat", "measure", "shape", "kinematics"),
        writes=lambda job: job.files("social.zarr", "social.csv", "touch.png"),
        settings=inputs.group_names,
        for_groups=True,
    ),
    Stage(
        "gait",
        RECORDING,
        reads=("calibrate", "masks", "track", "measure", "detect", "keypoints"),
        writes=lambda job: job.files("gait.zarr", "strides.csv", "gait.png"),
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
        settings=inputs.with_video,
        enabled=lambda config: config.skinning.enabled,
        only=lambda plan, name: name in plan.skins,
    ),
    Stage(
        "fit_behavior",
        COHORT,
        reads=("track", "posture", "social"),
        among=lambda plan: dict.fromkeys(inputs.training(plan) + inputs.labeled(plan)),
        writes=lambda job: [job.project.classifier(job.model, job.plan.classifier)],
        frozen=True,
        urgent=True,
    ),
    Stage(
        "behavior",
        RECORDING,
        # With `measure`, a run for behavior alone leaves the recording's tables whole.
        reads=("fit_behavior", "track", "posture", "measure", "social"),
        writes=lambda job: job.files("behavior.zarr", "behavior.csv", "search.npz"),
        offers=parts.of_behavior,
        settings=lambda job: {"a motif's name": job.plan.motif_names},
        version=3,
        oldest=3,
    ),
    Stage(
        "validate",
        COHORT,
        reads=("fit_behavior", "track", "splat", "embed", "morphology", "keypoints", "social"),
        among=inputs.labeled,
        writes=lambda job: [job.project.validation],
        settings=inputs.validation_settings,
        version=3,
    ),
    Stage(
        "align",
        RECORDING,
        writes=lambda job: job.files(
            "signals.zarr", "neural/signals.npz", "neural/pulses.csv", "neural/alignment.json"
        ),
        settings=lambda job: inputs.signals(job) | inputs.origin(job),
        enabled=lambda config: config.neural.enabled,
        only=lambda plan, name: name in plan.signals,
    ),
    Stage(
        "neural",
        RECORDING,
        reads=("track", "splat", "embed", "keypoints", "behavior", "align"),
        writes=lambda job: job.files(
            "neural/units.csv", "neural/averages.csv", "neural/poses.csv", "neural/report"
        ),
        settings=lambda job: {"a `neural` setting": job.config.neural.model_dump()},
        enabled=lambda config: config.neural.enabled,
        only=lambda plan, name: name in plan.signals,
    ),
    Stage(
        "score",
        RECORDING,
        reads=("teach", "separate", "identify", "masks", "track", "splat"),
        parts={"identify": "slots", "track": "poses"},
        writes=lambda job: job.files("metrics.json"),
        settings=lambda job: (
            inputs.frames(job, held_out=True) | inputs.exclusions(job) | inputs.with_video(job)
        ),
        needs_video=True,
        makes_do=True,
        threads=4,
    ),
    Stage(
        "floor",
        RECORDING,
        reads=("masks", "track"),
        partners=("track",),
        writes=lambda job: [job.project.floor_picture(name) for name in job.recording.filmed],
        settings=lambda job: (
            inputs.frames(job) | inputs.with_video(job) | inputs.group_members(job)
        ),
        shared=True,
        needs_video=True,
        makes_do=True,
    ),
    Stage(
        "pictures",
        RECORDING,
        reads=(
            "separate",
            "identify",
            "masks",
            "track",
            "splat",
            "measure",
            "embed",
            "behavior",
            "keypoints",
            "kinematics",
            "social",
        ),
        partners=("masks", "track", "splat", "social"),
        writes=lambda job: job.files("report"),
        settings=inputs.picture_settings,
        version=2,
        oldest=2,
        threads=4,
    ),
    Stage(
        "gallery",
        COHORT,
        reads=("masks", "track", "splat", "measure", "embed", "behavior"),
        parts={"behavior": "motifs"},
        writes=lambda job: [job.project.gallery.parent],
        settings=inputs.gallery_settings,
        version=2,
        oldest=2,
        threads=8,
    ),
]
_ROWS.append(
    Stage(
        "report",
        COHORT,
        reads=tuple(stage.name for stage in _ROWS),
        writes=lambda job: [job.project.report, job.project.pages / "index.html"],
        settings=inputs.report_settings,
        local=True,
    )
)

# It follows each stage that has a `store`, and makes that readable.
SEAL = Stage(
    "seal",
    ("recording", "store"),
    writes=inputs.seal_files,
    seals=True,
    settings=inputs.origin,
    local=True,
    urgent=True,
)
STAGES = {stage.name: stage for stage in _ROWS}
