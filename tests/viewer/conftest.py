"""A project with a report, and `ethosplat view` running on it."""

import shutil
import signal
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import numpy as np
import pytest
from browsing import browser_page
from playwright.sync_api import expect
from relative import HERE
from scipy.spatial.transform import Rotation
from small_project import FPS, write_plan, write_store
from viewer.acting import ActedLab
from viewer.scorer import NO_WEBGL, Scorer

from ethosplat.cli.view import view
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.viewer.excerpt import write_excerpt
from ethosplat.report.viewer.page import write_page
from ethosplat.report.viewer.server import Server
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.store.files import write_json
from ethosplat.store.schema import REASONS, VIEWS_DISAGREE
from ethosplat.video.writer import MovieWriter

START, STEPS, SIDE, EXTENT_MM = 4, 40, 64, 150
ROWS = np.arange(STEPS)
CAMERAS = ["b", "c", "d", "<i>e"]  # The last is held out.
BEHAVIORS = ["walk", "<b>x</b>", "</script>"]
HELD = [2, *range(10, 22, 2), 31, 38]


def rigid(turn, shift):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_rotvec(turn).as_matrix(), shift])
    return matrix


WORLD_TO_FLOOR = rigid([2.0, 0.4, -0.3], [15, -20, 40])
IN_FLOOR = np.stack([rigid([0, 0, 0.2 * row], [3 * row - 60, 10, 18]) for row in ROWS])
BODY_TO_WORLD = np.linalg.inv(WORLD_TO_FLOOR) @ IN_FLOOR


def splats():
    """Overlapping rods that differ in every step, and some unused slots."""
    rng, shape = np.random.default_rng(0), (STEPS, 24)
    arrays = {
        "means": rng.uniform(-1, 1, (*shape, 3)) * [40, 14, 14],
        "quats": rng.normal(size=(*shape, 4)),
        "scales": rng.uniform(0.7, 1.3, (*shape, 3)) * [9, 4, 2],
        "opacities": rng.uniform(0.5, 1, shape),
        "colors": rng.uniform(0, 0.7, (*shape, 3)),
    }
    for values in arrays.values():
        values[:, 20:] = np.nan
    return arrays


def shade(step, camera):
    """Each frame is one flat gray, which tells its step and its camera."""
    return 20 + 3 * step + 25 * camera


def film():
    cameras, videos = {}, {}
    for number, name in enumerate(CAMERAS):
        matrix = np.array([[60, 0, SIDE / 2], [0, 60, SIDE / 2], [0, 0, 1]])
        turn = Rotation.from_rotvec([0.4, 1.5 * number, 0]).as_matrix()
        cameras[name] = Camera(name, matrix, np.zeros(5), turn, np.array([0, 0, 600.0]))
        with MovieWriter(Path(f"{number}.mp4"), FPS, keyframe_every=10) as movie:
            for step in range(START + STEPS):
                movie.write(np.full((SIDE, SIDE, 3), shade(step, number), np.uint8))
        files = {"files": [f"{number}.mp4"], "frames": [START + STEPS]}
        videos[name] = files | {"size": (SIDE, SIDE), "stamps": []}
    write_json(HERE.rig_file("box", "cameras.json"), {n: c.to_dict() for n, c in cameras.items()})
    return list(cameras.values()), videos


def write_results(name, cameras, valid):
    steps, centers = ROWS + START, BODY_TO_WORLD[:, :3, 3]
    views = [pinhole.aim(cameras[:-1], center, EXTENT_MM, 8) for center in centers]
    viewmats, intrinsics = map(np.stack, zip(*views, strict=True))
    masks = {"mask": np.zeros((STEPS, 3, 8, 8)), "viewmat": viewmats, "intrinsics": intrinsics}
    masks["view_used"] = (ROWS[:, None] != 18) | [True, False, False]
    write_store(name, "masks", steps, masks | {"crop_center": centers}, extent_mm=EXTENT_MM)

    def known(**arrays):
        return {key: np.where(valid, values.T, np.nan).T for key, values in arrays.items()}

    track = known(body_to_world=BODY_TO_WORLD, speed_mm_s=45.0 + ROWS)
    track |= {"time_s": steps / FPS, "valid": valid, "reason": VIEWS_DISAGREE * ~valid}
    floor = WORLD_TO_FLOOR.tolist()
    write_store(name, "track", steps, track, reasons=REASONS, world_to_floor=floor)
    write_store(name, "body", steps, known(height_mm=30.0 + ROWS))
    write_store(name, "splats", steps, known(**splats()))
    embedding = np.column_stack([ROWS, np.cos(ROWS), np.sin(ROWS)])
    write_store(name, "embedding", steps, known(embedding=embedding))
    labels = {"behavior": np.where(valid, ROWS // 14, -1), "motif": np.where(valid, ROWS % 2, -1)}
    write_store(name, "behavior", steps, labels, behaviors=BEHAVIORS, supervised=True, motifs=2)
    if valid.any():
        points = np.stack([(BODY_TO_WORLD @ [30, 0, 10, 1])[:, :3], centers * np.nan], axis=1)
        write_store(name, "keypoints", steps, {"keypoints": points}, keypoint_names=["nose", "paw"])


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """`good` has one invalid step. `lost` has no valid one, and its videos are gone."""
    folder = tmp_path_factory.mktemp("viewer")
    valid = {"good": ROWS != 31, "lost": ROWS < 0}
    with chdir(folder):
        cameras, videos = film()
        fields = {"videos": videos, "holdout": CAMERAS[-1:], "start": START, "stop": START + STEPS}
        fields["fixes"] = [{"camera": "d", "start": START + 18, "stop": START + 19}]
        write_plan(dict.fromkeys(valid, fields))
        footage = {}
        for name, recording in Plan.load(Project(folder)).recordings.items():
            write_results(name, cameras, valid[name])
            footage[name] = CropViews(recording)
            crops = dict(zip(np.array(HELD), footage[name].crops(np.array(HELD)), strict=True))
            (HERE.pages / "recordings" / name).mkdir(parents=True)
            write_excerpt(HERE.pages / "recordings" / name, footage[name], crops)
            (HERE.pages / "recordings" / f"{name}.html").write_text(f"<h1>{name}</h1>")
            manifest = recording.model_dump(mode="json")
            if name == "lost":
                manifest["videos"]["b"]["files"] = ["gone.mp4"]
            write_json(HERE.manifest(name), manifest)
        write_page(HERE.pages, list(valid))
    return SimpleNamespace(
        folder=folder,
        report=folder / HERE.pages,
        footage=footage["good"],
        start=START,
        held=HELD,
        shade=shade,
        splats=splats(),
        poses=IN_FLOOR,
    )


@pytest.fixture(scope="session")
def unlabeled(tmp_path_factory):
    lab = ActedLab(tmp_path_factory.mktemp("unlabeled"))
    lab.film()
    lab.run()
    return lab.root


@pytest.fixture
def acted(unlabeled, tmp_path):
    """A finished project with motifs and no labels, for one test to change."""
    return ActedLab(shutil.copytree(unlabeled, tmp_path / "my [2024] mice"))


@pytest.fixture(scope="session")
def state(tmp_path_factory):
    """The folder of the user's key, which must not be the real one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder := tmp_path_factory.mktemp("state")))
        yield folder


@pytest.fixture(scope="session")
def served(project, state):
    """The address that the command prints. Ctrl-C must then end it without a word."""
    # A job in the background inherits that Ctrl-C is ignored.
    code = "import signal; signal.signal(2, signal.default_int_handler)\n"
    code += "import typer; from ethosplat.cli.view import view; typer.run(view)"
    command = [sys.executable, "-c", code, "good", "--step", "16", "-d", project.folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process.stdout.readline().strip() or pytest.fail(process.stderr.read())
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, "")


@pytest.fixture
def serve(project, state, monkeypatch, capfd):
    """Run the command in this process, which is far quicker. It prints, and then gives way."""

    @contextmanager
    def serving(directory=project.folder, recording="good", **arguments):
        servers = []
        with monkeypatch.context() as patch:
            patch.setattr(Server, "serve_forever", lambda server: servers.append(server))
            patch.setattr(Server, "__exit__", lambda *_: None)
            view(recording, directory=directory, **arguments)
        # A process's end would also close the connections that a browser keeps open.
        monkeypatch.setattr(servers[0].RequestHandlerClass, "protocol_version", "HTTP/1.0")
        address, *notes = capfd.readouterr().out.splitlines()
        with servers[0] as server:
            Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                yield SimpleNamespace(address=address, notes=" ".join(notes))
            finally:
                server.shutdown()

    return serving


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture
def tab(browser):
    """Opens tabs of one browser profile. Splats are slow without a GPU, so few draw them."""
    context, errors = browser.new_context(viewport={"width": 1000, "height": 600}), []
    context.on("weberror", lambda error: errors.append(error.error.stack))
    expect.set_options(timeout=30_000)

    def opened(address, task="score", splats=False):
        page = context.new_page()
        if not splats:
            page.add_init_script(NO_WEBGL)
        page.goto(address)
        page.wait_for_selector("body[data-scoring=ready]")
        page.click(f"#tasks [data-task={task}]")
        return Scorer(page, address, 0)

    yield opened
    context.close()
    assert not errors
