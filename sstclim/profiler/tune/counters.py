"""Reads hardware counters for the candidates of a search.

A profiler distorts the time and needs a process of its own. Run as a module, this is that process.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence

from sstclim.baseline.planning import Plan
from sstclim.config.layers import from_keywords
from sstclim.core.addresses import with_credentials
from sstclim.core.files import writing
from sstclim.engines.kernel import NAME
from sstclim.machine.progress import Observer
from sstclim.machine.resources import discover
from sstclim.machine.tunings import Choice
from sstclim.profiler.counters import perf
from sstclim.profiler.counters.gpu_profilers import NONE_FOUND, find_profiler, record
from sstclim.profiler.counters.metrics import METRICS, kernel_metrics
from sstclim.profiler.counters.selection import CounterSelection, select
from sstclim.profiler.trial_job import TrialJob, open_trial_job
from sstclim.profiler.tune.search import Candidate

ABSENT = "hardware_counters"  # the key under which a candidate has the reason why it has none

_OUT_OF_TIME = "the budget ran out; give a larger --budget"


def obstacle(on_device: bool) -> str:
    """Says why no counter can be read here, or says nothing."""
    if on_device:
        return "" if find_profiler() else NONE_FOUND
    return perf.obstacle()


def add_counters(
    candidates: Sequence[Candidate],
    trial_job: TrialJob,
    clock: Callable[[], float],
    deadline: float,
) -> None:
    """Counts the candidates in the order given, for as long as there is time."""
    profiler = find_profiler() if trial_job.settings.backend == "gpu" else None
    selection, cost = select(profiler, METRICS) if profiler else None, 0.0
    for candidate in candidates:
        start = clock()
        if start + cost >= deadline:
            candidate.counters[ABSENT] = _OUT_OF_TIME
            continue
        line = counted_command(trial_job, candidate.choice, time.time() + deadline - start)
        found = collect(line, selection)
        cost = clock() - start
        cut_short = clock() >= deadline and all(isinstance(v, str) for v in found.values())
        candidate.counters.update({ABSENT: _OUT_OF_TIME} if cut_short else found)


def counted_command(trial_job: TrialJob, choice: Choice, stop_at: float) -> list[str]:
    settings = trial_job.settings
    given = {**settings.as_dict(), "input": list(map(with_credentials, settings.input))}
    order = {"settings": given, "choice": choice.as_dict(), "stop_at": stop_at}
    # In a file: the names of the inputs may be too long for one argument.
    path = os.path.join(trial_job.scratch, "counted.json")
    with writing(path), open(path, "w", encoding="utf-8") as file:
        json.dump(order, file)
    return [sys.executable, "-m", __name__, path]


def collect(command: list[str], selection: CounterSelection | None) -> dict[str, float | str]:
    """Gives each counter's value, or the reason why it is unavailable.

    Without a selection they are the processor's. On a device they are the window kernel's, and
    those of any other kernel follow its name: `inflate_chunks: L2CacheHit`.
    """
    if selection is None:
        found = perf.measure(command, quiet=True)[0]
    else:
        recording, found = record(selection, command), {}
        if recording.failure:
            return {ABSENT: recording.failure}
        for kernel in dict.fromkeys(each.kernel for each in recording.dispatches):
            launches = [each for each in recording.dispatches if each.kernel == kernel]
            metrics = kernel_metrics(launches, recording.reasons, selection.architecture)
            prefix = "" if kernel == NAME else f"{kernel}: "
            found.update({prefix + name: reading for name, reading in metrics.items()})
    return {name: each.source if each.value is None else each.value for name, each in found.items()}


class _EnoughError(Exception):
    """The run has done as much as the profiler needs."""


class _FirstBlock(Observer):
    """Stops after one block. All have the same launches, and a profiler replays each launch.

    A device that inflates may take the whole grid as one block, so it stops after the first days.
    """

    def planned(self, plan: Plan, output_types: str) -> None:
        days = 1 if plan.schedule.on_devices else len(plan.job.days)
        self._enough = plan.schedule.blocks[0].cells * days

    def advanced(self, done: int, total: int) -> None:
        if done >= self._enough:
            raise _EnoughError


def _run_counted(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        order = json.load(file)
    # Nothing handles the alarm, so it ends the process.
    signal.setitimer(signal.ITIMER_REAL, max(order["stop_at"] - time.time(), 1e-3))
    settings = from_keywords(**order["settings"])
    resources = discover(settings)
    choice = Choice(resources.threads, resources.tuning).with_sizes(order["choice"])
    observer = _FirstBlock() if settings.backend == "gpu" else Observer()
    trial_job = open_trial_job(settings, resources, observer.warned)
    with trial_job as job, contextlib.suppress(_EnoughError):
        job.run(choice.applied_to(resources, "sstclim tune"), observer)


if __name__ == "__main__":
    _run_counted(sys.argv[1])
