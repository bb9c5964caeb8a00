"""A baseline's mean and threshold for a sweep's cells: which percentile serves, where the maps lie,
and how they are computed if none are saved."""

from __future__ import annotations

import dataclasses
import itertools
import math
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.baseline.destinations import Day, Destination, patch
from sstclim.baseline.fingerprints import recipe
from sstclim.baseline.job import REST_ON_OTHERS, Job, make_job
from sstclim.baseline.run import compute
from sstclim.baseline.year_sets import SetBaselines, sets_by_year
from sstclim.config.analyses import ThresholdSettings
from sstclim.config.values import Shard
from sstclim.core.calendars import ANY_CALENDARS_DAYS, AROUND_LEAP_DAY, LEAP_DAY, MonthDay
from sstclim.core.errors import InputError, ResourceError
from sstclim.core.files import read_array, write_array, writing
from sstclim.core.grid import Block
from sstclim.core.storage import CELSIUS
from sstclim.core.trends import origin_of
from sstclim.engines.backends import start_backend
from sstclim.inputs.selection import choose_coding, for_padding
from sstclim.inputs.units import KELVIN_SIZES
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Target, Team, allocate
from sstclim.results.product import show_baseline
from sstclim.sweep.consumer import Consumer, Sweep
from sstclim.sweep.holding import hold
from sstclim.sweep.record import Record
from sstclim.sweep.schedule import least_bytes

# Of the free memory. Whatever fills the maps, and then the search, need the rest.
_RESIDENT_SHARE = 1 / 3


@dataclass(frozen=True)
class Maps:
    """[field][row][cell]: the fields are mean and threshold, and a row is a day of the year."""

    dtype: np.dtype[Any]
    offsets: NDArray[np.int64]  # [field][row], of the first cell
    array: NDArray[Any] | None  # if None, they are in the file
    descriptor: int
    name: str

    @property
    def resident_bytes(self) -> int:
        return 0 if self.array is None else self.array.nbytes

    def put(self, field: int, row: int, first_cell: int, values: NDArray[Any]) -> None:
        if self.array is not None:
            self.array[field, row, first_cell : first_cell + len(values)] = values
            return
        offset = int(self.offsets[field, row]) + first_cell * self.dtype.itemsize
        with writing(self.name):
            write_array(self.descriptor, values.astype(self.dtype), offset)

    def get(self, field: int, row: int, cells: range) -> NDArray[Any]:
        if self.array is not None:
            return np.asarray(self.array[field, row, cells.start : cells.stop])
        values = np.empty(len(cells), self.dtype)
        offset = int(self.offsets[field, row]) + cells.start * self.dtype.itemsize
        with writing(self.name):
            read_array(self.descriptor, values, offset)
        return values

    def load(self, cells: range, threads: int) -> NDArray[Any]:
        if self.array is not None:
            return np.ascontiguousarray(self.array[:, :, cells.start : cells.stop])
        band = _allocate((*self.offsets.shape, len(cells)), self.dtype)
        offsets = (self.offsets + cells.start * self.dtype.itemsize).ravel().tolist()
        maps = band.reshape(-1, len(cells))
        try:
            with ThreadPoolExecutor(threads) as readers:
                list(readers.map(read_array, [self.descriptor] * len(maps), maps, offsets))
        except OSError as error:
            raise ResourceError(f"Cannot read {self.name}: {error.strerror}. Run again.") from None
        return band


@dataclass(frozen=True)
class SetMaps:
    """The maps of every set of base years, one after another. They exist only for a few cells."""

    baselines: SetBaselines
    set_of_year: dict[int, int]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.baselines.dtype

    def rows_in(self, year: int) -> dict[MonthDay, int]:
        number, dates = self.set_of_year[year], self.baselines.dates
        rows = enumerate(dates, number * len(dates))
        return {day: row for row, day in rows if day in self.baselines.dates_of[number]}

    def load(self, cells: range, threads: int) -> NDArray[Any]:
        return self.baselines.maps


class Slopes(NamedTuple):
    """At the time t, a detrended baseline is its maps plus `slopes * (t - origin)`."""

    origin: float
    slopes: NDArray[np.float64]  # by cell


@dataclass(frozen=True)
class Thresholds:
    name: str  # for messages
    days: Sequence[MonthDay]  # of the rows
    maps: Maps | SetMaps
    percentile: float | None
    precision: str | None  # None if another program made it
    rounded: bool | None  # whether its samples were; None if it does not say
    recipe: dict[str, Any] | None
    identity: object = None  # tells it from another baseline of the same recipe
    trend: Slopes | None = None

    def rows_in(self, year: int) -> dict[MonthDay, int]:
        """Gives each day's row of the maps. A fixed threshold has one row for all."""
        if isinstance(self.maps, SetMaps):
            return self.maps.rows_in(year)
        if self.maps.offsets.shape[1] == 1:
            return dict.fromkeys(self.days, 0)
        return {day: row for row, day in enumerate(self.days)}


def empty_maps(rows: int, single: bool, sweep: Sweep[Any], resources: Resources) -> Maps:
    """They lie in memory only if the steps that follow can spare it."""
    cells, dtype = sweep.record.grid.cells, np.dtype("f4" if single else "f8")
    offsets = np.arange(2 * rows).reshape(2, rows) * cells * dtype.itemsize
    spare_bytes = resources.room() - resources.later_bytes
    if 2 * rows * cells * dtype.itemsize <= _RESIDENT_SHARE * spare_bytes:
        return Maps(dtype, offsets, _allocate((2, rows, cells), dtype), -1, "memory")
    return Maps(dtype, offsets, None, sweep.scratch.descriptor(), sweep.scratch.name)


def _allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(allocate(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def fixed_thresholds(value: float, record: Record) -> Thresholds:
    """Both the mean and the threshold are `value`, in every cell and on every day."""
    if record.archive.units == CELSIUS and value >= KELVIN_SIZES[0]:
        raise InputError(
            f"--threshold {value:g} looks like kelvin, and the input is read in °C. "
            f"Give it as {value - 273.15:g}."
        )
    array = np.broadcast_to(value, (2, 1, record.grid.cells))
    maps = Maps(array.dtype, np.zeros((2, 1), np.int64), array, -1, "memory")
    days = sorted(ANY_CALENDARS_DAYS)
    return Thresholds(f"the threshold of {value:g}", days, maps, None, None, False, None)


def compute_thresholds(consumer: Consumer[Any]) -> Thresholds:
    """Computes a baseline with the numbers that `run` would have saved."""
    sweep = consumer.sweep
    selection, observer = sweep.record.selection, sweep.observer
    percentile = choose_percentile(sweep.settings)
    settings = dataclasses.replace(sweep.settings.baseline, percentile=(percentile,))
    resources = dataclasses.replace(sweep.resources, shard=Shard(0, 1))  # all days, of our cells
    resources = resources.before(least_bytes(consumer))
    backend, start = start_backend(settings, resources), time.perf_counter()
    job = make_job(selection.archive, settings, resources.shard, selection.bad, selection.cells)
    maps = _InMaps(job, sweep, resources)
    backend.result()  # a device that is asked for and lacking is reported before the long read
    held = hold(consumer, job.input_coding, maps.resident_bytes)
    job = dataclasses.replace(job, selection=dataclasses.replace(job.selection, held=held))
    outcome = compute(job, resources, backend, maps, _WithoutPlan(observer), start)
    # The sweep tells of the absent days within the record.
    record = sweep.record
    if not all(record.first <= date <= record.last for date in job.selection.absent):
        for message in job.selection.absence_warnings(REST_ON_OTHERS):
            observer.warned(message)
    for message in (*job.empty_year_warnings(), *outcome.warnings):
        observer.warned(message)
    if unlike := departures(recipe(job)):
        observer.warned(f"The baseline has {unlike}, so events differ from those of Hobday's.")
    return Thresholds(
        f"the baseline of {job.years[0]}-{job.years[1]}",
        maps.dates,
        maps.maps,
        percentile,
        settings.precision,
        rounded=job.input_coding.is_rounded,
        recipe=recipe(job),
        trend=_slopes_of(outcome.plan.job),
    )


def _slopes_of(job: Job) -> Slopes | None:
    if not job.trend:
        return None
    assert job.trend.slopes is not None
    return Slopes(origin_of(job.years), job.trend.slopes.ravel())


def thresholds_of_year_sets(consumer: Consumer[ThresholdSettings]) -> Thresholds:
    """Has the sweep compute them as it goes."""
    sweep, record, asked = consumer.sweep, consumer.record, consumer.settings
    percentile, by_year = choose_percentile(asked), sets_by_year(asked, record)
    sets = list(dict.fromkeys(by_year.values()))
    settings = dataclasses.replace(asked.baseline, percentile=(percentile,))
    consumer.backend = start_backend(settings, sweep.resources).result()
    consumer.preparer = baselines = SetBaselines(settings, sets, record, consumer.backend)
    made_with = recipe(baselines.job)
    if asked.moving:
        years = [sets[0].span[0], sets[-1].span[-1]]
        made_with.update(years=years, moving=asked.moving, centred=asked.centred)
    else:
        made_with.update(leave_one_out=True)
    if unlike := departures(made_with):
        sweep.observer.warned(
            f"The baseline has {unlike}, so events differ from those of Hobday's."
        )
    dates_of = dict(zip(sets, baselines.dates_of))
    if unjudged := [year for year, its in by_year.items() if not dates_of[its]]:
        sweep.observer.warned(
            f"No day of {', '.join(map(str, unjudged))} has a baseline, because its base years "
            "lack too many days. Add those, or raise --moving."
        )
    coding = choose_coding(settings.precision, record.archive.units, record.input_sources.values())
    if asked.max_pad:
        coding = for_padding(coding, record.archive.units)
    return Thresholds(
        f"the {show_baseline(made_with)}",
        baselines.dates,
        SetMaps(baselines, {year: sets.index(its) for year, its in by_year.items()}),
        percentile,
        settings.precision,
        rounded=coding.is_rounded,
        recipe=made_with,
    )


class _InMaps(Destination):
    def __init__(self, job: Job, sweep: Sweep[ThresholdSettings], resources: Resources) -> None:
        self._grid, self.owed_days = job.grid, sorted(job.days)
        self.dates = [job.axis.dates[day] for day in self.owed_days]
        neighbours = set(self.dates).intersection((*AROUND_LEAP_DAY, LEAP_DAY))
        if neighbours == set(AROUND_LEAP_DAY) and LEAP_DAY in sweep.record.days_of_year:
            self.dates.append(LEAP_DAY)
        single = job.settings.precision != "exact"
        self.types = "ff" if single else "dd"
        self.maps = empty_maps(len(self.dates), single, sweep, resources)
        self.resident_bytes = self.maps.resident_bytes

    def expect(self, blocks: list[Block], team: Team) -> list[tuple[int, ...]]:
        self._team = team
        return [tuple(self.owed_days)] * len(blocks)

    def write(self, block: Block, days: list[Day]) -> None:
        maps = self.maps
        to = maps.descriptor if maps.array is None else maps.array.data
        targets: list[Target] = [
            (
                os.fsencode(maps.name),
                to,
                [patch(self._grid, block, data, self.types[0], int(start))],
            )
            for day, fields in days
            for data, start in zip(fields, maps.offsets[:, self.owed_days.index(day)])
        ]
        self._team.write(targets)

    def finish(self) -> None:
        """A leap day that was not computed is the mean of its neighbours, as for a saved one."""
        if len(self.dates) == len(self.owed_days):
            return
        neighbours, cols = [self.dates.index(day) for day in AROUND_LEAP_DAY], self._grid.cols
        for field, rows in itertools.product((0, 1), self._grid.bands()):
            cells = range(rows.start * cols, rows.stop * cols)
            before, after = (self.maps.get(field, row, cells) for row in neighbours)
            mean = (before.astype(float) + after) / 2
            self.maps.put(field, len(self.owed_days), cells.start, mean)


class _WithoutPlan(Observer):
    """Hands on a baseline's warnings and progress. The sweep says what is being done."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer

    def warned(self, message: str) -> None:
        self._observer.warned(message)

    def advanced(self, done: int, total: int) -> None:
        self._observer.advanced(done, total)


def choose_percentile(
    settings: ThresholdSettings, held: Sequence[float] | None = None, holder: str = ""
) -> float:
    """Of those asked for and those `held`, returns the one on the events' side of the median."""
    usual, side = (10.0, "below") if settings.cold else (90.0, "above")
    kind = "Cold spells" if settings.cold else "Heatwaves"

    def on_side(percentiles: Sequence[float]) -> list[float]:
        return [each for each in percentiles if (each < 50 if settings.cold else each > 50)]

    choices = on_side(settings.percentile or held or [usual])
    if not choices:
        cold = "leave out --cold" if settings.cold else "pass --cold"
        if settings.percentile:
            found, way_out = f"not {_listed(settings.percentile)}", "Pass"
        else:
            found, way_out = f"but {holder} holds only {_listed(held or ())}", "Compute one with"
        other_way = "" if set(settings.percentile or held or ()) == {50} else f", or {cold}"
        raise InputError(
            f"{kind} need a percentile {side} 50, {found}. "
            f"{way_out} --percentile {usual:g}{other_way}."
        )
    if len(choices) > 1 and (settings.percentile or usual not in choices):
        raise InputError(
            f"{kind} need one threshold, and {holder or 'the settings'} could give the "
            f"percentiles {_listed(choices)}. Choose one with --percentile."
        )
    chosen = usual if usual in choices else choices[0]
    if held and chosen not in held:
        raise InputError(
            f"{holder} has no percentile {chosen:g}, only {_listed(held)}. "
            "Choose one of those, or compute it again."
        )
    return chosen


def show_extent(record: Record) -> str:
    """Says which days are asked for. It reads on from "the"."""
    first, last = record.period_dates
    what = "input" if record.period == record.input_days else "chosen period"
    return f"{what} runs from {first} to {last}"


def _listed(percentiles: Sequence[float]) -> str:
    return ", ".join(f"{each:g}" for each in percentiles)


def departures(made_with: dict[str, Any]) -> str:
    """Says how a baseline differs from Hobday's, in words; empty if it does not."""
    hobday = {"preset": "hobday", "window": 11, "method": "linear", "smooth": 31}
    return ", ".join(
        f"{key} {made_with.get(key)}" for key in hobday if made_with.get(key) != hobday[key]
    )
