"""The climatology of an xarray DataArray, at once or lazily."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import xarray

from sstclim.api import labels
from sstclim.api.calling import Warner
from sstclim.api.dataset import OWN_NAMES, make_dataset
from sstclim.api.interpret import interpret
from sstclim.api.series import Series, Task
from sstclim.config import Shard, from_keywords
from sstclim.errors import InputError
from sstclim.pipeline import warn_of_input
from sstclim.plan import make_job

_FOR_FILES = ("input", "output", "compress", "resume", "report", "shard", "skip_bad_files")


def from_xarray(
    source: xarray.DataArray | xarray.Dataset, keywords: dict[str, Any]
) -> xarray.Dataset:
    for key in _FOR_FILES:
        if keywords.get(key):
            saving = " Save the Dataset with to_netcdf or to_zarr." * (
                key in ("output", "compress")
            )
            raise InputError(f"{key} is for files. Leave it out.{saving}")
    settings = from_keywords(**keywords)
    array, name, (time, calendar, steps), meaning, notes = interpret(source, settings)
    space = [dim for dim in array.dims if dim != time]
    for dim in OWN_NAMES.intersection(space):
        raise InputError(
            f"{meaning.subject} has a dimension {dim}, a name that the result needs. Rename it."
        )

    # With the array's own packing, so that the result says truly whether it was rounded.
    series = Series(
        name, meaning.units, calendar, list(steps), steps, np.empty((0, 1)), meaning.decoding, notes
    )
    job = make_job(series, dataclasses.replace(settings, region=None, shard=None), Shard(0, 1))
    with Warner() as warner:
        warn_of_input(job, [], warner)
        if array.chunks is None:
            task = Task(job, meaning, Shard(0, 1))
            # Selected before it is loaded, and transposed after: xarray's lazy transpose is slow.
            values = array.variable.isel({time: labels.indexer(task.steps)}).values
            fields = task.compute(np.moveaxis(values, array.dims.index(time), 0), warner)
        else:
            from sstclim.api.lazy import lazily

            fields = lazily(job, meaning, array.variable.transpose(time, ...).data, warner)
    percentiles = len(settings.percentile)
    return make_dataset(
        dataclasses.replace(job, settings=settings),
        seas=fields[0],
        thresh=fields[1] if percentiles == 1 else fields[1 : 1 + percentiles],
        count=fields[-1].astype(np.int32) if settings.count else None,
        space=space,
        coords={key: each.variable for key, each in array.coords.items() if time not in each.dims},
    )
