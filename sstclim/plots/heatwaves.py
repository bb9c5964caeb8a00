"""Pictures of events: the yearly maps of `detect`, and one cell's series."""

from __future__ import annotations

import functools
import textwrap
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from sstclim.config.analyses import DetectSettings
from sstclim.core.calendars import Calendar
from sstclim.core.cells import nearest_cell
from sstclim.core.errors import InputError, show_share
from sstclim.core.grid import Block
from sstclim.heatwaves.events import CATEGORY_NAMES
from sstclim.heatwaves.point import PointHistory, history
from sstclim.plots.canvas import at_place, labelled, show_years
from sstclim.plots.captions import caption, rests_on
from sstclim.plots.curves import draw_bars, draw_record
from sstclim.plots.maps import Marks, Panel, draw_maps
from sstclim.plots.request import MAP, Period, Request
from sstclim.plots.view import Floats, fit_one_cell, fit_view, gather
from sstclim.results.labels import YEARLY
from sstclim.results.saved import Field, SavedResult
from sstclim.trends.years import stated_days

# Each label says which of the two rules its field follows. `{}` is "heatwave" or "cold spell".
_STARTING, _OWN = "{}s that start in the year", "{} days in the year"
_YEARLY_FIELDS = {
    "days": _OWN,
    "count": _STARTING,
    "intensity_max": f"largest intensity of {_STARTING}",
    "intensity_cumulative": f"cumulative intensity of {_STARTING}",
    "valid_days": "searched days with a value",
    "duration": f"mean duration of {_STARTING}",
    "intensity_mean": f"mean intensity of {_STARTING}",
    "intensity_max_mean": f"mean peak of {_STARTING}",
    **{f"{name}_days": f"{name} {_OWN}" for name in CATEGORY_NAMES},
    "anomaly_max": f"largest anomaly on {_OWN}",
    "anomaly_sum": f"summed anomaly on {_OWN}",
}
_EXTREMES = ("intensity_max", "anomaly_max")  # over several years; the others give their mean
_LABEL_WIDTH = 44
_CARRIED = "#cc79a7"  # a colour of neither scale
_WHOLE_SHARE = 0.9  # of a year's searched days; with values on fewer, it is marked
_SHORTEST_YEAR = 360
_DAYS_SHOWN = 365


class Years(NamedTuple):
    """The years that a picture shows."""

    numbers: list[int]
    steps: list[int]  # in the file
    searched_days: list[int]
    caption: str  # names the baseline, and warns of a part of a year, which reads low


def yearly_picture(request: Request) -> Figure:
    name = request.field or "days"
    with SavedResult(request.files[0], YEARLY) as result:
        held = [each for each in _YEARLY_FIELDS if each in result.names]
        if name not in held:
            again = ", or compute it again" if name in _YEARLY_FIELDS else ""
            raise InputError(f"{result.path} has no {name}. Pass --field {', '.join(held)}{again}.")
        years = choose_years(result, request.period)
        if request.point or result.grid.cells == 1:
            return _years_of_a_cell(request, result, name, years)
        return _map_of_years(request, result, name, years)


def _years_of_a_cell(request: Request, result: SavedResult, name: str, years: Years) -> Figure:
    request.allow("one cell's years", "point", "period", "field")
    field = result.field(name, "year")
    fit_one_cell(request, [field, _coverage(result)], result.grid)
    cell = nearest_cell(result.path, result.grid, request.point)
    place = at_place(cell.lat, cell.lon)
    shares = np.ravel(list(valid_shares(result, years, cell.block)))
    if np.isnan(shares).all():
        raise InputError(
            f"{result.path} has no values{place}: it may be land. Try another --point."
        )
    values = np.array([field.read(cell.block, step).item() for step in years.steps])
    title = f"{name_of_events(is_cold(result), is_marine(result))}{place}\n{years.caption}"
    label = _label(name, is_cold(result), field.units)
    return draw_bars(
        title, years.numbers, values, label, shares == 0, is_gappy(shares), request.look
    )


def _map_of_years(request: Request, result: SavedResult, name: str, years: Years) -> Figure:
    request.allow("a yearly map", "period", *MAP, "field")
    field, days, cold = result.field(name, "year"), result.field("days", "year"), is_cold(result)

    def summary(block: Block) -> Floats:
        """Gives the map, and how many years of each cell are at sea, empty, gappy and hot."""
        counts = np.zeros((4, block.rows, block.cols))
        for step, shares in zip(years.steps, valid_shares(result, years, block)):
            counts += ~np.isnan(shares), shares == 0, is_gappy(shares), days.read(block, step) > 0
        maps = (field.read(block, step) for step in years.steps)
        if name in _EXTREMES:
            total = functools.reduce(np.fmin if cold else np.fmax, maps)
        else:
            total = _mean_of_known(maps, block)
        return np.stack([total, *counts])

    sources = list(dict.fromkeys([field, days, _coverage(result)]))
    view = fit_view(request, result.path, result.grid, sources, panels=2)  # the counts weigh as one
    values, at_sea, empty, gappy, hot = gather(
        request, sources, summary, result.grid, view.cells, 5
    )
    calm = Marks(np.isnan(values) & (at_sea > empty) & (hot == 0), "white", "no event")
    carried = Marks(np.isnan(values) & (hot > 0), _CARRIED, "in an event that began earlier")
    subject = name_of_events(cold, is_marine(result))
    title = f"{subject} in {show_years(years.numbers)}\n{years.caption}"
    if name != "valid_days":
        title += _gaps_in_words(*(float(np.nansum(each)) for each in (at_sea, empty, gappy)))
    label = _label(name, cold, field.units, is_mean=len(years.steps) > 1 and name not in _EXTREMES)
    panel = Panel("", values, calm, carried)
    return draw_maps(title, view, [panel], label, "cold" if cold else "warm", request.look)


def _coverage(result: SavedResult) -> Field:
    return result.field("valid_days" if "valid_days" in result.names else "days", "year")


def valid_shares(result: SavedResult, years: Years, block: Block) -> Iterator[Floats]:
    """Yields each year's share of searched days that have a value, with NaN on land.

    A file of the first release does not say, and is taken to have no gaps.
    """
    coverage = _coverage(result)
    if "valid_days" not in result.names:
        is_land = np.isnan(coverage.read(block, years.steps[0]))
        yield from [np.where(is_land, np.nan, 1.0)] * len(years.steps)
        return
    for step, searched in zip(years.steps, years.searched_days):
        yield coverage.read(block, step) / max(searched, 1)


def is_gappy(shares: Floats) -> NDArray[np.bool_]:
    return (shares > 0) & (shares < _WHOLE_SHARE)


def _mean_of_known(maps: Iterable[Floats], block: Block) -> Floats:
    total, count = np.zeros((2, block.rows, block.cols))
    for values in maps:
        total += np.nan_to_num(values)
        count += ~np.isnan(values)
    return np.where(count > 0, total / np.maximum(count, 1), np.nan)


def _gaps_in_words(at_sea: float, empty: float, gappy: float) -> str:
    """The numbers count years of cells. Each remark is a line of the title."""
    lines = ""
    if empty:
        lines += f"\n{show_share(empty, at_sea)} of the cells' years have no data, and are left out"
    if gappy:
        lines += (
            f"\n{show_share(gappy, at_sea)} of the cells' years have over 10% gaps, and read low"
        )
    return lines


def yearly_quantity(name: str, cold: bool) -> str:
    if name not in _YEARLY_FIELDS:
        return name
    return _YEARLY_FIELDS[name].format("cold spell" if cold else "heatwave").capitalize()


def _label(name: str, cold: bool, units: str, is_mean: bool = False) -> str:
    label = labelled(yearly_quantity(name, cold), "" if name.endswith("days") else units)
    label = textwrap.fill(label.replace("(day)", "(days)"), _LABEL_WIDTH)
    return f"{label},\nmean of the years" if is_mean else label


def yearly_remarks(settings: Mapping[str, Any]) -> list[str]:
    """Gives what a caption must say about the settings of `detect` or `dhw`."""
    remarks = {"year_start": "years begin on", "days": "only"}
    said = (f"{words} {settings[key]}" for key, words in remarks.items() if key in settings)
    return [rests_on(settings), *said]


def choose_years(result: SavedResult, period: Period | None) -> Years:
    """Without a period, it takes the years that the input covered whole."""
    held = result.whole_numbers("year", range(10_000))
    start, end = (str(result.attributes.get(f"time_coverage_{at}", "")) for at in ("start", "end"))
    stated = stated_days(result.path, result.attributes, "sstclim_searched_days")
    searched = {year: stated.get(year, 365) for year in held}  # the first release does not say
    partial = _partial_years(result, searched, start, end)
    chosen = [year for year in held if year not in partial] or held
    if period and not period.is_whole_years:
        year = period.years(chosen)[0]
        raise InputError(f"{result.path} holds whole years. Pass --period {year}.")
    if period:
        chosen = period.years(chosen)
    if not set(chosen) <= set(held):
        raise InputError(
            f"{result.path} lacks some of {period}; it has {min(held)} to {max(held)}. "
            "Check --period."
        )
    settings = result.provenance.settings or {}
    remarks, most = yearly_remarks(settings), max(searched[year] for year in chosen)
    if partial.intersection(chosen):
        remarks.append(f"the data runs only from {start} to {end}")
    elif most < _SHORTEST_YEAR and "days" not in settings:
        remarks.append(f"only {most} days a year were searched")
    steps = [held.index(year) for year in chosen]
    return Years(chosen, steps, [searched[year] for year in chosen], caption(result.path, *remarks))


def _partial_years(result: SavedResult, searched: dict[int, int], start: str, end: str) -> set[int]:
    """Gives the years of which the input, from `start` to `end`, covers only a part."""
    whole = stated_days(result.path, result.attributes, "sstclim_year_days")
    if whole.keys() >= searched.keys():
        return {year for year, days in searched.items() if days < whole[year] or not whole[year]}
    last_day = "12-30" if result.provenance.calendar is Calendar.DAY_360 else "12-31"
    partial = {
        year
        for year in searched
        for date, bound in ((start, "01-01"), (end, last_day))
        if date.startswith(f"{year:04d}-") and date[5:] != bound
    }
    inner = [days for year, days in searched.items() if year not in partial and days]
    if inner and min(inner) < _SHORTEST_YEAR:  # a season needs no whole year of input
        partial = {year for year in partial if searched[year] < min(inner)}
    return partial


def is_cold(result: SavedResult) -> bool:
    settings = result.provenance.settings or {}
    if "cold" not in settings:
        raise result.malformed("it does not say whether its events are warm or cold")
    return bool(settings["cold"])


def is_marine(result: SavedResult) -> bool:
    return bool((result.provenance.settings or {}).get("marine", True))


def name_of_events(cold: bool, marine: bool) -> str:
    noun = "cold spells" if cold else "heatwaves"
    return f"Marine {noun}" if marine else noun.capitalize()


def events_picture(request: Request, settings: DetectSettings) -> Figure:
    """Draws one cell's temperatures, with the events that `detect` finds in them."""
    flags = ["point", "period", "percentile", "category_lines", "others"]
    if settings.mean:
        flags.append("region")
    if request.day:
        raise InputError(
            "--day has no meaning for temperatures, which are drawn at a --point or as their "
            "--mean. For a day's map, plot a result of `sstclim anomaly`."
        )
    request.allow("daily temperatures, which are drawn at a --point or as their --mean", *flags)
    if not settings.input:
        raise InputError("No input. Name a result, or temperatures; see `sstclim plot --help`.")
    if request.look.category_lines and settings.threshold is not None:
        raise InputError("A fixed --threshold has no categories. Leave out --category-lines.")
    found = (request.history or history)(settings)
    baseline = rests_on({"threshold": settings.threshold, "baseline": found.recipe})
    place = at_place(found.lat, found.lon)
    if settings.mean and not settings.point:
        place = " in the mean of a region"
    subject = name_of_events(found.cold, found.is_marine)
    title = f"{subject}{place}\n{caption('', baseline)}"
    shown = _around_the_peak(found) if request.period is None else _within(request.period, found)
    return draw_record(title, found, shown, request.look)


def _within(period: Period, found: PointHistory) -> slice:
    dates = found.dates
    shown = slice(bisect_left(dates, period.first), bisect_right(dates, period.last))
    if shown.start == shown.stop:
        raise InputError(
            f"The input has no day in {period}; it runs from {dates[0]} to {dates[-1]}. "
            "Choose another --period."
        )
    return shown


def _around_the_peak(found: PointHistory) -> slice:
    """Gives the year around the largest anomaly of any event, or else the record's last."""
    days = len(found.dates)
    anomaly = np.where(found.category > 0, np.nan_to_num(np.abs(found.temp - found.seas)), 0)
    peak = int(anomaly.argmax()) if anomaly.any() else days
    start = max(min(peak - _DAYS_SHOWN // 2, days - _DAYS_SHOWN), 0)
    return slice(start, min(start + _DAYS_SHOWN, days))
