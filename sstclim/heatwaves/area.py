"""`detect --area`: for each day, the share of the area that is in events, and the mean anomaly.

A day's sums over the cells are whole numbers. So they are the same in whatever order threads, bands
and shards add to them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim.core.areas import Areas
from sstclim.core.errors import InputError
from sstclim.heatwaves.events import CATEGORY_NAMES, Days
from sstclim.heatwaves.search import Band, Search
from sstclim.results import labels
from sstclim.results.product import Product, Variable

Sums = NDArray[np.int64]

# As kAreaUnit and DaySums in native/heatwaves/screen.h. The sum of area times anomaly is kept in
# two parts, of km² and of this unit, so that neither a globe overflows nor a lagoon is rounded off.
_AREA_UNIT = 2.0**-30  # km²
_AREA, _WHOLE, _FRACTION, _IN_EVENTS = 0, 1, 2, slice(3, 8)
SUMS_A_DAY = 8

_SHARES = tuple(f"share_{name}" for name in CATEGORY_NAMES)
_HEADING = ",".join(("date", "area_km2", "share", *_SHARES, "anomaly_mean"))
AREA = labels.result_kind("daily areas", labels.AREA, _HEADING.encode())._replace(endings=(".csv",))


class DailyArea:
    BYTES_A_CELL = 32  # its area, as given and as a whole number, and the temporaries between

    def __init__(self, search: Search[Any]) -> None:
        self._search, self._record = search, search.record
        self.sums: Sums = np.zeros((len(self._record.days), SUMS_A_DAY), np.int64)
        self._areas = Areas(self._record.grid)
        # A table does not say where its series is, nor a mean which of its cells had a value.
        # The shares of one series need no area.
        is_lost = self._record.grid.cells == 1 and np.isnan(self._areas.of(range(1))[0])
        self._is_placed = not (is_lost or self._record.archive.means)

    def areas_of(self, band: Band) -> Sums:
        """Returns the band's areas as whole numbers, with 0 on land."""
        areas = self._areas.of(band.cells) if self._is_placed else 1.0
        units = np.where(band.sea, areas, 0) / _AREA_UNIT
        if np.isnan(units).any():
            raise InputError(
                "--area needs the area of each cell, and the input's coordinates do not give it, "
                "as with a list of stations. Leave out --area, or choose one cell."
            )
        return np.asarray(np.rint(units), np.int64)

    def add_cell(self, area: int, days: Days, in_event: NDArray[np.bool_]) -> None:
        """Adds a whole series, as the compiled engine does for its cells."""
        weighted = area * _AREA_UNIT * (self._search.rule.sign * days.anomaly)
        whole = np.rint(weighted)
        self.sums[days.is_valid, _AREA] += area
        self.sums[:, _WHOLE] += whole.astype(np.int64)
        self.sums[:, _FRACTION] += np.rint((weighted - whole) / _AREA_UNIT).astype(np.int64)
        counted = np.flatnonzero(in_event & days.is_valid)
        self.sums[counted, _IN_EVENTS.start + days.category[counted]] += area

    def write(self) -> None:
        reported, results = self._record.reported, self._search.sweep.results
        sums = self.sums[reported.start : reported.stop]
        arrays = results.open("area", self._product())
        for name, column in self._columns(sums).items():
            arrays.put(name, 0, 0, column)
        results.write_sums("area", sums, self._as_text)

    def _product(self) -> Product:
        record, kind = self._record, self._search.kind
        described = {
            "area_km2": {"long_name": "area with a value and a baseline", "units": "km2"},
            "share": {"long_name": f"share of that area in a {kind}", "units": "1"},
            **{
                share: {"long_name": f"share of that area in the category {name}", "units": "1"}
                for share, name in zip(_SHARES, CATEGORY_NAMES)
            },
            "anomaly_mean": record.measured("mean anomaly over that area"),
        }
        fields = {name: Variable(("time",), "f8", each) for name, each in described.items()}
        attributes = self._search.attributes(labels.AREA, f"Daily area in {kind}s")
        return Product({"time": record.time_axis(), **fields}, attributes)

    def _columns(self, sums: Sums) -> dict[str, NDArray[np.float64]]:
        """On a day without any area, the shares and the mean are NaN."""
        area, in_events = sums[:, _AREA], sums[:, _IN_EVENTS]
        divisor = np.where(area > 0, area, np.nan)
        weighted = sums[:, _WHOLE] / _AREA_UNIT + sums[:, _FRACTION]
        return {
            "area_km2": area * (_AREA_UNIT if self._is_placed else np.nan),
            "share": in_events.sum(axis=1) / divisor,
            **{share: in_events[:, at] / divisor for at, share in enumerate(_SHARES, 1)},
            "anomaly_mean": weighted / divisor,
        }

    def _as_text(self, sums: Sums) -> bytes:
        dates = map(self._record.archive.calendar.date, self._record.period)
        rows = np.column_stack(list(self._columns(sums).values())).tolist()
        lines = [_HEADING]
        for date, row in zip(dates, rows):
            lines.append(f"{date}," + ",".join(f"{each:.10g}" for each in row).replace("nan", ""))
        return ("\n".join(lines) + "\n").encode()
