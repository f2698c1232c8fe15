"""Tell which of a group's slots holds each member, and list the stretches that are in doubt."""

from typing import Any

import numpy as np
import pandas as pd

from ethosplat import progress
from ethosplat.errors import InputError, RecordingError
from ethosplat.identity.clicks import clicked_slots
from ethosplat.identity.looks import READS
from ethosplat.identity.resolve import SURE, resolve
from ethosplat.project.timing import nominal_times, step_times
from ethosplat.stages.job import Job
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.tables import write_csv

_BLOCK = 2000  # steps whose appearance is in memory at a time
_COLUMNS = ["start", "stop", "start_s", "stop_s", "members", "cause", "confidence", "click_step"]


def main(job: Job) -> None:
    recording, group = job.recording, job.open("group")
    members, first = recording.members, int(group.steps[0])
    try:
        clicks = clicked_slots(group, job.members)
    except InputError as error:
        raise RecordingError(members, str(error)) from None
    times, blocks = nominal_times(recording)[group.steps], group.blocks(READS, _BLOCK)
    found = resolve(group.read("chain"), group.read("chain_fit"), times, blocks, clicks)

    def step(row: int | None) -> int | None:
        return None if row is None else first + row

    doubts = [
        {
            "start": step(doubt.start),
            "stop": step(doubt.stop),
            "members": [members[member] for member in doubt.members],
            "cause": doubt.cause,
            "confidence": round(doubt.confidence, 3),
            "click_step": step(doubt.click_row),
        }
        for doubt in found.doubts
    ]
    writer = StoreWriter(job.writes[0], group.steps)
    writer.append(member_slot=found.slots, member_confidence=found.confidence)
    writer.finish(
        **job.attributes,
        members=members,
        named=found.named,
        doubts=doubts,
        click_step=step(found.click_row),
        told_apart=[[members[a], members[b]] for a, b in found.told_apart],
    )
    write_csv(job.writes[1], _table(doubts, step_times(recording), recording.fps))
    if doubts:
        progress.log.warning(
            f"In {(found.confidence < SURE).any(1).mean():.1%} of the steps of "
            f"{recording.together}, it is in doubt which animal is which. {job.writes[1]} says "
            "where to click."
        )


def _table(doubts: list[dict[str, Any]], times: np.ndarray, fps: float) -> pd.DataFrame:
    times = np.append(times, times[-1] + 1 / fps).round(3)
    rows = [
        doubt
        | {"start_s": times[doubt["start"]], "stop_s": times[doubt["stop"]]}
        | {"members": " ".join(doubt["members"])}
        for doubt in doubts
    ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"click_step": "Int64"})
