"""`sstclim.trend`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sstclim.api.calling import (
    Path,
    import_optional,
    is_table,
    is_xarray,
    public_errors,
    resources_for,
    with_input,
)
from sstclim.api.detection import Heatwaves
from sstclim.api.keywords import TrendKeywords, help_of, with_keywords
from sstclim.api.layered import (
    attributes_with_layer,
    call_each,
    layer_of_dataset,
    layers_of_dataset,
    stack_datasets,
)
from sstclim.config.analyses import TrendSettings
from sstclim.config.layers import read_keywords
from sstclim.core.errors import InputError
from sstclim.core.grid import Grid
from sstclim.core.layer_axes import choose_layer
from sstclim.layered.run import Survey
from sstclim.machine.progress import Warner
from sstclim.results.saved import read_provenance
from sstclim.results.stores import to_dataset
from sstclim.trends.run import TRENDS, run_trend
from sstclim.trends.years import YearlyMaps, open_yearly, path_to_level, plain_names, yearly_layers

if TYPE_CHECKING:
    import xarray
    from typing_extensions import Unpack


@with_keywords(TrendKeywords, help_of(TrendSettings))
def trend(
    source: Path | Heatwaves | xarray.Dataset | None = None, **settings: Unpack[TrendKeywords]
) -> xarray.Dataset:
    """For each yearly field F and cell: `F_trend` a year, `F_error`, `F_p` and `F_years`.

    `source` is a file of yearly maps, that file as a Dataset, or a result of `sstclim.detect`
    with `yearly=True`. The keywords are the flags of `sstclim trend`, with underscores:

        trend("yearly.nc", method="sen", period=(1993, 2020))
        trend(detect("oisst/", years=(1991, 2020), yearly=True)).days_trend

    Errors and warnings are those of `sstclim.climatology`.
    """
    with public_errors():
        import_optional("xarray", "sstclim.trend")
        if settings.get("shard") is not None:
            raise InputError(
                "Only the command joins shards. Use it, or choose cells with `region`."
            )
        if settings.get("report") is not None:
            raise InputError("Only the command writes a report. Use it, or leave `report` out.")
        if is_table(source):
            raise InputError(
                "A table has no yearly maps. Give `sstclim.detect(table, yearly=True)`."
            )
        source = source.to_xarray() if isinstance(source, Heatwaves) else source
        is_held = is_xarray(source)
        if is_held and settings.get("input") is not None:
            raise InputError("input is for files. Leave it out.")
        chosen = read_keywords(TrendSettings, settings if is_held else with_input(source, settings))
        # As in `climatology`, only a keyword makes a call write.
        output = chosen.output if settings.get("output") else ""
        chosen = dataclasses.replace(chosen, shard=None, output=output)

        layers = layers_of_dataset(source) if is_held else yearly_layers(chosen)  # type: ignore[arg-type]
        if layers.sizes and not chosen.layer_choice:
            found, call = Survey(layers, chosen.input), functools.partial(trend, source)
            parts = call_each(call, settings, chosen, found, {"output": TRENDS})
            return stack_datasets(layers.without_places(), parts)

        def open_maps() -> contextlib.AbstractContextManager[YearlyMaps]:
            if not is_held:
                return open_yearly(path_to_level(chosen, layers))
            whole = read_provenance("The input", attributes_with_layer(source)).layer
            number = choose_layer("The input", layers, chosen.level, chosen.depth, whole)
            one = layer_of_dataset(source, layers, number, "The input") if layers.sizes else source
            return contextlib.nullcontext(_held(one))

        with Warner(chosen) as warner:
            fitted = run_trend(chosen, open_maps, resources_for(chosen), warner, in_memory=True)
        assert fitted is not None
        assert fitted.arrays is not None
        return to_dataset(fitted.arrays.product, fitted.arrays.arrays)


def _held(dataset: Any) -> YearlyMaps:
    """In a result of `detect`, the maps' names begin with `yearly_`, and `lat` is a column."""
    way_out = "Pass `yearly=True` to sstclim.detect, and give its whole result."
    if is_xarray(dataset, ["DataArray"]) or "year" not in dataset.dims or "year" not in dataset:
        raise InputError(f"The input is no Dataset of yearly maps. {way_out}")
    places = ("latitude", "longitude") if "latitude" in dataset.coords else ("lat", "lon")
    if not all(name in dataset.coords for name in places):
        raise InputError(f"The input has no coordinates lat and lon. {way_out}")
    lat, lon = (dataset[name] for name in places)
    dims = tuple(dict.fromkeys((*lat.dims, *lon.dims)))
    arrays = {
        str(name).removeprefix("yearly_"): each
        for name, each in dataset.data_vars.items()
        if {"year", *dims} <= set(each.dims) and name != "year_bnds"
    }
    for name in plain_names(list(arrays), "The input"):
        if others := [dim for dim in arrays[name].dims if dim not in ("year", *dims)]:
            raise InputError(f"The input's {name} also runs along {others[0]}. Select one step.")
    years = dataset["year"].values
    if years.dtype.kind not in "iu":
        raise InputError("The input's year must hold whole numbers, as sstclim writes it.")

    is_curvilinear = bool(set(lat.dims) & set(lon.dims))
    rows, cols = (*lat.shape, 1)[:2] if is_curvilinear else (lat.size, lon.size)
    grid = Grid(rows, cols, lat.values.ravel(), lon.values.ravel(), is_curvilinear)

    def read(name: str, steps: Sequence[int], band: range) -> NDArray[np.float64]:
        chosen = {"year": list(steps), **{d: slice(band.start, band.stop) for d in lat.dims[:1]}}
        values = arrays[name].variable.isel(chosen).transpose("year", *dims).values
        return np.array(values, np.float64).reshape(len(steps), len(band), cols)

    described = {name: each.attrs for name, each in arrays.items()}
    real_type = "f8" if any(each.dtype.itemsize == 8 for each in arrays.values()) else "f4"
    attributes = attributes_with_layer(dataset)
    return YearlyMaps(
        "the input", None, grid, years.tolist(), attributes, described, real_type, read
    )
