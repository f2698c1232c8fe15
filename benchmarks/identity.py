"""Whether `identity_confidence` is the probability that a body is the right animal's.

The hazard that two chains trade bodies is fitted on synthetic groups of the tuning seeds, many of
them filmed badly on purpose. Each clip is then scored with a hazard that was fitted without it,
from one true click on each animal at its start: once as it is, and once with all animals lost for
a while in its middle. The baseline follows the nearest chain, and is always sure.
benchmarks/social.py scores the whole pipeline, on other seeds.
"""

import json
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from support import followed, projects

from ethosplat.identity import hazard
from ethosplat.identity.looks import READS
from ethosplat.identity.orders import orders, pairs, trade
from ethosplat.identity.paths import in_radii, link
from ethosplat.identity.resolve import SURE, resolve
from ethosplat.masks.group.chains import center_of
from ethosplat.masks.rows import Rows

FOLDS = 4
LOSS_S = 6.0
BINS = (0, 0.6, 0.8, 0.95, SURE, 1)
CLEARLY = 2.0  # times as far from the next animal as from its own, a chain clearly holds that one
# Trades are rare, so a sign that is seldom met keeps about this weight, and does not go free.
PRIOR = np.array([-8.0, 2, 2, 2, 2, 2, 2, 2])
PRIOR_SPREAD = np.array([3.0, 2, 2, 2, 2, 2, 2, 2])
# What each arm is not shown.
ARMS = {"motion": READS, "plus size": ("appearance",), "plus appearance": ()}


class Stretches(NamedTuple):
    """One pair of paths, between the steps at which both clearly hold an animal.

    ``traded`` has a row for each stretch, and all else has one for each step.
    """

    numbers: np.ndarray
    signs: np.ndarray
    exposure: np.ndarray
    unseen: np.ndarray
    motion: np.ndarray
    steady: np.ndarray
    traded: np.ndarray

    def cost(self, constants: np.ndarray) -> float:
        """Return minus the log likelihood of a hazard's weights, followed by its sharpness."""
        odds = np.tanh(np.exp(self.signs @ constants[:-1]) * self.exposure + self.unseen)
        odds = (odds + self.motion ** np.where(self.steady, constants[-1], 1)).clip(1e-12, 1 - 1e-9)
        odd = -np.expm1(np.bincount(self.numbers, np.log((1 - odds) / (1 + odds)))) / 2
        return -np.log(np.where(self.traded, odd, 1 - odd)).sum()


def kept(folder: Path, clip: followed.Clip) -> Rows:
    """Follow a clip once, and later read it back."""
    if not (file := folder / f"{clip.seed}.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(file, **followed.follow(clip))
    return dict(np.load(file))


def truth(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return (T, N) the animal that each slot holds, and whether it clearly does."""
    apart = np.linalg.norm(center_of(rows["chain"])[:, :, None] - rows["centers"][:, None], axis=-1)
    count = apart.shape[1]
    costs = np.nansum(apart[:, np.arange(count), orders(count)], -1)
    animals = orders(count)[costs.argmin(1)]
    own = np.take_along_axis(apart, animals[..., None], 2)[..., 0]
    return animals, CLEARLY * own < np.sort(apart)[..., 1]


def stretches(rows: Rows) -> list[Stretches]:
    """Return those of each pair, without the ones in which a third animal took part in a trade."""
    paths = link(in_radii(rows["chain"]), rows["times"])
    chains, fit = paths.of(in_radii(rows["chain"])), paths.of(rows["chain_fit"])
    met, (animals, clear) = hazard.encounters(chains, rows["times"]), map(paths.of, truth(rows))
    found, count = [], chains.shape[1]
    for number, pair in enumerate(pairs(count)):
        ends = np.flatnonzero(clear[:, pair].all(1))
        before, after = animals[ends[:-1]][:, pair], animals[ends[1:]][:, pair]
        traded = (before == after[:, ::-1]).all(1)
        plain = traded | (before == after).all(1)
        steps = np.arange(ends[0] + 1, ends[-1] + 1)
        numbers = np.searchsorted(ends, steps) - 1
        change, signs = trade(count, *pair), hazard.signs(fit, paths, met, pair)[steps]
        risks = met.exposure[:, number], met.unseen[:, number], paths.odds[:, change]
        risks = [own[steps] * plain[numbers].astype(float) for own in risks]
        found.append(Stretches(numbers, signs, *risks, hazard.steady(paths)[steps, change], traded))
    return found


def fitted(known: list[Stretches]) -> hazard.Hazard:
    """Return the likeliest hazard. No sign may count against a trade."""

    def cost(constants: np.ndarray) -> float:
        prior = (((constants - PRIOR) / PRIOR_SPREAD) ** 2).sum() / 2
        return sum(own.cost(constants) for own in known) + prior

    *weights, sharpness = minimize(cost, PRIOR, bounds=[(-20, 0)] + [(0, 10)] * (len(PRIOR) - 1)).x
    return hazard.Hazard(tuple(weights), sharpness)


def with_loss(rows: Rows) -> Rows:
    """Hide all animals in the middle of a clip."""
    lost, rows = np.abs(rows["times"] - rows["times"].mean()) < LOSS_S / 2, deepcopy(rows)
    for name in ("chain", "chain_fit", *READS):
        rows[name][lost] = np.nan
    return rows


def judged(rows: Rows, constants: hazard.Hazard) -> dict[str, pd.DataFrame]:
    """Return, by arm, a row for each animal and step with a chain."""
    (animals, clear), chains = truth(rows), rows["chain"]
    first, seen = int(clear.all(1).argmax()), np.isfinite(chains[..., 0, 0])
    clicks = {first: {animal: slot for slot, animal in enumerate(animals[first].tolist())}}
    slots = link(in_radii(chains), rows["times"]).slots
    slots = slots[:, np.argsort(animals[first, slots[first]])]
    found = {"nearest chain": (slots, np.ones(slots.shape))}
    for arm, hidden in ARMS.items():
        shown = rows | {name: rows[name] * np.nan for name in hidden}
        found[arm] = resolve(chains, rows["chain_fit"], rows["times"], [shown], clicks, constants)[
            :2
        ]
    tables = {}
    for arm, (slots, confidence) in found.items():
        right = np.take_along_axis(animals, slots, 1) == np.arange(slots.shape[1])
        counted = np.take_along_axis(seen, slots, 1)
        tables[arm] = pd.DataFrame({"confidence": confidence[counted], "right": right[counted]})
    return tables


def scores(steps: pd.DataFrame) -> pd.Series:
    """Return the share of sure steps, how often those are right, and the Brier score of all."""
    sure, brier = steps.confidence >= SURE, ((steps.confidence - steps.right) ** 2).mean()
    return pd.Series({"sure": sure.mean(), "identity": steps.right[sure].mean(), "brier": brier})


def main() -> None:
    """Print the tables, and then the figures as JSON."""
    options, clips = projects.parser(__doc__).parse_args(), followed.clips()
    filmed = [kept(options.runs / "identity", clip) for clip in clips]
    known = [stretches(rows) for rows in filmed]
    every = [pair for own in known for pair in own]
    trades = sum(pair.traded.sum() for pair in every)
    print(f"{trades} trades in {sum(pair.exposure.sum() for pair in every):.0f} s of contact")
    both = {"fitted": np.append(*fitted(every)), "shipped": np.append(*hazard.FITTED)}
    print(pd.DataFrame(both, [*hazard.SIGNS, "sharpness"]).T.round(1).to_string(), end="\n\n")

    tables = []
    for fold in range(FOLDS):
        without = fitted([p for k, own in enumerate(known) if k % FOLDS != fold for p in own])
        for clip, rows in zip(clips[fold::FOLDS], filmed[fold::FOLDS], strict=True):
            rig = f"{clip.cameras} cameras, {clip.fps:g} fps" + ", squeezed" * bool(clip.squeezed)
            for loss, shown in ((False, rows), (True, with_loss(rows))):
                for arm, table in judged(shown, without).items():
                    tables.append(table.assign(arm=arm, rig=rig, loss=loss, **clip._asdict()))
    steps = pd.concat(tables, ignore_index=True)
    full = steps[steps.arm == list(ARMS)[-1]]
    arms = steps.groupby("arm", sort=False).apply(scores)
    levels = full.groupby(pd.cut(full.confidence, BINS), observed=True).agg(
        steps=("right", "size"),
        clips=("seed", "nunique"),
        stated=("confidence", "mean"),
        right=("right", "mean"),
    )
    splits = [steps.groupby([name, "arm"], sort=False).apply(scores) for name in ("loss", "alike")]
    splits += [full[~full.loss].groupby(name).apply(scores) for name in ("rig", "count")]
    for table in (arms, *splits, levels):
        print(table.astype(float).round(3).to_string(), end="\n\n")
    error = np.average((levels.stated - levels.right).abs(), weights=levels.steps)
    result = scores(full).to_dict() | {"calibration_error": error}
    result["identity_nearest_chain"] = arms.identity["nearest chain"]
    print(json.dumps({name: round(float(value), 4) for name, value in result.items()}))


if __name__ == "__main__":
    main()
