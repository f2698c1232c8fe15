"""A forked job is to its workflow what a process of its own would be."""

import json
import os
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from ethosplat.stages import forking

ASKER = """
import sys
from ethosplat.stages.forking import run_forked
run_forked(sys.argv[2])
print("alone")
"""
# Its jobs run the program that they are given as their arguments.
SERVER = """
import json, os, socket, sys, time
from ethosplat.stages.forkserver import ForkServer
ForkServer(socket.socket(fileno=int(sys.argv[1])), lambda: exec(json.loads(sys.argv[-1]))).serve()
"""
WAITING = """
try:
    print(os.getpid(), flush=True), time.sleep(60)
finally:
    time.sleep(0.1), print("tidied")
"""
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def interruptible():
    """A shell's background commands, such as this test perhaps, inherit an ignored Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def run():
    return uuid.uuid4().hex


@pytest.fixture
def server(run):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(forking.address(run))
        listener.listen()
        process = subprocess.Popen(
            [sys.executable, "-c", SERVER, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            preexec_fn=interruptible,
        )
    with process:
        yield process


def ask(run, program, **options):
    words = [sys.executable, "-c", ASKER, ".", run, "1", "job", json.dumps(program)]
    return subprocess.Popen(words, preexec_fn=interruptible, **PIPES, **options)


def test_a_job_has_its_askers_streams_folder_and_environment(server, run, tmp_path):
    (folder := tmp_path / ("a long name " * 20)).mkdir()
    program = "print(os.getppid(), os.getcwd(), len(os.environ['WORD']), 'HOME' in os.environ);"
    environment = {k: v for k, v in os.environ.items() if k != "HOME"} | {"WORD": "é" * 60_000}
    asker = ask(run, f"{program} print('log', file=sys.stderr)", cwd=folder, env=environment)
    assert asker.communicate() == (f"{server.pid} {folder} 60000 False\n", "log\n")
    assert asker.returncode == 0


def test_an_asker_ends_as_its_job_does(server, run):
    endings = {
        "os._exit(3)": (3, ""),
        "sys.exit(4)": (4, ""),
        "sys.exit('Mend this.')": (1, "Mend this.\n"),
        "1 / 0": (1, "ZeroDivisionError: division by zero\n"),
        "os.kill(os.getpid(), 9)": (-9, ""),
        "os.kill(os.getpid(), 15)": (-15, ""),
    }
    askers = {program: ask(run, program) for program in endings}
    for program, (status, said) in endings.items():
        assert askers[program].communicate()[1].endswith(said)
        assert askers[program].returncode == status


@pytest.mark.parametrize("to_all", [False, True])
def test_ctrl_c_interrupts_a_job_once(server, run, to_all):
    asker = ask(run, WAITING)
    job = int(asker.stdout.readline())
    for process in (asker.pid, *[server.pid, job] * to_all):
        os.kill(process, signal.SIGINT)
    said, log = asker.communicate(timeout=30)
    assert said == "tidied\n" and log.count("KeyboardInterrupt") >= 1
    assert asker.returncode == -signal.SIGINT and server.poll() is None


def test_a_job_dies_with_its_asker_and_spares_the_others(server, run):
    killed, spared = ask(run, WAITING), ask(run, WAITING)
    _, job = (int(asker.stdout.readline()) for asker in (killed, spared))
    killed.kill()
    assert killed.communicate(timeout=30) == ("", "")  # The pipes close only as the job ends.
    assert Path(f"/proc/{job}").exists() and spared.poll() is None

    server.stdin.close()  # The workflow has ended.
    assert "has ended" in spared.communicate(timeout=30)[1] and spared.returncode == 1
    assert server.wait(30) == 0 and not Path(f"/proc/{job}").exists()
    assert ask(run, "").communicate() == ("alone\n", "")


def test_neither_end_trusts_another_user(monkeypatch):
    one, other = socket.socketpair()
    with one, other:
        assert forking.is_own(one)
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert not forking.is_own(one)


@pytest.mark.slow
def test_loading_every_stage_starts_nothing_that_a_fork_would_lose():
    program = """
import os, sys, torch
from ethosplat.stages import forkserver, table
touched = []
torch.cuda.is_available = torch.cuda.device_count = torch.cuda.init = lambda: touched.append(1)
for rule in ("check", "seal", *table.STAGES):
    for module in forkserver.modules_of(["job.py", ".", "run", "1", rule, "{}"]):
        forkserver.preload(module)
        assert module in sys.modules, module
assert len(os.listdir("/proc/self/task")) == 1 and not touched
assert "huggingface_hub.constants" not in sys.modules  # It fixes whether a job is offline.
assert not sys.modules["numba.np.ufunc.parallel"]._is_initialized
os._exit(0)
"""
    threads = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")}
    done = subprocess.run([sys.executable, "-c", program], env=os.environ | threads, **PIPES)
    assert done.returncode == 0, done.stderr
