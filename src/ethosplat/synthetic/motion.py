"""Bouts turned into continuous motion: blended postures, a path, and footfalls."""

from itertools import takewhile

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ethosplat.synthetic.anatomy import LEGS, REST, TAIL
from ethosplat.synthetic.bouts import CHANNELS, Bout, perform, schedule
from ethosplat.synthetic.build import Build

ARENA_RADIUS_MM = 140.0
_ROAM_MM = 86.0  # the body's middle stays this near the center, and so the nose inside the wall
RATE_HZ = 60
_BLEND_S = 0.11
LOOKAHEAD_S = 10.0  # a paw's next foothold can lie in the next walk
LEAN_DEG = 11  # of the trunk's bend, for each radian per second of turning
STRIDE_MM = 40.0  # of the standard mouse
_SWING_SHARE = 0.45  # of a stride, for which a paw is in the air
_STEP_HEIGHT_MM = 4.0
_FOOTFALLS = (0.0, 0.5, 0.55, 0.05)  # a trot: diagonal paws land almost together


class Motion:
    """One animal's motion in the arena. A longer one begins exactly like a shorter one.

    Attributes
    ----------
    bouts
        Those that start within ``seconds``.
    """

    def __init__(
        self,
        build: Build,
        seconds: float,
        rng: np.random.Generator,
        rearing: float = 1.0,
        stride: float = 1.0,
    ) -> None:
        order, style, route, quirks = rng.spawn(4)
        times = np.arange(round((seconds + LOOKAHEAD_S) * RATE_HZ)) / RATE_HZ
        bouts = list(takewhile(lambda bout: bout.start < times[-1], schedule(order, rearing)))
        self.bouts = [bout for bout in bouts if bout.start < seconds]
        tracks = dict(zip(CHANNELS, _blend(bouts, times, style).T, strict=True))
        position, heading = _steer(tracks["speed"], np.radians(tracks["pivot"]), route)

        lean = gaussian_filter1d(np.gradient(heading) * RATE_HZ, 5) * LEAN_DEG
        self._tracks = animate(build, tracks, position, heading, lean, quirks, stride)

    def at(self, time_s: float) -> dict[str, np.ndarray]:
        """Return every channel of `bouts.CHANNELS` at one time, and what follows from them.

        That is ``position`` (2,) and ``heading`` (radians) in the arena, ``paws`` (4, 3) wrists
        and ankles, ``tail`` (7,) the heading of each link, ``ears`` (2,) their swivel, and
        ``breath`` and ``belly``, which swing between about -1 and 1.
        """
        tick, share = divmod(time_s * RATE_HZ, 1)
        return {
            name: (1 - share) * track[int(tick)] + share * track[int(tick) + 1]
            for name, track in self._tracks.items()
        }


def animate(
    build: Build,
    tracks: dict[str, np.ndarray],
    position: np.ndarray,
    heading: np.ndarray,
    lean: np.ndarray | float,
    quirks: np.random.Generator,
    stride: float = 1.0,
) -> dict[str, np.ndarray]:
    """Add the gait, tail, breath and ears to postures along a path: all that `Motion.at` reads.

    Parameters
    ----------
    tracks
        (T,) values of each of `bouts.CHANNELS`, at `RATE_HZ`.
    position, heading, lean
        (T, 2) in mm, (T,) in unwrapped radians, and (T,) degrees of bend into the turns.
    """
    times, tracks = np.arange(len(heading)) / RATE_HZ, dict(tracks)
    # The gait's clock is the distance that the paws must cover, in walking or in turning.
    turn = np.gradient(heading)
    advance = np.hypot(np.linalg.norm(np.gradient(position, axis=0), axis=1), 30 * turn)
    travel = np.cumsum(advance + 1e-6)
    strides = travel / (STRIDE_MM * build.size * build.legs * stride)
    effort = np.tanh(advance * RATE_HZ / 25)
    sway = effort * np.sin(2 * np.pi * strides)
    tracks["bend"] = tracks["bend"] + 4 * sway + lean
    tracks["lift"] = tracks["lift"] + 0.5 * effort * np.cos(4 * np.pi * strides)

    # The tail lies along the path just taken, and a slow wave runs down it.
    links = np.arange(len(TAIL) - 1)
    trail = np.interp(travel[:, None] - 16 - 9 * links, travel, heading)
    slow, fast = (
        2 * np.pi * (quirks.uniform(hz, 2 * hz) * times[:, None] + quirks.uniform())
        for hz in (0.05, 0.3)
    )
    curl = 0.13 * links * np.sin(slow) + 0.035 * links * np.sin(fast - 0.7 * links)
    return tracks | {
        "position": position,
        "heading": heading,
        "paws": _footfalls(build, position, heading, strides, effort, tracks["hunch"]),
        "tail": heading[:, None] + 1.4 * np.tanh((trail - heading[:, None]) / 1.4) + curl,
        "breath": np.sin(2 * np.pi * quirks.uniform(2.2, 3.2) * times),
        "belly": effort * np.sin(2 * np.pi * strides - 1.2) - 0.3 * turn * RATE_HZ,
        "ears": 0.2 * np.sin(slow * [3, 4] + fast) ** 3,
    }


def _blend(bouts: list[Bout], times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cross-fade the bouts' postures, so that each boundary is the middle of a transition."""
    postures, total = np.zeros((len(times), len(CHANNELS))), np.zeros((len(times), 1))
    for bout in bouts:
        span = slice(*np.searchsorted(times, [bout.start - 1, bout.stop + 1]))
        now = times[span]
        weight = np.tanh((now - bout.start) / _BLEND_S) - np.tanh((now - bout.stop) / _BLEND_S)
        postures[span] += weight[:, None] * perform(bout.behavior, now, rng)
        total[span] += weight[:, None]
    return postures / total


def _steer(
    speeds: np.ndarray, pivots: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Walk from one random goal to the next, giving positions (T, 2) and unwrapped headings."""

    def somewhere() -> complex:
        return _ROAM_MM * rng.uniform(0.1, 1) ** 0.5 * np.exp(2j * np.pi * rng.uniform())

    place = goal = somewhere()
    heading, turn = np.angle(-place) + rng.uniform(-1, 1), 0.0
    places, headings = np.empty(len(speeds), complex), np.empty(len(speeds))
    for tick, (speed, pivot) in enumerate(zip(speeds, pivots, strict=True)):
        if abs(goal - place) < 30:
            while abs(goal - place) < 75:
                goal = somewhere()
        error = np.angle((goal - place) * np.exp(-1j * heading))
        turn += 0.15 * (speed / 36 * np.tanh(1.5 * error) + pivot - turn)
        heading += turn / RATE_HZ
        place += speed * (0.6 + 0.4 * np.cos(error)) * np.exp(1j * heading) / RATE_HZ
        place *= min(1, _ROAM_MM / abs(place))
        places[tick], headings[tick] = place, heading
    return np.column_stack([places.real, places.imag]), headings


def _footfalls(
    build: Build,
    position: np.ndarray,
    heading: np.ndarray,
    strides: np.ndarray,
    effort: np.ndarray,
    hunch: np.ndarray,
) -> np.ndarray:
    """Return (T, 4, 3) wrists and ankles, each fixed to the floor while it bears weight."""
    paws = np.empty((len(strides), 4, 3))
    for leg, (x, y, z) in enumerate(REST[LEGS[:, 2]] * build.size):
        under = (x * build.length * (1 - hunch) + 1j * y * build.girth) * np.exp(1j * heading)
        under += position @ [1, 1j]
        # A foothold is where the leg will hang straight down, halfway through its stance.
        cycle, phase = np.divmod(strides + _FOOTFALLS[leg], 1)
        landing = cycle - _FOOTFALLS[leg] + (1 + _SWING_SHARE) / 2
        last, following = np.interp([landing - 1, landing], strides, under)
        swing = np.pi * np.minimum(phase / _SWING_SHARE, 1)
        place = last + (following - last) * (1 - np.cos(swing)) / 2
        height = z + _STEP_HEIGHT_MM * build.size * effort * np.sin(swing)
        paws[:, leg] = np.column_stack([place.real, place.imag, height])
    return paws
