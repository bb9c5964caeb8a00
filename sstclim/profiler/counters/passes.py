"""Finds which recorded files are passes of one run, and joins the counters of their launches.

A device cannot count everything at once, so a program is run several times. Each time is a *pass*.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sstclim.profiler.counters.csv_files import File
from sstclim.profiler.counters.metrics import Dispatch


@dataclass
class Run:
    """One task's launches, with what all its passes counted."""

    paths: list[str]
    dispatches: list[Dispatch]
    columns: list[frozenset[str]]  # of each pass
    has_mean_times: bool = False  # from a file of totals


def launch_counts(dispatches: Iterable[Dispatch]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for each in dispatches:
        counts[each.kernel] += each.calls
    return counts


def join(first: Sequence[Dispatch], second: Sequence[Dispatch]) -> list[Dispatch]:
    """Adds another pass's counters to each launch; the first pass's times stand.

    Process numbers and the order of threads change from pass to pass, so the nth launch of a kernel
    is paired with its nth launch, on the same device if the passes agree on that. A kernel that was
    launched more or less often gains nothing.
    """
    ours, theirs = launch_counts(first), launch_counts(second)
    same_devices = Counter(map(_kernel_on_device, first)) == Counter(map(_kernel_on_device, second))

    def key(launch: Dispatch) -> Hashable:
        return _kernel_on_device(launch) if same_devices else launch.kernel

    waiting: dict[Hashable, list[Dispatch]] = {}
    for each in reversed(_in_order(second)):
        waiting.setdefault(key(each), []).append(each)
    return [
        _combined(each, waiting[key(each)].pop())
        if ours[each.kernel] == theirs[each.kernel]
        else each
        for each in _in_order(first)
    ]


def group(files: Mapping[str, File]) -> list[Run]:
    """Sorts files into runs.

    The passes of one run launch the same kernels and count different things. Two files that count
    the same things are from two tasks.
    """
    runs: list[Run] = []
    for new in sorted(_by_process(_with_whole_names(files)), key=_is_totals):
        counts = launch_counts(new.dispatches)
        alike = [r for r in runs if not _is_totals(r) and launch_counts(r.dispatches) == counts]
        if _is_totals(new) and alike:
            run = min(alike, key=_is_timed)
            if not _is_timed(run):  # else the totals only repeat what the run's own times say
                run.dispatches, run.has_mean_times = _timed_by(run.dispatches, new.dispatches), True
            run.paths += new.paths
        elif other := next((each for each in alike if new.columns[0] not in each.columns), None):
            other.dispatches = join(other.dispatches, new.dispatches)
            other.paths += new.paths
            other.columns += new.columns
        else:
            runs.append(new)
    return runs


def base_name(kernel: str) -> str:
    """Gives `solve` for `void solve<double>(int)`."""
    return re.sub(r"^void |[<(].*", "", kernel)


def _kernel_on_device(launch: Dispatch) -> tuple[str, str]:
    return launch.kernel, launch.device


def _with_whole_names(files: Mapping[str, File]) -> Mapping[str, File]:
    """Undoes `--basenames on`, with which rocprof writes only the base names of kernels."""
    names = {each.kernel for file in files.values() for each in file.dispatches}
    longer: dict[str, list[str]] = {}
    for name in names:
        if (base := base_name(name)) != name:
            longer.setdefault(base, []).append(name)
    whole = {base: found[0] for base, found in longer.items() if len(found) == 1 and base in names}

    def renamed(file: File) -> File:
        own = {each.kernel for each in file.dispatches}
        if own.isdisjoint(whole) or not own.isdisjoint(whole.values()):
            return file
        launches = [replace(d, kernel=whole.get(d.kernel, d.kernel)) for d in file.dispatches]
        return file._replace(dispatches=launches)

    return {path: renamed(file) for path, file in files.items()}


def _by_process(files: Mapping[str, File]) -> list[Run]:
    """Joins rocprofv3's counters to the trace beside them, which may have more launches."""
    runs = {path: Run([path], file.dispatches, [file.columns]) for path, file in files.items()}
    for path, run in list(runs.items()):
        beside = re.sub(r"counter_collection\.csv$", "kernel_trace.csv", path)
        if beside == path or beside not in files:
            continue
        counted = {(each.number, each.kernel): each for each in run.dispatches}
        traced = {(each.number, each.kernel): each for each in files[beside].dispatches}
        if counted.keys() <= traced.keys():
            run.dispatches = [_combined(d, counted.get(key, d)) for key, d in traced.items()]
            run.paths += runs.pop(beside).paths
    return list(runs.values())


def _combined(launch: Dispatch, other: Dispatch) -> Dispatch:
    timed = other if launch.nanoseconds is None else launch
    return replace(
        launch,
        process=launch.process or other.process,
        start_ns=timed.start_ns,
        nanoseconds=timed.nanoseconds,
        counters={**other.counters, **launch.counters},
    )


def _timed_by(launches: Sequence[Dispatch], totals: Sequence[Dispatch]) -> list[Dispatch]:
    """Gives each launch its kernel's mean time, in whole nanoseconds that add up to the total."""
    left, time = launch_counts(launches), Counter[str]()
    for each in totals:
        time[each.kernel] += each.nanoseconds or 0
    timed = []
    for each in launches:
        share = time[each.kernel] // left[each.kernel]
        time[each.kernel] -= share
        left[each.kernel] -= 1
        timed.append(replace(each, nanoseconds=share))
    return timed


def _is_totals(run: Run) -> bool:
    return "TotalDurationNs" in run.columns[0]


def _is_timed(run: Run) -> bool:
    return any(each.nanoseconds is not None for each in run.dispatches)


def _in_order(dispatches: Sequence[Dispatch]) -> list[Dispatch]:
    return sorted(dispatches, key=lambda each: (len(each.process), each.process, each.number))
