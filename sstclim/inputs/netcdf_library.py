"""Reads through the NetCDF library what the native readers cannot. That is slow."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import math
import os
import warnings
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from sstclim import _native
from sstclim.core.errors import BadFileError, InputError, cannot_read
from sstclim.core.files import LIBRARY_LOCK, open_netcdf
from sstclim.core.grid import TILE_CELLS, Cutout, consecutive_runs
from sstclim.core.storage import DEFLATE, FLETCHER32, SHUFFLE, Coding, DataFile, InStore, Layout
from sstclim.inputs.decoding import is_number, item_bytes, make_attributes, valid_numbers
from sstclim.inputs.netcdf_header import IS_INPUT, OWN_OUTPUT, Form
from sstclim.inputs.netcdf_trials import try_opening
from sstclim.inputs.reader import MEAN_CELLS, array_form, extreme_of
from sstclim.inputs.variables import ATTRIBUTES, Variable

# By the numbers under which they are registered.
_FILTER_NAMES = {
    **{4: "szip", 5: "n-bit", 6: "scale-offset", 305: "LZO", 307: "bzip2", 32000: "LZF"},
    **{32001: "Blosc", 32004: "LZ4", 32008: "bitshuffle", 32013: "ZFP", 32015: "Zstandard"},
    **{32017: "SZ", 32024: "SZ3", 32026: "Blosc2"},
}

SLAB_BYTES = 16 << 20
_BLOCK_STEPS, _BLOCK_SIDE = 8, 256  # a sample's block has at most 4 MB, as there is no budget yet


@contextlib.contextmanager
def opened(path: str) -> Iterator[Any]:
    """Gives a dataset whose variables yield their numbers and letters as they are stored."""
    try_opening(path)
    try:
        with LIBRARY_LOCK, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about variables of types that it leaves out
            with open_netcdf(path) as dataset:
                dataset.set_auto_maskandscale(False)
                dataset.set_auto_chartostring(False)
                yield dataset
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, LookupError, AttributeError) as error:
        raise _failure(path, error, "cannot be read by the NetCDF library") from None


def _failure(path: str, error: Exception, cause: str = "cannot be read") -> InputError:
    """A filter that is not installed is no fault of the file, which must not be skipped for it."""
    if "undefined filter" not in str(error):
        return cannot_read(path, error, cause)
    return InputError(
        f"{path} is compressed with an HDF5 filter that the NetCDF library lacks here"
        f"{_unusual_filters(path)}. The file is not damaged. Set $HDF5_PLUGIN_PATH to a folder "
        "with that filter's plugin, or save the data again with deflate (zlib)."
    )


def _unusual_filters(path: str) -> str:
    import h5py

    found = {}
    with contextlib.suppress(OSError, KeyError), LIBRARY_LOCK, h5py.File(path) as file:
        for each in file.values():
            if isinstance(each, h5py.Dataset):
                pipeline = each.id.get_create_plist()
                for number, *_ in map(pipeline.get_filter, range(pipeline.get_nfilters())):
                    if number not in (DEFLATE, SHUFFLE, FLETCHER32):
                        found[number] = f"{_FILTER_NAMES.get(number, 'filter')} (number {number})"
    return f": {' or '.join(found.values())}" if found else ""


def read_variables(dataset: Any) -> dict[str, Variable] | None:
    """A result of sstclim gives None, unless it is meant as input."""
    names = dataset.ncattrs()
    return None if OWN_OUTPUT in names and IS_INPUT not in names else describe_variables(dataset)


def describe_variables(dataset: Any) -> dict[str, Variable]:
    return {name: _describe(variable) for name, variable in dataset.variables.items()}


def read_coordinates(dataset: Any, form: Form) -> tuple[bytes, ...]:
    """Gives their values as they are stored."""
    import numpy as np

    def read(variable: Variable) -> bytes:
        return np.asarray(dataset.variables[variable.name][...], variable.dtype).tobytes()

    return tuple(read(each.variable) if each else b"" for each in form.coordinates)


Names = tuple[tuple[str, ...], ...]


@functools.lru_cache(1 << 16)  # since every layer's run asks again
def read_names(path: str, size: int, mtime_ns: int, *variables: str) -> Names:
    """Gives the texts of some variables, of a file with that size and time."""
    with opened(path) as dataset:
        return tuple(as_texts(dataset.variables[name][...]) for name in variables)


def as_texts(stored: Any) -> tuple[str, ...]:
    """Takes strings, or rows of letters."""
    listed = [stored] if isinstance(stored, str) else stored.tolist()
    rows = listed if isinstance(listed, list) else [listed]  # of a variable without dimensions
    words = (b"".join(each) if isinstance(each, list) else each for each in rows)
    texts = (each.decode(errors="replace") if isinstance(each, bytes) else each for each in words)
    return tuple(str(each).strip("\0 ") for each in texts)


def _describe(variable: Any) -> Variable:
    import numpy as np

    names = set(ATTRIBUTES).intersection(variable.ncattrs())
    attributes = make_attributes({name: variable.getncattr(name) for name in names})
    is_plain = isinstance(variable.datatype, np.dtype) and is_number(variable.dtype.str)
    dtype = variable.dtype.str if is_plain else ""
    return Variable(variable.name, dtype, variable.shape, variable.dimensions, attributes)


def find_valid_values(file: DataFile, most: int) -> bytes:
    """Gives up to `most` valid values, as stored, from the first block of the file that has any."""
    import numpy as np

    layout, decoding = file.layout, file.layout.decoding
    lengths = {"t": _BLOCK_STEPS, "y": _BLOCK_SIDE, "x": _BLOCK_SIDE}
    cuts = [
        [slice(at, at + lengths[axis]) for at in range(0, size, lengths[axis])]
        if axis in lengths
        else [slice(place, place + 1)]
        for size, axis, place in zip(layout.shape, layout.axes, layout.level_places)
    ]
    store = file.storage.store if isinstance(file.storage, InStore) else None
    with contextlib.nullcontext(store) if store else opened(file.path) as dataset:
        for block in itertools.product(*cuts):
            raw = np.asarray(dataset.variables[layout.variable][block]).astype(decoding.dtype)
            values = valid_numbers(decoding, raw)
            if values.size:
                return bytes(values[:: math.ceil(values.size / most)].tobytes())
    return b""


class Slab(NamedTuple):
    """Stored numbers in memory, for the native readers to decode."""

    input: _native.Input
    where: Cutout  # within the slab
    first_cell: int  # of those asked for; it begins a tile
    steps: dict[int, list[int]]  # within the slab, by index into the days asked for


@contextlib.contextmanager
def _variables(file: DataFile) -> Iterator[list[Any]]:
    """Gives the variable, and then those of its companions."""
    try:
        status = os.stat(file.path)
        if (status.st_size, status.st_mtime_ns) != (file.size, file.mtime_ns):
            raise BadFileError(file.path, "changed during the run")
        with LIBRARY_LOCK, open_netcdf(file.path) as dataset:
            variables = [dataset[each.variable] for each in _layouts(file)]
            for variable in variables:
                variable.set_auto_maskandscale(False)
                if dataset.data_model.startswith("NETCDF4"):
                    variable.set_var_chunk_cache(size=SLAB_BYTES // len(variables))
            yield variables
        # The library gives zeros for the part of a NetCDF3 file that is cut off under it.
        if os.stat(file.path).st_size < file.size:
            raise BadFileError(file.path, "changed during the run")
    except BadFileError:
        raise
    except (OSError, RuntimeError, IndexError, ValueError) as error:
        raise _failure(file.path, error) from None


def _layouts(file: DataFile) -> list[Layout]:
    return [file.layout, *(each.layout for each in file.companions)]


def chunk_shape(file: DataFile) -> tuple[int, ...] | None:
    with _variables(file) as (variable, *_):
        shape = variable.chunking()
    return tuple(shape) if isinstance(shape, list) else None


def slabs(
    file: DataFile, days: list[tuple[int, ...]], where: Cutout, coding: Coding
) -> Generator[Slab, None, None]:
    """Yields arrays that together hold `where` at the time steps of these days."""
    layouts, steps_a_day = _layouts(file), max(map(len, days))
    width = sum(item_bytes(layout.decoding.dtype) for layout in layouts)
    cols, cells = where.cols, where.cells
    band = max(SLAB_BYTES // (steps_a_day * width * TILE_CELLS), 1) * TILE_CELLS
    cells_at_once = MEAN_CELLS if steps_a_day > 1 or file.companions else band
    with _variables(file) as variables:
        for first in range(0, cells, band):
            end = min(first + band, cells)
            top, bottom = first // cols, math.ceil(end / cols)
            rows = where._replace(top=where.top + top, bottom=where.top + bottom)
            for members in _group(days, SLAB_BYTES // ((bottom - top) * cols * width)):
                steps = sorted(step for index in members for step in days[index])
                slab, *others = (
                    _in_memory(file.path, variable, layout, steps, rows, coding, top * cols)
                    for variable, layout in zip(variables, layouts)
                )
                slab.set_extreme(extreme_of(file.layout))
                for other, companion in zip(others, file.companions):
                    slab.add_companion(other, companion.kept_flags)
                place = {step: at for at, step in enumerate(steps)}
                held = {index: [place[step] for step in days[index]] for index in members}
                for cell in range(first, end, cells_at_once):
                    span = cell, min(cell + cells_at_once, end)
                    yield Slab(slab, Cutout(0, 1, (span,)), cell, held)


def _in_memory(
    path: str,
    variable: Any,
    layout: Layout,
    steps: list[int],
    where: Cutout,
    coding: Coding,
    first_cell: int,
) -> _native.Input:
    import numpy as np

    decoding = dataclasses.replace(layout.decoding, dtype=f"<{layout.decoding.dtype[1:]}")
    stored = np.empty((len(steps), where.rows, where.cols), decoding.dtype)
    _fill(stored, variable, layout, steps, where)
    flat = Layout(layout.variable, (len(steps), stored[0].size), "tx", decoding)
    made = _native.Input(array_form(flat, coding), os.fsencode(path), -1, 0, 0)
    made.set_memory(stored, (0, 0, first_cell))
    return made


def _fill(stored: Any, variable: Any, layout: Layout, steps: list[int], where: Cutout) -> None:
    """Reads into [step][row][column], leaving out what lies between the steps and the spans."""
    import numpy as np

    order = sorted(range(len(layout.axes)), key=lambda at: "ztyx".index(layout.axes[at]))
    filled = 0
    for run in consecutive_runs(steps):
        col = 0
        for left, right in where.spans:
            cuts = {"t": (run.start, run.stop), "y": (where.top, where.bottom), "x": (left, right)}
            index = tuple(
                slice(*cuts.get(axis, (place, place + 1)))
                for axis, place in zip(layout.axes, layout.level_places)
            )
            target = stored[filled : filled + len(run), :, col : col + right - left]
            # Flags may lack a dimension, and then hold all along it.
            shape = [size if axis in layout.axes else 1 for axis, size in zip("tyx", target.shape)]
            target[...] = np.asarray(variable[index]).transpose(order).reshape(shape)
            col += right - left
        filled += len(run)


def _group(days: list[tuple[int, ...]], most: int) -> list[list[int]]:
    """Groups the indexes of days, in the file's order, into at most `most` steps if they fit."""
    ordered = sorted(range(len(days)), key=lambda index: min(days[index]))
    count = max(most // max(map(len, days)), 1)
    return [ordered[at : at + count] for at in range(0, len(ordered), count)]
