"""Pictures of the tables of `detect`: one cell's events as lollipops, and the area in events."""

from __future__ import annotations

import contextlib
import csv
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from sstclim.core.calendars import ANY_CALENDARS_DAYS, Date
from sstclim.core.cells import wrapped
from sstclim.core.errors import InputError, counted, warn
from sstclim.core.files import is_csv
from sstclim.heatwaves.events import CATEGORY_NAMES
from sstclim.plots import canvas
from sstclim.plots.captions import caption, rests_on
from sstclim.plots.curves import tick_dates
from sstclim.plots.heatwaves import is_marine, name_of_events
from sstclim.plots.request import Request
from sstclim.results.labels import EVENTS
from sstclim.results.saved import SavedResult

Columns = dict[str, NDArray[Any]]

_ROWS_AT_ONCE = 1 << 15
_HEIGHTS = {
    "intensity_max": "Peak intensity",
    "intensity_mean": "Mean intensity",
    "intensity_cumulative": "Cumulative intensity",
    "duration": "Duration",
}
_SHARES = [f"share_{name}" for name in CATEGORY_NAMES]
_FARTHEST = 0.5  # degrees from the point, beyond which a cell may not be the one that was meant
_NO_CATEGORY = "#555555"


def lollipop_picture(request: Request) -> Figure:
    request.allow("a table of events", "point", "period", "field")
    path, name = request.files[0], request.field or "intensity_max"
    if name not in _HEIGHTS:
        raise InputError(
            f"Events are not drawn by their {name}. Pass --field {', '.join(_HEIGHTS)}."
        )
    names = list(dict.fromkeys(["lat", "lon", "date_peak", "category", "intensity_max", name]))
    if is_csv(path):
        events = _events_of_a_cell(path, _read_csv(path, names), request.point)
        dates, units = [_date(path, text) for text in events["date_peak"]], ""
        is_cold, baseline = bool(events["intensity_max"].sum() < 0), ""
        marine = False  # a table does not say what its events are of
    else:
        with SavedResult(path, EVENTS) as result:
            events = _events_of_a_cell(path, _read_netcdf(result, names), request.point)
            dates = result.as_dates("date_peak", events["date_peak"].tolist())
            with result.dataset() as dataset:
                units = str(getattr(dataset[name], "units", ""))
            settings = result.provenance.settings or {}
            is_cold, baseline = bool(settings.get("cold")), rests_on(settings)
            marine = is_marine(result)

    shown = within(request, dates, "event of that cell that peaks")
    at, heights = np.array([_in_years(date) for date in dates])[shown], events[name][shown]
    categories, largest = events["category"][shown], int(np.abs(heights).argmax())
    place = canvas.at_place(events["lat"][0], events["lon"][0])
    remarks = caption(path, baseline, counted(len(at), "event"))
    title = f"{name_of_events(is_cold, marine)}{place}\n{remarks}"
    figure = canvas.new_figure(title, 10, 4.5, request.look)
    axes = figure.subplots()
    palette = (_NO_CATEGORY, *request.look.palette(canvas.COLD if is_cold else canvas.WARM))
    colours = [palette[each] for each in np.clip(np.nan_to_num(categories), 0, 4).astype(int)]
    axes.vlines(at, 0, heights, color="#808080", lw=0.8)
    axes.scatter(at, heights, c=colours, ec="k", lw=0.4, zorder=3)
    axes.annotate(
        str(dates[np.flatnonzero(shown)[largest]]),
        (at[largest], heights[largest]),
        (0, 7 if heights[largest] >= 0 else -14),
        textcoords="offset points",
        ha="right" if at[largest] > (at.min() + at.max()) / 2 else "left",
    )
    axes.axhline(0, color="k", lw=0.8)
    axes.margins(y=0.1)
    request.look.limit(axes)
    axes.set_xlim(math.floor(at.min()), math.floor(at.max()) + 1)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    label = canvas.labelled(_HEIGHTS[name], "days" if name == "duration" else units)
    axes.set(xlabel="Year of the peak", ylabel=label)
    if (categories > 0).any():
        keys = [
            Line2D([], [], marker="o", ls="", mfc=each, mec="k", mew=0.4) for each in palette[1:]
        ]
        canvas.add_legend(figure, keys, canvas.CATEGORIES)
    return figure


def area_picture(request: Request) -> Figure:
    request.allow("the area in events", "period", "cold")  # the table does not say so itself
    settings, units = request.notes or ({}, "")
    is_cold = "--cold" in request.others or bool(settings.get("cold"))
    dates, table = read_days(request, ["share", *_SHARES, "anomaly_mean"])

    kind, usual = ("cold spells", canvas.COLD) if is_cold else ("events", canvas.WARM)
    if settings:
        kind = name_of_events(is_cold, bool(settings.get("marine", True))).lower()
    title = f"The area in {kind}, {dates[0]} to {dates[-1]}\n{caption('', rests_on(settings))}"
    figure, palette = canvas.new_figure(title, 10, 5.5, request.look), request.look.palette(usual)
    shares, mean = figure.subplots(2, 1, height_ratios=(3, 1), sharex=True)
    edges = np.arange(len(dates) + 1) - 0.5
    layers = [(table[name], *style) for name, *style in zip(_SHARES, palette, canvas.CATEGORIES)]
    if not np.nansum([layer[0] for layer in layers]):  # as with a fixed threshold
        layers = [(table["share"], _NO_CATEGORY, "in an event")]
    # The highest category lies at the bottom, where its size is easiest to read.
    tops = np.cumsum([layer[0] for layer in reversed(layers)], axis=0)[::-1]
    for top, (_, colour, label) in zip(tops, layers):
        shares.fill_between(edges.repeat(2)[1:-1], top.repeat(2), fc=colour, lw=0, label=label)
    if (is_empty := np.isnan(table["share"])).any():
        style: dict[str, Any] = {"fc": "#e4e4e4", "lw": 0, "label": "no data, or not searched"}
        shares.fill_between(edges.repeat(2)[1:-1], np.where(is_empty, 1, np.nan).repeat(2), **style)
    shares.set(ylim=(0, min(1.05 * np.nan_to_num(table["share"]).max(), 1) or 1))
    request.look.limit(shares)
    shares.set_ylabel("Share of the area")
    shares.yaxis.set_major_formatter(PercentFormatter(1))
    mean.axhline(0, color="#808080", lw=0.6)
    mean.plot(table["anomaly_mean"], color="k", lw=0.6, marker="." if len(dates) < 40 else "")
    mean.set_ylabel(canvas.upright(figure, canvas.labelled("Mean anomaly", units), 0.2))
    tick_dates(mean, dates, slice(0, len(dates)))
    canvas.add_legend(figure, shares.get_legend_handles_labels()[0])
    return figure


def read_days(request: Request, names: Sequence[str]) -> tuple[list[Date], Columns]:
    """Gives the rows in the period, of a table with a row a day."""
    path = request.files[0]
    pieces = list(_read_csv(path, ["date", *names]))
    if not pieces:
        raise InputError(f"{path} has no days. Compute it again.")
    dates = [_date(path, text) for piece in pieces for text in piece["date"]]
    if dates != sorted(set(dates)):
        raise InputError(f"{path} does not have its days in order. Sort it by date.")
    shown = within(request, dates, "day")
    table = {name: np.concatenate([each[name] for each in pieces])[shown] for name in names}
    return list(itertools.compress(dates, shown)), table


def within(request: Request, dates: Sequence[Date], thing: str) -> NDArray[np.bool_]:
    period = request.period
    shown = np.array([not period or period.first <= date <= period.last for date in dates])
    if not shown.any():
        raise InputError(
            f"{request.files[0]} has no {thing} in {period}; they run from {min(dates)} to "
            f"{max(dates)}. Choose another --period."
        )
    return shown


def _in_years(date: Date) -> float:
    """It is near enough for a picture, in any calendar."""
    return date.year + (date.month - 1 + (date.day - 0.5) / 31) / 12


def _events_of_a_cell(
    path: str, pieces: Iterator[Columns], point: tuple[float, float] | None
) -> Columns:
    """Keeps the rows of the place nearest to the point, so that any size of table will do."""
    kept: list[Columns] = []
    least, place = math.inf, np.empty(2)
    for piece in pieces:
        places = np.nan_to_num(np.column_stack([piece["lat"], piece["lon"]]), nan=999)
        away = np.zeros(len(places))
        if point:
            east = wrapped(piece["lon"] - point[1]) * math.cos(math.radians(point[0]))
            away = np.nan_to_num(np.hypot(piece["lat"] - point[0], east), nan=999)
        if away.min() < least:
            kept, least, place = [], away.min(), places[away.argmin()]
        is_there = (places == place).all(axis=1)
        if not (point or is_there.all()):
            raise InputError(
                f"{path} has the events of several cells. Choose one with --point LAT LON."
            )
        kept.append({name: column[is_there] for name, column in piece.items()})
    if not kept:
        raise InputError(f"{path} has no events, so there is nothing to draw.")
    events = {name: np.concatenate([each[name] for each in kept]) for name in kept[0]}
    if len(set(events["date_peak"].tolist())) < len(events["date_peak"]):
        raise InputError(
            f"{path} has several series at one place, such as levels or stations. Search one of "
            "them by itself, with --level."
        )
    if point and np.isnan(events["lat"][0]):
        warn(f"{path} does not say where its events are, so --point has no effect.")
    elif least > _FARTHEST:
        warn(
            f"The nearest cell with events in {path} is {least:.1f}° away, "
            f"at {place[0]:g}, {place[1]:g}."
        )
    return events


def _read_netcdf(result: SavedResult, names: Sequence[str]) -> Iterator[Columns]:
    if any(result.dimensions(name) != ("event",) for name in names):
        raise result.malformed("its columns do not run along the dimension event")
    for first in itertools.count(0, 32 * _ROWS_AT_ONCE):
        piece = {}
        for name in names:
            with result.dataset() as dataset:
                values = dataset[name][first : first + 32 * _ROWS_AT_ONCE]
                piece[name] = np.ma.filled(values.astype(np.float64), np.nan)
        if not len(piece[names[0]]):
            return
        yield piece


def _read_csv(path: str, names: Sequence[str]) -> Iterator[Columns]:
    """Dates stay text. A spreadsheet may have saved the table, with `;` and decimal commas."""
    try:
        with open(path, newline="", encoding="utf-8-sig") as file:
            separator = max(",;\t", key=file.readline().count)
            file.seek(0)
            rows = filter(any, csv.reader(file, delimiter=separator))
            heading = next(rows)
            if lacking := [name for name in names if name not in heading]:
                raise _damaged(path, f"its first line names no column {lacking[0]}")
            while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
                if any(len(row) != len(heading) for row in some):
                    raise _damaged(path, f"a row does not have {len(heading)} columns")
                places = {name: heading.index(name) for name in names}
                yield {
                    name: _column(path, name, [row[at] for row in some])
                    for name, at in places.items()
                }
    except (OSError, UnicodeError, csv.Error) as error:
        raise _damaged(path, str(getattr(error, "strerror", None) or error)) from None


def _column(path: str, name: str, cells: list[str]) -> NDArray[Any]:
    if name.startswith("date"):
        return np.array(cells, object)
    with contextlib.suppress(ValueError):
        return np.array(
            [math.nan if each in ("", "NA") else float(each.replace(",", ".")) for each in cells]
        )
    raise _damaged(path, f"its {name} holds other than numbers")


def _date(path: str, text: str) -> Date:
    match = re.fullmatch(r"([0-9]{4})-([0-9]{2})-([0-9]{2})", text)
    if not match or (date := Date(*map(int, match.groups())))[1:] not in ANY_CALENDARS_DAYS:
        raise _damaged(path, f"{text[:20]!r} is not a date such as 2016-03-01")
    return date


def _damaged(path: str, cause: str) -> InputError:
    return InputError(f"{path} is not as sstclim writes it: {cause}. Compute it again.")
