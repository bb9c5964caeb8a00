"""`--mean`: an archive of one cell, whose values are the area-weighted means of another's cells.

It stands in for the input, so nothing that reads it needs to know. A day is averaged when it is
first read: a baseline, a shard or a period costs only the days that it needs.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim.config.analyses import SweepSettings
from sstclim.config.settings import CommonSettings, options_of
from sstclim.core.areas import Areas
from sstclim.core.errors import InputError, counted
from sstclim.core.files import Scratch
from sstclim.core.grid import Grid, padded
from sstclim.core.storage import DataFile, Decoding, InMemory, Layout, Source
from sstclim.inputs.archive import Archive
from sstclim.inputs.census import Census
from sstclim.inputs.choosing import Cells, Chosen, digest_of_cells
from sstclim.inputs.padding import Padding
from sstclim.inputs.selection import Expected, Selection, choose_cells, choose_coding
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Team
from sstclim.sweep.consumer import Batch, Consumer, Sweep
from sstclim.sweep.reading import read_into
from sstclim.sweep.record import Record
from sstclim.sweep.results import Results
from sstclim.sweep.schedule import Schedule, plan

_LANES = 32  # kSumLanes of native/simd.h

_Weights = Callable[[range], NDArray[np.float64]]  # of some cells


def averaged(
    archive: Archive, settings: CommonSettings, resources: Resources, observer: Observer
) -> Archive:
    """Gives the archive itself unless the settings ask for the mean of several cells."""
    if not settings.mean or settings.point or archive.grid.cells == 1:
        return archive
    if lacking := archive.grid.lacking_coordinates():
        raise InputError(
            f"--mean weighs cells by their areas, and those of the input are unknown: it lacks "
            f"{lacking}. Give it on a grid, with latitudes and longitudes."
        )
    means = _Means(archive, settings, resources, observer)
    return dataclasses.replace(
        archive,
        grid=_centre_of(means.cells.grid, means.weights),
        sources=means.sources,
        catalog=None,
        census=_CensusOfWhole(archive),
        chosen=_describe_mean(means.cells),
        means=means,
    )


class _Means:
    """Each day's source bears the name of the file that the day comes from, so fingerprints,
    reports and the skipping of bad files are those of the input."""

    def __init__(
        self, whole: Archive, settings: CommonSettings, resources: Resources, observer: Observer
    ) -> None:
        self.whole, self.cells = whole, choose_cells(whole, settings)
        self.weights = _weights_of(self.cells)
        self.sources: dict[int, Source] = {}
        self.bytes_read = 0
        shared = {key: getattr(settings, key) for key in options_of(CommonSettings)}
        self._settings = SweepSettings(**shared)
        self._resources, self._observer, self._first = resources, observer, whole.days[0]
        # The reader refuses infinity, so a day that has not been averaged cannot pass for a gap.
        self._values = np.full(whole.days[-1] - self._first + 1, np.inf)
        self._layout = Layout(whole.variable, (len(self._values), 1, 1), "tyx", Decoding("<f8"))

    def open_days(self, days: list[int]) -> None:
        storage = InMemory(self._values)
        for day, (file, _) in self.whole.locate(days).items():
            series = DataFile(file.path, file.size, file.mtime_ns, self._layout, storage)
            self.sources[day] = Source(series, (day - self._first,))

    def compute(self, days: Collection[int]) -> None:
        new = [day for day in sorted(days) if math.isinf(self._values[day - self._first])]
        if not new:
            return
        # They are numbered anew, so that the days between a baseline's seasons cost nothing.
        sources, numbers = dict(enumerate(self.whole.locate(new).values())), range(len(new))
        archive = dataclasses.replace(self.whole, census=Census())
        box = Cells(self.cells.cutout, self.cells.grid)  # the weights leave out what a mask does
        selection = Selection(
            archive, box, sources, Expected(frozenset(), numbers), (), Padding(0, numbers)
        )
        resources, observer = self._resources, self._observer
        record = Record(selection, numbers, numbers, sources)
        results = Results({}, (), [0], resources, observer)
        sweep = Sweep(self._settings, record, resources, results, Scratch(), observer)
        averaging = _Averaging(sweep, self.weights)
        with observer.phase("take mean"):
            read_into(averaging, plan(averaging))
        self._values[np.subtract(new, self._first)] = averaging.means()
        self.bytes_read += averaging.bytes_read
        observer.told(f"Averaged {counted(len(new), 'day')}; {averaging.backend}")


class _CensusOfWhole(Census):
    """A day is judged by all the input's cells, as it is for a region."""

    def __init__(self, whole: Archive) -> None:
        super().__init__()
        self.has_value, self._whole = whole.census.has_value, whole

    def days_with_values(self, sources: Mapping[int, Source], grid: Grid) -> set[int]:
        whole = self._whole
        return whole.census.days_with_values(whole.locate(sources), whole.grid)


def _weights_of(cells: Cells) -> _Weights:
    """A cell's weight is its area, or 0 if it has no part in the mean."""
    areas, inside = Areas(cells.grid), cells.chosen.inside

    def weights(some: range) -> NDArray[np.float64]:
        own = areas.of(some)
        is_chosen = np.frombuffer(inside, bool)[some.start : some.stop] if inside else True
        return np.where(is_chosen & (own > 0), own, 0.0)

    return weights


def _centre_of(grid: Grid, weights: _Weights) -> Grid:
    """Gives one cell with the area of all, at their mean latitude and longitude."""
    lat, lon = (np.nan_to_num(np.asarray(each, np.float64)) for each in (grid.lat, grid.lon))
    if grid.curvilinear:
        of_lat = of_lon = weights(range(grid.cells))
    else:
        of_lat, of_lon = np.zeros(grid.rows), np.zeros(grid.cols)
        for rows in grid.bands():
            band = weights(range(rows.start * grid.cols, rows.stop * grid.cols))
            of_lat[rows.start : rows.stop] = band.reshape(-1, grid.cols).sum(1)
            of_lon += band.reshape(-1, grid.cols).sum(0)
    total = float(of_lat.sum())
    if not total:
        raise InputError(
            "--mean weighs cells by their areas, and those of the input are unknown. Give it on "
            "a grid, with latitudes and longitudes."
        )
    direction = np.sum(of_lon * np.exp(1j * np.radians(lon))) / total
    middle = math.degrees(np.angle(direction)) if abs(direction) > 1e-4 else 0.0  # of a whole ring
    if lon[of_lon > 0].min() >= 0:
        middle = round(middle, 4) % 360
    lats, lons = [round(float(np.sum(of_lat * lat)) / total, 4) + 0.0], [round(middle, 4) + 0.0]
    return Grid(1, 1, lats, lons, measure=functools.partial(np.full, (1, 1), total))


def _describe_mean(cells: Cells) -> Chosen:
    chosen, grid = cells.chosen, cells.grid
    recipe = {**chosen.recipe, "mean": True}
    if "chosen_cells" not in recipe:
        recipe["chosen_cells"] = digest_of_cells(grid, b"")
    of_what = chosen.description or grid.description
    return Chosen(b"", recipe, f"the mean of {of_what}", chosen.warnings)


class _Averaging(Consumer[Any]):
    """A day has a sum for each of some lanes, and cell i always goes into lane i % _LANES. Bands
    come in the order of their cells, so each sum is the same however they were cut."""

    def __init__(self, sweep: Sweep[Any], weights: _Weights) -> None:
        super().__init__(sweep)
        self._weights = weights
        self._sums = np.full((len(self.record.days), 2, _LANES), 0.0)  # of values, and of weights
        self._decoding = 0.0, 1.0, 0.0
        sources = self.record.sources.values()
        packed = choose_coding("int16", self.record.archive.units, sources)
        if packed.shift is not None:
            # The files' own numbers are read faster, and are decoded just as the reader would.
            decoding = next(iter(sources)).file.layout.decoding
            shift = math.copysign(1, decoding.scale) * packed.shift
            self.coding, self._decoding = packed, (shift, packed.scale, decoding.offset)

    def cell_bytes(self, batch_days: int, is_one_band: bool) -> int:
        return 40  # a weight, and the temporaries that make it

    def start(self, schedule: Schedule, team: Team) -> None:
        self._team = team

    def begin_band(self, cells: range) -> None:
        self._band = np.zeros(padded(len(cells)))
        self._band[: len(cells)] = self._weights(cells)

    def advance(self, batch: Batch) -> None:
        days, turn = slice(batch.days.start, batch.days.stop), batch.cells.start % _LANES
        sums = np.roll(self._sums[days], -turn, axis=2)
        arguments = batch.slot, batch.slot_days, self._band.data, sums.data
        team = self._team
        team.finish("compute", team.start.weigh(self.coding.exact, self._decoding, *arguments))
        self._sums[days] = np.roll(sums, turn, axis=2)

    def means(self) -> NDArray[np.float64]:
        values, weights = np.cumsum(self._sums, axis=2)[:, :, -1].T  # which adds in a fixed order
        return np.asarray(values / np.where(weights > 0, weights, np.nan))
