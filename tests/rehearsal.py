"""Whole runs in this process on tiny videos, with stand-ins for the stages that compute.

The check, the admission, the keys, the records, the stores and the seals are the real ones.
"""

import uuid
from collections import Counter
from unittest.mock import patch

import numpy as np
import yaml
from checking import NAMES
from small_inputs import film, ring

from ethosplat import pretrained
from ethosplat.errors import RecordingError
from ethosplat.project.paths import Project
from ethosplat.rig.anipose import write_anipose
from ethosplat.stages import execute, failures, gates, runner
from ethosplat.stages.classifier import taught_by
from ethosplat.stages.records import Records
from ethosplat.stages.runs import Run
from ethosplat.stages.table import SEAL, STAGES
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import digest, read_json, write_json
from ethosplat.store.weights import save_weights

STEPS = 60
SECTIONS = {"teach": "masks", "train": "splat", "fit_basis": "embedding"}
SECTIONS |= {
    "train_detector": "keypoints",
    "fit_morphology": "morphology",
    "learn_skin": "skinning",
}
EVERYTHING = {"keypoints": {"detect": True}, "skinning": {"enabled": True}}
EVERYTHING |= {"morphology": {"enabled": True}}
real_do = execute.do


class Lab:
    """A project of the recordings `a`, which has labels, and `b`, each in three chunks."""

    def __init__(self, root):
        self.root, self.project = root, Project(root)
        self.rows = {"a": {"labels": "a.csv"}, "b": {}}
        self.settings, self.rig = {"chunk_steps": 20} | EVERYTHING, {}

    def film(self):
        write_anipose(self.root / "c.toml", ring(NAMES))
        for number, folder in enumerate(("a", "b", "spare")):
            for name in NAMES:
                film(self.root / folder / f"{name}.mp4", range(70 * number, 70 * number + STEPS))
        (self.root / "a.csv").write_text("start,stop,behavior\n0,1,walk\n1,2,rear\n")

    def save(self):
        rig = {"calibration": "c.toml", "units": "mm"} | self.rig
        self.project.config.parent.mkdir(exist_ok=True)
        self.project.config.write_text(yaml.safe_dump({"rigs": {"box": rig}} | self.settings))
        usual = {
            n: {"recording": n, "rig": "box", "videos": n + "/{camera}.mp4"} for n in self.rows
        }
        rows = [usual[name] | cells for name, cells in self.rows.items()]
        columns = list(dict.fromkeys(column for row in rows for column in row))
        lines = [columns, *([str(row.get(column, "")) for column in columns] for row in rows)]
        self.project.sheet.write_text("\n".join(map(",".join, lines)))

    def run(self, forced=(), until=None, before_job=lambda name: None):
        """Do what Snakemake would, and return the jobs that had work to do."""
        self.save()
        self.last, done = Run(self.project, uuid.uuid4().hex), []

        def do(job):
            before_job(job.name)
            done.append(job.name)
            return stand_in(job)

        with patch.object(execute, "do", do), patch.object(pretrained, "folder"):
            for gate, early in (("check", True), ("admit", False)):
                getattr(gates, gate)(self.last, *[{}] * early, forced)
                if until == gate:
                    return done
                for name, own in read_json(self.last.schedule(gate))["jobs"].items():
                    if STAGES.get(name.split("/")[0], SEAL).early != early:
                        continue
                    if until == name:
                        return done
                    try:
                        runner.dispatch(self.last, name, 1, {"forced": own["forced"]})
                    except RecordingError as error:
                        note = {"recordings": error.recordings, "problem": str(error)}
                        write_json(failures.note_file(self.project, name), note)
                        return done + self.run(forced)
        failures.forget_failures(self.project)
        return done

    def snapshot(self):
        """The contents of the finished results."""
        files = [f for f in self.project.results.rglob("*") if f.is_file()]
        skipped = {"work", "records", "logs", "status.json", "outdated.txt", "recording.json"}
        return {
            file: file.read_bytes()
            for file in files
            if skipped.isdisjoint(file.relative_to(self.root).parts) and "chunk-" not in file.name
        }


def summary(jobs):
    """Write all three chunks of a recording as one job, such as `masks/a`. Leave out seals."""
    whole = Counter(job.rpartition("/")[0] for job in jobs)
    short = {
        job.rpartition("/")[0]
        if whole[job.rpartition("/")[0]] == 3 and job[-2] == "/" and job[-1].isdigit()
        else job
        for job in jobs
    }
    return {job for job in short if not job.startswith("seal")}


def stand_in(job):
    """Write what a stage does. Its values follow from the job's key, or are new if it trains."""
    name = job.stage.name
    if name in ("calibrate", "seal") or job.copies:
        return real_do(job)
    if job.stage.frozen:
        save_weights(job.writes[0], {}, _provenance(job) | {"draw": uuid.uuid4().hex})
        return job.writes, {}
    value = int(digest(Records().key(job))[:5], 16)
    if name == "identify":
        return _write_identities(job)
    if store := job.stage.store:
        writer = ChunkWriter(
            job.project.store(job.scope[0], store), len(job.recording.steps), 20, job.chunk
        )
        if name == "separate":
            return _write_slots(job, writer, value)
        variable = {"masks": "agreement", "splats": "opacities", "embedding": "embedding"}
        variable |= {"detections": "keypoint_error_px", "morphology": "pose_code"}
        shape = len(job.steps), len(job.recording.input_cameras)
        writer.append(
            **{variable[store]: np.full(shape, value % 2000 if store == "splats" else value)}
        )
        return writer.finish(), {}
    for path in job.writes:
        if name == "track" and path.suffix == ".zarr":
            _write_track(job, path, value)
        elif path.suffix == ".zarr":
            writer = StoreWriter(
                path, job.recording.steps if job.stage.per != ("rig",) else range(STEPS)
            )
            if name == "behavior":  # Motifs follow the track alone.
                writer.append(motif=job.open("track").read("time_s") % 30000)
            writer.finish(**{name: value})
        else:
            file = path if path.suffix else path / "index.json"
            write_json(file, {"problems": [], "value": value})
    return job.writes, {}


def _write_slots(job, writer, value):
    """Each slot's masks hold the chunk's value, plus that slot's number."""
    shape = len(job.steps), len(job.recording.members), len(job.recording.input_cameras)
    writer.append(slot_agreement=np.full(shape, value) + np.arange(shape[1])[:, None])
    return writer.finish(), {"extent_mm": 160, "voxel_mm": 2, "mask_method": "distilled"}


def _write_identities(job):
    """From its step on, a click puts its member in the slot whose number is the click's x."""
    steps, members = np.array(job.recording.steps), job.members
    slots = np.tile(np.arange(len(members)), (len(steps), 1))
    clicks = [(c.step, k, int(c.pixel[0])) for k, own in enumerate(members) for c in own.clicks]
    for step, member, slot in sorted(clicks):
        for row in slots[step - steps[0] :]:
            other = row.tolist().index(slot)
            row[[member, other]] = row[[other, member]]
    writer = StoreWriter(job.writes[0], steps)
    writer.append(member_slot=slots, member_confidence=np.ones(slots.shape))
    writer.finish(members=job.recording.members, named=[bool(own.clicks) for own in members])
    job.writes[1].write_text("start,stop")
    return job.writes, {}


def _write_track(job, path, value):
    """Poses follow each step's masks alone, and times follow all else."""
    poses, steps = job.open("masks").read("agreement")[:, 0], job.recording.steps
    writer = StoreWriter(path, steps)
    writer.append(body_to_world=poses[:, None, None] * np.eye(4), valid=poses >= 0)
    writer.append(hull_volume_mm3=np.ones(len(steps)), time_s=np.full(len(steps), value))
    writer.finish(world_to_floor=[])
    write_json(job.file("track.csv"), "a draft")


def _provenance(job):
    if job.stage.name == "fit_behavior":
        taught = taught_by(job.plan)
        return taught | {
            "settings": job.config.behavior_settings(),
            "spans": job.plan.spans(taught["labels"]),
        }
    info = {"settings": job.config.frozen_settings(SECTIONS[job.stage.name])}
    return info | {"animal": job.scope[0] if job.scope else ""}
