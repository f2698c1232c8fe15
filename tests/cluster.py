"""A one-node SLURM of a test's own, which no other cluster on the machine takes notice of.

It has its own folder, key and loopback ports, and nothing is written to /etc.
"""

import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

DAEMONS = ("munged", "slurmctld", "slurmd")
CLIENTS = (
    "sacct",
    "sacctmgr",
    "sbatch",
    "scancel",
    "scontrol",
    "sinfo",
    "squeue",
    "srun",
    "sshare",
)
# Variables that could point a client at another cluster.
FOREIGN = ("SLURM", "SBATCH_", "SCANCEL_", "SCONTROL_", "SINFO_", "SQUEUE_", "SRUN_")


class Cluster:
    def __init__(self, folder):
        self.folder, self.settings = folder, folder / "slurm.conf"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN)}
        self.environment["PATH"] = os.pathsep.join([str(folder / "bin"), *os.get_exec_path()])

    def ask(self, client, *words):
        command = [self.folder / "bin" / client, *words]
        return subprocess.check_output(command, env=self.environment, text=True, timeout=60)

    def write_clients(self):
        """Snakemake's plugin may drop SLURM_CONF from the environment, so each client sets it."""
        (self.folder / "bin").mkdir()
        for name in CLIENTS:
            words = ["env", f"SLURM_CONF={self.settings}", shutil.which(name)]
            (self.folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            (self.folder / "bin" / name).chmod(0o755)

    def write_settings(self):
        with (
            socket.create_server(("127.0.0.1", 0)) as first,
            socket.create_server(("127.0.0.1", 0)) as second,
        ):
            ports = first.getsockname()[1], second.getsockname()[1]
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "AuthInfo": f"socket={folder}/munge",
            # The node is what this file says, and needs no control groups.
            "SlurmdParameters": "config_overrides",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "MpiDefault": "none",
            "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000",
            "PartitionName": f"test Nodes={host} Default=YES",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
        }
        for daemon, port in zip(("Slurmctld", "Slurmd"), ports, strict=True):
            settings |= {f"{daemon}Port": port, f"{daemon}PidFile": folder / f"{daemon}.pid"}
        self.settings.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        (folder / "spool").mkdir()

    @contextmanager
    def daemon(self, *words):
        environment = self.environment | {"SLURM_CONF": str(self.settings)}
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(words, env=environment, stdout=log, stderr=log)
        try:
            yield
        finally:
            process.terminate()
            process.wait(60)

    def wait_until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, (self.folder / "log").read_text()
            time.sleep(0.2)

    def cancel_jobs(self):
        if jobs := self.ask("squeue", "-h", "-o", "%i").split():
            self.ask("scancel", *jobs)
            self.wait_until(lambda: not self.ask("squeue", "-h"))


@contextmanager
def one_node():
    # munge wants its folder open to all, and a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="slurm") as name, ExitStack() as started:
        cluster = Cluster(folder := Path(name))
        folder.chmod(0o755)
        cluster.write_clients()
        cluster.write_settings()
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        files = [f"--{kind}-file={folder}/{kind}" for kind in ("key", "pid", "seed")]
        started.enter_context(cluster.daemon("munged", "-F", f"--socket={folder}/munge", *files))
        cluster.wait_until((folder / "munge").exists)
        started.enter_context(cluster.daemon("slurmctld", "-D"))
        started.enter_context(cluster.daemon("slurmd", "-D"))
        cluster.wait_until(lambda: cluster.ask("sinfo", "-h", "-o", "%t").strip() == "idle")
        started.callback(cluster.cancel_jobs)
        yield cluster
