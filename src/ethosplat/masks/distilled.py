"""The segmenters that rest on two small networks, which learned from SAM2 on a rig's keyframes."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch

from ethosplat.carve.agreement import CropCameras, ViewConsistency, check_views, views_needed
from ethosplat.carve.scale import Scale
from ethosplat.compute import float_precision, precision
from ethosplat.masks.arena import EmptyArena
from ethosplat.masks.crops import cut_views, encode
from ethosplat.masks.foreground import ChangeDetector
from ethosplat.masks.keyframes import make_training_set
from ethosplat.masks.networks import new_locator, new_segmenter
from ethosplat.masks.prompting import project_hull
from ethosplat.masks.refiner import RIG_CHANNELS
from ethosplat.masks.sam import Sam2Predictor, Sam2Tracker, prompt_from
from ethosplat.masks.segmenter import AimedStep, Detections, MaskedCrops, Segmenter
from ethosplat.masks.steadying import steadied
from ethosplat.masks.tail import NO_TRACE, trace_tail
from ethosplat.masks.training import train_networks
from ethosplat.networks import dump_state, load_state
from ethosplat.project.config import Config
from ethosplat.project.plan import Recording
from ethosplat.rig.pinhole import ANIMAL, HIDDEN, UNSEEN
from ethosplat.sampling import NEIGHBORS, TRACKER_WINDOW
from ethosplat.store.weights import load_weights
from ethosplat.track import motion
from ethosplat.video.reader import Frame

_REFLECTIONS = 2  # candidates in each view, beyond one for each animal
_MIN_PEAK = 0.08  # of the locator's probability
_PEAK_REACH = 5  # thumbnail pixels around a peak, which give its centroid
_THRESHOLD = -0.4  # logit. What one mask misses is carved away, but others carve off its excess.
# A model's embedding and classifier know only splats like those that they learned from. So its
# file says how it masks: from which inputs, and steadied by how many steps.
_METHOD = {"channels": RIG_CHANNELS, "neighbors": NEIGHBORS, "traces_tail": True}
_FORMAT_1 = {"channels": 3, "neighbors": 0, "traces_tail": False}
_GPU_BATCH = 4  # steps, whose frames wait in memory. One alone leaves a GPU idle.
_MIN_SEEN = 0.5  # of a crop inside the sensor, for SAM2 to be asked about it
_MAX_VOLUME = 2.5  # times the rig's animal's. A larger hull holds a hand, and prompts nothing.


class DistilledSegmenter(Segmenter):
    """``distilled``: a locator searches thumbnails, a U-Net masks crops, and SAM2 repairs a few."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        arrays, info = load_weights(self.file)
        method = _FORMAT_1 | info
        self.neighbors, self.traces_tail = method["neighbors"], bool(method["traces_tail"])
        self._sees_arena = method["channels"] == RIG_CHANNELS
        locator, unet = new_locator(), new_segmenter(method["channels"])
        load_state(torch.nn.ModuleDict({"locator": locator, "segmenter": unet}), arrays, self.file)
        self._locator, self._unet = locator.frozen(self.device), unet.frozen(self.device)
        self._arena = EmptyArena(self, fine=self._sees_arena or self.traces_tail)
        self._changes = ChangeDetector(self, self._arena)
        self.batch = _GPU_BATCH if self.device.type == "cuda" else 1

    @staticmethod
    def train(
        recordings: Sequence[Recording], config: Config, device: torch.device, threads: int
    ) -> tuple[Scale, dict[str, np.ndarray], dict[str, Any]]:
        """Let SAM2 mask the keyframes, and train both networks on them."""
        keyframes, scale, width = make_training_set(recordings, config, device, threads)
        networks = train_networks(keyframes, config.masks.iterations, config.model.seed, device)
        info = {"thumbnail_width": width} | _METHOD
        return scale, dump_state(torch.nn.ModuleDict(networks)), info

    def find(self, thumbnails: Sequence[np.ndarray]) -> np.ndarray:
        """Return the peaks of the locator's heatmaps."""
        sizes = self.thumbnail_sizes
        batch = np.zeros((len(sizes), *np.max(sizes, axis=0)[::-1], 3), np.uint8)
        for image, thumbnail, (width, height) in zip(batch, thumbnails, sizes, strict=True):
            image[:height, :width] = thumbnail
        heat = self._locator.predict(batch).sigmoid().cpu().numpy()
        count = max(len(self.recording.members), 1) + _REFLECTIONS
        peaks = np.stack(
            [_peaks(h[: s[1], : s[0]], count) for h, s in zip(heat, sizes, strict=True)]
        )
        for found, camera, size in zip(peaks, self.cameras, sizes, strict=True):
            found[:, :2] = motion.full_pixels(camera, found[:, :2], size[::-1])
        return peaks

    def segment(self, step: int, frames: Sequence[Frame], crop_cameras: CropCameras) -> MaskedCrops:
        """Run the U-Net on each crop."""
        return self._segment([AimedStep(step, frames, crop_cameras)])[0]

    def segment_steps(self, steps: Sequence[AimedStep]) -> list[MaskedCrops]:
        """Run the U-Net on several steps' crops at once."""
        return self._segment(steps) if len(steps) > 1 else super().segment_steps(steps)

    def _segment(self, steps: Sequence[AimedStep]) -> list[MaskedCrops]:
        cuts = [cut_views(frames, self.cameras, aimed, self.size) for _, frames, aimed in steps]
        inputs = [
            self._arena.beside(step, aimed, crops, inside) if self._sees_arena else crops
            for (step, _, aimed), (crops, inside) in zip(steps, cuts, strict=True)
        ]
        found = self._unet.predict(np.concatenate(inputs) if inputs[1:] else inputs[0])
        logits = np.split(found.cpu().numpy() - _THRESHOLD, len(steps))
        return [
            MaskedCrops(step, aimed, crops, encode(own > 0, inside), frames=frames, logits=own)
            for (step, frames, aimed), (crops, inside), own in zip(steps, cuts, logits, strict=True)
        ]

    def track(self, stream: Iterator[MaskedCrops]) -> Iterator[MaskedCrops]:
        """Steady each mask with its neighbors."""
        return steadied(stream, self.neighbors) if self.neighbors else stream

    def choose(self, step: int, detections: Detections) -> np.ndarray:
        """Of several points, prefer one that moves, since a new object may pass for the animal."""
        points = [location.point for location in self.locate(detections)]
        return self._changes.first_moving(step, detections, points) if points[1:] else points[0]

    def foreground(self, step: int, detections: Detections, near: np.ndarray) -> list[np.ndarray]:
        """Compare with the empty arena, since the locator overlooks a coat that is new to it."""
        return self._changes.foreground(step, detections, near)

    def trace_tail(
        self, masked: MaskedCrops, used: np.ndarray, body: np.ndarray, world_to_floor: np.ndarray
    ) -> np.ndarray:
        """Follow a thin line away from the body, in the views that have an empty arena."""
        arenas = {
            k: (own.fine, own.factor)
            for k, own in enumerate(self._arena.at(masked.step))
            if own and used[k]
        }
        if len(arenas) < 2:
            return NO_TRACE
        frames, cameras = [masked.frames[k] for k in arenas], [self.cameras[k] for k in arenas]
        masks = masked.masks
        if masked.others is not None:
            masks = np.where(masked.others & (masks != UNSEEN), HIDDEN, masks)
        seen = [*arenas.values()], masks[[*arenas]], masked.crop_cameras
        return trace_tail(frames, cameras, *seen, body, world_to_floor)

    def repair(
        self, masked: MaskedCrops, consistency: ViewConsistency, corrected: Collection[int]
    ) -> ViewConsistency:
        """Prompt SAM2 with the others' hull, and put its mask in if the views then accept it."""
        budget, crop_cameras = self.config.sam2_budget, masked.crop_cameras
        # The budget is per thousand steps, and falls on evenly spaced ones.
        needed = views_needed(len(self.cameras))
        if masked.step * budget % 1000 >= budget or consistency.used.sum() < needed:
            return consistency
        seen = (masked.masks != UNSEEN).mean((1, 2)) > _MIN_SEEN
        outvoted = [k for k in np.flatnonzero(~consistency.used & seen) if k not in corrected]
        volume = np.count_nonzero(consistency.occupied) * crop_cameras.voxel_mm**3
        if not outvoted or volume >= _MAX_VOLUME * self.scale.volume_mm3:
            return consistency
        view = outvoted[0]
        crop, inside = masked.crops[view], masked.masks[view] != UNSEEN
        hull = project_hull(consistency.occupied, crop_cameras, self.size)[view] & inside
        if not hull.any():
            return consistency
        options, ratings = self._sam.predict(self._sam.encode(crop), self.size, *prompt_from(hull))
        trial = masked.masks.copy()
        trial[view] = encode(options[ratings.argmax()], inside)
        if masked.others is not None:  # SAM2 may take in a partner, and cannot see behind one.
            theirs = masked.others[view] & (trial[view] == ANIMAL)
            trial[view, theirs | (masked.masks[view] == HIDDEN)] = HIDDEN
        if (second := check_views(trial, crop_cameras)).used.sum() <= consistency.used.sum():
            return consistency
        masked.masks[view] = trial[view]
        return second

    def precisions(self) -> list[str]:
        """Count SAM2's too, if it has been asked about a mask."""
        repairs = [float_precision(self.device)] * ("_sam" in vars(self))
        return sorted({precision(self.device), *repairs})

    @cached_property
    def _sam(self) -> Sam2Predictor:
        return Sam2Predictor(self.recording.project, self.config, self.device)


class Sam2Segmenter(DistilledSegmenter):
    """``sam2``: the networks still find the animal, and their masks prompt the video tracker."""

    window = TRACKER_WINDOW
    repair = Segmenter.repair  # The masks are SAM2's already.

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.neighbors = 0  # The tracker has a memory of its own.

    def precisions(self) -> list[str]:
        """Count the tracker's too."""
        return sorted({precision(self.device), float_precision(self.device)})

    def track(self, stream: Iterator[MaskedCrops]) -> Iterator[MaskedCrops]:
        """Replace each mask with the tracker's."""
        tracker = Sam2Tracker(self.recording.project, self.config, self.device)
        for masked in stream:
            if masked.step % self.window == 0:
                tracker.restart()
            masks = masked.masks.copy()
            for view, (crop, mask) in enumerate(zip(masked.crops, masks, strict=True)):
                if (inside := mask != UNSEEN).any():
                    mask[:] = encode(tracker.track(view, crop, mask == ANIMAL), inside)
            yield masked._replace(masks=masks)


def _peaks(heat: np.ndarray, count: int) -> np.ndarray:
    """Return the highest peaks as rows of x, y and height, padded with NaN, NaN, 0."""
    heat = heat.copy()
    peaks = np.tile([np.nan, np.nan, 0], (count, 1))
    for peak in peaks:
        _, height, _, (x, y) = cv2.minMaxLoc(heat)
        if height < _MIN_PEAK:
            break
        left, top = max(x - _PEAK_REACH, 0), max(y - _PEAK_REACH, 0)
        around = heat[top : y + _PEAK_REACH + 1, left : x + _PEAK_REACH + 1]
        sums = cv2.moments(around**2)
        peak[:] = left + sums["m10"] / sums["m00"], top + sums["m01"] / sums["m00"], height
        around[:] = 0
    return peaks
