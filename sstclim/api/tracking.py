"""`sstclim.track`, and its result for files."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from sstclim.api import markup
from sstclim.api.calling import (
    Path,
    ReadOnly,
    import_optional,
    is_table,
    is_xarray,
    make_result,
    places,
    public_errors,
    resources_for,
    with_input,
)
from sstclim.api.detection import Heatwaves
from sstclim.api.keywords import (
    PICTURE_HELP,
    PictureKeywords,
    TrackKeywords,
    help_of,
    with_keywords,
)
from sstclim.config.analyses import TrackSettings
from sstclim.config.layers import read_keywords
from sstclim.core.calendars import Calendar
from sstclim.core.errors import InputError
from sstclim.core.files import LIBRARY_LOCK, writing
from sstclim.machine.progress import Warner
from sstclim.results.labels import CATEGORIES
from sstclim.results.stores import ArrayStore, to_dataset
from sstclim.tracking.products import COUNTS, DATES, OUTPUTS, Columns
from sstclim.tracking.run import Tracked, run_tracking

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure
    from typing_extensions import Unpack

_EXTRAS = ("daily", "labels")
_SHOWN = ("id", "date_start", "date_end", "duration", "lat", "lon", "area_days_km2")
_HELD = "the input"  # names one in memory, in messages


@overload
def track(source: Path | Heatwaves | None = None, **settings: Unpack[TrackKeywords]) -> Objects: ...
@overload
def track(
    source: xarray.DataArray | xarray.Dataset, **settings: Unpack[TrackKeywords]
) -> xarray.Dataset: ...
@with_keywords(TrackKeywords, help_of(TrackSettings))
def track(source: Any = None, **settings: Unpack[TrackKeywords]) -> Any:
    """Heatwaves as objects in space and time.

    `source` holds daily categories. It is a file, a result of `sstclim.detect` or
    `sstclim.anomaly`, or a DataArray that is above 0 wherever it is hot. The keywords are the
    flags of `sstclim track`, with underscores:

        track("categories.nc", radius=3, min_area=100_000, daily=True)

    `daily` and `labels` are True for the tracks and the maps. A path for `daily` writes the tracks
    as well; one for `labels` writes the maps instead, since they may not fit in memory. A
    DataArray or a Dataset gives an `xarray.Dataset`, and anything else gives `Objects`.
    """
    with public_errors():
        if is_table(source):
            raise InputError("A table has no maps to track. Give the daily categories of a grid.")
        if not (is_xarray(source) or isinstance(source, Heatwaves)):
            return _track(with_input(source, settings))
        if settings.get("input") is not None:
            raise InputError("input is for files. Leave it out.")
        with _as_file(source) as path:
            objects = _track({**settings, "input": path}, unnamed=path)
        return objects.to_xarray() if is_xarray(source) else objects


class _Renamer(Warner):
    def __init__(self, settings: TrackSettings, path: str) -> None:
        super().__init__(settings)
        self._path = path

    def reworded(self, message: str) -> str:
        """Keeps the name of a temporary file out of a message."""
        message = message.replace(self._path, _HELD) if self._path else message
        return message.replace(_HELD, _HELD.capitalize(), message.startswith(_HELD))

    def warned(self, message: str) -> None:
        super().warned(self.reworded(message))


def _track(keywords: dict[str, Any], unnamed: str = "") -> Objects:
    if keywords.get("report") is not None:
        raise InputError("Only the command writes a report. Use it, or leave `report` out.")
    wanted = ["output", *(key for key in _EXTRAS if keywords.get(key) is True)]
    keywords = {k: v for k, v in keywords.items() if not (k in _EXTRAS and isinstance(v, bool))}
    # As in `climatology`, only a keyword makes a call write.
    unwritten: dict[str, Any] = {key: "" for key in OUTPUTS if not keywords.get(key)}
    settings = dataclasses.replace(read_keywords(TrackSettings, keywords), **unwritten)
    wanted += ["daily"] if settings.daily else []
    warner = _Renamer(settings, unnamed)
    with warner:
        try:
            tracked = run_tracking(settings, resources_for(settings), warner, wanted)
        except InputError as error:
            raise InputError(warner.reworded(str(error))) from None
    stores = tracked.arrays
    return make_result(
        Objects,
        objects=_columns(stores["output"], tracked),
        daily=_columns(stores["daily"], tracked) if "daily" in stores else None,
        labels=stores["labels"].arrays["id"] if "labels" in stores else None,
        time=_dates(tracked.calendar, np.array(tracked.days)),
        **places(tracked.grid),
        _stores=stores,
    )


@contextlib.contextmanager
def _as_file(source: Any) -> Iterator[str]:
    """Writes categories that are in memory to a temporary file, from which they are streamed."""
    dataset = source.to_xarray() if isinstance(source, Heatwaves) else source
    if is_xarray(dataset, ["DataArray"]):
        dataset = dataset.to_dataset(name="category").copy()
        if source.dtype == bool:  # `sst > 28` keeps the valid range of the temperatures
            dataset["category"].attrs = {}
    elif "daily_category" in dataset:  # as `detect` has it, beside the columns of its events
        dataset = dataset[["daily_category"]].rename(daily_category="category")
        dataset = dataset.assign_attrs(sstclim_product=CATEGORIES)
    if "category" not in dataset or "event" in dataset["category"].dims:
        raise InputError(
            "The input has no daily categories. Pass `categories=True` to sstclim.detect, or "
            "ask sstclim.anomaly for the field category."
        )
    # Other maps would only take room. Bounds and the cells' areas stay.
    maps = {name for name, each in dataset.data_vars.items() if each.dims == dataset.category.dims}
    dataset = dataset.drop_vars(maps - {"category", "anomaly"})
    with tempfile.TemporaryDirectory(prefix="sstclim-") as folder:
        path = os.path.join(folder, "categories.nc")
        with writing(path), LIBRARY_LOCK:
            dataset.to_netcdf(path, engine="netcdf4")
        yield path


def _columns(table: ArrayStore, tracked: Tracked) -> Columns:
    columns = dict(table.arrays)
    for name, values in table.arrays.items():
        if name in DATES:
            columns[name] = _dates(tracked.calendar, tracked.first_day + values.astype(np.int64))
        elif name in COUNTS:
            columns[name] = values.astype(np.int64)
        elif values.dtype.kind == "S":
            columns[name] = np.char.decode(values.view(f"S{values.shape[1]}")[:, 0])
    return columns


def _dates(calendar: Calendar, days: NDArray[Any]) -> NDArray[Any]:
    if calendar is Calendar.STANDARD:
        return np.asarray(days - calendar.day(1970, 1, 1)).astype("M8[D]")
    distinct, place = np.unique(days, return_inverse=True)
    return np.array([str(calendar.date(day)) for day in distinct.tolist()], "U10")[place]


class Objects(ReadOnly):
    """What `sstclim.track` gives for files.

    objects   a NumPy column for each of the table's
    daily     if asked for, the same for the tracks, with a row for each object and day; else None
    labels    with `labels=True`, int32 (time, lat, lon) after any layers: each cell's object, or 0
    time      the days of the labels; dates are datetime64, or ISO text in a model's calendar
    lat, lon  in the input's order; two-dimensional on a curvilinear grid
    """

    objects: dict[str, NDArray[Any]]
    daily: dict[str, NDArray[Any]] | None
    labels: NDArray[np.int32] | None
    time: NDArray[Any]
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    _stores: dict[str, ArrayStore]  # by the keyword that asks for each

    def __len__(self) -> int:
        return len(self.objects["id"])

    def __repr__(self) -> str:
        return markup.found_line(self, "object")

    def _repr_html_(self) -> str:
        facts = {"attributes": markup.shapes(self, "objects", "daily", "labels")}
        table = markup.largest(self.objects, "area_days_km2", _SHOWN)
        return markup.found_summary(self, "object", facts, table)

    @with_keywords(PictureKeywords, PICTURE_HELP)
    def plot(self, **settings: Unpack[PictureKeywords]) -> Figure:
        """Draws the object of an `id`, or those of a `day`. It needs `labels=True`."""
        from sstclim.api.pictures import plot

        return plot(self, **settings)

    def to_pandas(self) -> Any:
        """The objects as a DataFrame."""
        return import_optional("pandas", "to_pandas").DataFrame(self.objects)

    def to_xarray(self) -> xarray.Dataset:
        """The columns along `object`; any tracks as `daily_id` and so on; any maps as `labels`,
        with the other variables of their file.

        The maps keep the input's coordinates. A column that has the name of one, as `lat` mostly
        has, then becomes `object_lat`.
        """
        library = import_optional("xarray", "to_xarray")
        parts = {
            key: library.decode_cf(to_dataset(store.product, store.arrays), decode_timedelta=False)
            for key, store in self._stores.items()
        }
        whole: xarray.Dataset = parts["output"]
        whole.attrs.pop("featureType")
        if "labels" in parts:
            maps = parts["labels"].rename(id="labels")
            taken = {*maps.coords, *maps.dims}.intersection(whole.variables)
            whole = whole.rename({name: f"object_{name}" for name in taken}).assign(maps.data_vars)
        if "daily" in parts:
            whole = whole.assign({f"daily_{k}": v for k, v in parts["daily"].variables.items()})
        return whole
