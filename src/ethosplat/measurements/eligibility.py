"""Which recordings are sound enough, and well enough described, to be compared."""

from collections.abc import Mapping

import numpy as np

from ethosplat.measurements.tally import Tally
from ethosplat.project import naming
from ethosplat.project.plan import Plan

MIN_VALID_SHARE = 0.5  # With less, what is left says more about the tracking than the animal.
MIN_TIME_SHARE = 0.1  # of the cohort's median valid time

ANONYMOUS = "the sheet names no animal, so they may all show the same one"
MOSTLY_LOST = "over half of the steps are invalid"
TOO_SHORT = "the valid time is under a tenth of the cohort's median"


def left_out(plan: Plan, tallies: Mapping[str, Tally]) -> dict[str, str]:
    """Return the reason for each recording that takes part in no comparison."""
    anonymous = {name: ANONYMOUS for name in plan.recordings if plan.annotations[name].anonymous}
    reasons = unsound({name: tallies[name] for name in plan.recordings})
    return reasons | anonymous | naming.left_out(plan)


def unsound(tallies: Mapping[str, Tally]) -> dict[str, str]:
    """Return the reason for each recording that is not measured at all."""
    reasons = {}
    for name, own in tallies.items():
        valid_steps = own.steps - own.excluded_steps
        if not valid_steps or valid_steps < MIN_VALID_SHARE * (valid_steps + own.lost_steps):
            reasons[name] = MOSTLY_LOST
    seconds = {name: own.seconds.sum() for name, own in tallies.items() if name not in reasons}
    least = MIN_TIME_SHARE * np.median(list(seconds.values()) or [0])
    return reasons | {name: TOO_SHORT for name, time in seconds.items() if time < least}


def fills(own: Tally, bin_s: float) -> bool:
    """Tell whether enough of a time bin is valid to measure it."""
    return own.seconds.sum() >= MIN_VALID_SHARE * bin_s
