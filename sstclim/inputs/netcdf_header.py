"""Works out what a NetCDF header says: which variable to read, and where its numbers lie.

Files whose headers agree share one `Form`.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Optional, Union

from sstclim.core.errors import BadFileError, show_bytes
from sstclim.core.files import is_pipe
from sstclim.core.layer_axes import Labels, Layer, Layers, Value, layer_in_table
from sstclim.core.storage import Chunked, Contiguous, Decoding, Layout
from sstclim.inputs.axes import find_axes, find_depth
from sstclim.inputs.clocks import calendar_name_of
from sstclim.inputs.coordinates import Namings, namings_of
from sstclim.inputs.decoding import (
    decode,
    decode_labels,
    find_decoding,
    find_full_decoding,
    item_bytes,
    pack,
    type_limits,
)
from sstclim.inputs.flags import find_flags, flag_decoding
from sstclim.inputs.levels import (
    Level,
    crossed_levels,
    labels_of,
    levels_of,
    placed,
    unlabelled_levels,
)
from sstclim.inputs.variables import Attribute, Refusal, Variable, Wanted, has_time_units

OWN_OUTPUT = "sstclim_format"  # the global attribute that marks a result of sstclim
IS_INPUT = "sstclim_is_input"  # and that which marks the one kind of result that is valid input

MOST_ROWS = 1_000_000  # and columns
MOST_CELLS = 4_000_000_000
MOST_CURVILINEAR_CELLS = 100_000_000
MOST_STEPS = 10_000_000  # in one file
MOST_LEVELS = 100_000

_SIGNATURES = (
    (b"PK\x03\x04", "a ZIP archive, not NetCDF (unzip it)"),
    (b"\x1f\x8b", "compressed with gzip (gunzip it)"),
    (b"BZh", "compressed with bzip2 (bunzip2 it)"),
    (b"\xfd7zXZ", "compressed with xz (unxz it)"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd (unzstd it)"),
    (b"GRIB", "GRIB, not NetCDF (convert it with `cdo -f nc4 copy`)"),
    (b"\x0e\x03\x13\x01", "HDF4, not NetCDF (convert it with h4tonccf)"),
    (b"version https://git-lfs", "a Git LFS pointer, not the data (run `git lfs pull`)"),
)

# The first byte and, for a NetCDF3 record variable, the bytes from one record to the next.
RawRun = tuple[int, int]
# The fields of `Chunked`; the fill is empty if the writer turned filling off.
RawChunks = tuple[tuple[int, ...], tuple[int, ...], bytes, bytes]
RawStorage = Optional[Union[RawRun, RawChunks]]
# The fields of `Variable`, with each attribute as its name, dtype and content.
RawVariable = tuple[
    bytes, str, tuple[int, ...], tuple[bytes, ...], tuple[tuple[str, str, bytes], ...]
]


_MEMBER = re.compile(r"(ens(emble)?_)?member(_id)?|reali[sz]ation|ens(emble)?|number")
_MOST_LETTERS = 1024  # in a member's name


class Coordinate(NamedTuple):
    variable: Variable
    decoding: Decoding  # without a valid range: a stale one on `time` would hide good dates


@dataclass(frozen=True, eq=False)
class Form:
    """All that files with the same header have in common."""

    field: Variable
    layout: Layout  # decodes into the file's own units; its level is yet to be chosen
    rows: int
    cols: int
    lat: Coordinate | None
    lon: Coordinate | None
    time: Coordinate | None
    bounds: Coordinate | None
    calendar_name: str
    deep: tuple[str, ...]  # the dimensions along which there are several levels
    levels: Coordinate | None  # the values of one such; or, where there is no choice, any depth
    flags: tuple[Variable, ...]  # those that --keep-flags goes by
    notes: tuple[str, ...]
    labels: tuple[Coordinate, ...] = ()  # the numbers along those dimensions, or of a lone member
    names: tuple[Variable, ...] = ()  # and the texts, which only the library reads

    @property
    def coordinates(self) -> tuple[Coordinate | None, ...]:
        """Gives the variables whose values are read from each file."""
        return self.lat, self.lon, self.time, self.bounds, self.levels, *self.labels

    @property
    def coordinate_names(self) -> list[str]:
        return [each.variable.name if each else "" for each in self.coordinates]

    @functools.cached_property
    def namings(self) -> Namings:
        time, lat, lon = (
            each.variable if each else None for each in (self.time, self.lat, self.lon)
        )
        return namings_of(self.field, self.layout.axes, time, lat, lon)

    @property
    def time_units(self) -> bytes:
        """Gives the units in the first such file. The others may have other epochs."""
        return self.time.variable.attributes["units"].content if self.time else b""

    @functools.cached_property
    def bounds_units(self) -> bytes:
        """Gives the units of the bounds, if they state their own."""
        units = self.bounds.variable.text("units") if self.bounds else ""
        is_own = self.bounds and len(self.bounds.variable.shape) > 1 and has_time_units(units)
        return units.encode() if is_own else b""

    @property
    def has_stations(self) -> bool:
        return (
            self.lat is not None and bool(self.deep) and self.lat.variable.dimensions == self.deep
        )

    @property
    def is_curvilinear(self) -> bool:
        return self.lat is not None and len(self.lat.variable.shape) == 2


def make_variable(raw: RawVariable) -> Variable:
    name, dtype, shape, dimensions, attributes = raw
    return Variable(
        name.decode(errors="surrogateescape"),
        dtype,
        shape,
        tuple(dimension.decode(errors="surrogateescape") for dimension in dimensions),
        {key: Attribute(its_dtype, content) for key, its_dtype, content in attributes},
    )


def find_form(field: Variable, variables: Mapping[str, Variable], wanted: Wanted) -> Form:
    axes = find_axes(field, variables)
    sizes = dict(zip(axes.letters, field.shape))
    rows, cols = sizes.get("y", 1), sizes.get("x", 1)
    _check_size(field, axes.letters, curvilinear=bool(axes.lat and len(axes.lat.shape) == 2))
    along = zip(field.dimensions, field.shape, axes.letters)
    deep = tuple(dimension for dimension, size, axis in along if axis == "z" and size > 1)
    levels = find_depth(field, variables, axes.letters)
    labelling = _labelling(field, variables, deep, (axes.lat, axes.lon))
    labelling += _lone_members(field, variables)
    if len(deep) == 1 and not (levels and levels.dimensions == deep):
        labels = variables.get(deep[0])
        if (
            labels
            and labels.dimensions == deep
            and not (levels and axes.lat and deep[0] in axes.lat.dimensions)
        ):
            levels = labels

    flags = find_flags(field, variables, wanted.keep_flags)
    decoding, notes = find_full_decoding(field)
    if axes.lat is None:
        notes += (no_place_note(field),)
    return Form(
        field,
        Layout(field.name, field.shape, axes.letters, decoding),
        rows,
        cols,
        lat=_coordinate(axes.lat),
        lon=_coordinate(axes.lon),
        time=_coordinate(axes.time),
        bounds=_coordinate(axes.time and find_bounds(axes.time, variables)),
        calendar_name=calendar_name_of(axes.time) if axes.time else "",
        deep=deep,
        levels=_coordinate(levels),
        flags=flags.variables,
        notes=(*notes, *flags.notes),
        labels=tuple(filter(None, map(_coordinate, labelling))),
        names=tuple(each for each in labelling if not each.dtype),
    )


def _labelling(
    field: Variable,
    variables: Mapping[str, Variable],
    deep: Sequence[str],
    places: Sequence[Variable | None],
) -> list[Variable]:
    """Finds the coordinates of the layers. NetCDF3 spells a text along a second dimension."""
    tied = {*deep, *field.text("coordinates").split()}
    return [
        each
        for name, each in sorted(variables.items())
        if each.dimensions and each.dimensions[0] in deep and each not in places
        if len(each.shape) == 1 or (len(each.shape) == 2 and not each.dtype)
        if set(each.dimensions[1:]).isdisjoint(field.dimensions)
        if name in tied or each.text("cf_role") or (not each.dtype and "name" in name.lower())
    ]


def _lone_members(field: Variable, variables: Mapping[str, Variable]) -> list[Variable]:
    """Finds what names the member of a file that holds one member of an ensemble."""
    sizes, found = dict(zip(field.dimensions, field.shape)), []
    for name in sorted({*sizes, *field.text("coordinates").split()}.intersection(variables)):
        each = variables[name]
        is_member = _MEMBER.fullmatch(name.lower()) or each.text("standard_name") == "realization"
        is_spelt = not each.dtype and sizes.keys().isdisjoint(each.dimensions[-1:])
        shape = each.shape[:-1] if is_spelt else each.shape
        if is_member and shape in ((), (1,)) and math.prod(each.shape) <= _MOST_LETTERS:
            found.append(each)
    return found


def no_place_note(field: Variable) -> str:
    return f"{field.name} has no latitude and longitude, so the result has none."


def flag_layout(form: Form, flags: Variable, level: int) -> Layout:
    letters = dict(zip(form.field.dimensions, form.layout.axes))
    axes = "".join(letters[dimension] for dimension in flags.dimensions)
    return Layout(flags.name, flags.shape, axes, flag_decoding(flags), level)


def has_ragged_dimension(form: Form) -> bool:
    """In HDF5 a variable may stop short of its unlimited dimension; NetCDF then pads it."""
    sizes = dict(zip(form.field.dimensions, form.field.shape))
    coordinates = [each.variable for each in form.coordinates if each]
    return any(
        sizes.get(dimension, size) != size
        for variable in (*coordinates, *form.flags)
        for dimension, size in zip(variable.dimensions, variable.shape)
    )


def _coordinate(variable: Variable | None) -> Coordinate | None:
    return Coordinate(variable, find_decoding(variable)) if variable and variable.dtype else None


def find_bounds(time: Variable, variables: Mapping[str, Variable]) -> Variable | None:
    bounds = variables.get(time.text("bounds") or f"{time.name}_bnds")
    if bounds is None or bounds.shape[-1:] != (2,):
        return None
    # Files whose lone pairs of bounds differ only in their epoch count as having one header.
    has_known_units = len(bounds.shape) > 1 or bounds.text("units") in ("", time.text("units"))
    has_two_a_step = math.prod(bounds.shape) == 2 * math.prod(time.shape)
    return bounds if bounds.dtype and has_known_units and has_two_a_step else None


def _check_size(field: Variable, letters: str, curvilinear: bool) -> None:
    limits = {"t": MOST_STEPS, "y": MOST_ROWS, "x": MOST_ROWS, "z": MOST_LEVELS}
    for dimension, size, letter in zip(field.dimensions, field.shape, letters):
        if size > limits[letter]:
            raise Refusal(
                f"claims {size:,} values along {dimension}; the limit is {limits[letter]:,}. "
                "If the file is sound, split it."
            )
        if size == 0 and letter != "t":
            raise Refusal(f"has no values along {dimension}. Leave it out of the input.")
    cells = math.prod(size for size, letter in zip(field.shape, letters) if letter in "yx")
    limit = MOST_CURVILINEAR_CELLS if curvilinear else MOST_CELLS
    if cells > limit:
        raise Refusal(
            f"claims {cells:,} cells; the limit is {limit:,}. If the file is sound, split it."
        )


def find_layers(
    form: Form, stored: Sequence[bytes], names: Sequence[Sequence[str]]
) -> tuple[Layers, Layer]:
    """Takes the stored values of `form.labels`, and the texts of `form.names`.

    Beside the layers, it gives what all of them share.
    """
    numbers = [
        (each.variable, decode_labels(each.decoding, raw)) for each, raw in zip(form.labels, stored)
    ]
    found: list[Labels] = []
    shared: list[Labels] = []
    given: list[tuple[Variable, Sequence[Value]]] = [*zip(form.names, names), *numbers]
    for each, values in given:
        if each.dimensions and each.dimensions[0] in form.deep:
            found.append(labels_of(each, each.dimensions[0], values))
        elif values:  # a text may have come letter by letter
            shared.append(
                labels_of(each, "", values if each.dtype else ["".join(map(str, values))])
            )
    sizes = dict(zip(form.field.dimensions, form.field.shape))
    layers = Layers(
        tuple((dimension, sizes[dimension]) for dimension in form.deep),
        tuple(found),
    )
    if layers.total > MOST_LEVELS:
        raise Refusal(f"claims {layers.total:,} layers; the limit is {MOST_LEVELS:,}. Split it.")
    return layers, layer_in_table(0, shared)


def find_levels(
    form: Form, layers: Layers, stored: bytes, lat: bytes, lon: bytes
) -> tuple[list[Level], str]:
    """Describes the levels from their stored coordinates, and says in words what they are."""
    count, name, along = layers.total, form.field.name, " and ".join(form.deep)
    levels = unlabelled_levels(along, count)
    if len(form.deep) > 1 and any(each.metres for each in layers.coordinates):
        levels = crossed_levels(layers)
    elif len(form.deep) > 1:
        one = Level()
        if form.levels and math.prod(form.levels.variable.shape) == 1:
            (one,) = levels_of(form.levels.variable, decode(form.levels.decoding, stored))
        levels = [one._replace(label=each.label) for each in crossed_levels(layers)]
    elif form.levels:
        levels = levels_of(form.levels.variable, decode_labels(form.levels.decoding, stored))
        if len(levels) < count:  # one depth serves all stations or members
            levels *= count
    if not (form.has_stations and form.lat and form.lon):
        return levels, f"{count} levels of {name} along {along}"
    places = zip(levels, decode(form.lat.decoding, lat), decode(form.lon.decoding, lon))
    several = (
        f"{name} from {count:,} stations or instruments, which are no grid of rows and columns"
    )
    return [placed(*each) for each in places], several


def find_storage(layout: Layout, raw: RawStorage) -> Contiguous | Chunked | None:
    """Gives None for storage that only the NetCDF library can read."""
    if raw is None:
        return None
    if len(raw) == 2:
        return _contiguous(layout, *raw)
    shape, filters, fill, index = raw
    return Chunked(shape, filters, fill or _missing_value(layout), index)


def _contiguous(layout: Layout, start: int, record_bytes: int) -> Contiguous | None:
    """Gives None unless the cells of a step follow each other, row by row."""
    item = item_bytes(layout.decoding.dtype)
    strides = [item * math.prod(layout.shape[at + 1 :]) for at in range(len(layout.shape))]
    if record_bytes:
        strides[0] = record_bytes
    sizes, stride = dict(zip(layout.axes, layout.shape)), dict(zip(layout.axes, strides))
    rows, cols = sizes.get("y", 1), sizes.get("x", 1)
    if (cols > 1 and stride["x"] != item) or (rows > 1 and stride["y"] != cols * item):
        return None
    step_bytes = stride["t"] if sizes.get("t", 1) > 1 else rows * cols * item
    to_level = sum(at * each for at, each in zip(layout.level_places, strides))
    return Contiguous(start + to_level, step_bytes)


def _missing_value(layout: Layout) -> bytes:
    """With filling turned off, an unwritten chunk has no values at all: it must not read as 0."""
    dtype, missing = layout.decoding.dtype, layout.decoding.missing
    if dtype[1] == "f":
        return pack(dtype, math.nan)
    # A 64-bit mark has been rounded to float64, which may have lifted it out of its type.
    _, greatest = type_limits(dtype)
    return pack(dtype, min(missing[0], greatest) if missing else 0)


def not_netcdf(path: str, start: bytes) -> BadFileError:
    """Says what a file is instead, by its first bytes."""
    if not start:
        if is_pipe(path):
            return BadFileError(path, "is a pipe or a device, and no file")
        return BadFileError(path, "is empty")
    for signature, kind in _SIGNATURES:
        if start.startswith(signature):
            return BadFileError(path, f"is {kind}")
    if any(tag in start.lower() for tag in (b"<!doctype html", b"<html", b"<head", b"<body")):
        return BadFileError(path, "is an HTML page, as a failed download leaves, not NetCDF")
    return BadFileError(path, "is not a NetCDF file")


def truncated(path: str, size: int, needed: int) -> BadFileError:
    has, needs = show_bytes(size), show_bytes(needed)
    if has == needs:
        has, needs = f"{size:,} bytes", f"{needed:,}"
    return BadFileError(path, f"is truncated: it is {has} but its header needs {needs}")
