"""Time in zones, entries, investigation and distance, against the synthetic mouse's truth.

The zones and objects are circles that are laid out in the arena's frame. The truth is worked out
there, from the true center, nose and head direction. The synthetic mouse walks through the objects.

    python -m support.place PROJECT   # from benchmarks/
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from ethosplat.measurements.place import DISTANCE, measure_place, summarize_place
from ethosplat.place.top_view import load_top_view
from ethosplat.place.trail import Trail
from ethosplat.place.whereabouts import Whereabouts
from ethosplat.project.plan import Plan, Recording
from ethosplat.project.zones import Zone
from ethosplat.synthetic.motion import ARENA_RADIUS_MM

ZONES = {"center": (0, 0, 50), "east": (50, 0, 40), "north": (0, 50, 40)}  # x, y and radius in mm
OBJECTS = {f"object {k}": (*(75 * np.array([np.cos(k), np.sin(k)])), 15) for k in range(6)}
WALL_REACH_MM = 75  # The mouse never comes within the usual 50 mm.
REACH_MM = 20
FACING_DEG = 45
MARGIN_MM = 5  # by which a true entry or exit passes the edge
JITTER_MM = 1.0  # the standard deviation that is added to each step's center
LOST_SHARE = 0.3  # of the steps
STRIDE = 3  # between the steps that are kept for a lower frame rate


def score(project: Path) -> dict[str, float]:
    """Return the errors over all recordings of a finished synthetic project."""
    plan, rng = Plan.of_last_run(project), np.random.default_rng(0)
    found = defaultdict[str, list](list)
    for name, recording in plan.recordings.items():
        if (file := project / f"synthetic/truth/{name}/truth.npz").exists():
            with np.load(file) as truth:
                for key, values in _compare(recording, truth, rng).items():
                    found[key] += np.ravel(values).tolist()
    total = {key: np.nansum(values) for key, values in found.items()}
    figures = {key: np.nanmean(values) for key, values in found.items() if key.endswith("_mm")}
    figures |= {key: np.nanmean(values) for key, values in found.items() if "time_error" in key}
    for what in ("distance", "entries", "investigation"):
        ratios = (key for key in total if key.startswith(what))
        figures |= {f"{key}_ratio": total[key] / total[f"true_{what}"] for key in ratios}
    for key in ("investigation", "investigation_by_heading"):
        figures[f"{key}_f1"] = 2 * total[f"both_{key}"] / (total[key] + total["true_investigation"])
    figures["true_crossings_per_entry"] = total["true_crossings"] / total["true_entries"]
    return {key: round(float(value), 4) for key, value in figures.items()}


def _compare(recording: Recording, truth: dict, rng: np.random.Generator) -> dict:
    to_arena, plain = truth["world_to_arena"], Whereabouts(recording, [])
    to_floor = recording.open("track").attributes["world_to_floor"] @ np.linalg.inv(to_arena)

    def outline(name: str, kind: str, x: float, y: float, radius: float, **more: float) -> Zone:
        place = {"points": [(to_floor @ [x, y, 0, 1])[:2]], "radius": radius, "floor": plain.floor}
        return Zone(name=name, kind=kind, shape="circle", **place, **more)

    zones = [outline(name, "zone", *circle) for name, circle in ZONES.items()]
    zones += [outline(name, "object", *circle, reach=REACH_MM) for name, circle in OBJECTS.items()]
    zones += [wall := outline("wall", "wall", 0, 0, ARENA_RADIUS_MM, reach=WALL_REACH_MM)]
    nose = truth["joints"][:, list(truth["joint_names"]).index("nose")]
    center, nose = (
        (points[plain.steps] @ to_arena[:2, :3].T + to_arena[:2, 3]) @ [1, 1j]
        for points in (truth["center"], nose)
    )
    facing = truth["head_direction"][plain.steps] @ to_arena[:2, :3].T @ [1, 1j]

    animal, found = Whereabouts(recording, zones), defaultdict[str, list](list)
    for name, (x, y, radius) in ZONES.items():
        inside = np.abs(center - complex(x, y)) <= radius
        found["zone_time_error"].append(abs(np.nanmean(animal.inside[name]) - inside.mean()))
        found["true_crossings"].append((np.diff(inside.astype(int)) == 1).sum())
        depth = radius - np.abs(center - complex(x, y))
        sides = np.append(inside[0], depth[np.abs(depth) >= MARGIN_MM] > 0)
        found["true_entries"].append((np.diff(sides.astype(int)) == 1).sum())
    near_wall = np.abs(center) > ARENA_RADIUS_MM - WALL_REACH_MM
    found["wall_time_error"].append(abs(np.nanmean(animal.inside["wall"]) - near_wall.mean()))
    # The baseline has no nose, and puts it the usual way ahead of the center.
    baseline, heading = Whereabouts(recording, zones), recording.open("track").read("heading_deg")
    ahead = np.median(np.abs(nose - center)) * np.exp(1j * np.radians(heading))
    guess = plain.trail.position + np.column_stack([ahead.real, ahead.imag])
    baseline.nose = Trail.of(guess, plain.trail.time_s, plain.trail.fps)
    for name, (x, y, radius) in OBJECTS.items():
        toward, on_it = complex(x, y) - nose, np.abs(complex(x, y) - center) <= radius
        faces = np.abs(np.angle(toward / facing, deg=True)) <= FACING_DEG
        true = ~on_it & (np.abs(toward) <= radius + REACH_MM * faces)
        found["true_investigation"].append(true.sum())
        for key, own in (("investigation", animal), ("investigation_by_heading", baseline)):
            found[key].append((own.inside[name] == 1).sum())
            found[f"both_{key}"].append((true & (own.inside[name] == 1)).sum())
    # A tremor at a third of the frame rate is no way traveled, and three steps' mean removes it.
    found["true_distance"].append(np.abs(center[3:] - center[:-3]).sum() / 3)
    for condition, trail in _conditions(plain.trail, rng).items():
        for key, value in _traveled(recording, zones[: len(ZONES)], trail).items():
            found[key + condition].append(value)
    return found | _wall_in_picture(recording, wall)


def _conditions(trail: Trail, rng: np.random.Generator) -> dict[str, Trail]:
    position = np.where(trail.seen[:, None], trail.position, np.nan)
    lost = np.where(rng.random((len(position), 1)) < LOST_SHARE, np.nan, position)
    return {
        "": trail,
        "_jittered": Trail.of(rng.normal(position, JITTER_MM), trail.time_s, trail.fps),
        "_with_gaps": Trail.of(lost, trail.time_s, trail.fps),
        "_at_low_rate": Trail.of(position[::STRIDE], trail.time_s[::STRIDE], trail.fps / STRIDE),
    }


def _traveled(recording: Recording, zones: list[Zone], trail: Trail) -> dict[str, float]:
    """Return the distance and the entries, and their plain sums over the valid steps."""
    animal = Whereabouts(recording, zones)
    animal.trail = trail
    (values,), (_, areas) = measure_place(animal, [slice(None)]), summarize_place(animal)
    crossings = [np.diff(own[trail.seen]) == 1 for own in animal.inside.values()]
    return {
        "distance": values[DISTANCE] * trail.lasting_s.sum() / 60,
        "distance_plain": np.linalg.norm(np.diff(trail.position[trail.seen], axis=0), axis=1).sum(),
        "entries": sum(area["entries"] for area in areas),
        "entries_plain": np.sum(crossings),
    }


def _wall_in_picture(recording: Recording, wall: Zone) -> dict[str, float]:
    """Find the edge of the bluish mat in the floor's picture, and how far it is from the wall."""
    if not (view := load_top_view(recording.project.floor_picture(recording.name), wall.floor)):
        return {"picture_error_mm": np.nan}
    blueness = view.image[..., 2] / np.maximum(view.image[..., 0], 1)
    mat = (blueness > 1.15).astype(np.uint8)
    edge = max(
        cv2.findContours(mat, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea
    )
    left, right, _, top = view.bounds
    points = (edge[:, 0] + 0.5) * (right - left) / mat.shape[1] * [1, -1] + [left, top]
    away = np.linalg.norm(points - wall.points[0], axis=1) - ARENA_RADIUS_MM
    return {"picture_error_mm": np.abs(away).mean()}


if __name__ == "__main__":
    print(json.dumps(score(Path(sys.argv[1]))))
