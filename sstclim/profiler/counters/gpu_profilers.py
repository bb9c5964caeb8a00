"""Runs a command under rocprof, rocprofv3, hipprof or ncu, in as many passes as it takes."""

from __future__ import annotations

import csv
import os
import re
import shlex
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sstclim.core.errors import InputError, ResourceError
from sstclim.core.files import remove, writing
from sstclim.profiler.counters import csv_files, processes
from sstclim.profiler.counters.metrics import LAUNCH_PROPERTIES, Dispatch
from sstclim.profiler.counters.passes import group, join, launch_counts
from sstclim.profiler.counters.processes import Ending, complaint
from sstclim.profiler.counters.selection import PASS_NAME, CounterSelection
from sstclim.profiler.scratch import scratch_folder

PROFILERS = ("rocprofv3", "rocprof", "hipprof", "ncu")
NONE_FOUND = f"none of {', '.join(PROFILERS)} is on PATH"

_KEPT_SUFFIXES = (".csv", ".log")
# hipprof's file must stay the same for the first of these, and may take the second to appear.
_STEADY_SECONDS, _LATE_SECONDS = 0.5, 15.0


@dataclass
class Recording:
    dispatches: list[Dispatch] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)  # by counter, of those that did not come
    failure: str = ""  # of the first pass: why there is no dispatch, or some are missing
    ending: Ending = Ending(0, 0.0, "")  # noqa: RUF009 (immutable); of the first pass
    epoch_ns: int | None = None  # added to a dispatch's start, gives the time since 1970


def find_profiler(wanted: str = "auto") -> str | None:
    if wanted != "auto":
        if not shutil.which(wanted):
            raise ResourceError(
                f"{wanted} is not on PATH. Load its toolkit, or leave out --profiler."
            )
        return wanted
    order = ("ncu", *PROFILERS) if os.path.exists("/dev/nvidiactl") else PROFILERS
    return next(filter(shutil.which, order), None)


def record(
    selection: CounterSelection,
    command: Sequence[str],
    *,
    show_output: bool = False,
    keep_in: str | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> Recording:
    """Runs the command once for each of the selection's passes, and joins their launches.

    With `show_output`, the first pass has the terminal. The profiler's own files are copied to the
    folder `keep_in`.
    """
    profiler, passes = selection.profiler, selection.passes
    recording = Recording()
    slow = ", which replays each kernel and can take a second for each" if profiler == "ncu" else ""
    for number, (name, counters) in enumerate(passes.items(), 1):
        announce(f"Pass {number} of {len(passes)} under {profiler}{slow}")
        began = time.monotonic_ns()
        with scratch_folder("sstclim-pass") as folder:
            log = None if show_output and number == 1 else os.path.join(folder, "output.log")
            line, start_in = _command_line(profiler, name, counters, command, folder)
            ending = processes.run(line, log, start_in)
            dispatches, failure = _read_pass(profiler, Path(folder), counters, ending)
            if keep_in:
                _keep_files(Path(folder), Path(keep_in, name), is_first=number == 1)
        if number == 1:
            recording.dispatches, recording.ending, recording.failure = dispatches, ending, failure
            starts = [each.start_ns for each in dispatches if each.start_ns is not None]
            if starts and began <= min(starts) <= time.monotonic_ns():
                recording.epoch_ns = time.time_ns() - time.monotonic_ns()
            if ending.status or not dispatches:
                recording.reasons = {each: failure for names in passes.values() for each in names}
                break
        elif dispatches and not ending.status:
            if launch_counts(dispatches) != launch_counts(recording.dispatches):
                failure = f"the program launched other kernels in the `{name}` pass"
            recording.dispatches = join(recording.dispatches, dispatches)
        reason = failure or f"{profiler} did not give it for this device"
        recording.reasons.update(dict.fromkeys(counters, reason))
    recording.reasons = {
        name: reason
        for name, reason in {**selection.left_out, **recording.reasons}.items()
        if any(name not in each.counters for each in recording.dispatches)
    }
    return recording


def _command_line(
    profiler: str, name: str, counters: list[str], command: Sequence[str], folder: str
) -> tuple[list[str], str | None]:
    """Gives the profiler's command, and the folder to start it in if not the present one."""
    results, listing = os.path.join(folder, "results.csv"), Path(folder, "pmc.txt")
    if profiler == "ncu":
        layout = ["--csv", "--page", "raw", "--print-units", "base", "--log-file", results]
        scope = ["--clock-control", "none", "--target-processes", "all"]
        # The second brings the warps of a scheduler along.
        metrics = [csv_files.DURATION, "sm__maximum_warps_per_active_cycle_pct", *counters]
        return ["ncu", *layout, *scope, "--metrics", ",".join(metrics), *command], None
    listing.write_text(f"pmc: {' '.join(counters)}\n")
    wanted = ["-i", str(listing)] if counters else []
    if profiler == "rocprofv3":
        output = ["--kernel-trace", "--output-format", "csv", "-d", folder]
        return ["rocprofv3", *wanted, *output, "--", *command], None

    # These two hand their arguments to a shell, and leave files where they start.
    script = Path(folder, "launch")
    lines = f"#!/bin/sh\ncd {shlex.quote(os.getcwd())} && exec {shlex.join(command)}\n"
    script.write_bytes(os.fsencode(lines))
    launch = ["/bin/sh", str(script)]  # the folder may forbid running its files
    if profiler == "rocprof":
        # Without -t it works in /tmp. A folder of its own after -d keeps each process's record.
        places = ["-t", folder, "-d", os.path.join(folder, "records"), "-o", results]
        return ["rocprof", *wanted, "--timestamp", "on", *places, *launch], folder
    output = ["--pmc-type", "3", "-o", results.removesuffix(".csv")]
    return ["hipprof", f"--{name}", *output, *launch], folder


def _read_pass(
    profiler: str, folder: Path, counters: list[str], ending: Ending
) -> tuple[list[Dispatch], str]:
    """Gives the launches of one pass, and what went wrong in it."""
    if profiler == "rocprof":
        _separate_processes(folder)
    if profiler == "hipprof" and not ending.status:
        _wait_for_counters(folder)
    dispatches, failure = _read_tables(folder, counters)
    failure = failure and f"{profiler}'s {failure}"
    if ending.status:
        said = complaint(str(folder / "results.csv")) if profiler == "ncu" else ""
        ending = ending._replace(complaint=said if "ERROR" in said else ending.complaint)
        return dispatches, ending.failure(f"the run under {profiler}")
    if dispatches or (failure and profiler != "ncu") or "cut off" in failure:
        return dispatches, failure
    return [], f"{profiler} saw no kernel"


def _read_tables(folder: Path, counters: Sequence[str]) -> tuple[list[Dispatch], str]:
    files, failure = {}, ""
    for path in sorted(folder.rglob("*.csv")):
        if path.name.endswith(("agent_info.csv", "stats.csv")):
            continue
        try:
            files[str(path)] = csv_files.read(str(path), counters)
        except (csv_files.NoKernelsError, csv_files.OtherTableError):
            pass
        except InputError as error:
            failure = str(error).replace(f"{folder}{os.sep}", "").partition(". ")[0]
    return [each for run in group(files) for each in run.dispatches], failure


def _wait_for_counters(folder: Path) -> None:
    """hipprof may return before it has written them, or while it is doing so."""

    def sizes() -> dict[Path, int]:
        return {path: path.stat().st_size for path in folder.rglob("*.csv")}

    deadline = time.monotonic() + _LATE_SECONDS
    while True:
        before = sizes()
        time.sleep(_STEADY_SECONDS)
        if sizes() != before:
            continue
        dispatches, failure = _read_tables(folder, ())
        is_counted = any(each.counters.keys() - LAUNCH_PROPERTIES for each in dispatches)
        if (is_counted and not failure) or time.monotonic() > deadline:
            return


def _separate_processes(folder: Path) -> None:
    """Replaces rocprof's table by one for each process, if several launched kernels.

    rocprof merges processes by the launch's number, which gives one's times another's counters.
    """
    records = {path: _launches_in(path) for path in folder.rglob("[0-9]*_results.txt")}
    if sum(map(bool, records.values())) < 2:
        return
    remove(str(folder / "results.csv"))
    for path, rows in records.items():
        if rows:
            with open(folder / f"{path.stem}.csv", "w", encoding="utf-8", newline="") as file:
                table = csv.DictWriter(file, rows[0], extrasaction="ignore")
                table.writeheader()
                table.writerows(rows)


def _launches_in(record: Path) -> list[dict[str, str]]:
    """Reads rocprof's record of a process: a line for each launch, then one for each counter."""
    rows = []
    for line in record.read_text(encoding="utf-8", errors="replace").splitlines():
        if launch := re.match(r'dispatch\[(\d+)\], (.*) kernel-name\("([^"]*)"\)', line):
            properties = dict(re.findall(r"([\w-]+)\((\w+)\)", launch[2]))
            rows.append({"Index": launch[1], "KernelName": launch[3], **properties})
            if times := re.search(r", time\(\d+,(\d+),(\d+),", line):
                rows[-1].update(BeginNs=times[1], EndNs=times[2])
        elif rows and (counter := re.match(r"\s*(\S+)\s+\((.*)\)", line)):
            rows[-1][counter[1]] = counter[2]
    return rows


def _keep_files(folder: Path, place: Path, is_first: bool) -> None:
    """Copies the profiler's tables and log to `place`. An earlier profile's passes all go first."""
    with writing(str(place)):
        place.mkdir(parents=True, exist_ok=True)
        for path in place.parent.glob("*/*") if is_first else ():
            if path.suffix in _KEPT_SUFFIXES and re.fullmatch(PASS_NAME, path.parent.name):
                remove(str(path))
        for path in folder.rglob("*"):
            if path.suffix in _KEPT_SUFFIXES and path.is_file():
                shutil.copyfile(path, place / path.name)
