"""How results hold layers, and one layer shown as the file that its own run would have written."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.core.errors import InputError, NoValuesError
from sstclim.core.layer_axes import NOTES, Labels, Layer, Layers, Value, layer_in_table, show_value
from sstclim.core.tables import inert
from sstclim.inputs.levels import labels_of
from sstclim.inputs.netcdf_library import as_texts, describe_variables
from sstclim.inputs.variables import Variable as Described
from sstclim.results.product import Variable, layer_attributes

LAYERED_FORMAT = 2
LAYERS = "sstclim_layers"  # the attribute that names their dimensions

_PLACES = {"latitude": "lat", "longitude": "lon"}


def as_coordinate(labels: Labels) -> Variable:
    return Variable((labels.dimension,), labels.dtype, dict(labels.attributes), labels.values)


def column_names(layers: Layers, taken: Collection[str]) -> dict[str, Labels]:
    return {
        f"layer_{each.name}" if each.name in taken else each.name: each for each in layers.columns()
    }


def as_cell(value: Value) -> str:
    return inert(value) if isinstance(value, str) else show_value(value)


class Column(NamedTuple):
    """A coordinate of the layers in a NetCDF table. Texts are stored as rows of letters."""

    variable: Variable
    sizes: dict[str, int]  # of the dimension of any letters
    values: NDArray[Any]  # a row for each place along the layers' dimension


def as_column(name: str, labels: Labels, rows: str) -> Column:
    described = {key: text for key, text in labels.attributes if key != "axis"}
    if labels.dtype != "U":
        numbers = np.array(labels.values, labels.dtype).reshape(-1, 1)
        return Column(Variable((rows,), labels.dtype, described), {}, numbers)
    texts = np.array([str(each).encode() for each in labels.values])
    variable = Variable((rows, f"{name}_length"), "S1", {**described, "_Encoding": "utf-8"})
    letters = texts.view("S1").reshape(len(texts), -1)
    return Column(variable, {f"{name}_length": letters.shape[1]}, letters)


def read_layers(dataset: Any, named: Iterable[str]) -> Layers:
    """Takes the dimensions that are `named`, as far as the file still has them."""
    sizes = {d: len(dataset.dimensions[d]) for d in named if d in dataset.dimensions}
    found = []
    for name, each in describe_variables(dataset).items():
        if len(each.dimensions) == 1 and each.dimensions[0] in sizes and name != NOTES:
            tied = (getattr(field, "coordinates", "") for field in dataset.variables.values())
            if name in sizes or any(name in str(names).split() for names in tied):
                found.append(_read_labels(dataset, each))
    return Layers(tuple(sizes.items()), tuple(found))


def selected_layer(dataset: Any, named: Collection[str]) -> Layer:
    """Reads the coordinates of the `named` dimensions from which another program has selected."""
    described = describe_variables(dataset)
    lone = [each for name, each in described.items() if name in named and not each.dimensions]
    return layer_in_table(0, [_read_labels(dataset, each) for each in lone])


def _read_labels(dataset: Any, coordinate: Described) -> Labels:
    stored = np.ma.ravel(dataset.variables[coordinate.name][...])
    numbers = coordinate.dtype and [math.nan if v is None else v for v in stored.tolist()]
    labels = labels_of(coordinate, "".join(coordinate.dimensions), numbers or as_texts(stored))
    return labels._replace(name=_PLACES.get(coordinate.text("standard_name"), coordinate.name))


def parse_labels(given: object) -> tuple[tuple[str, Value], ...]:
    """Takes what JSON made of `stated_labels`, and raises a TypeError for anything else."""
    if not isinstance(given, dict) or any(type(v) not in (str, int, float) for v in given.values()):
        raise TypeError("these are no labels")
    if any(abs(each) > sys.float_info.max for each in given.values() if type(each) is int):
        raise TypeError("no coordinate holds such a number")
    return tuple(given.items())


def read_note(
    holder: str, layers: Layers, number: int, note: object
) -> tuple[dict[str, Any], dict[str, list[int]]]:
    """Gives a layer's own attributes, and its own days of the year or years."""
    layer = layers.layer(number)
    try:
        given = json.loads(str(note))
        attributes = {
            key: np.array(each)
            if isinstance(each, list) and len(each) > 1
            else np.ravel(each)[0].item()
            for key, each in given.get("attributes", {}).items()
        }
        steps = {dim: [int(step) for step in each] for dim, each in given.get("steps", {}).items()}
    except (ValueError, TypeError, AttributeError, IndexError):
        raise InputError(f"{holder} has a damaged variable {NOTES}. Compute it again.") from None
    if given.get("empty"):
        raise NoValuesError(f"{holder} has no values for {layer}. Choose another layer.")
    return {**layer_attributes(layer), **attributes}, steps


class VariableInLayer:
    """Stands for a variable of the NetCDF library, less the dimensions of the layers.

    Along a dimension in `steps`, it has only those places.
    """

    def __init__(self, variable: Any, places: Mapping[str, int], steps: Mapping[str, Any]) -> None:
        self._variable, self._places = variable, places
        self._steps = {dim: each for dim, each in steps.items() if dim in variable.dimensions}
        sizes = dict(zip(variable.dimensions, variable.shape))
        self.dimensions = tuple(dim for dim in sizes if dim not in places)
        self.shape = tuple(len(steps[d]) if d in steps else sizes[d] for d in self.dimensions)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._variable, name)

    def __getitem__(self, key: Any) -> Any:
        index = dict(zip(self.dimensions, () if key is ... else key))
        for dim, steps in self._steps.items():
            index[dim] = steps[index.get(dim, slice(None))]
        index.update(self._places)
        whole = tuple(index.get(dim, slice(None)) for dim in self._variable.dimensions)
        return np.ma.asarray(self._variable[whole or ...])

    def chunking(self) -> Any:
        chunk = self._variable.chunking()
        if not isinstance(chunk, list):
            return chunk
        return [side for d, side in zip(self._variable.dimensions, chunk) if d not in self._places]

    def values_before(self) -> int | None:
        """Counts the values of earlier layers, or gives None unless its own follow each other."""
        dims, shape = self._variable.dimensions, self._variable.shape
        leading = len(dims) - self.ndim
        if self._steps or dims[leading:] != self.dimensions:
            return None
        return sum(self._places[dims[at]] * math.prod(shape[at + 1 :]) for at in range(leading))
