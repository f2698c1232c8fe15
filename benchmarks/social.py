"""Several animals in one arena, through the pipeline with default settings.

Each animal gets one click, at the first step. The synthetic groups share a coat and a build, are
run with a model of lone mice, and have one camera held out.

  film    Only make the videos.
  pairs   Identity and contact in five pairs of 60 s, and each animal's silhouette.
  more    The same in a group of three and one of four.
  lone    Silhouettes and CPU time against the same animal, filmed alone in the same poses.
  taught  A model that learns from one pair's video alone, scored on the steps after those.
  real    Two stretches of the real mouse, laid into one video.
  people  Two people, with a model that learns from them alone.

Films and projects are kept, so a finished part is only scored again. Delete a project's folder
to run it anew. `real_track_hits` is the worse mouse's. `apart_loss` and `contact_loss` are the
worst of the animals that are also filmed alone, at the steps that are valid in both films.
"""

import json
from argparse import RawDescriptionHelpFormatter
from functools import cache
from pathlib import Path

import pandas as pd
from support import group_clips, group_scores, in_process, overlaid, projects, two_people
from support.group_clips import CLIPS, Clip
from support.plain_tracking import contact_distance

from ethosplat.project.config import ModelConfig
from ethosplat.threads import limit_threads

# What a recording costs from its video to its embedding, and all that only a group needs.
# Other stages run once for a rig, or later and alike for each animal.
COSTED = ("screen", "masks", "track", "splat", "measure", "embed", "seal")
COSTED += ("separate", "identify", "social")

Part = tuple[str, dict[str, float]]


class Study:
    """The films and projects of one split."""

    def __init__(self, runs: Path, data: Path, split: str) -> None:
        self.runs, self.data, self.split, self.clips = runs, data, split, CLIPS[split]
        self.folder = runs / f"social-{split}"
        self.films, self.pairs = self.folder / "films", [c for c in self.clips if c.count == 2]

    def group(self, clip: Clip, taught: bool = False) -> Path:
        """Return a clip's finished project."""
        project = self.folder / (f"{clip.name}-taught" if taught else clip.name)
        group_clips.film(self.films, clip)
        model = None if taught else group_clips.lone_model(self.runs)
        group_clips.run_group(project, self.films, clip, model)
        return project

    def steps(self, clip: Clip, taught: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return a clip's rows of single animals, with their IoU, and of each two."""
        project = self.group(clip, taught)
        own = group_scores.animal_steps(project, self.films, clip)
        ious = {
            name: group_scores.silhouette_ious(project, name, mouse, clip.steps)
            for name, mouse in zip(clip.animals, clip.group().mice, strict=True)
        }
        own = own.join(pd.concat(ious).rename("iou"), on=["animal", "step"])
        return own, group_scores.pair_steps(project, self.films, clip)

    def composite(self) -> tuple[Path, Path]:
        """Return the lone real mouse's project, and the folder of the videos made from it."""
        lone, videos = overlaid.lone_mouse(self.runs, self.data), self.films / "cylinder_pair"
        overlaid.overlay(lone, videos, overlaid.STARTS[self.split])
        return lone, videos


@cache
def plain_contact_mm() -> float:
    """Return the baseline's threshold, which the tuning pairs choose."""
    return contact_distance(clip for clip in CLIPS["tune"] if clip.count == 2)


def summary(own: pd.DataFrame, between: pd.DataFrame) -> dict[str, float]:
    """Return the figures of some `Study.steps`."""
    ious = {"iou_apart": own.iou[~own.touching].mean(), "iou_contact": own.iou[own.touching].mean()}
    contact = group_scores.contact_figures(between, plain_contact_mm())
    return group_scores.identity_figures(own) | contact | ious


def film(study: Study) -> Part:
    """Make all videos."""
    for clip in study.clips:
        group_clips.film(study.films, clip)
    study.composite()
    return f"The films are in {study.films}", {}


def pairs(study: Study) -> Part:
    """Score each pair, and all their steps together."""
    steps = {clip.name: study.steps(clip) for clip in study.pairs}
    steps["all"] = tuple(map(pd.concat, zip(*steps.values(), strict=True)))
    table = pd.DataFrame({name: summary(*rows) for name, rows in steps.items()})
    bands, error = group_scores.calibration(steps["all"][0])
    figures = {"confidence_error": error, "plain_contact_mm": plain_contact_mm()}
    return f"Pairs\n{_text(table)}\n\n{_text(bands)}", table["all"].to_dict() | figures


def more(study: Study) -> Part:
    """Score the larger groups."""
    steps = {clip.name: study.steps(clip) for clip in study.clips if clip.count > 2}
    table = pd.DataFrame({name: summary(*rows) for name, rows in steps.items()})
    bands, error = group_scores.calibration(pd.concat([own for own, _ in steps.values()]))
    figures = _prefixed(table) | {"more_confidence_error": error}
    return f"Larger groups\n{_text(table)}\n\n{_text(bands)}", figures


def lone(study: Study) -> Part:
    """Compare animals of pairs with themselves alone."""
    scores, costs = {}, {"pair": [], "alone": []}
    for clip in (clip for clip in study.pairs if clip.lone is not None):
        pair, alone = study.group(clip), study.folder / f"{clip.name}-alone"
        group_clips.run_lone(alone, study.films, clip, group_clips.lone_model(study.runs))
        name, mouse = clip.animals[clip.lone], clip.group().mice[clip.lone]
        scores[name] = group_scores.losses(
            group_scores.silhouette_ious(pair, name, mouse, clip.steps),
            group_scores.silhouette_ious(alone, "mouse", mouse, clip.steps),
            group_scores.touching(study.films, clip)[:, clip.lone],
        )
        for kind, project in (("pair", pair), ("alone", alone)):
            costs[kind].append(pd.Series(in_process.cpu_seconds(project)) * 1000 / clip.steps)
    table = pd.DataFrame(scores)
    cost = pd.DataFrame({kind: pd.DataFrame(own).mean() for kind, own in costs.items()})
    cost.loc["counted"] = total = cost.reindex(COSTED).sum()
    figures = (
        table.mean(axis=1).to_dict()
        | table.filter(like="loss", axis=0).max(axis=1, skipna=False).to_dict()
    )
    figures |= {"pair_cost": total.pair / total.alone, "lone_ms_per_step": total.alone}
    # The screen's cost does not grow with a recording's length.
    long = total - cost.loc["screen"]
    figures["pair_cost_long"] = long.pair / long.alone
    return f"Together and alone\n{_text(table)}\n\nCPU ms per step\n{_text(cost)}", figures


def taught(study: Study) -> Part:
    """Score both models on the first pair, at the steps that neither has learned from."""
    clip, table = study.pairs[0], {}
    first = int(clip.steps * ModelConfig().train_share)
    for model in ("taught", "lone_model"):
        steps = study.steps(clip, taught=model == "taught")
        table[model] = summary(*(rows[rows.step >= first] for rows in steps))
    table = pd.DataFrame(table)
    return f"Taught from the pair {clip.name}\n{_text(table)}", _prefixed(table[["taught"]])


def real(study: Study) -> Part:
    """Score the pair in real pixels."""
    source, videos = study.composite()
    project, start = study.folder / "cylinder_pair", overlaid.STARTS[study.split][0]
    figures = overlaid.score(project, videos, source, study.data)
    figures["real_pair_cost"] = overlaid.cost(project, source, study.data, start)
    return f"Real pixels\n{_text(pd.Series(figures))}", figures


def people(study: Study) -> Part:
    """Score the two people."""
    figures = two_people.score(study.folder / "people", study.data)
    return f"Two people\n{_text(pd.Series(figures))}", figures


PARTS = {part.__name__: part for part in (film, pairs, more, lone, taught, real, people)}


def _text(table: pd.DataFrame | pd.Series) -> str:
    return table.round(3).to_string(na_rep="")


def _prefixed(table: pd.DataFrame) -> dict[str, float]:
    return {f"{name}_{key}": value for (name, key), value in table.unstack().items()}


def main() -> None:
    """Print each part's tables, and then all figures as JSON."""
    parser = projects.parser(__doc__)
    parser.formatter_class = RawDescriptionHelpFormatter
    parser.add_argument("--only", nargs="+", choices=PARTS, default=[*PARTS][1:])
    parser.add_argument("--split", choices=CLIPS, default="test")
    options, figures = parser.parse_args(), {}
    limit_threads(1)
    study = Study(options.runs, options.data, options.split)
    for name in options.only:
        text, found = PARTS[name](study)
        print(text, end="\n\n", flush=True)
        figures |= found
    print(json.dumps({k: None if pd.isna(v) else round(float(v), 4) for k, v in figures.items()}))


if __name__ == "__main__":
    main()
