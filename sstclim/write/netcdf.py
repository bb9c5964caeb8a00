"""NetCDF-4 through h5py, which unlike netCDF4 tells where a variable's bytes will lie.

An *image* is a file less its large variables. The native threads write those into the holes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import h5py
import numpy as np

from sstclim.library_lock import LIBRARY_LOCK
from sstclim.model import Grid
from sstclim.write.hdf5_files import SparseFile

Attributes = Mapping[str, Any]

LATITUDE = {"standard_name": "latitude", "long_name": "latitude", "units": "degrees_north"}
LONGITUDE = {"standard_name": "longitude", "long_name": "longitude", "units": "degrees_east"}


class Image(NamedTuple):
    pieces: list[tuple[int, bytes]]  # at their offsets; none overlap
    size: int
    offsets: dict[str, int]  # of each variable's first byte


class Definer:
    """Defines dimensions and variables in an open HDF5 file, as the NetCDF library would."""

    def __init__(self, file: h5py.File, compress: int = 0) -> None:
        self.file = file
        self._compress = compress

    def attributes(self, attributes: Attributes, of: Any = None) -> None:
        for name, value in attributes.items():
            if isinstance(value, str):
                value = np.bytes_(value.encode(errors="replace"))
            elif isinstance(value, int):
                value = np.array([value], "i4")
            (self.file if of is None else of).attrs[name] = value

    def dimension(self, name: str, size: int) -> None:
        scale = self.file.create_dataset(name, (size,), ">f4", track_times=False)
        scale.make_scale(f"This is a netCDF dimension but not a netCDF variable.{size:10d}")

    def coordinate(
        self, name: str, values: Any, dtype: str, attributes: Attributes, unlimited: bool = False
    ) -> None:
        data = np.asarray(values, dtype)
        options = {"maxshape": (None,), "chunks": data.shape} if unlimited else {}
        self._create(name, (), attributes, data=data, **options).make_scale(name)

    def small(
        self, name: str, dims: Sequence[str], values: Any, dtype: str, attributes: Attributes
    ) -> Any:
        return self._create(name, dims, attributes, data=np.asarray(values, dtype))

    def large(self, name: str, dims: Sequence[str], dtype: str, attributes: Attributes) -> None:
        """A variable whose values come later. Its last two dimensions are the grid's."""
        shape = tuple(len(self.file[dim]) for dim in dims)
        options: dict[str, Any] = {}
        if np.dtype(dtype).kind == "f":
            attributes = {"_FillValue": np.array([np.nan], dtype), **attributes}
        if self._compress:
            rows = min(max((1 << 20) // shape[-1], 1), shape[-2])
            options["chunks"] = (1,) * (len(shape) - 2) + (rows, shape[-1])
            options.update(shuffle=True, compression="gzip", compression_opts=self._compress)
        else:
            creation = options["dcpl"] = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            creation.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        self._create(name, dims, attributes, shape=shape, dtype=dtype, **options)

    def grid(self, grid: Grid, dims: tuple[str, str], names: tuple[str, str]) -> None:
        """Coordinate variables `dims`; or, on a curvilinear grid, `names` over those dimensions."""
        if not grid.curvilinear:
            self.coordinate(dims[0], grid.lat, "f8", {**LATITUDE, "axis": "Y"})
            self.coordinate(dims[1], grid.lon, "f8", {**LONGITUDE, "axis": "X"})
            return
        shape = grid.rows, grid.cols
        for dim, size in zip(dims, shape):
            self.dimension(dim, size)
        self.small(names[0], dims, np.reshape(grid.lat, shape), "f8", LATITUDE)
        self.small(names[1], dims, np.reshape(grid.lon, shape), "f8", LONGITUDE)

    def _create(
        self, name: str, dims: Sequence[str], attributes: Attributes, **options: Any
    ) -> Any:
        variable = self.file.create_dataset(name, track_order=True, track_times=False, **options)
        for axis, dim in enumerate(dims):
            variable.dims[axis].attach_scale(self.file[dim])
        self.attributes(attributes, variable)
        return variable


def create(target: Any) -> h5py.File:
    """In the HDF5 1.8 format, and with the order of creation that the NetCDF library needs."""
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    ordered = h5py.h5p.CRT_ORDER_TRACKED | h5py.h5p.CRT_ORDER_INDEXED
    creation.set_link_creation_order(ordered)
    creation.set_attr_creation_order(ordered)
    # File() in h5py 3.14 stamps the root with the time, so no draft could be taken up again.
    creation.set_obj_track_times(False)
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_V18)
    access.set_fileobj_driver(h5py.h5fd.fileobj_driver, target)
    name = repr(target).encode()  # HDF5 wants one, and does not store it
    return h5py.File(h5py.h5f.create(name, h5py.h5f.ACC_TRUNC, fcpl=creation, fapl=access))


def make_image(define: Callable[[Definer], None]) -> Image:
    sparse = SparseFile()
    with LIBRARY_LOCK, create(sparse) as file:
        define(Definer(file))
        offsets = {name: variable.id.get_offset() for name, variable in file.items()}
    return Image(sparse.pieces(), sparse.size, offsets)
