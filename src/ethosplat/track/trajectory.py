"""A recording's track: which steps are valid, and the body's center and frame in each."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ethosplat.carve.agreement import views_needed
from ethosplat.carve.scale import Scale
from ethosplat.store import schema
from ethosplat.store.arrays import Store
from ethosplat.track.heading import find_heading
from ethosplat.track.second_animal import find_second_animal
from ethosplat.track.shape import ShapeSummary
from ethosplat.track.two_views import crossing_deg

_SMOOTHING_S = 0.04  # the standard deviation of the window over the centers
_PAUSE = 10  # times the usual interval between steps, across which nothing is smoothed
_MIN_AGREEMENT = 0.6  # the mean share of the voting masks that the hull explains
_MIN_PAIR_AGREEMENT = 0.7  # the lower share of two, since neither mask can be outvoted
_MIN_CROSSING_DEG = 30  # between a step's only two views, under which its heading is a guess
_VOLUME_RANGE = (0.4, 2.5)  # times the recording's median
_PAIR_VOLUME_RANGE = (0.4, 3.0)  # the same for two views, whose hull swells as the animal turns
_SIZE_RANGE = (0.15, 6.0)  # times the volume that the model was trained on


def invalid_reasons(
    masks: dict[str, np.ndarray], scale: Scale, times: np.ndarray | None = None
) -> np.ndarray:
    """Return each step's index into `schema.REASONS`, from the small variables of masks.zarr.

    Only consecutive steps, with their ``times``, can be searched for a second animal. ``masks``
    may also hold each step's `two_views.pair_sights` as ``sights``, and as ``filming`` how many
    cameras have a frame. A group's member has no ``other_bodies``. It has ``strangers``, which says
    whether an animal with no row is there, and ``doubtful``, whether the body may be a partner's.
    """
    shape = ShapeSummary.unpack(masks["shape_summary"])
    volume = shape.volume
    second = merged = mirrored = np.zeros(len(volume), bool)
    if times is not None and "other_bodies" in masks:
        second, merged, mirrored = find_second_animal(masks, shape.center, times, scale)
    views = masks["view_used"].sum(1)
    filming = masks.get("filming", np.full(len(views), masks["view_used"].shape[1]))
    agreement = (masks["agreement"] * masks["view_used"]).sum(1) / np.maximum(views, 1)
    paired, too_few = views == 2, views < np.array([views_needed(n) for n in filming.tolist()])
    if "sights" in masks:
        too_few |= crossing_deg(masks["sights"]) < _MIN_CROSSING_DEG
    lower = masks["agreement"].min(1, initial=1, where=masks["view_used"])
    disagree = np.where(paired, lower < _MIN_PAIR_AGREEMENT, agreement < _MIN_AGREEMENT)
    faults = {
        schema.SECOND_ANIMAL: masks.get("strangers", second),
        schema.NOT_FOUND: mirrored | np.isnan(masks["crop_center"]).any(1),
        schema.TOO_FEW_VIEWS: too_few,
        schema.VIEWS_DISAGREE: np.isnan(volume) | disagree,
        schema.IMPLAUSIBLE_VOLUME: merged | _outside(volume / scale.volume_mm3, _SIZE_RANGE),
        # Before the volumes are compared, so that no partner's body sets the usual one.
        schema.IDENTITY_IN_DOUBT: masks.get("doubtful", np.zeros(len(volume), bool)),
    }
    reason = np.select(list(faults.values()), list(faults), schema.VALID)
    for alike, bounds in ((~paired, _VOLUME_RANGE), (paired, _PAIR_VOLUME_RANGE)):
        if (valid := alike & (reason == schema.VALID)).any():
            odd = _outside(volume / np.median(volume[valid]), bounds)
            reason[valid & odd] = schema.IMPLAUSIBLE_VOLUME
    return reason


def build_track(
    masks: dict[str, np.ndarray],
    times: np.ndarray,
    nominal_times: np.ndarray,
    fps: float,
    scale: Scale,
    world_to_floor: np.ndarray,
    excluded: np.ndarray | bool = False,
) -> dict[str, np.ndarray]:
    """Return the variables of track.zarr, NaN on invalid steps.

    Only the time and the speed follow ``times``. The poses rest on ``nominal_times`` and ``fps``.
    """
    reason = np.where(excluded, schema.EXCLUDED, invalid_reasons(masks, scale, nominal_times))
    valid = reason == schema.VALID
    world, level = ShapeSummary.unpack(masks["shape_summary"]), world_to_floor[:3, :3]
    center, nominal_velocity = smooth_path(world.center, nominal_times, valid, fps)
    velocity = smooth_path(world.center, times, valid, fps)[1] @ level[:2].T
    found = find_heading(
        world, level, nominal_velocity @ level[:2].T, valid, fps, masks.get("sights")
    )
    heading = found.angle
    height = world.center @ level[2] + world_to_floor[2, 3] + world.top
    return {
        "time_s": times,
        "valid": valid,
        "reason": reason,
        "center": center,
        "floor_position": center @ level.T + world_to_floor[:3, 3],
        "heading_deg": (np.degrees(heading) + 180) % 360 - 180,
        "heading_confidence": found.confidence,
        "body_to_world": body_frames(center, heading, world_to_floor),
        "speed_mm_s": np.linalg.norm(velocity, axis=1),
        "hull_height_mm": np.where(valid, height, np.nan),
        "hull_volume_mm3": np.where(valid, world.volume, np.nan),
    }


def pose_bytes(track: Store, steps: range) -> bytes:
    """Return some steps' poses, for a digest that a fix far from them leaves as it was."""
    poses = (
        track.read(n, track.rows(steps)) for n in ("body_to_world", "tail") if n in track.names
    )
    return b"".join((np.nan_to_num(values).round(3) + 0.0).tobytes() for values in poses)


def body_frames(center: np.ndarray, heading: np.ndarray, world_to_floor: np.ndarray) -> np.ndarray:
    """Return (T, 4, 4) maps from the body frame (+x forward, +z up) to the world."""
    ahead, left, up = world_to_floor[:3, :3]
    forward = np.outer(np.cos(heading), ahead) + np.outer(np.sin(heading), left)
    frames = np.tile(np.eye(4, dtype=np.float32), (len(center), 1, 1))
    for column, vectors in enumerate((forward, np.cross(up, forward), up, center)):
        frames[:, :3, column] = vectors
    frames[np.isnan(heading)] = np.nan
    return frames


def _outside(values: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    return (values < bounds[0]) | (values > bounds[1])


def smooth_path(
    points: np.ndarray, times: np.ndarray, valid: np.ndarray, fps: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return smooth positions and velocities, never drawing on steps across a gap."""
    smooth, velocity = np.full_like(points, np.nan), np.full_like(points, np.nan)
    intervals = np.diff(times)
    paused = intervals > _PAUSE * np.median(intervals) if len(intervals) else False
    edges = np.flatnonzero(np.diff(valid) | paused) + 1
    for start, stop in pairwise([0, *edges, len(valid)]):
        if not valid[start]:
            continue
        run = slice(start, stop)
        smooth[run] = gaussian_filter1d(points[run], _SMOOTHING_S * fps, axis=0, mode="nearest")
        if stop - start > 1:
            velocity[run] = np.gradient(smooth[run], times[run], axis=0)
    return smooth, velocity
