"""Making a skeleton from one animal's keypoints, whatever their names."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csgraph

from ethosplat.errors import InputError
from ethosplat.project.skins import LEAST_KEYPOINTS
from ethosplat.skinning.skeleton import Skeleton
from ethosplat.wording import listed

LEAST_SHARE = 0.2  # of the steps, on which a keypoint must be known to end a bone
_LENGTH_COST = 0.15  # A bone's length costs a tenth of what its variation does.

Bones = Sequence[Sequence[str]]


def make_skeleton(
    names: Sequence[str],
    points: np.ndarray,
    heights: np.ndarray,
    bones: Bones,
    default_bones: Bones = (),
) -> Skeleton:
    """Join keypoints by ``bones``, by ``default_bones``, or by the shortest, steadiest distances.

    ``points`` is (T, K, 3) in the body frame, NaN where unknown. The rest pose is their median
    over the steps on which the body's (T,) ``heights`` are in their lower half. The root is the
    first given bone, or else leads from the body's center into the largest branch.
    """
    shares = np.isfinite(points[..., 0]).mean(0)
    kept = _kept(names, shares, bones)
    names, points = [names[k] for k in kept], points[:, kept]
    apart = np.ma.masked_invalid(np.linalg.norm(points[:, :, None] - points[:, None], axis=-1))
    lengths = np.ma.median(apart, axis=0)
    costs = (1.5 * np.ma.median(abs(apart - lengths), axis=0) + _LENGTH_COST * lengths).filled(1e6)
    costs += 1
    for start, end in bones or default_bones:
        if start in names and end in names:
            costs[names.index(start), names.index(end)] = 0.5
    tree = csgraph.minimum_spanning_tree(costs)
    points, low = np.ma.masked_invalid(points), heights <= np.median(heights)
    shape = np.ma.median(points[low], axis=0).filled(np.ma.median(points, axis=0))

    given = [bone for bone in (bones or default_bones)[:1] if set(bone) <= set(names)]
    root = names.index(given[0][0]) if given else int(np.linalg.norm(shape, axis=1).argmin())
    order, before = csgraph.breadth_first_order(tree, root, directed=False)
    sizes = np.ones(len(names))
    for k in order[:0:-1]:
        sizes[before[k]] += sizes[k]
    largest = max(np.flatnonzero(before == root), key=lambda k: sizes[k])
    first = names.index(given[0][1]) if given else largest
    order = [root, first, *(k for k in order[1:] if k != first)]
    rest = shape.copy()
    for k in order[1:]:
        offset = shape[k] - shape[before[k]]
        length = np.linalg.norm(offset)
        stretch = lengths.filled(length)[k, before[k]] / max(length, 1e-9)
        rest[k] = rest[before[k]] + offset * stretch
    starts = np.array([order.index(before[k]) for k in order[1:]])
    return Skeleton([names[k] for k in order], starts, rest[order])


def _kept(names: Sequence[str], shares: np.ndarray, bones: Bones) -> list[int]:
    """Choose the keypoints to use, or say what is lacking."""
    wanted = list(dict.fromkeys(name for bone in bones for name in bone))
    usual = [k for k, share in enumerate(shares) if share >= LEAST_SHARE]
    rare = [name for k, name in enumerate(names) if k not in usual]
    seldom = f"known on under {LEAST_SHARE:.0%} of the steps"
    if lacking := [name for name in wanted if name in rare]:
        raise InputError(f"`skinning.bones` needs {listed(lacking)}, {seldom}. Leave those out.")
    kept = [names.index(name) for name in wanted] or usual
    if len(kept) < LEAST_KEYPOINTS:
        raise InputError(
            f"A skeleton needs {LEAST_KEYPOINTS} keypoints, and there are {len(kept)}, apart from "
            f"{listed(rare)}, {seldom}. Mend its keypoints."
        )
    return kept
