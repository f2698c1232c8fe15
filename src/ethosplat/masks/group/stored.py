"""A group's stored chains, by animal and not by slot."""

from typing import NamedTuple

import numpy as np

from ethosplat.project.plan import Recording


class Chains(NamedTuple):
    """(T, members, BALLS, 4) chains, NaN while lost, and which member is the recording's own."""

    balls: np.ndarray
    own: int


def member_chains(recording: Recording, rows: slice = slice(None)) -> Chains:
    """Read some rows of the chains of all the animals in a member's group."""
    slots = recording.open("identities").read("member_slot", rows)
    balls = recording.open("group").read("chain", rows)[np.arange(len(slots))[:, None], slots]
    balls[slots < 0] = np.nan
    return Chains(balls.astype(float), recording.members.index(recording.name))
