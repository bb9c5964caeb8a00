"""A baseline from start to end: index the input, plan, then read, compute and write at once."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from sstclim.baseline.destinations import Destination, claimed
from sstclim.baseline.division import shard_job_in_memory
from sstclim.baseline.job import Job
from sstclim.baseline.planning import Plan, idle_sizes, make_plan
from sstclim.baseline.stream import stream
from sstclim.config.settings import Settings
from sstclim.engines.backends import Backend, start_backend
from sstclim.inputs.archive import Archive, open_archive
from sstclim.inputs.selection import BadFiles, skipping_bad_files
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Team

Divide = Callable[[Archive, Settings, Resources, BadFiles], Job]  # gives this process's work


@dataclass
class Outcome:
    plan: Plan
    output: Destination
    seconds: dict[str, float]  # on the clock, one after another
    thread_seconds: dict[str, float] = field(default_factory=dict)  # of the stages that overlap
    bytes: dict[str, int] = field(default_factory=dict)
    is_all_missing: bool = False
    warnings: list[str] = field(default_factory=list)  # about the samples


def run(
    settings: Settings,
    resources: Resources,
    open_output: Callable[[Job], Destination],
    observer: Observer,
    divide: Divide,
) -> Outcome:
    """Indexes the input while the backend starts; then plans, reads, computes and writes."""
    start = time.perf_counter()
    backend = start_backend(settings, resources)
    with observer.phase("catalog"):
        archive = open_archive(settings, resources)
    with archive:
        catalog_seconds = time.perf_counter() - start
        outcome = run_on(archive, settings, resources, backend, open_output, observer, divide)
    outcome.seconds = {"catalog": catalog_seconds, **outcome.seconds}
    return outcome


def run_on(
    archive: Archive,
    settings: Settings,
    resources: Resources,
    backend: Future[Backend],
    open_output: Callable[[Job], Destination],
    observer: Observer,
    divide: Divide = shard_job_in_memory,
) -> Outcome:
    archive = as_chosen(archive, settings, resources, observer)

    def attempt(bad: BadFiles) -> Outcome:
        start = time.perf_counter()
        with observer.phase("plan"):
            job = divide(archive, settings, resources, bad)
            for message in job.warnings():
                observer.warned(message)
            output = open_output(job)
        outcome = compute(job, resources, backend, output, observer, start)
        for message in (*job.absence_warnings(), *outcome.warnings):
            observer.warned(message)
        if outcome.is_all_missing:
            flags = "--keep-flags, " if settings.keep_flags else ""
            observer.warned(
                f"Every result is missing: no cell has enough valid samples. Check {flags}"
                "--variable, --region, --mask and --min-samples; the input may be all land."
            )
        return outcome

    return skipping_bad_files(settings, attempt)


def as_chosen(
    archive: Archive, settings: Settings, resources: Resources, observer: Observer
) -> Archive:
    """Gives the archive that a job is made from. A mean needs NumPy, which others start without."""
    if not settings.mean:
        return archive
    from sstclim.sweep.mean import averaged

    return averaged(archive, settings, resources, observer)


def compute(
    job: Job,
    resources: Resources,
    starting: Future[Backend],
    output: Destination,
    observer: Observer,
    start: float,
) -> Outcome:
    """Plans a job and does it. `start` is when its planning began, by `time.perf_counter`."""
    with observer.phase("start backend"):
        backend = starting.result()
    with observer.phase("plan"):
        plan = make_plan(job, resources, backend, output, observer)
    for size in job.settings.sizes:
        if job.days and (warning := idle_sizes(plan).get(size)):
            observer.warned(warning)
    outcome = Outcome(plan, output, {"plan": time.perf_counter() - start})
    observer.planned(plan, output.types)
    with contextlib.ExitStack() as claim:
        with observer.phase("open output"):
            claim.enter_context(claimed(output))
        if job.trend and _has_work(plan, output):
            plan = _with_trend(outcome, observer)
        _read_compute_and_write(plan, outcome, observer)
    return outcome


def _has_work(plan: Plan, output: Destination) -> bool:
    owed = output.foresee(plan.schedule.blocks) if plan.job.settings.resume else None
    return bool(plan.job.days) and (owed is None or any(owed))


def _with_trend(outcome: Outcome, observer: Observer) -> Plan:
    """Plans anew if the fit leaves the samples in memory. The outcome keeps only the slopes."""
    from sstclim.baseline.detrending import fitted

    (job, resources, backend, *_), output, start = outcome.plan, outcome.output, time.perf_counter()
    with observer.phase("fit trend"):
        with_slopes = fitted(job, resources, output.resident_bytes, observer)
    outcome.seconds["trend"] = time.perf_counter() - start
    outcome.plan = outcome.plan._replace(job=dataclasses.replace(job, trend=with_slopes.trend))
    if with_slopes.selection.held is job.selection.held:
        return outcome.plan
    return make_plan(with_slopes, resources, backend, output, observer)


def _read_compute_and_write(plan: Plan, outcome: Outcome, observer: Observer) -> None:
    output, start = outcome.output, time.perf_counter()
    threads, tuning = plan.schedule.threads, plan.resources.tuning
    with contextlib.closing(Team(threads, tuning, observer.timeline)) as team:
        with observer.phase("open output"):
            plan = plan.recut_for(output)
            owed = output.expect(plan.schedule.blocks, team)
        found_nothing = False
        if any(owed):
            found_values, outcome.warnings = stream(plan, team, output, owed, observer)
            is_whole_job = all(len(days) == len(plan.job.days) for days in owed)
            found_nothing = is_whole_job and not found_values
        outcome.seconds["stream"] = time.perf_counter() - start
        with observer.phase("finish"):
            output.finish()
            if found_nothing and plan.job.grid.cells < plan.job.whole.grid.cells:
                # Its own cells may be land, so the last shard speaks for all.
                found_nothing = output.ends_job and not output.has_values()
    outcome.is_all_missing = found_nothing
    outcome.seconds["finish"] = time.perf_counter() - start - outcome.seconds["stream"]
    outcome.thread_seconds, outcome.bytes = dict(team.seconds), dict(team.bytes)
    if trend := plan.job.trend:
        from_files = 0 if plan.job.selection.held else team.bytes["read"]
        outcome.bytes["read"] = trend.bytes_read + from_files
