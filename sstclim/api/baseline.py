"""`sstclim.climatology`, and its result for files."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import time
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from sstclim.api import markup
from sstclim.api.calling import (
    Paths,
    ReadOnly,
    import_optional,
    is_in_memory,
    is_xarray,
    make_result,
    places,
    public_errors,
    resources_for,
    with_input,
)
from sstclim.api.keywords import (
    PICTURE_HELP,
    ClimatologyKeywords,
    PictureKeywords,
    help_of,
    with_keywords,
)
from sstclim.api.layered import call_each, layers_in, stack_datasets
from sstclim.baseline.destinations import Day, Destination, claimed
from sstclim.baseline.division import shard_job_in_memory
from sstclim.baseline.file_sets import is_single_file
from sstclim.baseline.files import on_disk
from sstclim.baseline.in_memory import InArrays
from sstclim.baseline.job import Job
from sstclim.baseline.messages import cost_in_memory
from sstclim.baseline.products import KIND, CfLayout
from sstclim.baseline.report import save_report
from sstclim.baseline.run import run, run_on
from sstclim.config.layers import from_keywords
from sstclim.config.settings import Settings
from sstclim.config.values import Shard
from sstclim.core.calendars import MonthDay
from sstclim.core.errors import InputError, NoValuesError, counted
from sstclim.core.files import Scratch
from sstclim.core.outputs import Outputs
from sstclim.core.periods import show_dates
from sstclim.engines.backends import start_backend
from sstclim.layered.run import Survey
from sstclim.machine.progress import Warner
from sstclim.machine.threads import Team
from sstclim.results.product import Product
from sstclim.results.report import MergedReport
from sstclim.results.stores import to_dataset

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure
    from typing_extensions import Unpack

    from sstclim.api.calling import Table


@overload
def climatology(  # type: ignore[overload-overlap]
    source: xarray.DataArray | xarray.Dataset, **settings: Unpack[ClimatologyKeywords]
) -> xarray.Dataset: ...
@overload
def climatology(
    source: Paths | Table | None = None, **settings: Unpack[ClimatologyKeywords]
) -> Climatology: ...
@with_keywords(ClimatologyKeywords, help_of(Settings))
def climatology(source: Any = None, **settings: Unpack[ClimatologyKeywords]) -> Any:
    """The mean and percentiles of daily data, for each cell and day of the year.

    `source` is a file, a folder or a glob, a list of those, an xarray object, or a pandas Series or
    DataFrame. The keywords are the flags of the `sstclim` command, with underscores:

        climatology("oisst/", years=(1991, 2020), days="06-01..08-31", percentile=90)

    Files and pandas tables give a `Climatology`, which is also written if `output` is given. A
    DataArray or a Dataset gives an `xarray.Dataset`, which is lazy if the input is backed by Dask.

    Raises `InputError` for bad settings or data, and `ResourceError` if the machine fails the run.
    What the command would warn of, such as absent days, is an `SstclimWarning`.
    """
    with public_errors():
        if is_xarray(source):
            from sstclim.api.data_array import from_xarray

            return from_xarray(source, dict(settings))
        if is_in_memory(source, settings):
            return _compute(dict(settings), source)
        return _compute(with_input(source, settings))


def _compute(settings: dict[str, Any], table: Table | None = None) -> Climatology:
    """Without a `table`, the settings name files."""
    start, wanted = time.perf_counter(), from_keywords(**settings)
    if settings.get("resume"):
        raise InputError(
            "resume has no use here, where results are held in memory. Use the command."
        )
    wanted = dataclasses.replace(wanted, resume=False)
    resources = resources_for(wanted)
    writes = settings.get("output") is not None
    if writes and resources.shard.count > 1 and is_single_file(wanted.output):
        raise InputError("Only the command joins shards into one file. Use it, or write a folder.")

    if wanted.level == "all":
        return _of_all_layers(settings, wanted, writes, table)

    with (
        Warner(wanted) as warner,
        Outputs(warner.warned) as outputs,
        contextlib.ExitStack() as claim,
    ):
        report, files = None, None
        if wanted.report:
            result_path = wanted.output if writes else ""
            report = MergedReport(outputs, wanted.report, resources.shard, result_path)

        def open_arrays(job: Job) -> InArrays:
            nonlocal files
            if writes:  # claimed before the work, and again if a bad file restarts it
                claim.close()
                files = _on_disk(job, warner)
                claim.enter_context(claimed(files))
            return InArrays(job)

        if table is None:
            outcome = run(wanted, resources, open_arrays, warner, shard_job_in_memory)
        else:
            from sstclim.inputs.data_arrays import open_array

            archive = open_array(table, wanted, resources.memory, Scratch())
            backend = start_backend(wanted, resources)
            outcome = run_on(archive, wanted, resources, backend, open_arrays, warner)
        assert isinstance(outcome.output, InArrays)
        if cost := cost_in_memory(outcome):
            warner.warned(cost)
        result = _climatology_of(outcome.plan.job.detached(), outcome.output)
        if files:
            result._write_into(files)
        if report:
            save_report(report, outcome, time.perf_counter() - start)
    return result


def _of_all_layers(
    keywords: dict[str, Any], wanted: Settings, writes: bool, table: Table | None
) -> Climatology:
    found = layers_in(table, wanted)
    if not found.layers.sizes:
        return _compute({**keywords, "level": None}, table)
    if wanted.shard and wanted.shard.count > 1:
        raise InputError("Only the command joins the shards of several layers. Use it.")
    kinds = {"output": KIND} if writes else {}
    parts = call_each(lambda **its: _compute(its, table), keywords, wanted, found, kinds)
    whole = stack_datasets(found.layers, [part.to_xarray() if part else None for part in parts])
    present = list(filter(None, parts))
    first = present[0]
    names = "seas", "thresh", "count", "trend", "doy", "month", "day", "lat", "lon"
    arrays = {name: whole[name].values if name in whole else None for name in names}
    if len(first.percentile) > 1:
        arrays["thresh"] = whole["thresh"].sel(percentile=list(first.percentile)).values
    return make_result(
        Climatology,
        **_read_only(arrays),
        layers={dim: whole[dim].values for dim in found.layers.dimensions},
        percentile=first.percentile,
        years=(min(each.years[0] for each in present), max(each.years[1] for each in present)),
        units=first.units,
        _stacked=(found._replace(files=(), sample=None), wanted, parts, whole),
    )


class Climatology(ReadOnly):
    """What `sstclim.climatology` gives for files and pandas tables.

    Missing values are NaN, and arrays are read-only.

    seas        the mean, float64 (doy, lat, lon)
    thresh      the percentile, likewise; with a leading axis if there are several
    count       the number of samples, int32 (doy, lat, lon), if `count=True`; else None
    trend       each cell's slope a year, float64 (lat, lon), if `detrend=True`; else None
    doy         days of the year from 1, ascending; `month` and `day` are their dates
    lat, lon    in the input's order; two-dimensional on a curvilinear grid
    percentile  a tuple, in the order asked for
    years       the first and last base year
    units       of `seas` and `thresh`
    layers      with `level="all"`, the coordinate of each further leading axis, by name; else None
    """

    seas: NDArray[np.float64]
    thresh: NDArray[np.float64]
    count: NDArray[np.int32] | None
    trend: NDArray[np.float64] | None = None
    doy: NDArray[np.int32]
    month: NDArray[np.int32]
    day: NDArray[np.int32]
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    percentile: tuple[float, ...]
    years: tuple[int, int]
    units: str
    layers: dict[str, NDArray[Any]] | None = None
    _job: Job
    _stacked: tuple[Survey, Settings, list[Climatology | None], xarray.Dataset]  # if it has layers

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_read_only(state))

    def __repr__(self) -> str:
        if self.layers:
            return f"<Climatology of {self._stacked[0].layers}>"
        days, cells = counted(len(self.doy), "day"), self._job.grid.description
        percentiles = ", ".join(f"P{each:g}" for each in self.percentile)
        detrended = "" if self.trend is None else ", detrended"
        period = f"{self.years[0]}-{self.years[1]}{detrended}"
        return f"<Climatology {period}: mean, {percentiles}; {days}, {cells}>"

    def _repr_html_(self) -> str:
        first, last = (MonthDay(self.month[at], self.day[at]) for at in (0, -1))
        detrended = "" if self.trend is None else ", detrended"
        facts = {
            "thresholds": ", ".join(f"P{each:g}" for each in self.percentile),
            "days": f"{len(self.doy)} ({show_dates(first, last)})",
            "cells": markup.extent(self.lat, self.lon),
            "layers": str(self._stacked[0].layers) if self.layers else "",
            "units": self.units,
            "attributes": markup.shapes(self, "seas", "thresh", "count", "trend"),
        }
        return markup.summary(f"Climatology of {self.years[0]}-{self.years[1]}{detrended}", facts)

    @with_keywords(PictureKeywords, PICTURE_HELP)
    def plot(self, **settings: Unpack[PictureKeywords]) -> Figure:
        """Draws the maps of a `day`, or the year of the cell at a `point`."""
        from sstclim.api.pictures import plot

        return plot(self, **settings)

    def to_xarray(self) -> xarray.Dataset:
        """A Dataset laid out as the CF file is, but always in float64. It shares these arrays."""
        import_optional("xarray", "to_xarray")
        if self.layers:
            return self._stacked[-1].copy()
        return to_dataset(
            *labelled_arrays(self._job, self.seas, self.thresh, self.count, self.trend)
        )

    def write(self, path: str | os.PathLike[str], *, compress: int | None = None) -> None:
        """Writes a CF file for `NAME.nc`, one cell's table for `NAME.csv`, and else a file a day.

        `compress` is a deflate level for the CF file; by default, that given to `climatology`.
        """
        if self.layers:
            return self._write_layers(path, compress)
        job = self._job
        level = job.settings.compress if compress is None else compress
        given = from_keywords(output=path, compress=level)
        settings = dataclasses.replace(job.settings, output=given.output, compress=given.compress)
        job = dataclasses.replace(job, settings=settings)
        if is_single_file(settings.output):
            if not job.days:
                raise InputError(f"Shard {job.shard} has no days to write. Use fewer shards.")
            job = dataclasses.replace(job, all_days=job.days, shard=Shard(0, 1), division=None)
        with public_errors(), Warner() as warner:
            files = _on_disk(job, warner)
            with claimed(files):
                self._write_into(files)

    def _write_layers(self, path: str | os.PathLike[str], compress: int | None) -> None:
        found, settings, parts, _ = self._stacked

        def write(level: int, output: str, **_: Any) -> None:
            part = parts[level]
            if part is None:
                raise NoValuesError("The layer has no values.")
            part.write(output, compress=0)

        with public_errors():
            given = from_keywords(
                output=path, compress=settings.compress if compress is None else compress
            )
            changes = {"output": given.output, "compress": given.compress, "report": None}
            call_each(write, {}, dataclasses.replace(settings, **changes), found, {"output": KIND})  # type: ignore[arg-type]

    def _write_into(self, files: Destination) -> None:
        job = self._job
        block = job.grid.block
        thresholds = [self.thresh] if len(self.percentile) == 1 else list(self.thresh)
        counts = [] if self.count is None else [self.count]
        arrays: list[NDArray[Any]] = [self.seas, *thresholds, *counts]
        with contextlib.closing(Team(1)) as team:
            files.expect([block], team)
            for at, day in enumerate(sorted(job.days)):
                maps = [np.ascontiguousarray(a[at], t) for a, t in zip(arrays, files.types)]
                maps += [] if self.trend is None else [self.trend]
                files.write(block, [Day(day, [each.data for each in maps])])
            files.finish()


def _on_disk(job: Job, warner: Warner) -> Destination:
    if job.settings.compress and not is_single_file(job.settings.output):
        warner.warned("compress has no effect on a folder of days; it needs FILE.nc.")
    return on_disk(job, resources_for(job.settings), warner.warned)


def labelled_arrays(
    job: Job, seas: Any, thresh: Any, count: Any, trend: Any
) -> tuple[Product, dict[str, Any]]:
    """Returns the CF file's product, and its fields in that order. They are NumPy's or Dask's."""
    layout, asked = CfLayout(job), list(job.settings.percentile)
    if layout.percentiles != asked:
        thresh = thresh[[asked.index(each) for each in layout.percentiles]]
    fields = {"seas": seas, "thresh": thresh, "count": count, "trend": trend}
    return layout.product(sorted(job.days)), fields


def _climatology_of(job: Job, arrays: InArrays) -> Climatology:
    percentile, dates = job.settings.percentile, [job.axis.dates[day] for day in arrays.days]
    attributes = {
        "seas": arrays.values[0],
        "thresh": arrays.values[1] if len(percentile) == 1 else arrays.values[1:],
        "count": arrays.count,
        "trend": arrays.trend,
        "doy": np.array(arrays.days, np.int32) + 1,
        "month": np.array([date.month for date in dates], np.int32),
        "day": np.array([date.day for date in dates], np.int32),
        **places(job.grid),
    }
    labels = {"percentile": percentile, "years": job.years, "units": job.archive.units}
    return make_result(Climatology, **_read_only(attributes), **labels, _job=job)


def _read_only(attributes: dict[str, Any]) -> dict[str, Any]:
    """`write` stamps the job's settings and fingerprint on the values, so they must stay its own.

    NumPy lets an array be made writable again, unless it lies in a read-only buffer.
    """
    return {
        name: np.asarray(each.data.toreadonly()) if isinstance(each, np.ndarray) else each
        for name, each in attributes.items()
    }
