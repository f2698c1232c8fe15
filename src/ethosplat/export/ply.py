"""Splats as the PLY files of the reference 3D Gaussian Splatting implementation."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import logit

from ethosplat import __version__
from ethosplat.errors import InputError
from ethosplat.export.destination import Destination
from ethosplat.export.source import FRAMES, UNNAMED, Source, for_each, world_to
from ethosplat.wording import listed

_FIELDS = ("means", "quats", "scales", "opacities", "colors")
_SH_DC = 0.5 / np.sqrt(np.pi)  # The spherical harmonic of degree 0.
_REST = 45  # The reference loader insists on all coefficients up to its degree, 3 by default.
_PROPERTIES = [
    *("x", "y", "z", "nx", "ny", "nz"),
    *(f"f_dc_{k}" for k in range(3)),
    *(f"f_rest_{k}" for k in range(_REST)),
    "opacity",
    *(f"scale_{k}" for k in range(3)),
    *(f"rot_{k}" for k in range(4)),
]
_TINY = 1e-6  # Keeps logits and logarithms finite.


def export_splats(
    sources: Sequence[Source], destination: Destination, step: str | None, frame: str
) -> None:
    """Write a file for each valid step that ``step`` asks for, in one of `FRAMES`."""
    if step is None:
        total = sum(len(source.recording.steps) for source in sources)
        raise InputError(
            f"A PLY file holds one step, so this would write {total:,} files of up to 1.5 MB. "
            "Choose with --step 120, --step 120:180 or --step 0:9000:30, or ask for --step all."
        )
    asked = _parse(step)
    steps = {source.name: _within(asked, source.recording.steps) for source in sources}
    files = destination.claim([_stem(name, s, frame) for name, own in steps.items() for s in own])

    def write(source: Source) -> None:
        name, whole = source.name, source.recording.steps
        if not steps[name]:
            raise InputError(f"It has steps {whole[0]} to {whole[-1]}, not {step}. Choose others.")
        track, splats = source.open("track"), source.open("splats")
        reasons = np.array(track.attributes["reasons"])[track.read("reason")]
        time_s, placements = track.read("time_s"), track.read("body_to_world")
        placements = world_to(frame, track) @ placements
        invalid = {s: why for s in steps[name] if (why := reasons[s - whole.start])}
        some = listed([f"{s} ({why})" for s, why in invalid.items()][:5])
        if len(invalid) == len(steps[name]):
            raise InputError(f"No chosen step is valid: {some}. Choose others from its track.csv.")
        if invalid:
            source.warn(f"Skipped {len(invalid)} of {len(steps[name])} steps as invalid: {some}.")
        caveats = [] if source.named else [UNNAMED]
        for number in (valid := [s for s in steps[name] if s not in invalid]):
            row, file = number - whole.start, files[_stem(name, number, frame)]
            gaussians = {key: splats.read(key, slice(row, row + 1))[0] for key in _FIELDS}
            comments = [
                f"ethosplat {__version__}, recording {name}, step {number}, {time_s[row]:.6f} s",
                f"Millimeters, in the right-handed {frame} frame. {FRAMES[frame]}",
                *caveats,
            ]
            with destination.writing(file) as draft:
                _write(draft, vertices(gaussians, placements[row]), comments)
        written = file if len(valid) == 1 else f"{len(valid):,} files of {name} in {file.parent}"
        print(f"Wrote {written}, in millimeters in the {frame} frame.")

    for_each(sources, write)


def vertices(gaussians: Mapping[str, np.ndarray], placement: np.ndarray) -> np.ndarray:
    """Encode one step's used slots as (N, 62) properties, moved by a rigid (4, 4) matrix."""
    slots = np.column_stack([gaussians[name] for name in _FIELDS]).astype(float)
    used = np.isfinite(slots).all(1) & (gaussians["opacities"] > 0) & gaussians["quats"].any(1)
    if not used.any():
        return np.empty((0, len(_PROPERTIES)))
    means, quats, scales, opacities, colors = (gaussians[n][used].astype(float) for n in _FIELDS)
    turn = Rotation.from_matrix(placement[:3, :3])
    return np.column_stack(
        [
            turn.apply(means) + placement[:3, 3],
            np.zeros_like(means),
            (colors - 0.5) / _SH_DC,
            np.zeros((len(means), _REST)),
            logit(opacities.clip(_TINY, 1 - _TINY)),
            np.log(scales.clip(_TINY)),
            (turn * Rotation.from_quat(quats, scalar_first=True)).as_quat(scalar_first=True),
        ]
    )


def _write(path: Path, table: np.ndarray, comments: Sequence[str]) -> None:
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {comment}" for comment in comments),
        f"element vertex {len(table)}",
        *(f"property float {name}" for name in _PROPERTIES),
        "end_header\n",
    ]
    path.write_bytes(
        "\n".join(header).encode("ascii", "backslashreplace") + table.astype("<f4").tobytes()
    )


def _parse(step: str) -> slice:
    text = ":" if step == "all" else step
    if not re.fullmatch(r"[0-9]+|[0-9]*:[0-9]*(:[1-9][0-9]*)?", text):
        raise InputError(
            f"--step is {step!r}. Give a step (120), a range (120:180), every 30th of a range "
            "(0:9000:30), or all."
        )
    if ":" not in text:
        return slice(int(text), int(text) + 1)
    return slice(*(int(part) if part else None for part in text.split(":")))


def _within(asked: slice, steps: range) -> range:
    """Return the asked steps that a recording has. An open start is its first step."""
    start = steps.start if asked.start is None else asked.start
    chosen = range(steps.stop)[start : asked.stop : asked.step]
    return chosen[len(range(chosen.start, steps.start, chosen.step)) :]


def _stem(name: str, step: int, frame: str) -> str:
    return f"{name}_{frame}_{step:07d}"
