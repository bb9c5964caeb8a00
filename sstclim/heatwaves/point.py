"""One cell's days, with its baseline and its events, for a picture."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.config.analyses import DetectSettings
from sstclim.config.values import Shard
from sstclim.core.calendars import Date
from sstclim.core.cells import nearest_cell
from sstclim.core.errors import InputError
from sstclim.heatwaves.engines import events_of, judge_days
from sstclim.heatwaves.gaps import gap_warnings
from sstclim.heatwaves.search import Search, SpotChecks
from sstclim.inputs.archive import Archive, open_archive
from sstclim.machine.progress import Warner
from sstclim.machine.resources import discover
from sstclim.results.saved_baseline import SavedClimatology
from sstclim.sweep.consumer import Batch
from sstclim.sweep.run import run_sweep


class PointHistory(NamedTuple):
    """Every day from the input's first to its last. Missing values are NaN."""

    dates: list[Date]
    lat: float
    lon: float
    units: str
    temp: NDArray[np.float64]
    seas: NDArray[np.float64]
    thresh: NDArray[np.float64]
    category: NDArray[np.int8]  # 0 outside events; with a fixed threshold, 1 inside them
    cold: bool
    is_fixed: bool
    recipe: dict[str, Any] | None = None  # of the baseline
    is_marine: bool = True


class _OneCell(Search[DetectSettings]):
    needs_whole_record = True

    def advance(self, batch: Batch) -> None:
        record = self.record
        lat, lon = float(record.grid.lat[0]), float(record.grid.lon[0])
        band = self.load_band(batch.cells, 1)
        if not band.sea[0]:
            raise InputError(
                f"The cell at {lat:g}, {lon:g} has no baseline; it may be land. Choose another."
            )
        checks = SpotChecks(self)
        checks.look(band, batch)
        for doubt in checks.warnings():
            self.sweep.observer.warned(doubt)

        temp, (seas, thresh) = batch.values_of_cell(0), self.baseline_of_cell(band, 0)
        searched = ~np.isnan(seas + thresh)
        missing = int(np.count_nonzero(searched & np.isnan(temp)))
        for doubt in gap_warnings(missing, int(np.count_nonzero(searched)), self):
            self.sweep.observer.warned(doubt)
        days = judge_days(temp, seas, thresh, self.rule)
        category = np.where(events_of(days, self.rule)[1], np.maximum(days.category, 1), np.int8(0))
        units, cold = record.archive.units, self.settings.cold
        self.history = PointHistory(
            record.dates,
            lat,
            lon,
            units,
            temp,
            seas,
            thresh,
            category,
            cold,
            self.rule.is_fixed,
            self.thresholds.recipe,
            record.archive.is_marine,
        )


def history(
    settings: DetectSettings, held: SavedClimatology | None = None, array: Archive | None = None
) -> PointHistory:
    """Follows the cell of `--point`, or the `--mean`. An input of one cell needs neither.

    `held` and `array` are a baseline and an input that are in memory.
    """
    Search.check(settings)
    resources = dataclasses.replace(discover(settings), shard=Shard(0, 1))
    with Warner() as warner, array or open_archive(settings, resources) as archive:
        if settings.point or not settings.mean:
            # A picture says where its cell is, so it may be of the nearest to a point outside.
            cell = nearest_cell("The input", archive.grid, settings.point, may_lie_outside=True)
            point = (cell.lat, cell.lon) if archive.grid.cells > 1 else None
            settings = dataclasses.replace(settings, point=point, region=None)
        settings = dataclasses.replace(settings, report=None)
        opened = contextlib.nullcontext(archive)
        found = run_sweep(_OneCell, settings, lambda: opened, resources, warner, held=held).consumer
    assert found is not None
    return found.history
