"""Everything that the published recipe does for one step, in plain PyTorch at full precision."""

import time

import timm
import torch
import transformers
from support import dense
from torch.nn import functional

from ethosplat.carve.views import Views
from ethosplat.pretrained import RESNET
from ethosplat.project.config import MasksConfig


@torch.no_grad()
def seconds_per_step(views: Views, voxel_mm: float) -> dict[str, float]:
    """Time each part on one step's views, after a warm-up.

    Decoding, rendering the 32 views and writing results are left out, in the recipe's favor.
    """
    sam = transformers.Sam2Model.from_pretrained(MasksConfig().sam2_model).eval()
    resnet = timm.create_model(f"hf-hub:{RESNET}", pretrained=True, num_classes=0).eval()
    network = dense.Network().eval()
    images = functional.interpolate(views.images[0].movedim(-1, 1) / 255, size=1024)
    point, rendered = torch.full((1, 1, 1, 2), 512.0), torch.rand(32, 3, 224, 224)
    parts = {
        "SAM2 at 1024 px": [
            lambda image=image: sam(pixel_values=image[None], input_points=point)
            for image in images
        ],
        "dense carving and network": [lambda: network(views, voxel_mm)],
        "ResNet-18 at 224 px": [lambda: resnet(rendered)],
    }
    seconds = {}
    for name, calls in parts.items():
        calls[0]()
        started = time.perf_counter()
        for call in calls:
            call()
        seconds[name] = time.perf_counter() - started
    return seconds
