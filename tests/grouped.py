"""A finished project of three balls that were filmed together, and of a lone one.

`b` rolls up to `a`, they touch, and then it is in doubt which is which. `c` stays apart.
"""

from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
from relative import HERE
from small_project import FPS, write_plan, write_store

from ethosplat.masks.windows import centers
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.store.files import write_json
from ethosplat.store.schema import IDENTITY_IN_DOUBT, REASONS, STORES
from ethosplat.video.writer import write_movie

MEMBERS, SLOTS = ["a", "b", "c"], [1, 2, 0]
START, COUNT, RADIUS, EXTENT, MASK, SIZE = 4, 24, 20, 160, 48, (240, 180)
ROWS = np.arange(COUNT)
STEPS, TOUCHING, DOUBTED = START + ROWS, (ROWS >= 8) & (ROWS < 14), (ROWS >= 14) & (ROWS < 18)
COATS = {"a": (0.6, 0.1, 0.1), "b": (0.1, 0.5, 0.1), "c": (0.1, 0.1, 0.6)}
_GAP = 8 * (8 - ROWS).clip(0) + 10 * (ROWS - 17).clip(0)
CENTERS = {
    "a": np.column_stack([ROWS - 30, 0 * ROWS, RADIUS + 0 * ROWS]),
    "b": np.column_stack([ROWS + 10 + _GAP, 0 * ROWS, RADIUS + 0 * ROWS]),
    "c": np.tile([-40, 95, RADIUS], (COUNT, 1)),
}
CAMERAS = {
    name: replace(
        Camera.look_at(np.array(place), np.zeros(3), size=SIZE, fov_deg=45),
        name=name,
        distortion=np.array([-0.2, 0, 0, 0, 0]),
    )
    for name, place in {"east": (450, 0, 90), "south": (0, -420, 250), "top": (0, -40, 520)}.items()
}
_ANIMALS = {"a": "m1", "b": "m2", "c": "m3", "lone": "m9"}
_SHEET = {"a": {"genotype": "wt", "date": "2025-03-14 09:30"}, "b": {"genotype": "ko"}}


def confidence(name):
    return np.where(DOUBTED & (name != "c"), 0.6, 0.999)


def distance(name, partner):
    """The true distance between two centers, where both animals are valid."""
    known = np.minimum(confidence(name), confidence(partner)) > 0.9
    return np.where(known, np.linalg.norm(CENTERS[name] - CENTERS[partner], axis=1), np.nan)


def pixel_of(name, camera, row):
    return CAMERAS[camera].project(CENTERS[name][[row]].astype(float))[0].round().tolist()


def write_trio(folder, named=True):
    with chdir(folder):
        fields = {"rig": "pen", "videos": _film(), "start": START, "stop": START + COUNT}
        group = fields | {"together": "day1", "members": MEMBERS}
        rows = {"a": group, "b": group, "c": group, "lone": fields}
        notes = {
            name: {"animal": animal, "metadata": {"sex": "f"} | _SHEET.get(name, {})}
            for name, animal in _ANIMALS.items()
        }
        write_plan(rows, notes)
        lines = [f"{n},pen,{{camera}}.mp4,{own.get('together', '')}\n" for n, own in rows.items()]
        HERE.sheet.parent.mkdir()
        HERE.sheet.write_text("recording,rig,videos,together\n" + "".join(lines))
        masks = {name: _masks(name) for name in MEMBERS}
        for name, recording in Plan.load(HERE).recordings.items():
            write_json(HERE.manifest(name), recording.model_dump(mode="json"))
            body = name if recording.members else "c"
            _write_body(name, body, masks[body], named if recording.members else None)
        _write_group(masks, named)
    return Project(folder)


def _hits(camera, rays, row):
    """Return how far along each unit ray each member lies, or infinity."""
    offsets = np.array([CENTERS[name][row] for name in MEMBERS]) - camera.position
    along = rays @ offsets.T
    return np.where((offsets**2).sum(1) - along**2 < RADIUS**2, along, np.inf)


def _film():
    pixels = np.dstack(np.meshgrid(*map(np.arange, SIZE))).reshape(-1, 2).astype(float)
    colors = (255 * np.array([*COATS.values(), (0.75, 0.75, 0.75)])).astype(np.uint8)
    for name, camera in CAMERAS.items():
        rays = camera.rays(pixels)
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        hits = (_hits(camera, rays, row) for row in [0] * START + [*ROWS])
        shown = (np.where(np.isinf(own).all(1), -1, own.argmin(1)) for own in hits)
        write_movie(Path(f"{name}.mp4"), (colors[k].reshape(*SIZE[::-1], 3) for k in shown), FPS)
    write_json(HERE.rig_file("pen", "cameras.json"), {n: c.to_dict() for n, c in CAMERAS.items()})
    video = {"frames": [START + COUNT], "size": SIZE, "stamps": [(1, 10**18)]}
    return {name: video | {"files": [f"{name}.mp4"]} for name in CAMERAS}


def _masks(name):
    cameras, own = list(CAMERAS.values()), MEMBERS.index(name)
    aimed = [pinhole.aim(cameras, center, EXTENT, MASK) for center in CENTERS[name]]
    viewmats, intrinsics = map(np.stack, zip(*aimed, strict=True))
    masks, pixels = np.zeros((COUNT, 3, MASK, MASK)), np.insert(centers(MASK), 2, 1, axis=-1)
    for row, view in np.ndindex(COUNT, 3):
        rays = pixels @ np.linalg.inv(intrinsics[row, view]).T @ viewmats[row, view, :3, :3]
        hits = _hits(cameras[view], rays / np.linalg.norm(rays, axis=-1, keepdims=True), row)
        shows = np.where(hits.argmin(-1) == own, pinhole.ANIMAL, pinhole.HIDDEN)
        masks[row, view] = shows * np.isfinite(hits).any(-1)
    views = {"viewmat": viewmats, "intrinsics": intrinsics, "view_used": np.ones((COUNT, 3), bool)}
    return views | {"mask": masks, "crop_center": CENTERS[name]}


def _write_body(name, body, masks, named):
    valid, poses = confidence(body) > 0.9, np.tile(np.eye(4), (COUNT, 1, 1))
    poses[:, :3, 3] = CENTERS[body]
    poses[:, :2, :2] = [[0, -1], [1, 0]] if body == "a" else np.eye(2)

    def write(store, known, always=(), **attributes):
        arrays = {key: np.where(valid, values.T, np.nan).T for key, values in known.items()}
        write_store(name, store, STEPS, arrays | dict(always), extent_mm=EXTENT, **attributes)

    write("masks", {}, masks, cameras=list(CAMERAS))
    track = {"center": CENTERS[body], "floor_position": CENTERS[body], "body_to_world": poses}
    track |= dict.fromkeys(["speed_mm_s", "heading_deg", "heading_confidence"], ROWS / COUNT)
    always = {"time_s": STEPS / FPS, "valid": valid, "reason": IDENTITY_IN_DOUBT * ~valid}
    about = {"reasons": REASONS, "world_to_floor": np.eye(4).tolist()}
    if named is not None:
        always["identity_confidence"] = confidence(body)
        about |= {"members": MEMBERS, "named": named}
    write("track", track, always, **about)
    write("body", {"height_mm": 40.0 + ROWS, "volume_mm3": 3e4 + ROWS})
    skin = np.random.default_rng(0).normal(size=(150, 3))
    skin *= (RADIUS - 3) / np.linalg.norm(skin, axis=1, keepdims=True)
    ball = {"quats": [1, 0, 0, 0], "scales": [3] * 3, "opacities": 1, "colors": COATS[body]}
    splats = {key: np.full((COUNT, 150, *np.shape(value)), value) for key, value in ball.items()}
    write("splats", splats | {"means": np.tile(skin, (COUNT, 1, 1))}, model="default")
    write("embedding", {"embedding": np.column_stack([np.cos(ROWS), np.sin(ROWS)])})
    motifs = dict.fromkeys(["behavior", "motif"], np.where(valid, ROWS // 12, -1))
    about = {"behaviors": ["motif_1", "motif_2"], "supervised": False, "motifs": 2}
    write("behavior", {"confidence": np.ones(COUNT)}, motifs, **about)
    if points := {"a": ["nose"], "b": ["ear", "nose"]}.get(name):
        places = CENTERS[body][:, None] + [[0, 0, len(point)] for point in points]
        found = {"keypoints": places, "keypoint_confidence": np.ones(places.shape[:2])}
        write("keypoints", found, keypoint_names=points)


def _write_group(masks, named):
    held = [MEMBERS[SLOTS.index(slot)] for slot in range(3)]
    group = {f"slot_{key}": np.stack([masks[n][key] for n in held], 1) for key in masks["a"]}
    balls = np.insert(group["slot_crop_center"], 3, RADIUS, axis=-1)
    group["chain"] = balls[:, :, None].repeat(5, axis=2)
    write_store("a", "group", STEPS, group, cameras=list(CAMERAS), extent_mm=EXTENT)
    doubt = {"start": START + 14, "stop": START + 18, "members": ["a", "b"], "cause": "contact"}
    about = {"doubts": [doubt | {"click_step": START + 16}], "click_step": START + 1}
    slots = {"member_slot": np.tile(SLOTS, (COUNT, 1))}
    write_store("a", "identities", STEPS, slots, members=MEMBERS, named=[named] * 3, **about)
    for name in MEMBERS:
        partners = [other for other in MEMBERS if other != name]
        apart = np.column_stack([distance(name, other) for other in partners])
        social = {key: 0 * apart for key, own in STORES["social"].items() if len(own.dims) == 1}
        social["center_distance_mm"] = apart
        social["facing_deg"] = 0 * apart + 30 * MEMBERS.index(name)
        social["contact"] = np.where(np.isnan(apart), np.nan, apart <= 2 * RADIUS)
        write_store(name, "social", STEPS, social, partners=partners)
