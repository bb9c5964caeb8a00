"""A NetCDF variable as maps of its file's grid."""

from __future__ import annotations

import math
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray

from sstclim.model import Block
from sstclim.saved.interface import spans
from sstclim.saved.netcdf import find_coordinates, find_variable, floats, malformed

_DECODING = {"scale_factor", "add_offset", "missing_value", "valid_min", "valid_max", "valid_range"}
_MOST_CACHE_BYTES = 256 << 20  # for each variable


class Maps:
    """There is one for each position along the `stacked` dimensions, of which the first is days.

    Dimensions go by name, so a square grid stored as (lon, lat) is not taken for (lat, lon).
    """

    def __init__(self, dataset: netCDF4.Dataset, path: str, name: str, *stacked: str) -> None:
        self._variable = variable = find_variable(dataset, path, name)
        self.units = str(getattr(variable, "units", ""))
        self.single: bool = variable.dtype.itemsize < 8
        lat, lon = find_coordinates(dataset, path)
        # Which dimension runs along rows (0), and which along columns (1). A scalar has none.
        self._axes = dict.fromkeys(lat.dimensions[:1], 0) | dict.fromkeys(lon.dimensions[-1:], 1)
        wanted = (*stacked, *self._axes)
        long = [d for d, n in zip(variable.dimensions, variable.shape) if d in wanted or n != 1]
        if sorted(long) != sorted(wanted):
            found, needed = ", ".join(variable.dimensions), ", ".join(wanted)
            raise malformed(path, f"its {name} has the dimensions ({found}), not ({needed})")
        if stacked:
            _cache_a_days_chunks(variable, stacked[0])
        self._plain_order = (*reversed(stacked), *self._axes)

    def is_plain(self, dtype: np.dtype[Any]) -> bool:
        """Whether its bytes are its values, map after map, with NaN for missing."""
        variable = self._variable
        return bool(
            variable.dimensions == self._plain_order
            and variable.dtype == dtype
            and variable.endian() == "little"
            and variable.chunking() == "contiguous"
            and np.isnan(getattr(variable, "_FillValue", 0))
            and _DECODING.isdisjoint(variable.ncattrs())
        )

    def read(self, position: dict[str, int], block: Block) -> NDArray[np.float64]:
        """As (row, column)."""
        dimensions, axes, cut = self._variable.dimensions, self._axes, spans(block)
        index = tuple(cut[axes[d]] if d in axes else position.get(d, 0) for d in dimensions)
        values = floats(self._variable[index])
        is_turned = [axes[d] for d in dimensions if d in axes] == [1, 0]
        return (values.T if is_turned else values).reshape(block.rows, block.cols)


def _cache_a_days_chunks(variable: netCDF4.Variable[Any], day_dimension: str) -> None:
    """Chunks that span many days would otherwise be inflated again for each of them."""
    chunk = variable.chunking()
    if not isinstance(chunk, list) or chunk[variable.dimensions.index(day_dimension)] == 1:
        return
    across = zip(variable.dimensions, variable.shape, chunk)
    count = math.prod(-(-size // each) for d, size, each in across if d != day_dimension)
    size = count * math.prod(chunk) * variable.dtype.itemsize
    if size <= _MOST_CACHE_BYTES:
        variable.set_var_chunk_cache(size=size, nelems=min(10 * count + 1, 100_003))
