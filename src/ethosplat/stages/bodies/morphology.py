"""Give each step of one chunk a pose code, a build code and plain body measures."""

from itertools import islice
from typing import Any

from ethosplat.embedding.nuisances import body_size
from ethosplat.morphology.coding import encode_surfaces
from ethosplat.morphology.model import Model
from ethosplat.morphology.surface import read_surfaces
from ethosplat.progress import Progress
from ethosplat.stages.job import Job
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest

BATCH = 64


def main(job: Job, writer: ChunkWriter) -> dict[str, Any]:
    recording, splats, file = job.recording, job.open("splats"), job.file_of("fit_morphology")
    (model, info), size_mm = Model.load(file, job.device), body_size(job.open("track"))
    progress = Progress(f"Coding the body of {recording.name}, chunk {job.chunk}", len(job.steps))
    surfaces = read_surfaces(splats, size_mm, splats.rows(job.steps))
    while batch := list(islice(surfaces, BATCH)):
        writer.append(**encode_surfaces(model, batch))
        progress.advance(len(batch))
    weights = digest(file.read_bytes())
    return {"morphology": file.name, "code_digest": weights, "live_build": info["live_build"]}
