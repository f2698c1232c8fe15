"""SAM2, at a chosen input size: prompted on single crops, or tracking through a window."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.nn import functional

from ethosplat import pretrained
from ethosplat.compute import low_precision
from ethosplat.errors import InputError
from ethosplat.masks.sam_decoder import Decoder
from ethosplat.masks.sam_encoder import Encoder, Encoding
from ethosplat.project.config import MasksConfig
from ethosplat.project.paths import Project
from ethosplat.side_by_side import for_each
from ethosplat.store.files import read_json

# ImageNet's statistics, with which SAM2 was trained.
_MEAN = np.array([0.485, 0.456, 0.406])
_STD = np.array([0.229, 0.224, 0.225])
_LEVELS = ((np.arange(256)[:, None, None] / 255 - _MEAN) / _STD).astype(np.float32)
# SAM2's labels for the points of a prompt.
_NEGATIVE = 0
_POSITIVE = 1
_CORNERS = (2, 3)  # a box's top left and bottom right


class Sam2Predictor:
    """Answers prompts on square crops. Prompts are in shares of the crop's side, 0 to 1."""

    def __init__(self, project: Project, config: MasksConfig, device: torch.device) -> None:
        self.size, self.device = config.sam2_size, device
        with _opened(project, config) as folder:
            backbone = read_json(folder / "config.json")["vision_config"]["backbone_config"]
            weights = load_file(folder / "model.safetensors")
            self._encoder = Encoder(weights, backbone, self.size, device)
            self._decoder = Decoder(weights, self.size, device)

    def encode(self, rgb: np.ndarray) -> Encoding:
        """Encode a crop. This is the costly part; any number of prompts can follow."""
        return self._encode([rgb])[0]

    def encode_each(self, crops: Sequence[np.ndarray]) -> list[Encoding]:
        """Encode several: side by side on a CPU, and as one batch on a GPU."""
        if self.device.type == "cpu" or not crops:
            return for_each(self.encode, crops)
        return self._encode(crops)

    @torch.inference_mode()
    def _encode(self, crops: Sequence[np.ndarray]) -> list[Encoding]:
        return self._encoder(torch.stack([_pixels(c, self.size) for c in crops]).to(self.device))

    def predict(
        self,
        encoding: Encoding,
        size: int,
        positive: ArrayLike = (),
        box: ArrayLike | None = None,
        negative: ArrayLike = (),
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return three masks (3, size, size) for one prompt, and SAM2's rating of each.

        The prompt is any number of (N, 2) points on the thing and off it, and a box (4,) or none.
        """
        groups = [np.reshape(points, (-1, 2)) for points in (positive, negative)]
        labels = np.repeat([_POSITIVE, _NEGATIVE], [len(points) for points in groups])
        if box is not None:
            groups.insert(0, np.reshape(box, (2, 2)))
            labels = np.concatenate([_CORNERS, labels])
        masks, ratings = self._decode(encoding, size, np.concatenate(groups)[None], labels[None])
        return masks[0], ratings[0]

    def predict_each(
        self, encoding: Encoding, size: int, points: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take each of (P, 2) points as a prompt: (P, 3, size, size) masks, and (P, 3) ratings."""
        return self._decode(encoding, size, points[:, None], np.full((len(points), 1), _POSITIVE))

    @torch.inference_mode()
    def _decode(
        self, encoding: Encoding, size: int, points: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Answer P prompts of N points each: (P, N, 2), labeled by (P, N)."""
        logits, ratings = self._decoder(
            encoding,
            torch.tensor(points, dtype=torch.float32, device=self.device),
            torch.tensor(labels, dtype=torch.int64, device=self.device),
        )
        return _masks(logits, size), ratings.cpu().numpy()


class Sam2Tracker:
    """SAM2's video tracker on the crops of several cameras."""

    def __init__(self, project: Project, config: MasksConfig, device: torch.device) -> None:
        self.size, self.device = config.sam2_size, device
        self.model = _video_model(project, config, device)
        self._sessions: dict[int, Any] = {}

    def restart(self) -> None:
        """Forget everything, which bounds both memory and drift."""
        self._sessions.clear()

    def track(self, view: int, rgb: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """Return the mask of a view's next crop. After a restart, SAM2 redraws ``guess``."""
        if view not in self._sessions:
            if not guess.any():
                return guess
            point, box = prompt_from(guess)
            corners_and_point = np.concatenate([box, point]).reshape(1, 1, 3, 2) * self.size
            prompt = {
                "point_coords": torch.tensor(corners_and_point, dtype=torch.float32),
                "point_labels": torch.tensor([[[*_CORNERS, _POSITIVE]]], dtype=torch.int32),
            }
            self._open(view).add_point_inputs(0, 0, prompt)
        return self.follow(view, rgb, len(rgb))

    def begin(self, view: int, rgb: np.ndarray, mask: np.ndarray) -> None:
        """Start a view from a crop and its mask, which SAM2 remembers as it is."""
        resized = cv2.resize(mask.astype(np.float32), (self.size, self.size)) >= 0.5
        self._open(view).add_mask_inputs(0, 0, torch.from_numpy(resized)[None, None])
        self.follow(view, rgb, len(mask))

    @torch.inference_mode()
    def follow(self, view: int, rgb: np.ndarray, size: int) -> np.ndarray:
        """Return the mask (size, size) of the next crop of a view that has begun."""
        frame = _pixels(rgb, self.size).permute(2, 0, 1)[None]
        with low_precision(self.device):
            answer = self.model(self._sessions[view], frame=frame)
        return _masks(answer.pred_masks, size)[0, 0]

    def _open(self, view: int) -> Any:
        """Start a view's session, with one object that awaits its prompt."""
        from transformers import Sam2VideoInferenceSession

        session = self._sessions[view] = Sam2VideoInferenceSession(
            inference_device=self.device, inference_state_device=self.device, dtype=torch.float32
        )
        session.obj_id_to_idx(1)
        session.obj_with_new_inputs = [1]
        return session


def prompt_from(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the deepest point (2,) of a boolean mask that is not empty, and its box (4,)."""
    image = mask.astype(np.uint8)
    deepest = cv2.minMaxLoc(cv2.distanceTransform(image, cv2.DIST_L2, 3))[3]
    x, y, width, height = cv2.boundingRect(image)
    point, box = np.array(deepest) + 0.5, np.array([x, y, x + width, y + height])
    return point / len(mask), box / len(mask)


def _video_model(project: Project, settings: MasksConfig, device: torch.device) -> Any:
    import transformers  # It takes seconds, and most jobs never track.

    kind: Any = transformers.Sam2VideoModel
    size = settings.sam2_size
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with _opened(project, settings) as folder:
        config = kind.config_class.from_pretrained(folder)
        config.image_size = config.prompt_encoder_config.image_size = size
        config.vision_config.backbone_feature_sizes = [[size // k] * 2 for k in (4, 8, 16)]
        config.memory_attention_rope_feat_sizes = [size // 16] * 2
        return kind.from_pretrained(folder, config=config).to(device).eval()


@contextmanager
def _opened(project: Project, settings: MasksConfig) -> Iterator[Path]:
    """Give the folder of SAM2's weights, and explain any failure to read them."""
    folder = pretrained.folder(settings.sam2_model, project.root)
    try:
        yield folder
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        finding = f"it lacks {error}." if isinstance(error, KeyError) else error
        raise InputError(
            f"Cannot load SAM2 from {folder}: {finding} Delete it and run `ethosplat prepare`, or "
            "correct `masks.sam2_model` in config/config.yaml."
        ) from error


def _pixels(rgb: np.ndarray, size: int) -> torch.Tensor:
    """Return SAM2's input, (size, size, 3)."""
    resized = cv2.resize(rgb, (size, size), interpolation=cv2.INTER_CUBIC)
    return torch.from_numpy(cv2.LUT(resized, _LEVELS))


def _masks(logits: torch.Tensor, size: int) -> np.ndarray:
    resized = functional.interpolate(logits.float(), size=(size, size), mode="bilinear")
    return (resized > 0).cpu().numpy()
