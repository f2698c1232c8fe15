"""A group's stored chains, by animal and not by slot."""

from typing import NamedTuple

import numpy as np

from ethosplat.masks.group.fitting import Fit
from ethosplat.masks.group.splitting import own_crops
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.project.plan import Recording


class Chains(NamedTuple):
    """(T, members, BALLS, 4) chains, NaN while lost, and which member is the recording's own."""

    balls: np.ndarray
    own: int


def member_chains(recording: Recording, rows: slice = slice(None)) -> Chains:
    """Read some rows of the chains of all the animals in a member's group."""
    slots = recording.open("identities").read("member_slot", rows)
    balls = recording.open("group").read("chain", rows)[np.arange(len(slots))[:, None], slots]
    return Chains(balls.astype(float), recording.members.index(recording.name))


def member_crops(recording: Recording, masked: MaskedCrops, radius_mm: float) -> MaskedCrops:
    """Leave only a member's own animal in new crops of a step at which it is not lost."""
    group, steps = recording.open("group"), range(masked.step, masked.step + 1)
    slots = recording.open("identities").read("member_slot", row := group.rows(steps))[0]
    chains, fits = (group.read(name, row)[0].astype(float) for name in ("chain", "chain_fit"))
    fit = Fit(chains, np.nan, misfit=fits[:, 0], outside=np.full(len(chains), np.nan))
    return own_crops(masked, fit, slots[recording.members.index(recording.name)], radius_mm)
