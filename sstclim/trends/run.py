"""`trend` from start to end: choose years and cells, fit bands of rows on the threads, publish."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim._version import __version__
from sstclim.config.analyses import TrendSettings
from sstclim.config.settings import options_of
from sstclim.config.values import OneOfAll
from sstclim.core.cells import nearest_cell
from sstclim.core.errors import InputError, counted, show_share
from sstclim.core.files import digest, is_csv
from sstclim.core.grid import Cutout, Grid
from sstclim.core.layer_axes import show_depth
from sstclim.core.outputs import Outputs
from sstclim.inputs.choosing import Cells, cells_of_grid
from sstclim.machine.limits import peak_resident_bytes
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.machine.threads import in_order
from sstclim.results import report
from sstclim.results.labels import TREND, Fingerprint, result_kind
from sstclim.results.parts import share_of
from sstclim.results.product import Product, Variable, cf_heading, on_grid, provenance
from sstclim.results.saved import ReadingCost, read_provenance
from sstclim.results.stores import ArrayStore
from sstclim.sweep.record import rows_by_shard
from sstclim.sweep.results import Results
from sstclim.trends.slopes import LEAST_YEARS, Slopes, fit_slopes, working_bytes
from sstclim.trends.years import COVERAGE, YearlyMaps

_HEADING = ",".join(("field", *Slopes._fields))
TRENDS = result_kind("trends", TREND, _HEADING.encode())

_VALUES_AT_ONCE = 1 << 19  # of one field
_BYTES_A_VALUE, _BYTES_A_CELL = 80, 200  # of a band, with the temporaries of a fit
_WRITER_BYTES = 24 << 20
_TESTS = {"ols": ("least-squares", "t-test"), "sen": ("Theil-Sen", "Mann-Kendall test")}


class Fitted(NamedTuple):
    """What came of a run."""

    grid: Grid
    years: list[int]
    fields: int
    arrays: ArrayStore | None  # if they were wanted
    is_in_place: bool  # false while the result waits in parts for other shards
    was_joined_elsewhere: bool


def run_trend(
    settings: TrendSettings,
    open_maps: Callable[[], AbstractContextManager[YearlyMaps]],
    resources: Resources,
    observer: Observer,
    in_memory: bool = False,
) -> Fitted | None:
    """Writes the file that the settings name, if any. A shard that has no cells gives None."""
    start = time.perf_counter()
    shard, is_text = resources.shard, is_csv(settings.output)
    with Outputs(observer.warned, settings.named_inputs) as outputs:
        share = share_of(shard, settings.named_inputs, _recipe(settings), settings.period)
        files = {}
        if settings.output:
            files["output"] = outputs.file(settings.output, TRENDS, "--output", share)
        reported = settings.report and report.claim_own(
            outputs, settings.report, shard, settings.output
        )
        maps = outputs.enter_context(open_maps())
        depth = read_provenance(maps.name, maps.attributes).depth
        if settings.depth is not None and depth is not None:
            observer.told(f"The nearest level is at {show_depth(depth)}.")
        steps = maps.choose_steps(settings.period, observer)
        cells = _choose_cells(maps, settings, observer)
        grid = cells.grid
        if is_text and grid.cells > 1:
            raise InputError(
                f"{settings.output} can hold one cell, and the trends are of {grid.cells:,}. "
                "Choose one with --point LAT LON, or write NAME.nc."
            )
        shares = rows_by_shard(grid.rows, shard.count)
        if shard.index not in shares:
            return None
        fit = _Fit(maps, steps, cells.rows(shares[shard.index]), settings, observer)
        product = fit.product()

        wanted = ["output"] if in_memory or is_text else []
        results = Results(files, wanted, shares.keys(), resources, observer)
        with contextlib.closing(results):
            job = digest(__version__, product.attributes["sstclim_settings"])
            results.label(Fingerprint(job, digest(maps.identity), digest([])[:8]), ())
            fit.run(results.open("output", product).put, resources, is_whole=len(shares) == 1)
            arrays = results.arrays.get("output")
            if arrays and (text := results.open_text("output", _HEADING)):
                text.append("".join(_line(name, arrays) for name in maps.fields).encode())
            is_in_place = results.publish()
        if reported:
            reported.write(report.as_json(fit.report(resources, time.perf_counter() - start)))
    was_joined = results.was_joined_elsewhere
    return Fitted(grid, fit.years, len(maps.fields), arrays, is_in_place, was_joined)


def _recipe(settings: TrendSettings) -> dict[str, Any]:
    """It names the layer, or shards of different ones could be joined."""
    keys = "method", "min_coverage", "region", "point"
    return {**{key: getattr(settings, key) for key in keys}, **settings.layer_choice}


def _choose_cells(maps: YearlyMaps, settings: TrendSettings, observer: Observer) -> Cells:
    if settings.point is None:
        cells = cells_of_grid(maps.grid, settings)
        for message in cells.chosen.warnings:
            observer.warned(message)
        return cells
    cell = nearest_cell(maps.name, maps.grid, settings.point)
    if not math.isnan(cell.lat):
        observer.told(f"The nearest cell is at {cell.lat:g}, {cell.lon:g}.")
    cutout = Cutout(cell.row, cell.row + 1, ((cell.col, cell.col + 1),))
    return Cells(cutout, maps.grid.cut(cutout))


def _line(name: str, store: ArrayStore) -> str:
    numbers = (store.arrays[f"{name}_{ending}"].item() for ending in Slopes._fields)
    return (
        ",".join([name, *("" if math.isnan(each) else f"{each:.10g}" for each in numbers)]) + "\n"
    )


class _Counts(NamedTuple):
    fitted: int  # cells with a trend of any field
    sea_years: int  # years of the cells that have any value
    thin_years: int  # those of them that were left out for their coverage


class _Fit:
    """The trends of one shard's cells."""

    def __init__(
        self,
        maps: YearlyMaps,
        steps: list[int],
        cells: Cells,
        settings: TrendSettings,
        observer: Observer,
    ) -> None:
        self._maps, self._steps, self._cells, self._cutout = maps, steps, cells, cells.cutout
        self._settings, self._observer = settings, observer
        self.years = [maps.years[step] for step in steps]
        self._columns = np.array(cells.cutout.columns)
        self._inside = np.frombuffer(cells.chosen.inside, bool).reshape(-1, cells.grid.cols)
        self._counts = _Counts(0, 0, 0)
        self._whole_days = np.array([[max(maps.whole_days(year), 1)] for year in self.years])
        if COVERAGE not in maps.fields:
            self._spanned_days = np.array([[maps.spanned_days(year)] for year in self.years])
            observer.warned(
                f"{maps.name} has no {COVERAGE}, so its years are taken to have no gaps between "
                "the first and the last day of the input. If they had any, compute it again."
            )

    def product(self) -> Product:
        maps, (slope, test) = self._maps, _TESTS[self._settings.method]
        fields = {}
        for name, described in maps.fields.items():
            meaning, units = described.get("long_name", name), described.get("units")
            rate = {"units": "year-1" if units == "1" else f"{units} year-1"} if units else {}
            endings = {
                "trend": {"long_name": f"{slope} trend of: {meaning}", **rate},
                "error": {"long_name": f"half of the 95% interval of {name}_trend", **rate},
                "p": {"long_name": f"two-sided p of the {test} of {name}_trend", "units": "1"},
                "years": {"long_name": f"years on which {name}_trend rests", "units": "1"},
            }
            for ending, attributes in endings.items():
                dtype = "i4" if ending == "years" else maps.real_type
                fields[f"{name}_{ending}"] = Variable((), dtype, attributes)
        first, last = self.years[0], self.years[-1]
        recipe = {**_recipe(self._settings), **self._cells.chosen.recipe}
        recipe.update(years=[first, last], yearly=maps.settings)
        layer = read_provenance(maps.name, maps.attributes).layer
        attributes = {
            **cf_heading(f"Trends of yearly maps, {first} to {last}"),
            "sstclim_product": TREND,
            **provenance(recipe, maps.calendar, layer),
        }
        return on_grid(self._cells.grid, {}, fields, attributes)

    def report(self, resources: Resources, seconds: float) -> report.Report:
        settings = self._settings
        asked = {key: getattr(settings, key) for key in options_of(TrendSettings)}
        as_text = {key: str(asked[key]) for key in ("period", "shard") if asked[key] is not None}
        return {
            "format": report.FORMAT,
            "version": __version__,
            "settings": {**asked, **as_text},
            "shard": str(resources.shard),
            "host": os.uname().nodename,
            "first_year": self.years[0],
            "last_year": self.years[-1],
            "fields": list(self._maps.fields),
            "cells_fitted": self._counts.fitted,
            "cell_years_left_out": self._counts.thin_years,
            "seconds": {"total": seconds},
            "memory_limit_bytes": resources.memory,
            "peak_memory_bytes": peak_resident_bytes(),
        }

    def run(self, put: Callable[..., None], resources: Resources, is_whole: bool) -> None:
        """A shard does not know whether others have a trend, so only a whole job can fail."""
        top, bottom, _ = self._cutout
        height, threads = self._plan(resources)
        bands = [range(row, min(row + height, bottom)) for row in range(top, bottom, height)]

        def fit_band(rows: range) -> _Counts:
            is_thin, sea = self._coverage(rows)
            is_fitted, first_cell = np.zeros_like(sea), (rows.start - top) * len(self._columns)
            for name in self._maps.fields:
                values = self._read(name, rows)
                np.copyto(values, np.nan, where=is_thin)
                slopes = fit_slopes(self._settings.method, np.array(self.years, float), values)
                is_fitted |= slopes.years >= LEAST_YEARS
                for ending, each in slopes._asdict().items():
                    put(f"{name}_{ending}", 0, first_cell, each)
            return _Counts(is_fitted.sum(), sea.sum() * len(self.years), (is_thin & sea).sum())

        totals = np.zeros(3, np.int64)
        for rows, counts in zip(bands, in_order(fit_band, bands, threads, 2 * threads)):
            totals += counts
            self._observer.advanced(rows.stop - top, bottom - top)
        self._counts = _Counts(*totals.tolist())
        self._tell(self._counts, is_whole)

    def _plan(self, resources: Resources) -> tuple[int, int]:
        """Gives the rows of a band and the threads, within the memory budget."""
        maps, years = self._maps, len(self.years)
        cost = ReadingCost.of_all([ReadingCost(), *(source.cost for source in maps.sources)])
        fixed = _WRITER_BYTES + cost.chunk_bytes + cost.index_bytes
        a_row = maps.grid.cols * (_BYTES_A_VALUE * years + _BYTES_A_CELL)
        a_thread = working_bytes(self._settings.method, years)
        room = resources.require(fixed + a_thread + a_row) - fixed
        # A band as high as the chunks of a compressed copy inflates each of them once.
        preferred = max(_VALUES_AT_ONCE // (years * maps.grid.cols), cost.chunk_rows)
        for source in maps.sources:
            source.keep_chunks(room // 4 // len(maps.sources))
        room -= room // 4 if maps.sources else 0
        threads = max(min(resources.threads, room // (a_thread + a_row * preferred)), 1)
        return max(min(preferred, (room // threads - a_thread) // a_row), 1), threads

    def _read(self, name: str, rows: range) -> NDArray[np.float64]:
        """Returns [year][cell]."""
        values = self._maps.read(name, self._steps, rows)
        if len(self._columns) < self._maps.grid.cols:
            values = values.take(self._columns, axis=2)
        if np.isinf(values).any():
            raise InputError(f"{self._maps.name} has an infinite {name}. Compute it again.")
        values = values.astype(np.float64, copy=False)
        if self._inside.size:
            top = self._cutout.top
            values[:, ~self._inside[rows.start - top : rows.stop - top]] = np.nan
        return values.reshape(len(self.years), -1)

    def _coverage(self, rows: range) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Tells which years of each cell are left out, and which cells have any value."""
        if COVERAGE in self._maps.fields:
            days = self._read(COVERAGE, rows)
        else:
            first_field = self._read(next(iter(self._maps.fields)), rows)
            days = np.where(np.isnan(first_field).all(axis=0), np.nan, self._spanned_days)
        is_thin = ~(days / self._whole_days >= self._settings.min_coverage)
        return is_thin, np.asarray((days > 0).any(axis=0))

    def _tell(self, counts: _Counts, is_whole: bool) -> None:
        name, share = self._maps.name, f"{100 * self._settings.min_coverage:g}%"
        if counts.thin_years:
            which = counted(counts.thin_years, "year")
            if self._cutout.cells > 1:
                which = f"{show_share(counts.thin_years, counts.sea_years)} of the cells' years"
            self._observer.told(f"Left out {which}, with values on under {share} of the days.")
        if counts.fitted or not (is_whole or counts.sea_years):
            return
        message = f"{name} has no values in the chosen cells; they may be land. Choose others."
        if counts.sea_years:
            message = (
                f"A trend needs {LEAST_YEARS} years with values on {share} of their days, and no "
                f"chosen cell of {name} has them. Lower --min-coverage, or search more years. If "
                "the input is of one season, name that with `sstclim detect --days`."
            )
        if is_whole and not isinstance(self._settings.level, OneOfAll):
            raise InputError(message)
        self._observer.warned(message)
