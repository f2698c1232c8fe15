"""What the page is told of a recording together with the other animals of its group."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.members import MEMBER_COLORS, Members
from ethosplat.report.viewer.contents import ViewerData
from ethosplat.report.viewer.packing import pack_table
from ethosplat.store.arrays import is_finished

_CONFIDENCE_UNIT = 1e-3  # It is rounded down to this, so that no doubt looks like certainty.


class GroupData(ViewerData):
    """`ViewerData`, with a ``group`` in the overview and ``partners`` in a step, if it has any."""

    def __init__(self, footage: CropViews) -> None:
        super().__init__(footage)
        self.members = Members(footage)
        self._partners = {
            name: ViewerData(own, optional=()) for name, own in self.members.partners.items()
        }

    def overview(self, marked: Sequence[int] = ()) -> dict[str, Any]:
        """Add the members, the doubtful stretches, and each row's confidence and contacts."""
        recording, overview = self._recording, super().overview(marked)
        if not recording.members:
            return overview
        identities = recording.open("identities").attributes
        members = [
            {"name": name, "color": color, "named": named, "finished": name in self.members.footage}
            for name, color, named in zip(
                recording.members, MEMBER_COLORS, identities["named"], strict=False
            )
        ]
        confidence = np.nan_to_num(self._track.read("identity_confidence")).astype(float)
        columns, partners = [np.floor(confidence / _CONFIDENCE_UNIT) * _CONFIDENCE_UNIT], []
        if is_finished(recording.store("social")):
            social = recording.open("social")
            partners = social.attributes["partners"]
            columns += [*(social.read("contact") == 1).T]
        group = {
            "members": members,
            "own": recording.members.index(recording.name),
            "clickStep": identities["click_step"],
            "doubts": identities["doubts"],
            "touchable": partners,
            "timeline": pack_table(
                np.column_stack(columns), [_CONFIDENCE_UNIT] + [1] * len(partners)
            ),
        }
        slots = max(data.slots for data in (self, *self._partners.values()))
        return overview | {"group": group, "slots": slots}

    def step(self, row: int, fine: bool) -> dict[str, Any]:
        """Add each finished partner's `body`, by name."""
        partners = {name: data.body(row, fine) for name, data in self._partners.items()}
        return super().step(row, fine) | ({"partners": partners} if partners else {})
