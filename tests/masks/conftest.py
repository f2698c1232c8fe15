"""A dark mouse on a plain ground, with its true masks, and stand-ins for what would learn."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from small_inputs import encode

from ethosplat.masks import corrections, distilled, keyframes
from ethosplat.masks.methods import open_segmenter
from ethosplat.masks.networks import new_locator
from ethosplat.masks.refiner import pretrained_segmenter
from ethosplat.networks import dump_state
from ethosplat.project.config import Config
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.store.files import write_json
from ethosplat.store.weights import save_weights
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.studio import Studio

STEPS, SIZE, GROUND = 24, (256, 192), 170
SCALE = {"volume_mm3": 46_000.0, "extent_mm": 165.0}


@pytest.fixture(scope="session")
def filmed(tmp_path_factory):
    """The mouse walks for 24 steps, which count as 24 a second, and so every third is searched."""
    project, cameras = Project(tmp_path_factory.mktemp("project")), Studio(SIZE, 12, 5).cameras
    mouse = Mouse.numbered(1, seconds=2)
    poses = [mouse.pose(step / 20) for step in range(STEPS)]
    footage = {"videos": {}, "masks": {}}
    for camera in cameras:
        alphas = np.zeros((STEPS, *SIZE[::-1]), np.uint8)
        for alpha, pose in zip(alphas, poses, strict=True):
            box, rgba = draw_mesh(camera, pose.vertices, pose.faces, pose.colors)
            alpha[box] = rgba[..., 3]
        for kind, images in (("videos", GROUND - alphas // 2), ("masks", alphas)):
            encode(project / (file := f"{kind}/{camera.name}.mkv"), images, "ffv1", "gray")
            own = {"files": [file], "frames": [STEPS], "size": SIZE, "stamps": [(0, 0)]}
            footage[kind][camera.name] = own
    write_json(project.rig_file("box", "cameras.json"), {c.name: c.to_dict() for c in cameras})
    networks = torch.nn.ModuleDict({"locator": darkness(), "segmenter": pretrained_segmenter()})
    networks.requires_grad_(False)["segmenter"].stem[0].weight[:, 3:] = 0  # It is not taught.
    info = {"scale": SCALE, "thumbnail_width": 64} | distilled._METHOD | {"traces_tail": False}
    for model in ("distilled", "sam2"):
        save_weights(project.segmenter(model, "box"), dump_state(networks), info)
    save_weights(project.segmenter("import", "box"), {}, {"scale": SCALE})
    span = {"start": 0, "stop": STEPS, "fps": 24, "fps_from_sheet": True, "chunk_steps": STEPS}
    day = Recording(name="day", rig="box", calibration="", project=project, **footage, **span)
    a, b, c = poses[0].vertices[poses[0].faces].astype(float).swapaxes(0, 1)
    volume_mm3 = (a * np.cross(b, c)).sum() / 6
    return SimpleNamespace(day=day, poses=poses, cameras=cameras, volume_mm3=volume_mm3)


def darkness():
    """A locator whose heat rises with how dark the pixels around are."""
    network = new_locator().requires_grad_(False)
    for name, parameter in network.named_parameters():
        if parameter.ndim > 1 or "narrow" in name:
            parameter.zero_()
    network.stem[0].weight[0] = -1 / 48
    network.stem[1].bias[0] = 4 * (GROUND - 4) / 255 - 2
    network.up[0][0].weight[0, 0] = 1 / 9
    network.head.weight[:, 0] = 3
    return network


@pytest.fixture
def configure():
    def make(method, **masks):
        return Config(
            rigs={"box": {"calibration": "calibration.toml", "units": "mm"}},
            model={"name": method, "train_share": 0.95},
            masks={"method": method, "crop_size": 96, "sam2_budget": 0, "keyframes": 4} | masks,
            splat={"sample_steps": 12},
        )

    return make


@pytest.fixture
def segmenter(filmed, configure):
    """Open the segmenter of a method, with some of the recording's fields changed."""

    def make(method, names=None, budget=0, **fields):
        config = configure(method, sam2_budget=budget)
        day = filmed.day.model_copy(update=fields)
        return open_segmenter(day, config, torch.device("cpu"), names=names)

    return make


@pytest.fixture
def with_cameras(filmed):
    def make(*numbers):
        videos = {f"cam{k}": filmed.day.videos[f"cam{k}"] for k in numbers}
        return filmed.day.model_copy(update={"name": f"day{numbers[0]}", "videos": videos})

    return make


@pytest.fixture(autouse=True)
def sam(monkeypatch):
    """Stand in for SAM2, which takes the dark pixels for the animal. Its calls are listed."""
    calls = SimpleNamespace(boxes=[], tracker=[])

    def dark(rgb, size):
        gray = cv2.resize(rgb, (size, size), interpolation=cv2.INTER_NEAREST)[..., 0]
        return (gray > 0) & (gray < GROUND - 64)

    class Predictor:
        size = 128

        def __init__(self, project, config, device):
            pass

        def encode(self, rgb):
            return rgb

        encode_each = list

        def predict(self, rgb, size, positive=(), box=None, negative=()):
            """As SAM2 does, offer a part that it rates best, the whole, and the ground."""
            calls.boxes.append(box)
            whole = dark(rgb, size)
            part = whole & (np.arange(size) < np.append(positive, 0.5)[0] * size - 1)
            ratings = [0.9, 0.8, 0.7] if box is None else [0.5, 0.9, 0.1]
            return np.stack([part, whole, ~whole]), np.array(ratings)

        def predict_each(self, rgb, size, points):
            return tuple(
                map(np.array, zip(*(self.predict(rgb, size, p) for p in points), strict=True))
            )

    class Tracker(Predictor):
        def restart(self):
            calls.tracker.append("restart")

        def track(self, view, rgb, guess):
            calls.tracker.append(view)
            return dark(rgb, len(rgb)) if guess.any() else guess

    for module in (corrections, distilled, keyframes):
        monkeypatch.setattr(module, "Sam2Predictor", Predictor)
        monkeypatch.setattr(module, "Sam2Tracker", Tracker, raising=False)
    return calls
