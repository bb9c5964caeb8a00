#!/usr/bin/env python3
"""Check `--preset hobday` against marineHeatWaves, on a grid and three series of NOAA OISST."""

from __future__ import annotations

import sys
from pathlib import Path

import netCDF4
import numpy as np
from checking import (
    Difference,
    check_backends,
    check_grid,
    data_file,
    positions,
    read,
    read_columns,
    run_sstclim,
)

JOB = ("--preset", "hobday", "--years", "1983-2012")
SERIES = ("WA", "Med", "NW_Atl")
THRESHOLD_COLUMNS = {"thresh": 90.0, "thresh_p10": 10.0}
MAX_ERROR = 1e-5


def write_point(table: Path, path: Path) -> None:
    """A series as a grid of one cell, whose place plays no part in the result."""
    series = read_columns(table, t="datetime64[D]", temp="f8")
    with netCDF4.Dataset(path, "w") as file:
        for name, values, units in (
            ("time", series["t"].astype(np.int64), "days since 1970-01-01"),
            ("lat", np.zeros(1), "degrees_north"),
            ("lon", np.zeros(1), "degrees_east"),
        ):
            file.createDimension(name, values.size)
            file.createVariable(name, "f8", (name,))[:] = values
            file[name].units = units
        file.createVariable("sst", "f8", ("time", "lat", "lon"))[:] = series["temp"][:, None, None]
        file["sst"].units = "degree_C"


def check_series(label: str, result: Path, table: Path) -> bool:
    expected = read_columns(table, **dict.fromkeys(["doy", "seas", *THRESHOLD_COLUMNS], "f8"))
    doy, percentile, seas, thresh = read(result, "doy", "percentile", "seas", "thresh")
    days = positions(expected["doy"], doy)
    levels = positions(np.array(list(THRESHOLD_COLUMNS.values())), percentile)
    passed = True
    for name, values in zip(["seas", *THRESHOLD_COLUMNS], [seas, *thresh[levels]]):
        difference = Difference().add(values.ravel()[days], expected[name])
        passed &= difference.report(f"{label} {name}", max_error=MAX_ERROR)
    return passed


def check_backend(backend: str, data: Path, command: str | None, work: Path) -> bool:
    job = (*JOB, "--backend", backend)
    grid = data_file(data, "oisst_tasman_1982_2016.nc")
    reference = data_file(data, "expected/tasman_hobday_1983_2012.nc")
    passed = True
    for precision in ("int16", "exact"):  # the grid is packed, so int16 loses nothing of it
        result = work / f"tasman_{precision}.nc"
        run_sstclim(command, grid, result, *job, "--precision", precision)
        passed &= check_grid(f"{backend} Tasman {precision}", result, reference, MAX_ERROR)

    percentiles = ("--percentile", *(f"{p:g}" for p in THRESHOLD_COLUMNS.values()))
    for name in SERIES:
        point, result = work / f"sst_{name}.nc", work / f"{name}.nc"
        table = data_file(data, f"expected/{name}_climatology.csv")
        write_point(data_file(data, f"series/sst_{name}.csv"), point)
        run_sstclim(command, point, result, *job, *percentiles, "--precision", "exact")
        passed &= check_series(f"{backend} {name}", result, table)
    return passed


if __name__ == "__main__":
    sys.exit(check_backends(__doc__, check_backend))
