"""Time SLEAP's default top-down model on some videos. It runs in SLEAP's own environment.

The two networks are those of SLEAP's default training profiles. They are untrained, which takes
as long. Start-up and the first batch are left out, in SLEAP's favor.
"""

import json
import sys
import time
from importlib.metadata import distribution
from pathlib import Path

import lightning
import torch
from omegaconf import OmegaConf
from sleap_nn.architectures.model import Model
from sleap_nn.inference.predictor import Predictor
from sleap_nn.training.lightning_modules import LightningModel

PROFILES = {"centroid": "baseline.centroid", "instance": "baseline_medium_rf.topdown"}
NODES = [f"point{k}" for k in range(16)]  # as many as people labeled on this mouse
CROP = 320  # px, which just holds the mouse's body
FRAMES = 32  # of each video. Every frame takes the networks as long.


def write_model(folder: Path, profile: str) -> str:
    """Save a profile's untrained network as SLEAP saves a trained one."""
    file = distribution("sleap").locate_file(f"sleap/training_profiles/{profile}.yaml")
    config = OmegaConf.load(str(file))
    config.data_config.skeletons = [
        {"name": "mouse", "nodes": [{"name": name} for name in NODES], "edges": []}
    ]
    config.data_config.preprocessing.ensure_grayscale = True  # The profiles take one channel.
    if head := config.model_config.head_configs.centered_instance:
        head.confmaps.part_names, config.data_config.preprocessing.crop_size = NODES, CROP
    folder.mkdir(parents=True, exist_ok=True)
    OmegaConf.save(config, folder / "training_config.yaml")
    weights = LightningModel.get_lightning_model_from_config(config).state_dict()
    saved = {"state_dict": weights, "pytorch-lightning_version": lightning.__version__}
    torch.save(saved, folder / "best.ckpt")
    return str(folder)


def one_animal(module: torch.nn.Module, _: tuple, output: dict) -> None:
    """Leave one centroid in each frame, as a trained network would."""
    if isinstance(module, Model) and "CentroidConfmapsHead" in output:
        maps = output["CentroidConfmapsHead"].zero_()
        maps[..., maps.shape[-2] // 2, maps.shape[-1] // 2] = 1


def main() -> None:
    """Given a folder for the models and the videos, print the seconds for a frame of each."""
    folder, *videos = sys.argv[1:]
    torch.nn.modules.module.register_module_forward_hook(one_animal)
    models = [write_model(Path(folder, name), profile) for name, profile in PROFILES.items()]
    predictor = Predictor.from_model_paths(models, device="cpu")
    predictor.predict(videos[0], frames=list(range(predictor.batch_size)))
    started = time.perf_counter()
    for video in videos:
        labels = predictor.predict(video, frames=list(range(FRAMES)), keypoint_threshold=-1e9)
        if [len(frame.instances) for frame in labels] != [1] * FRAMES:
            sys.exit(f"SLEAP did not place one animal in each frame of {video}.")
    print(json.dumps((time.perf_counter() - started) / FRAMES))


if __name__ == "__main__":
    main()
