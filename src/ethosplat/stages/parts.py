"""The parts of a result that some stages use alone, so that a change to the rest spares them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ethosplat.store.files import digest

if TYPE_CHECKING:
    from ethosplat.stages.job import Job


def of_survey(job: Job) -> dict[str, Any]:
    """Sum up the floor, without the training sample."""
    return {"floor": digest(job.writes[0].read_bytes())}


def of_identities(job: Job) -> dict[str, Any]:
    """Sum up which slots hold each member in each chunk, which most clicks leave alone."""
    identities, recording = job.open("identities"), job.recording
    slots, chunks = identities.read("member_slot"), range(recording.chunk_count)
    rows = [identities.rows(recording.chunk(k)) for k in chunks]
    return {
        "slots": {
            name: [digest(slots[own, column].tobytes()) for own in rows]
            for column, name in enumerate(recording.members)
        }
    }


def of_track(job: Job) -> dict[str, Any]:
    """Sum up each chunk's poses, which a fix far from it leaves alone, and the animal's size."""
    from ethosplat.embedding.nuisances import body_size
    from ethosplat.track.trajectory import pose_bytes

    track, recording = job.open("track"), job.recording
    floor, chunks = track.attributes["world_to_floor"], range(recording.chunk_count)
    poses = [digest(pose_bytes(track, recording.chunk(k)), floor) for k in chunks]
    return {"poses": poses, "size": repr(body_size(track))}


def of_behavior(job: Job) -> dict[str, Any]:
    """Sum up the motifs, which new labels and names leave alone."""
    return {"motifs": digest(job.open("behavior").read("motif").tobytes())}
