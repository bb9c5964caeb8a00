"""The Python functions."""

from __future__ import annotations

import dataclasses
import sys
import time
from typing import Any

from sstclim import pipeline, report
from sstclim.api.calling import Warner, resources_for
from sstclim.api.result import Climatology
from sstclim.config import from_keywords
from sstclim.errors import InputError
from sstclim.write.arrays import ArrayOutput

__all__ = ["Climatology", "climatology"]


def climatology(source: Any = None, **settings: Any) -> Any:
    """The mean and percentiles of daily data, for each cell and day of the year.

    `source` is a file, a folder or a glob, a list of those, or an `xarray.DataArray`. The keywords
    are the flags of the `sstclim` command, with underscores:

        climatology("oisst/", years=(1991, 2020), days="06-01..08-31", percentile=90)

    Files give a `Climatology`, which is also written if `output` is given. A DataArray gives an
    `xarray.Dataset`, which is lazy if the array is backed by Dask.

    Raises `InputError` for bad settings or data, and `ResourceError` if the machine fails the run.
    What the command would warn of, such as absent days, is an `SstclimWarning`.
    """
    xarray = sys.modules.get("xarray")
    if xarray and isinstance(source, (xarray.DataArray, xarray.Dataset)):
        from sstclim.api.data_array import from_xarray

        return from_xarray(source, settings)

    start = time.perf_counter()
    if source is not None and "input" in settings:
        raise InputError("Give the input once: as the first argument, or as `input`.")
    wanted = from_keywords(**settings, **({} if source is None else {"input": source}))
    if settings.get("resume"):
        raise InputError(
            "resume has no use here, where results are held in memory. Use the command."
        )
    wanted = dataclasses.replace(wanted, resume=False)
    resources = resources_for(wanted)
    if wanted.report:
        report.begin(wanted.report, resources.shard)
    with Warner() as warner:
        outcome = pipeline.run(wanted, resources, ArrayOutput, warner)
    assert isinstance(outcome.output, ArrayOutput)
    result = Climatology(outcome.plan.job, outcome.output)
    if settings.get("output") is not None:
        result.write(wanted.output, compress=wanted.compress)
    if wanted.report:
        report.save(wanted.report, outcome, time.perf_counter() - start)
    return result
