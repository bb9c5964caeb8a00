"""Compute a baseline. `roofline` and `tune` take the same arguments, and begin here too."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from sstclim.cli import signals
from sstclim.config.arguments import add_arguments, from_arguments
from sstclim.config.settings import Settings

if TYPE_CHECKING:
    from sstclim.baseline.run import Outcome
    from sstclim.core.outputs import Output, Outputs
    from sstclim.machine.progress import Observer
    from sstclim.machine.resources import Resources
    from sstclim.machine.threads import Span

__all__ = ["add_arguments", "compute", "main", "start_measuring"]


def main(args: argparse.Namespace) -> int:
    signals.advice = "Run again with --resume to keep what is finished."
    settings = from_arguments(args)
    if settings.level == "all":
        return _compute_layers(settings)
    compute(settings)
    return 0


def _compute_layers(settings: Settings) -> int:
    start = time.perf_counter()
    from sstclim.baseline.products import KIND
    from sstclim.cli.layered import run_each
    from sstclim.layered.run import survey
    from sstclim.machine.resources import discover

    resources = discover(settings)
    found = survey(settings, resources)
    if found.layers.sizes:
        return run_each(settings, found, {"output": KIND}, _to_disk, resources, start)
    compute(dataclasses.replace(settings, level=None))
    return 0


def _to_disk(
    settings: Settings, resources: Resources, observer: Observer, start: float = 0
) -> Outcome:
    start = start or time.perf_counter()
    from sstclim.baseline.division import shard_job
    from sstclim.baseline.files import on_disk
    from sstclim.baseline.report import save_report
    from sstclim.baseline.run import run
    from sstclim.core.outputs import Outputs
    from sstclim.results.report import MergedReport

    with Outputs(observer.warned) as outputs:
        report = None
        if settings.report:
            report = MergedReport(outputs, settings.report, resources.shard, settings.output)
        outcome = run(
            settings,
            resources,
            lambda job: on_disk(job, resources, observer.warned),
            observer,
            shard_job,
        )
        if report:
            save_report(report, outcome, time.perf_counter() - start)
    return outcome


def compute(settings: Settings, timeline: list[Span] | None = None) -> Outcome:
    start = time.perf_counter()
    from sstclim.baseline.file_sets import is_single_file
    from sstclim.baseline.messages import job_total, work_done
    from sstclim.cli.terminal import Terminal
    from sstclim.machine.resources import discover

    resources = discover(settings)
    terminal = Terminal(settings, resources.hints)
    terminal.timeline = timeline
    if settings.compress and not is_single_file(settings.output):
        terminal.warned("--compress has no effect on a folder of days; it needs -o FILE.nc.")

    with contextlib.closing(terminal):
        outcome = _to_disk(settings, resources, terminal, start)
    seconds = time.perf_counter() - start

    terminal.timed("On the clock", outcome.seconds)
    terminal.timed("Over all threads", outcome.thread_seconds)
    what, also = work_done(outcome)
    terminal.wrote(
        what, settings.output, outcome.output.is_in_place, seconds, resources.shard, also
    )
    if outcome.output.ends_job and resources.shard.count > 1:
        terminal.told(job_total(outcome))
    return outcome


class Measuring(NamedTuple):
    settings: Settings
    resources: Resources
    warn: Callable[[str], None]
    report: Output | None


def start_measuring(args: argparse.Namespace, outputs: Outputs) -> Measuring:
    """Reads a run's arguments for a command that leaves the run's own files alone."""
    from sstclim.cli.terminal import Terminal
    from sstclim.machine.resources import discover
    from sstclim.results.report import claim_own

    settings = from_arguments(args)
    resources = discover(settings)
    # Only the flag counts, since a configuration's `report` is that of the real run.
    path = settings.report if args.report else None
    report = claim_own(outputs, path, resources.shard, settings.output) if path else None
    return Measuring(settings, resources, Terminal(settings, resources.hints).warned, report)
