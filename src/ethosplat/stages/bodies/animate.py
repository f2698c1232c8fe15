"""Write a recording's glTF file, and what the report shows of it."""

import shutil

import numpy as np

from ethosplat.export.gltf import write_glb
from ethosplat.project.naming import is_named
from ethosplat.report.figures.animation import mask_iou, write_mesh_movie
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.pictures import MOVIE_FPS, MOVIE_FRAMES, most_active_rows
from ethosplat.sampling import evenly
from ethosplat.skinning.animal import Animal
from ethosplat.skinning.baking import bake_animation, bake_mesh, baking_error
from ethosplat.stages.job import Job
from ethosplat.store.files import write_json
from ethosplat.store.weights import load_info

PLAYER_STEPS = 1800  # a minute at 30 a second, which keeps the report's page small
SAMPLE = 30  # steps that the baking error is measured on


def main(job: Job) -> None:
    recording, name = job.recording, job.recording.name
    animal = Animal(job.project.folder(name), job.device.type)
    masks, track, skeleton = (job.open(k) for k in ("masks", "track", "skeleton"))
    mesh = bake_mesh(animal.skin)
    clip = bake_animation(animal.skin, mesh, animal.time_s, animal.positions, animal.angles)
    write_glb(mesh, clip, name, job.file("skin.glb"), is_named(recording))

    folder = job.project.animation(name).parent
    shutil.rmtree(folder, ignore_errors=True)
    posed, speed = np.isfinite(animal.positions[:, 0]), track.read("speed_mm_s")
    excerpt = clip.pick(most_active_rows(posed, speed, PLAYER_STEPS))
    write_glb(mesh, excerpt, name, folder / "excerpt.glb")
    to_floor = np.array(track.attributes["world_to_floor"])
    stride = max(round(recording.fps / MOVIE_FPS), 1)
    shown = most_active_rows(posed, speed, MOVIE_FRAMES * stride)[::stride]
    write_mesh_movie(
        animal, CropViews(recording), shown, recording.fps / stride, folder / "mesh.mp4"
    )

    teacher, digest = skeleton.attributes["skin"]
    info, rows = load_info(job.project.skin(teacher, digest)), np.flatnonzero(posed)
    start, stop = info["trained_on"].get(name, (0, 0))
    unseen = rows[(track.steps[rows] < start) | (track.steps[rows] >= stop)]
    summary = {
        "teacher": teacher,
        "sample_steps": info["sample_steps"],
        "vertices": len(mesh.vertices),
        "morphs": len(mesh.morphs),
        "bones": list(zip(skeleton.attributes["bone_starts"], mesh.names, strict=True)),
        "posed_share": float(posed.mean()),
        "mask_iou": mask_iou(animal, masks, to_floor, unseen),
        "skeleton_error_mm": None,
        "baking_error_mm": None,
    }
    if posed.any():
        summary["skeleton_error_mm"] = float(np.median(skeleton.read("skeleton_error_mm")[posed]))
        summary["baking_error_mm"] = baking_error(animal.skin, mesh, clip, evenly(rows, SAMPLE))
    write_json(job.project.animation(name), summary)
