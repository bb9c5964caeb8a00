"""The daily archive rewritten, outside any timing, into the forms that programs read fastest."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Literal

import netCDF4
import numpy as np
from numpy.typing import NDArray

from sstclim.bench import oisst_archive, timing

_DAYS_AT_ONCE = 128


def write_whole_and_bands(
    archive: Path, years: tuple[int, int], band_count: int, folder: Path
) -> tuple[Path, list[Path]]:
    """Uncompressed files of all days: the whole grid as int16, and bands of it as float32.

    Band `i` holds every `band_count`-th row from row `i`, so that all have about as much sea.
    """
    paths = [oisst_archive.path_of(archive, date) for date in oisst_archive.dates(years)]
    lat, lon = oisst_archive.axes(*oisst_archive.read_codes(paths[0]).shape)
    whole_path = folder / "whole.nc"
    band_paths = [folder / f"band{band}.nc" for band in range(band_count)]
    with timing.processes() as pool, contextlib.ExitStack() as files:
        whole = files.enter_context(_create(whole_path, "NETCDF4", "i2", years, lat, lon))
        # CDO reads a step at a time, which costs far less in NetCDF3 than through HDF5.
        bands = [
            files.enter_context(
                _create(path, "NETCDF3_64BIT_OFFSET", "f4", years, lat[band::band_count], lon)
            )
            for band, path in enumerate(band_paths)
        ]
        for first in range(0, len(paths), _DAYS_AT_ONCE):
            codes = np.array(pool.map(oisst_archive.read_codes, paths[first:][:_DAYS_AT_ONCE]))
            steps = slice(first, first + len(codes))
            whole["sst"][steps] = codes
            values = np.where(codes == oisst_archive.FILL, codes, codes * oisst_archive.SCALE)
            for band, file in enumerate(bands):
                file["sst"][steps] = values[:, band::band_count].astype(np.float32)
    return whole_path, band_paths


def write_raw(band: Path) -> Path:
    """A band as bare float32, day after day, for Octave, whose core reads no NetCDF."""
    raw = band.with_suffix(".f32")
    with netCDF4.Dataset(band) as file:
        np.ma.filled(file["sst"][:], np.nan).astype("=f4").tofile(raw)
    return raw


def _create(
    path: Path,
    kind: Literal["NETCDF4", "NETCDF3_64BIT_OFFSET"],
    dtype: str,
    years: tuple[int, int],
    lat: NDArray[np.float64],
    lon: NDArray[np.float64],
) -> netCDF4.Dataset:
    file = netCDF4.Dataset(path, "w", format=kind)
    file.set_fill_off()
    coordinates = {
        "time": (np.arange(len(oisst_archive.dates(years))), f"days since {years[0]}-01-01"),
        "lat": (lat, "degrees_north"),
        "lon": (lon, "degrees_east"),
    }
    for name, (values, units) in coordinates.items():
        file.createDimension(name, values.size)
        file.createVariable(name, "f8", (name,)).units = units
    file["time"].calendar = "standard"
    sst = file.createVariable("sst", dtype, tuple(coordinates), fill_value=oisst_archive.FILL)
    sst.units = "degC"
    if dtype == "i2":
        sst.scale_factor = oisst_archive.SCALE
    sst.set_auto_maskandscale(False)
    for name, (values, _) in coordinates.items():
        file[name][:] = values
    return file
