"""Reads one day's map or one cell's series from a daily result, and draws those of `anomaly`."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from sstclim.core.calendars import Date
from sstclim.core.cells import nearest_cell
from sstclim.core.errors import InputError
from sstclim.core.files import is_csv
from sstclim.core.grid import Block
from sstclim.plots import canvas, tables
from sstclim.plots.captions import caption, rests_on
from sstclim.plots.curves import tick_dates
from sstclim.plots.heatwaves import is_cold, is_marine, name_of_events
from sstclim.plots.maps import Panel, Scale, draw_maps
from sstclim.plots.request import MAP, Request
from sstclim.plots.view import Floats, View, fit_one_cell, fit_view, gather
from sstclim.results.labels import ANOMALY, CATEGORIES
from sstclim.results.saved import Field, SavedResult
from sstclim.results.saved_csv import headings_of

_LABELS = {"anomaly": "Anomaly", "excess": "Excess over the threshold", "category": "Category"}
_NO_EVENT = "#a0a0a0"


class Series(NamedTuple):
    place: str  # for a title
    dates: list[Date]
    columns: dict[str, Floats]
    units: str = ""  # of the first column
    is_cold: bool = False
    caption: str = ""


def is_series(request: Request) -> bool:
    """Whether the picture is of one cell through time, and no map."""
    if request.point or is_csv(request.files[0]):
        return True
    with SavedResult(request.files[0]) as result:
        return result.grid.cells == 1


def choose_field(request: Request, held: Sequence[str]) -> str:
    """The first of those that the file holds is the default."""
    if not held or request.field not in (None, *held):
        way_out = f"Pass --field {', '.join(held)}" if held else "Compute it again"
        raise InputError(f"{request.files[0]} has no {request.field or 'maps'}. {way_out}.")
    return request.field or held[0]


def read_map(
    request: Request, result: SavedResult, field: Field, *step: int
) -> tuple[View, Floats]:
    view = fit_view(request, result.path, result.grid, [field], 1)

    def read(block: Block) -> Floats:
        return field.read(block, *step)[None]

    return view, gather(request, [field], read, result.grid, view.cells, 1)[0]


def read_day(request: Request, result: SavedResult, name: str) -> tuple[Date, View, Floats]:
    dates = result.dates(result.time_name)
    step = request.step_among(dates)
    return dates[step], *read_map(request, result, _daily(result, name), step)


def _daily(result: SavedResult, name: str) -> Field:
    return result.field(name, *result.dimensions(result.time_name))


def read_series(request: Request, names: Sequence[str], constants: Sequence[str] = ()) -> Series:
    """Gives the days in the period, and those of the named fields that the file has."""
    path = request.files[0]
    if is_csv(path):
        held = [name for name in (*names, *constants) if name in headings_of(path)]
        dates, columns = tables.read_days(request, held)
        # A table does not say whether its events are cold spells, but their sign does.
        signed = columns.get("excess", columns.get("anomaly", 0))
        is_cold = bool(np.nansum(signed * (columns.get("category", 0) > 0)) < 0)
        return Series("", dates, columns, is_cold=is_cold)
    with SavedResult(path) as result:
        fields = {name: _daily(result, name) for name in names if name in result.names}
        fit_one_cell(request, list(fields.values()), result.grid)
        cell, dates = nearest_cell(path, result.grid, request.point), result.dates(result.time_name)
        shown = tables.within(request, dates, "day")
        steps = np.flatnonzero(shown).tolist()
        columns = {
            name: np.array([field.read(cell.block, at).item() for at in steps])
            for name, field in fields.items()
        }
        place = canvas.at_place(cell.lat, cell.lon)
        if all(np.isnan(each).all() for each in columns.values()):
            raise InputError(f"{path} has no values{place}: it may be land. Try another --point.")
        for name in constants:
            columns[name] = np.full(shown.sum(), result.field(name).read(cell.block).item())
        settings = result.provenance.settings or {}
    place = " in the mean of a region" if settings.get("mean") else place
    dates, units = list(itertools.compress(dates, shown)), next(iter(fields.values())).units
    is_cold = bool(settings.get("cold"))
    return Series(place, dates, columns, units, is_cold, caption(path, rests_on(settings)))


def anomaly_picture(request: Request) -> Figure:
    return _anomalies_of_a_cell(request) if is_series(request) else day_picture(request)


def day_picture(request: Request) -> Figure:
    """Draws a day of `anomaly`, or of `detect --categories`."""
    request.allow("a day's map", "day", *MAP, "field")
    with SavedResult(request.files[0], ANOMALY, CATEGORIES) as result:
        name = choose_field(request, [each for each in _LABELS if each in result.names])
        day, view, values = read_day(request, result, name)
        label = canvas.labelled(_LABELS[name], _daily(result, name).units)
        cold = is_cold(result)
    subject = _LABELS[name]
    scale: Scale = "difference"
    if name == "category":
        subject = name_of_events(cold, is_marine(result))
        scale = "cold categories" if cold else "warm categories"
    remark = "no cell here was searched on this day" if np.isnan(values).all() else ""
    title = f"{subject} on {day}\n{caption_of(result, remark)}"
    return draw_maps(title, view, [Panel("", values)], label, scale, request.look)


def caption_of(result: SavedResult, *remarks: str) -> str:
    return caption(result.path, rests_on(result.provenance.settings), *remarks)


def _anomalies_of_a_cell(request: Request) -> Figure:
    request.allow("one cell's anomalies", "point", "period", "field")
    series = read_series(request, list(_LABELS))
    if not (held := [each for each in series.columns if each != "category"]):
        raise InputError(
            f"{request.files[0]} has only categories, and this picture shows anomalies. "
            "Compute it again without --fields."
        )
    name = choose_field(request, held)
    values, days = series.columns[name], np.arange(len(series.dates))
    title = f"{_LABELS[name]}{series.place}\n{series.caption}"
    figure = canvas.new_figure(title, 10, 4.5, request.look)
    axes = figure.subplots()
    edges = np.repeat(np.arange(len(days) + 1) - 0.5, 2)[1:-1]
    axes.fill_between(edges, 0, values.repeat(2), fc=_NO_EVENT, lw=0)
    if (categories := series.columns.get("category")) is not None:
        colours = request.look.palette(canvas.COLD if series.is_cold else canvas.WARM)
        for category, colour in enumerate(colours, start=1):
            heights = np.where(categories == category, values, np.nan).repeat(2)
            # The outline keeps a day visible among thousands.
            axes.fill_between(edges, 0, heights, color=colour, lw=0.4, zorder=2)
        keys = [Patch(fc=each) for each in (_NO_EVENT, *colours)]
        canvas.add_legend(figure, keys, ["no event", *canvas.CATEGORIES])
    axes.axhline(0, color="k", lw=0.8)
    axes.set_ylabel(canvas.labelled(_LABELS[name], series.units))
    request.look.limit(axes)
    tick_dates(axes, series.dates, slice(0, len(days)))
    return figure
