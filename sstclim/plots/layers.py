"""Picks the layer of a result that a picture shows."""

from __future__ import annotations

import dataclasses
import os

from sstclim.core.errors import InputError
from sstclim.core.files import is_csv
from sstclim.core.layer_axes import PathToLayer, choose_layer
from sstclim.plots.request import Request
from sstclim.results.kinds import kind_of, layers_of, path_to_layer
from sstclim.results.labels import DATA, EVENTS, LABELS, RMSE, is_table_of_layers
from sstclim.results.saved import SavedResult
from sstclim.results.saved_days import SavedDays
from sstclim.results.saved_layers import LAYERS

_FLAGS = ("--level", "--depth")


def in_one_layer(request: Request, depth: float | None) -> Request:
    """A second baseline is matched to the first's layer. Temperatures choose as in `detect`."""
    if {"--years", "--climatology"}.intersection(request.others):
        return request
    files = [
        each for each in request.files[:2] if kind_of(each) not in (DATA, RMSE) or is_csv(each)
    ]
    if depth is not None and files and kind_of(files[0]) == LABELS:
        return _labels_at(request, depth)
    layered = [(path, layers) for path in files if (layers := layers_of(path)).sizes]
    if not layered:
        for path in filter(_is_table_of_layers, files):
            raise InputError(
                f"{path} is a table of several layers, which a picture would mix. Compute one "
                "with --level N or --depth, and draw that."
            )
        return request
    path, layers = layered[0]
    first = PathToLayer.of(path, layers, choose_layer(path, layers, request.level, depth))
    chosen = [first if each == path else path_to_layer(each, first.layer, path) for each in files]
    others = tuple(each for each in request.others if each not in _FLAGS)
    return dataclasses.replace(request, files=(*chosen, *request.files[2:]), others=others)


def _labels_at(request: Request, depth: float) -> Request:
    """The pictures of objects take their layer by its number."""
    with SavedResult(request.files[0]) as result:
        layers = SavedDays(result, "id").layers
        level = choose_layer(result.path, layers, None, depth, result.provenance.layer)
    others = tuple(each for each in request.others if each not in _FLAGS)
    return dataclasses.replace(request, level=level, others=others)


def _is_table_of_layers(path: str) -> bool:
    if is_csv(path):
        return is_table_of_layers(os.stat(path))
    if kind_of(path) != EVENTS:
        return False
    with SavedResult(path) as result:
        return LAYERS in result.attributes
