"""Finding the slots that the user's clicks point at."""

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.plan import Recording
from ethosplat.project.prompts import Click
from ethosplat.rig import pinhole
from ethosplat.store.arrays import Store

_NEAR_MISS = 0.04  # of a crop's side, by which a click may miss: 6 mm beside a mouse
_CLEARLY = 2.0  # times as far from such a click, the next animal must be


def clicked_slots(group: Store, members: list[Recording]) -> dict[int, dict[int, int]]:
    """Return, by row of the group's store, the slot of each member that has a click there."""
    found: dict[int, dict[int, int]] = {}
    earlier: dict[int, list[tuple[Recording, Click, int]]] = {}
    for member, recording in enumerate(members):
        for click in recording.clicks:
            slot = clicked_slot(group, recording, click)
            for other, before, taken in earlier.setdefault(click.step, []):
                if (other is recording) != (taken == slot):
                    raise InputError(
                        f"{_where(recording, click)} is on "
                        f"{'the same animal as' if taken == slot else 'another animal than'} the "
                        f"one for {other.name} in {before.camera} at that step. Remove the wrong "
                        "row, or click at a step where the animals are apart."
                    )
            earlier[click.step].append((recording, click, slot))
            found.setdefault(click.step - int(group.steps[0]), {})[member] = slot
    return found


def clicked_slot(group: Store, recording: Recording, click: Click) -> int:
    """Return the slot whose mask a click is on, or just beside."""
    where, first, last = _where(recording, click), group.steps[0], group.steps[-1]
    if not first <= click.step <= last:
        raise InputError(f"{where} lies outside steps {first} to {last}. Click at one of those.")
    if click.camera not in recording.input_cameras:
        raise InputError(f"{where} is in a camera that has no masks. Click in another.")
    rows = group.rows(range(click.step, click.step + 1))
    view = recording.input_cameras.index(click.camera)
    masks, viewmats, intrinsics = (
        group.read(f"slot_{name}", rows)[0, :, view] for name in ("mask", "viewmat", "intrinsics")
    )
    (camera,) = recording.cameras([click.camera])
    # A click counts from the frame's corner, and a camera from its first pixel's center.
    point = camera.position + camera.rays(np.array([click.pixel]) - 0.5)
    with np.errstate(invalid="ignore", divide="ignore"):
        pixels = pinhole.project(viewmats.astype(float), intrinsics.astype(float), point)[:, 0]
    misses = np.array([_miss(mask, pixel) for mask, pixel in zip(masks, pixels, strict=True)])
    nearest, second = np.sort(misses)[:2]
    if nearest > _NEAR_MISS:
        raise InputError(
            f"{where} is on no animal that was found there. Click on the middle of its body, or at "
            "another step."
        )
    if second <= _CLEARLY * nearest:
        raise InputError(
            f"{where} lies between two animals. Click on the middle of its body, at a step where "
            "they are apart."
        )
    return int(misses.argmin())


def _miss(mask: np.ndarray, pixel: np.ndarray) -> float:
    """Return how far a crop's pixel lies from the animal, as a share of the crop's side."""
    animal = np.argwhere(mask == pinhole.ANIMAL)[:, ::-1]
    if not (len(animal) and np.isfinite(pixel).all()):
        return np.inf
    return float(np.linalg.norm(animal - np.floor(pixel), axis=1).min()) / len(mask)


def _where(recording: Recording, click: Click) -> str:
    x, y = click.pixel
    return (
        f"{recording.project.fixes}: the click for {recording.name} at step {click.step} in "
        f"{click.camera} ({x:g}, {y:g})"
    )
