"""Pictures of the objects of `track`, from its labels: one object, one day, or an animation."""

from __future__ import annotations

import dataclasses
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from sstclim.core.calendars import Date
from sstclim.core.errors import InputError, counted
from sstclim.core.grid import Block, Region
from sstclim.core.layer_axes import choose_layer
from sstclim.plots import canvas
from sstclim.plots.captions import caption, rests_on
from sstclim.plots.curves import tick_dates
from sstclim.plots.frames import Frame, frame_of
from sstclim.plots.look import Look
from sstclim.plots.maps import Marks, Panel, Scale, draw_maps, repaint
from sstclim.plots.request import MAP, Request
from sstclim.plots.view import Floats, View, fit_view, make_view, western_edge
from sstclim.results.blocks import Gatherer
from sstclim.results.labels import LABELS
from sstclim.results.saved import SavedResult
from sstclim.results.saved_days import SavedDays
from sstclim.tracking.geography import Geography, working_bytes

_NUMBERED = 12  # of a day's objects, the largest
_MARGIN_DEGREES, _MARGIN_SHARE = 5, 0.2  # around a footprint
_CURVE_INCHES = 1.7
_MOST_FRAMES = 1100
_MOST_FRAME_CELLS = 300_000  # about as many as its map has pixels
_FRAME_BYTES = 1 << 20  # a byte a pixel, and all frames are held until the file is written
_NUMBER_FONT = {"size": 8, "ha": "center", "va": "center"}
_NUMBER_BOX = {"boxstyle": "round,pad=0.15", "fc": "white", "lw": 0}


class _Labels:
    """One layer of a file of labels."""

    def __init__(self, result: SavedResult, request: Request) -> None:
        self.path, self._request = result.path, request
        saved = SavedDays(result, "id")
        self.grid, self._steps = saved.grid, saved.steps.tolist()
        self.dates = [saved.date(at) for at in range(len(saved.days))]
        number = choose_layer(result.path, saved.layers, request.level)
        places = saved.layers.places(number)
        self._layer = tuple(places.values())
        labels = [str(saved.layers.layer(number))] if places else []
        searched = (result.provenance.settings or {}).get("categories")
        self.remarks = rests_on(searched), *labels
        is_cold = (result.provenance.settings or {}).get("cold")
        self.noun = "cold spell" if is_cold else "heatwave"
        request.resources.require(canvas.DRAWING_BYTES + working_bytes(self.grid))
        self._ids = result.field("id", *places, saved.time_dimension)
        self.sea = result.field("sea", *places).read(self.grid.block, *self._layer).ravel() > 0
        if result.dimensions("objects_begun") != (*places, saved.time_dimension):
            raise result.malformed("its objects_begun does not run along its layers and days")
        with result.dataset() as dataset:
            self._begun = np.asarray(dataset["objects_begun"][(*self._layer, ...)])[saved.steps]

    def view(self, region: Region | None) -> View:
        request = dataclasses.replace(self._request, region=region)
        return fit_view(request, self.path, self.grid, [self._ids], panels=2)

    def shown(self, view: View, day: int) -> Floats:
        """Gives the ids of the view's cells, with NaN on land."""

        def read(block: Block) -> Floats:
            return self._ids.read(block, *self._layer, self._steps[day])[None]

        (ids,) = Gatherer(self.grid, view.cells, self.grid.cells).gather(read, 1)
        return np.where(self.sea[view.cells], ids, np.nan)

    def cells_of(self, number: int) -> Iterator[tuple[int, NDArray[np.intp]]]:
        """Yields each day of an object with its cells."""
        first, found = int(np.searchsorted(self._begun, number)), False
        for day in range(first, len(self.dates)):
            ids = self._ids.read(self.grid.block, *self._layer, self._steps[day])
            if not (cells := np.flatnonzero(ids == number)).size:
                break
            found = True
            yield day, cells
        if not found:
            highest = f"; its highest id is {self._begun[-1]}" if number > self._begun[-1] else ""
            raise InputError(
                f"{self.path} has no object {number}{highest}. Take an --id from the table that "
                "was written with it."
            )

    def days_in_period(self) -> range:
        period, dates = self._request.period, self.dates
        if period is None:
            return range(len(dates))
        days = range(bisect_left(dates, period.first), bisect_right(dates, period.last))
        if not days:
            raise InputError(
                f"{self.path} has no day in {period}; it runs from {dates[0]} to {dates[-1]}. "
                "Choose another --period."
            )
        return days


class _Life(NamedTuple):
    """One object, on the days that the file has."""

    days: range
    footprint: Floats  # for each of the grid's cells, the days that it lay in the object
    areas: Floats  # of each day, in km²
    lat: Floats  # of each day's centroid
    lon: Floats


def _life_of(labels: _Labels, number: int) -> _Life:
    geography, footprint = Geography(labels.path, labels.grid), np.zeros(labels.grid.cells)
    days, sums = [], []
    for day, cells in labels.cells_of(number):
        footprint[cells] += 1
        days.append(day)
        sums.append(geography.moments_of(cells).sum(axis=0))
    moments = np.array(sums)
    areas = geography.km2(moments[:, 0])
    return _Life(range(days[0], days[-1] + 1), footprint, areas, *geography.centroids(moments))


def _around(labels: _Labels, life: _Life) -> Region | None:
    """Gives a region with a margin around the footprint, or None if that is most of the globe."""
    grid, cells = labels.grid, np.flatnonzero(life.footprint)
    rows, cols = (cells, cells) if grid.curvilinear else np.divmod(cells, grid.cols)
    lat, lon = np.asarray(grid.lat)[rows], np.asarray(grid.lon)[cols]
    is_placed = np.isfinite(lon) & (np.abs(lat) <= 90)
    if grid.curvilinear and not (is_placed.any() and grid.cells > 16 * cells.size):
        return None  # its map would have empty corners
    lat, lon = lat[is_placed], lon[is_placed]
    west = western_edge(lon)
    width = float(((lon - west) % 360).max())
    margin = max(_MARGIN_DEGREES, _MARGIN_SHARE * max(width, float(np.ptp(lat))))
    if width + 2 * margin > 300:
        return None
    south, north = max(lat.min() - margin, -90), min(lat.max() + margin, 90)
    return Region(west - margin, west + width + margin, south, north)


def objects_picture(request: Request) -> Figure:
    with SavedResult(request.files[0], LABELS) as result:
        if request.id:
            request.allow("one object", "id", *MAP, "level")
            return _one_object(_Labels(result, request), request.id, request)
        if request.period:
            raise InputError("A --period of objects is an animation. Pass -o NAME.gif, or --day.")
        request.allow("a day's objects", "day", *MAP, "level")
        labels = _Labels(result, request)
        step = request.step_among(labels.dates)
        return _DayMap(labels, labels.view(request.region), step, request.look).figure


def objects_animation(request: Request) -> bytes:
    """Shows a frame a day. With an id, it shows that object alone, through its life."""
    request.allow("an animation", "id", "period", *MAP, "level")
    with SavedResult(request.files[0], LABELS) as result:
        labels, region = _Labels(result, request), request.region
        days = labels.days_in_period()
        if request.id:
            life = _life_of(labels, request.id)
            days, region = days if request.period else life.days, region or _around(labels, life)
        if len(days) > _MOST_FRAMES:
            raise InputError(
                f"{len(days):,} days are too many for a GIF, which may have {_MOST_FRAMES:,}. "
                f"Choose fewer, as with --period {labels.dates[days[-1]].year}."
            )
        look = request.look
        pixels = canvas.pixels_of(look, canvas.GIF_DOTS_AN_INCH) if look.size or look.dpi else 0
        frame_bytes = max(pixels, _FRAME_BYTES)
        request.resources.require(2 * canvas.DRAWING_BYTES + (len(days) + 8) * frame_bytes)
        view = labels.view(region)
        if view.cells.size > _MOST_FRAME_CELLS:
            view = make_view(labels.path, labels.grid, view.region, _MOST_FRAME_CELLS)
        day_map = _DayMap(labels, view, days[0], look, request.id, is_animated=True)
        colours = *look.palette(canvas.OBJECTS), canvas.LAND
        dpi = look.dpi or canvas.GIF_DOTS_AN_INCH
        return canvas.as_gif(day_map.figure, map(day_map.show, days), colours, dpi)


class _DayMap:
    """A map of one day's objects, which can go on to another day.

    In an animation, the user's title takes the place of the caption alone, so that the date stays.
    """

    def __init__(
        self,
        labels: _Labels,
        view: View,
        day: int,
        look: Look,
        only: int | None = None,
        is_animated: bool = False,
    ) -> None:
        self._labels, self._view, self._only = labels, view, only
        self._frame, self._look = frame_of(view, look), look
        self._colours: dict[float, int] = {}  # by id
        empty, title = np.where(labels.sea[view.cells], 0, np.nan), caption("", *labels.remarks)
        if is_animated and look.title is not None:
            title, look = look.title, dataclasses.replace(look, title=None)
        self._is_dated = look.title is None
        self.figure = draw_maps(f"Day\n{title}", view, [Panel("", empty)], "", "objects", look)
        self.show(day)

    def show(self, day: int) -> None:
        axes, ids = self.figure.axes[0], self._labels.shown(self._view, day)
        if self._only:
            ids = ids * (ids == self._only)
        numbers, places, sizes = np.unique(ids[ids > 0], return_inverse=True, return_counts=True)
        by_size, colours = numbers[np.argsort(-sizes, kind="stable")].tolist(), ids.copy()
        self._choose_colours(by_size)
        colours[ids > 0] = np.array([self._colours[each] + 1 for each in numbers.tolist()])[places]
        repaint(axes, self._frame, colours, "objects", self._look)
        for text in list(axes.texts):
            text.remove()
        for number in by_size[:_NUMBERED]:
            x, y = map(float, self._frame.place(*self._middle(ids == number)))
            axes.text(x, y, f"{number:.0f}", _NUMBER_FONT, bbox=_NUMBER_BOX, clip_on=True)
        noun = self._labels.noun
        shown = f"{noun} {self._only}" if self._only else counted(len(numbers), noun)
        if self._is_dated:
            title = self.figure.texts[0]
            below = title.get_text().split("\n")[1:]
            title.set_text("\n".join([f"{self._labels.dates[day]}: {shown}", *below]))

    def _choose_colours(self, by_size: list[float]) -> None:
        """An object keeps its colour. A new one takes the one that larger ones use least."""
        uses, earlier, self._colours = [0] * len(canvas.OBJECTS), self._colours, {}
        large = [each for each in by_size[:_NUMBERED] if each in earlier]
        for number in dict.fromkeys([*large, *by_size]):
            self._colours[number] = colour = earlier.get(number, uses.index(min(uses)))
            uses[colour] += 1

    def _middle(self, cells: NDArray[np.bool_]) -> tuple[float, float]:
        """Gives the place of a cell that is amid the others, and is itself one of them."""
        view, (rows, cols) = self._view, np.nonzero(cells)
        at = np.hypot(rows - np.median(rows), cols - np.median(cols)).argmin()
        if view.lat.ndim == 2:
            return view.lon[rows[at], cols[at]], view.lat[rows[at], cols[at]]
        return view.lon[cols[at]], view.lat[rows[at]]


def _one_object(labels: _Labels, number: int, request: Request) -> Figure:
    life, region, look = _life_of(labels, number), request.region, request.look
    view, dates = labels.view(region or _around(labels, life)), labels.dates
    days = life.footprint[view.cells]
    outside = Marks(labels.sea[view.cells] & (days == 0), "white", "never in the object")
    title = f"{labels.noun.capitalize()} {number}, {dates[life.days[0]]} to {dates[life.days[-1]]}"
    panel = Panel("", np.where(days > 0, days, np.nan), outside)
    scale: Scale = "warm" if labels.noun == "heatwave" else "cold"
    peak = int(life.areas.argmax())
    remarks = [*labels.remarks, f"largest on {dates[life.days[peak]]}"]
    if life.days[0] == 0 or life.days[-1] == len(dates) - 1:
        remarks.append("it may reach beyond the days that were mapped")
    title += "\n" + caption("", *remarks)
    figure = draw_maps(title, view, [panel], "Days in the object", scale, look)
    _draw_track(figure.axes[0], frame_of(view, look), life, peak)
    _draw_areas(figure, [dates[day] for day in life.days], life.areas, peak)
    if look.size:
        figure.set_size_inches(*look.size)
    return figure


def _draw_track(axes: Axes, frame: Frame, life: _Life, peak: int) -> None:
    lon = frame.middle + (life.lon - frame.middle + 180) % 360 - 180
    x, y = frame.place(lon, life.lat)
    leaps = np.flatnonzero(np.abs(np.diff(lon)) > 180) + 1  # over the edge of a global map
    line = np.insert(x, leaps, np.nan), np.insert(y, leaps, np.nan)
    axes.plot(*line, color="white", lw=1.8, alpha=0.7)
    axes.plot(*line, color="black", lw=0.7, label="centroid")
    marks = (0, "o", 7, "first day"), (peak, "*", 13, "largest"), (-1, "s", 7, "last day")
    for at, marker, size, label in marks:
        axes.plot(x[at], y[at], marker, ms=size, mfc="white", mec="black", label=label)
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, columnspacing=1, handletextpad=0.4
    )


def _draw_areas(figure: Figure, dates: list[Date], areas: Floats, peak: int) -> None:
    """Adds the curve below the map, which keeps its size."""
    width, height = figure.get_size_inches()
    figure.set_size_inches(width, height + _CURVE_INCHES + 0.5)
    on_map = figure.axes[0]
    grid = figure.add_gridspec(2, 1, height_ratios=[height - 1.2, _CURVE_INCHES])
    on_map.set_subplotspec(grid[0])
    axes = figure.add_subplot(grid[1])
    unit, name = (1e6, "million km²") if areas.max() >= 1e6 else (1e3, "1,000 km²")
    edges = np.arange(len(areas) + 1) - 0.5
    axes.stairs(areas / unit, edges, fill=True, color=canvas.LINES[1])
    axes.plot(peak, areas[peak] / unit, "*", ms=13, mfc="white", mec="black", clip_on=False)
    axes.set_ylabel(f"Area ({name})")
    tick_dates(axes, dates, slice(0, len(dates)), most=4)
    axes.spines[["top", "right"]].set_visible(False)
