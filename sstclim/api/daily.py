"""What the Python functions share that give a value for each day and cell, as an xarray Dataset."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from sstclim.api.calling import import_optional, is_in_memory, resources_for, with_input
from sstclim.config.analyses import SweepSettings
from sstclim.config.layers import read_keywords
from sstclim.core.errors import InputError
from sstclim.core.files import Scratch
from sstclim.inputs.archive import open_archive
from sstclim.machine.progress import Warner
from sstclim.results.stores import ArrayStore
from sstclim.sweep.consumer import Consumer
from sstclim.sweep.record import Record
from sstclim.sweep.run import run_sweep

if TYPE_CHECKING:
    import xarray

    from sstclim.inputs.data_arrays import Described

Kind = TypeVar("Kind", bound=SweepSettings)


def read_settings(
    consumer_type: type[Consumer[Kind]], kind: type[Kind], source: Any, keywords: Mapping[str, Any]
) -> Kind:
    if keywords.get("shard") is not None:
        raise InputError("Only the command joins shards. Use it, or choose cells with `region`.")
    if keywords.get("report") is not None:
        raise InputError("Only the command writes a report. Use it, or leave `report` out.")
    if not is_in_memory(source, keywords):
        keywords = with_input(source, keywords)
    settings = read_keywords(kind, keywords)
    consumer_type.check(settings)
    # As in `climatology`, only a keyword makes a call write.
    unnamed: dict[str, Any] = {key: "" for key in consumer_type.outputs if not keywords.get(key)}
    return dataclasses.replace(settings, shard=None, **unnamed)


def daily_datasets(
    consumer_type: type[Consumer[Kind]],
    settings: Kind,
    source: Any,
    also: Collection[str] = (),
    **arguments: Any,
) -> dict[str, xarray.Dataset]:
    """Runs a sweep, and gives its `output` and those of its products that are `also` wanted.

    A NetCDF output is streamed, and then opened lazily. Any `arguments` go to the consumer.
    """
    library = import_optional("xarray", "A daily result")
    resources, described = resources_for(settings), None
    is_streamed = settings.output.lower().endswith(".nc")
    in_memory = [*also] if is_streamed else ["output", *also]
    with Scratch() as scratch, Warner(settings) as warner:
        if is_in_memory(source, {}):
            from sstclim.inputs.data_arrays import describe, open_described

            described = describe(source, settings)
            archive = open_described(described, source, resources.memory, scratch)

        def open_input() -> Any:
            return (
                contextlib.nullcontext(archive) if described else open_archive(settings, resources)
            )

        swept = run_sweep(
            consumer_type, settings, open_input, resources, warner, in_memory, **arguments
        )
    assert swept.consumer is not None
    datasets = {key: _decoded(store) for key, store in swept.arrays.items()}
    if is_streamed:
        datasets["output"] = library.open_dataset(settings.output, engine="netcdf4")
    if described:
        datasets["output"] = _like_the_array(datasets["output"], described, swept.consumer.record)
    return datasets


def _decoded(store: ArrayStore) -> xarray.Dataset:
    """Gives what opening the product's file would."""
    import xarray

    product, variables = store.product, {}
    for name, (dims, dtype, attributes, values, is_stored) in product.variables.items():
        if not is_stored:
            continue
        if values is not None:
            values = np.array(values, dtype).reshape(product.shape(name))
        described = {key: _as_read(each) for key, each in attributes.items()}
        variables[name] = dims, store.arrays.get(name, values), described
    decoded: xarray.Dataset = xarray.decode_cf(xarray.Dataset(variables, attrs=product.attributes))
    return decoded.load()


def _as_read(attribute: Any) -> Any:
    return attribute[0] if np.shape(attribute) == (1,) else attribute


def _like_the_array(result: xarray.Dataset, described: Described, record: Record) -> xarray.Dataset:
    """Gives a result all the array's dimensions and coordinates. A file has only time and place."""
    import xarray

    from sstclim.inputs.data_arrays import grid_of

    array, time = described.array, described.time
    if record.archive.means:
        return result
    space = {dim: array.sizes[dim] for dim in grid_of(array, time, "")[1]}
    fields: dict[Any, Any] = {}
    for name, each in result.data_vars.items():
        is_daily = record.archive.namings.time.dimension in each.dims
        sizes = {time: len(record.period), **space} if is_daily else space
        if each.dims == tuple(sizes):
            fields[name] = each.variable
        elif "bnds" not in each.dims:
            fields[name] = tuple(sizes), each.values.reshape(list(sizes.values())), each.attrs
    steps = [record.sources[day].steps if day in record.sources else () for day in record.period]
    if all(len(each) == 1 for each in steps):
        coordinates = dict(array.isel({time: [step for (step,) in steps]}).coords.variables)
    else:
        places = {
            key: each for key, each in array.coords.variables.items() if time not in each.dims
        }
        stamps = {key: each for key, each in result.coords.variables.items() if time in each.dims}
        coordinates = {**stamps, **places}
    kept = {key: each for key, each in coordinates.items() if key not in fields}
    return xarray.Dataset(fields, kept, result.attrs)
