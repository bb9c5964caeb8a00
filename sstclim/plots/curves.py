"""Draws lines and bars. Days are counted along the axis, so that any calendar will do."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from sstclim.core.calendars import Date, MonthDay, year_axis
from sstclim.plots import canvas
from sstclim.plots.look import Look
from sstclim.plots.view import Floats

if TYPE_CHECKING:
    from sstclim.heatwaves.point import PointHistory

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DASHES = ("-", "--", "-.", ":")  # so that the lines differ in more than colour
_CATEGORY_DASHES = ("--", "-.", ":")
_GAPPY = "#e4e4e4"
_MOST_TICKS, _TICKS_AN_INCH = 12, 1.2
_INCHES_FOR_A_STRIP = 4  # in a lower picture it would squeeze the events flat


def draw_by_day(
    title: str,
    days: Sequence[MonthDay] | None,
    lines: Mapping[str, Floats],
    label: str,
    look: Look,
    limit: float | None = None,
) -> Figure:
    """Draws lines through the year. With a `limit`, they are errors, and it is drawn too.

    `days` is in calendar order, or None if it is unknown.
    """
    figure = canvas.new_figure(title, 9, 4.5, look)
    axes = figure.subplots()
    if days is None:
        places = None
        axes.set_xlabel("Day of the reference (line of the file)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        places, axis = _season(days)
        _tick_days(axes, axis)
        axes.set_xlabel("Day of the year")
    drawn, colours = [], look.palette(canvas.LINES[: len(lines)])
    for values, colour, dashes in zip(lines.values(), cycle(colours), cycle(_DASHES)):
        at = np.arange(1, len(values) + 1) if places is None else places
        line = np.full(at.max() + 1, np.nan)  # so that it breaks where days are absent
        line[at] = values
        drawn += axes.plot(line, color=colour, ls=dashes, marker=".", ms=7 if len(at) < 40 else 2)
    names = [*map(canvas.printable, lines)]
    if limit is not None:
        drawn.append(axes.axhline(limit, color="k", lw=0.8, ls=":"))
        names.append(f"default limit, {limit:g}")
        axes.set_ylim(0, 1.05 * axes.dataLim.y1)
        for each in drawn:  # or the frame would hide an error of nought
            each.set(clip_on=look.limits is not None, zorder=3)
    axes.set_ylabel(label)
    axes.grid(alpha=0.3)
    look.limit(axes)
    canvas.add_legend(figure, drawn, names)
    return figure


def _season(days: Sequence[MonthDay]) -> tuple[NDArray[np.int64], list[MonthDay]]:
    """Gives each day's place, and the day at each place. A season across New Year stays whole."""
    # Only 30 February tells of a year of 360 days, since the 31sts may just be absent.
    shortest = year_axis(360 if MonthDay(2, 30) in days else 365)
    axis = sorted(shortest if set(days) <= set(shortest) else {*year_axis(366), *days})
    places = np.array([axis.index(day) for day in days])
    gaps = np.diff(places, prepend=places[-1] - len(axis))
    start = int(places[gaps.argmax()])
    places = (places - start) % len(axis)
    return places, (axis[start:] + axis[:start])[: places.max() + 1]


def _most_ticks(axes: Axes) -> int:
    return min(round(_TICKS_AN_INCH * axes.figure.bbox.width / axes.figure.dpi), _MOST_TICKS)


def _tick_days(axes: Axes, days: Sequence[MonthDay]) -> None:
    ticks = [at for at, day in enumerate(days) if day.day == 1]
    if len(ticks) < 3:
        ticks = list(range(len(days)))
    ticks = ticks[:: math.ceil(len(ticks) / (_most_ticks(axes) + 1))]
    axes.set_xticks(ticks, [f"{days[at].day} {_MONTHS[days[at].month - 1]}" for at in ticks])


def draw_bars(
    title: str,
    years: Sequence[int],
    values: Floats,
    label: str,
    is_empty: NDArray[np.bool_],
    is_gappy: NDArray[np.bool_],
    look: Look,
) -> Figure:
    """Years without data, and those with many gaps, are marked, so that neither reads as 0."""
    figure = canvas.new_figure(title, 9, 4, look)
    axes = figure.subplots()
    axes.bar(years, values, color=look.palette(canvas.LINES[:1])[0])
    keys = []
    marks: list[tuple[NDArray[np.bool_], str, dict[str, Any]]] = [
        (is_empty, "no data", {"fc": "white", "ec": canvas.LAND, "hatch": "///"}),
        (is_gappy, "over 10% of the days lack a value", {"fc": _GAPPY}),
    ]
    for marked, meaning, style in marks:
        for year in np.compress(marked, years):
            axes.axvspan(year - 0.5, year + 0.5, lw=0, zorder=0, **style)
        if marked.any():
            keys.append(Patch(label=meaning, **style))
    if keys:
        canvas.add_legend(figure, keys)
    axes.set(xlabel="Year", ylabel=label, xlim=(min(years) - 0.7, max(years) + 0.7))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if not np.nan_to_num(values).any():
        axes.set_ylim(0, 1)
    look.limit(axes)
    return figure


def draw_record(title: str, record: PointHistory, shown: slice, look: Look) -> Figure:
    """Draws the days `shown` in full and, if there is room, the whole record in a strip below."""
    figure = canvas.new_figure(title, 10, 6, look)
    has_strip = figure.get_figheight() >= _INCHES_FOR_A_STRIP
    detail, *strips = (
        figure.subplots(2, 1, height_ratios=(3, 1)) if has_strip else [figure.subplots()]
    )
    colours = look.palette(canvas.COLD if record.cold else canvas.WARM)
    days = np.arange(len(record.dates))
    sign, units = -1 if record.cold else 1, record.units

    temp, seas, thresh = record.temp[shown], record.seas[shown], record.thresh[shown]
    step = sign * np.maximum(sign * (thresh - seas), 0)
    for below, colour in enumerate(colours):
        floor = thresh + below * step
        beyond = (record.category[shown] > below) & (sign * (temp - floor) > 0)
        detail.fill_between(days[shown], floor, temp, beyond, interpolate=True, fc=colour, lw=0)
    lines = detail.plot(days[shown], temp, color="k", lw=0.9, marker=".", ms=1, label="daily value")
    if not record.is_fixed:  # a fixed threshold has no mean
        lines += detail.plot(days[shown], seas, color=canvas.LINES[0], lw=1.4, label="mean")
    lines += detail.plot(days[shown], thresh, color=canvas.LINES[2], ls="--", label="threshold")
    if look.category_lines:
        for times, (colour, dashes) in enumerate(zip(colours[1:], _CATEGORY_DASHES), start=2):
            line, name = thresh + (times - 1) * step, f"{times}× threshold"
            lines += detail.plot(days[shown], line, color=colour, ls=dashes, lw=0.9, label=name)
    look.limit(detail)
    detail.set_ylabel(canvas.labelled("Temperature" if "degree" in units else "Value", units))
    detail.grid(alpha=0.3)
    tick_dates(detail, record.dates, shown)
    for strip in strips:
        _draw_strip(strip, record, shown, colours)

    names = ["in an event"] if record.is_fixed else canvas.CATEGORIES
    keys = [Patch(fc=colour, label=name) for colour, name in zip(colours, names)]
    canvas.add_legend(figure, [*lines, *keys])
    return figure


def _draw_strip(axes: Axes, record: PointHistory, shown: slice, colours: Sequence[str]) -> None:
    anomaly = record.temp - record.seas
    axes.axvspan(shown.start - 0.5, shown.stop - 0.5, color="k", alpha=0.12, lw=0)
    axes.plot(anomaly, color="#808080", lw=0.3)
    for category, colour in enumerate(colours, start=1):
        at = np.flatnonzero(record.category == category)
        axes.vlines(at, 0, anomaly[at], color=colour, lw=0.8, zorder=2 + category)
    axes.set_ylabel(canvas.labelled("Excess" if record.is_fixed else "Anomaly", record.units))
    axes.set_title("The whole record, with the period above shaded", loc="left")
    tick_dates(axes, record.dates, slice(0, len(anomaly)))


def tick_dates(axes: Axes, dates: Sequence[Date], shown: slice, most: int = 0) -> None:
    """Axes that are much narrower than their picture give the `most` ticks that fit."""
    places, most = range(shown.start, shown.stop), most or _most_ticks(axes)
    firsts = [at for at in places if dates[at].day == 1]
    years = [at for at in firsts if dates[at].month == 1]
    if len(years) > 3:
        step = next(n for n in (1, 2, 5, 10, 20, 50, 100, 1000) if len(years) <= n * most)
        ticks = {at: str(dates[at].year) for at in years if dates[at].year % step == 0}
    elif len(firsts) > 2:
        step = next(n for n in (1, 2, 3, 6, 12, 24) if len(firsts) <= n * most)
        firsts = [at for at in firsts if (dates[at].month - 1) % step == 0]
        ticks = {at: f"{_MONTHS[dates[at].month - 1]} {dates[at].year}" for at in firsts}
    else:
        ticks = {at: str(dates[at]) for at in places[:: math.ceil(len(places) / (0.6 * most))]}
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xlim(shown.start - 0.5, shown.stop - 0.5)
