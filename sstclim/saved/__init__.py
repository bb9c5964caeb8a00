"""A stored climatology, in any layout and from any program, read a day at a time.

interface   what every layout offers
day_files, cf_file, table   the three layouts
provenance  what a result says of its own making, and which formats can be read
days        which days of the year a CF file holds
maps        a NetCDF variable as maps of its grid
netcdf      opening a result, and finding its variables and its grid
"""

from __future__ import annotations

import contextlib
import os

from sstclim.errors import InputError
from sstclim.saved.cf_file import CfFile
from sstclim.saved.day_files import DayFiles, day_named, list_days
from sstclim.saved.interface import SavedClimatology
from sstclim.saved.netcdf import open_dataset, reading
from sstclim.saved.table import Table
from sstclim.tables.baseline import is_csv

__all__ = ["SavedClimatology", "open_climatology"]


def open_climatology(path: str | os.PathLike[str]) -> SavedClimatology:
    """Open a folder of `MMDD.nc` files, one such file, a CF file, or one cell's CSV file."""
    path = os.fspath(path)
    if os.path.isdir(path):
        return DayFiles(path, list_days(path))
    if not os.path.isfile(path):
        raise InputError(
            f"{path} does not exist. Give a folder of MMDD.nc files, or one .nc or .csv file."
        )
    if is_csv(path):
        return Table(path)
    with reading(path), contextlib.ExitStack() as unless_kept:
        dataset = unless_kept.enter_context(open_dataset(path))
        day = day_named(path)
        if day and "Climmean" in dataset.variables:
            return DayFiles(path, {day: path})
        saved = CfFile(path, dataset)
        unless_kept.pop_all()
        return saved
