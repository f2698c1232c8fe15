"""Relate a recording's units to its bouts, events and poses, and draw the results."""

import shutil

import pandas as pd

from ethosplat.errors import RecordingError
from ethosplat.neural.averages import average, bout_onsets
from ethosplat.neural.encoding import encode
from ethosplat.neural.movement import read_movement
from ethosplat.neural.results import read_result, read_signals
from ethosplat.project.naming import how_to_name, is_named
from ethosplat.report.figures import neural as figures
from ethosplat.stages.job import Job
from ethosplat.store.files import write_json
from ethosplat.store.tables import write_csv


def main(job: Job) -> None:
    recording, config = job.recording, job.config.neural
    if not is_named(recording):
        raise RecordingError([recording.name], how_to_name(recording))
    (aligning,) = job.reads["align"]
    _, signals, pulses, _ = aligning.writes
    activity, events = read_signals(signals)
    movement = read_movement(recording, job.plan.has_keypoints(recording.name))
    store = job.open("behavior")
    behaviors = store.read("behavior"), store.attributes["behaviors"]
    triggers = {("event", name): times for name, times in events.items()}
    triggers |= bout_onsets(*behaviors, movement.time_s, recording.fps)
    averages = average(activity, triggers, config)
    units, poses, facts = encode(activity, movement, config)

    units_file, averages_file, poses_file, folder = job.writes
    write_csv(units_file, _shortened(units))
    write_csv(averages_file, _shortened(averages))
    write_csv(poses_file, poses.assign(step=poses["row"] + recording.start).drop(columns="row"))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    figures.plot_residuals(read_result(pulses), recording.fps, folder / "alignment.png")
    figures.plot_scores(units, folder / "scores.png")
    figures.plot_averages(averages, activity.kind, folder / "averages.png")
    shown = figures.draw_poses(units, poses, job.open("splats"), folder)
    write_json(folder / "index.json", facts | {"shown": shown})


def _shortened(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.select_dtypes("float"), "float32"))
