"""A climatology in memory."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sstclim import write
from sstclim.api.calling import Warner, resources_for
from sstclim.config import Shard, from_keywords
from sstclim.errors import ResourceError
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
        """A Dataset laid out as the CF file is. It shares these arrays."""
        try:
            from sstclim.api.dataset import make_dataset
        except ImportError:
            raise ResourceError("to_xarray needs xarray. Run `pip install xarray`.") from None
        curvilinear = self._job.grid.curvilinear
        dims = ("y", "x") if curvilinear else ("lat", "lon")
        north = {"standard_name": "latitude", "units": "degrees_north"}
        east = {"standard_name": "longitude", "units": "degrees_east"}
        coords = {
            "lat": (dims if curvilinear else "lat", self.lat, north),
            "lon": (dims if curvilinear else "lon", self.lon, east),
        }
        return make_dataset(self._job, self.seas, self.thresh, self.count, dims, coords)

    def write(self, path: str | os.PathLike[str], *, compress: int = 0) -> None:
        """Writes one CF file if `path` ends in `.nc`, and otherwise a folder with a file a day."""
        given = from_keywords(output=path, compress=compress)
        settings = dataclasses.replace(
            self._job.settings, output=given.output, compress=given.compress
        )
        job = self._job
        job = dataclasses.replace(job, settings=settings, all_days=job.days, shard=Shard(0, 1))
        block = Block(0, job.grid.rows, 0, job.grid.cols)
        thresholds = [self.thresh] if len(self.percentile) == 1 else list(self.thresh)
        arrays = [self.seas, *thresholds, *([] if self.count is None else [self.count])]
        with Warner() as warner, contextlib.closing(Team(1)) as team:
            output = write.on_disk(job, resources_for(settings), warner.warned)
            with write.closing(output):
                output.expect([block], team)
                for at, day in enumerate(sorted(job.days)):
                    maps = [np.ascontiguousarray(a[at], t) for a, t in zip(arrays, output.types)]
                    output.write(block, [write.Day(day, [each.data for each in maps])])
                output.finish()
