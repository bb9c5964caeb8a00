"""A baseline in memory: arrays for the Python functions, and one cell's CSV table."""

from __future__ import annotations

import csv
import io
import json
import math
import struct
from collections.abc import Callable

import numpy as np

from sstclim._version import __version__
from sstclim.baseline.destinations import Day, Destination, patch
from sstclim.baseline.fingerprints import recipe
from sstclim.baseline.job import Job
from sstclim.baseline.products import KIND, field_types, format_of
from sstclim.core.errors import InputError, ResourceError, show_bytes
from sstclim.core.grid import Block
from sstclim.core.outputs import Outputs
from sstclim.machine.threads import Target, Team
from sstclim.results.product import stated_labels
from sstclim.results.saved_csv import ABOUT, threshold_heading


class InArrays(Destination):
    """`values` is [field][day][row][column], with the days ascending; any `count` is apart.

    Any `trend` is [row][column].
    """

    def __init__(self, job: Job) -> None:
        self._grid, statistic = job.grid, job.statistic
        self.days = self.owed_days = sorted(job.days)
        reals = 1 + len(statistic.percentiles)
        self.types = field_types(job, "d")
        shape = (len(self.days), job.grid.rows, job.grid.cols)
        self.resident_bytes = struct.calcsize(f"={self.types}") * len(self.days) * job.grid.cells
        try:
            self.values = np.empty((reals, *shape))
            self.count = np.empty(shape, np.int32) if statistic.count else None
            self.trend = np.full(shape[1:], np.nan) if job.trend else None
        except MemoryError:
            raise ResourceError(
                f"The result would take {show_bytes(self.resident_bytes)} of memory. "
                "Ask for fewer days or a region, or write it to a file with the sstclim command."
            ) from None

    def expect(self, blocks: list[Block], team: Team) -> list[tuple[int, ...]]:
        self._team = team
        return [tuple(self.days)] * len(blocks)

    def write(self, block: Block, days: list[Day]) -> None:
        arrays = [*self.values] + ([] if self.count is None else [self.count])
        targets: list[Target] = [
            (b"", array[self.days.index(day)].data, [patch(self._grid, block, data, dtype, 0)])
            for day, fields in days
            for array, data, dtype in zip(arrays, fields, self.types)
        ]
        if self.trend is not None and days:
            slopes = patch(self._grid, block, days[0].fields[-1], "d", 0)
            targets.append((b"", self.trend.data, [slopes]))
        self._team.write(targets)


class InTable(InArrays):
    def __init__(self, job: Job, warn: Callable[[str], None]) -> None:
        self._job, self._path = job, job.settings.output
        if job.grid.cells > 1:
            raise InputError(
                f"{self._path} can hold one cell, and the result has {job.grid.rows} x "
                f"{job.grid.cols}. Write it to NAME.nc, or choose one with --point or --mean."
            )
        if job.shard.count > 1:
            raise InputError(f"Shards cannot share {self._path}. Pass --shard 0/1.")
        if job.settings.compress:
            warn("--compress has no effect on a CSV file; it needs -o FILE.nc.")
        if job.settings.resume:
            warn("--resume has no effect on a CSV file, which is computed again.")
        super().__init__(job)
        self._outputs = Outputs(warn, job.settings.named_inputs)

    def claim(self) -> None:
        self._output = self._outputs.file(self._path, KIND, "--output")

    def close(self, error: BaseException | None) -> None:
        self._outputs.close()

    def finish(self) -> None:
        job, percentiles = self._job, self._job.statistic.percentiles
        names = ["thresh"] if len(percentiles) == 1 else [*map(threshold_heading, percentiles)]
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        if job.statistic.count:
            names.append("count")
        trend = []
        if self.trend is not None:
            names.append("trend")
            trend.append("NA" if math.isnan(slope := self.trend.item()) else repr(slope))
        table.writerow(["doy", "month", "day", "seas", *names, ABOUT])
        # Exact results keep every bit; the others are good to a thousandth.
        digits = "" if job.settings.precision == "exact" else ".9g"
        for at, day in enumerate(self.days):
            values = map(float, self.values[:, at, 0, 0])
            cells = ["NA" if math.isnan(value) else format(value, digits) for value in values]
            count = [] if self.count is None else [int(self.count[at, 0, 0])]
            about = "" if at else json.dumps(self._about())
            table.writerow([day + 1, *job.axis.dates[day], *cells, *count, *trend, about])
        self._output.write(text.getvalue())

    def _about(self) -> dict[str, object]:
        """What a NetCDF file has as attributes. Comment lines would trip R and pandas."""
        job = self._job
        place = {"lat": job.grid.lat[0], "lon": job.grid.lon[0], "depth": job.archive.depth}
        labels = stated_labels(job.archive.layer)
        return {
            "format": format_of(job),
            "version": __version__,
            "units": job.archive.units,
            "calendar": job.archive.calendar.value,
            "rounded": job.input_coding.is_rounded,
            **{name: value for name, value in place.items() if not math.isnan(value)},
            **({"labels": labels} if labels else {}),
            "settings": recipe(job),
        }
