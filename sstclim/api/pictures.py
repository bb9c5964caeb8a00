"""`sstclim.plot`. Pictures are drawn from files, so a result in memory is first written to one."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import io
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sstclim.api.baseline import Climatology
from sstclim.api.baseline_in_memory import held_baseline
from sstclim.api.calling import (
    Paths,
    import_optional,
    is_in_memory,
    is_xarray,
    public_errors,
    resources_for,
    with_input,
)
from sstclim.api.detection import Heatwaves
from sstclim.api.keywords import PICTURE_HELP, PlotKeywords, help_of, with_keywords
from sstclim.api.layered import layer_of_dataset, layers_of_dataset
from sstclim.api.tracking import Objects
from sstclim.config import values
from sstclim.config.advice import meant_setting
from sstclim.config.analyses import DetectSettings
from sstclim.config.layers import read_keywords
from sstclim.config.settings import flag, options_of
from sstclim.corals.products import YEARLY_FIELDS
from sstclim.core.calendars import Date, MonthDay
from sstclim.core.cells import nearest_cell
from sstclim.core.errors import WORDING, InputError
from sstclim.core.files import LIBRARY_LOCK, Scratch, writing
from sstclim.core.layer_axes import choose_layer
from sstclim.heatwaves.point import PointHistory, history
from sstclim.plots import canvas, draw
from sstclim.plots.layers import in_one_layer
from sstclim.plots.look import Look
from sstclim.plots.request import Request, TableNotes, read_day, read_id, read_period
from sstclim.results.labels import (
    ANOMALY,
    AREA,
    BASELINE,
    CATEGORIES,
    DHW,
    EVENTS,
    EXTRACT,
    LABELS,
    OBJECTS,
    YEARLY,
)
from sstclim.results.saved import read_provenance, spans

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure
    from typing_extensions import Unpack

    from sstclim.api.calling import Table

_LOOK = tuple(each.name for each in dataclasses.fields(Look))
_OF_ANY_PICTURE = ("input", "point", "region", "percentile", "memory", "quiet")
_IN_MATPLOTLIB = {"figsize": "size", "vmin": "limits", "vmax": "limits", "ylim": "limits"}
_OF_A_BASELINE = {"years", "climatology", "moving", "threshold"}
_SUBJECT = "The result"
_NO_KINDS = "kind chooses among the parts of a result of detect. Leave it out."
# Each picture of a result of `detect`, and a variable that its Dataset then has.
_KINDS = {
    YEARLY: "yearly_days",
    AREA: "daily_share",
    CATEGORIES: "daily_category",
    EVENTS: "date_peak",
}


@with_keywords(PlotKeywords, {**PICTURE_HELP, **help_of(DetectSettings), **PICTURE_HELP})
def plot(
    source: Paths
    | Table
    | Climatology
    | Heatwaves
    | Objects
    | xarray.DataArray
    | xarray.Dataset
    | None = None,
    **settings: Unpack[PlotKeywords],
) -> Figure:
    """Draws a result, or one cell's temperatures with their events, as a matplotlib Figure.

    `source` is the result of any of sstclim's functions, its file, or daily temperatures as
    `sstclim.detect` takes them. The keywords are the flags of `sstclim plot`, with underscores:

        plot(anomaly(sst, years=(1991, 2020)), day="2016-03-01")
        plot(buoy, years=(1991, 2020), period=2011).savefig("heatwave.pdf")

    Those of a baseline and of events are only for temperatures.
    """
    with public_errors(), _reworded(_with_keywords):
        canvas.require_matplotlib()
        given = {key: each for key, each in settings.items() if each is not None}
        for key in given.keys() - PlotKeywords.__annotations__.keys():
            meant = _IN_MATPLOTLIB.get(key) or meant_setting(key, PlotKeywords.__annotations__)
            way_out = f"Did you mean {meant}?" if meant else "See help(sstclim.plot)."
            if key == "output":
                way_out = 'Save the Figure that comes back, as with .savefig("map.png").'
            raise InputError(f"{key}: no such setting. {way_out}")
        is_result = isinstance(source, (Climatology, Heatwaves, Objects)) or _is_result(source)
        figure = _of_result(source, given) if is_result else _of_input(source, given)
    # Without pyplot, a notebook would show only the figure's size.
    figure._repr_png_ = functools.partial(_as_png, figure)  # type: ignore[attr-defined]
    return figure


def _as_png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", bbox_inches="tight")
    return content.getvalue()


def _is_result(source: Any) -> bool:
    """An extract is a result too, but holds temperatures."""
    if not is_xarray(source, ["Dataset"]):
        return False
    unnamed = BASELINE if "doy" in source.dims and "seas" in source else EXTRACT
    return bool(source.attrs.get("sstclim_product", unnamed) != EXTRACT)


def _drawn(request: Request, settings: DetectSettings) -> Figure:
    with canvas.styled(request.look):
        figure = draw(request, lambda: settings)
        with canvas.laying_out():
            figure.draw_without_rendering()  # ticks are made late, and would miss the style
    return figure


def _read(given: Mapping[str, Any], **stand_ins: Any) -> tuple[Request, DetectSettings]:
    """As in the command, a configuration file bears on temperatures but not on the picture."""
    shared = "point", "region", "percentile", "level", "depth"
    keywords = {k: v for k, v in given.items() if k not in PICTURE_HELP or k in shared}
    keywords.update(stand_ins)
    own = read_keywords(DetectSettings, {**keywords, "config": None})
    look: dict[str, Any] = {key: values.plain(given[key]) for key in _LOOK if key in given}
    request = Request(
        own.input,
        day=_day(given["day"]) if "day" in given else None,
        period=read_period(given["period"]) if "period" in given else None,
        point=own.point,
        region=own.region,
        field=given.get("field"),
        percentile=own.percentile,
        id=read_id(str(given["id"])) if "id" in given else None,
        level=_one_level(own),
        memory=own.memory,
        others=tuple(flag(key) for key in keywords if key not in _OF_ANY_PICTURE),
        look=Look(**look),
    )
    return request, read_keywords(DetectSettings, keywords) if "config" in given else own


def _one_level(settings: DetectSettings) -> int | None:
    if settings.level == "all":
        raise InputError("A picture shows one layer. Choose it with --level or --depth.")
    return settings.level


def _day(day: object) -> Any:
    """Takes whatever prints as a date does, and passes over a time of day."""
    return read_day(str(values.plain(day)).replace("T", " ").partition(" ")[0])


def _of_input(source: Any, given: dict[str, Any]) -> Figure:
    """Draws files of any kind, or temperatures in memory."""
    if "kind" in given:
        raise InputError(_NO_KINDS)
    is_held, array = is_in_memory(source, given), None
    if is_xarray(source, ["DataArray"]) and not given.keys() & {*_OF_A_BASELINE, "config"}:
        raise InputError(
            "A DataArray is drawn as temperatures, which need a baseline, such as "
            "--years 1991-2020. To draw one field of a result, give the whole Dataset, and name "
            "the field with --field."
        )
    if is_xarray(source):
        from sstclim.inputs.data_arrays import choose_array

        array = choose_array(source, given.get("variable"))
    held = held_baseline(given.get("climatology"), array)
    stand_ins = {"climatology": "the climatology"} if held else {}
    if not is_held:
        request, settings = _read(with_input(source, given), **stand_ins)
        request = dataclasses.replace(request, history=functools.partial(history, held=held))
        return _drawn(in_one_layer(request, settings.depth), settings)

    def follow(settings: DetectSettings) -> PointHistory:
        from sstclim.inputs.data_arrays import open_array

        with Scratch() as scratch:
            archive = open_array(source, settings, resources_for(settings).memory, scratch)
            return history(settings, held, archive)

    request, settings = _read(given, **stand_ins, input="the input")
    return _drawn(dataclasses.replace(request, files=(), history=follow), settings)


def _of_result(source: Any, given: dict[str, Any]) -> Figure:
    import_optional("xarray", "A picture of a result in memory")
    if "input" in given:
        raise InputError("input is for files. Leave it out.")
    request, settings = _read(given)
    for key in _OF_A_BASELINE & given.keys():
        raise InputError(f"{flag(key)} is for temperatures, and this is a result. Leave it out.")
    dataset = _with_axes(_dataset_of(source))
    if dataset.attrs.get("sstclim_product") == EVENTS:
        dataset = _part_of_detection(dataset, given.get("kind") or _usual_kind(dataset, request))
    elif "kind" in given:
        raise InputError(_NO_KINDS)
    elif dataset.attrs.get("sstclim_product") == DHW:
        dataset = _part_of_stress(dataset, request.field)
    kind = dataset.attrs.get("sstclim_product")
    if (layers := layers_of_dataset(dataset)).sizes and kind != LABELS:
        number = choose_layer(_SUBJECT, layers, request.level, settings.depth)
        dataset = layer_of_dataset(dataset, layers, number, _SUBJECT)
        others = tuple(each for each in request.others if each not in ("--level", "--depth"))
        request = dataclasses.replace(request, others=others)
    if kind == AREA:
        searched = read_provenance(_SUBJECT, dataset.attrs).settings or {}
        notes = TableNotes(searched, str(dataset["anomaly_mean"].attrs.get("units", "")))
        request = dataclasses.replace(request, notes=notes)
    with _as_file(_what_is_shown(dataset, request)) as path:
        request = dataclasses.replace(request, files=(path,))
        return _drawn(in_one_layer(request, settings.depth), settings)


def _dataset_of(source: Any) -> xarray.Dataset:
    dataset: xarray.Dataset = source if is_xarray(source) else source.to_xarray()
    if dataset.attrs.get("sstclim_product") != OBJECTS:
        return dataset
    if "labels" not in dataset:
        raise InputError(
            "Objects are drawn from their labels. Pass `labels=True` to sstclim.track, or plot "
            "the file to which it wrote them."
        )
    tables = {dataset[name].dims[0] for name in ("id", "daily_id") if name in dataset}
    maps = dataset.drop_dims(tables).rename(labels="id")
    return maps.assign_attrs(sstclim_product=LABELS)


def _with_axes(dataset: xarray.Dataset) -> xarray.Dataset:
    """Gives back the dimension that `sel` drops when it picks one year or one day."""
    from sstclim.inputs.array_layers import holds_dates

    kind, names = dataset.attrs.get("sstclim_product"), [*map(str, dataset.data_vars)]
    yearly = [name for name in names if name.startswith("yearly_") or name in YEARLY_FIELDS]
    daily = [name for name in names if name.startswith("daily_")]
    if kind == YEARLY:
        yearly = [name for name in names if name != "mmm"]
    elif kind in (ANOMALY, DHW, CATEGORIES):
        daily = [name for name in names if name not in ("mmm", *yearly)]
    for axis, picked in list(dataset.coords.items()):
        along = yearly if axis == "year" else daily if holds_dates(picked) else []
        if (
            along
            and not picked.ndim
            and not any(holds_dates(dataset[d]) for d in dataset[along].dims)
        ):
            maps = dataset[along].expand_dims(axis)
            dataset = dataset.drop_vars([axis, *along]).assign(maps.data_vars)
    return dataset


def _part_of_stress(dataset: xarray.Dataset, field: str | None) -> xarray.Dataset:
    """Gives what `dhw` would have written to the file that holds the field."""
    if field not in YEARLY_FIELDS:
        return dataset.drop_vars(YEARLY_FIELDS, errors="ignore")
    if "dhw_max" not in dataset:
        raise InputError(f"{_SUBJECT} has no yearly maps. Pass `yearly=True` to sstclim.dhw.")
    part = dataset[["mmm", *YEARLY_FIELDS]].assign_attrs(sstclim_product=YEARLY)
    if part["mmm"].ndim or "lat" in part.coords:
        return part
    return part.assign_coords(lat=np.nan, lon=np.nan)


def _usual_kind(dataset: xarray.Dataset, request: Request) -> str:
    if request.day:
        return CATEGORIES
    maps = [each for each in ("latitude", "longitude") if each in dataset.coords]
    is_one_cell = bool(maps) and all(dataset[each].size == 1 for each in maps)
    if (request.point or is_one_cell) and not layers_of_dataset(dataset).sizes:
        return EVENTS
    return next((kind for kind, name in _KINDS.items() if name in dataset), EVENTS)


def _part_of_detection(dataset: xarray.Dataset, kind: str) -> xarray.Dataset:
    """Gives what `detect` would have written to one of its files."""
    if kind not in _KINDS:
        raise InputError(f"kind: {values.show(kind)} is none of {', '.join(_KINDS)}.")
    if _KINDS[kind] not in dataset:
        raise InputError(f"{_SUBJECT} has no {kind}. Pass `{kind}=True` to sstclim.detect.")
    dims = dataset[_KINDS[kind]].dims
    part = dataset[[name for name, each in dataset.data_vars.items() if each.dims == dims]]
    names = {name: str(name).removeprefix("yearly_").removeprefix("daily_") for name in part}
    return part.rename(names).assign_attrs(sstclim_product=kind)


def _what_is_shown(dataset: xarray.Dataset, request: Request) -> xarray.Dataset:
    """Leaves out the other days of a map, or the other cells of a series: they may be gigabytes."""
    from sstclim.inputs.data_arrays import find_places, grid_of

    kind = dataset.attrs.get("sstclim_product", BASELINE)
    if kind not in (BASELINE, ANOMALY, DHW, CATEGORIES):
        return dataset
    field = max(dataset.data_vars.values(), key=lambda each: each.ndim)
    along = "doy" if kind == BASELINE else _time_of(field)
    if field.name == "thresh":  # which may run along percentiles too
        field = dataset.get("seas", field)
    lat, lon = find_places(field, along)
    grid, space = grid_of(field, along, _SUBJECT)
    if lat is None or lon is None:
        if grid.cells > 1:
            raise InputError(f"{_SUBJECT} has no latitude and longitude. Select a cell with isel.")
        return dataset.squeeze(space, drop=True).assign_coords(lat=np.nan, lon=np.nan)
    if grid.cells == 1:
        return dataset
    if request.point and len(space) == 2:
        block = nearest_cell(_SUBJECT.lower(), grid, request.point).block
        return dataset.isel(dict(zip(space, spans(block))))
    if request.point or (kind == CATEGORIES and not request.day):
        return dataset
    days: list[Any]
    if kind == BASELINE:
        days = list(map(MonthDay, dataset["month"].values, dataset["day"].values))
    else:
        stamps = dataset[along].dt
        days = list(map(Date, stamps.year.values, stamps.month.values, stamps.day.values))
    day = days[-1] if request.day == "last" else request.day
    return dataset.isel({along: [days.index(day)]}) if day in days else dataset


def _time_of(field: xarray.DataArray) -> Any:
    from sstclim.inputs.array_layers import holds_dates

    for dim in field.dims:
        if holds_dates(field[dim]):
            return dim
    raise InputError(f"{_SUBJECT} has no dimension with dates. Plot it whole, and pass `day`.")


@contextlib.contextmanager
def _as_file(dataset: xarray.Dataset) -> Iterator[str]:
    """Keeps the temporary file's name out of errors and warnings."""
    is_table = dataset.attrs.get("sstclim_product") == AREA
    with tempfile.TemporaryDirectory(prefix="sstclim-") as folder:
        path = os.path.join(folder, "result.csv" if is_table else "result.nc")
        with writing(path), LIBRARY_LOCK:
            if is_table:
                table = dataset.to_dataframe()[list(dataset.data_vars)]
                table.set_axis(dataset["time"].dt.strftime("%Y-%m-%d").values).to_csv(
                    path, index_label="date"
                )
            else:
                dataset.to_netcdf(path, engine="netcdf4")

        def without_path(message: str) -> str:
            named = _SUBJECT if message.startswith(path) else _SUBJECT.lower()
            return message.replace(path, named, 1).replace(path, _SUBJECT.lower())

        with _reworded(without_path):
            yield path


def _with_keywords(message: str) -> str:
    """`for_python` knows the settings' flags, but not those that only pictures have."""
    flags = {flag(key): f"`{key}`" for key in PICTURE_HELP if key not in options_of(DetectSettings)}
    message = message.replace("--day last", '`day="last"`')
    return re.sub(r"--[a-z-]+", lambda match: flags.get(match[0], match[0]), message)


@contextlib.contextmanager
def _reworded(reword: Callable[[str], str]) -> Iterator[None]:
    wording = WORDING.get()
    before = WORDING.set(lambda message: wording(reword(message)))
    try:
        yield
    except InputError as error:
        raise InputError(reword(str(error))) from None
    finally:
        WORDING.reset(before)
