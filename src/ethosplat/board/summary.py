"""What a person looks at to judge a calibration: a table and a picture."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D

from ethosplat.board.solving import Calibration
from ethosplat.rig.camera import Camera
from ethosplat.sampling import every_nth
from ethosplat.store.files import replacing

_INK = "#1f5f8b"
_BOARD = "#9aa3ad"
_OUTLIER = "#e0533d"
_LOW_COVERAGE = 0.4  # of an image, under which the table warns
_MOST_BOARDS = 40  # that are drawn


def table(calibration: Calibration) -> list[str]:
    """Return a line for each camera, under a header, and a warning if coverage is low."""
    names = [camera.name for camera in calibration.scene.cameras]
    width = max(map(len, [*names, "camera"]))
    errors, coverage = calibration.errors(), calibration.coverage()
    lines = [f"{'camera':{width}}  views  outliers  mean error  focal length  image covered"]
    for n, camera in enumerate(calibration.scene.cameras):
        kept = calibration.kept[n]
        outliers = 1 - kept.sum() / np.isfinite(calibration.corners[n, ..., 0]).sum()
        lines.append(
            f"{camera.name:{width}}  {kept.any(-1).sum():5}  {outliers:8.1%}  "
            f"{np.nanmean(errors[n]):7.2f} px  {camera.matrix[0, 0]:9.1f} px  {coverage[n]:13.0%}"
        )
    if mirrored := [camera.name for camera in calibration.scene.cameras if camera.mirrored]:
        lines.append(
            f"The pictures of {', '.join(mirrored)} are mirror images, and the calibration allows "
            "for it. Film the animal the same way, and do not flip its videos."
        )
    if low := [name for name, share in zip(names, coverage, strict=True) if share < _LOW_COVERAGE]:
        lines.append(
            f"The board covered little of the image in {', '.join(low)}, and elsewhere the lens "
            "is extrapolated. If the animal goes there, film the board there too."
        )
    return lines


def draw(calibration: Calibration, path: Path) -> None:
    """Write a PNG of the rig in space, beside each camera's corners colored by their error."""
    cameras, errors = calibration.scene.cameras, calibration.errors()
    columns = int(np.ceil(np.sqrt(len(cameras))))
    figure = Figure((13, 6), dpi=110, layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(5, 6))[0]
    _draw_rig(left.add_subplot(projection="3d"), calibration)
    top = float(np.nanquantile(errors, 0.99))
    for n, camera in enumerate(cameras):
        axes = right.add_subplot(-(-len(cameras) // columns), columns, n + 1)
        dots = _draw_corners(axes, camera, calibration.corners[n], errors[n])
        dots.set_clim(0, top)
    right.colorbar(dots, ax=right.axes, shrink=0.7, label="Error (px). Crosses are outliers.")
    with replacing(path) as draft:
        figure.savefig(draft)


def _draw_rig(axes: Axes3D, calibration: Calibration) -> None:
    scene = calibration.scene
    boards = scene.world_points()[calibration.kept.any((0, 2))]
    x, y = scene.points[:, 0], scene.points[:, 1]
    outline = [(x + y).argmin(), (x - y).argmax(), (x + y).argmax(), (x - y).argmin()]
    for board in every_nth(boards, _MOST_BOARDS):
        axes.plot(*board[[*outline, outline[0]]].T, color=_BOARD, linewidth=0.6)
    depth = 0.12 * np.mean([np.linalg.norm(camera.position) for camera in scene.cameras])
    for camera in scene.cameras:
        assert camera.size
        half = np.minimum(np.divide(camera.size, 2 * camera.matrix[0, 0]), 1)
        frame = np.column_stack([half * [[-1, -1], [1, -1], [1, 1], [-1, 1]], np.ones(4)])
        cone = camera.position + depth * np.vstack([frame @ camera.rotation, np.zeros(3)])
        axes.plot(*cone[[0, 1, 2, 3, 0, 4, 1, 2, 4, 3]].T, color=_INK, linewidth=1.2)
        axes.text(*camera.position, f" {camera.name}", va="bottom", parse_math=False)
    axes.set(xlabel="x (mm)", ylabel="y (mm)", zlabel="z (mm)", title="Cameras and board poses")
    axes.tick_params(labelsize=8)
    axes.locator_params(nbins=5)
    axes.set_aspect("equal")


def _draw_corners(
    axes: Axes, camera: Camera, corners: np.ndarray, errors: np.ndarray
) -> PathCollection:
    assert camera.size
    kept = ~np.isnan(errors)
    dots = axes.scatter(corners[kept, 0], corners[kept, 1], s=4, c=errors[kept], linewidths=0)
    axes.plot(*corners[~kept].T, "x", color=_OUTLIER, markersize=3, markeredgewidth=0.6)
    axes.set(xlim=(0, camera.size[0]), ylim=(camera.size[1], 0), xticks=[], yticks=[], aspect=1)
    axes.set_title(f"{camera.name}: {errors[kept].mean():.2f} px", fontsize=10, parse_math=False)
    return dots
