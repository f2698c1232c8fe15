"""One test of whether two groups' postures differ at all, and a map of where on the body.

The statistic is the strongest of all features, each handicapped by its share of the test. Its
distribution over the design's relabelings gives the test's p, and corrects each feature's too.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ethosplat.compare.relabeling import Relabeling
from ethosplat.compare.shape_features import FEATURES, FLOORS, SHARES
from ethosplat.compare.shape_offsets import Summary, lasting_offsets, summarize
from ethosplat.compare.shape_words import describe, region_at
from ethosplat.kinematics.shapes import Shapes
from ethosplat.kinematics.tube import ANGLES, AROUND, STATIONS, unit
from ethosplat.project.plan import Plan

MARKED = 0.05  # a place's p, corrected for the whole body, up to which it is marked
_MOVED = 0.25  # of the most that skin differs under a feature, from which it speaks of a place


@dataclass(frozen=True)
class ShapeDifference:
    """The second group's body against the first's.

    Attributes
    ----------
    feature_p, feature_difference
        (FEATURES,) each one's p, corrected for all of them, and its second less its first mean.
    bodies
        (2, STATIONS, ANGLES, 3) each group's typical skin in mm, both at their common mean size.
        x is forward, y left, and z up from the floor.
    motif
        The number, from 0, of the motif that the bodies are shown in.
    """

    first: str
    second: str
    feature_p: np.ndarray
    feature_difference: np.ndarray
    bodies: np.ndarray
    motif: int

    @property
    def p(self) -> float:
        """The test's p, which allows for every place and kind of difference."""
        return float(self.feature_p.min())

    @cached_property
    def outward_mm(self) -> np.ndarray:
        """(STATIONS, ANGLES) how far the second group's skin lies outside the first's."""
        return ((self.bodies[1] - self.bodies[0]) * normals(self.bodies.mean(0))).sum(-1)

    @cached_property
    def place_p(self) -> np.ndarray:
        """(STATIONS, ANGLES) the least corrected p of the features that speak of each place."""
        found, moved = np.ones((STATIONS, ANGLES)), np.abs(self.outward_mm)
        for k in self._telling:
            covered = FEATURES[k].covers()
            covered &= moved >= _MOVED * moved[covered].max()
            found[covered] = np.minimum(found[covered], self.feature_p[k])
        return found

    @cached_property
    def _telling(self) -> list[int]:
        """The features, strongest first, but for long bends that a short one in them explains."""
        marked = [k for k, p in enumerate(self.feature_p) if p <= MARKED]
        signs = np.sign(self.feature_difference)
        return [
            k
            for k in np.argsort(self.feature_p, kind="stable").tolist()
            if not any(signs[k] == signs[j] and FEATURES[k].holds(FEATURES[j]) for j in marked)
        ]

    @property
    def description(self) -> str:
        """What is marked, in plain words. It is empty if nothing is."""
        marked = [k for k in self._telling if self.feature_p[k] <= MARKED]
        if not marked:
            return ""
        parts = describe([(FEATURES[k], self.feature_difference[k]) for k in marked])
        most = np.abs(self.outward_mm[self.place_p <= MARKED]).max()
        return (
            f"In {self.second}, against {self.first}: {'; '.join(parts)}. "
            f"The marked skin differs by up to {most:.1f} mm."
        )

    @property
    def map(self) -> pd.DataFrame:
        """A row for each place of the skin."""
        station, angle = np.indices((STATIONS, ANGLES)).reshape(2, -1)
        places = {
            f"{group}_{axis}_mm": values.ravel()
            for group, body in zip(("first", "second"), self.bodies, strict=True)
            for axis, values in zip("xyz", np.moveaxis(body, -1, 0), strict=True)
        }
        return pd.DataFrame(
            {
                "along": station / (STATIONS - 1),
                "around_deg": np.degrees(AROUND)[angle],
                "region": [region_at(own) for own in station],
                **places,
                "outward_mm": self.outward_mm.ravel(),
                "p": self.place_p.ravel(),
                "marked": self.place_p.ravel() <= MARKED,
            }
        )


def normals(skin: np.ndarray) -> np.ndarray:
    """Return the outward unit vectors of a (stations, angles, 3) skin."""
    around = np.roll(skin, -1, 1) - np.roll(skin, 1, 1)
    return unit(np.cross(np.gradient(skin, axis=0), around))


def summarize_recording(plan: Plan, name: str) -> Summary | None:
    """Read a finished recording's mean shapes, or None if it never shows a body."""
    recording = plan.recordings[name]
    motif, time_s = recording.open("behavior").read("motif"), recording.open("track").read("time_s")
    return summarize(Shapes.load(plan.project.shapes(name)), motif, time_s)


def compare_shapes(
    summaries: Mapping[str, Summary | None], design: Relabeling
) -> ShapeDifference | None:
    """Compare a design's two groups. It is None if too few of their animals show a body."""
    known = {name: own for name in design.recordings if (own := summaries[name])}
    if not known:
        return None
    offsets = lasting_offsets(known)
    if (resampled := design.resample(offsets.features)) is None:
        return None
    difference, t, freedom = resampled
    with np.errstate(invalid="ignore", divide="ignore"):
        error = np.abs(difference / t[0])
        # So the true t has the floor in its error. One that is large by chance shrinks most.
        shrink = np.nan_to_num(error / np.hypot(error, FLOORS), nan=1)
        # This is t on about the scale of z², on which a share of the test is a handicap.
        strengths = (freedom - 0.5) * np.log1p(np.nan_to_num(t * shrink, posinf=1e9) ** 2 / freedom)
    strengths += 2 * np.log(SHARES)
    strongest = np.sort(strengths.max(1))
    p = 1 - np.searchsorted(strongest, strengths[0] - 1e-6) / len(strongest)
    bodies = np.stack([offsets.body(own) for own in design.means(offsets.tubes)])
    return ShapeDifference(design.first, design.second, p, difference, bodies, offsets.motif)
