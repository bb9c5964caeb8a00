"""The climatology of an xarray DataArray, at once or lazily."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import xarray

from sstclim.api import labels
from sstclim.api.calling import Warner
from sstclim.api.dataset import OWN_NAMES, make_dataset
from sstclim.api.meaning import Meaning, find_meaning
from sstclim.api.series import Series, Task
from sstclim.catalog.variables import is_sst
from sstclim.config import DetectSettings, Settings, Shard, from_keywords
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
    array, name, subject, (time, calendar, steps), meaning = interpret(source, settings)
    space = [dim for dim in array.dims if dim != time]
    for dim in OWN_NAMES.intersection(space):
        raise InputError(
            f"{subject} has a dimension {dim}, a name that the result needs. Rename it."
        )

    notes = [*meaning.notes, *averaging(steps, subject)]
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


def averaging(steps: dict[int, tuple[int, ...]], subject: str) -> list[str]:
    most = max(map(len, steps.values()))
    short = sum(len(each) < most for each in steps.values())
    fewer = f" Days with fewer steps, averaged over those they have: {short}." * (short > 0)
    return [f"{subject} has {most} steps a day, which are averaged to days.{fewer}"] * (most > 1)


def interpret(
    source: xarray.DataArray | xarray.Dataset, settings: Settings | DetectSettings
) -> tuple[xarray.DataArray, str, str, labels.Dates, Meaning]:
    """The chosen cells of the chosen variable, its name, what messages call it, and its labels."""
    array = choose_variable(source, settings.variable)
    name = "data" if array.name is None else str(array.name)
    subject = f"The array {name}"
    if array.dtype.kind not in "biuf":
        raise InputError(f"{subject} holds {array.dtype}, and no real numbers. Convert it first.")
    dates = labels.find_dates(array, subject)
    meaning = find_meaning(array, subject)
    array = labels.choose_cells(array, dates.dim, settings.level, settings.region, subject)
    return array, name, subject, dates, meaning


def choose_variable(
    source: xarray.DataArray | xarray.Dataset, name: str | None
) -> xarray.DataArray:
    if isinstance(source, xarray.DataArray):
        if name not in (None, str(source.name)):
            raise InputError(f"variable is {name}, but the array is {source.name}. Leave it out.")
        return source
    arrays = {str(key): array for key, array in source.data_vars.items()}
    likely = [key for key, array in arrays.items() if is_sst(labels.as_variable(array))]
    choices = [name] if name else likely or list(arrays)
    if len(choices) != 1 or choices[0] not in arrays:
        raise InputError(
            f"Name one of the Dataset's variables with variable=: {', '.join(arrays)}."
        )
    return arrays[choices[0]]
