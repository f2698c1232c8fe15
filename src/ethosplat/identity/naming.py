"""Giving the members their bodies, by the user's clicks and else in a fixed way.

The looks number the animals in a way of their own. So a state here has two parts: a naming, which
says which of those animals each member is, and the order that gives each animal's path.
"""

from collections.abc import Mapping

import numpy as np

from ethosplat.identity.orders import OrderModel, composed, normalized, numbers, orders

_LIKELY = 0.01  # the probability under which a click contradicts all that came before it


def clicked_posterior(
    model: OrderModel,
    clicks: Mapping[int, Mapping[int, int]],
    anchor: int = 0,
    ranks: np.ndarray | None = None,
) -> np.ndarray:
    """Return (W, P): the probability of each order of the members.

    A click that earlier ones leave likely is evidence, on both sides of it. Any other renames the
    animals from its own window on, so the looks then support it.

    Parameters
    ----------
    clicks
        The path of each clicked member, by window.
    anchor, ranks
        The members without a click take the paths that are left in this window, in the order of
        the paths' ranks (N,). Without ranks, any of them may be on any of those paths.
    """
    count = model.count
    of_members = composed(count).T  # by naming and order
    unnamed = [m for m in range(count) if not any(m in own for own in clicks.values())]
    in_rank = np.ones(of_members.shape, bool)
    if ranks is not None:
        in_rank = (np.diff(ranks[orders(count)[:, unnamed]]) > 0).all(1)[of_members]
    ahead, masks, renamings = model.backwards(), {anchor: in_rank}, {}
    beliefs = np.empty((len(model), *of_members.shape), np.float32)
    belief = np.ones(of_members.shape)
    for window in range(len(model)):
        belief = belief @ model.step(window)
        if window in clicks:
            members, paths = list(clicks[window]), list(clicks[window].values())
            obeys = (orders(count)[of_members][..., members] == paths).all(-1)
            weights = belief * ahead[window]
            if weights[obeys].sum() < _LIKELY * weights.sum():
                renamings[window] = renamed = _renamed(count, clicks[window])
                before, belief = belief, np.zeros(belief.shape)
                np.add.at(belief.ravel(), renamed, before)
            else:
                belief, masks[window] = belief * obeys, masks.get(window, True) & obeys
        if window == anchor:
            belief = belief * in_rank
        beliefs[window] = belief = belief / belief.sum()
    posterior, later = np.empty(model.changes.shape), np.ones(of_members.shape)
    for window in reversed(range(len(model))):
        posterior[window] = np.bincount(of_members.ravel(), (beliefs[window] * later).ravel())
        if window in masks:
            later = later * masks[window]
        if window in renamings:
            later = later.ravel()[renamings[window]]
        later = later @ model.step(window).T
        later /= later.max()
    return normalized(posterior)


def _renamed(count: int, clicked: Mapping[int, int]) -> np.ndarray:
    """Return the flat state (P, P) that each becomes, as clicked members trade with others."""
    paths = orders(count)[composed(count).T]
    for member, path in clicked.items():
        paths = np.where(paths == path, paths[..., member, None], paths)
        paths[..., member] = path
    own = np.arange(len(paths))
    animals = np.argsort(orders(count), axis=1)[own[:, None], paths]
    return numbers(animals) * len(own) + own
