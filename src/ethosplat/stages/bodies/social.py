"""Measure what an animal of a group does with each of its partners."""

import numpy as np

from ethosplat.progress import Progress
from ethosplat.report.figures.touch import plot_touch
from ethosplat.social.animal import Animal
from ethosplat.social.bodies import CONTACT, body_blocks
from ethosplat.social.bouts import bout_table
from ethosplat.social.chains import rough_distances
from ethosplat.social.pair import pair_measures
from ethosplat.stages.job import Job
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.schema import EXCLUDED
from ethosplat.store.tables import write_csv

_STORES = ("track", "kinematics", "splats")


def main(job: Job) -> None:
    recording, track = job.recording, job.open("track")
    members, time_s, fps = recording.members, track.read("time_s"), recording.fps
    everyone = {
        name: Animal.of(*map(job.plan.recordings[name].open, _STORES), fps) for name in members
    }
    sizes = [own.size_mm for own in everyone.values() if np.isfinite(own.size_mm)]
    size_mm = float(np.mean(sizes)) if sizes else np.nan
    animal, partners = everyone.pop(recording.name), list(everyone.values())

    store, table, picture = job.writes
    writer, gaps = StoreWriter(store, track.steps), []
    progress = Progress(f"Measuring the contacts of {recording.name}", len(time_s))
    for block in body_blocks(animal, partners, time_s, size_mm):
        writer.append(**block)
        gaps.append(block["surface_distance_mm"])
        progress.advance(len(gaps[-1]))
    pairs = [
        pair_measures(animal, partner, gap_mm, time_s, fps, size_mm)
        for partner, gap_mm in zip(partners, np.concatenate(gaps).T, strict=True)
    ]
    writer.append(**{name: np.column_stack([own[name] for own in pairs]) for name in pairs[0]})
    first = job.plan.recordings[members[0]]
    rough = rough_distances(
        first.open("group"), first.open("identities"), members.index(recording.name)
    )
    rough[track.read("reason") == EXCLUDED] = np.nan
    writer.append(rough_distance_mm=rough)
    writer.finish(
        **job.attributes,
        together=recording.together,
        partners=list(everyone),
        size_mm=size_mm if sizes else None,
        contact_mm=CONTACT * size_mm if sizes else None,
    )
    write_csv(table, bout_table(job.open("social"), time_s, fps))
    plot_touch({recording.name: [recording]}, picture)
