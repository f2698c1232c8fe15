"""One synthetic instant, and a small finished project of the steps around it."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ethosplat
from ethosplat.embedding.basis import SHIPPED, Basis
from ethosplat.embedding.embedder import Embedder
from ethosplat.project.paths import Project
from ethosplat.rig import pinhole
from ethosplat.splat.model import PRETRAINED
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.files import write_json
from ethosplat.store.schema import NOT_FOUND, REASONS
from ethosplat.store.weights import save_weights
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.scene import Scene
from ethosplat.synthetic.studio import Studio
from ethosplat.video.writer import MovieWriter

NAMES = ["left", "right", "front", "back", "top"]
INPUTS = ["front", "left", "right", "top"]
STEPS, INVALID, EXTENT_MM = range(1199, 1203), 1201, 165.0


@pytest.fixture(scope="session")
def film():
    """Return a function from a time to what five cameras see. `back` is no input."""
    studio, mouse = Studio(size=(480, 360), camera_count=5), Mouse.numbered(1, 12.0, 0)
    scene = Scene(studio, np.random.default_rng(0))
    cameras = {name: replace(c, name=name) for name, c in zip(NAMES, studio.cameras, strict=True)}

    def shoot(time_s):
        pose = mouse.pose(time_s)
        shot = {n: (f.copy(), m.copy()) for n, (f, m) in zip(NAMES, scene.shoot(pose), strict=True)}
        frames, masks = ({name: own[k] for name, own in shot.items()} for k in (0, 1))
        images = {name: frames[name] for name in INPUTS}
        inputs = {"images": images, "masks": masks, "cameras": cameras}
        return SimpleNamespace(pose=pose, frames=frames, inputs=inputs, **inputs)

    return shoot


@pytest.fixture(scope="session")
def instant(film):
    return film(1.0)


@pytest.fixture(scope="session")
def splat(instant):
    return ethosplat.reconstruct(**instant.inputs, up=(0, 0, 1))


@pytest.fixture(scope="session")
def project(tmp_path_factory, instant):
    """A project whose recording `day1` shows the instant at each step but the invalid one."""
    project = Project(tmp_path_factory.mktemp("lab"))
    basis = replace(shipped := Basis.load(SHIPPED), weights=-shipped.weights)
    basis.save(project.basis("default"), {})
    shutil.copyfile(PRETRAINED, project.splat_network("default"))
    save_weights(project.segmenter("default", "box"), {}, {"scale": {"extent_mm": EXTENT_MM}})
    splat = ethosplat.reconstruct(**instant.inputs, model=project.model_file("default", ""))
    write_videos(project, instant)

    gaussians = {name: field.numpy().astype("f2") for name, field in splat.body._asdict().items()}
    batch = {name: values[None] for name, values in gaussians.items()}
    (embedding,) = Embedder(basis, torch.device("cpu")).stored(batch, EXTENT_MM)
    aimed = pinhole.aim([instant.cameras[name] for name in INPUTS], splat.center, EXTENT_MM, 64)
    masks = {"viewmat": aimed[0], "intrinsics": aimed[1], "crop_center": splat.center}
    track = {"body_to_world": splat.body_to_world, "floor_position": splat.center, "speed_mm_s": 5}
    valid = np.array(STEPS) != INVALID
    whole = {
        "masks": {"mask": np.zeros((4, 4, 64, 64)), "view_used": np.tile(valid[:, None], 4)},
        "track": {"valid": valid, "reason": ~valid * NOT_FOUND, "time_s": np.array(STEPS) / 15},
    }
    stores = {"masks": masks, "track": track, "splats": gaussians}
    for name, variables in (stores | {"embedding": {"embedding": embedding}}).items():
        writer = StoreWriter(project.store("day1", name), STEPS)
        for key, value in variables.items():
            writer.append(**{key: np.stack([value * np.where(ok, 1, np.nan) for ok in valid])})
        writer.append(**whole.get(name, {}))
        floor = {"world_to_floor": np.eye(4).tolist(), "reasons": REASONS}
        writer.finish(cameras=INPUTS, extent_mm=EXTENT_MM, model="default", **floor)
    return project


def write_videos(project, instant):
    videos = {}
    for name, frame in instant.frames.items():
        with MovieWriter(project / f"{name}.mp4", 15) as movie:
            for _ in STEPS:
                movie.write(frame)
        videos[name] = {"files": [f"{name}.mp4"], "frames": [4], "size": [480, 360]}
        videos[name] |= {"stamps": [[0, 0]], "runs": [[STEPS.start, 0, 4]]}
    recording = {"name": "day1", "rig": "box", "calibration": "c", "videos": videos}
    recording |= {"holdout": ["back"], "start": STEPS.start, "stop": STEPS.stop, "chunk_steps": 9}
    write_json(project.manifest("day1"), recording | {"fps": 15, "fps_from_sheet": False})
    cameras = {name: camera.to_dict() for name, camera in instant.cameras.items()}
    write_json(project.rig_file("box", "cameras.json"), cameras)
