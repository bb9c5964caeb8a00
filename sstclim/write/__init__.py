"""From finished days to files. A file appears under its name only when it is whole."""

from __future__ import annotations

from collections.abc import Callable

from sstclim.plan import Job
from sstclim.resources import Resources
from sstclim.write.folder import FolderOutput
from sstclim.write.interface import Day, Output, closing
from sstclim.write.single import SingleOutput

__all__ = ["Day", "Output", "closing", "is_single_file", "on_disk"]


def is_single_file(output: str) -> bool:
    return output.lower().endswith((".nc", ".csv"))


def on_disk(job: Job, resources: Resources, warn: Callable[[str], None]) -> Output:
    """The output that the settings name. Nothing is written before its `expect`."""
    if job.settings.output.lower().endswith(".csv"):
        from sstclim.write.table import TableOutput

        return TableOutput(job, warn)
    if is_single_file(job.settings.output):
        return SingleOutput(job, warn, resources)
    if job.settings.output.lower().endswith((".nc4", ".nc3", ".netcdf", ".h5", ".zarr")):
        warn(f"{job.settings.output} will be a folder of days. For one file, end the name in .nc.")
    return FolderOutput(job, warn)
