"""`sstclim.detect`, and its result for files."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from sstclim.api import markup
from sstclim.api.baseline_in_memory import held_baseline
from sstclim.api.calling import (
    Paths,
    ReadOnly,
    import_optional,
    is_in_memory,
    is_xarray,
    make_result,
    places,
    public_errors,
    resources_for,
    with_input,
)
from sstclim.api.keywords import (
    PICTURE_HELP,
    DetectKeywords,
    PictureKeywords,
    help_of,
    with_keywords,
)
from sstclim.api.layered import (
    call_each,
    labels_of_rows,
    layers_in,
    layers_of_dataset,
    stack_datasets,
)
from sstclim.config.analyses import DetectSettings
from sstclim.config.layers import read_keywords
from sstclim.core.calendars import Calendar
from sstclim.core.errors import InputError
from sstclim.core.files import Scratch
from sstclim.heatwaves.detection import Detection
from sstclim.heatwaves.products import DATES
from sstclim.inputs.archive import Archive, open_archive
from sstclim.machine.progress import Warner
from sstclim.machine.resources import Resources
from sstclim.results.product import LATITUDE, LONGITUDE, Product
from sstclim.results.saved_baseline import SavedClimatology
from sstclim.results.saved_layers import column_names
from sstclim.sweep.run import run_sweep

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure
    from typing_extensions import Unpack

    from sstclim.api.calling import Table

_MAPS = ("yearly", "categories", "area")
_SHOWN = (
    *("lat", "lon", "date_start", "date_end", "duration"),
    *("intensity_max", "intensity_cumulative", "category"),
)
_HELD = "the climatology"  # stands for one in memory, among the settings


@overload
def detect(  # type: ignore[overload-overlap]
    source: xarray.DataArray | xarray.Dataset, **settings: Unpack[DetectKeywords]
) -> xarray.Dataset: ...
@overload
def detect(
    source: Paths | Table | None = None, **settings: Unpack[DetectKeywords]
) -> Heatwaves: ...
@with_keywords(DetectKeywords, help_of(DetectSettings))
def detect(source: Any = None, **settings: Unpack[DetectKeywords]) -> Any:
    """Marine heatwaves, or cold spells, in each cell of daily data.

    `source` is a file, a folder or a glob, a list of those, an xarray object, or a pandas Series or
    DataFrame. The keywords are the flags of `sstclim detect`, with underscores:

        detect("oisst/", years=(1991, 2020), yearly=True)
        detect("2024/", climatology="baseline.nc", output="events.csv")

    `climatology` is a path, or a result of `sstclim.climatology`. `yearly`, `categories` and
    `area` are True to have them, or a path to write them as well. Errors and warnings are those of
    `sstclim.climatology`.

    Files and pandas tables give `Heatwaves`. A DataArray or a Dataset gives an `xarray.Dataset`
    of the events, whose maps have names of their own. For daily fields that align with the input,
    use `sstclim.anomaly`.
    """
    with public_errors():
        if not is_in_memory(source, settings):
            return _from_files(with_input(source, settings))
        found = _from_memory(source, dict(settings))
        return found.to_xarray() if is_xarray(source) else found


def _from_files(keywords: dict[str, Any]) -> Heatwaves:
    held = held_baseline(keywords.get("climatology"))
    settings = _read_settings(keywords, held)
    if settings.level == "all":
        return _of_all_layers(None, keywords, settings, _from_files)
    resources = resources_for(settings)
    return _search(lambda: open_archive(settings, resources), settings, resources, keywords, held)


def _from_memory(source: Any, keywords: dict[str, Any]) -> Heatwaves:
    from sstclim.inputs.data_arrays import choose_array, open_array

    array = choose_array(source, keywords.get("variable")) if is_xarray(source) else None
    held = held_baseline(keywords.get("climatology"), array)
    settings = _read_settings(keywords, held)
    if settings.level == "all":
        return _of_all_layers(source, keywords, settings, lambda its: _from_memory(source, its))
    resources = resources_for(settings)
    with Scratch() as scratch:
        archive = contextlib.nullcontext(open_array(source, settings, resources.memory, scratch))
        return _search(lambda: archive, settings, resources, keywords, held)


def _of_all_layers(
    source: Any,
    keywords: dict[str, Any],
    settings: DetectSettings,
    search: Callable[[dict[str, Any]], Heatwaves],
) -> Heatwaves:
    found = layers_in(source, settings)
    layers = found.layers
    if not layers.sizes:
        return search({**keywords, "level": None})
    parts = call_each(lambda **its: search(its), keywords, settings, found, Detection.outputs)
    present = [part for part in parts if part is not None]
    whole = stack_datasets(layers, [None if part is None else part.to_xarray() for part in parts])
    first, counts = present[0], [0 if part is None else len(part) for part in parts]
    events = {
        name: np.concatenate([part.events[name] for part in present]) for name in first.events
    }
    for name, labels in column_names(layers, events).items():
        events[name] = labels_of_rows(layers, counts, labels)
    places = {"lat": first.lat, "lon": first.lon}
    for name in places if first.lat.size == first.lon.size == 1 else ():
        each = [np.nan if part is None else getattr(part, name).item() for part in parts]
        if len(np.unique([getattr(part, name) for part in present])) > 1:
            places[name] = np.reshape(each, layers.shape)
    return make_result(
        Heatwaves,
        events=events,
        yearly=first.yearly and {name: whole[f"yearly_{name}"].values for name in first.yearly},
        categories=None if first.categories is None else whole["daily_category"].values,
        area=first.area and {name: whole[f"daily_{name}"].values for name in first.area},
        year=np.unique(np.concatenate([part.year for part in present])),
        time=np.unique(np.concatenate([part.time for part in present])),
        **places,
        units=first.units,
        _kind=first._kind,
        _stacked=whole,
    )


def _read_settings(keywords: dict[str, Any], held: SavedClimatology | None) -> DetectSettings:
    if keywords.get("shard") is not None:
        raise InputError("Only the command joins shards. Use it, or choose cells with `region`.")
    if keywords.get("report") is not None:
        raise InputError("Only the command writes a report. Use it, or leave `report` out.")
    keywords = {k: v for k, v in keywords.items() if not (k in _MAPS and isinstance(v, bool))}
    if held:
        keywords["climatology"] = _HELD
    settings = read_keywords(DetectSettings, keywords)
    Detection.check(settings)
    # As in `climatology`, only a keyword makes a call write.
    unnamed: dict[str, Any] = {key: "" for key in Detection.outputs if not keywords.get(key)}
    return dataclasses.replace(settings, shard=None, **unnamed)


def _search(
    open_input: Callable[[], contextlib.AbstractContextManager[Archive]],
    settings: DetectSettings,
    resources: Resources,
    keywords: dict[str, Any],
    held: SavedClimatology | None,
) -> Heatwaves:
    wanted = ["output", *(key for key in _MAPS if keywords.get(key) not in (None, False))]
    with Warner(settings) as warner:
        swept = run_sweep(Detection, settings, open_input, resources, warner, wanted, held=held)
    assert swept.consumer is not None
    record, calendar = swept.consumer.record, swept.consumer.record.archive.calendar
    arrays = {key: store.arrays for key, store in swept.arrays.items()}
    dates = [str(date) for date in record.dates]
    read = np.array(dates, "M8[D]" if calendar is Calendar.STANDARD else "U10")
    years = record.reported_years
    return make_result(
        Heatwaves,
        events={
            name: read[each - record.unread_days] if name in DATES else each
            for name, each in arrays["output"].items()
        },
        yearly=arrays.get("yearly"),
        categories=arrays.get("categories", {}).get("category"),
        area=arrays.get("area"),
        year=np.array(record.years[years.start : years.stop], np.int32),
        time=read[record.reported.start : record.reported.stop],
        _read=read,
        **places(record.grid),
        units=record.archive.units,
        _calendar=calendar,
        _kind=swept.consumer.kind,
        _products={key: store.product for key, store in swept.arrays.items()},
    )


def _described(product: Product, name: str) -> dict[str, Any]:
    attributes = product.variables[name].attributes
    return {key: value for key, value in attributes.items() if key != "coordinates"}


class Heatwaves(ReadOnly):
    """What `sstclim.detect` gives for files and pandas tables.

    events      a NumPy column for each of the table's, and `cell`: the flat index in the grid
    yearly      if asked for, the fields of `--yearly`, each float64 (year, lat, lon) with NaN on
                land; else None. Where `valid_days` is 0, the others are NaN.
    categories  if asked for, int8 (time, lat, lon): 0 outside events, -127 on land and on
                days that were left out; else None
    area        if asked for, the columns of `--area` after `date`, along `time`; else None
    year, time  the axes of those; dates are datetime64, or ISO text in a model's calendar
    lat, lon    in the input's order; two-dimensional on a curvilinear grid
    units       of the intensities

    With `level="all"`, maps and series have leading axes for the layers, and the events a column
    for each of their coordinates.
    """

    events: dict[str, NDArray[Any]]
    yearly: dict[str, NDArray[np.float64]] | None
    categories: NDArray[np.int8] | None
    area: dict[str, NDArray[np.float64]] | None
    year: NDArray[np.int32]
    time: NDArray[Any]
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    units: str
    _read: NDArray[Any]  # the days of `time`, and those beyond it that an event may have
    _stacked: xarray.Dataset | None = None  # if it has layers
    _calendar: Calendar
    _kind: str
    _products: dict[str, Product]  # by the keyword that asks for each

    def __len__(self) -> int:
        return len(self.events["cell"])

    def __repr__(self) -> str:
        return markup.found_line(self, self._kind)

    def _repr_html_(self) -> str:
        facts = {
            "units": self.units,
            "attributes": markup.shapes(self, "events", "yearly", "categories", "area"),
        }
        layers = [] if self._stacked is None else layers_of_dataset(self._stacked).dimensions
        shown = [name for name in (*layers, *_SHOWN) if name in self.events]
        table = markup.largest(self.events, "intensity_cumulative", shown)
        return markup.found_summary(self, self._kind, facts, table)

    @with_keywords(PictureKeywords, PICTURE_HELP)
    def plot(self, **settings: Unpack[PictureKeywords]) -> Figure:
        """Draws a cell's events, a yearly map, the area in events, or a `day`'s categories."""
        from sstclim.api.pictures import plot

        return plot(self, **settings)

    def to_pandas(self) -> Any:
        """The events as a DataFrame."""
        return import_optional("pandas", "to_pandas").DataFrame(self.events)

    def to_xarray(self) -> xarray.Dataset:
        """The columns along `event`; any maps as `yearly_count` and so on, and `daily_category`;
        any columns of the area as `daily_share` and so on."""
        library = import_optional("xarray", "to_xarray")
        if self._stacked is not None:
            return self._stacked.copy()
        stamps, table = self._stamps(), self._products["output"]
        variables: dict[str, Any] = {}
        for name, column in self.events.items():
            described = _described(table, name)
            if name in DATES:
                column = stamps[np.searchsorted(self._read, column)]
                described = {"long_name": described["long_name"]}
            variables[name] = "event", column, described

        # `lat` and `lon` are columns, so the maps' coordinates take the long names.
        dims = ("y", "x") if self.lat.ndim == 2 else ("latitude", "longitude")
        coords: dict[str, Any] = {}
        for name, maps in (self.yearly or {}).items():
            yearly = self._products["yearly"]
            variables[f"yearly_{name}"] = ("year", *dims), maps, _described(yearly, name)
            coords["year"] = "year", self.year, _described(yearly, "year")
        if self.categories is not None:
            described = _described(self._products["categories"], "category")
            variables["daily_category"] = ("time", *dims), self.categories, described
        if self.yearly or self.categories is not None:
            coords["latitude"] = dims[: self.lat.ndim], self.lat, LATITUDE
            coords["longitude"] = dims[-self.lon.ndim :], self.lon, LONGITUDE
        for name, column in (self.area or {}).items():
            variables[f"daily_{name}"] = "time", column, _described(self._products["area"], name)
        if self.categories is not None or self.area:
            coords["time"] = "time", stamps[np.searchsorted(self._read, self.time)]
        attributes = {key: each for key, each in table.attributes.items() if key != "featureType"}
        if self.yearly:  # a trend needs the days of each year
            of_years = self._products["yearly"].attributes
            attributes = {**of_years, **attributes}
        dataset: xarray.Dataset = library.Dataset(variables, coords, attributes)
        return dataset.set_coords(["lat", "lon"])

    def _stamps(self) -> NDArray[Any]:
        """Returns `_read` as xarray holds it. Its nanoseconds reach only from 1678 to 2261."""
        is_standard = self._calendar is Calendar.STANDARD
        if is_standard and str(self._read[0]) >= "1678" and str(self._read[-1]) < "2262":
            return self._read.astype("M8[ns]")
        import cftime

        name = "proleptic_gregorian" if is_standard else self._calendar.value
        steps = np.arange(len(self._read))
        return np.asarray(cftime.num2date(steps, f"days since {self._read[0]}", name))
