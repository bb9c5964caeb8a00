"""From a job to a plan for this machine: the backend, any saved tuning, and the schedule."""

from __future__ import annotations

import contextlib
import sys

from sstclim import tuning
from sstclim.engines import Backend, devices_would_pay, open_backend
from sstclim.errors import ResourceError
from sstclim.pipeline.events import Observer, Plan
from sstclim.plan import Budget, Job, fit
from sstclim.read import survey
from sstclim.resources import Resources, resident_bytes
from sstclim.write import Output

# What is not yet resident when the budget is drawn up.
_IMPORT_BYTES = 48 << 20  # NumPy and h5py
_SLACK_BYTES = 16 << 20
_BYTES_A_SOURCE = 800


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
        limit, source, is_pinned = given.memory, given.memory_source, backend.name == "gpu"
        budget = Budget(limit, source, taken, given.threads, given.tuning, backlog=not is_pinned)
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
