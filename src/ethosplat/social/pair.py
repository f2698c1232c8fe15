"""What an animal does toward one partner, step by step. Lengths are in body sizes."""

import numpy as np

from ethosplat.kinematics.tube import unit
from ethosplat.social.animal import Animal
from ethosplat.social.bodies import CONTACT
from ethosplat.social.bouts import find_runs

_SNIFFING = 0.75  # from a nose to what it sniffs: 25 mm for mice, as in DeepOF and about as in LMT
_ASIDE = 0.5  # the same to its side, where the rear of a partner that huddles head to tail lies
_PARALLEL_DEG = 60  # between two snouts, under which the animals only lie side by side
_WALKING = 1.5  # a second, which is 50 mm/s for mice
_CLOSING = 1.0  # a second, at which an animal that approaches moves toward its partner
_CLOSED = 1.0  # by which an approach brings the skins nearer, at the least
_ARRIVED = 1.0  # between the skins, within which it ends
_PATH = 0.75  # from the partner's path, within which an animal follows it: 25 mm, as in LMT
_ALIKE_DEG = 45  # between its way and the partner's at that place, as in LMT
_LAGS_S = np.arange(0.05, 1.51, 0.05)  # since the partner was there


def pair_measures(
    animal: Animal,
    partner: Animal,
    gap_mm: np.ndarray,
    time_s: np.ndarray,
    fps: float,
    size_mm: float,
) -> dict[str, np.ndarray]:
    """Return (T,) variables of ``social.zarr``, given the (T,) ``gap_mm`` between the skins."""
    between = partner.center - animal.center
    toward = unit(between[:, :2])
    approach, theirs = np.vecdot(animal.velocity, toward), -np.vecdot(partner.velocity, toward)
    (nose, rear), (their_nose, their_rear) = (
        (own.on_floor(own.nose), own.on_floor(own.spine[:, 0])) for own in (animal, partner)
    )
    distances = {
        "center_distance_mm": between,
        "nose_to_nose_mm": nose - their_nose,
        "nose_to_rear_mm": nose - their_rear,
        "rear_to_nose_mm": rear - their_nose,
    }
    found = {name: np.linalg.norm(offset, axis=1) for name, offset in distances.items()}
    ahead, noses = unit(nose - animal.center), found["nose_to_nose_mm"]
    opposed = _angle(ahead, their_nose - partner.center) >= _PARALLEL_DEG
    to_rear = np.linalg.norm(nose + (_SNIFFING - _ASIDE) * size_mm * ahead - their_rear, axis=1)
    closing = (approach > _CLOSING * size_mm) & (approach + theirs > 0)
    following = _in_path(animal, partner, time_s, size_mm) & (approach > 0)
    return found | {
        "facing_deg": _angle(animal.heading, toward),
        "partner_facing_deg": _angle(partner.heading, -toward),
        "approach_mm_s": approach,
        "partner_approach_mm_s": theirs,
        "contact": _flag(gap_mm <= CONTACT * size_mm, gap_mm),
        "nose_to_nose": _flag((noses <= _SNIFFING * size_mm) & opposed, noses),
        "nose_to_rear": _flag(to_rear <= _ASIDE * size_mm, to_rear),
        "approaching": _flag(_approaches(closing, gap_mm / size_mm, time_s, fps), gap_mm),
        "following": _flag(find_runs(following, time_s, fps).mask(len(time_s)), gap_mm),
    }


def _approaches(closing: np.ndarray, gap: np.ndarray, time_s: np.ndarray, fps: float) -> np.ndarray:
    """Tell which steps lie in a bout of ``closing`` in that comes a long way, and arrives."""
    runs = find_runs(closing & (gap > CONTACT), time_s, fps)
    before, after = gap[runs.first], gap[runs.stop - 1]
    return runs.where((before - after >= _CLOSED) & (after <= _ARRIVED)).mask(len(gap))


def _in_path(animal: Animal, partner: Animal, time_s: np.ndarray, size_mm: float) -> np.ndarray:
    """Tell at which steps both walk, and the animal goes where and as the partner just went."""
    walking = [np.hypot(*own.velocity.T) > _WALKING * size_mm for own in (animal, partner)]
    rows, found = np.flatnonzero(walking[0] & walking[1]), np.zeros(len(time_s), bool)
    for lag_s in _LAGS_S:
        then = np.searchsorted(time_s, time_s[rows] - lag_s)
        away = np.hypot(*(animal.center[rows, :2] - partner.center[then, :2]).T)
        alike = _angle(animal.velocity[rows], partner.velocity[then]) <= _ALIKE_DEG
        found[rows] |= (away <= _PATH * size_mm) & alike & walking[1][then]
    return found


def _flag(holds: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(basis), holds, np.nan)


def _angle(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.vecdot(unit(first), unit(second)).clip(-1, 1)))
