"""Carve one chunk's colored hulls, in the body frame."""

from ethosplat.carve.hull import carve
from ethosplat.carve.views import Views
from ethosplat.job import Job, run
from ethosplat.progress import Progress
from ethosplat.store import paths
from ethosplat.store.arrays import Store, StoreWriter

BATCH = 32


def main(job: Job) -> None:
    """Write the hulls of ``recording=`` and ``chunk=``. An invalid step's hull is empty."""
    name = job.recording.name
    cutouts = Store(paths.part(name, "cutouts", job.chunk))
    masks, track = Store(paths.store(name, "masks")), Store(paths.store(name, "track"))
    scale = {key: masks.attributes[key] for key in ("extent_mm", "voxel_mm")}
    writer = StoreWriter(paths.part(name, "hulls", job.chunk), job.steps)
    progress = Progress(f"carving {name}", len(job.steps))
    for crops, cameras, poses in zip(
        cutouts.blocks(["crop"], BATCH, job.steps),
        masks.blocks(["mask", "view_used", "viewmat", "intrinsics"], BATCH, job.steps),
        track.blocks(["valid", "body_to_world"], BATCH, job.steps),
        strict=True,
    ):
        cameras["view_used"] &= poses["valid"][:, None]
        views = Views.from_rows(crops | cameras | poses).to(job.device)
        writer.append(**carve(views, scale["voxel_mm"]).to_rows())
        progress.advance(len(poses["valid"]))
    writer.finish(**scale)


if __name__ == "__main__":
    run(main)
