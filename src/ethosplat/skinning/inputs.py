"""What a recording's stores say of its animal, in the floor frame."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ethosplat.rig import pinhole
from ethosplat.store.arrays import Store

_POINTS = 8192  # labeled in each step
# How far points lie from the surface, in half body lengths, and their shares.
_SPREADS = {0.025: 0.45, 0.07: 0.3, 0.2: 0.15, 0.6: 0.1}
_NEAR = 0.06  # half body lengths within which a Gaussian gives a vertex its color
_FAINT_SHARE = 0.3  # of a step's Gaussians, the faintest, which are not taken for its surface


class SkinInputs:
    """The masks, track, splats and keypoints in the folder ``results/RECORDING``."""

    def __init__(self, folder: Path) -> None:
        self.masks, self.track, self.splats, self.keypoints = (
            Store(folder / f"{name}.zarr") for name in ("masks", "track", "splats", "keypoints")
        )
        self.names: list[str] = self.keypoints.attributes["keypoint_names"]
        self.to_floor = np.array(self.track.attributes["world_to_floor"])
        self.unit_mm: float = self.masks.attributes["extent_mm"] / 3.5
        """About half the body's length."""

    @cached_property
    def frames(self) -> np.ndarray:
        """(T, 4, 4) from the body frame, NaN on invalid steps."""
        valid = self.track.read("valid")[:, None, None]
        return np.where(valid, self.to_floor @ self.track.read("body_to_world"), np.nan)

    def points(self, names: Sequence[str]) -> np.ndarray:
        """Return some keypoints as (T, K, 3), NaN where unknown and on invalid steps."""
        points = self.keypoints.read("keypoints")[:, [*map(self.names.index, names)]]
        points[~self.track.read("valid")] = np.nan
        return transform_points(self.to_floor, points)

    def hidden_shares(self, rows: np.ndarray) -> np.ndarray:
        """Return the share of each row's masks that another animal may hide."""
        counts = np.array(
            [
                np.bincount(self.masks.read("mask", slice(row, row + 1)).ravel(), minlength=4)
                for row in rows
            ]
        )
        hidden = counts[:, pinhole.HIDDEN]
        return hidden / (hidden + counts[:, pinhole.ANIMAL]).clip(1)

    def labels(
        self, rows: np.ndarray, roots: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scatter (rows, N, 3) points around the splats, and ask the masks which are inside.

        The views vote as on the hull's voxels, with masks that are not grown. Some points lie
        around other steps' splats, carried over by the root bone's (rows, 3, 4) transforms.
        Without those, a tail that follows no bone would be learned wherever it has been.
        """
        surfaces = [rng.choice(centers, _POINTS // 2) for centers, _ in self._surfaces(rows)]
        pool = ((surfaces - roots[:, None, :, 3]) @ roots[..., :3]).reshape(-1, 3)
        points, inside = [], []
        for row, own, root in zip(rows, surfaces, roots, strict=True):
            centers = np.concatenate([own, transform_points(root, rng.choice(pool, _POINTS // 2))])
            spreads = rng.choice(list(_SPREADS), (_POINTS, 1), p=list(_SPREADS.values()))
            points.append(rng.normal(centers, spreads * self.unit_mm))
            used, masks, viewmats, intrinsics = (
                self.masks.read(name, slice(row, row + 1))[0]
                for name in ("view_used", "mask", "viewmat", "intrinsics")
            )
            viewmats = viewmats[used] @ np.linalg.inv(self.to_floor)
            pixels = np.floor(pinhole.project(viewmats, intrinsics[used], points[-1]))
            # Beyond its crop, which holds the whole animal, a view sees background.
            masks = np.pad(masks[used], ((0, 0), (1, 1), (1, 1)))
            x, y = (pixels + 1).clip(0, masks.shape[1] - 1).astype(int).transpose(2, 0, 1)
            votes = masks[np.arange(len(masks))[:, None], y, x]
            enough = (votes & pinhole.ANIMAL).sum(0) >= max(2, len(masks) / 2)  # or HIDDEN
            inside.append(enough & (votes != pinhole.BACKGROUND).all(0))
        return np.array(points, np.float32), np.array(inside)

    def colors(self, rows: np.ndarray, vertices: np.ndarray) -> np.ndarray:
        """Give each of (rows, V, 3) posed vertices the median color of its nearest Gaussians."""
        seen = []
        for own, (centers, colors) in zip(vertices, self._surfaces(rows), strict=True):
            gaps, nearest = KDTree(centers).query(own, 3)
            seen.append(np.column_stack([colors[nearest].mean(1), gaps[:, 0]]))
        colors, gaps = np.split(np.array(seen), [3], axis=-1)
        # Where the mesh misses the splats, another part's color would be taken.
        near = gaps <= np.maximum(_NEAR * self.unit_mm, np.quantile(gaps, 0.25, axis=0))
        return np.nanmedian(np.where(near, colors, np.nan), axis=0).clip(0, 1).astype(np.float32)

    def _surfaces(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the centers and colors of each step's more opaque Gaussians."""
        for row in rows:
            means, opacities, colors = (
                self.splats.read(name, slice(row, row + 1))[0].astype(float)
                for name in ("means", "opacities", "colors")
            )
            solid = opacities >= np.nanquantile(opacities, _FAINT_SHARE)
            yield transform_points(self.frames[row], means[solid]), colors[solid]


def transform_points(matrices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply (..., 4, 4) matrices to (..., N, 3) points."""
    return points @ matrices[..., :3, :3].swapaxes(-1, -2) + matrices[..., None, :3, 3]
