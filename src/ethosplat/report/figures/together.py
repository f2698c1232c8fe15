"""The pictures of a group. They show a fixed number of steps, whatever its length."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import torch
from matplotlib.figure import Figure

from ethosplat.identity.resolve import SURE
from ethosplat.masks.crops import cut
from ethosplat.project.frames import read_steps
from ethosplat.render import drawing
from ethosplat.render.drawing import BLANK, TILE
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.lineup import draw_lineup
from ethosplat.report.figures.members import MEMBER_COLORS, Members
from ethosplat.report.figures.plots import PATH_POINTS, STYLE, Timeline
from ethosplat.report.figures.renders import Renders
from ethosplat.rig import pinhole
from ethosplat.sampling import evenly
from ethosplat.store.files import read_json, write_json

FOLDER = "together"
_DOUBTS = 6  # that get a picture
_RENDER_STEPS = 3  # that are shown beside their renders
_NEAREST = 0.2  # of the steps, among which those are, if the animals never touch
_ROOM = 0.85  # of a crop, which holds one animal without all of its tail
_BLACK = "#2b2f36"


def draw_group(footage: CropViews, device: torch.device, folder: Path, keep_real: bool) -> None:
    """Fill a folder, ending with ``index.json``, which says what each picture shows.

    With ``keep_real``, the renders beside real frames that it holds are of these results.
    """
    members, about = Members(footage), footage.recording.open("identities").attributes
    everyone, index = list(members.footage.values()), folder / "index.json"
    folder.mkdir(exist_ok=True)
    plot_course(everyone, folder / "course.png")
    without_video = footage.recording.archived
    if keep_real and index.exists():
        without_video = read_json(index)["without_video"]
    else:
        _draw_renders(footage, members, device, folder / "renders.png")

    step = _farthest_apart(everyone) if about["click_step"] is None else about["click_step"]
    naming, doubts = draw_lineup(everyone, step, folder), list[dict[str, Any]]()
    longest = sorted(about["doubts"], key=lambda doubt: doubt["start"] - doubt["stop"])[:_DOUBTS]
    for doubt in sorted(longest, key=lambda doubt: doubt["start"]):
        middle = (doubt["start"] + doubt["stop"]) // 2
        step = middle if doubt["click_step"] is None else doubt["click_step"]
        doubts.append(doubt | {"lineup": draw_lineup(everyone, step, folder)})
    shown = {own["file"] for own in (naming, *(doubt["lineup"] for doubt in doubts)) if own}
    for file in folder.glob("frame-*"):
        if file.name not in shown:
            file.unlink()
    rendered = (folder / "renders.png").exists()
    write_json(
        index,
        {"naming": naming, "doubts": doubts, "rendered": rendered, "without_video": without_video},
    )


def _farthest_apart(members: Sequence[CropViews]) -> int:
    """Return the step at which the nearest two are farthest apart."""
    centers = [own.masks.read("crop_center") for own in members]
    gaps = [np.linalg.norm(a - b, axis=1) for a, b in combinations(centers, 2)]
    return int(members[0].track.steps[np.nan_to_num(gaps).min(0).argmax()])


def _draw_renders(footage: CropViews, members: Members, device: torch.device, path: Path) -> None:
    """Show steps in contact in every camera: the real view, above the splats of all members."""
    recording, everyone = footage.recording, members.footage.values()
    socials = [own.recording.open("social") for own in everyone]
    rows = np.flatnonzero(np.all([own.track.read("valid") for own in everyone], axis=0))
    path.unlink(missing_ok=True)
    if not len(rows):
        return
    touching = np.hstack([own.read("contact") for own in socials])[rows] == 1
    gaps = np.hstack([own.read("center_distance_mm") for own in socials])[rows].min(1)
    near = touching.any(1) if touching.any() else ~(gaps > np.quantile(gaps, _NEAREST))
    rows, sheet = evenly(rows[near], _RENDER_STEPS), []
    renders = Renders(footage, device, [*members.partners.values()])
    steps = [] if recording.archived else footage.track.steps[rows].tolist()
    decoded = read_steps(recording, steps, 1, footage.names)
    titles = [name + " (held out)" * (name in recording.holdout) for name in footage.names]
    for row in rows.tolist():
        centers = np.concatenate(
            [own.track.read("center", slice(row, row + 1)) for own in everyone]
        )
        middle = (centers.min(0) + centers.max(0)) / 2
        extent_mm = _ROOM * footage.extent_mm + 2 * np.linalg.norm(centers - middle, axis=1).max()
        viewmats, intrinsics = pinhole.aim(footage.cameras, middle, extent_mm, TILE)
        drawn = renders.draw(row, viewmats, intrinsics, BLANK)
        if recording.archived:
            tiles = [drawing.caption(image, right="no video") for image in drawn]
        else:
            views = zip(next(decoded), footage.cameras, viewmats, intrinsics, strict=True)
            tiles = [cut(*view, TILE)[0] for view in views]
        for view in range(len(recording.input_cameras)):
            crop = viewmats[view], intrinsics[view] / [[TILE], [TILE], [1]]
            tiles[view] = members.outline(tiles[view], row, view, crop)
        labels = [footage.step_label(row), *[""] * (len(tiles) - 1)]
        sheet.append(list(map(drawing.caption, tiles, titles, labels)))
        if not recording.archived:
            sheet.append([drawing.caption(image, "splats") for image in drawn])
    drawing.save(path, drawing.sheet(sheet))


@mpl.rc_context(STYLE)
def plot_course(members: Sequence[CropViews], path: Path) -> None:
    """Draw all paths on the floor, each pair's distance and contact, and identities over time."""
    time_s, pairs = members[0].track.read("time_s"), list(combinations(range(len(members)), 2))
    timeline, stride = Timeline(time_s), -(-len(time_s) // PATH_POINTS)
    figure = Figure(figsize=(12, max(1.15 * (len(pairs) + 1) + 0.5, 4)))
    grid = figure.add_gridspec(1, 2, width_ratios=[1, 2])
    left, right = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    floor, (*distances, identity) = left.subplots(), right.subplots(len(pairs) + 1, sharex=True)
    confidence = members[0].recording.open("identities").read("member_confidence").min(1)
    for k, (own, color) in enumerate(zip(members, MEMBER_COLORS, strict=False)):
        places = np.where(
            own.track.read("valid")[:, None], own.track.read("floor_position"), np.nan
        )
        floor.plot(*places[::stride, :2].T, color=color, linewidth=0.9, label=str(k + 1))
    floor.set(xlabel="floor x (mm)", ylabel="floor y (mm)")
    floor.set_aspect("equal", adjustable="datalim")
    left.legend(loc="outside upper center", ncols=len(members), frameon=False)
    for axes, (first, second) in zip(distances, pairs, strict=True):
        social = members[first].recording.open("social")
        gap_mm, contact = (
            social.read(name)[:, second - 1] for name in ("surface_distance_mm", "contact")
        )
        timeline.curve(axes, gap_mm)
        timeline.shade(axes, np.nan_to_num(timeline.mean(contact)), _BLACK, 0, 0.08)
        timeline.mark(axes, np.isnan(gap_mm))
        top = 1.05 * np.fmax.reduce(gap_mm, initial=1)
        axes.set(ylabel=f"{first + 1} to {second + 1}\n(mm)", ylim=(-0.12 * top, top))
    timeline.curve(identity, confidence)
    timeline.mark(identity, confidence < SURE)
    identity.axhline(SURE, color=_BLACK, linewidth=0.6, linestyle="--")
    identity.set(xlabel="time (s)", ylabel="least identity\nconfidence", ylim=(0, 1.05))
    right.align_ylabels()
    figure.savefig(path)
