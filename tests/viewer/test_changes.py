"""What the scoring page's changes do to the files, and who may make them."""

import base64
import io
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from untouched import unchanged
from viewer.acting import CENTER, EXTENT_MM
from viewer.asking import get, paint, post, request, secret_of

from ethosplat.checks.project import check_project
from ethosplat.export.ethogram import all_bouts
from ethosplat.export.source import choose
from ethosplat.masks.windows import Window, WindowMask
from ethosplat.project.plan import Recording
from ethosplat.report.viewer.live import LiveRecording
from ethosplat.report.viewer.scoring import Scoring
from ethosplat.rig import pinhole

pytestmark = pytest.mark.xdist_group("viewer")


@pytest.fixture
def scoring(acted):
    return Scoring(acted.project, ["a", "b"])


def prompt(add=(), remove=(), stop=21):
    place = {"recording": "a", "camera": "top", "start": 20, "stop": stop}
    return {"kind": "prompt", "add": add, "remove": remove} | place


def make(scoring, *changes):
    """Make changes twice over, as after a server was killed before its answer."""
    for _ in range(2):
        assert scoring.change(changes) == {"done": len(changes), "refused": [], "obstacle": None}
    return [bout[:3] for bout in scoring.state("a")["bouts"]]


def test_a_bout_replaces_what_it_covers_and_joins_its_like(scoring, acted):
    bouts = make(scoring, paint(15, 30, "groom"), paint(30, 60, "Groom"), paint(20, 25, "=rear"))
    assert bouts == [(15, 20, "Groom"), (20, 25, "=rear"), (25, 60, "Groom")]
    assert acted.project.scored("a").read_text().splitlines()[2] == (
        "1.3333,1.6667,'=rear,marked,1.3333-1.6667 s = steps 20-25 = frames 20-25 of cam1"
    )
    assert make(scoring, paint(0, 99, "", only="groom")) == [(20, 25, "=rear")]
    filled = [(18, 20, "other"), (20, 25, "=rear"), (25, 28, "other")]
    assert make(scoring, paint(18, 28, "other", only="")) == filled


def test_two_servers_at_once_lose_nothing(scoring, acted):
    servers = [scoring, Scoring(acted.project, ["a"])]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: servers[k % 2].change([paint(5 * k, 5 * k + 3, "x")]), range(20)))
    assert make(scoring) == [(5 * k, 5 * k + 3, "x") for k in range(20)]


def test_a_spreadsheets_layout_and_notes_stay(scoring, acted):
    (file := acted.project.scored("a")).parent.mkdir()
    head = "\ufeffMouse 7;;;\r\nBehaviour;Start (s);Stop (s);Note"
    file.write_bytes(f"{head}\r\n;;;\r\ndig;0:01;2,4;wet\r\nwalk;4;5;fast\r\n".encode())
    assert make(scoring) == [(15, 36, "dig"), (60, 75, "walk")]
    make(scoring, paint(75, 78, "walk"), paint(15, 36, "burrow", only="dig"))
    lines = file.read_bytes().decode().split("\r\n")
    assert "\r\n".join(lines[:2]) == f"{head};origin;saved_as"
    assert [line.split(";")[:4] for line in lines[2:4]] == [
        ["burrow", "1,0000", "2,4000", "wet"],
        ["walk", "4,0000", "5,2000", "fast"],
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("start,stop,behavior\n2,1,dig\n", "line 2: the bout runs from 2 to 1"),
        ("start,stop,behavior,\n1,2,dig,wet\n", "line 2 has text in a column with no name"),
        ("start (ms),stop (ms),behavior\n1000,2000,dig\n", "counts ms"),
    ],
)
def test_a_change_waits_for_a_file_that_it_would_harm(scoring, acted, text, words):
    (file := acted.project.scored("a")).parent.mkdir()
    file.write_text(text)
    answer = scoring.change([paint(0, 400, "x"), paint(50, 60, "x"), paint(70, 80, "x")])
    assert (answer["done"], answer["refused"]) == (1, ["a has no steps 0 to 400."])
    assert words in answer["obstacle"] and file.read_text() == text


def test_rows_follow_their_frames_to_a_new_rate(scoring, acted):
    (file := acted.project.scored("a")).parent.mkdir()
    file.write_text("start,stop,behavior\n1,2,typed\n")
    make(scoring, paint(60, 90, "groom"))
    acted.rows["a"]["fps"] = 30
    acted.run()
    bouts = [(15, 30, "typed"), (60, 90, "groom"), (90, 99, "x")]
    assert make(scoring, paint(90, 99, "x")) == bouts
    assert [line[:13] for line in file.read_text().splitlines()[1:3]] == [
        "0.5000,1.0000",
        "2.0000,3.0000",
    ]


def test_behaviors_get_keys_and_a_new_name_reaches_every_recording(scoring, acted):
    keys = [{"kind": "define", "name": name, "key": name[0]} for name in ("Groom", "rear")]
    make(scoring, *keys, paint(15, 30, "groom"), paint(0, 30, "groom", recording="b"))
    answer = scoring.change([{"kind": "define", "name": "gnaw", "key": "G"}, paint(1, 2, "a\tb")])
    assert "'Groom' already has the key 'g'" in answer["refused"][0]
    assert "control characters" in answer["refused"][1]
    assert make(scoring, {"kind": "rename", "name": "groom", "to": "+wash"}) == [(15, 30, "+wash")]
    assert acted.project.behaviors.read_text() == "behavior,key\n'+wash,g\nrear,r\n"
    listed = [(b["name"], b["key"], b["seconds"]) for b in scoring.state("b")["behaviors"]]
    assert listed == [("+wash", "g", 3), ("rear", "r", 0), ("other", "0", 0)]


def test_a_label_file_is_shown_on_its_own_clock_and_never_written(scoring, acted):
    (file := acted.root / "boris.csv").write_text("start_frame,stop_frame,behavior\n30,300,dig\n")
    acted.rows["a"]["labels"] = file.name
    acted.save()
    make(scoring, paint(20, 40, "dig"), {"kind": "rename", "name": "dig", "to": "burrow"})
    assert scoring.state("a")["filed"] == [(30, 300, "dig")]
    assert file.read_text().endswith("30,300,dig\n")
    assert [clip["first"] for clip in scoring.clips(99) if clip["recording"] == "a"] == [325]


def test_an_export_has_the_bouts_of_now_and_keeps_accepted_ones_apart(scoring, acted):
    make(scoring, paint(15, 30, "dig"), paint(45, 90, "dig", origin="accepted"))
    (source,), _ = choose(acted.project, ["a"])
    time_s = source.open("track").read("time_s")
    bouts = all_bouts(source, SimpleNamespace(time_s=time_s, clock_s=time_s, at=np.asarray))
    own = bouts.query("kind != 'motif'")[["kind", "start_s", "stop_s"]]
    assert own.to_numpy().tolist() == [["scored", 1, 2], ["accepted", 3, 6]]


def test_a_prompt_becomes_rows_that_the_check_accepts(scoring, acted):
    kept = "Recording;Camera;Start;Stop;Action;Note\nb;;0;5;exclude;hand\n"
    acted.project.fixes.write_text(kept)
    box, click, avoid = ("box", [5, 6, 40, 30]), ("click", [20, 20]), ("avoid", [9, 9])
    assert "only what to avoid" in scoring.change([prompt([avoid])])["refused"][0]
    assert "outside the 64x48" in scoring.change([prompt([("click", [70, 2])])])["refused"][0]
    make(scoring, prompt([box]), prompt([click, avoid]))
    make(scoring, prompt(remove=[click], stop=30))
    assert acted.project.fixes.read_text().splitlines()[1:] == [
        "b;;0;5;exclude;hand;;;;",
        "a;top;20;30;box;;5;6;40;30",
        "a;top;20;30;avoid;;9;9;;",
    ]
    (fix,) = check_project(acted.project).plan.recordings["a"].fixes
    assert (fix.stop, fix.prompt.box, fix.prompt.negative) == (30, (5, 6, 40, 30), ((9, 9),))
    assert scoring.state("a")["unapplied"] == ["mask fixes"]


def test_a_view_shows_both_masks_and_knows_its_frames_pixels(scoring, acted):
    make(scoring, prompt([("click", [20, 20])]))
    masked, camera = (
        LiveRecording(acted.project, "a", "").masked,
        Recording.load(acted.project, "a").cameras()[3],
    )
    found = WindowMask(Window(4, 30, 10), np.ones((8, 8), bool))
    masked._corrector = SimpleNamespace(masks=lambda fix, stop: iter([(fix.start, found)]))
    viewmat, intrinsics = pinhole.aim([camera], CENTER, EXTENT_MM, 1)
    ray = viewmat[0, :3, :3].T @ np.linalg.solve(intrinsics[0], [1 / 16, 14 / 16, 1])
    knots = masked.views(10, False, False)["cameras"][3]["knots"]
    assert knots[14][1] == pytest.approx(camera.project((camera.position + ray)[None])[0], abs=0.01)

    def picture(*arguments):
        data = base64.b64decode(masked.views(*arguments)["views"].split(",")[1])
        return np.asarray(Image.open(io.BytesIO(data)), int)[:, -512:]

    changed = np.argwhere(np.abs(picture(10, True, True) - picture(10, True, False)).max(-1) > 25)
    # The frame's 64 columns fill the view, and its 48 rows begin 8 of them down.
    assert [*changed.min(0), *changed.max(0)] == pytest.approx([304, 32, 384, 112], abs=5)
    # The stored mask is the crop's middle half.
    rises = np.diff(picture(10, False, False)[150:360, :, 2].mean(0))
    assert [rises[:256].argmax(), 256 + rises[256:].argmin()] == pytest.approx([127, 383], abs=1)


def test_a_read_only_project_says_so_and_is_not_touched(scoring, acted):
    acted.project.sheet.parent.chmod(0o555)
    with unchanged(acted.root):
        assert "config is read-only" in scoring.state("a")["readOnly"]
        for change in (paint(20, 30, "x"), prompt([("click", [20, 20])])):
            assert "read-only" in scoring.change([change])["obstacle"]
    acted.project.sheet.parent.chmod(0o755)


def test_only_the_owners_page_can_write(serve, acted):
    changes = [paint(20, 30, "x")]
    with serve(acted.root, "a") as viewer:
        address, secret = viewer.address, secret_of(viewer.address)
        key = address.partition("#key=")[2]
        with unchanged(acted.root):
            for headers in (
                {"Authorization": None},
                {"Authorization": f"Bearer {secret}"},
                {"Origin": None},
                {"Origin": "null"},
                {"Origin": "http://127.0.0.1:1"},
                {"Origin": "http://other.example", "Host": "other.example"},
            ):
                assert post(address, "/scoring/a", changes, **headers)[0] == 403, headers
            assert post(address.replace(secret, key), "/scoring/a", changes)[0] == 403
            assert post(address, "/scoring/a", {"kind": "paint"})[0] == 400
            assert post(address, "/scoring/a", [], **{"Content-Length": "9" * 9})[0] == 413
            outside = post(address, "/scoring/a", [paint(0, 1, "x", recording="../a")])[1]
            assert "no recording `../a`" in json.loads(outside)["refused"][0]
            for path in ("/viewer.html", "/installed/viewer/catalog.js", "/scoring/a"):
                status, body = get(address, path)
                assert status == 200 and len(key) == 32 and key.encode() not in body
            policy = request(address, f"/{secret}/viewer.html")[0].getheader(
                "Content-Security-Policy"
            )
            assert policy == "frame-ancestors 'none'"
        assert json.loads(post(address, "/scoring/a", changes)[1])["state"]["bouts"] == [
            [20, 30, "x", "marked"]
        ]
