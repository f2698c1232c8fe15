"""Measure what an animal of a group does with each of its partners."""

import numpy as np

from ethosplat.progress import Progress
from ethosplat.report.figures.touch import plot_touch
from ethosplat.social.animal import Animal
from ethosplat.social.bodies import CONTACT
from ethosplat.social.bouts import bout_table
from ethosplat.social.chains import rough_distances
from ethosplat.social.measuring import group_size, social_blocks
from ethosplat.stages.job import Job
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.schema import EXCLUDED
from ethosplat.store.tables import write_csv


def main(job: Job) -> None:
    recording, track = job.recording, job.open("track")
    name, time_s, fps = recording.name, track.read("time_s"), recording.fps
    animals = {
        own.name: Animal.of(own.open("track"), own.open("kinematics"), own.open("splats"), fps)
        for own in job.members
    }
    size_mm, animal = group_size(list(animals.values())), animals.pop(name)

    store, table, picture = job.writes
    writer = StoreWriter(store, track.steps)
    progress = Progress(f"Measuring the contacts of {name}", len(time_s))
    for block in social_blocks(animal, list(animals.values()), time_s, fps, size_mm):
        writer.append(**block)
        progress.advance(len(block.get("touched", ())))
    member = recording.members.index(name)
    rough = rough_distances(job.open("group"), job.open("identities"), member)
    rough[track.read("reason") == EXCLUDED] = np.nan
    writer.append(rough_distance_mm=rough)
    sizes = {"size_mm": size_mm, "contact_mm": CONTACT * size_mm}
    known = {key: value if np.isfinite(value) else None for key, value in sizes.items()}
    writer.finish(**job.attributes, together=recording.together, partners=list(animals), **known)
    write_csv(table, bout_table(job.open("social"), time_s, fps))
    plot_touch({name: [recording]}, picture)
