"""A climatology in memory."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sstclim import write
from sstclim.api.calling import Warner, resources_for
from sstclim.config import Shard, from_keywords
from sstclim.errors import InputError, ResourceError
from sstclim.model import Block
from sstclim.plan import Job
from sstclim.team import Team
from sstclim.write.arrays import ArrayOutput

if TYPE_CHECKING:
    import xarray


class Climatology:
    """What `sstclim.climatology` gives for files. Missing values are NaN.

    seas        the mean, float64 (doy, lat, lon)
    thresh      the percentile, likewise; with a leading axis if there are several
    count       the number of samples, int32 (doy, lat, lon), if `count=True`; else None
    doy         days of the year from 1, ascending; `month` and `day` are their dates
    lat, lon    in the input's order; two-dimensional on a curvilinear grid
    percentile  a tuple, in the order asked for
    years       the first and last base year
    units       of `seas` and `thresh`
    """

    def __init__(self, job: Job, arrays: ArrayOutput) -> None:
        self._job = job
        self.percentile: tuple[float, ...] = job.settings.percentile
        self.seas: NDArray[np.float64] = arrays.values[0]
        self.thresh: NDArray[np.float64] = arrays.values[
            1 if len(self.percentile) == 1 else np.s_[1:]
        ]
        self.count: NDArray[np.int32] | None = arrays.count
        dates = [job.axis.dates[day] for day in arrays.days]
        self.doy: NDArray[np.int32] = np.array(arrays.days, np.int32) + 1
        self.month: NDArray[np.int32] = np.array([date.month for date in dates], np.int32)
        self.day: NDArray[np.int32] = np.array([date.day for date in dates], np.int32)
        shape = (job.grid.rows, job.grid.cols) if job.grid.curvilinear else (-1,)
        self.lat: NDArray[np.float64] = np.array(job.grid.lat, np.float64).reshape(shape)
        self.lon: NDArray[np.float64] = np.array(job.grid.lon, np.float64).reshape(shape)
        self.years: tuple[int, int] = job.years
        self.units: str = job.index.units

    def __repr__(self) -> str:
        days, rows, cols = self.seas.shape
        percentiles = ", ".join(f"P{each:g}" for each in self.percentile)
        period = f"{self.years[0]}-{self.years[1]}"
        return f"<Climatology {period}: mean, {percentiles}; {days} days, {rows} x {cols} cells>"

    def to_xarray(self) -> xarray.Dataset:
        """A Dataset laid out as the CF file is, but always in float64. It shares these arrays."""
        if importlib.util.find_spec("xarray") is None:
            raise ResourceError("to_xarray needs xarray. Run `pip install xarray`.")
        from sstclim.api.dataset import make_dataset
        from sstclim.write.netcdf import LATITUDE, LONGITUDE

        coords: dict[str, object]
        if self._job.grid.curvilinear:
            dims = ("y", "x")
            coords = {"lat": (dims, self.lat, LATITUDE), "lon": (dims, self.lon, LONGITUDE)}
        else:
            dims = ("lat", "lon")
            coords = {
                "lat": (dims[:1], self.lat, {**LATITUDE, "axis": "Y"}),
                "lon": (dims[1:], self.lon, {**LONGITUDE, "axis": "X"}),
            }
        return make_dataset(self._job, self.seas, self.thresh, self.count, dims, coords)

    def write(self, path: str | os.PathLike[str], *, compress: int | None = None) -> None:
        """Writes one CF file if `path` ends in `.nc`, and otherwise a folder with a file a day.

        `compress` is a deflate level for the CF file; by default, that given to `climatology`.
        """
        job = self._job
        level = job.settings.compress if compress is None else compress
        given = from_keywords(output=path, compress=level)
        settings = dataclasses.replace(job.settings, output=given.output, compress=given.compress)
        job = dataclasses.replace(job, settings=settings)
        if write.is_single_file(settings.output):
            if not job.days:
                raise InputError(f"Shard {job.shard} has no days to write. Use fewer shards.")
            job = dataclasses.replace(job, all_days=job.days, shard=Shard(0, 1))
        block = Block(0, job.grid.rows, 0, job.grid.cols)
        arrays = self._fields()
        with Warner() as warner, contextlib.closing(Team(1)) as team:
            if settings.compress and not write.is_single_file(settings.output):
                warner.warned("compress has no effect on a folder of days; it needs FILE.nc.")
            output = write.on_disk(job, resources_for(settings), warner.warned)
            with write.closing(output):
                output.expect([block], team)
                for at, day in enumerate(sorted(job.days)):
                    maps = [np.ascontiguousarray(a[at], t) for a, t in zip(arrays, output.types)]
                    output.write(block, [write.Day(day, [each.data for each in maps])])
                output.finish()

    def _fields(self) -> list[NDArray[Any]]:
        job = self._job
        thresholds = [self.thresh] if len(job.settings.percentile) == 1 else list(self.thresh)
        arrays = [self.seas, *thresholds, *([] if self.count is None else [self.count])]
        # The native writer trusts these sizes, and the caller may have replaced an attribute.
        shape = (len(job.days), job.grid.rows, job.grid.cols)
        if [array.shape for array in arrays] != [shape] * job.statistic.fields:
            raise InputError("The arrays have changed shape. Save them with xarray instead.")
        return arrays
