"""The one way to open a result: its format, kind, provenance and grid, and its maps by block.

    with SavedResult("yearly.nc", YEARLY) as result:
        years, days = result.numbers("year"), result.field("days", "year")
        last_years_map = days.read(block, len(years) - 1)

Whatever is wrong with the file is an InputError that names it. Any thread may call any method.
"""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
import re
import sys
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from sstclim.core.calendars import CALENDARS, Calendar, Date
from sstclim.core.errors import InputError
from sstclim.core.files import LIBRARY_LOCK, open_netcdf, refuse_pipe
from sstclim.core.grid import BAND_CELLS, Block, Grid
from sstclim.core.layer_axes import NOTES, Layer, Layers, PathToLayer, Value
from sstclim.core.storage import LIBRARY_BYTES_A_CHUNK
from sstclim.results.labels import BASELINE, DATA
from sstclim.results.product import DEPTH, DETRENDED_FORMAT, LAYER_LABELS, layer_attributes
from sstclim.results.saved_layers import (
    LAYERED_FORMAT,
    LAYERS,
    VariableInLayer,
    parse_labels,
    read_layers,
    read_note,
    selected_layer,
)

if TYPE_CHECKING:
    from netCDF4 import Dataset, Variable

NEWEST_FORMAT = max(DETRENDED_FORMAT, LAYERED_FORMAT)

_DECODING = {"scale_factor", "add_offset", "missing_value", "valid_min", "valid_max", "valid_range"}
_SMALL_FIELD_VALUES, _SMALL_FIELD_CHUNKS = 1 << 19, 1000

_CELL_BYTES = 24  # of a field: as float64, and again when it is stacked and gathered
_DEFAULT_CACHE_BYTES = 16 << 20  # for each variable
_CACHE_BYTES_A_CHUNK = 400  # beside its numbers
_INDEX_BYTES_A_CHUNK, _MOST_INDEX_BYTES = 400, 16 << 20  # that HDF5 keeps of its B-trees

Floats = NDArray[np.float64]


class Provenance(NamedTuple):
    """What a result says of its own making. Each part is None where it says nothing."""

    settings: dict[str, Any] | None
    calendar: Calendar | None
    rounded: bool | None  # whether its samples were rounded to 0.002 °C
    depth: float | None  # in metres
    labels: tuple[tuple[str, Value], ...] = ()  # of its layer, such as the member

    @property
    def layer(self) -> Layer:
        return Layer(self.labels, math.nan if self.depth is None else self.depth)


def check_format(path: str, attributes: Mapping[str, Any]) -> None:
    """Comes before anything else is read, since a later format may name its variables otherwise."""
    version = attributes.get("sstclim_format", NEWEST_FORMAT)
    if not isinstance(version, (int, np.integer)) or version > NEWEST_FORMAT:
        writer = attributes.get("sstclim_version", "of a later version")
        raise InputError(
            f"{path} is in format {version}, from sstclim {writer}, and this sstclim reads "
            f"formats up to {NEWEST_FORMAT}. Upgrade sstclim, or compute the file again."
        )


def read_provenance(path: str, attributes: Mapping[str, Any]) -> Provenance:
    check_format(path, attributes)
    rounded, depth = attributes.get("sstclim_rounded"), attributes.get(DEPTH)
    return Provenance(
        _settings(path, attributes),
        CALENDARS.get(str(attributes.get("sstclim_calendar", "")).lower()),
        None if rounded is None else bool(rounded),
        float(depth) if isinstance(depth, (int, float, np.number)) else None,
        _labels(path, attributes),
    )


def _labels(path: str, attributes: Mapping[str, Any]) -> tuple[tuple[str, Value], ...]:
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        return parse_labels(json.loads(attributes.get(LAYER_LABELS, "{}")))
    raise InputError(f"{path} has a damaged attribute {LAYER_LABELS}. Compute the file again.")


def _settings(path: str, attributes: Mapping[str, Any]) -> dict[str, Any] | None:
    if "sstclim_settings" not in attributes:
        return None
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        settings = json.loads(attributes["sstclim_settings"])
        if isinstance(settings, dict):
            return settings
    raise InputError(f"{path} has a damaged attribute sstclim_settings. Compute the file again.")


def not_a_baseline(path: str, cause: str) -> InputError:
    return InputError(
        f"{path} is not a climatology: {cause}. Give a folder of MMDD.nc files with Climmean "
        "and P90_sst, or one file with seas(doy, lat, lon) and thresh(doy, lat, lon)."
    )


class SavedResult:
    """An open NetCDF result. If any `kinds` are named, a file of another kind is refused."""

    def __init__(self, path: str, *kinds: str) -> None:
        refuse_pipe(path)
        if not os.path.exists(path):
            raise InputError(f"{path} does not exist. Check the path.")
        self.path, self._kinds = path, kinds
        self._fields: dict[tuple[str, tuple[str, ...]], Field] = {}
        with _reading(path), contextlib.ExitStack() as unless_it_is_fit:
            self._dataset = dataset = unless_it_is_fit.enter_context(open_netcdf(path))
            self.names: tuple[str, ...] = tuple(dataset.variables)
            # Another program's attributes may be of a type that the library cannot read.
            ours = filter(re.compile("sstclim_|time_coverage_").match, dataset.ncattrs())
            self.attributes = {name: dataset.getncattr(name) for name in ours}
            check_format(path, self.attributes)
            self.layers = Layers()
            self._places: dict[str, int] = {}
            self._steps: dict[str, NDArray[np.intp]] = {}
            if LAYERS in self.attributes and "event" not in dataset.dimensions:
                self._enter_layer()
            self.provenance = read_provenance(path, self.attributes)
            unnamed = BASELINE if {"seas", "Climmean"}.intersection(self.names) else DATA
            self.kind = str(self.attributes.get("sstclim_product", unnamed))
            if kinds == (BASELINE,) and self.kind != BASELINE:
                raise self.malformed("it has no variable seas, nor Climmean")
            if kinds and self.kind not in kinds:
                raise InputError(f"{path} is no {' or '.join(kinds)} file of sstclim. Name one.")
            unless_it_is_fit.pop_all()

    def _enter_layer(self) -> None:
        dataset = self._dataset
        named = str(self.attributes[LAYERS]).split()
        layers = read_layers(dataset, named)
        self.attributes.update(layer_attributes(selected_layer(dataset, named)))
        if layers.total > 1 and not isinstance(self.path, PathToLayer):
            self.layers = layers
            return
        number = getattr(self.path, "number", 0)
        self._places = layers.places(number)
        note = (
            VariableInLayer(dataset[NOTES], self._places, {})[...] if NOTES in self.names else "{}"
        )
        own, steps = read_note(self.path, layers, number, note)
        self.attributes.update(own)
        # Its only texts are the layers' names and notes.
        self.names = tuple(name for name in self.names if dataset[name].dtype not in (str, "S1"))
        for name in set(steps).intersection(self.names):
            self._steps[name] = np.flatnonzero(np.isin(dataset[name][...], steps[name]))

    def malformed(self, cause: str) -> InputError:
        if self._kinds == (BASELINE,):  # which any program may have written
            return not_a_baseline(self.path, cause)
        return InputError(f"{self.path} is not as sstclim writes it: {cause}. Compute it again.")

    @functools.cached_property
    def grid(self) -> Grid:
        """The places of a large curvilinear grid stay in the file, which must stay open."""
        with _reading(self.path):
            coordinates = lat, lon = self._coordinates()
            rows, cols = lat.shape if lat.ndim == 2 else (lat.size, lon.size)
            places: list[Sequence[float]]
            if lat.ndim == 2 and lat.size > BAND_CELLS:
                places = [
                    _Places(Field(self, each, coordinates, ()), rows, cols) for each in (lat, lon)
                ]
            else:
                places = [array("d", _floats(each[...]).tobytes()) for each in coordinates]
        return Grid(rows, cols, places[0], places[1], lat.ndim == 2)

    def lies_on(self, grid: Grid, block: Block) -> bool:
        """Compares the grids; only within the block if coordinates are as large as the maps."""
        with _reading(self.path):
            band = grid.of_rows(range(block.top, block.bottom)) if grid.curvilinear else grid
            for variable, expected in zip(self._coordinates(), (band.lat, band.lon)):
                if not grid.curvilinear:
                    found, wanted = _floats(variable[...]).ravel(), np.asarray(expected)
                elif variable.shape == (grid.rows, grid.cols):
                    found = _floats(variable[spans(block)])
                    wanted = np.reshape(expected, (-1, grid.cols))[:, block.left : block.right]
                else:
                    return False
                if not np.array_equal(found, wanted, equal_nan=True):
                    return False
        return True

    def field(self, name: str, *along: str) -> Field:
        """Gives a variable that has a map for each step along the named dimensions."""
        with _reading(self.path):
            if (name, along) not in self._fields:
                variable = self._variable(name)
                self._fields[name, along] = Field(self, variable, self._coordinates(), along)
        return self._fields[name, along]

    def dimensions(self, name: str) -> tuple[str, ...]:
        with _reading(self.path):
            return self._variable(name).dimensions

    @property
    def place_names(self) -> tuple[str, str]:
        """Names the variables of the latitude and the longitude."""
        with _reading(self.path):
            lat, lon = self._coordinates()
            return lat.name, lon.name

    @contextlib.contextmanager
    def dataset(self) -> Iterator[Dataset]:
        """Lends the library's own object, for what no other method offers."""
        with _reading(self.path):
            yield self._dataset

    def numbers(self, name: str) -> list[float]:
        """Reads a short list, such as the years. A float32 of 99.9 is given as 99.9."""
        with _reading(self.path):
            values = np.ma.asarray(self._variable(name)[...])
        if values.ndim > 1 or values.size == 0 or np.ma.is_masked(values):
            raise self.malformed(f"its {name} is not a list of numbers")
        return [float(str(value)) for value in values.compressed()]

    def whole_numbers(self, name: str, allowed: range) -> list[int]:
        values = self.numbers(name)
        if not all(value.is_integer() and int(value) in allowed for value in values):
            raise self.malformed(
                f"its {name} holds other than whole numbers from {allowed[0]} to {allowed[-1]}"
            )
        return [int(value) for value in values]

    @functools.cached_property
    def time_name(self) -> str:
        """Names the time variable, which a daily result may have from its input."""
        with _reading(self.path):
            labelled = self._dataset.get_variables_by_attributes(standard_name="time")
            return str(labelled[0].name) if labelled else "time"

    def dates(self, name: str) -> list[Date]:
        """Reads a time variable. If it has bounds, their middle dates each step."""
        with _reading(self.path):
            time, steps = self._variable(name), self.numbers(name)
            if getattr(time, "bounds", None) in self.names:
                bounds = self._variable(time.bounds)
                if bounds.shape != (len(steps), 2):
                    raise self.malformed(f"its {name} does not hold dates")
                steps = bounds[...].mean(axis=1).tolist()
        return self.as_dates(name, steps)

    def as_dates(self, name: str, steps: Sequence[float]) -> list[Date]:
        """Turns some of a time variable's numbers into dates."""
        import cftime

        with _reading(self.path):
            time = self._variable(name)
            try:
                stamps = cftime.num2date(steps, time.units, getattr(time, "calendar", "standard"))
                return [Date(stamp.year, stamp.month, stamp.day) for stamp in stamps]
            except (AttributeError, ValueError, TypeError, OverflowError):
                raise self.malformed(f"its {name} does not hold dates") from None

    def _variable(self, name: str) -> Variable[Any]:
        if name not in self.names:
            raise self.malformed(f"it has no variable {name}")
        variable = self._dataset.variables[name]
        if not (isinstance(variable.datatype, np.dtype) and variable.dtype.kind in "fiu"):
            raise self.malformed(f"its {name} does not hold numbers")
        if self._places or self._steps:
            return cast("Variable[Any]", VariableInLayer(variable, self._places, self._steps))
        return variable

    def _coordinates(self) -> tuple[Variable[Any], Variable[Any]]:
        lat, lon = self._coordinate("lat", "latitude"), self._coordinate("lon", "longitude")
        regular = max(lat.ndim, lon.ndim) < 2 and not set(lat.dimensions) & set(lon.dimensions)
        curvilinear = lat.ndim == 2 and lat.dimensions == lon.dimensions
        if not (regular or curvilinear) or 0 in (lat.size, lon.size):
            raise self.malformed(f"its {lat.name} and {lon.name} do not form a grid")
        return lat, lon

    def _coordinate(self, short_name: str, standard_name: str) -> Variable[Any]:
        # Beside a `latitude`, a `Lat` only numbers the rows of a curvilinear grid.
        for name in (short_name, standard_name, short_name.title()):
            if name in self.names:
                return self._variable(name)
        labelled = self._dataset.get_variables_by_attributes(standard_name=standard_name)
        return self._variable(labelled[0].name if labelled else short_name)

    def close(self) -> None:
        with LIBRARY_LOCK:
            if self._dataset.isopen():
                self._dataset.close()

    def __enter__(self) -> SavedResult:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class ReadingCost(NamedTuple):
    """The memory that the NetCDF library takes to read blocks of some maps."""

    chunk_rows: int = 1
    chunk_cols: int = 1
    chunk_bytes: int = 0  # while it inflates one
    index_bytes: int = 0  # of chunks, and of a curvilinear grid's places
    cell_bytes: int = _CELL_BYTES  # for each cell of a block
    kept_cell_bytes: int = 0  # likewise, if chunks that span several maps are to be inflated once

    @classmethod
    def of_all(cls, costs: Sequence[ReadingCost]) -> ReadingCost:
        """Adds up the costs of fields that are read in turn."""
        rows, cols, chunk, index, cell, kept = zip(*costs)
        return cls(max(rows), max(cols), max(chunk), max(index), sum(cell), sum(kept))


class Field:
    """A variable as maps of its file's grid.

    Dimensions go by name, so a square grid stored as (lon, lat) is not taken for (lat, lon).
    """

    def __init__(
        self,
        result: SavedResult,
        variable: Variable[Any],
        coordinates: tuple[Variable[Any], Variable[Any]],
        along: tuple[str, ...],
    ) -> None:
        self._path, self._variable, self._along = result.path, variable, along
        self.units = str(getattr(variable, "units", ""))
        self.dtype: np.dtype[Any] = variable.dtype  # in the file
        lat, lon = coordinates
        self._places_bytes = sum(map(_bytes_to_scan, coordinates))
        # Which dimension runs along rows (0), and which along columns (1). A scalar has none.
        self._axes = dict.fromkeys(lat.dimensions[:1], 0) | dict.fromkeys(lon.dimensions[-1:], 1)
        wanted = (*along, *self._axes)
        sizes = zip(variable.dimensions, variable.shape)
        if sorted(name for name, size in sizes if name in wanted or size != 1) != sorted(wanted):
            found, needed = ", ".join(variable.dimensions), ", ".join(wanted)
            raise result.malformed(
                f"its {variable.name} has the dimensions ({found}), not ({needed})"
            )
        chunk = variable.chunking()
        self._chunk = dict(zip(variable.dimensions, chunk)) if isinstance(chunk, list) else {}
        self.keep_chunks(_DEFAULT_CACHE_BYTES)

    @property
    def cost(self) -> ReadingCost:
        if not self._chunk:
            return ReadingCost(index_bytes=self._places_bytes)
        sides = {axis: self._chunk[name] for name, axis in self._axes.items()}
        rows, cols, numbers = sides.get(0, 1), sides.get(1, 1), math.prod(self._chunk.values())
        size = numbers * self.dtype.itemsize
        with _reading(self._path):
            count = self._variable.size // numbers
        return ReadingCost(
            rows,
            cols,
            chunk_bytes=3 * size,  # as stored, inflated and unshuffled
            index_bytes=self._places_bytes + min(_INDEX_BYTES_A_CHUNK * count, _MOST_INDEX_BYTES),
            cell_bytes=_CELL_BYTES + LIBRARY_BYTES_A_CHUNK // (rows * cols),
            kept_cell_bytes=size // (rows * cols) if numbers > rows * cols else 0,
        )

    def keep_chunks(self, most_bytes: int) -> None:
        """Keeps a row of chunks or, if they span several maps, all those of a map."""
        if not self._chunk:
            return
        with _reading(self._path):
            sizes = dict(zip(self._variable.dimensions, self._variable.shape))
            is_deep = any(self._chunk[name] > 1 for name in self._along)
            across = [name for name, axis in self._axes.items() if is_deep or axis == 1]
            count = math.prod(math.ceil(sizes[name] / self._chunk[name]) for name in across)
            size = math.prod(self._chunk.values()) * self.dtype.itemsize
            count = min(count, most_bytes // (size + _CACHE_BYTES_A_CHUNK))
            self._variable.set_var_chunk_cache(count * size, min(10 * count + 1, 100_003))

    def read(self, block: Block, *steps: int) -> Floats:
        """Reads one map's block as (row, column), with NaN where it has no value."""
        index: dict[str, int | slice] = dict(zip(self._along, steps))
        index |= {name: spans(block)[axis] for name, axis in self._axes.items()}
        with _reading(self._path):
            dimensions = self._variable.dimensions
            values = _floats(self._source[tuple(index.get(name, 0) for name in dimensions)])
        is_turned = [self._axes[name] for name in dimensions if name in self._axes] == [1, 0]
        return (values.T if is_turned else values).reshape(block.rows, block.cols)

    @functools.cached_property
    def _source(self) -> Any:
        """Many small maps are read at once, since each call of the library costs 0.2 ms."""
        size, chunk = self._variable.size, math.prod(self._chunk.values())
        has_many_chunks = self._chunk and size // chunk > _SMALL_FIELD_CHUNKS
        if not self._along or size > _SMALL_FIELD_VALUES or has_many_chunks:
            return self._variable
        return _floats(self._variable[...])

    def plain_offset(self) -> int | None:
        """Gives the byte at which the maps begin, if they follow one another as plain `dtype`.

        Missing floats are then NaN, and missing integers have the variable's fill value.
        """
        import h5py

        variable = self._variable
        with _reading(self._path):
            before = variable.values_before() if isinstance(variable, VariableInLayer) else 0
            if before is None or not (
                variable.dimensions == (*self._along, *self._axes)
                and (variable.endian() == "little" or self.dtype.itemsize == 1)
                and variable.chunking() == "contiguous"
                and (self.dtype.kind != "f" or np.isnan(getattr(variable, "_FillValue", 0)))
                and _DECODING.isdisjoint(variable.ncattrs())
            ):
                return None
            with open(self._path, "rb") as raw, h5py.File(raw, "r") as file:
                offset: int | None = file[variable.name].id.get_offset()
        return offset and offset + before * self.dtype.itemsize


class _Places(Sequence[float]):
    """A curvilinear grid's latitudes or longitudes, which are read as they are asked for."""

    def __init__(self, field: Field, rows: int, cols: int) -> None:
        self._field, self._rows, self._cols = field, rows, cols
        field.keep_chunks(sys.maxsize)  # one row of them, which the cost of every field includes

    def __len__(self) -> int:
        return self._rows * self._cols

    def __getitem__(self, index: Any) -> Any:
        cells = range(len(self))[index]
        if isinstance(cells, int):
            return float(self[cells : cells + 1][0])
        top, bottom = cells.start // self._cols, -(-cells.stop // self._cols)
        rows = self._field.read(Block(top, bottom, 0, self._cols))
        return rows.ravel()[cells.start - top * self._cols :][: len(cells)]


def spans(block: Block) -> tuple[slice, slice]:
    """Gives a block's rows and its columns."""
    return slice(block.top, block.bottom), slice(block.left, block.right)


def _bytes_to_scan(places: Variable[Any]) -> int:
    """Coordinates in chunks take a row of those, and one more while it is inflated."""
    chunk = places.chunking()
    if places.ndim < 2 or not isinstance(chunk, list):
        return 0
    chunks = math.ceil(places.shape[1] / chunk[1]) + 1
    return int(chunks * math.prod(chunk) * places.dtype.itemsize)


def _floats(masked: Any) -> Floats:
    return np.asarray(np.ma.filled(masked.astype(np.float64), np.nan))


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        with LIBRARY_LOCK:
            yield
    except (OSError, RuntimeError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {path} ({cause}). If it is cut off or damaged, copy or compute it again."
        ) from None
