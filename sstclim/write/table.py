"""The CSV output: one cell's baseline, with a row for each day."""

from __future__ import annotations

import csv
import io
import json
import math
import os
from collections.abc import Callable

from sstclim._version import __version__
from sstclim.errors import InputError
from sstclim.model import Block
from sstclim.plan import Job
from sstclim.tables.baseline import ABOUT, threshold_heading
from sstclim.team import Team
from sstclim.write.arrays import ArrayOutput
from sstclim.write.draft import writing
from sstclim.write.identity import FORMAT, is_rounded, not_ours, recipe
from sstclim.write.whole import write_whole


def _is_foreign_table(path: str) -> bool:
    with writing(path), open(path, "rb") as file:
        heading, *rows = file.read(1 << 16).splitlines() or [b""]
    return bool(rows) and ABOUT.encode() not in heading


class TableOutput(ArrayOutput):
    def __init__(self, job: Job, warn: Callable[[str], None]) -> None:
        self._job, self._path = job, job.settings.output
        if job.grid.cells > 1:
            raise InputError(
                f"{self._path} can hold one cell, and the result has {job.grid.rows} x "
                f"{job.grid.cols}. Write it to NAME.nc, or choose one cell with --region."
            )
        if job.shard.count > 1:
            raise InputError(f"Shards cannot share {self._path}. Pass --shard 0/1.")
        if job.settings.compress:
            warn("--compress has no effect on a CSV file; it needs -o FILE.nc.")
        if job.settings.resume:
            warn("--resume has no effect on a CSV file, which is computed again.")
        super().__init__(job)

    def expect(self, blocks: list[Block], team: Team) -> list[tuple[int, ...]]:
        path, index = self._path, self._job.index
        if os.path.isdir(path):
            raise InputError(f"{path} is a folder, where a file must go. Choose another --output.")
        if os.path.exists(path):
            inputs = {file.path for file, _ in index.locate(index.days).values()}
            if any(os.path.exists(each) and os.path.samefile(each, path) for each in inputs):
                raise InputError(f"{path} is an input, and would be lost. Choose another --output.")
            if os.path.isfile(path) and _is_foreign_table(path):
                raise not_ours(path)
        return super().expect(blocks, team)

    def finish(self) -> None:
        job, percentiles = self._job, self._job.statistic.percentiles
        names = ["thresh"] if len(percentiles) == 1 else [*map(threshold_heading, percentiles)]
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        names += ["count"] * job.statistic.count
        table.writerow(["doy", "month", "day", "seas", *names, ABOUT])
        # Exact results keep every bit; the others are good to a thousandth.
        digits = "" if job.settings.precision == "exact" else ".9g"
        for at, day in enumerate(self.days):
            values = map(float, self.values[:, at, 0, 0])
            cells = ["NA" if math.isnan(value) else format(value, digits) for value in values]
            count = [] if self.count is None else [int(self.count[at, 0, 0])]
            about = "" if at else json.dumps(self._about())
            table.writerow([day + 1, *job.axis.dates[day], *cells, *count, about])
        write_whole(self._path, text.getvalue().encode())

    def _about(self) -> dict[str, object]:
        """What a NetCDF file has as attributes. Comment lines would trip R and pandas."""
        job = self._job
        place = {"lat": job.grid.lat[0], "lon": job.grid.lon[0]}
        return {
            "format": FORMAT,
            "version": __version__,
            "units": job.index.units,
            "calendar": job.index.calendar.value,
            "rounded": is_rounded(job),
            **{name: value for name, value in place.items() if not math.isnan(value)},
            "settings": recipe(job),
        }
