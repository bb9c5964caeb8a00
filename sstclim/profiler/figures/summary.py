"""The figures of a profile, merged over its devices and tasks, as they go into its JSON."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from sstclim.profiler.counters import readings
from sstclim.profiler.figures import flops, launches, notes, stages
from sstclim.profiler.figures.launches import AMOUNTS, Launch
from sstclim.profiler.task import Task

Summary = dict[str, Any]
Key = TypeVar("Key", bound=Hashable)


def summarise(tasks: Sequence[Task], found: Sequence[Launch]) -> Summary:
    timed = [task for task in tasks if task.spans]
    kernels, devices = _kernels(found), _devices(found)
    slowest = max(timed, key=lambda task: task.seconds, default=None)
    together = {name: sum(rates) if (rates := _known(devices, name)) else None for name in AMOUNTS}
    return {
        "verdict": _verdict(slowest, len(timed), kernels),
        "bottleneck": stages.bottleneck(stages.stages(slowest)).name if slowest else None,
        "stages": [
            {"task": task.rank, **stage._asdict()}
            for task in timed
            for stage in stages.stages(task)
        ],
        "kernels": kernels,
        "devices": devices,
        "total": {**launches.total(found), "per_second": together},
        "flops": flops.compare(tasks, found),
        "against_algorithm": flops.against_algorithm(tasks, found),
        "series": {
            "counters": launches.series(launches.activities(found)),
            "algorithm": launches.series(flops.counted_activities(tasks)),
        },
        "roofline": [each._asdict() for each in flops.points(slowest or tasks[0], kernels)],
        "notes": notes.gather(tasks, found),
    }


def _known(devices: list[dict[str, Any]], name: str) -> list[float]:
    return [each["per_second"][name] for each in devices if each["per_second"][name] is not None]


def _grouped(found: Sequence[Launch], key: Callable[[Launch], Key]) -> dict[Key, list[Launch]]:
    groups: dict[Key, list[Launch]] = {}
    for each in found:
        groups.setdefault(key(each), []).append(each)
    return groups


def _kernels(found: Sequence[Launch]) -> list[dict[str, Any]]:
    """The longest first."""
    kernels = []
    groups = _grouped(found, lambda each: (each.dispatch.kernel, each.dispatch.vendor))
    for (name, vendor), members in groups.items():
        task, dispatches = members[0].task, [each.dispatch for each in members]
        read = readings.read(dispatches, task.reasons, task.architecture)
        counters = {counter: reading._asdict() for counter, reading in read.items()}
        kernels.append(
            {"name": name, "vendor": vendor, **launches.total(members), "counters": counters}
        )
    return sorted(kernels, key=lambda each: (-(each["nanoseconds"] or 0), -each["dispatches"]))


def _devices(found: Sequence[Launch]) -> list[dict[str, Any]]:
    return [
        {
            "node": node,
            "task": rank,
            "device": device,
            "model": members[0].dispatch.model,
            **launches.total(members),
            "series": launches.series(launches.activities(members)),
        }
        for (node, rank, device), members in _grouped(found, lambda each: each.place).items()
    ]


def _verdict(slowest: Task | None, tasks: int, kernels: list[dict[str, Any]]) -> str:
    if slowest:
        lead = f"Task {slowest.rank} on {slowest.node} is the slowest of {tasks}. " * (tasks > 1)
        return lead + stages.verdict(slowest)
    if not kernels:
        return "No kernel was recorded."
    time = sum(each["nanoseconds"] or 0 for each in kernels)
    if not time:
        return "The recording has no times, so the kernels cannot be ranked."
    return (
        f"The longest kernel takes {(kernels[0]['nanoseconds'] or 0) / time:.1%} of "
        f"{time / 1e9:.3g} s in kernels: {kernels[0]['name']}"
    )
