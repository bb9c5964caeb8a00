"""A made-up ocean in the contest layout, for the demo, the benchmarks and the tests."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from sstclim.core.calendars import Calendar, MonthDay, dates_in_year, is_in_season, year_axis
from sstclim.core.errors import InputError
from sstclim.core.files import open_netcdf
from sstclim.core.outputs import Kind, Output, Outputs, starts_like
from sstclim.machine.limits import affinity_cpus
from sstclim.profiler.scratch import scratch_folder

Map = NDArray[np.float64]

_TITLE = "Synthetic sea-surface temperature, not observations"
_SYNTHETIC_DAY = Kind("a synthetic day", starts_like(rb"\x89HDF.*" + _TITLE.encode()))
SYNTHETIC_SERIES = Kind("a synthetic series", starts_like(b"# " + _TITLE.encode()))

# Continents are ellipses, in degrees: centre (lat, lon), then half of the height and the width.
_CONTINENTS = (
    (50, 85, 26, 72),
    (5, 20, 34, 24),
    (48, 258, 25, 36),
    (-18, 300, 30, 17),
    (-25, 134, 13, 20),
)
_ANTARCTIC_COAST = -72
_FREEZING = -1.8  # °C
_WARMING = 0.015  # °C a year
_ANOMALY = 0.6  # °C, standard deviation
_PERSISTENCE = 0.92  # correlation of one day's anomaly with the next day's
_THREADED_CELLS = 10_000  # on a smaller grid, threads would only queue for the interpreter


def write_archive(
    folder: str | os.PathLike[str],
    *,
    rows: int,
    cols: int,
    years: tuple[int, int],
    first: MonthDay,
    last: MonthDay,
    seed: int = 0,
    gaps: float = 0.0,
) -> list[Path]:
    """Writes a file `YYYYMMDD` for each day from `first` to `last` of each year.

    Both ranges are inclusive, and no margin is added for a window. If `first` is after `last`, each
    year gets its start and its end. As in the contest's archive, there is no 29 February.
    `gaps` is the share of values that are missing at random.
    """
    days = _days_between(first, last)
    if min(rows, cols) < 1 or not 1 <= years[0] <= years[1] <= 9999 or not days:
        raise InputError(
            f"An archive of {rows} × {cols} cells for {first}..{last} of {years[0]}-{years[1]} "
            "would be empty. Give at least one cell, one day and one year from 1 to 9999."
        )
    lat = np.linspace(90, -90, rows) if rows > 2 else np.linspace(30, -30, rows)  # not just poles
    lon = 360 * np.arange(cols, dtype=np.float64) / cols
    abandoned = threading.Event()

    def write_year(year: int) -> list[Path]:
        paths = []
        for day, sst in zip(days.values(), _temperatures(lat, lon, year, days, seed, gaps)):
            if abandoned.is_set():
                break
            name = f"{year:04d}{day.month:02d}{day.day:02d}"
            _write_day(claimed.file(name, _SYNTHETIC_DAY), before, sst.data.cast("B"), after)
            paths.append(Path(folder, name))
        return paths

    threads = affinity_cpus() if rows * cols >= _THREADED_CELLS else 1
    with Outputs() as outputs, ThreadPoolExecutor(threads) as pool:
        claimed = outputs.folder(os.fspath(folder), "folder")
        before, after = _around_the_data(lat, lon)
        try:
            written = pool.map(write_year, range(years[0], years[1] + 1))
            return [path for paths in written for path in paths]
        finally:
            abandoned.set()


def series_table(lat: float, lon: float, years: tuple[int, int]) -> str:
    """Gives every day of some years at one place, as CSV."""
    lines = [f"# {_TITLE}", "t,temp"]
    for year in range(years[0], years[1] + 1):
        days = dates_in_year(Calendar.STANDARD, year)
        maps = _temperatures(np.array([lat]), np.array([lon]), year, range(len(days)), 0, 0.0)
        lines += [f"{year}-{day},{sst.item():.2f}" for day, sst in zip(days, maps)]
    return "\n".join(lines) + "\n"


def _write_day(output: Output, before: bytes, values: memoryview, after: bytes) -> None:
    # A file that is right already stays, or a run would take it for a new input.
    path = Path(output.path)
    if path.exists() and path.read_bytes() == before + values + after:
        return
    draft = output.draft()
    draft.write(before, 0)
    draft.write(values, len(before))
    draft.write(after, len(before) + len(values))
    draft.rename()  # without a flush, which is slow: the data can be made again


def _days_between(first: MonthDay, last: MonthDay) -> dict[int, MonthDay]:
    """Gives the days from `first` to `last`, keyed by their number in the year."""
    year = enumerate(year_axis(365), start=1)
    return {number: day for number, day in year if is_in_season(day, first, last)}


def _around_the_data(lat: Map, lon: Map) -> tuple[bytes, bytes]:
    """Gives the bytes that all files share. The library would take milliseconds for each file."""
    with scratch_folder("sstclim-blank") as scratch:
        path = Path(scratch, "blank.nc")
        with open_netcdf(str(path), "w") as dataset:
            dataset.title = _TITLE
            for name, values, units in (
                ("lat", lat, "degrees_north"),
                ("lon", lon, "degrees_east"),
            ):
                dataset.createDimension(name, values.size)
                coordinate = dataset.createVariable(name, "f8", (name,))
                coordinate.units = units
                coordinate[:] = values
            data = dataset.createVariable(
                "data", np.dtype("<f8"), ("lat", "lon"), contiguous=True, endian="little"
            )
            data[:] = 0
        # A process that another thread has just started may still share the writer's lock.
        with h5py.File(path, "r", locking=False) as file:
            start = file["data"].id.get_offset()
        content = path.read_bytes()
    return content[:start], content[start + 8 * lat.size * lon.size :]


def _temperatures(
    lat: Map, lon: Map, year: int, days: Iterable[int], seed: int, gaps: float
) -> Iterator[Map]:
    """Yields one array, filled anew each day: fresh ones would cost more than the arithmetic."""
    north, east = lat[:, None], lon[None, :]
    sine = np.sin(np.radians(north))
    annual = 28.5 - 32 * sine**2 + 1.5 * (1 - sine**2) * np.cos(np.radians(east - 150))
    warming = _WARMING * min(max(year - 2000, -100), 100)  # plausible in any year
    annual = np.where(_land(north, east), np.nan, annual + warming)
    amplitude = 11 * sine * (1.1 - sine**2)  # largest in middle latitudes, opposite in the south

    random = np.random.default_rng([seed, year])
    anomaly = random.normal(0, _ANOMALY, annual.shape).astype(np.float32)
    # Uniform steps are drawn several times faster than normal ones, and add up to much the same.
    step_range = _ANOMALY * math.sqrt(12 * (1 - _PERSISTENCE**2))
    step, sst = np.empty_like(anomaly), np.empty(annual.shape, "<f8")
    for day in days:
        random.random(dtype=np.float32, out=step)
        step -= 0.5
        step *= step_range
        anomaly *= _PERSISTENCE
        anomaly += step
        season = math.cos(2 * math.pi * (day - 230) / 365)  # the north is warmest in mid-August
        np.add(annual, amplitude * season, out=sst)
        sst += anomaly
        np.maximum(sst, _FREEZING, out=sst)
        if gaps:
            count = random.binomial(sst.size, gaps)
            np.put(sst, random.choice(sst.size, count, replace=False, shuffle=False), np.nan)
        yield sst


def _land(north: Map, east: Map) -> NDArray[np.bool_]:
    land = np.broadcast_to(north < _ANTARCTIC_COAST, (north.size, east.size))
    for lat, lon, height, width in _CONTINENTS:
        across = (east - lon + 180) % 360 - 180
        land = land | (np.hypot((north - lat) / height, across / width) < 1)
    return land
