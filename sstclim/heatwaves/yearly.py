"""`detect --yearly`: maps of each year's events, and of its own days in events.

The fields of a year's own days are written as soon as the sweep has left that year behind, so only
two years or so are in memory. The others come from the events, once all are found.
"""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim import _native
from sstclim.heatwaves.events import CATEGORY_NAMES, FULL_EVENT, Days, Events
from sstclim.heatwaves.gaps import BandGaps
from sstclim.heatwaves.search import Band, Search
from sstclim.results import labels
from sstclim.results.product import Product, Variable, on_grid
from sstclim.results.stores import Stores

YEARLY = labels.result_kind("yearly maps", labels.YEARLY)

# As YearTally in native/heatwaves/accounts.h. Anomalies are multiplied by the rule's sign.
YEAR_TALLY = np.dtype(
    [("anomaly_sum", "f8"), ("anomaly_max", "f8"), ("days", "u2"), ("days_by_category", "u2", 5)],
    align=True,
)
BYTES_WHILE_WRITTEN = 96  # of the events' maps, for each cell and year
_SHORTEST_YEAR = 360
_CELLS_AT_ONCE = 1 << 16


def yearly_maps(search: Search[Any]) -> Product:
    record, kind = search.record, search.kind
    kept = slice(record.reported_years.start, record.reported_years.stop)
    years, days = record.years[kept], record.days_of_reported_years
    starting, own_days = f"{kind}s that start in the year", f"the year's own days in {kind}s"

    def in_days(long_name: str) -> dict[str, str]:
        return {"long_name": long_name, "units": "day"}

    fields = {
        "count": {"long_name": starting, "units": "1"},
        "days": in_days(own_days),
        "intensity_max": record.measured(f"largest intensity of the {starting}"),
        "intensity_cumulative": record.measured(f"cumulative intensity of the {starting}", "day"),
        "valid_days": in_days("searched days with a value"),
        "duration": in_days(f"mean duration of the {starting}"),
        "intensity_mean": record.measured(f"mean of the mean intensities of the {starting}"),
        "intensity_max_mean": record.measured(f"mean of the peak intensities of the {starting}"),
        **{f"{name}_days": in_days(f"{name} days among {own_days}") for name in CATEGORY_NAMES},
        "anomaly_max": record.measured(f"largest anomaly over {own_days}"),
        "anomaly_sum": record.measured(f"sum of the anomalies over {own_days}", "day"),
    }
    return on_grid(
        record.grid,
        {"year": record.year_axis()},
        {name: Variable(("year",), search.real_type, each) for name, each in fields.items()},
        {
            **search.attributes(
                labels.YEARLY, f"Yearly maps of {kind}s in {record.archive.variable}"
            ),
            "time_coverage_start": str(record.archive.calendar.date(days[0])),
            "time_coverage_end": str(record.archive.calendar.date(days[-1])),
            "sstclim_searched_days": search.searched_days()[kept].astype("i4"),
            "sstclim_year_days": np.array([search.days_in_whole_year(y) for y in years], "i4"),
        },
    )


class OwnDays:
    """The tallies of a band's days in events, as [year % slots][cell].

    A thread of its own writes a finished year and clears its slot, while the search goes on.
    """

    def __init__(
        self, search: Search[Any], band: Band, gaps: BandGaps, slot_days: int, maps: Stores
    ) -> None:
        self.tallies = np.zeros((self.slots(search, slot_days), len(band.cells)), YEAR_TALLY)
        self._cells, self._sea, self._gaps, self._maps = band.cells, band.sea, gaps, maps
        self._year_of_day, self._searched_days = search.record.year_of_day, search.searched_days()
        self._sign = search.rule.sign
        self._writer = ThreadPoolExecutor(1, "yearly")
        search.sweep.scratch.callback(self._writer.shutdown, cancel_futures=True)
        self._written: list[Future[None]] = []  # by year

    @staticmethod
    def slots(search: Search[Any], slot_days: int) -> int:
        """Gives a power of two that covers the years of a batch and of the days before it."""
        days = slot_days + search.rule.undecided_days
        years = min(days // _SHORTEST_YEAR + 2, len(search.record.years))
        return 1 << (years - 1).bit_length()

    def add_cell(self, at: int, days: Days, in_event: NDArray[np.bool_]) -> None:
        """Adds a whole series, as the compiled engine does for its cells."""
        for year in np.unique(self._year_of_day[in_event]):
            own = in_event & (self._year_of_day == year)
            anomaly, by_category = days.anomaly[own], days.by_category(own)
            self.tallies[year, at] = anomaly.cumsum()[-1], anomaly.max(), len(anomaly), by_category

    def make_room(self, days: range) -> None:
        """Waits until the slots of these days' years are free."""
        years_before = int(self._year_of_day[days[-1]]) + 1 - len(self.tallies)
        for written in self._written[: max(years_before, 0)]:
            written.result()

    def write_until(self, decided_days: int) -> None:
        """Writes the years that end within so many days. With the last, waits for them all."""
        is_over = decided_days == len(self._year_of_day)
        years = len(self._searched_days) if is_over else self._year_of_day[decided_days]
        for year in range(len(self._written), years):
            self._written.append(self._writer.submit(self._write, year))
        if is_over:
            for written in self._written:
                written.result()
            self._writer.shutdown()

    def _write(self, year: int) -> None:
        assert self._gaps.by_year is not None
        for first in range(0, len(self._cells), _CELLS_AT_ONCE):
            some = slice(first, first + _CELLS_AT_ONCE)
            tallies = self.tallies[year % len(self.tallies), some]
            has_values = self._gaps.by_year[some, year] < self._searched_days[year]
            blank = np.where(self._sea[some] & has_values, 0, np.nan)
            days, by_category = tallies["days"], tallies["days_by_category"].T
            maps = {
                "days": days,
                **{f"{name}_days": each for name, each in zip(CATEGORY_NAMES, by_category[1:])},
                "anomaly_max": np.where(days > 0, self._sign * tallies["anomaly_max"], np.nan),
                "anomaly_sum": self._sign * tallies["anomaly_sum"],
            }
            for name, values in maps.items():
                self._maps.put(name, year, self._cells.start + first, values + blank)
            tallies.view(np.uint8)[:] = 0


class StartingEvents:
    """The fields over the events that start in each year, for some neighbouring cells.

    Each write is of one year's cells, so they should be many.
    """

    _TOTALS = ("count", "intensity_cumulative")
    _MEANS = ("duration", "intensity_mean", "intensity_max_mean")

    def __init__(self, search: Search[Any], cells: range) -> None:
        self._search, self._cells = search, cells
        self._names = "intensity_max", *self._TOTALS, *self._MEANS
        # Rows a power of two apart would all fall into the same lines of the cache.
        self._sums = np.zeros((len(self._names), len(search.record.years), len(cells) + 8))
        self._sums[0] = np.nan

    def add(self, events: Events) -> None:
        search, first_cell = self._search, self._cells.start
        year_of_day, sign = search.record.year_of_day, search.rule.sign
        if search.settings.backend != "numpy":
            is_full = events.dtype == FULL_EVENT
            _native.add_to_years(events, is_full, year_of_day, sign, first_cell, self._sums)
            return
        places = year_of_day[events["start"]], events["cell"] - first_cell
        peak, cumulative = events["max"], events["cumulative"]
        duration = events["end"] - events["start"] + 1.0
        (np.fmax if sign > 0 else np.fmin).at(self._sums[0], places, peak)
        terms = np.ones(len(events)), cumulative, duration, cumulative / duration, peak
        for total, values in zip(self._sums[1:], terms):
            np.add.at(total, places, values)

    def write(self, maps: Stores, valid_days: NDArray[np.float64]) -> None:
        """`valid_days` are NaN on land. There, and where they are 0, the others are missing."""
        maps.put("valid_days", 0, self._cells.start, valid_days)
        blank = np.where(valid_days > 0, 0, np.nan)
        sums = self._sums[:, :, : len(self._cells)]
        divisor = np.where(sums[1] > 0, sums[1] + blank, np.nan)
        for name, values in zip(self._names, sums):
            if name in self._MEANS:
                values /= divisor
            else:
                values += blank
            maps.put(name, 0, self._cells.start, values)
