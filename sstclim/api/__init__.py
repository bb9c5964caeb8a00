"""The Python functions."""

from __future__ import annotations

import dataclasses
import os
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Union, overload

from sstclim import pipeline, report, write
from sstclim.api.calling import Warner, resources_for
from sstclim.api.inputs import detach
from sstclim.api.result import Climatology
from sstclim.config import from_keywords
from sstclim.errors import InputError
from sstclim.write.arrays import ArrayOutput

if TYPE_CHECKING:
    import xarray

__all__ = ["Climatology", "climatology"]

_Path = Union[str, "os.PathLike[str]"]


@overload
def climatology(source: _Path | Sequence[_Path] | None = None, **settings: Any) -> Climatology: ...
@overload
def climatology(source: xarray.DataArray | xarray.Dataset, **settings: Any) -> xarray.Dataset: ...
def climatology(source: Any = None, **settings: Any) -> Any:
    """The mean and percentiles of daily data, for each cell and day of the year.

    `source` is a file, a folder or a glob, a list of those, or an xarray object. The keywords
    are the flags of the `sstclim` command, with underscores:

        climatology("oisst/", years=(1991, 2020), days="06-01..08-31", percentile=90)

    Files give a `Climatology`, which is also written if `output` is given. A DataArray or a
    Dataset gives an `xarray.Dataset`, which is lazy if the input is backed by Dask.

    Raises `InputError` for bad settings or data, and `ResourceError` if the machine fails the run.
    What the command would warn of, such as absent days, is an `SstclimWarning`.
    """
    # Whoever holds an xarray object has imported xarray, and nobody else should pay for it.
    kinds = [getattr(sys.modules.get("xarray"), name, ()) for name in ("DataArray", "Dataset")]
    if any(isinstance(source, kind) for kind in kinds):
        from sstclim.api.data_array import from_xarray

        return from_xarray(source, settings)
    if getattr(source, "dtype", None) is not None and source.dtype.kind in "biufc":
        raise InputError("An array needs dates. Wrap it in an xarray.DataArray with a time axis.")
    return _from_files(source, settings)


def _from_files(source: Any, settings: dict[str, Any]) -> Climatology:
    start = time.perf_counter()
    if source is not None and settings.get("input") is not None:
        raise InputError("Give the input once: as the first argument, or as `input`.")
    wanted = from_keywords(**(settings if source is None else {**settings, "input": source}))
    if settings.get("resume"):
        raise InputError(
            "resume has no use here, where results are held in memory. Use the command."
        )
    wanted = dataclasses.replace(wanted, resume=False)
    resources = resources_for(wanted)
    writes = settings.get("output") is not None
    if writes and resources.shard.count > 1 and write.is_single_file(wanted.output):
        raise InputError("Only the command joins shards into one file. Use it, or write a folder.")
    if wanted.report:
        report.begin(wanted.report, resources.shard, wanted.output if writes else ".")
    with Warner() as warner:
        outcome = pipeline.run(wanted, resources, ArrayOutput, warner)
    assert isinstance(outcome.output, ArrayOutput)
    result = Climatology(detach(outcome.plan.job), outcome.output)
    if writes:
        result.write(wanted.output)
    if wanted.report:
        report.save(wanted.report, outcome, time.perf_counter() - start)
    return result
