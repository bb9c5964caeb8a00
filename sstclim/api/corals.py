"""`sstclim.dhw`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from sstclim.api.calling import Paths, is_xarray, public_errors
from sstclim.api.daily import daily_datasets, read_settings
from sstclim.api.keywords import DhwKeywords, help_of, with_keywords
from sstclim.api.layered import (
    attributes_with_layer,
    daily_layers,
    layer_of_dataset,
    layers_of_dataset,
)
from sstclim.config.analyses import DhwSettings
from sstclim.corals.products import YEARLY_FIELDS
from sstclim.corals.saved_mmm import SavedMmm
from sstclim.corals.stress import HeatStress
from sstclim.core.errors import InputError
from sstclim.core.layer_axes import Layer
from sstclim.results.saved import read_provenance, spans

if TYPE_CHECKING:
    import xarray
    from typing_extensions import Unpack

    from sstclim.api.calling import Table

_SUBJECT = "The given mmm"


@with_keywords(DhwKeywords, help_of(DhwSettings))
def dhw(
    source: Paths | Table | xarray.DataArray | xarray.Dataset | None = None,
    **settings: Unpack[DhwKeywords],
) -> xarray.Dataset:
    """Each day's `hotspot`, `dhw`, `alert` and `alert_7day`, and each cell's `mmm`.

    `source` is a file, a folder or a glob, a list of those, an xarray object, or a pandas Series or
    DataFrame. The keywords are the flags of `sstclim dhw`, with underscores:

        dhw("coraltemp/", yearly=True)
        dhw(sst, mmm=28.9, period="last")

    `mmm` is a number, a path, or an earlier result. `yearly` is True, or a path to write the maps
    as well; it adds `dhw_max`, `alert_max` and `valid_days`. The result is in memory, unless
    `output` names a NetCDF file: that is streamed, and then opened lazily. Errors and warnings
    are those of `sstclim.climatology`.
    """
    with public_errors():
        keywords = dict(settings)
        if is_xarray(keywords.get("mmm")):
            keywords["mmm"] = _SUBJECT.lower()
        wanted = [] if keywords.get("yearly") in (None, False) else ["yearly"]
        if isinstance(keywords.get("yearly"), bool):
            del keywords["yearly"]
        chosen = read_settings(HeatStress, DhwSettings, source, keywords)
        if chosen.level == "all":
            return daily_layers(dhw, source, settings, chosen, HeatStress.outputs)
        held = _held_mmm(settings.get("mmm"), source)
        found = daily_datasets(HeatStress, chosen, source, wanted, held=held)
        return _with_years(found["output"], found["yearly"]) if wanted else found["output"]


def _with_years(daily: xarray.Dataset, yearly: xarray.Dataset) -> xarray.Dataset:
    """The yearly maps take the dimensions of the daily ones."""
    dims, shape = ("year", *daily["mmm"].dims), (-1, *daily["mmm"].shape)
    maps = {
        name: (dims, yearly[name].values.reshape(shape), yearly[name].attrs)
        for name in YEARLY_FIELDS
    }
    result = daily.drop_vars("year", errors="ignore").assign_coords(year=yearly["year"].variable)
    # These say which years are whole, which a picture of the years needs.
    counts = {key: each for key, each in yearly.attrs.items() if key.endswith("_days")}
    return result.assign(maps).assign_attrs(counts)


def _held_mmm(given: Any, source: Any) -> Callable[[Layer], SavedMmm] | None:
    """Gives None for anything but an xarray object."""
    if not is_xarray(given):
        return None
    layers = layers_of_dataset(given)
    if not layers.sizes:
        whole = _mmm_of(given, source)
        return lambda _: whole
    return lambda layer: _mmm_of(
        layer_of_dataset(given, layers, layers.find(layer, _SUBJECT), _SUBJECT), source
    )


def _mmm_of(given: Any, source: Any) -> SavedMmm:
    from sstclim.inputs.data_arrays import find_places, grid_of

    is_dataset = is_xarray(given, ["Dataset"])
    if is_dataset and "mmm" not in given:
        raise InputError(f"{_SUBJECT} has no variable mmm. Give a result of sstclim.dhw.")
    array = (given["mmm"] if is_dataset else given).expand_dims("step")
    if is_xarray(source) and any(place is None for place in find_places(array, "step")):
        # Its cells are then matched by position.
        shared = [dim for dim in array.indexes if dim in source.indexes]
        if not all(array.indexes[dim].equals(source.indexes[dim]) for dim in shared):
            raise InputError(f"{_SUBJECT} has other labels than the input. Align them with sel.")
        array = array.transpose(*source.dims, ..., missing_dims="ignore")
    grid, dims = grid_of(array, "step", _SUBJECT)
    values = np.asarray(array.transpose("step", *dims), np.float64).reshape(grid.rows, grid.cols)
    units = str(array.attrs.get("units", ""))
    provenance = read_provenance(_SUBJECT, attributes_with_layer(given, array))
    return SavedMmm(_SUBJECT, grid, lambda block: values[spans(block)], units, provenance)
