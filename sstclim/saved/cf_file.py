"""The CF layout: all days in one file."""

from __future__ import annotations

import netCDF4
import numpy as np
from numpy.typing import NDArray

from sstclim.days import ANY_CALENDARS_DAYS, MonthDay
from sstclim.model import Block
from sstclim.saved.days import stored_days
from sstclim.saved.interface import SavedClimatology
from sstclim.saved.maps import Maps
from sstclim.saved.netcdf import find_variable, malformed, own_attributes, read_grid, reading
from sstclim.saved.provenance import read_provenance


class CfFile(SavedClimatology):
    def __init__(self, path: str, dataset: netCDF4.Dataset) -> None:
        self.settings, self.calendar, self.rounded = read_provenance(path, own_attributes(dataset))
        find_variable(dataset, path, "seas")
        self.path, self.grid, self._dataset = path, read_grid(dataset, path), dataset

        doy = find_variable(dataset, path, "doy")
        if doy.ndim != 1 or doy.size == 0:
            raise malformed(path, "its doy is not a list of days")
        self._day_dimension = doy.dimensions[0]
        stored, self.assumptions = stored_days(dataset, path, self.calendar)
        self._steps = {day: step for step, day in enumerate(stored)}
        if len(self._steps) != doy.size or not ANY_CALENDARS_DAYS.issuperset(stored):
            raise malformed(path, "its days repeat, or are no days of the year")
        self.days = tuple(sorted(stored))

        self.percentiles, self._levels = _stored_percentiles(dataset, path)
        self._seas = Maps(dataset, path, "seas", self._day_dimension)
        self._thresh = Maps(dataset, path, "thresh", self._day_dimension, *self._levels[0])
        self.units, self.single = self._thresh.units, self._thresh.single

    def read_block(self, day: MonthDay, block: Block) -> NDArray[np.float64]:
        step = {self._day_dimension: self._steps[day]}
        with reading(self.path):
            thresh = [self._thresh.read({**step, **level}, block) for level in self._levels]
            return np.stack([self._seas.read(step, block), *thresh])

    def plain_offsets(self, days: list[MonthDay], level: int) -> NDArray[np.int64] | None:
        maps = self._seas, self._thresh
        dtype = np.dtype("<f4" if self.single else "<f8")
        if not (self._steps.keys() >= set(days) and all(each.is_plain(dtype) for each in maps)):
            return None
        import h5py

        with reading(self.path), open(self.path, "rb") as raw, h5py.File(raw, "r") as file:
            starts = [file[name].id.get_offset() for name in ("seas", "thresh")]
        if None in starts:
            return None
        steps = np.array([self._steps[day] for day in days])
        before = np.stack([steps, steps + level * len(self.days)])
        offsets: NDArray[np.int64] = before * self.grid.cells * dtype.itemsize + np.c_[starts]
        return offsets

    def close(self) -> None:
        if self._dataset.isopen():
            self._dataset.close()


def _stored_percentiles(
    dataset: netCDF4.Dataset, path: str
) -> tuple[tuple[float, ...] | None, list[dict[str, int]]]:
    """The percentiles, and the position of each in `thresh`."""
    if "percentile" not in dataset.variables:
        return None, [{}]
    variable = find_variable(dataset, path, "percentile")
    # By way of the shortest decimal, so that a float32 99.9 is 99.9.
    values = tuple(float(str(value)) for value in np.ma.getdata(variable[...]).ravel())
    if variable.ndim > 1 or not values or not all(0 <= value <= 100 for value in values):
        raise malformed(path, "its percentile is not a list of numbers from 0 to 100")
    if len(values) == 1:
        return values, [{}]
    return values, [{variable.dimensions[0]: level} for level in range(len(values))]
