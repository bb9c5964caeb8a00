"""A result of `sstclim.climatology`, offered to `detect` as a saved one would be."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sstclim.api.baseline import Climatology
from sstclim.api.calling import is_xarray
from sstclim.api.layered import attributes_with_layer, layer_of_dataset, layers_of_dataset
from sstclim.baseline.products import attributes
from sstclim.core.calendars import MonthDay
from sstclim.core.errors import InputError
from sstclim.core.grid import Block, Grid
from sstclim.core.layer_axes import Layer
from sstclim.results.saved import check_format, read_provenance, spans
from sstclim.results.saved_baseline import SavedClimatology

if TYPE_CHECKING:
    import xarray

_SUBJECT = "The climatology"


class _Held(SavedClimatology):
    def __init__(
        self,
        grid: Grid,
        dates: tuple[Any, Any],
        fields: list[NDArray[Any]],
        percentiles: tuple[float, ...] | None,
        units: str,
        described: Mapping[str, Any],
        trend: NDArray[Any] | None,
    ) -> None:
        """`dates` is months and days. A field, the mean or a threshold, is [day][cells ...]."""
        self.path, self.grid, self.percentiles, self.units = _SUBJECT, grid, percentiles, units
        self.single = fields[1].dtype.itemsize < 8
        self._take(read_provenance(_SUBJECT, described))
        self._steps = {MonthDay(int(m), int(d)): step for step, (m, d) in enumerate(zip(*dates))}
        self.days, self._fields = tuple(sorted(self._steps)), fields
        self._trend = trend
        self._note_trend(trend is not None)

    def read_trend(self, block: Block) -> NDArray[np.float64]:
        slopes = np.asarray(self._trend, np.float64).reshape(self.grid.rows, self.grid.cols)
        return slopes[spans(block)][None]

    def read_block(self, day: MonthDay, block: Block) -> NDArray[np.float64]:
        step, shape = self._steps[day], (self.grid.rows, self.grid.cols)
        maps = [np.reshape(field[step], shape)[spans(block)] for field in self._fields]
        return np.array(maps, np.float64)


class _HeldLayers(SavedClimatology):
    def __init__(self, given: xarray.Dataset, source: xarray.DataArray | None) -> None:
        self._given, self._source = given, source

    def serving(self, layer: Layer) -> SavedClimatology:
        given, source, layers = self._given, self._source, layers_of_dataset(self._given)
        are_cells = source is not None and set(layers.dimensions) <= set(source.dims)
        if not (are_cells and not str(layer)):  # unless an array's levels have remained cells
            given = layer_of_dataset(given, layers, layers.find(layer, _SUBJECT), _SUBJECT)
        return _from_dataset(given, source)

    def read_block(self, day: MonthDay, block: Block) -> NDArray[np.float64]:
        raise AssertionError("only the layer that serves an input is read")

    def read_trend(self, block: Block) -> NDArray[np.float64]:
        raise AssertionError("only the layer that serves an input is read")


def held_baseline(given: Any, source: xarray.DataArray | None = None) -> SavedClimatology | None:
    """None for anything else, such as a path. `source` is the input, unless that is files."""
    if isinstance(given, Climatology) and given.layers:
        given = given.to_xarray()
    if is_xarray(given, ["Dataset"]) and layers_of_dataset(given).sizes:
        return _HeldLayers(given, source)
    if isinstance(given, Climatology):
        job = given._job
        fields = [given.seas, *(given.thresh if len(given.percentile) > 1 else [given.thresh])]
        dates = given.month, given.day
        return _Held(
            job.grid, dates, fields, given.percentile, given.units, attributes(job), given.trend
        )
    if is_xarray(given, ["DataArray"]):
        raise InputError(f"{_SUBJECT} is one array. Give the Dataset, with both seas and thresh.")
    return _from_dataset(given, source) if is_xarray(given, ["Dataset"]) else None


def _from_dataset(given: xarray.Dataset, source: xarray.DataArray | None) -> SavedClimatology:
    from sstclim.inputs.data_arrays import grid_of

    check_format(_SUBJECT, given.attrs)
    lacking = [name for name in ("seas", "thresh", "month", "day") if name not in given.variables]
    if lacking or "doy" not in given["seas"].dims:
        raise InputError(
            f"{_SUBJECT} has no {lacking[0] if lacking else 'dimension doy'}. "
            "Give a result of sstclim.climatology, or the path of a file."
        )
    if source is not None:
        given = _in_order_of(source, given)
    grid, dims = grid_of(given["seas"], "doy", _SUBJECT)
    thresh = given["thresh"]
    percentiles = None
    if "percentile" in given.variables:
        percentiles = tuple(np.ravel(given["percentile"].values).tolist())
    if "percentile" not in thresh.dims:
        thresh = thresh.drop_vars("percentile", errors="ignore").expand_dims("percentile")
    seas = given["seas"].transpose("doy", *dims).values
    described = attributes_with_layer(given, given["seas"])
    has_trend = "trend" in given.variables and set(given["trend"].dims) == set(dims)
    return _Held(
        grid,
        (given["month"].values, given["day"].values),
        [seas, *thresh.transpose("percentile", "doy", *dims).values],
        percentiles,
        str(thresh.attrs.get("units", "")),
        described,
        given["trend"].transpose(*dims).values if has_trend else None,
    )


def _in_order_of(source: xarray.DataArray, given: xarray.Dataset) -> xarray.Dataset:
    """Cells that their places do not tell apart are matched by position, so labels must agree."""
    from sstclim.inputs.data_arrays import find_places

    has_no_places = any(place is None for place in find_places(given, "doy"))
    if has_no_places or _stations_share_a_place(source) or _stations_share_a_place(given):
        for dim, labels in source.indexes.items():
            if dim not in given["seas"].dims or dim not in given.indexes:
                continue
            held = given.indexes[dim]
            if held.equals(labels):
                continue
            if not (held.is_unique and labels.isin(held).all()):
                raise InputError(
                    f"{_SUBJECT} lacks or repeats some of the input's labels along {dim}. "
                    "Compute one from this input."
                )
            given = given.isel({dim: held.get_indexer(labels)})
    return given.transpose(*source.dims, ..., missing_dims="ignore")


def _stations_share_a_place(array: xarray.DataArray | xarray.Dataset) -> bool:
    from sstclim.inputs.data_arrays import find_places

    lat, lon = find_places(array, "doy")
    if lat is None or lon is None or lat.ndim != 1 or lat.dims != lon.dims:
        return False
    return len(set(zip(lat.values.tolist(), lon.values.tolist()))) < lat.size
