"""The layouts of a baseline's files: what one holds, and where each field of each day goes."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import struct
from array import array
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from sstclim.baseline.fingerprints import recipe
from sstclim.baseline.job import Job
from sstclim.core.trends import origin_of
from sstclim.results.labels import BASELINE, FINGERPRINT, Fingerprint, label_attributes, result_kind
from sstclim.results.product import (
    DETRENDED_FORMAT,
    FORMAT,
    Product,
    Variable,
    cf_heading,
    grid_coordinates,
    on_grid,
    provenance,
)

if TYPE_CHECKING:
    from sstclim.results.hdf5 import Image

KIND = result_kind("a baseline", BASELINE, rb"doy,month,day,seas,thresh[\w,]*,sstclim")
_BLANK = str(Fingerprint("?" * 16, "?" * 16, "?" * 8))
_FINGERPRINT = re.compile(_BLANK.replace("?", "[0-9a-f]").encode())
_DTYPES = {"d": "f8", "f": "f4", "i": "i4"}


class Position(NamedTuple):
    """Where one field of one day goes."""

    variable: str
    maps_before: int


def percentile_name(percentile: float) -> str:
    digits = f"{percentile:.12f}".rstrip("0").rstrip(".")
    return f"P{digits.replace('.', 'p')}_sst"


def attributes(job: Job) -> dict[str, Any]:
    rounded = int(job.input_coding.is_rounded)  # `detect` must then round the days that it compares
    made = provenance(recipe(job), job.archive.calendar, job.archive.layer)
    return {**made, "sstclim_format": format_of(job), "sstclim_rounded": rounded}


def format_of(job: Job) -> int:
    return DETRENDED_FORMAT if job.trend else FORMAT


def field_types(job: Job, real: str) -> str:
    """A `struct` letter for the mean, for each percentile, and for any count."""
    reals = real * (1 + len(job.statistic.percentiles))
    return f"{reals}i" if job.statistic.count else reals


def _described(job: Job, what: str) -> dict[str, str]:
    first, last = job.years
    subject = f"detrended {job.archive.variable}" if job.trend else job.archive.variable
    name = f"{what} of {subject} in {job.axis.window}-day windows, {first}-{last}"
    units = "1" if what == "count" else job.archive.units
    return {"long_name": name, "units": units} if units else {"long_name": name}


def _trend_described(job: Job) -> dict[str, str]:
    assert job.trend
    first, last = job.trend.years
    described = {
        "long_name": f"linear trend of {job.archive.variable}, {first}-{last}",
        "comment": "At the time t, in years, the baseline is its stored value plus "
        f"trend * (t - {origin_of(job.years):g}).",
    }
    return {**described, "units": f"{job.archive.units} year-1"} if job.archive.units else described


class Layout:
    """A file covers the whole job's grid, of which this job may have only a block.

    Any trend is a last field of every day, so that whatever has a day has its trend too.
    """

    def __init__(self, job: Job, types: str, coordinates: Sequence[str] = ()) -> None:
        self._job, self._block, self.grid = job.whole, job.block, job.whole.grid
        self.computed_types, self.types = types, f"{types}d" if job.trend else types
        self._cell_coordinates = coordinates if self.grid.curvilinear else ()

    def positions(self, days: Sequence[int], day: int) -> list[Position]:
        raise NotImplementedError

    def image(self, days: Sequence[int], fingerprint: Fingerprint) -> Image:
        """Lays out a file, with holes for its fields and for `own_coordinates`."""
        raise NotImplementedError

    def starts(self, offsets: Mapping[str, int], days: Sequence[int], day: int) -> list[int]:
        """The first byte of each of a day's maps."""
        return [
            offsets[variable] + maps_before * self.grid.cells * struct.calcsize(dtype)
            for (variable, maps_before), dtype in zip(self.positions(days, day), self.types)
        ]

    @functools.cached_property
    def own_coordinates(self) -> list[tuple[str, int, bytes]]:
        """A curvilinear grid's coordinates are as large as fields, so a shard writes its rows."""
        first, end = self._block.top * self.grid.cols, self._block.bottom * self.grid.cols
        named = zip(self._cell_coordinates, (self.grid.lat, self.grid.lon))
        return [(name, 8 * first, array("d", each[first:end]).tobytes()) for name, each in named]

    def _without_coordinates(self, image: Image) -> Image:
        for name in self._cell_coordinates:
            image = image.without(image.offsets[name], 8 * self.grid.cells)
        return image


class TermLayout(Layout):
    """One unsmoothed day, with every field in float64."""

    def __init__(self, job: Job) -> None:
        super().__init__(job, "d" * job.statistic.fields)

    def positions(self, days: Sequence[int], day: int) -> list[Position]:
        return [Position("terms", field) for field in range(len(self.types))]

    def image(self, days: Sequence[int], fingerprint: Fingerprint) -> Image:
        return self._image

    @functools.cached_property
    def _image(self) -> Image:
        from sstclim.results.hdf5 import make_image

        sizes = {"field": len(self.types), "row": self.grid.rows, "column": self.grid.cols}
        terms = {"terms": Variable(tuple(sizes), "f8", {})}
        return make_image(Product(terms, {"sstclim_format": FORMAT}, sizes))


class ContestLayout(Layout):
    """One file a day."""

    def __init__(self, job: Job) -> None:
        super().__init__(job, field_types(job, "d"), ("latitude", "longitude"))
        percentiles = job.statistic.percentiles
        self._meanings = {"Climmean": "mean"}
        self._meanings.update({percentile_name(p): f"percentile {p:g}" for p in percentiles})
        if job.statistic.count:
            self._meanings["count"] = "count"

    def positions(self, days: Sequence[int], day: int) -> list[Position]:
        names = [*self._meanings, "trend"] if self._job.trend else self._meanings
        return [Position(name, 0) for name in names]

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

    def fingerprint_at(self, path: str) -> Fingerprint | None:
        """Reads the fingerprint of a file laid out like ours, far faster than HDF5 would."""
        blank, text = self._blank, _BLANK.encode()
        at = next(start + data.index(text) for start, data in blank.pieces if text in data)
        with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
            found = os.pread(file.fileno(), len(text), at)
            if _FINGERPRINT.fullmatch(found) and file.seek(0, os.SEEK_END) >= blank.size:
                return Fingerprint(*found.decode().split("-"))
        return None

    @functools.cached_property
    def _blank(self) -> Image:
        from sstclim.results.hdf5 import make_image

        job, dims = self._job, ("Lat", "Lon")
        variables, sizes = grid_coordinates(job.grid, dims, ("latitude", "longitude"))
        variables["dayofyear"] = Variable(("Day",), "f8", {"long_name": "day of the year"}, [0])
        beside = {"coordinates": "latitude longitude"} if job.grid.curvilinear else {}
        for (name, what), letter in zip(self._meanings.items(), self.types):
            variables[name] = Variable(dims, _DTYPES[letter], {**_described(job, what), **beside})
        if job.trend:
            variables["trend"] = Variable(dims, "f8", {**_trend_described(job), **beside})
        product = Product(variables, attributes(job), {**sizes, "Day": 1})
        return self._without_coordinates(make_image(product, heap_texts={FINGERPRINT: _BLANK}))


class CfLayout(Layout):
    """One file for all days. While it awaits compression it names the files that were `skipped`."""

    def __init__(self, job: Job, skipped: Collection[str] = ()) -> None:
        real = "d" if job.settings.precision == "exact" else "f"
        super().__init__(job, field_types(job, real), ("lat", "lon"))
        self._skipped = skipped
        # CF wants a coordinate to rise or to fall.
        asked = list(job.statistic.percentiles)
        self.percentiles = asked if asked == sorted(asked, reverse=True) else sorted(asked)

    def positions(self, days: Sequence[int], day: int) -> list[Position]:
        statistic, at = self._job.statistic, days.index(day)
        positions = [Position("seas", at)]
        for order in map(self.percentiles.index, statistic.percentiles):
            positions.append(Position("thresh", order * len(days) + at))
        if statistic.count:
            positions.append(Position("count", at))
        return [*positions, Position("trend", 0)] if self._job.trend else positions

    def image(self, days: Sequence[int], fingerprint: Fingerprint) -> Image:
        from sstclim.results.hdf5 import make_image

        label = label_attributes(fingerprint, self._skipped)
        return self._without_coordinates(make_image(self.product(days).with_attributes(label)))

    def product(self, days: Sequence[int]) -> Product:
        job = self._job
        heading = cf_heading(f"Daily climatology of {job.archive.variable}")
        maps = on_grid(
            job.grid, self._coordinates(days), self._fields(), {**heading, **attributes(job)}
        )
        # CDO skips a variable of four dimensions unless it can take the first for time.
        unlimited = "percentile" if len(self.percentiles) > 1 else ""
        return Product(maps.variables, maps.attributes, maps.sizes, "doy", unlimited)

    def _coordinates(self, days: Sequence[int]) -> dict[str, Variable]:
        axis = self._job.axis

        def by_day(values: list[int], long_name: str) -> Variable:
            return Variable(("doy",), "i4", {"long_name": long_name, "units": "1"}, values)

        dims = ("percentile",) if len(self.percentiles) > 1 else ()
        described = {"long_name": "percentile", "units": "percent"}
        return {
            "doy": by_day([day + 1 for day in days], f"day of a {len(axis)}-day year"),
            "month": by_day([axis.dates[day].month for day in days], "month"),
            "day": by_day([axis.dates[day].day for day in days], "day of the month"),
            "percentile": Variable(dims, "f8", described, self.percentiles),
        }

    def _fields(self) -> dict[str, Variable]:
        job, real = self._job, _DTYPES[self.types[0]]

        def field(
            dims: tuple[str, ...], dtype: str, what: str, beside: str = "month day"
        ) -> Variable:
            return Variable(dims, dtype, {**_described(job, what), "coordinates": beside})

        fields = {"seas": field(("doy",), real, "mean")}
        if len(self.percentiles) > 1:
            fields["thresh"] = field(("percentile", "doy"), real, "percentile")
        else:
            what = f"percentile {self.percentiles[0]:g}"
            fields["thresh"] = field(("doy",), real, what, "month day percentile")
        if job.statistic.count:
            fields["count"] = field(("doy",), "i4", "count")
        if job.trend:
            fields["trend"] = Variable((), "f8", _trend_described(job))
        return fields
