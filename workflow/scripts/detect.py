"""Detect keypoints in every view of one chunk."""

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints.detecting import detect_views
from ethosplat.keypoints.detector import load_detector
from ethosplat.masks.rows import read_rows
from ethosplat.progress import Progress
from ethosplat.stages.runner import Job, run
from ethosplat.store import paths
from ethosplat.store.arrays import Store
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest
from ethosplat.track.trajectory import pose_bytes


def main(job: Job) -> None:
    """Take ``recording= chunk=``."""
    recording, steps = job.recording, job.steps
    weights = paths.detector(job.model, recording.rig, job.plan.config.detector_digest)
    masks, track = (Store(paths.store(recording.name, kind)) for kind in ("masks", "track"))
    chunk, masked = (recording.stored(kind, job.chunk) for kind in ("detections", "masks"))
    source = digest(masked.source(), pose_bytes(track, steps), weights.read_bytes())
    if chunk.is_current(source):
        return
    detector, cameras = load_detector(weights, job.device), recording.cameras()
    writer = ChunkWriter(chunk)
    progress = Progress(f"Detecting keypoints in {recording.name}, chunk {job.chunk}", len(steps))
    for rows in read_rows(recording, masks, track, steps, job.threads):
        writer.append(**detect_views(detector, cameras, rows))
        progress.advance(len(rows["valid"]))
    origin = digest(masks.attributes["origin"], weights.read_bytes())
    writer.finish(source, origin=origin, keypoint_names=list(NAMES))


if __name__ == "__main__":
    run(main)
