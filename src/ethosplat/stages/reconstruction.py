"""The first rows of the table of stages, which lead from the videos to each animal's body."""

from ethosplat.stages import inputs, parts
from ethosplat.stages.stage import CHUNK, COHORT, RECORDING, RIG, Stage

RECONSTRUCTION = [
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
        threads=16,
    ),
    Stage(
        "screen",
        RECORDING,
        reads=("calibrate", "teach"),
        writes=lambda job: [job.project.screening(name) for name in job.recording.filmed],
        settings=lambda job: (
            inputs.mask_settings(job)
            | inputs.frames(job, held_out=True)
            | inputs.exclusions(job)
            | inputs.group_members(job)
        ),
        version=3,
        # An archived recording passed it before it was masked.
        only=lambda plan, name: not plan.recordings[name].archived,
        shared=True,
        needs_video=True,
        early=True,
        threads=8,
    ),
    Stage(
        "survey",
        RIG,
        reads=("calibrate", "teach"),
        writes=inputs.survey_files,
        offers=parts.of_survey,
        settings=lambda job: inputs.mask_settings(job) | inputs.sample_settings(job),
        version=3,
        needs_video=True,
        urgent=True,
        threads=8,
    ),
    Stage(
        "separate",
        CHUNK,
        store="group",
        reads=("calibrate", "teach", "survey"),
        parts={"survey": "floor"},
        settings=inputs.chunk_masks,
        version=2,
        for_groups=True,
        shared=True,
        needs_video=True,
        threads=4,
    ),
    Stage(
        "identify",
        RECORDING,
        reads=("calibrate", "teach", "survey", "separate"),
        parts={"survey": "floor"},
        writes=lambda job: job.files("identities.zarr", "doubts.csv"),
        offers=parts.of_identities,
        settings=lambda job: (
            inputs.group_names(job) | inputs.clicks(job) | inputs.timing(job) | inputs.origin(job)
        ),
        version=2,
        for_groups=True,
        shared=True,
        urgent=True,
    ),
    Stage(
        "masks",
        CHUNK,
        store="masks",
        reads=("calibrate", "teach", "survey", "separate", "identify"),
        parts={"survey": "floor", "identify": "slots"},
        settings=inputs.chunk_masks,
        version=5,
        copies=True,
        needs_video=True,
        threads=4,
    ),
    Stage(
        "track",
        RECORDING,
        reads=("teach", "survey", "separate", "identify", "masks"),
        parts={"survey": "floor"},
        writes=lambda job: job.files("track.zarr"),
        drafts=lambda job: job.files("track.csv"),
        offers=parts.of_track,
        settings=lambda job: (
            inputs.timing(job)
            | inputs.exclusions(job)
            | inputs.origin(job)
            | inputs.group_names(job)
        ),
        version=4,
        urgent=True,
    ),
    Stage(
        "train",
        COHORT,
        reads=("survey",),
        among=inputs.training,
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
        settings=inputs.frames,
        version=3,
        needs_video=True,
        uses_up=lambda job: job.project.scratch(job.recording.first_member, job.chunk),
        threads=8,
    ),
    Stage(
        "measure",
        RECORDING,
        reads=("track", "splat"),
        writes=lambda job: job.files("body.zarr", "track.csv"),
        version=2,
        oldest=2,
    ),
]
