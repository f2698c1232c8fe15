from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import typer
from scipy.spatial.transform import Rotation
from small_project import write_plan, write_store
from typer.testing import CliRunner

from ethosplat.cli.export import export as command
from ethosplat.store.schema import REASONS, STORES

FPS, FRAMES, DROPPED = 10, 100, 40
FILMED_NS = 1_700_000_000 * 10**9
SHEET = {
    "species": "mouse",
    "sex": "male",
    "age": "12 weeks",
    "genotype": "-/-",
    "session start": "2025-03-14 09:30",
    "timezone": "Europe/Berlin",
    "experimenter": "Doe, Jane; Roe, Sam",
    "behavior": "<b>x</b>",
    "=dose": "-5",
}


def rigid(rotations, shifts):
    matrices = np.tile(np.eye(4), (len(shifts), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = rotations.as_matrix(), shifts
    return matrices


def write_results(name, steps, time_s, supervised, keypoints):
    """Rows 10 to 12 are invalid, behaviors last 20 rows and motifs 15, and 30 slots are used."""
    rng, count = np.random.default_rng(len(steps)), len(steps)
    rows = np.arange(count)
    valid = (rows < 10) | (rows > 12)
    to_floor = rigid(Rotation.from_euler("xy", [[100, 20]], degrees=True), [[5, 6, 70]])[0]
    center = np.outer(time_s, [30, 40, 0]) + np.array([100, -50, 20])
    made = {
        "center": center,
        "floor_position": center @ to_floor[:3, :3].T + to_floor[:3, 3],
        "body_to_world": rigid(Rotation.random(count, rng), center),
        "heading_deg": rng.uniform(-180, 180, count),
        "heading_confidence": rng.uniform(0.5, 1, count),
        "speed_mm_s": rng.uniform(0, 200, count),
        "height_mm": rng.uniform(20, 60, count),
        "volume_mm3": rng.uniform(2e4, 3e4, count),
    }
    splats = {
        "means": rng.normal(0, 10, (count, 40, 3)),
        "quats": rng.normal(0, 1, (count, 40, 4)),
        "scales": rng.uniform(0.5, 6, (count, 40, 3)),
        "opacities": rng.uniform(0.2, 1, (count, 40)),
        "colors": rng.uniform(0, 1, (count, 40, 3)),
    }
    splats["opacities"][:, 0], splats["scales"][:, 1, 0] = 1, 0
    splats["opacities"][:, 30] = 0
    for values in splats.values():
        values[:, 31:] = np.nan
    embedding, confidence = rng.normal(size=(count, 50)), rng.uniform(0.4, 1, count)
    for values in (*made.values(), *splats.values(), embedding, confidence):
        values[~valid] = np.nan
    made |= {"time_s": time_s, "valid": valid, "reason": np.where(valid, 0, 2)}
    body = {key: made[key] for key in STORES["body"]}
    track = {key: values for key, values in made.items() if key not in body}
    track |= {f"hull_{key}": 1.2 * values for key, values in body.items()}
    write_store(name, "body", steps, body)
    write_store(name, "track", steps, track, reasons=REASONS, world_to_floor=to_floor.tolist())
    write_store(name, "splats", steps, splats)
    write_store(name, "embedding", steps, {"embedding": embedding}, model="default")
    motif = np.where(valid, rows // 15 % 3, -1)
    behavior = np.where(valid, rows // 20 % 2, -1) if supervised else motif
    names = ["=1+1", "rear"] if supervised else ["motif_1", "motif_2", "motif_3"]
    acts = {"behavior": behavior, "confidence": confidence, "motif": motif}
    write_store(name, "behavior", steps, acts, behaviors=names, supervised=supervised, motifs=3)
    if keypoints:
        points = {
            "keypoints": rng.normal(0, 50, (count, 3, 3)),
            "keypoint_confidence": rng.uniform(0, 1, (count, 3)),
        }
        points["keypoints"][5, 1] = np.nan
        write_store(name, "keypoints", steps, points, keypoint_names=keypoints)
        codes = {"pose_code": embedding[:, :8], "body_length_mm": 2 * made["height_mm"]}
        write_store(name, "morphology", steps, codes)
        made |= points
    return SimpleNamespace(
        steps=np.array(steps), embedding=embedding, to_floor=to_floor, **made, **acts
    )


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """A project in which `logged` is trimmed, has uneven timestamps and lacks a frame."""
    folder = tmp_path_factory.mktemp("lab")
    clock = 5000 + np.arange(FRAMES) / FPS + np.random.default_rng(0).uniform(0, 0.01, FRAMES)
    clock[DROPPED] = (clock[DROPPED - 1] + clock[DROPPED + 1]) / 2
    video = {"files": ["top.mp4"], "frames": [FRAMES], "size": (8, 8), "stamps": [(1, FILMED_NS)]}
    runs = [(0, 0, DROPPED), (DROPPED + 1, DROPPED, FRAMES - DROPPED - 1)]
    timed = video | {"frames": [FRAMES - 1], "timestamps": "top.npy", "runs": runs}
    usual = {"fps": FPS, "videos": {"top": video}}
    with chdir(folder):
        np.save("top.npy", np.delete(clock, DROPPED) * 1000)
        rows = "0,5,early\n10,30,groom\n25,35,rear\n60,99,groom\n95,98,late\n"
        Path("logged.csv").write_text("start_frame,stop_frame,behavior\n" + rows)
        write_plan(
            {
                "plain": usual | {"stop": 60},
                "logged": usual | {"start": 20, "stop": 90, "videos": {"top": timed}},
                "unfinished": usual | {"stop": 60},
            },
            {
                "plain": {"metadata": {"coat": "black"}, "keypoints": "plain.csv"},
                "logged": {"animal": "m7", "labels": "logged.csv", "metadata": SHEET},
            },
            excluded={"broken": ["top.mp4 is missing."]},
        )
        plain = write_results("plain", range(60), np.arange(60) / FPS, False, None)
        names = ["nose", "paw/left", "body_center"]
        logged = write_results("logged", range(20, 90), clock[20:90] - clock[0], True, names)
    return SimpleNamespace(folder=folder, plain=plain, logged=logged, clock=clock)


@pytest.fixture(scope="session")
def export(lab):
    """Run the command on `lab`, and return what it printed."""
    app = typer.Typer()
    app.command()(command)

    def run(*args, project=lab.folder):
        result = CliRunner().invoke(app, [*map(str, args), "-d", project], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run
