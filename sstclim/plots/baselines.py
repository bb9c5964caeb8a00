"""Pictures of baselines: a day's maps, one cell's year, and the differences between two."""

from __future__ import annotations

import functools
import math
import re
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from sstclim.core.calendars import MonthDay
from sstclim.core.cells import nearest_cell
from sstclim.core.errors import InputError, warn
from sstclim.core.matching import ABSENT, is_same_grid, locate
from sstclim.core.storage import CELSIUS
from sstclim.inputs.csv_table import column, read_numbers, read_rows
from sstclim.inputs.units import units_named
from sstclim.plots.canvas import (
    DRAWING_BYTES,
    at_place,
    labelled,
)
from sstclim.plots.captions import caption, name_baseline
from sstclim.plots.curves import draw_by_day
from sstclim.plots.maps import Marks, Panel, draw_maps
from sstclim.plots.request import MAP, Request
from sstclim.plots.view import Floats, Indices, fit_one_cell, fit_view, gather
from sstclim.results.blocks import before_reading
from sstclim.results.compare import DEFAULT_MAX_RMSE, compare, list_days, unlike_trends
from sstclim.results.saved_baseline import SavedClimatology, open_climatology

_MOST_PANELS = 4


class _Field(NamedTuple):
    name: str
    at: int  # among the mean and the percentiles


def baseline_picture(request: Request) -> Figure:
    with open_climatology(request.files[0]) as saved:
        _warn_of_assumptions(saved)
        if request.point or saved.grid.cells == 1:
            request.allow("one cell's baseline", "point", "field", "percentile")
            return _year_of_a_cell(request, saved)
        if request.field == "trend" and saved.origin is not None:
            return _map_of_trend(request, saved)
        request.allow("a map of a baseline", "day", *MAP, "field", "percentile")
        day, fields = _day(request, saved), _panels(request, saved)
        view = fit_view(request, saved.path, saved.grid, [saved], len(fields))
        maps = _read(request, saved, day, view.cells)
    panels = [Panel(field.name, maps[field.at]) for field in fields]
    title = _title(saved, f", on {day}")
    return draw_maps(title, view, panels, _quantity(saved), "level", request.look)


def _map_of_trend(request: Request, saved: SavedClimatology) -> Figure:
    request.allow("a map of a baseline's trend", *MAP, "field")
    view = fit_view(request, saved.path, saved.grid, [saved], 1)
    (slopes,) = gather(request, [saved], saved.read_trend, saved.grid, view.cells, 1)
    title = f"The trend of the baseline\n{caption(saved.path, name_baseline(saved.settings))}"
    label = labelled("Change in a decade", saved.units)
    return draw_maps(title, view, [Panel("", 10 * slopes)], label, "difference", request.look)


def difference_picture(request: Request) -> Figure:
    """Draws the first baseline minus the second, on the first's grid."""
    request.allow("a map of a difference", "day", *MAP, "field", "percentile")
    with open_climatology(request.files[0]) as ours, open_climatology(request.files[1]) as theirs:
        _warn_of_assumptions(ours, theirs)
        if unlike := unlike_trends(ours, theirs):
            warn(unlike)
        units = _common_units(ours, theirs)
        day = _day(request, ours)
        _day(request, theirs)  # refuses it if they lack that day
        counterparts = {field.name: field.at for field in _fields(request, theirs)}
        fields = _panels(request, ours)
        pairs = [(name, at, counterparts[name]) for name, at in fields if name in counterparts]
        if request.field != "seas" and all(name == "Mean" for name, _, _ in pairs):
            raise InputError(
                f"{ours.path} and {theirs.path} name no percentile in common. Pass --field seas, "
                "or compute both with the same --percentile."
            )
        view = fit_view(request, ours.path, ours.grid, [ours, theirs], len(pairs) + 1)
        same_cells = view.cells
        if not is_same_grid(ours.grid, theirs.grid):
            require = before_reading(request.resources, [ours, theirs], theirs.grid.cols).require
            same_cells = locate(view.grid, theirs.grid, require).reshape(view.cells.shape)
        if (same_cells == ABSENT).all():
            raise InputError(
                f"{ours.path} and {theirs.path} have no cell in common here. "
                "Compute both on one grid."
            )
        first = _read(request, ours, day, view.cells)
        second = _read(request, theirs, day, same_cells)
    panels = []
    for name, at, other in pairs:
        one_sided = np.isfinite(first[at]) != np.isfinite(second[other])
        marks = Marks(one_sided, "black", "a value on one side only")
        panels.append(Panel(name, first[at] - second[other], marks))
    title = f"The first baseline minus the second, on {day}\n{_both(ours, 'minus', theirs)}"
    return draw_maps(title, view, panels, labelled("Difference", units), "difference", request.look)


def measured_rmse_picture(request: Request) -> Figure:
    request.allow("each day's RMSE (--day gives a map)")
    result, reference = request.files
    with open_climatology(result) as ours, open_climatology(reference) as theirs:
        units = _common_units(ours, theirs)
        comparison = compare(ours, theirs, request.resources.before(DRAWING_BYTES))
    # A curve of errors cannot show these.
    for remark in (*comparison.failures(math.inf), *comparison.notes):
        warn(remark)
    lines = {field.name: np.array([*field.rmse.values()]) for field in comparison.fields}
    title = "Each day's RMSE\n" + _both(ours, "against", theirs)
    return draw_by_day(
        title, comparison.days, lines, labelled("RMSE", units), request.look, DEFAULT_MAX_RMSE
    )


def reported_rmse_picture(request: Request) -> Figure:
    request.allow("the reports of `sstclim validate`")
    lines = {path: _read_rmse(path) for path in request.files}
    label = "RMSE (°C, or the results' other units)"
    return draw_by_day("Each day's RMSE", None, lines, label, request.look, DEFAULT_MAX_RMSE)


def _read_rmse(path: str) -> Floats:
    rows = read_rows(path)
    wrong = (row for row in rows if len(row.cells) > 1 or re.match(r"-\d", row.cells[0]))
    if not rows or any(wrong):
        raise InputError(
            f"{path} does not hold one RMSE a line. Run `sstclim validate` to write it again."
        )
    return np.array(read_numbers(column(path, "RMSE", rows, 0), small=True))


def _common_units(ours: SavedClimatology, theirs: SavedClimatology) -> str:
    if _units(ours) and _units(theirs) and _units(ours) != _units(theirs):
        raise InputError(
            f"{ours.path} is in {ours.units} and {theirs.path} in {theirs.units}. Convert one."
        )
    return _units(ours) or _units(theirs)


def _units(saved: SavedClimatology) -> str:
    named = units_named(saved.units)
    return CELSIUS if named and named.name == CELSIUS and not named.shift else saved.units


def _year_of_a_cell(request: Request, saved: SavedClimatology) -> Figure:
    fit_one_cell(request, [saved], saved.grid)
    cell = nearest_cell(saved.path, saved.grid, request.point)
    values = np.array([saved.read_block(day, cell.block).ravel() for day in saved.days])
    place = at_place(cell.lat, cell.lon)
    if np.isnan(values).all():
        raise InputError(f"{saved.path} has no values{place}: it may be land. Try another --point.")
    lines = {field.name: values[:, field.at] for field in _fields(request, saved)}
    title = _title(saved, place and f",{place}")
    if saved.origin is not None:
        rise = 10 * saved.read_trend(cell.block).item()
        change = labelled("change in a decade", saved.units)
        title += f"\nAs it is at the time {saved.origin:g}; {change}: {rise:+.3f}"
    return draw_by_day(title, saved.days, lines, _quantity(saved), request.look)


def _read(request: Request, saved: SavedClimatology, day: MonthDay, cells: Indices) -> Floats:
    read = functools.partial(saved.read_block, day)
    return gather(request, [saved], read, saved.grid, cells, saved.fields)


def _day(request: Request, saved: SavedClimatology) -> MonthDay:
    day = saved.days[-1] if request.day == "last" else request.day or saved.days[0]
    if not isinstance(day, MonthDay):
        raise InputError(f"A baseline is for no one year. Pass --day {MonthDay(*day[1:])}.")
    if day not in saved.days:
        raise InputError(
            f"{saved.path} has no {day}; it has {list_days(saved.days)}. Choose another --day."
        )
    return day


def _fields(request: Request, saved: SavedClimatology) -> list[_Field]:
    if request.field not in (None, "seas", "thresh"):
        if request.field == "trend" and saved.origin is not None:
            raise InputError("A trend is drawn as a map of one baseline. Leave out --field here.")
        trend = "" if saved.origin is None else ", or trend"
        kind = "baseline without --detrend" if request.field == "trend" else "baseline"
        raise InputError(f"A {kind} has no {request.field}. Pass --field seas or thresh{trend}.")
    held = saved.percentiles or ()
    for percentile in request.percentile or ():
        if percentile not in held:
            listed = ", ".join(f"P{each:g}" for each in held) or "one that it does not name"
            raise InputError(
                f"{saved.path} has no P{percentile:g}; it has {listed}. Check --percentile."
            )
    thresholds = [
        _Field(f"Threshold (P{each:g})", 1 + held.index(each))
        for each in request.percentile or held
    ]
    fields = [_Field("Mean", 0), *(thresholds or [_Field("Threshold", 1)])]
    if request.field is None:
        return fields
    return fields[:1] if request.field == "seas" else fields[1:]


def _panels(request: Request, saved: SavedClimatology) -> list[_Field]:
    fields = _fields(request, saved)
    if len(fields) > _MOST_PANELS:
        raise InputError(
            f"{saved.path} would give {len(fields)} maps, and a picture holds {_MOST_PANELS}. "
            "Choose some with --percentile."
        )
    return fields


def _quantity(saved: SavedClimatology) -> str:
    if _units(saved) == CELSIUS:
        return labelled("Temperature", CELSIUS)
    return labelled(str((saved.settings or {}).get("variable", "Value")), saved.units)


def _title(saved: SavedClimatology, ending: str) -> str:
    return caption(saved.path, (name_baseline(saved.settings) or "baseline") + ending)


def _both(ours: SavedClimatology, relation: str, theirs: SavedClimatology) -> str:
    names = [name_baseline(each.settings) for each in (ours, theirs)]
    words = f" {relation} ".join(name or "one of unstated years" for name in names)
    return caption(ours.path, words if any(names) else "")


def _warn_of_assumptions(*files: SavedClimatology) -> None:
    for saved in files:
        for assumption in saved.assumptions:
            warn(assumption)
