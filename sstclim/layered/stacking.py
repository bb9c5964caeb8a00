"""Stacks the files of the layers' runs. It knows no command, only how products are laid out.

Maps gain leading dimensions, and tables gain columns. Where layers have different days or years,
the whole has those of all. Where each is of another place, the places lie along the layers.
"""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from sstclim.core.calendars import CALENDARS, Calendar
from sstclim.core.errors import InputError
from sstclim.core.files import LIBRARY_LOCK, is_csv, read_array, writing
from sstclim.core.grid import consecutive_runs
from sstclim.core.layer_axes import NOTES, Layers
from sstclim.core.outputs import Output
from sstclim.layered.provenance import common, may_lie_elsewhere, over_layers, stack_attributes
from sstclim.layered.tables import stack_tables
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.results.labels import Fingerprint
from sstclim.results.product import Product, Variable
from sstclim.results.saved_layers import as_column, as_coordinate, column_names
from sstclim.results.stores import Stores
from sstclim.sweep.results import Results

_COPY_VALUES = 1 << 19
_OF_THE_LIBRARY = {"CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST"}
_ROWS = "event"
_DECODING = ("scale_factor", "add_offset", "units")


class _Part(NamedTuple):
    """One layer's file."""

    path: str
    product: Product
    offsets: dict[str, int]


def stack_files(
    layers: Layers,
    paths: Mapping[str, Sequence[str | None]],
    files: Mapping[str, Output],
    job: Fingerprint,
    compress: int,
    resources: Resources,
    observer: Observer,
) -> None:
    """`paths` are those of each output's layers, with None for a layer without values."""
    results = Results(files, (), [0], resources, observer)
    results.label(job, ())
    with contextlib.closing(results):
        for key, output in files.items():
            with writing(output.path):
                if is_csv(output.path):
                    stack_tables(layers, paths[key], results, key)
                    continue
                parts = {n: _read_part(path) for n, path in enumerate(paths[key]) if path}
                is_table = _ROWS in next(iter(parts.values())).product.sizes
                stack = (_Table if is_table else _Maps)(layers, parts)
                is_daily = not is_table and (stack.time or "doy" in stack.product.variables)
                stack.fill(results.open(key, stack.product.compressed(compress if is_daily else 0)))
        results.publish()


def _read_part(path: str) -> _Part:
    with LIBRARY_LOCK, open(path, "rb") as raw, h5py.File(raw, "r") as file:
        described = {name: _attributes(each) for name, each in file.items()}
        keys = "coordinates", "bounds", "cell_measures"
        tied = {n for each in described.values() for key in keys for n in each.get(key, "").split()}
        variables, sizes, offsets = {}, {}, {}
        for name, each in file.items():
            if bytes(each.attrs.get("NAME", b"")).startswith(b"This is a netCDF dimension"):
                sizes[name] = len(each)
                continue
            dims = (name,) if each.is_scale else tuple(dim[0].name[1:] for dim in each.dims)
            is_coordinate = (each.is_scale or name in tied) and dims != (_ROWS,)
            values = each[...] if is_coordinate else None
            variables[name] = Variable(dims, each.dtype.str[1:], described[name], values)
            offsets[name] = each.id.get_offset()
        return _Part(path, Product(variables, _attributes(file), sizes), offsets)


def _attributes(owner: Any) -> dict[str, Any]:
    found = {key: owner.attrs[key] for key in owner.attrs if key not in _OF_THE_LIBRARY}
    texts = {key: each.decode() for key, each in found.items() if isinstance(each, bytes)}
    empty = {key: "" for key, each in found.items() if isinstance(each, h5py.Empty)}
    return {**found, **texts, **empty}


class _Stack:
    time = ""  # the name of the time variable, if there is one
    product: Product

    def __init__(self, layers: Layers, parts: Mapping[int, _Part]) -> None:
        self._layers, self._parts = layers, parts
        self._products = [part.product for part in parts.values()]
        self._first = self._products[0]
        name = self._first.attributes.get("sstclim_calendar", "standard")
        self._calendar: Calendar = CALENDARS[name]

    def _attributes(self, steps: Mapping[int, Any]) -> tuple[dict[str, Any], list[str]]:
        numbers = range(self._layers.total)
        own = [self._parts[n].product.attributes if n in self._parts else None for n in numbers]
        return stack_attributes(self._layers, own, [steps.get(n, {}) for n in numbers])

    def _day(self, date: str) -> int:
        return self._calendar.day(*map(int, date.split("-")))

    def _like_all(self, name: str, decoding: Sequence[str] = _DECODING) -> Variable:
        each = [product.variables[name] for product in self._products]
        described = common([variable.attributes for variable in each])
        if any(key in one.attributes and key not in described for one in each for key in decoding):
            raise InputError(
                f"The layers give {name} in different units or packings, and cannot share a file. "
                "Run each by itself, with --level N."
            )
        dtype = np.result_type(*{variable.dtype for variable in each})
        if dtype.kind == "f":
            described.pop("_FillValue", None)
        return each[0]._replace(dtype=dtype.str[1:], attributes=described)

    def _pieces(self, number: int, name: str, start: int, count: int) -> Iterator[NDArray[Any]]:
        part = self._parts[number]
        dtype = np.dtype(part.product.variables[name].dtype)
        with open(part.path, "rb", buffering=0) as file:
            for at in range(start, start + count, _COPY_VALUES):
                values = np.empty(min(_COPY_VALUES, start + count - at), dtype)
                read_array(file.fileno(), values, part.offsets[name] + at * dtype.itemsize)
                yield values


class _Table(_Stack):
    """The layers' rows follow each other. Their dates count from the earliest layer's first day."""

    def __init__(self, layers: Layers, parts: Mapping[int, _Part]) -> None:
        super().__init__(layers, parts)
        variables = {name: self._like_all(name, ()) for name in self._first.variables}
        self._shifts: dict[str, dict[int, int]] = {}
        for name, variable in variables.items():
            units = {
                n: p.product.variables[name].attributes.get("units", "") for n, p in parts.items()
            }
            if all(re.fullmatch(r"days since [\d-]+", each) for each in units.values()):
                epochs = {n: self._day(each.split()[-1]) for n, each in units.items()}
                first = min(epochs, key=epochs.__getitem__)
                self._shifts[name] = {n: day - epochs[first] for n, day in epochs.items()}
                variables[name] = variable._replace(
                    attributes=parts[first].product.variables[name].attributes
                )
        sizes = {_ROWS: sum(product.sizes[_ROWS] for product in self._products)}
        self._labels: dict[str, tuple[str, NDArray[Any]]] = {}
        for name, labels in column_names(layers, variables).items():
            variables[name], letters, values = as_column(name, labels, _ROWS)
            sizes.update(letters)
            self._labels[name] = labels.dimension, values
        self.product = Product(variables, self._attributes({})[0], sizes)

    def fill(self, stores: Stores) -> None:
        before = 0
        for number, part in self._parts.items():
            count, places = part.product.sizes[_ROWS], self._layers.places(number)
            for name in part.product.variables:
                shift, at = self._shifts.get(name, {}).get(number), before
                for values in self._pieces(number, name, 0, count):
                    stores.put(name, at, 0, values + shift if shift else values)
                    at += len(values)
            for name, (dimension, values) in self._labels.items():
                for at in range(0, count, _COPY_VALUES >> 4):
                    rows = min(_COPY_VALUES >> 4, count - at)
                    stores.put(name, before + at, 0, np.tile(values[places[dimension]], rows))
            before += count


class _Maps(_Stack):
    def __init__(self, layers: Layers, parts: Mapping[int, _Part]) -> None:
        super().__init__(layers, parts)
        own = self._first.variables
        is_time = (n for n, each in own.items() if each.attributes.get("standard_name") == "time")
        self.time = next(is_time, "")
        self._sizes = dict(self._first.sizes)
        self._axis = ""  # the dimension along which layers have different steps
        self._steps: dict[int, Sequence[int]] = {}  # where each layer's lie in the whole
        self._noted: dict[int, dict[str, list[int]]] = {}
        self._dropped: set[str] = set()  # dimensions
        coordinates = {each.name: as_coordinate(each) for each in layers.coordinates}
        own = {
            name: each for name, each in own.items() if not (name in coordinates and not each.dims)
        }
        self._refuse_taken_names({*own, *self._sizes})
        shared = {name: each for name, each in own.items() if each.values is not None}
        unlike = [name for name in shared if not self._is_alike(name)]
        coordinates.update(shared)
        self._unite_steps(unlike, coordinates)
        beside = [each.name for each in layers.coordinates if each.name != each.dimension]
        beside += self._spread_places([name for name in unlike if name in coordinates], coordinates)

        fields = {}
        for name in filter(own.__contains__, self._first.fields):
            field = self._like_all(name)
            tied = dict.fromkeys([*field.attributes.get("coordinates", "").split(), *beside])
            described = (
                {**field.attributes, "coordinates": " ".join(tied)} if tied else field.attributes
            )
            dims = *layers.dimensions, *(dim for dim in field.dims if dim not in self._dropped)
            fields[name] = Variable(dims, field.dtype, described)
        attributes, notes = self._attributes(self._noted)
        if notes:
            described = {"long_name": "how each layer differs from the others, in JSON"}
            coordinates[NOTES] = Variable(layers.dimensions, "U", described, notes)
            attributes["coordinates"] = NOTES  # so that xarray takes it for no field
        sizes = {dim: size for dim, size in layers.sizes if dim not in coordinates}
        sizes.update({dim: size for dim, size in self._sizes.items() if dim not in self._dropped})
        # A dimension must be defined before any variable that lies along it.
        ordered = sorted(coordinates.items(), key=lambda item: item[1].dims != (item[0],))
        self.product = Product({**dict(ordered), **fields}, attributes, sizes)

    def _refuse_taken_names(self, taken: set[str]) -> None:
        names = {*self._layers.dimensions, *(each.name for each in self._layers.coordinates)}
        for name in sorted(names & taken):
            raise InputError(
                f"The input's layers have a {name}, which the result needs. Rename it."
            )

    def _is_alike(self, name: str) -> bool:
        first = self._first.variables[name]
        return all(
            (other := product.variables.get(name)) is not None
            and other.attributes.get("units") == first.attributes.get("units")
            and np.array_equal(other.values, first.values, equal_nan=True)
            for product in self._products
        )

    def _unite_steps(self, unlike: list[str], coordinates: dict[str, Variable]) -> None:
        """Takes from `unlike` the days or the years, and gives the whole those of all."""
        self._axis = next((name for name in ("doy", "year") if name in unlike), "")
        if self.time in unlike:
            (self._axis,) = coordinates[self.time].dims
        along = [name for name, each in coordinates.items() if self._axis in each.dims]
        unlike[:] = [name for name in unlike if name not in along]
        if self.time in along:
            self._unite_days(along, coordinates)
        elif self._axis:
            own = {n: part.product.variables[self._axis].values for n, part in self._parts.items()}
            whole = np.unique(np.concatenate(list(own.values())))
            self._steps = {n: np.searchsorted(whole, each).tolist() for n, each in own.items()}
            short = {n: each for n, each in own.items() if len(each) < len(whole)}
            self._noted = {n: {self._axis: each.tolist()} for n, each in short.items()}
            for name in along:
                values = np.zeros(len(whole), coordinates[name].dtype)
                for number, part in self._parts.items():
                    values[self._steps[number]] = part.product.variables[name].values
                coordinates[name] = coordinates[name]._replace(values=values)

    def _unite_days(self, along: list[str], coordinates: dict[str, Variable]) -> None:
        """Layers may be stamped at different hours, so the whole has plain days."""
        starts = {
            n: self._day(p.product.attributes["time_coverage_start"])
            for n, p in self._parts.items()
        }
        first = min(starts.values())
        for number, start in starts.items():
            length = self._parts[number].product.size(self._axis)
            self._steps[number] = range(start - first, start - first + length)
        days, date = (
            range(max(each[-1] for each in self._steps.values()) + 1),
            self._calendar.date(first),
        )
        is_early = self._calendar is Calendar.STANDARD and date.year < 1583
        described = {
            "long_name": "time",
            "units": f"days since {date}",
            "calendar": "proleptic_gregorian" if is_early else self._calendar.value,
            "standard_name": "time",
            "axis": "T",
        }
        for name in along:
            self._dropped.update(coordinates.pop(name).dims[1:])  # that of any bounds
        coordinates[self.time] = Variable((self._axis,), "i4", described, days)
        if self._axis in self._sizes:
            self._sizes[self._axis] = len(days)

    def _spread_places(self, unlike: list[str], coordinates: dict[str, Variable]) -> list[str]:
        """Stations are one cell each. Their results lose the grid's dimensions."""
        kinds = "latitude", "longitude"
        places = [
            n for n, each in coordinates.items() if each.attributes.get("standard_name") in kinds
        ]
        is_one_cell = all(np.size(coordinates[name].values) == 1 for name in places)
        if not (unlike or (is_one_cell and may_lie_elsewhere(self._layers, self._parts))):
            return []
        names = list(dict.fromkeys([*places, *unlike]))
        columns = np.full((len(names), self._layers.total), math.nan)
        for name, column in zip(names, columns):
            if np.size(coordinates[name].values) != 1:
                raise InputError(f"The layers differ in {name}. Run each with --level N.")
            for number, part in self._parts.items():
                if name in part.product.variables:
                    column[number] = part.product.variables[name].values.item()
        dims, spread = over_layers(self._layers, columns.tolist())
        for name, values in zip(names, spread):
            variable = coordinates[name]
            described = {key: each for key, each in variable.attributes.items() if key != "axis"}
            coordinates[name] = Variable(dims, "f8", described, values)
            self._dropped.update(variable.dims)
        return names

    def fill(self, stores: Stores) -> None:
        for name, field in self.product.fields.items():
            size = math.prod(self.product.shape(name)) // self._layers.total
            is_real = np.dtype(field.dtype).kind == "f"
            missing = np.ravel(field.attributes.get("_FillValue", math.nan if is_real else 0))[0]
            at = 0
            for number in range(self._layers.total):
                source = 0
                for gap, count in self._runs(name, number, size):
                    for done in range(0, gap, _COPY_VALUES):
                        blank = np.full(min(_COPY_VALUES, gap - done), missing, field.dtype)
                        stores.put(name, 0, at + done, blank)
                    at += gap
                    for values in self._pieces(number, name, source, count) if count else ():
                        stores.put(name, 0, at, values)
                        at += len(values)
                    source += count

    def _runs(self, name: str, number: int, size: int) -> Iterator[tuple[int, int]]:
        """Goes through a layer of a field: so many missing values, then so many of its own."""
        dims, shape = self.product.variables[name].dims, self.product.shape(name)
        if number not in self._parts or self._axis not in dims:
            yield (0, size) if number in self._parts else (size, 0)
            return
        axis = dims.index(self._axis)
        step, end = math.prod(shape[axis + 1 :]), 0
        for outer in range(0, size // step, shape[axis]):
            for run in consecutive_runs(self._steps[number]):
                yield (outer + run.start - end) * step, len(run) * step
                end = outer + run.stop
        yield size - end * step, 0
