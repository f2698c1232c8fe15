"""Find a recording's valid steps, and the body's center and heading in each."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ethosplat import progress
from ethosplat.carve.scale import Scale
from ethosplat.identity.resolve import SURE
from ethosplat.project.timing import nominal_times, step_times
from ethosplat.rig.epipolar import meeting_point
from ethosplat.stages.job import Job
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.files import read_json
from ethosplat.store.schema import REASONS, SECOND_ANIMAL
from ethosplat.store.weights import load_info
from ethosplat.track.shape import ShapeSummary
from ethosplat.track.strangers import find_strangers
from ethosplat.track.table import write_table
from ethosplat.track.tail import find_tail, from_the_rear
from ethosplat.track.trajectory import build_track
from ethosplat.track.two_views import pair_sights

_BLOCK = 2000  # steps whose cameras are in memory at a time

_LARGE = ("mask", "viewmat", "intrinsics", "tail_trace")


def main(job: Job) -> None:
    recording = job.recording
    masks = job.open("masks")
    floor = read_json(job.file_of("survey"))
    scale = Scale(**load_info(job.file_of("teach"))["scale"])
    times, excluded = step_times(recording)[masks.steps], np.zeros(len(masks.steps), bool)
    for fix in recording.fixes:
        excluded |= (fix.camera is None) & (masks.steps >= fix.start) & (masks.steps < fix.stop)
    small = {name: masks.read(name) for name in masks.names if name not in _LARGE}
    small["filming"] = recording.cameras_filming(masks.steps)
    blocks = masks.blocks(["viewmat", "view_used"], _BLOCK)
    small["sights"] = np.concatenate([pair_sights(b["viewmat"], b["view_used"]) for b in blocks])
    to_floor = np.array(floor["world_to_floor"])
    nominal = nominal_times(recording)[masks.steps]
    confidence, group = _identity(job) if recording.members else (None, {})
    if confidence is not None:
        small |= {"doubtful": ~(confidence >= SURE), "strangers": _strangers(job, nominal, scale)}
    track = build_track(small, times, nominal, recording.working_fps, scale, to_floor, excluded)

    if lost := Counter(REASONS[reason] for reason in track["reason"] if reason):
        counts = ", ".join(f"{reason} ({count:,})" for reason, count in lost.most_common())
        progress.log.warning(f"Invalid among {recording.name}'s {len(times):,} steps: {counts}")
    if lost[REASONS[SECOND_ANIMAL]] > (0 if recording.members else len(times) / 2):
        mirror = " If each has a row, a wall may mirror them." if recording.members else ""
        progress.log.warning(
            f"{recording.name}'s videos show an animal that has no row. To follow every one, give "
            f"each a row in {job.project.sheet}, and all of those the same `together`.{mirror}"
        )

    del small
    if confidence is not None:
        track["identity_confidence"] = confidence
    if "tail_trace" in masks.names:
        heights = track["floor_position"][:, 2] / scale.extent_mm
        read: Callable[[slice], np.ndarray] = partial(masks.read, "tail_trace")
        if recording.members:
            read = from_the_rear(read, track["body_to_world"])
        tail = find_tail(read, track["center"], nominal, heights)
        track |= {"tail": tail[..., :3], "tail_color": tail[..., 3:]}
    writer = StoreWriter(job.writes[0], masks.steps)
    writer.append(**track)
    writer.finish(
        **job.attributes,
        **group,
        reasons=REASONS,
        heading_calibrated=True,
        up=floor["up"],
        world_to_floor=floor["world_to_floor"],
    )
    write_table(job.stage.drafts(job)[0], job.open("track"))


def _strangers(job: Job, times: np.ndarray, scale: Scale) -> np.ndarray:
    """Return (T,) whether the arena holds an animal that none of the group's chains follows."""
    group, slots = job.open("group"), job.open("identities").read("member_slot")
    centers = ShapeSummary.unpack(group.read("slot_shape_summary")).center
    centers = np.take_along_axis(centers, slots[..., None].astype(int), 1)
    middle = meeting_point(job.recording.cameras())
    return find_strangers(group.read("other_bodies"), centers, times, scale, middle)


def _identity(job: Job) -> tuple[np.ndarray, dict[str, Any]]:
    """Return (T,) how sure it is that the body is a member's own, and its group's attributes."""
    recording, identities = job.recording, job.open("identities")
    column = recording.members.index(recording.name)
    return identities.read("member_confidence")[:, column], {
        "together": recording.together,
        "members": recording.members,
        "named": identities.attributes["named"][column],
    }
