"""Film the motifs all over the cohort, and draw the embedding's components."""

import shutil

from ethosplat.report.figures.embedding_axes import draw_axes
from ethosplat.report.figures.motif_clips import write_motif_clips
from ethosplat.stages.job import Job
from ethosplat.store.files import write_json


def main(job: Job) -> None:
    index, recordings = job.project.gallery, job.plan.training_recordings()
    shutil.rmtree(index.parent, ignore_errors=True)
    index.parent.mkdir(parents=True)
    axes = draw_axes(job.project, [recording.name for recording in recordings], index.parent)
    motifs = write_motif_clips([*job.plan.recordings.values()], index.parent)
    write_json(index, {"axes": axes, "motifs": motifs})
