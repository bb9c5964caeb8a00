"""Timing whole processes side by side, and reporting the times with the hardware."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import platform
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, NamedTuple, NoReturn

# Users' Pythons cache bytecode, and a user's configuration would change the job.
_UNSET = ("PYTHONDONTWRITEBYTECODE", "SSTCLIM_CONFIG")


@dataclass(frozen=True)
class Contender:
    name: str
    command: Sequence[object]
    folder: Path  # where it runs and writes; emptied before each run, outside the timing
    times_itself: bool = False  # it prints its seconds, to leave its own start-up out


class Run(NamedTuple):
    seconds: float
    peak_bytes: int  # resident memory of its largest process
    printed: str


@dataclass(frozen=True)
class Timing:
    seconds: list[float]
    peak_bytes: int

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def stop(message: str, status: int = 2) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def say(message: str) -> None:
    print(message, flush=True)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number from 1")
    return int(text)


def absolute(text: str) -> Path:
    return Path(os.path.abspath(text))


def add_arguments(parser: argparse.ArgumentParser, rows: int, cols: int) -> None:
    parser.add_argument(
        "--work",
        type=absolute,
        required=True,
        metavar="DIR",
        help="for the archive, which is kept, and the outputs; in /dev/shm to leave the disk out",
    )
    parser.add_argument("--rows", type=positive, default=rows, help="default: %(default)s")
    parser.add_argument("--cols", type=positive, default=cols, help="default: %(default)s")
    parser.add_argument("--repeats", type=positive, default=5, help="default: %(default)s")
    parser.add_argument("--json", type=absolute, metavar="FILE", help="save the figures here")
    parser.add_argument(
        "--sstclim", metavar="PATH", help="the command (default: beside this Python, or on PATH)"
    )


def run_benchmark(
    benchmark: Callable[[argparse.Namespace, Path], None], args: argparse.Namespace
) -> None:
    """Run it with a scratch folder of its own, so that nothing of the user's is ever emptied."""
    try:
        args.work.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=args.work) as scratch:
            benchmark(args, Path(scratch))
    except OSError as error:
        stop(f"{error}. Check the paths and the free space.", 3)
    except KeyboardInterrupt:
        stop("Interrupted.", 130)


def find_sstclim(given: str | None) -> Path:
    search = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    program = shutil.which(given) if given else shutil.which("sstclim", path=search)
    if program is None:
        stop(f"Cannot find {given or 'sstclim'}. Install sstclim, or pass --sstclim PATH.")
    return absolute(program)


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def call(*command: object, folder: Path | None = None) -> str:
    """Run a command untimed, and return what it printed."""
    return _call(command, command, folder)


def _call(command: Sequence[object], shown: Sequence[object], folder: Path | None) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        line = shlex.join(map(str, shown))
        stop(f"`{line}` ended with status {done.returncode}:\n{done.stderr[-2000:].rstrip()}", 3)
    return done.stdout


def clear(contender: Contender) -> None:
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(contender.folder)


def run_once(contender: Contender) -> Run:
    """Time one run, and leave its output in place."""
    clear(contender)
    contender.folder.mkdir(parents=True)
    # Linux counts a parent's peak memory into its child's, so a small process does the starting.
    stopwatch = (sys.executable, "-S", os.path.abspath(__file__), *contender.command)
    printed, _, last = _call(stopwatch, contender.command, contender.folder).rpartition("\n")
    seconds, peak_bytes = json.loads(last)
    return Run(float(printed) if contender.times_itself else seconds, peak_bytes, printed)


def interleave(contenders: Sequence[Contender], repeats: int) -> dict[str, Timing]:
    """Time each in turn, round after round, so that a slow spell of the machine falls on all."""
    runs: dict[str, list[Run]] = {contender.name: [] for contender in contenders}
    for done in range(repeats):
        for contender in contenders:
            runs[contender.name].append(run_once(contender))
            clear(contender)
        latest = ", ".join(f"{name} {each[-1].seconds:.2f} s" for name, each in runs.items())
        say(f"Round {done + 1} of {repeats}: {latest}")
    return {
        name: Timing([run.seconds for run in each], max(run.peak_bytes for run in each))
        for name, each in runs.items()
    }


def gpus() -> list[str]:
    """The NVIDIA devices' names."""
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        return subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    except (OSError, subprocess.CalledProcessError):
        return []


def hardware() -> dict[str, Any]:
    cpu = platform.processor() or platform.machine()
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        cpu = next((x.split(":", 1)[1].strip() for x in lines if x.startswith("model name")), cpu)
    return {
        "cpu": cpu,
        "cores": cores(),
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "gpus": gpus(),
        "python": platform.python_version(),
    }


def report(
    job: str,
    timings: Mapping[str, Timing],
    ratios: Mapping[str, Callable[[float], float]],
    saved_as: Path | None,
    **figures: object,
) -> None:
    """Print a table with a column for each of `ratios`, a function of the median, and save it."""
    machine = hardware()
    parts = [f"{machine['cores']} cores of {machine['cpu']}", *machine["gpus"]]
    say(f"\n{job}\non {', '.join(parts)}, {machine['memory_bytes'] / 1e9:.0f} GB of memory\n")
    table = [["", "median", "spread", "runs", "peak memory", *ratios]]
    for name, timing in timings.items():
        spread = f"{min(timing.seconds):.3f}-{max(timing.seconds):.3f} s"
        memory = f"{timing.peak_bytes / 1e6:,.0f} MB"
        table.append([name, f"{timing.median:.3f} s", spread, str(len(timing.seconds)), memory])
        table[-1] += [f"{ratio(timing.median):.2f}x" for ratio in ratios.values()]
    widths = [max(map(len, column)) for column in zip(*table)]
    for name, *cells in table:
        say("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))

    if saved_as:
        results = {
            name: {
                "median_seconds": timing.median,
                "seconds": timing.seconds,
                "peak_bytes": timing.peak_bytes,
                "ratios": {label: ratio(timing.median) for label, ratio in ratios.items()},
            }
            for name, timing in timings.items()
        }
        saved_as.parent.mkdir(parents=True, exist_ok=True)
        draft = saved_as.with_name(f".{saved_as.name}.part")
        content = {"job": job, "hardware": machine, "results": results, **figures}
        draft.write_text(json.dumps(content, indent=2) + "\n")
        draft.replace(saved_as)


def _stopwatch(command: list[str]) -> int:
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print("\n" + json.dumps([seconds, peak_bytes]), end="")
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code  # a signal, as a shell reports it


if __name__ == "__main__":
    sys.exit(_stopwatch(sys.argv[1:]))
