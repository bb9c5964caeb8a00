"""`level="all"` in the Python functions: a call for each layer, and their Datasets stacked."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from sstclim.api.calling import import_optional, is_in_memory, is_xarray, resources_for
from sstclim.config.settings import CommonSettings
from sstclim.config.values import OneOfAll
from sstclim.core.errors import InputError
from sstclim.core.layer_axes import NOTES, Labels, Layers
from sstclim.core.outputs import Kind
from sstclim.layered.provenance import common, may_lie_elsewhere, over_layers, stack_attributes
from sstclim.layered.run import Survey, run_layers, survey
from sstclim.machine.progress import Observer, Warner
from sstclim.machine.resources import Resources
from sstclim.results.product import layer_attributes
from sstclim.results.saved_layers import LAYERS, column_names, read_note

if TYPE_CHECKING:
    import xarray

T = TypeVar("T")

_MISSING = {"count": 0, "daily_category": -127}  # of the fields that are whole numbers
_PLACES = ("lat", "lon", "latitude", "longitude")


def layers_in(source: Any, settings: CommonSettings) -> Survey:
    import_optional("xarray", 'level="all"')
    if not is_in_memory(source, {}):
        return survey(settings, resources_for(settings))
    from sstclim.inputs.data_arrays import describe

    first = dataclasses.replace(settings, level=OneOfAll(0))
    return Survey(describe(source, first).picking.choice.layers)


def call_each(
    call: Callable[..., T],
    keywords: Mapping[str, Any],
    settings: CommonSettings,
    found: Survey,
    kinds: Mapping[str, Kind],
) -> list[T | None]:
    """Calls a function with the `keywords` for each layer, and stacks the files that it writes."""
    whole, keywords = resources_for(settings), dict(keywords)
    for key in "climatology", "mmm":  # an xarray result may have the layers as further cells
        given = keywords.get(key)
        dims = [dim for dim in found.layers.dimensions if is_xarray(given) and dim in given.dims]  # type: ignore[union-attr]
        if dims and LAYERS not in given.attrs:  # type: ignore[union-attr]
            keywords[key] = given.assign_attrs({LAYERS: " ".join(dims)})  # type: ignore[union-attr]

    def call_layer(changes: dict[str, Any], resources: Resources, _: Observer) -> T:
        if settings.memory or resources.memory < whole.memory:
            changes["memory"] = max(resources.room(), 1 << 20)
        return call(**{**keywords, **changes})

    with Warner() as warner:
        return run_layers(settings, found, kinds, call_layer, whole, warner).results


def layers_of_dataset(given: xarray.Dataset | xarray.DataArray) -> Layers:
    from sstclim.inputs.array_layers import layers_along

    layers = layers_along(
        given, [d for d in given.attrs.get(LAYERS, "").split() if d in given.dims]
    )
    short = {"latitude": "lat", "longitude": "lon"}
    renamed = (each._replace(name=short.get(each.name, each.name)) for each in layers.coordinates)
    return layers._replace(coordinates=tuple(renamed))


def layer_of_dataset(given: Any, layers: Layers, number: int, holder: str) -> Any:
    """Gives what that layer's own call would have."""
    one = given.isel(layers.places(number))
    has_note = NOTES in one.coords
    own, steps = read_note(holder, layers, number, one[NOTES].item() if has_note else "{}")
    one = one.isel(
        {dim: one[dim].isin(each).values for dim, each in steps.items() if dim in one.dims}
    )
    one = one.drop_vars(NOTES, errors="ignore")
    one.attrs = {key: each for key, each in {**given.attrs, **own}.items() if key != LAYERS}
    return one


def attributes_with_layer(given: Any, field: Any = None) -> dict[str, Any]:
    """A result from which one layer was selected has that in its field's coordinates."""
    import xarray

    from sstclim.inputs.array_layers import depth_of, lone_layer

    if field is None:  # the coordinates that hold for all
        lone = {name: each.variable for name, each in given.coords.items() if not each.ndim}
        field = xarray.DataArray(0, lone)
    layer = lone_layer(field)._replace(depth=depth_of(field))
    return {**given.attrs, **layer_attributes(layer)}


def labels_of_rows(layers: Layers, counts: Sequence[int], labels: Labels) -> Any:
    """Gives a table's column, where each layer has so many rows."""
    places = [layers.places(number)[labels.dimension] for number in range(layers.total)]
    return np.repeat(np.array(labels.values, labels.dtype)[places], counts)


def stack_datasets(layers: Layers, each: Sequence[xarray.Dataset | None]) -> xarray.Dataset:
    """Lays the layers' results out as `layered/stacking.py` does their files."""
    import xarray

    present = {number: one for number, one in enumerate(each) if one is not None}
    first = next(iter(present.values()))
    of_rows = [name for name, one in first.variables.items() if "event" in one.dims]
    maps = {number: one.drop_vars(of_rows) for number, one in present.items()}
    whole, steps = xarray.Dataset(), [{} for _ in each]  # type: ignore[var-annotated]
    if next(iter(maps.values())).data_vars:
        whole = _stack_maps(layers, maps, steps)
    for name in of_rows:
        columns = [one.variables[name] for one in present.values()]
        whole[name] = "event", np.concatenate([each.values for each in columns]), columns[0].attrs
    if of_rows:
        counts = [0 if one is None else one.sizes["event"] for one in each]
        for name, labels in column_names(
            layers, {*map(str, whole.variables), *map(str, whole.dims)}
        ).items():
            whole[name] = "event", labels_of_rows(layers, counts, labels), dict(labels.attributes)
        whole = whole.set_coords([name for name in of_rows if name in first.coords])
    own = [None if one is None else one.attrs for one in each]
    whole.attrs, notes = stack_attributes(layers, own, steps)
    if notes and set(layers.dimensions) <= set(whole.dims):
        whole.coords[NOTES] = layers.dimensions, np.reshape(notes, layers.shape)
    return whole


def _stack_maps(
    layers: Layers, maps: dict[int, xarray.Dataset], steps: list[dict[str, list[int]]]
) -> xarray.Dataset:
    import xarray

    names = {*layers.dimensions, *(labels.name for labels in layers.coordinates)}
    first = next(iter(maps.values()))
    for name in sorted(names.intersection([*first.dims, *first.data_vars])):
        raise InputError(f"The input's layers have a {name}, which the result needs. Rename it.")
    maps = {n: one.drop_vars(names, errors="ignore") for n, one in maps.items()}
    spread = _take_places(layers, maps)
    _unite_steps(maps, steps)
    first = next(iter(maps.values()))
    whole = xarray.Dataset(coords=first.coords)
    for key, field in first.data_vars.items():
        name = str(key)
        if "bnds" in field.dims or name == "cell_area":
            whole[name] = field.variable
            continue
        blank = xarray.full_like(field.variable, _missing(name, field))
        parts = [maps[n].variables[name] if n in maps else blank for n in range(layers.total)]
        values = np.stack([part.data for part in parts]).reshape(*layers.shape, *field.shape)
        described = common([one[name].attrs for one in maps.values()])
        whole[name] = (*layers.dimensions, *field.dims), values, described
    own = {
        labels.name: (
            labels.dimension,
            np.array(labels.values, labels.dtype),
            dict(labels.attributes),
        )
        for labels in layers.coordinates
    }
    return whole.assign_coords({**own, **spread})


def _missing(name: Hashable, field: xarray.DataArray) -> Any:
    return np.nan if field.dtype.kind == "f" else _MISSING.get(str(name), 0)


def _take_places(layers: Layers, maps: dict[int, xarray.Dataset]) -> dict[Hashable, Any]:
    """Takes out the coordinates of one value that differ, as stations' places do."""
    first = next(iter(maps.values()))
    lone = [n for n, each in first.coords.items() if each.size == 1 and each.dtype.kind in "iuf"]
    lone = [name for name in lone if name not in ("doy", "month", "day", "year")]
    unlike = [
        n
        for n in lone
        if not all(np.array_equal(one[n], first[n], equal_nan=True) for one in maps.values())
    ]
    is_one_cell = sum(name in _PLACES for name in lone) == 2
    if not (unlike or (is_one_cell and may_lie_elsewhere(layers, maps))):
        return {}
    names = [name for name in lone if name in unlike or name in _PLACES]
    numbers = range(layers.total)
    columns = [[maps[n][name].item() if n in maps else np.nan for n in numbers] for name in names]
    along, arrays = over_layers(layers, columns)
    spread = {
        name: (along, values, {k: each for k, each in first[name].attrs.items() if k != "axis"})
        for name, values in zip(names, arrays)
    }
    dims = {dim: 0 for name in spread for dim in first[name].dims}
    maps.update({n: one.isel(dims).drop_vars(list(spread)) for n, one in maps.items()})
    return spread


def _unite_steps(maps: dict[int, xarray.Dataset], steps: list[dict[str, list[int]]]) -> None:
    """Gives every layer the days and years of all."""
    import xarray

    first = next(iter(maps.values()))
    for dim, index in first.indexes.items():
        if all(one.indexes[dim].equals(index) for one in maps.values()):
            continue
        if dim not in ("doy", "year"):  # layers may be stamped at different hours
            for number, one in maps.items():
                bounds = [name for name, each in one.variables.items() if "bnds" in each.dims]
                maps[number] = one.drop_vars(bounds).assign_coords(
                    {dim: one[dim].dt.floor("D").variable}
                )
        axis = xarray.concat(
            [one[dim] for one in maps.values()], dim, coords="minimal", compat="override"
        )
        axis = axis.drop_duplicates(dim).sortby(dim)
        along = {name: each.variable for name, each in axis.coords.items() if dim in each.dims}
        for number, one in maps.items():
            if dim in ("doy", "year") and one.sizes[dim] < axis.size:
                steps[number][str(dim)] = one[dim].values.tolist()
            fills = {name: _missing(name, each) for name, each in one.data_vars.items()}
            maps[number] = one.reindex({dim: axis.values}, fill_value=fills).assign_coords(along)


def daily_layers(
    call: Callable[..., xarray.Dataset],
    source: Any,
    keywords: Mapping[str, Any],
    settings: Any,
    kinds: Mapping[str, Kind],
) -> xarray.Dataset:
    """`call` is a public function that gives daily maps. A NetCDF output is opened lazily."""
    import xarray

    found = layers_in(source, settings)
    if not found.layers.sizes:
        return call(source, **{**keywords, "level": None})
    is_streamed = settings.output.lower().endswith(".nc")

    def one_layer(**its: Any) -> xarray.Dataset:
        result = call(source, **its)
        if not is_streamed:
            return result
        with result:  # only the yearly maps are in no file that will be opened
            return result[[name for name, each in result.items() if "year" in each.dims]].load()

    whole = stack_datasets(found.layers, call_each(one_layer, keywords, settings, found, kinds))
    if not is_streamed:
        return whole
    opened = xarray.open_dataset(settings.output, engine="netcdf4")
    yearly = {name: each.variable for name, each in whole.items() if "year" in each.dims}
    return opened.assign(yearly).assign_coords(year=whole["year"].variable) if yearly else opened
