"""Give each step of one chunk a pose code, a build code and plain body measures."""

from itertools import islice

from ethosplat.embedding.nuisances import body_size
from ethosplat.morphology.coding import encode_surfaces
from ethosplat.morphology.model import Model
from ethosplat.morphology.surface import read_surfaces
from ethosplat.progress import Progress
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.arrays import Store
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest

BATCH = 64


def main(job: Job) -> None:
    """Take ``recording= chunk=``."""
    recording, named = job.recording, job.plan.config.morphology_digest
    file, chunk = paths.morphology(job.model, named), recording.stored("morphology", job.chunk)
    track, splats = (Store(paths.store(recording.name, kind)) for kind in ("track", "splats"))
    weights, size_mm = digest(file.read_bytes()), body_size(track)
    source = digest(recording.stored("splats", job.chunk).source(), weights, repr(size_mm))
    if chunk.is_current(source):
        return
    (model, info), writer = Model.load(file, job.device), ChunkWriter(chunk)
    progress = Progress(f"Coding the body of {recording.name}, chunk {job.chunk}", len(job.steps))
    surfaces = read_surfaces(splats, size_mm, splats.rows(job.steps))
    while batch := list(islice(surfaces, BATCH)):
        writer.append(**encode_surfaces(model, batch))
        progress.advance(len(batch))
    writer.finish(source, morphology=file.name, code_digest=weights, live_build=info["live_build"])


if __name__ == "__main__":
    run(main)
