"""The contest layout. A day comes from its file's name: `dayofyear` depends on the axis."""

from __future__ import annotations

import os
import re

import netCDF4
import numpy as np
from numpy.typing import NDArray

from sstclim.days import ANY_CALENDARS_DAYS, MonthDay
from sstclim.errors import InputError
from sstclim.model import Block, Grid
from sstclim.saved.interface import SavedClimatology, spans
from sstclim.saved.maps import Maps
from sstclim.saved.netcdf import (
    find_coordinates,
    find_variable,
    floats,
    malformed,
    opened,
    own_attributes,
    read_grid,
)
from sstclim.saved.provenance import read_provenance

_DAY_FILE = re.compile(r"([0-9]{2})([0-9]{2})\.nc")
_THRESHOLD = re.compile(r"P([0-9]+(?:p[0-9]+)?)_sst")


class DayFiles(SavedClimatology):
    def __init__(self, path: str, files: dict[MonthDay, str]) -> None:
        self.path, self.days, self._files = path, tuple(sorted(files)), files
        self._first = first = files[self.days[0]]
        with opened(first) as dataset:
            provenance = read_provenance(first, own_attributes(dataset))
            find_variable(dataset, first, "Climmean")
            self.grid = read_grid(dataset, first)
            thresholds = _threshold_names(dataset, first)
            self._names = ["Climmean", *thresholds.values()]
            thresh = Maps(dataset, first, self._names[1])
        self.settings, self.calendar, self.rounded = provenance
        self.percentiles, self.units, self.single = tuple(thresholds), thresh.units, thresh.single

    def read_block(self, day: MonthDay, block: Block) -> NDArray[np.float64]:
        path = self._files[day]
        with opened(path) as dataset:
            if read_provenance(path, own_attributes(dataset)).settings != self.settings:
                raise InputError(
                    f"{path} was made with other settings than {self._first}. "
                    "Let every shard finish, or compute the folder again."
                )
            if not _lies_on(self.grid, dataset, path, block):
                raise InputError(
                    f"{path} has another grid than {self._first}. "
                    "Keep each climatology in a folder of its own."
                )
            return np.stack([Maps(dataset, path, name).read({}, block) for name in self._names])


def day_named(path: str) -> MonthDay | None:
    match = _DAY_FILE.fullmatch(os.path.basename(path))
    day = MonthDay(int(match[1]), int(match[2])) if match else None
    return day if day in ANY_CALENDARS_DAYS else None


def list_days(folder: str) -> dict[MonthDay, str]:
    try:
        names = os.listdir(folder)
    except OSError as error:
        raise InputError(
            f"Cannot list {folder}: {error.strerror}. Check its permissions."
        ) from None
    files = {day: os.path.join(folder, name) for name in names if (day := day_named(name))}
    if not files:
        raise malformed(folder, "it holds no file named MMDD.nc")
    return files


def _threshold_names(dataset: netCDF4.Dataset, path: str) -> dict[float, str]:
    matches = filter(None, map(_THRESHOLD.fullmatch, dataset.variables))
    names = {float(match[1].replace("p", ".")): match[0] for match in matches}
    if not names:
        raise malformed(path, "it has no variable P90_sst, nor another percentile")
    return names


def _lies_on(grid: Grid, dataset: netCDF4.Dataset, path: str, block: Block) -> bool:
    """Of a curvilinear grid, whose coordinates are as large as its maps, only the block is read."""
    for variable, expected in zip(find_coordinates(dataset, path), (grid.lat, grid.lon)):
        if not grid.curvilinear:
            found, wanted = floats(variable[...]).ravel(), np.asarray(expected)
        elif variable.shape == (grid.rows, grid.cols):
            found = floats(variable[spans(block)])
            wanted = np.asarray(expected).reshape(variable.shape)[spans(block)]
        else:
            return False
        if not np.array_equal(found, wanted, equal_nan=True):
            return False
    return True
