"""`extract`: the consumer that writes the chosen cells and days as they are, for use as input."""

from __future__ import annotations

import dataclasses
import os
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sstclim import _native
from sstclim.config.analyses import ExtractSettings
from sstclim.core.areas import states_areas
from sstclim.core.calendars import Calendar
from sstclim.core.errors import InputError
from sstclim.core.files import is_csv
from sstclim.core.outputs import Kind
from sstclim.core.storage import Coding
from sstclim.inputs.netcdf_header import IS_INPUT
from sstclim.inputs.selection import choose_coding
from sstclim.inputs.variables import NOT_MARINE
from sstclim.machine.threads import Team
from sstclim.results.labels import EXTRACT, result_kind
from sstclim.results.product import Product, Variable
from sstclim.sweep.aligned import aligned
from sstclim.sweep.consumer import Batch, Consumer, Sweep
from sstclim.sweep.record import Record
from sstclim.sweep.schedule import Schedule

_DEPTH = {"standard_name": "depth", "long_name": "depth", "units": "m", "positive": "down"}
_AREA = {"standard_name": "cell_area", "long_name": "area of the cell", "units": "km2"}
_TWIN_BYTES_A_DAY = 32


class Extraction(Consumer[ExtractSettings]):
    """It stores values in the smallest type that loses nothing, so that what is computed from the
    result equals what is computed from the input."""

    # Other programs' series have this heading too, so it alone does not make a table ours.
    outputs: ClassVar[dict[str, Kind]] = {
        "output": result_kind("an extract", EXTRACT, b"t,temp", needs_mark=True)
    }
    verb = "extracting"

    def __init__(self, sweep: Sweep[ExtractSettings]) -> None:
        sweep.results.refuse_series_of_maps(sweep.record.grid)
        super().__init__(sweep)
        self._check_output()
        self._type = "f4" if _is_single(self.record) else "f8"
        if not self._is_table and (packing := _packing_of(self.record)):
            self.coding, self._type = packing, "i2"

    @property
    def _is_table(self) -> bool:
        return is_csv(self.settings.output)

    def _check_output(self) -> None:
        """Other results are passed over when an input is listed, but this one is not."""
        output, record, warned = self.settings.output, self.record, self.sweep.observer.warned
        if not output:
            return
        if os.path.exists(output):
            paths = {
                *self.settings.input,
                *(file.path for file, _ in record.input_sources.values()),
            }
            if any(os.path.exists(path) and os.path.samefile(path, output) for path in paths):
                raise InputError(f"{output} is an input, and would be lost. Choose another -o.")
        for folder in filter(os.path.isdir, self.settings.input):
            is_inside = os.path.realpath(output).startswith(os.path.realpath(folder) + os.sep)
            if is_inside and not self._is_table:
                warned(
                    f"{output} lies in the input's folder {folder}, so later runs on that folder "
                    "will read it too. Move it elsewhere."
                )
        if self._is_table and record.archive.calendar is not Calendar.STANDARD:
            warned(
                f"{output} cannot say that its calendar is {record.archive.calendar.value}. "
                "To use the result as input, write it to NAME.nc."
            )

    def _product(self) -> Product:
        record, archive, coding = self.record, self.record.archive, self.coding
        of_what = "area-weighted mean of " if archive.means else ""
        described = record.measured(f"{of_what}{archive.variable}")
        if archive.means:
            described["cell_methods"] = "area: mean"
        if not archive.is_marine:
            described[NOT_MARINE] = "true"
        if coding.shift is not None:
            decoding = next(iter(record.sources.values())).file.layout.decoding
            described.update(scale_factor=decoding.scale, add_offset=decoding.offset)
            described["_FillValue"] = _numbers_of(np.array([coding.missing], "i2"), coding)
        attributes = {**self.attributes(EXTRACT, f"Extract of {archive.variable}"), IS_INPUT: 1}
        product = aligned(record, {"sst": Variable((), self._type, described)}, attributes)
        return _with_depth_and_areas(product, record).compressed(self.settings.compress)

    def open_products(self) -> None:
        labels = "t", self.record.reported_dates
        results = self.sweep.results
        self._maps = results.open_maps_or_series("output", self._product(), labels, {"sst": "temp"})

    def cell_bytes(self, batch_days: int, is_one_band: bool) -> int:
        spare = _TWIN_BYTES_A_DAY if self.settings.backend == "numpy" else 0
        return self.days_at_once(batch_days) * (np.dtype(self._type).itemsize + spare)

    def start(self, schedule: Schedule, team: Team) -> None:
        self._team, self._days_at_once = team, self.days_at_once(schedule.slot_days)
        self._has_value = False

    def begin_band(self, cells: range) -> None:
        self._buffer: NDArray[Any] = np.empty((self._days_at_once, len(cells)), self._type)

    def advance(self, batch: Batch) -> None:
        for days in batch.stretches(len(self._buffer), within=batch.days):
            maps = self._buffer[: len(days)]
            if self.settings.backend != "numpy":
                arguments = batch.for_kernels(days), self.coding.shift or 0, maps
                self._team.finish("compute", _native.copy_maps(self._team.start, *arguments))
            elif self.coding.exact:
                maps[:] = batch.values(days)
            else:
                maps[:] = _numbers_of(batch.samples(days), self.coding)
            self._maps.put("sst", days.start, batch.cells.start, maps)
            if not self._has_value:
                found = (batch.samples_of_day(day).max() > self.coding.missing for day in days)
                self._has_value = any(found)

    def end_band(self) -> None:
        del self._buffer

    def finish(self) -> None:
        # One shard's rows may well be all land.
        if not self._has_value and (self.sweep.resources.shard.count == 1 or self.settings.mean):
            self.sweep.observer.warned(
                "Every value of the extract is missing. Check --region and --mask; the chosen "
                "cells may be all land."
            )

    def summary(self) -> str:
        return f"{super().summary()} of sst"


def _packing_of(record: Record) -> Coding | None:
    """Gives the coding of the files' own numbers, if all share it and CF can describe it."""
    sources = record.sources.values()
    coding = choose_coding("int16", record.archive.units, sources)
    if coding.shift is None or record.selection.padding.longest:
        return None
    decoding = next(iter(sources)).file.layout.decoding
    return coding if decoding.dtype[1:] == "i2" and decoding.scale > 0 else None


def _numbers_of(codes: NDArray[np.int16], coding: Coding) -> NDArray[np.int16]:
    """Under a shift of 1, the missing code wraps round to 32767, which the files then spare."""
    return codes - np.int16(coding.shift or 0)


def _is_single(record: Record) -> bool:
    """Says whether float32 holds every value as it is."""
    kinds = {(id(file.layout), len(steps)): file.layout for file, steps in record.sources.values()}
    return not record.selection.padding.longest and all(
        (layout.decoding.dtype[1:], layout.decoding.scale, layout.decoding.offset) == ("f4", 1, 0)
        and (steps == 1 or layout.daily_stat != "mean")
        for (_, steps), layout in kinds.items()
    )


def _with_depth_and_areas(product: Product, record: Record) -> Product:
    """Adds what a later run would otherwise not know of the cells."""
    field, grid, added = product.variables["sst"], record.grid, {}
    described = dict(field.attributes)
    if not np.isnan(record.archive.depth):
        added["depth"] = Variable((), "f8", _DEPTH, [record.archive.depth])
    if grid.curvilinear and states_areas(grid):
        added["cell_area"] = Variable(field.dims[1:], "f8", _AREA, record.areas)
        described["cell_measures"] = "area: cell_area"
    if added:
        described["coordinates"] = " ".join([*described.get("coordinates", "").split(), *added])
    variables = {**product.variables, **added, "sst": field._replace(attributes=described)}
    return dataclasses.replace(product, variables=variables)
