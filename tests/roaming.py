"""Stand-ins for the rows of a group's store: chains that roam, with coats that may differ."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ethosplat.identity.appearance import split, term_count
from ethosplat.identity.resolve import resolve

FPS = 15
RADII = np.array([11.0, 12, 11, 9, 7])


def wander(rng, shape, seconds):
    """Noise of unit variance that lasts for about so long."""
    noise = gaussian_filter1d(rng.normal(size=shape), seconds * FPS, axis=0, mode="wrap")
    return (noise - noise.mean()) / noise.std()


def roam(seed, coats, seconds=80, sizes=1.0, shade=0.0, homes=0.0, darker=0.0):
    """Slot k holds animal k. Each is on a level of its own, so they pass but never touch.

    ``coats`` darkens one part of each body, ``shade`` darkens all in stripes across the floor,
    and ``homes`` keeps the animals so many mm apart. ``darker`` darkens each whole coat.
    """
    rng, count, length = np.random.default_rng(seed), len(coats), seconds * FPS
    places = 70 * wander(rng, (length, count, 2), 0.8)
    places[..., 0] += homes * np.arange(count)
    turn = 2 * wander(rng, (length, count), 1.5)
    axis = np.stack([np.cos(turn), np.sin(turn)], -1)
    scale = (np.exp(0.02 * wander(rng, (length, count), 0.4)) * sizes)[..., None]
    chain = np.zeros((length, count, 5, 4), np.float32)
    chain[..., :2] = (
        places[:, :, None] + (np.arange(-2, 3) * 12 * scale)[..., None] * axis[:, :, None]
    )
    chain[..., 2], chain[..., 3] = 50 * np.arange(count)[:, None], RADII * scale
    appearance = 0.05 * wander(rng, (length, count, term_count(4)), 0.4)
    marks, coat, _ = split(appearance)
    marks[..., 4:8] -= np.array(coats)[:, None]
    coat += rng.normal(0, 0.3, (4, 1)) + 0.2 * wander(rng, (length, 1, 1, 1), 10)
    coat -= np.reshape(darker, (-1, 1, 1))
    coat -= shade * (np.sin(places[..., 0] * np.pi / max(homes, 100) + 1.5) > 0)[..., None, None]
    return {
        "chain": chain,
        "chain_fit": np.tile(np.float32([0.1, 0, 1, 0]), (length, count, 1)),
        "appearance": appearance.astype(np.float16),
        "slot_shape_summary": np.tile(25000 * scale**3, 20),
        "slot_body_size": np.concatenate([20000 * scale**3, 11 * scale], -1),
        "animal": np.tile(np.arange(count), (length, 1)),
    }


def lose(rows, start, stop, slots=slice(None)):
    """Hide some animals for a while."""
    for name in rows.keys() - {"animal"}:
        rows[name][start:stop, slots] = np.nan
    return rows


def shuffled(rows, seed, cuts=12):
    """Give the slots new numbers from some steps on."""
    rng, rows = np.random.default_rng(seed), {name: own.copy() for name, own in rows.items()}
    for start in [0, *rng.integers(len(rows["animal"]), size=cuts)]:
        order = rng.permutation(rows["animal"].shape[1])
        for own in rows.values():
            own[start:] = own[start:, order]
    return rows


def identify(rows, clicks=(), times=None):
    """Return the identities, and each member's true animal. A click is (row, member, animal)."""
    animal, slots = rows["animal"], {}
    for row, member, wanted in clicks:
        slots.setdefault(row, {})[member] = animal[row].tolist().index(wanted)
    starts = range(0, len(animal), 500)
    blocks = ({name: own[k : k + 500] for name, own in rows.items()} for k in starts)
    times = np.arange(len(animal)) / FPS if times is None else times
    found = resolve(rows["chain"], rows["chain_fit"], times, blocks, slots)
    return found, np.take_along_axis(animal, found.slots, 1)
