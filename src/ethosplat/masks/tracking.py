"""``masks.method: sam2``: SAM2's video tracker masks every crop."""

from collections.abc import Iterator

from ethosplat.masks.crops import encode
from ethosplat.masks.distilled import DistilledSegmenter
from ethosplat.masks.sam import Sam2Tracker
from ethosplat.masks.segmenter import MaskedCrops, Segmenter
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.sampling import TRACKER_WINDOW


class Sam2Segmenter(DistilledSegmenter):
    """The distilled networks still find the animal, and their masks prompt the tracker."""

    window = TRACKER_WINDOW
    repair = Segmenter.repair  # The masks are SAM2's already.

    def track(self, stream: Iterator[MaskedCrops]) -> Iterator[MaskedCrops]:
        """Replace each mask with the tracker's."""
        tracker = Sam2Tracker(self.recording.project, self.config, self.device)
        for masked in stream:
            if masked.step % self.window == 0:
                tracker.restart()
            for view, (crop, mask) in enumerate(zip(masked.crops, masked.masks, strict=True)):
                if (inside := mask != UNSEEN).any():
                    mask[:] = encode(tracker.track(view, crop, mask == ANIMAL), inside)
            yield masked
