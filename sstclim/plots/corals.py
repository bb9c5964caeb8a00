"""Pictures of `dhw`: maps of a day or of some years, and one cell's heat stress through time."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from sstclim.corals.engines import ALERT_DHW
from sstclim.core.cells import nearest_cell
from sstclim.core.errors import InputError
from sstclim.core.grid import Block
from sstclim.plots import canvas, days
from sstclim.plots.curves import draw_bars, tick_dates
from sstclim.plots.heatwaves import choose_years, is_gappy, valid_shares
from sstclim.plots.maps import Panel, Scale, draw_maps
from sstclim.plots.request import MAP, Request
from sstclim.plots.view import Floats, fit_one_cell, fit_view, gather
from sstclim.results.labels import DHW, YEARLY
from sstclim.results.saved import SavedResult

_WEEKS = "Degree heating weeks (°C-weeks)"
_DAILY: dict[str, tuple[str, Scale]] = {
    "dhw": (_WEEKS, "heat stress"),
    "alert_7day": ("Highest alert of 7 days", "alerts"),
    "alert": ("Bleaching alert", "alerts"),
    "hotspot": ("Hotspot (°C)", "difference"),
}
YEARLY_STRESS: dict[str, tuple[str, Scale]] = {
    "dhw_max": ("Most degree heating weeks (°C-weeks)", "heat stress"),
    "alert_max": ("Highest bleaching alert", "alerts"),
}


def stress_picture(request: Request) -> Figure:
    if days.is_series(request):
        return _stress_of_a_cell(request)
    with SavedResult(request.files[0], DHW) as result:
        name = days.choose_field(
            request, [each for each in (*_DAILY, "mmm") if each in result.names]
        )
        if name == "mmm":
            return _mmm_picture(request, result)
        request.allow("a day's map", "day", *MAP, "field")
        # The first 83 days of a record have no degree heating weeks.
        request = dataclasses.replace(request, day=request.day or "last")
        day, view, values = days.read_day(request, result, name)
    is_empty = np.isnan(values).all()
    remark = f"no cell here has {name} on this day" if is_empty else ""
    title = f"Heat stress on corals on {day}\n{days.caption_of(result, remark)}"
    return draw_maps(title, view, [Panel("", values)], *_DAILY[name], request.look)


def _mmm_picture(request: Request, result: SavedResult) -> Figure:
    request.allow("a map of the mmm", *MAP, "field")
    view, values = days.read_map(request, result, result.field("mmm"))
    title = f"The maximum of the monthly means\n{days.caption_of(result)}"
    return draw_maps(title, view, [Panel("", values)], "MMM (°C)", "level", request.look)


def yearly_stress_picture(request: Request) -> Figure:
    with SavedResult(request.files[0], YEARLY) as result:
        name = days.choose_field(request, [*YEARLY_STRESS, "mmm"])
        if name == "mmm":
            return _mmm_picture(request, result)
        field, years = result.field(name, "year"), choose_years(result, request.period)
        if request.point or result.grid.cells == 1:
            request.allow("one cell's years", "point", "period", "field")
            fit_one_cell(request, [field], result.grid)
            cell = nearest_cell(result.path, result.grid, request.point)
            place = canvas.at_place(cell.lat, cell.lon)
            values = np.array([field.read(cell.block, step).item() for step in years.steps])
            if np.isnan(values).all():
                raise InputError(
                    f"{result.path} has no values{place}: it may be land. Try another --point."
                )
            gappy = is_gappy(np.ravel(list(valid_shares(result, years, cell.block))))
            title = f"Heat stress on corals{place}\n{years.caption}"
            label = YEARLY_STRESS[name][0]
            return draw_bars(
                title, years.numbers, values, label, np.isnan(values), gappy, request.look
            )

        def largest(block: Block) -> Floats:
            return functools.reduce(np.fmax, (field.read(block, at)[None] for at in years.steps))

        request.allow("a yearly map", "period", *MAP, "field")
        view = fit_view(request, result.path, result.grid, [field], 1)
        (values,) = gather(request, [field], largest, result.grid, view.cells, 1)
    title = f"Heat stress on corals in {canvas.show_years(years.numbers)}\n{years.caption}"
    return draw_maps(title, view, [Panel("", values)], *YEARLY_STRESS[name], request.look)


def _stress_of_a_cell(request: Request) -> Figure:
    request.allow("one cell's heat stress", "point", "period")
    series = days.read_series(request, ["hotspot", "dhw", "alert_7day"], ["mmm"])
    if len(series.columns) < 4:
        raise InputError(
            f"{request.files[0]} lacks some of hotspot, dhw and alert_7day, which this picture "
            "shows. Compute it again without --fields."
        )
    hotspot, dhw, alert, mmm = series.columns.values()
    title = f"Heat stress on corals{series.place}\n{series.caption}"
    figure = canvas.new_figure(title, 10, 6, request.look)
    upper, lower = figure.subplots(2, 1, sharex=True)
    steps = np.arange(len(series.dates))
    lines = [
        *upper.plot(steps, hotspot + mmm, color="k", lw=0.8, label="daily value"),
        *upper.plot(steps, mmm, color=canvas.LINES[0], lw=1.2, label=f"MMM, {mmm[0]:.2f} °C"),
        *upper.plot(steps, mmm + 1, color=canvas.LINES[1], ls="--", lw=1.2, label="MMM + 1 °C"),
    ]
    upper.set_ylabel(canvas.upright(figure, "Temperature (°C)", 0.3))
    keys = _draw_weeks(lower, dhw, alert, request.look.palette(canvas.ALERT_COLOURS))
    lower.set_ylabel(canvas.upright(figure, _WEEKS, 0.4))
    request.look.limit(upper)
    tick_dates(lower, series.dates, slice(0, len(steps)))
    canvas.add_legend(figure, [*lines, *keys])
    return figure


def _draw_weeks(axes: Axes, dhw: Floats, alert: Floats, colours: Sequence[str]) -> list[Patch]:
    """A day's colour is its alert, which hangs below 0 too, so that it shows without any DHW."""
    steps, top = np.arange(len(dhw)), 1.1 * float(np.fmax.reduce(dhw, initial=ALERT_DHW[1]))
    keys, bottom = [], -0.07 * top
    edges = np.repeat(np.arange(len(dhw) + 1) - 0.5, 2)[1:-1]
    for level, (colour, name) in enumerate(zip(colours, canvas.ALERTS)):
        heights = np.repeat(np.where(alert == level, np.nan_to_num(dhw), np.nan), 2)
        axes.fill_between(edges, bottom, heights, fc=colour, lw=0)
        if level <= np.fmax.reduce(alert, initial=4):
            keys.append(Patch(fc=colour, ec="k", lw=0.4, label=name))
    axes.plot(steps, dhw, color="k", lw=0.8)
    for weeks in (each for each in ALERT_DHW if each < top):
        axes.axhline(weeks, color="#606060", ls=":", lw=0.8)
    axes.set_ylim(bottom, top)
    return keys
