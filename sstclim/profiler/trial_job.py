"""Runs a job as often as `roofline` or `tune` needs, with its output set aside."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from sstclim.baseline.division import shard_job
from sstclim.baseline.file_sets import is_single_file
from sstclim.baseline.files import on_disk
from sstclim.baseline.planning import Plan, make_plan
from sstclim.baseline.run import Outcome, run_on
from sstclim.config.settings import Settings
from sstclim.core.errors import InputError, ResourceError
from sstclim.engines.backends import Backend, start_backend
from sstclim.inputs.archive import Archive, open_archive
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.profiler.scratch import scratch_folder


class WarningsOnly(Observer):
    """Hands on a run's warnings, and shows no progress."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn

    def warned(self, message: str) -> None:
        self._warn(message)


class TrialJob:
    """The user's job, with `settings` that send its output into the `scratch` folder."""

    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        backend: Future[Backend],
        scratch: str,
        warn: Callable[[str], None],
    ) -> None:
        self.scratch, self.output = scratch, os.path.join(scratch, "output")
        name = "baseline.nc" if is_single_file(settings.output) else "days"
        self.settings = dataclasses.replace(
            settings, output=os.path.join(self.output, name), resume=False, report=None
        )
        self._archive, self._backend, self._warn = archive, backend, warn

    def plan(self, resources: Resources, observer: Observer) -> tuple[Plan, str]:
        """Gives a plan and the output's types. It settles `auto`, so all runs use one backend."""
        job = shard_job(self._archive, self.settings, resources)
        if not job.days:
            raise InputError(f"Shard {job.shard} has no days, so nothing can be measured.")
        output = on_disk(job, resources, self._warn)
        plan = make_plan(job, resources, self._backend.result(), output, observer)
        self.settings = dataclasses.replace(self.settings, backend=plan.backend.name)  # type: ignore[arg-type]
        self._backend = Future()
        self._backend.set_result(plan.backend)
        return plan, output.types

    def run(self, resources: Resources, observer: Observer) -> Outcome:
        return run_on(
            self._archive,
            self.settings,
            resources,
            self._backend,
            lambda job: on_disk(job, resources, self._warn),
            observer,
            shard_job,
        )

    def clear(self) -> None:
        """Removes the output, so that each run starts as a first run does."""
        shutil.rmtree(self.output, ignore_errors=True)


def seconds_of(outcome: Outcome) -> float:
    """Gives the time of reading, computing and writing, without starting, indexing and planning."""
    return outcome.seconds["stream"] + outcome.seconds["finish"]


@contextlib.contextmanager
def open_trial_job(
    settings: Settings, resources: Resources, warn: Callable[[str], None]
) -> Iterator[TrialJob]:
    if settings.mean:
        raise InputError("The baseline of one series has no time to measure. Leave out --mean.")
    backend = start_backend(settings, resources)
    with open_archive(settings, resources) as archive, contextlib.ExitStack() as stack:
        # Beside the output, so that writing is timed on the file system that a run will use.
        parent = os.path.dirname(os.path.realpath(settings.output))
        while not os.path.isdir(parent):
            parent = os.path.dirname(parent)
        try:
            scratch = stack.enter_context(scratch_folder(".sstclim-trial", parent))
        except ResourceError:
            scratch = stack.enter_context(scratch_folder("sstclim-trial"))
            warn(f"Cannot write in {parent}, so writing is timed in {scratch}.")
        yield TrialJob(archive, settings, backend, scratch, warn)
