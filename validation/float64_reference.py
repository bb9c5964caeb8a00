#!/usr/bin/env python3
"""Compute the mean and 90th percentile of a contest archive in plain float64 NumPy.

Each sample is gathered and sorted afresh: no rounding, no sliding, and no code from sstclim.
The result is a folder in the contest layout.
"""

from __future__ import annotations

import argparse
import contextlib
import datetime as dt
import functools
import multiprocessing
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import h5py
import netCDF4
import numpy as np
from numpy.typing import NDArray

HALF_WINDOW = 5
FRACTION = 0.9
BAND_CELLS = 4096  # what a process holds of each file: 100 MB in all for the contest job
BLOCK_CELLS = 128  # sorted at a time, to stay in cache

Floats = NDArray[np.float64]


class BadArchiveError(Exception):
    pass


class Stored(NamedTuple):
    path: str
    offset: int
    dtype: str


def statistics(samples: Floats) -> tuple[Floats, Floats]:
    """The mean and the type 5 percentile of each row, without its NaNs."""
    ordered = np.sort(samples, axis=1)  # NaN sorts last
    n = np.full(len(ordered), ordered.shape[1])
    total = ordered.sum(axis=1)
    gappy = np.isnan(ordered[:, -1])
    n[gappy] = np.count_nonzero(~np.isnan(ordered[gappy]), axis=1)
    total[gappy] = np.nansum(ordered[gappy], axis=1)

    last = np.maximum(n, 1)
    rank = np.clip(n * FRACTION + 0.5, 1, last)
    below = np.floor(rank).astype(int)
    rows = np.arange(len(ordered))
    low, high = ordered[rows, below - 1], ordered[rows, np.minimum(below + 1, last) - 1]
    return np.where(n > 0, total / last, np.nan), low + (rank - below) * (high - low)


def compute_band(
    files: list[Stored], windows: list[NDArray[np.intp]], cols: int, rows: range
) -> tuple[range, Floats]:
    """The rows, and their results as (day, statistic, row, column)."""
    values = np.empty((len(files), len(rows) * cols))
    for file, into in zip(files, values):
        with open(file.path, "rb", buffering=0) as stream:
            content = os.pread(stream.fileno(), into.nbytes, file.offset + rows.start * cols * 8)
        if len(content) != into.nbytes:
            raise BadArchiveError(f"{file.path} is cut off. Copy it again.")
        into[:] = np.frombuffer(content, file.dtype)

    results = np.full((len(windows), 2, values.shape[1]), np.nan)
    for start in range(0, values.shape[1], BLOCK_CELLS):
        block = values[:, start : start + BLOCK_CELLS].T
        sea = np.flatnonzero(~np.isnan(block).all(axis=1))
        series = np.ascontiguousarray(block[sea])
        for result, window in zip(results, windows):
            result[:, start + sea] = statistics(series.take(window, axis=1))
    return rows, results.reshape(len(windows), 2, len(rows), cols)


def read_grid(path: Path) -> tuple[Floats, Floats]:
    try:
        with h5py.File(path, "r") as file:
            return file["lat"][:], file["lon"][:]
    except (OSError, KeyError) as error:
        raise BadArchiveError(f"{path} is no whole contest file ({error}). Replace it.") from None


def locate(lat: Floats, lon: Floats, path: Path) -> Stored:
    """Where in a file `data` starts."""
    try:
        with h5py.File(path, "r") as file:
            data = file["data"]
            offset, dtype = data.id.get_offset(), data.dtype.str
            on_grid = data.shape == (lat.size, lon.size) and all(
                np.array_equal(file[name][:], values)
                for name, values in (("lat", lat), ("lon", lon))
            )
    except (OSError, KeyError) as error:
        raise BadArchiveError(f"{path} is no whole contest file ({error}). Replace it.") from None
    if offset is None or dtype[1:] != "f8" or not on_grid:
        raise BadArchiveError(f"{path} lacks contiguous float64 data on the grid. Replace it.")
    return Stored(str(path), offset, dtype)


def find_samples(archive: Path, years: range, day: dt.date) -> list[Path]:
    dates = (
        day.replace(year=year) + dt.timedelta(shift)
        for year in years
        for shift in range(-HALF_WINDOW, HALF_WINDOW + 1)
    )
    paths = [path for date in dates if (path := archive / f"{date:%Y%m%d}").exists()]
    if not paths:
        raise BadArchiveError(
            f"{archive} has no file YYYYMMDD for {day:%m-%d}. Check the path, --years and --days."
        )
    return paths


def create_day(path: Path, day: dt.date, lat: Floats, lon: Floats) -> netCDF4.Dataset:
    file = netCDF4.Dataset(path, "w")
    file.set_fill_off()
    for dimension, name, values in (
        ("Lat", "Lat", lat),
        ("Lon", "Lon", lon),
        ("Day", "dayofyear", np.array([day.timetuple().tm_yday])),
    ):
        file.createDimension(dimension, values.size)
        file.createVariable(name, "f8", (dimension,))[:] = values
    for name in ("Climmean", "P90_sst"):
        file.createVariable(name, "f8", ("Lat", "Lon")).set_auto_maskandscale(False)
    return file


def write_reference(archive: Path, output: Path, years: range, days: list[dt.date]) -> None:
    samples = [find_samples(archive, years, day) for day in days]
    paths = sorted(set().union(*samples))
    position = {path: index for index, path in enumerate(paths)}
    windows = [np.array([position[path] for path in sample]) for sample in samples]
    lat, lon = read_grid(paths[0])
    step = max(1, BAND_CELLS // lon.size)
    bands = [range(lat.size)[start : start + step] for start in range(0, lat.size, step)]
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None

    output.mkdir(parents=True, exist_ok=True)
    with (
        multiprocessing.Pool(cpus) as pool,
        tempfile.TemporaryDirectory(prefix=".", dir=output) as scratch,
    ):
        files = pool.map(functools.partial(locate, lat, lon), paths)
        drafts = [Path(scratch, f"{day:%m%d}.nc") for day in days]
        with contextlib.ExitStack() as stack:
            outputs = [
                stack.enter_context(create_day(*each, lat, lon)) for each in zip(drafts, days)
            ]
            job = functools.partial(compute_band, files, windows, lon.size)
            for rows, results in pool.imap_unordered(job, bands):
                for file, (mean, p90) in zip(outputs, results):
                    file["Climmean"][rows.start : rows.stop] = mean
                    file["P90_sst"][rows.start : rows.stop] = p90
        for draft in drafts:
            draft.replace(output / draft.name)


def base_years(text: str) -> range:
    match = re.fullmatch(r"([1-9]\d{3})-([1-9]\d{3})", text)
    if not match or match[1] > match[2]:
        raise argparse.ArgumentTypeError("give the years as in 1991-2020")
    return range(int(match[1]), int(match[2]) + 1)


def season(text: str) -> list[dt.date]:
    """The days as dates in a year without 29 February."""
    try:
        first, last = (dt.date.fromisoformat(f"2001-{end}") for end in text.split(".."))
    except ValueError:
        raise argparse.ArgumentTypeError("give the days as in 06-01..08-31") from None
    count = (last - first).days % 365 + 1
    return [(first + dt.timedelta(step)).replace(year=2001) for step in range(count)]


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("archive", type=Path, help="a folder of files named YYYYMMDD")
    parser.add_argument("--years", type=base_years, default="1991-2020", help="%(default)s")
    parser.add_argument("--days", type=season, default="06-01..08-31", help="%(default)s")
    parser.add_argument(
        "--every", type=int, choices=range(1, 366), default=1, metavar="N", help="every Nth day"
    )


def write_or_exit(args: argparse.Namespace, output: Path) -> None:
    try:
        write_reference(args.archive, output, args.years, args.days[:: args.every])
    except (BadArchiveError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_job_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    args = parser.parse_args()
    write_or_exit(args, args.output)


if __name__ == "__main__":
    main()
