"""Put a recording's neural signals and events on its own time."""

import numpy as np
import pandas as pd

from ethosplat.errors import InputError, RecordingError
from ethosplat.progress import log
from ethosplat.project.acquisition import Clock
from ethosplat.project.neural import MAX_WINDOW_S
from ethosplat.project.signals import align
from ethosplat.stages.job import Job
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.files import replacing, write_json
from ethosplat.store.tables import write_csv


def main(job: Job) -> None:
    recording, name = job.recording, job.recording.name
    cells, camera = job.plan.signals[name], job.plan.annotations[name].scored_camera
    try:
        aligned = align(recording, cells, camera)
    except InputError as error:
        raise RecordingError([name], str(error)) from None
    if aligned.contents != cells.contents:
        raise RecordingError([name], "Its signals have changed since they were checked. Run again.")
    log.info(aligned.description)

    tied, (store, signals, pulses, facts) = aligned.alignment, job.writes
    move, (first, last) = Clock(tied.signal_s, aligned.time_s).at, tied.signal_s[[0, -1]]
    arrays = aligned.activity.retimed(move, first - MAX_WINDOW_S, last + MAX_WINDOW_S).arrays()
    arrays["event_names"] = np.array(list(aligned.events), str)
    for number, times in enumerate(aligned.events.values()):
        arrays[f"event_{number}"] = move(times[(times >= first) & (times <= last)])
    with replacing(signals) as draft:
        np.savez(draft, allow_pickle=False, **arrays)
    columns = {"signal_clock_s": tied.pulse_s, "residual_ms": 1000 * tied.residual_s}
    write_csv(pulses, pd.DataFrame(columns))
    write_json(facts, {"contents": cells.contents, "alignment": aligned.facts})
    writer = StoreWriter(store, recording.steps)
    writer.append(signal_clock_s=tied.signal_s)
    writer.finish(**job.attributes)
