"""What kind of result a file is, and parts of its maps: a whole one may not fit in memory."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import netCDF4
import numpy as np

from sstclim.days import MonthDay
from sstclim.errors import InputError
from sstclim.model import Block
from sstclim.plots.view import Floats
from sstclim.saved import SavedClimatology
from sstclim.tables.baseline import is_csv
from sstclim.tables.rows import read_rows
from sstclim.write.layouts import percentile_name

BASELINE, ERRORS, DATA = "baseline", "errors", "data"  # the other kinds are detect's products


def kind_of(path: str) -> str:
    """Whatever is no result counts as data, whose faults the catalog knows best."""
    if os.path.isdir(path):
        days = (re.fullmatch(r"[01]\d[0-3]\d\.nc", name) for name in sorted(os.listdir(path)))
        first = next(filter(None, days), None)
        return BASELINE if first and kind_of(os.path.join(path, first[0])) == BASELINE else DATA
    if not os.path.isfile(path):
        if not any(mark in path for mark in "*?["):
            raise InputError(f"{path} does not exist. Check the path.")
        return DATA
    if re.search(r"RMSE_.*\.txt$", os.path.basename(path)):
        return ERRORS
    if is_csv(path):
        headings = {cell.lower() for row in read_rows(path)[:50] for cell in row.cells}
        return "events" if "date_peak" in headings else BASELINE if "seas" in headings else DATA
    if not path.lower().endswith(".nc"):
        return DATA
    with opened(path) as dataset:
        if "sstclim_product" in dataset.ncattrs():
            return str(dataset.sstclim_product)
        return BASELINE if {"seas", "Climmean"} & set(dataset.variables) else DATA


@contextlib.contextmanager
def opened(path: str) -> Iterator[netCDF4.Dataset]:
    try:
        # The library takes some relative names for URLs.
        with netCDF4.Dataset(os.path.abspath(path)) as dataset:
            yield dataset
    except (OSError, RuntimeError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {path} ({cause}). If it is cut off or damaged, copy or compute it again."
        ) from None


def floats(values: Any) -> Floats:
    return np.asarray(np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan))


def part(variable: netCDF4.Variable[Any], block: Block, *leading: int | slice) -> Floats:
    rows, cols = slice(block.top, block.bottom), slice(block.left, block.right)
    return floats(variable[(*leading, rows, cols)])


@contextlib.contextmanager
def parts_of(saved: SavedClimatology) -> Iterator[Callable[[MonthDay, Block], Floats]]:
    """A reader of (field, row, column), where the fields are the mean and each percentile."""

    def from_whole(day: MonthDay, block: Block) -> Floats:
        fields = np.vstack(saved.read(day)).reshape(-1, saved.grid.rows, saved.grid.cols)
        return fields[:, block.top : block.bottom, block.left : block.right]

    def from_day_file(day: MonthDay, block: Block) -> Floats:
        names = ["Climmean", *map(percentile_name, saved.percentiles or ())]
        with opened(os.path.join(saved.path, f"{day.month:02d}{day.day:02d}.nc")) as dataset:
            if _lie_as(dataset, saved, dict.fromkeys(names, ("Lat", "Lon"))):
                return np.stack([part(dataset[name], block) for name in names])
        return from_whole(day, block)

    if is_csv(saved.path):
        yield from_whole
    elif os.path.isdir(saved.path):
        yield from_day_file
    else:
        with opened(saved.path) as dataset:
            plane = ("y", "x") if saved.grid.curvilinear else ("lat", "lon")
            levels = ("percentile",) * (len(saved.percentiles or ()) > 1)
            usual = {"seas": ("doy", *plane), "thresh": (*levels, "doy", *plane)}
            if not _lie_as(dataset, saved, usual) or {"month", "day"} - set(dataset.variables):
                yield from_whole  # only `saved` knows how other programs lay out theirs
                return
            days = list(zip(dataset["month"][:].tolist(), dataset["day"][:].tolist()))

            def from_single_file(day: MonthDay, block: Block) -> Floats:
                step = days.index(day)
                seas = part(dataset["seas"], block, step)
                thresh = part(dataset["thresh"], block, *[slice(None)] * len(levels), step)
                return np.concatenate([seas[None], thresh.reshape(-1, *seas.shape)])

            yield from_single_file


def _lie_as(
    dataset: netCDF4.Dataset, saved: SavedClimatology, dimensions: dict[str, tuple[str, ...]]
) -> bool:
    """Whether the file is as sstclim wrote it, on the grid that `saved` has."""
    grid, variables = saved.grid, dataset.variables
    axes = () if grid.curvilinear else zip(("Lat", "Lon"), (grid.lat, grid.lon))
    return (
        saved.settings is not None
        and all(np.array_equal(variables[name][:], at) for name, at in axes if name in variables)
        and all(
            name in variables
            and variables[name].dimensions == usual
            and variables[name].shape[-2:] == (grid.rows, grid.cols)
            for name, usual in dimensions.items()
        )
    )
