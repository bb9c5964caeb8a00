"""`sstclim.detect`."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Union, overload

from sstclim import pipeline
from sstclim.api.baselines import held_baseline
from sstclim.api.calling import Warner, resources_for
from sstclim.api.heatwaves import Heatwaves, collect
from sstclim.config import DetectSettings, from_detect_keywords
from sstclim.errors import InputError
from sstclim.heatwaves.files import check_names
from sstclim.heatwaves.record import Record
from sstclim.heatwaves.run import skipping_bad_files
from sstclim.heatwaves.scratch import Scratch
from sstclim.heatwaves.search import check_settings
from sstclim.plan import Index
from sstclim.resources import Resources
from sstclim.saved import SavedClimatology

if TYPE_CHECKING:
    import xarray

__all__ = ["Heatwaves", "detect"]

_Path = Union[str, "os.PathLike[str]"]
_HELD = "the climatology"  # stands for one in memory, among the settings


@overload
def detect(source: _Path | Sequence[_Path] | None = None, **settings: Any) -> Heatwaves: ...
@overload
def detect(source: xarray.DataArray | xarray.Dataset, **settings: Any) -> xarray.Dataset: ...
def detect(source: Any = None, **settings: Any) -> Any:
    """Marine heatwaves, or cold spells, in each cell of daily data.

    `source` is a file, a folder or a glob, a list of those, or an xarray object. The keywords
    are the flags of `sstclim detect`, with underscores:

        detect("oisst/", years=(1991, 2020), yearly=True)
        detect("2024/", climatology="baseline.nc", output="events.csv")

    `climatology` is a path, or a result of `sstclim.climatology`. `yearly` and `categories` are
    True for the maps, or a path to write them as well. Files give `Heatwaves`; a DataArray or a
    Dataset gives an `xarray.Dataset`. Errors and warnings are those of `sstclim.climatology`.
    """
    if settings.get("shard") is not None:
        raise InputError("Only the command joins shards. Use it, or choose cells with `region`.")
    if settings.get("report") is not None:
        raise InputError("Only the command writes a report. Use it, or leave `report` out.")
    if source is not None and settings.get("input") is not None:
        raise InputError("Give the input once: as the first argument, or as `input`.")
    maps = {key for key in ("yearly", "categories") if settings.get(key) not in (None, False)}
    settings = {
        key: value
        for key, value in settings.items()
        if not (key in ("yearly", "categories") and isinstance(value, bool))
    }

    kinds = [getattr(sys.modules.get("xarray"), name, ()) for name in ("DataArray", "Dataset")]
    is_labelled = any(isinstance(source, kind) for kind in kinds)
    if is_labelled:
        from sstclim.api.data_array import choose_variable

        source = choose_variable(source, settings.get("variable"))
    held = held_baseline(settings.get("climatology"), source.dims if is_labelled else ())
    if held:
        settings["climatology"] = _HELD
    if not is_labelled and source is not None:
        if getattr(source, "dtype", None) is not None and source.dtype.kind in "biufc":
            raise InputError(
                "An array needs dates. Wrap it in an xarray.DataArray with a time axis."
            )
        settings["input"] = source
    wanted = dataclasses.replace(from_detect_keywords(**settings), shard=None)
    check_settings(wanted)
    # As in `climatology`, only a keyword makes a call write.
    named = {"events": "output", "yearly": "yearly", "categories": "categories"}
    paths = {product: getattr(wanted, key) for product, key in named.items() if settings.get(key)}
    check_names(paths, wanted.climatology)

    resources = resources_for(wanted.baseline)
    if is_labelled:
        from sstclim.api.array_index import index_of

        whole = dataclasses.replace(wanted, region=None)
        with Scratch() as scratch:
            index = index_of(source, wanted, resources.memory, scratch)
            return _detect(index, whole, resources, held, maps, paths).to_xarray()
    with pipeline.open_archive(wanted.baseline, resources) as archive:
        return _detect(archive, wanted, resources, held, maps, paths)


def _detect(
    index: Index,
    settings: DetectSettings,
    resources: Resources,
    held: SavedClimatology | None,
    maps: set[str],
    paths: dict[str, str],
) -> Heatwaves:
    with Warner() as warner:

        def attempt(record: Record) -> Heatwaves:
            return collect(record, held, resources, warner, maps, paths)

        return skipping_bad_files(index, settings, resources, warner, attempt)
