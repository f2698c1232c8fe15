import os
import shutil
import socket
import stat
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from viewer.asking import get, request, secret_of

from ethosplat.errors import InputError
from ethosplat.report.viewer.access import Access

pytestmark = pytest.mark.xdist_group("viewer")
RESULTS = [
    "/viewer.html",
    "/viewer/catalog.js",
    "/installed/viewer/catalog.js",
    "/recordings/good.html",
    "/recordings/good/excerpt.js",
    "/live/good/overview",
    "/live/good/step/3",
    "/live/good/views/3",
]


@pytest.fixture
def key(tmp_path, monkeypatch):
    """Where a new user's key goes."""
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home/.local/state/ethosplat/viewer.key"


@pytest.fixture
def lab(project, tmp_path):
    """A project of its own, so that no other server holds its port."""
    return shutil.copytree(project.folder, tmp_path / "lab")


def test_nothing_is_served_without_the_whole_secret(served):
    secret = secret_of(served)
    assert len(secret) == 32
    for path in RESULTS:
        assert get(served, path)[0] == 200, path
        for lead in ("", "/", f"/{secret[:-1]}", f"/{secret}0", "/" + "0" * 32, "/%C3%A9"):
            response, body = request(served, lead + path)
            assert response.status == 403 and b"Paste the whole address" in body, lead + path
            assert secret.encode() not in body and b"good" not in body


def test_the_browser_is_given_no_way_to_pass_the_secret_on(served):
    for path in ("/viewer.html", "/recordings/good.html", "/missing"):
        response, _ = request(served, f"/{secret_of(served)}{path}")
        assert response.getheader("Referrer-Policy") == "no-referrer"
        assert response.getheader("Set-Cookie") is None


def test_a_link_survives_a_restart_and_leaves_nothing_in_the_project(serve, lab):
    before = {file: file.stat().st_mtime_ns for file in lab.rglob("*")}
    with serve(lab, step=9) as first:
        assert get(first.address, "/live/good/step/3")[0] == 200
    (lab.parent / "alias").symlink_to(lab)
    with serve(lab.parent / "alias", step=9) as second:
        assert second.address == first.address and "taken" not in second.notes
        assert get(first.address, "/live/good/step/3")[0] == 200
    assert {file: file.stat().st_mtime_ns for file in lab.rglob("*")} == before


def test_a_taken_port_gives_way_to_another_with_another_secret(serve, lab):
    with serve(lab) as usual:
        port = urlsplit(usual.address).port
    with socket.create_server(("127.0.0.1", port)), serve(lab) as moved:
        assert f"own port, {port}, is taken" in moved.notes
        assert get(moved.address, "/live/good/overview")[0] == 200
        kept = f"/{secret_of(usual.address)}/live/good/overview"
        assert request(moved.address, kept)[0].status == 403
    with serve(lab) as again:
        assert again.address == usual.address


def test_two_projects_are_viewed_at_once_and_a_link_opens_only_its_own(serve, lab):
    other = shutil.copytree(lab, lab.with_name("other"))
    with serve(lab) as one, serve(other) as two:
        assert [get(v.address, "/live/good/overview")[0] for v in (one, two)] == [200, 200]
    with serve(other, port=urlsplit(one.address).port):
        assert get(one.address, "/live/good/overview")[0] == 403


def test_over_ssh_it_says_how_to_forward_its_port(serve, lab, monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "anything")
    with serve(lab) as viewer:
        port = urlsplit(viewer.address).port
        assert f"ssh -N -L {port}:127.0.0.1:{port} " in viewer.notes
        assert secret_of(viewer.address) not in viewer.notes


def test_the_key_is_its_owners_alone_under_any_umask_and_deleting_it_ends_all_links(key, tmp_path):
    umask = os.umask(0)
    try:
        secret = Access(tmp_path).secret(8000)
    finally:
        os.umask(umask)
    assert list(key.parent.iterdir()) == [key] and stat.S_IMODE(key.stat().st_mode) == 0o600
    assert Access(tmp_path).secret(8000) == secret
    key.unlink()
    assert Access(tmp_path).secret(8000) != secret


def test_a_key_that_others_could_know_is_refused(key, tmp_path, monkeypatch):
    Access(tmp_path)
    for mode in (0o640, 0o602):
        key.chmod(mode)
        with pytest.raises(InputError, match=r"viewer\.key is open to other users.*Delete it"):
            Access(tmp_path)
    key.chmod(0o600)
    key.write_bytes(b"")
    with pytest.raises(InputError, match=r"viewer\.key is damaged"):
        Access(tmp_path)
    monkeypatch.setattr(os, "geteuid", lambda: key.stat().st_uid + 1)
    with pytest.raises(InputError, match="open to other users"):
        Access(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(key))
    with pytest.raises(InputError, match=r"cannot be kept in .*set XDG_STATE_HOME"):
        Access(tmp_path)


def test_a_log_that_gets_the_address_is_closed_to_others(tmp_path):
    code = "from ethosplat.report.viewer.access import print_privately as p; p('address')"
    log = tmp_path / "job.log"
    with log.open("w") as output:
        log.chmod(0o664)
        subprocess.run([sys.executable, "-c", code], stdout=output, check=True)
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    assert log.read_text().startswith("address\nOnly you can read this file now")
