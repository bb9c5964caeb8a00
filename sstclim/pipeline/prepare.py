"""Everything before the first byte of data is read: the index, the backend and the schedule."""

from __future__ import annotations

import contextlib
import importlib
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from sstclim import catalog, tuning
from sstclim.config import Settings
from sstclim.engines import Backend, devices_would_pay, open_backend
from sstclim.errors import InputError, ResourceError
from sstclim.pipeline.events import Observer, Plan
from sstclim.plan import Budget, Job, fit
from sstclim.read import survey
from sstclim.resources import Resources, raise_open_file_limit, resident_bytes
from sstclim.write import Output

T = TypeVar("T")

_MOST_OPEN_INPUTS = 60_000
_OPEN_OUTPUTS = 400  # a draft for each day of the year
# What is not yet resident when the budget is drawn up.
_IMPORT_BYTES = 48 << 20  # NumPy and h5py
_SLACK_BYTES = 16 << 20
_BYTES_A_SOURCE = 800


def in_background(work: Callable[[], T]) -> Future[T]:
    """On a thread that never holds up the end of the process."""
    future: Future[T] = Future()

    def attempt() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return future


def start_backend(settings: Settings, resources: Resources) -> Future[Backend]:
    """A device takes most of a second to start, which passes while the input is indexed."""
    name = "cpu" if settings.backend == "auto" else settings.backend
    return in_background(lambda: open_backend(name, resources, settings.gpus_per_node))


def preload_writer() -> Future[object]:
    """For work that waits for the threads long before it writes NetCDF."""
    return in_background(lambda: importlib.import_module("sstclim.write.netcdf"))


def open_archive(settings: Settings, resources: Resources) -> catalog.Archive:
    if not settings.input:
        raise InputError(
            "No input. Name SST files or their folder, or set `input` in sstclim.yaml. "
            "`sstclim demo` makes some."
        )
    return catalog.scan(
        settings.input,
        variable=settings.variable,
        level=settings.level,
        threads=resources.threads,
        memory=resources.memory,
        skip_bad_files=settings.skip_bad_files,
        keep_open=max(raise_open_file_limit(_MOST_OPEN_INPUTS) - _OPEN_OUTPUTS, 0),
    )


def make_plan(
    job: Job, resources: Resources, backend: Backend, output: Output, observer: Observer
) -> Plan:
    cell_days = job.grid.cells * len(job.days)
    if job.settings.backend == "auto" and devices_would_pay(
        job.statistic, job.coding, cell_days, resources
    ):
        try:
            backend = open_backend("gpu", resources)
        except ResourceError as error:
            observer.warned(f"Using the CPU, although a device would be faster. {error}")

    chunking, reader_bytes = survey(job.sources.values())
    imported = "sstclim.write.netcdf" in sys.modules and hasattr(sys.modules.get("h5py"), "File")
    taken = (
        resident_bytes()
        + _SLACK_BYTES
        + _IMPORT_BYTES * (not imported)
        + _BYTES_A_SOURCE * len(job.sources)
        + backend.resident_bytes(job.statistic, job.grid.cells)
        + reader_bytes
        + output.resident_bytes
    )

    def within(given: Resources) -> Plan:
        limit, source, backlog = given.memory, given.memory_source, backend.name != "gpu"
        budget = Budget(limit, source, taken, given.threads, given.tuning, backlog)
        return Plan(job, given, backend, fit(job, chunking, output.types, budget))

    if not resources.tuning_source and tuning.has_folder():
        tuned = _tuned(job, resources, backend, output.types, observer)
        with contextlib.suppress(ResourceError):
            return within(tuned)
        usual = within(resources)
        observer.warned(f"Ignoring {tuned.tuning_source}, whose sizes need a larger --memory.")
        return usual
    return within(resources)


def _tuned(
    job: Job, resources: Resources, backend: Backend, types: str, observer: Observer
) -> Resources:
    from sstclim.tuning import store

    devices = [device.name for device in backend.devices]
    key = store.key_of(job, resources.threads, backend.name, devices, types)
    path = store.path_of(tuning.folder() or "", key)
    choice = store.load(path, key, observer.warned)
    if choice is None:
        return resources
    return choice._replace(threads=job.settings.threads or choice.threads).applied_to(
        resources, path
    )
