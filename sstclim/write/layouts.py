"""The two output layouts: what a file holds, and where each field of each day goes."""

from __future__ import annotations

import functools
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from sstclim._version import __version__
from sstclim.plan import Job
from sstclim.write.identity import FINGERPRINT, Fingerprint, attributes

if TYPE_CHECKING:
    from sstclim.write.netcdf import Definer, Image

_BLANK = str(Fingerprint("?" * 16, "?" * 16, "?" * 8))


class Place(NamedTuple):
    """Of one field of one day."""

    variable: str
    at: tuple[int, ...]  # along the dimensions before the grid's
    maps: int  # how many maps of the variable come before it


def percentile_name(percentile: float) -> str:
    digits = f"{percentile:.12f}".rstrip("0").rstrip(".")
    return f"P{digits.replace('.', 'p')}_sst"


def described(job: Job, what: str, coordinates: str = "") -> dict[str, str]:
    first, last = job.years
    name = f"{what} of {job.index.variable} in {job.axis.window}-day windows, {first}-{last}"
    units = "1" if what == "count" else job.index.units
    texts = {"long_name": name, "units": units, "coordinates": coordinates}
    return {key: text for key, text in texts.items() if text}


class ContestLayout:
    """One file a day."""

    def __init__(self, job: Job) -> None:
        self._job = job
        statistic = job.statistic
        self._names = ["Climmean", *map(percentile_name, statistic.percentiles)]
        self.types = "d" * len(self._names) + "i" * statistic.count
        self._names += ["count"] * statistic.count

    def places(self, days: Sequence[int], day: int) -> list[Place]:
        return [Place(name, (), 0) for name in self._names]

    def image(self, days: Sequence[int], fingerprint: Fingerprint) -> Image:
        """The days' files differ in two places, neither of them under a checksum."""
        blank = self._blank
        at, number = blank.offsets["dayofyear"], struct.pack("<d", days[0] + 1)
        pieces = []
        for start, data in blank.pieces:
            if start <= at < start + len(data):
                data = data[: at - start] + number + data[at - start + len(number) :]
            pieces.append((start, data.replace(_BLANK.encode(), str(fingerprint).encode())))
        return blank._replace(pieces=pieces)

    @functools.cached_property
    def _blank(self) -> Image:
        from sstclim.write.netcdf import make_image

        return make_image(self._define)

    def _define(self, new: Definer) -> None:
        job, dims = self._job, ("Lat", "Lon")
        new.grid(job.grid, dims, ("latitude", "longitude"))
        new.dimension("Day", 1)
        new.small("dayofyear", ["Day"], [0], "f8", {"long_name": "day of the year"})
        coordinates = "latitude longitude" if job.grid.curvilinear else ""
        meanings = ["mean", *(f"percentile {p:g}" for p in job.statistic.percentiles), "count"]
        for name, dtype, what in zip(self._names, self.types, meanings):
            new.large(name, dims, dtype, described(job, what, coordinates))
        new.attributes(attributes(job))
        new.file.attrs[FINGERPRINT] = _BLANK  # of variable length, so it lies in the heap


class CfLayout:
    """One file for all days."""

    def __init__(self, job: Job) -> None:
        self._job = job
        statistic = job.statistic
        self._real = "d" if job.settings.precision == "exact" else "f"
        self.types = self._real * (1 + len(statistic.percentiles)) + "i" * statistic.count
        # CF wants a coordinate to rise or to fall.
        asked = list(statistic.percentiles)
        self._percentiles = asked if asked == sorted(asked, reverse=True) else sorted(asked)

    def places(self, days: Sequence[int], day: int) -> list[Place]:
        statistic, at = self._job.statistic, days.index(day)
        several = len(self._percentiles) > 1
        places = [Place("seas", (at,), at)]
        for order in map(self._percentiles.index, statistic.percentiles):
            places.append(
                Place("thresh", (order, at) if several else (at,), order * len(days) + at)
            )
        return places + [Place("count", (at,), at)] * statistic.count

    def image(self, days: Sequence[int], fingerprint: Fingerprint) -> Image:
        from sstclim.write.netcdf import make_image

        return make_image(lambda new: self.define(new, days, fingerprint))

    def define(self, new: Definer, days: Sequence[int], fingerprint: Fingerprint) -> None:
        job = self._job
        dates = [job.axis.dates[day] for day in days]
        long_name = f"day of a {len(job.axis)}-day year"
        new.coordinate(
            "doy", [day + 1 for day in days], "i4", {"long_name": long_name, "units": "1"}
        )
        new.small(
            "month", ["doy"], [d.month for d in dates], "i4", {"long_name": "month", "units": "1"}
        )
        of_month = {"long_name": "day of the month", "units": "1"}
        new.small("day", ["doy"], [d.day for d in dates], "i4", of_month)
        grid = ("y", "x") if job.grid.curvilinear else ("lat", "lon")
        new.grid(job.grid, grid, ("lat", "lon"))
        dims, beside = ["doy", *grid], "month day lat lon" if job.grid.curvilinear else "month day"

        new.large("seas", dims, self._real, described(job, "mean", beside))
        percent = {"long_name": "percentile", "units": "percent"}
        if len(self._percentiles) > 1:
            new.coordinate("percentile", self._percentiles, "f8", percent)
            new.large(
                "thresh", ["percentile", *dims], self._real, described(job, "percentile", beside)
            )
        else:
            new.small("percentile", [], self._percentiles[0], "f8", percent)
            what = f"percentile {self._percentiles[0]:g}"
            new.large("thresh", dims, self._real, described(job, what, f"{beside} percentile"))
        if job.statistic.count:
            new.large("count", dims, "i", described(job, "count", beside))
        new.attributes(
            {
                "Conventions": "CF-1.8",
                "title": f"Daily climatology of {job.index.variable}",
                "history": f"Computed by sstclim {__version__}",
                **attributes(job),
                FINGERPRINT: str(fingerprint),
            }
        )
