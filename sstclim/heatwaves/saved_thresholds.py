"""Brings a saved climatology onto the input's cells and days, if it is of the same quantity."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sstclim.config.analyses import ThresholdSettings
from sstclim.core.calendars import AROUND_LEAP_DAY, LEAP_DAY, MonthDay, show_season
from sstclim.core.errors import InputError
from sstclim.core.files import Scratch
from sstclim.core.grid import Block
from sstclim.core.layer_axes import (
    Layer,
    doubts_of_labels,
    is_same_depth,
    shared_labels,
    show_depth,
)
from sstclim.core.matching import Indices, Match, is_same_grid
from sstclim.core.storage import CELSIUS
from sstclim.core.tables import printable
from sstclim.heatwaves.thresholds import (
    Maps,
    Slopes,
    Thresholds,
    choose_percentile,
    departures,
    empty_maps,
    show_extent,
)
from sstclim.inputs.archive import Archive
from sstclim.inputs.units import KELVIN_SIZES, units_named
from sstclim.inputs.variables import CONTEST_NAME, is_sst, labelled
from sstclim.machine.resources import Resources
from sstclim.results.blocks import Gatherer, before_reading, cut, fit_reading
from sstclim.results.saved import Floats, spans
from sstclim.results.saved_baseline import SavedClimatology
from sstclim.sweep.consumer import Consumer
from sstclim.sweep.record import Record
from sstclim.sweep.saved_cells import match_saved_cells
from sstclim.sweep.schedule import least_bytes

_SURFACE_METRES = 5  # the top level of any model lies above this


def saved_thresholds(saved: SavedClimatology, consumer: Consumer[ThresholdSettings]) -> Thresholds:
    sweep, record, settings = consumer.sweep, consumer.record, consumer.settings
    _check_meaning(saved, record)
    _check_mean(saved, record)
    if settings.detrend and saved.origin is None:
        raise InputError(
            f"{saved.path} has no trend. Compute it again with --detrend, or leave that out."
        )
    cols = max(record.grid.cols, saved.grid.cols)
    resources = before_reading(sweep.resources.before(least_bytes(consumer)), [saved], cols)
    cells = match_saved_cells(saved.path, saved.grid, consumer, resources, "a climatology")
    most_cells = fit_reading(resources, [saved], cols)
    if record.archive.units == CELSIUS and saved.settings is None:
        _check_size(saved, most_cells)
    if cells.twins.size:
        _check_twins(saved, cells.twins, most_cells)
    offered = set(saved.days)
    if offered.issuperset(AROUND_LEAP_DAY):
        offered.add(LEAP_DAY)
    days = sorted(offered.intersection(record.days_of_year))
    if not days:
        raise InputError(
            f"{saved.path} has only {show_season(offered, record.archive.calendar)}, and the "
            f"{show_extent(record)}. Compute a climatology of those days."
        )

    percentile, level = None, 0
    if saved.percentiles:
        percentile = choose_percentile(settings, saved.percentiles, saved.path)
        level = saved.percentiles.index(percentile)
    else:
        _check_side(saved, settings.cold, days[0], most_cells)
    for message in (
        *saved.assumptions,
        *_doubts(saved, settings, record.archive),
        *_doubts_of_cells(saved, record),
    ):
        sweep.observer.warned(message)

    trend = _slopes(saved, cells, resources)
    maps = _in_place(saved, days, cells, level, sweep.scratch)
    if maps is None:
        maps = empty_maps(len(days), saved.single, sweep, resources)
        _copy(saved, days, cells, level, maps, resources)
    precision = (saved.settings or {}).get("precision")
    rounded, identity = saved.rounded if precision == "int16" else False, _identity(saved.path)
    return Thresholds(
        saved.path, days, maps, percentile, precision, rounded, saved.settings, identity, trend
    )


def _check_twins(saved: SavedClimatology, twins: Indices, most_cells: int) -> None:
    pairs = Gatherer(saved.grid, twins, most_cells)
    for day in saved.days:
        values = pairs.gather(functools.partial(saved.read_block, day), saved.fields)
        if not np.array_equal(values[..., 0], values[..., 1], equal_nan=True):
            raise InputError(
                f"{saved.path} has several cells with different values at one place, and nothing "
                "tells which is the input's. Give the input on that whole grid, or compute a "
                "climatology from this input."
            )


def _copy(
    saved: SavedClimatology,
    days: list[MonthDay],
    cells: Match,
    level: int,
    maps: Maps,
    resources: Resources,
) -> None:
    rows, cols = len(cells.starts), len(cells.shifts)
    most_cells = fit_reading(resources, [saved], max(cols, saved.grid.cols), maps.resident_bytes)
    for block in cut(rows, cols, most_cells, saved.cost.chunk_rows, cols):
        same_cells = Gatherer(saved.grid, cells.of(block), most_cells)
        for row, day in enumerate(days):
            terms = [
                same_cells.gather(functools.partial(saved.read_block, each), saved.fields)
                for each in ([day] if day in saved.days else AROUND_LEAP_DAY)
            ]
            for field, theirs in enumerate((0, 1 + level)):
                mean = np.mean([each[theirs] for each in terms], axis=0)
                maps.put(field, row, block.top * cols + block.left, mean.ravel())


def _slopes(saved: SavedClimatology, cells: Match, resources: Resources) -> Slopes | None:
    if saved.origin is None:
        return None
    rows, cols = len(cells.starts), len(cells.shifts)
    resources.require(8 * rows * cols)
    slopes = np.full((rows, cols), np.nan)
    most_cells = fit_reading(resources, [saved], max(cols, saved.grid.cols))
    for block in cut(rows, cols, most_cells, saved.cost.chunk_rows, cols):
        same_cells = Gatherer(saved.grid, cells.of(block), most_cells)
        slopes[spans(block)] = same_cells.gather(saved.read_trend, 1).reshape(block.rows, -1)
    return Slopes(saved.origin, slopes.ravel())


def _in_place(
    saved: SavedClimatology,
    days: list[MonthDay],
    cells: Match,
    level: int,
    scratch: Scratch,
) -> Maps | None:
    """Uses the file's own bytes, if they lie as the engine wants them."""
    if not cells.is_consecutive:
        return None
    offsets = saved.plain_offsets(days, level)
    if offsets is None:
        return None
    dtype = np.dtype("f4" if saved.single else "f8")
    descriptor = os.open(saved.path, os.O_RDONLY)
    scratch.callback(os.close, descriptor)
    offsets = offsets + cells.of(Block(0, 1, 0, 1)).item() * dtype.itemsize
    return Maps(dtype, offsets, None, descriptor, saved.path)


def _identity(path: str) -> object:
    if not os.path.exists(path):
        return None
    names = sorted(os.listdir(path)) if os.path.isdir(path) else []
    paths = [os.path.join(path, name) for name in names if name[0].isdigit()] or [path]
    return [(each.st_size, each.st_mtime_ns) for each in map(os.stat, paths)]


def _check_meaning(saved: SavedClimatology, record: Record) -> None:
    archive = record.archive
    if saved.calendar not in (None, archive.calendar):
        assert saved.calendar
        raise InputError(
            f"{saved.path} is for the {saved.calendar.value} calendar, and the input has the "
            f"{archive.calendar.value} one. Compute a climatology from this input."
        )
    stated = units_named(saved.units)
    if saved.units != archive.units and stated and (stated.shift or stated.name != archive.units):
        raise InputError(
            f"{saved.path} is in {saved.units}, and the input is read in "
            f"{archive.units or 'no units'}. Convert it, or compute a climatology from this input."
        )


def _check_mean(saved: SavedClimatology, record: Record) -> None:
    """A mean varies less than its cells do, so the threshold of one never serves the other.

    A series that does not say what it is may be a mean that was extracted before.
    """
    ours, theirs = record.selection.cells.chosen.recipe, saved.settings or {}
    if theirs.get("mean") and not ours.get("mean") and record.archive.grid.cells > 1:
        raise InputError(
            f"{saved.path} is of a mean, and the input's cells are taken singly. "
            f"Pass {_choosing_flags(theirs)}, or compute a climatology of those cells."
        )
    if ours.get("mean") and (saved.grid.cells > 1 or "point" in theirs):
        raise InputError(
            f"{saved.path} is of single cells, and says nothing of their mean's threshold. "
            "Compute a climatology with --mean and the same cells, or pass --years instead."
        )
    if ours.get("mean") and theirs.get("mean") and not is_same_grid(record.grid, saved.grid):
        raise InputError(
            f"{saved.path} is of the mean of other cells, or of another grid. Give its input and "
            f"{_choosing_flags(theirs)}, or compute a climatology of this mean."
        )


def _choosing_flags(recipe: Mapping[str, Any]) -> str:
    """Gives the flags that chose a baseline's cells."""
    flags = ["--mean"] if recipe.get("mean") else []
    if isinstance(recipe.get("region"), list):
        flags.append(" ".join(["--region", *map(str, recipe["region"])]))
    if recipe.get("mask"):
        flags.append(f"--mask {recipe['mask']}")
    return printable(" ".join(flags))


def _doubts_of_cells(saved: SavedClimatology, record: Record) -> list[str]:
    ours, theirs = record.selection.cells.chosen.recipe, saved.settings or {}
    if theirs.get("chosen_cells") in (None, ours.get("chosen_cells")):
        return []
    if "chosen_cells" not in ours and (record.archive.grid.cells == 1 or "point" in ours):
        return []
    return [
        f"{saved.path} was made with {_choosing_flags(theirs)}, and so of other cells than are "
        "chosen here. Unless that is meant, choose the same for both."
    ]


def _first_fields(saved: SavedClimatology, day: MonthDay, most_cells: int) -> Iterator[Floats]:
    """Yields the mean and the first threshold of one day, a block at a time."""
    rows, cols, cost = saved.grid.rows, saved.grid.cols, saved.cost
    for block in cut(rows, cols, most_cells, cost.chunk_rows, cost.chunk_cols):
        yield saved.read_block(day, block)[:2]


def _check_size(saved: SavedClimatology, most_cells: int) -> None:
    """Another program's baseline may lack units, or keep a label from before a conversion."""
    valid, large, medians = 0, 0, []
    for seas, _ in _first_fields(saved, saved.days[0], most_cells):
        as_kelvin = seas[seas >= KELVIN_SIZES[0]]
        valid, large = valid + int(np.count_nonzero(~np.isnan(seas))), large + as_kelvin.size
        if as_kelvin.size:
            medians.append(np.median(as_kelvin))
    if 2 * large > valid:
        raise InputError(
            f"{saved.path} has values near {np.median(medians):.0f}, as if in kelvin, and the "
            "input is read in °C. Subtract 273.15, or compute a climatology from this input."
        )


def _check_side(saved: SavedClimatology, cold: bool, day: MonthDay, most_cells: int) -> None:
    """Checks a threshold that does not say which percentile it is."""
    above = below = 0
    day = day if day in saved.days else saved.days[0]
    for seas, thresh in _first_fields(saved, day, most_cells):
        above, below = above + int((thresh > seas).sum()), below + int((thresh < seas).sum())
    if (above > below) if cold else (below > above):
        side, way_out = ("above", "leave out") if cold else ("below", "pass")
        raise InputError(
            f"The threshold of {saved.path} lies {side} its mean. "
            f"Give another climatology, or {way_out} --cold."
        )


def _doubts(saved: SavedClimatology, settings: ThresholdSettings, archive: Archive) -> list[str]:
    doubts, read = _doubts_of_layer(saved, settings, archive.layer), archive.variable
    if settings.percentile and not saved.percentiles:
        doubts.append(f"{saved.path} has one unnamed threshold, so --percentile has no effect.")
    if saved.settings is None:
        doubts.append(
            f"{saved.path} does not say how it was made. Events are Hobday's only if it was "
            "made as --preset hobday makes it."
        )
        return doubts
    if unlike := departures(saved.settings):
        doubts.append(
            f"{saved.path} has {unlike}, so events differ from those of Hobday's baseline. "
            "For those, compute it with --preset hobday."
        )
    name = str(saved.settings.get("variable") or "")
    if name and name != read and not (_names_sst(name) and _names_sst(read)):
        doubts.append(
            f"{saved.path} is of {name}, and the input's variable is {read}. "
            "Unless those are the same quantity, check --variable."
        )
    daily_stat = saved.settings.get("daily_stat", "mean")
    if daily_stat != settings.daily_stat:
        doubts.append(
            f"{saved.path} is of each day's {daily_stat}, and the input is read by --daily-stat "
            f"{settings.daily_stat}. Use the same for both."
        )
    precision = saved.settings.get("precision")
    if settings.precision not in (None, precision):
        doubts.append(
            f"{saved.path} has the {precision} precision, and the input is held likewise. "
            f"For --precision {settings.precision}, compute it again with that flag."
        )
    return doubts


def _doubts_of_layer(
    saved: SavedClimatology, settings: ThresholdSettings, read: Layer
) -> list[str]:
    """Levels are compared only where coordinates do not tell, as in the first release's files."""
    level = (saved.settings or {}).get("level")
    level = None if level == "all" else level  # then it was found by its coordinates
    of_labels = doubts_of_labels(saved.path, saved.layer, read)
    doubts = [*of_labels, *_doubts_of_depth(saved, level, read.depth)]
    has_depths = saved.depth is not None and not np.isnan(read.depth)
    are_named_otherwise = saved.labels and read.labels and not shared_labels(saved.layer, read)
    is_told = of_labels or (has_depths and (doubts or not are_named_otherwise))
    if not is_told and None not in (level, settings.level) and level != settings.level:
        return [
            f"{saved.path} is of level {level}, and the input is read at level {settings.level}. "
            f"Unless those are the same {'layer' if has_depths else 'depth'}, compute it again "
            "with this --level."
        ]
    return doubts


def _doubts_of_depth(saved: SavedClimatology, level: int | None, depth: float) -> list[str]:
    if saved.depth is not None and not np.isnan(depth):
        if is_same_depth(saved.depth, depth):
            return []
        of_level = "" if level is None else f" level {level}, at"
        return [
            f"{saved.path} is of{of_level} the depth {show_depth(saved.depth)}, and the input is "
            f"read at {show_depth(depth)}. Choose the same --depth for both."
        ]
    if saved.depth is not None and saved.depth > _SURFACE_METRES:
        return [
            f"{saved.path} is of the depth {show_depth(saved.depth)}, and the input does not say "
            "how deep it is. Check that they agree."
        ]
    return []


def _names_sst(name: str) -> bool:
    """Each product has its own word for SST."""
    return name in (CONTEST_NAME, "temp") or is_sst(labelled(name))
