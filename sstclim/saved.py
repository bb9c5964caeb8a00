"""A stored climatology, in either layout and from any program, read a day at a time."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple

import netCDF4
import numpy as np
from numpy.typing import NDArray

from sstclim.days import Calendar, MonthDay, year_axis
from sstclim.errors import InputError
from sstclim.model import Grid
from sstclim.tables.baseline import is_csv, read_baseline

NEWEST_FORMAT = 1
ROUNDED = "sstclim_rounded"

_DAY_FILE = re.compile(r"([0-9]{2})([0-9]{2})\.nc")
_THRESHOLD = re.compile(r"P([0-9]+(?:p[0-9]+)?)_sst")
_ANY_CALENDARS_DAYS = frozenset(year_axis(366) + year_axis(360))
_DECODING = {"scale_factor", "add_offset", "missing_value", "valid_min", "valid_max", "valid_range"}
_MOST_CACHE_BYTES = 256 << 20  # for each of the two variables


class SavedDay(NamedTuple):
    """Float64, NaN where missing; cells are in the order of the climatology's grid."""

    seas: NDArray[np.float64]  # (cell,)
    thresh: NDArray[np.float64]  # (percentile, cell)


class SavedClimatology(ABC):
    """What both layouts offer. Use it in a `with` block, and from one thread at a time."""

    days: tuple[MonthDay, ...]  # in calendar order
    percentiles: tuple[float, ...] | None  # None: one threshold, and the file does not say which
    assumptions: tuple[str, ...] = ()  # what the file left open, in sentences to show the user
    units: str  # empty if it does not say
    single: bool  # its numbers have float32's precision at best
    rounded: bool | None = None  # its samples were, to 0.002 °C; None if it does not say

    def __init__(self, path: str, header: netCDF4.Dataset, header_path: str) -> None:
        self.path = path
        self.grid = _grid(header, header_path)
        self.settings = _settings(header, header_path)  # None if another program wrote it
        self.calendar = _calendar(header)  # None if it does not say
        self.rounded = bool(header.sstclim_rounded) if ROUNDED in header.ncattrs() else None

    @abstractmethod
    def read(self, day: MonthDay) -> SavedDay:
        """One of `days`."""

    def plain_offsets(self, days: list[MonthDay], level: int) -> NDArray[np.int64] | None:
        """Where in the file the mean's and one threshold's maps begin, as [2][day], if they are
        plain floats in the order of the grid."""
        return None

    def close(self) -> None:  # noqa: B027 (a folder holds nothing open)
        pass

    def __enter__(self) -> SavedClimatology:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_climatology(path: str | os.PathLike[str]) -> SavedClimatology:
    """Open a folder of `MMDD.nc` files, one such file, a CF file, or one cell's CSV file."""
    path = os.fspath(path)
    if os.path.isdir(path):
        return _DayFiles(path, _list_days(path))
    if not os.path.isfile(path):
        raise InputError(
            f"{path} does not exist. Give a folder of MMDD.nc files, or one .nc or .csv file."
        )
    if is_csv(path):
        return _Table(path)
    with _reading(path), contextlib.ExitStack() as unless_kept:
        dataset = unless_kept.enter_context(_open(path))
        day = _day_named(path)
        if day and "Climmean" in dataset.variables:
            return _DayFiles(path, {day: path})
        saved = _CfFile(path, dataset)
        unless_kept.pop_all()
        return saved


class _DayFiles(SavedClimatology):
    """The contest layout. A day comes from its file's name: `dayofyear` depends on the axis."""

    def __init__(self, path: str, files: dict[MonthDay, str]) -> None:
        self.days = tuple(sorted(files))
        self._files = files
        self._first = files[self.days[0]]
        with _reading(self._first), _open(self._first) as dataset:
            _check_kind(dataset, self._first, "Climmean")
            super().__init__(path, dataset, self._first)
            self._thresholds = _threshold_names(dataset, self._first)
            self.units, self.single = _numbers(dataset[next(iter(self._thresholds.values()))])
        self.percentiles = tuple(self._thresholds)

    def read(self, day: MonthDay) -> SavedDay:
        path = self._files[day]
        with _reading(path), _open(path) as dataset:
            _check_kind(dataset, path, "Climmean")
            if not _same_grid(_grid(dataset, path), self.grid):
                raise InputError(
                    f"{path} has another grid than {self._first}. "
                    "Keep each climatology in a folder of its own."
                )
            seas, *thresh = (
                _Maps(dataset, path, name).read({})
                for name in ("Climmean", *self._thresholds.values())
            )
        return SavedDay(seas, np.stack(thresh))


class _CfFile(SavedClimatology):
    def __init__(self, path: str, dataset: netCDF4.Dataset) -> None:
        _check_kind(dataset, path, "seas")
        super().__init__(path, dataset, path)
        self._dataset = dataset

        doy = _variable(dataset, path, "doy")
        if doy.ndim != 1 or doy.size == 0:
            raise _malformed(path, "its doy is not a list of days")
        self._day_dimension = doy.dimensions[0]
        stored, self.assumptions = _stored_days(dataset, path, self.calendar)
        self._steps = {day: step for step, day in enumerate(stored)}
        if len(self._steps) != doy.size or not _ANY_CALENDARS_DAYS.issuperset(stored):
            raise _malformed(path, "its days repeat, or are no days of the year")
        self.days = tuple(sorted(stored))

        self.percentiles, self._levels = _stored_percentiles(dataset, path)
        self._seas = _Maps(dataset, path, "seas", self._day_dimension)
        self._thresh = _Maps(dataset, path, "thresh", self._day_dimension, *self._levels[0])
        self.units, self.single = _numbers(dataset["thresh"])

    def read(self, day: MonthDay) -> SavedDay:
        step = {self._day_dimension: self._steps[day]}
        with _reading(self.path):
            thresh = [self._thresh.read({**step, **level}) for level in self._levels]
            return SavedDay(self._seas.read(step), np.stack(thresh))

    def plain_offsets(self, days: list[MonthDay], level: int) -> NDArray[np.int64] | None:
        maps = self._seas, self._thresh
        dtype = np.dtype("<f4" if self.single else "<f8")
        if not (self._steps.keys() >= set(days) and all(each.is_plain(dtype) for each in maps)):
            return None
        import h5py

        with _reading(self.path), open(self.path, "rb") as raw, h5py.File(raw, "r") as file:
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


class _Table(SavedClimatology):
    """One cell's baseline in a CSV file."""

    def __init__(self, path: str) -> None:
        table = read_baseline(path, NEWEST_FORMAT)
        self.path, self.grid = path, Grid(1, 1, (table.lat,), (table.lon,))
        self.settings, self.calendar, self.units = table.settings, table.calendar, table.units
        self.percentiles, self.assumptions = table.percentiles, table.assumptions
        self.days, self.single, self._values = tuple(table.values), False, table.values
        self.rounded = table.rounded

    def read(self, day: MonthDay) -> SavedDay:
        fields = np.array(self._values[day])[:, None]
        return SavedDay(fields[0], fields[1:])


class _Maps:
    """A variable as maps of the grid, one for each position along the `stacked` dimensions.

    Dimensions go by name, so a square grid stored as (lon, lat) is not taken for (lat, lon).
    """

    def __init__(self, dataset: netCDF4.Dataset, path: str, name: str, *stacked: str) -> None:
        self._variable = variable = _variable(dataset, path, name)
        lat, lon = _coordinates(dataset, path)
        self._plane = lat.dimensions if lat.ndim == 2 else lat.dimensions + lon.dimensions
        wanted = (*stacked, *self._plane)
        long = [d for d, n in zip(variable.dimensions, variable.shape) if d in wanted or n != 1]
        if sorted(long) != sorted(wanted):
            found, needed = ", ".join(variable.dimensions), ", ".join(wanted)
            raise _malformed(path, f"its {name} has the dimensions ({found}), not ({needed})")
        if stacked:
            _cache_a_days_chunks(variable, stacked[0])
        self._order = (*reversed(stacked), *self._plane)

    def is_plain(self, dtype: np.dtype[Any]) -> bool:
        """Whether its bytes are its values, map after map, with NaN for missing."""
        variable = self._variable
        return bool(
            variable.dimensions == self._order
            and variable.dtype == dtype
            and variable.endian() == "little"
            and variable.chunking() == "contiguous"
            and np.isnan(getattr(variable, "_FillValue", 0))
            and _DECODING.isdisjoint(variable.ncattrs())
        )

    def read(self, position: dict[str, int]) -> NDArray[np.float64]:
        dimensions = self._variable.dimensions
        index = tuple(slice(None) if d in self._plane else position.get(d, 0) for d in dimensions)
        values = _floats(self._variable[index])
        stored = tuple(d for d in dimensions if d in self._plane)
        return (values if stored == self._plane else values.T).ravel()


def _cache_a_days_chunks(variable: netCDF4.Variable[Any], day_dimension: str) -> None:
    """Chunks that span many days would otherwise be inflated again for each of them."""
    chunk = variable.chunking()
    if not isinstance(chunk, list) or chunk[variable.dimensions.index(day_dimension)] == 1:
        return
    across = zip(variable.dimensions, variable.shape, chunk)
    count = math.prod(-(-size // each) for d, size, each in across if d != day_dimension)
    size = count * math.prod(chunk) * variable.dtype.itemsize
    if size <= _MOST_CACHE_BYTES:
        variable.set_var_chunk_cache(size=size, nelems=min(10 * count + 1, 100_003))


def _open(path: str) -> netCDF4.Dataset:
    return netCDF4.Dataset(os.path.abspath(path))  # the library takes some relative names for URLs


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {path} ({cause}). If it is cut off or damaged, copy or compute it again."
        ) from None


def _malformed(path: str, cause: str) -> InputError:
    return InputError(
        f"{path} is not a climatology: {cause}. Give a folder of MMDD.nc files with Climmean "
        "and P90_sst, or one file with seas(doy, lat, lon) and thresh(doy, lat, lon)."
    )


def _variable(dataset: netCDF4.Dataset, path: str, *names: str) -> netCDF4.Variable[Any]:
    """The first of `names` that the file has."""
    for name in names:
        if name in dataset.variables:
            variable = dataset.variables[name]
            if not (isinstance(variable.datatype, np.dtype) and variable.dtype.kind in "fiu"):
                raise _malformed(path, f"its {name} does not hold numbers")
            return variable
    raise _malformed(path, f"it has no variable {names[0]}")


def _numbers(variable: netCDF4.Variable[Any]) -> tuple[str, bool]:
    return str(getattr(variable, "units", "")), variable.dtype.itemsize < 8


def _floats(values: Any) -> NDArray[np.float64]:
    return np.asarray(np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan))


def _check_kind(dataset: netCDF4.Dataset, path: str, mean: str) -> None:
    """The format comes first: a later one may name its variables otherwise."""
    version = getattr(dataset, "sstclim_format", NEWEST_FORMAT)
    if not isinstance(version, (int, np.integer)) or version > NEWEST_FORMAT:
        writer = getattr(dataset, "sstclim_version", "of a later version")
        raise InputError(
            f"{path} is in format {version}, from sstclim {writer}, and this sstclim reads "
            f"formats up to {NEWEST_FORMAT}. Upgrade sstclim, or compute the file again."
        )
    _variable(dataset, path, mean)


def _settings(dataset: netCDF4.Dataset, path: str) -> dict[str, Any] | None:
    if "sstclim_settings" not in dataset.ncattrs():
        return None
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        settings = json.loads(dataset.getncattr("sstclim_settings"))
        if isinstance(settings, dict):
            return settings
    raise InputError(f"{path} has a damaged attribute sstclim_settings. Compute the file again.")


def _calendar(dataset: netCDF4.Dataset) -> Calendar | None:
    names = {calendar.value: calendar for calendar in Calendar}
    names.update(dict.fromkeys(("gregorian", "proleptic_gregorian"), Calendar.STANDARD))
    names.update({"365_day": Calendar.NOLEAP, "366_day": Calendar.ALL_LEAP})
    return names.get(str(getattr(dataset, "sstclim_calendar", "")).lower())


def _coordinates(
    dataset: netCDF4.Dataset, path: str
) -> tuple[netCDF4.Variable[Any], netCDF4.Variable[Any]]:
    # `latitude` comes before `Lat`, which beside it only numbers the rows of a curvilinear grid.
    lat = _variable(dataset, path, "lat", "latitude", "Lat")
    lon = _variable(dataset, path, "lon", "longitude", "Lon")
    regular = max(lat.ndim, lon.ndim) < 2 and not set(lat.dimensions) & set(lon.dimensions)
    curvilinear = lat.ndim == 2 and lat.dimensions == lon.dimensions
    if not (regular or curvilinear) or 0 in (lat.size, lon.size):
        raise _malformed(path, f"its {lat.name} and {lon.name} do not form a grid")
    return lat, lon


def _grid(dataset: netCDF4.Dataset, path: str) -> Grid:
    lat, lon = (_floats(variable[...]) for variable in _coordinates(dataset, path))
    rows, cols = lat.shape if lat.ndim == 2 else (lat.size, lon.size)
    return Grid(rows, cols, array("d", lat.tobytes()), array("d", lon.tobytes()), lat.ndim == 2)


def _same_grid(one: Grid, other: Grid) -> bool:
    return (
        (one.rows, one.cols) == (other.rows, other.cols)
        and np.array_equal(one.lat, other.lat, equal_nan=True)
        and np.array_equal(one.lon, other.lon, equal_nan=True)
    )


def _day_named(path: str) -> MonthDay | None:
    match = _DAY_FILE.fullmatch(os.path.basename(path))
    day = MonthDay(int(match[1]), int(match[2])) if match else None
    return day if day in _ANY_CALENDARS_DAYS else None


def _list_days(folder: str) -> dict[MonthDay, str]:
    try:
        names = os.listdir(folder)
    except OSError as error:
        raise InputError(
            f"Cannot list {folder}: {error.strerror}. Check its permissions."
        ) from None
    files = {day: os.path.join(folder, name) for name in names if (day := _day_named(name))}
    if not files:
        raise _malformed(folder, "it holds no file named MMDD.nc")
    return files


def _threshold_names(dataset: netCDF4.Dataset, path: str) -> dict[float, str]:
    matches = filter(None, map(_THRESHOLD.fullmatch, dataset.variables))
    names = {float(match[1].replace("p", ".")): match[0] for match in matches}
    if not names:
        raise _malformed(path, "it has no variable P90_sst, nor another percentile")
    return names


def _stored_percentiles(
    dataset: netCDF4.Dataset, path: str
) -> tuple[tuple[float, ...] | None, list[dict[str, int]]]:
    """The percentiles, and the position of each in `thresh`."""
    if "percentile" not in dataset.variables:
        return None, [{}]
    variable = _variable(dataset, path, "percentile")
    # By way of the shortest decimal, so that a float32 99.9 is 99.9.
    values = tuple(float(str(value)) for value in np.ma.getdata(variable[...]).ravel())
    if variable.ndim > 1 or not values or not all(0 <= value <= 100 for value in values):
        raise _malformed(path, "its percentile is not a list of numbers from 0 to 100")
    if len(values) == 1:
        return values, [{}]
    return values, [{variable.dimensions[0]: level} for level in range(len(values))]


def _whole_numbers(dataset: netCDF4.Dataset, path: str, name: str) -> list[int]:
    values = _floats(_variable(dataset, path, name)[...]).ravel()
    if not np.isin(values, np.arange(1, 367)).all():
        raise _malformed(path, f"its {name} holds other than whole numbers from 1 to 366")
    return [int(value) for value in values]


def _stored_days(
    dataset: netCDF4.Dataset, path: str, calendar: Calendar | None
) -> tuple[list[MonthDay], tuple[str, ...]]:
    """The days in the file's order, and what had to be assumed to name them."""
    if "month" in dataset.variables and "day" in dataset.variables:
        months, days = (_whole_numbers(dataset, path, name) for name in ("month", "day"))
        return [MonthDay(month, day) for month, day in zip(months, days)], ()

    numbers = _whole_numbers(dataset, path, "doy")
    length, certain = _axis_length(numbers, calendar)
    if max(numbers) > length:
        raise _malformed(path, f"its doy reaches {max(numbers)} in a year of {length} days")
    axis = year_axis(length)
    assumption = (
        f"{path} numbers its days without saying how long its year is. Taken as {length} days, "
        f"so that doy {max(numbers)} is {axis[max(numbers) - 1]}; if that is wrong, give it the "
        "variables month(doy) and day(doy)."
    )
    return [axis[number - 1] for number in numbers], () if certain else (assumption,)


def _axis_length(numbers: list[int], calendar: Calendar | None) -> tuple[int, bool]:
    """The length of the year that `numbers` count in, and whether the file settles it."""
    if calendar in (Calendar.DAY_360, Calendar.ALL_LEAP):
        return calendar.year_length, True
    if max(numbers) == 366:
        return 366, True
    if calendar is None and len(numbers) == max(numbers) == 360:
        return 360, False
    # The 365 and 366-day axes agree up to 28 February.
    return 365, len(numbers) == 365 or max(numbers) <= 59
