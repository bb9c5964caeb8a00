"""A real Slurm with two nodes, for the tests.

It runs in namespaces of its own. The network one has only a loopback, so nothing outside can
reach the daemons and no port is ever taken. The process one dies with its first process, which
is this file run as a program, so no daemon or job outlives the tests.
"""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAMS = ("munged", "slurmctld", "slurmd", "srun", "sbatch", "scontrol", "unshare", "nsenter")
NODES = ("node1", "node2")
PATIENCE = 120  # seconds; only a hang takes this long


class CannotStartError(Exception):
    pass


class Cluster:
    def __init__(self, folder, holder):
        self.folder = folder
        self._enter = ["nsenter", f"--target={holder}", "--net", "--uts"]

    def run(self, *command, cwd=None, check=True, **variables):
        ours = ("SLURM", "SBATCH", "SRUN", "SSTCLIM")
        environ = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), environ["PATH"]])
        done = subprocess.run(
            [*self._enter, *map(str, command)],
            cwd=cwd,
            env={**environ, "SLURM_CONF": str(self.folder / "slurm.conf"), **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout

    def submit(self, *arguments, **options):
        """Run sbatch and wait. Gives the exit status of each job and all that they printed."""
        log = f"--output={self.folder}/job-%A-%a.log"
        return self.wait(self.run("sbatch", "--parsable", log, *arguments, **options).strip())

    def wait(self, job):
        # `sbatch --wait` polls only every few seconds.
        deadline = time.monotonic() + PATIENCE
        while re.search(
            "JobState=(PENDING|RUNNING|COMPLETING)",
            state := self.run("scontrol", "show", "job", job),
        ):
            assert time.monotonic() < deadline, state
            time.sleep(0.1)
        logs = sorted(self.folder.glob(f"job-{job}-*.log"))
        codes = re.findall(r"\bExitCode=(\d+):(\d+)", state)
        return [int(code) or -int(sign) for code, sign in codes], "".join(map(Path.read_text, logs))


@contextlib.contextmanager
def start_cluster():
    if absent := [name for name in PROGRAMS if not shutil.which(name)]:
        raise CannotStartError(f"needs {', '.join(absent)}")
    if os.geteuid() != 0:
        raise CannotStartError("needs root")
    # Not pytest's folder: a socket's path must be short, and munge wants it open to all.
    with tempfile.TemporaryDirectory(prefix="slurm") as name, open(f"{name}/log", "wb") as log:
        folder = Path(name)
        folder.chmod(0o755)
        unshare = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc"]
        with subprocess.Popen(
            [*unshare, sys.executable, __file__, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
        ) as holder:
            if holder.stdout.readline() != b"ready\n":
                raise CannotStartError((folder / "log").read_text()[-1000:])
            yield Cluster(folder, holder.pid)


def _configure(folder):
    options = {
        "ClusterName": "test",
        "SlurmctldHost": "localhost(127.0.0.1)",
        "SlurmUser": "root",
        "AuthInfo": f"socket={folder}/munge",
        "StateSaveLocation": folder,
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "SlurmdSpoolDir": folder / "%n",
        "MailProg": shutil.which("true"),
        # Nothing that needs cgroups, and the nodes may claim more than the machine has.
        "ProctrackType": "proctrack/pgid",
        "TaskPlugin": "task/none",
        "MpiDefault": "none",
        "SlurmdParameters": "config_overrides",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "DefMemPerNode": 2000,
        "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
        "GresTypes": "dcu",
    }
    lines = [f"{key}={value}" for key, value in options.items()]
    for port, node in enumerate(NODES, start=7001):
        (folder / node).mkdir()
        lines.append(
            f"NodeName={node} NodeAddr=127.0.0.1 Port={port} CPUs=4 RealMemory=4000 Gres=dcu:4"
        )
    lines.append("PartitionName=all Nodes=ALL Default=YES")
    (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
    (folder / "gres.conf").write_text("Name=dcu Count=4 Flags=CountOnly\n")
    (folder / "key").write_bytes(os.urandom(128))
    (folder / "key").chmod(0o600)


def _raise_loopback():
    set_flags, set_address, up = 0x8914, 0x8916, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
        # With 127.0.0.1 alone, getaddrinfo's AI_ADDRCONFIG concludes that there is no IPv4.
        second = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton("127.0.0.2"))
        fcntl.ioctl(handle, set_address, second)
    socket.sethostname("localhost")


def _serve(folder):
    """Start the daemons, say so, and hold the namespaces until standard input closes."""
    assert os.getpid() == 1, "start this through start_cluster"
    _raise_loopback()
    _configure(folder)
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    daemons = []

    def start(*command):
        daemons.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr))

    def until(condition):
        deadline = time.monotonic() + 30
        while not condition():
            if time.monotonic() > deadline or any(each.poll() is not None for each in daemons):
                sys.exit("Slurm did not start")
            time.sleep(0.1)

    def nodes_are_idle():
        shown = subprocess.run(["scontrol", "show", "nodes"], capture_output=True, text=True)
        return shown.stdout.count("State=IDLE ") == len(NODES)

    files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
    start("munged", "--foreground", *(f"--{flag}={folder / file}" for flag, file in files.items()))
    until((folder / "munge").exists)
    start("slurmctld", "-D")
    for node in NODES:
        start("slurmd", "-D", "-N", node)
    until(nodes_are_idle)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # orphans come to this process; reap them
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
