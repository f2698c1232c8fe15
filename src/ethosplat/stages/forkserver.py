"""The process that loads the libraries once for a run on one machine, and forks each of its jobs.

It computes nothing itself: threads, an OpenMP pool or a CUDA context would not survive a fork.
It ends, and kills its jobs, when its standard input closes, as it does however the run ends.
A byte there asks it to warm up: one more fork compiles the kernels, and no job waits for that.
"""

import gc
import json
import os
import select
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from ethosplat.stages import runner
from ethosplat.stages.forking import INTERRUPT, STREAMS, exit_as, is_own
from ethosplat.stages.table import SEAL, STAGES

# Loaded beside the check, in this order. Nearly every run needs them next.
_EARLY = ("ethosplat.stages.gates", "torch", "ethosplat.stages.decoding")
_WARMER_NICENESS = 5  # A quarter of a busy core keeps it ahead of the jobs that need its kernels.
_WARMER_OBJECTS = 100_000  # between collections, which otherwise take a tenth of the compiling


class ForkServer:
    """Runs ``main`` in a fork for each request, and tells the asker how that ended.

    It loads ``early`` modules while no request waits.
    """

    def __init__(
        self, listener: socket.socket, main: Callable[[], None], early: Sequence[str] = ()
    ) -> None:
        self._listener, self._main, self._early = listener, main, list(early)
        self._askers: dict[socket.socket, int] = {}  # Each one's job, by its process.
        self._wants_warming, self._warmer = False, 0
        self._signals, self._wakeup = socket.socketpair()

    def serve(self) -> None:
        """Take requests until the standard input closes."""
        gc.disable()  # Loading makes no garbage, and looking for it takes a fifth of the time.
        self._wakeup.setblocking(False)
        signal.set_wakeup_fd(self._wakeup.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._interruptible = signal.signal(signal.SIGINT, signal.SIG_IGN) != signal.SIG_IGN
        while True:
            watched = [sys.stdin, self._signals, *self._askers, self._listener]
            has_work = self._early or self._wants_warming
            ready = select.select(watched, [], [], 0 if has_work else None)[0]
            if sys.stdin in ready:
                if not os.read(sys.stdin.fileno(), 1):
                    break
                self._wants_warming = True
            for asker in self._askers.keys() & ready:
                self._signal(asker)
            if self._signals in ready:
                self._signals.recv(4096)
                self._report()
            if self._listener in ready:
                self._start(self._listener.accept()[0])
            elif self._early:
                preload(self._early.pop(0))
            elif self._wants_warming:
                self._warm_up()
        for job in filter(None, (*self._askers.values(), self._warmer)):
            os.kill(job, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()

    def _signal(self, asker: socket.socket) -> None:
        """Pass an interrupt on to a job, or kill one whose asker has gone."""
        with suppress(ConnectionError):
            if asker.recv(1) == INTERRUPT:
                return os.kill(self._askers[asker], signal.SIGINT)
        os.kill(self._askers.pop(asker), signal.SIGKILL)
        asker.close()

    def _report(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._warmer:
                    self._warmer = 0
                for asker in [asker for asker, job in self._askers.items() if job == ended[0]]:
                    del self._askers[asker]
                    with asker, suppress(ConnectionError):
                        asker.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))

    def _start(self, asker: socket.socket) -> None:
        streams: list[int] = []
        try:
            if not is_own(asker):
                raise PermissionError
            streams = socket.recv_fds(asker, 1, len(STREAMS))[1]
            request = json.loads(_read_line(asker))
            for module in modules_of(request["argv"]):
                preload(module)
            if not (job := self._fork()):
                asker.close()
                self._become(request, streams)
            self._askers[asker] = job
        except OSError:  # The asker has gone, or there is no memory to fork. It fails.
            asker.close()
        finally:
            for stream in streams:
                os.close(stream)

    def _fork(self) -> int:
        gc.freeze()  # A fork's collector would otherwise copy every page that holds an object.
        if not (process := os.fork()):
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for own in (self._listener, self._signals, self._wakeup, *self._askers):
                own.close()
            gc.enable()
        return process

    def _warm_up(self) -> None:
        self._wants_warming = False
        with suppress(OSError):
            self._warmer = self._fork()
            if not self._warmer:
                try:
                    os.nice(_WARMER_NICENESS)
                    gc.set_threshold(_WARMER_OBJECTS)
                    import_module("ethosplat.stages.warmup").compile_usual()
                except Exception:  # The jobs compile what they need.
                    traceback.print_exc()
                finally:
                    os._exit(0)

    def _become(self, request: dict[str, Any], streams: list[int]) -> NoReturn:
        """Take the asker's place, and end as Python would."""
        status = 1
        try:
            for number, stream in zip(STREAMS, streams, strict=True):
                os.dup2(stream, number)
                os.close(stream)
            os.chdir(request["folder"])
            os.environ.clear()
            os.environ.update(request["environment"])
            sys.argv, tempfile.tempdir = request["argv"], None
            if self._interruptible:
                signal.signal(signal.SIGINT, _interrupt)
            self._main()
            status = 0
        except SystemExit as stop:
            status = stop.code or 0 if isinstance(stop.code, int | None) else 1
            if isinstance(stop.code, str):
                print(stop.code, file=sys.stderr)
        except BaseException as error:
            status = -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
            traceback.print_exc()
        finally:
            try:
                sys.stdout.flush()
            finally:
                exit_as(status)


def _interrupt(*_: object) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C comes twice: also through the asker.
    raise KeyboardInterrupt


def _read_line(asker: socket.socket) -> bytes:
    """Read up to the end of a line, and leave what follows."""
    line = b""
    while not line.endswith(b"\n"):
        if not (waiting := asker.recv(1 << 16, socket.MSG_PEEK)):
            raise ConnectionResetError
        line += asker.recv(waiting.find(b"\n") + 1 or len(waiting))
    return line


def modules_of(argv: Sequence[str]) -> list[str]:
    """Name what to load before a job's fork, so that later jobs find its libraries loaded."""
    rule = runner.parse(argv[1:]).job.partition("/")[0]
    if rule in ("check", "admit"):
        return ["ethosplat.stages.gates"]
    if rule not in (*STAGES, SEAL.name):
        return []
    return [*_EARLY, "ethosplat.stages.execute", f"ethosplat.stages.bodies.{rule}"]


def preload(module: str) -> None:
    """Import a module. If that fails, it does so again in the job, whose log says why."""
    if module not in sys.modules:
        with suppress(Exception):
            import_module(module)
            if "torch" in sys.modules and "numba" in sys.modules:
                # Loading the first kernel would do this in every job.
                import_module("numba.core.registry").cpu_target.target_context.refresh()


if __name__ == "__main__":
    ForkServer(socket.socket(fileno=int(sys.argv[1])), runner.main, _EARLY).serve()
    os._exit(0)  # Unloading PyTorch in good order would take a second.
