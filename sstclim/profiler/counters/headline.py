"""One command's headline counters, as a flat table."""

from __future__ import annotations

from collections import Counter

from sstclim.profiler.counters import perf, readings, vendors
from sstclim.profiler.counters.readings import Reading


def collect(command: list[str], on_device: bool) -> dict[str, float | str]:
    """Each counter's value, or the reason why it is unavailable. The command's output is dropped.

    On a device they are those of the kernel that took longest. The command runs once for each pass,
    and not at all if it is plain that nothing can be counted.
    """
    found = _on_device(command) if on_device else _on_processor(command)
    return {name: each.source if each.value is None else each.value for name, each in found.items()}


def _on_processor(command: list[str]) -> dict[str, Reading]:
    obstacle = perf.obstacle()
    return perf.unavailable(obstacle) if obstacle else perf.measure(command, quiet=True)[0]


def _on_device(command: list[str]) -> dict[str, Reading]:
    profiler = vendors.find()
    if profiler is None:
        return dict.fromkeys(readings.NAMES, Reading(None, "", vendors.NONE_FOUND))
    architecture = "" if profiler == "ncu" else vendors.amd_architecture()
    recording = vendors.record(profiler, command, vendors.counters_by_pass(profiler))
    if recording.failure:
        return dict.fromkeys(readings.NAMES, Reading(None, "", recording.failure))
    times: Counter[str] = Counter()
    for each in recording.dispatches:
        times[each.kernel] += each.nanoseconds or 1
    longest = times.most_common(1)[0][0]
    launches = [each for each in recording.dispatches if each.kernel == longest]
    return readings.read(launches, recording.reasons, architecture)
