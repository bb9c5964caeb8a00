"""Headers through the NetCDF library: slow, so only for what the native reader leaves."""

from __future__ import annotations

import contextlib
import itertools
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Callable

from sstclim.catalog.header import ATTRIBUTES, OWN_OUTPUT, Attribute, Variable, is_number
from sstclim.catalog.trial import try_opening
from sstclim.errors import InputError, cannot_read
from sstclim.library_lock import LIBRARY_LOCK
from sstclim.model import DataFile

_BLOCK_STEPS, _BLOCK_SIDE = 8, 256  # a block of at most 4 MB, as no budget is drawn up yet


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    import netCDF4

    try_opening(path)
    try:
        with LIBRARY_LOCK, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about variables of types that it leaves out
            # An absolute path cannot be taken for a URL.
            with netCDF4.Dataset(os.path.abspath(path)) as dataset:
                dataset.set_auto_maskandscale(False)
                yield dataset
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, LookupError, AttributeError) as error:
        raise cannot_read(path, error, "cannot be read by the NetCDF library") from None


def read_header(
    path: str, choose: Callable[[dict[str, Variable], bool], Sequence[str]]
) -> tuple[tuple[bytes, ...], bytes]:
    """The stored values of the coordinates that `choose` names, and the units of the third.

    `choose` is given the file's variables, and whether it is a result of sstclim.
    """
    import numpy as np

    with _opened(path) as dataset:
        variables = {name: _describe(variable) for name, variable in dataset.variables.items()}
        names = choose(variables, OWN_OUTPUT in dataset.ncattrs())
        values = tuple(
            np.asarray(dataset.variables[name][...], variables[name].dtype).tobytes()
            if name
            else b""
            for name in names
        )
    return values, variables[names[2]].attributes["units"].content if names and names[2] else b""


def _describe(variable: Any) -> Variable:
    import numpy as np

    attributes = {}
    for name in set(ATTRIBUTES).intersection(variable.ncattrs()):
        value = variable.getncattr(name)
        if isinstance(value, str):
            attributes[name] = Attribute("S", value.encode())
        elif is_number((numbers := np.asarray(value)).dtype.str):
            attributes[name] = Attribute(numbers.dtype.str, numbers.tobytes())
    plain = isinstance(variable.datatype, np.dtype) and is_number(variable.dtype.str)
    dtype = variable.dtype.str if plain else ""
    return Variable(variable.name, dtype, variable.shape, variable.dimensions, attributes)


def valid_values(file: DataFile, most: int) -> bytes:
    """Up to `most` valid values, as stored, from the first block of the file that has any."""
    import numpy as np

    layout, decoding = file.layout, file.layout.decoding
    lengths = {"t": _BLOCK_STEPS, "y": _BLOCK_SIDE, "x": _BLOCK_SIDE}
    cuts = [
        [slice(at, at + lengths[axis]) for at in range(0, size, lengths[axis])]
        if axis in lengths
        else [slice(layout.level, layout.level + 1) if size > 1 else slice(None)]
        for size, axis in zip(layout.shape, layout.axes)
    ]
    with _opened(file.path) as dataset:
        for block in itertools.product(*cuts):
            raw = np.asarray(dataset.variables[layout.variable][block]).astype(decoding.dtype)
            wide = raw.astype(float)
            valid = (wide >= decoding.valid_min) & (wide <= decoding.valid_max)
            values = raw[valid & np.isfinite(wide) & ~np.isin(wide, decoding.missing)]
            if values.size:
                return bytes(values[:: -(-values.size // most)].tobytes())
    return b""
