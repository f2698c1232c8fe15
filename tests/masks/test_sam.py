"""Our SAM2 against that of transformers, on a small network with random weights."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from ethosplat.errors import InputError
from ethosplat.masks import sam_encoder
from ethosplat.masks.sam import Sam2Predictor, _pixels
from ethosplat.project.config import MasksConfig
from ethosplat.project.paths import Project

SIZE = 256
CONFIG = MasksConfig(sam2_model="weights", sam2_size=SIZE)


@pytest.mark.slow
def test_a_batch_of_crops_gets_the_masks_and_ratings_that_transformers_gives(tmp_path, monkeypatch):
    """Its windows need padding, one block attends everywhere, and three pool their queries."""
    from transformers import Sam2Config, Sam2HieraDetConfig, Sam2Model

    widths = [8, 16, 32, 64]
    backbone = {"hidden_size": 8, "embed_dim_per_stage": widths, "blocks_per_stage": [1, 2, 3, 2]}
    vision = {
        "backbone_config": Sam2HieraDetConfig(**backbone, global_attention_blocks=[5]),
        "backbone_channel_list": widths[::-1],
        "backbone_feature_sizes": [[SIZE // k] * 2 for k in (4, 8, 16)],
    }
    torch.manual_seed(0)
    model = Sam2Model(Sam2Config(vision_config=vision, prompt_encoder_config={"image_size": SIZE}))
    for own in model.eval().requires_grad_(False).parameters():
        own += torch.randn_like(own) * (own[0].numel() ** -0.5 if own.ndim > 1 else 0.2)
    model.save_pretrained(tmp_path / "weights")
    monkeypatch.setattr(sam_encoder, "low_precision", lambda device: nullcontext())
    sam = Sam2Predictor(Project(tmp_path), CONFIG, torch.device("cpu"))

    rng = np.random.default_rng(0)
    crops = rng.integers(256, size=(2, SIZE, SIZE, 3), dtype=np.uint8)
    points, labels = rng.random((2, 4, 2), np.float32), np.array([[2, 3, 1, 0], [1, 1, 0, 1]])
    for crop, encoding in zip(crops, sam._encode([*crops]), strict=True):
        wanted = model(
            _pixels(crop, SIZE).permute(2, 0, 1)[None],
            torch.tensor(points[None] * SIZE),
            torch.tensor(labels[None]),
        )
        masks, ratings = sam._decode(encoding, SIZE // 4, points, labels)
        assert 0.1 < masks.mean() < 0.9
        assert (masks != (wanted.pred_masks[0] > 0).numpy()).mean() < 1e-4
        assert ratings == pytest.approx(wanted.iou_scores[0].numpy(), abs=1e-4)


@pytest.mark.parametrize("config", ["{", "{}", '{"vision_config": {"backbone_config": {}}}'])
def test_damaged_weights_are_refused_with_advice(tmp_path, config):
    (folder := tmp_path / "weights").mkdir()
    (folder / "config.json").write_text(config)
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"Cannot load SAM2.*ethosplat prepare"):
        Sam2Predictor(Project(tmp_path), CONFIG, torch.device("cpu"))
