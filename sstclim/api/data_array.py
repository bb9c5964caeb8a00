"""The climatology of an xarray DataArray, at once or lazily for each of its Dask chunks."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray
from numpy.typing import NDArray

from sstclim.api import labels
from sstclim.api.calling import Warner, resources_for
from sstclim.api.dataset import make_dataset
from sstclim.api.series import Series, compute
from sstclim.catalog.variables import is_sst
from sstclim.config import Settings, Shard, from_keywords
from sstclim.errors import InputError
from sstclim.pipeline import Observer, warn_of_input
from sstclim.plan import make_job

_FOR_FILES = ("input", "output", "compress", "resume", "report")
_CF_ENCODING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
_CHUNK_BYTES = 256 << 20  # a Dask chunk holds all time steps, so it is cut to this if it is larger


@dataclass(frozen=True)
class _Task:
    """Gives [field, day, cells ...] of [step, cells ...]. Dask sends it to its workers."""

    series: Series
    settings: Settings
    offset: float | None
    shape: tuple[int, int]

    def __call__(
        self, values: NDArray[Any], observer: Observer | None = None
    ) -> NDArray[np.float64]:
        cells = values.shape[1:]
        if not math.prod(cells):
            return np.empty(self.shape + cells)
        values, observer = values.reshape(len(values), -1), observer or Observer()
        if values.dtype.kind == "b" or values.dtype.str[1:] not in ("f4", "f8", "i2", "u2"):
            values = values.astype(np.float64)
        offset, subject = self.offset, f"The array {self.series.variable}"
        if offset is None:
            offset = labels.offset_by_size(values, subject)
            if offset:
                observer.warned(f"{subject} is taken to be in kelvin, from the size of its values.")
        series = dataclasses.replace(self.series, values=values, offset=offset)
        fields = compute(series, self.settings, resources_for(self.settings), observer)
        return fields.reshape(self.shape + cells)


def from_xarray(
    source: xarray.DataArray | xarray.Dataset, keywords: dict[str, Any]
) -> xarray.Dataset:
    for key in _FOR_FILES:
        if keywords.get(key):
            raise InputError(f"{key} is for files. Save the Dataset with to_netcdf or to_zarr.")
    settings = from_keywords(**keywords)
    array = _decoded(_choose_variable(source, settings.variable))
    name = "data" if array.name is None else str(array.name)
    subject = f"The array {name}"
    if array.dtype.kind not in "biuf":
        raise InputError(f"{subject} holds {array.dtype}, and no real numbers. Convert it first.")
    time, calendar, steps = labels.find_dates(array, subject)
    array = labels.choose_cells(array, time, settings.level, settings.region, subject)
    array = array.transpose(time, ...)
    units, offset = labels.find_meaning(array)

    most = max(map(len, steps.values()))
    notes = [f"{subject} has {most} steps a day, which are averaged to days."] * (most > 1)
    series = Series(name, units, calendar, list(steps), steps, np.empty((0, 1)), notes=notes)
    cells_chosen = dataclasses.replace(settings, region=None)
    job = make_job(series, cells_chosen, settings.shard or Shard(0, 1))

    # Only the steps that the job needs are loaded.
    needed = sorted(step for source in job.sources.values() for step in source.steps)
    places = {step: place for place, step in enumerate(needed)}
    steps = {day: tuple(places[step] for step in steps[day]) for day in job.sources}
    if len(needed) < array.sizes[time]:
        array = array.isel({time: needed})
    shape = (job.statistic.fields, len(job.days))
    task = _Task(dataclasses.replace(series, steps=steps), cells_chosen, offset, shape)

    with Warner() as warner:
        warn_of_input(job, [], warner)
        fields = task(array.values, warner) if array.chunks is None else _lazily(task, array.data)
    percentiles = len(settings.percentile)
    return make_dataset(
        dataclasses.replace(job, settings=settings),
        seas=fields[0],
        thresh=fields[1] if percentiles == 1 else fields[1 : 1 + percentiles],
        count=fields[-1].astype(np.int32) if settings.count else None,
        space=array.dims[1:],
        coords={key: each.variable for key, each in array.coords.items() if time not in each.dims},
    )


def _lazily(task: _Task, data: Any) -> Any:
    # Dask brings the parallelism, and has decided how much memory a worker has.
    backend = "cpu" if task.settings.backend == "auto" else task.settings.backend
    settings = dataclasses.replace(
        task.settings, threads=task.settings.threads or 1, backend=backend
    )
    too_large = len(data) * math.prod(data.chunksize[1:]) * data.itemsize > _CHUNK_BYTES
    cut = dict.fromkeys(range(1, data.ndim), "auto") if too_large else {}
    data = data.rechunk({0: -1, **cut}, block_size_limit=_CHUNK_BYTES)
    return data.map_blocks(
        dataclasses.replace(task, settings=settings),
        new_axis=0,
        chunks=((task.shape[0],), (task.shape[1],), *data.chunks[1:]),
        meta=np.empty((0,) * (data.ndim + 1)),
        token="climatology",
    )


def _choose_variable(
    source: xarray.DataArray | xarray.Dataset, name: str | None
) -> xarray.DataArray:
    if isinstance(source, xarray.DataArray):
        return source
    arrays = {str(key): array for key, array in source.data_vars.items()}
    likely = [key for key, array in arrays.items() if is_sst(labels.as_variable(array))]
    choices = [name] if name else likely or list(arrays)
    if len(choices) != 1 or choices[0] not in arrays:
        raise InputError(
            f"Name one of the Dataset's variables with variable=: {', '.join(arrays)}."
        )
    return arrays[choices[0]]


def _decoded(array: xarray.DataArray) -> xarray.DataArray:
    """Unpacks and masks an array that was opened with mask_and_scale=False."""
    if not any(key in array.attrs for key in _CF_ENCODING):
        return array
    alone = xarray.Dataset({"values": (array.dims, array.data, array.attrs)})
    decoded = xarray.decode_cf(alone, decode_times=False, decode_coords=False)["values"]
    return decoded.assign_coords(array.coords).rename(array.name)
