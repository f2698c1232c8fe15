"""Two to four mice in one arena, and the true gaps between their skins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, combinations

import numpy as np
from scipy.spatial.distance import cdist

from ethosplat.errors import InputError
from ethosplat.synthetic.anatomy import TAIL, skin
from ethosplat.synthetic.animal import Mouse, Pose
from ethosplat.synthetic.build import COATS, Build, Coat
from ethosplat.synthetic.group_motion import group_motions

CONTACT_MM = 3.0  # skins that are this near are in contact
_COARSE_MM = 4.0  # the cell within which one vertex stands for all, in a first search


class Group:
    """Mice that chase, sniff, huddle and climb over each other, and part again, for ``seconds``.

    With ``twins``, all have the very colors of the first.

    Attributes
    ----------
    mice
        Each is a `Mouse`, which can also be filmed alone in the same poses.
    social_bouts
        For each mouse, its bouts of `encounters.SOCIAL_BEHAVIORS`.
    """

    def __init__(
        self,
        builds: Sequence[Build],
        coats: Sequence[Coat],
        seconds: float,
        rng: np.random.Generator,
        twins: bool = False,
    ) -> None:
        if not 2 <= len(builds) == len(coats) <= 4:
            raise InputError(
                f"A group has 2 to 4 mice, not {len(builds)} builds and {len(coats)} coats. "
                "Give one build and one coat for each."
            )
        moves, *furs = rng.spawn(1 + len(builds))
        motions = group_motions(builds, seconds, moves)
        self.seconds, self.social_bouts = seconds, [motion.social_bouts for motion in motions]
        self.mice = [
            Mouse(build, coat, seconds, fur, motion=motion)
            for build, coat, fur, motion in zip(builds, coats, furs, motions, strict=True)
        ]
        if twins:
            for mouse in self.mice:
                mouse.colors = self.mice[0].colors

    @classmethod
    def numbered(
        cls,
        count: int,
        seconds: float,
        seed: int = 0,
        coats: Sequence[str] | None = None,
        builds: Sequence[Build] | None = None,
        twins: bool = False,
    ) -> Group:
        """Make the group ``seed``. Unless told, all share one coat and one build, which it picks.

        ``coats`` names one of `build.COATS` for each animal.
        """
        rng = np.random.default_rng([3, seed, count])
        shared = Build.random(rng)
        coats = coats or [list(COATS)[seed % len(COATS)]] * count
        return cls(builds or [shared] * count, [COATS[c] for c in coats], seconds, rng, twins)

    @classmethod
    def of_cohort(cls, indexes: Sequence[int], seconds: float, seed: int = 0) -> Group:
        """Put together the very animals that `Mouse.numbered` makes."""
        lone = [Mouse.numbered(index, 0, seed) for index in indexes]
        rng = np.random.default_rng([4, seed, *indexes])
        group = cls([mouse.build for mouse in lone], [COATS["black"]] * len(lone), seconds, rng)
        for mouse, alone in zip(group.mice, lone, strict=True):
            mouse.colors = alone.colors
        return group

    def poses(self, time_s: float) -> list[Pose]:
        """Pose every animal. Step n of a recording is at ``n / fps``."""
        return [mouse.pose(time_s) for mouse in self.mice]

    def social(self, time_s: float) -> list[str]:
        """Return each animal's social behavior, which is empty while it has none."""
        return [
            next((bout.behavior for bout in bouts if bout.start <= time_s < bout.stop), "")
            for bouts in self.social_bouts
        ]


def merged(poses: Sequence[Pose]) -> Pose:
    """Return the first pose with the meshes of all, so that they hide each other when drawn."""
    firsts = accumulate((len(pose.vertices) for pose in poses[:-1]), initial=0)
    return replace(
        poses[0],
        vertices=np.concatenate([pose.vertices for pose in poses]),
        normals=np.concatenate([pose.normals for pose in poses]),
        colors=np.concatenate([pose.colors for pose in poses]),
        faces=np.concatenate([pose.faces + k for k, pose in zip(firsts, poses, strict=True)]),
    )


def surface_gaps(poses: Sequence[Pose], tails: bool = False) -> np.ndarray:
    """Return the (N, N) least distances between skins in mm, with infinity on the diagonal.

    Where one skin presses into another, the gap is negative: minus the depth.
    """
    gaps = np.full((len(poses), len(poses)), np.inf)
    for (i, a), (j, b) in combinations(enumerate(poses), 2):
        gaps[i, j] = gaps[j, i] = _gap(a, b, tails)
    return gaps


def _gap(a: Pose, b: Pose, tails: bool) -> float:
    kept, coarse, cells = _patches(tails)
    rough = cdist(a.vertices[coarse], b.vertices[coarse])
    reach = rough.min() + _COARSE_MM
    near_a, near_b = (kept[(rough.min(axis) < reach)[cells]] for axis in (1, 0))
    distances = cdist(a.vertices[near_a], b.vertices[near_b])
    gap = distances.min()
    if gap > 1:  # skins that cross have vertices nearer than this
        return float(gap)
    for one, mine, other, theirs, table in (
        (a, near_a, b, near_b, distances),
        (b, near_b, a, near_a, distances.T),
    ):
        closest, depth = theirs[table.argmin(1)], table.min(1)
        outward = ((one.vertices[mine] - other.vertices[closest]) * other.normals[closest]).sum(1)
        gap = -depth[outward < -0.9 * depth].max(initial=-gap)
    return float(gap)


@cache
def _patches(tails: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the vertices that count, one of them for each small patch, and the patch of each."""
    rest = skin()
    kept = np.flatnonzero(tails | (rest.weights[:, TAIL].sum(1) < 0.5))
    grid = np.floor(rest.vertices[kept] / _COARSE_MM)
    _, first, cells = np.unique(grid, axis=0, return_index=True, return_inverse=True)
    return kept, kept[first], cells
