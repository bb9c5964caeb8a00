"""Copies the parts of a NetCDF product into one file, compressing them if asked."""

from __future__ import annotations

import dataclasses
import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from sstclim.core.files import LIBRARY_LOCK, read_at, writing
from sstclim.core.grid import consecutive_runs
from sstclim.core.outputs import Draft
from sstclim.results import hdf5
from sstclim.results.compression import stored_chunks, write_compressed
from sstclim.results.product import Compression, Product

_COPY_BYTES = 8 << 20


class Part(NamedTuple):
    file: BinaryIO
    positions: Sequence[int]  # that its steps along the shards' dimension have in the whole


def end_to_end(own: Product, files: Sequence[BinaryIO]) -> tuple[Product, list[Part]]:
    """The product that parts like `own` make when they follow each other in this order."""
    dim = own.shard_dimension
    values: dict[str, list[NDArray[np.generic]]] = {
        name: []
        for name, variable in own.variables.items()
        if dim in variable.dims and variable.values is not None
    }
    parts, size = [], 0
    for raw in files:
        with LIBRARY_LOCK, h5py.File(raw, "r") as file:
            parts.append(Part(raw, range(size, size + len(file[dim]))))
            for name, pieces in values.items():
                pieces.append(file[name][...])
        size += len(parts[-1].positions)
    variables = dict(own.variables)
    for name, pieces in values.items():
        joined = np.concatenate(pieces, variables[name].dims.index(dim))
        variables[name] = variables[name]._replace(values=joined)
    sizes = {name: size if name == dim else length for name, length in own.sizes.items()}
    return dataclasses.replace(own, variables=variables, sizes=sizes), parts


def copy_parts(
    whole: Product, parts: Sequence[Part], draft: Draft, compress: int = 0, threads: int = 1
) -> None:
    """Joins uncompressed parts. The whole is compressed as it declares, or at `compress`."""
    if compress:
        whole = dataclasses.replace(whole, compression=Compression(compress))
    offsets = [hdf5.stored_offsets(part.file) for part in parts]
    fields = {
        name: _Field(whole, name, parts, [each[name] for each in offsets])
        for name, variable in whole.fields.items()
        if variable.is_stored
    }
    if whole.compression.level:
        chunks = stored_chunks(whole)

        def packed(name: str, number: int) -> bytes:
            field, held = fields[name], chunks[name].positions(number)
            return chunks[name].pack(field.read(held.start * field.width, len(held) * field.width))

        return write_compressed(whole, draft, packed, threads)
    with writing(draft.output.path):
        image = hdf5.make_image(whole)
        image.write_to(draft)
        for name, field in fields.items():
            for start in range(0, field.size, _COPY_BYTES):
                data = field.read(start, min(_COPY_BYTES, field.size - start))
                draft.write(data.data, image.offsets[name] + start)


class _Piece(NamedTuple):
    start: int  # in the whole field, in bytes
    size: int
    descriptor: int
    offset: int


class _Field:
    """A field of the whole product, whose bytes lie in pieces in the parts."""

    def __init__(self, whole: Product, name: str, parts: Sequence[Part], offsets: list[int]):
        dims, dtype, shape = *whole.variables[name][:2], whole.shape(name)
        if whole.shard_dimension not in dims:  # every part has all of it
            dims, parts = (whole.shard_dimension,), [Part(parts[0].file, range(shape[0]))]
        axis, self.width = dims.index(whole.shard_dimension), np.dtype(dtype).itemsize
        step = math.prod(shape[axis + 1 :]) * self.width
        self.size = math.prod(shape) * self.width
        self._pieces = []
        for (file, positions), offset in zip(parts, offsets):
            runs = [positions] if isinstance(positions, range) else consecutive_runs(positions)
            for outer in range(math.prod(shape[:axis])):
                for run in filter(None, runs):
                    start, size = (outer * shape[axis] + run.start) * step, len(run) * step
                    self._pieces.append(_Piece(start, size, file.fileno(), offset))
                    offset += size
        self._pieces.sort()
        self._starts = [piece.start for piece in self._pieces]

    def read(self, start: int, size: int) -> NDArray[np.uint8]:
        data = np.empty(size, np.uint8)
        rest, at = data.data, bisect_right(self._starts, start) - 1
        while rest:
            piece = self._pieces[at]
            length = min(len(rest), piece.start + piece.size - start)
            read_at(piece.descriptor, rest[:length], piece.offset + start - piece.start)
            rest, start, at = rest[length:], start + length, at + 1
        return data
