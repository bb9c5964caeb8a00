"""What every consumer shares that sets days against a baseline.

That is the thresholds, the rule for an event, and spot checks that the baseline fits the input.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sstclim.config.analyses import ThresholdSettings
from sstclim.core.calendars import NEW_YEAR, MonthDay, is_in_season, show_season
from sstclim.core.errors import InputError, counted
from sstclim.core.files import LIBRARY_LOCK
from sstclim.core.grid import consecutive_runs
from sstclim.core.storage import CELSIUS, Coding
from sstclim.core.trends import show_trend, years_since
from sstclim.heatwaves.thresholds import (
    SetMaps,
    Thresholds,
    choose_percentile,
    compute_thresholds,
    fixed_thresholds,
    show_extent,
    thresholds_of_year_sets,
)
from sstclim.inputs.selection import STEP, choose_coding, for_padding
from sstclim.machine.threads import in_order
from sstclim.sweep.consumer import Batch, Consumer, Sweep, decode
from sstclim.sweep.record import Reach

if TYPE_CHECKING:
    from sstclim.results.saved_baseline import SavedClimatology

_TIE, _EXACT_TIE = 1e-5, 1e-9
_FLOAT32_SPACING = 2.0**-23  # wider than the tie only beyond 83, where no temperature is


SettingsType = TypeVar("SettingsType", bound=ThresholdSettings)

_CELLS_AT_ONCE = 2048
_LOOKS = 12
# A threshold is that of ice if it is at or below freezing, and stays put for some days.
_FREEZING = 0.01  # °C, of fresh water and with room for packing
_STEADY_ROWS = 2  # on either side
_MOST_ICY_CELLS = 20_000  # of a band, on one day
_MOST_SHIFT = 0.0099  # °C; 0.01 is a true step in most products


class Rule(NamedTuple):
    """What makes an event. native/heatwaves/screen.h has the same fields."""

    sign: float  # -1 for cold spells
    tie: float
    relative_tie: float
    min_duration: int
    max_gap: int
    is_fixed: bool = False  # the threshold is one temperature, so every category is 0

    @property
    def undecided_days(self) -> int:
        """How long a day may wait to learn whether it is in an event."""
        return self.min_duration + self.max_gap


class Band(NamedTuple):
    """Consecutive cells, with their baseline as [row][cell]."""

    cells: range
    seas: NDArray[Any]
    thresh: NDArray[Any]
    sea: NDArray[np.bool_]  # the cells that have a baseline


class Search(Consumer[SettingsType]):
    """`held` is a baseline in memory, which stands in for the saved one that the settings name."""

    verb = "searching"
    absent_days_are = "A missing day counts as equal to the mean."

    @classmethod
    def check(cls, settings: SettingsType) -> None:
        _check_year_sets(settings)
        if settings.threshold is not None:
            return
        if not (settings.climatology or settings.years or settings.moving):
            raise InputError(
                "Events need a baseline. Name a saved one with --climatology, or have one computed "
                "with --years, such as --years 1991-2020. Or fix a temperature with --threshold."
            )
        choose_percentile(settings)

    @classmethod
    def reach(cls, settings: SettingsType) -> Reach:
        """A day in a gap between two runs waits for the whole gap and the run beyond it."""
        if settings.has_year_sets:
            return Reach(sys.maxsize, sys.maxsize)
        days = settings.max_gap + settings.min_duration - 1
        return Reach(days, days)

    def __init__(self, sweep: Sweep[SettingsType], held: SavedClimatology | None = None) -> None:
        super().__init__(sweep)
        settings = self.settings
        self.thresholds = thresholds = _thresholds(self, held)
        self.identity = thresholds.identity
        self.precision = thresholds.precision or settings.precision or "int16"
        self.real_type = "f8" if "exact" in (self.precision, settings.precision) else "f4"
        noun = "cold spell" if settings.cold else "heatwave"
        self.kind = f"marine {noun}" if self.record.archive.is_marine else noun
        self.coding = self._coding()
        single, is_fixed = thresholds.maps.dtype.itemsize == 4, settings.threshold is not None
        # A stored 28.1 differs a little from a typed one, whatever the precision.
        is_exact = self.precision == "exact" and not (single or is_fixed)
        self.rule = Rule(
            sign=-1.0 if settings.cold else 1.0,
            tie=_EXACT_TIE if is_exact else _TIE,
            relative_tie=_FLOAT32_SPACING if single else 0.0,
            min_duration=settings.min_duration,
            max_gap=settings.max_gap,
            is_fixed=is_fixed,
        )
        # Each day's row of the thresholds; -1 for a day that has none, and is left out.
        days = self.record.days_of_year
        wanted = set(filter(self._is_wanted, set(days)))
        self.rows = np.array(list(self._rows_of_days(wanted)), np.int32)
        if not wanted:
            raise InputError(
                f"The {show_extent(self.record)}, and has no day of --days {self._season}. "
                "Choose other days."
            )
        if left_out := [at for at in np.flatnonzero(self.rows < 0).tolist() if days[at] in wanted]:
            sweep.observer.warned(self._left_out(left_out))

    def _rows_of_days(self, wanted: set[MonthDay]) -> Iterator[int]:
        year = self.record.first.year
        row_of = self.thresholds.rows_in(year)
        for at, day in enumerate(self.record.days_of_year):
            if at and day == NEW_YEAR:
                year += 1
                row_of = self.thresholds.rows_in(year)
            yield row_of.get(day, -1) if day in wanted else -1

    def _is_wanted(self, day: MonthDay) -> bool:
        return not self.record.season or is_in_season(day, *self.record.season)

    @property
    def _season(self) -> str:
        """It is empty unless the settings name one."""
        return "..".join(map(str, self.record.season or ()))

    def _left_out(self, places: list[int]) -> str:
        """Where only some years' baselines lack these days of the year, it names those years."""
        record, name, count = self.record, self.thresholds.name, len(places)
        days, calendar = record.days_of_year, record.archive.calendar
        dates, when = {days[at] for at in places}, ""
        if count < sum(day in dates for day in days):
            years = sorted({calendar.date(record.days[at]).year for at in places})
            runs = consecutive_runs(years)
            shown = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
            when = f" in {', '.join(shown)}"
        if self.settings.climatology:
            way_out = "To search them too, compute a climatology that has those days."
        else:
            way_out = (
                "A day has one if the base years have values on all the days around it; "
                "a lower --smooth or --window needs fewer."
            )
        return (
            f"Left out {counted(count, 'day')}{when} for which {name} has "
            f"no threshold: {show_season(dates, calendar)}. {way_out}"
        )

    def _coding(self) -> Coding:
        """Rounding only one side would turn a constant cell into one endless event."""
        if self.thresholds.rounded:
            return Coding(exact=False, scale=STEP)
        record = self.record
        coding = choose_coding(self.precision, record.archive.units, record.input_sources.values())
        if self.thresholds.rounded is not None and coding.shift is None:
            return Coding(exact=True)
        return for_padding(coding, record.archive.units) if self.settings.max_pad else coding

    def recipe(self) -> dict[str, Any]:
        chosen = {"days": self._season or None, "threshold": self.settings.threshold}
        return {
            **super().recipe(),
            **{key: each for key, each in chosen.items() if each is not None},
            **({} if self.record.archive.is_marine else {"marine": False}),
            "cold": self.settings.cold,
            "min_duration": self.settings.min_duration,
            "max_gap": self.settings.max_gap,
            "percentile": self.thresholds.percentile,
            "precision": self.precision,
            "baseline": self.thresholds.recipe,
        }

    def details(self) -> str:
        thresholds = self.thresholds
        season = f", on {self._season}" if self._season else ""
        if self.rule.is_fixed:
            return f"{season}, against {thresholds.name}"
        level = "the threshold" if thresholds.percentile is None else f"P{thresholds.percentile:g}"
        years = (thresholds.recipe or {}).get("years") if self.settings.climatology else None
        trend = show_trend(thresholds.recipe)
        period = f" (base period {'-'.join(map(str, years))}{trend})" if years else trend
        return f"{season}, against {level} of {thresholds.name}{period}"

    def cell_bytes(self, batch_days: int, is_one_band: bool) -> int:
        """Maps that are in memory serve a band of all cells as they are. Else it needs a copy."""
        maps = self.thresholds.maps
        if isinstance(maps, SetMaps):  # their preparer counts them
            return 0
        if is_one_band and maps.array is not None and not self.rule.is_fixed:
            return 0
        return maps.offsets.size * maps.dtype.itemsize

    def load_band(self, cells: range, threads: int) -> Band:
        seas, thresh = self.thresholds.maps.load(cells, threads)
        inside = self.record.selection.cells.chosen.inside[cells.start : cells.stop]
        if inside:  # a saved baseline may reach beyond the mask
            np.copyto(thresh, np.nan, where=~np.frombuffer(inside, bool))

        if trend := self.thresholds.trend:
            np.copyto(thresh, np.nan, where=np.isnan(trend.slopes[cells.start : cells.stop]))

        def find_sea(first: int) -> NDArray[np.bool_]:
            means, thresholds = (each[:, first : first + _CELLS_AT_ONCE] for each in (seas, thresh))
            if self.settings.climatology:  # another program's may have a threshold without a mean
                np.copyto(thresholds, np.nan, where=np.isnan(means))
            return np.asarray(~np.isnan(np.fmax.reduce(thresholds)))

        pieces = in_order(find_sea, range(0, len(cells), _CELLS_AT_ONCE), threads, 2 * threads)
        return Band(cells, seas, thresh, np.concatenate(list(pieces)))

    def trend_of(self, band: Band, days: range) -> tuple[NDArray[np.float64], ...]:
        """Gives each cell's slope and each day's time, whose products the baseline gains.

        Without a trend it gives neither.
        """
        trend = self.thresholds.trend
        if not trend:
            return ()
        return trend.slopes[band.cells.start : band.cells.stop], self._times[days.start : days.stop]

    @functools.cached_property
    def _times(self) -> NDArray[np.float64]:
        trend, record = self.thresholds.trend, self.record
        assert trend
        return np.array(years_since(trend.origin, record.archive.calendar, record.days))

    def longest_stretch(self) -> int:
        """Counts the most days in a row of which none is left out."""
        edges = np.flatnonzero(np.diff(self.rows >= 0, prepend=False, append=False))
        return int((edges[1::2] - edges[::2]).max(initial=0))

    def searched_days(self) -> NDArray[np.int64]:
        """Counts the days of each year that are not left out."""
        years = self.record.year_of_day[self.rows >= 0]
        return np.bincount(years, minlength=len(self.record.years))

    def days_in_whole_year(self, year: int) -> int:
        """Counts the days that would be searched if the input had all of a year."""
        searched = set(filter(self._is_wanted, self.thresholds.days))
        return sum(day in searched for day in self.record.whole_year(year))

    def baseline_of_cell(self, band: Band, cell: int) -> list[NDArray[np.float64]]:
        """Returns the mean and the threshold on every day of the record."""
        at = cell - band.cells.start
        fields = (field[:, at].astype(np.float64) for field in (band.seas, band.thresh))
        daily = [np.where(self.rows < 0, np.nan, field[self.rows]) for field in fields]
        if trend := self.trend_of(band, range(len(self.rows))):
            slopes, times = trend
            return [each + slopes[at] * times for each in daily]
        return daily


def _check_year_sets(settings: ThresholdSettings) -> None:
    moving, years = settings.moving, settings.years
    if settings.centred and not moving:
        raise InputError("--centred is for a moving baseline. Add --moving, such as --moving 31.")
    if not settings.has_year_sets:
        return
    own = "--moving" if moving else "--leave-one-out"
    rivals = {
        "--climatology": settings.climatology,
        "--threshold": settings.threshold is not None,
        "--detrend": settings.detrend,
        "--years": moving and years,
        "--leave-one-out": moving and settings.leave_one_out,
    }
    for rival in (name for name, is_given in rivals.items() if is_given):
        raise InputError(f"{own} and {rival} each choose the baseline. Drop one of the two.")
    if moving and settings.centred and moving % 2 == 0:
        raise InputError(
            f"--centred needs as many years before as after. Pass --moving {moving + 1}."
        )
    if not moving and (not years or years[0] == years[1]):
        raise InputError(
            "--leave-one-out needs two base years or more. Name them, as in --years 1991-2020."
        )


def _thresholds(search: Search[Any], held: SavedClimatology | None) -> Thresholds:
    sweep = search.sweep
    if sweep.settings.threshold is not None:
        return fixed_thresholds(sweep.settings.threshold, search.record)
    if sweep.settings.has_year_sets:
        return thresholds_of_year_sets(search)
    if not sweep.settings.climatology:
        return compute_thresholds(search)
    # Only this needs the NetCDF library, which is slow to import.
    from sstclim.heatwaves.saved_thresholds import saved_thresholds
    from sstclim.results.kinds import path_to_layer
    from sstclim.results.saved_baseline import open_climatology

    layer, path = search.record.archive.layer, sweep.settings.climatology
    with (
        LIBRARY_LOCK,
        held.serving(layer) if held else open_climatology(path_to_layer(path, layer)) as saved,
    ):
        return saved_thresholds(saved, search)


class SpotChecks:
    """Judges on a few days whether the baseline fits the input. All would cost too much."""

    def __init__(self, search: Search[Any]) -> None:
        self._search, record = search, search.record
        searched = np.flatnonzero(search.rows >= 0)
        self._days = sorted({int(searched[at]) for at in _through_the_seasons(len(searched))})
        self._waiting: int | None = None  # the chosen day for which a later one must stand in
        self._unjudged = np.zeros(0, bool)  # of the band's cells
        self._unjudged_before = 0  # in earlier bands
        # For each of the days: the cells at the value of ice, and those of them that are no tie.
        self._icy, self._shifted = dict.fromkeys(self._days, 0), dict.fromkeys(self._days, 0)
        is_one_packing = not search.settings.climatology and search.coding.shift is not None
        is_celsius = record.archive.units == CELSIUS
        self._may_shift = is_celsius and not (is_one_packing or search.rule.is_fixed)

    def look(self, band: Band, batch: Batch) -> None:
        """Checks the chosen days, or the next after each on which the band has any value."""
        search = self._search
        if batch.days.start == 0:
            self._unjudged_before += int(np.count_nonzero(self._unjudged))
            self._waiting, self._unjudged = None, np.zeros(len(band.cells), bool)
        for day in batch.days:
            if day in self._icy:
                self._waiting = day
            if self._waiting is None or search.rows[day] < 0:
                continue
            samples, row = batch.samples_of_day(day), int(search.rows[day])
            has_value = samples != search.coding.missing
            if not has_value.any() and band.sea.any():
                continue
            chosen, self._waiting = self._waiting, None
            self._unjudged |= has_value & np.isnan(band.thresh[row])
            if self._may_shift:
                shifts = _shifts_of_ice(samples, search.coding, band.thresh, row)
                self._icy[chosen] += len(shifts)
                self._shifted[chosen] += int(np.count_nonzero(shifts > search.rule.tie))

    def warnings(self) -> Iterator[str]:
        name, record = self._search.thresholds.name, self._search.record
        if unjudged := self._unjudged_before + int(np.count_nonzero(self._unjudged)):
            yield (
                f"{name} has no values for {unjudged:,} of the cells that have data, on some "
                "days or all. No event is found there on those days."
            )
        # At the edge of the ice some cells are truly a little off, but only packing moves most.
        spoilt = [day for day in self._days if 2 * self._shifted[day] > self._icy[day]]
        if spoilt:
            yield (
                f"On {record.dates[spoilt[0]]}, the value under sea ice differs a little from that "
                f"in {name}, as it does where files are packed or rounded differently. Events "
                "there with an intensity below 0.01 °C may be false: disregard them, or compute a "
                "baseline at the default precision from files that are packed like these."
            )


def _through_the_seasons(days: int) -> list[int]:
    """Chooses days across the years too. Even steps alone could all fall in one month."""
    span, years = min(days, 365), max(days // 365, 1)
    looks = range(_LOOKS - 1)
    return [*(look * years // _LOOKS * 365 + look * span // _LOOKS for look in looks), days - 1]


def _shifts_of_ice(
    samples: NDArray[Any], coding: Coding, thresh: NDArray[Any], row: int
) -> NDArray[np.float64]:
    """Returns how far a day's values are from the threshold, where both are those of ice."""
    cells = np.flatnonzero(thresh[row] <= _FREEZING)
    cells = cells[:: len(cells) // _MOST_ICY_CELLS + 1]
    around = thresh[max(row - _STEADY_ROWS, 0) : row + _STEADY_ROWS + 1, cells]
    shifts = np.abs(decode(samples[cells], coding) - thresh[row, cells])
    is_ice = (np.ptp(around, axis=0) < 1e-9) & (shifts < _MOST_SHIFT)
    return np.asarray(shifts[is_ice], np.float64)
