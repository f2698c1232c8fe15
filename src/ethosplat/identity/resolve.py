"""Which slot holds each member of a group at each step, and how sure that is."""

from bisect import insort
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ethosplat.identity.doubts import CONTACT, LOST, PAUSE, Doubt, Review, overruled
from ethosplat.identity.hazard import FITTED, Hazard, encounters
from ethosplat.identity.learning import learn
from ethosplat.identity.looks import Evidence, gather
from ethosplat.identity.naming import clicked_posterior
from ethosplat.identity.orders import OrderModel, holds, orders, pairs
from ethosplat.identity.paths import Paths, in_radii, link
from ethosplat.identity.shades import plain_shades
from ethosplat.identity.windows import Windows, linked_span
from ethosplat.project.clocks import PAUSE_STEPS

# The confidence from which a step is valid. Where risk builds up evenly from none to this limit,
# one valid step in a hundred is wrong.
SURE = 0.98


class Identities(NamedTuple):
    """The N members at T steps.

    Attributes
    ----------
    slots, confidence
        (T, N) Each member's slot, and the probability that it is right.
    named
        Whether clicks say which animal each member is.
    told_apart
        The pairs of members whose looks differ enough to count.
    click_row
        The best row for a first click, if any animal was seen.
    """

    slots: np.ndarray
    confidence: np.ndarray
    named: list[bool]
    told_apart: list[tuple[int, int]]
    doubts: list[Doubt]
    click_row: int | None


def resolve(
    chains: np.ndarray,
    fit: np.ndarray,
    times: np.ndarray,
    blocks: Iterable[Mapping[str, np.ndarray]],
    clicks: Mapping[int, Mapping[int, int]],
    hazard: Hazard = FITTED,
) -> Identities:
    """Follow the members through a group's slots.

    Parameters
    ----------
    chains, fit, times
        The group's ``chain`` (T, N, 5, 4) and ``chain_fit`` (T, N, 4), and the steps' seconds.
    blocks
        Its `looks.READS`, in consecutive blocks.
    clicks
        By row, the slot of each member that was clicked.
    """
    count, chains, seconds = chains.shape[1], in_radii(chains), np.diff(times, prepend=times[0])
    paths = link(chains, times)
    met = encounters(paths.of(chains), times)
    odds = hazard.odds(paths.of(fit), paths, met)
    windows, step_s = Windows.cut(times, odds), float(np.median(seconds))
    changes = windows.changes(odds)
    looks = gather(blocks, paths, met.gaps, windows, step_s)
    evidence = max(learn(looks, changes), plain_shades(looks), key=lambda e: len(set(e.kinds)))
    model = OrderModel(changes, evidence.of_orders, count)

    paused = seconds > PAUSE_STEPS * step_s
    review = _review(model, windows, paths, met.gaps, paused)
    click_row = review.best_row(np.flatnonzero(paths.seen.any(1)))
    anchor = click_row or 0
    of_members = _posterior(odds, windows, evidence, paths, clicks, review, anchor)
    best = orders(count)[of_members.argmax(1)]
    chances = np.tensordot(of_members.astype(np.float32), holds(count), 1)
    confidence = np.take_along_axis(chances, best[..., None], 2)[..., 0].clip(0, 1)

    clicked = {member for own in clicks.values() for member in own}
    named = [member in clicked or len(clicked) >= count - 1 for member in range(count)]
    animals = np.argsort(orders(count)[model.posterior()[windows.at(anchor)].argmax()])
    kinds = evidence.kinds[animals[best[anchor]]]
    told_apart = [(a, b) for a, b in pairs(count) if kinds[a] != kinds[b]]
    unsure = (confidence < SURE) & np.take_along_axis(paths.seen, best, 1)
    doubts = review.doubts(confidence, unsure, times, 1 - SURE)
    for doubt in overruled(best, confidence >= SURE, met.gaps, paused, clicks):
        confidence[doubt.start : doubt.stop, doubt.members] = doubt.confidence
        insort(doubts, doubt, key=lambda own: own.start)
    slots = np.take_along_axis(paths.slots, best, 1)
    return Identities(slots, confidence, named, told_apart, doubts, click_row)


def _review(
    model: OrderModel, windows: Windows, paths: Paths, gaps: np.ndarray, paused: np.ndarray
) -> Review:
    doubt, present = np.zeros(windows.length), paths.seen.sum(1)
    complete = present == model.count
    doubt[windows.starts] = model.open_doubt()
    after_loss = ~complete | ~np.append(True, complete[:-1])
    causes = np.select([paused, after_loss], [PAUSE, LOST], CONTACT)
    spans = linked_span(doubt, present > 0, 1 - SURE)
    return Review(doubt, causes, spans, np.fmin.reduce(gaps, 1), complete)


def _posterior(
    odds: np.ndarray,
    windows: Windows,
    evidence: Evidence,
    paths: Paths,
    clicks: Mapping[int, Mapping[int, int]],
    review: Review,
    anchor: int,
) -> np.ndarray:
    """Return (T, P): the probability of each order of the members.

    Members without a click are defined at the ``anchor``, or else at the best row at which the
    clicked ones are sure. They take the animals as those were ranked when first seen, so that
    neither another anchor nor a click that agrees gives them other ones.
    """
    count = len(evidence.kinds)
    # A click has a window to itself from its own step on.
    parts = Windows(np.union1d(windows.starts, [anchor, *clicks]), windows.length)
    whole = windows.at(parts.starts)
    seen = evidence.of_orders[whole] * (parts.sizes / windows.sizes[whole])[:, None]
    model, start = OrderModel(parts.changes(odds), seen, count), int(parts.at(anchor))
    unclicked = orders(count)[clicked_posterior(model, {}, start, np.arange(count)).argmax(1)]
    on_paths = {
        int(parts.at(row)): {m: paths.slots[row].tolist().index(s) for m, s in sorted(own.items())}
        for row, own in clicks.items()
    }
    clicked = sorted({member for own in clicks.values() for member in own})
    if 0 < len(clicked) < count - 1:
        chances = np.tensordot(clicked_posterior(model, on_paths), holds(count)[:, clicked], 1)
        sure = chances.max(2).min(1) >= SURE
        if not sure[start] and (row := review.best_row(parts.starts[sure])) is not None:
            start = int(parts.at(row))
    ranks = unclicked[parts.at(int(paths.seen.all(1).argmax()))][np.argsort(unclicked[start])]
    return np.repeat(clicked_posterior(model, on_paths, start, ranks), parts.sizes, axis=0)
